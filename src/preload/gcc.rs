//! Spares gcc's compilers the kernel's part of their work, where that changes nothing for them.
//!
//! They map their collected heap in pieces of up to 2 MiB, and spend a tenth of a compile on faulting
//! those in. So the pieces are put side by side in huge pages. Each is still ordinary memory that
//! nothing has used, which gcc may unmap, advise or protect as it likes. Only its address differs.

use core::ffi::c_int;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::heap::{self, HUGE_PAGE};
use crate::loader;
use crate::log::PathAt;
use crate::sys::{self, ENOENT, PAGE, Text};

/// The size and the alignment of the regions from which pieces are cut.
const REGION: usize = 16 << 20;
/// `PROT_READ | PROT_WRITE`, and `MAP_PRIVATE | MAP_ANONYMOUS`.
const ORDINARY: (c_int, c_int) = (3, 0x22);

/// Where the next piece starts, or zero in another tool. At a multiple of [`REGION`] there is no room.
static NEXT: AtomicUsize = AtomicUsize::new(0);

/// Begins to serve the tool that is `called` so, if it is one of gcc's.
pub fn expect(called: Text) {
    let is_gcc = matches!(
        sys::split_path(called.bytes()).1,
        b"cc1" | b"cc1plus" | b"cc1obj" | b"cc1objplus"
    );
    let is_served = cfg!(target_arch = "x86_64") && is_gcc && !heap::is_scarce();
    NEXT.store(if is_served { REGION } else { 0 }, Relaxed);
}

/// `realpath`, which gcc asks of each place where a system header might be. Libc would look at every
/// folder on the way to an absent file, for a partial answer that gcc does not use.
pub fn resolve(path: Text, call: impl Fn() -> Text) -> Text {
    let may_skip = NEXT.load(Relaxed) != 0 && loader::IS_LAST.load(Relaxed);
    if may_skip && PathAt::from(path).stat(0).err() == Some(ENOENT) {
        sys::set_error(ENOENT);
        return Text::NULL;
    }
    call()
}

hook!(mmap(at: usize, length: usize, mode: c_int, flags: c_int, fd: c_int, offset: i64) -> usize = |call| {
    let fits = (at, offset, (mode, flags)) == (0, 0, ORDINARY) && (1..=HUGE_PAGE).contains(&length);
    let is_served = fits && NEXT.load(Relaxed) != 0;
    is_served.then(|| cut(length.next_multiple_of(PAGE))).flatten().unwrap_or_else(call)
});

fn cut(length: usize) -> Option<usize> {
    let advance =
        |next: usize| (next.next_multiple_of(REGION) - next >= length).then_some(next + length);
    NEXT.fetch_update(Relaxed, Relaxed, advance).ok().or_else(|| {
        let start = (sys::map(2 * REGION, None).ok()? as usize).next_multiple_of(REGION);
        sys::advise(start..start + REGION, sys::MADV_HUGEPAGE);
        NEXT.store(start + length, Relaxed);
        Some(start)
    })
}
