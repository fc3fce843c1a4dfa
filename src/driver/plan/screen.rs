//! What rules a command out, besides the compiler's plan for it.

use std::ffi::OsString;
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;

use crate::driver::HandOver;
use crate::driver::parse::{Args, Opt};
use crate::model::Invocation;
use crate::model::paths::base_name;
use crate::process::Stamp;

/// The variables that a driver may read and find set: all that they do shows in its plan and its
/// messages, or is done to each tool alike. A `*` stands for the rest of a name.
const PLAIN_VARIABLES: &str = "PATH PWD HOME LANG LANGUAGE LC_* LOCPATH NLSPATH OUTPUT_CHARSET \
    TERM TERMINFO* TERM_URLS COLORTERM COLUMNS LINES NO_COLOR GCC_COLORS GCC_URLS MAKEFLAGS \
    TMP TMPDIR TEMP TEMPDIR TZ TZDIR XDG_CACHE_HOME SOURCE_DATE_EPOCH GCC_EXTRA_DIAGNOSTIC_OUTPUT \
    CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH OBJC_INCLUDE_PATH OBJCPLUS_INCLUDE_PATH \
    COMPILER_PATH LIBRARY_PATH LPATH GCC_EXEC_PREFIX GCC_ROOT BINUTILS_ROOT \
    ROCM_PATH HIP_PATH HIP_DEVICE_LIB_PATH \
    CLANG_CRASH_DIAGNOSTICS_DIR CLANG_MODULE_CACHE_PATH CLANG_NO_DEFAULT_CONFIG LLVM_OVERRIDE_PRODUCER \
    SDKROOT MACOSX_DEPLOYMENT_TARGET IPHONEOS_DEPLOYMENT_TARGET RC_DEBUG_OPTIONS RC_DEBUG_PREFIX_MAP \
    INCLUDE EXTERNAL_INCLUDE LIB VCINSTALLDIR VCToolsInstallDir bar \
    LD_LIBRARY_PATH LD_PRELOAD LD_AUDIT FAKEROOT* FAKED_MODE _STDBUF_* MALLOC_CONF MIMALLOC_* TCMALLOC_*";

/// What a probe may not show, since only tools read it or the probe is not observed: the variables that
/// make a driver edit, log, measure or repeat its jobs, or each of its tools append to one file.
const DRIVER_VARIABLES: &str = "AS_SECURE_LOG_FILE CCC_OVERRIDE_OPTIONS CC_LOG_* CC_PRINT_* \
    DEPENDENCIES_OUTPUT FORCE_CLANG_DIAGNOSTICS_CRASH GCC_COMPARE_DEBUG LD_DEBUG* SUNPRO_DEPENDENCIES";

/// Variables that load libraries into the driver.
const PRELOAD_VARIABLES: [&str; 3] = ["LD_PRELOAD", "LD_AUDIT", "DYLD_INSERT_LIBRARIES"];

/// The libraries that are known to leave alone which programs a process starts, and with what.
const PASSIVE_LIBRARIES: [&str; 6] =
    ["libeatmydata", "libfakeroot", "libjemalloc", "libmimalloc", "libstdbuf", "libtcmalloc"];

/// Paths that mean something else in another process.
const OWN_STREAMS: [&str; 5] =
    ["/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/"];

pub fn surroundings(invocation: &Invocation) -> Result<(), HandOver> {
    if invocation.is_deprived {
        return Err(HandOver::OddSurroundings);
    }
    invocation.env.iter().try_for_each(|(name, value)| variable(name.as_bytes(), value.as_bytes()))
}

/// Refuses a driver that has `read` a variable which is set, and whose effect is not known.
pub fn read_variables(read: &[OsString], invocation: &Invocation) -> Result<(), HandOver> {
    let mut set = read.iter().filter(|name| invocation.env.get(name).is_some());
    let unknown = set.find(|name| !is_among(PLAIN_VARIABLES, name.as_bytes()));
    unknown.inspect(|name| tracing::debug!(?name, "the driver reads an unknown variable"));
    unknown.map_or(Ok(()), |_| Err(HandOver::DriverDoesWork))
}

fn is_among(patterns: &str, name: &[u8]) -> bool {
    patterns.as_bytes().split(|byte| *byte == b' ').any(|pattern| match pattern {
        [start @ .., b'*'] => name.starts_with(start),
        whole => name == whole,
    })
}

fn variable(name: &[u8], value: &[u8]) -> Result<(), HandOver> {
    if is_among(DRIVER_VARIABLES, name) {
        return Err(HandOver::DriverDoesWork);
    }
    let is_passive = |path: &[u8]| {
        let file = base_name(path);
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
    let output = args.last(Opt::Output).and_then(|name| Stamp::identity_at(&cwd.join(name)));
    for arg in args.iter() {
        let value = args.value(arg);
        let file = (arg.id == Opt::Input).then(|| cwd.join(value).metadata().ok()).flatten();
        let is_stream = || file.as_ref().is_some_and(|it| !it.is_file() && !it.is_dir());
        let is_output = |it: &Metadata| it.is_file() && Some(Stamp::of(it).identity()) == output;
        match arg.id {
            Opt::Theirs(reason) => return Err(reason),
            Opt::Input if value == "-" || value != "/dev/null" && is_stream() => {
                return Err(HandOver::InputIsAStream);
            }
            // gcc refuses that, and its stored plans do not depend on what the output is.
            Opt::Input
                if args.has(Opt::StopAfterAssemble) && file.as_ref().is_some_and(is_output) =>
            {
                return Err(HandOver::DriverError);
            }
            _ => {}
        }
    }
    if args.has(Opt::Input) || args.has(Opt::LinkerInput) { Ok(()) } else { Err(HandOver::Query) }
}
