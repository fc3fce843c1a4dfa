//! Finds where a paused clang holds what it knows of its placeholder, and puts a real source there.
//!
//! It holds the names of the source and the depfile, the source's checksum, pointers into the text,
//! and perhaps a table of its lines. Each is so distinctive that a search finds just its copies.

use std::io;

use bstr::ByteSlice;
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::string_table::{self, StringTable};
use crate::process::{Patch, ProcessImage};

/// The most that can stand before a name in one string.
const LONGEST_FOLDER: u64 = 4096;

/// What a source is to clang: its name without the folder, its depfile's path and its checksum.
pub(super) type Texts<'a> = [&'a [u8]; 3];
const CHECKSUM: usize = 2;

/// Writable memory, as regions after their addresses.
pub(super) struct Memory(Vec<(u64, Vec<u8>)>);

impl Memory {
    /// The bytes from `address` to the end of its region.
    pub fn after(&self, address: u64) -> &[u8] {
        let rest = |(start, bytes): &'_ (u64, Vec<u8>)| -> Option<std::ops::RangeFrom<usize>> {
            Some(address.checked_sub(*start).filter(|at| *at < bytes.len() as u64)? as usize..)
        };
        self.0.iter().find_map(|region| Some(&region.1[rest(region)?])).unwrap_or_default()
    }

    pub fn word(&self, address: u64) -> Option<u64> {
        self.after(address).first_chunk().copied().map(u64::from_ne_bytes)
    }

    /// The address of each copy of `text`.
    pub fn find<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = u64> + 'a {
        self.0
            .iter()
            .flat_map(move |(start, it)| it.find_iter(text).map(move |at| start + at as u64))
    }

    /// Each word after its address, with the word that follows it.
    fn pairs(&self) -> impl Iterator<Item = (u64, [u64; 2])> {
        self.0.iter().flat_map(|(start, bytes)| {
            let pairs = bytes.as_chunks().0.array_windows().map(|it| it.map(u64::from_ne_bytes));
            (*start..).step_by(8).zip(pairs)
        })
    }
}

/// A string that ends in one of the [`Texts`].
#[derive(Serialize, Deserialize)]
struct Length {
    /// Where its length is.
    address: u64,
    /// How many bytes it has before that text.
    folder: u64,
}

#[derive(Default, Serialize, Deserialize)]
struct Copies {
    addresses: Vec<u64>,
    lengths: Vec<Length>,
}

/// All that must change for another source.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Places {
    copies: [Copies; 3],
    /// The words that point to the end of the text.
    ends: Vec<u64>,
    /// Those that point to where the lexer goes on.
    positions: Vec<u64>,
    /// The table of the source's lines and its size, if clang has asked for a line's number.
    lines: Option<(u64, usize)>,
    /// LLVM's table of the strings in metadata, if it has any of the texts.
    metadata: Option<StringTable>,
}

impl Places {
    /// clang has read the first `read` bytes of `placeholder`, which ends in [`spare_lines`].
    pub fn find(
        image: &ProcessImage,
        texts: Texts,
        placeholder: &[u8],
        read: usize,
    ) -> io::Result<Self> {
        let (memory, mut this, size) =
            (Memory(image.memory()?), Self::default(), placeholder.len());
        let lines = line_table(placeholder);
        if memory.find(&lines[lines.len() - 16..]).next().is_some() {
            let [address] = memory.find(&lines).collect::<Vec<_>>()[..] else {
                return Err(io::ErrorKind::Unsupported.into());
            };
            this.lines = Some((address, lines.len()));
        }
        let mut interned = Vec::new();
        for (index, (copies, text)) in this.copies.iter_mut().zip(texts).enumerate() {
            copies.addresses = memory.find(text).collect();
            for &address in &copies.addresses {
                let found = length_before(&memory, address, text, image.source);
                let Some((start, header)) = found else { continue };
                copies.lengths.push(Length { address: header, folder: address - start });
                let folder = memory.after(start)[..(address - start) as usize].to_vec();
                let is_metadata = string_table::is_metadata(&memory, header, start);
                interned.extend(is_metadata.then_some(string_table::Entry {
                    address: header,
                    folder,
                    index,
                }));
            }
        }
        let ends = |index: usize| -> HashSet<u64> {
            this.copies[index].addresses.iter().map(|at| at + texts[index].len() as u64).collect()
        };
        // Every checksum has the same length.
        let ends = [ends(0), ends(1)];
        let shortest = texts[0].len().min(texts[1].len()) as u64;
        for (address, [word, next]) in memory.pairs() {
            if word == image.source + size as u64 {
                this.ends.push(address);
            } else if word == image.source + read as u64 {
                this.positions.push(address);
            } else if next.wrapping_sub(shortest) <= LONGEST_FOLDER
                && let Some(index) =
                    ends.iter().position(|it| it.contains(&word.wrapping_add(next)))
                && let Some(folder) = next.checked_sub(texts[index].len() as u64)
            {
                this.copies[index].lengths.push(Length { address: address + 8, folder });
            }
        }
        if !interned.is_empty() {
            let table = StringTable::find(&memory, interned, texts);
            this.metadata = Some(table.ok_or(io::ErrorKind::Unsupported)?);
        }
        let is_whole = this.ends.len() > 1 && !this.positions.is_empty();
        if is_whole { Ok(this) } else { Err(io::ErrorKind::Unsupported.into()) }
    }

