//! The installed compiler: where it is, what it is, and what it says it would do for a command.

mod listing;
mod locate;
mod probe;

pub use listing::{Line, Listing};
pub use locate::{Compiler, find_program, is_compiler_name, is_launcher};

use crate::job::Triple;

/// Whose driver a compiler is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// LLVM's, Apple's included.
    Clang,
    /// GNU's.
    Gcc,
}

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
