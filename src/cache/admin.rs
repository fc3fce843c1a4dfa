//! What `braid cache` does: measure, trim, check and empty the store.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Cursor, Read, Write};

use super::digest::Digest;
use super::evict::Removed;
use super::record::Record;
use super::store::{Kind, Name, ROOT_PREFIX, SHARDS, Store, Stored};
use super::{Cache, Counts, Writers};

/// The state of a store.
pub struct Stats {
    /// The bytes that its files take, with `images`.
    pub size: u64,
    pub images: u64,
    pub keys: usize,
    pub counts: Counts,
    /// The jobs that a release without `counts` restored, stored and did not store.
    pub earlier: [u64; 3],
}

impl fmt::Display for Removed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "removed {} items, {}", self.items, bytesize::ByteSize(self.bytes).display().si())
    }
}

impl Store {
    fn everything(&self) -> impl Iterator<Item = Stored> {
        (0..SHARDS).flat_map(|shard| self.list(shard))
    }

    fn all_files(&self) -> impl Iterator<Item = Stored> {
        (0..SHARDS).flat_map(|shard| self.files(shard)).chain(self.packs.files())
    }

    /// The error is `NotFound` if it has gone meanwhile, or its dictionary has been evicted.
    fn is_intact(&self, stored: &Stored, name @ (kind, digest): Name) -> io::Result<bool> {
        let value: Box<dyn BufRead> = match &stored.path {
            Some(path) => Box::new(BufReader::new(File::open(path)?)),
            None => {
                Box::new(Cursor::new(self.packs.get(name, false).ok_or(io::ErrorKind::NotFound)?))
            }
        };
        let is_named_right = |plain: &mut dyn Read| {
            Ok(Digest(blake3::Hasher::new().update_reader(plain)?.finalize().into()) == digest)
        };
        match kind {
            Kind::Blob => is_named_right(&mut { value }),
            Kind::Compressed => is_named_right(&mut zstd::Decoder::with_buffer(value)?),
            Kind::Manifest | Kind::Note => {
                let mut records = self.expand(value)?;
                let found = Record::read(digest, &mut records)?.is_some();
                // A note may be followed by the remains of a longer one.
                while kind == Kind::Manifest && Record::read(digest, &mut records)?.is_some() {}
                Ok(found)
            }
        }
    }
}

impl Cache {
    /// Measures the store and reads its counters.
    pub fn stats(&self) -> Stats {
        let (store, ledger) = (&self.store, self.store.ledger());
        let images = store.list_images().iter().map(|it| it.size as u64).sum::<u64>();
        let is_key = |it: &Stored| matches!(it.name, Some((Kind::Manifest, _)));
        Stats {
            size: images + store.all_files().map(|it| it.size as u64).sum::<u64>(),
            images,
            keys: store.everything().filter(is_key).count(),
            counts: ledger.counts,
            earlier: ledger.jobs,
        }
    }

    /// Adds a build's counts to the store's.
    pub fn count(&self, counts: &Counts) {
        self.store.count(|ledger| ledger.counts.add(counts));
    }

    /// Sets the counters to zero.
    pub fn zero(&self) -> io::Result<()> {
        let zeroed = self.store.update_ledger(|it| (it.jobs, it.counts) = Default::default());
        zeroed.map(drop)
    }

    /// Tries whether a build could use the cache as its settings say. It leaves nothing there.
    pub fn try_access(&self) -> io::Result<()> {
        let Store { root, packs, writers, .. } = &*self.store;
        let nearest = packs.folder.ancestors().find(|it| it.exists()).unwrap_or(root);
        if *writers == Writers::None {
            return fs::read_dir(root).map(drop);
        }
        tempfile::tempfile_in(nearest)?.write_all(&[0; 4096])?;
        match File::options().write(true).open(self.store.ledger_path()) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Ok(()),
        }
    }

    /// Removes what was used least recently until the store is within its cap.
    pub fn trim(&self) -> io::Result<Removed> {
        self.store.writers.allow()?;
        if !self.store.root.try_exists()? {
            return Ok(Removed::default());
        }
        let (mut removed, _) =
            self.store.evict(self.store.ledger(), usize::MAX, self.store.max_size)?;
        self.store
            .delete(self.store.packs.files().iter().filter(|it| it.is_abandoned()), &mut removed)?;
        self.store.evict_images(self.options.max_size - self.store.max_size, &mut removed)?;
        Ok(removed)
    }

    /// Checks every value against its checksum, removes those that fail, and says how many.
    pub fn verify(&self) -> io::Result<String> {
        self.store.writers.allow()?;
        let (mut checked, mut damaged, mut removed) = (0, Vec::new(), Removed::default());
        for stored in self.store.everything() {
            let Some(name) = stored.name else { continue };
            checked += 1;
            let verdict = self.store.is_intact(&stored, name);
            if !verdict.unwrap_or_else(|error| error.kind() == io::ErrorKind::NotFound) {
                damaged.push(stored);
            }
        }
        self.store.delete(&damaged, &mut removed)?;
        Ok(format!("checked {checked} items, removed {} damaged", removed.items))
    }

    /// Removes all that any version of Braid stored in the folder, and nothing else.
    pub fn clear(&self) -> io::Result<Removed> {
        self.store.writers.allow()?;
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
            let store = Store::at(entry.path(), 0, self.store.writers);
            store.delete(&Vec::from_iter(store.all_files()), &mut removed)?;
            store.evict_images(0, &mut removed)?;
            let _ = fs::remove_file(store.ledger_path());
            // A folder that holds anything else stays.
            let shards = (0..SHARDS).map(|shard| store.shard(shard));
            for folder in shards.chain([store.images(), store.packs.folder.clone(), entry.path()]) {
                let _ = fs::remove_dir(folder);
            }
        }
        Ok(removed)
    }
}
