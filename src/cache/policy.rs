//! Which jobs are never stored, and which of a job's surroundings count as its inputs.

use std::ffi::OsStr;

use bstr::{BString, ByteSlice};

use super::facts::{Contents, Facts, FileFact, variable};
use super::files::{as_path, bytes_of};
use crate::model::job::{Job, Phase, Tool};
use crate::process::Unobserved;

/// Why a job that succeeded was not stored.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotStored {
    /// It formatted the date or the time.
    #[error("uses __TIME__, __DATE__ or __TIMESTAMP__")]
    Clock,
    /// Its inputs could not all be seen.
    #[error(transparent)]
    Unobserved(#[from] Unobserved),
    /// It needs observation, because of this flag or feature, and there was none.
    #[error("{0} cannot be cached without observation")]
    NeedsObservation(String),
    /// This file is both an input and an output.
    #[error("updates {0} in place")]
    InPlace(String),
    /// This input is missing, or is a device or a pipe.
    #[error("{0} is not a readable file")]
    Unreadable(String),
    /// This output is a device, a pipe or a link.
    #[error("writes to {0}, which is not a plain file")]
    OddOutput(String),
    /// The command names this output, but the tool left it as it was.
    #[error("does not write {0}")]
    Unwritten(String),
    /// This input changed under the job, or so shortly before it that its timestamp cannot tell.
    #[error("{0} changed while the job ran")]
    Changed(String),
    /// This flag asks for timings or statistics of the run.
    #[error("{0} measures the run")]
    Measures(String),
    /// This flag or target makes every output different.
    #[error("{0} embeds the time or a random number")]
    Unrepeatable(String),
    /// This flag gives the tool a cache of its own, which a hit would not fill.
    #[error("{0} keeps its own cache")]
    OwnCache(String),
    /// This flag makes the result depend on the processor, which no observer can see.
    #[error("{0} depends on this machine's processor")]
    Native(String),
    /// The result does not fit.
    #[error("the result is too large for the cache")]
    TooLarge,
    /// The cache is full, read-only or broken.
    #[error("the cache cannot be written: {0}")]
    Unwritable(std::io::ErrorKind),
}

impl From<std::io::Error> for NotStored {
    fn from(error: std::io::Error) -> Self {
        Self::Unwritable(error.kind())
    }
}

/// A path or word, for a message.
pub(super) fn shown(text: impl AsRef<OsStr>) -> String {
    let text = text.as_ref().to_string_lossy();
    text.strip_prefix("./").unwrap_or(&text).to_owned()
}

/// The first word that starts with one of `prefixes`.
pub(super) fn find_prefix<'a>(job: &'a Job, prefixes: &[&str]) -> Option<&'a OsStr> {
    job.texts().find(|text| prefixes.iter().any(|prefix| bytes_of(text).starts_with_str(prefix)))
}

pub(super) fn has_prefix(job: &Job, prefixes: &[&str]) -> bool {
    find_prefix(job, prefixes).is_some()
}

