//! What the installed compiler says of itself, and of what it would do for a command.

mod line;
mod listing;
mod questions;

pub use line::Line;
pub(crate) use line::{Parts, output_position, position_after};
pub use listing::Listing;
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
