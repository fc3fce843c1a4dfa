//! A plan as a build of the executor: one node for each edge, which adds the edge's jobs when its
//! inputs are made, and ends when they have.

use std::io;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::Arc;

use braid_graph::{NodeId, Resource};
use foldhash::HashSet;

use super::attempt::{Attempt, INTERRUPTED, Need};
use super::builder::{Builder, Completion};
use super::byproducts::Timeline;
use super::disk::Mtime;
use super::manifest::{EdgeId, FileId};
use super::slot::{Slot, Slots, Stage};
use super::{Error, Result, missing};
use crate::cache::Cache;
use crate::driver::Driver;
use crate::driver::translate::Plan;
use crate::execute::{self, Build, Console, Frontend, JobResult, Mode, Position, TaskKind};
use crate::model::Command;
use crate::model::job::{File, Job};
use crate::model::outcome::{BuildRecord, Printed};

struct Run<'a, 'b> {
    builder: &'a mut Builder<'b>,
    cache: Option<&'a Cache>,
    top: Arc<Path>,
    /// With one slot, no hit may overtake a command either: manifests come to rely on that.
    is_serial: bool,
    slots: Slots,
    /// How many of their nodes have not ended.
    unfinished: usize,
    succeeded: Vec<EdgeId>,
    timeline: Timeline,
    /// A time since which the cache has looked at every file anew, and no command has succeeded.
    reading: Option<Mtime>,
    /// The files that a warning has named.
    named: HashSet<FileId>,
    error: Option<Error>,
    is_interrupted: bool,
    /// Only `--verify` has anything to print.
    console: Printed,
}

/// Runs the builder's plan, and leaves what became of each job in `record`.
pub(crate) fn run(
    builder: &mut Builder,
    driver: &Driver,
    record: &mut BuildRecord,
) -> Result<Completion> {
    let launcher = &driver.executor.launcher;
    let top = launcher.invocation.cwd.clone().unwrap_or_else(|| Path::new(".").into());
    let (slots, succeeded, named, error, is_interrupted, console) = Default::default();
    let mut run = Run {
        builder,
        cache: driver.executor.cache.as_ref(),
        top,
        is_serial: launcher.slots()() == 1 && !driver.executor.settings.remote.exec,
        slots,
        unfinished: 0,
        succeeded,
        timeline: Timeline::default(),
        reading: None,
        named,
        error,
        is_interrupted,
        console,
    };
    let mut build = Build::new(&driver.executor);
    run.admit(&mut build);
    let built =
        execute::run(build, &mut run, Mode::KeepGoing, |command| driver.plan(&command).plans);
    let completion = match (run.error, run.builder.completion()) {
        _ if run.is_interrupted || launcher.signal().is_some() => Ok(Completion::Interrupted),
        (Some(error), _) => Err(error),
        (None, Completion::Success) if !built.status.success() => {
            Err(Error::new("--verify found differences"))
        }
        (None, completion) => Ok(completion),
    };
    let _ = io::Write::write_all(&mut io::stderr(), &run.console.stderr);
    *record = built.record;
    completion
}

impl Run<'_, '_> {
    fn slot(&mut self, edge: EdgeId) -> &mut Slot {
        self.slots.get_mut(&edge).expect("every planned edge has a node")
    }

    /// Gives a node to each edge that is new to the plan.
    fn admit(&mut self, build: &mut Build) {
        let added = self.builder.plan.take_added();
        self.unfinished += added.len();
        for &edge in &added {
            let node = build.add_weighted_task(
                edge.0 as usize,
                TaskKind::Gate,
                self.builder.plan.weight(edge),
            );
            self.slots.insert(edge, Slot::new(node));
        }
        for edge in added {
            let (node, blockers) = (self.slots[&edge].node, self.builder.plan.blockers(edge));
            blockers.for_each(|blocker| build.depend(node, self.slots[&blocker].node));
        }
    }

    fn is_stopping(&self) -> bool {
        self.error.is_some() || self.is_interrupted || self.builder.has_given_up()
    }

    /// Decides on an edge whose node is ready for the first time.
    fn begin(&mut self, edge: EdgeId, node: NodeId, build: &mut Build) -> Result<Need> {
        // A dyndep file may have given it inputs since its node was added.
        let blockers: Vec<_> =
            self.builder.plan.blockers(edge).map(|it| &self.slots[&it]).collect();
        if self.is_stopping() || blockers.iter().any(|slot| slot.stage == Stage::Abandoned) {
            self.slot(edge).stage = Stage::Abandoned;
            return Ok(Need::Nothing);
        } else if !blockers.is_empty() {
            blockers.iter().for_each(|slot| build.depend(node, slot.node));
            return Ok(Need::Jobs);
        }
        let after =
            self.builder.plan.handed_to(edge, |it| self.slots.get(&it).map(|slot| &slot.jobs));
        if !self.builder.plan.must_run(edge) {
            self.slot(edge).jobs = after;
            return self.builder.pass(edge).map(|()| Need::Nothing);
        }
        if let Some(pool) = self.lacked_pool(edge, build) {
            return Ok(Need::Pool(pool));
        }
        let attempt = Attempt::new(self.builder.plan, edge, (node, after), &self.top, build)?;
        let is_shell = attempt.is_shell();
        self.slot(edge).attempt = Some(Box::new(attempt));
        if is_shell { Ok(Need::Jobs) } else { self.resume(edge, build) }
    }

