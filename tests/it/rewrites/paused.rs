//! The paused clang: a copy that goes on with another source gives that source's own bytes.

use super::{eager, targets};
use crate::support::{CLANGS, Run, Sandbox, cxx};

const HEADER: &str = "#pragma once
    struct point { int x, y; };
    static inline int first(const struct point *p) { return p->x + __LINE__; }
    int shared(void);\n";

/// Three sources that open alike under comments of different lengths, each with `body` at its end.
fn project(extension: &str, body: &str) -> Sandbox {
    let sandbox = eager(&[("src/h.h", HEADER)]);
    for (lines, name) in ["a", "b b", "a-far-longer-name"].into_iter().enumerate() {
        let comment = format!("/* {name}\n{} */\n", " * and so on\n".repeat(lines * 3));
        let own = format!("const char *at{lines}(void) {{ return &__FILE__[__LINE__ % 2]; }}");
        let text = format!("{comment}#include \"h.h\"\n{own}\n{body}\n");
        sandbox.write(&format!("src/{name}.{extension}"), text);
    }
    sandbox
}

#[track_caller]
fn assert_resumed(run: &Run, count: usize) {
    assert_eq!(run.resumed(), count, "`{}`: {:#?}", run.command, run.report);
}

/// Checks that some job, or the saving of its opening, was kept from going on for this reason.
#[track_caller]
fn assert_declined(run: &Run, reason: &str) {
    let saves = run.report.saves.iter().map(|it| &it.reason);
    let mut reasons = run.report.jobs.iter().map(|it| &it.not_resumed).chain(saves).flatten();
    assert!(reasons.any(|it| it.contains(reason)), "`{}`: {:#?}", run.command, run.report);
}

/// Compiles three versions of `a.cc`, of which the last has a pause of its own.
fn edit(sandbox: &Sandbox, line: &str, opening: &str) {
    for version in 0..3 {
        sandbox.write("a.cc", format!("{opening}int version = {version};\n"));
        assert_resumed(&sandbox.same(line), usize::from(version == 2));
    }
}

const USE: &str = "static int use(void) { struct point p = {1, 2}; return first(&p) + shared(); }
    int (*const kept)(void) __attribute__((weak)) = use;";

#[test]
fn sources_that_open_alike_share_a_pause_under_everyday_flags() {
    for clang in CLANGS {
        for flags in [
            "-g -Wall -Wextra -MD -MP",
            "-O2 -g -MMD -MT 'a target' -MQ '$x' -ffile-prefix-map=$PWD=/top",
            "-g -fsanitize=address,undefined -MD",
            "-O2 -g -flto",
            "-g -flto=thin",
        ] {
            assert_resumed(&project("c", USE).same(&format!("{clang} {flags} -c src/*.c")), 2);
        }
        assert_resumed(&project("c", USE).same(&format!("{clang} -g -c \"$PWD\"/src/*.c")), 2);
    }
}

#[test]
fn every_language_and_target_is_paused() {
    let class = "__attribute__((objc_root_class)) @interface A - (int)n; @end
        @implementation A - (int)n { return __LINE__; } @end";
    let global = "namespace { struct G { G() { shared(); } } global; }";
    for clang in CLANGS {
        for target in targets() {
            for (extension, body) in [("cc", global), ("m", class), ("mm", class)] {
                let line = format!("{clang} {target} -g -c src/*.{extension}");
                assert_resumed(&project(extension, body).same(&line), 2);
            }
        }
        // CMake gives each source of a C++20 target a file of flags, which is empty without imports.
        let sandbox = project("cc", global);
        sandbox.write("modmap", "");
        assert_resumed(
            &sandbox.same(&format!("{clang} -std=gnu++20 -g -MD @modmap -c src/*.cc")),
            2,
        );
    }
}

#[test]
fn files_as_editors_save_them_share_a_pause() {
    let sandbox = eager(&[
        ("h.h", HEADER),
        ("a.c", "#include \"h.h\"\nint a;"),
        ("b.c", "\u{feff}// é\r\n#include \"h.h\"\r\n\r\nint b = __LINE__;\r\n"),
        ("c.c", "\t#include \"h.h\" /* why */\n/* and that is all there is */\n"),
    ]);
    assert_resumed(&sandbox.same("clang-19 -g -pedantic -Wno-newline-eof -MD -c a.c b.c c.c"), 2);
}

