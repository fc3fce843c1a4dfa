//! The two files in which ninja remembers a build, kept so that either program can follow the
//! other.
//!
//! Each is read with no knowledge of the manifest and no change to the disk, so that this can be
//! done while the manifest is parsed. Each is opened anew for every record, which is one `write`,
//! because a command may run ninja's tools on them in the middle of a build.

mod commands;
mod deps;

use std::io::{self, Write};
use std::path::Path;

pub(crate) use commands::{CommandLog, Entry, RawCommands};
pub(crate) use deps::{DepsLog, RawDeps};

/// Whether a log has so many overwritten records that ninja would compact it.
fn is_bloated(records: usize, distinct: usize, least: usize) -> bool {
    records > least && records > 3 * distinct
}

/// Replaces a log, so that a kill leaves the old one or the new.
fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    let temporary = path.with_added_extension("recompact");
    std::fs::File::create(&temporary)?.write_all(contents)?;
    std::fs::rename(temporary, path)
}

fn open_to_append(path: &Path) -> io::Result<std::fs::File> {
    std::fs::File::options().append(true).create(true).open(path)
}

/// The slot for `index`, in a table that grows as files are named.
fn slot<T>(table: &mut Vec<Option<T>>, index: u32) -> &mut Option<T> {
    if table.len() <= index as usize {
        table.resize_with(index as usize + 1, || None);
    }
    &mut table[index as usize]
}
