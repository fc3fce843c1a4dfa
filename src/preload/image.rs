//! The image of a paused process, and the requests to make and to resume one. Braid compiles this
//! file too. An image is only ever read by the library that wrote it, so there is no version.

/// Holds `FILE:NAME`. The first time that the tool opens `NAME`, it gets `FILE` instead.
pub const SUBSTITUTE_VARIABLE: &str = "BRAID_PRELOAD_SUBSTITUTE";
/// Holds the path to write an image to when the tool opens [`INNER_MARKER`].
pub const PAUSE_VARIABLE: &str = "BRAID_PRELOAD_PAUSE";
/// Holds `IMAGE:PATCHES:STDOUT`. The process becomes the one in the image.
pub const RESUME_VARIABLE: &str = "BRAID_PRELOAD_RESUME";

/// A file that is on no disk, and includes [`INNER_MARKER`]. With two of them, the tool has left its
/// source's text by the time that it is paused.
pub const OUTER_MARKER: &str = "/.braid-outer-marker";
/// An empty file that is on no disk.
pub const INNER_MARKER: &str = "/.braid-inner-marker";
/// The name that the kernel gives to a substitute.
pub const SUBSTITUTE_NAME: &str = "braid-substitute";

/// How a process that was to be paused or resumed ends, unless the tool ends it.
#[derive(Clone, Copy)]
pub enum Status {
    /// The image is written.
    Paused = 110,
    /// It holds something that an image cannot, such as a thread, or the image cannot be written.
    Unsaved,
    /// An address is taken, or a file has changed.
    Unrestored,
}

/// An image opens with a [`Head`] and its regions, in this many bytes. Their contents follow.
pub const TABLE_SIZE: usize = 64 << 10;

/// The number of regions, the stack pointer, the thread pointer, and the addresses of the kernel's
/// library and of the substitute.
pub type Head = [u64; 5];

/// A [`Kind`], the first address and the end, the protection, the offset in the image or the file,
/// the length of the path, and the file's device, inode, size, times and mode. The path follows,
/// with a zero byte, padded to a whole word.
pub type Region = [u64; 12];

/// The size of a region's entry in the table.
pub const fn entry_size(path_length: usize) -> usize {
    size_of::<Region>() + (path_length + 1).next_multiple_of(8)
}

/// Where a region's contents come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// The image.
    Saved,
    /// The image, and it grows downwards.
    Stack,
    /// A file.
    File,
    /// Nowhere: it is zero.
    Empty,
    /// The kernel, which has them elsewhere in every process.
    Kernel,
    /// It is no memory but an open file, whose number stands for the first address.
    Descriptor,
}

/// A patch opens with an address and a length. The bytes follow, padded to a whole word.
pub type PatchHead = [u64; 2];
