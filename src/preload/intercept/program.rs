//! Tells what a file that is about to be run is.

use core::ffi::c_int;

use crate::sys::{self, AT_FDCWD, Buffer, O_CLOEXEC, Stat, Text};
use crate::{names, protocol};

#[derive(PartialEq)]
pub enum Program {
    /// A program for this machine that is named like a compiler or a wrapper. Braid tells which it is.
    Compiler,
    /// A script or an interpreter, which may start a compiler and will load this library.
    Carrier,
}

/// The size of an ELF file's header, and of each entry in its table of segments.
const HEADER: usize = 64;
const SEGMENT: usize = 56;

impl Program {
    pub fn at(path: Text) -> Option<Self> {
        let name = str::from_utf8(sys::split_path(path.bytes()).1).unwrap_or_default();
        let mut start = [0; protocol::FIRST_LINE];
        let file = File::open(path, &mut start)?;
        if let Some(interpreter) = protocol::shebang(&start) {
            protocol::is_interpreter(interpreter).then_some(())?;
            let (mut buffer, mut start) = (Buffer::new(), [0; HEADER]);
            let file = File::open(buffer.join(&[interpreter])?, &mut start)?;
            file.has_glibc(&start).map(|()| Self::Carrier)
        } else if names::is_compiler(name) || names::is_wrapper(name) {
            is_native(&start).then_some(Self::Compiler)
        } else {
            protocol::is_interpreter(path.bytes()).then_some(())?;
            file.has_glibc(&start).map(|()| Self::Carrier)
        }
    }
}

/// The little-endian number of `size` bytes at `at`.
fn field(bytes: &[u8], at: usize, size: usize) -> usize {
    bytes.iter().skip(at).take(size).rev().fold(0, |number, byte| number << 8 | usize::from(*byte))
}

fn is_native(header: &[u8]) -> bool {
    header.starts_with(b"\x7fELF\x02\x01") && field(header, 18, 2) == sys::native(62, 183)
}

struct File(c_int);

impl File {
    /// Opens a file that can be run, and that does not change the user, and reads its `start`.
    fn open(path: Text, start: &mut [u8]) -> Option<Self> {
        let stat = Stat::at(AT_FDCWD, path, 0).ok()?;
        (stat.is_file() && stat.mode() & 0o6000 == 0 && sys::can_run(path).is_ok()).then_some(())?;
        let file = Self(sys::open(path, O_CLOEXEC).ok()?);
        sys::fill(file.0, start).ok().map(|_| file)
    }

    /// `Some` if glibc's loader starts it.
    fn has_glibc(&self, header: &[u8]) -> Option<()> {
        const PT_INTERP: usize = 3;
        is_native(header).then_some(())?;
        let segment = (0..field(header, 56, 2)).find_map(|index| {
            let mut segment = [0; SEGMENT];
            let at = field(header, 32, 8).checked_add(index * SEGMENT)?;
            sys::read_at(self.0, &mut segment, at).ok()?;
            (field(&segment, 0, 4) == PT_INTERP).then_some(segment)
        })?;
        let mut path = [0; sys::PATH_MAX];
        let path = path.get_mut(..field(&segment, 32, 8).checked_sub(1)?)?;
        sys::read_at(self.0, path, field(&segment, 8, 8)).ok()?;
        path.ends_with(protocol::LOADER.as_bytes()).then_some(())
    }
}

impl Drop for File {
    fn drop(&mut self) {
        sys::close(self.0);
    }
}
