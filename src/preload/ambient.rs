//! Hooks for inputs that are not files: variables and the clock, and for the calls
//! whose effects no record can express.

use crate::hook::Any;
use crate::sys::Text;
use crate::wire::Call;
use crate::{log, lto};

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
    localtime, ctime: (time: Any) -> Any = |_| log::note(Call::Clock);
    localtime_r, ctime_r: (time: Any, out: Any) -> Any = |_| log::note(Call::Clock);
}

divert! {
    socket, shm_open, link, linkat, symlink, symlinkat, mknod, mknodat, mkfifoat,
    ftw, ftw64, nftw, nftw64, fts_open, fts64_open, wordexp, dlmopen,
    execl, execle, execlp, execveat, fexecve = |_, hidden| unknown(hidden)
}

// Since 4.4, make keeps its jobserver in one.
divert! { mkfifo = |_, hidden| if lto::is_make() { hidden } else { unknown(hidden) } }

/// Records a call that cannot be expressed, and gives back `hidden`.
pub fn unknown(hidden: usize) -> usize {
    if log::is_open() {
        log::note(Call::Unknown);
    }
    hidden
}
