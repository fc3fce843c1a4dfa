//! The tokens of manifests and dyndep files. It copies nothing, and expands no variable.

use std::fmt::Display;

use bstr::{BStr, ByteSlice};

use super::written::{Written, escape, is_in_name, line_end, path_run, run};
use crate::frontend::ninja::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Token {
    Build,
    Default,
    Include,
    Pool,
    Rule,
    Subninja,
    Identifier,
    Colon,
    Equals,
    Pipe,
    TwoPipes,
    PipeAt,
    Indent,
    Newline,
    End,
    Invalid,
}

impl Token {
    fn name(self) -> String {
        let name = match self {
            Self::Identifier | Self::Indent | Self::Newline => {
                return format!("{self:?}").to_lowercase();
            }
            Self::Colon => "':'",
            Self::Equals => "'='",
            Self::Pipe => "'|'",
            Self::TwoPipes => "'||'",
            Self::PipeAt => "'|@'",
            Self::End => "eof",
            Self::Invalid => "lexing error",
            keyword => return format!("'{keyword:?}'").to_lowercase(),
        };
        name.to_owned()
    }
}

pub(super) struct Lexer<'t> {
    file: &'t BStr,
    text: &'t [u8],
    at: usize,
    /// Where an error would point.
    mark: usize,
}

impl<'t> Lexer<'t> {
    pub fn new(file: &'t [u8], text: &'t [u8]) -> Result<Self> {
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        let lexer = Self { file: file.as_bstr(), text, at: 0, mark: 0 };
        match text.find_byte(0) {
            Some(mark) => Err(Self { mark, ..lexer }.error("unexpected NUL byte")),
            None => Ok(lexer),
        }
    }

    /// An error at the last token, which is shown unless it is far to the right.
    pub fn error(&self, message: impl Display) -> Error {
        const WIDTH: usize = 72;
        let before = &self.text[..self.mark];
        let start = before.rfind_byte(b'\n').map_or(0, |end| end + 1);
        let (number, column) = (before.find_iter("\n").count() + 1, self.mark - start);
        let mut text = format!("{}:{number}: {message}\n", self.file);
        if (1..WIDTH).contains(&column) {
            let line = self.text[start..].split_str("\n").next().unwrap_or_default();
            let more = if line.len() >= WIDTH { "..." } else { "" };
            let shown = line[..line.len().min(WIDTH)].as_bstr();
            text += &format!("{shown}{more}\n{:column$}^ near here", "");
        }
        Error::new(text)
    }

    /// The error for a token that has no place where it is.
    pub fn unexpected(&self, token: Token) -> Error {
        match (token, self.text.get(self.mark)) {
            (Token::Invalid, Some(b'\t')) => self.error("tabs are not allowed, use spaces"),
            (Token::Invalid, _) => self.error(token.name()),
            _ => self.error(format_args!("unexpected {}", token.name())),
        }
    }

    fn rest(&self) -> &'t [u8] {
        &self.text[self.at..]
    }

    fn skip_blanks(&mut self) {
        loop {
            self.at += match self.rest() {
                [b' ', ..] => 1,
                [b'$', b'\n', ..] => 2,
                [b'$', b'\r', b'\n', ..] => 3,
                _ => return,
            };
        }
    }

    pub fn token(&mut self) -> Token {
        let indent = loop {
            let indent = run(self.rest(), |byte| byte == b' ');
            let comment = self.rest()[indent..].strip_prefix(b"#");
            match comment.and_then(|comment| comment.find_byte(b'\n')) {
                Some(length) => self.at += indent + length + 2,
                None => break indent,
            }
        };
        self.mark = self.at;
        let rest = self.rest();
        if let Some(end) = line_end(&rest[indent..]) {
            self.at += indent + end;
            return Token::Newline;
        }
        let (token, length) = match rest {
            [] => (Token::End, 0),
            [b' ', ..] => (Token::Indent, indent),
            [b'=', ..] => (Token::Equals, 1),
            [b':', ..] => (Token::Colon, 1),
            [b'|', b'@', ..] => (Token::PipeAt, 2),
            [b'|', b'|', ..] => (Token::TwoPipes, 2),
            [b'|', ..] => (Token::Pipe, 1),
            _ => match &rest[..run(rest, is_in_name)] {
                b"" => (Token::Invalid, 1),
                b"build" => (Token::Build, 5),
                b"default" => (Token::Default, 7),
                b"include" => (Token::Include, 7),
                b"pool" => (Token::Pool, 4),
                b"rule" => (Token::Rule, 4),
                b"subninja" => (Token::Subninja, 8),
                word => (Token::Identifier, word.len()),
            },
        };
        self.at += length;
        self.skip_blanks();
        token
    }

    /// Puts the last token back.
    pub fn back(&mut self) {
        self.at = self.mark;
    }

    /// Takes the next token if it is `wanted`.
    pub fn take(&mut self, wanted: Token) -> bool {
        let found = self.token() == wanted;
        if !found {
            self.back();
        }
        found
    }

    pub fn expect(&mut self, wanted: Token) -> Result<()> {
        let found = self.token();
        if found == wanted {
            return Ok(());
        }
        let hint = if wanted == Token::Colon { " ($ also escapes ':')" } else { "" };
        Err(self.error(format_args!("expected {}, got {}{hint}", wanted.name(), found.name())))
    }

    /// A name, which an error would call `what`.
    pub fn name(&mut self, what: &str) -> Result<&'t BStr> {
        self.mark = self.at;
        let name = &self.rest()[..run(self.rest(), is_in_name)];
        if name.is_empty() {
            return Err(self.error(format_args!("expected {what}")));
        }
        self.at += name.len();
        self.skip_blanks();
        Ok(name.as_bstr())
    }

    /// Reads up to a separator. `plain` counts the bytes before the next one or the next escape.
    fn written(&mut self, plain: impl Fn(&[u8]) -> usize) -> Result<Written<'t>> {
        let (start, mut has_escapes) = (self.at, false);
        loop {
            self.at += plain(self.rest());
            self.mark = self.at;
            match self.rest() {
                [] => return Err(self.error("unexpected EOF")),
                [b'$', ..] => {
                    let bad = || self.error("bad $-escape (literal $ must be written as $$)");
                    self.at += escape(self.rest()).ok_or_else(bad)?.1;
                    has_escapes = true;
                }
                [b'\r', after @ ..] if !after.starts_with(b"\n") => {
                    return Err(self.unexpected(Token::Invalid));
                }
                _ => return Ok(Written { text: &self.text[start..self.at], has_escapes }),
            }
        }
    }

    /// The next path of a list, if there is one.
    pub fn path(&mut self) -> Result<Option<Written<'t>>> {
        let path = self.written(path_run)?;
        self.skip_blanks();
        Ok((!path.text.is_empty()).then_some(path))
    }

    /// `name = value`, with the end of its line.
    pub fn binding(&mut self) -> Result<(&'t BStr, Written<'t>)> {
        let name = self.name("variable name")?;
        self.expect(Token::Equals)?;
        let plain = |text: &[u8]| memchr::memchr3(b'$', b'\n', b'\r', text).unwrap_or(text.len());
        let value = self.written(plain)?;
        self.at += line_end(self.rest()).unwrap_or_default();
        Ok((name, value))
    }
}
