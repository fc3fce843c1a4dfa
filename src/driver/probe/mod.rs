//! What the installed compiler says of itself, and of what it would do for a command.

mod listing;
mod outline;
mod questions;

pub use listing::{Line, Listing};
pub(crate) use outline::{Parts, output_position, position_after};
pub(crate) use questions::Prober;

use crate::driver::compiler::Family;
use crate::model::job::Triple;

/// What the stages need to know of the compiler, for one command.
#[derive(Clone, Debug)]
pub struct Toolchain {
    /// Whose driver it is.
    pub family: Family,
    /// Its major version.
    pub version: u32,
    /// Whether it takes C files for C++.
    pub cxx: bool,
    /// The command's target.
    pub triple: Triple,
}
