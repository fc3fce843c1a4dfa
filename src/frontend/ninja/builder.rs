//! What ninja does before and after each command: folders, response files, depfiles, `restat` and
//! the logs. It starts no process.

use std::fs;
use std::path::PathBuf;
use std::time::Instant;

use bstr::ByteSlice;
use foldhash::HashMap;
use rustix::fs::{Timespec, Timestamps, UTIME_NOW};

use super::disk::{self, Mtime, cause};
use super::logs::Entry;
use super::manifest::{EdgeId, List, Manifest};
use super::plan::{Plan, Tally};
use super::results::{discover, record};
use super::variables::Name;
use super::{Error, Result};
use crate::model::paths::as_path;

/// What the command line says of how to build.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub dry_run: bool,
    /// How many commands may fail before no more are started. Zero is no limit.
    pub failures: usize,
    pub keep_depfiles: bool,
    pub keep_response_files: bool,
}

/// An edge, at the moment when there is something to say of it.
pub(crate) struct Event<'a> {
    pub manifest: &'a Manifest,
    pub edge: EdgeId,
    pub tally: Tally,
    /// Milliseconds since the program started.
    pub time: u32,
    pub explanations: Vec<String>,
}

/// Shows a build's progress.
pub(crate) trait Status {
    fn started(&mut self, event: &Event);
    /// `code` is zero for success.
    fn finished(&mut self, event: &Event, code: i32, output: &[u8]);
    fn warn(&mut self, message: &str);
    /// Whether its reader has gone, so that no more commands are to start.
    fn is_broken(&self) -> bool;
}

/// How a build ended.
#[derive(Debug)]
pub(crate) enum Completion {
    Success,
    Interrupted,
    Stopped { why: String, code: i32 },
}

#[derive(Default)]
struct Running {
    start: Option<u32>,
    /// The file system's time before the command could read anything.
    mtime: Mtime,
}

pub(crate) struct Builder<'a> {
    pub plan: &'a mut Plan,
    pub options: &'a Options,
    pub status: &'a mut dyn Status,
    origin: Instant,
    running: HashMap<EdgeId, Running>,
    /// A file that is touched to read the file system's clock, which may not be the machine's.
    clock: Option<fs::File>,
    failures: usize,
    last_code: i32,
}

impl<'a> Builder<'a> {
    pub fn new(
        plan: &'a mut Plan,
        options: &'a Options,
        status: &'a mut dyn Status,
        origin: Instant,
    ) -> Self {
        let running = HashMap::default();
        Self { plan, options, status, origin, running, clock: None, failures: 0, last_code: 0 }
    }

    fn clock_path(&self) -> PathBuf {
        self.plan.state.project.folder.join(".ninja_lock")
    }

    /// Zero if the file system will not say.
    pub(super) fn now(&mut self) -> Mtime {
        self.clock = self.clock.take().or_else(|| fs::File::create(self.clock_path()).ok());
        let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
        let times = Timestamps { last_access: now, last_modification: now };
        let touch =
            |file| rustix::fs::futimens(file, &times).and_then(|()| rustix::fs::fstat(file));
        self.clock.as_ref().and_then(|file| touch(file).ok()).map_or(0, |s| disk::mtime_of(&s))
    }

    fn elapsed(&self) -> u32 {
        self.origin.elapsed().as_millis() as u32
    }

