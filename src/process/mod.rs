//! Starts tools, warm or plain, and watches what they read and write. It knows nothing of jobs.

mod observation;
mod request;

pub use observation::{Access, Observation, Stamp, Unobserved};
pub use request::{Finished, Request, Streams};
