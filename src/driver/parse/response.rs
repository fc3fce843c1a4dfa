//! Response files and clang's configuration files, and the quoting that they share.

use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use bstr::ByteSlice;

use crate::driver::HandOver;

/// How deep response files may nest. A file that names itself stops here.
const MAX_DEPTH: usize = 64;
/// How many may be read for one command. gcc gives up at the next.
const MAX_FILES: usize = 1999;
/// How many bytes they may hold in all.
const MAX_BYTES: u64 = 64 << 20;

/// Splits `text` into words: white space separates, quotes group, and a backslash escapes.
///
/// `None` is for text that clang, older gcc and newer gcc would not all split alike. They differ on
/// most backslashes in quotes, on one before a line break, and on what counts as white space.
pub fn split(text: &[u8]) -> Option<Vec<OsString>> {
    let mut words = Vec::new();
    let mut word = Vec::new();
    let (mut started, mut quote) = (false, None);
    let mut bytes = text.iter();
    while let Some(&byte) = bytes.next() {
        match (byte, quote) {
            (b'\\', _) => match (*bytes.next()?, quote) {
                (0 | b'\n' | b'\r', _) => return None,
                (next, None) | (next @ (b'"' | b'\\' | b'$' | b'`'), Some(b'"')) => word.push(next),
                _ => return None,
            },
            (0, _) | (b'\x0b' | b'\x0c', None) => return None,
            (b'"' | b'\'', None) => quote = Some(byte),
            (_, Some(open)) if byte == open => quote = None,
            (b' ' | b'\t' | b'\n' | b'\r', None) => {
                if std::mem::take(&mut started) {
                    // A copy of the exact size, so that `word` keeps its buffer.
                    words.push(OsString::from_vec(word.clone()));
                    word.clear();
                }
                continue;
            }
            _ => {
                let is_plain = |byte: &&u8| !matches!(**byte, 0..=b' ' | b'"' | b'\'' | b'\\');
                let (plain, rest) =
                    bytes.as_slice().split_at(bytes.clone().take_while(is_plain).count());
                word.push(byte);
                word.extend_from_slice(plain);
                bytes = rest.iter();
            }
        }
        started = true;
    }
    words.extend(started.then(|| OsString::from_vec(word)));
    quote.is_none().then_some(words)
}

/// Replaces each `@file` by its words. One that cannot be read stays, as it does in the compilers.
/// Only clang skips a byte-order mark.
pub fn expand(words: &[OsString], cwd: &Path, skip_mark: bool) -> Result<Vec<OsString>, HandOver> {
    let mut reader = Reader::new(skip_mark, false);
    words.iter().try_for_each(|word| reader.word(word.clone(), cwd, 0))?;
    Ok(reader.words)
}

/// The words of a configuration file, which has comments and names other files relative to itself.
pub fn configuration(path: &Path) -> Result<Vec<OsString>, HandOver> {
    let mut reader = Reader::new(true, true);
    reader.word(OsString::from_iter([OsStr::new("@"), path.as_os_str()]), Path::new(""), 0)?;
    Ok(reader.words)
}

struct Reader {
    words: Vec<OsString>,
    skip_mark: bool,
    configuration: bool,
    files_left: usize,
    bytes_left: u64,
}

impl Reader {
    fn new(skip_mark: bool, configuration: bool) -> Self {
        let words = Vec::new();
        Self { words, skip_mark, configuration, files_left: MAX_FILES, bytes_left: MAX_BYTES }
    }

    fn word(&mut self, word: OsString, folder: &Path, depth: usize) -> Result<(), HandOver> {
        let path = word.as_bytes().strip_prefix(b"@").map(|at| folder.join(OsStr::from_bytes(at)));
        let Some((text, path)) = path.and_then(|path| Some((self.read(&path)?, path))) else {
            self.words.push(word);
            return Ok(());
        };
        let mut text = text?;
        let is_utf_16 = text.starts_with(b"\xff\xfe") || text.starts_with(b"\xfe\xff");
        if depth == MAX_DEPTH || is_utf_16 {
            return Err(HandOver::UnreadableArguments);
        }
        if self.skip_mark && text.starts_with("\u{feff}".as_bytes()) {
            text.drain(.."\u{feff}".len());
        }
        let mut folder = folder;
        if self.configuration {
            let code = text.lines().filter(|line| !line.trim_ascii_start().starts_with(b"#"));
            text = bstr::join("\n", code).replace(b"\\\n", b"");
            folder = path.parent().unwrap_or(folder);
        }
        // gcc keeps an empty word, and clang drops it.
        let words = split(&text).filter(|words| words.iter().all(|word| !word.is_empty()));
        words
            .ok_or(HandOver::UnreadableArguments)?
            .into_iter()
            .try_for_each(|word| self.word(word, folder, depth + 1))
    }

    fn read(&mut self, path: &Path) -> Option<Result<Vec<u8>, HandOver>> {
        let about = path.metadata().ok().filter(|about| !about.is_dir())?;
        if !about.is_file() {
            return Some(Err(HandOver::InputIsAStream));
        }
        if self.files_left == 0 || about.len() > self.bytes_left {
            return Some(Err(HandOver::UnreadableArguments));
        }
        self.files_left -= 1;
        self.bytes_left -= about.len();
        let mut text = Vec::new();
        std::fs::File::open(path).ok()?.take(about.len()).read_to_end(&mut text).ok()?;
        Some(Ok(text))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn quotes_group_and_backslashes_escape() {
        assert_eq!(
            split(b"a\\ b 'c \"d' \"\" e\"f g\"\r\n").unwrap(),
            ["a b", "c \"d", "", "ef g"]
        );
    }

    #[test]
    fn files_that_name_each_other_are_refused() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("a"), "@a @a").unwrap();
        let expanded = expand(&["@a".into()], folder.path(), true);
        assert_eq!(expanded, Err(HandOver::UnreadableArguments));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(500))]

        #[test]
        fn any_text_splits_into_no_more_than_itself(text in "[a\"'\\\\ \r\n@]{0,24}") {
            let bytes: usize = split(text.as_bytes()).iter().flatten().map(|word| word.len()).sum();
            prop_assert!(bytes <= text.len());
        }
    }
}
