//! Servers that limit messages and blobs, keys that many toolchains share, and slow uploads.

use std::time::Duration;

use bazel_remote_apis::build::bazel::remote::execution::v2 as api;
use prost::Message;
use tonic::Code;

use super::proxy::{Call, Proxy, Verdict};
use super::servers::Server;
use super::{SIZES, forget, project};

fn announce(message: &mut Vec<u8>, edit: fn(&mut api::CacheCapabilities)) {
    let mut capabilities = api::ServerCapabilities::decode(&message[..]).unwrap();
    edit(capabilities.cache_capabilities.as_mut().unwrap());
    *message = capabilities.encode_to_vec();
}

fn request<T: Message + Default>(call: &Call) -> T {
    T::decode(call.messages().next().unwrap()).unwrap()
}

#[test]
fn a_limit_on_messages_that_is_not_announced_is_kept() {
    const LIMIT: usize = 2 << 20;
    for code in [Code::ResourceExhausted, Code::InvalidArgument] {
        let server = Server::casd();
        let proxy = Proxy::new(server.port, move |call| {
            let answer = match &*call.method {
                "GetCapabilities" => {
                    return Verdict::Edit(|m| announce(m, |it| it.max_batch_total_size_bytes = 0));
                }
                "BatchReadBlobs" => {
                    let digests = request::<api::BatchReadBlobsRequest>(call).digests;
                    digests.iter().map(|digest| digest.size_bytes as usize).sum()
                }
                // As if each entry were large.
                "GetActionResult" => {
                    request::<api::GetActionResultRequest>(call).inline_output_files.len() * LIMIT
                }
                _ => 0,
            };
            let fits = answer < LIMIT && call.messages().all(|message| message.len() < LIMIT);
            if fits { Verdict::Pass } else { Verdict::Refuse(code, "too large") }
        });
        let sandbox = project(&proxy.url());
        for (n, size) in [800_000, 800_000, 800_000, 800_000, 3_000_000].into_iter().enumerate() {
            sandbox.write(&format!("{n}.c"), format!("char data{n}[{size}] = {{1}};\n"));
        }
        sandbox.same("clang-19 -c ?.c large.c").assert_all("ran");
        forget(&sandbox);
        sandbox.same("clang-19 -c ?.c large.c").assert_all("remote");
    }
}

#[test]
fn a_blob_that_the_server_would_refuse_is_not_sent() {
    let server = Server::casd();
    let proxy = Proxy::new(server.port, |call| match &*call.method {
        "GetCapabilities" => {
            Verdict::Edit(|m| announce(m, |it| it.max_cas_blob_size_bytes = 1_000_000))
        }
        _ => Verdict::Pass,
    });
    let sandbox = project(&proxy.url());
    sandbox.same(SIZES);
    forget(&sandbox);
    sandbox.same("clang-19 -O1 -MD -c small.c medium.c").assert_all("remote");
    sandbox.same("clang-19 -O1 -MD -c large.c").assert_all("ran");
    assert_eq!(proxy.count("Write"), 0);
}

#[test]
fn six_toolchains_at_one_path_keep_their_results() {
    let server = Server::casd();
    let sandbox = project(&server.url());
    sandbox.sh("install -D $(gcc-12 -print-prog-name=cc1) ../tools/cc1").assert_success();
    for outcome in ["ran", "remote"] {
        for version in 1..=6 {
            // Byte 15 of an ELF file is padding.
            let patch = format!("printf {version} | dd of=../tools/cc1 bs=1 seek=15 conv=notrunc");
            sandbox.sh(&patch).assert_success();
            forget(&sandbox);
            sandbox.same("gcc-12 -B../tools/ -S small.c").assert_all(outcome);
        }
    }
}

#[test]
fn uploads_are_waited_for_while_each_call_is_answered() {
    let server = Server::casd();
    // An upload makes these calls one after another, which takes longer than the timeout.
    let proxy = Proxy::new(server.port, |call| match &*call.method {
        "FindMissingBlobs" | "BatchUpdateBlobs" | "UpdateActionResult" => {
            Verdict::Delay(Duration::from_millis(1200))
        }
        _ => Verdict::Pass,
    });
    let mut sandbox = project(&proxy.url());
    sandbox.set("BRAID_REMOTE_TIMEOUT", "3");
    sandbox.same(SIZES).assert_all("ran");
    forget(&sandbox);
    sandbox.same(SIZES).assert_all("remote");
}
