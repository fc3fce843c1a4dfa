//! What the driver does around a command's jobs: their output in order, its own messages, the
//! removal of failed results and the exit status.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use bstr::ByteSlice;
use rustix::fs::Access;

use super::Console;
use super::unit::State;
use crate::driver::HandOver;
use crate::driver::translate::{Plan, SharedDepfile, Step};
use crate::engine::{Done, Engine};
use crate::model::job::{File, Tool};
use crate::model::outcome::{Outcome, Printed};

/// How a command ended.
pub(super) struct End {
    pub status: ExitStatus,
    pub handed_over: Option<HandOver>,
}

/// How a step would have gone in a serial run.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Serial {
    Succeeded,
    Failed,
    NotReached,
}

/// How much of one command has been passed on.
#[derive(Default)]
pub(super) struct Ending {
    opened: bool,
    steps: Vec<Serial>,
    /// How many lines have gone to stdout and to stderr.
    lines: [usize; 2],
    /// Set once a job has ended in a way that only the real driver has the words for.
    rerun: Option<HandOver>,
    unwritable: bool,
}

fn exit(code: i32) -> ExitStatus {
    ExitStatus::from_raw(code << 8)
}

fn on_stderr(text: &[u8]) -> Printed {
    Printed { stdout: Vec::new(), stderr: text.to_vec() }
}

/// Removes the result of a failed step. Like the drivers, it spares devices and read-only files.
pub(super) fn remove_result(step: &Step) {
    let Some(File::Named(name)) = step.job.outputs.first().filter(|_| step.removes_output) else {
        return;
    };
    let path = step.job.cwd.join(name);
    if path.is_file() && rustix::fs::access(&path, Access::WRITE_OK).is_ok() {
        let _ = std::fs::remove_file(path);
    }
}

impl Ending {
    /// Prints what has become ready, and finishes the command if all its steps have ended.
    pub fn advance(
        &mut self,
        engine: &Engine,
        plan: &Plan,
        states: &mut [State],
        console: &mut dyn Console,
    ) -> Option<End> {
        if !std::mem::replace(&mut self.opened, true) {
            self.print(console, &on_stderr(&plan.opening));
        }
        while let Some(state) = states.get_mut(self.steps.len()) {
            let step = &plan.steps[self.steps.len()];
            let reached = step.needs.iter().all(|need| self.steps[*need] == Serial::Succeeded)
                && step.twins.iter().all(|twin| self.steps[*twin] != Serial::Failed);
            let serial = match state {
                State::Waiting(_) => return None,
                State::Ended(timed) if reached => {
                    self.pass_on(engine, step, &mut timed.done, console)
                }
                _ => Serial::NotReached,
            };
            self.steps.push(serial);
        }
        let whole = states.first().and_then(State::done).filter(|_| plan.handed_over.is_some());
        let status = match (whole, self.rerun) {
            _ if engine.interrupt.signal().is_some() => exit(1),
            (Some(done), _) => self.status_of_whole(plan, done, console),
            (None, Some(_)) => self.rerun(engine, plan, console),
            (None, None) => self.close(engine, plan, console),
        };
        let status = if self.unwritable && status.success() { exit(1) } else { status };
        Some(End { status, handed_over: plan.handed_over.or(self.rerun) })
    }

    fn pass_on(
        &mut self,
        engine: &Engine,
        step: &Step,
        done: &mut Done,
        console: &mut dyn Console,
    ) -> Serial {
        let (tool, failed) = (step.job.tool, done.outcome == Outcome::Failed);
        let code = done.status.as_ref().ok().and_then(ExitStatus::code);
        let printed = std::mem::take(&mut done.printed);
        if step.piped && (failed || tool == Tool::Assembler && !printed.is_empty()) {
            self.rerun.get_or_insert(HandOver::TroubleInPipe);
        } else if failed && !tool.is_driver() && (code != Some(1) || tool == Tool::Objcopy) {
            self.rerun.get_or_insert(HandOver::ToolDied);
        }
        if self.rerun.is_none() && !(failed && engine.interrupt.signal().is_some()) {
            self.print(console, &printed);
        }
        if failed { Serial::Failed } else { Serial::Succeeded }
    }

    fn print(&mut self, console: &mut dyn Console, printed: &Printed) {
        if !printed.is_empty() {
            self.lines[0] += printed.stdout.find_iter("\n").count();
            self.lines[1] += printed.stderr.find_iter("\n").count();
            self.unwritable |= console.print(printed).is_err();
        }
    }

    /// Has the real compiler run the command, and passes on the lines that are not out yet.
    fn rerun(&mut self, engine: &Engine, plan: &Plan, console: &mut dyn Console) -> ExitStatus {
        let done = Done::ran(engine.launch_whole(&plan.whole), None);
        let rest = |text: &[u8], lines| bstr::concat(text.lines_with_terminator().skip(lines));
        let stdout = rest(&done.printed.stdout, self.lines[0]);
        let stderr = rest(&done.printed.stderr, self.lines[1]);
        self.print(console, &Printed { stdout, stderr });
        self.status_of_whole(plan, &done, console)
    }

    fn status_of_whole(
        &mut self,
        plan: &Plan,
        done: &Done,
        console: &mut dyn Console,
    ) -> ExitStatus {
        done.status.as_ref().copied().unwrap_or_else(|error| {
            let (message, code) = super::cannot_run(&plan.whole, error);
            self.print(console, &on_stderr(message.as_bytes()));
            exit(code.into())
        })
    }

    fn close(&mut self, engine: &Engine, plan: &Plan, console: &mut dyn Console) -> ExitStatus {
        if plan.depfiles.iter().any(|shared| self.write_depfile(engine, plan, shared).is_err()) {
            self.rerun = Some(HandOver::DriverError);
            return self.rerun(engine, plan, console);
        }
        let failures = plan.steps.iter().zip(&self.steps).filter(|it| *it.1 == Serial::Failed);
        let failures: Vec<_> = failures.map(|(step, _)| step).collect();
        if failures.is_empty() {
            self.print(console, &on_stderr(&plan.closing));
            return exit(0);
        }
        for step in failures.into_iter().filter(|_| plan.whole.tool == Tool::ClangDriver) {
            remove_result(step);
            let name = match step.job.tool {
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
            let message = engine.driver_error(&plan.whole, &message).unwrap_or_default();
            self.print(console, &on_stderr(&message));
        }
        exit(1)
    }

    /// Leaves the rule of the last source that wrote one, with the headers of all its slices.
    fn write_depfile(
        &self,
        engine: &Engine,
        plan: &Plan,
        shared: &SharedDepfile,
    ) -> std::io::Result<()> {
        let path = plan.whole.cwd.join(&shared.path);
        let reached = shared.writers.iter().filter(|it| self.steps[**it] != Serial::NotReached);
        let part = |index: &usize| {
            let job = &plan.steps[*index].job;
            std::fs::read(engine.scratch.locate(job, job.outputs.last()?).ok()?).ok()
        };
        // The jobs' order is by architecture, but the last of all is the last source's.
        for last in reached.clone().rev() {
            let step = &plan.steps[*last];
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
