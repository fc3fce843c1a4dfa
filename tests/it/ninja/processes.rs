//! How commands are run: streams, pools, the jobserver, signals and the terminal.

use rustix::process::{Pid, Signal, kill_process};

use super::*;
use crate::support::wait_until;

/// Edges that fail if more than one of them runs at a time.
fn exclusive(count: usize, bindings: &str) -> String {
    let run = |n| format!("mkdir busy && sleep 0.02 && rmdir busy && touch {n}");
    (0..count).map(|n| format!("build {n}: run\n  run = {}\n{bindings}", run(n))).collect()
}

/// Two edges that each wait for the other to start.
const TOGETHER: &str = "\
build a: run
  run = touch a; timeout 60 sh -c 'until test -e b; do sleep 0.01; done'
build b: run
  run = touch b; timeout 60 sh -c 'until test -e a; do sleep 0.01; done'
";

#[test]
fn a_command_gets_no_input_one_stream_and_ninjas_environment() {
    let run = r"cat; echo 1; echo 2 >&2; printf '\033[31m3\033[0m'; env | cut -d= -f1 | sort > a; test $$PWD = $$(pwd -P)";
    let twins = Twins::new(&format!("build a: run\n  run = {run}\n"), &[]);
    assert!(twins.same("cd ..; echo input | ninja -C project").ends_with("1\n2\n3\n"));
    assert!(twins.same("rm a; CLICOLOR_FORCE=1 ninja").contains("\x1b[31m3"));
}

#[test]
fn statuses_are_ninjas() {
    for (run, status) in [
        ("exit 7", 7),
        ("kill -KILL $$$$", 137),
        ("kill -TERM $$$$", 130),
        ("exit 130", 130),
        ("nothing", 127),
    ] {
        Twins::new(&format!("build a: run\n  run = {run}\n"), &[]).ends(status, "ninja");
    }
}

#[test]
fn pools_j_and_the_load_limit_what_runs_at_once() {
    Twins::new(&format!("pool one\n  depth = 1\n{}", exclusive(4, "  pool = one\n")), &[])
        .runs(4, "ninja -j4");
    Twins::new(&exclusive(3, "  pool = console\n"), &[]).runs(3, "ninja -j4");
    Twins::new(&exclusive(3, ""), &[]).runs(6, "ninja -j1 && rm 0 1 2 && ninja -j4 -l0.0001");
    Twins::new(TOGETHER, &[]).runs(6, "ninja -j0 && rm a b && ninja && rm a b && ninja -l1000");
}

#[test]
fn a_jobserver_sets_the_limit_unless_j_does() {
    let server = "mkfifo ../tokens; exec 9<>../tokens; export MAKEFLAGS=\"-j2 --jobserver-auth=fifo:$PWD/../tokens\"";
    Twins::new(&exclusive(3, ""), &[]).same(&format!("{server}; ninja --quiet"));
    let twins = Twins::new(TOGETHER, &[]);
    twins.same(&format!("{server}; ninja --quiet -j2"));
    let returned = twins.same(&format!(
        "rm a b ../tokens; {server}; printf + >&9; ninja --quiet && timeout 60 head -c1 <&9"
    ));
    assert_eq!(returned, "+");
}

#[test]
fn the_console_gets_the_real_streams_and_other_output_waits() {
    let edges = "\
build talk: run
  run = touch talking; cat; until grep -qs quiet .ninja_log; do sleep 0.01; done; echo last >&2
  pool = console
  description = TALK
build quiet: run
  run = until test -e talking; do sleep 0.01; done; echo held
  description = QUIET
";
    let printed = Twins::new(edges, &[]).same("echo input | ninja -j2 2>&1");
    assert_eq!(printed, "[0/2] TALK\ninput\nlast\n[1/2] QUIET\nheld\n");
}

