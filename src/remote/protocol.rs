//! What passes between Braid and the copy of itself that it sends to a worker. Both ends are the
//! same binary, so the format needs no version.

use std::ffi::OsString;
use std::path::Path;

use bstr::BString;
use serde::{Deserialize, Serialize};

use crate::model::Streams;
use crate::model::job::Job;

/// The option that makes `braid` act as the helper on a worker.
pub(crate) const OPTION: &str = "--remote-worker";
/// Paths from the top of the action's inputs.
pub(super) const HELPER: &str = "braid-worker/braid";
pub(super) const REQUEST: &str = "braid-worker/request";
pub(super) const ANSWER: &str = "braid-worker/answer";

#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    /// Its variables include every one that the compiler was seen to read.
    pub job: Job,
    pub streams: Streams,
    /// The folder, from the top of the inputs, that stands for the client's `/`.
    pub base: OsString,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Answer {
    /// An encoded entry and its large outputs.
    Done(BString, Vec<BString>),
    /// This job has to run on the client: it failed, or cannot be moved or stored.
    Declined(String),
    /// No job can run on this worker.
    Unfit(String),
}

/// Where the client's absolute `path` lies under `base`.
pub(super) fn staged(base: &Path, path: &Path) -> std::path::PathBuf {
    base.join(path.strip_prefix("/").unwrap_or(path))
}
