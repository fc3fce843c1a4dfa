//! The graphs of `--dot` and `--dot-actions`: how Braid's nodes look. `braid-graph` draws them.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use braid_graph::dot::{self, Look, Shape};
use braid_graph::{Dag, NodeId};

use super::{groups, words};
use crate::driver::pipeline::{Action, Actions, Subject};
use crate::model::job::Phase;
use crate::model::outcome::{BuildRecord, JobRecord, Outcome};

/// Draws the jobs with a frame for each triple and GPU, and marks the critical path: from real times
/// after a build, from estimates if nothing was done.
pub fn jobs(build: &BuildRecord, out: impl Write) -> io::Result<()> {
    let planned = build.jobs.iter().all(|job| job.outcome == Outcome::Skipped);
    let weight = |job: &JobRecord| if planned { job.estimate } else { job.time };
    let dag = graph(&build.jobs, |job| &job.after);
    let path = dag.critical_path(|_, job| weight(job));
    let length = words::duration(path.iter().map(|id| weight(dag[*id])).sum::<Duration>());
    let jobs = words::count(dag.len(), "job");
    let title = match &build.handed_over {
        Some(reason) => format!("Handed over to the compiler: {reason}"),
        None if planned => format!("{jobs} planned. Critical path, in red: about {length}"),
        None => format!("{}. Critical path, in red: {length}", words::summary(build)),
    };
    let (fat, titles) = (fat_jobs(&dag), words::titles(&build.jobs));
    let cluster = |id: NodeId| {
        let is_shared = fat.contains(&id) || dag[id].phase == Phase::Bundle;
        Some(dag[id].triple.to_string()).filter(|it| !it.is_empty() && !is_shared)
    };
    if dag.len() > groups::MOST_NODES {
        let has_archs =
            dag.iter().filter_map(|(id, _)| cluster(id)).collect::<HashSet<_>>().len() > 1;
        let (groups, places) = groups::grouped(build);
        let look = |_, group: &groups::Group| {
            let jobs = group.jobs.iter().map(|job| &build.jobs[*job]);
            let (first, outcomes) = (group.jobs[0], jobs.clone().map(|job| job.outcome));
            let (phase, folder) = (build.jobs[first].phase, group.folder.display());
            let place =
                if group.folder == Path::new("") { String::new() } else { format!(" in {folder}") };
            let mut lines = vec![match group.jobs.len() {
                1 => titles[first].clone(),
                count if phase == Phase::Save => format!("save {count} openings"),
                count => format!("{count} {} jobs{place}", phase.name()),
            }];
            let time = words::duration(jobs.map(|job| job.time).sum());
            lines.extend((!planned).then(|| format!("{}, {time}", words::tally(outcomes.clone()))));
            let outcome = words::overall(outcomes);
            let fill = (!planned).then(|| colour(outcome.unwrap_or(Outcome::Skipped)));
            let cluster = cluster(NodeId::new(first)).filter(|_| has_archs);
            Look { lines, cluster, shape: shape(phase), fill }
        };
        let path: Vec<_> = path.iter().map(|id| places[id.index()]).collect();
        return dot::write(&groups, &title, &path, look, out);
    }
    let look = |id: NodeId, job: &&JobRecord| {
        let mut lines = vec![titles[id.index()].clone()];
        if !planned {
            let result = match job.outcome {
                Outcome::Skipped => words::outcome(job.outcome).to_owned(),
                _ => format!("{}, {}", words::result(job), words::duration(job.time)),
            };
            // Steps stack up by the dozen, so each gets one line. Joins have the room for two.
            if job.phase.is_join() {
                lines.push(result);
            } else {
                lines[0] += &format!("  ({result})");
            }
        }
        Look {
            lines,
            cluster: cluster(id),
            shape: shape(job.phase),
            fill: (!planned).then(|| colour(job.outcome)),
        }
    };
    dot::write(&dag, &title, &path, look, out)
}

/// Draws what each command asks for, before any tool or architecture is chosen.
pub fn actions(commands: &[Actions], out: impl Write) -> io::Result<()> {
    let mut dag = Dag::new();
    for actions in commands {
        let ids: Vec<_> = actions.dag.iter().map(|(_, action)| dag.add(action)).collect();
        for (id, _) in actions.dag.iter() {
            actions.dag.inputs(id).for_each(|on| dag.depend(ids[id.index()], ids[on.index()]));
        }
    }
    let look = |_, action: &&Action| {
        let (phase, kind) = (action.phase.name(), action.kind.name());
        let text = match &action.subject {
            Subject::File(name) | Subject::LinkerOption(name) => {
                format!("{} ({kind})", name.display())
            }
            Subject::Arch(arch) => format!("{phase} {arch}"),
            Subject::Inputs => format!("{phase} ({kind})"),
        };
        Look { lines: vec![text], shape: shape(action.phase), ..Look::default() }
    };
    dot::write(&dag, &words::count(dag.len(), "action"), &[], look, out)
}

/// The graph of `jobs`, where `after` gives the indices that one waited for.
pub(super) fn graph<T>(jobs: &[T], after: impl Fn(&T) -> &[usize]) -> Dag<&T> {
    let mut dag = Dag::new();
    let ids: Vec<_> = jobs.iter().map(|job| dag.add(job)).collect();
    for (id, job) in ids.iter().zip(jobs) {
        after(job).iter().filter_map(|input| ids.get(*input)).for_each(|on| dag.depend(*id, *on));
    }
    dag
}

/// The jobs that work on all architectures at once, and so belong to no one triple.
fn fat_jobs(dag: &Dag<&JobRecord>) -> HashSet<NodeId> {
    let mut fat = HashSet::new();
    for (id, job) in dag.iter() {
        if job.phase == Phase::Lipo || dag.inputs(id).any(|input| fat.contains(&input)) {
            fat.insert(id);
        }
    }
    fat
}

fn shape(phase: Phase) -> Shape {
    match phase {
        Phase::Input | Phase::Save => Shape::Note,
        Phase::Link | Phase::Archive => Shape::Hexagon,
        Phase::Lipo | Phase::Bundle => Shape::DoubleOctagon,
        Phase::Dsymutil => Shape::Folder,
        _ => Shape::Rounded,
    }
}

fn colour(outcome: Outcome) -> u32 {
    match outcome {
        Outcome::Ran => 0xfff3c4,
        Outcome::Cached => 0xd5f0d5,
        Outcome::Remote => 0xd6e8fb,
        Outcome::Failed => 0xf8b9b9,
        Outcome::Skipped => 0xeeeeee,
    }
}
