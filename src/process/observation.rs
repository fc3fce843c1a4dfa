//! What a tool and its children asked of the system, as plain data. It knows nothing of caches.

use std::ffi::OsString;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// What `stat` says of a file. Once its clock tick has passed, an equal stamp means equal contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    /// The device that holds the file.
    pub device: u64,
    /// Its inode number.
    pub inode: u64,
    /// Its size in bytes.
    pub size: u64,
    /// Its modification time, in nanoseconds since 1970.
    pub modified: i64,
    /// Its status change time, in nanoseconds since 1970.
    pub changed: i64,
    /// Its type and permission bits.
    pub mode: u32,
}

impl Stamp {
    /// The stamp of what `path` leads to.
    pub(crate) fn at(path: &Path) -> Option<Self> {
        path.metadata().ok().as_ref().map(Self::of)
    }

    /// The device and the inode, which all paths to one file share.
    pub(crate) fn identity(&self) -> (u64, u64) {
        (self.device, self.inode)
    }

    /// The same of what `path` leads to.
    pub(crate) fn identity_at(path: &Path) -> Option<(u64, u64)> {
        Self::at(path).map(|stamp| stamp.identity())
    }

    /// The stamp in a file's metadata.
    pub fn of(metadata: &Metadata) -> Self {
        let nanoseconds =
            |seconds: i64, rest| seconds.wrapping_mul(1_000_000_000).wrapping_add(rest);
        Self {
            device: metadata.dev(),
            inode: metadata.ino(),
            size: metadata.size(),
            modified: nanoseconds(metadata.mtime(), metadata.mtime_nsec()),
            changed: nanoseconds(metadata.ctime(), metadata.ctime_nsec()),
            mode: metadata.mode(),
        }
    }
}

/// One thing that a tool did with a path.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    /// Opened it for reading. The stamp is from that moment, after its clock tick had passed.
    Read(Stamp),
    /// Has it mapped as its program or as a shared library.
    Loaded(Stamp),
    /// Looked it up, following links, and found it.
    Found(Stamp),
    /// Looked it up, following links, and found nothing.
    Absent,
    /// Asked whether it can be read, written or run (the bits of `access(2)`), and got this answer.
    Permitted {
        /// The bits asked about.
        mode: u8,
        /// The answer.
        granted: bool,
    },
    /// Asked whether it is a symbolic link (`lstat`, `readlink`), and where it points if so.
    /// Only [`Access::read_link`] can ask again.
    Link(Option<PathBuf>),
    /// Resolved it to this path with `realpath`.
    Resolved(PathBuf),
    /// Listed it as a folder. The stamp is from the moment of opening.
    Listed(Stamp),
    /// Created it, emptied it or renamed something onto it.
    Written,
    /// Opened it for writing and kept what was in it.
    Updated,
    /// Made it as a folder, or tried to.
    MadeFolder,
    /// Removed it or tried to, or renamed it away after writing it.
    Removed,
    /// Renamed it away without having written it, or tried to.
    Renamed,
}

impl Access {
    /// What an [`Access::Link`] of this absolute path would hold now. Besides the links on disk
    /// there is one that stands for what `ld.so.cache` gives for the names of a job's libraries.
    pub fn read_link(path: &Path) -> Option<PathBuf> {
        #[cfg(preload)]
        if let Some(target) = super::preloaded::ld_cache::read_link(path) {
            return Some(target);
        }
        path.read_link().ok()
    }
}

/// Everything seen of one job.
#[derive(Clone, Debug, Default)]
pub struct Observation {
    /// Accesses in order, exact repeats dropped. A relative path is relative to the job's folder.
    /// None is under `/proc`, `/sys` or `/dev`, except in `/dev/shm`.
    pub paths: Vec<(PathBuf, Access)>,
    /// The names of the environment variables that were read.
    pub variables: Vec<OsString>,
    /// Whether the local time was formatted, as for `__TIME__`.
    pub clock: bool,
    /// Whether that happened more than once.
    pub clock_again: bool,
}

/// Why a job's inputs could not all be seen.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unobserved {
    /// Observation was not asked for, or the library cannot load into this tool.
    #[error("the tool cannot be observed")]
    Unavailable,
    /// A child process did not load the library.
    #[error("starts a program that cannot be observed")]
    HiddenChild,
    /// An interpreter ran, and those read the whole environment unseen.
    #[error("runs a script")]
    Script,
    /// The log filled up, or a call failed or did something that an [`Access`] cannot express.
    #[error("made a call that cannot be replayed")]
    Inexpressible,
    /// It was ended before it could open a FIFO, a socket, a device or one of its own descriptors
    /// to read it. Nothing was consumed. A warm job can end so even if it was not to be observed.
    #[error("reads a stream")]
    OpenedStream,
}
