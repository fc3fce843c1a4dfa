//! Splits a command into words, if it is simple commands joined by `&&` and the shell would expand
//! nothing in it. Only listed syntax is taken.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

fn is_plain(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"_-+./,:=@%".contains(&byte)
}

/// Takes one word from the start of `text`.
fn word(text: &mut &[u8]) -> Option<Vec<u8>> {
    let mut word = Vec::new();
    loop {
        match *text {
            [] | [b' ' | b'\t' | b'&', ..] => return Some(word),
            [byte, rest @ ..] if is_plain(*byte) => {
                word.push(*byte);
                *text = rest;
            }
            [b'\\', byte, rest @ ..] if *byte != b'\n' => {
                word.push(*byte);
                *text = rest;
            }
            [b'\'', rest @ ..] => {
                let end = rest.iter().position(|&byte| byte == b'\'')?;
                word.extend(&rest[..end]);
                *text = &rest[end + 1..];
            }
            [b'"', rest @ ..] => *text = double_quoted(rest, &mut word)?,
            _ => return None,
        }
    }
}

/// Returns what follows the closing quote.
fn double_quoted<'t>(mut text: &'t [u8], word: &mut Vec<u8>) -> Option<&'t [u8]> {
    loop {
        match text {
            [b'"', rest @ ..] => return Some(rest),
            [] | [b'$' | b'`', ..] | [b'\\', b'\n', ..] => return None,
            [b'\\', byte @ (b'"' | b'\\' | b'$' | b'`'), rest @ ..] | [byte, rest @ ..] => {
                word.push(*byte);
                text = rest;
            }
        }
    }
}

/// The words of each command. None is empty, and none starts by setting a variable.
pub(crate) fn split(mut text: &[u8]) -> Option<Vec<Vec<OsString>>> {
    if text.contains(&0) {
        return None;
    }
    let (mut commands, mut words) = (Vec::new(), Vec::new());
    loop {
        match text {
            [b' ' | b'\t', rest @ ..] => text = rest,
            [] | [b'&', b'&', ..] if !words.is_empty() => {
                commands.push(std::mem::take(&mut words));
                let Some(rest) = text.get(2..) else { return Some(commands) };
                text = rest;
            }
            [] | [b'&', ..] => return None,
            _ => {
                let word =
                    word(&mut text).filter(|word| !words.is_empty() || !word.contains(&b'='));
                words.push(OsString::from_vec(word?));
            }
        }
    }
}
