//! Sources that open alike share a precompiled header, and an edited one keeps its own.

use super::{count, eager, gives_reason, outline, sharers};
use crate::support::{CLANGS, Run, Sandbox, apple_flags};

/// A project of `h.h` and three sources that each have `source`.
fn trio(header: &str, source: &str) -> Sandbox {
    eager(&[("h.h", header), ("a.c", source), ("b.c", source), ("c.c", source)])
}

fn compile(sandbox: &Sandbox, command: &str) -> Run {
    sandbox.same(&format!("{command} -c a.c b.c c.c"))
}

const OPENING: &str = "#include \"h.h\"\n";

#[test]
fn what_a_precompiled_header_can_carry_is_shared() {
    let cases = [
        // No guard, and included again.
        (
            "N\n",
            "#define N int a = 1;\n#include \"h.h\"\n#undef N\n#define N int b = 2;\n#include \"h.h\"\n#undef N\n#define N int c = 3;\nint d;\n#include \"h.h\"\n",
        ),
        ("#pragma once\nint a = 1;\n", "#include \"h.h\"\nint b;\n#include \"h.h\"\n"),
        (
            "int a = __INCLUDE_LEVEL__; char *f = __FILE__;\n",
            "\u{FEFF}/* a\r\n */\r\n# include \\\r\n \"h.h\" // b\r\nint l = __LINE__, c = __COUNTER__; char *b = __BASE_FILE__;\r\n",
        ),
        ("#undef FLAG\n", "#include \"h.h\"\n#ifdef FLAG\nint flag = 1;\n#endif\nint a;\n"),
        (
            "#if __has_include(\"b.c\")\nint a;\n#endif\n",
            "#ifdef FLAG\n#include \"h.h\"\n#else\n#include <missing.h>\n#endif\n#include <stddef.h>\n",
        ),
        (
            "#pragma pack(push, 1)\nstruct s { char a; int b; };\n#pragma pack(pop)\n#pragma clang diagnostic ignored \"-Wunused-variable\"\n",
            "#include \"h.h\"\nint f(void) { int a; return sizeof(struct s); }\n",
        ),
    ];
    for clang in CLANGS {
        for (header, source) in cases {
            let line = format!("{clang} -g -Wall -DFLAG -MD -MP -c \"$PWD\"/?.c");
            let run = trio(header, source).same(&line);
            assert_eq!(sharers(run.assert_success()), 3, "{source}");
        }
    }
}

#[test]
fn what_it_would_lose_is_compiled_plainly() {
    let cases = [
        ("int a = __COUNTER__;", "int b = __COUNTER__;", "__COUNTER__"),
        ("#define S(x) #x\n#define T(x) S(x)\nchar *a = T(__BASE_FILE__);", "", "__BASE_FILE__"),
        ("_Pragma(\"GCC visibility push(hidden)\")", "int a = 1;", "in force"),
        ("#pragma pack(1)", "struct { char a; int b; } s;", "in force"),
        ("#pragma clang diagnostic push", "#pragma clang diagnostic pop", "in force"),
        (
            "#define A 1\n#pragma push_macro(\"A\")\n#undef A",
            "#pragma pop_macro(\"A\")\nint a = A;",
            "in force",
        ),
        ("#pragma clang section data=\"mine\"", "int a = 1;", "#pragma clang section"),
        ("#pragma redefine_extname a b", "int a(void) { return 1; }", "#pragma redefine_extname"),
        ("#define A 1\n#pragma clang deprecated(A)", "int a = A;", "#pragma clang deprecated"),
        (
            "static inline const char *f(void) { return __builtin_FILE(); }",
            "const char *g(void) { return f(); }",
            "spelled",
        ),
        (
            "void N(char *(*f)(char *)) { f(__FILE__); }",
            "#define N other\nint a;\n#include \"h.h\"",
            "spelled",
        ),
        ("#ifndef H\n#define H\n#include \"a.c\"\n#endif", "int a;", "source itself"),
        ("#warning in a header", "", "printed"),
        ("static inline int f(void) { int unused; return 1; }", "", "printed"),
        ("static int unused(void) { return 1; }", "", "printed"),
        ("void f(int *);", "void g(void) { f(1.5); }", "printed"),
        ("#include \"missing.h\"", "", "printed"),
        ("struct open {", "int a; };", "printed"),
        ("#define ONLY_MACROS", "", "printed"),
    ];
    for clang in CLANGS {
        for (header, body, reason) in cases {
            let sandbox = trio(&format!("{header}\n"), &format!("{OPENING}{body}\n"));
            let run = compile(&sandbox, &format!("{clang} -Wall -Wempty-translation-unit -MD"));
            assert!(gives_reason(&run, reason), "{header}: {:#?}", run.report);
        }
    }
}

