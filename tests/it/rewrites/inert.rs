//! Results outlive a reworded comment and an unused `-D`, and nothing else.

use super::{gives_reason, targets};
use crate::support::{Run, Sandbox};

const COMPILERS: [&str; 5] = ["clang-14", "clang-19", "clang-22", "gcc-12", "gcc-16"];
const BOTH: [&str; 2] = ["clang-19", "gcc-12"];
const HEADER: &str = "/* A point.\n * It is OLD.\n */\nstruct point { int x; };  // OLD\n\
                      static inline int twice(int n) { return 2 * n; }\n";
const SOURCE: &str = "// OLD\n#include <stddef.h>\n#include \"a.h\"\n\
                      int f(struct point *p) { return twice(p->x); }\n";

fn project(header: &str, source: &str) -> Sandbox {
    Sandbox::new(&[("a.h", header), ("a.c", source)])
}

/// Builds through Braid, compares with the compiler, and leaves no output.
#[track_caller]
fn build(sandbox: &Sandbox, line: &str) -> Run {
    let oracle = sandbox.trial(line);
    let run = sandbox.trial(&format!("braid {line}"));
    run.assert_same(&oracle).assert_own();
    run
}

fn replace(sandbox: &Sandbox, name: &str, old: &str, new: &str) {
    sandbox.write(name, sandbox.read(name).replace(old, new));
}

#[track_caller]
fn assert_outlived(run: &Run, reason: &str) {
    run.assert_success().assert_all("cached");
    assert!(gives_reason(run, reason), "{:#?}", run.report);
}

#[test]
fn a_reworded_comment_starts_no_tool() {
    let clang = targets().map(|target| format!("clang-19 -O2 -g {target}"));
    let others = ["clang-22 -xc++ -g -fsanitize=address", "clang-19", "g++-12 -O2 -g"];
    let debug = COMPILERS.map(|cc| format!("{cc} -g"));
    for cc in debug.iter().chain(&clang).map(String::as_str).chain(others) {
        let (sandbox, line) = (project(HEADER, SOURCE), format!("{cc} -Wall -MD -c a.c"));
        build(&sandbox, &line).assert_all("ran");
        replace(&sandbox, "a.h", "OLD", "a good deal newer");
        assert_outlived(&build(&sandbox, &line), "only comments changed in a.h");
        replace(&sandbox, "a.h", "newer", "new");
        replace(&sandbox, "a.c", "OLD", "New");
        assert_outlived(&build(&sandbox, &line), "and 1 more");
        assert!(!gives_reason(build(&sandbox, &line).assert_all("cached"), "only"));
    }
}

#[test]
fn an_unused_definition_starts_no_compile() {
    for cc in COMPILERS.into_iter().chain(["g++-12", "clang++-19 -xc++"]) {
        let source = format!("#include <stdio.h>\n{SOURCE}/* APP_VERSION */\n");
        let sandbox = project(HEADER, &source);
        let with = |flags| build(&sandbox, &format!("{cc} -g -Wall -O1 {flags} -MD -c a.c"));
        with("").assert_all("ran");
        for flags in
            ["-DAPP_VERSION=1", "'-DAPP_VERSION=\"1.2 (é)\"'", "-D APP_VERSION -UAPP_VERSION"]
        {
            assert_outlived(&with(flags), "it does not use APP_VERSION");
        }
        replace(&sandbox, "a.h", "OLD", "new");
        assert_outlived(&with("-DGIT_HASH=7f"), "a.h, and it does not use");
        assert!(sandbox.sh("braid explain").output().contains("Less work\n  only comments"));
    }
}

