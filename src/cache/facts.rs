//! What had to be true of the world for a job to give its result, as plain data.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;

use bstr::{BString, ByteSlice};
use foldhash::HashSet;
use rustix::fs::FileType;
use serde::{Deserialize, Serialize};

use super::digest::{Digest, Fields};
use super::files::{Moment, file_type};
use super::view::View;
use crate::model::Environment;
use crate::model::job::Job;
use crate::model::paths::{as_path, bytes_of};
use crate::process::{Stamp, has_jobserver};

/// Variables that differ from run to run and never reach a result.
const IGNORED_VARIABLES: [&str; 2] = ["TMPDIR", "FAKEROOTKEY"];
/// Variables that the dynamic loader reads, before anything can watch.
pub(super) const LOADER_VARIABLES: [&str; 3] = ["LD_LIBRARY_PATH", "LD_PRELOAD", "LD_AUDIT"];

/// Paths are as the tool spelt them, so relative to the job's folder unless absolute.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Facts {
    pub files: Vec<FileFact>,
    pub absent: Vec<AbsentPaths>,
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
        pinned: bool,
    },
}

/// Paths under one folder that led nowhere.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct AbsentPaths {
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

impl AbsentPaths {
    pub fn names(&self) -> impl Iterator<Item = &[u8]> {
        self.names.split(|byte| *byte == 0).filter(|name| !name.is_empty())
    }

    pub fn paths(&self) -> impl Iterator<Item = Vec<u8>> {
        self.names().map(|name| [&self.folder[..], name].concat())
    }
}

/// Groups absent paths under their nearest existing folders, or returns one that is there after
/// all. `view` must have seen nothing before `now`.
pub(super) fn group_absent(
    absent: impl IntoIterator<Item = impl AsRef<[u8]>>,
    view: &mut View,
    now: Moment,
) -> Result<Vec<AbsentPaths>, BString> {
    let mut groups = BTreeMap::<(BString, bool), AbsentPaths>::new();
    let mut missing = HashSet::<BString>::default();
    for path in absent {
        let path = path.as_ref();
        let mut cuts = (0..=path.len()).rev().filter(|cut| *cut == 0 || path[cut - 1] == b'/');
        let is_folder = |stamp: &Stamp| file_type(stamp) == FileType::Directory;
        let nearest = cuts.find_map(|cut| {
            // Unlike the stamp of an absent folder, this answer is kept for the next path.
            view.has(&path[..cut], b"").then_some(())?;
            Some((cut, view.folder_stamp(&path[..cut]).filter(is_folder)?))
        });
        let (cut, stamp) = nearest.ok_or(path)?;
        let (folder, name) = path.split_at(cut);
        // A folder's stamp vouches only for names that are not in it. A dangling link is.
        let first = &path[..cut + name.find_byte(b'/').unwrap_or(name.len())];
        let unlisted = missing.contains(first.as_bstr())
            || (fs::symlink_metadata(view.locate(first)).is_err() && missing.insert(first.into()));
        if !unlisted && view.stamp(path).is_some() {
            return Err(path.into());
        }
        let stamp = Some(stamp).filter(|stamp| unlisted && now.pins(stamp));
        let new = || AbsentPaths { folder: folder.into(), stamp, names: BString::default() };
        let group = groups.entry((folder.into(), stamp.is_some())).or_insert_with(new);
        group.names.extend(name.iter().chain(b"\0"));
    }
    Ok(groups.into_values().collect())
}

/// The variables that can shape the result of a tool that was seen to `read` these.
pub fn relevant_variables(read: &[OsString]) -> impl Iterator<Item = &OsStr> {
    let read = read.iter().filter(|name| !IGNORED_VARIABLES.iter().any(|ignored| ignored == name));
    read.map(OsString::as_os_str).chain(LOADER_VARIABLES.map(OsStr::new))
}

/// Values may be secrets, so this is all that is ever stored of one.
pub(super) fn variable_digest(name: &[u8], value: Option<&OsStr>) -> Option<Digest> {
    let (mut fields, value) = (Fields::new("variable"), bytes_of(value?));
    if name != b"MAKEFLAGS" {
        return Some(fields.bytes(name).bytes(value).digest());
    }
    // Of make's jobserver, only whether one can be used counts: not its address, nor its size.
    let is_limit = |word: &&[u8]| {
        let option = word.trim_start_with(|it| it == '-');
        option.len() < word.len() && matches!(option, [b'j' | b'l', ..])
    };
    let others: Vec<_> = value.split_str(" ").filter(|word| !is_limit(word)).collect();
    Some(fields.bytes(name).value(&(others, has_jobserver())).digest())
}

fn extend_unique<T: Clone + Eq + std::hash::Hash>(all: &mut Vec<T>, more: impl Iterator<Item = T>) {
    let known: HashSet<&T> = all.iter().collect();
    let new: Vec<T> = more.filter(|item| !known.contains(item)).collect();
    all.extend(new);
}

impl Facts {
    /// Adds the facts of another run. Where the two disagree both are kept, and never both hold.
    pub(super) fn merge(&mut self, other: &Self) {
        extend_unique(&mut self.files, other.files.iter().cloned());
        extend_unique(&mut self.absent, other.absent.iter().cloned());
        extend_unique(&mut self.answers, other.answers.iter().cloned());
        self.variables.extend(other.variables.clone());
    }

    pub(super) fn add_variables(
        &mut self,
        job: &Job,
        env: &Environment,
        names: impl IntoIterator<Item: AsRef<OsStr>>,
    ) {
        for name in names {
            let digest = variable_digest(bytes_of(&name), env.after(&job.env, &name));
            self.variables.insert(bytes_of(&name).into(), digest);
        }
    }

    /// The variables that are set, with their values.
    pub(super) fn values<'a>(
        &'a self,
        job: &'a Job,
        env: &'a Environment,
    ) -> impl Iterator<Item = (&'a BString, &'a [u8])> {
        let value = |name: &'a BString| Some((name, bytes_of(env.after(&job.env, as_path(name))?)));
        self.variables.keys().filter_map(value)
    }

    /// The regular files whose contents are known.
    pub(super) fn hashed(&self) -> impl Iterator<Item = (&FileFact, Digest)> {
        self.files.iter().filter_map(|file| match (file.contents, file_type(&file.stamp)) {
            (Contents::Hashed { digest, .. }, FileType::RegularFile) => Some((file, digest)),
            _ => None,
        })
    }
}
