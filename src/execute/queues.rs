//! The resources of a build, and the queues in which its nodes wait for them.

use braid_graph::{Claim, Queue, QueueId, Resource, Schedule};

use super::{Executor, Limits, machine};
use crate::process::{Jobserver, load_average};

/// How many waves of lookups or plans may run at once, however many jobs may.
const MOST_LOOKUPS: u64 = 64;

/// What a front end's own node needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TaskKind {
    /// Only a call on the coordinator's thread.
    Gate,
    /// The same, and a unit of this pool until the node ends.
    Pooled(Resource),
    /// A worker, for a short while.
    Plan,
}

/// What a node waits to do, from the least urgent to the most.
///
/// Every job is looked up before any runs, so that the longest can start first and the server is
/// asked once. Whatever uses up a temporary or a plan goes before what makes another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Activity {
    /// Runs a tool, here or (after a scan) on a worker.
    Run {
        remotely: bool,
    },
    Consume,
    Dispatch,
    /// Waits until nothing is being planned or looked up, and then goes on with all others that do.
    Batch,
    Task(TaskKind),
    Lookup,
}

pub(super) struct Queues {
    cores: Resource,
    memory: Resource,
    load: Resource,
    tokens: Resource,
    /// The lookups in progress, which a batch waits for.
    lookups: Resource,
    lanes: Resource,
    /// Scans have slots of their own, or the workers would stand idle behind long local jobs.
    scans: Resource,
    known: Vec<(Activity, QueueId)>,
}

impl Queues {
    pub fn new<T>(schedule: &mut Schedule<T>, executor: &Executor) -> Self {
        let (resources, lanes) = (&mut schedule.resources, executor.settings.remote.jobs.get());
        let [cores, scans] = ["cores", "scans"].map(|name| {
            let slots = executor.launcher.slots();
            resources.named(name, move || slots() as u64)
        });
        let Limits { load, ignores_jobserver } = executor.limits;
        let is_loaded = move || load.is_some_and(|most| load_average() >= most);
        let jobserver = move || (!ignores_jobserver).then(Jobserver::of_parent).flatten();
        Self {
            cores,
            load: resources.varying("load", move || if is_loaded() { 0 } else { u64::MAX }),
            memory: resources.named("memory", machine::memory),
            tokens: resources.borrowed("tokens", move || Some(Box::new(jobserver()?))),
            lookups: resources.named("lookups", || MOST_LOOKUPS),
            lanes: resources.named("remote lanes", move || lanes as u64),
            scans,
            known: Vec::new(),
        }
    }

    /// The queue for `activity`.
    pub fn get<T>(&mut self, schedule: &mut Schedule<T>, activity: Activity) -> QueueId {
        if let Some((_, queue)) = self.known.iter().find(|known| known.0 == activity) {
            return *queue;
        }
        let [core, token, lookup, lane, scan] =
            [self.cores, self.tokens, self.lookups, self.lanes, self.scans].map(Claim::One);
        let running = |claims: &[Claim]| [claims, &[token]].concat();
        let local = [core, Claim::Size(self.memory), Claim::One(self.load)];
        // Threads cost about as much as a few lookups.
        let (rank, claims, wave) = match activity {
            Activity::Run { remotely: false } => (0, running(&local), 1),
            Activity::Run { remotely: true } => (0, running(&[lane, scan]), 1),
            Activity::Consume => (1, running(&local), 1),
            Activity::Dispatch => (1, running(&[lane]), 1),
            Activity::Batch => (2, vec![Claim::All(self.lookups)], usize::MAX),
            Activity::Task(TaskKind::Plan) => (3, vec![core, lookup], 2),
            Activity::Lookup => (4, vec![core, lookup], 16),
            Activity::Task(TaskKind::Pooled(pool)) => (4, vec![Claim::Kept(pool)], 1),
            Activity::Task(TaskKind::Gate) => (5, Vec::new(), 1),
        };
        let queue = schedule.queue(Queue { rank, claims, wave });
        self.known.push((activity, queue));
        queue
    }
}
