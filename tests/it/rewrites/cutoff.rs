//! An edit that leaves the IR unchanged skips the backend and the link.

use super::{count, eager, gives_reason, outline, targets};
use crate::support::{CLANGS, Sandbox, apple_flags};

const SPLIT: &str = "compile:ran backend:ran";
const CUT_OFF: &str = "compile:ran backend:cached";

fn project() -> Sandbox {
    eager(&[
        ("a.h", "int twice(int);\n#define N 2\n"),
        ("a.c", "#include \"a.h\"\nint twice(int x) { return N * x; }\n"),
        ("main.c", "#include \"a.h\"\nint main(void) { return twice(0); }\n"),
    ])
}

#[test]
fn a_new_declaration_skips_the_backend_and_the_link() {
    for clang in CLANGS {
        let (mut sandbox, line) = (project(), format!("{clang} -O2 a.c main.c -o app"));
        sandbox.unset("BRAID_REWRITE");
        assert_eq!(outline(&sandbox.same(&line)), format!("{SPLIT} {SPLIT} link:ran"));
        assert_eq!(outline(&sandbox.same(&line)), "compile:cached compile:cached link:cached");
        sandbox.write("a.h", "int twice(int), thrice(int);\n#define N 2\n");
        assert_eq!(outline(&sandbox.same(&line)), format!("{CUT_OFF} {CUT_OFF} link:cached"));
        sandbox.write("a.h", "int twice(int);\n#define N 3\n");
        assert_eq!(outline(&sandbox.same(&line)), format!("{SPLIT} {CUT_OFF} link:ran"));
    }
}

#[test]
fn as_a_launcher_a_comment_a_macro_or_a_warning_flag_skips_the_backend() {
    let (mut sandbox, line) = (project(), "clang-19 -O2 -MD -MF a.dep -c a.c");
    sandbox.unset("BRAID_REWRITE");
    sandbox.write("large.c", "int a;\n".repeat(3000));
    assert_eq!(outline(&sandbox.same("clang-19 -O2 -c large.c")), SPLIT);
    assert_eq!(outline(&sandbox.same(line)), "compile:ran", "a small file's first compile");
    sandbox.write("a.h", "#define N 2\n");
    assert_eq!(outline(&sandbox.same(line)), SPLIT);
    sandbox.write("a.c", format!("// A comment.\n{}", sandbox.read("a.c")));
    assert_eq!(outline(&sandbox.same(line)), CUT_OFF);
    assert_eq!(outline(&sandbox.same(&format!("{line} -DUNUSED -Wall -Inowhere"))), CUT_OFF);
    assert_eq!(outline(&sandbox.same(&format!("{line} -O1"))), SPLIT);
}

#[test]
fn a_batch_and_each_slice_are_cut_off() {
    let sandbox = project();
    let command = format!("clang-19 {} -arch arm64 -arch x86_64 -O2 -MD -c", apple_flags());
    let entry = |file| {
        let (directory, command) = (sandbox.path(""), format!("{command} {file}"));
        serde_json::json!({"directory": directory, "file": file, "command": command})
    };
    sandbox.write(
        "compile_commands.json",
        serde_json::json!([entry("a.c"), entry("main.c")]).to_string(),
    );
    sandbox.script("lipo", "exec llvm-lipo-19 \"$@\"");
    let build = || {
        let oracle = sandbox.oracle(&format!("{command} -B. a.c main.c"));
        let run = sandbox.braid("build");
        run.assert_same(&oracle).assert_success();
        run
    };
    assert_eq!(count(&build(), "backend", "ran"), 4);
    sandbox.write("a.h", "int twice(int), thrice(int);\n#define N 2\n");
    let run = build();
    assert_eq!((count(&run, "backend", "cached"), count(&run, "lipo", "cached")), (4, 2));
}

#[test]
fn there_is_no_split_where_it_cannot_pay() {
    let mut sandbox = project();
    assert_eq!(outline(&sandbox.same("clang-19 -O0 -c a.c")), "compile:ran");
    assert_eq!(outline(&sandbox.braid("--no-cache clang-19 -O2 -c a.c")), "compile:ran");
    for (variable, value) in [("BRAID_OBSERVE", "0"), ("BRAID_REWRITE", "never")] {
        sandbox.set(variable, value);
        assert_eq!(outline(&sandbox.same("clang-19 -O2 -c a.c")), "compile:ran");
        sandbox.unset(variable);
    }
}

#[test]
fn a_dry_run_shows_the_stand_ins() {
    let run = project().braid("--dry-run --dot - clang-19 -O2 -c a.c");
    assert_eq!(outline(&run), "compile:skipped backend:skipped");
    assert!(run.output().contains("backend") && run.output().contains("->"), "{}", run.output());
}

#[test]
fn the_front_end_speaks_for_itself() {
    for clang in CLANGS {
        let (sandbox, line) = (project(), format!("{clang} -O2 -Wall -MD -c a.c"));
        sandbox.write("a.c", "#include \"a.h\"\nint f(void) { int unused; return 1; }\n");
        let run = sandbox.same(&line);
        assert!(outline(&run) == SPLIT && run.errors().contains("unused"), "{run:?}");
        assert_eq!(outline(&sandbox.same(&line)), "compile:cached");
        for broken in ["int f(void) { return x; }\n", "#include \"missing.h\"\n"] {
            sandbox.write("a.c", broken);
            assert_eq!(outline(&sandbox.same_failure(&line)), "compile:failed backend:skipped");
            assert!(!sandbox.path("a.o").exists());
            sandbox.same_failure(&format!("{line} -o missing/a.o -MF a.d"));
        }
    }
}

