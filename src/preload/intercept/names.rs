//! What programs are taken for by their names. Braid's driver and the interceptor both compile this.

/// Programs that add flags to a command and start a compiler with it. Each may be a script or not.
const WRAPPERS: [&str; 13] = [
    "c89", "c99", "c11", "c17", "mpicc", "mpicxx", "mpic++", "mpiCC", "oshcc", "h5cc", "h5c++",
    "emcc", "em++",
];

/// The parts of a file's name between dashes, each without a version at its end.
pub fn parts(name: &str) -> impl Iterator<Item = &str> {
    name.split('-').map(|part| part.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'))
}

/// Whether a file is named like a C compiler: `cc`, `clang++-19`, `aarch64-linux-gnu-gcc`...
pub fn is_compiler(name: &str) -> bool {
    let is_variant = |part: &&str| ["", "posix", "win", "mp"].contains(part);
    let last = parts(name).filter(|part| !is_variant(part)).last();
    last.is_some_and(|part| ["cc", "c++", "gcc", "g++", "clang", "clang++"].contains(&part))
        || last == Some("cl") && parts(name).any(|part| part == "clang")
}

/// Whether a file is named like a known wrapper, such as `c99` or `mpicc.mpich`.
pub fn is_wrapper(name: &str) -> bool {
    name.split('.').next().is_some_and(|stem| WRAPPERS.contains(&stem))
}
