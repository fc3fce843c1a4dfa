//! Decides whether a compile gives in this checkout what it gave in another.
//!
//! Its flags are all pathless and its debug information is mapped, or it would have no roots. A
//! root can then reach the compiler only in the name of a file that it reads. The preprocessor, run
//! here, shows which files those are and whether any token holds or can ask for such a name.

use bstr::ByteSlice;
use foldhash::HashSet;

use super::{preprocess, roots};
use crate::driver::flags::{Flags, Role};
use crate::driver::text::{markers, source};
use crate::model::job::Tool;
use crate::model::paths::{Relocation, bytes_of, under};
use crate::process::{Access, Launcher};

/// Whether literals and messages spell the roots just as they are.
pub(super) fn are_never_escaped(relocation: &Relocation) -> bool {
    let is_plain = |byte: &u8| (b' '..=b'~').contains(byte) && !b"\\\"?:".contains(byte);
    relocation.roots().all(|root| root.iter().all(is_plain))
}

/// Whether `text` holds an absolute path that starts with `root`.
fn names(text: &[u8], root: &[u8]) -> bool {
    let continues = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'.';
    text.find_iter(root).any(|at| !text[..at].last().is_some_and(continues))
}

/// If the job reads just the files in `read` and hides their paths: its depfile, where that differs.
pub(super) fn confirm(
    flags: &Flags,
    relocation: &Relocation,
    read: &[&[u8]],
    cx: &Launcher,
) -> Option<Vec<Vec<u8>>> {
    // An assembler has no preprocessor to show by what name it came to read a file.
    if flags.job.tool == Tool::Assembler {
        return (!read.iter().any(|path| relocation.has_moved(path))).then(Vec::new);
    }
    let moved: Vec<_> =
        roots::paths(flags).filter(|span| relocation.has_moved(span.path)).collect();
    let shapes_text =
        |span: &roots::Span| span.is_read() || matches!(span.role, Role::Map { .. } | Role::Target);
    // The front end has already turned into IR all that can come of a path.
    if flags.job.cache.reduces_input || !moved.iter().any(shapes_text) {
        return Some(Vec::new());
    }
    let mut job = preprocess::job(flags, cx).ok()??;
    job.args.retain(|word| word.text().is_none_or(|text| text != "-dD"));
    let (finished, mut outputs) = preprocess::run(&job, true, cx).ok()?;

    // A path that the source spells out, even in pieces, leads into one checkout from both.
    let is_elsewhere = |path: &[u8]| {
        !relocation.has_moved(path) && relocation.0.iter().any(|(from, _)| path.starts_with(from))
    };
    let seen = finished.observed.ok()?.paths;
    let opened = seen.iter().filter(|(_, access)| matches!(access, Access::Read(_)));
    let opened: HashSet<_> = opened.map(|(path, _)| bytes_of(path)).collect();
    let before: HashSet<_> = read.iter().copied().collect();
    let is_missed = |path: &&[u8]| relocation.has_moved(path) && !opened.contains(path);
    if seen.iter().any(|(path, _)| is_elsewhere(bytes_of(path)))
        || !opened.is_subset(&before)
        || read.iter().any(is_missed)
    {
        return None;
    }

    let mut code = Vec::new();
    for line in finished.printed.stdout.lines_with_terminator() {
        let Some(file) = markers::marked_file(line) else {
            code.extend(line);
            continue;
        };
        // gcc also marks its folder. Any other name comes from `#line`, and would be the same text
        // in both checkouts but mapped in only one.
        let is_own =
            opened.contains(&file[..]) || under(&file, bytes_of(&*flags.job.cwd)) == Some(b"//");
        if is_elsewhere(&file) || relocation.has_moved(&file) && !is_own {
            return None;
        }
    }
    let maps_macros = |role| matches!(role, Role::Map { macros: true, .. });
    let mut spelt = moved.iter().filter(|span| span.is_read());
    let is_mapped = spelt.all(|span| roots::is_mapped(&span.as_prefix(), flags, maps_macros));
    let is_hidden = (is_mapped || are_never_escaped(relocation))
        && !relocation.roots().any(|root| names(&code, root))
        && !(moved.iter().any(roots::Span::is_read) && asks_for_file_name(&code, flags, is_mapped));
    is_hidden.then(|| outputs.split_off(1))
}

/// Whether preprocessed code uses one of the builtins that can give the name of a file.
fn asks_for_file_name(code: &[u8], flags: &Flags, is_mapped: bool) -> bool {
    let uses = |name| source::uses(code, name);
    let asks_directly =
        ["__builtin_FILE", "__builtin_source_location"].iter().any(|it| uses(it).next().is_some());
    // clang prints an unnamed C type with its file. In an assertion the text goes into the object
    // as it is, where the cache looks for the roots.
    let is_in_assertion = |before: &[u8]| {
        let statement = before.rsplit_str(";").next().unwrap_or(before);
        statement.contains_str("__assert_fail") && before.ends_with(b"__extension__")
    };
    let prints_types = uses("__builtin_dump_struct").chain(uses("__FUNCSIG__")).next().is_some()
        || uses("__PRETTY_FUNCTION__").any(|(before, _)| !is_in_assertion(before));
    !is_mapped && asks_directly || flags.job.tool == Tool::Clang && prints_types
}