    /// Whether clang has worked out a line or the name of the source for any purpose.
    pub fn has_lines(&self) -> bool {
        self.lines.is_some()
    }

    /// What turns the placeholder into `source`, of which clang is to skip `read` bytes. None of the
    /// `texts` may be longer than the placeholder's.
    pub fn patches(
        &self,
        image: &ProcessImage,
        texts: Texts,
        source: &[u8],
        read: usize,
    ) -> io::Result<Vec<Patch>> {
        let word = |address: &u64, value: u64| (*address, value.to_ne_bytes().to_vec());
        let mut patches = vec![(image.source, source.to_vec())];
        patches.extend(self.ends.iter().map(|at| word(at, image.source + source.len() as u64)));
        patches.extend(self.positions.iter().map(|at| word(at, image.source + read as u64)));
        for (index, (copies, text)) in self.copies.iter().zip(texts).enumerate() {
            // A checksum fills its place, and what follows is not its own.
            let ended = if index == CHECKSUM { text.to_vec() } else { [text, b"\0"].concat() };
            patches.extend(copies.addresses.iter().map(|at| (*at, ended.clone())));
            let length = |it: &Length| word(&it.address, it.folder + text.len() as u64);
            patches.extend(copies.lengths.iter().map(length));
        }
        if let Some((address, room)) = self.lines {
            let table = Some(line_table(source)).filter(|table| table.len() <= room);
            patches.push((address, table.ok_or(io::ErrorKind::FileTooLarge)?));
        }
        patches.extend(self.metadata.as_ref().map(|it| it.rehashed(image, texts)).transpose()?);
        Ok(patches)
    }
}

/// Lines that leave room for a source's in a table of lines, and give that an end like no other.
pub(super) fn spare_lines() -> String {
    format!("{}{:1013}\n{:7}\n{:389}\n", "\n".repeat(1 << 15), "", "", "")
}

/// clang's table of the lines of `text`: their number, then where each starts.
fn line_table(text: &[u8]) -> Vec<u8> {
    let ends =
        memchr::memchr2_iter(b'\n', b'\r', text).filter(|at| !text[*at..].starts_with(b"\r\n"));
    let starts: Vec<_> = [0].into_iter().chain(ends.map(|at| at + 1)).collect();
    [starts.len()].iter().chain(&starts).flat_map(|number| (*number as u32).to_ne_bytes()).collect()
}

/// If the string that ends in `text` at `address` follows its length: the addresses of the two. It is
/// then the key of a hash table's entry, which the table points to, or the name of the buffer that
/// holds `source`. Any other word of that value is there by chance.
fn length_before(memory: &Memory, address: u64, text: &[u8], source: u64) -> Option<(u64, u64)> {
    const LARGEST_VALUE: u64 = 32;
    const BUFFER_WORDS: u64 = 8;
    let is_name = |at: &u64| memory.after(*at).first().is_some_and(|byte| *byte != 0);
    let earliest = (address - LONGEST_FOLDER..address).rev().take_while(is_name).last();
    let starts = (earliest.unwrap_or(address).next_multiple_of(8)..=address).step_by(8);
    let mut places = starts.flat_map(|start| {
        (8..=8 + LARGEST_VALUE).step_by(8).map(move |distance| (start, start - distance))
    });
    places.find(|&(start, length)| {
        let is_buffers =
            || (1..=BUFFER_WORDS).any(|back| memory.word(length - 8 * back) == Some(source));
        memory.word(length) == Some(address + text.len() as u64 - start)
            && (start == length + 8 && is_buffers()
                || memory.find(&length.to_ne_bytes()).next().is_some())
    })
}
