//! Tasks, the edges between them, and the lengths of paths. It knows nothing of running them.

use std::cmp::Reverse;
use std::fmt;
use std::ops::{Index, IndexMut};
use std::time::Duration;

use petgraph::Direction::{Incoming, Outgoing};
use petgraph::algo::{kosaraju_scc, toposort};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;

/// A task's place in its [`Dag`]. Ids are dense and in order of insertion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(NodeIndex);

impl NodeId {
    /// The id of the task that was added after `index` others.
    pub fn new(index: usize) -> Self {
        Self(NodeIndex::new(index))
    }

    /// How many tasks were added before this one.
    pub fn index(self) -> usize {
        self.0.index()
    }
}

/// Some tasks wait for each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cycle {
    /// One of them.
    pub node: NodeId,
}

impl fmt::Display for Cycle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "task {} depends on itself", self.node.index())
    }
}

impl std::error::Error for Cycle {}

/// Tasks and what each waits for. Methods panic on an id that is not in the graph.
#[derive(Clone, Debug)]
pub struct Dag<T>(DiGraph<T, ()>);

impl<T> Dag<T> {
    /// A graph with no tasks.
    pub fn new() -> Self {
        Self(DiGraph::new())
    }

    /// Adds a task that waits for nothing yet.
    pub fn add(&mut self, task: T) -> NodeId {
        NodeId(self.0.add_node(task))
    }

    /// Makes `node` wait for `on`. An edge that is added twice is listed twice.
    pub fn depend(&mut self, node: NodeId, on: NodeId) {
        self.0.add_edge(on.0, node.0, ());
    }

    /// The number of tasks.
    pub fn len(&self) -> usize {
        self.0.node_count()
    }

    /// Whether there are no tasks.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The tasks in order of insertion.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (NodeId, &T)> + ExactSizeIterator {
        self.0.node_indices().map(|node| (NodeId(node), &self.0[node]))
    }

    /// What `node` waits for, in the order of the calls to [`Self::depend`].
    pub fn inputs(&self, node: NodeId) -> impl ExactSizeIterator<Item = NodeId> + use<T> {
        let edges = self.0.edges_directed(node.0, Incoming);
        let mut edges: Vec<_> = edges.map(|edge| (edge.id(), edge.source())).collect();
        edges.sort_unstable();
        edges.into_iter().map(|(_, input)| NodeId(input))
    }

    /// What waits for `node`, in no particular order.
    pub fn users(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        self.0.neighbors_directed(node.0, Outgoing).map(NodeId)
    }

    /// The same, for a caller that changes tasks on the way.
    pub(crate) fn walk_users(&self, node: NodeId) -> impl FnMut(&Self) -> Option<NodeId> + use<T> {
        let mut users = self.0.neighbors_directed(node.0, Outgoing).detach();
        move |dag| users.next_node(&dag.0).map(NodeId)
    }

    /// Every task, each after its inputs. Empty if there is a cycle.
    pub fn order(&self) -> Vec<NodeId> {
        toposort(&self.0, None).unwrap_or_default().into_iter().map(NodeId).collect()
    }

    /// The heaviest chain, first task first. Ties go to the lower id. Empty if there is a cycle.
    pub fn critical_path(&self, weight: impl Fn(NodeId, &T) -> Duration) -> Vec<NodeId> {
        let order = self.order();
        let mut remaining = vec![Duration::ZERO; self.len()];
        for node in order.iter().rev().copied() {
            let after = self.users(node).map(|user| remaining[user.index()]).max();
            remaining[node.index()] =
                weight(node, &self[node]).saturating_add(after.unwrap_or_default());
        }
        let rank = |node: &NodeId| (remaining[node.index()], Reverse(*node));
        let first = order.into_iter().filter(|node| self.inputs(*node).len() == 0).max_by_key(rank);
        std::iter::successors(first, |node| self.users(*node).max_by_key(rank)).collect()
    }

    /// In a graph that has a cycle: a task that is on one, and not merely next to one.
    pub(crate) fn cycle(&self) -> Cycle {
        let is_cycle = |nodes: &Vec<_>| nodes.len() > 1 || self.0.contains_edge(nodes[0], nodes[0]);
        let first = kosaraju_scc(&self.0).into_iter().filter(is_cycle).flatten().min();
        Cycle { node: NodeId(first.expect("the graph has a cycle")) }
    }
}

impl<T> Default for Dag<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Index<NodeId> for Dag<T> {
    type Output = T;

    fn index(&self, node: NodeId) -> &T {
        &self.0[node.0]
    }
}

impl<T> IndexMut<NodeId> for Dag<T> {
    fn index_mut(&mut self, node: NodeId) -> &mut T {
        &mut self.0[node.0]
    }
}