#[test]
fn warnings_that_it_would_silence_are_kept() {
    let header = "class A { int unused; public: A(); };\n";
    let sandbox = trio(header, "#define UNUSED\n#include \"h.h\"\nA::A() {}\n");
    for clang in CLANGS {
        let run = compile(&sandbox, &format!("{clang} -xc++ -Wall"));
        assert!(run.errors().contains("private field") && gives_reason(&run, "private"), "{run:?}");
        let run = compile(&sandbox, &format!("{clang} -xc++ -Wunused-macros"));
        assert!(run.errors().contains("macro is not used") && run.report.jobs.len() == 3);
        let run = compile(&sandbox, &format!("{clang} -xc++ -Wall -Wno-unused-private-field"));
        assert_eq!(sharers(&run), 3);
    }
}

#[test]
fn paths_are_spelled_as_in_a_plain_compile() {
    let header =
        "#pragma once\nstruct s { int a; };\nstatic inline int f(struct s *p) { return p->a; }\n";
    let source = "#include \"h.h\"\n#include <up.h>\nint g(struct s *p, up u) { return f(p); }\n";
    for clang in CLANGS {
        let sandbox = eager(&[("é $#/up.h", "typedef int up;\n"), ("src/h.h", header)]);
        ["a", "b", "c"].iter().for_each(|name| sandbox.write(&format!("src/{name}.c"), source));
        let flags = format!("{clang} -g -MD -MP -MT 'a long target, with $ and a space'");
        for (flags_too, folder, shared) in [
            ("-I'é $#'", "src", 3),
            ("-I./src/../'é $#'", "./src", 3),
            ("-I\"$PWD/./é \\$#\"", "\"$PWD\"/src", 3),
            ("-I\"$PWD/é \\$#\" -ffile-prefix-map=\"$PWD\"=.", "\"$PWD\"/src", 3),
            ("-I'é $#' -ffile-prefix-map=\"$PWD\"=/src", "src", 0),
            ("-I'é $#' -fdebug-compilation-dir=.", "src", 0),
        ] {
            let run = sandbox.same(&format!("{flags} {flags_too} -c {folder}/?.c"));
            let refused = gives_reason(run.assert_success(), "spelled");
            // Debug information from clang 14 cannot be given back any changed name.
            let shared = if clang == "clang-14" && !flags_too.ends_with("=.") { 0 } else { shared };
            assert_eq!(if refused { 0 } else { sharers(&run) }, shared, "{}", run.command);
        }
        // The body reaches the header under a second name.
        let again = format!("{source}#include \"../src/h.h\"\nstruct s s;\n");
        ["a", "b", "c"].iter().for_each(|name| sandbox.write(&format!("src/{name}.c"), &again));
        let run = sandbox.same(&format!("{flags} -I\"$PWD/é \\$#\" -c \"$PWD\"/src/?.c"));
        assert_eq!(gives_reason(&run, "spelled"), clang == "clang-14");

        let header = "void use(const char *);\ntemplate <class T> void f(T) { use(__PRETTY_FUNCTION__); }\n\
                      inline void g() { f([] {}); }\n";
        let sandbox = trio(header, "#include \"h.h\"\nvoid h() { g(); }\n");
        assert!(gives_reason(&compile(&sandbox, &format!("{clang} -xc++")), "spelled"));
    }
}

#[test]
fn quoted_includes_are_shared_within_a_folder_and_angled_ones_across_folders() {
    let sandbox = eager(&[("p/h.h", "int p = 1;\n"), ("q/h.h", "int q = 2;\n")]);
    let write =
        |text| ["p/a.c", "p/b.c", "p/c.c", "q/d.c", "q/e.c"].map(|it| sandbox.write(it, text));
    write(OPENING);
    assert_eq!(sharers(&sandbox.same("clang-19 -c p/?.c q/?.c")), 3);
    write("#include <stddef.h>\nsize_t size;\n#include \"h.h\"\n");
    assert_eq!(sharers(&sandbox.same("clang-19 -MD -c p/?.c q/?.c")), 5);
}

#[test]
fn a_header_beside_the_sources_does_not_hide_one_from_another_header() {
    let sandbox = trio("int wrong = 1;\n", "#include \"lib/outer.h\"\n");
    sandbox.write("lib/outer.h", "#include \"h.h\"\n");
    sandbox.write("include/h.h", "int right = 1;\n");
    assert!(gives_reason(&compile(&sandbox, "clang-19 -Iinclude"), "found elsewhere"));
}

