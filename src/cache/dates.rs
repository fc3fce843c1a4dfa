//! The few cases in which a file's modification time reaches a result, and so is a fact.

use std::io::{BufReader, Read};
use std::path::Path;

use foldhash::{HashMap, HashSet};
use rustix::fs::FileType;

use super::facts::{Contents, FileFact};
use super::files::{SECOND, compares_times, file_type};
use super::policy::has_prefix;
use crate::model::job::{Job, Phase, Tool};

/// Which files' modification times reach a job's result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dating {
    None,
    /// It loads a precompiled header or module, and compares its sources with their recorded times.
    Validated,
    /// It writes a precompiled header or module, which records the times of its sources.
    All,
}

pub(super) fn dating(job: &Job) -> Dating {
    const LOADS: [&str; 3] = ["-include-pch", "-fmodule-file", "-fprebuilt-module-path"];
    if job.tool != Tool::Clang {
        Dating::None
    } else if (job.phase == Phase::Precompile || has_prefix(job, &["-fmodule-output"]))
        && !job.has("-fno-pch-timestamp")
    {
        Dating::All
    } else if has_prefix(job, &LOADS) || job.has("pcm") {
        Dating::Validated
    } else {
        Dating::None
    }
}

/// `#pragma GCC dependency` warns if one file is newer than another, and either may be any file.
pub(super) fn date_for_pragma(files: &mut [FileFact]) {
    let is_source = |file: &FileFact| file_type(&file.stamp) == FileType::RegularFile;
    let has_pragma = |file: &FileFact| {
        is_source(file)
            && matches!(file.contents, Contents::Hashed { digest, .. } if compares_times(digest))
    };
    if files.iter().any(has_pragma) {
        files.iter_mut().for_each(|file| file.dated |= is_source(file));
    }
}

/// To gcc's `#pragma once`, two files are one if their contents and modification times are equal.
pub(super) fn date_twins(files: &mut [FileFact]) {
    let mut first = HashMap::default();
    for index in 0..files.len() {
        let Contents::Hashed { digest, .. } = files[index].contents else { continue };
        let twin = *first.entry(digest).or_insert(index);
        if files[twin].stamp.inode != files[index].stamp.inode && files[index].stamp.size > 0 {
            (files[twin].dated, files[index].dated) = (true, true);
        }
    }
}

/// Marks the inputs whose modification times a Mach-O file may hold in its debug map.
pub(super) fn date_debug_map(output: &Path, files: &mut [FileFact]) -> std::io::Result<()> {
    let seconds = |file: &FileFact| (file.stamp.modified / SECOND) as u32;
    let is_read = |file: &FileFact| matches!(file.contents, Contents::Hashed { .. });
    let mut unfound: HashSet<u32> =
        files.iter().filter(|file| is_read(file)).map(seconds).collect();
    let mut reader = BufReader::with_capacity(64 << 10, std::fs::File::open(output)?);
    let mut word = [0; 4];
    while reader.read_exact(&mut word).is_ok() {
        unfound.remove(&u32::from_le_bytes(word));
    }
    for file in files.iter_mut().filter(|file| is_read(file)) {
        file.dated |= !unfound.contains(&seconds(file));
    }
    Ok(())
}
