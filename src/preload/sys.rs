//! The kernel and the few parts of libc that this library uses, for x86-64 and AArch64.
//!
//! System calls are made directly, so that they touch neither `errno` nor anybody's hooks.

use core::arch::asm;
use core::ffi::{CStr, c_char, c_int};
use core::ops::Range;

pub const AT_FDCWD: c_int = -100;
pub const AT_SYMLINK_NOFOLLOW: c_int = 0x100;
pub const AT_EMPTY_PATH: c_int = 0x1000;
pub const O_WRONLY: c_int = 1;
pub const O_RDWR: c_int = 2;
pub const O_CREAT: c_int = 0o100;
pub const O_EXCL: c_int = 0o200;
pub const O_TRUNC: c_int = 0o1000;
pub const O_NONBLOCK: c_int = 0o4000;
pub const O_CLOEXEC: c_int = 0o2000000;
pub const O_PATH: c_int = 0o10000000;
pub const O_TMPFILE: c_int = 0o20000000;
pub const ENOENT: c_int = 2;
pub const EEXIST: c_int = 17;
pub const ENOTDIR: c_int = 20;
pub const EISDIR: c_int = 21;
pub const X_OK: c_int = 1;
pub const POLLIN: c_int = 1;
pub const MADV_DONTNEED: usize = 4;
pub const MADV_HUGEPAGE: usize = 14;
pub const MADV_DONTDUMP: usize = 16;
/// The size of a page on x86-64.
pub const PAGE: usize = 4096;
pub const PATH_MAX: usize = 4096;
pub const OWN_DESCRIPTORS: &[u8] = b"/proc/self/fd/";

/// What a record holds of a [`Stat`].
pub type Status = [u64; 6];
/// A result, or an error number.
pub type Outcome<T> = Result<T, c_int>;

unsafe extern "C" {
    pub static mut environ: *const Text;
    pub safe fn abort() -> !;
    pub safe fn getauxval(kind: usize) -> usize;
    safe fn __errno_location() -> *mut c_int;
}

/// Picks a value by architecture.
pub const fn native(x86_64: usize, aarch64: usize) -> usize {
    if cfg!(target_arch = "x86_64") { x86_64 } else { aarch64 }
}

/// The numbers of system calls.
pub mod number {
    use super::native;

    #[cfg(target_arch = "x86_64")]
    pub const ARCH_PRCTL: usize = 158;
    pub const BRK: usize = native(12, 214);
    pub const CHDIR: usize = native(80, 49);
    pub const CLOCK_GETTIME: usize = native(228, 113);
    pub const CLOSE: usize = native(3, 57);
    pub const DUP3: usize = native(292, 24);
    #[allow(dead_code, reason = "only the interceptor makes it")]
    pub const EXECVE: usize = native(59, 221);
    pub const EXIT_GROUP: usize = native(231, 94);
    pub const FACCESSAT: usize = native(269, 48);
    pub const FSTATAT: usize = native(262, 79);
    pub const GETCWD: usize = native(79, 17);
    pub const GETPID: usize = native(39, 172);
    pub const GETPPID: usize = native(110, 173);
    pub const GETRLIMIT: usize = native(97, 163);
    pub const GETTID: usize = native(186, 178);
    pub const MADVISE: usize = native(28, 233);
    pub const MEMFD_CREATE: usize = native(319, 279);
    pub const MMAP: usize = native(9, 222);
    pub const MPROTECT: usize = native(10, 226);
    pub const MREMAP: usize = native(25, 216);
    pub const MUNMAP: usize = native(11, 215);
    pub const NANOSLEEP: usize = native(35, 101);
    pub const OPENAT: usize = native(257, 56);
    pub const PPOLL: usize = native(271, 73);
    pub const PRCTL: usize = native(157, 167);
    pub const PREAD: usize = native(17, 67);
    pub const PWRITE: usize = native(18, 68);
    pub const READ: usize = native(0, 63);
    pub const READLINKAT: usize = native(267, 78);
    pub const RECVMSG: usize = native(47, 212);
    pub const RSEQ: usize = native(334, 293);
    pub const SETRLIMIT: usize = native(160, 164);
    pub const SIGNALFD4: usize = native(289, 74);
    pub const SIGPROCMASK: usize = native(14, 135);
    pub const TKILL: usize = native(200, 130);
    pub const WAIT4: usize = native(61, 260);
    pub const WRITE: usize = native(1, 64);
}

