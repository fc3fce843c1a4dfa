//! Counts a build as users do: a source is one thing, however many jobs it takes.

use std::io;
use std::path::PathBuf;

use foldhash::{HashMap, HashSet};

use super::{Console, Executor, JobResult, JobSpec};
use crate::cache::{Counts, Fate, Miss, NotStored};
use crate::model::Caching;
use crate::model::outcome::{HANDED_OVER, Outcome, Printed};

/// What a job is a step of, within its command.
#[derive(PartialEq, Eq, Hash)]
enum Subject {
    Source(PathBuf),
    /// By its place among the command's steps.
    Link(usize),
}

#[derive(Default)]
struct Steps {
    was_served: bool,
    has_run: bool,
    has_failed: bool,
    /// Why the first that missed did.
    cause: Option<&'static str>,
    refusal: Option<String>,
}

#[derive(Default)]
pub(super) struct Tally {
    subjects: HashMap<(usize, Subject), Steps>,
    handed_over: HashSet<usize>,
    counts: Counts,
    /// Why a result could not be written to the cache, and the job that it was of.
    trouble: Option<(io::ErrorKind, JobSpec)>,
}

impl Tally {
    fn steps(&mut self, JobSpec { job, position, origin, .. }: &JobSpec) -> &mut Steps {
        let subject = match job.cache.is_join {
            true => Subject::Link(position.step),
            false => Subject::Source(origin.clone()),
        };
        self.subjects.entry((position.command, subject)).or_default()
    }

    pub fn missed(&mut self, spec: &JobSpec, miss: &Miss) {
        self.steps(spec).cause.get_or_insert(miss.cause);
    }

    /// A stand-in's failure is not the source's, and neither is its being left out of the cache.
    pub fn ended(&mut self, spec: &JobSpec, result: &JobResult, is_stand_in: bool) {
        if let Some(reason) = spec.reason.as_ref().and_then(|it| it.strip_prefix(HANDED_OVER)) {
            self.handed_over.insert(spec.position.command);
            return self.counts.handed_over.note(Some(reason));
        }
        if spec.job.cache.caching == Caching::Nothing && !is_stand_in {
            return;
        }
        let is_served = matches!(result.outcome, Outcome::Cached | Outcome::Remote);
        let refusal = result.footprint.as_ref().err().filter(|_| result.not_stored.is_some());
        if let Some(NotStored::Unwritable(kind)) = refusal {
            self.trouble = Some((*kind, spec.clone()));
        }
        let steps = self.steps(spec);
        // After stand-ins, the outcome is only that of the last one.
        steps.was_served = (steps.was_served || is_served) && result.undone.is_none();
        steps.has_run |= !is_served || result.has_run_too;
        if !is_stand_in {
            steps.has_failed |= result.outcome == Outcome::Failed;
            steps.refusal = steps.refusal.take().or(refusal.map(NotStored::kind));
        }
        let saved = self.counts.time_saved + result.saved;
        self.counts.time_saved = saved.saturating_sub(result.undone.unwrap_or_default());
    }

    /// Adds the build to the cache's counters, and tells the user if that could not be written.
    pub fn conclude(mut self, executor: &Executor, console: &mut dyn Console) {
        let Some(cache) = &executor.cache else { return };
        if let Some((kind, spec)) = self.trouble.take()
            && executor.settings.expects_cache()
            && !executor.rules.is_feature_test(&spec.job, &spec.origin)
            && let Some(line) = cache.warning(kind, &executor.launcher.invocation)
        {
            let _ = console.print(&Printed { stdout: Vec::new(), stderr: line.into_bytes() });
        }
        cache.count(&self.into_counts());
    }

    fn into_counts(mut self) -> Counts {
        for ((command, subject), steps) in self.subjects {
            let (fate, reason) = match steps {
                _ if self.handed_over.contains(&command) => continue,
                Steps { has_failed: true, .. } => (Fate::Failed, None),
                Steps { refusal: Some(ref why), .. } => (Fate::NotCacheable, Some(why.as_str())),
                Steps { has_run: false, was_served: false, .. } => continue,
                Steps { has_run: false, .. } => (Fate::Served, None),
                Steps { was_served: true, cause, .. } => (Fate::PartlyServed, cause),
                Steps { cause, .. } => (Fate::Ran, cause),
            };
            let all = match subject {
                Subject::Source(_) => &mut self.counts.sources,
                Subject::Link(_) => &mut self.counts.links,
            };
            all.entry(fate).or_default().note(reason);
        }
        self.counts
    }
}
