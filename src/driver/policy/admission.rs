//! Jobs whose results are not stored, and the files that a result from a server may write.
//!
//! Observation decides what can be stored. The refusals here only spare users a hit that repeats
//! a measurement or a random number, or that leaves a tool's own cache unfilled.

use std::ffi::OsStr;
use std::ops::Range;
use std::path::Path;

use bstr::ByteSlice;
use object::{Object, ObjectSection};

use crate::cache::NotStored;
use crate::driver::archive::is_deterministic;
use crate::driver::flags::Flags;
use crate::model::job::{Job, Phase, Tool};
use crate::model::paths::{as_path, bytes_of, shown};

const MEASURES: &str = "measures the run";
const UNREPEATABLE: &str = "embeds the time or a random number";
const NATIVE: &str = "depends on this machine's processor";

/// Reasons, each with how the words that it goes for start.
const REFUSALS: [(&str, &str); 4] = [
    (
        MEASURES,
        "-ftime-report -ftime-trace -fmem-report -print-stats -stats-file -time-passes \
                --time-trace --stats -print_statistics --statistics -fproc-stat-report --perf",
    ),
    (
        UNREPEATABLE,
        "--build-id=uuid -random_uuid -mincremental-linker-compatible --shuffle-sections -shuffle-sections",
    ),
    ("is written after the linker has exited", "--separate-debug-file"),
    (
        "keeps its own cache",
        "-fmodules-cache-path --thinlto-cache-dir -plugin-opt=cache-dir \
                             --plugin-opt=cache-dir -cache_path_lto -flto-incremental",
    ),
];

fn refuse(what: impl AsRef<OsStr>, why: &str) -> Result<(), NotStored> {
    Err(NotStored::Refused(format!("{} {why}", shown(what))))
}

pub(super) fn admit(job: &Job) -> Result<(), NotStored> {
    let is_native = |word: &[u8]| {
        word.starts_with(b"-") && !word.starts_with(b"-D") && word.contains_str("=native")
    };
    if let Some(flag) = job.texts().find(|word| is_native(bytes_of(word))) {
        return refuse(flag, NATIVE);
    }
    if job.tool.is_driver() {
        return Ok(());
    }
    for (why, starts) in REFUSALS {
        for start in starts.split_ascii_whitespace() {
            job.texts()
                .find(|word| bytes_of(word).starts_with_str(start))
                .map_or(Ok(()), |it| refuse(it, why))?;
        }
    }
    let is_coff = ["windows", "mingw", "cygwin", "uefi"].map(|os| job.triple.as_str().contains(os));
    let is_repro =
        |word: &OsStr| ["-Brepro", "/Brepro"].iter().any(|it| word.eq_ignore_ascii_case(it));
    if job.phase == Phase::Link && is_coff.contains(&true) && !job.texts().any(is_repro) {
        return refuse("a link for Windows without /Brepro", UNREPEATABLE);
    }
    // Without -quiet, gcc prints how long each pass took.
    if job.tool == Tool::Gcc && !job.texts().any(|word| word == "-quiet") {
        return refuse("-Q", MEASURES);
    }
    // Once it is there, the search for that library ends at the link's own output.
    let is_sought = |output: &&Path| {
        let name = bytes_of(output.file_name().unwrap_or_default());
        let stem = bytes_of(output.file_stem().unwrap_or_default()).strip_prefix(b"lib");
        let mut sought = job.texts().filter_map(|word| bytes_of(word).strip_prefix(b"-l"));
        sought.any(|it| Some(it) == stem || it.strip_prefix(b":") == Some(name))
    };
    if let Some(output) = job.named_outputs().filter(|_| job.tool == Tool::Linker).find(is_sought) {
        return Err(NotStored::InPlace(shown(output)));
    }
    let both = job.outputs.iter().find(|output| job.inputs.contains(output));
    both.map_or(Ok(()), |both| Err(NotStored::InPlace(shown(both.name()))))
}

