//! What the driver does around a command's jobs: their output in order, its own messages, the
//! removal of failed results and the exit status.

use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::Arc;

use braid_graph::NodeId;
use bstr::ByteSlice;
use rustix::fs::Access;

use super::HandOver;
use super::bind::OnFailure;
use super::probe::Prober;
use super::translate::{Plan, SharedDepfile, Step};
use crate::cache::Draft;
use crate::execute::{Build, Executor, JobResult, JobSpec, Position};
use crate::model::job::{File, Job, Phase, Tool};
use crate::model::outcome::{HANDED_OVER, Outcome, Printed, exit};
use crate::model::paths::{as_path, bytes_of};

/// How a step would have gone in a serial run.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Serial {
    Succeeded,
    Failed,
    NotReached,
}

enum State {
    Waiting,
    Ended(Box<JobResult>),
    Skipped,
    /// It and all before it have ended, and its output is on its way.
    Replayed(Serial),
}

/// Pieces of output, each from one stream.
struct Output {
    pieces: Box<dyn Iterator<Item = io::Result<Printed>>>,
    /// Whether it starts again with the lines that are out already.
    is_repeat: bool,
}

/// One command on its way through a build.
pub(crate) struct Replay {
    whole: Job,
    steps: Vec<(Step<Arc<Job>>, State)>,
    closing: Vec<u8>,
    depfiles: Vec<SharedDepfile>,
    /// The position of its first step. The place after its last is for a rerun.
    first: Position,
    replayed: usize,
    /// The first step whose failure is known to keep the compiler from all later ones.
    last_reached: Option<usize>,
    output: VecDeque<Output>,
    /// How many lines have gone to stdout and to stderr.
    lines: [usize; 2],
    /// Why the real compiler gets the command, from the start or once a job has ended in a way that
    /// only it has the words for.
    pub handed_over: Option<HandOver>,
    /// Whether the real compiler is among the steps.
    has_whole: bool,
    /// Set once the command has ended.
    pub status: Option<ExitStatus>,
}

/// What to say, and the status to end with as a shell would, when a compiler cannot be started.
pub(crate) fn cannot_run(called: &std::ffi::OsStr, error: &io::Error) -> (String, u8) {
    let status = if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 };
    (format!("braid: cannot run {}: {error}\n", called.display()), status)
}

/// Removes the results of a failed step. Like the drivers, it spares devices and read-only files.
fn remove_result(step: &Step<Arc<Job>>) {
    let named = step.job.outputs.first().filter(|it| !it.is_temp()).map(File::name);
    let main = step.staged.as_deref().or(named).filter(|_| step.removes_output);
    let trace = step.job.texts().filter_map(|word| bytes_of(word).strip_prefix(b"-ftime-trace="));
    for path in main.into_iter().chain(trace.map(as_path)).map(|name| step.job.cwd.join(name)) {
        if path.is_file() && rustix::fs::access(&path, Access::WRITE_OK).is_ok() {
            let _ = std::fs::remove_file(path);
        }
    }
}

/// Puts a staged output in its place, in one step as clang does.
fn install(step: &Step<Arc<Job>>, executor: &Executor) -> io::Result<()> {
    let Some(name) = &step.staged else { return Ok(()) };
    let from = executor.launcher.scratch.locate(&step.job, &step.job.outputs[0])?;
    Draft::publish_copy(std::fs::File::open(&from)?, &step.job.cwd.join(name), 0o666)?;
    executor.forget_stamps();
    std::fs::remove_file(from)
}

