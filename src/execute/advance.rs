//! The one path of a job: from lookup, past the server, to run and store.
//!
//! Each stage needs other resources, so the job goes back to the scheduler between two.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;

use super::opening::{self, Route};
use super::shortcut::{self, RewrittenJobs};
use super::{Executor, JobResult, verify};
use crate::cache::{Cache, Hit, Miss, NotStored};
use crate::model::job::Job;
use crate::model::outcome::{INERT_EDIT, Outcome, exit};
use crate::model::{Caching, Sharing};
use crate::process::Start;
use crate::remote::Inputs;

/// What happens next to a job.
pub(super) enum Stage {
    Lookup,
    /// Asks the server. A wave of these shares its round trips.
    Fetch(Box<Miss>),
    /// Takes what the server had.
    Fetched(Box<Miss>, Option<Hit>),
    /// Finds what a worker needs.
    Scan(Box<Miss>),
    Dispatch(Box<Miss>, Inputs),
    /// Runs the tool here. Without a miss, nothing is stored.
    Run(Option<Box<Miss>>),
    /// Takes the result of the jobs that stood in for it.
    Commit(Option<Box<Miss>>, Box<RewrittenJobs>),
    /// Runs the tool afresh and plainly, to compare it with this result.
    Verify(Box<JobResult>),
}

/// What the coordinator has decided for a job.
#[derive(Clone, Default)]
pub(super) struct Decisions {
    pub warm: bool,
    /// Whether it stands in for another job, which is the one to be stored and verified.
    pub is_stand_in: bool,
    /// Whether it goes through the build's own memo, there being no cache.
    pub is_memoised: bool,
    /// Jobs whose restored results will not do for it, should it have to run.
    pub reruns: Vec<Arc<Job>>,
    /// How it gets through its opening.
    pub route: Route,
}

pub(super) type Progress = ControlFlow<JobResult, Stage>;

