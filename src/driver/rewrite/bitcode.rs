//! Reads the outline of an LLVM bitcode file: the module's own records, and not its blocks.

use std::ops::Range;

use bstr::ByteSlice;
use foldhash::HashSet;

use crate::cache::Digest;

const MODULE_BLOCK: u64 = 8;
const STRING_TABLE_BLOCK: u64 = 23;
/// These two say where in the file the functions are.
const VALUE_TABLE_BLOCK: u64 = 14;
const VALUE_TABLE_OFFSET: u64 = 13;
const ASSEMBLY: u64 = 4;
const SOURCE_NAME: u64 = 16;
const COMDAT: u64 = 12;
/// Variables, functions, aliases and indirect functions.
const GLOBALS: [u64; 4] = [7, 8, 14, 15];

/// How one operand of an abbreviated record is written.
#[derive(Clone, Copy)]
enum Operand {
    Literal(u64),
    Fixed(u64),
    Variable(u64),
    Array,
    Char6,
    Blob,
}

struct Bits<'a> {
    bytes: &'a [u8],
    at: usize,
}

enum Item<'a> {
    Block {
        id: u64,
        width: u64,
        body: &'a [u8],
    },
    /// Its code and operands, and its blob.
    Record(Vec<u64>, &'a [u8]),
}

impl<'a> Bits<'a> {
    fn fixed(&mut self, width: u64) -> Option<u64> {
        (0..width.min(64)).try_fold(0, |value, place| {
            let bit = self.bytes.get(self.at / 8)? >> (self.at % 8) & 1;
            self.at += 1;
            Some(value | u64::from(bit) << place)
        })
    }

    fn variable(&mut self, width: u64) -> Option<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(width.checked_sub(1).filter(|it| *it > 0)? as usize) {
            value |= self.fixed(width - 1)? << shift;
            if self.fixed(1)? == 0 {
                return Some(value);
            }
        }
        None
    }

    /// That many bytes, which lie between word boundaries.
    fn bytes(&mut self, length: u64) -> Option<&'a [u8]> {
        let start = self.at.next_multiple_of(32) / 8;
        let bytes = self.bytes.get(start..)?.get(..length as usize)?;
        self.at = (start + bytes.len()).next_multiple_of(4) * 8;
        Some(bytes)
    }

    fn scalar(&mut self, operand: Operand) -> Option<u64> {
        const CHAR6: &[u8] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
        match operand {
            Operand::Literal(value) => Some(value),
            Operand::Fixed(width) => self.fixed(width),
            Operand::Variable(width) => self.variable(width),
            Operand::Char6 => Some(CHAR6[self.fixed(6)? as usize].into()),
            Operand::Array | Operand::Blob => None,
        }
    }

    fn array(&mut self, element: Operand) -> Option<Vec<u64>> {
        let length = self.variable(6).filter(|length| *length as usize <= self.bytes.len() * 8)?;
        (0..length).map(|_| self.scalar(element)).collect()
    }

    fn operand(&mut self) -> Option<Operand> {
        if self.fixed(1)? == 1 {
            return self.variable(8).map(Operand::Literal);
        }
        match self.fixed(3)? {
            1 => self.variable(5).map(Operand::Fixed),
            2 => self.variable(5).map(Operand::Variable),
            3 => Some(Operand::Array),
            4 => Some(Operand::Char6),
            5 => Some(Operand::Blob),
            _ => None,
        }
    }

    fn record(&mut self, abbreviation: &[Operand]) -> Option<Item<'a>> {
        let (mut values, mut blob, mut operands) = (Vec::new(), &[][..], abbreviation.iter());
        while let Some(operand) = operands.next() {
            match operand {
                Operand::Array => values.extend(self.array(*operands.next()?)?),
                Operand::Blob => blob = self.variable(6).and_then(|length| self.bytes(length))?,
                scalar => values.push(self.scalar(*scalar)?),
            }
        }
        Some(Item::Record(values, blob))
    }
}

/// What a block holds, where each item opens with an id of `width` bits.
fn items(bytes: &[u8], width: u64) -> Option<Vec<Item<'_>>> {
    let (mut bits, mut items, mut abbreviations) = (Bits { bytes, at: 0 }, Vec::new(), Vec::new());
    while let Some(id @ 1..) = bits.fixed(width) {
        match id {
            1 => {
                let (id, width) = (bits.variable(8)?, bits.variable(4)?);
                let words = u32::from_le_bytes(bits.bytes(4)?.try_into().ok()?);
                items.push(Item::Block { id, width, body: bits.bytes(4 * u64::from(words))? });
            }
            2 => {
                let operands = (0..bits.variable(5)?).map(|_| bits.operand());
                abbreviations.push(operands.collect::<Option<Vec<_>>>()?);
            }
            3 => items.push(bits.record(&[
                Operand::Variable(6),
                Operand::Array,
                Operand::Variable(6),
            ])?),
            _ => items.push(bits.record(abbreviations.get(id as usize - 4)?)?),
        }
    }
    Some(items)
}

