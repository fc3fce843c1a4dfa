//! What each invocation did, kept for `braid explain`: one append to one file for each folder.
//! Nothing in here ever fails a build.

mod files;
mod owner;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

pub(super) use files::Journal;
use owner::Owner;

use super::words;
use crate::model::outcome::{BuildRecord, JobRecord, Outcome};

/// One invocation. Any change to these types needs a new [`files::FOLDER`].
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Entry {
    /// serde refuses a `PathBuf` that is not UTF-8.
    folder: OsString,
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

impl Noted {
    fn new((job, title): (&JobRecord, String)) -> Self {
        let text = |path: &PathBuf| path.to_string_lossy().into_owned();
        let opening = job.resumed.as_ref().map(|resumed| match resumed {
            Ok(()) => "went on from a saved opening".to_owned(),
            Err(why) => format!("parsed its headers anew: {why}"),
        });
        let reasons = job.reason.iter().cloned().chain(opening);
        Self {
            title,
            arch: job.triple.arch().into(),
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
    pub fn note(&self, folder: &Path, about: String, time: Duration, build: &BuildRecord) {
        let entry = Entry {
            folder: folder.into(),
            owner: Owner::find(),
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
