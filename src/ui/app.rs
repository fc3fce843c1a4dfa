//! The `braid` program: from its command line to its exit status.

use std::error::Error;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::prelude::*;

use super::cli::{self, Cli, Options, Task};
use super::command::{self, CommandResult};
use super::console::Terminal;
use super::dumps::Dumps;
use super::progress::Progress;
use super::{doctor, intercepted, manual, ninja, shortcuts, suggestion, tasks};
use crate::driver::Planned;
use crate::driver::compiler::{Compiler, is_compiler_name};
use crate::driver::policy::CompilerRules;
use crate::engine::Engine;
use crate::execute::{Executor, Mode};
use crate::frontend::database::{self, Batch};
use crate::model::Command;
use crate::process::{self, Intercepted};
use crate::remote::worker;
use crate::settings::Settings;

type Outcome = Result<ExitCode, Box<dyn Error>>;

/// Runs as ninja on the process's own arguments.
pub fn ninja() -> ExitCode {
    process::pad_heap();
    if let Some(call) = Intercepted::take() {
        return intercepted::stand_in(&call);
    }
    let words: Vec<_> = std::env::args_os().skip(1).collect();
    // A server's workers are sent whichever program is running.
    if words.first().is_some_and(|first| first == worker::OPTION) {
        main()
    } else {
        ninja::main(words)
    }
}

/// Runs Braid on the process's own arguments.
pub fn main() -> ExitCode {
    process::pad_heap();
    if let Some(call) = Intercepted::take() {
        return intercepted::stand_in(&call);
    }
    run().unwrap_or_else(|error| {
        say(format_args!("error: {error}"));
        ExitCode::from(2)
    })
}

fn say(message: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "braid: {message}");
}

fn run() -> Outcome {
    // Where the folder has been removed, a compiler command still goes to the compiler.
    let cwd = std::env::current_dir().unwrap_or_else(|_| ".".into());
    let mut words = std::env::args_os();
    let called = words.next().unwrap_or_default();
    let mut words = words.peekable();
    if words.next_if_eq(worker::OPTION).is_some() {
        return worker::serve(&cwd, process::invocation(), &CompilerRules)
            .map(|()| ExitCode::SUCCESS);
    }
    if Path::new(&called).file_name().is_some_and(|name| name == "ninja") {
        return Ok(ninja::main(words.collect()));
    }
    let cli = if is_compiler_name(&called) {
        let real = Compiler::behind(called.as_ref(), &cwd, &process::invocation().env)
            .ok_or_else(|| format!("found no {} on PATH but Braid's own link", called.display()))?;
        Cli { words: std::iter::once(real.called).chain(words).collect(), ..Cli::default() }
    } else {
        Cli::read(words.collect()).unwrap_or_else(|error| error.exit())
    };
    if let Some(Task::Ninja { words }) = cli.task {
        return Ok(ninja::main(words));
    }
    let mut settings = settings(&cli.options, &cwd);
    choose_server(&cli.options, &mut settings)?;
    match cli.task {
        None => compile(cli.words, &cli.options, settings, &cwd),
        Some(Task::Build { path, files, keep_going }) => {
            build(path, files, keep_going, &cli.options, settings, &cwd)
        }
        Some(Task::Explain { file }) => {
            printing(|out| tasks::explain(file.as_deref(), &settings, &cwd, out))
        }
        Some(Task::Cache(task)) => printing(|out| tasks::cache(task, settings, out)),
        Some(Task::Doctor { subjects }) => printing(|out| {
            let (folders, compilers): (Vec<_>, Vec<_>) =
                subjects.into_iter().partition(|it| shortcuts::is_build(&cwd.join(it)));
            for folder in &folders {
                shortcuts::examine(folder.as_ref(), &settings, &cwd, out)?;
            }
            let is_done = compilers.is_empty() && !folders.is_empty();
            let found = is_done || doctor::examine(compilers, &settings, &cwd, out)?;
            if found { Ok(()) } else { Err("found no compiler that Braid can drive".into()) }
        }),
        Some(Task::Completions { shell }) => printing(|out| Ok(manual::completions(shell, out)?)),
        Some(Task::Ninja { .. }) => unreachable!("it reads its own options"),
        Some(Task::Man) => printing(|out| Ok(manual::man_page(out)?)),
    }
}

/// Runs a task that only prints. A reader that has seen enough is no error.
fn printing(task: impl FnOnce(&mut io::Stdout) -> Result<(), Box<dyn Error>>) -> Outcome {
    let is_closed_pipe = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    match task(&mut io::stdout()) {
        Err(error) if !error.downcast_ref().is_some_and(is_closed_pipe) => Err(error),
        _ => Ok(ExitCode::SUCCESS),
    }
}

