//! The `braid` program: from its command line to its exit status.

use std::error::Error;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{ExitCode, ExitStatus};

use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::prelude::*;

use super::cli::{self, CacheTask, Cli, Options, Task};
use super::console::Terminal;
use super::dumps::Dumps;
use crate::batch::{self, Batch};
use crate::command::Command;
use crate::engine::Engine;
use crate::execute::{Mode, cannot_run};
use crate::job::Job;
use crate::outcome::BuildRecord;
use crate::settings::Settings;
use crate::toolchain::{Compiler, is_compiler_name};

type Outcome = Result<ExitCode, Box<dyn Error>>;

/// Runs Braid on the process's own arguments.
pub fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        say(format_args!("error: {error}"));
        ExitCode::from(2)
    })
}

fn say(message: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "braid: {message}");
}

fn run() -> Outcome {
    let cwd = std::env::current_dir().map_err(|error| format!("no current folder: {error}"))?;
    let mut words = std::env::args_os();
    let called = words.next().unwrap_or_default();
    let cli = if is_compiler_name(&called) {
        let real = Compiler::behind(called.as_ref(), &cwd)
            .ok_or_else(|| format!("found no {} on PATH but Braid's own link", called.display()))?;
        Cli { words: std::iter::once(real.called).chain(words).collect(), ..Cli::default() }
    } else {
        Cli::read(words.collect()).unwrap_or_else(|error| error.exit())
    };
    let settings = settings(&cli.options, &cwd);
    match cli.task {
        None => compile(cli.words, &cli.options, settings, &cwd),
        Some(Task::Build { path, files, keep_going }) => {
            build(path, files, keep_going, &cli.options, settings, &cwd)
        }
        Some(Task::Cache(task)) => cache(task, settings),
    }
}

fn settings(options: &Options, cwd: &Path) -> Settings {
    let (mut settings, warnings) = Settings::load(cwd);
    warnings.iter().for_each(|warning| say(format_args!("warning: {warning}")));
    settings.jobs = options.jobs.or(settings.jobs);
    settings.cache &= !options.no_cache;
    settings.share_headers |= options.share_headers;
    settings.report = options.report.clone().or(settings.report);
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

fn compile(words: Vec<OsString>, options: &Options, settings: Settings, cwd: &Path) -> Outcome {
    let dumps = Dumps::open(options, &settings)?;
    let (compiler, args) = cli::compiler_and_args(words, &settings, cwd);
    let engine = Engine::for_this_process(settings);
    let planned = engine.plan(&Command { compiler, args, cwd: cwd.into() });
    if let ([plan], None) = (&planned.plans[..], engine.interrupt.signal())
        && let Some(reason) = plan.handed_over
    {
        let record = BuildRecord { handed_over: Some(reason.to_string()), ..Default::default() };
        dumps.write(&record, None)?;
        drop(engine);
        return Ok(if options.dry_run { ExitCode::SUCCESS } else { become_compiler(&plan.whole) });
    }
    let mode = if options.dry_run { Mode::DryRun } else { Mode::KeepGoing };
    let built = engine.run(planned.plans, mode, &mut Terminal::new());
    drop(engine);
    dumps.write(&built.record, planned.actions.as_ref())?;
    Ok(end_like(built.status))
}

/// Returns only if the compiler cannot be started.
fn become_compiler(whole: &Job) -> ExitCode {
    let error =
        std::process::Command::new(&whole.program).arg0(&whole.called).args(whole.texts()).exec();
    let (message, status) = cannot_run(whole, &error);
    let _ = io::stderr().write_all(message.as_bytes());
    ExitCode::from(status)
}

/// A shell stops a script on Ctrl-C only if its child died by the signal, so Braid does.
fn end_like(status: ExitStatus) -> ExitCode {
    if let Some(signal) = status.signal() {
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    ExitCode::from(status.code().unwrap_or(1) as u8)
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
        Some(source) if crate::pipeline::Kind::of(&source).is_some() && !source.is_dir() => {
            files.insert(0, source);
            usual()
        }
        path => path.map_or_else(usual, |path| cwd.join(path)),
    };
    let files: Vec<_> = files.iter().map(|file| cwd.join(file)).collect();
    let batch = Batch::new(batch::read(&path)?, &files)?;
    let dumps = Dumps::open(options, &settings)?;
    let mode = match (options.dry_run, keep_going) {
        (true, _) => Mode::DryRun,
        (false, true) => Mode::KeepGoing,
        (false, false) => Mode::StopAtFailure,
    };
    let built = Engine::for_this_process(settings).run_batch(batch, mode, &mut Terminal::new());
    dumps.write(&built.record, None)?;
    Ok(end_like(built.status))
}

fn cache(task: CacheTask, settings: Settings) -> Outcome {
    let engine = Engine::new(Settings { cache: true, ..settings });
    let cache = engine.cache.as_ref().ok_or("there is no cache folder: set BRAID_CACHE_DIR")?;
    let text = match task {
        CacheTask::Stats => cache.stats().to_string(),
        CacheTask::Trim => cache.trim()?.to_string(),
        CacheTask::Verify => cache.verify()?.to_string(),
        CacheTask::Clear => cache.clear()?.to_string(),
    };
    let _ = writeln!(io::stdout(), "{text}");
    Ok(ExitCode::SUCCESS)
}
