//! Puts the small anonymous mappings of gcc's compilers side by side in huge pages.
//!
//! gcc maps its collected heap in pieces of up to 2 MiB, and spends a tenth of a compile on faulting
//! them in. Each piece is still ordinary memory that nothing has used, so gcc may unmap, advise or
//! protect it as it likes. Only its address differs, which the kernel was free to choose anyway.

use core::ffi::c_int;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::heap::{self, HUGE_PAGE};
use crate::sys::{self, PAGE, Text};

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
