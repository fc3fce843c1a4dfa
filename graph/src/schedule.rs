//! A graph that can grow while it runs, and which of its tasks start next. It knows nothing of
//! threads or clocks.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::{Index, IndexMut};
use std::time::Duration;

use crate::{Claim, Cycle, Dag, NodeId, Resources};

/// How many ready tasks may be passed over for their size. The bound keeps a step cheap when
/// thousands do not fit.
const LOOK_AHEAD: usize = 32;

/// What the tasks of one queue have in common.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Queue {
    /// A higher rank goes first, however long the paths of the lower ones are.
    pub rank: u8,
    /// What each wave holds while it runs. Tokens go last, so that none is asked for in vain.
    pub claims: Vec<Claim>,
    /// How many ready tasks go to a worker together. A long queue's waves are larger, unless it is 1.
    pub wave: usize,
}

/// One of a schedule's queues.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct QueueId(u32);

/// Where a task waits once it is ready, and what it is expected to take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Demand {
    /// Its queue.
    pub queue: QueueId,
    /// Another queue that will do, if that has room first.
    pub alternative: Option<QueueId>,
    /// Its weight on a path.
    pub time: Duration,
    /// How much it takes under [`Claim::Size`].
    pub size: u64,
}

impl From<QueueId> for Demand {
    fn from(queue: QueueId) -> Self {
        Self { queue, alternative: None, time: Duration::ZERO, size: 0 }
    }
}

impl Demand {
    fn queues(&self) -> impl Iterator<Item = QueueId> + use<> {
        std::iter::once(self.queue).chain(self.alternative)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// Added or repeated, and without a priority yet.
    New,
    /// Its priority waits for those of its users.
    Weighing,
    Waiting,
    Ready,
    Running,
    Done,
}

struct Node<T> {
    task: T,
    demand: Demand,
    /// The weight of the heaviest chain that starts with it.
    remaining: Duration,
    unfinished_inputs: u32,
    state: State,
}

/// Tasks that start together and share one set of claims.
pub(crate) struct Wave {
    pub queue: QueueId,
    pub nodes: Vec<NodeId>,
    size: u64,
}

type Priority = (Duration, Reverse<NodeId>);

/// Tasks, what each waits for, and the resources that they share.
pub struct Schedule<T> {
    /// What the queues' claims refer to.
    pub resources: Resources,
    dag: Dag<Node<T>>,
    /// Each with its ready tasks, and some that have since left it.
    queues: Vec<(Queue, BinaryHeap<Priority>)>,
    new: Vec<NodeId>,
    kept: Vec<(NodeId, Claim)>,
    unfinished: usize,
}

impl<T> Default for Schedule<T> {
    fn default() -> Self {
        let (resources, dag, queues, new, kept) = Default::default();
        Self { resources, dag, queues, new, kept, unfinished: 0 }
    }
}

impl<T> Schedule<T> {
    /// The queue that fits this description, which is added if there is none.
    pub fn queue(&mut self, queue: Queue) -> QueueId {
        let known = self.queues.iter().position(|(known, _)| *known == queue);
        QueueId(known.unwrap_or_else(|| {
            self.queues.push((queue, BinaryHeap::new()));
            self.queues.len() - 1
        }) as u32)
    }

    /// Adds a task that waits for nothing yet.
    pub fn add(&mut self, task: T, demand: Demand) -> NodeId {
        let (remaining, state) = (Duration::ZERO, State::New);
        let id = self.dag.add(Node { task, demand, remaining, unfinished_inputs: 0, state });
        self.new.push(id);
        self.unfinished += 1;
        id
    }

    /// Makes `node`, which has not started or is being repeated, wait for `on`.
    pub fn depend(&mut self, node: NodeId, on: NodeId) {
        self.dag.depend(node, on);
        if self.dag[on].state != State::Done {
            let node = &mut self.dag[node];
            node.unfinished_inputs += 1;
            if node.state == State::Ready {
                node.state = State::Waiting;
            }
        }
    }

    /// Keeps the task that is starting or finishing from ending: it starts again, with `demand`,
    /// after whatever it has been made to wait for. That is how a task returns a subgraph.
    pub fn repeat(&mut self, node: NodeId, demand: Demand) {
        (self.dag[node].demand, self.dag[node].state) = (demand, State::New);
        self.new.push(node);
    }

