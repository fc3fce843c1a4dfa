//! The timeline of `--trace`, in Chrome's trace event format.

use std::collections::BTreeSet;
use std::io::{self, Write};

use serde::Serialize;

use super::report::{ReportedJob, write_json};
use super::words;
use crate::model::outcome::{BuildRecord, Outcome};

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
    Complete { cat: &'static str, ts: u64, dur: u64, args: ReportedJob<'a> },
}

#[derive(Serialize)]
struct Name {
    name: String,
}

/// Writes one lane for each worker, with a slice for each job that was not skipped.
pub fn write(build: &BuildRecord, out: impl Write) -> io::Result<()> {
    // Viewers take thread 0 for the system's idle task.
    let event = |lane: usize, name, kind| Event { pid: 1, tid: lane + 1, name, kind };
    let naming =
        |lane, what: &str, name| event(lane, what.into(), Kind::Metadata { args: Name { name } });

    let jobs = build
        .jobs
        .iter()
        .zip(words::titles(&build.jobs))
        .filter(|(job, _)| job.outcome != Outcome::Skipped);
    let lanes: BTreeSet<_> = jobs.clone().map(|(job, _)| job.lane).collect();
    let mut events = vec![naming(0, "process_name", "braid".into())];
    events.extend(lanes.into_iter().map(|lane| naming(lane, "thread_name", "worker".into())));
    events.extend(jobs.map(|(job, title)| {
        // Rounding both ends the same way keeps neighbours from overlapping.
        let [ts, end] = [job.start, job.start + job.time].map(|time| time.as_micros() as u64);
        let (cat, args) = (words::outcome(job.outcome), ReportedJob::new(job));
        event(job.lane, title, Kind::Complete { cat, ts, dur: end - ts, args })
    }));
    write_json(&Trace { trace_events: events }, out)
}
