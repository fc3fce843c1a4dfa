//! Stops a tool when it opens a marker, and writes an image from which copies of it can go on.
//!
//! The tool's source is a substitute, far larger than its text. Each copy gets another text there.

use core::ffi::c_int;
use core::ops::Range;
use core::slice;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::image::{
    Head, INNER_MARKER, Kind, OUTER_MARKER, PAUSE_VARIABLE, Region, SUBSTITUTE_NAME, Status,
    TABLE_SIZE, entry_size,
};
use crate::maps::{self, Mapping, PROT_READ, PROT_WRITE};
use crate::sys::{self, Buffer, O_CREAT, O_EXCL, O_WRONLY, PAGE, Stat, Text, syscall};
use crate::{heap, lineage, log, objects};

/// Room for the list of mappings.
const LISTING: usize = 64 << 10;
/// A process that holds more is not worth saving.
const LARGEST_IMAGE: usize = 1 << 30;
/// The descriptors that are looked at. A tool gets the lowest that is free.
const DESCRIPTORS: Range<c_int> = 3..256;

static IS_EXPECTED: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    static mut __curbrk: usize;
}

/// Makes the process one that an image can hold, if it is to be paused.
pub fn expect() {
    if !sys::variable(PAUSE_VARIABLE.as_bytes()).0.is_null() {
        IS_EXPECTED.store(true, Relaxed);
        DESCRIPTORS.for_each(sys::close);
        heap::leave_break().unwrap_or_else(|| end(Status::Unsaved));
    }
}

fn end(status: Status) -> ! {
    sys::quit(status as c_int)
}

/// Hears of each file that the tool opens, and gives the descriptor if it is a marker.
pub fn open(path: Text) -> Option<c_int> {
    IS_EXPECTED.load(Relaxed).then_some(())?;
    if path.bytes() == OUTER_MARKER.as_bytes() {
        return file_of(&["#include \"", INNER_MARKER, "\"\n"]);
    }
    (path.bytes() == INNER_MARKER.as_bytes()).then_some(())?;
    let environment = suspend(save);
    // This is now another process, whose environment is still on its first stack.
    IS_EXPECTED.store(false, Relaxed);
    // SAFETY: there is one thread. With no record of the break, libc asks the kernel for it.
    unsafe { (sys::environ, __curbrk) = (environment, 0) };
    log::reopen();
    heap::Reserve::new();
    file_of(&[])
}

/// A file in memory, whose inode no file on disk can come to have.
fn file_of(parts: &[&str]) -> Option<c_int> {
    // SAFETY: the kernel only reads the name.
    let fd = unsafe { syscall!(MEMFD_CREATE, c"marker".as_ptr(), 1) }.ok()? as c_int;
    let write = |at, part: &&str| sys::write_at(fd, part.as_bytes(), at).map(|()| at + part.len());
    parts.iter().try_fold(0, write).ok().map(|_| fd)
}

fn is_substitute(mapping: &Mapping) -> bool {
    mapping
        .name
        .strip_prefix(b"/memfd:")
        .is_some_and(|it| it.starts_with(SUBSTITUTE_NAME.as_bytes()))
}

/// Leaves the registers that a call preserves on the stack, and calls `save` with the stack pointer.
/// It returns in each resumed process, by [`crate::resume`], with that process's environment.
#[unsafe(naked)]
extern "C" fn suspend(save: extern "C" fn(usize) -> !) -> *const Text {
    core::arch::naked_asm!(
        "push rbp; push rbx; push r12; push r13; push r14; push r15",
        "mov rax, rdi; mov rdi, rsp; push rax; call rax",
    )
}

extern "C" fn save(stack_pointer: usize) -> ! {
    end(write_image(stack_pointer).map_or(Status::Unsaved, |()| Status::Paused))
}