#[test]
fn each_triple_has_a_header_of_its_own() {
    let sandbox =
        trio("#include <stdio.h>\n", "#include \"h.h\"\nint f(void) { return puts(\"\"); }\n");
    sandbox.script("lipo", "exec llvm-lipo-19 \"$@\"");
    let run =
        compile(&sandbox, &format!("clang-19 {} -B. -arch arm64 -arch x86_64", apple_flags()));
    assert_eq!((count(&run, "precompile", "ran"), sharers(&run)), (2, 6));
}

#[test]
fn sharing_needs_neither_the_cache_nor_observation() {
    let mut sandbox = trio("int a = 1;\n", OPENING);
    let oracle = sandbox.oracle("clang-19 -O2 -MD -c a.c b.c c.c");
    assert_eq!(
        sharers(sandbox.braid("--no-cache clang-19 -O2 -MD -c a.c b.c c.c").assert_same(&oracle)),
        3
    );
    sandbox.set("BRAID_OBSERVE", "0");
    assert_eq!(sharers(&compile(&sandbox, "clang-19 -O2 -MD")), 3);
    compile(&sandbox, "clang-19 -O2 -MD").assert_all("cached");
    sandbox.write("h.h", "int a = 2;\n");
    assert_eq!(sharers(&compile(&sandbox, "clang-19 -O2 -MD")), 3);
}

#[test]
fn by_default_only_headers_that_pay_are_shared() {
    let mut sandbox = trio("int a;\n", OPENING);
    sandbox.unset("BRAID_REWRITE");
    assert_eq!(compile(&sandbox, "clang-19 -xc++").report.jobs.len(), 3);
    sandbox.write("h.h", "#include <string>\n#include <map>\n");
    sandbox.write("d.c", OPENING);
    assert_eq!(sharers(&compile(&sandbox, "clang-19 -xc++ d.c")), 4);
}

#[test]
fn a_shared_result_is_never_stale() {
    let sandbox = trio("#include <inner.h>\n", "#include \"h.h\"\nint a = A;\n");
    let build = || compile(&sandbox, "clang-19 -MD -Ifirst -Isecond");
    for (file, value) in [("second/inner.h", 1), ("second/inner.h", 2), ("first/inner.h", 3)] {
        sandbox.write(file, format!("#define A {value}\nint inner;\n"));
        let run = build();
        assert_eq!((count(&run, "precompile", "ran"), sharers(&run)), (1, 3));
        assert_eq!(outline(&build()), "compile:cached compile:cached compile:cached");
    }
}

#[test]
fn a_source_whose_body_keeps_changing_keeps_its_opening() {
    const PLAIN: &str = "compile:ran backend:ran";
    const MADE: &str = "preprocess:ran precompile:ran compile:ran backend:ran";
    const KEPT: &str = "preprocess:cached precompile:cached compile:ran backend:ran";
    for clang in CLANGS {
        let header = |value| format!("#pragma once\ninline int h() {{ return {value}; }}\n");
        let sandbox = eager(&[("second/h.h", &header(1))]);
        let mut edits = 0..;
        let mut edit = || {
            let value = edits.next().unwrap();
            let comment = "\n".repeat(value);
            let body = format!("int f() {{ return h() + {value} * __LINE__; }}\n#include <h.h>\n");
            sandbox.write("a.cc", format!("//{comment}\n#include <h.h>\n{body}"));
            outline(&sandbox.same(&format!("{clang} -O1 -MD -Ifirst -Isecond -c a.cc")))
        };
        assert_eq!([edit(), edit(), edit(), edit()], [PLAIN, PLAIN, MADE, KEPT]);
        sandbox.write("second/h.h", header(1));
        assert_eq!(edit(), KEPT, "a touched header");
        for (file, value) in [("second/h.h", 200), ("first/h.h", 3000)] {
            sandbox.write(file, header(value));
            assert_eq!([edit(), edit(), edit(), edit()], [PLAIN, PLAIN, MADE, KEPT], "{file}");
        }
    }
}

#[test]
fn cxx_debug_information_is_why_it_is_not_shared() {
    let header = "int f();\nnamespace n { using ::f; }\n";
    let sandbox = trio(header, "#include \"h.h\"\nint g() { return f(); }\n");
    let imports = || sandbox.sh("llvm-dwarfdump-19 a.o").output().contains("imported_declaration");
    assert_eq!(compile(&sandbox, "clang-19 -xc++ -g").report.jobs.len(), 3);
    assert!(imports());
    assert_eq!(sharers(&sandbox.braid("--share-headers clang-19 -xc++ -g -DA -c a.c b.c c.c")), 3);
    assert!(!imports());
}
