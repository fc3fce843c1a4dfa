//! Compiles on the server's workers.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Duration;

use bstr::ByteSlice;
use rustix::process::{Pid, Signal, kill_process};
use tonic::Code;

use super::proxy::{Proxy, Verdict};
use super::servers::Server;
use super::{SMALL, forget, project, warned};
use crate::support::Sandbox;

fn with_workers(url: &str) -> Sandbox {
    let mut sandbox = project(url);
    sandbox.set("BRAID_REMOTE_EXEC", "1");
    sandbox
}

#[test]
fn results_are_the_local_ones_and_are_cached() {
    let server = Server::casd();
    let mut sandbox = with_workers(&server.url());
    sandbox.write("src/loud.c", "#include <a.h>\n#warning look\nconst char *f = __FILE__;\n");
    sandbox.sh("ln -s . here; mkdir out").assert_success();
    let lines = [
        "clang-19 -O1 -MD -I. -c src/loud.c -o out/loud.o",
        "clang-19 -c large.c",
        r#"clang-19 -g -gsplit-dwarf -MD -I"$PWD/here" -c "$PWD/src/loud.c""#,
        r#"gcc-12 -g -MD -I"$PWD" -c "$PWD/src/loud.c""#,
    ];
    for line in lines {
        assert_eq!(sandbox.same(line).report.jobs[0].outcome, "remote", "{line}");
        sandbox.same(line).assert_all("cached");
    }
    forget(&sandbox);
    sandbox.unset("BRAID_REMOTE_EXEC");
    sandbox.same(lines[0]).assert_all("remote");
    sandbox.write("a.h", "int edited = 1;\n");
    sandbox.same(lines[0]).assert_all("ran");
}

#[test]
fn local_cores_work_beside_the_workers_and_do_the_joins() {
    let server = Server::casd();
    let proxy = Proxy::new(server.port, |_| Verdict::Pass);
    let mut sandbox = with_workers(&proxy.url());
    sandbox.set("BRAID_JOBS", "1");
    sandbox.set("BRAID_REMOTE_JOBS", "1");
    sandbox.set("BRAID_REMOTE_PLATFORM", "OSFamily=linux");
    let run = sandbox.same("clang-19 -O1 small.c medium.c large.c -o app");
    assert!(run.count("remote") >= 1 && run.count("ran") >= 2, "{:#?}", run.report);
    assert_eq!(run.report.jobs.last().unwrap().outcome, "ran");
    assert_eq!(proxy.count("Execute"), run.count("remote"));
    let asks = |call: &super::proxy::Call| call.body.contains_str("\n\x08OSFamily\x12\x05linux");
    assert!(proxy.calls().iter().any(asks));
}

#[test]
fn what_a_worker_cannot_do_is_done_here_without_a_word() {
    let server = Server::casd();
    let sandbox = with_workers(&server.url());
    sandbox.write("bad.c", "int f(void) { return undeclared; }\n");
    sandbox.same_failure("clang-19 -c bad.c").assert_all("failed");
    // The preprocessor does not see this input, so the worker lacks it.
    sandbox.write("data.c", "__asm__(\".incbin \\\"a.h\\\"\");\n");
    sandbox.same("clang-19 -c data.c").assert_all("ran");
}

#[test]
fn a_worker_with_another_toolchain_is_found_out() {
    let folder = tempfile::tempdir().unwrap();
    let changed = |path: &str, edit: fn(&mut Vec<u8>)| {
        let (real, copy) =
            (fs::canonicalize(path).unwrap(), folder.path().join(path.replace('/', "_")));
        let mut bytes = fs::copy(&real, &copy).and_then(|_| fs::read(&real)).unwrap();
        edit(&mut bytes);
        fs::write(&copy, bytes).unwrap();
        (copy, real)
    };
    for (swap, cause) in [
        (changed("/usr/bin/clang-19", |bytes| bytes[15] ^= 1), "clang changed"),
        (changed("/usr/include/stdio.h", |bytes| bytes.extend(b"int other;\n")), "stdio.h changed"),
    ] {
        let server = Server::casd_with(&[swap]);
        warned(&with_workers(&server.url()), SMALL, cause).assert_all("ran");
    }
    let empty = (folder.path().to_owned(), "/usr/lib/llvm-19/bin".into());
    let server = Server::casd_with(&[empty]);
    warned(&with_workers(&server.url()), SMALL, "is missing").assert_all("ran");
}

