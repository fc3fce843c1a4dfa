//! The system calls that have no safe wrapper. All of this crate's `unsafe` is here.

use std::ffi::OsStr;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};
#[cfg(target_os = "linux")]
use std::{ffi::CStr, ffi::CString, mem::MaybeUninit, os::fd::AsRawFd, os::fd::BorrowedFd};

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

/// Starts a program in a process group of its own, with no input and with `outputs` as its stdout
/// and stderr. Before glibc 2.38, `posix_spawn` makes two system calls for every signal that exists,
/// which is a twentieth of a trivial command.
#[cfg(target_os = "linux")]
pub(super) fn spawn_leader(
    [program, cwd]: [&CStr; 2],
    [argv, env]: [&[CString]; 2],
    outputs: [BorrowedFd; 2],
) -> io::Result<Pid> {
    extern "C" fn enter(child: *mut libc::c_void) -> i32 {
        // SAFETY: `clone` passes back the closure, whose owner waits until this process has left it.
        unsafe { (*child.cast::<&mut dyn FnMut() -> i32>())() }
    }
    let table = |texts: &[CString]| {
        texts.iter().map(|text| text.as_ptr()).chain([std::ptr::null()]).collect::<Vec<_>>()
    };
    let (argv, env, mut error) = (table(argv), table(env), None);
    let mut stack = MaybeUninit::<[u128; 1024]>::uninit();
    // SAFETY: the child shares this memory while this thread stands still. It makes only system
    // calls, with pointers to live values, and takes no signal until Braid's handlers are gone.
    let pid = unsafe {
        let [mut all, mut mask]: [libc::sigset_t; 2] = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut mask);
        let mut child: &mut dyn FnMut() -> i32 = &mut || {
            for signal in super::interrupt::SIGNALS.into_iter().filter(|it| !is_ignored(*it)) {
                libc::signal(signal, libc::SIG_DFL);
            }
            if heeds_broken_pipe() {
                libc::signal(libc::SIGPIPE, libc::SIG_DFL);
            }
            libc::close(0);
            let _ = libc::open(c"/dev/null".as_ptr(), libc::O_RDONLY) == 0
                && libc::dup2(outputs[0].as_raw_fd(), 1) == 1
                && libc::dup2(outputs[1].as_raw_fd(), 2) == 2
                && libc::setpgid(0, 0) == 0
                && libc::chdir(cwd.as_ptr()) == 0
                && libc::pthread_sigmask(libc::SIG_SETMASK, &mask, std::ptr::null_mut()) == 0
                && libc::execve(program.as_ptr(), argv.as_ptr(), env.as_ptr()) == 0;
            error = Some(io::Error::last_os_error());
            127
        };
        let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
        let pid =
            libc::clone(enter, stack.as_mut_ptr().add(1).cast(), flags, (&raw mut child).cast());
        let pid = Pid::from_raw(pid.max(0)).ok_or_else(io::Error::last_os_error);
        libc::pthread_sigmask(libc::SIG_SETMASK, &mask, std::ptr::null_mut());
        pid?
    };
    error.map_or(Ok(pid), |error| reap(pid).and(Err(error)))
}

/// Lets children be waited for, which they cannot be if a parent left `SIGCHLD` ignored.
pub(super) fn keep_children() {
    if is_ignored(libc::SIGCHLD) {
        // SAFETY: this replaces no handler, and installs none.
        unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
    }
}

/// Has the heap grow in large steps. glibc otherwise asks the kernel for each page of a thread's.
pub(crate) fn pad_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: this only sets a number that the allocator reads.
    unsafe {
        libc::mallopt(libc::M_TOP_PAD, 4 << 20);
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
static IGNORED_SIGPIPE: AtomicBool = AtomicBool::new(false);

/// Rust's runtime opens `/dev/null` in place of a closed stream and ignores `SIGPIPE`, so this has to
/// look before it does.
#[used]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
static NOTE_CLOSED_STREAMS: extern "C" fn() = {
    extern "C" fn note() {
        // SAFETY: this only asks for the flags of a descriptor.
        let closed = (0..3).filter(|fd| unsafe { libc::fcntl(*fd, libc::F_GETFD) } < 0);
        CLOSED.store(closed.map(|fd| 1 << fd).sum(), Relaxed);
        IGNORED_SIGPIPE.store(is_ignored(libc::SIGPIPE), Relaxed);
    }
    note
};

/// Whether this process was started without stdout or stderr.
pub(super) fn lacks_output_stream() -> bool {
    CLOSED.load(Relaxed) > 1
}

/// Whether a program in this one's place would die of writing to a pipe that no one reads.
pub(crate) fn heeds_broken_pipe() -> bool {
    !IGNORED_SIGPIPE.load(Relaxed)
}

/// Has a program ignore `SIGPIPE` if this process was started so. `std` always resets it.
pub(crate) fn inherit_broken_pipe(command: &mut Command) -> &mut Command {
    if heeds_broken_pipe() {
        return command;
    }
    // SAFETY: between `fork` and `exec` it makes one system call.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGPIPE, libc::SIG_IGN);
            Ok(())
        })
    }
}

/// Has a program die if the thread that starts it does, as it does when this process is killed.
#[cfg(target_os = "linux")]
pub(super) fn die_with_parent(command: &mut Command) {
    use rustix::process::{Signal, set_parent_process_death_signal};
    // SAFETY: between `fork` and `exec` it makes one system call.
    unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
}

/// Lets the program that this process is about to become find closed the streams that it did.
pub(crate) fn close_absent_streams_on_exec() {
    for fd in (0..3).filter(|fd| CLOSED.load(Relaxed) & 1 << fd != 0) {
        // SAFETY: the descriptor stays open for as long as this program runs.
        unsafe { libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
}

/// Sets or removes one of this process's own variables, before it has started a thread.
pub(super) fn set_variable(name: &str, value: Option<&OsStr>) {
    // SAFETY: the one caller runs first in `main`, so no other thread reads the environment.
    unsafe {
        match value {
            Some(value) => std::env::set_var(name, value),
            None => std::env::remove_var(name),
        }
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
