//! The waits that make a parallel run leave the files that a serial one would.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::Step;
use crate::model::job::{Job, Phase, Tool};

/// Options that name a file written on the side, joined to them or in the next word.
const SIDE_FILES: [&str; 13] = [
    "-aux-info",
    "-coverage-notes-file",
    "-diagnostic-log-file",
    "-fdump-go-spec",
    "-fmodule-output",
    "-ftime-trace",
    "-header-include-file",
    "-map",
    "-opt-record-file",
    "-split-dwarf-output",
    "-stack-usage-file",
    "-stats-file",
    "--MD",
];

/// Options that may end in `=FILE`, in many spellings.
const SIDE_FILE_FAMILIES: [&str; 4] = ["-fopt-info", "-fdump-", "-a", "-Map"];

#[derive(Default)]
struct Uses {
    writer: Option<usize>,
    readers: Vec<usize>,
}

/// Fills in [`Step::after`].
pub(super) fn keep_serial_results(steps: &mut [Step]) {
    if steps.len() == 1 {
        return;
    }
    let mut files: HashMap<PathBuf, Uses> = HashMap::new();
    let mut stems: HashMap<PathBuf, Vec<usize>> = HashMap::new();
    let mut provider = None;
    for index in 0..steps.len() {
        let Step { job, origin, twins, .. } = &steps[index];
        let mut after: Vec<_> = provider.into_iter().collect();
        for input in job.inputs.iter().filter(|file| !file.is_temp()) {
            let uses = files.entry(job.cwd.join(input.name())).or_default();
            after.extend(uses.writer);
            uses.readers.push(index);
        }
        let named = job.outputs.iter().filter(|file| !file.is_temp()).map(|file| file.name());
        for output in named.chain(side_files(job)) {
            let uses = files.entry(job.cwd.join(output)).or_default();
            after.extend(uses.writer.replace(index).into_iter().chain(uses.readers.drain(..)));
            // It must not leave a file if the compiler would never have got to it.
            after.extend(twins);
        }
        // Files that no option names take their name from the source's, without its folder.
        if job.phase < Phase::Link {
            let namesakes = stems.entry(origin.file_stem().unwrap_or_default().into()).or_default();
            after.extend(namesakes.iter().rev().take(8).filter(|it| steps[**it].origin != *origin));
            namesakes.push(index);
        }
        // Any later file may use a precompiled header or a module without naming it.
        let module = |word: &OsStr| {
            word == "-fmodules-ts" || word.as_bytes().starts_with(b"-fmodule-output")
        };
        if job.phase == Phase::Precompile || job.texts().any(module) {
            after.extend(provider.unwrap_or(0)..index);
            provider = Some(index);
        }
        after.sort_unstable();
        after.dedup();
        after.retain(|earlier| *earlier != index && !steps[index].needs.contains(earlier));
        steps[index].after = after;
    }
}

fn side_files(job: &Job) -> Vec<&Path> {
    let words: Vec<_> = job.texts().map(OsStrExt::as_bytes).collect();
    let is_in = |list: &[&str], word: &[u8]| list.iter().any(|option| option.as_bytes() == word);
    let file = |(at, word): (usize, &&'_ [u8])| match word.split_once_str("=") {
        Some((option, _)) if option == b"-analyzer-output" => None,
        Some((option, _))
            if is_in(&SIDE_FILES, option)
                || SIDE_FILE_FAMILIES.iter().any(|start| option.starts_with(start.as_bytes())) =>
        {
            Some((at, option.len() + 1))
        }
        // Older versions take this one's file from the output's name.
        None if *word == b"-ftime-trace" && job.tool == Tool::Clang => None,
        None if is_in(&SIDE_FILES, word) && at + 1 < words.len() => Some((at + 1, 0)),
        _ => None,
    };
    let places = words.iter().enumerate().filter_map(file);
    places.map(|(at, from)| Path::new(OsStr::from_bytes(&words[at][from..]))).collect()
}
