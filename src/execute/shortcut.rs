//! Jobs that stand in for one plain job, and taking their result as its own.

use std::fs;
use std::io;

use super::JobResult;
use crate::cache::{Draft, Footprint, NotStored};
use crate::model::job::{File, Job};
use crate::model::outcome::Outcome;
use crate::process::Launcher;

/// A way to a job's result. The stand-ins write only temporaries.
pub(crate) trait Shortcut: Send {
    /// The stand-ins, each of which needs the one before it.
    fn jobs(&self) -> &[Job];

    /// For each output of the plain job, the temporary that a stand-in writes in its place.
    fn outputs(&self) -> &[File];

    /// Judges the `results` of the stand-ins, which end with the first that failed.
    fn judge(&self, results: &[JobResult], cx: &Launcher) -> Verdict;
}

/// What a shortcut's work is worth.
pub(crate) enum Verdict {
    /// It is what the plain job would give.
    Accept,
    /// The plain job would fail as the last stand-in did, and leave no main output.
    Fail,
    /// The plain job has to run, for this reason.
    Refuse(String),
}

/// A shortcut, and the results of its jobs so far.
pub(super) struct RewrittenJobs {
    pub shortcut: Box<dyn Shortcut>,
    pub results: Vec<JobResult>,
}

impl RewrittenJobs {
    /// Whether all the stand-ins have run, or one has failed.
    pub fn is_decided(&self) -> bool {
        self.results.len() == self.shortcut.jobs().len()
            || self.results.last().is_some_and(|last| last.outcome == Outcome::Failed)
    }
}

type Parts = Vec<Result<Footprint, NotStored>>;

/// Puts the stand-ins' outputs in place, and gives the result of `job` with what it rests on.
pub(super) fn commit(
    job: &Job,
    stand_ins: RewrittenJobs,
    cx: &Launcher,
) -> Result<(JobResult, Parts), String> {
    let RewrittenJobs { shortcut, mut results } = stand_ins;
    let has_succeeded = match shortcut.judge(&results, cx) {
        Verdict::Refuse(reason) => return Err(reason),
        _ if results.iter().any(|it| !it.spilled.is_empty()) => {
            return Err("it prints too much".into());
        }
        Verdict::Accept => true,
        Verdict::Fail => false,
    };
    install(job, shortcut.outputs(), has_succeeded, cx)?;
    let mut last = results.pop().expect("a shortcut has a job");
    // The stand-ins have been counted.
    last.saved = Default::default();
    let mut parts = vec![last.footprint.clone()];
    for earlier in results.into_iter().rev() {
        last.printed.stdout.splice(..0, earlier.printed.stdout);
        last.printed.stderr.splice(..0, earlier.printed.stderr);
        last.cost = earlier.cost.then(last.cost);
        parts.insert(0, earlier.footprint);
    }
    Ok((last, parts))
}

/// Puts `temporaries` in the places of the outputs of `job`. A failure leaves no main output.
pub(super) fn install(
    job: &Job,
    temporaries: &[File],
    has_succeeded: bool,
    cx: &Launcher,
) -> Result<(), String> {
    // The main output comes last, since it is what tells make that the job is done.
    let mut indices = (usize::from(!has_succeeded)..job.outputs.len()).rev();
    let installed = indices.try_for_each(|index| install_one(job, index, &temporaries[index], cx));
    installed.map_err(|error| error.kind().to_string())
}

/// The main output is replaced in one step, and any other is written over or removed.
fn install_one(job: &Job, index: usize, temporary: &File, cx: &Launcher) -> io::Result<()> {
    let (from, to) =
        (cx.scratch.locate(job, temporary)?, cx.scratch.locate(job, &job.outputs[index])?);
    match fs::File::open(from) {
        Ok(made) if index == 0 => Draft::publish_copy(made, &to, 0o666),
        Ok(mut made) => io::copy(&mut made, &mut fs::File::create(to)?).map(drop),
        Err(error) if index > 0 && error.kind() == io::ErrorKind::NotFound => {
            if to.exists() {
                fs::remove_file(to)
            } else {
                Ok(())
            }
        }
        Err(error) => Err(error),
    }
}
