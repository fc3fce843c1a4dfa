//! Finds the comments that every compiler takes for comments, in every dialect with `//`, whether or
//! not a conditional skips them. Wherever that is in doubt, the text counts as code.

use std::ops::Range;

use bstr::ByteSlice;

use super::directives::directive;
use super::source::is_in_word;

/// gcc numbers the places in wider lines otherwise, and stops counting columns at a fixed number.
const WIDEST_COMMENT: usize = 119;
/// After a line as wide as this, that also depends on whether the next is wider than 80.
const WIDEST_LINE: usize = 449;

/// The part of `text` before anything that may hide where a comment or a literal starts or ends.
fn legible(text: &[u8]) -> &[u8] {
    let hides = |at: &usize| match &text[*at..] {
        [b'\r', rest @ ..] => !rest.starts_with(b"\n"),
        [b'?', rest @ ..] => matches!(rest, [b'?', b'/' | b'\'' | b'=' | b'>', ..]),
        [_, rest @ ..] => {
            let spaces = rest.iter().take_while(|byte| b" \t\r\x0b\x0c".contains(byte)).count();
            matches!(rest[spaces..], [b'\n', next, ..] if !next.is_ascii_whitespace())
                && text[..*at].last().is_some_and(|last| !b" \t;,(){}".contains(last))
        }
        [] => false,
    };
    &text[..memchr::memchr3_iter(b'\r', b'?', b'\\', text).find(hides).unwrap_or(text.len())]
}

fn is_continued(line: &[u8]) -> bool {
    line.iter().rfind(|byte| !b" \t\r\x0b\x0c".contains(byte)) == Some(&b'\\')
}

/// The place of the line feed that ends the logical line at `from`.
fn line_end(text: &[u8], from: usize) -> Option<usize> {
    let mut ends = memchr::memchr_iter(b'\n', &text[from..]).map(|at| from + at);
    ends.find(|end| !is_continued(&text[..*end]))
}

/// Whether what follows `line`, the code of a logical line so far, may be part of a header's name or
/// of a message, where no comment or escape starts.
fn may_be_verbatim(line: &[u8]) -> bool {
    let names_header = || line.rfind_byte(b'<') > line.rfind_byte(b'>');
    let is_message = || {
        let says = |word| line.contains_str(word);
        let is_tokens = |(name, rest): (&[u8], &[u8])| {
            name.starts_with(b"if")
                || [&b"define"[..], b"include"].contains(&name)
                || name == b"pragma" && rest.trim_ascii_end() == b"once"
        };
        ["error", "warning", "pragma"].into_iter().any(says)
            && !directive(line).is_some_and(is_tokens)
    };
    may_be_directive(line) && (names_header() || is_message())
}

fn may_be_directive(line: &[u8]) -> bool {
    line.contains(&b'#') || line.contains_str("%:") || line.contains_str("import")
}

/// Whether a quote that follows `before` may start a raw string.
fn may_be_raw(before: &[u8]) -> bool {
    let word = before.rsplit(|byte| !is_in_word(byte)).next().unwrap_or_default();
    word.ends_with(b"R") && (word.len() <= 3 || word[0].is_ascii_digit())
}

/// The end of the literal that `text` starts with, if that is on its line.
fn literal_length(text: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        at += memchr::memchr3(text[0], b'\\', b'\n', &text[at..])?;
        match text[at..] {
            [b'\\', next, ..] if !next.is_ascii_whitespace() => at += 2,
            [quote, ..] => return (quote == text[0]).then_some(at + 1),
            [] => return None,
        }
    }
}

