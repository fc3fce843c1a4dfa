//! What could change the object.

use super::{BOTH, C, CXX, Case, Way};

const FUNCTION: &str = "int twice(int n) { int sum = n; sum += n; return sum; }";

#[test]
fn the_standard_headers_get_through() {
    let header = "#include <assert.h>\n#include <math.h>\n#include <pthread.h>\n#include <stdio.h>";
    let rest = "void show(double x) { assert(x); printf(\"%f\", sqrt(x)); }\n#include <stdlib.h>";
    Case { header, rest, flags: "-O2 -std=gnu17 -D_FORTIFY_SOURCE=2", ..C }.assert_resumed();
    let header = "#include <functional>\n#include <iostream>\n#include <map>\n#include <memory>";
    let rest = "#include <vector>\nvoid show(std::map<int, int> &all, void (*next)()) { std::cout << all[1]; next(); }";
    Case { header, rest, ways: &[Way::Shared], ..CXX }.assert_resumed();
}

#[test]
fn flags_for_code_and_debug_information_give_the_same_bytes() {
    let case = Case { header: "static inline int one(void) { return 1; }", rest: FUNCTION, ..BOTH };
    Case { flags: "-g0 -O2 -std=gnu17", languages: &["c"], ..case }.assert_resumed();
    Case { flags: "-g0 -O2", languages: &["cc"], ways: &[Way::Shared], ..case }.assert_resumed();
    for flags in [
        "-gdwarf-4 -gno-record-gcc-switches -gno-column-info -ffile-prefix-map=$PWD=/src",
        "-fPIC -fvisibility=hidden -ffunction-sections -fstack-protector-strong -pipe",
    ] {
        Case { flags, ways: &[Way::Shared], ..case }.assert_resumed();
    }
    Case { compilers: &["aarch64-linux-gnu-gcc"], ..case }.assert_resumed();
}

#[test]
fn flags_under_which_an_image_differs_are_refused() {
    for flags in [
        "-g3",
        "-flto -frandom-seed=1",
        "-imacros opening.h",
        "-Wunused-macros",
        "-fno-eliminate-unused-debug-types",
    ] {
        Case { flags, compilers: &["gcc-12"], ..C }.assert_refused("is not known to be safe");
    }
}

#[test]
fn optimised_cxx_with_debug_information_is_refused() {
    Case { flags: "-O2", ..CXX }.assert_refused("other debug information");
    let rest = "void use(int);\n__attribute__((optimize(\"O2\", \"var-tracking\")))
        void pass(int n) { use(n); use(1); }";
    Case { rest, ..CXX }.assert_refused("other debug information");
}

#[test]
fn the_preprocessors_counters_and_names_go_on() {
    let header = "int count = __COUNTER__, level = __INCLUDE_LEVEL__;\nconst char *in = __FILE__;
        #define SIZE 1\n#pragma push_macro(\"SIZE\")\n#undef SIZE\n#define SIZE 2";
    let rest = "#pragma pop_macro(\"SIZE\")\nconst char *names[] = {__FILE__, __BASE_FILE__};
        int numbers[] = {__COUNTER__, __INCLUDE_LEVEL__, __LINE__, SIZE};";
    Case { header, rest, ..BOTH }.assert_resumed();
}

#[test]
fn what_a_header_learns_of_the_source_is_not_saved() {
    let header = "#define BASE __BASE_FILE__\nconst char *base = BASE;";
    Case { header, ..C }.assert_refused("asks for the source's name");
    Case { rest: "const char *saved = __TIMESTAMP__;", ..C }.assert_refused("");
}

#[test]
fn a_macro_that_a_header_removes_stays_removed() {
    let rest = "#ifdef NDEBUG\nint wrong;\n#endif\nint right = NDEBUG_WAS;";
    let header = "#undef NDEBUG\nenum { NDEBUG_WAS };";
    Case { header, rest, flags: "-DNDEBUG", ..C }.assert_refused("undefines NDEBUG");
    let header = "#undef NDEBUG\n#define NDEBUG 5\nenum { NDEBUG_WAS };";
    Case { header, rest, flags: "-DNDEBUG", ..C }.assert_resumed();
}

