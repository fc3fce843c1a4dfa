//! A server that fails costs one warning, and the build ends as it would without it.

use std::fs;
use std::net::TcpListener;

use bazel_remote_apis::build::bazel::remote::execution::v2 as api;
use bstr::ByteSlice;
use prost::Message;
use rustix::process::Signal;
use tonic::Code;

use super::proxy::{Proxy, Verdict};
use super::servers::{Server, free_port};
use super::{SIZES, SMALL, forget, project, warned};

#[test]
fn a_server_that_is_down_is_reported_once_under_make() {
    let sandbox = project(&format!("grpc://127.0.0.1:{}", free_port()));
    warned(&sandbox, SIZES, "cannot connect").assert_all("ran");
    forget(&sandbox);
    let run = sandbox.sh("make -s -j3 BRAID_REPORT= CC='braid clang-19' small.o medium.o large.o");
    assert_eq!(run.assert_success().errors().matches("braid: warning").count(), 1);
}

#[test]
fn a_silent_server_is_waited_for_once() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let sandbox = project(&format!("grpc://{}", listener.local_addr().unwrap()));
    warned(&sandbox, SMALL, "no answer").assert_all("ran");
    assert_eq!(sandbox.same(SIZES).count("remote"), 0);
    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.incoming().take(9).map_while(Result::ok).count(), 1);
}

#[test]
fn a_slow_server_is_given_up_on() {
    let server = Server::casd();
    for (slow, effect) in [("GetActionResult", "building locally"), ("Write", "not uploaded")] {
        let judge = move |call: &super::proxy::Call| {
            if call.method == slow { Verdict::Hang } else { Verdict::Pass }
        };
        let proxy = Proxy::new(server.port, judge);
        let mut sandbox = project(&proxy.url());
        sandbox.set("BRAID_REMOTE_TIMEOUT", "1");
        warned(&sandbox, SIZES, effect).assert_all("ran");
    }
}

#[test]
fn a_server_that_is_killed_in_mid_build_is_survived() {
    for (fatal, filled) in [("Read", true), ("BatchUpdateBlobs", false)] {
        let server = Server::casd();
        if filled {
            project(&server.url()).same(SIZES);
        }
        let kill = server.signaller(Signal::KILL);
        let proxy = Proxy::new(server.port, move |call| {
            if call.method == fatal {
                kill();
            }
            Verdict::Pass
        });
        assert!(warned(&project(&proxy.url()), SIZES, "grpc://").count("ran") > 0);
    }
}

#[test]
fn missing_blobs_are_misses() {
    let server = Server::casd();
    project(&server.url()).same(SIZES);
    // This server checks a result's blobs when it is asked for, so they go just after that.
    let large = |blob: &std::path::PathBuf| fs::metadata(blob).unwrap().len() > 100_000;
    let outputs: Vec<_> = server.blobs().into_iter().filter(large).collect();
    assert_eq!(outputs.len(), 2);
    let proxy = Proxy::new(server.port, move |call| {
        if call.method == "BatchReadBlobs" && call.earlier == 0 {
            outputs.iter().for_each(|blob| fs::remove_file(blob).unwrap());
        }
        Verdict::Pass
    });
    let run = warned(&project(&proxy.url()), SIZES, "missing");
    assert_eq!((run.count("remote"), run.count("ran")), (1, 4));
    project(&server.url()).same(SIZES).assert_all("remote");
}

#[test]
fn wrong_bytes_are_never_used() {
    // First the outputs, by batch and by stream, and then the entries as well.
    for (smallest, still_good) in [(100_000, 1), (1000, 0)] {
        let server = Server::casd();
        project(&server.url()).same(SIZES);
        for blob in server.blobs() {
            let mut bytes = fs::read(&blob).unwrap();
            if bytes.len() > smallest {
                bytes[smallest] ^= 1;
                fs::remove_file(&blob).and_then(|()| fs::write(&blob, bytes)).unwrap();
            }
        }
        let run = warned(&project(&server.url()), SIZES, "does not match its digest");
        assert_eq!(run.count("remote"), still_good);
    }
}

#[test]
fn a_result_cannot_write_a_file_of_its_own_choosing() {
    let server = Server::casd();
    let line = "clang-19 -fstack-usage -c small.c";
    let mut sandbox = project(&server.url());
    sandbox.same(line);
    let mut entries = server.blobs().into_iter().map(|blob| fs::read(blob).unwrap());
    let entry = entries.find(|blob| blob.contains_str("small.su")).unwrap();

    // An entry with a sound frame and digest: its header ends in a checksum of the rest.
    let payload = entry[40..].replace("small.su", "../a.txt");
    let forged =
        [&entry[..8], blake3::keyed_hash(&[0; 32], &payload).as_bytes(), &payload].concat();
    static FORGED: std::sync::OnceLock<Vec<u8>> = std::sync::OnceLock::new();
    FORGED.set(forged).unwrap();
    let proxy = Proxy::new(server.port, |call| match &*call.method {
        "GetActionResult" if call.earlier == 0 => Verdict::Edit(|message| {
            let mut result = api::ActionResult::decode(&message[..]).unwrap();
            let file = &mut result.output_files[0];
            file.contents = FORGED.get().unwrap().clone();
            let hash = ring::digest::digest(&ring::digest::SHA256, &file.contents);
            file.digest.as_mut().unwrap().hash =
                hash.as_ref().iter().map(|b| format!("{b:02x}")).collect();
            *message = result.encode_to_vec();
        }),
        _ => Verdict::Pass,
    });
    forget(&sandbox);
    sandbox.set("BRAID_REMOTE", proxy.url());
    warned(&sandbox, line, "files that its job does not write").assert_all("ran");
    assert!(!sandbox.beside("a.txt").exists());
}

#[test]
fn only_transient_failures_are_retried() {
    let server = Server::casd();
    let proxy = Proxy::new(server.port, |call| match call.earlier {
        0 => Verdict::Refuse(Code::Unavailable, "busy"),
        1 => Verdict::Refuse(Code::ResourceExhausted, "busy"),
        _ => Verdict::Pass,
    });
    project(&proxy.url()).same(SIZES).assert_all("ran");
    project(&proxy.url()).same(SIZES).assert_all("remote");

    for (code, calls) in [(Code::Unavailable, 5), (Code::FailedPrecondition, 1)] {
        let proxy = Proxy::new(server.port, move |call| match &*call.method {
            "GetActionResult" => Verdict::Refuse(code, "no"),
            _ => Verdict::Pass,
        });
        warned(&project(&proxy.url()), SMALL, &format!("{code:?}: no"));
        assert_eq!(proxy.count("GetActionResult"), calls);
    }
}
