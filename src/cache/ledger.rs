//! The running totals that all builds share: counters, and how much each shard holds.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Counts;
use super::access::lock;
use super::digest::Digest;
use super::record::Record;
use super::store::Store;

/// Totals, or one build's changes to them. Sizes are estimates: a killed build never reports its
/// files, so eviction corrects each shard that it lists.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Ledger {
    /// The jobs that a release without `counts` restored, stored and did not store.
    pub jobs: [u64; 3],
    /// The shard at which eviction goes on.
    pub cursor: usize,
    pub sizes: Vec<i64>,
    /// The annex of its record.
    #[serde(skip)]
    pub counts: Counts,
}

impl Ledger {
    pub fn size_of(&mut self, shard: usize) -> &mut i64 {
        self.sizes.resize(self.sizes.len().max(shard + 1), 0);
        &mut self.sizes[shard]
    }

    pub fn size(&self) -> i64 {
        self.sizes.iter().sum()
    }

    pub fn add(&mut self, changes: &Self) {
        self.counts.add(&changes.counts);
        for (shard, bytes) in changes.sizes.iter().enumerate() {
            *self.size_of(shard) += bytes;
        }
    }

    pub fn correct(&mut self, measured: &BTreeMap<usize, i64>) {
        for (shard, bytes) in measured {
            *self.size_of(*shard) = *bytes;
        }
    }
}

fn read(file: impl io::Read) -> Option<Ledger> {
    let (ledger, counts) = Record::all(Digest::default(), file).next()?.decode_annexed()?;
    Some(Ledger { counts, ..ledger })
}

impl Store {
    pub(super) fn ledger_path(&self) -> PathBuf {
        self.root.join("ledger")
    }

    pub(super) fn ledger(&self) -> Ledger {
        File::open(self.ledger_path()).ok().and_then(read).unwrap_or_default()
    }

    /// Changes the ledger under its lock and returns it.
    pub(super) fn update_ledger(&self, change: impl FnOnce(&mut Ledger)) -> io::Result<Ledger> {
        let file = self.writers.open(&self.ledger_path(), File::options().read(true))?;
        lock(&file, Duration::from_millis(200))?;
        let mut ledger = read(&file).unwrap_or_default();
        change(&mut ledger);
        let record = Record::new(Digest::default(), &(&ledger, &ledger.counts))
            .ok_or(io::ErrorKind::FileTooLarge)?;
        file.write_all_at(record.as_bytes(), 0)?;
        Ok(ledger)
    }
}
