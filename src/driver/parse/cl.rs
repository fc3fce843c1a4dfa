//! The options of `clang-cl`, which start with `/` or `-`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::options::{self, Opt, Shape};
use crate::driver::HandOver;
use crate::driver::compiler::name_parts;

/// Whether a clang that is called as `program` reads `words` as Microsoft's compiler would.
pub(super) fn is_chosen(program: &OsStr, words: &[OsString]) -> bool {
    let mode = words.iter().rev().find_map(|it| it.as_bytes().strip_prefix(b"--driver-mode="));
    let name = || name_parts(Path::new(program)).filter(|part| !part.is_empty()).last();
    mode.map_or_else(|| name() == Some("cl"), |mode| mode == b"cl")
}

/// What `word` is. A path can start like an option, so it matters whether one `exists`.
pub(super) fn recognise(word: &OsStr, exists: impl Fn(&OsStr) -> bool) -> (Opt, Shape) {
    let whole = Shape::Joined(0);
    match word.as_bytes() {
        b"-" => (Opt::Input, whole),
        b"--" => (Opt::EndOfOptions, whole),
        [b'/' | b'-', name @ ..] if let Some(known) = own(name) => known,
        [b'-', ..] => shared(word.as_bytes()),
        _ if exists(word) => (Opt::Input, whole),
        [b'/', ..] => (Opt::Other, whole),
        // The linker looks for a library along its own path.
        _ => (Opt::LinkerInput, whole),
    }
}

/// An option that only this mode has, by its `name` after the first character.
fn own(name: &[u8]) -> Option<(Opt, Shape)> {
    let (alone, after_name) = (Shape::Joined(0), Shape::Joined("/Fo".len()));
    let is_file = |value| Path::new(OsStr::from_bytes(value)).extension().is_some();
    Some(match name {
        b"c" => (Opt::StopAfterAssemble, alone),
        b"E" | b"EP" | b"P" => (Opt::StopAfterPreprocess, alone),
        b"Zs" => (Opt::SyntaxOnly, alone),
        b"link" => (Opt::LinkerInput, Shape::Separate(usize::MAX)),
        b"?" | b"help" | b"HELP" => (Opt::Theirs(HandOver::Query), alone),
        // The driver prints each source's name itself.
        b"showFilenames" => (Opt::Theirs(HandOver::DriverDoesWork), alone),
        b"D" | b"U" | b"I" | b"FI" | b"imsvc" | b"external:I" | b"winsysroot" | b"vctoolsdir"
        | b"winsdkdir" => (Opt::Other, Shape::Separate(1)),
        b"o" | b"Fo:" | b"Fe:" => (Opt::Output, Shape::Separate(1)),
        b"Tc" | b"Tp" => (Opt::Input, Shape::Separate(1)),
        [b'T', b'c' | b'p', ..] => (Opt::Input, after_name),
        [b'F', b'o' | b'e', value @ ..] if is_file(value) && !value.ends_with(b"/") => {
            (Opt::Output, Shape::Joined("/Fo".len() + usize::from(value.starts_with(b":"))))
        }
        _ => (shared(name.strip_prefix(b"clang:")?).0, alone),
    })
}

/// An option of clang's usual mode. Most of its short names mean something else here.
fn shared(word: &[u8]) -> (Opt, Shape) {
    match options::recognise(word) {
        Some(known @ (Opt::Theirs(_) | Opt::Llvm | Opt::SaveTemps, _)) => known,
        Some((Opt::PrintPhases | Opt::PrintBindings, shape)) => {
            (Opt::Theirs(HandOver::Query), shape)
        }
        Some((_, shape)) if word.starts_with(b"-X") => (Opt::Other, shape),
        _ => (Opt::Other, Shape::Joined(0)),
    }
}
