//! The interceptor: the library that Braid preloads into a compiler's wrapper, to be started itself
//! in place of the real compiler.
//!
//! It takes itself out of the environment before the program's `main`, and puts itself back only
//! for a program that is sure to load it. So a wrapper sees nothing of it, and whatever is started
//! in a way that it does not know runs as it would have. It asks for no version of any symbol,
//! since a wrapper may come with a glibc of its own.
//!
//! Its hooks run between `vfork` and `exec`, so they take no lock and allocate nothing.

#![no_std]

#[macro_use]
#[path = "../hook.rs"]
#[allow(unused_macros, reason = "it is the other library's too")]
mod hook;
#[path = "../sys.rs"]
#[allow(dead_code, reason = "it is the other library's too")]
mod sys;

mod environment;
mod names;
mod program;
mod protocol;

use core::ffi::c_int;

use environment::{Address, Variables};
use hook::Any;
use program::Program;
use sys::{Buffer, Text};

hook!(execve(path: Text, argv: Any, envp: Variables) -> c_int = |call| {
    exec(path, argv, envp);
    call()
});

hook!(execv(path: Text, argv: Any) -> c_int = |call| {
    exec(path, argv, Variables::own());
    call()
});

hook!(execvp(name: Text, argv: Any) -> c_int = |call| {
    find(name, |path| exec(path, argv, Variables::own()));
    call()
});

hook!(execvpe(name: Text, argv: Any, envp: Variables) -> c_int = |call| {
    find(name, |path| exec(path, argv, envp));
    call()
});

hook!(posix_spawn(pid: Any, path: Text, actions: Any, attributes: Any, argv: Any, envp: Variables) -> c_int
    = |call| spawn(path, [pid, actions, attributes, argv], envp).unwrap_or_else(call));

hook!(posix_spawnp(pid: Any, name: Text, actions: Any, attributes: Any, argv: Any, envp: Variables) -> c_int
    = |call| find(name, |path| spawn(path, [pid, actions, attributes, argv], envp)).unwrap_or_else(call));

fn find<T>(name: Text, start: impl FnOnce(Text) -> Option<T>) -> Option<T> {
    if name.bytes().contains(&b'/') {
        start(name)
    } else {
        start(Buffer::new().search(name, sys::variable(b"PATH"), |_, _| {})?)
    }
}

/// Returns only if the program is to be started as the caller asked.
fn exec(path: Text, argv: Any, envp: Variables) -> Option<()> {
    let become_program = |path: Text, envp: Variables| {
        // SAFETY: the path is a C string, and both arrays end in a null.
        unsafe { sys::syscall!(EXECVE, path.0, argv, envp.0) }.ok().map(drop)
    };
    match Program::at(path)? {
        Program::Compiler => Address::live()?.for_braid(path, envp, become_program),
        Program::Carrier => Address::live()?.for_carrier(envp, |envp| become_program(path, envp)),
    }
}

/// Only a compiler is followed here: the caller's actions may close the library's descriptor. They
/// may also change the folder, from which a relative path starts.
fn spawn(path: Text, [pid, actions, attributes, argv]: [Any; 4], envp: Variables) -> Option<c_int> {
    type Hidden = unsafe extern "C" fn(Any, Text, Any, Any, Any, Variables) -> c_int;
    (path.bytes().starts_with(b"/") && Program::at(path)? == Program::Compiler).then_some(())?;
    Address::live()?.for_braid(path, envp, |braid, envp| {
        // SAFETY: this is the signature of `posix_spawn`, which gets its caller's other arguments.
        let code = unsafe {
            let hidden = core::mem::transmute::<usize, Hidden>(hidden!(posix_spawn));
            hidden(pid, braid, actions, attributes, argv, envp)
        };
        (code == 0).then_some(code)
    })
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    sys::abort()
}
