//! The directives with which a source opens, before its first token of code.

use std::borrow::Cow;
use std::ops::Range;

use bstr::ByteSlice;

/// Files seldom agree on more of their includes than this.
const MOST_SHARED: usize = 24;
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// The start of a source, up to a line after which no conditional is open and a header was included.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Opening<'a> {
    /// What to compile in its place. It is never longer.
    pub text: Cow<'a, [u8]>,
    /// Where the rest of the source starts.
    pub end: usize,
    /// Whether the text is the source's own bytes, and not just its directives.
    pub is_verbatim: bool,
}

/// One directive, with the comments and blank lines before it.
struct Line<'a> {
    /// From its `#` to the end of its last token.
    directive: &'a [u8],
    /// The whole of it, with its line break.
    range: Range<usize>,
    /// Whether no compiler has anything to say about its comments and spaces, or a use for them.
    is_plain: bool,
    has_line_comment: bool,
}

impl<'a> Line<'a> {
    /// The next line from `start`, unless code comes first.
    fn read(source: &'a [u8], start: usize) -> Option<Self> {
        let (mut at, mut directive) = (start, None::<Range<usize>>);
        let (mut is_plain, mut has_line_comment) = (true, false);
        loop {
            let rest = &source[at..];
            let length = match rest {
                [] => return None,
                [b'\n', ..] if directive.is_some() => break,
                [b' ' | b'\t' | b'\n', ..] | [b'\r', b'\n', ..] => 1,
                [b'\\', b'\n', ..] => 2,
                [b'\\', b'\r', b'\n', ..] => 3,
                [b'/', kind @ (b'*' | b'/'), body @ ..] => {
                    let end = if *kind == b'*' { body.find("*/")? } else { body.find_byte(b'\n')? };
                    // A documenting comment may belong to the declaration that follows.
                    let documents = matches!(body, [b'*' | b'/' | b'!', ..]);
                    // clang remarks on one that looks like a mistyped documenting comment.
                    is_plain &= !body.starts_with(b"<")
                        && !rest[1..end + 3].contains_str("/*")
                        && !(directive.is_some() && (documents || body[..end].contains(&b'\n')));
                    has_line_comment |= *kind == b'/';
                    end + if *kind == b'*' { 4 } else { 2 }
                }
                [first, body @ ..] if directive.is_some() || *first == b'#' => {
                    let line = body.split_str("\n").next()?;
                    let quoted = line.find_byte(b'"').filter(|_| *first == b'"');
                    let length = quoted.map_or(1, |close| close + 2);
                    directive = Some(directive.map_or(at, |it| it.start)..at + length);
                    length
                }
                _ => return None,
            };
            at += length;
        }
        let (directive, range) = (&source[directive?], start..at + 1);
        // A header's name may hold what looks like a comment.
        is_plain &= is_plain_text(&source[range.clone()])
            && (!directive.contains(&b'<')
                || directive.contains(&b'>')
                || !directive.contains_str("include"));
        Some(Self { directive, range, is_plain, has_line_comment })
    }

    /// The directive's name, and what follows it.
    fn parts(&self) -> (&'a [u8], &'a [u8]) {
        let text = self.directive[1..].trim_ascii_start();
        let (name, rest) =
            text.split_at(text.iter().take_while(|it| it.is_ascii_lowercase()).count());
        (name, rest.trim_ascii_start())
    }

    /// Whether the compiler keeps nothing that points into its text.
    fn leaves_no_text(&self) -> bool {
        match self.parts() {
            (b"define" | b"undef", name) => name.iter().all(super::source::is_in_word),
            (name, _) => {
                let others = "include import if ifdef ifndef elif else endif";
                others.split(' ').any(|it| it.as_bytes() == name)
            }
        }
    }
}