#[test]
fn an_edited_file_keeps_its_own_pause_and_its_messages() {
    let opening = "// A file.\n#define LIMIT 40 + 2\n#include <stddef.h>\n\n#include \"h.h\"\n";
    let header = "template <class T> int size(T it) { int unused; return it.size() + LIMIT; }\n";
    for clang in CLANGS.map(cxx) {
        let (sandbox, line) =
            (eager(&[("h.h", header)]), format!("{clang} -g -O1 -Wunused-value -MD -c a.cc"));
        edit(&sandbox, &line, opening);
        sandbox
            .write("a.cc", format!("{opening}#define LIMIT 1\nint f() {{ LIMIT; return 0; }}\n"));
        let warned = sandbox.same(&line);
        assert_resumed(&warned, 1);
        assert!(warned.errors().contains("a.cc:2:9: note: previous"), "{}", warned.errors());
        for (body, said) in [
            ("int n = size(1);\n", "In file included from a.cc:5:"),
            ("int n;\n#include \"gone.h\"\n", "'gone.h' file not found"),
            ("void f() {", "expected '}'"),
        ] {
            sandbox.write("a.cc", format!("{opening}{body}"));
            let failed = sandbox.same_failure(&line);
            assert_resumed(&failed, 1);
            assert!(failed.errors().contains(said), "{}", failed.errors());
        }
    }
}

#[test]
fn a_files_own_pause_may_have_asked_for_its_lines_and_name() {
    let header = "#warning old\nconst char *const base = __BASE_FILE__;\nenum { AT = LINE };\n";
    let opening = "#define LINE __LINE__\r\n#if __LINE__ == 2\r\n#include \"h.h\"\r\n#endif\r\n";
    for clang in CLANGS.map(cxx) {
        let (sandbox, line) = (eager(&[("h.h", header)]), format!("{clang} -g -c a.cc"));
        edit(&sandbox, &line, opening);
        let body = "\r\n\n/* \r */ int a = __LINE__;\n\nconst char *f() { a == 1; return base; }\n";
        sandbox.write("a.cc", format!("{opening}{body}"));
        let run = sandbox.same(&line);
        assert_resumed(&run, 1);
        assert!(run.errors().contains("2 warnings generated"), "{}", run.errors());
    }
}

#[test]
fn a_shared_opening_that_asks_for_a_line_before_any_header_is_not_saved() {
    let opening = "#if __LINE__ > 2\n#define LATE\n#endif\n#include \"h.h\"\n";
    let sandbox = eager(&[("h.h", "#ifdef LATE\nint late;\n#endif\n"), ("a.c", opening)]);
    sandbox.write("b.c", format!("\n\n\n{opening}"));
    assert_declined(&sandbox.same("clang-19 -c a.c b.c"), "asks about the source");
}

#[test]
fn a_message_that_names_a_shared_opening_comes_from_the_plain_compile() {
    let sandbox = project("cc", "");
    sandbox.write("src/h.h", "template <class T> void drop(T it) { it == 1; }\n");
    sandbox.write(
        "src/z.cc",
        format!("{}#include \"h.h\"\nvoid z() {{ drop(1); }}\n", "//\n".repeat(99)),
    );
    let run = sandbox.same("clang++-19 -c src/*.cc");
    assert!(run.errors().contains("included from src/z.cc:100:"), "{}", run.errors());
    assert_resumed(&run, 2);
    assert_declined(&run, "names a line of the shared opening");
}

