//! Stamps and digests of the files that jobs depend on, each worked out as seldom as is safe.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, RwLock};
use std::time::Duration;

use foldhash::HashMap;
use rustix::fs::FileType;

use super::ToolRules;
use super::digest::{Digest, Fields};
use super::facts::{Contents, Facts};
use super::stat_cache::StatCache;
use super::store::Store;
use super::view::View;
use crate::model::job::Job;
use crate::process::Stamp;

/// From this size on, a file's digest is worth a note in the store.
pub(super) const LARGE: u64 = 1 << 20;
/// How long a toolchain must have worked before hashing its code is a small cost beside that.
const WORTH_HASHING: Duration = Duration::from_secs(10);
pub(super) const SECOND: i64 = 1_000_000_000;

pub(super) fn file_type(stamp: &Stamp) -> FileType {
    FileType::from_raw_mode(stamp.mode as _)
}

/// Whether the stamp is from a file system that keeps only seconds or hundredths.
pub(super) fn is_coarse(stamp: &Stamp) -> bool {
    stamp.changed % (SECOND / 100) == 0
}

/// A reading of the clock that file systems take their timestamps from.
#[derive(Clone, Copy, Debug)]
pub(super) struct Moment(pub i64);

impl Moment {
    pub fn now() -> Self {
        use rustix::time::{ClockId, clock_gettime};
        #[cfg(target_os = "linux")]
        let (now, lag) = (clock_gettime(ClockId::RealtimeCoarse), 0);
        #[cfg(not(target_os = "linux"))]
        let (now, lag) = (clock_gettime(ClockId::Realtime), SECOND / 100);
        Self(now.tv_sec * SECOND + now.tv_nsec - lag)
    }

    /// Whether any write from this moment on is sure to change the stamp.
    pub fn pins(self, stamp: &Stamp) -> bool {
        stamp.changed.saturating_add(if is_coarse(stamp) { 2 * SECOND } else { 0 }) < self.0
    }
}

/// What is known of a file's contents.
#[derive(Clone, Copy)]
struct Summary {
    digest: Digest,
    /// Whether, as source text, it may ask for times to be compared. `None` until that is known.
    compares_times: Option<bool>,
}

/// What all the threads of a build have learnt about files.
pub(crate) struct Files {
    pub rules: &'static dyn ToolRules,
    store: Arc<Store>,
    stats: Mutex<Arc<StatCache>>,
    /// Holds only stamps that were pinned when the file was read.
    summaries: RwLock<HashMap<Stamp, Summary>>,
}

fn note_name(stamp: &Stamp) -> Digest {
    Fields::new("contents").value(stamp).digest()
}

fn hash_file(file: &File, size: u64, rules: &dyn ToolRules) -> io::Result<Summary> {
    let (digest, compares_times) = if size < LARGE {
        let text = read_sized(file, size)?;
        (contents_digest(&text), Some(rules.compares_times(&text)))
    } else {
        (shortened(Digest::of_stream(file, size)?), None)
    };
    Ok(Summary { digest, compares_times })
}

/// In the store's format, the digest of an input has 255 bits.
fn shortened(mut digest: Digest) -> Digest {
    digest.0[31] &= !1;
    digest
}

/// The digest that facts have of a file with these bytes.
pub(super) fn contents_digest(bytes: &[u8]) -> Digest {
    shortened(Digest::of(bytes))
}

pub(super) fn read_sized(mut file: &File, size: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; size as usize];
    file.read_exact(&mut bytes)?;
    Ok(bytes)
}

/// Hashes a file's bytes or a folder's names, provided that it has this stamp afterwards.
fn hash(path: &Path, stamp: &Stamp, rules: &dyn ToolRules) -> io::Result<Summary> {
    let (summary, after) = match file_type(stamp) {
        FileType::RegularFile => {
            let file = File::open(path)?;
            (hash_file(&file, stamp.size, rules)?, file.metadata()?)
        }
        FileType::Directory => {
            let names = fs::read_dir(path)?.map(|entry| Ok(entry?.file_name().into_vec()));
            let mut names = names.collect::<io::Result<Vec<_>>>()?;
            names.sort();
            let digest = Fields::new("listing").value(&names).digest();
            (Summary { digest, compares_times: None }, fs::metadata(path)?)
        }
        _ => return Err(io::ErrorKind::Unsupported.into()),
    };
    if Stamp::of(&after) == *stamp { Ok(summary) } else { Err(io::ErrorKind::InvalidData.into()) }
}

