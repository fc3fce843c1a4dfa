//! Ordinary commands on every compiler: Braid takes each apart and gives the compiler's result.

use crate::support::{CLANGS, COMPILERS, Run, Sandbox, cxx};

pub fn project() -> Sandbox {
    Sandbox::new(&[
        ("a.h", "#define A 41\nint a(void);\n"),
        ("a.c", "#include \"a.h\"\nint a(void) { return A; }\n"),
        ("main.c", "#include \"a.h\"\nint main(void) { return a() - 41; }\n"),
        ("warn.c", "#warning careful\nint w(void) { int unused; return 0; }\n"),
        ("bad.c", "int bad(void) { return nothing; }\n"),
        ("lost.c", "#include \"nowhere.h\"\n"),
        (
            "t.cpp",
            "template <class T> T twice(T x) { return x + x; }\nint t() { return twice(2); }\n",
        ),
        ("main.cc", "int t();\nint main() { delete new int; return t() - 4; }\n"),
        ("o.m", "@class Thing;\nint o(Thing *thing) { return thing != 0; }\n"),
        ("s.s", ".file \"s.s\"\n.data\n.byte 1\n.section .note.GNU-stack,\"\",@progbits\n"),
        (
            "u.S",
            "#define N 2\n.file \"u.S\"\n.data\n.byte N\n.section .note.GNU-stack,\"\",@progbits\n",
        ),
        ("wrong.s", "no such instruction\n"),
        ("pre.i", "int pre(void) { return 1; }\n"),
        ("code.txt", "int text(void) { return 3; }\n"),
        ("sp ace/é.c", "int spaced(void) { return 4; }\n"),
        ("overlay.yaml", "{\"version\": 0, \"roots\": []}\n"),
        ("out/.keep", ""),
    ])
}

/// Checks each line, which must succeed, on an empty cache and then on a full one.
pub fn check(compilers: &[impl AsRef<str>], lines: &[&str]) {
    check_against(Sandbox::oracle, compilers, lines);
}

/// The same for lines that must fail.
fn check_failure(compilers: &[impl AsRef<str>], lines: &[&str]) {
    check_against(Sandbox::failing_oracle, compilers, lines);
}

fn check_against(oracle: fn(&Sandbox, &str) -> Run, compilers: &[impl AsRef<str>], lines: &[&str]) {
    for compiler in compilers {
        for line in lines {
            let (sandbox, line) = (project(), format!("{} {line}", compiler.as_ref()));
            let oracle = oracle(&sandbox, &line);
            sandbox.trial(&format!("braid {line}")).assert_same(&oracle).assert_own();
            sandbox.same_as(&oracle);
        }
    }
}

#[test]
fn stops_after_each_phase() {
    let lines = [
        "-E a.c main.c",
        "-E a.c -o a.i",
        "-M a.c main.c",
        "-MM a.c -MF deps -MP",
        "-fsyntax-only a.c warn.c",
        "-S a.c main.c",
        "-S a.c -o -",
        "-c a.c main.c",
        "-O2 -g -c a.c -oout/a.o",
        "a.c main.c",
        "-O2 -g a.c main.c -o app -lm -Wl,-z,now",
        "-shared -fPIC a.c -o liba.so",
    ];
    check(&COMPILERS, &lines);
}

#[test]
fn takes_every_kind_of_input() {
    let lines = [
        "-c o.m s.s u.S pre.i t.cpp 'sp ace/é.c'",
        "-E u.S s.s pre.i",
        "-S u.S a.c",
        "a.c s.s u.S pre.i main.c -o app",
        "-x c code.txt -x none a.c main.c -o app",
        "-xc++ -c a.c",
        "-c -x c /dev/null -o empty.o",
    ];
    check(&COMPILERS, &lines);
    check(&COMPILERS.map(cxx), &["t.cpp main.cc -o app", "-c a.c pre.i", "-g -O1 -c t.cpp -MMD"]);
}

#[test]
fn links_objects_libraries_and_bitcode() {
    for compiler in COMPILERS {
        let sandbox = project();
        sandbox.sh(&format!("{compiler} -c -fPIC a.c main.c && ar rc liba.a a.o")).assert_success();
        sandbox.same(&format!("{compiler} main.o a.o -o one"));
        sandbox.same(&format!("{compiler} main.c -L . -l a -o two"));
        sandbox.same(&format!("{compiler} -r main.o liba.a -o both.o"));
        sandbox.same(&format!("{compiler} -c a.c main.o -lm"));
        if compiler.starts_with("clang") {
            sandbox.same(&format!("{compiler} -c -emit-llvm a.c"));
            sandbox.same(&format!("{compiler} -S -emit-llvm main.c"));
            sandbox.same(&format!("{compiler} -O1 a.bc main.ll -o three"));
            sandbox.same(&format!("{compiler} -c -save-temps a.bc -o out/a.o"));
        }
    }
}

#[test]
fn precompiles_headers() {
    check(
        &CLANGS,
        &["a.h", "-x c++-header a.h -o out/a.pch", "a.c a.h main.c", "-fsyntax-only a.h"],
    );
    // gcc's precompiled headers differ from run to run.
    let sandbox = project();
    let oracle = sandbox.oracle("gcc-12 -c a.h a.c -H");
    sandbox.braid("gcc-12 -c a.h a.c -H").assert_like(&oracle).assert_own();
    assert!(oracle.errors().contains("! a.h.gch"), "{}", oracle.errors());
}

