//! Hooks for starting other programs. Each start is recorded, so that Braid notices a child that
//! never reports its arrival.

use core::ffi::{c_int, c_uint};

use crate::hook::Any;
use crate::log::{self, PathAt, Record};
use crate::sys::{self, Buffer, Text, X_OK};
use crate::wire::Call;
use crate::{files, streams};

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
    let (permission, stat) = (sys::can_run(path), file.stat(0));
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

fn search(name: Text, call: impl Fn() -> c_int) -> c_int {
    if name.bytes().contains(&b'/') {
        return start(name, call);
    }
    let passed = |path: Text, permission| {
        files::permitted(path.into(), X_OK, permission);
        files::look(path.into());
    };
    match Buffer::new().search(name, log::read_variable(b"PATH"), passed) {
        Some(path) => start(path, call),
        None => call(),
    }
}
