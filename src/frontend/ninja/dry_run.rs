//! `-n`: goes through a plan as if every command succeeded at once, in the order that ninja prints.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::path::Path;

use foldhash::HashMap;

use super::Result;
use super::attempt::shell_job;
use super::builder::{Builder, Completion};
use super::manifest::EdgeId;
use super::plan::Plan;
use crate::model::outcome::{BuildRecord, JobRecord};

/// For each of `edges`, how many commands the longest chain from it to a target has.
fn chain_lengths(plan: &Plan, edges: &[EdgeId]) -> HashMap<EdgeId, usize> {
    let (mut readers, mut lengths) = (HashMap::<_, usize>::default(), HashMap::default());
    edges
        .iter()
        .flat_map(|&edge| plan.blockers(edge))
        .for_each(|e| *readers.entry(e).or_default() += 1);
    let mut known: Vec<_> = edges.iter().filter(|e| !readers.contains_key(e)).copied().collect();
    while let Some(edge) = known.pop() {
        let length: &mut usize = lengths.entry(edge).or_default();
        *length += usize::from(!plan.manifest().is_phony(edge));
        let length = *length;
        for blocker in plan.blockers(edge) {
            lengths.entry(blocker).and_modify(|most| *most = length.max(*most)).or_insert(length);
            if *readers.entry(blocker).and_modify(|count| *count -= 1).or_default() == 0 {
                known.push(blocker);
            }
        }
    }
    lengths
}

/// Adds an edge to the record of a build that does nothing. `jobs` has each edge's last ones.
fn note(
    plan: &Plan,
    edge: EdgeId,
    jobs: &mut HashMap<EdgeId, Vec<usize>>,
    record: &mut BuildRecord,
) {
    let mut after = plan.handed_to(edge, |producer| jobs.get(&producer));
    if plan.must_run(edge) {
        let job = shell_job(plan, edge, Path::new(".").into());
        let (estimate, reason) = (job.launch.base_time, Some("dry run".into()));
        record.jobs.push(JobRecord { after, estimate, reason, ..JobRecord::of(&job) });
        after = vec![record.jobs.len() - 1];
    }
    jobs.insert(edge, after);
}

pub(crate) fn dry_run(builder: &mut Builder, record: &mut BuildRecord) -> Result<Completion> {
    let mut jobs = HashMap::default();
    let mut unblocked = builder.plan.take_added();
    let lengths = chain_lengths(builder.plan, &unblocked);
    let mut waiting = HashMap::<EdgeId, Vec<EdgeId>>::default();
    let (mut ready, mut started) = (BinaryHeap::new(), VecDeque::new());
    loop {
        unblocked.extend(builder.plan.take_added());
        let finished = if let Some(edge) = unblocked.pop() {
            if let Some(blocker) = builder.plan.blockers(edge).last() {
                waiting.entry(blocker).or_default().push(edge);
                continue;
            }
            note(builder.plan, edge, &mut jobs, record);
            if builder.plan.must_run(edge) {
                ready.push((lengths.get(&edge), Reverse(edge)));
                continue;
            }
            builder.pass(edge)?;
            edge
        } else if let Some((_, Reverse(edge))) = ready.pop() {
            builder.prepare(edge)?;
            builder.start(edge);
            started.push_back(edge);
            continue;
        } else if let Some(edge) = started.pop_front() {
            builder.finish(edge, 0, Vec::new())?;
            edge
        } else {
            return Ok(builder.completion());
        };
        unblocked.extend(waiting.remove(&finished).unwrap_or_default());
    }
}
