//! The state of a build: its graph, its temporaries and the record of its jobs.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use braid_graph::{Demand, NodeId, Resource, Schedule};
use foldhash::HashMap;

use super::Executor;
use super::advance::Stage;
use super::opening::{Candidacy, Groups, TrialNode};
use super::queues::{Activity, Queues, TaskKind};
use super::warmth::ToolUsage;
use crate::cache::{Digest, work_digest};
use crate::model::job::{File, Job};
use crate::model::outcome::{JobRecord, Outcome};
use crate::model::{Caching, Sharing};

/// Sets apart the revisions of results that may differ from the plain job's.
const INEXACT: u8 = 1 << 7;

/// Where a job stands in a serial run, which is also how its front end knows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    pub command: usize,
    pub step: usize,
}

/// A job to add to a build. The nodes that it names are jobs too.
#[derive(Clone)]
pub(crate) struct JobSpec {
    pub job: Arc<Job>,
    pub position: Position,
    /// The file that its chain starts from.
    pub origin: PathBuf,
    /// What must succeed first.
    pub needs: Vec<NodeId>,
    /// What must end first, however it ends.
    pub after: Vec<NodeId>,
    /// What must have run in this build if this job runs: if one has not, all run again.
    pub reruns: Vec<(NodeId, Arc<Job>)>,
    /// Why it runs, if its front end knows better than the cache.
    pub reason: Option<String>,
}

impl JobSpec {
    pub fn new(job: Arc<Job>, position: Position) -> Self {
        let (origin, needs, after, reruns, reason) = Default::default();
        Self { job, position, origin, needs, after, reruns, reason }
    }
}

pub(super) enum Node {
    /// A front end's own, with the key that it gave.
    Task(usize),
    Job(Box<JobNode>),
    Trial(Box<TrialNode>),
    /// A job that has ended, with its record.
    Ended(usize),
}

pub(super) struct JobNode {
    pub spec: JobSpec,
    /// `None` while a worker has it.
    pub stage: Option<Stage>,
    pub record: usize,
    /// The job that it stands in for. The last stand-in shares that one's record.
    pub principal: Option<NodeId>,
    /// The temporaries that it keeps from being removed.
    pub reads: Vec<PathBuf>,
    /// Whether it has waited for another job that asks for the same work.
    pub has_waited: bool,
    /// Whether a shortcut or a worker has had its turn, or none may.
    pub is_plain: bool,
    /// Whether it might go on from a saved opening, once it has missed.
    pub candidacy: Candidacy,
    /// The node that waits for its result, to compare an image's with it.
    pub trial: Option<NodeId>,
}

/// A build as its front end sees it.
pub(crate) struct Build<'a> {
    pub executor: &'a Executor,
    pub(super) schedule: Schedule<Node>,
    pub(super) queues: Queues,
    pub(super) tools: ToolUsage,
    pub(super) groups: Groups,
    /// In the order in which the jobs were added.
    pub(super) records: Vec<(Position, JobRecord)>,
    /// How many unfinished jobs read each temporary.
    readers: HashMap<PathBuf, usize>,
    /// Without a cache: how many jobs ask for each piece of work.
    requests: HashMap<Digest, usize>,
    /// Whether a job has been sent to a worker yet.
    has_offloaded: bool,
}

impl<'a> Build<'a> {
    pub fn new(executor: &'a Executor) -> Self {
        let (mut schedule, tools, groups, records, readers, requests) = Default::default();
        let queues = Queues::new(&mut schedule, executor);
        Self {
            executor,
            schedule,
            queues,
            tools,
            groups,
            records,
            readers,
            requests,
            has_offloaded: false,
        }
    }

    /// Adds a node of the front end's own, which it is called about under `key`.
    pub fn add_task(&mut self, key: usize, kind: TaskKind) -> NodeId {
        self.add_weighted_task(key, kind, Duration::ZERO)
    }

    /// The same for one that counts for `time` on a path, until it has added its jobs.
    pub fn add_weighted_task(&mut self, key: usize, kind: TaskKind, time: Duration) -> NodeId {
        let queue = self.queues.get(&mut self.schedule, Activity::Task(kind));
        self.schedule.add(Node::Task(key), Demand { time, ..queue.into() })
    }