impl Replay {
    /// Adds the plan's jobs to `build`, from the position `first` on and `after` those nodes.
    pub fn start(
        plan: Plan,
        first: Position,
        after: &[NodeId],
        build: &mut Build,
    ) -> (Self, Vec<NodeId>) {
        let Plan { whole, handed_over, steps, opening, closing, depfiles } = plan;
        let steps: Vec<_> = steps.into_iter().map(|step| (step.shared(), State::Waiting)).collect();
        let mut nodes: Vec<NodeId> = Vec::with_capacity(steps.len());
        for (index, (step, _)) in steps.iter().enumerate() {
            let of = |steps: &[usize]| steps.iter().map(|at| nodes[*at]).collect::<Vec<_>>();
            // A restored program names the temporaries of another run, which dsymutil would look for.
            let joins = steps.iter().zip(&nodes).take_while(|_| step.job.tool == Tool::Dsymutil);
            let joins =
                joins.filter(|((it, _), _)| matches!(it.job.tool, Tool::Linker | Tool::Lipo));
            let outer = if step.needs.is_empty() { after } else { &[] };
            nodes.push(build.add_job(JobSpec {
                origin: step.origin.clone(),
                needs: of(&step.needs),
                after: [&of(&step.after), outer].concat(),
                reruns: joins.map(|((join, _), node)| (*node, join.job.clone())).collect(),
                reason: match handed_over {
                    None if step.job.action == Phase::Command => {
                        Some("a wrapper always runs".into())
                    }
                    other => other.map(|reason| format!("{HANDED_OVER}{reason}")),
                },
                ..JobSpec::new(step.job.clone(), Position { step: first.step + index, ..first })
            }));
        }
        let mut this = Self {
            whole,
            steps,
            closing,
            depfiles,
            first,
            replayed: 0,
            last_reached: None,
            output: VecDeque::new(),
            lines: [0; 2],
            handed_over,
            has_whole: handed_over.is_some(),
            status: None,
        };
        this.say(opening);
        (this, nodes)
    }

    /// The first position that is not this command's.
    pub fn next_position(&self) -> Position {
        let count = self.steps.len() + usize::from(!self.has_whole);
        Position { step: self.first.step + count, ..self.first }
    }

    /// Whether it has succeeded, and has nothing left to print.
    pub fn is_spent(&self) -> bool {
        self.status.is_some_and(|status| status.success()) && self.output.is_empty()
    }

    fn has_failed(&self, step: usize) -> bool {
        match &self.steps[step].1 {
            State::Ended(result) => result.outcome == Outcome::Failed,
            state => matches!(state, State::Replayed(Serial::Failed)),
        }
    }

    fn is_past_failure(&self, step: usize) -> bool {
        self.last_reached.is_some_and(|last| step > last)
    }

