//! Keeps the store under its cap by removing what was used least recently.

use std::collections::BTreeMap;
use std::fs;
use std::time::Duration;

use super::access::TEMP_PREFIX;
use super::ledger::Ledger;
use super::store::{SHARDS, Store, Stored};

/// How many files a build compares at a time. Names are hashes, so any shards are a fair sample.
const SAMPLE: usize = 2000;
/// No more than one file in this many of a sample goes, so that only old files do.
const OLDEST_OF: usize = 8;
/// After this long, a partial file's writer is taken to be dead.
const ABANDONED: Duration = Duration::from_secs(3600);

/// How much was deleted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Removed {
    /// The number of files and packed values.
    pub items: u64,
    /// The room that they took.
    pub bytes: u64,
}

impl Stored {
    pub(super) fn is_abandoned(&self) -> bool {
        let name = self.path.as_ref().and_then(|path| path.file_name()?.to_str());
        name.is_some_and(|name| name.starts_with(TEMP_PREFIX))
            && self.used.elapsed().is_ok_and(|age| age > ABANDONED)
    }
}

impl Store {
    pub(super) fn delete<'a>(
        &self,
        doomed: impl IntoIterator<Item = &'a Stored>,
        removed: &mut Removed,
    ) -> std::io::Result<()> {
        let mut packed = Vec::new();
        for stored in doomed {
            match stored.path.as_ref().map(fs::remove_file) {
                None => packed.extend(stored.name),
                Some(Err(error)) if error.kind() == std::io::ErrorKind::NotFound => continue,
                Some(result) => result?,
            }
            removed.items += 1;
            removed.bytes += stored.size as u64;
        }
        self.packs.remove(packed)
    }

    /// Adds this build to the ledger. If that passes the cap, evicts, with work in proportion to
    /// what the build stored and not to the size of the store.
    pub fn update_totals(&self) {
        let changes = std::mem::take(&mut *self.pending.lock().unwrap());
        if changes == Ledger::default() {
            return;
        }
        let Ok(mut ledger) = self.update_ledger(|ledger| ledger.add(&changes)) else { return };
        let mut debt = 2 * changes.size();
        while debt > 0 && ledger.size().max(0) as u64 > self.max_size {
            // The slack spares the next builds this work.
            let goal = self.max_size - self.max_size / 10;
            match self.evict(ledger, SAMPLE, goal) {
                Ok((removed, after)) if removed.items > 0 => {
                    debt -= removed.bytes as i64;
                    ledger = after;
                }
                _ => return,
            }
        }
    }

    /// Lists shards until it has seen `sample` files, and removes the oldest of them while the
    /// store is larger than `goal`.
    pub(super) fn evict(
        &self,
        mut ledger: Ledger,
        sample: usize,
        goal: u64,
    ) -> std::io::Result<(Removed, Ledger)> {
        let (mut files, mut sizes) = (Vec::new(), BTreeMap::new());
        while files.len() < sample && sizes.len() < SHARDS {
            let shard = (ledger.cursor + sizes.len()) % SHARDS;
            let listed = self.list(shard);
            sizes.insert(shard, listed.iter().map(|it| it.size).sum());
            files.extend(listed.into_iter().map(|file| (shard, file)));
        }
        ledger.correct(&sizes);
        let mut excess = ledger.size().saturating_sub_unsigned(goal);
        let allowed = if sizes.len() == SHARDS { files.len() } else { files.len() / OLDEST_OF };
        files.sort_by_key(|(_, file)| file.used);

        let (mut removed, mut doomed) = (Removed::default(), Vec::new());
        for (rank, (shard, file)) in files.iter().enumerate() {
            if file.is_abandoned() || (excess > 0 && rank < allowed) {
                doomed.push(file);
                excess -= file.size;
                sizes.entry(*shard).and_modify(|size| *size -= file.size);
            }
        }
        self.delete(doomed, &mut removed)?;
        let cursor = (ledger.cursor + sizes.len()) % SHARDS;
        let ledger = self.update_ledger(|ledger| {
            ledger.correct(&sizes);
            ledger.cursor = cursor;
        })?;
        Ok((removed, ledger))
    }
}
