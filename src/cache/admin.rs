//! What `braid cache` does: measure, trim, check and empty the store.

use std::fmt;
use std::fs::{self, File};
use std::io;

use super::Cache;
use super::digest::Digest;
use super::evict::Removed;
use super::record::Record;
use super::store::{Kind, ROOT_PREFIX, SHARDS, Store, Stored};

fn size(bytes: u64) -> impl fmt::Display {
    bytesize::ByteSize(bytes).display().si()
}

impl fmt::Display for Removed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "removed {} files, {}", self.files, size(self.bytes))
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
    /// Measures the store and reads its counters: each figure with its name.
    pub fn stats(&self) -> [(&str, String); 7] {
        let (mut used, mut keys) = (0, 0);
        for file in everything(&self.store) {
            used += file.size() as u64;
            keys += usize::from(matches!(file.name, Some((Kind::Manifest, _))));
        }
        let images: u64 = self.store.list_images().iter().map(|it| it.size() as u64).sum();
        let ledger = self.store.ledger();
        [
            ("folder", self.options.dir.display().to_string()),
            ("size", format!("{} of {}", size(used + images), size(self.options.max_size))),
            ("saved openings", size(images).to_string()),
            ("keys", keys.to_string()),
            ("hits", ledger.restored.to_string()),
            ("ran and stored", ledger.stored.to_string()),
            ("ran, not stored", ledger.not_stored.to_string()),
        ]
    }

    /// Removes the least recently used files until the store is within its cap.
    pub fn trim(&self) -> io::Result<Removed> {
        if !self.store.root.try_exists()? {
            return Ok(Removed::default());
        }
        let (mut removed, _) =
            self.store.evict(self.store.ledger(), usize::MAX, self.store.max_size)?;
        self.store.evict_images(self.options.max_size - self.store.max_size, &mut removed)?;
        Ok(removed)
    }

    /// Checks every file against its checksum, removes those that fail, and says how many.
    pub fn verify(&self) -> io::Result<String> {
        let (mut checked, mut removed) = (0, Removed::default());
        for stored in everything(&self.store) {
            let Some((kind, name)) = stored.name else { continue };
            checked += 1;
            let verdict = File::open(&stored.path).and_then(|file| is_intact(file, kind, name));
            if !verdict.unwrap_or(false) {
                removed.delete(&stored)?;
            }
        }
        Ok(format!("checked {checked} files, removed {} damaged", removed.files))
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
            store.evict_images(0, &mut removed)?;
            // A folder that holds anything else stays.
            let _ = fs::remove_dir(store.images());
            (0..SHARDS).for_each(|shard| drop(fs::remove_dir(store.shard(shard))));
            let _ = fs::remove_file(store.ledger_path());
            let _ = fs::remove_dir(&store.root);
        }
        Ok(removed)
    }
}