/// Makes the system call of that name. Each argument is cast to a word.
macro_rules! syscall {
    ($name:ident $(, $argument:expr)*) => {
        $crate::sys::enter($crate::sys::number::$name, [$($argument as usize),*])
    };
}
pub(crate) use syscall;

/// # Safety
/// The arguments must be what the system call expects.
pub unsafe fn enter<const N: usize>(number: usize, arguments: [usize; N]) -> Outcome<usize> {
    let [a, b, c, d, e, f] = core::array::from_fn(|i| arguments.get(i).copied().unwrap_or(0));
    let result: isize;
    // SAFETY: this is the kernel's calling convention, and the caller vouches for the arguments.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("syscall", inlateout("rax") number => result, in("rdi") a, in("rsi") b, in("rdx") c,
            in("r10") d, in("r8") e, in("r9") f, lateout("rcx") _, lateout("r11") _, options(nostack));
        #[cfg(target_arch = "aarch64")]
        asm!("svc 0", in("x8") number, inlateout("x0") a => result, in("x1") b, in("x2") c,
            in("x3") d, in("x4") e, in("x5") f, options(nostack));
    }
    if (-4095..0).contains(&result) { Err(-result as c_int) } else { Ok(result as usize) }
}

/// A C string or null. It must stay alive and unchanged while the value is in use.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text(pub *const c_char);

impl Text {
    pub const NULL: Self = Self(core::ptr::null());

    pub const fn of(text: &CStr) -> Self {
        Self(text.as_ptr())
    }

    pub fn bytes<'a>(self) -> &'a [u8] {
        // SAFETY: a `Text` that is not null points to a live C string.
        if self.0.is_null() { &[] } else { unsafe { CStr::from_ptr(self.0) }.to_bytes() }
    }
}

/// Room for a path.
pub struct Buffer([u8; PATH_MAX]);

impl Buffer {
    pub fn new() -> Self {
        Self([0; PATH_MAX])
    }

    /// The parts as one C string, if they fit.
    pub fn join(&mut self, parts: &[&[u8]]) -> Option<Text> {
        let mut end = 0;
        for part in parts {
            self.0.get_mut(end..end + part.len())?.copy_from_slice(part);
            end += part.len();
        }
        *self.0.get_mut(end)? = 0;
        Some(Text(self.0.as_ptr().cast()))
    }

    /// Repeats libc's search of `folders`, the value of `PATH`, which goes through no hook. `passed`
    /// gets each file that it passes over, and whether that could be run.
    pub fn search(
        &mut self,
        name: Text,
        folders: Text,
        passed: impl Fn(Text, Outcome<()>),
    ) -> Option<Text> {
        let folders = if folders.0.is_null() { b"/bin:/usr/bin" } else { folders.bytes() };
        folders.split(|byte| *byte == b':').find_map(|folder| {
            let folder = if folder.is_empty() { b"." } else { folder };
            let path = self.join(&[folder, b"/", name.bytes()])?;
            let permission = can_run(path);
            if permission.is_ok() && Stat::at(AT_FDCWD, path, 0).is_ok_and(|stat| stat.is_file()) {
                return Some(path);
            }
            passed(path, permission);
            None
        })
    }

    pub fn read_link(&mut self, folder: c_int, path: Text) -> Outcome<&[u8]> {
        // SAFETY: the kernel writes at most the given length.
        let length =
            unsafe { syscall!(READLINKAT, folder, path.0, self.0.as_mut_ptr(), PATH_MAX) }?;
        Ok(&self.0[..length])
    }

    /// The absolute path of an open file, or of the working folder.
    pub fn locate(&mut self, fd: c_int) -> Outcome<&[u8]> {
        if fd == AT_FDCWD {
            // SAFETY: the kernel writes at most the given length.
            let length = unsafe { syscall!(GETCWD, self.0.as_mut_ptr(), PATH_MAX) }?;
            return Ok(&self.0[..length - 1]);
        }
        let (mut name, digits) = ([0; 40], Digits::of(fd as usize));
        let whole = OWN_DESCRIPTORS.iter().chain(digits.bytes());
        name.iter_mut().zip(whole).for_each(|(place, byte)| *place = *byte);
        self.read_link(AT_FDCWD, Text(name.as_ptr().cast()))
    }
}

/// A number in decimal.
pub struct Digits([u8; 20], usize);

impl Digits {
    pub fn of(mut number: usize) -> Self {
        let mut digits = [0; 20];
        let length = number.checked_ilog10().unwrap_or(0) as usize + 1;
        for digit in digits[..length].iter_mut().rev() {
            (*digit, number) = (b'0' + (number % 10) as u8, number / 10);
        }
        Self(digits, length)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0[..self.1]
    }
}

