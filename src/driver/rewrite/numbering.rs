//! Finds the one thing known to differ when a backend starts from bitcode: numbered names.
//!
//! LLVM tells globals of one name apart with a counter that runs through the whole compile, as in
//! `.str.1`. Bitcode does not hold the counter. A second `str`, which the optimiser makes when it
//! turns `printf` into `puts`, is therefore `str.430` in a plain compile and `str.1` in a split one.

use bstr::ByteSlice;
use foldhash::HashSet;
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

/// Whether `source` plainly has two calls of `printf` that will become `puts`.
pub(super) fn is_foreseen(source: &[u8]) -> bool {
    let becomes_puts = |at: &usize| {
        let format = source[at + "printf(\"".len()..].split_str("\"").next().unwrap_or_default();
        let is_other =
            source[..*at].last().is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
        !is_other && format.ends_with(b"\\n") && !format.contains(&b'%')
    };
    source.find_iter("printf(\"").filter(becomes_puts).nth(1).is_some()
}

/// Whether every numbered name in `object` is one that a plain compile gives too. `None` is for
/// files that cannot be read.
pub(super) fn is_unaffected(object: &[u8], bitcode: &[u8]) -> Option<bool> {
    let (file, globals) = (object::File::parse(object).ok()?, globals(bitcode)?);
    let is_elf = file.format() == object::BinaryFormat::Elf;
    let symbols =
        file.symbols().filter(|it| !matches!(it.kind(), SymbolKind::File | SymbolKind::Section));
    let symbols = symbols.filter_map(|symbol| match (symbol.name_bytes().ok()?, is_elf) {
        // These only mark where code and data begin.
        ([b'$', b'x' | b'd', b'.', ..], true) => None,
        ([b'.', b'L', name @ ..], true) | ([b'l' | b'L', b'_', name @ ..], false) => {
            Some((name, true))
        }
        ([b'_', name @ ..], false) | (name, _) => Some((name, false)),
    });
    // A private global may have no symbol, and still a section that is named after it.
    let sections = file
        .sections()
        .filter_map(|it| Some((it.name_bytes().ok()?.split_once_str("..L")?.1, true)));
    Some(symbols.chain(sections).all(|(name, is_private)| is_settled(name, is_private, &globals)))
}

/// Whether each number in `name` comes from the front end, or from a count that starts afresh: of
/// the fields of a variable that is taken apart, or of the copies of a function.
fn is_settled(name: &[u8], is_private: bool, globals: &HashSet<&[u8]>) -> bool {
    globals.contains(name)
        || name.find_iter(".").all(|dot| {
            let digits = name[dot + 1..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            let stem = &name[..dot];
            digits == 0
                || globals.contains(&name[..dot + 1 + digits])
                || !is_private && globals.contains(stem)
                || stem.ends_with(b".cold")
                || stem.ends_with(b".specialized")
        })
}

fn number(bytes: &[u8], at: usize) -> Option<usize> {
    Some(u32::from_le_bytes(bytes.get(at..at + 4)?.try_into().ok()?) as usize)
}

/// The names of the globals, from the table that bitcode carries for linkers.
fn globals(bitcode: &[u8]) -> Option<HashSet<&[u8]>> {
    const STRINGS: usize = 23;
    const SYMBOLS: usize = 25;
    let (strings, table) = (blob(bitcode, STRINGS)?, blob(bitcode, SYMBOLS)?);
    // The header has the place and number of the symbols; a symbol has its name in the IR second.
    let (first, count) = (number(table, 28)?, number(table, 32)?);
    let name = |index: usize| {
        let (at, size) =
            (number(table, first + index * 24 + 8)?, number(table, first + index * 24 + 12)?);
        strings.get(at..at + size)
    };
    (0..count).map(name).collect()
}

/// The data of the outermost block with this number, which must hold one blob and nothing else.
fn blob(bitcode: &[u8], wanted: usize) -> Option<&[u8]> {
    // For Apple's targets there is a wrapper, which says where the bitcode starts.
    let mut at = 4 + if number(bitcode, 0)? == 0x0B17_C0DE { number(bitcode, 8)? } else { 0 };
    while number(bitcode, at)? >> 2 & 0xFF != wanted {
        at += 8 + 4 * number(bitcode, at + 4)?;
    }
    // After 24 bits that say what a blob is comes its size, five bits in six, then padding.
    let block = bitcode.get(at + 8..)?;
    let bits = (number(block, 0)? as u64 | (number(block, 4)? as u64) << 32) >> 24;
    let last = (0..6).find(|chunk| bits >> (6 * chunk) & 0x20 == 0)?;
    block.get((24 + 6 * (last + 1_usize)).div_ceil(32) * 4..)
}
