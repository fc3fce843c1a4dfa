//! Where a build turns to the server: after the local cache, and before running a tool itself.

use std::ops::ControlFlow;
use std::time::Instant;

use rayon::prelude::*;

use super::unit::{State, Timed, Unit};
use crate::cache::{Cache, Hit, Miss};
use crate::engine::{Done, Engine};
use crate::model::job::Job;
use crate::model::outcome::Outcome;
use crate::remote::{Lane, Remote};

impl Engine {
    fn server(&self) -> Option<(&Remote, &Cache)> {
        self.remote.as_deref().zip(self.cache.as_ref())
    }

    /// How many jobs may be on the server's workers, besides those that run here.
    pub(crate) fn workers(&self) -> usize {
        self.remote.as_ref().map_or(0, |remote| remote.workers())
    }

    /// Asks the server, all at once, for every job that has missed the local cache.
    pub(super) fn settle_remotely(&self, units: &mut [Unit], build_start: Instant) {
        let Some((remote, cache)) = self.server() else { return };
        let steps = units.iter_mut().flat_map(|unit| unit.plan.steps.iter().zip(&mut unit.states));
        let (mut places, mut misses) = (Vec::new(), Vec::new());
        for (step, state) in steps {
            if let State::Waiting(miss) = state
                && let Some(miss) = miss.take()
            {
                misses.push(miss);
                places.push((&step.job, state));
            }
        }
        if misses.is_empty() {
            return;
        }
        let start = build_start.elapsed();
        self.with_threads(misses.len(), || {
            let wanted = places.iter().zip(&misses).map(|((job, _), miss)| (*job, &**miss));
            let hits = remote.fetch(cache, &wanted.collect::<Vec<_>>(), &self.context());
            places.into_par_iter().zip(misses).zip(hits).for_each(|(((job, state), miss), hit)| {
                *state = match hit.and_then(|hit| self.take(job, hit, cache)) {
                    Some(done) => {
                        let lane = rayon::current_thread_index().unwrap_or(0);
                        let time = build_start.elapsed() - start;
                        State::Ended(Box::new(Timed { done, start, time, lane }))
                    }
                    None => State::Waiting(Some(miss)),
                };
            });
        });
    }

    /// Like [`Self::recall`], with the server behind the local cache.
    pub(crate) fn recall_anywhere(&self, job: &Job) -> Result<Done, Option<Miss>> {
        self.recall(job).or_else(|miss| {
            let done = self.server().zip(miss.as_ref()).and_then(|((remote, cache), miss)| {
                let fetch = || remote.fetch(cache, &[(job, miss)], &self.context());
                self.take(job, self.with_threads(1, fetch).pop()??, cache)
            });
            done.ok_or(miss)
        })
    }

    /// With remote execution, the job's result from a worker, or else a core to run it on.
    pub(crate) fn offload(
        &self,
        job: &Job,
        miss: Option<&Miss>,
    ) -> ControlFlow<Done, Option<Lane<'_>>> {
        let Some((remote, cache)) = self.server().filter(|_| self.workers() > 0) else {
            return ControlFlow::Continue(None);
        };
        self.interrupt.arm();
        let hit = match remote.offload(cache, (job, miss), self.slots(), &self.context()) {
            Ok(hit) => hit,
            Err(core) => return ControlFlow::Continue(Some(core)),
        };
        match self.take(job, hit, cache).zip(miss) {
            Some((done, miss)) => {
                self.publish(job, miss);
                ControlFlow::Break(Done { reason: Some(miss.reason.clone()), ..done })
            }
            None => self.offload(job, None),
        }
    }

    /// Starts to upload the result that was just stored for `miss`, if there is a server.
    pub(crate) fn publish(&self, job: &Job, miss: &Miss) {
        if let Some((remote, cache)) = self.server() {
            remote.publish(cache, job, miss, &self.context());
        }
    }

    fn take(&self, job: &Job, hit: Hit, cache: &Cache) -> Option<Done> {
        let printed = cache.restore(job, hit, &self.context()).ok()?;
        Some(Done { outcome: Outcome::Remote, ..Done::cached(printed) })
    }
}
