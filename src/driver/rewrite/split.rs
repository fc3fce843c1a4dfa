//! Early cutoff: a compile becomes a front end and a backend, which an unchanged IR finds cached.

use super::bitcode::Module;
use super::numbering;
use crate::driver::flags::{Flags, Role, Trust};
use crate::driver::text::{diagnostics, source};
use crate::execute::{JobResult, Position, Shortcut, Verdict};
use crate::model::job::{File, Job, Phase, Tool, Word};
use crate::model::outcome::Outcome;
use crate::model::paths::bytes_of;
use crate::model::{Caching, Sharing};
use crate::process::Launcher;

/// A C source of fewer bytes compiles so quickly that a second process is a noticeable part of it.
const QUICK_C_SOURCE: usize = 16 << 10;
/// The extension of what a front end writes.
const BITCODE: &str = "bitcode";

struct Split {
    /// The front end and the backend.
    jobs: [Job; 2],
    outputs: Vec<File>,
}

/// Whether a compile may be split under its flags, and has an optimiser to skip.
pub(crate) fn admit(flags: &Flags) -> Result<(), String> {
    if flags.job.tool != Tool::Clang {
        Err("it is for clang only".into())
    } else if !super::is_tested_clang(flags) && !is_tested_gpu(flags) {
        Err("it is not proven for this release or target".into())
    } else if flags.value("-O").is_none_or(|level| level == b"0") {
        Err("without -O1 or above, there is little to skip".into())
    } else if let Some(flag) = flags.first_below(Trust::Splittable) {
        Err(format!("{} is not known to be safe", flag.display()))
    } else if !flags.has("-emit-obj") {
        Err("it makes no object".into())
    } else {
        Ok(())
    }
}

/// NVIDIA's GPUs are not among these. From bitcode, clang gives their assembly other comments, and
/// does not fuse arithmetic by CUDA's rules.
fn is_tested_gpu(flags: &Flags) -> bool {
    flags.job.triple.as_str().starts_with("amdgcn-amd-amdhsa:")
        && matches!(flags.clang_release(), Some(19..=22))
}

/// The split of `job`, if that is safe and there is enough to skip. `is_wary` is for a job that has
/// never run and has no others to share a warm compiler with.
pub(super) fn shortcut(
    job: &Job,
    is_wary: bool,
    position: Position,
    cx: &Launcher,
) -> Option<Box<dyn Shortcut>> {
    let ([File::Named(path)], Tool::Clang) = (&job.inputs[..], job.tool) else { return None };
    let flags = Flags::of(job);
    if admit(&flags).is_err() || !super::has_plain_outputs(&flags) {
        return None;
    }
    let text = std::fs::read(job.cwd.join(path)).ok()?;
    let is_quick = flags.value("-x")? == b"c" && text.len() < QUICK_C_SOURCE;
    // With two, the split would have to be done over: see `numbering`.
    if source::constant_printfs(&text) > 1 || is_wary && is_quick {
        return None;
    }

    // A name that is the same from build to build gives the backend a history.
    let (stem, Position { command, step }) = (path.file_stem()?.to_string_lossy(), position);
    let temp = |ending| File::Temp(format!("{stem:.48}-{command}-{step}.{ending}").into());
    let texts =
        |words: &[&str]| words.iter().map(|word| Word::Text(word.into())).collect::<Vec<_>>();
    let words = |keep: fn(Role) -> bool| {
        let kept = flags.iter().filter(|flag| keep(flag.role) && flag.name != "-emit-obj");
        kept.flat_map(|flag| flags.words(flag)).cloned().collect::<Vec<_>>()
    };
    // The order of uses steers the optimiser, and bitcode drops it unless asked.
    let to_bitcode = texts(&["-emit-llvm-bc", "-emit-llvm-uselists", "-disable-llvm-passes"]);
    let depfile = job.outputs.get(1).map(|_| temp("rule"));
    let mut front = Job {
        phase: Phase::Compile,
        args: [words(|_| true), to_bitcode].concat(),
        outputs: [temp(BITCODE)].into_iter().chain(depfile.clone()).collect(),
        ..job.clone()
    };
    // Its key has no macro, search path or warning in it. Without the last it also hides nothing.
    let code = words(|role| {
        matches!(role, Role::Code | Role::DebugFolder | Role::Map { debug_info: true, .. })
    });
    let files = vec![Word::Output(0), Word::Input(0)];
    let mut backend = Job {
        phase: Phase::Backend,
        args: [code, texts(&["-emit-obj", "-x", "ir", "-o"]), files].concat(),
        inputs: vec![temp(BITCODE)],
        outputs: vec![temp("object")],
        ..job.clone()
    };
    for job in [&mut front, &mut backend] {
        crate::driver::policy::assign(job, &cx.invocation);
        (job.cache.sharing, job.cache.is_output_opaque) = (Sharing::Local, false);
    }
    // The source is what has changed, so the front end is never worth an entry of its own.
    (front.cache.caching, backend.cache.reduces_input) = (Caching::Facts, true);
    let outputs = [temp("object")].into_iter().chain(depfile).collect();
    Some(Box::new(Split { jobs: [front, backend], outputs }))
}

/// Whether `job` is the first half of a split, whose bitcode only a backend reads.
pub(super) fn is_front_end(job: &Job) -> bool {
    matches!(&job.outputs[..], [File::Temp(name), ..] if name.extension() == Some(BITCODE.as_ref()))
}

impl Shortcut for Split {
    fn jobs(&self) -> &[Job] {
        &self.jobs
    }

    fn outputs(&self) -> &[File] {
        &self.outputs
    }

    fn judge(&self, results: &[JobResult], cx: &Launcher) -> Verdict {
        let [front, backend] = &self.jobs;
        let trouble = |job: &Job| {
            Verdict::Refuse(format!("its {} job printed something or failed", job.action.name()))
        };
        let (said, source) = (&results[0].printed.stderr, bytes_of(front.inputs[0].name()));
        if results[0].outcome == Outcome::Failed {
            // After an error in the source, clang writes no bitcode and runs no backend.
            let is_fault = |status: &_| diagnostics::is_sources_fault(*status, said, source);
            let is_the_sources = results[0].status.as_ref().is_ok_and(is_fault);
            return if is_the_sources { Verdict::Fail } else { trouble(front) };
        }
        if results.get(1).is_none_or(|it| it.outcome == Outcome::Failed || !it.printed.is_empty()) {
            return trouble(backend);
        }
        let read =
            |file| cx.scratch.locate(backend, file).and_then(std::fs::read).unwrap_or_default();
        let (object, bitcode) = (read(&backend.outputs[0]), read(&backend.inputs[0]));
        let Some(module) = Module::read(&bitcode) else { return trouble(front) };
        // Writing bitcode parses file-scope assembly, and knows less then than the backend does.
        if module.has_assembly && diagnostics::read(said, source).any(|it| !it.is_in_source) {
            trouble(front)
        } else if numbering::is_unaffected(&object, &module.globals()) == Some(true) {
            Verdict::Accept
        } else {
            Verdict::Refuse("the optimiser would number its own symbols otherwise".into())
        }
    }
}