impl Files {
    pub fn new(store: Arc<Store>, rules: &'static dyn ToolRules) -> Self {
        Self { rules, store, stats: Mutex::new(StatCache::new()), summaries: RwLock::default() }
    }

    /// The answers that the build's lookups share at present.
    pub(super) fn stats(&self) -> Arc<StatCache> {
        let mut stats = self.stats.lock().unwrap();
        let expired = stats.has_expired().then(|| std::mem::replace(&mut *stats, StatCache::new()));
        let current = stats.clone();
        drop(stats);
        drop(expired);
        current
    }

    /// A view that shares its answers with the rest of the build.
    pub(super) fn view<'a>(&'a self, cwd: &'a Path) -> View<'a> {
        View::new(self, cwd, self.stats())
    }

    /// A view that takes nothing from earlier looks.
    pub(super) fn fresh_view<'a>(&'a self, cwd: &'a Path) -> View<'a> {
        View::new(self, cwd, StatCache::new())
    }

    pub(super) fn forget_stamps(&self) {
        let _old = std::mem::replace(&mut *self.stats.lock().unwrap(), StatCache::new());
    }

    /// Takes in what an earlier run of `job` found out about the files that still have its stamps.
    pub(super) fn learn(&self, job: &Job, facts: &Facts) {
        let mut summaries = self.summaries.write().unwrap();
        for file in &facts.files {
            if let Contents::Hashed { digest, pinned: true } = file.contents {
                let compares_times = (job.cache.reads_source && !file.dated).then_some(false);
                summaries.entry(file.stamp).or_insert(Summary { digest, compares_times });
            }
        }
    }

    /// Whether the source at `path`, which has been hashed, may ask for times to be compared.
    pub(super) fn compares_times(&self, path: &Path, stamp: &Stamp) -> bool {
        let known = self.summaries.read().unwrap().get(stamp).and_then(|it| it.compares_times);
        known.unwrap_or_else(|| {
            let found = fs::read(path).map_or(true, |text| self.rules.compares_times(&text));
            let mut summaries = self.summaries.write().unwrap();
            summaries.entry(*stamp).and_modify(|it| it.compares_times = Some(found));
            found
        })
    }

    /// The digest of what had this stamp, if it was ever noted.
    pub(super) fn noted(&self, stamp: &Stamp) -> Option<Digest> {
        self.remembered(stamp).or_else(|| {
            let digest = self.store.note(note_name(stamp))?;
            let summary = Summary { digest, compares_times: None };
            self.summaries.write().unwrap().insert(*stamp, summary);
            Some(digest)
        })
    }

    pub(super) fn remembered(&self, stamp: &Stamp) -> Option<Digest> {
        self.summaries.read().unwrap().get(stamp).map(|summary| summary.digest)
    }

    /// The digest of `path`, which was just seen with `stamp`. `None` if it has changed since or
    /// cannot be read. With `keep`, later builds can find the digest by the stamp alone.
    pub fn digest(&self, path: &Path, stamp: &Stamp, keep: bool) -> Option<Digest> {
        if let Some(digest) = self.remembered(stamp) {
            return Some(digest);
        }
        let keep = keep || stamp.size >= LARGE;
        let pinned = Moment::now().pins(stamp);
        if let Some(digest) = keep.then(|| self.noted(stamp)).flatten() {
            return Some(digest);
        }
        let summary @ Summary { digest, .. } = hash(path, stamp, self.rules).ok()?;
        if pinned {
            self.summaries.write().unwrap().insert(*stamp, summary);
            if keep {
                self.store.set_note(note_name(stamp), &digest);
            }
        }
        Some(digest)
    }

    /// Adds `time` to the work done by the toolchain that is made of `code`, and says whether the
    /// digests of those files are to hand. The one job that takes the total past a multiple of
    /// [`WORTH_HASHING`] hashes them, while others go on without.
    pub(super) fn credit(&self, code: &[(PathBuf, Stamp)], time: Duration) -> bool {
        const HASHED: Duration = Duration::MAX;
        let stamps = code.iter().map(|(_, stamp)| stamp);
        let name = stamps.fold(&mut Fields::new("toolchain"), Fields::value).digest();
        let before: Duration = self.store.note(name).unwrap_or_default();
        if before == HASHED {
            return true;
        }
        self.store.set_note(name, &before.saturating_add(time));
        let periods = |total: Duration| total.as_secs() / WORTH_HASHING.as_secs();
        let hashed = periods(before.saturating_add(time)) > periods(before)
            && code.iter().all(|(path, stamp)| self.digest(path, stamp, true).is_some());
        if hashed {
            self.store.set_note(name, &HASHED);
        }
        hashed
    }
}