    /// The pool called `name`, of which `depth` tasks go on at once.
    pub fn pool(&mut self, name: &str, depth: u64) -> Resource {
        self.schedule.resources.named(&format!("pool {name}"), move || depth)
    }

    /// Keeps such a node from ending: it starts again after all that it has been made to wait for.
    pub fn repeat_task(&mut self, id: NodeId, kind: TaskKind) {
        let queue = self.queues.get(&mut self.schedule, Activity::Task(kind));
        self.schedule.repeat(id, queue.into());
    }

    /// Has such a node start again once it is in `pool`, where it counts for `time` on a path.
    pub fn enter_pool(&mut self, id: NodeId, pool: Resource, time: Duration) {
        let queue = self.queues.get(&mut self.schedule, Activity::Task(TaskKind::Pooled(pool)));
        self.schedule.repeat(id, Demand { time, ..queue.into() });
    }

    /// Lets others have the node's place in its pool.
    pub fn leave_pool(&mut self, id: NodeId) {
        self.schedule.release_kept(id);
    }

    /// Makes `node` wait for `on`.
    pub fn depend(&mut self, node: NodeId, on: NodeId) {
        self.schedule.depend(node, on);
        if let (Some(user), Some(input)) = (self.record_of(node), self.record_of(on))
            && user != input
        {
            self.records[user].1.after.push(input);
        }
    }

    /// Adds a job. All that read a temporary must be added before any of them ends.
    pub fn add_job(&mut self, mut spec: JobSpec) -> NodeId {
        if self.executor.may_move_headers(&spec.job) {
            // Such results must never be served to a build that has not asked for them.
            Arc::make_mut(&mut spec.job).cache.revision |= INEXACT;
        }
        self.tools.added(&spec.job);
        if self.executor.cache.is_none() && spec.job.cache.caching == Caching::Result {
            *self.requests.entry(work_digest(&spec.job)).or_default() += 1;
        }
        self.add_node(spec, None, None)
    }

    /// `record` is another job's, if this one is to share it.
    pub(super) fn add_node(
        &mut self,
        spec: JobSpec,
        principal: Option<NodeId>,
        record: Option<usize>,
    ) -> NodeId {
        let fresh = JobRecord { estimate: spec.job.launch.base_time, ..JobRecord::of(&spec.job) };
        let time = fresh.estimate;
        let record = record.unwrap_or_else(|| {
            self.records.push((spec.position, fresh));
            self.records.len() - 1
        });
        let waits = [&spec.needs[..], &spec.after].concat();
        let reads = self.retain(&spec.job.inputs);
        let (stage, activity) = match spec.job.cache.caching {
            Caching::Nothing if principal.is_none() => {
                (Stage::Run(None), Activity::Run { remotely: false })
            }
            _ if self.executor.cache.is_some() => (Stage::Lookup, Activity::Lookup),
            // Without a cache, the memo must know of all that ask for the same work before one starts.
            _ => (Stage::Lookup, Activity::Batch),
        };
        let (stage, is_plain) = (Some(stage), principal.is_some());
        let (has_waited, candidacy, trial) = (false, Ok(None), None);
        let node = JobNode {
            spec,
            stage,
            record,
            principal,
            reads,
            has_waited,
            is_plain,
            candidacy,
            trial,
        };
        let queue = self.queues.get(&mut self.schedule, activity);
        let id = self.schedule.add(Node::Job(Box::new(node)), Demand { time, ..queue.into() });
        waits.into_iter().for_each(|on| self.depend(id, on));
        id
    }

    pub(super) fn job(&mut self, id: NodeId) -> &mut JobNode {
        match &mut self.schedule[id] {
            Node::Job(node) => node,
            _ => unreachable!("the node is an unfinished job"),
        }
    }

    fn record_of(&self, id: NodeId) -> Option<usize> {
        match &self.schedule[id] {
            Node::Task(_) | Node::Trial(_) => None,
            Node::Job(node) => Some(node.record),
            Node::Ended(record) => Some(*record),
        }
    }

    /// How a job has ended.
    pub(super) fn outcome(&self, id: NodeId) -> Outcome {
        self.record_of(id).map_or(Outcome::Skipped, |record| self.records[record].1.outcome)
    }

    /// Whether there is no cache, and another job asks for the same work as this one.
    pub(super) fn is_memoised(&self, job: &Job) -> bool {
        !self.requests.is_empty() && self.requests.get(&work_digest(job)) > Some(&1)
    }