    /// Why the job at `position` is not to start.
    pub fn skips(&self, position: Position) -> Option<&'static str> {
        let index = position.step - self.first.step;
        let (step, _) = &self.steps[index];
        if self.handed_over.is_some() && !self.has_whole {
            Some("the compiler gets the whole command")
        } else if self.is_past_failure(index) {
            Some("the compiler stops at an earlier failure")
        } else {
            step.twins
                .iter()
                .any(|twin| self.has_failed(*twin))
                .then_some("failed for another architecture")
        }
    }

    /// Takes a job's result, and queues the output that is now next. Says whether the command is
    /// sure to fail.
    pub fn job_ended(
        &mut self,
        position: Position,
        result: Option<JobResult>,
        executor: &Executor,
    ) -> bool {
        let is_interrupted = executor.launcher.signal().is_some();
        let index = position.step - self.first.step;
        let (step, state) = &mut self.steps[index];
        let has_failed = result.as_ref().is_some_and(|it| it.outcome == Outcome::Failed);
        let is_sure =
            has_failed && result.as_ref().is_some_and(|it| rerun_reason(step, it).is_none());
        // gcc cleans up after each job and clang after the last. clang's own tools write under
        // another name first, so an interrupt leaves nothing of theirs to remove.
        let is_gcc = self.whole.tool == Tool::GccDriver;
        if has_failed && if is_interrupted { step.job.tool != Tool::Clang } else { is_gcc } {
            remove_result(step);
        }
        if has_failed && step.on_failure != OnFailure::GoesOn {
            self.last_reached = Some(self.last_reached.map_or(index, |last| last.min(index)));
        }
        *state = result.map_or(State::Skipped, |result| State::Ended(Box::new(result)));
        while let Some((step, state)) = self.steps.get(self.replayed)
            && !matches!(state, State::Waiting)
        {
            let is = |at: &usize, wanted| matches!(self.steps[*at].1, State::Replayed(it) if it == wanted);
            let is_reached = step.needs.iter().all(|need| is(need, Serial::Succeeded))
                && !step.twins.iter().any(|twin| is(twin, Serial::Failed))
                && !self.is_past_failure(self.replayed);
            let serial = match std::mem::replace(&mut self.steps[self.replayed].1, State::Skipped) {
                State::Ended(result) if is_reached => self.pass_on(*result, executor),
                _ => Serial::NotReached,
            };
            self.steps[self.replayed].1 = State::Replayed(serial);
            self.replayed += 1;
        }
        is_sure
    }

    fn pass_on(&mut self, result: JobResult, executor: &Executor) -> Serial {
        let is_interrupted = executor.launcher.signal().is_some();
        let (step, has_failed) = (&self.steps[self.replayed].0, result.outcome == Outcome::Failed);
        let is_whole = step.job.tool.is_driver();
        self.handed_over = self.handed_over.or(rerun_reason(step, &result));
        if self.handed_over.is_none() && !has_failed && install(step, executor).is_err() {
            self.handed_over = Some(HandOver::DriverError);
        }
        if (is_whole || self.handed_over.is_none()) && !(has_failed && is_interrupted) {
            let Printed { stdout, stderr } = result.printed;
            let rest = [
                Printed { stderr, ..Printed::default() },
                Printed { stdout, ..Printed::default() },
            ];
            if !result.spilled.is_empty() || !rest.iter().all(Printed::is_empty) {
                let pieces = Box::new(result.spilled.chunks().chain(rest.map(Ok)));
                self.output.push_back(Output { pieces, is_repeat: is_whole && self.replayed > 0 });
            }
        }
        if is_whole {
            self.status = Some(result.status.unwrap_or_else(|error| {
                let (message, code) = cannot_run(&self.whole.called, &error);
                self.say(message.into_bytes());
                exit(code)
            }));
        }
        if has_failed { Serial::Failed } else { Serial::Succeeded }
    }

    fn say(&mut self, stderr: Vec<u8>) {
        if !stderr.is_empty() {
            let pieces = Box::new(std::iter::once(Ok(Printed { stdout: Vec::new(), stderr })));
            self.output.push_back(Output { pieces, is_repeat: false });
        }
    }

    /// The next piece to print, which is from one stream.
    pub fn next_output(&mut self) -> Option<io::Result<Printed>> {
        loop {
            let Output { pieces, is_repeat } = self.output.front_mut()?;
            let mut piece = match pieces.next() {
                Some(Ok(piece)) => piece,
                Some(error) => return Some(error),
                None => {
                    self.output.pop_front();
                    continue;
                }
            };
            for (text, lines) in
                [&mut piece.stdout, &mut piece.stderr].into_iter().zip(&mut self.lines)
            {
                if *is_repeat {
                    let known = text.lines_with_terminator().take(*lines);
                    let known = known.inspect(|line| *lines -= usize::from(line.ends_with(b"\n")));
                    text.drain(..known.map(<[u8]>::len).sum::<usize>());
                } else {
                    *lines += text.find_iter("\n").count();
                }
            }
            if !piece.is_empty() {
                return Some(Ok(piece));
            }
        }
    }

    /// Has the compiler meet for itself a stream that `piece` could not be written to.
    pub fn stream_failed(&mut self, piece: &Printed, is_merged: bool) {
        if !self.has_whole && self.status.is_none() {
            let inherited = &mut self.whole.launch.inherited;
            inherited.stdout |= is_merged || !piece.stdout.is_empty();
            inherited.stderr |= is_merged || !piece.stderr.is_empty();
            self.handed_over.get_or_insert(HandOver::OddSurroundings);
        }
    }

    /// Ends the command if all its jobs have ended. If the real compiler has to run it after all,
    /// adds that as one more job and gives its node.
    pub fn conclude(&mut self, build: &mut Build) -> Option<NodeId> {
        let executor = build.executor;
        if self.replayed < self.steps.len() || self.status.is_some() {
            return None;
        }
        if self.handed_over.is_none()
            && self.depfiles.iter().any(|it| self.write_depfile(it, executor).is_err())
        {
            self.handed_over = Some(HandOver::DriverError);
        }
        match self.handed_over {
            _ if executor.launcher.signal().is_some() => self.status = Some(exit(1)),
            Some(reason) if !self.has_whole => {
                let (step, position) = (Step::whole(&self.whole).shared(), self.next_position());
                let position = Position { step: position.step - 1, ..position };
                let spec = JobSpec::new(step.job.clone(), position);
                self.steps.push((step, State::Waiting));
                (self.has_whole, self.last_reached) = (true, None);
                let reason = Some(format!("{HANDED_OVER}{reason}"));
                return Some(build.add_job(JobSpec { reason, ..spec }));
            }
            _ => self.status = Some(self.close(executor)),
        }
        None
    }

    fn close(&mut self, executor: &Executor) -> ExitStatus {
        let failures: Vec<_> =
            (0..self.steps.len()).filter(|step| self.has_failed(*step)).collect();
        if failures.is_empty() {
            let closing = std::mem::take(&mut self.closing);
            self.say(closing);
            return exit(0);
        }
        let is_clang = self.whole.tool == Tool::ClangDriver;
        for step in failures.into_iter().filter(|_| is_clang) {
            remove_result(&self.steps[step].0);
            let name = match self.steps[step].0.job.tool {
                Tool::Assembler => "assembler",
                Tool::Linker => "linker",
                Tool::Lipo => "lipo",
                Tool::Dsymutil => "dsymutil",
                Tool::Verifier => "dwarfdump",
                // clang's own tools have said all there is to say.
                _ => continue,
            };
            let message =
                format!("{name} command failed with exit code 1 (use -v to see invocation)");
            self.say(Prober(executor).driver_error(&self.whole, &message).unwrap_or_default());
        }
        exit(1)
    }

    /// Leaves the rule of the last source that wrote one, with the headers of all its slices.
    fn write_depfile(&self, shared: &SharedDepfile, executor: &Executor) -> io::Result<()> {
        let path: PathBuf = self.whole.cwd.join(&shared.path);
        let is_reached =
            |at: &&usize| !matches!(self.steps[**at].1, State::Replayed(Serial::NotReached));
        let reached = shared.writers.iter().filter(is_reached);
        let part = |index: &usize| {
            let job = &self.steps[*index].0.job;
            std::fs::read(executor.launcher.scratch.locate(job, job.outputs.last()?).ok()?).ok()
        };
        // The jobs' order is by architecture, but the last of all is the last source's.
        for last in reached.clone().rev() {
            let (step, _) = &self.steps[*last];
            if let Some(text) = part(last) {
                let twins = reached.filter(|index| step.twins.contains(index));
                let others: Vec<_> = twins.filter_map(part).collect();
                return std::fs::write(path, SharedDepfile::merge(&text, &others));
            }
            // When a header is missing, clang removes the depfile and gcc leaves it.
            if step.job.tool == Tool::Clang {
                let _ = std::fs::remove_file(path);
                break;
            }
        }
        Ok(())
    }
}

