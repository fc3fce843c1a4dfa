//! The cache's folder: where each value lies, and how it is read and written safely.
//! It knows nothing of jobs.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Cursor, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use rustix::fs::{Timespec, Timestamps, UTIME_NOW};
use tempfile::NamedTempFile;

use super::access::{TEMP_PREFIX, Writers};
use super::digest::Digest;
use super::ledger::Ledger;
use super::packs::{self, Packs};
use super::record::VERSION;

/// Files are spread over this many folders by the first byte of their names.
pub(super) const SHARDS: usize = 256;
/// What the folder of each format version is called, before its number.
pub(super) const ROOT_PREFIX: &str = "braid-store-v";

/// Some notes change with every miss, and a large one would have its pack rewritten each time.
const LARGEST_PACKED_NOTE: usize = 2048;

/// What a stored value is. Packs hold its number, so a new kind goes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    /// The entries for one key, newest first.
    Manifest,
    /// An output as it is, named by its contents.
    Blob,
    /// One small record that no result depends on finding.
    Note,
    /// A blob as a Zstandard frame, named by its plain contents.
    Compressed,
}

impl Kind {
    pub(super) const ALL: [Self; 4] = [Self::Manifest, Self::Blob, Self::Note, Self::Compressed];

    fn extension(self) -> &'static str {
        ["manifest", "blob", "note", "zst"][self as usize]
    }
}

pub(super) type Name = (Kind, Digest);

/// Something that Braid put in the store.
pub(super) struct Stored {
    /// `None` for a value in a pack.
    pub path: Option<PathBuf>,
    /// `None` for a file that is no single value, such as one that is still being written.
    pub name: Option<Name>,
    /// The room that it takes.
    pub size: i64,
    pub used: SystemTime,
}

impl Stored {
    pub fn file(entry: &fs::DirEntry, name: Option<Name>) -> Option<Self> {
        let metadata = entry.metadata().ok().filter(fs::Metadata::is_file)?;
        let (size, used) = (footprint(metadata.len()), metadata.modified().ok()?);
        Some(Self { path: Some(entry.path()), name, size, used })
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

pub(crate) struct Store {
    pub(super) root: PathBuf,
    pub(super) max_size: u64,
    pub(super) writers: Writers,
    pub(super) packs: Packs,
    /// What this process has yet to add to the ledger on disk.
    pub(super) pending: Mutex<Ledger>,
    /// The dictionaries that it has loaded.
    pub(super) dictionaries: Mutex<foldhash::HashMap<Digest, Arc<[u8]>>>,
}

impl Store {
    pub fn new(dir: &Path, max_size: u64, writers: Writers) -> Self {
        Self::at(dir.join(format!("{ROOT_PREFIX}{VERSION}")), max_size, writers)
    }

    pub(super) fn at(root: PathBuf, max_size: u64, writers: Writers) -> Self {
        let packs = Packs { folder: root.join("packs"), writers };
        let (pending, dictionaries) = Default::default();
        Self { root, max_size, writers, packs, pending, dictionaries }
    }

    pub(super) fn shard(&self, shard: usize) -> PathBuf {
        self.root.join(format!("{shard:02x}"))
    }

    fn path(&self, (kind, name): Name) -> PathBuf {
        self.root.join(format!("{:02x}/{name}.{}", name.0[0], kind.extension()))
    }

    pub(super) fn count(&self, change: impl FnOnce(&mut Ledger)) {
        change(&mut self.pending.lock().unwrap());
    }

    fn grow(&self, (_, digest): Name, growth: i64) {
        self.count(|ledger| *ledger.size_of(digest.0[0].into()) += growth);
    }

    /// Opens a value that has a file of its own, which counts as using it.
    pub(super) fn open_file(&self, name: Name) -> io::Result<File> {
        let file = File::open(self.path(name))?;
        // A cache that cannot be written still serves hits.
        let _ = self.writers.allow().and_then(|()| touch(&file));
        Ok(file)
    }

    /// Opens a value wherever it lies, which counts as using it.
    pub(super) fn open(&self, name: Name) -> io::Result<Box<dyn BufRead>> {
        Ok(match self.packs.get(name, true) {
            Some(value) => Box::new(Cursor::new(value)),
            None => Box::new(BufReader::with_capacity(64 << 10, self.open_file(name)?)),
        })
    }

    pub(super) fn remove(&self, name: Name) {
        if self.writers.allow().is_ok() {
            let _ = fs::remove_file(self.path(name));
            self.unpack(name);
        }
    }

    fn unpack(&self, name: Name) {
        if self.packs.get(name, false).is_some() {
            let _ = self.packs.remove(vec![name]);
        }
    }

    /// Makes or replaces a value, so that others see all of it or none.
    pub(super) fn put(&self, name: Name, value: &[u8]) -> io::Result<()> {
        if name.0 == Kind::Note && value.len() > LARGEST_PACKED_NOTE {
            // This is cheaper than replacing it, and a torn note fails its checksum.
            let mut file = self.writers.open(&self.path(name), &mut File::options())?;
            let before = footprint(file.metadata()?.len());
            file.write_all(value)?;
            self.grow(name, (footprint(value.len() as u64) - before).max(0));
            self.unpack(name);
        } else if value.len() <= packs::LARGEST {
            self.grow(name, self.packs.put(name, value)?);
            let _ = fs::remove_file(self.path(name));
        } else {
            let mut partial = self.partial(name.1)?;
            partial.write_all(value)?;
            self.keep(partial, name)?;
            self.unpack(name);
        }
        Ok(())
    }

    /// A file to fill and then [`Self::keep`], in the shard of `near`.
    pub(super) fn partial(&self, near: Digest) -> io::Result<NamedTempFile> {
        self.writers.partial(&self.shard(near.0[0].into()))
    }

    pub(super) fn keep(&self, mut partial: NamedTempFile, name: Name) -> io::Result<()> {
        let (path, folder) = (self.path(name), self.shard(name.1.0[0].into()));
        let replaced = fs::symlink_metadata(&path).map_or(0, |old| old.len());
        self.writers.in_folder(&folder, || fs::rename(&partial, &path))?;
        partial.disable_cleanup(true);
        self.grow(name, footprint(partial.stream_position()?) - footprint(replaced));
        Ok(())
    }

    /// Braid's own files in one shard. Anything else in there is not listed, so never deleted.
    pub(super) fn files(&self, shard: usize) -> Vec<Stored> {
        let describe = |entry: fs::DirEntry| {
            let file_name = entry.file_name().into_string().ok()?;
            let name = if file_name.starts_with(TEMP_PREFIX) {
                None
            } else {
                let (hex, extension) = file_name.split_once('.')?;
                let kind = Kind::ALL.into_iter().find(|kind| kind.extension() == extension)?;
                Some((kind, Digest::from_hex(hex)?))
            };
            Stored::file(&entry, name)
        };
        let entries = fs::read_dir(self.shard(shard)).into_iter().flatten().flatten();
        entries.filter_map(describe).collect()
    }

    /// Those, and the shard's packed values.
    pub(super) fn list(&self, shard: usize) -> Vec<Stored> {
        self.files(shard).into_iter().chain(self.packs.list(shard as u8)).collect()
    }
}
