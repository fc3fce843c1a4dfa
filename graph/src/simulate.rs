//! The scheduling policy on a virtual clock.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use crate::plan::Plan;
use crate::{Dag, Demand, Limits, NodeId};

/// How long [`run`](crate::run()) would take if every task took exactly its `time`, with memory and
/// tokens to spare. A graph with a cycle takes [`Duration::MAX`].
pub fn simulate<T>(dag: &Dag<T>, slots: usize, time: impl Fn(NodeId, &T) -> Duration) -> Duration {
    let demand = |node, task: &T| Demand { time: time(node, task), memory: 0 };
    let Ok(mut plan) = Plan::new(dag, Limits { slots, memory: 0 }, demand) else {
        return Duration::MAX;
    };
    let mut now = Duration::ZERO;
    let mut ends = BinaryHeap::new();
    loop {
        while let Some(node) = plan.take() {
            ends.push(Reverse((now.saturating_add(time(node, &dag[node])), node)));
        }
        let Some(Reverse((end, node))) = ends.pop() else { return now };
        now = end;
        plan.complete(node);
    }
}