/// A path's folder, which is empty if it names none, and its last part.
pub fn split_path(path: &[u8]) -> (&[u8], &[u8]) {
    match path.iter().rposition(|byte| *byte == b'/') {
        Some(slash) => (&path[..slash.max(1)], &path[slash + 1..]),
        None => (b"", path),
    }
}

pub fn folder_of(path: &[u8]) -> &[u8] {
    match split_path(path) {
        (b"", _) => b".",
        (folder, _) => folder,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    File,
    Folder,
    Link,
    /// A FIFO, a socket or a device.
    Other,
}

/// `struct stat`, which is 18 words long on x86-64 and 16 on AArch64.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Stat([u64; native(18, 16)]);

impl Stat {
    pub fn at(folder: c_int, path: Text, flags: c_int) -> Outcome<Self> {
        let mut stat = Self([0; _]);
        // SAFETY: the kernel fills one `struct stat`.
        unsafe { syscall!(FSTATAT, folder, path.0, &raw mut stat, flags) }.map(|_| stat)
    }

    pub fn of(fd: c_int) -> Outcome<Self> {
        Self::at(fd, Text::of(c""), AT_EMPTY_PATH)
    }

    /// The device and the inode.
    pub fn identity(&self) -> [u64; 2] {
        [self.0[0], self.0[1]]
    }

    pub fn links(&self) -> u64 {
        self.0[2] >> native(0, 32)
    }

    pub fn mode(&self) -> u64 {
        self.0[native(3, 2)] & 0xffff_ffff
    }

    pub fn kind(&self) -> FileKind {
        match self.mode() & 0o170000 {
            0o100000 => FileKind::File,
            0o040000 => FileKind::Folder,
            0o120000 => FileKind::Link,
            _ => FileKind::Other,
        }
    }

    pub fn is_file(&self) -> bool {
        self.kind() == FileKind::File
    }

    pub fn changed(&self) -> i64 {
        nanoseconds([self.0[13], self.0[14]])
    }

    pub fn status(&self) -> Status {
        let modified = nanoseconds([self.0[11], self.0[12]]);
        [self.0[0], self.0[1], self.0[6], modified as u64, self.changed() as u64, self.mode()]
    }
}

fn nanoseconds([seconds, rest]: [u64; 2]) -> i64 {
    seconds.wrapping_mul(1_000_000_000).wrapping_add(rest) as i64
}

/// The clock from which the kernel takes the times of files, in nanoseconds.
pub fn coarse_time() -> i64 {
    const CLOCK_REALTIME_COARSE: usize = 5;
    let mut time = [0; 2];
    // SAFETY: the kernel fills one `timespec`.
    let _ = unsafe { syscall!(CLOCK_GETTIME, CLOCK_REALTIME_COARSE, &raw mut time) };
    nanoseconds(time)
}

pub fn sleep(nanoseconds: i64) {
    // SAFETY: the kernel reads one `timespec`.
    let _ = unsafe { syscall!(NANOSLEEP, [0, nanoseconds].as_ptr()) };
}

pub fn open(path: Text, flags: c_int) -> Outcome<c_int> {
    const PRIVATE: usize = 0o600;
    // SAFETY: the kernel only reads the path.
    unsafe { syscall!(OPENAT, AT_FDCWD, path.0, flags, PRIVATE) }.map(|fd| fd as c_int)
}

pub fn can_run(path: Text) -> Outcome<()> {
    // SAFETY: the kernel only reads the path.
    unsafe { syscall!(FACCESSAT, AT_FDCWD, path.0, X_OK) }.map(drop)
}

pub fn duplicate(fd: c_int, onto: c_int) -> Outcome<usize> {
    // SAFETY: no memory is involved.
    unsafe { syscall!(DUP3, fd, onto) }
}

pub fn close(fd: c_int) {
    // SAFETY: no memory is involved.
    let _ = unsafe { syscall!(CLOSE, fd) };
}

/// Maps writable memory: that of a file, shared, or else fresh and private.
pub fn map(length: usize, file: Option<c_int>) -> Outcome<*mut u8> {
    let (flags, fd) = file.map_or((0x4022, -1), |fd| (1, fd));
    // SAFETY: the kernel chooses an address that is not in use.
    unsafe { syscall!(MMAP, 0, length, 3, flags, fd) }.map(|address| address as *mut u8)
}

/// Advises the kernel about memory that this library has mapped or reserved.
pub fn advise(range: Range<usize>, advice: usize) {
    // SAFETY: the only advice that changes contents is given for memory that nothing is using.
    let _ = unsafe { syscall!(MADVISE, range.start, range.len(), advice) };
}

/// Reads until the buffer is full or the input ends, and gives the length.
pub fn fill(fd: c_int, buffer: &mut [u8]) -> Outcome<usize> {
    let mut length = 0;
    while let rest @ [_, ..] = &mut buffer[length..] {
        // SAFETY: the kernel writes at most the given length.
        match unsafe { syscall!(READ, fd, rest.as_mut_ptr(), rest.len()) }? {
            0 => break,
            read => length += read,
        }
    }
    Ok(length)
}

/// Fills all of `buffer` from a place in a file.
pub fn read_at(fd: c_int, buffer: &mut [u8], offset: usize) -> Outcome<()> {
    // SAFETY: the kernel writes at most the given length.
    whole(buffer.len(), |done| unsafe {
        syscall!(PREAD, fd, buffer.as_mut_ptr().add(done), buffer.len() - done, offset + done)
    })
}

/// Writes all of `bytes` to a place in a file.
pub fn write_at(fd: c_int, bytes: &[u8], offset: usize) -> Outcome<()> {
    // SAFETY: the kernel reads at most the given length.
    whole(bytes.len(), |done| unsafe {
        syscall!(PWRITE, fd, bytes.as_ptr().add(done), bytes.len() - done, offset + done)
    })
}

fn whole(length: usize, mut transfer: impl FnMut(usize) -> Outcome<usize>) -> Outcome<()> {
    const EIO: c_int = 5;
    let mut done = 0;
    while done < length {
        done += Some(transfer(done)?).filter(|count| *count > 0).ok_or(EIO)?;
    }
    Ok(())
}

pub fn bytes_of(words: &mut [u64]) -> &mut [u8] {
    // SAFETY: any bytes make a word.
    unsafe { core::slice::from_raw_parts_mut(words.as_mut_ptr().cast(), size_of_val(words)) }
}

/// Where the kernel has mapped its own library.
pub fn kernel_library() -> usize {
    const AT_SYSINFO_EHDR: usize = 33;
    getauxval(AT_SYSINFO_EHDR)
}

pub fn thread_pointer() -> usize {
    let pointer;
    // SAFETY: this only reads where the thread's own storage is.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("mov {}, fs:0", out(reg) pointer, options(nostack, readonly));
        #[cfg(target_arch = "aarch64")]
        asm!("mrs {}, tpidr_el0", out(reg) pointer, options(nostack, nomem));
    }
    pointer
}