/// Changes no memory but its own frames, which lie below `stack_pointer`.
fn write_image(stack_pointer: usize) -> Option<()> {
    lineage::is_alone().then_some(())?;
    let (mut listing, mut table) = ([0; LISTING], Table::new());
    for fd in DESCRIPTORS {
        let Ok(stat) = Stat::of(fd) else { continue };
        (stat.is_file() && fd + 1 < DESCRIPTORS.end).then_some(())?;
        let number = fd as usize..0;
        table.add(Kind::Descriptor, number, [0; 2], Buffer::new().locate(fd).ok()?)?;
    }
    let path = sys::variable(PAUSE_VARIABLE.as_bytes());
    let image = sys::open(path, O_WRONLY | O_CREAT | O_EXCL).ok()?;
    let (mut length, mut source) = (TABLE_SIZE, None);
    for mapping in maps::parse(maps::list(&mut listing)?) {
        let Mapping { range, protection, offset, name, .. } = &mapping;
        let (range, protection) = (range.clone(), *protection);
        match kind_of(&mapping) {
            // Each process gets a log of its own.
            _ if log::is_at(range.start) => Some(()),
            _ if is_substitute(&mapping) => {
                source.replace(range.start).is_none().then_some(())?;
                table.add(Kind::Empty, range, [PROT_READ | PROT_WRITE, 0], b"")
            }
            _ if mapping.is_shared => None,
            kind @ (Kind::Saved | Kind::Stack) => {
                let start =
                    if kind == Kind::Stack { stack_pointer & !(PAGE - 1) } else { range.start };
                table.add(kind, start..range.end, [protection, length], b"")?;
                // SAFETY: the range is mapped and readable, and only the kernel looks at it.
                let bytes = unsafe { slice::from_raw_parts(start as *const u8, range.end - start) };
                (length + bytes.len() <= LARGEST_IMAGE).then_some(())?;
                sys::write_at(image, bytes, length).ok().inspect(|()| length += bytes.len())
            }
            Kind::File => table.add(Kind::File, range, [protection, *offset], name),
            kind => table.add(kind, range, [protection, 0], b""),
        }?;
    }
    let places = [stack_pointer, sys::thread_pointer(), sys::kernel_library(), source?];
    table.words[1..size_of::<Head>() / 8].copy_from_slice(&places.map(|place| place as u64));
    sys::write_at(image, sys::bytes_of(&mut table.words), 0).ok()
}

fn kind_of(Mapping { range, protection, name, .. }: &Mapping) -> Kind {
    let overlaps = |other: Range<usize>| other.start < range.end && range.start < other.end;
    let is_code = || {
        let library = objects::find(|object| overlaps(object.extent()));
        library.is_some_and(|library| !overlaps(library.relocated()))
    };
    match *name {
        _ if *protection == 0 => Kind::Empty,
        [b'[', b'v', ..] => Kind::Kernel,
        b"[stack]" => Kind::Stack,
        _ if protection & PROT_WRITE != 0 || name.ends_with(b" (deleted)") => Kind::Saved,
        [b'/', ..] if is_code() => Kind::File,
        _ => Kind::Saved,
    }
}

struct Table {
    words: [u64; TABLE_SIZE / 8],
    used: usize,
}

impl Table {
    fn new() -> Self {
        Self { words: [0; _], used: size_of::<Head>() / 8 }
    }

    fn add(
        &mut self,
        kind: Kind,
        range: Range<usize>,
        [protection, offset]: [usize; 2],
        path: &[u8],
    ) -> Option<()> {
        let size = entry_size(path.len()) / 8;
        let entry = self.words.get_mut(self.used..self.used + size)?;
        let (region, name) = entry.split_at_mut(size_of::<Region>() / 8);
        sys::bytes_of(name)[..path.len()].copy_from_slice(path);
        let numbers = [kind as usize, range.start, range.end, protection, offset, path.len()];
        region[..6].copy_from_slice(&numbers.map(|number| number as u64));
        if !path.is_empty() {
            let stat = Stat::at(sys::AT_FDCWD, Text(name.as_ptr().cast()), 0).ok()?;
            region[6..].copy_from_slice(&stat.status());
        }
        self.used += size;
        self.words[0] += 1;
        Some(())
    }
}