/// Whether `text` has no spliced line, trigraph, control character or mark of direction.
fn is_plain_text(text: &[u8]) -> bool {
    let is_plain = |it: char| it == '\t' || !it.is_control() && it < '\u{500}';
    let is_plain_line = |line: &str| line.chars().all(is_plain) && !line.trim_end().ends_with('\\');
    text.to_str().is_ok_and(|text| !text.contains("??") && text.lines().all(is_plain_line))
}

/// The openings that `source` may have in common with others, from the shortest, and then its longest
/// as it stands. `has_line_comments` says whether its language has comments that start with `//`.
pub(crate) fn openings(source: &[u8], has_line_comments: bool) -> Vec<Opening<'_>> {
    let mut start = if source.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
    let (mut all, mut shared, mut longest) = (Vec::new(), Some(Vec::new()), None);
    let (mut depth, mut has_included) = (0_usize, false);
    while let Some(line) = Line::read(source, start) {
        start = line.range.end;
        let is_sharable = line.is_plain && (has_line_comments || !line.has_line_comment);
        shared = shared.filter(|_| is_sharable && line.leaves_no_text() && all.len() < MOST_SHARED);
        shared.iter_mut().for_each(|text| text.extend(line.directive.iter().chain(b"\n")));
        match line.parts().0 {
            b"if" | b"ifdef" | b"ifndef" => depth += 1,
            b"endif" => depth = depth.saturating_sub(1),
            b"include" | b"import" => has_included = true,
            _ => {}
        }
        if depth == 0 && std::mem::take(&mut has_included) {
            longest = Some(start);
            let text = shared.clone().map(Cow::Owned);
            all.extend(text.map(|text| Opening { text, end: start, is_verbatim: false }));
        }
    }
    all.extend(longest.map(|end| Opening { text: source[..end].into(), end, is_verbatim: true }));
    all
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn shared(source: &str) -> Vec<String> {
        let all = openings(source.as_bytes(), true).into_iter().filter(|it| !it.is_verbatim);
        all.map(|it| it.text.to_str_lossy().into_owned()).collect()
    }

    #[test]
    fn sources_that_differ_in_comments_and_line_ends_open_alike() {
        let plain = "#include <a>\n#ifdef B\n#include \"b/*.h\"\n#endif\nint x;\n#include <c>\n";
        let saved = "\u{feff}/* © é */\r\n\r\n  #include <a> // a\r\n#ifdef B\r\n// b\r\n\
                     #include \"b/*.h\"\r\n#endif /* B */\r\n#define C\r\n";
        assert_eq!(shared(plain), ["#include <a>\n", &plain[..plain.find("int").unwrap()]]);
        assert_eq!(shared(saved), shared(plain));
        let own = openings(saved.as_bytes(), true).pop().unwrap();
        assert_eq!((own.is_verbatim, &saved[own.end..]), (true, "#define C\r\n"));
    }

    #[test]
    fn only_a_files_own_opening_goes_past_what_a_compiler_may_remark_on() {
        for odd in [
            "/* /* */",
            "/*/* */",
            "// a \\\n// b",
            "// ??)",
            "//<fold>",
            "/* \u{202e} */",
            "#define A 1",
            "#pragma pack(1)",
            "#include <b> /// b",
            "#include <b//c>",
            "#include \\\n<b>",
        ] {
            let source = format!("#include <a>\n{odd}\n#include <z>\n");
            assert_eq!(shared(&source), ["#include <a>\n"], "{odd}");
            assert_eq!(openings(source.as_bytes(), true).pop().unwrap().end, source.len(), "{odd}");
        }
        assert!(openings(b"// a\n#include <a>\n", false).iter().all(|it| it.is_verbatim));
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn an_opening_ends_with_a_line_and_is_no_longer_than_its_source(
            source in r##"(#include <a>|#if|#endif|/\*|\*/|//|["\\ a#]|\n|\r\n){0,24}"##,
        ) {
            for Opening { text, end, .. } in openings(source.as_bytes(), true) {
                prop_assert!(source[..end].ends_with('\n') && text.len() <= end);
            }
        }
    }
}
