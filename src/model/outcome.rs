//! What became of a build's jobs: the plain data behind reports, graphs, traces and `explain`.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::job::{File, Job, Phase, Triple};

/// How the reason of a hit starts if its result has outlived an edit.
pub(crate) const INERT_EDIT: &str = "inert edit: ";

/// How the reason of a job starts if it is a whole command that the real compiler gets.
pub(crate) const HANDED_OVER: &str = "handed over: ";

/// The status of a process that has exited with `code`.
pub(crate) fn exit(code: u8) -> ExitStatus {
    ExitStatus::from_raw(i32::from(code) << 8)
}

/// How a job ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// Its tool ran on this machine and succeeded.
    Ran,
    /// Its result came from the local cache.
    Cached,
    /// Its result came from a server's cache or workers.
    Remote,
    /// Its tool failed.
    Failed,
    /// It was not needed or not reached: a dry run, an earlier failure or an interrupt.
    Skipped,
}

/// What a job took when it ran.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cost {
    /// Wall time.
    pub time: Duration,
    /// Peak resident memory in bytes.
    pub memory: u64,
}

impl Cost {
    /// Of this run and the `next`, one after the other.
    pub(crate) fn then(self, next: Self) -> Self {
        Self { time: self.time + next.time, memory: self.memory.max(next.memory) }
    }
}

/// What a job wrote to its two streams.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Printed {
    /// Standard output. Empty when both streams lead to one place.
    pub stdout: Vec<u8>,
    /// Standard error, with standard output woven in when both lead to one place.
    pub stderr: Vec<u8>,
}

impl Printed {
    /// Whether the job was silent.
    pub fn is_empty(&self) -> bool {
        self.stdout.is_empty() && self.stderr.is_empty()
    }
}

/// One job of a finished or planned build.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobRecord {
    /// The phase that users know the job by.
    pub phase: Phase,
    /// Its target.
    pub triple: Triple,
    /// Its declared inputs, as users know them.
    pub inputs: Vec<PathBuf>,
    /// Its declared outputs, as users know them.
    pub outputs: Vec<PathBuf>,
    /// The jobs that it waited for, as indices into [`BuildRecord::jobs`].
    pub after: Vec<usize>,
    /// How it ended.
    pub outcome: Outcome,
    /// Why it ran, or why it was skipped.
    pub reason: Option<String>,
    /// Why its result could not be cached, if it ran with the cache on and was not stored.
    pub not_stored: Option<String>,
    /// Whether it went on from a saved opening, or why not, if something stood in the way.
    pub resumed: Option<Result<(), String>>,
    /// The time that the scheduler expected it to take.
    pub estimate: Duration,
    /// When it started, counted from the start of the build.
    pub start: Duration,
    /// How long it took.
    pub time: Duration,
    /// The worker that did it, counted from 0.
    pub lane: usize,
}

impl JobRecord {
    /// The record of a job that has not started.
    pub(crate) fn of(job: &Job) -> Self {
        let names = |files: &[File]| files.iter().map(|file| file.name().to_owned()).collect();
        Self {
            phase: job.action,
            triple: job.triple.clone(),
            inputs: names(&job.inputs),
            outputs: names(&job.outputs),
            after: Vec::new(),
            outcome: Outcome::Skipped,
            reason: None,
            not_stored: None,
            resumed: None,
            estimate: Duration::ZERO,
            start: Duration::ZERO,
            time: Duration::ZERO,
            lane: 0,
        }
    }

    /// The same for saving the opening of the job's source.
    pub(crate) fn of_opening(job: &Job) -> Self {
        Self { phase: Phase::Save, outputs: Vec::new(), ..Self::of(job) }
    }
}

/// A finished or planned build.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BuildRecord {
    /// The name of the reason for which the real compiler got the command, if it did.
    pub handed_over: Option<String>,
    /// The jobs, in the order in which the compiler would run them.
    pub jobs: Vec<JobRecord>,
    /// How many jobs could run at once.
    pub slots: usize,
    /// Wall time of the whole build.
    pub time: Duration,
}
