//! The JSON of `--report`.

use std::borrow::Cow;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use serde::Serialize;

use crate::model::job::{Phase, Triple};
use crate::model::outcome::{BuildRecord, JobRecord, Outcome};

/// Goes up when a key is removed or changes its meaning.
const VERSION: u32 = 1;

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
}

impl<'a> ReportedJob<'a> {
    pub(super) fn new(job: &'a JobRecord) -> Self {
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
            start: job.start.as_micros() as f64 / 1e6,
            seconds: job.time.as_micros() as f64 / 1e6,
        }
    }
}

/// Writes the report on one line. Bytes of a path that are not UTF-8 become U+FFFD.
pub fn write(build: &BuildRecord, out: impl Write) -> io::Result<()> {
    let jobs = build.jobs.iter().map(ReportedJob::new).collect();
    write_json(&Report { version: VERSION, handed_over: build.handed_over.as_deref(), jobs }, out)
}

pub(super) fn write_json(value: &impl Serialize, out: impl Write) -> io::Result<()> {
    let mut out = BufWriter::new(out);
    serde_json::to_writer(&mut out, value)?;
    writeln!(out)?;
    out.flush()
}