    /// The pool that an edge has yet to enter. It stays there from its first file to its log entry.
    fn lacked_pool(&self, edge: EdgeId, build: &mut Build) -> Option<Resource> {
        if self.slots[&edge].is_in_pool {
            return None;
        }
        let manifest = self.builder.plan.manifest();
        let own = manifest[edge].pool.map(|pool| &manifest.pools[pool.0 as usize]);
        Some(match own.filter(|pool| pool.depth > 0) {
            _ if self.is_serial => build.pool("", 1),
            own => build.pool(&own?.name.to_string(), own?.depth.into()),
        })
    }

    fn prepare(&mut self, edge: EdgeId) -> Result<()> {
        let count = self.succeeded.len();
        (self.slot(edge).stage, self.slot(edge).seen) = (Stage::Prepared, count);
        let has_written = self.builder.prepare(edge)?;
        self.reading.take_if(|_| has_written);
        let time = self.reading_time();
        self.builder.stamp(edge, time);
        Ok(())
    }

    /// The time that is logged for a hit must be before every look at a file that it rests on, and
    /// after its inputs were made.
    fn reading_time(&mut self) -> Mtime {
        *self.reading.get_or_insert_with(|| {
            let time = self.builder.now();
            self.cache.inspect(|cache| cache.forget_stamps());
            time
        })
    }

    /// Takes an edge further once its jobs so far have ended.
    fn resume(&mut self, edge: EdgeId, build: &mut Build) -> Result<Need> {
        self.is_interrupted |= build.executor.launcher.signal().is_some();
        if self.slot(edge).attempt.is_some()
            && let Some(pool) = self.lacked_pool(edge, build)
        {
            return Ok(Need::Pool(pool));
        }
        let Slot { attempt, node, stage, .. } = self.slot(edge);
        let (node, stage) = (*node, *stage);
        let Some(mut attempt) = attempt.take() else { return self.begin(edge, node, build) };
        attempt.is_cut_short |= self.is_stopping() && stage <= Stage::Prepared;
        // A compiler's plan depends on its response file, so that cannot wait for the tool's start.
        if stage == Stage::Waiting && !attempt.is_cut_short {
            self.prepare(edge)?;
        }
        let need = match attempt.advance(build) {
            Need::Nothing if self.waits_for_generators(edge, &mut attempt, build) => Need::Jobs,
            Need::Nothing => return self.conclude(edge, *attempt).map(|()| Need::Nothing),
            need => need,
        };
        // What has lost its old output must go on to its end.
        if std::mem::take(&mut attempt.has_changed_files) {
            self.slot(edge).stage = self.slot(edge).stage.max(Stage::Restored);
        }
        self.slot(edge).attempt = Some(attempt);
        Ok(need)
    }

    /// Has a failed compile start again after the commands that make the files that it complains
    /// of.
    fn waits_for_generators(
        &mut self,
        edge: EdgeId,
        attempt: &mut Attempt,
        build: &mut Build,
    ) -> bool {
        if attempt.code != 1 || !attempt.is_repeatable() || self.is_stopping() {
            return false;
        }
        let ended = &self.succeeded[self.slots[&edge].seen..];
        let has_shell_ended = self.timeline.shell.last().is_some_and(|(it, _)| ended.contains(it));
        let (plan, slots) = (&*self.builder.plan, &mut self.slots);
        let Some(generators) =
            missing::await_generators(plan, slots, edge, (ended, has_shell_ended), &attempt.output)
        else {
            return false;
        };
        generators.iter().for_each(|it| build.depend(slots[&edge].node, slots[it].node));
        attempt.restart();
        (self.slot(edge).stage, self.slot(edge).is_in_pool) = (Stage::Waiting, false);
        build.leave_pool(self.slot(edge).node);
        true
    }

