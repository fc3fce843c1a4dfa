//! Starts tools, warm or plain, and watches what they read and write. It knows no compiler.

mod capture;
mod children;
mod intercept;
mod interrupt;
mod jobserver;
mod launch;
mod launcher;
mod observation;
mod pause;
#[cfg_attr(not(preload), path = "unavailable.rs")]
mod preloaded;
#[path = "../preload/intercept/protocol.rs"]
mod protocol;
mod request;
mod runner;
mod scratch;
mod spill;
mod surroundings;
mod sys;

pub(crate) use self::jobserver::{Jobserver, has_jobserver};
pub use crate::model::{Environment, Inherited, Streams};
pub(crate) use intercept::{Channel, Intercepted, Interceptor};
pub(crate) use launch::is_script;
pub(crate) use launcher::{Launcher, Start};
pub use observation::{Access, Observation, Stamp, Unobserved};
pub(crate) use pause::{INNER_MARKER, OUTER_MARKER, Patch, ProcessImage, Substitute};
pub(crate) use pause::{host, pause_into, was_paused, was_unrestored};
pub use request::{Finished, Request};
pub use runner::Runner;
pub use scratch::Scratch;
pub use spill::Spilled;
pub(crate) use surroundings::{in_place_of_compiler, invocation};
pub(crate) use sys::{
    close_absent_streams_on_exec, heeds_broken_pipe, inherit_broken_pipe, load_average, pad_heap,
};

/// The path by which Braid's children reach a file that it has open.
pub(crate) fn descriptor_path(file: &impl std::os::fd::AsRawFd) -> String {
    format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd())
}

/// No lock here guards anything that a panic could leave half changed.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
