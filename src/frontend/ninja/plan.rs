//! Which edges a build has yet to run, as `restat` spares some and dyndep files add others. It runs
//! nothing.

use std::time::Duration;

use foldhash::{HashMap, HashSet};

use super::dirty::{Mark, State};
use super::manifest::{EdgeId, FileId, Manifest, Origin};
use super::scan::scan;
use super::syntax::dyndep;
use super::{Error, Result};

/// What a command counts for on a path if it is quicker or has never run. Such commands so keep
/// ninja's order, by which manifests that lack an edge happen to work.
const LEAST_WEIGHT: Duration = Duration::from_millis(500);

/// How many jobs a phony edge hands on to the records of those after it.
const MOST_HANDED_ON: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Want {
    Unplanned,
    /// It is clean, but comes after something that is not.
    Pass,
    Run,
    Finished,
}

/// The commands of a build, for showing its progress.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tally {
    pub total: usize,
    /// How many unfinished ones have run before, and how many milliseconds they took then.
    pub timed: usize,
    pub time: u64,
}

pub(crate) struct Plan {
    pub state: State,
    pub tally: Tally,
    /// Whether the times of earlier builds have a say in the order of its commands.
    pub(super) is_reordered: bool,
    /// By edge.
    wants: Vec<Want>,
    /// The planned edges that read each file that is yet to be made.
    readers: HashMap<FileId, Vec<EdgeId>>,
    /// The edges planned since [`Self::take_added`].
    added: Vec<EdgeId>,
    /// In the order in which they did, so each is after its inputs.
    finished: Vec<EdgeId>,
}

impl Plan {
    pub fn new(mut state: State, targets: &[FileId]) -> Result<Self> {
        state.prefetch(targets);
        let wants = vec![Want::Unplanned; state.project.manifest.edges().len()];
        let (tally, readers, added, finished) = Default::default();
        let mut plan = Self { state, tally, is_reordered: false, wants, readers, added, finished };
        targets.iter().try_for_each(|&target| plan.add_target(target))?;
        Ok(plan)
    }

    pub fn manifest(&self) -> &Manifest {
        &self.state.project.manifest
    }

    /// Whether a file was out of date, and `restat` has not found it unchanged.
    pub fn is_changed(&self, file: FileId) -> bool {
        self.state[file].is_dirty
    }

    pub(super) fn take_added(&mut self) -> Vec<EdgeId> {
        self.added.sort_unstable();
        self.is_reordered |= self.added.iter().any(|&edge| self.weight(edge) > LEAST_WEIGHT);
        std::mem::take(&mut self.added)
    }

    /// Whether the edge has a command that is to run.
    pub(super) fn must_run(&self, edge: EdgeId) -> bool {
        self.wants[edge.0 as usize] == Want::Run && !self.manifest().is_phony(edge)
    }

    pub(super) fn is_pending(&self, edge: EdgeId) -> bool {
        matches!(self.wants[edge.0 as usize], Want::Pass | Want::Run)
    }

    /// The planned edges that must finish before this one, some perhaps more than once.
    pub(super) fn blockers(&self, edge: EdgeId) -> impl Iterator<Item = EdgeId> {
        let producers = self.state.inputs(edge).filter_map(|input| self.manifest()[input].producer);
        producers.filter(|&producer| self.is_pending(producer))
    }

    /// What an edge counts for on a path.
    pub(super) fn weight(&self, edge: EdgeId) -> Duration {
        let last =
            Duration::from_millis(self.state.project.last_duration(edge).unwrap_or(0).into());
        if self.manifest().is_phony(edge) { Duration::ZERO } else { last.max(LEAST_WEIGHT) }
    }

    /// The jobs that an edge is recorded as following, given those that `made` each edge's outputs.
    pub(super) fn handed_to<'a, T: Ord + Copy + 'a>(
        &self,
        edge: EdgeId,
        made: impl Fn(EdgeId) -> Option<&'a Vec<T>>,
    ) -> Vec<T> {
        let made =
            self.state.inputs(edge).filter_map(|input| made(self.manifest()[input].producer?));
        let mut jobs: Vec<_> = made.flatten().copied().collect();
        jobs.sort_unstable();
        jobs.dedup();
        let most = if self.must_run(edge) { usize::MAX } else { MOST_HANDED_ON };
        jobs.split_off(jobs.len().saturating_sub(most))
    }

    fn add_target(&mut self, target: FileId) -> Result<()> {
        let validations = scan(&mut self.state, target)?;
        let made = validations.into_iter().filter(|&file| self.manifest()[file].producer.is_some());
        let roots: Vec<_> = [target].into_iter().chain(made).map(|file| (file, None)).collect();
        roots.into_iter().try_for_each(|root| self.add(vec![root]))
    }

