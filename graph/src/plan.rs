//! The scheduling policy: which task starts next. It knows nothing of threads or clocks.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use crate::{Cycle, Dag, NodeId};

/// How many ready tasks may be passed over for lack of memory. The bound keeps a step cheap when
/// thousands do not fit.
const LOOK_AHEAD: usize = 32;

/// What a task is expected to take.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Demand {
    /// Its weight on a path.
    pub time: Duration,
    /// Its peak memory, in the unit of [`Limits::memory`].
    pub memory: u64,
}

/// What all running tasks may take together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// How many tasks may run at once. 0 counts as 1.
    pub slots: usize,
    /// A task that would not fit in this waits, unless nothing runs.
    pub memory: u64,
}

/// Hands out ready tasks and takes completions.
pub(crate) struct Plan<'a, T> {
    dag: &'a Dag<T>,
    limits: Limits,
    remaining: Vec<Duration>,
    memory: Vec<u64>,
    unfinished_inputs: Vec<u32>,
    ready: BinaryHeap<(Duration, Reverse<NodeId>)>,
    running: usize,
    memory_in_use: u64,
}

impl<'a, T> Plan<'a, T> {
    pub(crate) fn new(
        dag: &'a Dag<T>,
        limits: Limits,
        demand: impl Fn(NodeId, &T) -> Demand,
    ) -> Result<Self, Cycle> {
        let mut memory = vec![0; dag.len()];
        let remaining = dag.remaining(|node, task| {
            let demand = demand(node, task);
            memory[node.index()] = demand.memory;
            demand.time
        })?;
        let mut unfinished_inputs = vec![0; dag.len()];
        for user in dag.iter().flat_map(|(node, _)| dag.users(node)) {
            unfinished_inputs[user.index()] += 1;
        }
        let roots = (0..dag.len()).filter(|&index| unfinished_inputs[index] == 0);
        let ready = roots.map(|index| (remaining[index], Reverse(NodeId::new(index)))).collect();
        let limits = Limits { slots: limits.slots.clamp(1, dag.len().max(1)), ..limits };
        let (running, memory_in_use) = (0, 0);
        Ok(Self {
            dag,
            limits,
            remaining,
            memory,
            unfinished_inputs,
            ready,
            running,
            memory_in_use,
        })
    }

    pub(crate) fn slots(&self) -> usize {
        self.limits.slots
    }

    pub(crate) fn make_serial(&mut self) {
        self.limits.slots = 1;
    }

    pub(crate) fn running(&self) -> usize {
        self.running
    }

    /// The most urgent ready task that the limits admit. It now counts as running.
    pub(crate) fn take(&mut self) -> Option<NodeId> {
        if self.running >= self.limits.slots {
            return None;
        }
        let mut passed_over = Vec::new();
        let mut taken = None;
        while taken.is_none()
            && passed_over.len() < LOOK_AHEAD
            && let Some(entry @ (_, Reverse(node))) = self.ready.pop()
        {
            match self.memory_in_use.checked_add(self.memory[node.index()]) {
                Some(total) if total <= self.limits.memory || self.running == 0 => {
                    self.memory_in_use = total;
                    self.running += 1;
                    taken = Some(node);
                }
                _ => passed_over.push(entry),
            }
        }
        self.ready.extend(passed_over);
        taken
    }

    /// Undoes [`Self::take`].
    pub(crate) fn put_back(&mut self, node: NodeId) {
        self.release(node);
        self.make_ready(node);
    }

    /// Ends a running task, which may make its users ready.
    pub(crate) fn complete(&mut self, node: NodeId) {
        self.release(node);
        for user in self.dag.users(node) {
            self.unfinished_inputs[user.index()] -= 1;
            if self.unfinished_inputs[user.index()] == 0 {
                self.make_ready(user);
            }
        }
    }

    fn release(&mut self, node: NodeId) {
        self.running -= 1;
        self.memory_in_use -= self.memory[node.index()];
    }

    fn make_ready(&mut self, node: NodeId) {
        self.ready.push((self.remaining[node.index()], Reverse(node)));
    }
}
