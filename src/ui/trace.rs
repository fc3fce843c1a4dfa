//! The timeline of `--trace`, in Chrome's trace event format.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;
use std::time::SystemTime;

use serde::Serialize;

use super::report::{Origin, ReportedJob, write_json};
use super::run::{Run, RunFile};
use super::words;
use crate::model::outcome::{BuildRecord, JobRecord, Outcome};

/// How the trace of a run starts.
pub(super) const OPENING: &str = r#"{"traceEvents":["#;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Trace<'a> {
    trace_events: Vec<Event<'a>>,
}

#[derive(Serialize)]
struct Event<'a> {
    pid: u32,
    tid: usize,
    name: String,
    #[serde(flatten)]
    kind: Kind<'a>,
}

#[derive(Serialize)]
#[serde(tag = "ph")]
enum Kind<'a> {
    #[serde(rename = "M")]
    Metadata { args: Name },
    /// Times are in microseconds.
    #[serde(rename = "X")]
    Complete { cat: &'static str, ts: u64, dur: u64, args: Box<ReportedJob<'a>> },
}

#[derive(Serialize)]
struct Name {
    name: String,
}

/// Writes one lane for each worker, with a slice for each job that was not skipped.
pub fn write(build: &BuildRecord, out: impl Write) -> io::Result<()> {
    write_json(&Trace { trace_events: events(build, None, &mut Run::default()) }, out)
}

/// Adds a command's jobs to the trace of its run.
pub(super) fn add(
    build: &BuildRecord,
    (folder, began): (&Path, SystemTime),
    file: &RunFile,
) -> io::Result<()> {
    file.add(Some(build), |run| events(build, Some(&Origin::new(run, folder, began)), run))
}

/// Each worker of `build` takes one of the lanes of `run`, and new lanes are named.
fn events<'a>(
    build: &'a BuildRecord,
    origin: Option<&Origin<'a>>,
    run: &mut Run,
) -> Vec<Event<'a>> {
    // Viewers take thread 0 for the system's idle task.
    let event = |lane: usize, name, kind| Event { pid: 1, tid: lane + 1, name, kind };
    let naming = |lane, what: &str, name: &str| {
        event(lane, what.into(), Kind::Metadata { args: Name { name: name.into() } })
    };
    let offset = origin.map(|it| it.start).unwrap_or_default();
    // Rounding both ends the same way keeps neighbours from overlapping.
    let span = |job: &JobRecord| {
        [job.start, job.start + job.time].map(|time| (offset + time).as_micros() as u64)
    };
    let jobs = build.jobs.iter().zip(words::titles(&build.jobs));
    let jobs = jobs.filter(|(job, _)| job.outcome != Outcome::Skipped);
    let mut workers = BTreeMap::new();
    for (job, _) in jobs.clone() {
        let [start, end] = span(job);
        let [first, last] = workers.entry(job.lane).or_insert([start, end]);
        (*first, *last) = (start.min(*first), end.max(*last));
    }
    let known = run.lanes.len();
    let take = |(worker, [start, end]): (usize, [u64; 2])| (worker, run.take_lane(start, end));
    let lanes: BTreeMap<_, _> = workers.into_iter().map(take).collect();

    let mut events =
        Vec::from_iter((run.commands == 0).then(|| naming(0, "process_name", "braid")));
    events.extend((known..run.lanes.len()).map(|lane| naming(lane, "thread_name", "worker")));
    events.extend(jobs.map(|(job, title)| {
        let ([ts, end], cat) = (span(job), words::outcome(job.outcome));
        let args = Box::new(ReportedJob::new(job, origin));
        event(lanes[&job.lane], title, Kind::Complete { cat, ts, dur: end - ts, args })
    }));
    events
}
