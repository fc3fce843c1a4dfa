//! Files and numbers, read as ninja reads them.

use std::fs;
use std::io::{self, Read};

use bstr::ByteSlice;

use crate::frontend::ninja::disk::cause;
use crate::frontend::ninja::limits::MOST_TEXT;
use crate::model::paths::as_path;

/// The number that `text` starts with, or zero, as C's `atoi` has it.
pub(crate) fn leading_number(text: &[u8]) -> i64 {
    let text = text.trim_ascii_start();
    let digits = text.strip_prefix(b"-").or(text.strip_prefix(b"+")).unwrap_or(text);
    let digits = digits.iter().take_while(|byte| byte.is_ascii_digit());
    let size = digits.fold(0i64, |n, digit| n.wrapping_mul(10).wrapping_add((digit - b'0').into()));
    if text.starts_with(b"-") { size.wrapping_neg() } else { size }
}

/// The major and minor number of a version.
pub(super) fn version(text: &[u8]) -> (i64, i64) {
    let mut parts = text.split_str(".").map(leading_number);
    (parts.next().unwrap_or(0), parts.next().unwrap_or(0))
}

/// A file of a manifest, if it has at most `room` bytes.
pub(super) fn read(path: &[u8], room: u64) -> Result<Vec<u8>, String> {
    let too_large = || io::Error::other(format!("over the limit of {} GiB", MOST_TEXT >> 30));
    let read = || {
        let mut file = fs::File::open(as_path(path))?;
        let (about, mut text) = (file.metadata()?, Vec::new());
        if about.len() > room {
            return Err(too_large());
        } else if about.is_file() {
            file.read_to_end(&mut text)?;
            return Ok(text);
        }
        // A device or pipe may have no end. One NUL is enough for the lexer to refuse it.
        while (&mut file).take(1 << 20).read_to_end(&mut text)? > 0 && text.last() != Some(&0) {
            if text.len() as u64 > room {
                return Err(too_large());
            }
        }
        Ok(text)
    };
    read().map_err(|error| format!("loading '{}': {}", path.as_bstr(), cause(error)))
}
