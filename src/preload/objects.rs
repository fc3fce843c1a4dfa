//! The program and the libraries that the loader has mapped.

use core::ffi::c_int;
use core::ops::Range;
use core::slice;

use crate::sys::Text;

/// The start of `dl_phdr_info`.
#[repr(C)]
pub struct Object {
    base: usize,
    pub name: Text,
    segments: *const Segment,
    count: u16,
}

/// `Elf64_Phdr`.
#[repr(C)]
struct Segment {
    kind: u32,
    _flags: u32,
    _offset: usize,
    address: usize,
    _physical: usize,
    _stored: usize,
    size: usize,
    _alignment: usize,
}

type Visit<'a> = &'a mut dyn FnMut(&Object);

#[expect(improper_ctypes, reason = "libc only passes the pointer back")]
unsafe extern "C" {
    fn dl_iterate_phdr(
        step: extern "C" fn(&Object, usize, &mut Visit) -> c_int,
        visit: &mut Visit,
    ) -> c_int;
}

pub fn each(mut visit: Visit) {
    extern "C" fn step(object: &Object, _: usize, visit: &mut Visit) -> c_int {
        visit(object);
        0
    }
    // SAFETY: the callback has the signature that libc expects.
    unsafe { dl_iterate_phdr(step, &mut visit) };
}

impl Object {
    fn segments(&self, kind: u32) -> impl Iterator<Item = Range<usize>> {
        // SAFETY: the loader gives the address and the number of the object's segments.
        let segments = unsafe { slice::from_raw_parts(self.segments, self.count.into()) };
        let chosen = segments.iter().filter(move |segment| segment.kind == kind);
        chosen
            .map(|segment| self.base + segment.address..self.base + segment.address + segment.size)
    }

    /// The addresses that it takes up.
    pub fn extent(&self) -> Range<usize> {
        const PT_LOAD: u32 = 1;
        self.segments(PT_LOAD).reduce(|first, next| first.start..next.end).unwrap_or_default()
    }

    /// The table into which the loader writes the address of each function on its first call.
    pub fn bindings(&self) -> Option<Range<usize>> {
        const PT_DYNAMIC: u32 = 2;
        const DT_PLTRELSZ: usize = 2;
        const DT_PLTGOT: usize = 3;
        let dynamic = self.segments(PT_DYNAMIC).next()?;
        // SAFETY: this segment is a mapped array of tags and values.
        let entries = unsafe {
            slice::from_raw_parts(dynamic.start as *const [usize; 2], dynamic.len() / 16)
        };
        let value = |tag| entries.iter().find(|entry| entry[0] == tag).map(|entry| entry[1]);
        // The table opens with three words of the loader's. Each relocation has 24 bytes.
        let start = value(DT_PLTGOT).filter(|table| self.extent().contains(table))? + 3 * 8;
        Some(start..start + value(DT_PLTRELSZ)? / 24 * 8)
    }
}
