//! The shared cache and remote execution, against real servers on loopback.

mod access;
mod cache;
mod faults;
mod limits;
mod proxy;
pub mod servers;
mod workers;

use std::fs;

use crate::support::{Run, Sandbox, tool};

/// One result that fits in its entry, one that needs a batch, and one that needs a stream.
const SIZES: &str = "clang-19 -O1 -MD -c small.c medium.c large.c";
const SMALL: &str = "clang-19 -O1 -c small.c";

fn project(url: &str) -> Sandbox {
    let mut sandbox = Sandbox::new(&[
        ("a.h", "#define A 1\n"),
        ("small.c", "#include <stdio.h>\n#include \"a.h\"\nint main(void) { return A; }\n"),
        ("medium.c", "#include \"a.h\"\nchar medium[100000] = {A};\n"),
        ("large.c", "char large[5000000] = {1};\n"),
    ]);
    sandbox.set("BRAID_REMOTE", url);
    sandbox
}

/// Makes the sandbox a machine that has never built anything.
fn forget(sandbox: &Sandbox) {
    let _ = fs::remove_dir_all(sandbox.beside("cache"));
    sandbox.sh("rm -f *.o *.d *.su *.dwo app").assert_success();
}

/// Like [`Sandbox::same`], but Braid must add exactly one warning, which must hold `cause`.
#[track_caller]
fn warned(sandbox: &Sandbox, line: &str, cause: &str) -> Run {
    let oracle = sandbox.oracle(line);
    let mut run = sandbox.braid(line);
    let warning = String::from_utf8(std::mem::take(&mut run.stderr)).unwrap();
    let is_one = warning.starts_with("braid: warning: ") && warning.lines().count() == 1;
    assert!(is_one && warning.contains(cause), "expected one warning of `{cause}`: {warning}");
    run.assert_same(&oracle).assert_own();
    run
}
