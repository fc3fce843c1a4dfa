//! `braid doctor FOLDER`: which shortcuts the flags of a build folder allow. It compiles nothing.

use std::collections::BTreeMap;
use std::error::Error;
use std::ffi::OsString;
use std::io::Write;
use std::path::Path;

use bstr::ByteSlice;

use super::doctor::{NEEDS_OBSERVATION, unless_turned_off};
use super::words::{self, PathShortener};
use crate::cache::ToolRules;
use crate::driver::flags::Flags;
use crate::driver::policy::CompilerRules;
use crate::driver::rewrite::{CompilerOpenings, admit_split};
use crate::engine::Engine;
use crate::execute::OpeningRules;
use crate::frontend::database::{self, Entry};
use crate::model::job::{File, Job};
use crate::model::paths::{bytes_of, normal};
use crate::settings::{Rewriting, Settings};

const DATABASE: &str = "compile_commands.json";
const MANIFEST: &str = "build.ninja";
const SHORTCUTS: [&str; 4] = ["cache", "other checkouts", "early cutoff", "saved openings"];
/// Stands for every source, since some may not have been generated yet.
const SOURCE: &[u8] = b"#include <stddef.h>\nint code;\n";

/// For each of [`SHORTCUTS`]: on, or off for a reason.
type Findings = [Result<(), String>; 4];

/// Whether `path` stands for a build, and not for a compiler.
pub(super) fn is_build(path: &Path) -> bool {
    path.is_dir() || path.extension().is_some_and(|it| it == "json" || it == "ninja")
}

pub(super) fn examine(
    name: &Path,
    settings: &Settings,
    cwd: &Path,
    out: &mut impl Write,
) -> Result<(), Box<dyn Error>> {
    let entries = compiles(&normal(cwd, name))?;
    if entries.is_empty() {
        return Err(format!("{} has no compile command", name.display()).into());
    }
    let mut alike = BTreeMap::<_, Vec<&Entry>>::new();
    entries.iter().for_each(|entry| alike.entry(shape(entry)).or_default().push(entry));
    // Planning asks each compiler, and is to leave no trace.
    let engine = Engine::new(Settings { cache: false, ..settings.clone() });
    let find = |group: &Vec<&Entry>| findings(group[0], &engine, settings);
    let found = braid_graph::map(alike.values(), engine.driver.executor.launcher.slots()(), find);

    writeln!(out, "{}: {}", name.display(), words::count(entries.len(), "compile"))?;
    let shortener = PathShortener::new(cwd);
    for (at, shortcut) in SHORTCUTS.into_iter().enumerate() {
        let mut sources = BTreeMap::<_, Vec<_>>::new();
        for (findings, group) in found.iter().zip(alike.values()) {
            sources.entry(&findings[at]).or_default().extend(group.iter().map(|it| &it.file));
        }
        for (line, (finding, files)) in sources.iter().enumerate() {
            let first = shortener.path(files[0]);
            let which = match (sources.len(), files.len(), finding) {
                (1, ..) => String::new(),
                (_, count, Ok(())) => format!(" for {count}"),
                (_, 1, _) => format!(" for {first}"),
                (_, count, _) => format!(" for {first} and {} more", count - 1),
            };
            let state = match finding {
                Ok(()) => format!("on{which}"),
                Err(why) => format!("off{which}: {why}"),
            };
            let label = if line == 0 { shortcut } else { "" };
            writeln!(out, "  {label:18}{}", words::printable(&state))?;
        }
    }
    Ok(())
}

/// The compiles of a database or manifest, or of the one in a folder.
fn compiles(path: &Path) -> Result<Vec<Entry>, Box<dyn Error>> {
    let file = match [DATABASE, MANIFEST].map(|name| path.join(name)) {
        _ if !path.is_dir() => path.to_owned(),
        usual => usual.into_iter().find(|file| file.exists()).ok_or_else(|| {
            let advice = "CMake writes one under -DCMAKE_EXPORT_COMPILE_COMMANDS=ON";
            format!("{} has no {MANIFEST} and no {DATABASE}; {advice}", path.display())
        })?,
    };
    let mut entries = if file.extension().is_some_and(|it| it == "ninja") {
        // ninja's tools work in the current folder, so they get a process of their own.
        let listing = tempfile::NamedTempFile::new()?;
        let mut ninja = std::process::Command::new(std::env::current_exe()?);
        ninja.args(["ninja", "-C"]).arg(file.with_file_name("")).arg("-f").arg(&file);
        if !ninja.args(["-t", "compdb", "-x"]).stdout(listing.reopen()?).status()?.success() {
            return Err(format!("cannot read {}", file.display()).into());
        }
        database::read(listing.path(), drop)?
    } else {
        database::read(&file, drop)?
    };
    entries.retain(|entry| entry.command.args.iter().any(|word| word == "-c"));
    Ok(entries)
}

/// What entries have in common if only the names of their files differ.
fn shape(Entry { command, file }: &Entry) -> impl Ord {
    let stem = bytes_of(file.file_stem().unwrap_or_default());
    let is_flag =
        |word: &&OsString| bytes_of(word).starts_with(b"-") || !bytes_of(word).contains_str(stem);
    let flags: Vec<_> = command.args.iter().filter(is_flag).collect();
    (&command.compiler, &command.cwd, file.parent(), file.extension(), flags)
}

fn findings(entry: &Entry, engine: &Engine, settings: &Settings) -> Findings {
    let executor = &engine.driver.executor;
    let plan = engine.plan(&entry.command).plans.into_iter().next();
    let job = match plan.as_ref().map(|plan| (plan.handed_over, plan.steps.first())) {
        Some((None, Some(step))) => &step.job,
        Some((Some(why), _)) => return SHORTCUTS.map(|_| Err(format!("it is handed over: {why}"))),
        _ => return SHORTCUTS.map(|_| Err("it has no job".into())),
    };
    let cache = unless_turned_off(settings.cache, "cache")
        .and_then(|()| CompilerRules.admit(job).map_err(|why| why.to_string()));
    let can_observe = settings.observe && executor.launcher.runner.can_observe(&job.program);
    let observed = (cache.is_ok() && can_observe).then_some(()).ok_or(NEEDS_OBSERVATION.to_owned());
    let rewrites =
        unless_turned_off(settings.rewrite != Rewriting::Never, "rewrite").and(observed.clone());
    let resumes = || {
        unless_turned_off(settings.warm, "warm")?;
        // The folders of the outputs need not be there yet.
        let outputs = job.outputs.iter().map(|it| File::Temp(it.name().into())).collect();
        let (job, rules) = (Job { outputs, ..job.clone() }, CompilerOpenings::under(settings));
        let openings =
            rules.has_route(&job).then(|| rules.openings(&job, SOURCE, &executor.launcher));
        openings.transpose()?.flatten().map(drop).ok_or_else(|| "this compiler has none".to_owned())
    };
    [
        cache,
        observed.and_then(|()| CompilerRules.tie_to_folder(job, false).map_or(Ok(()), Err)),
        rewrites.clone().and_then(|()| admit_split(&Flags::of(job))),
        rewrites.and_then(|()| resumes()),
    ]
}
