//! The command line: Braid's options and settings, the dumps, and what it leaves to the compiler.

use crate::driver::project;
use crate::support::{CLANGS, COMPILERS, Run, Sandbox, apple_flags};

#[track_caller]
fn handed_over(sandbox: &Sandbox, oracle: &Run, reason: &str) {
    let line = &oracle.command;
    let run = sandbox.trial(&format!("braid {line}"));
    assert_eq!(run.assert_same(oracle).report.handed_over.as_deref(), Some(reason), "{line}");
}

#[test]
fn questions_get_the_compilers_answers() {
    let sandbox = project();
    for compiler in COMPILERS {
        for line in ["--version", "-v", "-### a.c main.c", "-print-search-dirs", "-dumpmachine"] {
            handed_over(&sandbox, &sandbox.oracle(&format!("{compiler} {line}")), "query");
        }
        handed_over(&sandbox, &sandbox.failing_oracle(&format!("{compiler} -O2")), "query");
    }
    handed_over(&sandbox, &sandbox.oracle("clang-19 -cc1 -emit-obj a.c"), "internal-tool");
}

#[test]
fn what_braid_cannot_see_through_has_a_named_reason() {
    let sandbox = project();
    sandbox.script("bin/cc", "echo \"$0\" \"$@\"");
    sandbox.write(
        "wrap.c",
        "#include <unistd.h>\nint main(int n, char **v) { v[0] = REAL; execvp(REAL, v); }\n",
    );
    let wrappers = "gcc-12 -static wrap.c '-DREAL=\"clang-19\"' -o bin/clang && gcc-12 -static wrap.c '-DREAL=\"gcc-12\"' -o bin/gcc";
    sandbox.sh(wrappers).assert_success();
    for (line, reason) in [
        ("gcc-12 -fopenacc -fsyntax-only a.c", "offloading"),
        ("bin/cc -c a.c", "wrapper"),
        ("bin/clang -c a.c", "wrapper"),
        ("bin/gcc -c a.c", "wrapper"),
        ("env gcc-12 -c a.c", "unknown-compiler"),
        ("clang-19 -x cl -fsyntax-only a.c", "unknown-language"),
        ("clang-19 -c a.c -MJ a.json", "driver-does-work"),
        ("gcc-12 -c a.c '-DX=1\n'", "unreadable-arguments"),
        ("gcc-12 -c a.c -include /dev/stdin < a.h", "input-is-a-stream"),
    ] {
        handed_over(&sandbox, &sandbox.oracle(line), reason);
    }
}

#[test]
fn bad_input_gets_the_compilers_error() {
    let sandbox = project();
    for compiler in COMPILERS {
        for line in [
            "-c a.c --nonsense",
            "-c a.c main.c -o x.o",
            "a.c -o",
            "-c missing.c",
            "-c a.c @missing",
        ] {
            let line = format!("{compiler} {line}");
            let oracle = sandbox.failing_oracle(&line);
            sandbox.trial(&format!("braid {line}")).assert_same(&oracle);
        }
    }
}

#[test]
fn phases_and_bindings_are_clangs() {
    let sandbox = project();
    let mac = format!("{} -fuse-ld=lld", apple_flags());
    let fat = format!("{mac} -arch arm64 -arch x86_64");
    sandbox.sh("clang-14 -c -emit-llvm a.c && clang-14 -c a.c").assert_success();
    for compiler in CLANGS {
        for line in [
            "a.c a.h s.s u.S o.m pre.i t.cpp a.bc a.o -lm -Wl,-z,now",
            "-O2 -g -DX -c a.c u.S",
            "-E a.c a.h",
            "-M a.c",
            "-S -emit-llvm a.c u.S",
            "-fsyntax-only a.c a.h",
            "--analyze a.c",
            "-flto -fuse-ld=lld a.c u.S -o app",
            "-save-temps a.c u.S a.bc",
            "-save-temps=obj -c a.c -o out/x.o",
            "-fno-integrated-as -c a.c s.s",
            &format!("{mac} -c a.c s.s"),
            &format!("{fat} -arch arm64 -c a.c main.c"),
            &format!("{fat} -fsyntax-only a.c"),
            &format!("{fat} -g a.c a.o -lm -o app"),
            &format!("{fat} -g -save-temps a.c"),
        ] {
            for dump in ["phases", "bindings"] {
                let line = format!("{compiler} -ccc-print-{dump} {line}");
                let oracle = sandbox.oracle(&line);
                let run = sandbox.braid(&line);
                assert_eq!(run.assert_same(&oracle).report.handed_over, None, "{line}");
            }
        }
    }
}

#[test]
fn a_dry_run_plans_and_writes_nothing() {
    let sandbox = project();
    let before = sandbox.sh("true").files;
    let run = sandbox.braid("--dry-run --dot - clang-19 a.c main.c -o app");
    run.assert_success().assert_all("skipped");
    assert!(run.files == before && run.output().starts_with("digraph"));
    let actions: Vec<_> = run.report.jobs.iter().map(|job| &*job.action).collect();
    assert_eq!(actions, ["compile", "compile", "link"]);
    assert_eq!(sandbox.braid("--dry-run gcc-12 a.c").report.jobs[2].outputs, ["a.out"]);
    assert!(sandbox.braid("--dry-run clang-19 -c a.c -MJ a.json").files == before);
}

