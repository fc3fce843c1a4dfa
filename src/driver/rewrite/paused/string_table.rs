//! LLVM keeps one copy of each string of metadata, in a hash table. A string that is patched has to
//! move to its new bucket, or the compiler would make a second copy, which shows in bitcode.

use std::io;

use serde::{Deserialize, Serialize};

use super::places::{Memory, Texts};
use crate::process::{Patch, ProcessImage};

/// What follows the last bucket. The hashes of the buckets' keys follow it.
const SENTINEL: u64 = 2;

/// A string of the table that ends in one of the [`Texts`].
#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    pub address: u64,
    /// What it has before that text.
    pub folder: Vec<u8>,
    pub index: usize,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Hash {
    /// Bernstein's, from zero.
    Djb,
    Xxh3,
}

#[derive(Serialize, Deserialize)]
pub(super) struct StringTable {
    address: u64,
    buckets: u64,
    hash: Hash,
    entries: Vec<Entry>,
}

/// Whether the entry at `address`, whose key is at `key`, holds a string of metadata. Those point back
/// to their entries.
pub(super) fn is_metadata(memory: &Memory, address: u64, key: u64) -> bool {
    key == address + 24 && memory.word(address + 16) == Some(address)
}

impl Entry {
    fn hash(&self, hash: Hash, texts: Texts) -> u32 {
        let key = [&self.folder, texts[self.index]].concat();
        match hash {
            Hash::Djb => {
                key.iter().fold(0_u32, |sum, it| sum.wrapping_mul(33).wrapping_add((*it).into()))
            }
            Hash::Xxh3 => xxhash_rust::xxh3::xxh3_64(&key) as u32,
        }
    }
}

/// Each bucket's entry, which is zero if it has none, and the hash of its key.
fn buckets(bytes: &[u8], count: usize) -> Option<Vec<(u64, u32)>> {
    let (entries, hashes) = bytes.get(..count * 12 + 8)?.split_at(count * 8 + 8);
    let entries = entries.as_chunks().0.iter().copied().map(u64::from_ne_bytes);
    Some(entries.zip(hashes.as_chunks().0.iter().copied().map(u32::from_ne_bytes)).collect())
}

/// The buckets that are tried for a key, in order.
fn probes(hash: u32, count: usize) -> impl Iterator<Item = usize> {
    (0..count).map(move |step| (hash as usize + step * (step + 1) / 2) % count)
}

impl StringTable {
    /// The table that has all of `entries`. It counts as found only if each of its strings is where
    /// [`probes`] looks, and these have the hashes that they should.
    pub fn find(memory: &Memory, entries: Vec<Entry>, texts: Texts) -> Option<Self> {
        let first = entries.first()?.address.to_ne_bytes();
        let sentinel = |slot: u64| {
            let words = memory.after(slot).as_chunks().0.iter().copied().map(u64::from_ne_bytes);
            let length = words.take_while(|word| word % 8 == 0).count() as u64;
            Some(slot + length * 8).filter(|end| memory.word(*end) == Some(SENTINEL))
        };
        let shapes = memory.find(&first).filter_map(sentinel).flat_map(|end| {
            (4..26).flat_map(move |bits| [Hash::Djb, Hash::Xxh3].map(|hash| (end, 1 << bits, hash)))
        });
        let fits = |(end, count, hash): (u64, usize, Hash)| {
            let address = end.checked_sub(count as u64 * 8)?;
            let all = buckets(memory.after(address), count)?;
            let is_reached = |&(entry, hash): &(u64, u32)| {
                let mut tried = probes(hash, count).map(|at| all[at]).take_while(|it| it.0 != 0);
                entry == 0 || tried.any(|it| it == (entry, hash))
            };
            let is_table =
                entries.iter().all(|it| all.contains(&(it.address, it.hash(hash, texts))))
                    && all.iter().all(is_reached);
            // One that it has outgrown looks the same, but nothing points to that with its counts.
            let used = all.iter().filter(|it| it.0 != 0).count() as u64;
            let owner = [address, count as u64 | used << 32].map(u64::to_ne_bytes);
            let is_table = is_table && memory.find(owner.as_flattened()).next().is_some();
            is_table.then_some((address, count as u64, hash))
        };
        let (address, buckets, hash) = shapes.into_iter().find_map(fits)?;
        Some(Self { address, buckets, hash, entries })
    }

    /// The table as it is with `texts` in its strings.
    pub fn rehashed(&self, image: &ProcessImage, texts: Texts) -> io::Result<Patch> {
        let (bytes, count) =
            (image.bytes(self.address, self.buckets * 12 + 8)?, self.buckets as usize);
        let old = buckets(&bytes, count).ok_or(io::ErrorKind::InvalidData)?;
        let is_kept =
            |it: &(u64, u32)| it.0 != 0 && self.entries.iter().all(|own| own.address != it.0);
        let moved = self.entries.iter().map(|it| (it.address, it.hash(self.hash, texts), true));
        let mut new = vec![(0, 0); count];
        let kept = old.into_iter().filter(is_kept).map(|(entry, hash)| (entry, hash, false));
        for (entry, hash, is_moved) in kept.chain(moved) {
            // A header may have the very text or name that the source has.
            let free =
                probes(hash, count).find(|at| new[*at].0 == 0 || is_moved && new[*at].1 == hash);
            let free = free.filter(|at| new[*at].0 == 0).ok_or(io::ErrorKind::AlreadyExists)?;
            new[free] = (entry, hash);
        }
        let entries = new.iter().map(|it| it.0).chain([SENTINEL]).flat_map(u64::to_ne_bytes);
        Ok((self.address, entries.chain(new.iter().flat_map(|it| it.1.to_ne_bytes())).collect()))
    }
}
