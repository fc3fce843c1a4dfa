//! The jobs that make a shared header, and the checks that decide whether it may be used.
//!
//! The includes are first preprocessed as if from a file beside the sources, so that clang itself
//! shows what they do there. They are then precompiled from a temporary, which is embedded so that
//! a later build can load the result, and must be seen to reach the same files. Users load it
//! unvalidated, since the cache has checked more than clang would.

use std::io;
use std::time::Duration;

use bstr::ByteSlice;
use foldhash::HashSet;

use super::compile::{Compile, DebugInfo, Files, Language, as_path, word};
use super::depfile;
use super::flags::Role;
use super::opening::Step;
use super::preprocessed::{INCLUDER, LAST_LINE, Preprocessed, unescape};
use super::scan::words;
use super::spelling::Spellings;
use super::{Refusal, cost};
use crate::job::{File, Job, Phase, Word};
use crate::scratch::Scratch;

/// How close the results are to those of plain compiles.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Fidelity {
    Exact,
    /// The same tokens, but other debug information or fewer warnings.
    Loose,
    /// Standard headers come first, before the users have defined these macros.
    Reordered(HashSet<Vec<u8>>),
}

/// How one source relates to the header that it uses.
#[derive(Clone, Debug)]
pub(super) enum User {
    /// It starts with these bytes, which the header stands for.
    Skipping(Vec<u8>),
    /// It defines these macros before it would have included all that is in the header.
    Defining(Vec<Vec<u8>>),
}

/// A precompiled header that is planned.
#[derive(Debug)]
pub(crate) struct SharedHeader<'a> {
    pub preprocess: Job,
    pub precompile: Job,
    /// How long the two jobs may take.
    pub estimates: [Duration; 2],
    /// Why it is made, in users' words.
    pub purpose: String,
    compile: Compile<'a>,
    fidelity: Fidelity,
    text: Vec<u8>,
}

/// What is known of a shared header that has passed its checks.
#[derive(Debug)]
pub(crate) struct Vetted {
    pub(super) spellings: Spellings,
    /// What a depfile lists for it.
    pub(super) dependencies: Vec<Vec<u8>>,
    /// Those of the macros of [`Fidelity::Reordered`] that its files mention.
    pub(super) mentioned: HashSet<Vec<u8>>,
}

/// Has `job` list in `list` the headers that it enters, as it spells them. Where just looking one
/// up can change its name in the debug information, those that it skips are listed too.
pub(super) fn list_includes(job: &mut Job, compile: &Compile, list: File) {
    job.writes("-header-include-file", list);
    if compile.renames_files() && compile.debug_info() != DebugInfo::None {
        job.args.push(word("-fshow-skipped-includes"));
    }
    if compile.depfile().is_none() {
        job.args.push(word("-sys-header-deps"));
    }
}

pub(super) fn read(scratch: &Scratch, job: &Job, file: &File) -> Result<Vec<u8>, Refusal> {
    scratch.locate(job, file).and_then(std::fs::read).map_err(|_| Refusal::Unreadable)
}

/// The names in the list that [`list_includes`] asked for, which is the job's last output.
pub(super) fn listed_includes(scratch: &Scratch, job: &Job) -> Result<Vec<Vec<u8>>, Refusal> {
    let list = read(scratch, job, &job.outputs[job.outputs.len() - 1])?;
    Ok(list.lines().collect::<HashSet<_>>().into_iter().map(unescape).collect())
}

/// The headers in the depfile of a job that makes a shared header.
fn dependencies(scratch: &Scratch, job: &Job) -> Result<Vec<Vec<u8>>, Refusal> {
    let rule = depfile::read(&read(scratch, job, &job.outputs[1])?).ok_or(Refusal::Depfile)?;
    Ok(rule.files.into_iter().skip(1).collect())
}

impl<'a> SharedHeader<'a> {
    pub(super) fn new(
        compile: &Compile<'a>,
        Step { text, is_local, .. }: Step,
        fidelity: Fidelity,
        parse: Duration,
        users: usize,
    ) -> Self {
        let job = |phase, action: &str, input: File, [output, depfile, list]: [&str; 3]| {
            let roles = [Role::Code, Role::Diagnostic, Role::Search, Role::Prelude];
            let mut job = compile.stand_in(phase, &roles);
            job.args.extend([action, "-MT", "opening"].map(word));
            job.args.extend(compile.language_words());
            job.writes("-o", compile.temp(output))
                .writes("-dependency-file", compile.temp(depfile));
            list_includes(&mut job, compile, compile.temp(list));
            job.inputs.push(input);
            job
        };
        let joined = |prefix: &[u8], job: &Job| Word::Private {
            prefix: as_path(prefix).into(),
            name: job.inputs[0].name().to_owned(),
        };
        let outputs = ["i", "i.d", "i.list"];
        let mut preprocess = job(Phase::Preprocess, "-E", compile.temp("h"), outputs);
        let includer = [compile.folder(), INCLUDER.as_bytes()].concat();
        let remap = joined(&[&includer, &b";"[..]].concat(), &preprocess);
        preprocess.args.extend([word("-remap-file"), remap, word(includer)]);

        let (input, outputs) = (compile.temp(&INCLUDER[1..]), ["pch", "pch.d", "pch.list"]);
        let mut precompile = job(Phase::Precompile, "-emit-pch", input, outputs);
        let embed = joined(b"-fmodules-embed-file=", &precompile);
        precompile.args.extend([embed, word("-fno-pch-timestamp"), Word::Input(0)]);
        if is_local {
            let folder = Some(compile.folder()).filter(|it| !it.is_empty()).unwrap_or(b".");
            precompile.args.splice(1..1, [word("-iquote"), word(folder)]);
        }
        let purpose = match (&fidelity, users) {
            (Fidelity::Reordered(_), _) => {
                precompile.args.push(word("-fpch-instantiate-templates"));
                format!("{users} files include the same standard headers")
            }
            (_, 1) => format!("only the body of {} keeps changing", compile.source.display()),
            _ => format!("{users} files open with the same includes"),
        };
        let estimates = [parse / 4, cost::price(parse) - parse / 4];
        Self {
            preprocess,
            precompile,
            estimates,
            purpose,
            compile: compile.clone(),
            fidelity,
            text,
        }
    }

