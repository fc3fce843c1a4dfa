//! Plain data that every other module shares. It starts no process and knows no flag.

mod command;
mod invocation;
pub mod job;
pub mod outcome;
pub(crate) mod paths;
mod policy;

pub use command::Command;
pub use invocation::{Change, Environment, Invocation, Streams};
pub use policy::{CachePolicy, Caching, Inherited, LaunchPolicy, Omission, OutputNames};
pub use policy::{Sharing, Times, Warmth};
