//! Runs the jobs that stand in for plain compiles, and the plain compile where they will not do.
//!
//! The last stand-in takes the plain job's own node, so nothing that waits for it changes.

use std::borrow::Cow;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use crate::cache::{Evidence, Lookup, Miss, NotStored};
use crate::engine::{Done, Engine, LOOSE_SALT};
use crate::job::Job;
use crate::outcome::{Cost, Outcome, Printed};
use crate::process::Unobserved;
use crate::rewrite::{Chain, Ready, Refusal, Rewrites, Vetted};

/// A header is given up once this many more of its users have had to start again than have not.
const PATIENCE: i32 = 2;

/// One stand-in, with the index of its header or its chain.
#[derive(Clone, Copy, Debug)]
pub(super) enum Part {
    Preprocess(usize),
    Precompile(usize),
    /// The front end of a chain that has a backend.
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
struct HeaderState {
    vetted: OnceLock<Result<(Vetted, Trace), Refusal>>,
    precompiled: OnceLock<Result<Trace, Refusal>>,
    failures: AtomicI32,
}

/// What a chain's front end did.
struct Front {
    job: Job,
    used_header: bool,
    result: Result<(Printed, Trace), Refusal>,
}

#[derive(Default)]
struct ChainState {
    front: OnceLock<Front>,
    /// Set if the plain job had to run after all.
    given_up: OnceLock<()>,
}

/// The stand-ins of one build. The graph orders their work, so each result is set once.
pub(super) struct StandIns<'a> {
    engine: &'a Engine,
    pub rewrites: Rewrites<'a>,
    /// The cache's answer for the plain job of each chain.
    misses: Vec<Option<Box<Miss>>>,
    headers: Vec<HeaderState>,
    chains: Vec<ChainState>,
}

fn clean(job: &Job, done: &Done) -> Result<(), Refusal> {
    let is_clean = done.outcome != Outcome::Failed && done.printed.is_empty();
    if is_clean { Ok(()) } else { Err(Refusal::Trouble(job.action().name())) }
}

fn skipped(refusal: &Refusal) -> Done {
    let reason = Some(refusal.to_string());
    Done { outcome: Outcome::Skipped, reason, ..Done::cached(Printed::default()) }
}

/// `reason`, and then what became of a rewrite.
fn and_then(reason: Option<String>, what: &str, refusal: &Refusal) -> Option<String> {
    Some(reason.map_or_else(String::new, |it| it + "; ") + &format!("{what}: {refusal}"))
}

impl<'a> StandIns<'a> {
    pub fn new(engine: &'a Engine, rewrites: Rewrites<'a>, misses: Vec<Option<Box<Miss>>>) -> Self {
        let headers = rewrites.headers.iter().map(|_| HeaderState::default()).collect();
        let chains = rewrites.chains.iter().map(|_| ChainState::default()).collect();
        Self { engine, rewrites, misses, headers, chains }
    }