#[test]
fn a_forced_header_is_part_of_the_image() {
    let files = &[("forced.h", "int forced = 1;\n")];
    Case { files, flags: "-include forced.h", rest: "int *at = &forced;", ..BOTH }.assert_resumed();
}

#[test]
fn a_headers_own_definitions_keep_their_order_and_numbers() {
    let header = r##"__asm__("# first");
        static inline int next(void) { static int last; return last++ + *__func__; }
        __attribute__((unused)) static int spare, *literal = (int[]){1};
        __attribute__((constructor, section("early"))) void start(void) {}
        extern void begin(void) __attribute__((alias("start")));"##;
    let rest = r##"__asm__("# second"); int *other = (int[]){2};
        int again(void) { static int last; return last++ + next() + *__func__; }"##;
    for flags in ["-O0", "-O2 -std=gnu17"] {
        Case { header, rest, flags, ..C }.assert_resumed();
        Case { header, rest: "#if 0\n#endif", flags, ..C }.assert_resumed();
    }
}

#[test]
fn what_is_left_to_the_end_of_a_source_keeps_its_order() {
    let header = "int next();
        namespace { struct Hidden { virtual ~Hidden() {} } hidden; }
        inline int first = next(); thread_local Hidden each; static auto one = [] { return 1; };
        template <class T> int pick(T) { return 1; }
        template <class T> int relay(T it) { return pick(it) + one(); }
        template <class T> requires (sizeof(T) > 0) auto same(T it) { return it; }
        inline int ask() { return relay('c') + same(1); }";
    let rest = "namespace { struct More : Hidden {} more; }
        inline int second = next(); auto two = [] { return 2; };
        template <> int pick(char) { return two(); }
        long call() { return relay(1) + ask() + same(1L); }";
    for flags in ["-std=c++20", "-std=c++20 -g0 -O2"] {
        Case { header, rest, flags, ..CXX }.assert_resumed();
    }
}

#[test]
fn a_source_without_code_is_refused_where_its_end_shows() {
    let rest = "#ifdef _WIN32\nint windows;\n#endif";
    Case { header: "int next(); int first = next();", rest, ..CXX }.assert_refused("no code");
    Case { flags: "-pedantic", rest, ..C }.assert_refused("no code");
}

#[test]
fn what_gxx_does_before_it_parses_any_header_is_refused() {
    let header = "extern \"C\" int abs(int) noexcept;\nasm(\"# header\");";
    let rest = "#if __has_builtin(abs)\nint has;\n#endif\nint more;";
    Case { header, rest, ..CXX }.assert_refused("__has_builtin");
    let rest = "#if HAS(abs)\nint has;\n#endif\nint more;";
    let wrapping = format!("{header}\n#define HAS(name) __has_builtin(name)");
    Case { header: &wrapping, rest, ..CXX }.assert_refused("__has_builtin");
    Case { header, rest: "#ident \"a\"\nint more;", ..CXX }.assert_refused("#ident");
}

#[test]
fn pragmas_that_are_saved_or_undone_get_through() {
    let header = r#"#pragma once
        #define PRAGMA(text) _Pragma(#text)
        PRAGMA(pack(push, 1)) struct Packed { char a; int b; }; PRAGMA(pack(pop))
        #pragma pack(2)
        #pragma pack()
        #pragma GCC visibility push(hidden)
        extern int hidden;
        #pragma GCC visibility pop
        #pragma GCC push_options
        #pragma GCC target("avx2")
        static inline int wide(int n) { return n; }
        #pragma GCC pop_options
        #pragma weak optional
        #pragma redefine_extname old new_name
        #pragma GCC poison banned"#;
    let rest = "#ifdef __cplusplus\nextern \"C\"\n#endif\nint optional(void), old(void);
        struct Plain { char a; int b; };
        int sum(void) { return optional() + old() + hidden + sizeof(struct Packed) * sizeof(struct Plain); }";
    Case { header, rest, ..BOTH }.assert_resumed();
    Case { header, rest: "int banned;", fails: true, compilers: &["gcc-12"], ..BOTH }
        .assert_resumed();
}