/// Takes `job` one stage further.
pub(super) fn advance(
    executor: &Executor,
    job: &Job,
    stage: Stage,
    options: &Decisions,
) -> Progress {
    let (cx, remote) = (&executor.launcher, executor.remote.as_deref());
    let cache = if options.is_memoised { executor.memo() } else { executor.cache.as_ref() };
    let is_verified = executor.settings.verify
        && !options.is_stand_in
        && !executor.may_move_headers(job)
        && job.cache.caching == Caching::Result;
    let is_question = job.cache.caching == Caching::Answer;
    let conclude = |result| {
        if is_verified { Continue(Stage::Verify(Box::new(result))) } else { Break(result) }
    };
    let restore = |cache: &Cache, hit: Hit, outcome| {
        let footprint = (options.is_stand_in || is_verified).then(|| hit.footprint());
        let variables = if is_question { hit.variables() } else { Vec::new() };
        let (saved, code) = hit.time_and_code();
        let status = Ok(exit(code));
        let result = JobResult::new(outcome, cache.restore(job, hit, cx)?);
        let footprint = footprint.map_or(result.footprint, Ok);
        Ok::<_, Box<Miss>>(JobResult { status, footprint, variables, saved, ..result })
    };
    let publish =
        |miss: &Miss| remote.zip(cache).map(|(remote, cache)| remote.publish(cache, job, miss, cx));
    let note_stored =
        |result: &mut JobResult, stored: Result<_, NotStored>, miss: Option<&Miss>| {
            match (&stored, miss) {
                (Ok(_), Some(miss)) => _ = publish(miss),
                (Err(why), Some(_)) => result.not_stored = Some(why.to_string()),
                (_, None) => {}
            }
            result.footprint = stored;
        };
    let run_after = |miss| Continue(Stage::Run(Some(miss)));

    match (stage, cache, remote) {
        (Stage::Lookup, Some(cache), _)
            if matches!(job.cache.caching, Caching::Answer | Caching::Result) =>
        {
            let ask = |question: &Job| {
                let JobResult { outcome, printed, .. } = executor.perform(question);
                (outcome != Outcome::Failed).then(|| [printed.stderr, printed.stdout].concat())
            };
            let found = match cache.lookup(job, cx) {
                Ok(hit) => Ok((hit, None)),
                Err(miss) => match cache.outlive_edit(job, &miss, &ask, cx) {
                    Some((hit, edit)) => Ok((hit, Some(format!("{INERT_EDIT}{edit}")))),
                    None => Err(miss),
                },
            };
            let restored = found.and_then(|(hit, reason)| {
                Ok(JobResult { reason, ..restore(cache, hit, Outcome::Cached)? })
            });
            match restored {
                Ok(result) => conclude(result),
                Err(miss) if remote.is_some() && job.cache.sharing > Sharing::Local => {
                    Continue(Stage::Fetch(miss))
                }
                Err(miss) => run_after(miss),
            }
        }
        (Stage::Lookup, ..) => Continue(Stage::Run(None)),
        (Stage::Fetch(miss), Some(cache), Some(remote)) => {
            let hit = remote.fetch(cache, &[(job, &miss)], cx).pop().flatten();
            Continue(Stage::Fetched(miss, hit))
        }
        (Stage::Fetched(miss, Some(hit)), Some(cache), _) => {
            restore(cache, hit, Outcome::Remote).map_or_else(|_| run_after(miss), conclude)
        }
        (Stage::Scan(miss), Some(cache), Some(remote)) => match remote.scan(cache, job, cx) {
            Some(inputs) => Continue(Stage::Dispatch(miss, inputs)),
            None => run_after(miss),
        },
        (Stage::Dispatch(miss, inputs), Some(cache), Some(remote)) => {
            let hit = remote.execute(cache, (job, &miss), inputs, cx);
            let Some(Ok(result)) = hit.map(|hit| restore(cache, hit, Outcome::Remote)) else {
                return run_after(miss);
            };
            publish(&miss);
            conclude(JobResult { reason: Some(miss.reason), has_run_too: true, ..result })
        }
        (
            Stage::Fetch(miss)
            | Stage::Fetched(miss, _)
            | Stage::Scan(miss)
            | Stage::Dispatch(miss, _),
            ..,
        ) => run_after(miss),
        (Stage::Run(mut miss), ..) => {
            for earlier in &options.reruns {
                let result = afresh(executor, earlier, "a later job needs it");
                if result.outcome == Outcome::Failed {
                    return Break(result);
                }
            }
            let mut undone = None;
            for unkept in job.inputs.iter().filter_map(|input| cache?.take_unkept(input)) {
                let mut again = decline(executor, &unkept.maker, "a later job needs it");
                again.iter_mut().for_each(|miss| miss.keeps_bulky = true);
                let result = to_the_end(executor, &unkept.maker, Stage::Run(again));
                if result.outcome == Outcome::Failed {
                    return Break(result);
                }
                undone = Some(unkept.time);
                miss.iter_mut().for_each(|miss| miss.reason += "; its input was made again");
            }
            if !options.reruns.is_empty() || undone.is_some() {
                // The reruns have changed its inputs.
                miss = miss.and_then(|it| decline(executor, job, &it.reason));
            }
            let wants_facts = job.cache.caching == Caching::Facts;
            let observe = wants_facts
                || is_question && executor.settings.observe
                || miss.as_ref().is_some_and(|it| it.is_observed());
            let (resumed, run) = match &options.route {
                Route::Resume(choice) => match opening::resume(executor, job, *choice) {
                    Ok(run) => (Some(Ok(())), Some(run)),
                    Err(why) => (Some(Err(why)), None),
                },
                Route::Plain(why) => (why.clone().map(Err), None),
                Route::Try(..) | Route::Wait(_) => (None, None),
            };
            let (finished, known) = match run {
                Some((finished, footprint)) => (Ok(finished), Some(footprint)),
                None => (cx.run(job, Start { warm: options.warm, observe, piped: false }), None),
            };
            let was_warm = finished.as_ref().is_ok_and(|finished| finished.warm);
            let is_wanted = |code| code == 0 || code == 1 && job.cache.answers_by_failing;
            let success =
                finished.as_ref().ok().filter(|it| it.status.code().is_some_and(is_wanted));
            let footprint = cache.zip(success).and_then(|(cache, finished)| match &miss {
                Some(miss) => Some(cache.store(job, miss, (finished, known), cx)),
                None => wants_facts
                    .then(|| known.map_or_else(|| cache.footprint(job, finished, cx), Ok)),
            });
            let mut result = JobResult { undone, ..JobResult::of_run(finished) };
            match footprint {
                Some(footprint) => note_stored(&mut result, footprint, miss.as_deref()),
                None if is_question => {}
                None => cache.into_iter().for_each(Cache::forget_stamps),
            }
            (result.reason, result.resumed) = (miss.map(|miss| miss.reason), resumed);
            if matches!(options.route, Route::Try(..)) && result.footprint.is_ok() {
                result.evidence = opening::evidence(job, &job.outputs, &result.printed, cx);
            }
            // A job that could not be stored may not bear being run twice.
            if was_warm && result.footprint.is_ok() { conclude(result) } else { Break(result) }
        }
        (Stage::Commit(mut miss, stand_ins), ..) => match shortcut::commit(job, *stand_ins, cx) {
            Ok((mut result, parts)) => {
                if result.outcome == Outcome::Failed {
                    cache.into_iter().for_each(Cache::forget_stamps);
                } else if let Some((cache, miss)) = cache.zip(miss.as_deref()) {
                    let said = (&result.printed, result.cost);
                    let stored = cache.store_combined(job, miss, &parts, said, cx);
                    note_stored(&mut result, stored, Some(miss));
                }
                conclude(result)
            }
            Err(refusal) => {
                if let Some(miss) = &mut miss {
                    miss.reason += &format!("; compiled plainly: {refusal}");
                }
                Continue(Stage::Run(miss))
            }
        },
        (Stage::Verify(claimed), ..) => {
            Break(verify::compare(job, *claimed, executor, || afresh(executor, job, "verified")))
        }
    }
}

/// Takes a job that is no node of a graph through all its stages.
pub(super) fn to_the_end(executor: &Executor, job: &Job, first: Stage) -> JobResult {
    let mut stage = first;
    loop {
        // Only what runs warm or comes from the cache is verified, so a plain run ends the path.
        let may_be_warm = matches!(stage, Stage::Run(_)) && !executor.settings.verify;
        let warm = may_be_warm && executor.lone_runs.is_warm(job);
        match advance(executor, job, stage, &Decisions { warm, ..Decisions::default() }) {
            Continue(next) => stage = next,
            Break(result) => return result,
        }
    }
}

/// Runs the job even if it has a stored result, and stores the new one in front of that.
fn afresh(executor: &Executor, job: &Job, reason: &str) -> JobResult {
    to_the_end(executor, job, Stage::Run(decline(executor, job, reason)))
}

fn decline(executor: &Executor, job: &Job, reason: &str) -> Option<Box<Miss>> {
    let (cache, cx) = (executor.cache.as_ref()?, &executor.launcher);
    Some(cache.lookup(job, cx).map_or_else(|miss| miss, |hit| cache.decline(job, hit, reason, cx)))
}
