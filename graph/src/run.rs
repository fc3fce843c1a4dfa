//! Runs a graph: one coordinator owns all state, and rayon workers only report to it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::panic::{self, AssertUnwindSafe};

use crossbeam_channel::{Receiver, Sender, select, unbounded};
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::plan::Plan;
use crate::{Cycle, Dag, Demand, Limits, NodeId};

/// The owner of a run's state. It is only ever called on the thread that called [`run`].
pub trait Coordinator<T> {
    /// What a worker needs besides the task.
    type Input: Send;
    /// What a worker reports.
    type Output: Send;

    /// What a task will take. Asked once for each task, before any starts.
    fn demand(&self, id: NodeId, task: &T) -> Demand;

    /// Called when all the task's inputs have finished and there is room for it. `None` skips it:
    /// `finish` is not called, and its users still become ready.
    fn start(&mut self, id: NodeId, task: &T) -> Option<Self::Input>;

    /// Takes a task's result, before any of its users starts.
    fn finish(&mut self, id: NodeId, task: &T, output: Self::Output);
}

/// A jobserver. One running task needs no token, and each further one holds one.
pub trait Tokens {
    /// Asks for one token without waiting for it. `deliver` may be called at once, later from any
    /// thread, or never. The token is dropped to return it, at once if it comes too late.
    ///
    /// A run has at most one request open.
    fn request(&self, deliver: Box<dyn FnOnce(Box<dyn Send>) + Send>);
}

/// Runs every task once, after its inputs: longest remaining path first, then lowest id.
///
/// `work` also gets a lane: the lowest number that no other running task has. While only one task
/// can run, it runs on the calling thread, so a single task or a chain starts no thread.
///
/// # Errors
/// If there is a cycle, before any task starts.
///
/// # Panics
/// If `work` panics, once the other running tasks have ended.
pub fn run<T: Sync, C: Coordinator<T>>(
    dag: &Dag<T>,
    limits: Limits,
    tokens: Option<&dyn Tokens>,
    coordinator: &mut C,
    work: impl Fn(&T, C::Input, usize) -> C::Output + Sync,
) -> Result<(), Cycle> {
    let plan = Plan::new(dag, limits, |id, task| coordinator.demand(id, task))?;
    let purse = Purse { source: tokens, held: Vec::new(), asked: false, deliveries: unbounded() };
    let mut state = Run { dag, plan, purse, coordinator, started: Vec::new() };
    while state.serially(&work) {
        let threads = ThreadPoolBuilder::new().num_threads(state.plan.slots());
        match threads.thread_name(|index| format!("worker {index}")).build() {
            Ok(pool) => state.in_parallel(&pool, &work),
            // The system is out of threads, but the work can still be done.
            Err(_) => state.plan.make_serial(),
        }
    }
    Ok(())
}

type Token = Box<dyn Send>;

/// The tokens that a run holds or has asked for.
struct Purse<'a> {
    source: Option<&'a dyn Tokens>,
    held: Vec<Token>,
    asked: bool,
    deliveries: (Sender<Token>, Receiver<Token>),
}

impl Purse<'_> {
    /// Whether `tasks` may run at once. If not, a token has been asked for.
    fn afford(&mut self, tasks: usize) -> bool {
        let Some(source) = self.source.filter(|_| tasks > self.held.len() + 1) else { return true };
        if !std::mem::replace(&mut self.asked, true) {
            let sender = self.deliveries.0.clone();
            source.request(Box::new(move |token| drop(sender.send(token))));
        }
        false
    }
}

struct Run<'a, T, C: Coordinator<T>> {
    dag: &'a Dag<T>,
    plan: Plan<'a, T>,
    purse: Purse<'a>,
    coordinator: &'a mut C,
    /// Tasks that count as running but that no thread has been given yet.
    started: Vec<(NodeId, C::Input)>,
}

impl<T: Sync, C: Coordinator<T>> Run<'_, T, C> {
    /// Starts all that the limits admit, and returns the tokens that are then spare.
    fn fill(&mut self) {
        while let Some(id) = self.plan.take() {
            if !self.purse.afford(self.plan.running()) {
                self.plan.put_back(id);
                break;
            }
            match self.coordinator.start(id, &self.dag[id]) {
                Some(input) => self.started.push((id, input)),
                None => self.plan.complete(id),
            }
        }
        self.purse.held.truncate(self.plan.running().saturating_sub(1));
    }

    fn finish(&mut self, id: NodeId, output: C::Output) {
        self.coordinator.finish(id, &self.dag[id], output);
        self.plan.complete(id);
    }

    /// Works on this thread while threads would be of no use. Returns whether tasks are left.
    fn serially(&mut self, work: &impl Fn(&T, C::Input, usize) -> C::Output) -> bool {
        loop {
            self.fill();
            if self.started.is_empty() {
                return false;
            }
            if self.plan.slots() > 1 && (self.started.len() > 1 || self.purse.asked) {
                return true;
            }
            for (id, input) in std::mem::take(&mut self.started) {
                self.finish(id, work(&self.dag[id], input, 0));
            }
        }
    }

    /// Runs all the tasks that are left.
    fn in_parallel(
        &mut self,
        pool: &ThreadPool,
        work: &(impl Fn(&T, C::Input, usize) -> C::Output + Sync),
    ) {
        let (dag, (report, reports)) = (self.dag, unbounded());
        let mut lanes: BinaryHeap<_> = (0..self.plan.slots()).map(Reverse).collect();
        pool.in_place_scope(|scope| {
            while self.plan.running() > 0 {
                for (id, input) in self.started.drain(..) {
                    let Reverse(lane) = lanes.pop().expect("there is a lane for each slot");
                    let report = &report;
                    scope.spawn(move |_| {
                        let task = AssertUnwindSafe(|| work(&dag[id], input, lane));
                        drop(report.send((id, lane, panic::catch_unwind(task))));
                    });
                }
                if let Some((id, lane, result)) = self.wait(&reports) {
                    lanes.push(Reverse(lane));
                    self.finish(id, result.unwrap_or_else(|cause| panic::resume_unwind(cause)));
                }
                self.fill();
            }
        });
    }

    /// Waits for a worker's report, or else for a token.
    fn wait<R>(&mut self, reports: &Receiver<R>) -> Option<R> {
        if !self.purse.asked {
            return reports.recv().ok();
        }
        select! {
            recv(reports) -> report => report.ok(),
            recv(self.purse.deliveries.1) -> token => {
                self.purse.held.extend(token);
                self.purse.asked = false;
                None
            }
        }
    }
}
