//! The scheduling policy on a virtual clock.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::{Claim, Dag, Demand, NodeId, Queue, Schedule};

/// How long [`run`](crate::run()) would take on `slots` workers if every task took exactly its
/// `time`. A graph with a cycle takes [`Duration::MAX`].
pub fn simulate<T>(dag: &Dag<T>, slots: usize, time: impl Fn(NodeId, &T) -> Duration) -> Duration {
    let mut schedule = Schedule::default();
    let claims = vec![Claim::One(schedule.resources.named("slots", move || slots as u64))];
    let queue = schedule.queue(Queue { rank: 0, claims, wave: 1 });
    for (id, task) in dag.iter() {
        schedule.add((), Demand { time: time(id, task), ..queue.into() });
    }
    for (id, _) in dag.iter() {
        dag.inputs(id).for_each(|on| schedule.depend(id, on));
    }
    let (mut now, mut ends) = (Duration::ZERO, BTreeMap::new());
    loop {
        while let Some(wave) = schedule.take(drop) {
            let node = wave.nodes[0];
            ends.insert((now.saturating_add(time(node, &dag[node])), node), wave);
        }
        let Some(((end, node), wave)) = ends.pop_first() else {
            return schedule.outcome().map_or(Duration::MAX, |()| now);
        };
        now = end;
        schedule.release(&wave);
        schedule.complete(node);
    }
}