/// The places of the comments, each with its delimiters but not the line feed after it.
pub(crate) fn comments(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    // `line` is the code of the logical line before `copied`, without its comments.
    let (text, mut at, mut copied, mut line) = (legible(text), 0, 0, Vec::new());
    std::iter::from_fn(move || {
        loop {
            at += memchr::memchr3(b'/', b'"', b'\'', &text[at..])?;
            let (before, rest) = text.split_at(at);
            if rest[0] == b'/' && !matches!(rest.get(1), Some(b'*' | b'/')) {
                at += 1;
                continue;
            }
            let mut ends = memchr::memrchr_iter(b'\n', &before[copied..]).map(|end| copied + end);
            if let Some(end) = ends.find(|end| !is_continued(&text[..*end])) {
                line.clear();
                copied = end + 1;
            }
            line.extend_from_slice(&before[copied..]);
            copied = at;
            let length = match rest {
                [b'/', ..] if may_be_verbatim(&line) => None,
                [b'/', b'*', body @ ..] => Some(body.find("*/")? + 4),
                [b'/', ..] => rest.find_byte(b'\n').filter(|end| !is_continued(&rest[..*end])),
                [b'"', ..] if may_be_raw(before) => return None,
                // It may part the digits of a number.
                [b'\'', ..] if before.last().is_some_and(|it| is_in_word(it) || *it >= 0x80) => {
                    None
                }
                _ => literal_length(rest).filter(|length| {
                    let has_escape = rest[..*length].contains(&b'\\');
                    !(may_be_verbatim(&line) || has_escape && line.contains_str("include"))
                }),
            };
            match length {
                Some(length) if rest[0] == b'/' => {
                    (at, copied) = (at + length, at + length);
                    return Some(at - length..at);
                }
                Some(length) => at += length,
                // However the rest of this line is read, the next must start outside any comment.
                None => {
                    let rest = &text[at..line_end(text, at)?];
                    let is_open = |start: usize| !rest[start + 2..].contains_str("*/");
                    if rest.rfind("/*").is_some_and(is_open) || rest.contains_str("R\"") {
                        return None;
                    }
                    at += rest.len();
                }
            }
        }
    })
}

/// All of `text` but its comments, piece by piece.
pub(crate) fn code(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut from = 0;
    let ends = comments(text).chain(std::iter::once(text.len()..text.len()));
    ends.map(move |comment| &text[std::mem::replace(&mut from, comment.end)..comment.start])
}

/// Whether no compiler warns of what `comment` says, or takes it as leave to fall through a `case`.
fn is_prose(comment: &[u8]) -> bool {
    let is_plain = |it: char| {
        matches!(it, ' '..='~' | '\t' | '\r' | '\n')
            || it.is_alphanumeric()
            || "©®‘’“”«»–—…→←°§±×÷≤≥≠•·".contains(it)
    };
    let lower = comment.to_ascii_lowercase();
    let is_heeded = comment.starts_with(b"/*") && comment[1..].contains_str("/*")
        || comment.contains_str("??")
        || comment.lines().any(is_continued)
        || lower
            .split_str("fall")
            .skip(1)
            .any(|rest| rest.trim_start_with(|it| "s \t-".contains(it)).starts_with(b"thr"));
    !is_heeded && comment.to_str().is_ok_and(|text| text.chars().all(is_plain))
}

