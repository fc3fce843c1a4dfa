//! What a `build.ninja` describes: files, and the edges that make them. It knows nothing of times.

use std::ops::{Index, IndexMut, Range};

use bstr::{BStr, BString, ByteSlice};
use foldhash::HashMap;

use super::interner::Interner;
use super::variables::{RuleId, ScopeId, Variables};
use super::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct FileId(pub u32);

/// Edges are numbered in the order of their `build` statements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct EdgeId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PoolId(pub u32);

impl PoolId {
    pub const CONSOLE: Self = Self(0);
}

/// The weightiest place that has named a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Origin {
    /// `.ninja_log` alone, so it is no target.
    BuildLog,
    /// A depfile, a dyndep file or `.ninja_deps`, so it may be missing.
    Discovered,
    Manifest,
}

#[derive(Debug)]
pub(crate) struct File {
    pub producer: Option<EdgeId>,
    pub origin: Origin,
    pub is_input: bool,
}

/// The lists of a `build` statement, in the order in which it gives them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum List {
    Outputs,
    ImplicitOutputs,
    Inputs,
    ImplicitInputs,
    OrderOnly,
    Validations,
}

#[derive(Debug)]
pub(crate) struct Edge {
    pub rule: RuleId,
    pub scope: ScopeId,
    /// Its own variables, among [`Variables::bindings`].
    pub bindings: Range<u32>,
    pub pool: Option<PoolId>,
    pub dyndep: Option<FileId>,
    /// Whether its dyndep file has turned `restat` on.
    pub dyndep_restat: bool,
    /// Where each [`List`] starts in [`Manifest::lists`], and where the last ends.
    pub(super) bounds: [u32; 7],
}

#[derive(Debug)]
pub(crate) struct Pool {
    pub name: BString,
    /// Zero is no limit.
    pub depth: u32,
}

#[derive(Debug, Default)]
pub(crate) struct Manifest {
    paths: Interner,
    files: Vec<File>,
    pub(super) edges: Vec<Edge>,
    pub(super) lists: Vec<FileId>,
    pub(super) pools: Vec<Pool>,
    pub(super) defaults: Vec<FileId>,
    /// The dyndep files that have not been read, each with the edges that name it.
    pub(super) pending_dyndeps: HashMap<FileId, Vec<EdgeId>>,
    pub variables: Variables,
}

impl Manifest {
    /// The file with this canonical path, which is added if it is new.
    pub(super) fn file(&mut self, path: &[u8], origin: Origin) -> FileId {
        let number = self.paths.intern(path);
        match self.files.get_mut(number as usize) {
            Some(file) => file.origin = file.origin.max(origin),
            None => self.files.push(File { producer: None, origin, is_input: false }),
        }
        FileId(number)
    }

    pub fn find(&self, path: &[u8]) -> Option<FileId> {
        self.paths.find(path).map(FileId).filter(|&file| self[file].origin != Origin::BuildLog)
    }

    pub fn path(&self, file: FileId) -> &BStr {
        self.paths.get(file.0)
    }

    pub fn files(&self) -> impl ExactSizeIterator<Item = FileId> + use<> {
        (0..self.files.len() as u32).map(FileId)
    }

    pub fn edges(&self) -> impl ExactSizeIterator<Item = EdgeId> + use<> {
        (0..self.edges.len() as u32).map(EdgeId)
    }

    /// The files of the lists from `first` to `last`.
    pub fn lists(&self, edge: EdgeId, first: List, last: List) -> &[FileId] {
        let bounds = &self[edge].bounds;
        &self.lists[bounds[first as usize] as usize..bounds[last as usize + 1] as usize]
    }

    pub fn list(&self, edge: EdgeId, list: List) -> &[FileId] {
        self.lists(edge, list, list)
    }

    /// Explicit and implicit outputs. There is at least one.
    pub fn outputs(&self, edge: EdgeId) -> &[FileId] {
        self.lists(edge, List::Outputs, List::ImplicitOutputs)
    }

    /// Explicit, implicit and order-only inputs.
    pub fn inputs(&self, edge: EdgeId) -> &[FileId] {
        self.lists(edge, List::Inputs, List::OrderOnly)
    }

    /// The path that an edge is known by.
    pub fn name(&self, edge: EdgeId) -> &BStr {
        self.path(self.outputs(edge)[0])
    }

    pub fn rule_name(&self, edge: EdgeId) -> &BStr {
        self.variables.rules[self[edge].rule.0].name.as_bstr()
    }

    pub fn is_phony(&self, edge: EdgeId) -> bool {
        self[edge].rule == RuleId::PHONY
    }

    pub fn uses_console(&self, edge: EdgeId) -> bool {
        self[edge].pool == Some(PoolId::CONSOLE)
    }

    /// Whether the edge has the shape in which old versions of CMake made a phony its own input.
    pub(super) fn is_simple_phony(&self, edge: EdgeId) -> bool {
        self.is_phony(edge)
            && self.outputs(edge).len() == 1
            && self.list(edge, List::ImplicitOutputs).is_empty()
            && self.list(edge, List::ImplicitInputs).is_empty()
    }

    /// Adds files to the end of one list, by moving the edge's lists to where there is room.
    pub(super) fn extend(&mut self, edge: EdgeId, list: List, files: &[FileId]) {
        if files.is_empty() {
            return;
        }
        let old = self[edge].bounds;
        let (start, split) = (self.lists.len() as u32, old[list as usize + 1] as usize);
        self.lists.extend_from_within(old[0] as usize..split);
        self.lists.extend(files);
        self.lists.extend_from_within(split..old[6] as usize);
        for (at, bound) in self[edge].bounds.iter_mut().enumerate() {
            *bound += start - old[0] + if at > list as usize { files.len() as u32 } else { 0 };
        }
    }

    /// The outputs that are no edge's input.
    pub fn roots(&self) -> Result<Vec<FileId>> {
        let outputs = self.edges().flat_map(|edge| self.outputs(edge)).copied();
        let roots: Vec<_> = outputs.filter(|&file| !self[file].is_input).collect();
        if roots.is_empty() && !self.edges.is_empty() {
            return Err(Error::new("could not determine root nodes of build graph"));
        }
        Ok(roots)
    }

    /// What is built when no target is named.
    pub fn default_targets(&self) -> Result<Vec<FileId>> {
        if self.defaults.is_empty() { self.roots() } else { Ok(self.defaults.clone()) }
    }
}

impl Index<FileId> for Manifest {
    type Output = File;

    fn index(&self, file: FileId) -> &File {
        &self.files[file.0 as usize]
    }
}

impl IndexMut<FileId> for Manifest {
    fn index_mut(&mut self, file: FileId) -> &mut File {
        &mut self.files[file.0 as usize]
    }
}

impl Index<EdgeId> for Manifest {
    type Output = Edge;

    fn index(&self, edge: EdgeId) -> &Edge {
        &self.edges[edge.0 as usize]
    }
}

impl IndexMut<EdgeId> for Manifest {
    fn index_mut(&mut self, edge: EdgeId) -> &mut Edge {
        &mut self.edges[edge.0 as usize]
    }
}
