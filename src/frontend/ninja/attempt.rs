//! One edge's command on its way through the executor: as its steps in turn, or by the shell.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::Arc;

use braid_graph::NodeId;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::Result;
use super::disk::cause;
use super::manifest::{EdgeId, FileId, List};
use super::plan::Plan;
use super::steps::{Action, Step, is_trial, recognise};
use super::syntax::shell;
use crate::driver::replay::Replay;
use crate::driver::{HandOver, translate};
use crate::execute::{Build, JobResult, JobSpec, Position};
use crate::model::Command;
use crate::model::Inherited;
use crate::model::job::{File, Job, Phase, Tool, Triple, Word};
use crate::model::outcome::{HANDED_OVER, Printed};
use crate::model::paths::{as_path, bytes_of};

/// The status of a command, and of ninja, after Ctrl-C.
pub(crate) const INTERRUPTED: i32 = 130;

/// A command's status as ninja reports it.
fn code(status: ExitStatus) -> i32 {
    match status.signal() {
        Some(SIGINT | SIGTERM | SIGHUP) => INTERRUPTED,
        _ => status.code().unwrap_or(status.into_raw() + 128),
    }
}

/// The job that gives an edge's command to the shell, as ninja does: once, unobserved and uncached.
pub(super) fn shell_job(plan: &Plan, edge: EdgeId, cwd: Arc<Path>) -> Job {
    let manifest = plan.manifest();
    let named = |&file: &FileId| File::Named(as_path(manifest.path(file)).into());
    let mut job = Job::new(Phase::Command, Triple::new(""), Tool::Shell, "/bin/sh".into(), cwd);
    job.args = shell_words(&manifest.command(edge));
    job.inputs = manifest.list(edge, List::Inputs).iter().map(named).collect();
    job.outputs = manifest.outputs(edge).iter().map(named).collect();
    let all = manifest.uses_console(edge);
    job.launch.inherited = Inherited { stdin: all, stdout: all, stderr: all };
    job.launch.leads_group = !all;
    job.launch.base_time = plan.weight(edge);
    job
}

fn shell_words(line: &[u8]) -> Vec<Word> {
    vec![Word::Text("-c".into()), Word::Text(as_path(line).into())]
}

/// What an attempt needs next.
pub(super) enum Need {
    /// The end of the jobs that its node has been made to wait for.
    Jobs,
    /// A plan for this, from a worker.
    Plan(Command),
    /// A place in this pool.
    Pool(braid_graph::Resource),
    Nothing,
}

pub(super) struct Attempt {
    /// The edge's node, which waits for each of its jobs.
    node: NodeId,
    /// The jobs that its next one follows, for the record.
    after: Vec<NodeId>,
    shell: Arc<Job>,
    /// Empty if the shell has the whole command.
    steps: Vec<Step>,
    /// How many steps have been begun.
    begun: usize,
    replay: Option<Box<Replay>>,
    /// The position of its next job.
    next: Position,
    pub output: Vec<u8>,
    /// Zero until something has failed.
    pub code: i32,
    /// Whether a job was not started, so that there is no result.
    pub is_cut_short: bool,
    /// Whether a step has removed or linked a file.
    pub has_changed_files: bool,
    /// Whether a compiler has turned out to be a wrapper, which may do anything.
    has_wrapper: bool,
    /// The status and the output that it had when it was restarted.
    pub set_aside: Option<(i32, Vec<u8>)>,
}

impl Attempt {
    /// Starts on an edge, whose `node` is ready and comes `after` some jobs.
    pub fn new(
        plan: &Plan,
        edge: EdgeId,
        (node, after): (NodeId, Vec<NodeId>),
        top: &Arc<Path>,
        build: &mut Build,
    ) -> Result<Self> {
        let (manifest, shell) = (plan.manifest(), shell_job(plan, edge, top.clone()));
        manifest.variables.check()?;
        let line = shell.texts().last().filter(|_| !manifest.uses_console(edge) && !is_trial(top));
        let env = &build.executor.launcher.invocation.env;
        let steps =
            line.and_then(|line| recognise(bytes_of(line), manifest, top, env)).unwrap_or_default();
        let (next, shell) = (Position { command: edge.0 as usize, step: 0 }, Arc::new(shell));
        let (begun, replay, output, code, is_cut_short) = Default::default();
        let mut this = Self {
            node,
            after,
            shell,
            steps,
            begun,
            replay,
            next,
            output,
            code,
            is_cut_short,
            has_changed_files: false,
            has_wrapper: false,
            set_aside: None,
        };
        if this.is_shell() {
            this.add(this.shell.clone(), plan.state.explanations(edge).next().cloned(), build);
        }
        Ok(this)
    }

    pub fn is_shell(&self) -> bool {
        self.steps.is_empty()
    }

    /// Whether the shell has all or the end of the command.
    pub fn uses_shell(&self) -> bool {
        self.steps.last().is_none_or(|last| matches!(last.action, Action::Shell))
    }

    /// The last job that it has added.
    pub fn into_jobs(self) -> Vec<NodeId> {
        self.after
    }

