//! The rule for make that clang writes, read so that it can be changed and laid out again just
//! as clang would.

use bstr::ByteSlice;

#[derive(Clone, Debug)]
pub(crate) struct Rule {
    /// As written, since `-MT` escapes nothing.
    pub targets: Vec<Vec<u8>>,
    /// Unescaped.
    pub files: Vec<Vec<u8>>,
    /// The empty rules of `-MP`, if there are any.
    pub phony: Option<Phony>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Phony {
    /// Whether a blank line comes before each.
    spaced: bool,
    /// The index of the one file that gets none.
    pub source: usize,
}

pub(super) fn unescape(word: &[u8]) -> Vec<u8> {
    word.replace("\\ ", " ").replace("\\#", "#").replace("$$", "$")
}

pub(super) fn escape(path: &[u8]) -> Vec<u8> {
    path.replace(" ", "\\ ").replace("#", "\\#").replace("$", "$$")
}

pub(super) fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut escaped = false;
    let is_gap = move |byte: &u8| !std::mem::replace(&mut escaped, *byte == b'\\') && *byte == b' ';
    text.split(is_gap).filter(|word| !word.is_empty())
}

impl Rule {
    /// Reads what clang wrote, provided that writing it again gives the very same bytes. That shows
    /// that this compiler escapes and wraps names as [`Self::write`] does.
    pub fn read(text: &[u8]) -> Option<Self> {
        let joined = text.replace(" \\\n", " ");
        let (rule, rest) = joined.split_once_str("\n")?;
        let (targets, files) = rule.split_once_str(": ")?;
        let ruled = rest.lines().filter_map(|line| line.strip_suffix(b":"));
        let source = words(files).zip(ruled).take_while(|(file, ruled)| file == ruled).count();
        let rule = Self {
            targets: words(targets).map(<[u8]>::to_vec).collect(),
            files: words(files).map(unescape).collect(),
            phony: rest.first().map(|first| Phony { spaced: *first == b'\n', source }),
        };
        (rule.write() == text).then_some(rule)
    }

    pub fn write(&self) -> Vec<u8> {
        let mut lines = Lines { text: Vec::new(), column: 0 };
        for target in &self.targets {
            lines.push(target, target.len(), TARGETS);
        }
        lines.text.push(b':');
        lines.column += 1;
        let escaped: Vec<_> = self.files.iter().map(|file| escape(file)).collect();
        for (file, word) in self.files.iter().zip(&escaped) {
            // clang measures a name before it escapes it.
            lines.push(word, file.len(), FILES);
        }
        let mut text = lines.text;
        text.push(b'\n');
        if let Some(Phony { spaced, source }) = self.phony {
            let before: &[u8] = if spaced { b"\n" } else { b"" };
            let headers = escaped.iter().enumerate().filter(|(at, _)| *at != source);
            text.extend(headers.flat_map(|(_, word)| [before, word, b":\n"].concat()));
        }
        text
    }
}

struct Wrap {
    /// The last column that a word may reach.
    limit: usize,
    /// The column that the compiler believes it is in on a new line.
    indent: usize,
}

const TARGETS: Wrap = Wrap { limit: 73, indent: 2 };
const FILES: Wrap = Wrap { limit: 72, indent: 3 };

struct Lines {
    text: Vec<u8>,
    column: usize,
}

impl Lines {
    fn push(&mut self, word: &[u8], width: usize, wrap: Wrap) {
        let is_first = self.text.is_empty();
        if !is_first && self.column + width > wrap.limit {
            self.text.extend(b" \\\n  ");
            self.column = wrap.indent;
        } else if !is_first {
            self.text.push(b' ');
            self.column += 1;
        }
        self.text.extend(word);
        self.column += width;
    }
}