/// `text` without the words of its comments, wherever those move no token and draw no warning. Each
/// line of a comment keeps the spaces at its ends, which gcc's warnings look at.
pub(crate) fn without_prose(text: &[u8]) -> Option<Vec<u8>> {
    // clang would quote such a text under another name than its own.
    let is_marker = |(name, _): (&[u8], _)| matches!(name, b"line" | [b'0'..=b'9', ..]);
    let is_renamed = bstr::concat(code(text)).lines().filter_map(directive).any(is_marker);
    if is_renamed || text.contains(&0) || text.lines().any(|line| line.len() > WIDEST_LINE) {
        return None;
    }
    let (mut kept, mut from) = (Vec::with_capacity(text.len()), 0);
    for Range { start, end } in comments(text).filter(|it| is_prose(&text[it.clone()])) {
        let closing = if text[start + 1] == b'*' { 2 } else { 0 };
        let is_last = text[end..].lines().next().unwrap_or_default().trim_ascii().is_empty();
        let mut column = start + 2 - text[..start].rfind_byte(b'\n').map_or(0, |at| at + 1);
        kept.extend_from_slice(&text[from..start + 2]);
        let mut lines = text[start + 2..end - closing].split_str("\n").enumerate().peekable();
        while let Some((index, line)) = lines.next() {
            let words = if index == 0 { line } else { line.trim_ascii_start() };
            let is_fixed =
                column + line.len() > WIDEST_COMMENT || !is_last && lines.peek().is_none();
            kept.extend((index > 0).then_some(b'\n'));
            if is_fixed || words.is_empty() && index > 0 {
                kept.extend_from_slice(line);
            } else {
                kept.extend_from_slice(&line[..line.len() - words.len()]);
                kept.push(0);
                kept.extend_from_slice(&words[words.trim_ascii_end().len()..]);
            }
            column = 0;
        }
        from = end - closing;
    }
    kept.extend_from_slice(&text[from..]);
    Some(kept)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether `text` reads the same with `old` in the place of its `@`, and with `new`.
    fn is_inert(text: &str, old: &str, new: &str) -> bool {
        let [old, new] = [old, new].map(|word| without_prose(text.replace('@', word).as_bytes()));
        old.is_some() && old == new
    }

    #[test]
    fn words_change_freely_only_in_what_is_surely_a_comment() {
        for text in [
            "// @\n",
            "int a; /* @ */\r\nint b;\r\n",
            "/* one\n * @\n */ int a;\n",
            "char *a = \"/*\\\"\", b = '\"'; // @\n",
            "#include <a.h> // @\n#define A(x) \\\n  x /* y */\\\n  + 1 // @\n",
            "#pragma once // a\n#include \"error.h\"\nchar *a = A_DIR\"b\"; // @\n",
            "int a = 1'000; /* b */\n#error don't\n// @\n",
        ] {
            assert!(is_inert(text, "old", "a newer “text”"), "{text}");
        }
        for text in [
            "f(/* @ */ 1);\n",
            "/* one\n @ */ int a;\n",
            "char *a = \"// @\";\n",
            "auto a = R\"(\n// @\n)\";\n",
            "auto a = R\\\n\"(\n// @\n)\";\n",
            "int a = 1'0 + '\"' + f(\"/*\");\n@\n// */\n",
            "#include <a//@.h>\n",
            "#include \\\n <a/*.h>\n@\n// */\n",
            "#include \"a\\\" \" // @\"\n",
            "#pragma mark /*\n@\n// */\n",
            "# /* a\n */ warning /*\n@\n// */\n",
            "/* a *\\\n/ @ /* */\n",
            "/* a *??/\n/ @ // */\n",
            "// a\r@\n",
            "#line 3 \"a.y\"\n// @\n",
            "# /**/ 3 \"a.y\"\n// @\n",
            "// a \\\n/*\n@\n// */\n",
            "char *a = \"\\\n/*\";\n@\n// */\n",
        ] {
            assert!(!is_inert(text, "old", "new"), "{text}");
        }
    }

    #[test]
    fn words_that_a_compiler_heeds_stay() {
        let wide = "w".repeat(WIDEST_COMMENT);
        for new in ["a /* b", "Falls Thru", "a\nb", "a??/", "a ", "\u{202e}", "a \\\n", &wide] {
            assert!(!is_inert("/* @*/\n", "old", new), "{new}");
        }
        assert!(!is_inert("/*\n@\n*/\n", " a", "  a"));
        assert!(!is_inert("// @\nint a;\n", "a", "a\\"));
    }

    #[test]
    fn code_is_what_lies_between_comments() {
        let pieces: Vec<_> = code(b"a /* b */ '\"' // c\nd").collect();
        assert_eq!(pieces, [&b"a "[..], b" '\"' ", b"\nd"]);
    }
}
