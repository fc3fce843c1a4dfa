//! Gives libc's heap room that stays mapped from one job to the next.

use core::ffi::c_int;
use core::ops::Range;
use core::slice;

use crate::hook::Any;
use crate::sys::{self, syscall};

const SIZE: c_int = 256 << 20;
pub const HUGE_PAGE: usize = 2 << 20;

unsafe extern "C" {
    safe fn mallopt(parameter: c_int, value: c_int) -> c_int;
    safe fn malloc(size: usize) -> Any;
    fn free(block: Any);
}

/// The top of the heap: free as far as `malloc` knows, and zero before each job.
pub struct Reserve {
    range: Range<usize>,
    /// The end of the part that has kept its pages.
    kept: usize,
}

impl Reserve {
    /// It is empty if the tool has an allocator of its own.
    pub fn new() -> Option<Self> {
        if is_scarce() {
            return None;
        }
        let used = set_break(0);
        let block = grow_by(SIZE);
        // The size of the free top stands just before the block.
        let end = set_break(0);
        let start = used.max(block as usize).next_multiple_of(sys::PAGE);
        let start = if end.saturating_sub(start) >= SIZE as usize { start } else { end };
        sys::advise(start..end, sys::MADV_HUGEPAGE);
        Some(Self { range: start..end, kept: start })
    }

    pub fn range(&self) -> Range<usize> {
        self.range.clone()
    }

    /// Gives back what a job took beyond the reserve.
    pub fn shrink(&self) {
        set_break(self.range.end);
    }

    /// Zeroes the reserve, so that nothing of one job can show in the next. Beyond a small part, only
    /// what the last job seems to have used keeps its pages.
    pub fn clear(&mut self) {
        const SMALL: usize = 32 << 20;
        let always = self.kept.min(self.range.start + SMALL).max(self.range.start + 1);
        let mut start = self.range.start;
        while start < self.range.end {
            let end = (start + 1).next_multiple_of(HUGE_PAGE).min(self.range.end);
            // SAFETY: this is inside the reserve, which no job is using.
            let part = unsafe { slice::from_raw_parts_mut(start as *mut u64, (end - start) / 8) };
            if start >= always && part.iter().step_by(511).take(128).all(|word| *word == 0) {
                break;
            }
            part.fill(0);
            start = end;
        }
        self.keep_until(start);
    }

    /// Gives back all the pages.
    pub fn shed(&mut self) {
        self.keep_until(self.range.start);
    }

    fn keep_until(&mut self, end: usize) {
        self.kept = end;
        sys::advise(end..self.range.end, sys::MADV_DONTNEED);
    }
}

/// Makes `malloc` go on in mappings. It then copes with a break that lies anywhere, as that of a
/// resumed process does.
pub fn leave_break() -> Option<()> {
    const NOWHERE_ELSE: usize = 0x10_0022;
    let end = set_break(0).next_multiple_of(sys::PAGE);
    // SAFETY: the kernel maps nothing over what is there.
    unsafe { syscall!(MMAP, end, sys::PAGE, 0, NOWHERE_ELSE, -1_isize) }.ok()?;
    grow_by(HUGE_PAGE as c_int / 2);
    Some(())
}

/// Has `malloc` take `size` more bytes than it needs, and keep all that it takes.
fn grow_by(size: c_int) -> Any {
    const M_TRIM_THRESHOLD: c_int = -1;
    const M_TOP_PAD: c_int = -2;
    const M_MMAP_THRESHOLD: c_int = -3;
    mallopt(M_TRIM_THRESHOLD, c_int::MAX);
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TOP_PAD, size);
    let block = core::hint::black_box(malloc(HUGE_PAGE));
    // SAFETY: the block has just been allocated.
    unsafe { free(block) };
    mallopt(M_TOP_PAD, size.min(HUGE_PAGE as c_int));
    block
}

/// Moves the end of the heap, or with zero only asks, and gives where it is.
fn set_break(end: usize) -> usize {
    // SAFETY: the end is only ever put back to where the restored `malloc` believes it to be.
    unsafe { syscall!(BRK, end) }.unwrap_or(0)
}

/// Whether the address space has a limit, under which the tool may need it all for itself.
pub fn is_scarce() -> bool {
    const RLIMIT_DATA: usize = 2;
    const RLIMIT_AS: usize = 9;
    is_limited(RLIMIT_DATA) || is_limited(RLIMIT_AS)
}

fn is_limited(resource: usize) -> bool {
    let mut limits = [0_u64; 2];
    // SAFETY: the kernel fills one `rlimit`.
    let _ = unsafe { syscall!(GETRLIMIT, resource, &raw mut limits) };
    limits[0] != u64::MAX
}
