//! The rewrites on real code. These take many minutes: `cargo test --test it corpus -- --ignored`.

use std::collections::BTreeMap;
use std::path::Path;

use super::{count, targets};
use crate::support::{CLANGS, Run, Sandbox};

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

fn with_header(run: &Run) -> usize {
    run.report.jobs.iter().filter(|job| job.inputs.iter().any(|it| it.ends_with(".pch"))).count()
}

/// Compiles every source as a file that keeps being edited, so that each gets both rewrites.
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
            pretend_two_edits(&sandbox, &line, sources);
            let run = sandbox.same(&line);
            run.assert_success();
            let backends = count(&run, "backend", "ran") + count(&run, "backend", "cached");
            let mut refusals = BTreeMap::<_, usize>::new();
            let reasons =
                run.report.jobs.iter().filter_map(|job| job.reason.as_ref()?.split_once("; "));
            reasons.for_each(|(_, refusal)| *refusals.entry(refusal).or_default() += 1);
            println!(
                "{name} {compiler} {level}: {backends} split, {} shared, {refusals:?}",
                with_header(&run)
            );
            assert!(backends + with_header(&run) > 0, "{:#?}", run.report);
        }
    }
}

/// Builds the sources with their bodies cut away, twice, and puts the bodies back.
fn pretend_two_edits(sandbox: &Sandbox, line: &str, sources: &str) {
    let names = sandbox.sh(&format!("echo {sources}")).output();
    let originals: Vec<_> = names.split_whitespace().map(|it| (it, sandbox.read(it))).collect();
    for edit in ["int a;\n", "int b;\n"] {
        originals.iter().for_each(|(name, _)| sandbox.write(name, edit));
        sandbox.braid(line).assert_success();
    }
    originals.iter().for_each(|(name, text)| sandbox.write(name, text));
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

/// Builds `sources` and `tests` with `--share-headers`, and runs each test.
fn passes_its_own_tests(name: &str, flags: &str, sources: &str, tests: &str) {
    let sandbox = copy_of(name);
    let run = sandbox.braid(&format!("--share-headers clang++-19 -g {flags} -c {sources} {tests}"));
    println!("{name}: {} of {} shared", with_header(&run), count(&run, "compile", "ran"));
    assert!(
        with_header(run.assert_success()) * 2 > count(&run, "compile", "ran"),
        "{:#?}",
        run.report
    );
    let objects = |sources| format!("$(for s in {sources}; do basename $s .cc; done)");
    let (library, tests) = (objects(sources), objects(tests));
    let script = format!(
        "set -e; for o in {library}; do ar r all.a $o.o 2>/dev/null; done; for t in {tests}; do \
         clang++-19 $t.o all.a -pthread -o $t; TEST_TMPDIR=$TMPDIR/ ./$t >$t.log 2>&1 || \
         {{ tail $t.log; exit 1; }}; rm $t; echo passed $t; done"
    );
    print!("{}", sandbox.sh(&script).assert_success().output());
}

#[test]
#[ignore = "slow"]
fn leveldb_passes_its_own_tests_with_shared_headers() {
    let sources =
        format!("{LEVELDB_SOURCES} util/testharness.cc util/testutil.cc helpers/memenv/memenv.cc");
    let tests = "$(ls db/*_test.cc table/*_test.cc util/*_test.cc | grep -v windows)";
    passes_its_own_tests("leveldb", &format!("-O1 {LEVELDB}"), &sources, tests);
}

#[test]
#[ignore = "slow"]
fn googletest_passes_its_own_tests_with_shared_headers() {
    let sources = format!("{GOOGLETEST_SOURCES} googletest/src/gtest_main.cc");
    let tests = "googletest/test/gtest_unittest.cc googletest/test/gtest_pred_impl_unittest.cc \
        googletest/test/googletest-filepath-test.cc googletest/test/googletest-message-test.cc \
        googletest/test/googletest-port-test.cc googletest/test/googletest-printers-test.cc \
        googletest/test/googletest-test-part-test.cc googletest/test/googletest-death-test-test.cc \
        googlemock/test/gmock-cardinalities_test.cc googlemock/test/gmock-nice-strict_test.cc";
    passes_its_own_tests("googletest", GOOGLETEST, &sources, tests);
}
