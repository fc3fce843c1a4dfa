//! Gathers what a compiler driver prints for `-###`.
//!
//! Clang prints its plan with one system call for each byte, a thousand or more for each file, and
//! no job can start until it is done. The driver runs nothing and has one thread, so holding its
//! bytes back until it writes elsewhere or exits changes nothing else.

use core::ffi::c_int;
use core::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::Relaxed};

use crate::sys::{self, Text};

const STDERR: c_int = 2;
const ROOM: usize = 16 << 10;

/// Null unless this process prints a plan.
static HELD: AtomicPtr<u8> = AtomicPtr::new(core::ptr::null_mut());
static LENGTH: AtomicUsize = AtomicUsize::new(0);

unsafe extern "C" {
    safe fn __cxa_atexit(run: extern "C" fn(), argument: usize, owner: usize) -> c_int;
}

/// Starts to gather, if `argv` asks for a plan.
pub fn expect(argv: &[Text]) {
    if argv.get(1).is_some_and(|word| word.bytes() == b"-###")
        && let Ok(memory) = sys::map(ROOM, None)
        && __cxa_atexit(finish, 0, 0) == 0
    {
        HELD.store(memory, Relaxed);
    }
}

extern "C" fn finish() {
    flush(HELD.swap(core::ptr::null_mut(), Relaxed));
}

fn flush(held: *const u8) {
    let (mut sent, length) = (0, LENGTH.swap(0, Relaxed));
    while sent < length {
        // SAFETY: the first `length` bytes of the mapping have been filled.
        match unsafe { sys::syscall!(WRITE, STDERR, held.add(sent), length - sent) } {
            Ok(count) => sent += count,
            Err(_) => sys::abort(),
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn write(fd: c_int, bytes: *const u8, count: usize) -> isize {
    type Hidden = unsafe extern "C" fn(c_int, *const u8, usize) -> isize;
    let held = HELD.load(Relaxed);
    if !held.is_null() {
        let length = LENGTH.load(Relaxed);
        if fd == STDERR && count <= ROOM - length {
            // SAFETY: the caller gives `count` bytes, and they fit.
            unsafe { held.add(length).copy_from_nonoverlapping(bytes, count) };
            LENGTH.store(length + count, Relaxed);
            return count as isize;
        }
        flush(held);
    }
    // SAFETY: this is the signature of `write`, which gets its caller's own arguments.
    unsafe { core::mem::transmute::<usize, Hidden>(hidden!(write))(fd, bytes, count) }
}