#[test]
fn a_broken_stream_is_rejoined_and_a_lost_operation_is_started_again() {
    let server = Server::casd();
    for (is_lost, starts) in [(false, 2), (true, 3)] {
        let proxy = Proxy::new(server.port, move |call| match (&*call.method, call.earlier) {
            ("Execute", 0) => Verdict::Refuse(Code::FailedPrecondition, "an input is missing"),
            ("Execute", 1) => Verdict::Cut,
            ("WaitExecution", _) if is_lost => Verdict::Refuse(Code::NotFound, "gone"),
            _ => Verdict::Pass,
        });
        let line = format!("{SMALL} -DRUN={starts}");
        with_workers(&proxy.url()).same(&line).assert_all("remote");
        assert_eq!((proxy.count("WaitExecution"), proxy.count("Execute")), (1, starts));
    }
}

#[test]
fn a_server_that_dies_or_freezes_under_a_job_is_survived() {
    for signal in [Signal::KILL, Signal::STOP] {
        let server = Server::casd();
        let send = server.signaller(signal);
        let proxy = Proxy::new(server.port, move |call| {
            if call.method == "Execute" {
                send();
            }
            Verdict::Pass
        });
        let mut sandbox = with_workers(&proxy.url());
        sandbox.set("BRAID_REMOTE_TIMEOUT", "1");
        warned(&sandbox, SMALL, "building locally").assert_all("ran");
    }
}

#[test]
fn stuck_workers_hold_only_their_share_of_jobs_and_do_not_delay_an_interrupt() {
    let server = Server::casd();
    let proxy = Proxy::new(server.port, |call| match &*call.method {
        "Execute" => Verdict::Hang,
        _ => Verdict::Pass,
    });
    let mut sandbox = with_workers(&proxy.url());
    sandbox.set("BRAID_JOBS", "1");
    sandbox.set("BRAID_REMOTE_JOBS", "2");
    sandbox.set("BRAID_REMOTE_TIMEOUT", "60");
    (0..8).for_each(|n| sandbox.write(&format!("f{n}.c"), format!("int f{n};\n")));
    let mut command = sandbox.command("exec braid clang-19 -c f?.c");
    let braid = command.stderr(Stdio::piped()).spawn().unwrap();
    let built = || (0..8).filter(|n| sandbox.path(&format!("f{n}.o")).exists()).count();
    for _ in (0..3000).take_while(|_| built() + proxy.count("Execute") < 8) {
        std::thread::sleep(Duration::from_millis(20));
    }
    kill_process(Pid::from_child(&braid), Signal::TERM).unwrap();
    let ended = braid.wait_with_output().unwrap();
    assert_eq!((built(), proxy.count("Execute")), (6, 2));
    // Had it waited for the jobs' time to run out, it would have warned.
    assert_eq!((ended.status.signal(), ended.stderr.as_bstr()), (Some(libc::SIGTERM), "".into()));
}

#[test]
fn a_ninja_build_uses_the_workers_and_then_the_servers_cache() {
    let server = Server::casd();
    let sandbox = project(&server.url());
    sandbox
        .write("build.ninja", format!("rule cc\n  command = {SMALL}\nbuild small.o: cc small.c\n"));
    let object = sandbox.oracle(SMALL).file("small.o").to_vec();
    for options in ["--remote-exec", ""] {
        forget(&sandbox);
        let run = sandbox.sh(&format!("braid-ninja {options}"));
        assert_eq!(run.assert_success().assert_all("remote").file("small.o"), object);
    }
}