/// What the first block with the id `wanted` holds.
fn block<'a>(among: &[Item<'a>], wanted: u64) -> Option<Vec<Item<'a>>> {
    among.iter().find_map(|item| match item {
        Item::Block { id, width, body } if *id == wanted => items(body, *width),
        _ => None,
    })
}

/// Whether one of clang's precompiled headers imports no other and holds no time of its sources.
pub(crate) fn is_undated(precompiled: &[u8]) -> Option<bool> {
    const CONTROL_BLOCK: u64 = 15;
    const INPUT_FILES_BLOCK: u64 = 16;
    const IMPORT: u64 = 2;
    const INPUT_FILE: u64 = 1;
    let control = block(&items(precompiled.strip_prefix(b"CPCH")?, 2)?, CONTROL_BLOCK)?;
    let records = |items: Vec<Item>, code| -> Vec<_> {
        let values = |item| if let Item::Record(values, _) = item { Some(values) } else { None };
        items.into_iter().filter_map(values).filter(|it| it.first() == Some(&code)).collect()
    };
    let files = records(block(&control, INPUT_FILES_BLOCK)?, INPUT_FILE);
    // After its code, a file's record has its number, size and time.
    let has_no_time = !files.is_empty() && files.iter().all(|file| file.get(3) == Some(&0));
    Some(has_no_time && records(control, IMPORT).is_empty())
}

pub(crate) struct Module<'a> {
    items: Vec<Item<'a>>,
    strings: &'a [u8],
    /// Whether it has assembly at file scope.
    pub has_assembly: bool,
}

impl<'a> Module<'a> {
    pub fn read(bitcode: &'a [u8]) -> Option<Self> {
        // For Apple's targets there is a wrapper of five words.
        let wrapped = bitcode.strip_prefix(b"\xDE\xC0\x17\x0B").and_then(|rest| rest.get(16..));
        let top = items(wrapped.unwrap_or(bitcode).strip_prefix(b"BC\xC0\xDE")?, 2)?;
        let [Item::Record(_, strings)] = block(&top, STRING_TABLE_BLOCK)?[..] else { return None };
        let items = block(&top, MODULE_BLOCK)?;
        let has_assembly = items
            .iter()
            .any(|it| matches!(it, Item::Record(values, _) if values.first() == Some(&ASSEMBLY)));
        Some(Self { items, strings, has_assembly })
    }

    fn name(&self, record: &[u64]) -> Option<&'a [u8]> {
        let [code, start, length, ..] = *record else { return None };
        let place: Range<usize> = start as usize..start.saturating_add(length) as usize;
        self.strings.get(place).filter(|_| code == COMDAT || GLOBALS.contains(&code))
    }

    /// Whether any of its metadata holds an offset among all the bytes that the preprocessor read.
    pub fn has_source_offsets(&self) -> bool {
        const KIND_BLOCK: u64 = 22;
        let is_it = |item: &Item| {
            let name = b"srcloc".map(u64::from);
            matches!(item, Item::Record(values, _) if values.get(2..) == Some(&name))
        };
        block(&self.items, KIND_BLOCK).is_none_or(|kinds| kinds.iter().any(is_it))
    }

    /// The names of its functions and variables.
    pub fn globals(&self) -> HashSet<&'a [u8]> {
        let name = |item: &Item| match item {
            Item::Record(values, _) if values.first() != Some(&COMDAT) => self.name(values),
            _ => None,
        };
        self.items.iter().filter_map(name).collect()
    }

    /// A digest of all that a backend works from. That leaves out the folder of the source, which
    /// no prefix map changes here and which reaches no object: a file symbol has only the name.
    pub fn digest(&self) -> Digest {
        let mut hasher = blake3::Hasher::new();
        let mut add = |kind: u8, bytes: &[u8]| {
            _ = hasher.update(&[kind]).update(&bytes.len().to_le_bytes()).update(bytes)
        };
        for item in &self.items {
            match item {
                Item::Block { id: VALUE_TABLE_BLOCK, .. } => {}
                Item::Block { id, body, .. } => add(*id as u8, body),
                Item::Record(values, _) => match &values[..] {
                    [VALUE_TABLE_OFFSET, ..] => {}
                    [SOURCE_NAME, path @ ..] => {
                        let path: Vec<_> = path.iter().map(|byte| *byte as u8).collect();
                        add(u8::MAX, path.rsplit_str("/").next().unwrap_or_default());
                    }
                    _ => {
                        add(
                            u8::MAX - 1,
                            &values.iter().flat_map(|it| it.to_le_bytes()).collect::<Vec<_>>(),
                        );
                        add(u8::MAX - 2, self.name(values).unwrap_or_default());
                    }
                },
            }
        }
        Digest(hasher.finalize().into())
    }
}
