//! Reads the preprocessor's output for some headers, for what a precompiled header would lose.

use bstr::ByteSlice;

use super::Refusal;
use super::scan::words;

/// The name that the headers are included from. It shows up wherever they use `__BASE_FILE__`.
pub(super) const INCLUDER: &str = ".braid-opening";
/// Goes after the includes. A precompiled header that is not validated restarts the count.
pub(super) const LAST_LINE: &str =
    "#pragma clang diagnostic ignored \"-Weverything\"\n__COUNTER__\n";

/// What the output shows of headers that can be precompiled.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Preprocessed {
    /// The files, as clang spells them, with repeats.
    pub files: Vec<Vec<u8>>,
    /// Whether a header that is not the system's may declare a private field.
    pub has_private_fields: bool,
    /// Whether code may ask for the name of its own file after preprocessing.
    pub asks_for_file_names: bool,
}

/// A file's name in a line marker or in a list of includes, without clang's escapes.
pub(super) fn unescape(mut text: &[u8]) -> Vec<u8> {
    let mut name = Vec::with_capacity(text.len());
    loop {
        let (byte, rest) = match text {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', rest @ ..] => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), rest)
            }
            [b'\\', byte, rest @ ..] | [byte, rest @ ..] => (*byte, rest),
            [] => return name,
        };
        name.push(byte);
        text = rest;
    }
}

/// The pragmas whose effect has not been undone yet.
#[derive(Default, PartialEq, Eq)]
struct Open {
    pushed: [i64; 4],
    packs: bool,
}

impl Open {
    fn apply(&mut self, pragma: &[u8]) -> Result<(), Refusal> {
        let words: Vec<_> = words(pragma).collect();
        let (stack, rest) = match &words[..] {
            [b"GCC" | b"clang", b"diagnostic", rest @ ..] => (0, rest),
            [b"GCC", b"visibility", rest @ ..] => (1, rest),
            [b"clang", b"attribute", rest @ ..] => (2, rest),
            [b"pack", rest @ ..] => (3, rest),
            // The first cannot reach past its file, and the second does nothing.
            [b"clang", b"assume_nonnull", ..] | [b"mark", ..] => return Ok(()),
            _ => return Err(Refusal::Pragma(pragma.trim_ascii().to_str_lossy().into_owned())),
        };
        match rest.iter().take(2).find(|word| matches!(**word, b"push" | b"pop")) {
            Some(word) => self.pushed[stack] += if *word == b"push" { 1 } else { -1 },
            None if stack == 3 && self.pushed[3] == 0 => self.packs = !rest.is_empty(),
            None => {}
        }
        Ok(())
    }
}

impl Preprocessed {
    pub fn read(text: &[u8]) -> Result<Self, Refusal> {
        let (mut found, mut open) = (Self::default(), Open::default());
        let (mut in_system_header, mut includer_markers) = (false, 0);
        for line in text.lines() {
            if let Some(pragma) = line.trim_ascii_start().strip_prefix(b"#pragma") {
                open.apply(pragma)?;
            } else if let Some((name, flags)) = marker(line) {
                in_system_header = flags.contains(&b'3');
                if name.ends_with_str(INCLUDER) {
                    includer_markers += 1;
                } else if !name.starts_with(b"<") {
                    found.files.push(unescape(name));
                }
            } else if !in_system_header && !found.has_private_fields {
                found.has_private_fields = words(line).any(|it| it == b"private" || it == b"class");
            }
        }
        // clang keeps its tables of type tags and of sections in memory only.
        let lost = ["type_tag_for_datatype", "section(\"", "section__(\"", "section (\""];
        if let Some(attribute) = lost.into_iter().find(|it| text.contains_str(it)) {
            return Err(Refusal::Uses(attribute.trim_end_matches(['"', '(', '_', ' '])));
        }
        found.asks_for_file_names =
            text.contains_str("__builtin_FILE") || text.contains_str("__builtin_source_location");
        if text.find_iter(INCLUDER).count() != includer_markers {
            Err(Refusal::Uses("__BASE_FILE__"))
        } else if !text.trim_ascii_end().ends_with(b"\n0") {
            Err(Refusal::Uses("__COUNTER__"))
        } else if open != Open::default() {
            Err(Refusal::OpenPragma)
        } else {
            Ok(found)
        }
    }
}

/// The name and the flags of a line such as `# 1 "a.h" 1 3`.
fn marker(line: &[u8]) -> Option<(&[u8], &[u8])> {
    line.strip_prefix(b"# ")?.split_once_str("\"")?.1.rsplit_once_str("\"")
}
