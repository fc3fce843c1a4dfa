//! Whether what gcc said after it had loaded an image is what the plain job would say.

use std::process::ExitStatus;

use bstr::ByteSlice;

use super::{Details, Text};
use crate::driver::text::diagnostics::lines_named;
use crate::driver::text::directives::{defines, split_word};
use crate::driver::text::escapes::without_escapes;
use crate::driver::text::opening::Opening;

/// What gcc says when it gives up, and leaves its depfile as it was.
const GIVING_UP: [&str; 4] =
    ["fatal error: ", "internal compiler error", "compilation terminated", "bailing out"];

/// `texts` are the files that the run read.
pub(super) fn check(
    (status, said): (ExitStatus, &[u8]),
    (details, opening): (&Details, &Opening),
    texts: &[Text],
    is_cxx: bool,
) -> Result<(), &'static str> {
    if status.success() && said.is_empty() {
        return Ok(());
    }
    let (said, scan) = (without_escapes(said), &details.scan);
    let is_ordinary = match status.code() {
        Some(0) => said.contains_str(": warning: ") || said.contains_str(": note: "),
        Some(1) => said.contains_str(": error: "),
        _ => false,
    };
    // Up to release 14, an image forgets which warnings are ignored where. And once a pragma has
    // named one that is an error by default, that is only a warning anywhere.
    let is_quiet = scan.stays_quiet || scan.quiet_files.iter().any(|it| said.contains_str(it));
    let may_be_softened = |line: &[u8]| {
        line.contains_str("error: ") && line.contains_str("-W") && !line.contains_str("-Werror")
    };
    let may_be_ignored = said.contains_str("-W") && is_quiet
        || !scan.quiet_files.is_empty() && said.lines().any(may_be_softened);
    // The place for a new header is after the last one, of which an image leaves no trace.
    let adds_header = |line: &[u8]| {
        line.contains_str("+#include")
            || line.split_once_str("note: ").is_some_and(|(_, note)| note.contains_str("include"))
    };
    // Of macros that are as near to a wrong name, g++ offers the first in a table of all names.
    let is_macro = |name: &[u8]| {
        scan.macros.iter().any(|it| it == name) || texts.iter().any(|it| defines(&it.bytes, name))
    };
    let offers = said.split_str("did you mean ").skip(1);
    let mut offers = offers.map(|it| split_word(it.trim_start_with(|it| "'‘".contains(it))).0);
    let shared_lines = if opening.is_verbatim { 0 } else { opening.text.lines().count() };
    let causes = [
        (
            !is_ordinary || GIVING_UP.iter().any(|it| said.contains_str(it)),
            "the compiler did not get to the end",
        ),
        (may_be_ignored, "a header's pragma may bear on a message"),
        (said.contains_str("#pragma"), "a message is about a pragma"),
        (said.lines().any(adds_header), "a message says where to add a header"),
        (is_cxx && offers.any(is_macro), "a message suggests a macro"),
        (
            lines_named(&said, &details.source).any(|line| line <= shared_lines),
            "a message names a line of the shared opening",
        ),
    ];
    causes.into_iter().find(|it| it.0).map_or(Ok(()), |it| Err(it.1))
}
