//! What `stat` and `realpath` have said lately, so that many lookups ask once. An answer counts
//! until a job writes to its file, and for a short while at most.

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, RwLock};
use std::time::{Duration, Instant, SystemTime};

use bstr::{BString, ByteSlice};
use foldhash::{HashMap, HashSet};
use rustix::fs::FileType;

use super::files::{Moment, file_type};
use crate::model::paths::{as_path, base_name, bytes_of, into_bytes};
use crate::process::{Access, Stamp};

const LIFETIME: Duration = Duration::from_millis(50);
/// A compiler, too, takes this long from reading a header to writing its object.
const QUICKEST_JOB: Duration = Duration::from_millis(8);

/// What is known of one absolute path.
#[derive(Clone, Copy)]
pub(super) struct Status {
    /// Of what it leads to.
    pub stamp: Option<Stamp>,
    /// Whether it is a symbolic link itself, if anything has asked.
    pub is_link: Option<bool>,
}

#[derive(Default)]
struct Answers {
    status: HashMap<Box<[u8]>, Status>,
    real: HashMap<Box<[u8]>, BString>,
    targets: HashMap<Box<[u8]>, Option<BString>>,
    /// A file has many paths, but each ends in its name or led to its inode.
    written_names: HashSet<Box<[u8]>>,
    written_inodes: HashSet<(u64, u64)>,
}

pub(super) struct StatCache {
    began: (Instant, Moment),
    answers: RwLock<Answers>,
    /// The outputs that were restored on the strength of these answers.
    restored: Mutex<Vec<PathBuf>>,
}

impl Answers {
    fn is_written(&self, path: &[u8], stamp: Option<Stamp>) -> bool {
        !self.written_names.is_empty()
            && (self.written_names.contains(base_name(path))
                || stamp.is_some_and(|it| self.written_inodes.contains(&it.identity())))
    }
}

impl StatCache {
    pub fn new() -> Arc<Self> {
        let (answers, restored) = Default::default();
        Arc::new(Self { began: (Instant::now(), Moment::now()), answers, restored })
    }

    pub fn has_expired(&self) -> bool {
        self.began.0.elapsed() > LIFETIME
    }

    /// `asks_link` is also quicker for a path that is expected to be absent.
    pub fn status(&self, path: &[u8], asks_link: bool) -> Status {
        {
            let answers = self.answers.read().unwrap();
            let known = answers.status.get(path).filter(|it| !asks_link || it.is_link.is_some());
            if let Some(status) = known.filter(|it| !answers.is_written(path, it.stamp)) {
                return *status;
            }
        }
        let status = match asks_link.then(|| fs::symlink_metadata(as_path(path)).ok()) {
            None => Status { stamp: Stamp::at(as_path(path)), is_link: None },
            Some(Some(link)) if link.is_symlink() => {
                Status { stamp: Stamp::at(as_path(path)), is_link: Some(true) }
            }
            Some(found) => Status { stamp: found.as_ref().map(Stamp::of), is_link: Some(false) },
        };
        // A dangling link comes to life when a file of another name is written.
        if status.stamp.is_some() || status.is_link == Some(false) {
            self.answers.write().unwrap().status.insert(path.into(), status);
        }
        status
    }

    /// Whether `readlink` of an absolute path gives `target`.
    pub fn links_to(&self, path: &[u8], target: &Option<BString>) -> bool {
        {
            let answers = self.answers.read().unwrap();
            if answers.targets.get(path) == Some(target) && !answers.is_written(path, None) {
                return true;
            }
        }
        let found = Access::read_link(as_path(path)).map(into_bytes);
        let is_same = found == *target;
        self.answers.write().unwrap().targets.insert(path.into(), found);
        is_same
    }

    /// `realpath` of an absolute path. Tools ask it of every system header, and libc would look at
    /// each folder on the way every time.
    pub fn resolve(&self, path: &[u8]) -> Option<BString> {
        let Some((folder, name)) = path.rsplit_once_str("/") else { return Some(b"/".into()) };
        {
            let answers = self.answers.read().unwrap();
            if let Some(real) = answers.real.get(path).filter(|_| !answers.is_written(path, None)) {
                return Some(real.clone());
            }
        }
        let status = self.status(path, true);
        status.stamp?;
        let real = if status.is_link == Some(true) {
            fs::canonicalize(as_path(path)).ok()?
        } else {
            let folder = self.resolve(folder)?;
            let folder = as_path(&folder);
            match name {
                b"" | b"." => folder.to_owned(),
                b".." => folder.parent().unwrap_or(folder).to_owned(),
                _ => folder.join(as_path(name)),
            }
        };
        let real = BString::from(bytes_of(&real));
        self.answers.write().unwrap().real.insert(path.into(), real.clone());
        Some(real)
    }

    /// Distrusts from now on all that is known of `paths`, of their folders, and of the files that
    /// they `replaced`.
    pub fn forget(&self, paths: &[PathBuf], replaced: &[Stamp]) {
        // Only the inode matters, so an answer that is distrusted will do.
        let known = |path: &[u8]| self.answers.read().unwrap().status.get(path)?.stamp;
        let folder = |path: &PathBuf| {
            let folder = bytes_of(path.parent()?);
            known(folder).or_else(|| self.status(folder, false).stamp)
        };
        let stamps: Vec<_> = paths.iter().filter_map(folder).chain(replaced.to_vec()).collect();
        let mut answers = self.answers.write().unwrap();
        answers.written_names.extend(paths.iter().map(|path| base_name(bytes_of(path)).into()));
        answers.written_inodes.extend(stamps.iter().map(|stamp| stamp.identity()));
    }

    /// Notes that `outputs` rest on these answers.
    pub fn note_restored(&self, outputs: impl Iterator<Item = PathBuf>) {
        self.restored.lock().unwrap().extend(outputs);
    }
}

/// A header may have been saved since it was looked at. An object that was restored after that
/// would look up to date to make, so all get the time at which the answers did hold.
impl Drop for StatCache {
    fn drop(&mut self) {
        let (answers, restored) =
            (self.answers.get_mut().unwrap(), self.restored.get_mut().unwrap());
        let is_outdated = |path: &[u8], then: Option<Stamp>| {
            // A build tool sees for itself that an input is gone.
            then.is_none_or(|it| file_type(&it) != FileType::Directory)
                && !answers.is_written(path, then)
                && Stamp::at(as_path(path)).is_some_and(|now| Some(now) != then)
        };
        if !restored.is_empty()
            && self.began.0.elapsed() >= QUICKEST_JOB
            && answers.status.iter().any(|(path, status)| is_outdated(path, status.stamp))
        {
            let earlier =
                SystemTime::UNIX_EPOCH + Duration::from_nanos(self.began.1.0.max(1) as u64 - 1);
            for output in restored {
                let _ = File::open(output).and_then(|file| file.set_modified(earlier));
            }
        }
    }
}
