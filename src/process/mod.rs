//! Starts tools, warm or plain, and watches what they read and write. It knows nothing of jobs.

mod capture;
mod children;
mod interrupt;
mod launch;
mod observation;
#[cfg_attr(not(preload), path = "unavailable.rs")]
mod preloaded;
mod request;
mod runner;
mod scratch;
mod sys;

pub(crate) use interrupt::Interrupt;
pub use observation::{Access, Observation, Stamp, Unobserved};
pub use request::{Finished, Request, Streams};
pub use runner::Runner;
pub use scratch::Scratch;
pub(crate) use sys::{is_ignored, parent_jobserver};

/// No lock here guards anything that a panic could leave half changed.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
