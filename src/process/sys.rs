//! The system calls that have no safe wrapper. All of this crate's `unsafe` is here.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use rustix::process::Pid;

/// Waits for a child, and gives its status and its peak memory in bytes.
pub(super) fn reap(pid: Pid) -> io::Result<(ExitStatus, u64)> {
    let mut status = 0;
    // SAFETY: `rusage` holds only integers, for which zero is valid.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live locals of the right types.
    while unsafe { libc::wait4(pid.as_raw_pid(), &mut status, 0, &mut usage) } < 0 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    let unit = if cfg!(target_vendor = "apple") { 1 } else { 1024 };
    Ok((ExitStatus::from_raw(status), usage.ru_maxrss as u64 * unit))
}

/// Lets children be waited for, which they cannot be if a parent left `SIGCHLD` ignored.
pub(super) fn keep_children() {
    if is_ignored(libc::SIGCHLD) {
        // SAFETY: this replaces no handler, and installs none.
        unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
    }
}

/// Whether this process was started with `signal` ignored.
pub(crate) fn is_ignored(signal: i32) -> bool {
    // SAFETY: zero is a valid `sigaction`, and a null new action only asks for the current one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// A bit for each standard stream that was closed when this process started.
static CLOSED: AtomicU8 = AtomicU8::new(0);

/// Rust's runtime opens `/dev/null` in place of a closed stream, so this has to look before it does.
#[used]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
static NOTE_CLOSED_STREAMS: extern "C" fn() = {
    extern "C" fn note() {
        // SAFETY: this only asks for the flags of a descriptor.
        let closed = (0..3).filter(|fd| unsafe { libc::fcntl(*fd, libc::F_GETFD) } < 0);
        CLOSED.store(closed.map(|fd| 1 << fd).sum(), Relaxed);
    }
    note
};

/// Whether this process was started without stdout or stderr.
pub(super) fn lacks_output_stream() -> bool {
    CLOSED.load(Relaxed) > 1
}

/// Lets the program that this process is about to become find closed the streams that it did.
pub(crate) fn close_absent_streams_on_exec() {
    for fd in (0..3).filter(|fd| CLOSED.load(Relaxed) & 1 << fd != 0) {
        // SAFETY: the descriptor stays open for as long as this program runs.
        unsafe { libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
}

/// The jobserver that this process's parent has passed down, if it has.
///
/// It must first be called before any file is opened, since make may name descriptors that it did
/// not leave open.
pub(crate) fn parent_jobserver() -> Option<&'static jobserver::Client> {
    static CLIENT: std::sync::OnceLock<Option<jobserver::Client>> = std::sync::OnceLock::new();
    // SAFETY: the descriptors are checked to be pipes and then duplicated, never taken over.
    CLIENT.get_or_init(|| unsafe { jobserver::Client::from_env_ext(true) }.client.ok()).as_ref()
}

/// How many processes have been ready to run over the last minute, or zero if that is unknown.
pub(crate) fn load_average() -> f64 {
    let mut load = 0.0;
    // SAFETY: there is room for the one number that is asked for.
    unsafe { libc::getloadavg(&mut load, 1) };
    load
}
