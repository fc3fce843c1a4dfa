//! One command's plan, and how far each of its steps has got.

use std::time::{Duration, Instant};

use crate::cache::Miss;
use crate::driver::translate::Plan;
use crate::engine::{Done, Engine};
use crate::model::job::Job;
use crate::model::outcome::Outcome;

/// A plan on its way through a build.
pub struct Unit {
    pub(crate) plan: Plan,
    pub(super) states: Vec<State>,
    /// Earlier units of the build whose outputs this one reads.
    pub(crate) waits_for: Vec<usize>,
}

impl Unit {
    pub(crate) fn new(plan: Plan) -> Self {
        let states = plan.steps.iter().map(|_| State::Waiting(None)).collect();
        Self { plan, states, waits_for: Vec::new() }
    }
}

/// How far a job has got.
pub(super) enum State {
    /// Not ended yet. It holds the cache's answer if the job has been looked up.
    Waiting(Option<Box<Miss>>),
    Ended(Box<Timed>),
    /// Never to run, for this reason.
    Skipped(&'static str),
}

/// A result, and when and where it was got.
pub(super) struct Timed {
    pub done: Done,
    pub start: Duration,
    pub time: Duration,
    pub lane: usize,
}

impl State {
    pub fn recall(engine: &Engine, job: &Job, build_start: Instant) -> Self {
        let start = build_start.elapsed();
        match engine.recall(job) {
            Ok(done) => {
                let lane = rayon::current_thread_index().unwrap_or(0);
                let time = build_start.elapsed() - start;
                Self::Ended(Box::new(Timed { done, start, time, lane }))
            }
            Err(miss) => Self::Waiting(miss.map(Box::new)),
        }
    }

    pub fn done(&self) -> Option<&Done> {
        match self {
            Self::Ended(timed) => Some(&timed.done),
            _ => None,
        }
    }

    pub fn outcome(&self) -> Outcome {
        self.done().map_or(Outcome::Skipped, |done| done.outcome)
    }

    pub fn succeeded(&self) -> bool {
        !matches!(self.outcome(), Outcome::Failed | Outcome::Skipped)
    }

    pub fn is_waiting(&self) -> bool {
        matches!(self, Self::Waiting(_))
    }
}
