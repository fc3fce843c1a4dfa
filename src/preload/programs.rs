//! Hooks for starting other programs. Each start is recorded, so that Braid notices a child that
//! never reports its arrival.

use core::ffi::{c_int, c_uint};

use crate::hook::Any;
use crate::log::{self, PathAt, Record};
use crate::sys::{Buffer, Text};
use crate::wire::Call;
use crate::{files, streams};

const X_OK: c_int = 1;

around! {
    execv: (path: Text, argv: Any) -> c_int = |call| start(path, call);
    execve: (path: Text, argv: Any, envp: Any) -> c_int = |call| start(path, call);
    execvp: (name: Text, argv: Any) -> c_int = |call| search(name, call);
    execvpe: (name: Text, argv: Any, envp: Any) -> c_int = |call| search(name, call);
    posix_spawn: (pid: Any, path: Text, actions: Any, attributes: Any, argv: Any, envp: Any) -> c_int
        = |call| start(path, call);
    posix_spawnp: (pid: Any, name: Text, actions: Any, attributes: Any, argv: Any, envp: Any) -> c_int
        = |call| search(name, call);
}

after! {
    system: (command: Text) -> c_int = |_| log::note(Call::Shell);
    popen: (command: Text, mode: Text) -> Any = |_| log::note(Call::Shell);
    // Libc opens this file itself, later and unseen.
    posix_spawn_file_actions_addopen: (actions: Any, fd: c_int, path: Text, flags: c_int, mode: c_uint)
        -> c_int = |_| if path.bytes() != b"/dev/null" {
            let _ = streams::guard(path.into(), flags);
            log::note(Call::Unknown)
        };
}

/// `call` returns something other than zero if the program did not start.
fn start(path: Text, call: impl Fn() -> c_int) -> c_int {
    let file = PathAt::from(path);
    let (permission, stat) = (file.access(X_OK), file.stat(0));
    files::permitted(file, X_OK, permission);
    if permission.is_err() {
        return call();
    }
    Record::stamped(Call::Start, stat).at(file);
    let code = call();
    if code != 0 {
        log::note(Call::Unknown);
    }
    code
}

/// Repeats libc's search of `PATH`, which does not go through any hook.
fn search(name: Text, call: impl Fn() -> c_int) -> c_int {
    if name.bytes().contains(&b'/') {
        return start(name, call);
    }
    let folders = log::read_variable(b"PATH");
    let folders = if folders.0.is_null() { b"/bin:/usr/bin" } else { folders.bytes() };
    let mut buffer = Buffer::new();
    for folder in folders.split(|byte| *byte == b':') {
        let folder = if folder.is_empty() { b"." } else { folder };
        let Some(path) = buffer.join(&[folder, b"/", name.bytes()]) else { continue };
        let file = PathAt::from(path);
        let permission = file.access(X_OK);
        if permission.is_ok() && file.stat(0).is_ok_and(|stat| stat.is_file()) {
            return start(path, call);
        }
        files::permitted(file, X_OK, permission);
        files::look(file);
    }
    call()
}
