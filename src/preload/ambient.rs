//! Hooks for inputs that are not files: variables, the locale and the clock, and for the calls
//! whose effects no record can express.

use core::ffi::c_int;

use crate::hook::Any;
use crate::log;
use crate::sys::Text;
use crate::wire::Call;

// Allocators call these while they start, when looking up libc's own would call the allocator.
#[unsafe(no_mangle)]
extern "C" fn getenv(name: Text) -> Text {
    log::read_variable(name.bytes())
}

// The loader ignores this library in the programs for which the two functions differ.
#[unsafe(no_mangle)]
extern "C" fn secure_getenv(name: Text) -> Text {
    getenv(name)
}

after! {
    setlocale: (category: c_int, name: Text) -> Text = |_| chose_locale(name);
    newlocale, __newlocale: (categories: c_int, name: Text, base: Any) -> Any = |_| chose_locale(name);
    localtime, ctime: (time: Any) -> Any = |_| log::note(Call::Clock);
    localtime_r, ctime_r: (time: Any, out: Any) -> Any = |_| log::note(Call::Clock);
}

/// The empty name makes libc read these variables, without going through `getenv`'s hook.
fn chose_locale(name: Text) {
    const VARIABLES: &str = "LANG LANGUAGE LOCPATH OUTPUT_CHARSET LC_ALL LC_COLLATE LC_CTYPE \
        LC_MESSAGES LC_MONETARY LC_NUMERIC LC_TIME";
    if !name.0.is_null() && name.bytes().is_empty() {
        for variable in VARIABLES.split(' ') {
            log::read_variable(variable.as_bytes());
        }
    }
}

divert! {
    socket, shm_open, link, linkat, symlink, symlinkat, mknod, mknodat, mkfifo, mkfifoat,
    ftw, ftw64, nftw, nftw64, fts_open, fts64_open, wordexp, dlmopen,
    execl, execle, execlp, execveat, fexecve = |_, hidden| unknown(hidden)
}

/// Records a call that cannot be expressed, and gives back `hidden`.
pub fn unknown(hidden: usize) -> usize {
    if log::is_open() {
        log::note(Call::Unknown);
    }
    hidden
}
