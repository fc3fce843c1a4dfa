//! Stage 5, Execute: plans to a result. Hits are settled first; what is left runs as one graph.

mod build;
mod ending;
mod layout;
mod machine;
mod server;
mod slots;
mod stand_ins;
mod unit;

use std::io;
use std::process::ExitStatus;
use std::time::Instant;

use rayon::prelude::*;

pub use unit::Unit;

use crate::driver::translate::Plan;
use crate::engine::Engine;
use crate::model::outcome::{BuildRecord, JobRecord, Printed};

/// Where a build's output and news go. It is only called on the thread that runs the build.
pub trait Console {
    /// Passes on what the compiler would print next.
    fn print(&mut self, printed: &Printed) -> io::Result<()>;

    /// Hears of all the jobs before any is started. Those already cached say so.
    fn planned(&mut self, _jobs: &[JobRecord], _slots: usize) {}

    /// Hears that the job with this index has started.
    fn started(&mut self, _index: usize) {}

    /// Hears that the job with this index has ended or was skipped.
    fn ended(&mut self, _index: usize, _job: &JobRecord) {}
}

/// Collects the output.
impl Console for Printed {
    fn print(&mut self, printed: &Printed) -> io::Result<()> {
        self.stdout.extend(&printed.stdout);
        self.stderr.extend(&printed.stderr);
        Ok(())
    }
}

/// How far a build goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// No job is run or restored.
    DryRun,
    /// No job is started once a command has failed.
    StopAtFailure,
    /// Every job whose inputs are there is run, as the compiler does within one command.
    KeepGoing,
}

/// A build that has ended.
#[derive(Clone, Debug)]
pub struct Built {
    /// The status of the first command that failed, or the signal that stopped the build.
    pub status: ExitStatus,
    /// What became of each job.
    pub record: BuildRecord,
}

/// What to say, and the status to end with as a shell would, when a compiler cannot be started.
pub(crate) fn cannot_run(compiler: &crate::model::job::Job, error: &io::Error) -> (String, u8) {
    let status = if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 };
    (format!("braid: cannot run {}: {error}\n", compiler.called.display()), status)
}

impl Engine {
    /// Runs `plans` as one graph.
    pub fn run(&self, plans: Vec<Plan>, mode: Mode, console: &mut dyn Console) -> Built {
        let start = Instant::now();
        let mut units: Vec<_> = plans.into_iter().map(Unit::new).collect();
        if mode != Mode::DryRun {
            units.iter_mut().for_each(|unit| self.settle(unit, start));
        }
        self.run_units(units, mode, start, console)
    }

    /// Runs what is left of `units`, in a build that began at `start`.
    pub(crate) fn run_units(
        &self,
        mut units: Vec<Unit>,
        mode: Mode,
        start: Instant,
        console: &mut dyn Console,
    ) -> Built {
        let _span = tracing::debug_span!("execute").entered();
        self.settle_remotely(&mut units, start);
        build::run(self, units, mode, start, console)
    }

    /// Looks up every job of `unit` that waits for no other, and restores the hits.
    pub(crate) fn settle(&self, unit: &mut Unit, start: Instant) {
        let steps = &unit.plan.steps;
        if self.cache.is_none() || unit.plan.handed_over.is_some() || !unit.waits_for.is_empty() {
            return;
        }
        let settle = |(step, state): (&crate::driver::translate::Step, &mut unit::State)| {
            if step.needs.is_empty() && step.after.is_empty() && self.interrupt.signal().is_none() {
                *state = unit::State::recall(self, &step.job, start);
            }
        };
        // Threads cost about as much as a few lookups.
        if steps.len() < 8 || rayon::current_thread_index().is_some() {
            steps.iter().zip(&mut unit.states).for_each(settle);
        } else {
            let pairs = steps.par_iter().zip(&mut unit.states);
            self.with_threads(steps.len(), || pairs.with_max_len(4).for_each(settle));
        }
    }

    /// How many jobs may run at once.
    pub(crate) fn slots(&self) -> usize {
        self.settings
            .jobs
            .or_else(|| std::thread::available_parallelism().ok())
            .map_or(1, Into::into)
    }

    /// Runs `work` with a thread for each slot, or for each of `tasks` if they are fewer.
    pub(crate) fn with_threads<T: Send>(&self, tasks: usize, work: impl FnOnce() -> T + Send) -> T {
        if rayon::current_thread_index().is_some() {
            return work();
        }
        let threads = rayon::ThreadPoolBuilder::new().num_threads(self.slots().min(tasks).max(1));
        match threads.build() {
            Ok(pool) => pool.install(work),
            Err(_) => work(),
        }
    }
}
