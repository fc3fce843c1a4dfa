//! Joins the headers of an opening and those of the rest of its source into the plain job's list.
//!
//! gcc lists a header once for each different search that leads to it, and an image forgets those
//! searches. So a header that both parts read counts again only if the rest looks for it in a new way.

use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};

use super::{Details, Text};
use crate::driver::flags::Flags;
use crate::driver::text::directives::Include;
use crate::model::paths::{as_path, bytes_of, split_folder};
use crate::process::{Access, Observation};

/// Where a search for a header starts, leaving out folders that do not have it.
#[derive(PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Start {
    /// In this folder of the file that includes it.
    Beside(BString),
    /// In the folders of `-iquote`.
    Quoted,
    Bracketed,
    /// After the folder in which this file was found.
    After(BString),
}

/// Two searches that are equal are one to gcc.
#[derive(PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Search(Start, BString);

impl Search {
    pub fn of(include: Include, includer: &[u8], flags: &Flags) -> Self {
        let (folder, _) = split_folder(includer);
        let has_it = |folder: &[u8]| {
            flags.job.cwd.join(as_path(folder)).join(as_path(include.name)).is_file()
        };
        let mut quoted = flags.iter().filter(|flag| flag.name == "-iquote");
        let start = match include {
            Include { is_next: true, .. } => Start::After(includer.into()),
            Include { is_quoted: false, .. } => Start::Bracketed,
            _ if has_it(folder) => Start::Beside(folder.into()),
            _ if quoted.any(|flag| has_it(flag.value)) => Start::Quoted,
            _ => Start::Bracketed,
        };
        Self(start, include.name.into())
    }
}

/// `path` as a depfile has it.
fn listed(mut path: &[u8]) -> &[u8] {
    while let Some(rest) = path.strip_prefix(b"./") {
        path = rest.trim_start_with(|it| it == '/');
    }
    path
}

/// What the plain job lists.
pub(super) enum Joined {
    Exactly(Vec<BString>),
    /// These, less some that are there twice.
    AtMost(Vec<BString>),
}

/// `rest` is what the run that went on from the image listed, and `texts` what it read.
pub(super) fn join(
    details: &Details,
    rest: &[BString],
    (texts, observed): (&[Text], &Observation),
    flags: &Flags,
) -> Joined {
    // Both lists start with the source, and perhaps with the header that gcc reads before it.
    let predefines =
        |list: &[BString]| list.get(1).is_some_and(|it| it.ends_with(b"/stdc-predef.h"));
    let (source, rest) =
        rest.split_at(1 + usize::from(predefines(rest) && predefines(&details.listed)));
    let opening = source.iter().take(1).chain(details.listed.iter().skip(1));
    let known: foldhash::HashSet<_> = details.files.iter().map(|it| listed(&it.path)).collect();
    let (again, new): (Vec<_>, Vec<_>) = rest.iter().partition(|it| known.contains(it.as_bytes()));
    if again.is_empty() || are_old_searches(&again, details, (texts, observed), flags) {
        Joined::Exactly(opening.chain(new).cloned().collect())
    } else {
        Joined::AtMost(opening.chain(rest).cloned().collect())
    }
}

/// Whether the opening made each search in `texts` that can have led to one of these `headers`.
fn are_old_searches(
    headers: &[&BString],
    details: &Details,
    (texts, observed): (&[Text], &Observation),
    flags: &Flags,
) -> bool {
    let all =
        texts.iter().flat_map(|text| Include::all(&text.bytes).map(move |it| Some((it?, text))));
    let Some(includes) = all.collect::<Option<Vec<_>>>() else { return false };
    headers.iter().all(|header| {
        // A system header goes by its real path if that is shorter.
        let links = observed.paths.iter().filter_map(|(path, access)| match access {
            Access::Resolved(real) if **header == bytes_of(real) => Some(bytes_of(path)),
            _ => None,
        });
        let paths: Vec<_> = links.chain([header.as_bytes()]).collect();
        let candidates = includes.iter().filter(|(include, _)| {
            let mut folders = paths.iter().filter_map(|it| it.strip_suffix(listed(include.name)));
            folders.any(|folder| matches!(folder, [] | [.., b'/']))
        });
        let mut searches =
            candidates.map(|(it, text)| Search::of(*it, &text.path, flags)).peekable();
        searches.peek().is_some() && searches.all(|it| details.scan.searches.contains(&it))
    })
}

/// Whether `files` are `most`, less some repeats.
pub(super) fn is_within(files: &[BString], most: &[BString]) -> bool {
    let (mut left, all) = (most.iter(), foldhash::HashSet::from_iter(files));
    files.iter().all(|file| left.any(|it| it == file)) && most.iter().all(|it| all.contains(it))
}
