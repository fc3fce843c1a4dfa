//! The `braid-ninja` program: from ninja's command line to ninja's exit status.

mod build;
mod flags;
mod format;
mod screen;
mod status;
mod tools;

use std::ffi::OsString;
use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Instant;

use bstr::ByteSlice;

use self::build::Braid;
use self::flags::{Flags, Request, Verbosity};
use crate::frontend::ninja::disk::{canonical, cause};
use crate::frontend::ninja::{
    Completion, Error, INTERRUPTED, Parser, Plan, Project, RawLogs, Result, State,
};

/// How many times a manifest may be made anew before the build.
const MOST_REGENERATIONS: usize = 100;

/// Runs as ninja, on the words after the program's name.
pub(super) fn main(words: Vec<OsString>) -> ExitCode {
    let outcome = flags::read(words).and_then(|request| match request {
        Request::Run(flags) => run(*flags),
        Request::Print(text, status) => {
            Ok(io::stdout().write_all(text.as_bytes()).map_or(1, |()| status))
        }
        Request::Usage(text) => Ok(io::stderr().write_all(text.as_bytes()).map_or(1, |()| 1)),
    });
    if screen::is_broken() {
        let _ = signal_hook::low_level::emulate_default_handler(signal_hook::consts::SIGPIPE);
    }
    ExitCode::from(outcome.unwrap_or_else(|error| {
        complain(if error.is_fatal { "fatal" } else { "error" }, error);
        1
    }))
}

fn complain(level: &str, message: impl Display) {
    let _ = io::stderr().write_all(format!("ninja: {level}: {message}\n").as_bytes());
}

fn say(message: impl Display) {
    screen::write(format!("ninja: {message}\n").as_bytes());
}

/// Runs `task`, and prints the warnings that it leaves, also if it fails.
fn warning<T>(task: impl FnOnce(&mut Vec<String>) -> T) -> T {
    let mut warnings = Vec::new();
    let result = task(&mut warnings);
    warnings.iter().for_each(|message| complain("warning", message));
    result
}

fn load(flags: &Flags) -> Result<Project> {
    let mut project = warning(|warnings| {
        let parser = Parser::new(flags.phony_cycle, warnings);
        let (manifest, logs) = RawLogs::beside(parser, &flags.manifest)?;
        Project::new(manifest, logs, warnings)
    })?;
    if !flags.build.dry_run {
        project.open_logs()?;
    }
    Ok(project)
}

fn run(flags: Flags) -> Result<u8> {
    let origin = Instant::now();
    // This must come before any file is opened, or one might be taken for its descriptors.
    crate::process::has_jobserver();
    flags.warnings.iter().for_each(|message| complain("warning", message));
    if let Some(folder) = &flags.folder {
        let name = folder.display();
        if flags.tool.is_none() && flags.verbosity != Verbosity::Quiet {
            say(format_args!("Entering directory `{name}'"));
        }
        std::env::set_current_dir(folder)
            .map_err(|error| Error::fatal(format!("chdir to '{name}' - {}", cause(error))))?;
    }
    if let Some(tool) = flags.tool {
        return tool.run(&flags);
    }
    let cwd = std::env::current_dir()?;
    let braid = Braid::new(&flags, &cwd, origin)?;
    let mut session = Session { flags: &flags, braid, stages: Vec::new() };
    let status = session.run();
    session.braid.finish().and(status)
}

/// One run of the program, which may build twice or more: the manifest, and then the targets.
struct Session<'a> {
    flags: &'a Flags,
    braid: Braid<'a>,
    /// When each stage ended, for `-d stats`.
    stages: Vec<(&'static str, Instant)>,
}

/// What came of bringing the manifest up to date.
enum Regeneration {
    Needless(Box<State>),
    /// Commands ran, but `restat` found the manifest as it was.
    Unchanged,
    Changed,
}

impl Session<'_> {
    fn run(&mut self) -> Result<u8> {
        for _ in 0..MOST_REGENERATIONS {
            let state = self.load()?;
            let name = self.flags.manifest.as_bstr();
            let in_context = |error: Error| match error.is_fatal {
                true => error,
                false => Error::new(format!("rebuilding '{name}': {error}")),
            };
            match self.regenerate(state).map_err(in_context)? {
                Regeneration::Needless(state) => return self.build_targets(*state),
                Regeneration::Unchanged => return self.load().and_then(|s| self.build_targets(s)),
                Regeneration::Changed if self.flags.build.dry_run => return Ok(0),
                Regeneration::Changed => {}
            }
        }
        Err(Error::new(format!(
            "manifest '{}' still dirty after {MOST_REGENERATIONS} tries, perhaps system time is \
             not set",
            self.flags.manifest.as_bstr()
        )))
    }

    fn load(&mut self) -> Result<State> {
        let project = load(self.flags)?;
        self.stages.push(("read the manifest and logs", Instant::now()));
        Ok(State::new(project, self.flags.explain))
    }

    fn regenerate(&mut self, state: State) -> Result<Regeneration> {
        let Some(file) = state.project.manifest.find(&canonical(&self.flags.manifest)) else {
            return Ok(Regeneration::Needless(state.into()));
        };
        let mut plan = Plan::new(state, &[file])?;
        if plan.tally.total == 0 {
            return Ok(Regeneration::Needless(plan.state.into()));
        }
        match self.braid.build(&mut plan)? {
            Completion::Success if plan.is_changed(file) => Ok(Regeneration::Changed),
            Completion::Success => Ok(Regeneration::Unchanged),
            Completion::Interrupted => Err(Error::new("interrupted by user")),
            Completion::Stopped { why, .. } => Err(Error::new(why)),
        }
    }

    fn build_targets(&mut self, state: State) -> Result<u8> {
        let targets = state.project.targets(&self.flags.words)?;
        let mut plan = Plan::new(state, &targets)?;
        self.stages.push(("find what is out of date", Instant::now()));
        let completion = if plan.tally.total > 0 {
            self.braid.build(&mut plan)?
        } else {
            if self.flags.verbosity != Verbosity::Quiet {
                say("no work to do.");
            }
            Completion::Success
        };
        self.stages.push(("run commands", Instant::now()));
        // The process is about to end, which frees it all at once.
        std::mem::forget(plan);
        let (why, status) = match &completion {
            Completion::Success => (None, 0),
            Completion::Interrupted => (Some("interrupted by user"), INTERRUPTED as u8),
            Completion::Stopped { why, code } => (Some(&**why), *code as u8),
        };
        why.inspect(|why| say(format_args!("build stopped: {why}.")));
        self.print_stats();
        Ok(status)
    }

    fn print_stats(&self) {
        let mut start = self.braid.origin;
        for &(stage, end) in self.stages.iter().filter(|_| self.flags.stats) {
            let _ =
                writeln!(io::stdout(), "{stage:28}{:10.1} ms", (end - start).as_secs_f64() * 1e3);
            start = end;
        }
    }
}
