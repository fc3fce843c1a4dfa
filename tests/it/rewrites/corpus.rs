//! The rewrites on real code. A slice runs with the other tests. The whole takes many minutes:
//! `cargo test --test it corpus -- --ignored`.

use std::collections::BTreeMap;
use std::path::Path;

use super::{count, eager, targets};
use crate::support::{CLANGS, Sandbox};

struct Corpus {
    name: &'static str,
    flags: &'static str,
    /// A command that lists the sources.
    sources: &'static str,
    levels: &'static [&'static str],
    /// The SDK of the tests has no C++ library, and lacks headers that libuv's tests include.
    builds_for_apple: bool,
}

const LUA: Corpus = Corpus {
    name: "lua",
    flags: "-std=c99 -DLUA_USE_POSIX",
    sources: "ls *.c",
    levels: &["-O2", "-O2 -g"],
    builds_for_apple: true,
};
const LIBUV: Corpus = Corpus {
    name: "libuv",
    flags: "-D_GNU_SOURCE -Iinclude -Isrc",
    sources: "ls test/test-*.c",
    levels: &["-O2 -g"],
    builds_for_apple: false,
};
const ZSTD: Corpus = Corpus {
    name: "zstd",
    flags: "",
    sources: "ls lib/common/*.c lib/decompress/*.c lib/compress/*.c",
    levels: &["-O2 -g"],
    builds_for_apple: true,
};
const LEVELDB: Corpus = Corpus {
    name: "leveldb",
    flags: "-xc++ -std=c++17 -DLEVELDB_PLATFORM_POSIX -DLEVELDB_IS_BIG_ENDIAN=0 -I. -Iinclude \
            -fno-exceptions -fno-rtti",
    sources: "ls db/*.cc table/*.cc util/*.cc | grep -v -e test -e bench -e windows -e leveldbutil",
    levels: &["-O2", "-O2 -g"],
    builds_for_apple: false,
};
const GOOGLETEST: Corpus = Corpus {
    name: "googletest",
    flags: "-xc++ -std=c++17 -Igoogletest -Igoogletest/include -Igooglemock -Igooglemock/include",
    sources: "ls google*/src/*.cc | grep -v -e -all -e _main",
    levels: &["-O2"],
    builds_for_apple: false,
};

impl Corpus {
    fn sandbox(&self) -> Sandbox {
        let (sandbox, corpus) = (eager(&[]), Path::new(env!("CARGO_MANIFEST_DIR")).join(".corpus"));
        sandbox.sh(&format!("cp -RL '{}'/. .", corpus.join(self.name).display())).assert_success();
        sandbox
    }

    /// Compiles `sources` with what openings they share, and again with each one's own on trial.
    fn compare_openings(&self, compiler: &str, sources: &str) {
        let (sandbox, flags) = (self.sandbox(), self.flags);
        let line = format!("{compiler} -g -Wall {flags} -MD -c {sources}");
        let shared = sandbox.same(&line);
        sandbox
            .sh(&format!("for it in {sources}; do echo 'int edited;' >> $it; done"))
            .assert_success();
        let edited = sandbox.same(&line);
        let mut verdicts = BTreeMap::<_, usize>::new();
        let saves = shared.report.saves.iter().chain(&edited.report.saves);
        saves.for_each(|save| *verdicts.entry(save.reason.clone().unwrap()).or_default() += 1);
        println!("{} {compiler}: {} resumed, {verdicts:?}", self.name, shared.resumed());
        assert!(verdicts.contains_key("saved its opening"), "{verdicts:?}");
        assert!(verdicts.keys().all(|it| !it.contains("differed")), "{:#?}", edited.report.saves);
    }

    /// Compiles `sources`, split wherever that is safe.
    fn compare(&self, compiler: &str, level: &str, sources: &str) {
        let (Self { name, flags, .. }, sandbox) = (self, self.sandbox());
        let run = sandbox.same(&format!("{compiler} {level} {flags} -MD -c {sources}"));
        let backends = count(&run, "backend", "ran") + count(&run, "backend", "cached");
        let mut refusals = BTreeMap::<_, usize>::new();
        let reasons =
            run.report.jobs.iter().filter_map(|job| job.reason.as_ref()?.split_once("; "));
        reasons.for_each(|(_, refusal)| *refusals.entry(refusal).or_default() += 1);
        println!("{name} {compiler} {level}: {backends} split, {refusals:?}");
        assert!(backends > 0, "{:#?}", run.report);
    }

