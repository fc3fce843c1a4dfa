//! The jobs that stand in for one plain compile: a front end and a backend.

use super::compile::{Compile, Files, Language, word};
use super::flags::Role;
use super::{Refusal, numbering};
use crate::model::job::{Job, Phase};
use crate::process::Scratch;

/// A C source of fewer bytes compiles so quickly that a second process is a noticeable part of it.
const QUICK_C_SOURCE: usize = 16 << 10;

/// How one plain job is done instead.
#[derive(Debug)]
pub(crate) struct Chain<'a> {
    pub plain: &'a Job,
    pub front: Job,
    /// The job from bitcode to the object. Its key has no macro, search path or warning in it.
    pub backend: Job,
}

impl<'a> Chain<'a> {
    /// `is_wary` is for a job that has never run and has no others to share a warm compiler with.
    pub fn of(plain: &'a Job, is_wary: bool) -> Option<Self> {
        let compile = Compile::of(plain).filter(Compile::optimises)?;
        let text = std::fs::read(plain.cwd.join(compile.source)).ok()?;
        let is_quick = compile.language == Language::C && text.len() < QUICK_C_SOURCE;
        if numbering::is_foreseen(&text) || is_wary && is_quick {
            return None;
        }
        let roles = [Role::Code, Role::Diagnostic, Role::Search, Role::Own, Role::Prelude];
        let mut front = compile.stand_in(Phase::Compile, &roles);
        // The order of uses steers the optimiser, and bitcode drops it unless asked.
        let action = ["-emit-llvm-bc", "-emit-llvm-uselists", "-disable-llvm-passes"];
        front.args.extend(action.iter().map(word).chain(compile.language_words()));
        front.reads(None, plain.inputs[0].clone()).writes("-o", compile.temp("bc"));
        if let Some(depfile) = compile.depfile() {
            front.writes("-dependency-file", depfile.clone());
        }
        let mut backend = compile.stand_in(Phase::Backend, &[Role::Code]);
        backend.args.extend(["-emit-obj", "-x", "ir"].map(word));
        backend.reads(None, compile.temp("bc")).writes("-o", plain.outputs[0].clone());
        Some(Self { plain, front, backend })
    }

    /// Once the backend has left its object: checks that the split does not show in it.
    pub fn check_split(&self, scratch: &Scratch) -> Result<(), Refusal> {
        let job = &self.backend;
        let read = |file| scratch.locate(job, file).and_then(std::fs::read).ok();
        let files = read(&job.outputs[0]).zip(read(&job.inputs[0]));
        let verdict = files.and_then(|(object, ir)| numbering::is_unaffected(&object, &ir));
        if verdict.ok_or(Refusal::Unreadable)? { Ok(()) } else { Err(Refusal::Numbering) }
    }
}
