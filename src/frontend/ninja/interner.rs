//! Byte strings stored end to end, each once, and known by number.

use std::hash::BuildHasher;

use bstr::{BStr, ByteSlice};
use foldhash::fast::RandomState;
use hashbrown::hash_table::{Entry, HashTable};

#[derive(Debug, Default)]
pub(crate) struct Interner {
    bytes: Vec<u8>,
    ends: Vec<usize>,
    /// Each number with its string's hash, so that growing reads no string.
    table: HashTable<(u32, u32)>,
    hasher: RandomState,
}

/// The table takes its tag from the top of a hash and its bucket from the bottom.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

fn slice<'a>(bytes: &'a [u8], ends: &[usize], number: u32) -> &'a [u8] {
    let start = number.checked_sub(1).map_or(0, |before| ends[before as usize]);
    &bytes[start..ends[number as usize]]
}

impl Interner {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Makes room for `count` more strings of so many `bytes` in all.
    pub fn reserve(&mut self, count: usize, bytes: usize) {
        self.table.reserve(count, |&(_, hash)| widen(hash));
        self.bytes.reserve(bytes);
    }

    pub fn get(&self, number: u32) -> &BStr {
        slice(&self.bytes, &self.ends, number).as_bstr()
    }

    /// The strings, in the order in which they were first seen.
    pub fn iter(&self) -> impl Iterator<Item = &BStr> {
        (0..self.len() as u32).map(|number| self.get(number))
    }

    pub fn find(&self, text: &[u8]) -> Option<u32> {
        let hash = widen(self.hasher.hash_one(text) as u32);
        self.table.find(hash, |&(number, _)| self.get(number) == text).map(|found| found.0)
    }

    pub fn intern(&mut self, text: &[u8]) -> u32 {
        let hash = self.hasher.hash_one(text) as u32;
        let is_same = |&(number, _): &(u32, u32)| slice(&self.bytes, &self.ends, number) == text;
        match self.table.entry(widen(hash), is_same, |&(_, hash)| widen(hash)) {
            Entry::Occupied(found) => found.get().0,
            Entry::Vacant(place) => {
                let number = self.ends.len() as u32;
                self.bytes.extend_from_slice(text);
                self.ends.push(self.bytes.len());
                place.insert((number, hash));
                number
            }
        }
    }
}
