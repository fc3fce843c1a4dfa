//! Puts a server's memory back as it was before its first job.
//!
//! A job is a process of its own that shares the server's memory. When it ends, the kernel takes
//! back its descriptors, threads and signal handlers, and this module takes back what it did to the
//! memory. The pages of the tool's code and heap stay mapped, which a fork would have to fault in
//! again for every job.

use core::ops::Range;
use core::slice;

use crate::heap::Reserve;
use crate::maps::{self, Mapping, PROT_WRITE};
use crate::objects;
use crate::sys::{self, PAGE, syscall};

/// Room for two lists of mappings.
const LISTING: usize = 128 << 10;
/// Room for the copy. A tool with more writable memory gets a new server for each job.
const ROOM: usize = 32 << 20;

unsafe extern "C" {
    /// Where the first frame begins. The arguments and the environment lie above it.
    safe static __libc_stack_end: usize;
}

pub struct Snapshot {
    reserve: Reserve,
    listing: &'static [u8],
    /// The contents of [`Self::saved`], one range after another.
    copy: *mut u8,
    own: Range<usize>,
    /// Whether a job has run since the memory was last as in the copy.
    dirty: bool,
    /// The extent and the table of bindings of each of the first libraries.
    objects: [[Range<usize>; 2]; 48],
}

impl Snapshot {
    /// The caller must have no other thread.
    pub fn take() -> Option<Self> {
        leave_restartable_sequences()?;
        let reserve = Reserve::new()?;
        let memory = sys::map(ROOM, None).ok()?;
        let own = memory as usize..memory as usize + ROOM;
        // Its flags now differ from any neighbour's, so it has a line of the listing to itself.
        sys::advise(own.clone(), sys::MADV_DONTDUMP);
        sys::advise(own.clone(), sys::MADV_HUGEPAGE);
        // SAFETY: the mapping is fresh, and the copy starts after this part of it.
        let listing = maps::list(unsafe { slice::from_raw_parts_mut(memory, LISTING / 2) })?;
        let mut objects = [const { [0..0, 0..0] }; _];
        let mut slots = objects.iter_mut();
        objects::each(&mut |object| {
            if let Some(slot) = slots.next() {
                *slot = [object.extent(), object.bindings().unwrap_or_default()];
            }
        });
        let snapshot = Self {
            reserve,
            listing,
            copy: memory.wrapping_add(LISTING),
            own,
            objects,
            dirty: false,
        };
        if snapshot.saved().map(|range| range.len()).sum::<usize>() > ROOM - LISTING {
            return None;
        }
        // SAFETY: both are mapped, and the sizes were just checked.
        snapshot.each_page(|live, copy, size| unsafe { copy.copy_from_nonoverlapping(live, size) });
        Some(snapshot)
    }

    /// Unmaps what the last job mapped. A linker's output cannot be run until this is done.
    pub fn release(&mut self) {
        self.dirty = true;
        self.reserve.shrink();
        let mut end = 0;
        for Mapping { range, .. } in maps::parse(self.listing) {
            if end < range.start {
                // SAFETY: nothing was mapped here before the job, which has ended.
                let _ = unsafe { syscall!(MUNMAP, end, range.start - end) };
            }
            end = range.end;
        }
    }

    /// Follows [`Self::release`]. Fails if the job changed a mapping that was there before it.
    pub fn restore(&mut self) -> Option<()> {
        if !core::mem::take(&mut self.dirty) {
            return Some(());
        }
        // SAFETY: the mapping is the snapshot's own, and its listing takes less than half this part.
        let spare = unsafe { slice::from_raw_parts_mut(self.copy.sub(LISTING / 2), LISTING / 2) };
        if maps::list(spare)? != self.listing {
            return None;
        }
        // SAFETY: the mappings are those of the snapshot, and the job that used them has ended.
        self.each_page(|live, copy, size| unsafe {
            // A page that is never written stays shared with its file or with other servers.
            if slice::from_raw_parts(live, size) != slice::from_raw_parts(copy, size) {
                self.keep_bindings(live as usize..live as usize + size, copy.cast());
                live.copy_from_nonoverlapping(copy, size);
            }
        });
        self.reserve.clear();
        Some(())
    }

    /// Gives the heap's pages back. Follows [`Self::restore`].
    pub fn shed(&mut self) {
        self.reserve.shed();
    }

    /// Moves into a page's copy the addresses of the functions that the loader has looked up, so
    /// that no later job waits for that. Those of libraries that the job loaded are left out.
    fn keep_bindings(&self, page: Range<usize>, copy: *mut usize) {
        for [_, table] in &self.objects {
            for entry in (table.start.max(page.start)..table.end.min(page.end)).step_by(8) {
                // SAFETY: the entry is an aligned word of the page, and so has one in the copy.
                let (bound, saved) =
                    unsafe { (*(entry as *const usize), &mut *copy.byte_add(entry - page.start)) };
                if bound != *saved && self.objects.iter().any(|[extent, _]| extent.contains(&bound))
                {
                    *saved = bound;
                }
            }
        }
    }

    /// All that a job can write to, but for the unused heap and the frames of the stack.
    fn saved(&self) -> impl Iterator<Item = Range<usize>> {
        let is_data = |it: &Mapping| it.protection & PROT_WRITE != 0 && !it.is_shared;
        let data = maps::parse(self.listing).filter(is_data).filter(|it| it.range != self.own);
        data.map(|Mapping { range, .. }| match self.reserve.range() {
            _ if range.contains(&__libc_stack_end) => __libc_stack_end..range.end,
            reserve if range.end == reserve.end && !reserve.is_empty() => {
                range.start..reserve.start
            }
            _ => range,
        })
    }

    /// Visits each saved page with its copy and its size.
    fn each_page(&self, visit: impl Fn(*mut u8, *mut u8, usize)) {
        let mut copy = self.copy;
        for range in self.saved() {
            for start in range.clone().step_by(PAGE) {
                let size = PAGE.min(range.end - start);
                visit(start as *mut u8, copy, size);
                copy = copy.wrapping_add(size);
            }
        }
    }
}

/// Glibc 2.35 and later give the kernel an area in which to note the thread's processor. A job
/// would find the server's there, and the kernel may kill a process that writes to it.
fn leave_restartable_sequences() -> Option<()> {
    const UNREGISTER: usize = 1;
    const SIGNATURE: usize = sys::native(0x5305_3053, 0xd428_bc00);
    let (offset, size) =
        (hidden!(__rseq_offset) as *const isize, hidden!(__rseq_size) as *const u32);
    // SAFETY: where libc has these constants, they have these types.
    let (Some(&offset), Some(&size @ 1..)) = (unsafe { (offset.as_ref(), size.as_ref()) }) else {
        return Some(());
    };
    let area = sys::thread_pointer().wrapping_add_signed(offset);
    // SAFETY: the kernel checks that this is the registered area, and marks it as unused.
    unsafe { syscall!(RSEQ, area, size.max(32), UNREGISTER, SIGNATURE) }.ok().map(drop)
}
