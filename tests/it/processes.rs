//! Braid among other processes: interrupts, jobservers and pipes.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::driver::project;
use crate::support::{Sandbox, wait_for_group};

#[test]
fn an_interrupt_leaves_nothing_behind() {
    for (compiler, signal, whole_group) in [
        ("clang-19", Signal::INT, true),
        ("gcc-12", Signal::INT, true),
        ("clang-19", Signal::TERM, false),
        ("gcc-12", Signal::HUP, false),
    ] {
        let sandbox = project();
        // The compiler stops at the pipe, with its output open, until someone writes to it.
        sandbox.write("stuck.c", "#include \"pipe\"\n");
        let before = sandbox.sh("mkfifo pipe").files;
        let line = format!(
            "exec env --default-signal BRAID_WARM=0 braid --no-cache {compiler} -S stuck.c"
        );
        let mut braid =
            sandbox.command(&line).process_group(0).stderr(Stdio::null()).spawn().unwrap();
        let pipe = std::fs::File::options().write(true).open(sandbox.path("pipe")).unwrap();
        let pid = Pid::from_child(&braid);
        if whole_group { kill_process_group(pid, signal) } else { kill_process(pid, signal) }
            .unwrap();
        assert_eq!(braid.wait().unwrap().signal(), Some(signal.as_raw()));
        wait_for_group(pid);
        drop(pipe);
        assert_eq!(
            sandbox.sh("true").files.keys().collect::<Vec<_>>(),
            before.keys().collect::<Vec<_>>()
        );
        assert_eq!(sandbox.sh("ls ../temporaries").output(), "");
    }
}

#[test]
fn an_ignored_signal_stays_ignored() {
    let sandbox = project();
    sandbox.write("stuck.c", "#include \"pipe\"\n");
    let line = "mkfifo pipe; trap '' HUP; braid --no-cache gcc-12 -c stuck.c & \
                exec 3> pipe; kill -HUP $!; echo 'int x;' >&3; exec 3>&-; wait $!";
    sandbox.sh(line).assert_success().assert_own();
}

/// Eight files, and an `as` that notes how many copies of itself are running.
fn counted() -> Sandbox {
    let sandbox = Sandbox::new(&[]);
    (0..8).for_each(|n| sandbox.write(&format!("{n}.s"), format!(".byte {n}\n")));
    let body = "mkdir -p running; touch running/$$; sleep 0.2; ls running | wc -l >> counts; rm running/$$";
    sandbox.script("bin/as", body);
    sandbox
}

fn most_at_once(sandbox: &Sandbox) -> usize {
    let counts: Vec<usize> = sandbox.read("counts").lines().map(|it| it.parse().unwrap()).collect();
    assert_eq!(counts.len(), 8);
    counts.into_iter().max().unwrap()
}

#[test]
fn jobs_sets_how_many_run_at_once() {
    for jobs in [1, 3] {
        let sandbox = counted();
        sandbox.braid(&format!("--jobs {jobs} gcc-12 -Bbin -c ?.s")).assert_all("ran");
        assert_eq!(most_at_once(&sandbox), jobs);
    }
}

#[test]
fn two_commands_share_makes_two_slots() {
    let sandbox = counted();
    let rule = |name, files| format!("{name}:\n\t+@braid -j8 gcc-12 -Bbin -c {files}\n");
    let rules = [rule("one", "[0-1].s"), rule("two", "[2-7].s")].concat();
    sandbox.write("Makefile", format!("all: one two\n{rules}"));
    // make complains if a token is missing at the end, and `cat` ends only when the pipe closes.
    let run = sandbox.sh("(make -j2 2>&1; echo status $?) | cat");
    assert_eq!(run.output(), "status 0\n");
    assert_eq!(most_at_once(&sandbox), 2);
}

#[test]
fn a_fifo_jobserver_gets_every_token_back() {
    let sandbox = counted();
    let line = "mkfifo ../slots; exec 3<> ../slots; printf ab >&3; \
                MAKEFLAGS=\"-j3 --jobserver-auth=fifo:$PWD/../slots\" braid -j8 gcc-12 -Bbin -c ?.s; \
                printf . >&3; dd bs=9 count=1 status=none <&3 | fold -w1 | sort | tr -d '\\n'";
    assert_eq!(sandbox.sh(line).assert_all("ran").output(), ".ab");
    assert_eq!(most_at_once(&sandbox), 3);
}

#[test]
fn a_jobserver_that_make_did_not_pass_down_is_ignored() {
    let mut sandbox = project();
    sandbox.set("MAKEFLAGS", " -j2 --jobserver-auth=3,4");
    sandbox.same("clang-19 a.c main.c");
}

#[test]
fn nothing_keeps_a_pipe_open() {
    let sandbox = project();
    sandbox.write("Makefile", "app:\n\t@braid clang-19 a.c warn.c main.c -o app\n");
    let run = sandbox.sh("make 2>&1 | timeout 60 cat");
    assert!(run.assert_success().assert_own().output().contains("careful"));
}

#[test]
fn a_link_time_optimiser_is_offered_a_jobserver() {
    let sandbox = project();
    let line = "gcc-12 -O2 -flto=jobserver -flto-partition=1to1 -fno-inline a.c main.c -o app";
    let oracle = sandbox.oracle(line);
    assert!(
        oracle.errors().contains("jobserver is not available")
            || oracle.errors().contains("serial")
    );
    assert_eq!(sandbox.braid(line).assert_own().assert_success().errors(), "");
    sandbox.sh("./app").assert_success();
}
