//! Renames the paths in a depfile. Compilers wrap its lines by length, so it is laid out afresh.

use bstr::ByteSlice;

use super::shift::Move;
use crate::job::Tool;

/// The depfile that `tool` would write after `shift`, unless `text` is not laid out as expected.
pub(super) fn translate(text: &[u8], tool: Tool, shift: &Move) -> Option<Vec<u8>> {
    let mut rule = Rule::parse(text)?;
    // A compiler that wraps in some other way is caught here.
    if rule.render(tool) != text {
        return None;
    }
    let rename = |word: &[u8]| {
        let plain = unescape(word);
        let moved = shift.path(&plain)?;
        Some(if *moved == *plain { word.to_vec() } else { escape(&moved)? })
    };
    for word in rule.targets.iter_mut().chain(&mut rule.files) {
        *word = rename(word)?;
    }
    for line in &mut rule.phony {
        if let Some(target) = line.strip_suffix(b":\n") {
            *line = [&rename(target)?[..], b":\n"].concat();
        }
    }
    Some(rule.render(tool))
}

/// Words are kept escaped.
struct Rule {
    targets: Vec<Vec<u8>>,
    files: Vec<Vec<u8>>,
    /// The lines that `-MP` adds.
    phony: Vec<Vec<u8>>,
}

impl Rule {
    fn parse(text: &[u8]) -> Option<Self> {
        let joined = text.replace(" \\\n", " ");
        let (rule, rest) = joined.split_once_str("\n")?;
        let (targets, files) = rule.split_once_str(": ")?;
        let phony = rest.lines_with_terminator().map(<[u8]>::to_vec).collect();
        Some(Self { targets: words(targets), files: words(files), phony })
    }

    fn render(&self, tool: Tool) -> Vec<u8> {
        let (mut text, mut column) = (Vec::new(), 0);
        let targets = self.targets.iter().map(|word| (word, true));
        for (at, (word, is_target)) in
            targets.chain(self.files.iter().map(|w| (w, false))).enumerate()
        {
            if at == self.targets.len() {
                text.push(b':');
                column += 1;
            }
            // The last column that a word may reach, what breaks the line, and the column that
            // the compiler then believes it is in.
            let (width, (limit, newline, indent)) = match (tool, is_target) {
                (Tool::Gcc, _) => (word.len(), (72, " \\\n ", 1)),
                (_, true) => (word.len(), (73, " \\\n  ", 2)),
                (_, false) => (unescape(word).len(), (72, " \\\n  ", 3)),
            };
            if at > 0 && column + width > limit {
                text.extend(newline.as_bytes());
                column = indent;
            } else if at > 0 {
                text.push(b' ');
                column += 1;
            }
            text.extend(word);
            column += width;
        }
        text.push(b'\n');
        text.extend(self.phony.concat());
        text
    }
}

fn words(text: &[u8]) -> Vec<Vec<u8>> {
    let (mut words, mut word) = (Vec::new(), Vec::new());
    for &byte in text.iter().chain(b" ") {
        if byte != b' ' || word.ends_with(b"\\") {
            word.push(byte);
        } else if !word.is_empty() {
            words.push(std::mem::take(&mut word));
        }
    }
    words
}

fn unescape(word: &[u8]) -> Vec<u8> {
    word.replace("\\ ", " ").replace("\\#", "#").replace("$$", "$")
}

/// `None` for the characters that compilers and their versions escape differently.
fn escape(path: &[u8]) -> Option<Vec<u8>> {
    let plain = path.find_byteset("\\:\t\n").is_none();
    plain.then(|| path.replace(" ", "\\ ").replace("#", "\\#").replace("$", "$$"))
}