/// Log lines would tear the progress line, and a dry run has no progress.
fn shows_progress(options: &Options, engine: &Engine) -> bool {
    !options.dry_run && engine.driver.executor.settings.log.is_none()
}

pub(super) fn settings(options: &Options, cwd: &Path) -> Settings {
    let (mut settings, warnings) = Settings::load(cwd);
    warnings.iter().for_each(|warning| say(format_args!("warning: {warning}")));
    settings.jobs = options.jobs.or(settings.jobs);
    settings.cache &= !options.no_cache;
    settings.share_headers |= options.share_headers;
    settings.verify |= options.verify;
    settings.report = options.report.clone().or(settings.report);
    settings.trace = options.trace.clone().or(settings.trace);
    match settings.log.as_deref().map(str::parse::<tracing_subscriber::filter::Targets>) {
        Some(Ok(filter)) => {
            let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr);
            let lines = lines.with_span_events(FmtSpan::CLOSE);
            tracing_subscriber::registry().with(lines).with(filter).init();
        }
        Some(Err(error)) => say(format_args!("warning: `log` is ignored: {error}")),
        None => {}
    }
    settings
}

pub(super) fn choose_server(
    options: &Options,
    settings: &mut Settings,
) -> Result<(), Box<dyn Error>> {
    let remote = &mut settings.remote;
    if let Some(address) = &options.remote {
        remote.address = Some(address.parse().map_err(|error| format!("--remote: {error}"))?);
    }
    remote.read_only |= options.remote_read_only;
    remote.exec |= options.remote_exec;
    if options.remote_exec && remote.address.is_none() {
        return Err("--remote-exec needs a server: give --remote or set BRAID_REMOTE".into());
    }
    if options.remote_exec && !settings.cache {
        return Err("--remote-exec needs the cache, which checks the workers' results".into());
    }
    Ok(())
}

fn compile(words: Vec<OsString>, options: &Options, settings: Settings, cwd: &Path) -> Outcome {
    suggestion::check(&words, cwd)?;
    let dumps = Dumps::open(options, &settings, cwd)?;
    let engine = command::engine(settings);
    let Executor { settings, launcher, .. } = &engine.driver.executor;
    let (compiler, args) = cli::compiler_and_args(words, settings, cwd, &launcher.invocation.env);
    let Planned { actions, plans } = engine.plan(&Command { compiler, args, cwd: cwd.into() });
    let mode = if options.dry_run { Mode::DryRun } else { Mode::KeepGoing };
    let result = command::run(&engine, plans, mode, shows_progress(options, &engine));
    drop(engine);
    match &result {
        CommandResult::Built(built) => dumps.write(&built.record, actions.as_slice())?,
        CommandResult::HandedOver { reason, whole, .. } => dumps.write_hand_over(*reason, whole)?,
    }
    Ok(result.exit())
}

fn build(
    path: Option<PathBuf>,
    mut files: Vec<PathBuf>,
    keep_going: bool,
    options: &Options,
    settings: Settings,
    cwd: &Path,
) -> Outcome {
    let usual = || {
        let mut usual = [cwd.to_owned(), cwd.join("build")].into_iter();
        usual.find(|folder| folder.join("compile_commands.json").exists()).unwrap_or(cwd.into())
    };
    let path = match path {
        Some(source)
            if crate::driver::pipeline::Kind::of(&source).is_some() && !source.is_dir() =>
        {
            files.insert(0, source);
            usual()
        }
        path => path.map_or_else(usual, |path| cwd.join(path)),
    };
    let files: Vec<_> = files.iter().map(|file| cwd.join(file)).collect();
    let batch = Batch::new(
        database::read(&path, |warning| say(format_args!("warning: {warning}")))?,
        &files,
    )?;
    let dumps = Dumps::open(options, &settings, cwd)?;
    let mode = match (options.dry_run, keep_going) {
        (true, _) => Mode::DryRun,
        (false, true) => Mode::KeepGoing,
        (false, false) => Mode::StopAtFailure,
    };
    let engine = command::engine(settings);
    // A batch keeps no actions, so they are planned apart when they are wanted.
    let commands = batch.commands().filter(|_| options.dot_actions.is_some());
    let actions: Vec<_> = commands.filter_map(|command| engine.plan(command).actions).collect();
    let slots = engine.driver.executor.launcher.slots();
    let mut console = Progress::new(Terminal, shows_progress(options, &engine), slots);
    let mut built = batch.run(&engine.driver, mode, &mut console);
    let _ = engine.driver.add_wrapped_jobs(&mut built.record);
    console.close(&built.record);
    drop(engine);
    dumps.write(&built.record, &actions)?;
    Ok(CommandResult::Built(built).exit())
}
