//! The jobs that stand in for one plain compile: a front end, with or without a shared header,
//! and perhaps a backend of its own.

use bstr::ByteSlice;

use super::compile::{Compile, DebugInfo, Files, Language, as_path, bytes_of, word};
use super::cost::QUICK_C_SOURCE;
use super::depfile;
use super::flags::Role;
use super::opening::read_start;
use super::preprocessed::INCLUDER;
use super::shared::{SharedHeader, User, Vetted, list_includes, listed_includes, read};
use super::{Refusal, numbering};
use crate::job::{Job, Phase};
use crate::scratch::Scratch;

/// How one plain job is done instead.
#[derive(Debug)]
pub(crate) struct Chain<'a> {
    pub(crate) compile: Compile<'a>,
    /// The index of its shared header.
    pub(super) user: Option<(usize, User)>,
    /// The job from bitcode to the object, if that is a job of its own.
    pub backend: Option<Job>,
}

/// A shared header that is ready for use.
#[derive(Clone, Copy)]
pub(crate) struct Ready<'a> {
    pub header: &'a SharedHeader<'a>,
    pub vetted: &'a Vetted,
}

/// Whether there is enough to skip, and no sign that the split would have to be done over.
/// `is_wary` is for a job that has never run and has no others to share a warm compiler with.
pub(super) fn is_worth_splitting(compile: &Compile, is_wary: bool) -> bool {
    let source = || std::fs::read(compile.job.cwd.join(compile.source));
    let is_quick = |text: &[u8]| compile.language == Language::C && text.len() < QUICK_C_SOURCE;
    compile.optimises()
        && source().is_ok_and(|text| !(numbering::is_foreseen(&text) || is_wary && is_quick(&text)))
}

/// The job from bitcode to the object. Its key has no macro, search path or warning in it.
pub(super) fn backend(compile: &Compile) -> Job {
    let mut job = compile.stand_in(Phase::Backend, &[Role::Code]);
    job.args.extend(["-emit-obj", "-x", "ir"].map(word));
    job.reads(None, compile.temp("bc")).writes("-o", compile.job.outputs[0].clone());
    job
}

