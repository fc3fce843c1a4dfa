//! Runs just the preprocessor of a compile, to learn what the compile will work from.

use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;

use bstr::ByteSlice;

use crate::cache::{NotStored, Preview};
use crate::driver::flags::{Flags, Role, Trust};
use crate::driver::text::{markers, source};
use crate::model::job::{File, Job, Phase, Tool, Word};
use crate::model::paths::{bytes_of, shown};
use crate::process::is_script;
use crate::process::{Finished, Launcher, Start};

/// Variables that can reach a result without showing in the preprocessed text.
const VARIABLES: &str = "LANG LANGUAGE LC_ALL LC_CTYPE LC_MESSAGES LOCPATH SOURCE_DATE_EPOCH PWD \
    MACOSX_DEPLOYMENT_TARGET DYLD_LIBRARY_PATH DYLD_INSERT_LIBRARIES GCC_EXEC_PREFIX";
/// Variables that make gcc write a file.
const WRITING_VARIABLES: [&str; 2] = ["DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES"];

fn needs(what: impl AsRef<OsStr>) -> NotStored {
    NotStored::NeedsObservation(shown(what))
}

/// The job that only preprocesses what a job compiles, or `None` if there is nothing to preprocess.
pub(super) fn job(flags: &Flags, cx: &Launcher) -> Result<Option<Job>, NotStored> {
    const ACTIONS: [&str; 7] =
        ["-Eonly", "-emit-obj", "-S", "-emit-llvm-bc", "-emit-llvm", "-fsyntax-only", "-E"];
    // These would hide line markers, text or the warning about the clock.
    const HIDING: [&str; 5] = ["-o", "-P", "-dM", "-w", "-fdirectives-only"];
    let (job, is_gcc) = (flags.job, flags.job.tool == Tool::Gcc);
    if matches!(job.tool, Tool::ClangAs | Tool::Assembler) || flags.has("-fpreprocessed") {
        return Ok(None);
    } else if flags.value("-x") == Some(b"ir") {
        return Err(needs("an input that is not text"));
    }
    let is_dropped = |name| HIDING.contains(&name) || !is_gcc && ACTIONS.contains(&name);
    let kept =
        flags.iter().filter(|flag| !is_dropped(flag.name)).flat_map(|flag| flags.words(flag));
    let has_date = flags.has("-source-date-epoch")
        || is_gcc && cx.invocation.env.after(&job.env, "SOURCE_DATE_EPOCH").is_some();
    let added =
        [("-E", true), ("-dD", true), ("-Wdate-time", !has_date), ("-fpch-preprocess", is_gcc)];
    let added = added.into_iter().filter(|it| it.1).map(|it| Word::Text(it.0.into()));
    let temp = |_| File::Temp(format!("preview-{}", cx.scratch.next_serial()).into());
    let (args, outputs) =
        (kept.cloned().chain(added).collect(), job.outputs.iter().map(temp).collect());
    Ok(Some(Job { args, outputs, ..job.clone() }))
}

/// Runs such a job, and gives with its result what it wrote to each of its outputs.
pub(super) fn run(
    job: &Job,
    observe: bool,
    cx: &Launcher,
) -> Result<(Finished, Vec<Vec<u8>>), NotStored> {
    let rejected = || needs("a source that the preprocessor rejects");
    let start = Start { warm: job.tool == Tool::Clang, observe, piped: true };
    let finished = cx.run(job, start).map_err(|_| rejected())?;
    let take = |output| {
        let path = cx.scratch.locate(job, output).ok()?;
        fs::read(&path).inspect(|_| drop(fs::remove_file(&path))).ok()
    };
    let outputs = job.outputs.iter().map(|output| take(output).unwrap_or_default()).collect();
    if finished.printed.stderr.contains_str("date-time") {
        Err(NotStored::Clock)
    } else if !finished.spilled.is_empty() {
        Err(NotStored::TooLarge)
    } else if finished.status.success() {
        Ok((finished, outputs))
    } else {
        Err(rejected())
    }
}