    /// Has a job go on with `stage` once the resources for that are free.
    pub(super) fn enqueue(&mut self, id: NodeId, stage: Stage) {
        let executor = self.executor;
        let JobNode { spec, record, principal, is_plain, .. } = &*self.job(id);
        let (job, record) = (&spec.job, *record);
        let consumes = principal.is_some() || job.inputs.iter().any(File::is_temp);
        let local = if consumes { Activity::Consume } else { Activity::Run { remotely: false } };
        let (mut size, mut time, mut may_offload) = (0, None, false);
        let mut activity = match &stage {
            Stage::Lookup | Stage::Fetched(..) | Stage::Commit(..) => Activity::Lookup,
            Stage::Fetch(_) => Activity::Batch,
            Stage::Scan(_) | Stage::Dispatch(..) => Activity::Dispatch,
            Stage::Verify(_) => Activity::Consume,
            Stage::Run(miss) => {
                let past = miss.as_ref().and_then(|miss| miss.past);
                size = past.map_or(0, |past| past.memory);
                time = Some(past.map_or_else(|| guess_time(spec), |past| past.time));
                may_offload = !is_plain
                    && job.cache.sharing == Sharing::Execution
                    && miss.as_ref().is_some_and(|miss| miss.is_observed())
                    && executor.remote.as_ref().is_some_and(|remote| remote.has_workers());
                local
            }
        };
        let remotely = Activity::Run { remotely: true };
        // The first job goes to a worker, because under `make -j64` every job is alone.
        if may_offload && !std::mem::replace(&mut self.has_offloaded, true) {
            activity = remotely;
        }
        let estimate = &mut self.records[record].1.estimate;
        *estimate = time.unwrap_or(*estimate);
        let (time, schedule) = (*estimate, &mut self.schedule);
        let alternative = may_offload.then(|| self.queues.get(schedule, remotely));
        let queue = self.queues.get(schedule, activity);
        schedule.repeat(id, Demand { queue, alternative, time, size });
        self.job(id).stage = Some(stage);
    }

    /// Keeps the temporaries among `files` until their names are released.
    pub(super) fn retain<'f>(&mut self, files: impl IntoIterator<Item = &'f File>) -> Vec<PathBuf> {
        let names: Vec<_> =
            files.into_iter().filter(|it| it.is_temp()).map(|it| it.name().to_owned()).collect();
        names.iter().for_each(|name| *self.readers.entry(name.clone()).or_default() += 1);
        names
    }

    /// Ends a job, and removes the temporaries that it was the last to read.
    pub(super) fn retire(&mut self, id: NodeId) -> Box<JobNode> {
        let ended = Node::Ended(self.job(id).record);
        let Node::Job(node) = std::mem::replace(&mut self.schedule[id], ended) else {
            unreachable!()
        };
        let Executor { cache, launcher, .. } = self.executor;
        for name in &node.reads {
            let readers = self.readers.get_mut(name).expect("it was retained");
            *readers -= 1;
            if *readers == 0 {
                self.readers.remove(name);
                let is_on_disk = !cache.as_ref().is_some_and(|cache| cache.release(name));
                if let Some(folder) = launcher.scratch.existing().filter(|_| is_on_disk) {
                    let _ = std::fs::remove_file(folder.join(name));
                }
            }
        }
        node
    }

    /// The records in the order of a serial run, where stand-ins come before their principal.
    pub(super) fn into_records(self) -> Vec<JobRecord> {
        let mut records: Vec<_> = self.records.into_iter().enumerate().collect();
        records
            .sort_unstable_by_key(|(index, (position, _))| (*position, std::cmp::Reverse(*index)));
        let mut places = vec![0; records.len()];
        records.iter().enumerate().for_each(|(place, (index, _))| places[*index] = place);
        let renumber = |(_, (_, mut record)): (_, (_, JobRecord))| {
            record.after.iter_mut().for_each(|input| *input = places[*input]);
            record
        };
        records.into_iter().map(renumber).collect()
    }
}

pub(super) fn guess_time(JobSpec { job, origin, .. }: &JobSpec) -> Duration {
    let size = job.cwd.join(origin).metadata().map_or(0, |source| source.len());
    job.launch.base_time
        + job.launch.time_per_byte.saturating_mul(size.try_into().unwrap_or(u32::MAX))
}
