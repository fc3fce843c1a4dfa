//! `braid doctor`: tries each fast path on each compiler that it finds, and says what came of it.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use super::cli::compiler_and_args;
use super::words;
use crate::driver::HandOver;
use crate::driver::compiler::{Compiler, Family, is_compiler_name};
use crate::driver::probe::Listing;
use crate::engine::Engine;
use crate::execute::{Built, Mode};
use crate::model::job::{Job, Phase};
use crate::model::outcome::{JobRecord, Outcome, Printed};
use crate::model::{Command, Environment};
use crate::process::{Launcher, Start};
use crate::settings::{Rewriting, Settings};

/// A fast path: on, or off for a reason.
type Finding = (&'static str, Result<(), String>);

const OBSERVED: &str = "observed inputs";
pub(super) const NEEDS_OBSERVATION: &str = "it needs the cache and observed inputs";
const CANNOT_LOAD: &str = "it needs Linux with /proc, and a compiler that is linked to glibc";

/// Reports on `named`, or else on every C compiler on `PATH`. Returns whether Braid can drive any.
pub(super) fn examine(
    named: Vec<OsString>,
    settings: &Settings,
    cwd: &Path,
    out: &mut impl Write,
) -> io::Result<bool> {
    let launcher = &Engine::new(settings.clone()).driver.executor.launcher;
    let env = &launcher.invocation.env;
    let (default, _) = compiler_and_args(Vec::new(), settings, cwd, env);
    writeln!(out, "braid {}", env!("CARGO_PKG_VERSION"))?;
    writeln!(out, "  {:18}{}", "jobs at once", launcher.slots()())?;
    writeln!(out, "  {:18}{}", "default compiler", default.display())?;
    let folder = cache_folder(settings).unwrap_or_else(|why| format!("off: {why}"));
    writeln!(out, "  {:18}{folder}", "cache folder")?;
    let server = settings.remote.address.as_ref().map(|address| format!("{address} (not tried)"));
    writeln!(out, "  {:18}{}", "server", server.as_deref().unwrap_or("none"))?;

    let names = if named.is_empty() { [vec![default], on_path(env)].concat() } else { named };
    let (mut seen, mut any) = (HashSet::new(), false);
    for name in names {
        let Some(compiler) = Compiler::locate(&name, cwd, env) else {
            writeln!(out, "\n{}: not found", name.display())?;
            continue;
        };
        if !seen.insert(compiler.real.clone()) {
            continue;
        }
        writeln!(out, "\n{}: {}", name.display(), compiler.real.display())?;
        let findings = Trial::new(&compiler, settings)?.findings(out)?;
        any |= findings[0].1.is_ok();
        for (path, state) in findings {
            writeln!(
                out,
                "  {path:18}{}",
                state.map_or_else(|why| format!("off: {why}"), |()| "on".into())
            )?;
        }
    }
    Ok(any)
}

pub(super) fn unless_turned_off(on: bool, setting: &str) -> Result<(), String> {
    if on { Ok(()) } else { Err(format!("the setting `{setting}` is off")) }
}

fn cache_folder(settings: &Settings) -> Result<String, String> {
    unless_turned_off(settings.cache, "cache")?;
    let engine = Engine::new(settings.clone());
    let folder = engine.driver.executor.cache.as_ref().map(super::stats::folder);
    Ok(folder.ok_or("there is no home folder: set BRAID_CACHE_DIR")?)
}

/// The C drivers, such as `cc`, `clang-19` and `aarch64-linux-gnu-gcc`, but not `gcc-ar`.
fn on_path(env: &Environment) -> Vec<OsString> {
    let path = env.get("PATH").unwrap_or_default();
    let files = std::env::split_paths(&path).flat_map(std::fs::read_dir).flatten().flatten();
    let mut names: Vec<_> = files.map(|file| file.file_name()).collect();
    names.retain(|name| {
        let text = name.to_string_lossy();
        let stem = text.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.' || c == '-');
        is_compiler_name(name) && (stem.ends_with("cc") || stem.ends_with("clang"))
    });
    names.sort_by_key(|name| (name.len(), name.clone()));
    names
}

/// A tiny project with a cache of its own.
struct Trial {
    _folder: tempfile::TempDir,
    command: Command,
    settings: Settings,
}

impl Trial {
    fn new(compiler: &Compiler, settings: &Settings) -> io::Result<Self> {
        let folder = tempfile::tempdir()?;
        let cwd: Arc<Path> = folder.path().canonicalize()?.into();
        std::fs::write(cwd.join("trial.h"), "#ifndef TRIAL\n#define TRIAL 1\n#endif\n")?;
        let sources: Vec<_> = (0..2).map(|number| format!("{number}.c")).collect();
        for source in &sources {
            std::fs::write(cwd.join(source), "#include \"trial.h\"\nint trial = TRIAL;\n")?;
        }
        let mut settings = Settings { cache_dir: Some(cwd.join("cache")), ..settings.clone() };
        // A server would answer for the compiler, and keep what is of no use to anybody.
        settings.remote = Default::default();
        settings.verify = false;
        settings.cache_read_only = false;
        // No rewrite would pay for so little work.
        if settings.rewrite == Rewriting::Auto {
            settings.rewrite = Rewriting::Always;
        }
        let args = ["-O2".into(), "-c".into()].into_iter().chain(sources).map(Into::into).collect();
        let command = Command { compiler: compiler.path.clone().into(), args, cwd };
        Ok(Self { _folder: folder, command, settings })
    }

    /// The first is whether Braid takes the compiler's commands apart at all.
    fn findings(&self, out: &mut impl Write) -> io::Result<Vec<Finding>> {
        let engine = self.engine();
        let mut plan = engine.plan(&self.command).plans.remove(0);
        if plan.wrapper().is_some() {
            writeln!(out, "  {:18}a wrapper of another compiler", "toolchain")?;
            return Ok(self.through_wrapper());
        }
        if let Some(reason) = plan.handed_over {
            return Ok(vec![("job graph", Err(format!("its commands are handed over: {reason}")))]);
        }
        let listing = engine.driver.prober().probe(&plan.whole);
        let is_clang = listing.as_ref().is_some_and(|listing| listing.family == Family::Clang);
        if let Some(Listing { version, triple, .. }) = listing {
            let family = if is_clang { "clang" } else { "gcc" };
            writeln!(out, "  {:18}{family} {version} for {triple}", "toolchain")?;
        }
        let mut findings = vec![("job graph", Ok(()))];
        findings.extend(self.preloading(&engine.driver.executor.launcher, &plan.steps[0].job));
        let first = self.build();
        if !first.status.success() {
            return Ok(vec![("job graph", Err("it cannot compile a C file".into()))]);
        }
        let cache = unless_turned_off(self.settings.cache, "cache").and_then(|()| self.hit());
        let rewrite = |phase, why_not: &str| {
            unless_turned_off(self.settings.rewrite != Rewriting::Never, "rewrite")?;
            let jobs = first.record.jobs.iter();
            match jobs.filter(|job| job.outcome == Outcome::Ran).find(|job| job.phase == phase) {
                _ if !is_clang => Err("it is for clang only".into()),
                Some(_) => Ok(()),
                None => Err(why_not.into()),
            }
        };
        let unproven = "it is not proven for this release or target";
        let observed =
            cache.is_ok() && findings.iter().any(|(path, on)| *path == OBSERVED && on.is_ok());
        let why_not = if observed { unproven } else { NEEDS_OBSERVATION };
        findings.push(("cache", cache));
        findings.push(("early cutoff", rewrite(Phase::Backend, why_not)));
        findings.push(("saved openings", self.resumed(&first.record.jobs, observed)));
        Ok(findings)
    }

    /// The two sources open alike, so one of `jobs` saves the opening and another goes on from it.
    fn resumed(&self, jobs: &[JobRecord], observed: bool) -> Result<(), String> {
        unless_turned_off(self.settings.rewrite != Rewriting::Never, "rewrite")?;
        unless_turned_off(self.settings.warm, "warm")?;
        if jobs.iter().any(|job| job.resumed == Some(Ok(()))) {
            return Ok(());
        }
        let saves = jobs.iter().filter(|job| job.phase == Phase::Save);
        let unsaved = saves.filter_map(|job| words::why_not_saved(job.reason.as_deref()));
        let refused = jobs.iter().filter_map(|job| job.resumed.as_ref()?.as_ref().err());
        let otherwise = if observed { "this compiler has none" } else { NEEDS_OBSERVATION };
        Err(unsaved.chain(refused.map(String::as_str)).next().unwrap_or(otherwise).into())
    }

    fn preloading(&self, launcher: &Launcher, job: &Job) -> [Finding; 2] {
        let finished = launcher.run(job, Start { warm: true, observe: true, piped: false });
        let finished = finished.map_err(|error| format!("{}: {error}", job.program.display()));
        let loaded = match launcher.runner.can_observe(&job.program) {
            true => finished,
            false => Err(CANNOT_LOAD.into()),
        };
        let warm =
            unless_turned_off(self.settings.warm, "warm").and(loaded.clone()).and_then(|run| {
                run.warm.then_some(()).ok_or_else(|| "the compiler could not be kept warm".into())
            });
        let observed = unless_turned_off(self.settings.observe, "observe").and(loaded);
        let observed =
            observed.and_then(|run| run.observed.map(drop).map_err(|why| why.to_string()));
        [("warm compiler", warm), (OBSERVED, observed)]
    }

    fn through_wrapper(&self) -> Vec<Finding> {
        let Built { status, record } = self.build();
        let problem = match record.handed_over {
            Some(reason) => format!("its commands are handed over: {reason}"),
            None if !status.success() => "it cannot compile a C file".into(),
            None => {
                let cache = unless_turned_off(self.settings.cache, "cache");
                return vec![("job graph", Ok(())), ("cache", cache.and_then(|()| self.hit()))];
            }
        };
        vec![("job graph", Err(problem))]
    }

    fn engine(&self) -> Engine {
        let mut engine = Engine::new(self.settings.clone());
        engine.driver.wrappers = Some(Default::default());
        engine
    }

    /// The record leaves out a wrapper's own job.
    fn build(&self) -> Built {
        let engine = self.engine();
        let plans = engine.plan(&self.command).plans;
        let mut built = engine.run(plans, Mode::KeepGoing, &mut Printed::default());
        let wrapped = engine.driver.add_wrapped_jobs(&mut built.record);
        built.record.jobs.retain(|job| job.phase != Phase::Command);
        if let (Err(reason), []) = (wrapped, &built.record.jobs[..]) {
            built.record.handed_over = Some(reason.unwrap_or(HandOver::Wrapper).to_string());
        }
        built
    }

    /// Builds again.
    fn hit(&self) -> Result<(), String> {
        match self.build().record.jobs.into_iter().find(|job| job.outcome != Outcome::Cached) {
            Some(job) => Err(job.not_stored.or(job.reason).unwrap_or_default()),
            None => Ok(()),
        }
    }
}