#[test]
fn other_pragmas_are_refused() {
    let rest = "struct Plain { char a; int b; } plain;";
    for (header, why) in [
        ("#define PACK _Pragma(\"pack(1)\")\nPACK", "leaves #pragma pack in force"),
        ("#pragma pack(push, 1)", "leaves #pragma pack in force"),
        ("#pragma GCC visibility push(hidden)", "leaves #pragma GCC visibility in force"),
        ("#pragma GCC target(\"avx2\")", "leaves #pragma GCC target in force"),
        ("#pragma GCC optimize(\"O2\")", "is not known to be saved"),
        ("#pragma GCC diagnostic warning \"-Wpadded\"", "is not known to be saved"),
        ("#pragma scalar_storage_order big-endian", "is not known to be saved"),
        ("#pragma STDC FLOAT_CONST_DECIMAL64 ON", "is not known to be saved"),
    ] {
        Case { header, rest, compilers: &["gcc-12"], ..C }.assert_refused(why);
    }
}

#[test]
fn a_header_is_read_once_or_again_as_in_the_plain_compile() {
    let files =
        &[("once.h", "#pragma once\nint once = 1;\n"), ("imported.h", "int imported = 1;\n")];
    let header = "#include \"once.h\"\n#include \"imported.h\"";
    let rest = "int before;\n#include \"./once.h\"\n#import \"imported.h\"";
    let case = Case { files, header, rest, flags: "-Wno-deprecated", ..BOTH };
    case.assert_resumed();
    Case { header: "#import \"imported.h\"", ..case }.assert_refused("#import is not known");

    let files = &[("marked.h", "\u{feff}#pragma once\nenum { MARKED = __COUNTER__ };\n")];
    let (header, rest) = ("#include \"marked.h\"", "int before;\n#include \"marked.h\"");
    Case { files, header, rest, ..C }.assert_refused("read only once");

    let forward = "#pragma once\n#include \"own.h\"\n";
    let files =
        &[("a/all.h", forward), ("b/all.h", forward), ("a/own.h", "int a;"), ("b/own.h", "int b;")];
    let (header, rest) = ("#include \"a/all.h\"", "int before;\n#include \"b/all.h\"");
    Case { files, header, rest, ..C }.assert_refused("read only once");
}

#[test]
fn a_source_may_include_itself() {
    let rest =
        "#ifndef AGAIN\n#define AGAIN\nint first;\n#include __FILE__\n#else\nint second;\n#endif";
    Case { rest, ..C }.assert_resumed();
}

#[test]
fn a_projects_own_precompiled_header_is_left_to_gcc() {
    let sandbox = super::sharing(&[("all.h", "#define SIZE 1\n")]);
    sandbox.sh("gcc-12 all.h").assert_success();
    sandbox.write("all.h", "#define SIZE 2\n");
    for edit in 0..3 {
        sandbox.write("main.c", format!("#include \"all.h\"\nint size = SIZE + {edit};\n"));
        assert!(sandbox.same("gcc-12 -c main.c").report.jobs.iter().all(|job| !job.resumed));
    }
}

#[test]
fn a_resumed_result_is_stored_with_the_headers_of_its_opening() {
    let sandbox = super::sharing(&[("size.h", "#define SIZE 1\n")]);
    let compile = |edit: u8| {
        sandbox.write("main.c", format!("#include \"size.h\"\nint size = SIZE + {edit};\n"));
        sandbox.same("gcc-12 -g -MD -c main.c")
    };
    let runs = [0, 1, 2, 3].map(compile);
    assert!(runs[2..].iter().all(|run| run.report.jobs[0].resumed));
    compile(2).assert_all("cached");
    sandbox.write("size.h", "#define SIZE 20\n");
    assert!(compile(2).report.jobs.iter().all(|job| job.outcome == "ran" && !job.resumed));
}