    /// Whether it is Braid's own work, and all of it may be done twice.
    pub fn is_repeatable(&self) -> bool {
        let archives = self.steps.iter().any(|it| matches!(it.action, Action::Archive(_)));
        !self.uses_shell() && !archives && !self.has_wrapper
    }

    pub fn restart(&mut self) {
        self.set_aside = Some((self.code, std::mem::take(&mut self.output)));
        (self.begun, self.code) = (0, 0);
    }

    fn wait_for(&mut self, jobs: Vec<NodeId>, build: &mut Build) {
        jobs.iter().for_each(|&job| build.depend(self.node, job));
        self.after = jobs.last().copied().into_iter().collect();
    }

    fn add(&mut self, job: Arc<Job>, reason: Option<String>, build: &mut Build) {
        let after = self.after.clone();
        let job = build.add_job(JobSpec { after, reason, ..JobSpec::new(job, self.next) });
        self.next.step += 1;
        self.wait_for(vec![job], build);
    }

    /// Leaves the step that was begun last to the shell.
    fn fall_back(&mut self, reason: String, build: &mut Build) {
        let step = &self.steps[self.begun - 1];
        let job =
            Job { args: shell_words(&step.line()), cwd: step.cwd.clone(), ..(*self.shell).clone() };
        self.add(job.into(), Some(reason), build);
    }

    /// Goes on, once all its jobs so far have ended.
    pub fn advance(&mut self, build: &mut Build) -> Need {
        while let Some(step) =
            self.steps.get(self.begun).filter(|_| self.code == 0 && !self.is_cut_short)
        {
            self.begun += 1;
            match &step.action {
                Action::Compile(command) => return Need::Plan(command.clone()),
                Action::Remove(_) | Action::Link(_) => match step.change_files() {
                    Ok(false) => continue,
                    Ok(true) => {
                        build.executor.forget_stamps();
                        self.has_changed_files = true;
                        continue;
                    }
                    Err(error) => self.fall_back(cause(error), build),
                },
                Action::Shell => self.fall_back("it follows Braid's own steps".into(), build),
                Action::Archive(archiving) => {
                    match archiving.job(&step.cwd, &build.executor.launcher.invocation) {
                        Some(job) => self.add(job.into(), None, build),
                        None => self.fall_back(
                            "the archive exists, or its tool is no program".into(),
                            build,
                        ),
                    }
                }
            }
            return Need::Jobs;
        }
        Need::Nothing
    }

    /// Takes the answer to [`Need::Plan`].
    pub fn planned(&mut self, plans: Vec<translate::Plan>, build: &mut Build) {
        // Several plans are Braid's own reading of `-arch`, which the compiler would refuse.
        let Ok([mut plan]) = <[_; 1]>::try_from(plans) else {
            return self.fall_back(format!("{HANDED_OVER}several architectures"), build);
        };
        self.has_wrapper |= plan.wrapper().is_some() || plan.handed_over == Some(HandOver::Wrapper);
        if let Some(reason) = plan.handed_over {
            return self.fall_back(format!("{HANDED_OVER}{reason}"), build);
        }
        let (replay, jobs) = Replay::start(plan, self.next, &self.after, build);
        (self.next, self.replay) = (replay.next_position(), Some(Box::new(replay)));
        self.wait_for(jobs, build);
        self.follow_replay(build);
    }

    pub fn skips(&self, position: Position) -> Option<&'static str> {
        self.replay.as_ref()?.skips(position)
    }

    pub fn job_ended(&mut self, position: Position, result: Option<JobResult>, build: &mut Build) {
        if let Some(replay) = &mut self.replay {
            replay.job_ended(position, result, build.executor);
            return self.follow_replay(build);
        }
        let Some(JobResult { status, printed, spilled, .. }) = result else { return };
        spilled.chunks().chain([Ok(printed)]).for_each(|piece| self.keep(piece));
        self.code = status.map(code).unwrap_or_else(|error| {
            self.keep(Err(error));
            127
        });
    }

    fn is_chain(&self, build: &Build) -> bool {
        let commands = self.shell.texts().last().and_then(|line| shell::split(bytes_of(line)));
        commands.is_some_and(|all| all.len() > 1) && build.executor.launcher.signal().is_none()
    }

    fn follow_replay(&mut self, build: &mut Build) {
        let Some(mut replay) = self.replay.take() else { return };
        if let Some(rerun) = replay.conclude(build) {
            self.wait_for(vec![rerun], build);
        }
        while let Some(piece) = replay.next_output() {
            self.keep(piece);
        }
        match replay.status {
            // In a chain the shell outlives a program, and tells of its signal by a number.
            Some(status) if let Some(signal) = status.signal().filter(|_| self.is_chain(build)) => {
                self.code = 128 + signal
            }
            Some(status) => self.code = code(status),
            None => self.replay = Some(replay),
        }
    }

    fn keep(&mut self, piece: io::Result<Printed>) {
        match piece {
            Ok(Printed { stdout, stderr }) => self.output.extend(stderr.into_iter().chain(stdout)),
            Err(error) => self.output.extend(format!("braid-ninja: {}\n", cause(error)).bytes()),
        }
    }
}
