//! What breaks when a plan that was written for serial execution runs in parallel.

use crate::driver::{check, project};
use crate::support::{CLANGS, COMPILERS, Sandbox};

#[test]
fn the_serial_winner_writes_a_shared_file() {
    for compiler in COMPILERS {
        let sandbox = project();
        // The loser is the slower, so it would win a race.
        let slow: String =
            (0..400).map(|i| format!("int p{i}(void) {{ return {i}; }}\n")).collect();
        sandbox.write("p/x.c", slow);
        sandbox.write("q/x.c", "int q;\n");
        sandbox.write("r/x.c", "error\n");
        for line in [
            "-c p/x.c q/x.c",
            "-MD p/x.c a.c main.c -o app",
            "-fstack-usage p/x.c q/x.c a.c main.c -o app",
            "-c -MD -MF all.d p/x.c a.c",
        ] {
            sandbox.same(&format!("{compiler} {line}"));
        }
        for line in ["-c r/x.c q/x.c", "-MD a.c lost.c -o app"] {
            sandbox.same_failure(&format!("{compiler} {line}"));
        }
    }
}

#[test]
fn each_gcc_job_has_its_own_temporary() {
    let run = project().same("gcc-12 -c a.c main.c warn.c");
    let mut outputs: Vec<_> = run.report.jobs.iter().flat_map(|job| &job.outputs).collect();
    outputs.sort();
    outputs.dedup();
    assert_eq!(outputs.len(), 6);
}

#[test]
fn a_failure_spares_the_other_files_and_the_link() {
    for compiler in COMPILERS {
        let sandbox = project();
        let run = sandbox.same_failure(&format!("{compiler} -c bad.c a.c"));
        assert!(sandbox.path("a.o").exists() && run.status.code() == Some(1));
        let run = sandbox.same_failure(&format!("{compiler} bad.c a.c main.c"));
        assert_eq!(run.report.jobs.last().unwrap().outcome, "skipped");
    }
}

#[test]
fn an_old_result_goes_or_stays_as_with_each_compiler() {
    for compiler in COMPILERS {
        for line in
            ["-c bad.c", "-S bad.c", "-c wrong.s", "main.c", "bad.c", "-save-temps -c bad.c"]
        {
            let sandbox = project();
            ["bad.o", "bad.s", "wrong.o", "a.out"].iter().for_each(|old| sandbox.write(old, "old"));
            sandbox.same_failure(&format!("{compiler} {line}"));
            if line == "-c bad.c" {
                assert_eq!(sandbox.path("bad.o").exists(), compiler.starts_with("gcc"));
            }
        }
    }
}

#[test]
fn side_files_are_named_from_the_final_output() {
    check(&COMPILERS, &["-g -gsplit-dwarf a.c main.c -o app"]);
    check(&CLANGS, &["--coverage a.c main.c -o app"]);
    // gcc stamps its notes and objects with the time unless it has a seed.
    check(&["gcc-12"], &["--coverage -frandom-seed=1 a.c main.c -o app"]);
}

#[test]
fn a_driver_warning_is_printed_once() {
    check(&COMPILERS, &["-c a.c main.c -lm -L.", "-c a.c out/.keep"]);
    for compiler in CLANGS {
        let (sandbox, line) = (project(), format!("{compiler} -Werror -c a.c -lm"));
        let oracle = sandbox.failing_oracle(&line);
        for _ in 0..2 {
            let run = sandbox.braid(&line);
            assert_eq!(run.assert_same(&oracle).errors().matches("error:").count(), 1);
        }
    }
}

#[test]
fn colours_and_width_are_the_compilers() {
    check(
        &COMPILERS,
        &["-fdiagnostics-color=always -c warn.c", "-fmessage-length=20 -Wall -c warn.c"],
    );
    for compiler in COMPILERS {
        let mut sandbox = project();
        sandbox.set("TERM", "xterm");
        sandbox
            .write("wide.c", format!("int w(void) {{ return {} nothing; }}\n", "1 + ".repeat(60)));
        let cases = [
            ("-c warn.c", 80, true),
            ("-c warn.c -lm", 80, true),
            ("-c wide.c", 50, false),
            ("main.c", 80, false),
        ];
        for (line, columns, succeeds) in cases {
            let bare = if succeeds { Sandbox::oracle } else { Sandbox::failing_oracle };
            let on_terminal =
                |line: &str| format!("script -qec 'stty cols {columns}; {line}' /dev/null");
            let line = format!("{compiler} {line}");
            let oracle = bare(&sandbox, &on_terminal(&line));
            assert!(line.ends_with("main.c") || oracle.output().contains("\x1b["));
            for _ in 0..2 {
                sandbox
                    .trial(&on_terminal(&format!("braid {line}")))
                    .assert_same(&oracle)
                    .assert_own();
            }
            sandbox.same_as(&bare(&sandbox, &line));
        }
    }
    let (sandbox, line) = (project(), "gcc-12 -fcolor-diagnostics -c warn.c");
    let oracle = sandbox.failing_oracle(line);
    sandbox.braid(line).assert_same(&oracle);
}

