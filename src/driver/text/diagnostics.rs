//! The messages of compilers: where each comes from, and renaming the files that they name.

use std::process::ExitStatus;

use bstr::{BString, ByteSlice};

use super::escapes::after_escapes;
use crate::model::paths::Relocation;

const INCLUDED: &str = "In file included from ";

/// A warning or an error of clang's.
pub(crate) struct Diagnostic {
    pub is_error: bool,
    /// Whether it is about the source or a file that the preprocessor included.
    pub is_in_source: bool,
}

/// What clang said in `text` while it compiled `source`.
pub(crate) fn read<'a>(text: &'a [u8], source: &'a [u8]) -> impl Iterator<Item = Diagnostic> {
    let (mut files, mut follows_stack) = (foldhash::HashSet::from_iter([source]), false);
    let mut last_was_in_source = false;
    text.lines().map(after_escapes).filter_map(move |line| {
        let is_included = std::mem::replace(&mut follows_stack, line.starts_with_str(INCLUDED));
        let starts = ["error: ", "warning: ", "note: "].map(|kind| Some((line.find(kind)?, kind)));
        let (at, kind) = starts.into_iter().flatten().min()?;
        // Source lines are shown after a gutter, or at least not after a line number and a colon.
        let place = line[..at].rsplit_once_str(": ").map(|(place, _)| place);
        let file = place.map(|place| place.trim_end_with(|c| c.is_ascii_digit() || c == ':'));
        if is_included || kind == "note: " && last_was_in_source {
            files.extend(file.filter(|file| !file.starts_with(b"<")));
        }
        let is_in_source = file.is_some_and(|file| files.contains(file));
        (kind != "note: ").then(|| {
            last_was_in_source = is_in_source;
            Diagnostic { is_error: kind == "error: ", is_in_source }
        })
    })
}

/// Whether clang, having `said` this of `source`, failed for an error that lies in it.
pub(crate) fn is_sources_fault(status: ExitStatus, said: &[u8], source: &[u8]) -> bool {
    status.code() == Some(1)
        && read(said, source).find(|it| it.is_error).is_some_and(|it| it.is_in_source)
}

/// The numbers of the lines that `text` names in any file whose path ends in `name`.
pub(crate) fn lines_named<'a>(text: &'a [u8], name: &'a [u8]) -> impl Iterator<Item = usize> {
    text.find_iter(name).filter_map(|at| {
        let rest = text[at + name.len()..].strip_prefix(b":")?;
        let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        rest[..digits].to_str().ok()?.parse().ok()
    })
}

/// `text` with its file names moved. `None` if a root shows anywhere but where a line says which
/// file it is about.
pub(crate) fn relocate(text: &[u8], relocation: &Relocation) -> Option<BString> {
    let mut moved = Vec::new();
    for line in text.lines_with_terminator() {
        let words = after_escapes(line);
        let after_words = [INCLUDED, "from ", "inlined from "].into_iter();
        let rest = after_words
            .filter_map(|it| words.trim_ascii_start().strip_prefix(it.as_bytes()))
            .next();
        let rest = after_escapes(rest.unwrap_or(words));
        let (start, length) = (line.len() - rest.len(), rest.find_byte(b':').unwrap_or(0));
        let others = [&line[..start], &rest[length..]];
        let name = relocation.path(&rest[..length])?;
        let shows_root = |part: &[u8]| relocation.roots().any(|root| part.contains_str(root));
        if others.into_iter().any(shows_root) || *name == rest[..length] && shows_root(&name) {
            return None;
        }
        moved.extend([others[0], &name, others[1]].concat());
    }
    Some(moved.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_name_that_opens_a_line_moves() {
        let relocation = Relocation::new(&["/src".into()], &["/b/c".into()]);
        let moved = relocate(b"   from /src/src/a.c:1:\n\x1b[1;3m/src/a.h:2", &relocation).unwrap();
        assert_eq!(moved, "   from /b/c/src/a.c:1:\n\x1b[1;3m/b/c/a.h:2");
        for text in ["/usr/src/a.h:2", "a.c:1: note: /src/a.c", "fix-it:\"/src/a.c\":{1"] {
            assert_eq!(relocate(text.as_bytes(), &relocation), None, "{text}");
        }
    }

    #[test]
    fn the_assemblers_messages_are_not_in_the_source() {
        let text =
            b"a.c:1:2: warning: x\nIn file included from a.c:1:\n./h.h:3:1: fatal error: y\n\
                     <inline asm>:1:1: error: z\nx.s:2:1: note: n\nx.s:1:1: error: z\nerror: disk full\n";
        let found: Vec<_> = read(text, b"a.c").map(|it| (it.is_error, it.is_in_source)).collect();
        assert_eq!(
            found,
            [(false, true), (true, true), (true, false), (true, false), (true, false)]
        );
    }
}
