//! The difference between two checkouts, applied to paths and to messages.

use std::borrow::Cow;

use bstr::{BString, ByteSlice};

/// The rest of `path`, if it is `root` or lies in it.
pub(super) fn under<'a>(path: &'a [u8], root: &[u8]) -> Option<&'a [u8]> {
    path.strip_prefix(root).filter(|rest| rest.is_empty() || rest.starts_with(b"/"))
}

/// Whether source text holds an absolute path that starts with `root`.
pub(super) fn names(text: &[u8], root: &[u8]) -> bool {
    let continues = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'.';
    text.find_iter(root).any(|at| !text[..at].last().is_some_and(continues))
}

/// The roots that differ: each as it was, and as it is.
pub(super) struct Move(pub Vec<(BString, BString)>);

impl Move {
    pub fn new(from: &[BString], to: &[BString]) -> Self {
        Self(from.iter().cloned().zip(to.iter().cloned()).filter(|(a, b)| a != b).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn reversed(&self) -> Self {
        Self(self.0.iter().cloned().map(|(from, to)| (to, from)).collect())
    }

    /// Both sides of every pair.
    pub fn roots(&self) -> impl Iterator<Item = &BString> {
        self.0.iter().flat_map(|(from, to)| [from, to])
    }

    /// Where `path` is now. `None` for one that stays but starts like a root: a prefix map or
    /// `#pragma once` would treat it differently in the two checkouts.
    pub fn path<'a>(&self, path: &'a [u8]) -> Option<Cow<'a, [u8]>> {
        match self.0.iter().find_map(|(from, to)| Some([&to[..], under(path, from)?].concat())) {
            Some(moved) => Some(moved.into()),
            None => self.roots().all(|root| !path.starts_with(root)).then_some(path.into()),
        }
    }

    /// Diagnostics with their file names moved. `None` if a root shows in any other way.
    pub fn messages(&self, text: &[u8]) -> Option<BString> {
        let (mut moved, mut done, mut name_end) = (Vec::new(), 0, 0);
        for at in text.find_iter("/") {
            let mut pairs =
                self.0.iter().filter(|(from, _)| text[at..].starts_with(from)).peekable();
            if at < name_end || pairs.peek().is_none() {
                continue;
            }
            let (from, to) = pairs.find(|(from, _)| text.get(at + from.len()) == Some(&b'/'))?;
            if !starts_word(&text[..at]) {
                return None;
            }
            moved.extend([&text[done..at], to].concat());
            done = at + from.len();
            name_end = done + text[done..].find_byteset(": \n").unwrap_or(0);
        }
        moved.extend(&text[done..]);
        Some(moved.into())
    }
}

/// Whether what follows `before` starts a word, colour codes aside.
fn starts_word(before: &[u8]) -> bool {
    match before.split_last() {
        None | Some((b' ' | b'\n' | b'\'' | b'"', _)) => true,
        Some((b'm' | b'K', code)) => {
            code.trim_end_with(|c| c.is_ascii_digit() || c == ';').ends_with(b"\x1b[")
        }
        Some(_) => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_roots_move() {
        let shift = Move::new(&["/src".into(), "/same".into()], &["/b/c".into(), "/same".into()]);
        let path = |path: &str| shift.path(path.as_bytes()).map(|p| p.to_str_lossy().into_owned());
        assert_eq!(path("/src/a.c").unwrap(), "/b/c/a.c");
        assert_eq!(path("/usr/src/a.c").unwrap(), "/usr/src/a.c");
        assert_eq!((path("/src2/a.c"), path("/b/c/a.c")), (None, None));

        let moved = shift.messages(b"from /src/src/a.c:1:\n\x1b[1;3m/src/a.h:2").unwrap();
        assert_eq!(moved, "from /b/c/src/a.c:1:\n\x1b[1;3m/b/c/a.h:2");
        assert_eq!(shift.messages(b"/usr/src/a.h:2"), None);
    }
}
