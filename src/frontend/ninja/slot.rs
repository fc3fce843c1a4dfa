//! What a running build keeps for each planned edge.

use braid_graph::NodeId;
use foldhash::HashMap;

use super::attempt::Attempt;
use super::manifest::{EdgeId, FileId};
use crate::model::Command;

pub(super) type Slots = HashMap<EdgeId, Slot>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    Waiting,
    /// Its folders and response file are there.
    Prepared,
    /// It has read or changed files with no tool started.
    Restored,
    Started,
    /// It failed, or will not run.
    Abandoned,
}

pub(super) struct Slot {
    pub node: NodeId,
    pub stage: Stage,
    pub is_in_pool: bool,
    pub attempt: Option<Box<Attempt>>,
    /// What a worker is to plan next.
    pub unplanned: Option<Command>,
    /// The jobs that made its outputs.
    pub jobs: Vec<NodeId>,
    /// Generated files that it has waited for, with no edge to them.
    pub awaited: Vec<FileId>,
    /// Whether it has waited for the shell's commands, in case one makes a file that it lacked.
    pub has_awaited_shell: bool,
    /// How many commands had succeeded when it last began.
    pub seen: usize,
}

impl Slot {
    pub fn new(node: NodeId) -> Self {
        let (attempt, unplanned, jobs, awaited, seen) = Default::default();
        Self {
            node,
            stage: Stage::Waiting,
            is_in_pool: false,
            attempt,
            unplanned,
            jobs,
            awaited,
            has_awaited_shell: false,
            seen,
        }
    }
}
