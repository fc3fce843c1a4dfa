//! The rewrites on real code. These take many minutes: `cargo test --test it corpus -- --ignored`.

use std::collections::BTreeMap;
use std::path::Path;

use super::{count, targets};
use crate::support::{CLANGS, Sandbox};

const LEVELDB: &str = "-xc++ -std=c++17 -DLEVELDB_PLATFORM_POSIX -DLEVELDB_IS_BIG_ENDIAN=0 -I. \
                       -Iinclude -fno-exceptions -fno-rtti";
const LEVELDB_SOURCES: &str =
    "$(ls db/*.cc table/*.cc util/*.cc | grep -v -e test -e bench -e windows -e leveldbutil)";
const GOOGLETEST: &str =
    "-xc++ -std=c++17 -Igoogletest -Igoogletest/include -Igooglemock -Igooglemock/include";
const GOOGLETEST_SOURCES: &str = "$(ls google*/src/*.cc | grep -v -e -all -e _main)";

fn copy_of(name: &str) -> Sandbox {
    let (sandbox, corpus) =
        (Sandbox::new(&[]), Path::new(env!("CARGO_MANIFEST_DIR")).join(".corpus"));
    sandbox.sh(&format!("cp -RL '{}'/. .", corpus.join(name).display())).assert_success();
    sandbox
}

/// Compiles every source, split wherever that is safe.
/// `BRAID_CORPUS_PART=N` does a ninth: one pair of a compiler and a target, from 0 to 8.
fn differential(name: &str, flags: &str, sources: &str, levels: &[&str]) {
    let part = std::env::var("BRAID_CORPUS_PART").ok().map(|it| it.parse::<usize>().unwrap());
    let pairs = CLANGS.iter().flat_map(|clang| targets().map(|target| format!("{clang} {target}")));
    for (_, compiler) in pairs.enumerate().filter(|(index, _)| part.is_none_or(|it| it == *index)) {
        // The SDK of the tests has no C++ library, and lacks headers that libuv's tests include.
        if compiler.contains("apple") && (flags.contains("c++") || name == "libuv") {
            continue;
        }
        for level in levels {
            let mut sandbox = copy_of(name);
            sandbox.set("BRAID_REWRITE", "always");
            let line = format!("{compiler} {level} {flags} -MD -c {sources}");
            let run = sandbox.same(&line);
            let backends = count(&run, "backend", "ran") + count(&run, "backend", "cached");
            let mut refusals = BTreeMap::<_, usize>::new();
            let reasons =
                run.report.jobs.iter().filter_map(|job| job.reason.as_ref()?.split_once("; "));
            reasons.for_each(|(_, refusal)| *refusals.entry(refusal).or_default() += 1);
            println!("{name} {compiler} {level}: {backends} split, {refusals:?}");
            assert!(backends > 0, "{:#?}", run.report);
        }
    }
}

#[test]
#[ignore = "slow"]
fn lua_is_identical() {
    differential("lua", "-std=c99 -DLUA_USE_POSIX", "*.c", &["-O2", "-O2 -g"]);
}

#[test]
#[ignore = "slow"]
fn libuv_is_identical() {
    differential("libuv", "-D_GNU_SOURCE -Iinclude -Isrc", "test/test-*.c", &["-O2 -g"]);
}

#[test]
#[ignore = "slow"]
fn zstd_is_identical() {
    differential("zstd", "", "lib/common/*.c lib/decompress/*.c lib/compress/*.c", &["-O2 -g"]);
}

#[test]
#[ignore = "slow"]
fn leveldb_is_identical() {
    differential("leveldb", LEVELDB, LEVELDB_SOURCES, &["-O2", "-O2 -g"]);
}

#[test]
#[ignore = "slow"]
fn googletest_is_identical() {
    differential("googletest", GOOGLETEST, GOOGLETEST_SOURCES, &["-O2"]);
}