/// Ends the process at once.
pub fn quit(status: c_int) -> ! {
    // SAFETY: no memory is involved.
    let _ = unsafe { syscall!(EXIT_GROUP, status) };
    abort()
}

/// What a call into libc came to, given whether it succeeded.
pub fn outcome(succeeded: bool) -> Outcome<()> {
    // SAFETY: libc gives the address of this thread's `errno`.
    if succeeded { Ok(()) } else { Err(unsafe { *__errno_location() }) }
}

pub fn set_error(error: c_int) {
    // SAFETY: libc gives the address of this thread's `errno`.
    unsafe { *__errno_location() = error };
}

/// The environment, which is null until libc has started.
pub fn environment() -> *const Text {
    // SAFETY: it is read by value, as libc's `getenv` reads it.
    unsafe { environ }
}

/// # Safety
/// `array` must be null, or end in a null and stay alive.
pub unsafe fn entries(array: *const Text) -> impl Iterator<Item = Text> {
    let indices = (0..).take_while(move |_| !array.is_null());
    // SAFETY: the walk stops at the null that ends the array.
    indices.map(move |index| unsafe { *array.add(index) }).take_while(|entry| !entry.0.is_null())
}

/// The value of a variable, or null. The lookup is not recorded.
pub fn variable(name: &[u8]) -> Text {
    // SAFETY: libc keeps it so.
    let entries = unsafe { entries(environment()) }.filter(|_| !name.is_empty());
    let mut values = entries.filter_map(|e| e.bytes().strip_prefix(name)?.strip_prefix(b"="));
    values.next().map_or(Text::NULL, |value| Text(value.as_ptr().cast()))
}

/// The number that `digits` spell.
pub fn decimal(digits: &[u8]) -> Option<u64> {
    str::from_utf8(digits).ok()?.parse().ok()
}
