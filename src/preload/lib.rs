//! The library that Braid preloads into tools. It records what they ask of libc, turns a started
//! tool into a server that runs it again for each job, and pauses and resumes a tool.
//!
//! Its code runs inside other programs: before their constructors, between `vfork` and `exec`, and
//! in signal handlers. So it takes no lock, allocates nothing and leaves `errno` as libc set it.

#![no_std]
#![cfg_attr(not(target_arch = "x86_64"), allow(dead_code, reason = "nothing is paused there"))]

#[macro_use]
mod hook;

mod ambient;
mod channel;
mod files;
mod gcc;
mod heap;
mod image;
mod job;
mod lineage;
mod loader;
mod locale;
mod log;
mod lto;
mod maps;
mod objects;
#[cfg(target_arch = "x86_64")]
mod pause;
mod plan;
mod programs;
#[cfg(target_arch = "x86_64")]
mod resume;
mod search;
mod server;
mod snapshot;
mod streams;
mod substitute;
mod sys;
mod wire;

#[link(name = "dl")]
#[link(name = "c")]
unsafe extern "C" {}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    sys::abort()
}