#[test]
fn a_backend_with_something_to_say_gives_way_to_the_plain_job() {
    let errors = [
        "void f(void) { __asm__(\"nonsense\"); }",
        "__attribute__((error(\"no\"))) void g(void); void f(void) { g(); }",
    ];
    let warnings = [
        ("", "void f(void) { __asm__(\".warning \\\"careful\\\"\"); }"),
        ("", "__asm__(\".warning \\\"careful\\\"\");"),
        ("-Wframe-larger-than=8", "void g(char *); void f(void) { char a[999]; g(a); }"),
        ("", "__attribute__((warning(\"no\"))) void g(void); void f(void) { g(); }"),
        (
            "-Wno-pass-failed",
            "#pragma clang diagnostic warning \"-Wpass-failed\"\nvoid g(void); void f(int n) {\n\
             #pragma clang loop vectorize(enable)\nwhile (n--) g(); }",
        ),
    ];
    for clang in CLANGS {
        let sandbox = project();
        for (flags, source) in warnings {
            sandbox.write("a.c", source);
            let run = sandbox.same(&format!("{clang} -O2 {flags} -c a.c"));
            assert!(!run.stderr.is_empty() && gives_reason(&run, "compiled plainly"), "{run:?}");
        }
        for source in errors {
            sandbox.write("a.c", source);
            let run = sandbox.same_failure(&format!("{clang} -O2 -c a.c"));
            assert!(gives_reason(&run, "compiled plainly"), "{run:?}");
        }
    }
}

#[test]
fn symbols_that_the_optimiser_numbers_keep_their_numbers() {
    let start = "int printf(const char *, ...);\n#define SAY(text) printf(text \"\\n\")\n";
    let table = |name| {
        format!(
            "switch ({name}) {{ case 0: {name} = 7; break; case 1: {name} = 3; break; case 2: {name} = 99; break; case 3: {name} = 41; break; default: {name} = 0; }}"
        )
    };
    let tables = format!(
        "int f(int a, int b) {{ SAY(\"%d\"); SAY(\"%i\"); {} printf(\"%x\", a); {} return b; }}",
        table("a"),
        table("b")
    );
    let sources = [
        ("void f(void) { SAY(\"one\"); SAY(\"two\"); }", true),
        ("int str; void f(void) { SAY(\"one\"); SAY(\"%d\"); }", true),
        (&tables, false),
    ];
    for (clang, target) in CLANGS.iter().flat_map(|clang| targets().map(|it| (clang, it))) {
        let sandbox = project();
        for (source, shows) in sources {
            sandbox.write("a.c", format!("{start}{source}"));
            let run = sandbox.same(&format!("{clang} {target} -O2 -w -fdata-sections -c a.c"));
            assert!(
                gives_reason(&run, "number its own") || !(shows && target.contains("apple")),
                "{run:?}"
            );
        }
    }
    let sandbox = project();
    sandbox.write("a.c", format!("{start}void f(void) {{ printf(\"a\\n\"); printf(\"b\\n\"); }}"));
    assert_eq!(outline(&sandbox.same("clang-19 -O2 -c a.c")), "compile:ran");
}

#[test]
fn a_file_that_the_backend_reads_is_watched() {
    let (sandbox, line) = (project(), "clang-19 -O2 -c a.c");
    sandbox.write("a.c", "__asm__(\".incbin \\\"data\\\"\");");
    for data in ["one", "two"] {
        sandbox.write("data", data);
        assert_eq!(outline(&sandbox.same(line)), SPLIT);
    }
}

#[test]
fn a_field_named_like_another_static_local_keeps_its_number() {
    // The optimiser takes the struct apart, and `poll.state.1` is already the other's name.
    let source = "int poll(int n) {
        { static struct { int first, second; } state; n += state.first++; n += state.second += n; }
        { static int state; n += state++; }
        return n;
    }";
    for (clang, target) in CLANGS.iter().flat_map(|clang| targets().map(|it| (clang, it))) {
        let sandbox = eager(&[("a.c", source)]);
        for flags in ["-O2", "-O2 -g -fdata-sections"] {
            sandbox.same(&format!("{clang} {target} {flags} -c a.c"));
        }
    }
}

#[test]
fn assembly_at_file_scope_has_the_search_path_and_the_targets_features() {
    let cases = [
        ("-Iassets", r#".incbin \"logo.bin\""#),
        ("-Iassets", r#".include \"macros.s\"\ntwo_bytes"#),
        ("-Wa,-Iassets", r#".incbin \"logo.bin\""#),
        ("--target=aarch64-linux-gnu -march=armv8-a+crc", "crc32cx w0, w1, x2"),
        ("--target=aarch64-linux-gnu -march=armv8.2-a+sve", "ptrue p0.b"),
    ];
    for clang in CLANGS {
        let macros = ".macro two_bytes\n.byte 1, 2\n.endm\n";
        let sandbox = eager(&[("assets/logo.bin", "logo"), ("assets/macros.s", macros)]);
        for (flags, text) in cases {
            sandbox.write("a.c", format!("__asm__(\"{text}\");\nint a;\n"));
            sandbox.same(&format!("{clang} -O2 {flags} -c a.c"));
        }
    }
}

#[test]
fn an_error_that_only_writing_bitcode_meets_is_not_the_sources() {
    let macros = ".macro M f\n.incbin \"\\f\"\n.endm\nM a.bin\n.incbin \"a.bin\"\n";
    let source = r#"asm(".include \"y.inc\"");"#;
    let sandbox = eager(&[("a.c", source), ("y.inc", macros), ("data/a.bin", "abc")]);
    assert!(gives_reason(&sandbox.same("clang-19 -O2 -Idata -c a.c"), "compiled plainly"));
}
