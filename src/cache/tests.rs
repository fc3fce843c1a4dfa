//! Races that only a caller of the cache can stage exactly, and the store under odd input.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use proptest::prelude::*;

use tempfile::TempDir;

use super::digest::Digest;
use super::entry::Entry;
use super::files::{Moment, SECOND};
use super::record::Record;
use super::store::{Kind, SHARDS, Store};
use super::*;
use crate::driver::policy::{self, CompilerRules};
use crate::model::job::{File, Job, Phase, Tool, Triple, Word};
use crate::model::paths::into_bytes;
use crate::process::{self, Finished, Launcher, Stamp, Start};

/// gcc's compiler proper on `a.c`, which includes `a.h`, with one cache and so one build a call.
struct Bench {
    dir: TempDir,
    job: Job,
    observe: bool,
    launcher: Launcher,
}

impl Bench {
    fn new(observe: bool) -> Self {
        let dir = TempDir::new().unwrap();
        let found = Command::new("gcc-12").arg("-print-prog-name=cc1").output().unwrap();
        let program = String::from_utf8(found.stdout).unwrap().trim().to_owned();
        let text = |text: &str| Word::Text(text.into());
        let (triple, launcher) =
            (Triple::new("unknown"), Launcher::new(process::invocation(), false, None));
        let mut job = Job {
            args: vec![text("-quiet"), text("-Ilate"), Word::Input(0), text("-o"), Word::Output(0)],
            inputs: vec![File::Named("a.c".into())],
            outputs: vec![File::Named("a.s".into())],
            ..Job::new(Phase::Backend, triple, Tool::Gcc, program.into(), dir.path().into())
        };
        policy::assign(&mut job, &launcher.invocation);
        fs::create_dir(dir.path().join("late")).unwrap();
        let bench = Self { dir, job, observe, launcher };
        bench.set("a.c", 1);
        bench.set("late/a.h", 1);
        bench
    }

    fn set(&self, name: &str, value: u8) {
        let text = match name {
            "a.c" => format!("#include \"a.h\"\nint a = {value}, b = B;\n"),
            _ => format!("#define B {value}\n"),
        };
        fs::write(self.dir.path().join(name), text).unwrap();
    }

    fn cache(&self) -> Cache {
        Cache::new(Options {
            dir: self.dir.path().join("cache"),
            max_size: 1 << 30,
            observe: self.observe,
            writers: Writers::User,
            defer: true,
            keeps_bulky: false,
            backdates: true,
            rules: &CompilerRules,
            edits: None,
        })
    }

    fn run(&self, miss: &Miss) -> Finished {
        let start = Start { observe: miss.is_observed(), ..Start::default() };
        let finished = self.launcher.run(&self.job, start).unwrap();
        assert!(finished.status.success(), "{finished:?}");
        finished
    }

    /// A miss, with something done just before the tool starts and just after it ends.
    fn build(&self, before: impl FnOnce(), after: impl FnOnce()) -> Result<Box<Miss>, NotStored> {
        let cache = self.cache();
        let Err(miss) = cache.lookup(&self.job, &self.launcher) else { panic!("a hit") };
        before();
        let finished = self.run(&miss);
        after();
        cache.store(&self.job, &miss, (&finished, None), &self.launcher).map(|_| miss)
    }

    fn hits(&self) -> bool {
        self.cache().lookup(&self.job, &self.launcher).is_ok()
    }
}

#[test]
fn an_edit_that_is_undone_during_the_job_is_not_stored_under_the_old_text() {
    for observe in [true, false] {
        for name in ["a.c", "late/a.h"] {
            let bench = Bench::new(observe);
            let stored = bench.build(|| bench.set(name, 2), || bench.set(name, 1));
            assert_eq!(stored.unwrap_err(), NotStored::Changed(name.to_owned()));
            assert!(!bench.hits());
            bench.build(|| (), || ()).unwrap();
            assert!(bench.hits());
        }
    }
}

#[test]
fn an_edit_that_is_undone_after_the_job_is_not_stored_under_the_old_text() {
    for observe in [true, false] {
        for name in ["a.c", "late/a.h"] {
            let bench = Bench::new(observe);
            let _ = bench.build(|| bench.set(name, 2), || ());
            bench.set(name, 1);
            assert!(!bench.hits(), "{name}");
        }
    }
}

#[test]
fn a_header_that_appears_during_the_job_is_not_stored_as_absent() {
    for observe in [true, false] {
        let bench = Bench::new(observe);
        let _ = bench.build(|| bench.set("a.h", 2), || ());
        fs::remove_file(bench.dir.path().join("a.h")).unwrap();
        assert!(!bench.hits());
    }
    let bench = Bench::new(true);
    assert!(bench.build(|| (), || bench.set("a.h", 2)).is_err());
}