    fn conclude(&mut self, edge: EdgeId, mut attempt: Attempt) -> Result<()> {
        let stage = std::mem::replace(&mut self.slot(edge).stage, Stage::Abandoned);
        self.is_interrupted |= attempt.code == INTERRUPTED;
        if let Some(failure) = attempt.set_aside.take_if(|_| attempt.is_cut_short) {
            ((attempt.code, attempt.output), attempt.is_cut_short) = (failure, false);
        }
        // A command that is interrupted may say that it succeeded. After an error in a dyndep file,
        // it is not known what a command should have waited for.
        if attempt.is_cut_short || self.error.is_some() || self.is_interrupted {
            self.builder.abandon(edge, stage > Stage::Prepared);
            return Ok(());
        }
        self.builder.start(edge);
        let start = self.builder.stamp_of(edge);
        if !self.builder.finish(edge, attempt.code, std::mem::take(&mut attempt.output))? {
            return Ok(());
        }
        self.succeeded.push(edge);
        self.reading = None;
        if attempt.uses_shell() {
            let end = self.reading_time();
            self.timeline.shell.push((edge, start..=end));
        } else {
            self.timeline.own.push((edge, start));
        }
        self.slot(edge).jobs = attempt.into_jobs();
        let warnings =
            missing::warnings(self.builder.plan, &self.slots[&edge], edge, &mut self.named);
        warnings.iter().for_each(|warning| self.builder.status.warn(warning));
        Ok(())
    }

    /// Notes that an edge's node is ending. After the last, plans again what has been made from a
    /// file that was not final yet.
    fn retire(&mut self, build: &mut Build) -> Result<()> {
        self.unfinished -= 1;
        let is_success = || matches!(self.builder.completion(), Completion::Success);
        let is_as_in_ninja = self.is_serial && !self.builder.plan.is_reordered;
        if self.unfinished > 0 || is_as_in_ninja || self.is_stopping() || !is_success() {
            return Ok(());
        }
        let reads = self.timeline.early_reads(self.builder.plan);
        let Some(first) = reads.first() else { return Ok(()) };
        self.builder.status.warn(&first.warning(self.builder.plan));
        self.builder.plan.repeat(&reads.iter().map(|read| read.reader).collect())?;
        self.admit(build);
        Ok(())
    }
}

impl Frontend for Run<'_, '_> {
    type Task = Command;
    type Answer = Vec<Plan>;

    fn console(&mut self) -> &mut dyn Console {
        &mut self.console
    }

    fn start(&mut self, build: &mut Build, node: NodeId, key: usize) -> Option<Command> {
        let edge = EdgeId(key as u32);
        if let Some(command) = self.slot(edge).unplanned.take() {
            return Some(command);
        }
        let need = self.resume(edge, build).unwrap_or_else(|error| {
            self.error.get_or_insert(error);
            self.slot(edge).stage = Stage::Abandoned;
            Need::Nothing
        });
        self.admit(build);
        match need {
            Need::Jobs => build.repeat_task(node, TaskKind::Gate),
            Need::Plan(command) => {
                self.slot(edge).unplanned = Some(command);
                build.repeat_task(node, TaskKind::Plan);
            }
            Need::Pool(pool) => {
                self.slot(edge).is_in_pool = true;
                build.enter_pool(node, pool, self.builder.plan.weight(edge));
            }
            Need::Nothing => {
                if let Err(error) = self.retire(build) {
                    self.error = Some(error);
                }
            }
        }
        None
    }

    fn finish(&mut self, build: &mut Build, node: NodeId, key: usize, plans: Vec<Plan>) {
        if let Some(attempt) = &mut self.slot(EdgeId(key as u32)).attempt {
            attempt.planned(plans, build);
        }
        build.repeat_task(node, TaskKind::Gate);
    }

    fn skips(&self, position: Position) -> Option<&'static str> {
        let slot = &self.slots[&EdgeId(position.command as u32)];
        // ninja lets a command that has started go on to its end.
        let stops = self.is_stopping() && slot.stage <= Stage::Prepared;
        stops.then_some("another command failed").or(slot.attempt.as_ref()?.skips(position))
    }

    fn job_starting(&mut self, position: Position, job: &Job) -> Result<(), &'static str> {
        let edge = EdgeId(position.command as u32);
        match self.slot(edge).stage {
            Stage::Waiting => self.prepare(edge).map_err(|error| {
                self.error.get_or_insert(error);
                "its files could not be prepared"
            })?,
            Stage::Prepared if !job.inputs.iter().any(File::is_temp) => self.builder.restamp(edge),
            _ => {}
        }
        self.slot(edge).stage = Stage::Started;
        self.builder.start(edge);
        Ok(())
    }

    fn job_ended(&mut self, build: &mut Build, position: Position, result: Option<JobResult>) {
        let is_signalled = build.executor.launcher.signal().is_some();
        let slot = self.slot(EdgeId(position.command as u32));
        let Some(attempt) = &mut slot.attempt else { return };
        if result.is_some() {
            slot.stage = slot.stage.max(Stage::Restored);
        }
        attempt.is_cut_short |= result.is_none() && (is_signalled || slot.stage <= Stage::Prepared);
        attempt.job_ended(position, result, build);
    }

    fn conclusion(&mut self) -> (ExitStatus, Option<String>) {
        (ExitStatus::default(), None)
    }
}
