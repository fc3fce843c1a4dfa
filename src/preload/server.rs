//! Turns a started tool into a server that runs its `main` once for each job.
//!
//! The server forks a worker for each socket that Braid sends it. A worker runs one job at a time,
//! each in a child. All of them die with their parents, and the server ends when Braid's end of its
//! socket closes, however Braid ended.

use core::ffi::c_int;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::channel::{Job, Message, answer};
use crate::hook::Any;
use crate::log;
use crate::sys::{self, AT_FDCWD, Outcome, Stat, Text, syscall};
use crate::wire::SERVE_VARIABLE;

type Main = unsafe extern "C" fn(c_int, *const Text, *const Text) -> c_int;

unsafe extern "C" {
    static mut program_invocation_name: Text;
    static mut program_invocation_short_name: Text;
    safe fn fork() -> c_int;
    safe fn exit(status: c_int) -> !;
    fn putenv(entry: Text) -> c_int;
    fn unsetenv(name: Text) -> c_int;
}

static MAIN: AtomicUsize = AtomicUsize::new(0);

/// Libc runs the program's constructors and then calls `main`, which is swapped for [`serve`].
#[unsafe(no_mangle)]
unsafe extern "C" fn __libc_start_main(main: Main, a: Any, b: Any, c: Any, d: Any, e: Any, f: Any) {
    type Hidden = unsafe extern "C" fn(Main, Any, Any, Any, Any, Any, Any);
    let braid = sys::decimal(sys::variable(SERVE_VARIABLE.as_bytes()).bytes());
    MAIN.store(main as usize, Relaxed);
    let main = if braid == Some(parent() as u64) { serve } else { main };
    // SAFETY: the hidden function has this signature, and gets the caller's own arguments.
    unsafe {
        core::mem::transmute::<usize, Hidden>(hidden!(__libc_start_main))(main, a, b, c, d, e, f)
    }
}

extern "C" fn serve(_: c_int, _: *const Text, _: *const Text) -> c_int {
    const BRAID: c_int = 0;
    // A fork would lose the threads that constructors have started.
    let alone = Stat::at(AT_FDCWD, Text::of(c"/proc/self/task"), 0).is_ok_and(|t| t.links() == 3);
    // Ctrl-C reaches the whole process group, and jobs must live long enough to clean up.
    let signals = block_signals(u64::MAX);
    if alone && answer(BRAID, [0; _]) {
        while let Some(message) = Message::receive(BRAID) {
            let [Some(socket), _] = message.fds else {
                // Braid is done, and has hung up on the workers. None is left behind as a zombie.
                while wait().is_ok() {}
                break;
            };
            if fork_child() == Some(true) {
                work(socket, signals);
            }
            sys::close(socket);
        }
    }
    sys::quit(0)
}

fn work(socket: c_int, signals: u64) -> ! {
    sys::close(0);
    // It takes the lowest free number, and is every job's stdin.
    if sys::open(Text::of(c"/dev/null"), 0) == Ok(0) {
        while let Some(job) = Job::receive(socket) {
            match fork_child() {
                Some(true) => run(&job, socket, signals),
                Some(false) => drop(job),
                None => break,
            }
            if !wait().is_ok_and(|ending| answer(socket, ending)) {
                break;
            }
        }
    }
    sys::quit(0)
}

/// Makes this process look as if it had been started for `job`, and runs the tool.
fn run(job: &Job, socket: c_int, signals: u64) -> ! {
    if job.enter().is_err() || !answer(socket, [own_id() as u64, 0]) {
        sys::quit(0);
    }
    sys::close(socket);
    let argv = job.argv();
    let called = argv[0].bytes();
    let short = called.rsplit(|byte| *byte == b'/').next().unwrap_or(called);
    // SAFETY: this process has one thread, the job's texts outlive it, and `MAIN` is the tool's.
    unsafe {
        for change in job.changes() {
            if change.bytes().contains(&b'=') {
                putenv(*change)
            } else {
                unsetenv(*change)
            };
        }
        program_invocation_name = argv[0];
        program_invocation_short_name = Text(short.as_ptr().cast());
        log::reopen();
        block_signals(signals);
        let main = core::mem::transmute::<usize, Main>(MAIN.load(Relaxed));
        exit(main(argv.len() as c_int, argv.as_ptr(), sys::environment()))
    }
}

/// Forks a child that dies with this process. Gives whether the caller is now that child.
fn fork_child() -> Option<bool> {
    const PR_SET_PDEATHSIG: usize = 1;
    const SIGKILL: usize = 9;
    let me = own_id();
    let child = fork();
    // SAFETY: no memory is involved.
    let tie = || unsafe { syscall!(PRCTL, PR_SET_PDEATHSIG, SIGKILL) };
    if child == 0 && (tie().is_err() || parent() != me) {
        sys::quit(0);
    }
    (child >= 0).then_some(child == 0)
}

/// Waits for any child, and gives its status and its peak memory.
fn wait() -> Outcome<[u64; 2]> {
    let (mut status, mut usage) = (0_u32, [0_u64; 18]);
    // SAFETY: the kernel fills one integer and one `rusage`.
    unsafe { syscall!(WAIT4, -1_isize, &raw mut status, 0, &raw mut usage) }?;
    Ok([status.into(), usage[4] * 1024])
}

/// Sets the mask of blocked signals, and gives the old one.
fn block_signals(mask: u64) -> u64 {
    const SIG_SETMASK: usize = 2;
    let mut old = 0_u64;
    // SAFETY: the kernel reads one mask and fills another.
    let _ = unsafe { syscall!(SIGPROCMASK, SIG_SETMASK, &raw const mask, &raw mut old, 8) };
    old
}

fn own_id() -> usize {
    // SAFETY: no memory is involved.
    unsafe { syscall!(GETPID) }.unwrap_or(0)
}

fn parent() -> usize {
    // SAFETY: no memory is involved.
    unsafe { syscall!(GETPPID) }.unwrap_or(0)
}
