//! gcc's own precompiled header as the image of an opening. It is a copy of the part of gcc's memory
//! that is garbage-collected, so the work here is to refuse whatever depends on the other part.
//! No list of what is allowed can do that, which is why this route needs `--share-headers`.
//!
//! Both runs take the job's own words, and read a substitute under the source's name: first the
//! opening, and then an `#include` of the image with the rest of the source on its own lines.

mod depfile;
mod messages;
mod pragmas;
mod resume;
mod save;
mod scan;

use std::fs;
use std::path::PathBuf;

use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};

pub(super) use self::resume::resume;
pub(super) use self::save::save;
use self::scan::OpeningScan;
use super::opening::{Temporaries, run, temporary};
use crate::driver::flags::{Flags, Trust};
use crate::driver::text::gcc_rule::GccRule;
use crate::model::job::{File, Job, Word};
use crate::model::paths::bytes_of;
use crate::process::{Access, Finished, Launcher, Observation, Stamp, Substitute};

/// g++ preprocesses all of a source before it parses any, so its headers have declared nothing yet.
const ASKS_FOR_BUILTIN: &str = "__has_builtin may be asked of a function that a header declares";

/// What is kept beside an image.
#[derive(Serialize, Deserialize)]
struct Details {
    /// The source under whose name it was saved.
    source: BString,
    /// All else that was read.
    files: Vec<ReadFile>,
    /// The files in the depfile.
    listed: Vec<BString>,
    scan: OpeningScan,
}

#[derive(Serialize, Deserialize)]
struct ReadFile {
    path: BString,
    stamp: Stamp,
}

/// A file that the rest of a source reads, or the source itself.
struct Text {
    path: BString,
    bytes: Vec<u8>,
}

fn source_name<'a>(flags: &Flags<'a>) -> &'a [u8] {
    bytes_of(flags.job.inputs[0].name())
}

pub(super) fn is_cxx(flags: &Flags) -> bool {
    flags.job.program.ends_with("cc1plus")
}

/// gcc's major version, which names the folder of its programs.
fn release(flags: &Flags) -> Option<u32> {
    flags.job.program.parent()?.file_name()?.to_str()?.split('.').next()?.parse().ok()
}

fn has_debug_info(flags: &Flags) -> bool {
    let last =
        flags.iter().rfind(|flag| ["-g", "-ggdb", "-gdwarf", "-gdwarf-"].contains(&flag.name));
    last.is_some_and(|flag| flag.value != b"0")
}

fn is_c23(flags: &Flags) -> bool {
    let is_older =
        |it: &[u8]| ["89", "90", "99", "11", "17", "18"].iter().any(|year| it.ends_with_str(year));
    match flags.value("-std=") {
        Some(standard) => release(flags) >= Some(14) && !is_older(standard),
        None => release(flags) >= Some(15) && !flags.has("-ansi"),
    }
}

/// Whether the job's gcc and its target are among those that the tests run, or a release between.
pub(super) fn is_tested(flags: &Flags) -> bool {
    let triple = &flags.job.triple;
    ["x86_64", "aarch64"].contains(&triple.arch())
        && triple.as_str().contains("-linux")
        && matches!(release(flags), Some(12..=16))
}

/// Whether gcc is known to give the same bytes from an image under these flags.
pub(super) fn admit(flags: &Flags) -> Result<(), String> {
    if let Some(word) = flags.first_below(Trust::Splittable) {
        return Err(format!("{} is not known to be safe", word.display()));
    }
    let optimises =
        flags.value("-O").is_some_and(|level| level != b"0") || flags.has("-fvar-tracking");
    if !is_tested(flags) {
        Err("this release or target of gcc has not been tested".into())
    } else if !is_cxx(flags) && !flags.job.program.ends_with("cc1") {
        Err("gcc's images are only for C and C++".into())
    } else if !is_cxx(flags) && optimises && is_c23(flags) {
        Err("gcc would forget which of a header's structures C23 lets a source define again".into())
    } else if is_cxx(flags) && optimises && has_debug_info(flags) {
        Err(resume::TRACKS_VARIABLES.into())
    } else {
        Ok(())
    }
}

/// An observed run of gcc into temporaries, which go with this value unless they are taken.
struct Run {
    job: Job,
    finished: Finished,
    outputs: Temporaries,
}

impl Run {
    /// Runs the job with these `args`, on `text` in the place of its source.
    fn of(flags: &Flags, args: Vec<Word>, text: &[u8], cx: &Launcher) -> Result<Self, String> {
        let name = flags.job.inputs[0].name();
        let substitute = Substitute::new(name, text, 0).map_err(|error| error.to_string())?;
        let made = flags.job.outputs.iter().map(|_| temporary("out", cx));
        let (outputs, paths): (Vec<File>, _) = made.collect::<Result<_, _>>()?;
        let env = [&flags.job.env[..], std::slice::from_ref(&substitute.change)].concat();
        let (job, outputs) = (Job { args, env, outputs, ..flags.job.clone() }, Temporaries(paths));
        let mut finished = run(&job, true, cx)?;
        // gcc opens the real source as well, for the lines that it shows or measures and for a checksum.
        let observed = finished.observed.as_mut().map_err(|why| why.to_string())?;
        observed.paths.retain(|(path, access)| path != name || !matches!(access, Access::Read(_)));
        Ok(Self { job, finished, outputs })
    }

    fn observed(&self) -> &Observation {
        self.finished.observed.as_ref().expect("a run has been observed")
    }

    /// The files that it read, but for temporaries.
    fn files(&self, cx: &Launcher) -> impl Iterator<Item = ReadFile> {
        let is_temporary =
            |path: &PathBuf| cx.scratch.existing().is_some_and(|it| path.starts_with(it));
        self.observed().paths.iter().filter_map(move |(path, access)| match access {
            Access::Read(stamp) if !is_temporary(path) => {
                Some(ReadFile { path: bytes_of(path).into(), stamp: *stamp })
            }
            _ => None,
        })
    }

    fn main_output(&self) -> Result<Vec<u8>, String> {
        fs::read(&self.outputs.0[0]).map_err(|error| error.to_string())
    }

    /// Its depfile, if the job has one.
    fn rule(&self, flags: &Flags) -> Result<Option<GccRule>, String> {
        let read = |path| {
            let rule = GccRule::read(&fs::read(path).ok()?, flags.has("-MP"))?;
            let first = rule.files.first()?;
            source_name(flags).ends_with_str(first).then_some(rule)
        };
        let rule = self.outputs.0.get(1).map(|path| read(path).ok_or("its depfile cannot be read"));
        Ok(rule.transpose()?)
    }
}

/// The job's words, and then `more`.
fn args_with(flags: &Flags, more: &[&str]) -> Vec<Word> {
    flags.job.args.iter().cloned().chain(more.iter().map(|it| Word::Text(it.into()))).collect()
}