/// Each edit changes what the compiler gives, so that a result which outlived it would be wrong.
#[test]
fn a_comment_that_reaches_the_result_is_compiled() {
    let falls = "int g(int n) { switch (n) { case 1: n++;\n// OLD\ncase 2: n++; } return n; }\n";
    let warns = "int g(void) { int unused; // OLD\nreturn 0; }\n";
    let documented = "/// \\param OLD a number\nint g(int OLD);\n";
    let pragma = "#pragma clang diagnostic warning \"-Wdocumentation\"\n#include \"a.h\"\n";
    let embed = "#include \"a.h\"\nchar text[] = {\n#embed \"a.h\"\n};\n";
    let incbin = "#include \"a.h\"\n__asm__(\".incbin \\\"a.h\\\"\");\n";
    let include = "#include \"a.h\"\n";
    let pasted = pragma.replace("-Wdoc", "-W\" \"doc");
    let spaces = "#pragma GCC diagnostic warning \"-Wtrailing-whitespace\"\n// OLD\nint a;\n";
    let (blob, uses_blob) = (r#"'-DBLOB=".incbin \"a.h\""'"#, "#include \"a.h\"\n__asm__(BLOB);\n");
    let list = "src:lib/*\nfun:OLD\nsrc:*/gen.c\n";
    let cases: [(&[&str], _, &str, _, _); 19] = [
        (&BOTH, "-g", "/* OLD */ int g(void) { return 1; }\n", include, ["OLD", "longer"]),
        (&BOTH, "", "/* OLD */\nint line = __LINE__;\n", include, ["OLD", "two\nlines"]),
        (&BOTH, "-Wall", HEADER, SOURCE, ["is OLD", "has /* inside"]),
        (&BOTH, "", "// OLD\nint a = 1;\n", include, ["OLD", "continued \\"]),
        (&BOTH, "-xc++", "const char *a = R\"(\n// OLD\n)\";\n", include, ["OLD", "new"]),
        (&BOTH, "", "#warning see // OLD\n", include, ["OLD", "new"]),
        (&BOTH, "", HEADER, incbin, ["OLD", "new"]),
        (&["clang-19", "gcc-16"], "-std=c23", HEADER, embed, ["OLD", "new"]),
        (&BOTH, "-Wall", warns, include, ["OLD", "new"]),
        (&["gcc-12"], "-Wextra", &falls.replace("OLD", "fall through"), include, ["fall ", "go "]),
        (&["gcc-12"], "", HEADER, SOURCE, ["is OLD", "is \u{202e}"]),
        (&["clang-19"], "-Wdocumentation", documented, include, ["param OLD", "param new"]),
        (&["clang-19"], "-Wall", &format!("#line 9 \"a.y\"\n{warns}"), include, ["OLD", "new"]),
        (&["clang-19"], "", documented, &pasted, ["param OLD", "param new"]),
        (&["gcc-16"], "", spaces, include, ["OLD", "new "]),
        (&["clang-19"], blob, HEADER, uses_blob, ["OLD", "new"]),
        (
            &["clang-19"],
            "-fsanitize=address -fsanitize-ignorelist=a.h",
            list,
            "int f(int *p) { return *p; }\n",
            ["OLD", "f"],
        ),
        (&["gcc-12"], "-std=c89 -std=c++11", "int a = 8 //**/ 2\n;\n", include, ["2", "4"]),
        (&["clang-19"], "", documented, pragma, ["param OLD", "param new"]),
    ];
    for (compilers, flags, header, source, [old, new]) in cases {
        for cc in compilers {
            let (sandbox, line) = (project(header, source), format!("{cc} {flags} -c a.c"));
            let before = build(&sandbox, &line);
            replace(&sandbox, "a.h", old, new);
            let after = build(&sandbox, &line);
            let differs = before.file("a.o") != after.file("a.o") || before.stderr != after.stderr;
            assert!(differs, "`{line}` on {header}");
        }
    }
}

#[test]
fn a_compressed_line_table_is_made_anew() {
    let sandbox = project("", "");
    for number in 1..5 {
        sandbox.write("a.c", format!("// note {number}\nint v;\nint g(void){{return 1;}}\n"));
        build(&sandbox, "clang-14 -g -gz -c a.c").assert_all("ran");
    }
}

#[test]
fn headers_that_become_equal_are_compiled() {
    for mark in ["", "\u{feff}"] {
        let once = |word| format!("#pragma once\n// {word}\nint g(void);\n");
        let source = "#include \"a.h\"\n#include \"b.h\"\n";
        let (sandbox, line) =
            (project(&(mark.to_owned() + &once("one")), source), "gcc-12 -MD -c a.c");
        sandbox.write("b.h", once("two"));
        let apart = build(&sandbox, line);
        sandbox.sh("sed -i s/one/two/ a.h && touch -r b.h a.h").assert_success();
        assert_ne!(build(&sandbox, line).file("a.d"), apart.file("a.d"));
        sandbox.sh("touch -d '1 hour ago' a.h").assert_success();
        assert_eq!(build(&sandbox, line).file("a.d"), apart.file("a.d"));
    }
}

#[test]
fn clang_checks_a_definition_further_than_its_preprocessor() {
    let sandbox = project("", "int a;\n");
    build(&sandbox, "clang-19 -c a.c");
    for value in ["a\u{a0}b", "<#name#>"] {
        assert_ne!(build(&sandbox, &format!("clang-19 '-DAPP={value}' -c a.c")).errors(), "");
    }
}

#[test]
fn a_definition_that_reaches_the_result_is_compiled() {
    let paste = "#define CAT(a, b) a##b\n#define JOIN(a, b) CAT(a, b)\n";
    let cases = [
        ("int a = APP_V;", "-DAPP_V=1", "-DAPP_V=2"),
        ("#ifdef APP_V\nint a;\n#endif", "", "-DAPP_V"),
        ("int a = CAT(APP, _V);", "-DAPP_V=1", "-DAPP_V=2"),
        ("int a = JOIN(APP_, __LINE__);", "-DAPP_3=1", "-DAPP_3=2"),
        ("long a = JOIN(APP_, __INT32_TYPE__);", "-DAPP_int=1", "-DAPP_int=2"),
        ("int a = OTHER;", "-DOTHER=APP_V -DAPP_V=1", "-DOTHER=APP_V -DAPP_V=2"),
        ("int a = APP\\\n_V;", "-DAPP_V=1", "-DAPP_V=2"),
        ("int a;", "-DAPP_V=1", "-DAPP_V=1 -DAPP_V=2"),
        ("int a;", "-DAPP_V=1", "'-DAPP_V(a,a)'"),
        ("int a;", "-DAPP_V=1", "-DAPP_V=1 -Dlinux=2"),
        ("int a;", "$MACROS -DAPP_V=1", "$MACROS -DAPP_V=2"),
    ];
    for (cc, (source, old, new)) in BOTH.into_iter().flat_map(|cc| cases.map(|case| (cc, case))) {
        let mut sandbox = project("", &format!("{paste}{source}\n"));
        sandbox.set("MACROS", if cc == "gcc-12" { "-g3" } else { "-g -fdebug-macro" });
        let [before, after] = [old, new].map(|it| build(&sandbox, &format!("{cc} {it} -c a.c")));
        let differs = before.files != after.files || before.stderr != after.stderr;
        assert!(differs, "{cc} {new} on {source}");
    }
}

#[test]
fn no_result_outlives_an_edit_if_rewriting_is_off() {
    let mut sandbox = project(HEADER, SOURCE);
    build(&sandbox, "clang-19 -c a.c");
    sandbox.set("BRAID_REWRITE", "never");
    build(&sandbox, "clang-19 -DAPP_VERSION -c a.c").assert_all("ran");
}
