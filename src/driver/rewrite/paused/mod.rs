//! The paused compiler: clang is stopped once it has parsed an opening, and a copy of that process
//! goes on with each source. Nothing is serialised, so its state is that of a plain compile.

mod admission;
mod places;
mod resume;
mod save;
mod string_table;

use md5::{Digest, Md5};

pub(super) use self::admission::admit;
pub(super) use self::resume::resume;
pub(super) use self::save::save;
use crate::driver::flags::Flags;
use crate::model::paths::{bytes_of, split_folder};

/// The placeholder's size, and so a limit on sources. clang maps a file that ends within a page.
const ROOM: usize = (2 << 20) - 7;
/// What the placeholder's names are made of.
const FILLER: &str = "braidZq7";

/// The names of the placeholder and of its depfile.
fn names() -> [String; 2] {
    ["src", "dep"].map(|ending| FILLER.repeat(26) + ending)
}

/// The folder, with its slash, and the name of the source.
fn source_of<'a>(flags: &Flags<'a>) -> (&'a [u8], &'a [u8]) {
    split_folder(bytes_of(flags.job.inputs[0].name()))
}

fn checksum(text: &[u8]) -> String {
    Md5::digest(text).iter().map(|byte| format!("{byte:02x}")).collect()
}