    /// The most urgent ready tasks that the resources admit. They now count as running. `lacking`
    /// hears of each claim that holds a queue back.
    pub(crate) fn take(&mut self, mut lacking: impl FnMut(Claim)) -> Option<Wave> {
        self.admit_new();
        let mut best = None;
        for index in 0..self.queues.len() {
            let (queue, rank) = (QueueId(index as u32), self.queues[index].0.rank);
            match self.first_that_fits(queue) {
                Some(Ok(priority)) => {
                    let is_preferred = self.dag[priority.1.0].demand.queue == queue;
                    best = best.max(Some((rank, priority, is_preferred, index)));
                }
                Some(Err(claim)) => lacking(claim),
                None => {}
            }
        }
        let (_, (_, Reverse(first)), _, index) = best?;
        let (queue, size) = (QueueId(index as u32), self.dag[first].demand.size);
        let (Queue { claims, wave, .. }, ready) = &self.queues[index];
        self.resources.acquire(claims, size);
        let kept = claims.iter().filter(|claim| matches!(claim, Claim::Kept(_)));
        self.kept.extend(kept.map(|claim| (first, *claim)));
        // Waves shrink as the queue does, so that the workers end together.
        let share = || ready.len() / (2 * self.resources.most_at_once(claims));
        let most =
            if *wave > 1 && ready.len() > *wave { share().min(64).max(*wave) } else { *wave };
        let mut wave = Wave { queue, nodes: Vec::new(), size };
        let mut next = Some(first);
        while let Some(node) = next {
            self.dag[node].state = State::Running;
            wave.nodes.push(node);
            next = (wave.nodes.len() < most).then(|| self.first(queue)).flatten().map(|it| it.1.0);
        }
        Some(wave)
    }

    fn first(&mut self, queue: QueueId) -> Option<Priority> {
        let ready = &mut self.queues[queue.0 as usize].1;
        loop {
            let first = *ready.peek()?;
            let node = &self.dag[first.1.0];
            if node.state == State::Ready && node.demand.queues().any(|it| it == queue) {
                return Some(first);
            }
            ready.pop();
        }
    }

    /// The queue's most urgent task that fits, or what it lacks. `None` if it is empty.
    fn first_that_fits(&mut self, queue: QueueId) -> Option<Result<Priority, Claim>> {
        let (mut too_large, mut found) = (Vec::new(), None);
        while let Some(first) = self.first(queue) {
            let (Queue { claims, .. }, ready) = &mut self.queues[queue.0 as usize];
            let shortage = self.resources.shortage(claims, self.dag[first.1.0].demand.size);
            found = Some(shortage.map_or(Ok(first), Err));
            if !matches!(shortage, Some(Claim::Size(_))) || too_large.len() == LOOK_AHEAD {
                break;
            }
            too_large.extend(ready.pop());
        }
        self.queues[queue.0 as usize].1.extend(too_large);
        found
    }

    /// Gives back what a wave held.
    pub(crate) fn release(&mut self, wave: &Wave) {
        let claims = self.queues[wave.queue.0 as usize].0.claims.iter().copied();
        self.resources.release(claims.filter(|it| !matches!(it, Claim::Kept(_))), wave.size);
    }

    /// Gives back what a task has kept, as its end does. It must, before it waits for a task that
    /// may need the same.
    pub fn release_kept(&mut self, node: NodeId) {
        let kept = self.kept.extract_if(.., |(holder, _)| *holder == node);
        self.resources.release(kept.map(|(_, claim)| claim), 0);
    }

    /// Ends a running task, unless it is being repeated. That may make its users ready.
    pub(crate) fn complete(&mut self, node: NodeId) {
        if self.dag[node].state != State::Running {
            return;
        }
        self.dag[node].state = State::Done;
        self.unfinished -= 1;
        self.release_kept(node);
        let mut users = self.dag.walk_users(node);
        while let Some(user) = users(&self.dag) {
            self.dag[user].unfinished_inputs -= 1;
            self.enqueue_if_ready(user);
        }
    }

    /// Once nothing runs and nothing can start: the cycle, if any task is left.
    pub(crate) fn outcome(&self) -> Result<(), Cycle> {
        if self.unfinished == 0 { Ok(()) } else { Err(self.dag.cycle()) }
    }

    /// Gives each new task its priority, users first.
    fn admit_new(&mut self) {
        while let Some(&id) = self.new.last() {
            match self.dag[id].state {
                State::New => {
                    self.dag[id].state = State::Weighing;
                    let users = self.dag.users(id);
                    self.new.extend(users.filter(|user| self.dag[*user].state == State::New));
                    continue;
                }
                State::Weighing => {
                    let after = self.dag.users(id).map(|user| self.dag[user].remaining).max();
                    let node = &mut self.dag[id];
                    node.remaining = node.demand.time.saturating_add(after.unwrap_or_default());
                    node.state = State::Waiting;
                    self.enqueue_if_ready(id);
                }
                _ => {}
            }
            self.new.pop();
        }
    }

    fn enqueue_if_ready(&mut self, id: NodeId) {
        let node = &mut self.dag[id];
        if node.state == State::Waiting && node.unfinished_inputs == 0 {
            node.state = State::Ready;
            for queue in node.demand.queues() {
                self.queues[queue.0 as usize].1.push((node.remaining, Reverse(id)));
            }
        }
    }
}

impl<T> Index<NodeId> for Schedule<T> {
    type Output = T;

    fn index(&self, node: NodeId) -> &T {
        &self.dag[node].task
    }
}

impl<T> IndexMut<NodeId> for Schedule<T> {
    fn index_mut(&mut self, node: NodeId) -> &mut T {
        &mut self.dag[node].task
    }
}
