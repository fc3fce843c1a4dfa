//! Braid runs a C, C++ or Objective-C compiler command as a parallel, cached graph of jobs.

pub mod cache;
pub mod job;
pub mod outcome;
pub mod process;
pub mod scratch;
pub mod ui;
