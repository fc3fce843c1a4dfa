//! The JSON of `--report`.

use std::borrow::Cow;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::Serialize;

use super::run::{Run, RunFile};
use crate::model::job::{Phase, Triple};
use crate::model::outcome::{BuildRecord, JobRecord, Outcome};

/// Goes up when a key is removed or changes its meaning.
const VERSION: u32 = 1;
/// How the report of a run starts, with the same version.
pub(super) const OPENING: &str = r#"{"version":1,"jobs":["#;

#[derive(Serialize)]
struct Report<'a> {
    version: u32,
    handed_over: Option<&'a str>,
    jobs: Vec<ReportedJob<'a>>,
}

/// A job as the report lists it, and as a trace describes it.
#[derive(Serialize)]
pub(super) struct ReportedJob<'a> {
    action: Phase,
    triple: &'a Triple,
    inputs: Vec<Cow<'a, str>>,
    outputs: Vec<Cow<'a, str>>,
    outcome: Outcome,
    reason: Option<&'a str>,
    not_stored: Option<&'a str>,
    resumed: bool,
    not_resumed: Option<&'a str>,
    start: f64,
    seconds: f64,
    #[serde(flatten)]
    origin: Option<Origin<'a>>,
}

/// Which command of a run some jobs belong to.
#[derive(Clone, Serialize)]
pub(super) struct Origin<'a> {
    command: usize,
    folder: Cow<'a, str>,
    /// When its build began, from the start of the run.
    #[serde(skip)]
    pub start: Duration,
}

impl<'a> Origin<'a> {
    /// That of the next command to end in `run`, whose build `began` in `folder`.
    pub fn new(run: &Run, folder: &'a Path, began: SystemTime) -> Self {
        Self {
            command: run.commands,
            folder: folder.to_string_lossy(),
            start: run.since_start(began),
        }
    }
}

impl<'a> ReportedJob<'a> {
    pub(super) fn new(job: &'a JobRecord, origin: Option<&Origin<'a>>) -> Self {
        let start = job.start + origin.map(|it| it.start).unwrap_or_default();
        let texts = |paths: &'a [PathBuf]| paths.iter().map(|p| p.to_string_lossy()).collect();
        Self {
            action: job.phase,
            triple: &job.triple,
            inputs: texts(&job.inputs),
            outputs: texts(&job.outputs),
            outcome: job.outcome,
            reason: job.reason.as_deref(),
            not_stored: job.not_stored.as_deref(),
            resumed: job.resumed == Some(Ok(())),
            not_resumed: job.resumed.as_ref().and_then(|it| it.as_ref().err().map(String::as_str)),
            start: start.as_micros() as f64 / 1e6,
            seconds: job.time.as_micros() as f64 / 1e6,
            origin: origin.cloned(),
        }
    }
}

/// Writes the report on one line. Bytes of a path that are not UTF-8 become U+FFFD.
pub fn write(build: &BuildRecord, out: impl Write) -> io::Result<()> {
    let jobs = build.jobs.iter().map(|job| ReportedJob::new(job, None)).collect();
    write_json(&Report { version: VERSION, handed_over: build.handed_over.as_deref(), jobs }, out)
}

/// Adds a command's jobs to the report of its run.
pub(super) fn add(
    build: &BuildRecord,
    (folder, began): (&Path, SystemTime),
    file: &RunFile,
) -> io::Result<()> {
    file.add(Some(build), |run| {
        let origin = Origin::new(run, folder, began);
        build.jobs.iter().map(|job| ReportedJob::new(job, Some(&origin))).collect()
    })
}

pub(super) fn write_json(value: &impl Serialize, out: impl Write) -> io::Result<()> {
    let mut out = BufWriter::new(out);
    serde_json::to_writer(&mut out, value)?;
    writeln!(out)?;
    out.flush()
}
