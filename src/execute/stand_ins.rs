//! Runs the jobs that stand in for plain compiles, and the plain compile where they will not do.
//!
//! The last stand-in takes the plain job's own node, so nothing that waits for it changes.

use std::borrow::Cow;
use std::sync::OnceLock;

use crate::cache::{Evidence, Lookup, Miss, NotStored};
use crate::driver::rewrite::{Chain, Refusal};
use crate::engine::{Done, Engine};
use crate::model::job::Job;
use crate::model::outcome::{Cost, Outcome, Printed};
use crate::process::Unobserved;

/// One stand-in, with the index of its chain.
#[derive(Clone, Copy, Debug)]
pub(super) enum Part {
    Front(usize),
    Last(usize),
}

/// What a stand-in that has run or was restored rests on, and what it took.
#[derive(Clone)]
struct Trace {
    evidence: Result<Evidence, NotStored>,
    cost: Cost,
}

#[derive(Default)]
struct ChainState {
    front: OnceLock<Result<(Printed, Trace), Refusal>>,
    /// Set if the plain job had to run after all.
    given_up: OnceLock<()>,
}

/// The stand-ins of one build. The graph orders their work, so each result is set once.
pub(super) struct StandIns<'a> {
    engine: &'a Engine,
    splits: Vec<Chain<'a>>,
    /// The cache's answer for the plain job of each chain.
    misses: Vec<Option<Box<Miss>>>,
    chains: Vec<ChainState>,
}

fn clean(job: &Job, done: &Done) -> Result<(), Refusal> {
    let is_clean = done.outcome != Outcome::Failed && done.printed.is_empty();
    if is_clean { Ok(()) } else { Err(Refusal::Trouble(job.action().name())) }
}

/// `reason`, and then what became of a rewrite.
fn and_then(reason: Option<String>, what: &str, refusal: &Refusal) -> Option<String> {
    Some(reason.map_or_else(String::new, |it| it + "; ") + &format!("{what}: {refusal}"))
}

impl<'a> StandIns<'a> {
    pub fn new(engine: &'a Engine, splits: Vec<Chain<'a>>, misses: Vec<Option<Box<Miss>>>) -> Self {
        let chains = splits.iter().map(|_| ChainState::default()).collect();
        Self { engine, splits, misses, chains }
    }

    /// What the plain job took when it last ran.
    pub fn past(&self, part: Part) -> Option<Cost> {
        let (Part::Front(index) | Part::Last(index)) = part;
        self.misses[index].as_ref()?.past
    }

    /// The job that `part` is planned to be, or turned out to be.
    pub fn job(&self, part: Part) -> Cow<'_, Job> {
        Cow::Borrowed(match part {
            Part::Front(index) => &self.splits[index].front,
            Part::Last(index) if self.chains[index].given_up.get().is_some() => {
                self.splits[index].plain
            }
            Part::Last(index) => &self.splits[index].backend,
        })
    }

    pub fn perform(&self, part: Part) -> Done {
        match part {
            Part::Front(index) => self.front(index),
            Part::Last(index) => self.last(index),
        }
    }

    /// Runs a job, or restores its result. Only a job that can be observed goes to the cache.
    fn through_cache(&self, job: &Job) -> (Done, Trace) {
        let (engine, cx) = (self.engine, self.engine.context());
        let observes = || engine.settings.observe && engine.runner.can_observe(&job.program);
        let Some(cache) = engine.cache.as_ref().filter(|_| observes()) else {
            return self.launch(job, false, |_| Err(Unobserved::Unavailable.into()));
        };
        let miss = match cache.lookup(job, &cx) {
            Lookup::Miss(miss) => miss,
            Lookup::Hit(hit) => {
                let trace = Trace { evidence: Ok(hit.evidence()), cost: Cost::default() };
                match cache.restore(job, hit, &cx) {
                    Ok(printed) => return (Done::cached(printed), trace),
                    Err(miss) => miss,
                }
            }
        };
        let (done, trace) =
            self.launch(job, miss.is_observed(), |it| cache.store(job, &miss, it, &cx));
        (Done { reason: Some(miss.reason), ..done }, trace)
    }

    fn launch(
        &self,
        job: &Job,
        observe: bool,
        gather: impl FnOnce(&crate::process::Finished) -> Result<Evidence, NotStored>,
    ) -> (Done, Trace) {
        let finished = self.engine.launch(job, true, observe);
        let trace = match finished.as_ref().ok().filter(|finished| finished.status.success()) {
            Some(finished) => Trace { evidence: gather(finished), cost: finished.cost },
            None => Trace { evidence: Err(Unobserved::Unavailable.into()), cost: Cost::default() },
        };
        (Done::ran(finished, None), trace)
    }

    /// The source is what has changed, so the front end is never worth an entry of its own.
    fn front(&self, index: usize) -> Done {
        let (job, miss) = (&self.splits[index].front, self.misses[index].as_deref());
        let observe = miss.is_some_and(Miss::is_observed);
        let (done, trace) = self.launch(job, observe, |finished| match &self.engine.cache {
            Some(cache) => cache.evidence(job, finished, &self.engine.context()),
            None => Err(Unobserved::Unavailable.into()),
        });
        let result = if done.outcome == Outcome::Failed { clean(job, &done) } else { Ok(()) };
        let _ = self.chains[index].front.set(result.map(|()| (done.printed.clone(), trace)));
        Done { reason: miss.map(|miss| miss.reason.clone()), ..done }
    }

    fn last(&self, index: usize) -> Done {
        let (Chain { plain, backend, .. }, finished) = (&self.splits[index], self.finish(index));
        // A large build would otherwise fill the temporary folder.
        let _ = self.engine.scratch.locate(backend, &backend.inputs[0]).map(std::fs::remove_file);
        finished.unwrap_or_else(|refusal| {
            let _ = self.chains[index].given_up.set(());
            let done = self.engine.perform(plain, self.misses[index].as_deref().cloned(), true);
            Done { reason: and_then(done.reason, "compiled plainly", &refusal), ..done }
        })
    }

    /// Does the rest of a chain, and stores its result as that of the plain job.
    fn finish(&self, index: usize) -> Result<Done, Refusal> {
        let (chain, cx) = (&self.splits[index], self.engine.context());
        let front = self.chains[index].front.get().ok_or(Refusal::Unreadable)?;
        let (printed, first) = front.as_ref().map_err(Refusal::clone)?;
        let (done, second) = self.through_cache(&chain.backend);
        clean(&chain.backend, &done)?;
        chain.check_split(&self.engine.scratch)?;
        let time = first.cost.time + second.cost.time;
        let cost = Cost { time, memory: first.cost.memory.max(second.cost.memory) };
        let mut not_stored = None;
        if let (Some(cache), Some(miss)) = (&self.engine.cache, &self.misses[index]) {
            let parts = [first.evidence.as_ref(), second.evidence.as_ref()];
            let stored = cache.store_combined(chain.plain, miss, parts, (printed, cost), &cx);
            not_stored = stored.map(|_| self.engine.publish(chain.plain, miss)).err();
        }
        let not_stored = not_stored.map(|it| it.to_string());
        Ok(Done { printed: printed.clone(), not_stored, ..done })
    }
}
