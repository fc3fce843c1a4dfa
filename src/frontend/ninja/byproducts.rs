//! Finds the compiles that read a file too early: before a command of the shell's wrote it, which
//! has not declared that it would. Such a manifest works by luck of ninja's timing, and hits lack it.

use std::ops::RangeInclusive;

use foldhash::{HashMap, HashSet};

use super::disk::{self, Mtime};
use super::manifest::{EdgeId, FileId, List};
use super::plan::Plan;

/// When a build's commands ran, by the file system's clock.
#[derive(Default)]
pub(super) struct Timeline {
    /// From the start to the end of each that the shell ran.
    pub shell: Vec<(EdgeId, RangeInclusive<Mtime>)>,
    /// The start of each of Braid's own that has not been checked yet.
    pub own: Vec<(EdgeId, Mtime)>,
    /// None is found twice, or commands that feed each other would never end.
    found: HashSet<EdgeId>,
}

/// A command that may have read the old contents of a file.
pub(super) struct EarlyRead {
    pub reader: EdgeId,
    file: FileId,
    writer: EdgeId,
}

impl EarlyRead {
    pub fn warning(&self, plan: &Plan) -> String {
        let manifest = plan.manifest();
        let [reader, writer] = [self.reader, self.writer].map(|edge| manifest.name(edge));
        format!(
            "'{reader}' reads '{}', which changed while '{writer}' was made, but the manifest has \
             no edge between them; it is built again",
            manifest.path(self.file)
        )
    }
}

/// Whether the manifest has `later` wait for `earlier`.
fn follows(plan: &Plan, later: EdgeId, earlier: EdgeId) -> bool {
    let (mut stack, mut seen) = (vec![later], HashSet::default());
    while let Some(edge) = stack.pop().filter(|_| !seen.contains(&earlier)) {
        let producers = plan.state.inputs(edge).filter_map(|it| plan.manifest()[it].producer);
        stack.extend(producers.filter(|&producer| seen.insert(producer)));
    }
    seen.contains(&earlier)
}

/// The files that an edge's command has just read, as far as it and the manifest say.
fn read_by(plan: &mut Plan, edge: EdgeId) -> Vec<FileId> {
    let project = &mut plan.state.project;
    let mut files = project.last_discovered(edge, project.manifest.outputs(edge)[0]);
    files.extend(project.manifest.lists(edge, List::Inputs, List::ImplicitInputs));
    files
}

impl Timeline {
    /// Checks the commands that have ended since the last call. None may be running.
    pub fn early_reads(&mut self, plan: &mut Plan) -> Vec<EarlyRead> {
        let (mut changes, mut reads) = (HashMap::default(), Vec::new());
        let last = self.shell.last().map(|(_, span)| *span.end());
        for (reader, start) in std::mem::take(&mut self.own) {
            if last < Some(start) || self.found.contains(&reader) {
                continue;
            }
            reads.extend(read_by(plan, reader).into_iter().find_map(|file| {
                let path = plan.manifest().path(file);
                let time = *changes.entry(file).or_insert_with(|| disk::last_change(path));
                let writer =
                    self.writer(plan, reader, file, time.filter(|time| *time >= start)?)?;
                Some(EarlyRead { reader, file, writer })
            }));
        }
        self.found.extend(reads.iter().map(|read| read.reader));
        reads
    }

    /// A command that was running at the `time` when `file` changed, and that no edge puts before or
    /// after `reader`.
    fn writer(&self, plan: &Plan, reader: EdgeId, file: FileId, time: Mtime) -> Option<EdgeId> {
        let running = self.shell.iter().filter(|(_, span)| span.contains(&time)).map(|it| it.0);
        // What it has waited for may have ended in the very tick of the clock in which it began.
        let mut suspects = running.clone().chain(plan.manifest()[file].producer);
        let is_in_time = suspects.any(|edge| follows(plan, reader, edge));
        running.into_iter().find(|&edge| !is_in_time && !follows(plan, edge, reader))
    }
}
