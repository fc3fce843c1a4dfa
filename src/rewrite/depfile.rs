//! Puts together the depfile of a plain compile from those of a shared header and of its user.

use foldhash::HashSet;

use crate::depfile::Rule;
use crate::job::Tool;

/// A name as a depfile has it.
fn without_leading_dots(mut name: &[u8]) -> &[u8] {
    while let Some(rest) = name.strip_prefix(b"./") {
        name = &rest[rest.iter().take_while(|byte| **byte == b'/').count()..];
    }
    name
}

/// Reads a rule of clang's that starts with the source.
pub(super) fn read(text: &[u8]) -> Option<Rule> {
    Rule::read(text, Tool::Clang).filter(|rule| rule.phony.is_none_or(|phony| phony.source == 0))
}

/// Turns the rule of a source that was compiled with a precompiled header into that of the plain
/// compile. clang lists the header's own files, which `is_precompiled` knows, in another order and
/// spelling than `opening` has them.
pub(super) fn replace_opening(
    rule: &mut Rule,
    source: &[u8],
    opening: &[Vec<u8>],
    is_precompiled: impl Fn(&[u8]) -> bool,
) {
    let source = without_leading_dots(source).to_vec();
    let body = rule.files.iter().filter(|file| !is_precompiled(file));
    let mut seen = HashSet::default();
    let files = [&source].into_iter().chain(opening).chain(body);
    rule.files = files.filter(|file| seen.insert(*file)).cloned().collect();
}