/// Whether the job is one of those between a GPU's compiler and the host's, or links for both.
fn is_offload_tool(job: &Job) -> bool {
    job.phase == Phase::Bundle
        || job.tool == Tool::LinkerWrapper
        || job.triple.gpu().is_some() && job.tool != Tool::Clang
}

/// Why only the real compiler can say what comes of a step that ended so, if that is the case.
fn rerun_reason(step: &Step<Arc<Job>>, result: &JobResult) -> Option<HandOver> {
    let (tool, has_failed) = (step.job.tool, result.outcome == Outcome::Failed);
    if result.opened_stream {
        Some(HandOver::InputIsAStream)
    } else if result.status.as_ref().is_err_and(|it| it.kind() == io::ErrorKind::InvalidData) {
        Some(HandOver::NamesTemporary)
    } else if step.piped && (has_failed || tool == Tool::Assembler && !result.printed.is_empty()) {
        Some(HandOver::TroubleInPipe)
    } else if has_failed && (step.on_failure == OnFailure::Unknown || is_offload_tool(&step.job)) {
        Some(HandOver::Offloading)
    } else {
        let is_odd = result.code() != Some(1) || tool == Tool::Objcopy;
        (has_failed && !tool.is_driver() && is_odd).then_some(HandOver::ToolDied)
    }
}
