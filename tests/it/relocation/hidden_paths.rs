//! Ways in which a checkout's path shapes a result without being spelt out in it.

use crate::support::{CLANGS, Run, Sandbox, cxx, quote};

const MAP: &str = r#"-ffile-prefix-map="$PWD"=."#;

/// Two checkouts of the same files. Commands run at the top of one.
struct Checkouts {
    sandbox: Sandbox,
    tops: [&'static str; 2],
}

impl Checkouts {
    fn new(tops: [&'static str; 2], files: &[(&str, &str)]) -> Self {
        let sandbox = Sandbox::new(&[]);
        for top in tops {
            files.iter().for_each(|(name, text)| sandbox.write(&format!("{top}/{name}"), text));
        }
        Self { sandbox, tops }
    }

    #[track_caller]
    fn compare(&self, oracle: fn(&Sandbox, &str) -> Run, checkout: usize, command: &str) -> Run {
        let enter = format!("cd {} &&", quote(self.tops[checkout]));
        let oracle = oracle(&self.sandbox, &format!("{enter} {command}"));
        let run = self.sandbox.sh(&format!("{enter} braid {command}"));
        run.assert_same(&oracle).assert_own();
        run
    }

    /// Builds in both, and says whether the compiler's `output` differs between them.
    #[track_caller]
    fn build_both(&self, command: &str, output: &str) -> bool {
        self.compare(Sandbox::oracle, 0, command);
        let run = self.compare(Sandbox::oracle, 1, command);
        let [first, second] = self.tops.map(|top| run.file(&format!("{top}/{output}")));
        first != second
    }
}

/// The name of a conversion to an unnamed type holds the type's file, and no map applies to it.
const CONVERSION: &str = "struct { int field; } unnamed;
    template <class T> struct Maker { operator T() { return {VALUE}; } };
    decltype(unnamed) made = Maker<decltype(unnamed)>();
    int get() { return made.field; }\n";

#[test]
fn a_path_is_compressed_with_the_debug_info() {
    let differences = CLANGS.map(cxx).map(|clang| {
        let checkouts = Checkouts::new(["one", "two"], &[("a.cc", CONVERSION)]);
        checkouts.build_both(&format!(r#"{clang} -DVALUE=1 -g -gz {MAP} -c "$PWD/a.cc""#), "a.o")
    });
    assert!(differences.contains(&true));
}

#[test]
fn a_path_is_hashed_while_compiling() {
    let hash =
        "constexpr int hash(const char *s) { return *s ? (*s + 31 * hash(s + 1)) % 99991 : 0; }
        template <int N> struct Constant { static constexpr int value = N; };
        #define HASH(text) Constant<hash(text)>::value\n";
    let conversion = |name| CONVERSION.replace("VALUE", &format!("HASH({name})"));
    let lambda = "template <class T> int id(T) { return HASH(__PRETTY_FUNCTION__); }
        int get() { return id([] {}); }";
    for (source, flags) in [
        ("int get() { return HASH(__FILE__); }", ""),
        ("int get() { return HASH(__builtin_FILE()); }", r#"-fdebug-prefix-map="$PWD"=."#),
        (lambda, ""),
        (lambda, MAP),
        (&conversion("__func__"), MAP),
        (&conversion("__builtin_FUNCTION()"), MAP),
    ] {
        let differences = ["clang++-14", "clang++-19", "clang++-22", "g++-12"].map(|compiler| {
            let checkouts = Checkouts::new(["one", "two"], &[("a.cc", &format!("{hash}{source}"))]);
            checkouts.build_both(&format!(r#"{compiler} -O1 {flags} -c "$PWD/a.cc""#), "a.o")
        });
        assert!(differences.contains(&true), "the path is not in the result of: {source}");
    }
}

#[test]
fn a_depfiles_target_is_escaped_otherwise_than_its_prerequisites() {
    for compiler in ["clang-19", "gcc-12"] {
        for tops in [["my copy", "plain"], ["plain", "my copy"], ["a$b#c", "plain"]] {
            let checkouts = Checkouts::new(tops, &[("a.c", "int a;\n")]);
            for option in ["-MT", "-MQ"] {
                let command = format!(r#"{compiler} -MD {option} "$PWD/a.o" -c "$PWD/a.c""#);
                assert!(checkouts.build_both(&command, "a.d"));
            }
        }
    }
}

#[test]
fn a_message_for_tools_escapes_the_path() {
    let source = "int printf(const char *, ...);\nvoid f(long n) { printf(\"%d\", n); }\n";
    for command in [
        "clang-19 -fdiagnostics-parseable-fixits",
        "gcc-12 -fdiagnostics-parseable-fixits",
        "gcc-12 -fdiagnostics-format=json",
    ] {
        for tops in [["café", "plain"], ["plain", "café"], ["a\"b\\c", "plain"]] {
            let checkouts = Checkouts::new(tops, &[("a.c", source)]);
            for checkout in [0, 1] {
                let command = format!(r#"{command} -Wformat -c "$PWD/a.c""#);
                let run = checkouts.compare(Sandbox::oracle, checkout, &command);
                assert!(run.errors().contains("fix"), "{}", run.errors());
            }
        }
    }
}

#[test]
fn a_pattern_silences_an_error_in_one_checkout_only() {
    let files = [
        ("a.c", "void f(void) { int spare; }\n"),
        ("quiet.txt", "[unused-variable]\nsrc:*/vendor/*\n"),
    ];
    let flags = "-Werror=unused-variable --warning-suppression-mappings=quiet.txt";
    for map in ["", MAP] {
        let checkouts = Checkouts::new(["vendor", "ours"], &files);
        let command = format!(r#"clang-22 {flags} {map} -c "$PWD/a.c""#);
        checkouts.compare(Sandbox::oracle, 0, &command);
        checkouts.compare(Sandbox::failing_oracle, 1, &command);
    }
}

#[test]
fn a_pattern_excludes_one_checkout_from_instrumentation() {
    let flags = "-finstrument-functions -finstrument-functions-exclude-file-list=vendor";
    for map in ["", MAP] {
        let checkouts = Checkouts::new(["vendor", "ours"], &[("a.c", "void f(void) {}\n")]);
        assert!(checkouts.build_both(&format!(r#"gcc-12 {flags} {map} -c "$PWD/a.c""#), "a.o"));
    }
}

#[test]
fn macros_assemble_an_include_of_the_first_checkouts_header() {
    for compiler in ["clang-19", "gcc-12"] {
        let checkouts = Checkouts::new(["one", "two"], &[("value.h", "int value = 1;\n")]);
        let parent = checkouts.sandbox.beside("project");
        let source = format!(
            "#define TEXT(x) #x\n#define PATH(parent, top) TEXT(parent/top/value.h)\n\
             #include PATH({}, one)\n",
            parent.display()
        );
        checkouts
            .tops
            .iter()
            .for_each(|top| checkouts.sandbox.write(&format!("{top}/a.c"), &source));
        let command = format!(r#"{compiler} {MAP} -c "$PWD/a.c""#);
        checkouts.compare(Sandbox::oracle, 0, &command);
        checkouts.sandbox.write("one/value.h", "int value = 2;\n");
        let run = checkouts.compare(Sandbox::oracle, 1, &command);
        assert!(run.file("one/a.o") != run.file("two/a.o"));
    }
}
