//! Finds the one thing known to differ when a backend starts from bitcode: numbered names.
//!
//! LLVM tells globals of one name apart with a counter that runs through the whole compile, as in
//! `.str.1`. Bitcode does not hold the counter. A second `str`, which the optimiser makes when it
//! turns `printf` into `puts`, is therefore `str.430` in a plain compile and `str.1` in a split one.

use bstr::ByteSlice;
use foldhash::HashSet;
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

/// Whether every numbered name in `object` is one that a plain compile gives too. `None` is for
/// an object that cannot be read.
pub(super) fn is_unaffected(object: &[u8], globals: &HashSet<&[u8]>) -> Option<bool> {
    let file = object::File::parse(object).ok()?;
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
    let names: HashSet<_> = symbols.chain(sections).collect();
    let is_in_object = |name| names.contains(&(name, false)) || names.contains(&(name, true));
    Some(names.iter().all(|&(name, is_private)| {
        globals.contains(name) || !is_numbered(name) || {
            // One last number may come from a count that starts afresh, if there was no other
            // global of that name for it to tell apart.
            let (stem, number) = name.rsplit_once_str(".").unwrap_or_default();
            let is_field = !is_private && globals.contains(stem) && !is_in_object(stem);
            let is_copy = stem.ends_with(b".cold") || stem.ends_with(b".specialized");
            number.iter().all(u8::is_ascii_digit)
                && !is_numbered(stem)
                && (is_field || is_copy && !globals.contains(stem))
        }
    }))
}

fn is_numbered(name: &[u8]) -> bool {
    name.windows(2).any(|pair| pair[0] == b'.' && pair[1].is_ascii_digit())
}
