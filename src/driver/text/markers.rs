//! The line markers in a preprocessor's output.

use bstr::{BString, ByteSlice};

/// The file that a line such as `# 1 "a.h" 2` names, unescaped.
pub(crate) fn marked_file(line: &[u8]) -> Option<BString> {
    let rest =
        line.strip_prefix(b"# ").filter(|rest| rest.first().is_some_and(u8::is_ascii_digit))?;
    let quoted = rest.get(rest.find_byte(b'"')? + 1..rest.rfind_byte(b'"')?)?;
    let (mut name, mut bytes) = (Vec::new(), quoted.iter().copied());
    while let Some(byte) = bytes.next() {
        name.push(match if byte == b'\\' { bytes.next() } else { None } {
            None => byte,
            Some(b'n') => b'\n',
            Some(b't') => b'\t',
            Some(digit @ b'0'..=b'3') => {
                bytes.by_ref().take(2).fold(digit - b'0', |code, next| (code << 3) | (next & 7))
            }
            Some(other) => other,
        });
    }
    Some(name.into())
}