/// Builds until `slow` is half written, and sends Braid a signal.
fn signalled(signal: Signal) -> (Sandbox, Run) {
    let edges = "build done: cat\nbuild slow: run done\n  run = echo $$$$ > slow; test -e go || exec sleep 600\nbuild later: cat slow\n";
    let sandbox = project(OURS, &[("build.ninja", &format!("{RULES}{edges}"))]);
    let run = sandbox.sh_while("unset BRAID_REPORT; exec env --default-signal $NINJA", |child| {
        let read = || std::fs::read_to_string(sandbox.path("slow")).unwrap_or_default();
        wait_until("the command has started", || read().ends_with('\n'));
        let command = Pid::from_raw(read().trim().parse().unwrap()).unwrap();
        kill_process(Pid::from_child(child), signal).unwrap();
        if signal == Signal::KILL {
            kill_process(command, signal).unwrap();
        }
    });
    (sandbox, run)
}

#[test]
fn an_interrupt_removes_what_was_half_made() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let (sandbox, run) = signalled(signal);
        assert_eq!(run.status.code(), Some(130));
        assert!(run.output().ends_with("ninja: build stopped: interrupted by user.\n"));
        assert_eq!(sh(&sandbox, "ls -A").output(), ".ninja_log\nbuild.ninja\ndone\n");
    }
}

#[test]
fn a_command_that_swallows_the_interrupt_has_not_succeeded() {
    let run = "trap 'exit 0' TERM; touch a; kill $$PPID; while :; do sleep 0.01; done";
    let twins = Twins::new(&format!("build a: run\n  run = exec 2>/dev/null; {run}\n"), &[]);
    twins.ends(130, "ninja");
}

#[test]
fn a_kill_loses_only_the_command_in_flight() {
    let (sandbox, _) = signalled(Signal::KILL);
    let rest = sh(&sandbox, &format!("touch go; {}", real())).output();
    assert!(rest.starts_with("[1/2] echo") && rest.contains("[2/2] cat"), "{rest}");
}

#[test]
fn a_terminal_shows_what_is_still_running() {
    let edges = "\
build slow: run
  run = until grep -qs quick .ninja_log; do sleep 0.01; done
  description = SLOW
build quick: cat
  description = QUICK
";
    let sandbox = project(OURS, &[("build.ninja", &format!("{RULES}{edges}"))]);
    let shown = sh(&sandbox, "TERM=xterm script -qec '$NINJA -j2' /dev/null").output();
    assert!(
        shown.ends_with("\r[1/2] QUICK\x1b[K\r[1/2] SLOW\x1b[K\r[2/2] SLOW\x1b[K\r\n"),
        "{shown:?}"
    );
}

#[test]
fn it_answers_to_three_names() {
    let sandbox = project(OURS, &[("sub/build.ninja", &format!("{RULES}build a: cat\n"))]);
    let links =
        format!("mkdir one two; ln -s $NINJA one/ninja; ln -s {} two/ninja", crate::support::BRAID);
    sh(&sandbox, &links).assert_success();
    for name in ["braid ninja", "braid -j1 --no-cache ninja", "one/ninja", "two/ninja"] {
        let run = sh(&sandbox, &format!("rm -f sub/a; {name} -C sub"));
        assert!(run.assert_success().output().ends_with("[1/1] cat /dev/null  > a\n"), "{name}");
    }
}

#[test]
fn the_build_stops_when_no_one_reads_its_output_unless_sigpipe_is_ignored() {
    let edges = "build a: cat\nbuild b: run a\n  run = until test -e ../gone; do sleep 0.01; done; touch b\n\
                 build c: cat b\n";
    for (option, ending) in [("default", "141\na\nb\n"), ("ignore", "0\na\nb\nc\n")] {
        let line = format!(
            "{{ env --{option}-signal=PIPE $NINJA; echo $? > ../status; }} | \
             {{ head -1; exec <&-; touch ../gone; }}; cat ../status; ls ?"
        );
        assert!(Twins::new(edges, &[]).same(&line).ends_with(ending));
    }
}
