//! The directives that a source opens with, which a precompiled header can stand for.

use std::io::Read;
use std::path::Path;

use bstr::ByteSlice;

use super::scan::{Piece, Scanner, words};

/// An opening ends within this many bytes,
const LONGEST: u64 = 32 << 10;
/// and after at most this many steps.
const MOST_STEPS: usize = 128;

/// Directives up to a place where the opening may be cut: after an include, outside conditionals.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Step {
    /// One line for each directive, without comments.
    pub text: Vec<u8>,
    /// What each include names, with its quotes or brackets.
    pub includes: Vec<Vec<u8>>,
    /// Whether its meaning may depend on the source's folder.
    pub is_local: bool,
    /// The offset in the source just past it.
    pub end: usize,
}

/// The start of a source, as far as an opening may reach.
pub(super) fn read_start(path: &Path) -> Option<Vec<u8>> {
    let mut start = Vec::with_capacity(LONGEST as usize);
    std::fs::File::open(path).ok()?.take(LONGEST).read_to_end(&mut start).ok()?;
    Some(start)
}

/// Whether clang, told to skip these bytes, could have had anything to say about them.
fn is_unremarkable(text: &[u8]) -> bool {
    let has_lone_return = text.find_iter("\r").any(|at| text.get(at + 1) != Some(&b'\n'));
    text.is_utf8() && !has_lone_return && !text.contains(&0) && !text.contains_str("??")
}

/// The steps of the opening of a source that starts with `text`.
pub(super) fn steps(text: &[u8]) -> Vec<Step> {
    // These mean something else in a file of other name, date or layout.
    const PLACED: [&str; 5] =
        ["__LINE__", "__FILE__", "__FILE_NAME__", "__BASE_FILE__", "__TIMESTAMP__"];
    let (mut steps, mut step, mut depth) = (Vec::<Step>::new(), Step::default(), 0_usize);
    for piece in Scanner::new(text) {
        let Piece::Directive(line) = piece else { break };
        let is_placed = words(&line.rest).any(|word| PLACED.iter().any(|it| it.as_bytes() == word));
        if line.after_oddity || is_placed {
            break;
        }
        match line.name.as_str() {
            "include" => {
                step.is_local |= !line.rest.starts_with(b"<");
                step.includes.push(line.rest.clone());
            }
            "define" | "undef" => {}
            "if" | "ifdef" | "ifndef" => depth += 1,
            "elif" | "else" if depth > 0 => {}
            "endif" if depth > 0 => depth -= 1,
            _ => break,
        }
        // Any macro in a condition may turn out to be `__has_include("...")`.
        step.is_local |= matches!(line.name.as_str(), "if" | "elif");
        step.text.extend([b"#", line.name.as_bytes(), b" ", &line.rest, b"\n"].concat());
        if depth == 0 && !step.includes.is_empty() {
            let start = steps.last().map_or(0, |last| last.end);
            if steps.len() == MOST_STEPS || !is_unremarkable(&text[start..line.end]) {
                break;
            }
            steps.push(Step { end: line.end, ..std::mem::take(&mut step) });
        }
    }
    steps
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn texts(source: &str) -> Vec<String> {
        steps(source.as_bytes()).iter().map(|step| step.text.to_str_lossy().into()).collect()
    }

    #[test]
    fn macros_and_conditionals_join_the_next_include() {
        let source =
            "#define A 1\n#include <a>\n#ifdef B\n#include \"b\"\n#endif\n#undef A\nint a;";
        assert_eq!(
            texts(source),
            ["#define A 1\n#include <a>\n", "#ifdef B\n#include \"b\"\n#endif \n"]
        );
    }

    #[test]
    fn it_ends_at_anything_that_clang_must_see_for_itself() {
        let stops = [
            "int a;",
            "#pragma pack(1)",
            "#line 7",
            "#warning w",
            "#import <b>",
            "#if __LINE__\n#endif",
            "#if 1",
            "#endif",
            "/* /* */",
            "// a \\\n b",
            "#define A \\ \n 1",
            "/* ??/ */",
            "// a\rint a;",
            "// \0",
            "#define A 'a",
        ];
        for stop in stops {
            let source = format!("#include <a>\n{stop}\n#include <b>\n");
            assert_eq!(texts(&source), ["#include <a>\n"], "{stop}");
        }
        assert!(texts("#include <a>").is_empty());
        assert_eq!(texts(&"#include <a>\n".repeat(1000)).len(), MOST_STEPS);
    }

    /// Whitespace, comments and continuations that may stand between two tokens of a directive.
    fn filler() -> impl Strategy<Value = String> {
        let parts = [" ", "\t", "\\\n", "\\\r\n", "/**/", "/* #if\n\"' é */", "/\\\n* // **/ "];
        prop::collection::vec(prop::sample::select(parts.to_vec()), 0..4)
            .prop_map(|it| it.join(" "))
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn layout_does_not_change_an_opening(
            bom: bool,
            lines in prop::collection::vec(
                (filler(), filler(), filler(), filler(), "\n|\r\n|// \"/\n|\n\n"), 1..6),
        ) {
            let mut source = String::from(if bom { "\u{FEFF}" } else { "" });
            for (a, b, c, d, end) in &lines {
                source += &format!("{a}#{b}include{c}<x/*y>{d} {end}");
            }
            let found = steps(format!("{source}int a;\n#include <z>\n").as_bytes());
            prop_assert_eq!(found.len(), lines.len());
            prop_assert!(found.iter().all(|step| step.text == b"#include <x/*y>\n"));
            prop_assert!(source[found[found.len() - 1].end..].trim().is_empty());
        }

        #[test]
        fn any_text_gives_steps_that_its_own_start_gives_too(
            parts in prop::collection::vec(prop::sample::select(vec![
                "#include <a>\n", "#include \"b\"\n", "#if A\n", "#endif\n", "#define A", "#", "\n",
                "\r", "\\", "/", "*", "\"", "'", "R", "(", " ", "\u{FEFF}", "%:", "1",
            ]), 0..24),
        ) {
            let source = parts.concat().into_bytes();
            Scanner::new(&source).for_each(drop);
            let found = steps(&source);
            for (index, step) in found.iter().enumerate() {
                prop_assert_eq!(source[step.end - 1], b'\n');
                prop_assert_eq!(&steps(&source[..step.end])[..], &found[..=index]);
            }
        }
    }
}
