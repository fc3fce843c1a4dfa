//! Ties a job to its server, and waits for children.

use core::ffi::c_int;

use crate::sys::{self, AT_FDCWD, POLLIN, Stat, Text, syscall};

pub const SIGCHLD: c_int = 17;

/// Makes this process die when `expected`, its parent, does.
pub fn die_with(expected: usize) {
    const PR_SET_PDEATHSIG: usize = 1;
    const SIGKILL: usize = 9;
    // SAFETY: no memory is involved.
    if unsafe { syscall!(PRCTL, PR_SET_PDEATHSIG, SIGKILL) }.is_err() || parent() != expected {
        sys::quit(0);
    }
}

/// Reaps any child that has ended, and gives its id, its status and its peak memory.
pub fn reap(block: bool) -> Option<(c_int, [u64; 2])> {
    let (mut status, mut usage) = (0_u32, [0_u64; 18]);
    // SAFETY: the kernel fills one integer and one `rusage`.
    let child =
        unsafe { syscall!(WAIT4, -1_isize, &raw mut status, !block, &raw mut usage) }.ok()?;
    (child > 0).then_some((child as c_int, [status.into(), usage[4] * 1024]))
}

/// Waits for `child` to end, and gives up if `socket` can be read first. Signals must be blocked.
pub fn reap_unless_readable(child: c_int, socket: c_int) -> Option<[u64; 2]> {
    let mask = 1_u64 << (SIGCHLD - 1);
    // SAFETY: the kernel reads one mask.
    let signals = unsafe { syscall!(SIGNALFD4, -1_isize, &raw const mask, 8) }.ok()? as c_int;
    loop {
        let mut fds = [[socket, POLLIN], [signals, POLLIN]];
        // SAFETY: each pair is a `pollfd`, whose last half word takes the events.
        unsafe { syscall!(PPOLL, &raw mut fds, fds.len()) }.ok().filter(|_| fds[0][1] == POLLIN)?;
        sys::fill(signals, &mut [0; 128]).ok()?;
        if let Some((_, ending)) = core::iter::from_fn(|| reap(false)).find(|(id, _)| *id == child)
        {
            sys::close(signals);
            return Some(ending);
        }
    }
}

/// Sets the mask of blocked signals, and gives the old one.
pub fn block_signals(mask: u64) -> u64 {
    const SIG_SETMASK: usize = 2;
    let mut old = 0_u64;
    // SAFETY: the kernel reads one mask and fills another.
    let _ = unsafe { syscall!(SIGPROCMASK, SIG_SETMASK, &raw const mask, &raw mut old, 8) };
    old
}

/// Sends this thread `SIGTERM`. Any handler has run by the time that this returns.
pub fn terminate() {
    const SIGTERM: usize = 15;
    // SAFETY: no memory is involved.
    let _ = unsafe { syscall!(GETTID).and_then(|thread| syscall!(TKILL, thread, SIGTERM)) };
}

/// Whether this process has one thread.
pub fn is_alone() -> bool {
    Stat::at(AT_FDCWD, Text::of(c"/proc/self/task"), 0).is_ok_and(|tasks| tasks.links() == 3)
}

pub fn own_id() -> usize {
    // SAFETY: no memory is involved.
    unsafe { syscall!(GETPID) }.unwrap_or(0)
}

pub fn parent() -> usize {
    // SAFETY: no memory is involved.
    unsafe { syscall!(GETPPID) }.unwrap_or(0)
}
