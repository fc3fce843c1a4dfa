//! Gives libc's heap room that stays mapped from one job to the next.

use core::ffi::c_int;
use core::ops::Range;
use core::slice;

use crate::hook::Any;
use crate::sys::{self, syscall};

const SIZE: c_int = 256 << 20;
const HUGE_PAGE: usize = 2 << 20;

unsafe extern "C" {
    safe fn mallopt(parameter: c_int, value: c_int) -> c_int;
    safe fn malloc(size: usize) -> Any;
    fn free(block: Any);
}

/// The top of the heap: free as far as `malloc` knows, and zero before each job.
pub struct Reserve(Range<usize>);

impl Reserve {
    /// It is empty if the tool has an allocator of its own.
    pub fn new() -> Option<Self> {
        const M_TRIM_THRESHOLD: c_int = -1;
        const M_TOP_PAD: c_int = -2;
        const M_MMAP_THRESHOLD: c_int = -3;
        const RLIMIT_DATA: usize = 2;
        const RLIMIT_AS: usize = 9;
        // Under these limits the tool may need the address space for itself.
        if is_limited(RLIMIT_DATA) || is_limited(RLIMIT_AS) {
            return None;
        }
        let used = set_break(0);
        mallopt(M_TRIM_THRESHOLD, c_int::MAX);
        mallopt(M_MMAP_THRESHOLD, 32 << 20);
        mallopt(M_TOP_PAD, SIZE);
        let block = core::hint::black_box(malloc(HUGE_PAGE));
        // SAFETY: the block has just been allocated.
        unsafe { free(block) };
        mallopt(M_TOP_PAD, HUGE_PAGE as c_int);
        // The size of the free top stands just before the block.
        let end = set_break(0);
        let start = used.max(block as usize).next_multiple_of(4096);
        let reserve =
            Self(if end.saturating_sub(start) >= SIZE as usize { start } else { end }..end);
        sys::advise(reserve.range(), sys::MADV_HUGEPAGE);
        Some(reserve)
    }

    pub fn range(&self) -> Range<usize> {
        self.0.clone()
    }

    /// Gives back what a job took beyond the reserve.
    pub fn shrink(&self) {
        set_break(self.0.end);
    }

    /// Zeroes the reserve, so that nothing of one job can show in the next. Only the part that the
    /// last job seems to have used keeps its pages.
    pub fn clear(&self) {
        let mut start = self.0.start;
        while start < self.0.end {
            let end = (start + 1).next_multiple_of(HUGE_PAGE).min(self.0.end);
            // SAFETY: this is inside the reserve, which no job is using.
            let part = unsafe { slice::from_raw_parts_mut(start as *mut u64, (end - start) / 8) };
            if start > self.0.start && part.iter().step_by(511).take(128).all(|word| *word == 0) {
                break;
            }
            part.fill(0);
            start = end;
        }
        sys::advise(start..self.0.end, sys::MADV_DONTNEED);
    }
}

/// Moves the end of the heap, or with zero only asks, and gives where it is.
fn set_break(end: usize) -> usize {
    // SAFETY: the end is only ever put back to where the restored `malloc` believes it to be.
    unsafe { syscall!(BRK, end) }.unwrap_or(0)
}

fn is_limited(resource: usize) -> bool {
    let mut limits = [0_u64; 2];
    // SAFETY: the kernel fills one `rlimit`.
    let _ = unsafe { syscall!(GETRLIMIT, resource, &raw mut limits) };
    limits[0] != u64::MAX
}
