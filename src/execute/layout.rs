//! Lays the units out as one graph, with stand-ins for the jobs that are rewritten.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::Duration;

use braid_graph::{Dag, NodeId};

use super::machine;
use super::stand_ins::{Part, StandIns};
use super::unit::State;
use crate::driver::rewrite::Chain;
use crate::driver::translate::{Plan, Step};
use crate::engine::Engine;
use crate::model::job::Tool;
use crate::model::outcome::JobRecord;
use crate::settings::Rewriting;

/// A node of the graph: one step of one unit, or a stand-in that works towards it.
pub(super) struct Task<'a> {
    pub unit: usize,
    pub step: &'a Step,
    pub part: Option<Part>,
    /// The nodes that must have succeeded.
    pub needs: Vec<NodeId>,
    /// Whether its tool runs often enough in this build to be kept warm.
    pub reused: bool,
    /// How long it may take.
    pub estimate: Duration,
}

/// The graph of the plain jobs. `firsts` has the node of each unit's first step.
pub(super) fn lay_out<'a>(
    plans: &'a [Plan],
    waits: &[Vec<usize>],
    firsts: &[usize],
    states: &[State],
) -> Dag<Task<'a>> {
    let mut dag = Dag::new();
    for (unit, plan) in plans.iter().enumerate() {
        let node = |index: &usize| NodeId::new(firsts[unit] + index);
        for step in &plan.steps {
            let mut needs: Vec<_> = step.needs.iter().map(node).collect();
            if needs.is_empty() {
                let nodes = waits[unit].iter().flat_map(|other| firsts[*other]..firsts[other + 1]);
                needs.extend(nodes.map(NodeId::new));
            }
            let estimate = match &states[dag.len()] {
                State::Waiting(miss) => (miss.as_ref().and_then(|miss| miss.past))
                    .map_or_else(|| machine::guess_time(&step.job, &step.origin), |past| past.time),
                _ => Duration::ZERO,
            };
            let task =
                Task { unit, step, part: None, needs: needs.clone(), reused: false, estimate };
            let id = dag.add(task);
            needs.into_iter().chain(step.after.iter().map(node)).for_each(|on| dag.depend(id, on));
        }
    }
    dag
}

/// Marks the tools that are worth keeping warm. LLVM's take long to load, so those are started now,
/// while the jobs before them run.
pub(super) fn choose_warm_tools(engine: &Engine, dag: &mut Dag<Task>, states: &[State]) {
    let mut uses: HashMap<&Path, usize> = HashMap::new();
    let waiting = dag.iter().filter(|(id, _)| states[id.index()].is_waiting());
    let waiting: Vec<_> = waiting.map(|(id, task)| (id, &task.step.job)).collect();
    for (id, job) in &waiting {
        // A chain of one tool's jobs counts once, since they cannot run at the same time.
        let feeds_itself = dag.users(*id).any(|user| dag[user].step.job.program == job.program);
        *uses.entry(&job.program).or_default() += usize::from(!feeds_itself);
    }
    let mut started = HashSet::new();
    let compiles = waiting.iter().any(|(_, job)| job.tool == Tool::Clang);
    for (id, job) in waiting {
        let name = job.program.file_name().unwrap_or_default().to_string_lossy();
        let llvm = name.contains("lld") || name.starts_with("llvm-") || name == "dsymutil";
        let often = matches!(job.tool, Tool::Gcc | Tool::Assembler) && uses[&*job.program] >= 4;
        dag[id].reused = often || llvm && compiles;
        let clang = matches!(job.tool, Tool::Clang | Tool::ClangAs);
        if (dag[id].reused || clang) && started.insert(&job.program) {
            engine.runner.preheat(&job.program, uses[&*job.program]);
        }
    }
}

/// Rewrites the jobs that have to run and wait for no other. New nodes come after all the others.
pub(super) fn rewrite<'a>(
    engine: &'a Engine,
    dag: &mut Dag<Task<'a>>,
    states: &mut Vec<State>,
) -> StandIns<'a> {
    let settings = &engine.settings;
    let candidate = |(id, task): (NodeId, &Task<'a>)| {
        let (State::Waiting(miss), job) = (&states[id.index()], &task.step.job) else {
            return None;
        };
        let is_free = job.tool == Tool::Clang && dag.inputs(id).next().is_none();
        // A dry run looks nothing up.
        let is_stored = miss.as_ref().map_or(engine.cache.is_some(), |miss| miss.is_observed());
        let is_new = miss.as_ref().is_none_or(|miss| miss.past.is_none());
        (is_free && is_stored).then_some((id, job, is_new))
    };
    // A server's workers take plain jobs only.
    let is_allowed = settings.rewrite != Rewriting::Never && engine.workers() == 0;
    let allowed = dag.iter().filter(|_| is_allowed);
    let candidates: Vec<_> = allowed.filter_map(candidate).collect();
    let is_alone = candidates.len() == 1 && settings.rewrite != Rewriting::Always;
    let (mut chains, mut misses, mut temps) = (Vec::new(), Vec::new(), HashSet::new());
    for (id, job, is_new) in candidates {
        // Two jobs with one source and one output would have the same temporaries.
        let chain = Chain::of(job, is_new && is_alone);
        let chain = chain.filter(|chain| temps.insert(chain.backend.inputs[0].clone()));
        let (Some(chain), State::Waiting(miss)) = (chain, &mut states[id.index()]) else {
            continue;
        };
        misses.push(miss.take());
        dag[id].part = Some(Part::Last(chains.len()));
        let Task { unit, step, estimate, .. } = dag[id];
        // With most of the weight, a long backend does not wait for the front ends of others.
        let (part, estimate) = (Some(Part::Front(chains.len())), estimate / 16);
        let front = dag.add(Task { unit, step, part, needs: Vec::new(), reused: true, estimate });
        states.push(State::Waiting(None));
        dag[id].estimate -= estimate;
        dag.depend(id, front);
        chains.push(chain);
    }
    StandIns::new(engine, chains, misses)
}

/// Moves the records of the stand-ins, which follow those of the `steps`, to before their users.
pub(super) fn in_serial_order(records: Vec<JobRecord>, steps: usize) -> Vec<JobRecord> {
    fn place(index: usize, records: &[JobRecord], places: &mut [Option<usize>], next: &mut usize) {
        if places[index].is_none() {
            records[index].after.iter().for_each(|input| place(*input, records, places, next));
            places[index] = Some(std::mem::replace(next, *next + 1));
        }
    }
    if records.len() == steps {
        return records;
    }
    let (mut places, mut next) = (vec![None; records.len()], 0);
    (0..steps).for_each(|index| place(index, &records, &mut places, &mut next));
    let mut placed: Vec<_> = places.iter().zip(records).collect();
    placed.sort_by_key(|(place, _)| **place);
    let renumber = |(_, record): (_, JobRecord)| JobRecord {
        after: record.after.iter().filter_map(|input| places[*input]).collect(),
        ..record
    };
    placed.into_iter().map(renumber).collect()
}
