//! Evaluates the simplest conditions of `#if`, and knows when it cannot.

use super::scan::first_word;

/// A longer condition is not evaluated, which also bounds the recursion.
const LONGEST: usize = 512;

/// True, false or unknown.
pub(super) type Truth = Option<bool>;

pub(super) fn and(a: Truth, b: Truth) -> Truth {
    if a == Some(false) || b == Some(false) { Some(false) } else { a.and(b) }
}

pub(super) fn not(a: Truth) -> Truth {
    a.map(|it| !it)
}

pub(super) fn or(a: Truth, b: Truth) -> Truth {
    not(and(not(a), not(b)))
}

/// The value of a condition made of `defined`, `!`, `&&`, `||`, parentheses, 0 and 1.
pub(super) fn evaluate(text: &[u8], is_defined: &dyn Fn(&[u8]) -> Truth) -> Truth {
    let mut parser = Parser { rest: text, is_defined };
    let value = (text.len() <= LONGEST).then(|| parser.either())??;
    value.filter(|_| parser.rest.trim_ascii().is_empty())
}

/// Its methods give `None` for text outside the grammar.
struct Parser<'a> {
    rest: &'a [u8],
    is_defined: &'a dyn Fn(&[u8]) -> Truth,
}

impl<'a> Parser<'a> {
    fn eat(&mut self, token: &str) -> bool {
        let rest = self.rest.trim_ascii_start().strip_prefix(token.as_bytes());
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn word(&mut self) -> &'a [u8] {
        let rest = self.rest.trim_ascii_start();
        let word = first_word(rest);
        self.rest = &rest[word.len()..];
        word
    }

    fn either(&mut self) -> Option<Truth> {
        let first = self.both()?;
        Some(if self.eat("||") { or(first, self.either()?) } else { first })
    }

    fn both(&mut self) -> Option<Truth> {
        let first = self.single()?;
        Some(if self.eat("&&") { and(first, self.both()?) } else { first })
    }

    fn single(&mut self) -> Option<Truth> {
        if self.eat("!") {
            return self.single().map(not);
        }
        if self.eat("(") {
            return self.either().filter(|_| self.eat(")"));
        }
        match self.word() {
            b"0" => Some(Some(false)),
            b"1" => Some(Some(true)),
            b"defined" => {
                let open = self.eat("(");
                Some((self.is_defined)(self.word())).filter(|_| !open || self.eat(")"))
            }
            // A macro may expand to anything, operators included.
            name => ((self.is_defined)(name) == Some(false)).then_some(Some(false)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_unknown_only_counts_where_it_could_matter() {
        let is_defined = |name: &[u8]| (name != b"MAYBE").then_some(name == b"YES");
        let cases = [
            ("defined(YES) || defined MAYBE", Some(true)),
            ("defined(NO) || defined MAYBE", None),
            ("!(defined(MAYBE) && NO) && 1", Some(true)),
            ("YES", None),
            ("0 && 1 ? 1 : 1", None),
            ("(1", None),
            (&"(".repeat(100_000), None),
        ];
        for (text, expected) in cases {
            assert_eq!(evaluate(text.as_bytes(), &is_defined), expected, "{text}");
        }
    }
}