    /// Whether its users' results are the very ones of plain compiles.
    pub fn is_exact(&self) -> bool {
        self.fidelity == Fidelity::Exact
    }

    /// Writes the inputs of the two jobs.
    pub fn write_inputs(&self, scratch: &Scratch) -> io::Result<()> {
        let write = |job: &Job, text| std::fs::write(scratch.locate(job, &job.inputs[0])?, text);
        write(&self.preprocess, [&self.text, LAST_LINE.as_bytes()].concat())?;
        write(&self.precompile, self.text.clone())
    }

    /// Judges the headers by what [`Self::preprocess`] has written.
    pub fn vet(&self, scratch: &Scratch) -> Result<Vetted, Refusal> {
        let job = &self.preprocess;
        let found = Preprocessed::read(&read(scratch, job, &job.outputs[0])?)?;
        let listed = listed_includes(scratch, job)?;
        let entered: HashSet<&[u8]> = found.files.iter().map(Vec::as_slice).collect();
        let skipped = listed.iter().map(Vec::as_slice).filter(|name| !entered.contains(name));
        let spellings = Spellings::new(job, skipped.chain(entered.iter().copied()))?;
        if self.is_exact() {
            self.check_exact(&found, &spellings)?;
        }
        let mut mentioned = HashSet::default();
        for name in entered {
            let text = read(scratch, job, &File::Named(as_path(name).to_owned()))?;
            check_macro_pragmas(&text)?;
            if let Fidelity::Reordered(macros) = &self.fidelity {
                mentioned
                    .extend(words(&text).filter(|it| macros.contains(*it)).map(<[u8]>::to_vec));
            }
        }
        Ok(Vetted { spellings, dependencies: dependencies(scratch, job)?, mentioned })
    }

    /// Checks that [`Self::precompile`] has reached the files that were vetted, and no others.
    pub fn confirm(&self, vetted: &Vetted, scratch: &Scratch) -> Result<(), Refusal> {
        let list = |job: &Job| read(scratch, job, &job.outputs[2]);
        let is_same = list(&self.preprocess)? == list(&self.precompile)?
            && dependencies(scratch, &self.precompile)? == vetted.dependencies;
        if is_same { Ok(()) } else { Err(Refusal::OtherFiles) }
    }

    fn check_exact(&self, found: &Preprocessed, spellings: &Spellings) -> Result<(), Refusal> {
        let compile = &self.compile;
        // A map would hide a changed name from the search of the object.
        let is_mapped = compile.language == Language::Cxx
            && compile.values("-fmacro-prefix-map=").next().is_some();
        if found.has_private_fields && compile.warns_of_private_fields() {
            Err(Refusal::PrivateFields)
        } else if (found.asks_for_file_names || is_mapped) && spellings.changed().next().is_some()
            || compile.depfile().is_some() && spellings.can_be_found_as_stored(compile)
            || compile.debug_info() != DebugInfo::None && !spellings.suit_debug_info(compile)
        {
            Err(Refusal::Spelling)
        } else {
            Ok(())
        }
    }
}

/// Looks in a header's text for the pragmas that the preprocessor keeps to itself, and that a
/// precompiled header forgets.
fn check_macro_pragmas(text: &[u8]) -> Result<(), Refusal> {
    let mut pushed = 0;
    for at in text.find_iter("_macro") {
        pushed +=
            i64::from(text[..at].ends_with(b"push")) - i64::from(text[..at].ends_with(b"pop"));
    }
    for at in text.find_iter("clang") {
        let rest = &text[at + "clang".len()..];
        let name = super::scan::first_word(rest.trim_ascii_start());
        if matches!(name, b"deprecated" | b"final" | b"restrict_expansion") {
            return Err(Refusal::Pragma(format!("clang {}", name.as_bstr())));
        }
    }
    if pushed == 0 { Ok(()) } else { Err(Refusal::OpenPragma) }
}
