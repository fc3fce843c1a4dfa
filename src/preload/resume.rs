//! Turns a fresh, small process into a copy of a paused one.
//!
//! Everything is mapped where the paused process had it, beside what this one has, and nothing is
//! ever mapped over: if an address is taken, the process ends and the job is run plainly.

use core::ffi::c_int;
use core::slice;

use crate::image::{
    Head, Kind, PatchHead, RESUME_VARIABLE, Region, Status, TABLE_SIZE, entry_size,
};
use crate::maps::{PROT_EXEC, PROT_READ, PROT_WRITE};
use crate::sys::{self, Buffer, O_CREAT, O_TRUNC, O_WRONLY, Stat, Text, syscall};

const MAP_PRIVATE: usize = 2;
const MAP_ANONYMOUS: usize = 0x20;
const MAP_GROWSDOWN: usize = 0x100;
const MAP_NORESERVE: usize = 0x4000;
const MAP_FIXED_NOREPLACE: usize = 0x10_0000;

/// Where the library starts when the loader is told to run it as a program.
#[unsafe(no_mangle)]
#[unsafe(naked)]
extern "C" fn _start() -> ! {
    extern "C" fn main() -> ! {
        resume(sys::variable(RESUME_VARIABLE.as_bytes()).bytes());
        sys::quit(Status::Unrestored as c_int)
    }
    core::arch::naked_asm!("and rsp, -16; call {}", sym main)
}

fn resume(request: &[u8]) -> Option<()> {
    let mut paths = request.split(|byte| *byte == b':');
    let mut open = |flags| sys::open(Buffer::new().join(&[paths.next()?])?, flags).ok();
    let [image, patches, output] = [open(0)?, open(0)?, open(O_WRONLY | O_CREAT | O_TRUNC)?];
    let mut table = [0; TABLE_SIZE / 8];
    sys::read_at(image, sys::bytes_of(&mut table), 0).ok()?;
    let (head, table): (&Head, _) = table.split_first_chunk()?;
    let [count, stack_pointer, thread_pointer, kernel_library, _] = head.map(|word| word as usize);
    let entries = || entries(table).take(count);

    let shift = sys::kernel_library().wrapping_sub(kernel_library);
    entries().try_for_each(|(region, path)| restore(region, path, image, shift))?;
    patch(patches)?;
    sys::duplicate(output, 1).ok()?;
    [image, patches, output].into_iter().for_each(sys::close);
    for (region, path) in entries().filter(|(region, _)| region[0] == Kind::Descriptor as u64) {
        let (fd, number) = (open_unchanged(region, path)?, region[1] as c_int);
        if fd != number {
            sys::duplicate(fd, number).ok()?;
            sys::close(fd);
        }
    }

    const RLIMIT_CORE: usize = 4;
    const ARCH_SET_FS: usize = 0x1002;
    let environment = sys::environment();
    // SAFETY: nothing of this process's own libc is called once the thread pointer has changed, and
    // the stack is as `pause::suspend` left it.
    unsafe {
        // The tool's handlers are gone, and after a crash the plain job runs.
        syscall!(SETRLIMIT, RLIMIT_CORE, [0_u64; 2].as_ptr()).ok()?;
        syscall!(ARCH_PRCTL, ARCH_SET_FS, thread_pointer).ok()?;
        core::arch::asm!(
            "mov rsp, rdi; pop r15; pop r14; pop r13; pop r12; pop rbx; pop rbp; ret",
            in("rdi") stack_pointer,
            in("rax") environment,
            options(noreturn),
        )
    }
}

fn entries(mut table: &[u64]) -> impl Iterator<Item = (&Region, Text)> {
    core::iter::from_fn(move || {
        let (region, path): (&Region, _) = table.split_first_chunk()?;
        table = table.get(entry_size(region[5] as usize) / 8..)?;
        Some((region, Text(path.as_ptr().cast())))
    })
}

fn open_unchanged(region: &Region, path: Text) -> Option<c_int> {
    sys::open(path, 0).ok().filter(|fd| Stat::of(*fd).is_ok_and(|it| it.status() == region[6..]))
}

/// `shift` is how far the kernel's mappings have moved.
fn restore(region: &Region, path: Text, image: c_int, shift: usize) -> Option<()> {
    let [kind, start, end, protection, offset, ..] = region.map(|word| word as usize);
    let (is, length) = (|other: Kind| kind == other as usize, end.wrapping_sub(start));
    let map = |protection: usize, flags: usize, fd: c_int, offset: usize| {
        let flags = flags | MAP_PRIVATE | MAP_NORESERVE | MAP_FIXED_NOREPLACE;
        // SAFETY: the kernel maps nothing over what is there. An old one would choose another place.
        let placed = unsafe { syscall!(MMAP, start, length, protection, flags, fd, offset) };
        (placed == Ok(start)).then_some(())
    };
    if is(Kind::Descriptor) {
        Some(())
    } else if is(Kind::Empty) {
        map(protection, MAP_ANONYMOUS, -1, 0)
    } else if is(Kind::File) {
        let fd = open_unchanged(region, path)?;
        map(protection, 0, fd, offset).inspect(|()| sys::close(fd))
    } else if is(Kind::Kernel) {
        const MOVE_TO: usize = 3;
        map(0, MAP_ANONYMOUS, -1, 0)?;
        // SAFETY: the place was just reserved, and this process's own libc asks for the time no more.
        unsafe { syscall!(MREMAP, start.wrapping_add(shift), length, length, MOVE_TO, start) }
            .ok()
            .map(drop)
    } else if is(Kind::Saved) && protection & PROT_EXEC == 0 {
        map(protection, 0, image, offset)
    } else {
        // A file's mapping cannot grow, and its file system may forbid running it.
        let growth = if is(Kind::Stack) { MAP_GROWSDOWN } else { 0 };
        map(PROT_READ | PROT_WRITE, MAP_ANONYMOUS | growth, -1, 0)?;
        fill(start, length, image, offset)?;
        // SAFETY: the mapping has just been made.
        unsafe { syscall!(MPROTECT, start, length, protection) }.ok().map(drop)
    }
}

fn fill(address: usize, length: usize, fd: c_int, offset: usize) -> Option<()> {
    // SAFETY: Braid names only memory of the image, which nothing uses yet, and only the kernel
    // writes to it.
    sys::read_at(fd, unsafe { slice::from_raw_parts_mut(address as *mut u8, length) }, offset).ok()
}

fn patch(patches: c_int) -> Option<()> {
    let (mut at, end) = (0, Stat::of(patches).ok()?.status()[2] as usize);
    while at < end {
        let mut head: PatchHead = [0; _];
        sys::read_at(patches, sys::bytes_of(&mut head), at).ok()?;
        let [address, length] = head.map(|word| word as usize);
        fill(address, length, patches, at + size_of::<PatchHead>())?;
        at += size_of::<PatchHead>() + length.next_multiple_of(8);
    }
    Some(())
}
