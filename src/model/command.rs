//! A compiler command as the user gave it.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

/// A compiler, its arguments and the folder that it runs in.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Command {
    /// The compiler, as a name on `PATH` or a path.
    pub compiler: OsString,
    /// The words after it.
    pub args: Vec<OsString>,
    /// The absolute folder that relative paths start from.
    pub cwd: Arc<Path>,
}
