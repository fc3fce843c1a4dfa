//! Ends a job before it opens a stream to read it.
//!
//! What a job takes from a FIFO or a terminal is lost to whoever runs next, and its descriptors are
//! not the user's. Only the real compiler may read those.

use core::ffi::c_int;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::log::{self, PathAt};
use crate::sys::{
    self, AT_SYMLINK_NOFOLLOW, Buffer, FileKind, O_CREAT, O_EXCL, O_NONBLOCK, O_PATH, O_RDWR,
    O_WRONLY, Outcome, Stat, Text,
};
use crate::wire::STREAM_STATUS;
use crate::{files, lineage};

/// Whether this process is a server's job, which is guarded even without a log.
pub static WARM: AtomicBool = AtomicBool::new(false);
/// Whether it was ended here. Its server shares this memory.
pub static MET: AtomicBool = AtomicBool::new(false);

/// Returns if `file` may be opened with `flags`, with the error of looking it up if there was one.
pub fn guard(file: PathAt, flags: c_int) -> Outcome<()> {
    let reads = flags & (O_WRONLY | O_PATH) == 0 && flags & (O_CREAT | O_EXCL) != O_CREAT | O_EXCL;
    if !reads || file.1.0.is_null() || !(log::is_open() || WARM.load(Relaxed)) {
        return Ok(());
    }
    let found = file.stat(AT_SYMLINK_NOFOLLOW);
    let is_stream = match found.map(|stat| stat.kind()) {
        Ok(FileKind::File | FileKind::Folder) => false,
        Ok(FileKind::Link) => leads_to_stream(file),
        Ok(FileKind::Other) => true,
        Err(_) => names_descriptor(file.1.bytes()),
    };
    if is_stream && !is_harmless(file.1.bytes(), flags) && log::report_stream() {
        MET.store(true, Relaxed);
        // The tool's handler removes its half-written outputs.
        lineage::terminate();
        sys::quit(STREAM_STATUS);
    }
    found.map(drop)
}

fn names_descriptor(path: &[u8]) -> bool {
    path.starts_with(b"/dev/fd/") || path.starts_with(b"/proc/self/fd/")
}

/// Follows a link by hand, since `stat` would pass through a descriptor to the file behind it.
#[cold]
fn leads_to_stream(PathAt(folder, start): PathAt) -> bool {
    const MOST_LINKS: usize = 40;
    let (mut current, mut target, mut next) = (Buffer::new(), Buffer::new(), Buffer::new());
    let mut path = start;
    for _ in 0..=MOST_LINKS {
        let Ok(stat) = Stat::at(folder, path, AT_SYMLINK_NOFOLLOW) else {
            return names_descriptor(path.bytes());
        };
        if stat.kind() != FileKind::Link {
            return stat.kind() == FileKind::Other;
        }
        let (parent, name) = sys::split_path(path.bytes());
        let in_proc = |own: Stat| own.identity()[0] == stat.identity()[0];
        if sys::decimal(name).is_some()
            && PathAt::from(Text::of(c"/proc/self")).stat(0).is_ok_and(in_proc)
        {
            return true;
        }
        let Ok(target) = target.read_link(folder, path) else { return true };
        let is_whole = target.starts_with(b"/") || parent.is_empty();
        let joined =
            if is_whole { next.join(&[target]) } else { next.join(&[parent, b"/", target]) };
        let Some(joined) = joined.and_then(|path| current.join(&[path.bytes()])) else {
            return true;
        };
        path = joined;
    }
    // The links form a loop, which the tool will hear of.
    false
}

/// Devices count only by these names: `/dev/stdin` leads to `/dev/null` too.
fn is_harmless(path: &[u8], flags: c_int) -> bool {
    let mut make_flags = sys::variable(b"MAKEFLAGS").bytes().split(|byte| *byte == b' ');
    match path {
        b"/dev/null" | b"/dev/zero" | b"/dev/random" | b"/dev/urandom" => true,
        // Bash asks in this way whether it has a terminal, and reads nothing.
        b"/dev/tty" => flags & (O_RDWR | O_NONBLOCK) == O_RDWR | O_NONBLOCK,
        // The jobserver of the make that gcc starts for `-flto`, or of the one that started Braid.
        _ => {
            files::is_temporary(path)
                || make_flags.any(|flag| flag.strip_prefix(b"--jobserver-auth=fifo:") == Some(path))
        }
    }
}
