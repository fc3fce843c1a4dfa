//! Tells when a job that is not observed may touch files which its preprocessor does not name.

use std::ffi::OsStr;
use std::fs;
use std::io::Read;

use bstr::ByteSlice;

use super::facts::variable;
use super::files::bytes_of;
use super::policy::{NotStored, find_prefix, shown};
use crate::model::job::{Job, Phase, Tool};

/// Flags with which a compiler reads or writes files that its preprocessor does not name.
const COMPILER_UNSEEN: &[&str] = &[
    "-analyze",
    "-aux-info",
    "-coverage-notes-file",
    "-dependency-dot",
    "-diagnostic-log-file",
    "-fauto-profile",
    "-fbranch-probabilities",
    "-fcallgraph-info",
    "-fcompare-debug",
    "-fdeps-",
    "-fdiagnostics-add-output",
    "-fdiagnostics-format",
    "-fdiagnostics-set-output",
    "-fdump-",
    "-fimplicit-module-maps",
    "-fmodule-",
    "-fmodules",
    "-fopt-info",
    "-fpass-plugin",
    "-fplugin",
    "-fprebuilt-module-path",
    "-fprofile-arcs",
    "-fprofile-generate",
    "-fprofile-use",
    "-fsave-optimization-record",
    "-fstack-usage",
    "-ftest-coverage",
    "-fthin-link-bitcode",
    "-fthinlto-index",
    "-gen-decls",
    "-header-include-file",
    "-include-pch",
    "-index-store-path",
    "-ivfsoverlay",
    "-load",
    "-module-dependency-dir",
    "-opt-record-file",
    "-serialize-diagnostic-file",
    "-split-dwarf-output",
    "-stack-usage-file",
    "--symbol-graph-dir",
    "@",
];
/// The same for the system's assembler: listings, depfiles and response files.
const ASSEMBLER_UNSEEN: &[&str] = &["-a", "--MD", "-MD", "@"];
/// Variables that make gcc write a file.
const WRITING_VARIABLES: [&str; 3] =
    ["DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES", "GCC_COMPARE_DEBUG"];

pub(super) fn needs(what: impl AsRef<OsStr>) -> NotStored {
    NotStored::NeedsObservation(shown(what))
}

/// Refuses a job that may touch files which a survey would miss.
pub(super) fn admit(job: &Job) -> Result<(), NotStored> {
    let unseen = match job.tool {
        _ if job.phase == Phase::Precompile => return Err(needs("a precompiled header or module")),
        Tool::Clang | Tool::ClangAs | Tool::Gcc => COMPILER_UNSEEN,
        Tool::Assembler => ASSEMBLER_UNSEEN,
        _ => return Err(needs(job.program.file_name().unwrap_or_default())),
    };
    // LLVM's own options are without number; the driver adds only switches, which name no file.
    let llvm_options =
        job.args.windows(2).filter(|pair| pair[0].text().is_some_and(|t| t == "-mllvm"));
    let mut llvm_options = llvm_options.filter_map(|pair| pair[1].text());
    let names_file = |text: &&OsStr| {
        bytes_of(text).split_once_str("=").is_some_and(|(_, value)| {
            !value.iter().all(u8::is_ascii_digit) && value != b"true" && value != b"false"
        })
    };
    let is_gcc_dump = |text: &&OsStr| job.tool == Tool::Gcc && *text == "-da";
    let flag = find_prefix(job, unseen).or_else(|| llvm_options.find(names_file));
    if let Some(flag) = flag.or_else(|| job.texts().find(is_gcc_dump)) {
        return Err(needs(flag));
    }
    if let Some(name) =
        WRITING_VARIABLES.iter().find(|name| variable(job, name.as_bytes()).is_some())
    {
        return Err(needs(name));
    }
    let mut start = [0; 2];
    let read =
        fs::File::open(job.cwd.join(&job.program)).and_then(|mut f| f.read_exact(&mut start));
    if read.is_err() || start == *b"#!" { Err(needs("a script")) } else { Ok(()) }
}

/// Whether the assembler may be told to read a file, even by a directive that is made of pieces.
pub(super) fn includes_unseen(text: &[u8]) -> bool {
    let mut joined = Vec::with_capacity(text.len());
    for line in text.lines().filter(|line| !line.starts_with(b"# ")) {
        let kept =
            line.iter().filter(|byte| !matches!(byte, b' ' | b'\t' | b'"' | b'\\' | b'(' | b')'));
        joined.extend(kept.map(u8::to_ascii_lowercase));
    }
    joined.contains_str("incbin") || joined.contains_str(".include")
}