#[test]
fn response_files_nest_and_quote() {
    for compiler in COMPILERS {
        let sandbox = project();
        sandbox.write("outer", "-O1 @out/inner\r\n\"sp ace/é.c\"\r\n-o 'my app'\r\n");
        sandbox.write("out/inner", "a.c -Iout main.c\r\n-DQ=\\\"a\\ b\\\"\r\n");
        sandbox.same(&format!("{compiler} @outer"));
    }
    let sandbox = project();
    sandbox.write("marked", "\u{feff}-c a.c");
    sandbox.same("clang-19 @marked");
}

#[test]
fn a_link_line_past_the_systems_limit_works() {
    for compiler in ["clang-19", "gcc-12"] {
        let sandbox = project();
        sandbox.sh(&format!("{compiler} -c a.c && ar rc liba.a a.o")).assert_success();
        // A warm driver gets its words through a socket, so it takes a line that no spawned one could.
        let words = if compiler == "gcc-12" && std::env::var_os("BRAID_WARM").is_some() {
            200
        } else {
            3000
        };
        sandbox.write("long", format!("{}liba.a\n", "./".repeat(500)).repeat(words));
        sandbox.same(&format!("{compiler} main.c @long -o app"));
    }
}

#[test]
fn a_file_behind_a_named_stream_is_truncated() {
    let sandbox = project();
    for (stream, number) in [("stdout", 1), ("stderr", 2)] {
        let line = |cc| format!("echo old > log; {cc} -S a.c -o /dev/{stream} {number}>> log");
        let oracle = sandbox.oracle(&line("gcc-12"));
        sandbox.trial(&line("braid gcc-12")).assert_success().assert_same(&oracle);
    }
}

#[test]
fn devices_and_pipes_are_written_through() {
    check(&COMPILERS, &["-c a.c -o /dev/null", "-c a.c -MD -MF -", "-c a.c -MD -MF /dev/null"]);
    for compiler in COMPILERS {
        let sandbox = project();
        sandbox.sh("mkfifo out/pipe").assert_success();
        for line in ["-S a.c -o out/pipe", "-c a.c -MD -MF out/pipe"] {
            let through = |prefix| {
                format!("cat out/pipe & {prefix} {compiler} {line}; wait; test -p out/pipe")
            };
            let oracle = sandbox.oracle(&through(""));
            assert!(!oracle.stdout.is_empty());
            for _ in 0..2 {
                sandbox.trial(&through("braid")).assert_same(&oracle).assert_own().assert_success();
            }
        }
    }
}

fn died(sandbox: &Sandbox, line: &str) {
    let oracle = sandbox.failing_oracle(line);
    for _ in 0..2 {
        let run = sandbox.trial(&format!("braid {line}"));
        run.assert_same(&oracle);
        assert_eq!(run.report.handed_over.as_deref(), Some("tool-died"));
    }
}

#[test]
fn a_killed_or_missing_tool_gets_the_compilers_message() {
    for compiler in COMPILERS {
        let sandbox = project();
        sandbox.script("killed/as", "kill -KILL $$");
        sandbox.script("odd/as", "exit 3");
        let external = if compiler == "gcc-12" { "" } else { "-fno-integrated-as" };
        died(&sandbox, &format!("{compiler} -B killed {external} -c warn.c"));
        died(&sandbox, &format!("{compiler} -B odd {external} -c warn.c a.c"));
        let real = sandbox.sh(&format!("which {compiler}")).output();
        let mut sandbox = sandbox;
        sandbox.set("PATH", std::path::Path::new(crate::support::BRAID).parent().unwrap());
        let missing = if compiler == "gcc-12" {
            "-c a.c"
        } else {
            "--target=m68k-linux-x a.c -c -fno-integrated-as -B ."
        };
        let line = format!("{} {missing}", real.trim());
        let oracle = sandbox.failing_oracle(&line);
        sandbox.braid(&line).assert_like(&oracle);
    }
}

#[test]
fn trouble_in_a_pipe_is_reported_as_gcc_reports_it() {
    let sandbox = project();
    sandbox.write("asm.c", "__asm__(\".warning \\\"odd\\\"\");\n");
    sandbox.write("bad.o", "old");
    let warns = sandbox.oracle("gcc-12 -pipe -c warn.c asm.c");
    let fails = sandbox.failing_oracle("gcc-12 -pipe -c warn.c bad.c");
    for oracle in [warns, fails] {
        let run = sandbox.trial(&format!("braid {}", oracle.command));
        assert_eq!(run.assert_same(&oracle).report.handed_over.as_deref(), Some("trouble-in-pipe"));
    }
}

#[test]
fn a_failed_compile_leaves_no_time_trace() {
    Sandbox::new(&[("wrong.c", "int x = ;\n")]).same_failure("clang-19 -ftime-trace -c wrong.c");
}
