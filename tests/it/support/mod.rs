//! What the tests share: a throwaway project, and runs of it with and without Braid.

mod run;
mod sandbox;
mod tools;
mod waiting;

pub use run::{Report, ReportedJob, Run};
pub use sandbox::{Sandbox, runner};
pub use tools::{BRAID, CLANGS, COMPILERS, apple_flags, cxx, quote, tool, without_privileges};
pub use waiting::{wait_for_group, wait_until};

/// How many times as many generated cases to try.
pub fn fuzz_factor() -> u64 {
    std::env::var("BRAID_FUZZ").map_or(1, |times| times.parse().unwrap())
}
