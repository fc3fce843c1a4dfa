//! The one place that asks this process for its environment, folder, umask and streams.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use rustix::fs::Mode;
use rustix::process::{Resource, geteuid, getrlimit, umask};

use crate::model::{Invocation, Streams};

/// Under a lower limit, threads and warm tools might take the processes that a compiler needs.
const FEW_PROCESSES: u64 = 128;

/// This process's surroundings, for tools whose output goes to pipes.
pub(crate) fn invocation() -> Invocation {
    super::sys::parent_jobserver();
    // It can only be read by setting it. A file that another thread makes meanwhile is private.
    let mask = umask(Mode::RWXG | Mode::RWXO);
    umask(mask);
    Invocation {
        env: std::env::vars_os().collect(),
        cwd: std::env::current_dir().ok().map(Into::into),
        temp_dir: std::env::temp_dir(),
        umask: u64::from(mask.bits()) as u32,
        user: geteuid().as_raw(),
        streams: Streams::default(),
        owns_streams: false,
        is_deprived: false,
        stdin_width: None,
    }
}

/// Removes one of this process's variables and gives its value, before it has started a thread.
pub(super) fn take_variable(name: &str) -> Option<std::ffi::OsString> {
    std::env::var_os(name).inspect(|_| super::sys::set_variable(name, None))
}

/// `invocation` for a build that prints to this process's own streams, as a compiler would.
pub(crate) fn in_place_of_compiler(invocation: Invocation) -> Invocation {
    let identity = |fd| rustix::fs::fstat(fd).ok().map(|stat| (stat.st_dev, stat.st_ino));
    let width = |fd: BorrowedFd| rustix::termios::tcgetwinsize(fd).ok().map(|size| size.ws_col);
    let (stdout, stderr) = (io::stdout(), io::stderr());
    let merged = identity(stdout.as_fd()) == identity(stderr.as_fd());
    let terminal = width(stderr.as_fd());
    let stdin_width = terminal.and_then(|_| width(io::stdin().as_fd()));
    let has_few_processes =
        getrlimit(Resource::Nproc).current.is_some_and(|most| most < FEW_PROCESSES);
    let is_deprived =
        invocation.cwd.is_none() || super::sys::lacks_output_stream() || has_few_processes;
    Invocation {
        streams: Streams { merged, terminal },
        owns_streams: true,
        is_deprived,
        stdin_width,
        ..invocation
    }
}
