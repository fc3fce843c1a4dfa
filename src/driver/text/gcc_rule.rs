//! The rule for make that gcc writes, read so that its files can be changed and laid out again just
//! as gcc would.

use bstr::{BString, ByteSlice};

use super::depfile::{escape, unescape, words};

/// The last column that a name may reach, less the space before it.
const LIMIT: usize = 72;

pub(crate) struct GccRule {
    /// All up to the colon, as written.
    targets: BString,
    /// Unescaped. The first is the source.
    pub files: Vec<BString>,
    /// Whether each header has an empty rule too.
    is_phony: bool,
}

impl GccRule {
    /// Reads what gcc wrote, provided that writing it again gives the very same bytes. `is_phony` says
    /// whether it had `-MP`, which a rule without headers does not show.
    pub fn read(text: &[u8], is_phony: bool) -> Option<Self> {
        let (targets, rest) = text.split_at(text.find(": ")? + 1);
        let joined = rest.replace(" \\\n", "");
        let files = words(joined.split_once_str("\n")?.0).map(|word| unescape(word).into());
        let rule = Self { targets: targets.into(), files: files.collect(), is_phony };
        (rule.write() == text).then_some(rule)
    }

    pub fn write(&self) -> Vec<u8> {
        let mut text = self.targets.to_vec();
        let mut column = text.rsplit_str("\n").next().map_or(0, <[u8]>::len);
        let escaped: Vec<_> = self.files.iter().map(|file| escape(file)).collect();
        for word in &escaped {
            if column + word.len() > LIMIT {
                text.extend(b" \\\n");
                column = 0;
            }
            text.push(b' ');
            text.extend(word);
            column += word.len() + 1;
        }
        text.push(b'\n');
        for word in escaped.iter().skip(1).filter(|_| self.is_phony) {
            text.extend(word.iter().chain(b":\n"));
        }
        text
    }
}