#[test]
fn the_second_of_two_writes_in_one_tick_is_seen() {
    for observe in [true, false] {
        let bench = Bench::new(observe);
        bench.build(|| (), || ()).unwrap();
        for name in ["a.c", "late/a.h"].repeat(if observe { 50 } else { 2 }) {
            bench.set(name, 2);
            assert!(!bench.hits());
            bench.set(name, 1);
            assert!(bench.hits());
        }
    }
}

/// Recent kernels give a file that was just looked at a finer time, which hides the race above.
#[test]
fn a_stamp_proves_nothing_until_its_tick_is_over() {
    let at = |changed| Stamp { changed, ..Stamp::at(Path::new("/")).unwrap() };
    let (fine, whole) = (100 * SECOND + 1234, 100 * SECOND);
    assert!(!Moment(fine).pins(&at(fine)));
    assert!(Moment(fine + 1).pins(&at(fine)));
    assert!(!Moment(whole + 2 * SECOND).pins(&at(whole)));
    assert!(Moment(whole + 3 * SECOND).pins(&at(whole)));
}

#[test]
fn paths_resolve_as_libc_resolves_them() {
    let bench = Bench::new(true);
    let top = bench.dir.path();
    fs::create_dir(top.join("late/deep")).unwrap();
    for (target, link) in [("late/deep", "short"), ("../a.c", "late/link"), ("nowhere", "dangling")]
    {
        std::os::unix::fs::symlink(target, top.join(link)).unwrap();
    }
    let parts = ["late", "deep", "short", "link", "dangling", "a.c", "a.h", "..", ".", ""];
    let cache = bench.cache();
    proptest!(crate::testing::seeded(2000), |(path in prop::collection::vec(prop::sample::select(parts.to_vec()), 1..5))| {
        let path = path.join("/");
        let real = top.join(&path).canonicalize().ok();
        let answer = facts::Answer::Resolved(into_bytes(real.clone().unwrap_or(top.join(&path))));
        prop_assert_eq!(cache.files.view(top).confirms(path.as_bytes(), &answer), real.is_some());
    });
}

#[test]
fn a_miss_knows_the_past_cost() {
    let bench = Bench::new(true);
    assert_eq!(bench.build(|| (), || ()).unwrap().past, None);
    bench.set("a.c", 2);
    assert!(bench.build(|| (), || ()).unwrap().past.unwrap().memory > 0);
}

#[test]
fn a_reinstalled_compiler_hits_once_it_has_earned_hashing() {
    let mut bench = Bench::new(true);
    let (original, copy) = (bench.job.program.clone(), bench.dir.path().join("cc1"));
    let install =
        || assert!(Command::new("install").args([&original, &copy]).status().unwrap().success());
    install();
    bench.job.program = copy.clone();
    bench.build(|| (), || ()).unwrap();
    install();
    assert!(!bench.hits());

    let cache = bench.cache();
    let Err(miss) = cache.lookup(&bench.job, &bench.launcher) else { panic!("a hit") };
    let mut finished = bench.run(&miss);
    finished.cost.time = Duration::from_secs(60);
    cache.store(&bench.job, &miss, (&finished, None), &bench.launcher).unwrap();
    install();
    assert!(bench.hits());
}

#[test]
fn eviction_is_bounded_and_takes_the_oldest() {
    const FILES: u32 = 6000;
    let dir = TempDir::new().unwrap();
    let name = |index: u32| Digest::of(&index.to_le_bytes());
    let filler = Store::new(dir.path(), u64::MAX, Writers::User);
    for index in 0..FILES {
        filler.put((Kind::Blob, name(index)), &[0; 151]).unwrap();
    }
    filler.update_totals();

    let store = Store::new(dir.path(), u64::from(FILES) * 200 / 2, Writers::User);
    store.put((Kind::Blob, name(FILES)), &[0; 151]).unwrap();
    store.update_totals();
    let left = (0..SHARDS).flat_map(|shard| store.list(shard)).filter_map(|file| file.name);
    let left: Vec<_> = left.map(|(_, name)| name).collect();
    let gone: Vec<_> = (0..FILES).filter(|index| !left.contains(&name(*index))).collect();
    assert!((100..300).contains(&gone.len()), "{}", gone.len());
    assert!(gone.iter().all(|index| *index < FILES / 5));
    assert_eq!(store.ledger().size(), left.len() as i64 * 200);
}

