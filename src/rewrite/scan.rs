//! Cuts C or C++ text into directives and the code between them. It expands nothing.

use bstr::ByteSlice;

/// A line that starts with `#`, with its continuations joined and its comments made spaces.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Directive {
    pub name: String,
    /// What follows the name, trimmed.
    pub rest: Vec<u8>,
    /// The offset just past its line.
    pub end: usize,
    /// Whether the text up to `end` has something that clang may warn of or read otherwise.
    pub after_oddity: bool,
}

/// All the code between two directives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Code {
    /// How many more braces it opens than it closes.
    pub braces: i64,
    /// Its size without comments and spaces.
    pub size: usize,
    /// Whether it has a directive in disguise: `_Pragma` or `%:`.
    pub hides_directive: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Piece {
    Directive(Directive),
    Code(Code),
}

/// The pieces of a text, in order.
pub(super) struct Scanner<'a> {
    text: &'a [u8],
    at: usize,
    line_start: bool,
    odd: bool,
}

pub(super) fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$' || !byte.is_ascii()
}

/// The identifier that `text` starts with.
pub(super) fn first_word(text: &[u8]) -> &[u8] {
    &text[..text.iter().position(|byte| !is_word(*byte)).unwrap_or(text.len())]
}

/// The identifiers and numbers in `text`.
pub(super) fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| !is_word(*byte)).filter(|word| !word.is_empty())
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        let at = if text.starts_with(b"\xEF\xBB\xBF") { 3 } else { 0 };
        Self { text, at, line_start: true, odd: false }
    }

    /// The next byte, after any backslashes that join lines.
    fn peek(&mut self) -> Option<u8> {
        loop {
            let byte = *self.text.get(self.at)?;
            if byte != b'\\' {
                return Some(byte);
            }
            let rest = &self.text[self.at + 1..];
            let blanks = rest.iter().take_while(|byte| b" \t\r".contains(byte)).count();
            if rest.get(blanks) != Some(&b'\n') {
                return Some(byte);
            }
            self.odd |= !matches!(&rest[..blanks], b"" | b"\r");
            self.at += blanks + 2;
        }
    }

    fn take(&mut self) -> Option<u8> {
        let byte = self.peek()?;
        self.at += 1;
        Some(byte)
    }

    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    /// Moves to the next of `bytes`, or to the end.
    fn seek(&mut self, bytes: &[u8]) {
        self.at += self.text[self.at..].find_byteset(bytes).unwrap_or(self.text.len() - self.at);
    }

    /// Skips a comment if the `/` just taken opens one. A line comment's line end is left.
    fn comment(&mut self) -> bool {
        let start = self.at;
        if self.eat(b'/') {
            self.seek(b"\n\\");
            while self.peek().is_some_and(|byte| byte != b'\n') {
                self.at += 1;
                self.seek(b"\n\\");
            }
            self.odd = self.odd || self.text[start..self.at].contains(&b'\n');
        } else if self.eat(b'*') {
            loop {
                self.seek(b"*");
                if self.take().is_none() || self.eat(b'/') {
                    break;
                }
            }
            let body = &self.text[start..self.at];
            self.odd = self.odd || !body.ends_with(b"*/") || body.contains_str("/*");
        } else {
            return false;
        }
        true
    }

    /// Passes on the rest of a literal or header name, which ends with the line at the latest.
    fn quoted(&mut self, close: u8, mut keep: impl FnMut(u8)) {
        let mut escaped = false;
        while let Some(byte) = self.peek().filter(|byte| *byte != b'\n') {
            self.at += 1;
            keep(byte);
            if byte == close && !escaped {
                return;
            }
            escaped = byte == b'\\' && !escaped;
        }
        self.odd = true;
    }

    fn directive(&mut self) -> Directive {
        let mut text = Vec::new();
        loop {
            let Some(byte) = self.take() else {
                self.odd = true;
                break;
            };
            let close = match byte {
                b'\n' => break,
                b'/' if self.comment() => {
                    text.push(b' ');
                    continue;
                }
                b'"' | b'\'' => Some(byte),
                b'<' if text.trim_ascii() == b"include" => Some(b'>'),
                _ => None,
            };
            // A prefix makes a raw string, and a digit makes the quote part of a number.
            let last = text.last().copied().unwrap_or_default();
            self.odd |= byte == b'"' && last == b'R' || byte == b'\'' && is_word(last);
            text.push(byte);
            if let Some(close) = close {
                self.quoted(close, |byte| text.push(byte));
            }
        }
        let text = text.trim_ascii();
        let (name, rest) = text.split_at(first_word(text).len());
        let (name, rest) = (name.to_str_lossy().into_owned(), rest.trim_ascii().to_vec());
        Directive { name, rest, end: self.at, after_oddity: self.odd }
    }

    /// Skips the rest of the identifier or number that began at `start`, and a raw string after it.
    fn word(&mut self, start: usize, code: &mut Code) {
        let number = self.text[start].is_ascii_digit();
        let rest = self.text[self.at..].iter();
        self.at += rest.take_while(|byte| is_word(**byte) || number && **byte == b'\'').count();
        code.size += self.at - start;
        match &self.text[start..self.at] {
            b"_Pragma" => code.hides_directive = true,
            b"R" | b"LR" | b"uR" | b"UR" | b"u8R" if self.eat(b'"') => {
                let rest = &self.text[self.at..];
                let Some(open) = rest.iter().take(17).position(|byte| *byte == b'(') else {
                    return;
                };
                let close = [b")", &rest[..open], b"\""].concat();
                self.at += rest.find(&close).map_or(rest.len(), |at| at + close.len());
            }
            _ => {}
        }
    }
}

impl Iterator for Scanner<'_> {
    type Item = Piece;

    fn next(&mut self) -> Option<Piece> {
        let mut code = Code::default();
        while let Some(byte) = self.take() {
            match byte {
                b'\n' => self.line_start = true,
                b' ' | b'\t' | b'\r' | 0x0B | 0x0C => {}
                b'/' if self.comment() => {}
                b'#' if self.line_start && code.size > 0 => {
                    self.at -= 1;
                    break;
                }
                b'#' if self.line_start => return Some(Piece::Directive(self.directive())),
                _ => {
                    match byte {
                        b'{' => code.braces += 1,
                        b'}' => code.braces -= 1,
                        b'%' => code.hides_directive |= self.eat(b':'),
                        b'"' | b'\'' => self.quoted(byte, drop),
                        _ if is_word(byte) => self.word(self.at - 1, &mut code),
                        _ => {}
                    }
                    code.size += 1;
                    self.line_start = false;
                }
            }
        }
        (code.size > 0).then_some(Piece::Code(code))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outline(text: &str) -> Vec<String> {
        let show = |piece| match piece {
            Piece::Directive(it) => format!("{} {}", it.name, it.rest.as_bstr()),
            Piece::Code(code) => format!("{:+}", code.braces),
        };
        Scanner::new(text.as_bytes()).map(show).collect()
    }

    #[test]
    fn directives_are_found_through_comments_and_continuations() {
        let text = "\u{FEFF}/* a\n */ # inc\\\r\nlude /**/ <a//b> // c\r\n#define A/\\\n* */1\n";
        assert_eq!(outline(text), ["include <a//b>", "define A 1"]);
    }

    #[test]
    fn literals_and_comments_hide_directives_and_braces() {
        let text = "{ \"\\\"{\" '{' 1'000 R\"x(\n#if )\" {\n)x\" // {\\\n#else\n/*\n#a */ x # y\n#endif\n}";
        assert_eq!(outline(text), ["+1", "endif ", "-1"]);
    }
}
