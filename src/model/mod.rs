//! Plain data that every other module shares. It starts no process and knows no flag.

mod command;
pub mod job;
pub mod outcome;

pub use command::Command;
