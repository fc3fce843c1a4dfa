//! Stamps and digests of the files that jobs depend on, each worked out as seldom as is safe.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, RwLock};
use std::time::Duration;

use bstr::ByteSlice;
use foldhash::HashMap;
use rustix::fs::FileType;

use super::digest::{Digest, Fields};
use super::store::Store;
use super::view::{Looks, View};
use crate::process::Stamp;

/// From this size on, a file's digest is worth a note in the store.
pub(super) const LARGE: u64 = 1 << 20;
/// How long a toolchain must have worked before hashing its code is a small cost beside that.
const WORTH_HASHING: Duration = Duration::from_secs(10);
pub(super) const SECOND: i64 = 1_000_000_000;

pub(crate) fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

pub(crate) fn bytes_of(path: &(impl AsRef<OsStr> + ?Sized)) -> &[u8] {
    path.as_ref().as_bytes()
}

pub(super) fn stat(path: &Path) -> Option<Stamp> {
    fs::metadata(path).ok().map(|metadata| Stamp::of(&metadata))
}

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
    pub fn settles(self, stamp: &Stamp) -> bool {
        stamp.changed.saturating_add(if is_coarse(stamp) { 2 * SECOND } else { 0 }) < self.0
    }
}

/// What all the threads of a build have learnt about files.
pub(crate) struct Files {
    store: Arc<Store>,
    looks: Mutex<Arc<Looks>>,
    /// Holds only stamps that had settled when the file was read.
    digests: RwLock<HashMap<Stamp, Digest>>,
}

fn note_name(stamp: &Stamp) -> Digest {
    Fields::new("contents").value(stamp).digest()
}

/// Whether the file with this digest may hold `#pragma GCC dependency`, which compares the times
/// of files. The digest's last bit says so, and so the answer is remembered wherever a digest is.
pub(super) fn compares_times(digest: Digest) -> bool {
    digest.0[31] & 1 == 1
}

fn hash_file(file: &File, size: u64) -> io::Result<Digest> {
    let (mut digest, has_pragma) = if size < LARGE {
        let text = read_sized(file, size)?;
        let is_pragma = |at: usize| {
            let before = text[..at].trim_ascii_end();
            before.ends_with(b"GCC") || before.ends_with(b"clang")
        };
        (Digest::of(&text), text.find_iter("dependency").any(is_pragma))
    } else {
        (Digest::of_stream(file, size)?, false)
    };
    digest.0[31] = digest.0[31] & !1 | u8::from(has_pragma);
    Ok(digest)
}

pub(super) fn read_sized(mut file: &File, size: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; size as usize];
    file.read_exact(&mut bytes)?;
    Ok(bytes)
}

/// Hashes a file's bytes or a folder's names, provided that it has this stamp afterwards.
fn hash(path: &Path, stamp: &Stamp) -> io::Result<Digest> {
    let (digest, after) = match file_type(stamp) {
        FileType::RegularFile => {
            let file = File::open(path)?;
            (hash_file(&file, stamp.size)?, file.metadata()?)
        }
        FileType::Directory => {
            let names = fs::read_dir(path)?.map(|entry| Ok(entry?.file_name().into_vec()));
            let mut names = names.collect::<io::Result<Vec<_>>>()?;
            names.sort();
            (Fields::new("listing").value(&names).digest(), fs::metadata(path)?)
        }
        _ => return Err(io::ErrorKind::Unsupported.into()),
    };
    if Stamp::of(&after) == *stamp { Ok(digest) } else { Err(io::ErrorKind::InvalidData.into()) }
}

impl Files {
    pub fn new(store: Arc<Store>) -> Self {
        Self { store, looks: Mutex::default(), digests: RwLock::default() }
    }

    /// A view that shares its answers with the rest of the build.
    pub(super) fn view<'a>(&'a self, cwd: &'a Path) -> View<'a> {
        View::new(self, cwd, self.looks.lock().unwrap().clone())
    }

    /// A view that takes nothing from earlier looks.
    pub(super) fn fresh_view<'a>(&'a self, cwd: &'a Path) -> View<'a> {
        View::new(self, cwd, Arc::default())
    }

    /// Makes later views look again, because files may have been written.
    pub(super) fn forget_stamps(&self) {
        *self.looks.lock().unwrap() = Arc::default();
    }

    /// Takes in the digests of settled stamps.
    pub(super) fn learn(&self, known: impl IntoIterator<Item = (Stamp, Digest)>) {
        self.digests.write().unwrap().extend(known);
    }

    /// The digest of what had this stamp, if it was ever noted.
    pub(super) fn noted(&self, stamp: &Stamp) -> Option<Digest> {
        self.store.note(note_name(stamp))
    }

    pub(super) fn remembered(&self, stamp: &Stamp) -> Option<Digest> {
        self.digests.read().unwrap().get(stamp).copied()
    }

    /// The digest of `path`, which was just seen with `stamp`. `None` if it has changed since or
    /// cannot be read. With `keep`, later builds can find the digest by the stamp alone.
    pub fn digest(&self, path: &Path, stamp: &Stamp, keep: bool) -> Option<Digest> {
        if let Some(digest) = self.remembered(stamp) {
            return Some(digest);
        }
        let keep = keep || stamp.size >= LARGE;
        let settled = Moment::now().settles(stamp);
        let noted = if keep { self.noted(stamp) } else { None };
        let digest = noted.or_else(|| hash(path, stamp).ok())?;
        if settled {
            self.learn([(*stamp, digest)]);
            if keep && noted.is_none() {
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