#[test]
fn what_rests_on_the_source_itself_is_compiled_plainly() {
    let hash = "constexpr int mix(const char *s) { return *s ? *s + 3 * mix(s + 1) % 999 : 0; }";
    for (header, body, reason) in [
        (
            &*format!("{hash}\nenum {{ ID = mix(__BASE_FILE__) }};"),
            "int id = ID;",
            "asks about the source",
        ),
        ("#warning old", "", "something to say"),
        ("#define WHEN __TIMESTAMP__", "const char *when = WHEN;", "__TIMESTAMP__"),
        ("", "#pragma GCC dependency \"h.h\"", "time may be compared"),
        (
            "",
            "#ifndef AGAIN\n#define AGAIN\nnamespace in {\n#include \"z.cc\"\n}\n#endif",
            "includes itself",
        ),
    ] {
        let sandbox = project("cc", "");
        sandbox.write("src/z.cc", format!("#include \"h.h\"\n{body}\n//{:400}\n", ""));
        sandbox.write("src/h.h", format!("{header}\n"));
        let run = sandbox.same("clang++-19 -g -c src/*.cc");
        assert!(!run.report.jobs.last().unwrap().resumed, "{reason}");
        assert_declined(&run, reason);
    }
}

#[test]
fn a_source_that_the_trial_says_nothing_of_is_still_right() {
    let pragma =
        "void f(int *p) {\n#pragma clang loop vectorize(enable)\n for (; *p; p++) shared();\n}";
    let unused: String = (0..40).map(|n| format!("#define UNUSED{n}\n")).collect();
    for (flags, text) in [
        ("clang-19 -O2 -g -fsanitize=address", format!("#include \"h.h\"\n{pragma}")),
        ("clang-19 -Wdocumentation", "#include \"h.h\" //< why\nint z;".into()),
        (
            "clang-19 -emit-llvm -Xclang -disable-llvm-passes",
            "#include \"h.h\"\n#define NOP __asm__(\"\")\nvoid z(void) { NOP; }".into(),
        ),
        ("clang-14 -MD", "#include \"h.h\"\n# 1 \"x.h\" 1\nint z;\n# 4 \"src/z.c\" 2".into()),
        ("clang-19 -g -ffile-prefix-map=src/z=X", "#include \"h.h\"\nint z;".into()),
    ] {
        let sandbox = project("c", "");
        sandbox.write("src/z.c", format!("{text}\n//{:400}\n", ""));
        let folder = if flags.contains("prefix-map") { "src/" } else { "src" };
        let run = sandbox.same(&format!("{flags} -c {folder}/a.c {folder}/'b b.c' {folder}/z.c"));
        assert_ne!(run.resumed(), 0, "{flags}");
    }
    let opening = "#define USED\n#include <stddef.h>\n";
    let sandbox = eager(&[("a.c", &format!("{opening}USED int a;\n"))]);
    sandbox.write("b.c", format!("// b\n{opening}{unused}USED int b;\n"));
    assert_declined(&sandbox.same("clang-19 -Wunused-macros -c a.c b.c"), "order of messages");
}

#[test]
fn an_opening_that_ends_in_a_spliced_comment_is_not_saved() {
    let sandbox = eager(&[]);
    for rest in ["\nint a;", "\nint b;", "int hidden;\nint c;"] {
        sandbox.write("a.c", format!("#include <stddef.h> // see inc\\\n{rest}\n"));
        assert_resumed(&sandbox.same("clang-19 -w -c a.c"), 0);
    }
}

#[test]
fn a_pause_that_keeps_being_refused_is_given_up() {
    let (sandbox, line, opening) =
        (eager(&[]), "clang++-19 -flto -c a.cc", "#include <stddef.h>\n");
    edit(&sandbox, line, opening);
    for version in 0..3 {
        sandbox.write("a.cc", format!("{opening}void f{version}() {{ asm(\"\"); }}\n"));
        sandbox.sh("ls ../cache/*/images-*/*.image").assert_success();
        assert_declined(&sandbox.same(line), "inline assembly");
    }
    sandbox.sh("ls ../cache/*/images-*/*.image").assert_failure();
}

#[test]
fn flags_that_may_use_the_sources_name_early_are_not_paused() {
    for (flags, reason) in [
        ("-funique-internal-linkage-names", "-funique-internal-linkage-names is not known"),
        ("-fprofile-instr-generate", "-fprofile-instr-generate is not known"),
        ("-fmacro-prefix-map=src/a=x", "-fmacro-prefix-map=src/a=x is not known"),
        ("-fsanitize=address -fsanitize-ignorelist=list", "-fsanitize-ignorelist"),
    ] {
        let sandbox = project("c", USE);
        sandbox.write("list", "mainfile:*longer*\n");
        assert_declined(&sandbox.same(&format!("clang-19 {flags} -c src/*.c")), reason);
    }
    let sandbox = project("c", "");
    sandbox.write(
        "src/z.c",
        format!("#include \"h.h\"\nvoid z(void) {{ __asm__(\"\"); }}\n//{:400}\n", ""),
    );
    assert_declined(&sandbox.same("clang-19 -flto -c src/*.c"), "inline assembly");
}

