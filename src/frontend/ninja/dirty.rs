//! What is known of each file and edge, and ninja's rules for when an edge is out of date.

use std::ops::{Index, IndexMut, Range};

use foldhash::HashMap;

use super::Result;
use super::disk::{self, Mtime};
use super::manifest::{EdgeId, FileId, List};
use super::prefetch::prefetch;
use super::project::Project;
use super::variables::Name;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Presence {
    #[default]
    Unknown,
    Missing,
    Present,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct FileState {
    /// From before the build. A phony output that is no file takes its newest input's.
    pub mtime: Mtime,
    presence: Presence,
    pub is_dirty: bool,
}

impl FileState {
    fn set(&mut self, mtime: Mtime) {
        self.mtime = mtime;
        self.presence = if mtime == 0 { Presence::Missing } else { Presence::Present };
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Mark {
    #[default]
    Unseen,
    OnStack,
    Done,
}

/// The inputs that an edge's last run discovered.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Deps {
    #[default]
    Unread,
    /// Unknown, so the edge must run.
    Missing,
    Known(Range<u32>),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct EdgeState {
    pub mark: Mark,
    pub deps: Deps,
    /// Whether nothing is left to run for it or before it.
    pub is_ready: bool,
    hash: Option<u64>,
}

pub(crate) struct State {
    pub project: Project,
    files: Vec<FileState>,
    edges: Vec<EdgeState>,
    /// Whether `-d explain` asks for every reason, and not only the first.
    pub(super) explains: bool,
    /// Why each output is out of date.
    explanations: HashMap<FileId, Vec<String>>,
}

impl State {
    pub fn new(project: Project, explains: bool) -> Self {
        let files = vec![FileState::default(); project.manifest.files().len()];
        let edges = vec![EdgeState::default(); project.manifest.edges().len()];
        Self { project, files, edges, explains, explanations: HashMap::default() }
    }

    pub(super) fn prefetch(&mut self, targets: &[FileId]) {
        let found = prefetch(&self.project, targets);
        for (file, mtime) in found.mtimes {
            if let (Some(mtime), Presence::Unknown) = (mtime, self[file].presence) {
                self[file].set(mtime);
            }
        }
        found.hashes.into_iter().for_each(|(edge, hash)| self[edge].hash = Some(hash));
    }

    /// Call it after anything that may name new files.
    pub(super) fn cover_new_files(&mut self) {
        self.files.resize(self.project.manifest.files().len(), FileState::default());
    }

    pub(super) fn stat(&mut self, file: FileId) -> Result<()> {
        self.cover_new_files();
        if self[file].presence == Presence::Unknown {
            let mtime = disk::mtime(self.project.manifest.path(file))?;
            self[file].set(mtime);
        }
        Ok(())
    }

    /// Makes an edge that has finished unready, and with `is_dirty` out of date.
    pub(super) fn reopen(&mut self, edge: EdgeId, is_dirty: bool) -> Result<()> {
        self[edge].is_ready = false;
        for output in self.project.manifest.outputs(edge).to_vec() {
            self[output] = FileState { is_dirty, ..FileState::default() };
            self.stat(output)?;
        }
        Ok(())
    }

    /// Looks at a file that no edge makes.
    pub(super) fn stat_source(&mut self, file: FileId) -> Result<()> {
        self.stat(file)?;
        self[file].is_dirty = self[file].presence == Presence::Missing;
        Ok(())
    }

    /// Whether a visit would learn nothing.
    pub(super) fn is_scanned(&self, file: FileId) -> bool {
        match self.project.manifest[file].producer {
            Some(edge) => self[edge].mark == Mark::Done,
            None => self[file].presence == Presence::Present,
        }
    }

    pub(super) fn is_ready(&self, file: FileId) -> bool {
        self.project.manifest[file].producer.is_none_or(|edge| self[edge].is_ready)
    }

    /// The inputs whose change makes an edge dirty.
    pub(super) fn dirtying_inputs(&self, edge: EdgeId) -> impl Iterator<Item = FileId> + Clone {
        let declared = self.project.manifest.lists(edge, List::Inputs, List::ImplicitInputs);
        let discovered = match &self[edge].deps {
            Deps::Known(list) => self.project.deps.list(list),
            _ => &[],
        };
        declared.iter().chain(discovered).copied()
    }

    pub(super) fn inputs(&self, edge: EdgeId) -> impl Iterator<Item = FileId> {
        let order_only = self.project.manifest.list(edge, List::OrderOnly);
        self.dirtying_inputs(edge).chain(order_only.iter().copied())
    }

    pub(super) fn explain(&mut self, file: FileId, why: String) {
        self.explanations.entry(file).or_default().push(why);
    }

    pub(super) fn explanations(&self, edge: EdgeId) -> impl Iterator<Item = &String> {
        let outputs = self.project.manifest.outputs(edge).iter();
        outputs.filter_map(|output| self.explanations.get(output)).flatten()
    }

    pub(super) fn hash(&self, edge: EdgeId) -> u64 {
        self[edge].hash.unwrap_or_else(|| {
            let mut text = Vec::new();
            self.project.manifest.signature(edge, &mut text);
            self.project.log.version.hash(&text)
        })
    }

    /// Decides on an edge whose inputs have been scanned. It was reached by its output `file`.
    pub(super) fn judge(&mut self, edge: EdgeId, file: FileId) {
        // A dyndep file brings a second scan, which takes back nothing that the first has planned.
        let was_dirty = self[self.project.manifest.outputs(edge)[0]].is_dirty;
        let is_dirty = self.is_dirty(edge) || was_dirty;
        if is_dirty {
            let dirty = self.dirtying_inputs(edge).filter(|&input| self[input].is_dirty);
            for input in dirty.take(if self.explains { usize::MAX } else { 1 }).collect::<Vec<_>>()
            {
                self.explain(file, format!("{} is dirty", self.project.manifest.path(input)));
            }
        }
        let manifest = &self.project.manifest;
        for output in manifest.outputs(edge) {
            self.files[output.0 as usize].is_dirty = is_dirty;
        }
        let has_work = is_dirty && !(manifest.is_phony(edge) && manifest.inputs(edge).is_empty());
        self[edge].is_ready = !has_work && self.inputs(edge).all(|input| self.is_ready(input));
        self[edge].mark = Mark::Done;
    }

    /// Whether an edge must run, given which of its inputs are dirty.
    pub(super) fn is_dirty(&mut self, edge: EdgeId) -> bool {
        let (mut any_dirty, mut newest) = (self[edge].deps == Deps::Missing, None);
        self.dirtying_inputs(edge).for_each(|input| {
            let FileState { mtime, is_dirty, .. } = self[input];
            any_dirty |= is_dirty;
            if newest.is_none_or(|(_, newest)| mtime > newest) {
                newest = Some((input, mtime));
            }
        });
        any_dirty
            || (0..self.project.manifest.outputs(edge).len()).any(|at| {
                let output = self.project.manifest.outputs(edge)[at];
                let why = self.why_stale(edge, output, newest);
                why.map(|why| self.explain(output, why)).is_some()
            })
    }

    fn why_stale(
        &mut self,
        edge: EdgeId,
        output: FileId,
        newest: Option<(FileId, Mtime)>,
    ) -> Option<String> {
        let (manifest, state) = (&self.project.manifest, self[output]);
        let (path, is_missing) = (manifest.path(output), state.presence != Presence::Present);
        if manifest.is_phony(edge) {
            if let (true, Some((_, mtime))) = (is_missing, newest) {
                self.files[output.0 as usize].mtime = state.mtime.max(mtime);
            }
            return (is_missing && manifest.inputs(edge).is_empty())
                .then(|| format!("output {path} of phony edge with no inputs doesn't exist"));
        } else if is_missing {
            return Some(format!("output {path} doesn't exist"));
        }
        let older = |what: &str, time: Mtime| {
            let (input, newer) = newest.filter(|(_, newest)| time < *newest)?;
            let input = manifest.path(input);
            Some(format!("{what} {path} older than most recent input {input} ({time} vs {newer})"))
        };
        let entry = self.project.log.get(output);
        // `restat` lets an output stay old, so then only the log says when it was last checked.
        let may_be_old = || entry.is_some() && manifest.is_set(edge, Name::RESTAT);
        let is_generator = || manifest.is_set(edge, Name::GENERATOR);
        older("output", state.mtime).filter(|_| !may_be_old()).or_else(|| match entry {
            Some(entry) if entry.hash != self.hash(edge) && !is_generator() => {
                Some(format!("command line changed for {path}"))
            }
            Some(entry) => older("recorded mtime of", entry.mtime),
            None => (!is_generator()).then(|| format!("command line not found in log for {path}")),
        })
    }
}

impl Index<FileId> for State {
    type Output = FileState;

    fn index(&self, file: FileId) -> &FileState {
        &self.files[file.0 as usize]
    }
}

impl IndexMut<FileId> for State {
    fn index_mut(&mut self, file: FileId) -> &mut FileState {
        &mut self.files[file.0 as usize]
    }
}

impl Index<EdgeId> for State {
    type Output = EdgeState;

    fn index(&self, edge: EdgeId) -> &EdgeState {
        &self.edges[edge.0 as usize]
    }
}

impl IndexMut<EdgeId> for State {
    fn index_mut(&mut self, edge: EdgeId) -> &mut EdgeState {
        &mut self.edges[edge.0 as usize]
    }
}