/// The preprocessed source, with its definitions and includes where they stood.
pub(crate) fn includes(flags: &Flags, cx: &Launcher) -> Option<Vec<u8>> {
    let mut job = job(flags, cx).ok()??;
    job.args.push(Word::Text("-dI".into()));
    Some(run(&job, true, cx).ok()?.0.printed.stdout)
}

/// Refuses a job that may touch files which neither its words nor its preprocessor name.
fn admit(flags: &Flags, cx: &Launcher) -> Result<(), NotStored> {
    let job = flags.job;
    let is_set = |name: &&str| cx.invocation.env.after(&job.env, name).is_some();
    if job.phase == Phase::Precompile {
        Err(needs("a precompiled header or module"))
    } else if !matches!(job.tool, Tool::Clang | Tool::ClangAs | Tool::Gcc | Tool::Assembler) {
        Err(needs(job.program.file_name().unwrap_or_default()))
    } else if let Some(flag) = flags.first_below(Trust::SelfContained) {
        Err(needs(flag))
    } else if let Some(name) = WRITING_VARIABLES.into_iter().find(is_set) {
        Err(needs(name))
    } else if is_script(&job.cwd.join(&job.program)) {
        Err(needs("a script"))
    } else {
        Ok(())
    }
}

pub(super) fn preview(flags: &Flags, cx: &Launcher) -> Result<Preview, NotStored> {
    admit(flags, cx)?;
    let (text, by_products) = match (job(flags, cx)?, &flags.job.inputs[..]) {
        (Some(job), _) => {
            let (Finished { printed, .. }, mut outputs) = run(&job, false, cx)?;
            outputs.push(printed.stderr);
            (printed.stdout, outputs)
        }
        (None, [input]) => (fs::read(cx.scratch.locate(flags.job, input)?)?, Vec::new()),
        (None, _) => return Err(needs("a job without exactly one input")),
    };
    // gcc passes such directives on to the assembler, which is a job of its own.
    if flags.job.tool != Tool::Gcc && source::has_assembler_include(&text) {
        return Err(needs(".incbin or .include"));
    } else if text.contains_str("#pragma GCC pch_preprocess") {
        return Err(needs("a precompiled header or module"));
    }
    // Some flags name what the build writes, for use in a depfile or in debug information.
    let may_be_read = flags.iter().filter(|flag| {
        !matches!(flag.role, Role::Output | Role::Depfile | Role::Target | Role::OutputName)
            && flag.name != "-object-file-name="
    });
    let values = may_be_read
        .flat_map(|it| it.value.find_iter("=").map(|at| &it.value[at + 1..]).chain([it.value]));
    let paths =
        text.lines().filter_map(markers::marked_file).chain(values.map(Into::into)).collect();
    // gcc copies the driver's options into its objects for link-time optimisation.
    let options = (flags.has("-flto") || flags.has("-flto=")).then_some("COLLECT_GCC_OPTIONS");
    let variables = VARIABLES.split_ascii_whitespace().chain(options).collect();
    Ok(Preview { text, by_products, paths, code: code(flags.job), variables })
}

/// The tool, and the libraries beside it that hold most of clang.
fn code(job: &Job) -> Vec<PathBuf> {
    let program = job.cwd.join(&job.program);
    let folder = program.canonicalize().unwrap_or_default().with_file_name("../lib");
    let is_clang = matches!(job.tool, Tool::Clang | Tool::ClangAs);
    let entries = is_clang.then(|| fs::read_dir(folder)).into_iter().flatten().flatten().flatten();
    let is_part = |entry: &fs::DirEntry| {
        let name = entry.file_name();
        let name = bytes_of(&name);
        (name.starts_with(b"libLLVM") || name.starts_with(b"libclang-cpp"))
            && !name.ends_with(b".a")
    };
    let mut code: Vec<_> = entries.filter(is_part).map(|entry| entry.path()).collect();
    code.sort();
    code.push(program);
    code
}
