//! Paths and values as a manifest writes them, and the escapes in them.

use bstr::ByteSlice;

/// A path or value as it is written, with escapes that are known to be well formed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Written<'t> {
    pub text: &'t [u8],
    pub has_escapes: bool,
}

pub(super) enum Piece<'t> {
    Text(&'t [u8]),
    Variable(&'t [u8]),
}

impl<'t> Written<'t> {
    /// The text, if it stands for itself.
    pub fn literal(self) -> Option<&'t [u8]> {
        (!self.has_escapes).then_some(self.text)
    }

    pub fn pieces(self) -> impl Iterator<Item = Piece<'t>> {
        let mut rest = self.text;
        let next = move || {
            let (piece, length) = match rest.find_byte(b'$').unwrap_or(rest.len()) {
                0 => escape(rest)?,
                length => (Piece::Text(&rest[..length]), length),
            };
            rest = &rest[length..];
            Some(piece)
        };
        std::iter::from_fn(next).filter(|piece| !matches!(piece, Piece::Text(b"")))
    }
}

pub(super) fn run(text: &[u8], belongs: impl Fn(u8) -> bool) -> usize {
    text.iter().position(|&byte| !belongs(byte)).unwrap_or(text.len())
}

pub(super) fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.')
}

pub(super) fn line_end(text: &[u8]) -> Option<usize> {
    match text {
        [b'\n', ..] => Some(1),
        [b'\r', b'\n', ..] => Some(2),
        _ => None,
    }
}

/// What the escape at the start of `text` stands for, and its length.
pub(super) fn escape(text: &[u8]) -> Option<(Piece<'_>, usize)> {
    let after = text.get(1..)?;
    if let Some(end) = line_end(after) {
        return Some((Piece::Text(b""), 1 + end + run(&after[end..], |byte| byte == b' ')));
    }
    match after {
        [b'$' | b' ' | b':', ..] => Some((Piece::Text(&after[..1]), 2)),
        [b'{', inside @ ..] => {
            let length = run(inside, is_in_name);
            let is_closed = length > 0 && inside.get(length) == Some(&b'}');
            is_closed.then(|| (Piece::Variable(&inside[..length]), length + 3))
        }
        _ => {
            let length = run(after, |byte| byte != b'.' && is_in_name(byte));
            (length > 0).then(|| (Piece::Variable(&after[..length]), length + 1))
        }
    }
}

/// How many bytes of `text` come before the first that `ends` it.
pub(super) fn length_before(text: &[u8], ends: impl Fn(u8) -> bool) -> usize {
    // Whole blocks are tested with no early exit, which is vectorised.
    let is_plain = |block: &&[u8; 16]| !block.iter().fold(false, |any, &byte| any | ends(byte));
    let skipped = 16 * text.as_chunks::<16>().0.iter().take_while(is_plain).count();
    skipped + run(&text[skipped..], |byte| !ends(byte))
}

/// How many bytes at the start of `text` stand for themselves in a path.
pub(super) fn path_run(text: &[u8]) -> usize {
    length_before(text, |byte| b"$ :|\r\n".iter().fold(false, |ends, end| ends | (byte == *end)))
}
