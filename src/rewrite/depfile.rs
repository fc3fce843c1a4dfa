//! Puts together the depfile of a plain compile from those of a shared header and of its user.

use bstr::ByteSlice;
use foldhash::HashSet;

/// clang's limit on the length of a line.
const COLUMNS: usize = 75;

/// One rule as clang writes it.
#[derive(Clone, Debug)]
pub(super) struct Rule {
    /// The targets and the colon, as written.
    head: Vec<u8>,
    pub files: Vec<Vec<u8>>,
    /// What comes before the empty rule of each header, if there are such rules.
    phony: Option<&'static [u8]>,
}

/// A name as a depfile has it.
fn without_leading_dots(mut name: &[u8]) -> &[u8] {
    while let Some(rest) = name.strip_prefix(b"./") {
        name = &rest[rest.iter().take_while(|byte| **byte == b'/').count()..];
    }
    name
}

impl Rule {
    /// Reads a depfile, provided that writing it again gives the very same bytes. That shows that
    /// this compiler escapes and wraps names as [`Self::write`] does.
    pub fn read(text: &[u8]) -> Option<Self> {
        let (head, rest) = text.split_at(text.find(": ")? + 1);
        let (mut files, mut name, mut bytes) = (Vec::new(), Vec::new(), rest.iter().copied());
        loop {
            let (byte, escaped) = match bytes.next()? {
                b'\\' | b'$' => (bytes.next()?, true),
                byte => (byte, false),
            };
            match (byte, escaped) {
                (b'\n', true) => {}
                (b' ' | b'\n', false) => {
                    files.extend((!name.is_empty()).then(|| std::mem::take(&mut name)));
                    if byte == b'\n' {
                        break;
                    }
                }
                _ => name.push(byte),
            }
        }
        let phony = bytes.next().map(|byte| if byte == b'\n' { &b"\n"[..] } else { b"" });
        Some(Self { head: head.to_vec(), files, phony }).filter(|rule| rule.write() == text)
    }

    /// Turns the rule of a source that was compiled with a precompiled header into that of the
    /// plain compile. clang lists the header's own files, which `is_precompiled` knows, in another
    /// order and spelling than `opening` has them.
    pub fn replace_opening(
        &mut self,
        source: &[u8],
        opening: &[Vec<u8>],
        is_precompiled: impl Fn(&[u8]) -> bool,
    ) {
        let source = without_leading_dots(source).to_vec();
        let body = self.files.iter().filter(|file| !is_precompiled(file));
        let mut seen = HashSet::default();
        let files = [&source].into_iter().chain(opening).chain(body);
        self.files = files.filter(|file| seen.insert(*file)).cloned().collect();
    }

    pub fn write(&self) -> Vec<u8> {
        let escape = |name: &[u8]| name.replace(" ", "\\ ").replace("#", "\\#").replace("$", "$$");
        let mut text = self.head.clone();
        let mut column = text.len() - text.rfind_byte(b'\n').map_or(0, |at| at + 1);
        for name in &self.files {
            if column + name.len() + 3 > COLUMNS {
                text.extend(b" \\\n ");
                column = 2;
            }
            text.push(b' ');
            text.extend(escape(name));
            column += name.len() + 1;
        }
        text.push(b'\n');
        if let Some(before) = self.phony {
            let rules =
                self.files.iter().skip(1).map(|name| [before, &escape(name), b":\n"].concat());
            text.extend(rules.flatten());
        }
        text
    }
}
