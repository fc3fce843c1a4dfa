//! The cache's folder: where each kind of file lies, and how it is read and written safely.
//! It knows nothing of jobs.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Seek, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use rustix::fs::{Timespec, Timestamps, UTIME_NOW};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

use super::digest::Digest;
use super::ledger::Ledger;
use super::record::{Record, VERSION};

/// Files are spread over this many folders by the first byte of their names.
pub(super) const SHARDS: usize = 256;
/// What the folder of each format version is called, before its number.
pub(super) const ROOT_PREFIX: &str = "braid-store-v";
const TEMP_PREFIX: &str = "braid-partial-";
const MAX_ENTRIES: usize = 16;
const MAX_MANIFEST: usize = 4 << 20;

/// What a stored file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// The entries for one key, newest first.
    Manifest,
    /// A large output, named by its contents.
    Blob,
    /// One small record that no result depends on finding.
    Note,
}

impl Kind {
    fn extension(self) -> &'static str {
        match self {
            Self::Manifest => "manifest",
            Self::Blob => "blob",
            Self::Note => "note",
        }
    }
}

/// A file that Braid put in the store.
pub(super) struct Stored {
    pub path: PathBuf,
    /// `None` for a file that is still being written, or whose writer was killed.
    pub name: Option<(Kind, Digest)>,
    pub metadata: fs::Metadata,
}

impl Stored {
    pub fn size(&self) -> i64 {
        footprint(self.metadata.len())
    }
}

/// The room that a file takes on a typical disk.
fn footprint(length: u64) -> i64 {
    length.next_multiple_of(4096) as i64
}

/// Sets a file's times to now.
pub(super) fn touch(file: &File) -> io::Result<()> {
    let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
    Ok(rustix::fs::futimens(file, &Timestamps { last_access: now, last_modification: now })?)
}

/// Runs `create`, making `folder` first if that proves necessary.
fn in_folder<T>(folder: &Path, create: impl Fn() -> io::Result<T>) -> io::Result<T> {
    match create() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            create()
        }
        result => result,
    }
}

/// Opens a private file for changing in place, and makes it and its folder if need be.
pub fn open_in_place(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    options.write(true).create(true).mode(0o600).custom_flags(libc::O_NOFOLLOW);
    in_folder(path.parent().unwrap_or(path), || options.open(path))
}

pub(crate) struct Store {
    pub(super) root: PathBuf,
    pub(super) max_size: u64,
    /// What this process has yet to add to the ledger on disk.
    pub(super) pending: Mutex<Ledger>,
}

impl Store {
    pub fn new(dir: &Path, max_size: u64) -> Self {
        Self::at(dir.join(format!("{ROOT_PREFIX}{VERSION}")), max_size)
    }

    pub(super) fn at(root: PathBuf, max_size: u64) -> Self {
        Self { root, max_size, pending: Mutex::default() }
    }

    pub(super) fn shard(&self, shard: usize) -> PathBuf {
        self.root.join(format!("{shard:02x}"))
    }

    fn path(&self, kind: Kind, name: Digest) -> PathBuf {
        self.root.join(format!("{:02x}/{name}.{}", name.0[0], kind.extension()))
    }

    pub(super) fn count(&self, change: impl FnOnce(&mut Ledger)) {
        change(&mut self.pending.lock().unwrap());
    }

    /// Opens a file, which counts as using it.
    pub fn open(&self, kind: Kind, name: Digest) -> io::Result<File> {
        let file = File::open(self.path(kind, name))?;
        // A read-only cache still serves hits.
        let _ = touch(&file);
        Ok(file)
    }

    pub fn remove(&self, kind: Kind, name: Digest) {
        let _ = fs::remove_file(self.path(kind, name));
    }

    /// Makes or replaces a file, so that others see all of it or none.
    pub fn put(
        &self,
        kind: Kind,
        name: Digest,
        fill: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut partial = self.partial(name)?;
        fill(partial.as_file_mut())?;
        self.keep(partial, kind, name)
    }

    /// A file to fill and then [`Self::keep`], in the shard of `near`.
    pub fn partial(&self, near: Digest) -> io::Result<NamedTempFile> {
        let folder = self.shard(near.0[0].into());
        in_folder(&folder, || NamedTempFile::with_prefix_in(TEMP_PREFIX, &folder))
    }

    pub fn keep(&self, mut partial: NamedTempFile, kind: Kind, name: Digest) -> io::Result<()> {
        let (path, shard) = (self.path(kind, name), name.0[0].into());
        let replaced = fs::symlink_metadata(&path).map_or(0, |old| old.len());
        in_folder(&self.shard(shard), || fs::rename(&partial, &path))?;
        partial.disable_cleanup(true);
        let growth = footprint(partial.stream_position()?) - footprint(replaced);
        self.count(|ledger| *ledger.size_of(shard) += growth);
        Ok(())
    }

    /// The records under a key, newest first. Each is read only when it is asked for.
    pub fn manifest(&self, key: Digest) -> impl Iterator<Item = Record> {
        self.open(Kind::Manifest, key).into_iter().flat_map(move |file| Record::all(key, file))
    }

    /// Puts `record` first under `key`, in place of `superseded` if that is given. Of two
    /// processes that do so at once, one loses its record, which costs only a miss.
    pub fn prepend(
        &self,
        key: Digest,
        record: &Record,
        superseded: Option<&Record>,
    ) -> io::Result<()> {
        self.put(Kind::Manifest, key, |file| {
            file.write_all(record.as_bytes())?;
            let older = self.manifest(key).filter(|old| old != record && Some(old) != superseded);
            let mut size = 0;
            for old in older.take(MAX_ENTRIES - 1) {
                file.write_all(old.as_bytes())?;
                size += old.as_bytes().len();
                if size > MAX_MANIFEST {
                    break;
                }
            }
            Ok(())
        })
    }

    pub fn note<T: DeserializeOwned>(&self, name: Digest) -> Option<T> {
        Record::all(name, self.open(Kind::Note, name).ok()?).next()?.decode()
    }

    /// Writes in place, which is cheaper than replacing: a torn note fails its checksum.
    pub fn set_note(&self, name: Digest, value: &impl Serialize) {
        let write = || {
            let record = Record::new(name, value)?;
            let mut file =
                open_in_place(&self.path(Kind::Note, name), &mut File::options()).ok()?;
            let before = footprint(file.metadata().ok()?.len());
            file.write_all(record.as_bytes()).ok()?;
            Some(footprint(record.as_bytes().len() as u64) - before)
        };
        if let Some(growth @ 1..) = write() {
            self.count(|ledger| *ledger.size_of(name.0[0].into()) += growth);
        }
    }

    /// Braid's own files in one shard. Anything else in there is not listed, so never deleted.
    pub(super) fn list(&self, shard: usize) -> Vec<Stored> {
        let describe = |entry: fs::DirEntry| {
            let file_name = entry.file_name().into_string().ok()?;
            let name = if file_name.starts_with(TEMP_PREFIX) {
                None
            } else {
                let (hex, extension) = file_name.split_once('.')?;
                let mut kinds = [Kind::Manifest, Kind::Blob, Kind::Note].into_iter();
                Some((kinds.find(|kind| kind.extension() == extension)?, Digest::from_hex(hex)?))
            };
            let metadata = entry.metadata().ok().filter(fs::Metadata::is_file)?;
            Some(Stored { path: entry.path(), name, metadata })
        };
        let entries = fs::read_dir(self.shard(shard)).into_iter().flatten().flatten();
        entries.filter_map(describe).collect()
    }
}
