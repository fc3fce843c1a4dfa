//! The library that Braid preloads into tools. It records what they ask of libc, and turns a
//! started tool into a server that runs it again for each job.
//!
//! Its code runs inside other programs: before their constructors, between `vfork` and `exec`, and
//! in signal handlers. So it takes no lock, allocates nothing and leaves `errno` as libc set it.

#![no_std]

#[macro_use]
mod hook;

mod ambient;
mod channel;
mod files;
mod gcc;
mod heap;
mod job;
mod lineage;
mod loader;
mod locale;
mod log;
mod objects;
mod plan;
mod programs;
mod search;
mod server;
mod snapshot;
mod streams;
mod sys;
mod wire;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    sys::abort()
}
