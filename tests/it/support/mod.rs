//! What the tests share: a throwaway project, and runs of it with and without Braid.

mod run;
mod sandbox;
mod tools;
mod waiting;

pub use run::{Report, Run};
pub use sandbox::{Sandbox, runner};
pub use tools::{BRAID, CLANGS, COMPILERS, apple_flags, cxx, quote, tool, without_privileges};
pub use waiting::{wait_for_group, wait_until};
