//! Gathers the jobs of a large build into groups, so that its graph can still be read.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use braid_graph::Dag;

use super::dot::graph;
use crate::model::outcome::BuildRecord;

/// The most nodes that are drawn, if grouping can bring it about.
pub(super) const MOST_NODES: usize = 60;

/// Jobs of one kind and triple, whose outputs are under one folder.
pub(super) struct Group {
    pub folder: PathBuf,
    pub jobs: Vec<usize>,
}

/// The groups by the longest names of folders that leave few enough, and each job's group.
fn partition(build: &BuildRecord) -> (Vec<Group>, Vec<usize>) {
    let (jobs, dag) = (&build.jobs, graph(&build.jobs, |job| &job.after));
    let order = dag.order();
    // Jobs at different depths are kept apart, so the groups have no cycle.
    let mut depths = vec![0; jobs.len()];
    for id in &order {
        depths[id.index()] = dag.inputs(*id).map(|it| depths[it.index()] + 1).max().unwrap_or(0);
    }
    // A temporary's name says nothing, so a step takes the folder of the step after it.
    let mut folders = vec![Path::new(""); jobs.len()];
    for id in order.iter().rev() {
        let own =
            dag[*id].outputs.first().and_then(|output| output.parent()).unwrap_or("".as_ref());
        let mut users = dag.users(*id).filter(|user| !dag[*user].phase.is_join());
        let next = users.next().filter(|_| own == "" && users.next().is_none());
        folders[id.index()] = next.map_or(own, |next| folders[next.index()]);
    }
    let by_parts = |parts: usize| {
        let (mut groups, mut known) = (Vec::new(), HashMap::new());
        let mut place = |(index, folder): (usize, &&Path)| {
            let folder: PathBuf = folder.components().take(parts).collect();
            let key = (depths[index], jobs[index].phase, &jobs[index].triple, folder.clone());
            let place = *known.entry(key).or_insert(groups.len());
            if place == groups.len() {
                groups.push(Group { folder, jobs: Vec::new() });
            }
            groups[place].jobs.push(index);
            place
        };
        let places = folders.iter().enumerate().map(&mut place).collect();
        (groups, places)
    };
    let longest = folders.iter().map(|folder| folder.components().count()).max().unwrap_or(0);
    let mut choices = (1..=longest).rev().map(by_parts);
    choices.find(|(groups, _)| groups.len() <= MOST_NODES).unwrap_or_else(|| by_parts(0))
}

/// The graph of the groups, and each job's place in it.
pub(super) fn grouped(build: &BuildRecord) -> (Dag<Group>, Vec<braid_graph::NodeId>) {
    let ((groups, places), mut dag) = (partition(build), Dag::new());
    let ids: Vec<_> = groups.into_iter().map(|group| dag.add(group)).collect();
    let inputs = |(job, place): (usize, &usize)| {
        let (place, places) = (*place, &places);
        build.jobs[job].after.iter().map(move |input| (place, places[*input]))
    };
    let edges: std::collections::BTreeSet<_> = places.iter().enumerate().flat_map(inputs).collect();
    edges.into_iter().for_each(|(user, input)| dag.depend(ids[user], ids[input]));
    (dag, places.iter().map(|place| ids[*place]).collect())
}
