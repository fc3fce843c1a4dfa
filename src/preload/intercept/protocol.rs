//! What Braid and the interceptor agree on. Both compile this file.

/// Holds `INODE:PROCESS:LIBRARY:CHANNEL:`, then the `LD_LIBRARY_PATH=...` of the Braid that started
/// the wrapper, if it has one. `PROCESS` is that Braid's folder in `/proc`, and the next two are its
/// descriptors. The inode is the library's, and shows that the process is still the same.
pub const ADDRESS_VARIABLE: &str = "BRAID_INTERCEPT";
/// The path of the compiler, for the Braid that is started in its place.
pub const COMPILER_VARIABLE: &str = "BRAID_INTERCEPT_COMPILER";
/// The library path is the compiler's own, and may not suit Braid.
pub const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";
/// So it is passed under this name.
pub const LIBRARY_PATH_VARIABLE: &str = "BRAID_INTERCEPT_LIBRARY_PATH";

/// The most that the kernel reads of a script's first line.
pub const FIRST_LINE: usize = 256;

/// The programs that run scripts or only start another program, without their versions.
const INTERPRETERS: [&str; 13] = [
    "ash", "bash", "dash", "env", "ksh", "mksh", "nice", "perl", "python", "sh", "time", "timeout",
    "zsh",
];

/// Whether the interceptor may be loaded into the program at `path`, for being one of those.
pub fn is_interpreter(path: &[u8]) -> bool {
    let name = path.rsplit(|byte| *byte == b'/').next().and_then(|name| str::from_utf8(name).ok());
    let stem = name.map(|name| name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'));
    stem.is_some_and(|stem| INTERPRETERS.contains(&stem))
}

/// The program that the kernel runs for a file that opens with `start`, if that is a script.
pub fn shebang(start: &[u8]) -> Option<&[u8]> {
    let rest = start.get(..FIRST_LINE).unwrap_or(start).strip_prefix(b"#!")?;
    let line = &rest[..rest.iter().position(|byte| *byte == b'\n')?];
    line.split(|byte| b" \t".contains(byte)).find(|word| !word.is_empty())
}

/// Whether a variable would have the loader treat Braid or the interceptor in some special way.
pub fn instructs_loader(name: &[u8]) -> bool {
    name.starts_with(b"LD_") && name != LIBRARY_PATH.as_bytes() && name != b"LD_RUN_PATH"
}

/// How the path of glibc's loader ends.
#[allow(dead_code, reason = "a host without glibc has no use for it")]
pub const LOADER: &str =
    if cfg!(target_arch = "x86_64") { "/ld-linux-x86-64.so.2" } else { "/ld-linux-aarch64.so.1" };
