//! The escape sequences by which tools colour their messages.

/// The length of the escape sequence that `text` starts with.
fn escape_length(text: &[u8]) -> Option<usize> {
    match text {
        [0x1b, b'[', rest @ ..] => {
            Some(rest.iter().position(u8::is_ascii_alphabetic).map_or(text.len(), |last| last + 3))
        }
        [0x1b, ..] => Some(1),
        _ => None,
    }
}

/// Each character or escape sequence, with whether it takes up room.
pub(crate) fn cells(mut text: &[u8]) -> impl Iterator<Item = (&[u8], bool)> {
    std::iter::from_fn(move || {
        let escape = escape_length(text);
        let cell = text.split_off(..escape.unwrap_or_else(|| bstr::decode_utf8(text).1))?;
        (!cell.is_empty()).then_some((cell, escape.is_none()))
    })
}

/// `line` after the escape sequences at its start.
pub(crate) fn after_escapes(mut line: &[u8]) -> &[u8] {
    while let Some(length) = escape_length(line) {
        line = &line[length..];
    }
    line
}

pub(crate) fn without_escapes(text: &[u8]) -> Vec<u8> {
    cells(text).filter(|(_, is_visible)| *is_visible).flat_map(|(cell, _)| cell).copied().collect()
}