#[test]
fn a_pause_ends_with_any_of_its_facts() {
    let (sandbox, line) =
        (eager(&[("late/h.h", "enum { N = 1 };\n")]), "clang++-19 -Iearly -Ilate -c a.cc");
    let opening = "#include <h.h>\n";
    edit(&sandbox, line, opening);
    for (number, change) in [
        "sed -i s/1/2/ late/h.h",
        "mkdir early && echo 'enum { N = 3 };' > early/h.h",
        // The same text under another inode.
        "cp early/h.h copy && mv copy early/h.h",
        "printf x | dd of=$(ls -t ../cache/*/images-*/*.image | head -1) bs=1 seek=999999 conv=notrunc",
        "truncate -s 9 ../cache/*/images-*/*.about",
        "chmod g+w ../cache/*/images-*/*.about",
    ]
    .into_iter()
    .enumerate()
    {
        sandbox.sh(change).assert_success();
        let resumed = [0, 1, 2].map(|version| {
            sandbox.write("a.cc", format!("{opening}int n = N + {number}{version}1;\n"));
            sandbox.same(line).resumed()
        });
        assert_eq!([resumed[0], resumed[2]], [0, 1], "{change}");
    }
}

#[test]
fn an_image_holds_nothing_of_the_environment_and_is_private() {
    let mut sandbox = project("c", USE);
    sandbox.set("TOKEN", "a-secret-of-the-users");
    assert_resumed(&sandbox.same("clang-19 -c src/*.c"), 2);
    sandbox.sh("grep -q 'struct point' ../cache/*/images-*/*.image").assert_success();
    sandbox.sh("grep -rq a-secret-of ../cache").assert_failure();
    assert_eq!(sandbox.sh("find ../cache/*/images-* -perm /077").output(), "");
    sandbox.sh("braid cache clear").assert_success();
    assert_eq!(sandbox.sh("find ../cache -name 'images-*'").output(), "");
}

#[test]
fn images_keep_to_their_share_and_evict_no_result() {
    let mut sandbox = project("c", USE);
    sandbox.set("BRAID_CACHE_SIZE", "150M");
    let line = |variant| format!("clang-19 -Ivariant{variant} -c src/*.c");
    (0..3).for_each(|variant| assert_resumed(&sandbox.same(&line(variant)), 2));
    assert_eq!(sandbox.sh("ls ../cache/*/images-*/*.image | wc -l").output(), "1\n");
    sandbox.same(&line(0)).assert_all("cached");
    sandbox.set("BRAID_CACHE_SIZE", "10M");
    assert_declined(&sandbox.same(&line(3)), "the cache is too small");
}

#[test]
fn a_launcher_notices_an_opening_that_recurs() {
    let mut sandbox = Sandbox::new(&[]);
    sandbox.set("BRAID_WARM", "1");
    let resumed = (0..7).map(|number| {
        sandbox
            .write(&format!("{number}.cc"), format!("#include <string>\nstd::string s{number};\n"));
        sandbox.same(&format!("clang++-19 -g -Wall -c {number}.cc")).resumed()
    });
    assert_eq!(Vec::from_iter(resumed), [0, 0, 0, 0, 0, 1, 1]);
}

#[test]
fn a_pause_combines_with_early_cutoff() {
    let (sandbox, line) = (project("c", USE), "clang-19 -O2 -c src/*.c");
    assert_resumed(&sandbox.same(line), 2);
    sandbox.write("src/h.h", format!("{HEADER}int another(void);\n"));
    let run = sandbox.same(line);
    assert_resumed(&run, 2);
    assert_eq!(super::count(&run, "backend", "cached"), 3);
}