/// Whether `ar` writes times, owners and modes depends on how it was built, so each archive is asked.
pub(super) fn admit_outputs(job: &Job) -> Result<(), NotStored> {
    for name in job.named_outputs().filter(|_| job.tool == Tool::Archiver) {
        if !is_deterministic(&std::fs::read(job.cwd.join(name))?) {
            return refuse(name, "holds the times of its members");
        }
    }
    Ok(())
}

/// The lines in which one of gcc's compiled modules says when it was made. They are in a section that
/// no importer reads.
pub(super) fn module_times(module: &[u8]) -> Option<Range<usize>> {
    let file = object::File::parse(module).ok()?;
    let readme = file.section_by_name(".gnu.c++.README")?;
    let (text, offset) = (readme.data().ok()?, readme.file_range()?.0 as usize);
    let start = text.find("\0buildtime: ")?;
    let local = start + text[start..].find("\0localtime: ")? + 1;
    Some(offset + start..offset + local + text[local..].find_byte(0)?)
}

/// Refuses a probe that got `=native` from a variable, a response, configuration or specs file, or
/// the defaults that the driver was built with and prints. No observer can see `cpuid`.
pub(super) fn admit_probe(
    read: &mut dyn Iterator<Item = Vec<u8>>,
    printed: &[u8],
) -> Result<(), NotStored> {
    let defaults = printed.lines().filter(|line| line.starts_with(b"Configured with"));
    let asks = |mut text: Vec<u8>| {
        text.retain(|byte| !b"\"'\\\r\n".contains(byte));
        text.contains_str("=native")
    };
    if read.chain(defaults.map(<[u8]>::to_vec)).any(asks) {
        refuse("=native", NATIVE)
    } else {
        Ok(())
    }
}

/// Sources lie beside outputs too, and under the same stem, so the place alone is not enough.
pub(super) fn is_side_output(flags: &Flags, name: &[u8]) -> bool {
    /// Split debug info, coverage, stack usage, call graphs, diagnostics, remarks and link maps.
    const ENDINGS: [&str; 8] =
        [".dwo", ".gcno", ".gcda", ".su", ".ci", ".dia", ".opt.yaml", ".map"];
    let (job, path) = (flags.job, flags.job.cwd.join(as_path(name)));
    let is_spelt = |word| {
        let rest = bytes_of(word).strip_suffix(name);
        rest.is_some_and(|rest| rest.is_empty() || rest.ends_with(b"="))
    };
    let is_beside = |output: &Path| {
        let output = job.cwd.join(output);
        let stem = bytes_of(output.file_stem().unwrap_or_default());
        let rest = bytes_of(path.file_name().unwrap_or_default()).strip_prefix(stem);
        path.parent() == output.parent() && rest.is_some_and(|rest| rest.starts_with(b"."))
    };
    // gcc's compiler writes its assembly to a temporary, and is told separately where the rest goes.
    let base = flags
        .value("-dumpbase")
        .map(|base| [flags.value("-dumpdir").unwrap_or(b""), base].concat());
    ENDINGS.iter().any(|ending| name.ends_with_str(ending))
        && job.inputs.iter().all(|input| job.cwd.join(input.name()) != path)
        && (job.texts().any(is_spelt)
            || job.named_outputs().chain(base.as_deref().map(as_path)).any(is_beside))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::job::{File, Triple, Word};

    #[test]
    fn only_side_files_beside_an_output_or_named_by_a_word_are_allowed() {
        let job = Job {
            args: vec![Word::Text("-coverage-notes-file=/n/b.gcno".into())],
            inputs: vec![File::Named("o/a.c".into())],
            outputs: vec![File::Named("o/a.o".into())],
            ..Job::new(
                Phase::Assemble,
                Triple::new(""),
                Tool::Clang,
                "cc".into(),
                Path::new("/p").into(),
            )
        };
        let side = |path: &str| is_side_output(&Flags::of(&job), path.as_bytes());
        for good in ["o/a.dwo", "/p/o/a.su", "/n/b.gcno"] {
            assert!(side(good), "{good}");
        }
        for bad in ["o/a.c", "o/a.h", "o/ab.su", "a.su", "o/../a.su", "o/a.x/../../a.su", "b.gcno"]
        {
            assert!(!side(bad), "{bad}");
        }
    }
}