impl Chain<'_> {
    /// The index of the shared header that it is to use.
    pub fn header(&self) -> Option<usize> {
        self.user.as_ref().map(|(index, _)| *index)
    }

    /// Whether this source can use its header, now that the header's files are known.
    pub fn admits(&self, ready: Ready) -> Result<(), Refusal> {
        let source = self.compile.job.cwd.join(self.compile.source);
        if ready.vetted.spellings.name_of(&source).is_some() {
            return Err(Refusal::IncludesSource);
        }
        let Some((_, User::Defining(macros))) = &self.user else { return Ok(()) };
        match macros.iter().find(|name| ready.vetted.mentioned.contains(*name)) {
            Some(name) => Err(Refusal::Macro(name.to_str_lossy().into_owned())),
            None => Ok(()),
        }
    }

    /// The job that reads the source.
    pub fn front(&self, header: Option<&SharedHeader>, vetted: Option<&Vetted>) -> Job {
        let compile = &self.compile;
        // What comes before the source is in the header, and would otherwise happen twice.
        let roles = [Role::Code, Role::Diagnostic, Role::Search, Role::Own, Role::Prelude];
        let roles = &roles[..roles.len() - usize::from(header.is_some())];
        let (phase, action, output): (_, &[&str], _) = match &self.backend {
            // The order of uses steers the optimiser, and bitcode drops it unless asked.
            Some(backend) => {
                let action = &["-emit-llvm-bc", "-emit-llvm-uselists", "-disable-llvm-passes"];
                (Phase::Compile, action, &backend.inputs[0])
            }
            None => (compile.job.phase, &["-emit-obj"], &compile.job.outputs[0]),
        };
        let mut job = compile.stand_in(phase, roles);
        job.args.extend(action.iter().map(word).chain(compile.language_words()));
        job.reads(None, compile.job.inputs[0].clone()).writes("-o", output.clone());
        if let Some(depfile) = compile.depfile() {
            job.writes(
                "-dependency-file",
                header.map_or_else(|| depfile.clone(), |_| compile.temp("d")),
            );
        }
        if let Some(header) = header {
            job.reads(Some("-include-pch"), header.precompile.outputs[0].clone());
            job.args.push(word("-fno-validate-pch"));
            if let Some((_, User::Skipping(start))) = &self.user {
                job.args.push(word(format!("-preamble-bytes={},1", start.len())));
            }
            if let Some(vetted) = vetted.filter(|_| compile.debug_info() != DebugInfo::None) {
                job.args.extend(vetted.spellings.prefix_maps());
            }
            list_includes(&mut job, compile, compile.temp("list"));
        }
        job
    }

    /// Once the backend has left its object: checks that the split does not show in it.
    pub fn check_split(&self, scratch: &Scratch) -> Result<(), Refusal> {
        let Some(job) = &self.backend else { return Ok(()) };
        let (object, bitcode) =
            (read(scratch, job, &job.outputs[0])?, read(scratch, job, &job.inputs[0])?);
        let is_unaffected =
            numbering::is_unaffected(&object, &bitcode).ok_or(Refusal::Unreadable)?;
        if is_unaffected { Ok(()) } else { Err(Refusal::Numbering) }
    }

    /// Once `front` has used the header and the object is there: checks that nothing tells the
    /// result from a plain compile's, and writes the depfile.
    pub fn conclude(&self, front: &Job, ready: Ready, scratch: &Scratch) -> Result<(), Refusal> {
        let (compile, spellings) = (&self.compile, &ready.vetted.spellings);
        let job = compile.job;
        if let Some((_, User::Skipping(start))) = &self.user
            && !read_start(&job.cwd.join(compile.source)).is_some_and(|now| now.starts_with(start))
        {
            return Err(Refusal::Edited);
        }
        self.check_includes(&listed_includes(scratch, front)?, ready)?;
        if ready.header.is_exact()
            && compile.language == Language::Cxx
            && spellings.changed().next().is_some()
            && spellings.show_in(&read(scratch, job, &job.outputs[0])?)
        {
            return Err(Refusal::Spelling);
        }
        let Some(depfile) = compile.depfile() else { return Ok(()) };
        let rule = depfile::read(&read(scratch, front, &front.outputs[1])?);
        let mut rule = rule.ok_or(Refusal::Depfile)?;
        let is_precompiled =
            |name: &[u8]| name.ends_with_str(INCLUDER) || spellings.is_stored(name);
        depfile::replace_opening(
            &mut rule,
            bytes_of(compile.source),
            &ready.vetted.dependencies,
            is_precompiled,
        );
        let written =
            scratch.locate(job, depfile).and_then(|path| std::fs::write(path, rule.write()));
        written.map_err(|_| Refusal::Depfile)
    }

    /// Checks that the body does not reach a file of the header under a name that would show.
    fn check_includes(&self, names: &[Vec<u8>], ready: Ready) -> Result<(), Refusal> {
        let (cwd, spellings) = (&self.compile.job.cwd, &ready.vetted.spellings);
        let names_show = ready.header.is_exact() && self.compile.debug_info() != DebugInfo::None;
        for name in names {
            let path = cwd.join(as_path(name));
            // Entered again, it would have the name that is stored, as in its `__FILE__`.
            let differs = |known| known != name || spellings.stored(name) != *name;
            if ready.header.is_exact() && spellings.name_of(&path).is_some_and(differs) {
                return Err(Refusal::Spelling);
            }
        }
        let all = names.iter().map(Vec::as_slice).chain([bytes_of(self.compile.source)]);
        if names_show && spellings.maps_catch(all) { Err(Refusal::Spelling) } else { Ok(()) }
    }
}
