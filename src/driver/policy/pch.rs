//! What the cache needs to know of the contents of clang's precompiled headers.

use crate::driver::bitstream::{Item, block, items};

/// Whether one of clang's precompiled headers imports no other and holds no time of its sources.
pub(super) fn is_undated(precompiled: &[u8]) -> Option<bool> {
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
