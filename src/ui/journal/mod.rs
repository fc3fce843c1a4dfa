//! What each invocation did, kept for `braid explain`: one append to one file for each folder.
//! Nothing in here ever fails a build.

mod files;
mod owner;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

pub(super) use files::Journal;
pub(super) use owner::Owner;

use super::words;
use crate::frontend::ninja::is_trial;
use crate::model::outcome::{BuildRecord, JobRecord, Outcome};

/// What a noted reason ends with if the job went on from a saved opening, or before why it did not.
const RESUMED: &str = "went on from a saved opening";
const NOT_RESUMED: &str = "parsed its headers anew: ";

/// One invocation. Any change to these types needs a new [`files::FOLDER`].
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Entry {
    /// serde refuses a `PathBuf` that is not UTF-8.
    pub folder: OsString,
    /// The compiler and the first inputs of a command that has no jobs.
    pub about: String,
    pub owner: Option<Owner>,
    pub ended: SystemTime,
    pub time: Duration,
    pub slots: usize,
    pub handed_over: Option<String>,
    pub jobs: Vec<Noted>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Noted {
    pub title: String,
    pub arch: String,
    pub files: Vec<String>,
    pub after: Vec<usize>,
    pub outcome: Outcome,
    pub reason: Option<String>,
    pub not_stored: Option<String>,
    pub time: Duration,
}

impl Entry {
    /// Whether the command only tried the compiler out, for `configure`, CMake or Meson.
    pub fn is_probe(&self) -> bool {
        let is_test = |name: &str| {
            let stem = Path::new(name).file_stem().unwrap_or_default();
            stem == "conftest" || name.contains("meson-private/")
        };
        let files = self.jobs.iter().flat_map(|job| &job.files).map(String::as_str);
        self.owner.as_ref().is_some_and(|owner| owner.name == owner::CONFIGURE)
            || is_trial(self.folder.as_ref())
            || files.chain(self.about.split(' ')).any(is_test)
    }
}

impl Noted {
    /// Whether it is no job, but the saving of an opening.
    pub fn is_save(&self) -> bool {
        self.title.starts_with(words::SAVE)
    }

    /// The file that it is known by.
    pub fn subject(&self) -> Option<&str> {
        self.title.strip_prefix(words::SAVE).unwrap_or(&self.title).split_once(' ').map(|it| it.1)
    }

    /// Why it ran, and whether it went on from a saved opening or why not.
    pub fn reasons(&self) -> (Option<&str>, Option<Result<(), &str>>) {
        let Some(text) = self.reason.as_deref() else { return (None, None) };
        let (rest, resumed) = match (text.strip_suffix(RESUMED), text.split_once(NOT_RESUMED)) {
            (Some(rest), _) => (rest, Some(Ok(()))),
            (_, Some((rest, why))) => (rest, Some(Err(why))),
            _ => (text, None),
        };
        (Some(rest.trim_end_matches("; ")).filter(|it| !it.is_empty()), resumed)
    }

    fn new((job, title): (&JobRecord, String)) -> Self {
        let text = |path: &PathBuf| path.to_string_lossy().into_owned();
        let opening = job.resumed.as_ref().map(|resumed| match resumed {
            Ok(()) => RESUMED.to_owned(),
            Err(why) => format!("{NOT_RESUMED}{why}"),
        });
        let reasons = job.reason.iter().cloned().chain(opening);
        Self {
            title,
            arch: job.triple.gpu().unwrap_or(job.triple.arch()).into(),
            files: job.inputs.iter().chain(&job.outputs).map(text).collect(),
            after: job.after.clone(),
            outcome: job.outcome,
            reason: reasons.reduce(|first, second| format!("{first}; {second}")),
            not_stored: job.not_stored.clone(),
            time: job.time,
        }
    }
}

impl Journal {
    /// Notes an invocation in `folder` that ends now, after `time`.
    pub fn note(
        &self,
        (folder, owner): (&Path, Option<Owner>),
        about: String,
        time: Duration,
        build: &BuildRecord,
    ) {
        let entry = Entry {
            folder: folder.into(),
            owner,
            ended: SystemTime::now(),
            time,
            about,
            slots: build.slots,
            handed_over: build.handed_over.clone(),
            jobs: build.jobs.iter().zip(words::titles(&build.jobs)).map(Noted::new).collect(),
        };
        if let Err(error) = self.append(folder, &entry) {
            tracing::debug!(%error, "could not write the journal");
        }
    }

    /// The latest invocation in or under `folder`, with all others of the same make or ninja run,
    /// in the order in which they ended.
    pub fn last_build(&self, folder: &Path) -> Vec<Entry> {
        let mut entries = self.read(|entry| Path::new(&entry.folder).starts_with(folder));
        entries.sort_by_key(|entry| entry.ended);
        let Some(last) = entries.pop() else { return entries };
        entries.retain(|entry| entry.owner.is_some() && entry.owner == last.owner);
        entries.push(last);
        entries
    }
}
