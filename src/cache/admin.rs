//! What `braid cache` does: measure, trim, check and empty the store.

use std::fmt;
use std::fs::{self, File};
use std::io;
use std::path::PathBuf;

use super::Cache;
use super::digest::Digest;
use super::evict::Removed;
use super::record::Record;
use super::store::{Kind, ROOT_PREFIX, SHARDS, Store, Stored};

/// The state of a cache.
#[derive(Clone, Debug)]
pub struct Stats {
    dir: PathBuf,
    size: u64,
    max_size: u64,
    keys: usize,
    restored: u64,
    stored: u64,
    not_stored: u64,
}

/// What a check of every stored file found.
#[derive(Clone, Copy, Debug)]
pub struct Verified {
    /// How many files were checked.
    pub checked: u64,
    /// How many of them were damaged, and so removed.
    pub damaged: u64,
}

fn size(bytes: u64) -> impl fmt::Display {
    bytesize::ByteSize(bytes).display().si()
}

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "folder           {}", self.dir.display())?;
        writeln!(f, "size             {} of {}", size(self.size), size(self.max_size))?;
        writeln!(f, "keys             {}", self.keys)?;
        writeln!(f, "hits             {}", self.restored)?;
        writeln!(f, "ran and stored   {}", self.stored)?;
        write!(f, "ran, not stored  {}", self.not_stored)
    }
}

impl fmt::Display for Removed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "removed {} files, {}", self.files, size(self.bytes))
    }
}

impl fmt::Display for Verified {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "checked {} files, removed {} damaged", self.checked, self.damaged)
    }
}

fn everything(store: &Store) -> impl Iterator<Item = Stored> {
    (0..SHARDS).flat_map(|shard| store.list(shard))
}

fn is_intact(mut file: File, kind: Kind, name: Digest) -> io::Result<bool> {
    if kind == Kind::Blob {
        return Ok(Digest::of_stream(&file, file.metadata()?.len())? == name);
    }
    let found = Record::read(name, &mut file)?.is_some();
    // A note may be followed by the remains of a longer one.
    while kind == Kind::Manifest && Record::read(name, &mut file)?.is_some() {}
    Ok(found)
}

impl Cache {
    /// Measures the store and reads its counters.
    pub fn stats(&self) -> Stats {
        let (mut size, mut keys) = (0, 0);
        for file in everything(&self.store) {
            size += file.size() as u64;
            keys += usize::from(matches!(file.name, Some((Kind::Manifest, _))));
        }
        let ledger = self.store.ledger();
        Stats {
            dir: self.options.dir.clone(),
            size,
            max_size: self.options.max_size,
            keys,
            restored: ledger.restored,
            stored: ledger.stored,
            not_stored: ledger.not_stored,
        }
    }

    /// Removes the least recently used files until the store is within its cap.
    pub fn trim(&self) -> io::Result<Removed> {
        if !self.store.root.try_exists()? {
            return Ok(Removed::default());
        }
        Ok(self.store.evict(self.store.ledger(), usize::MAX, self.options.max_size)?.0)
    }

    /// Checks every file against its checksum, and removes those that fail.
    pub fn verify(&self) -> io::Result<Verified> {
        let (mut checked, mut removed) = (0, Removed::default());
        for stored in everything(&self.store) {
            let Some((kind, name)) = stored.name else { continue };
            checked += 1;
            if !File::open(&stored.path)
                .and_then(|file| is_intact(file, kind, name))
                .unwrap_or(false)
            {
                removed.delete(&stored)?;
            }
        }
        Ok(Verified { checked, damaged: removed.files })
    }

    /// Removes all that any version of Braid stored in the folder, and nothing else.
    pub fn clear(&self) -> io::Result<Removed> {
        let mut removed = Removed::default();
        if !self.options.dir.try_exists()? {
            return Ok(removed);
        }
        for entry in fs::read_dir(&self.options.dir)? {
            let entry = entry?;
            let name = entry.file_name();
            let version = name.to_str().and_then(|name| name.strip_prefix(ROOT_PREFIX));
            if version.is_none_or(|version| version.parse::<u8>().is_err()) {
                continue;
            }
            let store = Store::at(entry.path(), 0);
            everything(&store).try_for_each(|file| removed.delete(&file))?;
            // A folder that holds anything else stays.
            (0..SHARDS).for_each(|shard| drop(fs::remove_dir(store.shard(shard))));
            let _ = fs::remove_file(store.ledger_path());
            let _ = fs::remove_dir(&store.root);
        }
        Ok(removed)
    }
}