    /// Plans what some scanned files need, from the last. Each comes with the file that needs it.
    fn add(&mut self, mut stack: Vec<(FileId, Option<FileId>)>) -> Result<()> {
        while let Some((file, needed_by)) = stack.pop() {
            let manifest = self.manifest();
            match manifest[file].producer {
                Some(edge) if self.state[edge].is_ready => {}
                Some(edge) if self.wants[edge.0 as usize] == Want::Unplanned => {
                    self.wants[edge.0 as usize] = Want::Pass;
                    self.added.push(edge);
                    self.update(edge, file, &mut stack);
                }
                None if self.state[file].is_dirty && manifest[file].origin == Origin::Manifest => {
                    let by = needed_by.map(|by| format!(", needed by '{}',", manifest.path(by)));
                    let (path, by) = (manifest.path(file), by.unwrap_or_default());
                    let message = format!("'{path}'{by} missing and no known rule to make it");
                    return Err(Error::new(message));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Takes in what a scan has found of a planned edge, and stacks the inputs that need planning.
    fn update(&mut self, edge: EdgeId, output: FileId, stack: &mut Vec<(FileId, Option<FileId>)>) {
        if self.state[output].is_dirty {
            self.set(edge, Want::Run);
        }
        let (state, start) = (&self.state, stack.len());
        for input in state.inputs(edge).filter(|&f| !state.is_ready(f) || state[f].is_dirty) {
            stack.push((input, Some(output)));
            let readers = self.readers.entry(input).or_default();
            if readers.last() != Some(&edge) {
                readers.push(edge);
            }
        }
        stack[start..].reverse();
    }

    fn set(&mut self, edge: EdgeId, want: Want) {
        let before = self.must_run(edge);
        self.wants[edge.0 as usize] = want;
        let change = isize::from(self.must_run(edge)) - isize::from(before);
        let tally = &mut self.tally;
        if want != Want::Finished {
            tally.total = tally.total.saturating_add_signed(change);
        }
        if let Some(time) = self.state.project.last_duration(edge) {
            tally.timed = tally.timed.saturating_add_signed(change);
            tally.time = tally.time.saturating_add_signed(change as i64 * i64::from(time));
        }
    }

    fn pending_readers(&self, file: FileId) -> Vec<EdgeId> {
        let readers = self.readers.get(&file).into_iter().flatten().copied();
        readers.filter(|&edge| self.is_pending(edge)).collect()
    }

    /// Spares the edges that were dirty only because of `file`, which its command has left alone.
    pub(super) fn mark_unchanged(&mut self, file: FileId) {
        let mut unchanged = vec![file];
        while let Some(file) = unchanged.pop() {
            self.state[file].is_dirty = false;
            for edge in self.pending_readers(file) {
                let state = &self.state;
                let waits = state.dirtying_inputs(edge).any(|input| state[input].is_dirty);
                if self.wants[edge.0 as usize] == Want::Run && !waits && !self.state.is_dirty(edge)
                {
                    self.set(edge, Want::Pass);
                    unchanged.extend(self.manifest().outputs(edge));
                }
            }
        }
    }

    /// Notes that an edge has succeeded or had nothing to run.
    pub(super) fn finish(&mut self, edge: EdgeId) {
        self.set(edge, Want::Finished);
        self.state[edge].is_ready = true;
        self.finished.push(edge);
    }

    /// Plans some edges again, with all that is made from them. Every edge must have finished.
    pub(super) fn repeat(&mut self, edges: &HashSet<EdgeId>) -> Result<()> {
        for edge in std::mem::take(&mut self.finished) {
            let is_remade = |input: FileId| {
                self.manifest()[input]
                    .producer
                    .is_some_and(|it| self.wants[it.0 as usize] == Want::Run)
            };
            let is_dirty = edges.contains(&edge) || self.state.dirtying_inputs(edge).any(is_remade);
            if is_dirty || self.blockers(edge).next().is_some() {
                self.set(edge, if is_dirty { Want::Run } else { Want::Pass });
                self.state.reopen(edge, is_dirty)?;
                self.added.push(edge);
            } else {
                self.finished.push(edge);
            }
        }
        Ok(())
    }

    /// Loads the dyndep files among a finished edge's outputs, and plans what they call for.
    pub(super) fn load_dyndeps(&mut self, edge: EdgeId) -> Result<()> {
        let manifest = self.manifest();
        let outputs = manifest.outputs(edge).iter().copied();
        let made: Vec<_> = outputs.filter(|f| manifest.pending_dyndeps.contains_key(f)).collect();
        for file in made {
            dyndep::load(&mut self.state.project.manifest, file)?;
            self.state.cover_new_files();
            self.rescan_after(file)?;
        }
        Ok(())
    }

    fn rescan_after(&mut self, file: FileId) -> Result<()> {
        let (mut files, mut affected) = (vec![file], Vec::new());
        while let Some(file) = files.pop() {
            for edge in self.pending_readers(file) {
                if std::mem::take(&mut self.state[edge].mark) == Mark::Done {
                    affected.push(edge);
                    files.extend(self.manifest().outputs(edge));
                }
            }
        }
        let mut stack = Vec::new();
        for edge in affected {
            let output = self.manifest().outputs(edge)[0];
            self.add_target(output)?;
            self.update(edge, output, &mut stack);
        }
        self.add(stack)
    }
}
