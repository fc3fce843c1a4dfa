//! Reads what a command says that it read: any tool's depfile, or MSVC's notes.
//!
//! A depfile is split exactly as ninja splits it, since both write the one `.ninja_deps`.

use std::collections::BTreeSet;

use bstr::ByteSlice;

use super::written::length_before;
use crate::frontend::ninja::disk::canonical;
use crate::frontend::ninja::interner::Interner;

/// The names on each side of the colons, each once.
#[derive(Debug, Default)]
pub(crate) struct Depfile {
    pub targets: Interner,
    pub inputs: Interner,
}

#[derive(PartialEq)]
enum Separator {
    WithinLine,
    EndOfLine,
}

fn separates(byte: u8) -> bool {
    b"#$*;<>\\^`|\x7f".iter().fold(byte <= b' ', |any, other| any | (byte == *other))
}

/// Moves the first word of `text` to `word` without its escapes, and takes the separator after it.
fn take_word(text: &mut &[u8], word: &mut Vec<u8>) -> Separator {
    loop {
        let plain = length_before(text, separates);
        word.extend_from_slice(&text[..plain]);
        let slashes = text[plain..].iter().take_while(|&&byte| byte == b'\\').count();
        let after = &text[plain + slashes..];
        // How many backslashes are kept, what follows them, how much that takes, and any gap.
        let (kept, last, taken, gap): (_, &[u8], _, _) = match (slashes, after) {
            (0, [b'$', b'$', ..]) => (0, b"$", 2, None),
            (0, [b'\n', ..]) => (0, b"", 1, Some(Separator::EndOfLine)),
            (1, [b'\r', b'\n', ..]) => (0, b"", 2, Some(Separator::WithinLine)),
            (0, _) | (1, [] | [b'\n' | b'\r' | 0, ..]) => (0, b"", 1, Some(Separator::WithinLine)),
            (_, [] | [b'\n' | b'\r' | 0, ..]) => (slashes, b"", 0, None),
            (_, [b' ', ..]) if slashes % 2 == 1 => (slashes / 2, b" ", 1, None),
            (_, [b' ', ..]) => (slashes, b"", 1, Some(Separator::WithinLine)),
            (_, [b':', b'\n', ..]) => (slashes, b":", 2, Some(Separator::EndOfLine)),
            (_, [b':'] | [b':', b' ' | b'\t' | b'\r' | 0, ..]) => {
                (slashes, b":", 2, Some(Separator::WithinLine))
            }
            (_, [b'#' | b':', ..]) => (slashes - 1, &after[..1], 1, None),
            _ => (slashes, &after[..1], 1, None),
        };
        word.extend(std::iter::repeat_n(b'\\', kept).chain(last.iter().copied()));
        *text = after.get(taken..).unwrap_or_default();
        if let Some(gap) = gap {
            return gap;
        }
    }
}

impl Depfile {
    pub fn parse(mut text: &[u8]) -> Result<Self, &'static str> {
        let (mut depfile, mut word) = (Self::default(), Vec::new());
        depfile.inputs.reserve(text.len() / 32, text.len());
        let (mut has_colon, mut after_colon, mut target_is_input) = (false, false, false);
        while !text.is_empty() {
            word.clear();
            let gap = take_word(&mut text, &mut word);
            let name = word.strip_suffix(b":").unwrap_or(&word);
            match after_colon {
                _ if name.is_empty() => {}
                true if !target_is_input => _ = depfile.inputs.intern(name),
                // `-MP` writes an empty rule for each header.
                _ if depfile.inputs.find(name).is_some() => target_is_input = true,
                true => return Err("inputs may not also have inputs"),
                false => _ = depfile.targets.intern(name),
            }
            if name.len() < word.len() {
                (has_colon, after_colon) = (true, true);
            }
            if gap == Separator::EndOfLine {
                (after_colon, target_is_input) = (false, false);
            }
        }
        if has_colon || depfile.targets.len() == 0 {
            Ok(depfile)
        } else {
            Err("expected ':' in depfile")
        }
    }
}

/// Takes the notes of `/showIncludes`, and the echo of the source's name, out of what a compiler
/// printed. Returns the headers that are not the system's.
pub(crate) fn take_includes(printed: &mut Vec<u8>, prefix: Option<&[u8]>) -> BTreeSet<Vec<u8>> {
    let prefix = prefix.unwrap_or(b"Note: including file: ");
    let text = std::mem::take(printed).replace("\r\n", "\n").replace("\r", "\n");
    let (mut headers, mut has_notes) = (BTreeSet::new(), false);
    for line in text.lines() {
        let lower = line.to_ascii_lowercase();
        let is_source = [".c", ".cc", ".cxx", ".cpp", ".c++"].map(|end| lower.ends_with_str(end));
        let header = line.strip_prefix(prefix).map(|rest| rest.trim_start_with(|c| c == ' '));
        if let Some(header) = header.filter(|header| !header.is_empty()) {
            has_notes = true;
            if !["program files", "microsoft visual studio"].iter().any(|s| lower.contains_str(s)) {
                headers.insert(canonical(header).into_owned());
            }
        } else if has_notes || !is_source.contains(&true) {
            printed.extend(line.iter().chain(b"\n"));
        }
    }
    headers
}
