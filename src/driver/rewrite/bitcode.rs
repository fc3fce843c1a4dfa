//! Reads an LLVM bitcode file as far as the module's own records, and not into its blocks.

use std::ops::Range;

use foldhash::HashSet;

use crate::cache::Digest;
use crate::driver::bitstream::{Item, block, items};
use crate::model::paths::base_name;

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
                        add(u8::MAX, base_name(&path));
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
