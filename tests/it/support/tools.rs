//! The compilers and other programs that `tests/run` installs.

use std::path::{Path, PathBuf};

/// The binary under test.
pub const BRAID: &str = env!("CARGO_BIN_EXE_braid");
pub const CLANGS: [&str; 3] = ["clang-14", "clang-19", "clang-22"];
pub const COMPILERS: [&str; 4] = ["clang-14", "clang-19", "clang-22", "gcc-12"];

/// The C++ driver that goes with a C driver.
pub fn cxx(compiler: &str) -> String {
    compiler.replace("clang", "clang++").replace("gcc", "g++")
}

/// A path under `.tools`. A missing one fails the test.
pub fn tool(name: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(".tools").join(name);
    assert!(path.exists(), "{} is missing: run tests/run", path.display());
    path
}

/// The flags that make clang compile and link for macOS.
pub fn apple_flags() -> String {
    format!("--target=arm64-apple-macos12 -isysroot '{}'", tool("macos-sdk").display())
}

/// A word as `sh` has to be given it.
pub fn quote(word: &str) -> String {
    shlex::try_quote(word).unwrap().into_owned()
}

/// Makes a line obey the modes of files even as root, with `mounts` as options for bubblewrap.
pub fn without_privileges(mounts: &str, line: &str) -> String {
    format!("bwrap --dev-bind / / --cap-drop ALL {mounts} sh -c {}", quote(line))
}