/// Refuses a job whose command line shows that no two runs of it are alike.
pub(super) fn admit(job: &Job) -> Result<(), NotStored> {
    const MEASURES: [&str; 11] = [
        "-ftime-report",
        "-ftime-trace",
        "-fmem-report",
        "-print-stats",
        "-stats-file",
        "-time-passes",
        "--time-trace",
        "--stats",
        "--statistics",
        "-print_statistics",
        "-fproc-stat-report",
    ];
    const UNREPEATABLE: [&str; 3] =
        ["--build-id=uuid", "-random_uuid", "-mincremental-linker-compatible"];
    const OWN_CACHE: [&str; 6] = [
        "-fmodules-cache-path",
        "--thinlto-cache-dir",
        "-plugin-opt=cache-dir",
        "--plugin-opt=cache-dir",
        "-cache_path_lto",
        "-flto-incremental",
    ];
    let is_native = |text: &&OsStr| {
        let text = bytes_of(text);
        !text.starts_with(b"-D") && text.starts_with(b"-") && text.contains_str("=native")
    };
    if let Some(flag) = job.texts().find(is_native) {
        return Err(NotStored::Native(shown(flag)));
    }
    if job.tool.is_driver() {
        return Ok(());
    }
    let refuse = |prefixes: &[&str], reason: fn(String) -> NotStored| {
        find_prefix(job, prefixes).map_or(Ok(()), |flag| Err(reason(shown(flag))))
    };
    refuse(&MEASURES, NotStored::Measures)?;
    refuse(&UNREPEATABLE, NotStored::Unrepeatable)?;
    refuse(&OWN_CACHE, NotStored::OwnCache)?;
    let is_coff = ["windows", "mingw", "cygwin", "uefi"].map(|os| job.triple.as_str().contains(os));
    if job.phase == Phase::Link && is_coff.contains(&true) {
        return Err(NotStored::Unrepeatable("a link for Windows".to_owned()));
    }
    // Without -quiet, gcc prints how long each pass took.
    if job.tool == Tool::Gcc && !job.has("-quiet") {
        return Err(NotStored::Measures("-Q".to_owned()));
    }
    match job.outputs.iter().find(|output| job.inputs.contains(output)) {
        Some(both) => Err(NotStored::InPlace(shown(both.name()))),
        None => Ok(()),
    }
}

/// Refuses a probe that got `=native` from a variable, a configuration or specs file, or the
/// defaults that the driver was built with and prints.
pub(super) fn admit_probe(job: &Job, facts: &Facts, printed: &[u8]) -> Result<(), NotStored> {
    let asks = |text: &[u8]| text.contains_str("=native");
    let in_variable =
        |name: &BString| variable(job, name).is_some_and(|value| asks(bytes_of(&value)));
    let in_file = |file: &FileFact| {
        let is_text =
            matches!(file.contents, Contents::Hashed { .. }) && file.stamp.size < 16 << 10;
        is_text && std::fs::read(job.cwd.join(as_path(&file.path))).is_ok_and(|text| asks(&text))
    };
    let in_defaults =
        printed.lines().any(|line| line.starts_with(b"Configured with") && asks(line));
    if in_defaults || facts.variables.keys().any(in_variable) || facts.files.iter().any(in_file) {
        return Err(NotStored::Native("=native".to_owned()));
    }
    Ok(())
}

/// A path that the kernel makes up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Special {
    Null,
    /// Tools consult it to size their threads and heaps or to name temporaries, not for results.
    Housekeeping,
    Other,
}

pub(super) fn special(path: &[u8]) -> Option<Special> {
    const HOUSEKEEPING: [&str; 11] = [
        "/proc/self/exe",
        "/proc/self/fd",
        "/proc/self/maps",
        "/proc/self/cgroup",
        "/proc/cpuinfo",
        "/proc/meminfo",
        "/proc/sys/vm/",
        "/sys/devices/system/",
        "/sys/fs/cgroup/",
        "/sys/kernel/mm/",
        "/dev/urandom",
    ];
    let under = |folders: &[&str]| folders.iter().any(|folder| path.starts_with_str(folder));
    if !under(&["/dev/", "/proc/", "/sys/"]) || under(&["/dev/shm/"]) {
        None
    } else if path == b"/dev/null" {
        Some(Special::Null)
    } else if under(&HOUSEKEEPING) {
        Some(Special::Housekeeping)
    } else {
        Some(Special::Other)
    }
}

/// Variables that differ from run to run and never reach a result.
pub(super) const IGNORED_VARIABLES: [&str; 2] = ["TMPDIR", "MAKEFLAGS"];
/// Variables that the dynamic loader reads, before anything can watch.
pub(super) const LOADER_VARIABLES: [&str; 3] = ["LD_LIBRARY_PATH", "LD_PRELOAD", "LD_AUDIT"];
/// Variables that only shape messages.
pub(super) const DISPLAY_VARIABLES: [&str; 9] = [
    "TERM",
    "COLORTERM",
    "COLUMNS",
    "LINES",
    "NO_COLOR",
    "GCC_COLORS",
    "GCC_URLS",
    "TERM_URLS",
    "GCC_EXTRA_DIAGNOSTIC_OUTPUT",
];
