//! What Braid and the preloaded library say to each other. Both compile this file.
//!
//! Nothing here is stored, and each Braid embeds its own library, so there is no version.
//! Numbers are 64-bit words in the machine's byte order.

/// Names a job's log as `INODE:PATH`. The inode guards against a descriptor that has been reused.
pub const LOG_VARIABLE: &str = "BRAID_PRELOAD_LOG";
/// Holds Braid's process id. The child of that process serves jobs instead of running its `main`.
pub const SERVE_VARIABLE: &str = "BRAID_PRELOAD_SERVE";

/// The file in which the loader looks up the names of libraries.
pub const LOADER_CACHE: &core::ffi::CStr = c"/etc/ld.so.cache";
/// The exit status of a job that was ended before it could open a stream.
pub const STREAM_STATUS: i32 = 117;

/// The size of a log. Only the pages that are written take memory.
pub const LOG_SIZE: usize = 64 << 20;
/// A log opens with the number of bytes claimed for records, then the device and inode of the
/// job's folder, then a [`State`]. A claim beyond the log's end means that records were lost.
pub type LogHead = [u64; 4];
/// Where the state is in a log.
pub const STATE_OFFSET: usize = 24;

/// How a log's job stands: zero while it runs. It is no record, so that a full log cannot lose it.
pub enum State {
    /// One of its processes was ended before it could open a stream.
    OpenedStream = 1,
    /// Any process that is left is on its own.
    Over,
}

/// A record opens with its [`Call`], the error number, a detail, the lengths of its path and of
/// its second text, then the file's device, inode, size, modification time, status change time and
/// mode. The texts follow, padded to a whole word.
pub type RecordHead = [u64; 11];

/// The size of a record whose texts have `length` bytes in all.
pub const fn record_size(length: usize) -> usize {
    size_of::<RecordHead>() + length.next_multiple_of(8)
}

macro_rules! calls {
    ($($(#[$doc:meta])* $name:ident $(= $number:literal)?,)*) => {
        /// What a record tells of. Zero is left for a record whose writer was killed.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Call { $($(#[$doc])* $name $(= $number)?,)* }
        #[allow(dead_code, reason = "only Braid reads records")]
        pub const CALLS: &[Call] = &[$(Call::$name),*];
    };
}

calls! {
    /// Opened the path for reading.
    Read = 1,
    /// Looked the path up, following links.
    Look,
    /// Looked the path up without following a link. The second text is the link's target.
    LookAtLink,
    /// Asked for the permissions in the detail.
    Permit,
    /// Resolved the path to the second text.
    Resolve,
    /// Listed the folder.
    List,
    /// Created or emptied the file.
    Write,
    /// Changed a file that may have existed.
    Update,
    /// Renamed the path to that of the `Write` that follows.
    Rename,
    /// Made the folder.
    MakeFolder,
    /// Removed the path.
    Remove,
    /// Mapped the library.
    Load,
    /// The loader searched the folder for the library that it loaded as the second text.
    SearchFolder,
    /// The loader asked `ld.so.cache`, whose stamp this has, for the library that it loaded.
    SearchCache,
    /// Is about to ask the loader for a library by this bare name, and will record nothing of one
    /// that is found. Each folder that may be searched has a `SearchFolder` with that name.
    SearchByName,
    /// Is about to run the program.
    Start,
    /// Is the program, and has loaded this library. A detail of 1 says that it is an interpreter
    /// whose script is known, and that records the variables which that script depends on.
    Arrive,
    /// Read the variable.
    Variable,
    /// Formatted the local time.
    Clock,
    /// Gave a command to the shell.
    Shell,
    /// Did something that no other record expresses.
    Unknown,
}

/// Opens every message to a server, and carries its descriptors.
///
/// One descriptor is the socket for a new server, which this one forks. Two are a job's stdout and
/// stderr, and then the head gives the length of the texts that follow and the number of arguments.
/// The texts each end in a zero byte: the folder, the arguments, then the changes to the
/// environment as `NAME=value` or `NAME`.
pub type MessageHead = [u64; 2];
/// A started tool answers when it is ready. A job is answered with its process id once it has been
/// set up, then with its wait status and its peak memory in bytes. If it could not be set up, the
/// only answer is the second, with a status of zero.
pub type Answer = [u64; 2];
