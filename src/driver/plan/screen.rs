//! What rules a command out before the compiler is asked about it.

use std::ffi::OsString;
use std::path::Path;

use bstr::ByteSlice;

use crate::driver::HandOver;
use crate::driver::parse::{Args, Opt};

/// Variables that make a driver log, measure or repeat its jobs.
const DRIVER_VARIABLES: [&str; 5] = [
    "CC_PRINT_OPTIONS",
    "CC_PRINT_PROC_STAT",
    "CC_LOG_DIAGNOSTICS",
    "FORCE_CLANG_DIAGNOSTICS_CRASH",
    "GCC_COMPARE_DEBUG",
];

/// Paths that mean something else in another process.
const OWN_STREAMS: [&str; 3] = ["/dev/stdin", "/dev/fd/", "/proc/self/fd/"];

pub fn environment() -> Result<(), HandOver> {
    let is_set = |name| std::env::var_os(name).is_some();
    if DRIVER_VARIABLES.into_iter().any(is_set) { Err(HandOver::DriverDoesWork) } else { Ok(()) }
}

pub fn words(words: &[OsString]) -> Result<(), HandOver> {
    for word in words.iter().map(|word| word.as_encoded_bytes()) {
        // A listing has a command on each line.
        if word.contains(&b'\n') {
            return Err(HandOver::UnreadableArguments);
        }
        if word.contains(&b'/') && OWN_STREAMS.iter().any(|path| word.contains_str(path)) {
            return Err(HandOver::InputIsAStream);
        }
    }
    Ok(())
}

pub fn args(args: &Args, cwd: &Path) -> Result<(), HandOver> {
    for arg in args.iter() {
        let value = args.value(arg);
        let is_stream = || cwd.join(value).metadata().is_ok_and(|it| !it.is_file() && !it.is_dir());
        match arg.id {
            Opt::Theirs(reason) => return Err(reason),
            Opt::Input if value == "-" || value != "/dev/null" && is_stream() => {
                return Err(HandOver::InputIsAStream);
            }
            _ => {}
        }
    }
    if args.has(Opt::Input) || args.has(Opt::LinkerInput) { Ok(()) } else { Err(HandOver::Query) }
}