    fn event(plan: &Plan, edge: EdgeId, time: u32) -> Event<'_> {
        let explanations =
            plan.state.explanations(edge).filter(|_| plan.state.explains).cloned().collect();
        Event { manifest: plan.manifest(), edge, tally: plan.tally, time, explanations }
    }

    /// Readies the disk for an edge's command, and says whether that has changed anything.
    pub(super) fn prepare(&mut self, edge: EdgeId) -> Result<bool> {
        let manifest = self.plan.manifest();
        let names = [Name::DEPFILE, Name::RSPFILE, Name::RSPFILE_CONTENT, Name::DESCRIPTION];
        let [depfile, response_file, response, _] = names.map(|name| manifest.expand(edge, name));
        manifest.variables.check()?;
        self.running.entry(edge).or_default();
        if self.options.dry_run {
            return Ok(false);
        }
        let outputs = manifest.outputs(edge).iter().map(|&output| manifest.path(output));
        let mut has_written = response_file.is_some();
        for path in outputs.chain(depfile.as_ref().map(|it| it.as_bstr())) {
            has_written |= disk::make_parent(path)?;
        }
        if let Some(path) = response_file {
            fs::write(as_path(&path), response.unwrap_or_default())
                .map_err(|error| Error::new(format!("writing {path}: {}", cause(error))))?;
        }
        Ok(has_written)
    }

    /// Notes that a prepared edge's command will see every change up to `time`.
    pub(super) fn stamp(&mut self, edge: EdgeId, time: Mtime) {
        self.running.entry(edge).or_default().mtime = time;
    }

    /// That time, until the edge has finished.
    pub(super) fn stamp_of(&self, edge: EdgeId) -> Mtime {
        self.running.get(&edge).map_or(0, |running| running.mtime)
    }

    /// Moves that time to now, for a tool that is about to start, unless an input has changed in
    /// between: the tool's words may have come from that.
    pub(super) fn restamp(&mut self, edge: EdgeId) {
        let (now, manifest) = (self.now(), self.plan.manifest());
        let then = self.stamp_of(edge);
        let is_older = |file| disk::mtime(manifest.path(file)).is_ok_and(|mtime| mtime <= then);
        if manifest.lists(edge, List::Inputs, List::ImplicitInputs).iter().copied().all(is_older) {
            self.stamp(edge, now);
        }
    }

    /// Notes that a prepared edge's work has begun, unless that is known.
    pub(super) fn start(&mut self, edge: EdgeId) {
        let time = self.elapsed();
        let start = &mut self.running.entry(edge).or_default().start;
        if start.is_none() {
            *start = Some(time);
            self.status.started(&Self::event(self.plan, edge, time));
        }
    }

    /// Takes a command's result, and says whether the edge has succeeded.
    pub(super) fn finish(
        &mut self,
        edge: EdgeId,
        mut code: i32,
        mut output: Vec<u8>,
    ) -> Result<bool> {
        let Some(running) = self.running.remove(&edge) else { return Ok(false) };
        let kind = self.plan.manifest().expand(edge, Name::DEPS).filter(|_| !self.options.dry_run);
        let discovered = match kind.map(|kind| {
            discover(&mut self.plan.state.project, self.options, edge, &kind, &mut output)
        }) {
            Some(Err(error)) if error.is_fatal => return Err(error),
            Some(Err(error)) if code == 0 => {
                output.extend((!output.is_empty()).then_some(b'\n'));
                output.extend(error.message.bytes());
                code = 1;
                None
            }
            found => found.and_then(Result::ok),
        };
        if code == 0 {
            self.plan.finish(edge);
        }
        let end = self.elapsed();
        self.status.finished(&Self::event(self.plan, edge, end), code, &output);
        if code != 0 {
            (self.failures, self.last_code) = (self.failures + 1, code);
            return Ok(false);
        }
        if !self.options.dry_run {
            let (start, hash) = (running.start.unwrap_or(end), self.plan.state.hash(edge));
            record(self.plan, edge, Entry { start, end, mtime: running.mtime, hash }, discovered)?;
            self.remove_response_file(edge);
        }
        self.plan.load_dyndeps(edge).map(|()| true)
    }

    /// Finishes an edge that has nothing to run.
    pub(super) fn pass(&mut self, edge: EdgeId) -> Result<()> {
        self.plan.finish(edge);
        self.plan.load_dyndeps(edge)
    }

    fn remove_response_file(&mut self, edge: EdgeId) {
        let path = self.plan.manifest().expand(edge, Name::RSPFILE);
        if let Some(Err(error)) =
            path.filter(|_| !self.options.keep_response_files).map(|it| disk::remove(&it))
        {
            self.status.warn(&error.message);
        }
    }

    /// Gives an edge up. If its work `has_begun`, that may have left something half written.
    pub(super) fn abandon(&mut self, edge: EdgeId, has_begun: bool) {
        if self.running.remove(&edge).is_none() {
            return;
        } else if !has_begun {
            return self.remove_response_file(edge);
        }
        let (manifest, state) = (self.plan.manifest(), &self.plan.state);
        let depfile = manifest.expand(edge, Name::DEPFILE);
        for &output in manifest.outputs(edge) {
            let is_same =
                disk::mtime(manifest.path(output)).is_ok_and(|m| m == state[output].mtime);
            // With a depfile, the output may be dirty only by an input that the file no longer
            // names.
            if depfile.is_some() || !is_same {
                let _ = disk::remove(manifest.path(output));
            }
        }
        let _ = depfile.map(|path| disk::remove(&path));
    }

    /// Whether as many commands have failed as may, or no one listens any more.
    pub(super) fn has_given_up(&self) -> bool {
        self.options.failures != 0 && self.failures >= self.options.failures
            || self.status.is_broken()
    }

    /// How the build has ended, once nothing more can run.
    pub(super) fn completion(&self) -> Completion {
        let why = match (self.failures, self.has_given_up()) {
            _ if self.status.is_broken() => return Completion::Interrupted,
            (0, _) => return Completion::Success,
            (_, false) => "cannot make progress due to previous errors",
            _ if self.options.failures == 1 => "subcommand failed",
            _ => "subcommands failed",
        };
        Completion::Stopped { why: why.into(), code: self.last_code }
    }
}

impl Drop for Builder<'_> {
    fn drop(&mut self) {
        if self.clock.is_some() {
            let _ = fs::remove_file(self.clock_path());
        }
    }
}
