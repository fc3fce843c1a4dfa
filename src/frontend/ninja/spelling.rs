//! Guesses what a mistyped name was meant to be.

use bstr::ByteSlice;

const MOST_EDITS: usize = 3;

/// The end of an error's message: a question about the nearest of `known`, if any is near.
pub(crate) fn suggestion(
    typed: &[u8],
    known: impl IntoIterator<Item = impl AsRef<[u8]>>,
) -> String {
    let edits = |name: &[u8]| strsim::generic_levenshtein(&name.to_vec(), &typed.to_vec());
    let near =
        known.into_iter().filter(|name| name.as_ref().len().abs_diff(typed.len()) <= MOST_EDITS);
    let scored = near.map(|name| (edits(name.as_ref()), name));
    let best = scored.filter(|(edits, _)| *edits <= MOST_EDITS).min_by_key(|(edits, _)| *edits);
    best.map(|(_, name)| format!(", did you mean '{}'?", name.as_ref().as_bstr()))
        .unwrap_or_default()
}
