//! What rules a command out before the compiler is asked about it.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;

use crate::driver::HandOver;
use crate::driver::parse::{Args, Opt};
use crate::model::Invocation;

/// How the variables start that make a driver edit, log, measure or repeat its jobs, or make each
/// of its tools append to one file.
const DRIVER_VARIABLES: [&str; 9] = [
    "AS_SECURE_LOG_FILE",
    "CCC_OVERRIDE_OPTIONS",
    "CC_LOG_",
    "CC_PRINT_",
    "DEPENDENCIES_OUTPUT",
    "FORCE_CLANG_DIAGNOSTICS_CRASH",
    "GCC_COMPARE_DEBUG",
    "LD_DEBUG",
    "SUNPRO_DEPENDENCIES",
];

/// Variables that load libraries into the driver.
const PRELOAD_VARIABLES: [&str; 3] = ["LD_PRELOAD", "LD_AUDIT", "DYLD_INSERT_LIBRARIES"];

/// The libraries that are known to leave alone which programs a process starts, and with what.
const PASSIVE_LIBRARIES: [&str; 6] =
    ["libeatmydata", "libfakeroot", "libjemalloc", "libmimalloc", "libstdbuf", "libtcmalloc"];

/// Paths that mean something else in another process.
const OWN_STREAMS: [&str; 3] = ["/dev/stdin", "/dev/fd/", "/proc/self/fd/"];

pub fn surroundings(invocation: &Invocation) -> Result<(), HandOver> {
    if invocation.is_deprived {
        return Err(HandOver::OddSurroundings);
    }
    invocation.env.iter().try_for_each(|(name, value)| variable(name.as_bytes(), value.as_bytes()))
}

fn variable(name: &[u8], value: &[u8]) -> Result<(), HandOver> {
    if DRIVER_VARIABLES.iter().any(|start| name.starts_with_str(start)) {
        return Err(HandOver::DriverDoesWork);
    }
    let is_passive = |path: &[u8]| {
        let file = path.rsplit_str("/").next().unwrap_or(path);
        let stem = file.split(|byte| b".-_".contains(byte)).next().unwrap_or(file);
        path.is_empty() || PASSIVE_LIBRARIES.iter().any(|known| known.as_bytes() == stem)
    };
    let preloads = PRELOAD_VARIABLES.iter().any(|known| known.as_bytes() == name);
    if preloads && !value.split(|byte| b": ".contains(byte)).all(is_passive) {
        return Err(HandOver::PreloadedLibrary);
    }
    Ok(())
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
