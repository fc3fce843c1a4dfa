//! What had to be true of the world for a job to give its result, as plain data.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use bstr::{BString, ByteSlice};
use foldhash::HashSet;
use rustix::fs::FileType;
use serde::{Deserialize, Serialize};

use super::digest::{Digest, Fields};
use super::files::{Moment, file_type};
use super::view::View;
use crate::model::job::Job;
use crate::process::Stamp;

/// Paths are as the tool spelt them, so relative to the job's folder unless absolute.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Facts {
    pub files: Vec<FileFact>,
    pub gaps: Vec<Gap>,
    pub answers: Vec<(BString, Answer)>,
    /// The variables that were read, and digests of those that were set.
    pub variables: BTreeMap<BString, Option<Digest>>,
}

/// A path that led to something.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct FileFact {
    pub path: BString,
    /// Gives the file's type, and which paths lead to one file. The rest is only a shortcut.
    pub stamp: Stamp,
    pub contents: Contents,
    /// Whether its size and modification time matter too.
    pub dated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Contents {
    /// The tool only looked it up.
    Unread,
    /// Part of the tool itself, too large to hash for one job, so known by its stamp.
    Code,
    /// A file's bytes or a folder's names.
    Hashed {
        digest: Digest,
        /// Whether an equal stamp proves equal contents.
        settled: bool,
    },
}

/// Paths under one folder that led nowhere.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Gap {
    /// Empty, or ending in a slash.
    pub folder: BString,
    /// While the folder has this stamp, none of the names can have appeared.
    pub stamp: Option<Stamp>,
    /// The rest of each path, ended by a NUL. One string is much quicker to load than hundreds.
    pub names: BString,
}

/// What the system answered to a question about a path.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Answer {
    Permitted { mode: u8, granted: bool },
    Link(Option<BString>),
    Resolved(BString),
}

pub(crate) fn owned(path: PathBuf) -> BString {
    path.into_os_string().into_vec().into()
}

impl Gap {
    pub fn names(&self) -> impl Iterator<Item = &[u8]> {
        self.names.split(|byte| *byte == 0).filter(|name| !name.is_empty())
    }

    pub fn paths(&self) -> impl Iterator<Item = Vec<u8>> {
        self.names().map(|name| [&self.folder[..], name].concat())
    }
}

/// Groups absent paths under their nearest existing folders, or returns one that is there after
/// all. `view` must have seen nothing before `now`.
pub(super) fn find_gaps(
    absent: impl IntoIterator<Item = impl AsRef<[u8]>>,
    view: &mut View,
    now: Moment,
) -> Result<Vec<Gap>, BString> {
    let mut gaps = BTreeMap::<(BString, bool), Gap>::new();
    let mut missing = HashSet::<BString>::default();
    for path in absent {
        let path = path.as_ref();
        let mut cuts = (0..=path.len()).rev().filter(|cut| *cut == 0 || path[cut - 1] == b'/');
        let is_folder = |stamp: &Stamp| file_type(stamp) == FileType::Directory;
        let nearest =
            cuts.find_map(|cut| Some((cut, view.folder_stamp(&path[..cut]).filter(is_folder)?)));
        let (cut, stamp) = nearest.ok_or(path)?;
        let (folder, name) = path.split_at(cut);
        // A folder's stamp vouches only for names that are not in it. A dangling link is.
        let first = &path[..cut + name.find_byte(b'/').unwrap_or(name.len())];
        let unlisted = missing.contains(first.as_bstr())
            || (fs::symlink_metadata(view.locate(first)).is_err() && missing.insert(first.into()));
        if !unlisted && view.stamp(path).is_some() {
            return Err(path.into());
        }
        let stamp = Some(stamp).filter(|stamp| unlisted && now.settles(stamp));
        let new = || Gap { folder: folder.into(), stamp, names: BString::default() };
        let gap = gaps.entry((folder.into(), stamp.is_some())).or_insert_with(new);
        gap.names.extend(name.iter().chain(b"\0"));
    }
    Ok(gaps.into_values().collect())
}

/// The value that a job's tool finds in a variable.
pub(super) fn variable(job: &Job, name: &[u8]) -> Option<OsString> {
    let name = OsStr::from_bytes(name);
    match job.env.iter().rfind(|(set, _)| set == name) {
        Some((_, value)) => value.clone(),
        None => std::env::var_os(name),
    }
}

/// Values may be secrets, so this is all that is ever stored of one.
pub(super) fn variable_digest(job: &Job, name: &[u8]) -> Option<Digest> {
    variable(job, name)
        .map(|value| Fields::new("variable").bytes(name).bytes(value.as_bytes()).digest())
}

fn extend_unique<T: Clone + Eq + std::hash::Hash>(all: &mut Vec<T>, more: impl Iterator<Item = T>) {
    let known: HashSet<&T> = all.iter().collect();
    let new: Vec<T> = more.filter(|item| !known.contains(item)).collect();
    all.extend(new);
}

impl Facts {
    /// Adds the facts of another run. Where the two disagree both are kept, and never both hold.
    pub(super) fn merge(&mut self, other: &Self, keep_dates: bool) {
        let redate = |file: &FileFact| FileFact { dated: file.dated && keep_dates, ..file.clone() };
        extend_unique(&mut self.files, other.files.iter().map(redate));
        extend_unique(&mut self.gaps, other.gaps.iter().cloned());
        extend_unique(&mut self.answers, other.answers.iter().cloned());
        self.variables.extend(other.variables.clone());
    }

    pub(super) fn add_variables(&mut self, job: &Job, names: impl IntoIterator<Item: AsRef<[u8]>>) {
        for name in names {
            self.variables.insert(name.as_ref().into(), variable_digest(job, name.as_ref()));
        }
    }

    /// The stamps that stand for known contents.
    pub(super) fn digests(&self) -> impl Iterator<Item = (Stamp, Digest)> {
        self.files.iter().filter_map(|file| match file.contents {
            Contents::Hashed { digest, settled: true } => Some((file.stamp, digest)),
            _ => None,
        })
    }
}
