//! The kernel's list of this process's mappings.

use core::ops::Range;

use crate::sys::{self, O_CLOEXEC, Text};

pub const PROT_READ: usize = 1;
pub const PROT_WRITE: usize = 2;
pub const PROT_EXEC: usize = 4;

/// One line of the list.
pub struct Mapping<'a> {
    pub range: Range<usize>,
    pub protection: usize,
    pub is_shared: bool,
    /// Where it starts in its file.
    pub offset: usize,
    /// A file's path, a word in brackets, or nothing.
    pub name: &'a [u8],
}

/// The list, if it leaves room in `buffer`.
pub fn list(buffer: &mut [u8]) -> Option<&[u8]> {
    let fd = sys::open(Text::of(c"/proc/self/maps"), O_CLOEXEC).ok()?;
    let length = sys::fill(fd, buffer);
    sys::close(fd);
    Some(&buffer[..length.ok().filter(|length| *length < buffer.len())?])
}

pub fn parse(list: &[u8]) -> impl Iterator<Item = Mapping<'_>> {
    let number = |digits| usize::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
    list.split(|byte| *byte == b'\n').filter_map(move |line| {
        let mut fields = line.splitn(6, |byte| *byte == b' ');
        let mut ends = fields.next()?.split(|byte| *byte == b'-');
        let range = number(ends.next()?)?..number(ends.next()?)?;
        let (mode, offset) = (fields.next()?, number(fields.next()?)?);
        let granted = [PROT_READ, PROT_WRITE, PROT_EXEC].into_iter().zip(mode);
        let protection = granted.filter(|(_, letter)| **letter != b'-').map(|it| it.0).sum();
        let name = fields.nth(2).unwrap_or_default().trim_ascii_start();
        let is_shared = mode.ends_with(b"s");
        // The kernel's own page lies in the upper half.
        (range.end as isize > 0).then_some(Mapping { range, protection, is_shared, offset, name })
    })
}