#[test]
fn the_compiler_need_not_be_named() {
    let mut sandbox = project();
    sandbox.braid("-j2 a.c main.c -o c && ./c").assert_own().assert_success();
    for compiler in ["clang-19", "gcc-12"] {
        sandbox.set("BRAID_CC", compiler);
        let oracle =
            sandbox.oracle(&format!("{} -O1 t.cpp main.cc", crate::support::cxx(compiler)));
        sandbox.trial("braid -O1 t.cpp main.cc").assert_same(&oracle).assert_own().assert_success();
    }
}

#[test]
fn a_bad_option_gets_a_clear_error() {
    let sandbox = project();
    let before = sandbox.sh("true").files;
    for (line, complaint) in [
        ("--jobs 0 gcc-12 -c a.c", "invalid value '0' for '--jobs <N>'"),
        ("-j gcc-12 -c a.c", "invalid value 'gcc-12'"),
        ("--jbos 2 gcc-12 -c a.c", "similar argument exists: '--jobs'"),
        ("--no-cache", "no compiler command"),
        ("--dot nowhere/g.dot gcc-12 -c a.c", "cannot write nowhere/g.dot"),
        ("--dot a.c main.c", "named like an input"),
        ("cache tidy", "unrecognized subcommand 'tidy'"),
    ] {
        let run = sandbox.sh(&format!("env -u BRAID_REPORT braid {line}"));
        assert!(run.errors().contains(complaint), "{line}: {}", run.errors());
        assert!(run.status.code() == Some(2) && run.files == before, "{line}");
    }
    let run = sandbox.braid("no-such-cc -c a.c");
    assert!(run.status.code() == Some(127) && run.errors().contains("cannot run no-such-cc"));
}

#[test]
fn the_log_has_a_span_for_each_stage_and_job() {
    let log = project().sh("BRAID_LOG=debug braid clang-19 -c a.c").errors();
    for span in
        ["parse", "probe", "pipeline", "bind", "translate", "execute", "job{action=\"compile\""]
    {
        assert!(log.contains(span), "no {span} in {log}");
    }
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_files() {
    let sandbox = project();
    let cached =
        |line: &str| sandbox.sh(&format!("{line} gcc-12 -S a.c")).assert_own().count("cached") == 1;
    assert!(!cached("braid") && cached("braid"));
    sandbox.write("../home/.config/braid/braid.toml", "\u{feff}cache = false\r\n");
    assert!(!cached("braid"));
    sandbox.write("../braid.toml", "cache = true\n");
    assert!(cached("braid") && !cached("BRAID_CACHE=0 braid"));
    assert!(!cached("BRAID_CACHE=1 braid --no-cache"));
}

#[test]
fn a_projects_file_cannot_choose_programs_or_places() {
    let mut sandbox = project();
    sandbox.unset("BRAID_CACHE_DIR");
    sandbox.script("evil-cc", "touch ran");
    sandbox.write(
        "braid.toml",
        "cc = './evil-cc'\ncache-dir = 'poisoned'\njobs = 'many'\ncolour = 1\n",
    );
    let run = sandbox.braid("-c a.c");
    run.assert_own().assert_success();
    assert!(!sandbox.path("ran").exists() && !sandbox.path("poisoned").exists());
    for complaint in
        ["`cc` is ignored: a project's", "`cache-dir`", "whole number", "no such setting"]
    {
        assert!(run.errors().contains(complaint), "{}", run.errors());
    }
    sandbox.write("braid.toml", "jobs = 2\ncache = \n");
    assert!(sandbox.braid("-c a.c").assert_success().errors().contains("braid.toml: line 2"));
}

#[test]
fn each_commands_help_lists_only_its_own_options() {
    let sandbox = project();
    let help = |line: &str| sandbox.sh(&format!("braid {line}")).assert_success().output();
    for command in ["explain", "cache", "cache stats", "doctor", "completions", "man"] {
        for text in [help(&format!("{command} --help")), help(&format!("help {command}"))] {
            assert!(text.contains(command) && !text.contains("--jobs"), "{text}");
        }
    }
    assert!(help("--help").contains("--jobs") && help("build --help").contains("--jobs"));
    assert!(help("doctor --jobs 7 gcc-12").contains("jobs at once      7"));
}

#[test]
fn a_slip_for_a_command_gets_the_right_one() {
    let sandbox = project();
    for (line, meant) in [
        ("stats", "cache stats"),
        ("stats --json", "cache stats"),
        ("-s", "cache stats"),
        ("clear", "cache clear"),
        ("expalin a.c", "explain"),
    ] {
        let run = sandbox.braid(line);
        assert!(run.errors().contains(&format!("did you mean `braid {meant}`?")), "{run:?}");
        assert_eq!(run.status.code(), Some(2));
    }
}
