//! The program and the libraries that the loader has mapped.

use core::ffi::c_int;
use core::ops::Range;
use core::slice;

use crate::sys::Text;

pub const DT_NEEDED: usize = 1;
pub const DT_SONAME: usize = 14;
pub const DT_RPATH: usize = 15;
pub const DT_RUNPATH: usize = 29;

/// The start of `dl_phdr_info`.
#[derive(Clone, Copy)]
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

/// The first object that is `wanted`, in the order of loading.
pub fn find(wanted: impl Fn(&Object) -> bool) -> Option<Object> {
    let mut found = None;
    each(&mut |object| found = found.or_else(|| wanted(object).then_some(*object)));
    found
}

pub fn program() -> Option<Object> {
    find(|_| true)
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

    /// The part that the loader has written to and then made read-only.
    pub fn relocated(&self) -> Range<usize> {
        const PT_GNU_RELRO: u32 = 0x6474_e552;
        self.segments(PT_GNU_RELRO).reduce(|first, next| first.start..next.end).unwrap_or_default()
    }

    /// The values that its dynamic section has for `tag`.
    fn values(&self, tag: usize) -> impl Iterator<Item = usize> {
        const PT_DYNAMIC: u32 = 2;
        // SAFETY: this segment is a mapped array of tags and values.
        let entries = self.segments(PT_DYNAMIC).flat_map(|dynamic| unsafe {
            slice::from_raw_parts(dynamic.start as *const [usize; 2], dynamic.len() / 16)
        });
        let entries = entries.take_while(|entry| entry[0] != 0);
        entries.filter(move |entry| entry[0] == tag).map(|entry| entry[1])
    }

    /// The same, for a tag whose values are strings.
    pub fn texts<'a>(&self, tag: usize) -> impl Iterator<Item = &'a [u8]> {
        const DT_STRTAB: usize = 5;
        self.values(tag).filter_map(|offset| {
            let table = self.values(DT_STRTAB).next()?;
            // The loader leaves the address relative if the section is read-only.
            let table = if self.extent().contains(&table) { table } else { self.base + table };
            Some(Text((table + offset) as *const _).bytes())
        })
    }

    /// The table into which the loader writes the address of each function on its first call.
    pub fn bindings(&self) -> Option<Range<usize>> {
        const DT_PLTRELSZ: usize = 2;
        const DT_PLTGOT: usize = 3;
        let value = |tag| self.values(tag).next();
        // The table opens with three words of the loader's. Each relocation has 24 bytes.
        let start = value(DT_PLTGOT).filter(|table| self.extent().contains(table))? + 3 * 8;
        Some(start..start + value(DT_PLTRELSZ)? / 24 * 8)
    }
}
