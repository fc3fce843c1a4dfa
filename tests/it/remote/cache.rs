//! The server's cache behind the local one.

use bazel_remote_apis::build::bazel::remote::execution::v2::ServerCapabilities;
use prost::Message;

use super::proxy::{Proxy, Verdict};
use super::servers::Server;
use super::{SIZES, SMALL, forget, project};

#[test]
fn a_second_machine_compiles_nothing() {
    for (server, instance) in [(Server::casd(), ""), (Server::buildgrid(), "main")] {
        let proxy = Proxy::new(server.port, |_| Verdict::Pass);
        let mut sandbox = project(&proxy.url());
        sandbox.set("BRAID_REMOTE_INSTANCE", instance);
        sandbox.same(SIZES).assert_all("ran");
        forget(&sandbox);
        sandbox.same(SIZES).assert_all("remote");
        assert_eq!((proxy.count("Write"), proxy.count("Read")), (1, 1));
        assert!(proxy.count("BatchReadBlobs") <= 2);

        let calls = proxy.calls().len();
        sandbox.same(SIZES).assert_all("cached");
        assert_eq!(proxy.calls().len(), calls, "a local hit needs no server");
    }
}

#[test]
fn links_warnings_side_files_and_unobserved_jobs_are_shared() {
    let server = Server::casd();
    let mut sandbox = project(&server.url());
    sandbox.write("loud.c", "#warning look\nint f(void) { return 0; }\n");
    let outcomes = |run: crate::support::Run| {
        run.report.jobs.into_iter().map(|job| job.outcome).collect::<Vec<_>>()
    };
    for (line, observe, expected) in [
        ("clang-19 small.c loud.c -o app", "1", &["remote"; 3][..]),
        ("clang-19 -g -gsplit-dwarf -fstack-usage -c loud.c", "1", &["remote"]),
        ("gcc-12 -g -fstack-usage -MD -c loud.c", "1", &["remote", "ran"]),
        ("clang-19 -O2 -c small.c", "0", &["remote"]),
    ] {
        sandbox.set("BRAID_OBSERVE", observe);
        sandbox.same(line);
        forget(&sandbox);
        assert_eq!(outcomes(sandbox.same(line)), expected, "{line}");
    }
}

#[test]
fn a_result_is_checked_like_a_local_one_and_branches_do_not_evict_each_other() {
    let server = Server::casd();
    let sandbox = project(&server.url());
    let line = "clang-19 -Ifirst -c small.c";
    sandbox.same(line).assert_all("ran");
    for (change, outcome) in [
        ("echo '#define A 2' >a.h", "ran"),
        ("echo '#define A 1' >a.h", "remote"),
        ("mkdir first; echo 'int hidden = 1;' >first/stdio.h", "ran"),
        ("rm -r first; echo '#define A 2' >a.h", "remote"),
    ] {
        forget(&sandbox);
        sandbox.sh(change).assert_success();
        sandbox.same(line).assert_all(outcome);
    }
}

#[test]
fn another_checkout_with_the_same_toolchain_installed_later_shares() {
    let server = Server::casd();
    let (ci, developer) = (project(&server.url()), project(&server.url()));
    let tools = ci.beside("tools");
    let install =
        format!("rm -rf {0}; install -D $(gcc-12 -print-prog-name=cc1) {0}/cc1", tools.display());
    let line = format!(r#"gcc-12 -B{}/ -I"$PWD" -MD -S "$PWD/medium.c""#, tools.display());
    ci.sh(&install).assert_success();
    ci.same(&line).assert_all("ran");
    ci.sh(&install).assert_success();
    developer.same(&line).assert_all("remote");

    forget(&developer);
    let patch = format!("printf x | dd of={}/cc1 bs=1 seek=15 conv=notrunc", tools.display());
    ci.sh(&patch).assert_success();
    developer.same(&line).assert_all("ran");
}

#[test]
fn a_read_only_client_takes_results_and_sends_none() {
    let server = Server::casd();
    let proxy = Proxy::new(server.port, |_| Verdict::Pass);
    project(&server.url()).same(SMALL).assert_all("ran");
    let run = project(&proxy.url()).braid(&format!("--remote-read-only {SIZES}"));
    assert_eq!((run.assert_success().count("ran"), proxy.count("GetActionResult")), (6, 3));
    let mut developer = project(&proxy.url());
    developer.set("BRAID_REMOTE_READ_ONLY", "1");
    developer.same(SMALL).assert_all("remote");
    let reads = ["GetCapabilities", "GetActionResult", "BatchReadBlobs"];
    assert!(proxy.calls().iter().all(|call| reads.contains(&&*call.method)));
}

#[test]
fn the_servers_batch_limit_is_kept() {
    const LIMIT: usize = 30_000;
    let server = Server::casd();
    let proxy = Proxy::new(server.port, |call| match &*call.method {
        "GetCapabilities" => Verdict::Edit(|message| {
            let mut offer = ServerCapabilities::decode(&message[..]).unwrap();
            offer.cache_capabilities.as_mut().unwrap().max_batch_total_size_bytes = LIMIT as i64;
            *message = offer.encode_to_vec();
        }),
        _ => Verdict::Pass,
    });
    let sandbox = project(&proxy.url());
    let line = "clang-19 -c small.c medium.c";
    sandbox.same(line);
    forget(&sandbox);
    sandbox.same(line).assert_all("remote");
    assert_eq!((proxy.count("Write"), proxy.count("Read")), (1, 1));
    assert!(proxy.calls().iter().all(|call| call.method == "Write" || call.body.len() < LIMIT));
}
