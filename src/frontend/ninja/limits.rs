//! How large a manifest may be. Anything within these is taken, and anything beyond is refused.

/// The bytes of all the files of one manifest, each counted as often as it is included.
pub(super) const MOST_TEXT: u64 = 4 << 30;

/// How many times `include` and `subninja` may read a file.
pub(super) const MOST_FILES: usize = 1_000_000;

/// How deep `include` and `subninja` may nest.
pub(super) const DEEPEST_NESTING: usize = 200;

/// The bytes of one variable or command, once expanded.
pub(super) const LONGEST_VALUE: usize = 256 << 20;

/// The bytes of one path, once expanded.
pub(super) const LONGEST_PATH: usize = 64 << 10;

/// How many variables one command may expand.
pub(super) const MOST_LOOKUPS: usize = 1_000_000;