#[test]
fn builds_modules() {
    for compiler in ["clang++-19", "clang++-22"] {
        let sandbox = Sandbox::new(&[
            ("m.cppm", "export module m;\nexport int f() { return 0; }\n"),
            ("use.cpp", "import m;\nint main() { return f(); }\n"),
        ]);
        for line in [
            "--precompile m.cppm",
            "-c m.pcm",
            "-c m.cppm -fmodule-output=m.pcm",
            "use.cpp -fmodule-file=m=m.pcm m.o -o app",
        ] {
            sandbox.same(&format!("{compiler} -std=c++20 {line}"));
        }
    }
}

#[test]
fn keeps_and_splits_phases_on_request() {
    let lines = [
        "-save-temps a.c u.S main.c -o app",
        "-save-temps=obj -c a.c -o out/a.o",
        "-no-integrated-cpp -c a.c",
        "-pipe a.c u.S warn.c main.c -o app",
    ];
    check(&COMPILERS, &lines);
    check_failure(&COMPILERS, &["-save-temps -c bad.c a.c"]);
    check(&["gcc-12"], &["-pipe -g -c a.c u.S"]);
    let lines = [
        "-fno-integrated-as a.c u.S s.s main.c -o app",
        "-fno-integrated-as -g -gsplit-dwarf -c a.c",
        "--analyze a.c warn.c",
        "-c -fembed-bitcode a.c",
        "-save-temps -c -emit-llvm a.c",
    ];
    check(&CLANGS, &lines);
}

#[test]
fn passes_options_through() {
    let lines = [
        "-c a.c -MD -MT 'a b' -MQ '$c' -MF out/a.d",
        "-c a.c -Wp,-MD,out/a.d",
        "-c a.c '-DTEXT=\"a $b\\\\\"' -D 'C=\\' -include a.h -isystem out -iprefix out",
        "-B out --sysroot=/ a.c main.c -o app",
        "-fuse-ld=gold a.c main.c -o app",
        "-g -march=native -c a.c",
    ];
    check(&COMPILERS, &lines);
    let lines = [
        "-flto -O2 -fuse-ld=lld a.c main.c -o app",
        "-flto=thin -c a.c",
        "--target=aarch64-linux-gnu a.c main.c -o app",
        "-target riscv64-unknown-elf -c a.c",
        "-O2 -Xclang -disable-O0-optnone -mllvm -inline-threshold=5 -c a.c",
        "-g -grecord-command-line -frecord-command-line -c a.c",
        "-c a.c -ivfsoverlay overlay.yaml -resource-dir out -sectcreate x y z",
        "-c -- a.c",
    ];
    check(&CLANGS, &lines);
    check(&["gcc-12"], &["-flto -O2 a.c main.c -o app", "-c a.c -aux-info protos -dumpdir out/"]);
}

#[test]
fn time_reports_are_printed() {
    for compiler in COMPILERS {
        let run = project().braid(&format!("{compiler} -ftime-report -c a.c main.c"));
        run.assert_success().assert_all("ran");
        let heading = if compiler.starts_with("gcc") { "Time variable" } else { "Total Execution" };
        assert!(run.errors().matches(heading).count() >= 2, "{}", run.errors());
    }
}

#[test]
fn reads_configuration_files() {
    for compiler in CLANGS {
        let sandbox = project();
        sandbox.write("cfg/my.cfg", "# -c is only a comment here\n-O1 \\\n -DX\n@more.cfg\n");
        sandbox.write("cfg/more.cfg", "-fno-integrated-as\r\n");
        let run = sandbox.same(&format!("{compiler} --config cfg/my.cfg a.c main.c -o app"));
        assert_eq!(run.report.jobs.len(), 5);
    }
}

#[test]
fn failures_are_the_compilers() {
    let lines = [
        "-c bad.c a.c lost.c",
        "-Wall warn.c bad.c main.c -o app",
        "-Werror -c warn.c",
        "main.c -o app",
        "-c wrong.s a.c",
        "-c a.c -o nowhere/a.o",
        "-E lost.c -o lost.i",
        "-MD -c lost.c",
        "a.c main.c -lnowhere",
    ];
    check_failure(&COMPILERS, &lines);
    check_failure(&CLANGS, &["-fcolor-diagnostics main.c", "-fno-integrated-as -c wrong.s"]);
}

#[test]
fn diagnostics_come_whole_and_in_order() {
    let sandbox = Sandbox::new(&[]);
    for n in 0..8 {
        // The first is the slowest, so the others end before it.
        let ballast: String =
            (0..(8 - n) * 60).map(|i| format!("int f{i}() {{ return {i}; }}\n")).collect();
        sandbox
            .write(&format!("{n}.c"), format!("#warning first of {n}\n{ballast}#warning last\n"));
    }
    for compiler in ["clang-19", "gcc-12"] {
        let oracle = sandbox.oracle(&format!("{compiler} -c ?.c"));
        sandbox
            .trial(&format!("braid -j8 {compiler} -c ?.c"))
            .assert_same(&oracle)
            .assert_all("ran");
        sandbox.same(&format!("{compiler} -E ?.c 2>&1"));
    }
}

#[test]
fn a_command_with_hundreds_of_sources_is_probed_in_pieces() {
    let sandbox = project();
    (0..401).for_each(|n| sandbox.write(&format!("many/{n}.c"), format!("int n{n} = {n};\n")));
    sandbox.same("clang-19 -Wl,-z,now a.c main.c many/*.c -lm -o app");
    let log = sandbox.sh("BRAID_LOG=debug braid clang-19 -c many/*.c");
    assert_eq!(
        log.assert_all("cached")
            .errors()
            .matches("probe: braid::driver::probe::questions: close")
            .count(),
        4
    );
    let run = sandbox.braid("clang-19 -c many/*.c -o one.o");
    assert_eq!(run.report.handed_over.as_deref(), Some("driver-error"));
}