#[test]
fn packs_keep_what_many_writers_put_while_they_split() {
    let dir = TempDir::new().unwrap();
    let store = Store::new(dir.path(), u64::MAX, Writers::User);
    // All start in one pack.
    let name = |index: usize| {
        let mut digest = Digest::of(&index.to_le_bytes());
        digest.0[0] &= 1;
        (Kind::Blob, digest)
    };
    let value = |index: usize, round: u8| vec![round; index * 37 % 3000];
    braid_graph::map(0..400, 4, |index| {
        (0..2).for_each(|round| store.put(name(index), &value(index, round)).unwrap());
    });
    store.packs.remove((0..400).step_by(2).map(name).collect()).unwrap();
    for index in 0..400 {
        assert_eq!(store.packs.get(name(index), true), (index % 2 == 1).then(|| value(index, 1)));
    }
    assert_eq!(store.list(0).len() + store.list(1).len(), 200);
    assert!(store.packs.files().len() > 16);
}

#[test]
fn a_torn_pack_loses_only_its_end() {
    let dir = TempDir::new().unwrap();
    let store = Store::new(dir.path(), u64::MAX, Writers::User);
    let [first, torn, later] = [1, 2, 3].map(|byte| (Kind::Blob, Digest([byte; 32])));
    [first, torn].into_iter().for_each(|name| store.put(name, b"some value").unwrap());
    let pack = store.packs.files().remove(0).path.unwrap();
    fs::write(&pack, fs::read(&pack).unwrap().split_last().unwrap().1).unwrap();
    store.put(later, b"another").unwrap();
    assert_eq!(
        [first, torn, later].map(|it| store.packs.get(it, false).is_some()),
        [true, false, true]
    );
}

#[test]
fn the_decoder_survives_any_damage() {
    let bench = Bench::new(true);
    let key = bench.build(|| (), || ()).unwrap().keys.unwrap().key.digest;
    let cache = bench.cache();
    let record = cache.store.manifest(key).next().unwrap();
    let payload = postcard::to_stdvec(&record.decode::<Entry>().unwrap()).unwrap();

    proptest!(crate::testing::seeded(2000), |(edits in prop::collection::vec((any::<usize>(), 1..=255u8), 1..4), cut: usize)| {
        let damage = |bytes: &[u8]| {
            let mut bytes = bytes.to_vec();
            let length = bytes.len();
            edits.iter().for_each(|(at, bits)| bytes[at % length] ^= bits);
            bytes.truncate(cut % (4 * length));
            bytes
        };
        let framed = damage(record.as_bytes());
        prop_assert_eq!(Record::all(key, &framed[..]).next().is_some(), framed == record.as_bytes());
        // Past the checksum, as from a faulty writer: any answer will do, but not a panic.
        if let Ok(mut entry) = postcard::from_bytes::<Entry>(&damage(&payload)) {
            let _ = entry.applies(&bench.job, &mut cache.files.view(&bench.job.cwd), &bench.launcher);
        }
    });
}

#[test]
fn a_written_file_is_looked_at_again_under_each_of_its_names() {
    let bench = Bench::new(true);
    let (top, stats) = (bench.dir.path(), super::stat_cache::StatCache::new());
    for (target, link) in [("late/a.h", "link"), ("late", "alias"), ("late/new.h", "dangling")] {
        std::os::unix::fs::symlink(target, top.join(link)).unwrap();
    }
    let names =
        ["late/a.h", "link", "alias/a.h", "alias/../late/new.h", "dangling", "alias", "a.c"];
    let stamps = || {
        names.map(|name| stats.status(top.join(name).as_os_str().as_encoded_bytes(), true).stamp)
    };
    let before = stamps();
    ["late/a.h", "late/new.h", "a.c"].iter().for_each(|name| bench.set(name, 22));
    stats.forget(&[top.join("late/a.h"), top.join("late/new.h")], &[before[0].unwrap()]);
    let mut expected = names.map(|name| Stamp::at(&top.join(name)));
    // Nothing said that this one was written.
    expected[6] = before[6];
    assert_eq!(stamps(), expected);
}

#[test]
fn a_result_from_elsewhere_writes_each_declared_output_once_and_no_program() {
    use super::outputs::{Body, Effect, Location, Output};
    let bench = Bench::new(true);
    let file = |location, executable| Output {
        location,
        effect: Effect::File { executable, body: Body::Inline("".into()) },
    };
    let allows = |outputs: &[Output]| bench.cache().may_write(&bench.job, outputs);
    let with = |extra| allows(&[file(Location::Declared(0), false), extra]);
    assert!(
        with(file(Location::Path("a.su".into()), false))
            && !with(file(Location::Path("a.h".into()), false))
    );
    assert!(!with(file(Location::Declared(0), false)) && !with(file(Location::Declared(1), false)));
    assert!(!with(Output { location: Location::Path("a.su".into()), effect: Effect::Folder }));
    assert!(!allows(&[file(Location::Declared(0), true)]) && !allows(&[]));
}