    fn chain(&self, index: usize) -> &Chain<'a> {
        self.rewrites.chains[index].as_ref().expect("only chains have parts")
    }

    /// What the plain job took when it last ran.
    pub fn past(&self, part: Part) -> Option<Cost> {
        let (Part::Front(index) | Part::Last(index)) = part else { return None };
        self.misses[index].as_ref()?.past
    }

    /// The job that `part` is planned to be, or turned out to be.
    pub fn job(&self, part: Part) -> Cow<'_, Job> {
        let index = match part {
            Part::Preprocess(index) => {
                return Cow::Borrowed(&self.rewrites.headers[index].preprocess);
            }
            Part::Precompile(index) => {
                return Cow::Borrowed(&self.rewrites.headers[index].precompile);
            }
            Part::Front(index) | Part::Last(index) => index,
        };
        let (chain, state) = (self.chain(index), &self.chains[index]);
        match (part, &chain.backend, state.front.get()) {
            (Part::Last(_), ..) if state.given_up.get().is_some() => {
                Cow::Borrowed(chain.compile.job)
            }
            (Part::Last(_), Some(backend), _) => Cow::Borrowed(backend),
            (.., Some(front)) => Cow::Borrowed(&front.job),
            _ => Cow::Owned(chain.front(chain.header().map(|it| &self.rewrites.headers[it]), None)),
        }
    }

    /// Whether the front end has failed just as the plain job would, which need then not run.
    pub fn has_failed_plainly(&self, index: usize, done: &Done) -> bool {
        done.status.as_ref().is_ok_and(|status| status.code() == Some(1))
            && self.chains[index].front.get().is_some_and(|front| !front.used_header)
    }

    pub fn perform(&self, part: Part) -> Done {
        match part {
            Part::Preprocess(index) => self.preprocess(index),
            Part::Precompile(index) => self.precompile(index),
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

    fn preprocess(&self, index: usize) -> Done {
        let (header, scratch) = (&self.rewrites.headers[index], &self.engine.scratch);
        if header.write_inputs(scratch).is_err() {
            return skipped(&Refusal::Unreadable);
        }
        let (mut done, trace) = self.through_cache(&header.preprocess);
        let vetted = clean(&header.preprocess, &done).and_then(|()| header.vet(scratch));
        let _ = self.headers[index].vetted.set(vetted.map(|vetted| (vetted, trace)));
        done.reason = (done.outcome != Outcome::Cached).then(|| header.purpose.clone());
        done
    }

    fn vetted(&self, index: usize) -> Result<&(Vetted, Trace), &Refusal> {
        self.headers[index].vetted.get().map_or(Err(&Refusal::Unreadable), Result::as_ref)
    }

    fn precompile(&self, index: usize) -> Done {
        let header = &self.rewrites.headers[index];
        let vetted = match self.vetted(index) {
            Ok((vetted, _)) => vetted,
            Err(refusal) => return skipped(refusal),
        };
        let (mut done, trace) = self.through_cache(&header.precompile);
        let confirm = |()| header.confirm(vetted, &self.engine.scratch);
        let confirmed = clean(&header.precompile, &done).and_then(confirm);
        let _ = self.headers[index].precompiled.set(confirmed.map(|()| trace));
        done.reason = (done.outcome != Outcome::Cached).then(|| header.purpose.clone());
        done
    }

    /// The header with this index, and what it rests on.
    fn ready(&self, index: usize) -> Result<(Ready<'_>, [&Trace; 2]), Refusal> {
        let (vetted, first) = self.vetted(index).map_err(Refusal::clone)?;
        let second = self.headers[index].precompiled.get().ok_or(Refusal::Unreadable)?;
        let ready = Ready { header: &self.rewrites.headers[index], vetted };
        Ok((ready, [first, second.as_ref().map_err(Refusal::clone)?]))
    }

    /// The header that the chain is to use, if it has one, or why it cannot after all.
    fn header_for(&self, chain: &Chain) -> Result<Option<Ready<'_>>, Refusal> {
        let Some(index) = chain.header() else { return Ok(None) };
        let (ready, _) = self.ready(index)?;
        chain.admits(ready)?;
        let is_trusted = self.headers[index].failures.load(Relaxed) < PATIENCE;
        if is_trusted { Ok(Some(ready)) } else { Err(Refusal::Discredited) }
    }

    /// The source is what has changed, so the front end is never worth an entry of its own.
    fn front(&self, index: usize) -> Done {
        let (chain, miss) = (self.chain(index), self.misses[index].as_deref());
        let mut reason = miss.map(|miss| miss.reason.clone());
        let ready = self.header_for(chain).unwrap_or_else(|refusal| {
            reason = and_then(reason.take(), "no shared header", &refusal);
            None
        });
        let job = chain.front(ready.map(|it| it.header), ready.map(|it| it.vetted));
        let observe = miss.is_some_and(Miss::is_observed);
        let (done, trace) = self.launch(&job, observe, |finished| match &self.engine.cache {
            Some(cache) => cache.evidence(&job, finished, &self.engine.context()),
            None => Err(Unobserved::Unavailable.into()),
        });
        // Without a shared header, the front end says just what the plain job's would.
        let is_plain = ready.is_none() && done.outcome != Outcome::Failed;
        let result = if is_plain { Ok(()) } else { clean(&job, &done) };
        let result = result.map(|()| (done.printed.clone(), trace));
        let _ = self.chains[index].front.set(Front { job, used_header: ready.is_some(), result });
        Done { reason, ..done }
    }

    fn last(&self, index: usize) -> Done {
        let (chain, state) = (self.chain(index), &self.chains[index]);
        let finished = self.finish(index);
        if let Some((front, header)) = state.front.get().zip(chain.header()) {
            let change = if finished.is_ok() { -1 } else { 1 };
            self.headers[header].failures.fetch_add(change * i32::from(front.used_header), Relaxed);
        }
        // A large build would otherwise fill the temporary folder.
        if let Some(backend) = &chain.backend {
            let _ =
                self.engine.scratch.locate(backend, &backend.inputs[0]).map(std::fs::remove_file);
        }
        finished.unwrap_or_else(|refusal| {
            let _ = state.given_up.set(());
            let miss = self.misses[index].as_deref().cloned();
            let done = self.engine.perform(chain.compile.job, miss, true);
            Done { reason: and_then(done.reason, "compiled plainly", &refusal), ..done }
        })
    }

    /// Does the rest of a chain, and stores its result as that of the plain job.
    fn finish(&self, index: usize) -> Result<Done, Refusal> {
        let chain = self.chain(index);
        let fused = match chain.backend {
            Some(_) => None,
            None => Some(self.header_for(chain).map(|_| self.front(index))?),
        };
        let front = self.chains[index].front.get().ok_or(Refusal::Unreadable)?;
        let (printed, trace) = front.result.as_ref().map_err(Refusal::clone)?;
        let backend = chain.backend.as_ref().map(|job| (job, self.through_cache(job)));
        let backend = backend.map(|(job, it)| clean(job, &it.0).map(|()| it)).transpose()?;
        chain.check_split(&self.engine.scratch)?;
        let (done, backend_trace) = backend.unzip();
        let mut traces: Vec<_> = [trace].into_iter().chain(&backend_trace).collect();
        let cost = traces.iter().fold(Cost::default(), |sum, it| Cost {
            time: sum.time + it.cost.time,
            memory: sum.memory.max(it.cost.memory),
        });
        let mut is_exact = true;
        if let Some(header) = chain.header().filter(|_| front.used_header) {
            let (ready, more) = self.ready(header)?;
            chain.conclude(&front.job, ready, &self.engine.scratch)?;
            traces.extend(more);
            is_exact = ready.header.is_exact();
        }
        let not_stored = self.store(index, &traces, (printed, cost), is_exact).err();
        let done = done.or(fused).expect("a chain ends in a backend or in its front end");
        Ok(Done {
            printed: printed.clone(),
            not_stored: not_stored.map(|it| it.to_string()),
            ..done
        })
    }

    fn store(
        &self,
        index: usize,
        traces: &[&Trace],
        result: (&Printed, Cost),
        is_exact: bool,
    ) -> Result<(), NotStored> {
        let (job, cx) = (self.chain(index).compile.job, self.engine.context());
        let (Some(cache), Some(miss)) = (&self.engine.cache, &self.misses[index]) else {
            return Ok(());
        };
        let miss = match (!is_exact).then(|| cache.lookup_salted(job, LOOSE_SALT, &cx)) {
            None => Cow::Borrowed(&**miss),
            Some(Lookup::Miss(salted)) => Cow::Owned(salted.backdated_to(miss)),
            Some(Lookup::Hit(_)) => return Ok(()),
        };
        let parts = traces.iter().map(|trace| trace.evidence.as_ref());
        cache.store_combined(job, &miss, parts, result, &cx)?;
        if is_exact {
            self.engine.publish(job, &miss);
        }
        Ok(())
    }
}