    /// `BRAID_CORPUS_PART=N` does a ninth: one pair of a compiler and a target, from 0 to 8.
    fn compare_all(&self) {
        let part = std::env::var("BRAID_CORPUS_PART").ok().map(|it| it.parse::<usize>().unwrap());
        let pairs = CLANGS.iter().flat_map(|cc| targets().map(|target| format!("{cc} {target}")));
        for (index, compiler) in pairs.enumerate() {
            let builds = self.builds_for_apple || !compiler.contains("apple");
            if builds && part.is_none_or(|it| it == index) {
                for level in self.levels {
                    self.compare(&compiler, level, &format!("$({})", self.sources));
                }
            }
        }
    }

    /// Gives each clang its own sources, and varies the target and the level with it.
    fn compare_slice(&self, sources: [&str; CLANGS.len()]) {
        let targets = targets();
        let targets = targets.iter().filter(|it| self.builds_for_apple || !it.contains("apple"));
        let settings = targets.cycle().zip(self.levels.iter().cycle());
        for ((clang, sources), (target, level)) in CLANGS.iter().zip(sources).zip(settings) {
            self.compare(&format!("{clang} {target}"), level, sources);
        }
    }
}

#[test]
fn the_openings_of_a_slice_are_identical() {
    for compiler in CLANGS {
        LUA.compare_openings(compiler, "lzio.c lmem.c");
        LIBUV.compare_openings(compiler, "test/test-idle.c test/test-hrtime.c");
    }
}

#[test]
#[ignore = "slow"]
fn the_openings_of_the_whole_corpus_are_identical() {
    for corpus in [LUA, LIBUV, ZSTD, LEVELDB, GOOGLETEST] {
        for compiler in CLANGS {
            corpus.compare_openings(compiler, &format!("$({})", corpus.sources));
        }
    }
}

#[test]
fn a_slice_of_lua_is_identical() {
    LUA.compare_slice([
        "lapi.c lgc.c lstrlib.c",
        "lcode.c ldo.c ltable.c",
        "llex.c lobject.c lparser.c",
    ]);
}

#[test]
fn a_slice_of_libuv_is_identical() {
    LIBUV.compare_slice(["test/test-tcp-c*.c", "test/test-udp-s*.c", "test/test-pipe-[b-g]*.c"]);
}

#[test]
fn a_slice_of_zstd_is_identical() {
    ZSTD.compare_slice([
        "lib/common/entropy_common.c lib/compress/zstd_ldm.c",
        "lib/common/fse_decompress.c lib/compress/hist.c",
        "lib/decompress/zstd_decompress.c lib/compress/fse_compress.c",
    ]);
}

#[test]
fn a_slice_of_leveldb_is_identical() {
    LEVELDB.compare_slice([
        "db/memtable.cc util/cache.cc",
        "db/write_batch.cc table/block.cc",
        "db/log_reader.cc table/merger.cc",
    ]);
}

#[test]
fn a_slice_of_googletest_is_identical() {
    GOOGLETEST.compare_slice([
        "googletest/src/gtest-filepath.cc",
        "googletest/src/gtest-test-part.cc",
        "googlemock/src/gmock-cardinalities.cc",
    ]);
}

#[test]
#[ignore = "slow"]
fn lua_is_identical() {
    LUA.compare_all();
}

#[test]
#[ignore = "slow"]
fn libuv_is_identical() {
    LIBUV.compare_all();
}

#[test]
#[ignore = "slow"]
fn zstd_is_identical() {
    ZSTD.compare_all();
}

#[test]
#[ignore = "slow"]
fn leveldb_is_identical() {
    LEVELDB.compare_all();
}

#[test]
#[ignore = "slow"]
fn googletest_is_identical() {
    GOOGLETEST.compare_all();
}
