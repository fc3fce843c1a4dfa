//! Searches of C text for what its directives ask of the preprocessor. Each errs on the safe side.

use bstr::ByteSlice;

use super::source::{is_in_word, uses};

/// The identifier that `text` starts with, and what follows it without the spaces between.
pub(crate) fn split_word(text: &[u8]) -> (&[u8], &[u8]) {
    let (word, rest) = text.split_at(text.iter().take_while(|byte| is_in_word(byte)).count());
    (word, rest.trim_ascii_start())
}

/// The name of the directive that `line` is, and what follows that.
pub(crate) fn directive(line: &[u8]) -> Option<(&[u8], &[u8])> {
    Some(split_word(line.trim_ascii_start().strip_prefix(b"#")?.trim_ascii_start()))
}

/// An `#include` or one of its kin.
#[derive(Clone, Copy)]
pub(crate) struct Include<'a> {
    pub name: &'a [u8],
    pub is_quoted: bool,
    pub is_next: bool,
}

impl<'a> Include<'a> {
    /// `None` unless `operand` starts with the header's name itself.
    pub fn read(directive: &[u8], operand: &'a [u8]) -> Option<Self> {
        let (open, rest) = operand.split_first().filter(|(open, _)| b"\"<".contains(open))?;
        let (is_quoted, is_next) = (*open == b'"', directive == b"include_next");
        let end = rest.find_byte(if is_quoted { b'"' } else { b'>' })?;
        Some(Self { name: &rest[..end], is_quoted, is_next })
    }

    /// All that `text` may have, with `None` for one whose header a macro names.
    pub fn all(text: &'a [u8]) -> impl Iterator<Item = Option<Self>> {
        ["include", "include_next", "import"].into_iter().flat_map(move |name| {
            uses(text, name).filter_map(move |(before, after)| {
                let before = before.strip_suffix(b"#").or(before.strip_suffix(b"%:"))?;
                let include = Self::read(name.as_bytes(), after);
                // Comments speak of including, too.
                let start = before.rsplit_str("\n").next()?.trim_ascii();
                (include.is_some() || start.is_empty() || start.ends_with(b"*/")).then_some(include)
            })
        })
    }

    /// Whether `text` may have an `#import`, after which its header is never read again.
    pub fn has_import(text: &[u8]) -> bool {
        uses(text, "import").any(|(before, _)| before.ends_with(b"#"))
    }
}

/// Whether `text` may define the macro `name`.
pub(crate) fn defines(text: &[u8], name: &[u8]) -> bool {
    uses(text, "define").any(|(_, after)| split_word(after).0 == name)
}

/// Whether `__has_builtin` may be asked of a function that a header can declare, such as `memcpy`. A
/// macro that passes the question on counts as asking, unless its own name says what it does.
pub(crate) fn asks_for_declarable_builtin(text: &[u8]) -> bool {
    let says_so = |word: &[u8]| word.to_ascii_lowercase().contains_str("builtin");
    text.find_iter("uiltin").chain(text.find_iter("UILTIN")).any(|at| {
        let start = at - text[..at].iter().rev().take_while(|byte| is_in_word(byte)).count();
        let (word, rest) = split_word(&text[start..]);
        let Some(operand) = rest.strip_prefix(b"(").map(<[u8]>::trim_ascii_start) else {
            return false;
        };
        // Those of an instruction set are declared by the header that turns it on.
        let is_reserved = operand.starts_with(b"__") && !operand.starts_with(b"__builtin_ia32");
        let starts_line = |end: &usize| !text[..*end].trim_ascii_end().ends_with(b"\\");
        let line = text[..start].rfind_iter("\n").find(starts_line).map_or(0, |end| end + 1);
        let is_asked = match directive(&text[line..]) {
            Some((b"define", name)) => !says_so(split_word(name).0),
            Some(_) => true,
            None => word == b"__has_builtin",
        };
        is_asked && !is_reserved && !word.starts_with(b"__builtin")
    })
}

/// Whether `text` is sure to give the parser a token: it has a `;` or a `{` that no conditional,
/// comment, literal or macro's argument holds.
pub(crate) fn has_code(mut text: &[u8]) -> bool {
    let (mut conditionals, mut parentheses, mut is_in_directive) = (0_usize, 0_usize, false);
    loop {
        let is_outside = conditionals == 0 && !is_in_directive;
        let mut length = 1;
        match text {
            [] => return false,
            [b';' | b'{', ..] if is_outside && parentheses == 0 => return true,
            [b'(', ..] if is_outside => parentheses += 1,
            [b')', ..] if is_outside => parentheses = parentheses.saturating_sub(1),
            [b'\n', ..] => is_in_directive = false,
            [b'\\', b'\r', b'\n', ..] => length = 3,
            [b'\\', _, ..] => length = 2,
            [b'/', b'*', body @ ..] => length = body.find("*/").map_or(text.len(), |end| end + 4),
            [b'/', b'/', ..] => length = text.find_byte(b'\n').unwrap_or(text.len()),
            [quote @ (b'"' | b'\''), body @ ..] => {
                let line = body.lines().next().unwrap_or_default();
                length = line.find_byte(*quote).map_or(1, |end| end + 2);
            }
            [b'#', ..] if !std::mem::replace(&mut is_in_directive, true) => match directive(text) {
                Some((b"if" | b"ifdef" | b"ifndef", _)) => conditionals += 1,
                Some((b"endif", _)) => conditionals = conditionals.saturating_sub(1),
                _ => {}
            },
            _ => {}
        }
        text = &text[length..];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_counts_only_where_nothing_can_hide_it() {
        for (text, expected) in [
            ("int a;", true),
            ("#if A\n#if B\n#endif\n#endif\nTEST(a) {}", true),
            ("#define A \"/*\"\nint a;", true),
            ("#if A\n#if B\n#endif\nint a;\n#endif\n", false),
            ("#if A\n/*\n#endif */ int a;\n#endif\n", false),
            ("// a;\n/* b;\n c; */ DROP(int a;)", false),
            ("#define A \\\r\n int a;\r\n", false),
        ] {
            assert_eq!(has_code(text.as_bytes()), expected, "{text}");
        }
    }

    #[test]
    fn only_a_question_about_a_reserved_name_is_harmless() {
        for (text, expected) in [
            ("#if __has_builtin(memcpy)", true),
            ("#if A && \\\n  MY_HAS_BUILTIN( abs )", true),
            ("#define HAS(x) __has_builtin(x)", true),
            ("int a = __has_builtin(abs);", true),
            ("#define MY_HAS_BUILTIN(x) __has_builtin(x)", false),
            ("#if MY_HAS_BUILTIN(__builtin_expect)", false),
            ("#define A(x) __builtin_expect(x, 0)\nbool b = is_builtin(name);", false),
        ] {
            assert_eq!(asks_for_declarable_builtin(text.as_bytes()), expected, "{text}");
        }
    }
}
