//! What a [`Runner`](super::Runner) is asked to do, and what it answers.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitStatus;

use serde::{Deserialize, Serialize};

use super::{Observation, Unobserved};
use crate::model::outcome::{Cost, Printed};

/// How Braid's own output streams look, so that a tool can be given streams that look the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Streams {
    /// Whether stdout and stderr lead to one place, so that their order matters.
    pub merged: bool,
    /// The width of the terminal, if stderr is one.
    pub terminal: Option<u16>,
}

/// One process to run. Its stdin is empty and its output is captured.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// The program's path.
    pub program: &'a Path,
    /// Its command line, `argv[0]` included.
    pub argv: &'a [OsString],
    /// Its folder.
    pub cwd: &'a Path,
    /// Variables set (`Some`) or removed (`None`) on top of Braid's own environment.
    pub env: &'a [(OsString, Option<OsString>)],
    /// Braid's private folder for temporaries, which the tool gets as `TMPDIR`.
    pub temp_dir: &'a Path,
    /// What its streams should look like.
    pub streams: Streams,
    /// Whether the program is safe to start once and use for many jobs.
    pub warm: bool,
    /// Whether to record what it reads and writes.
    pub observe: bool,
}

/// A process that has ended, well or badly.
#[derive(Clone, Debug)]
pub struct Finished {
    /// How it ended.
    pub status: ExitStatus,
    /// What it printed.
    pub printed: Printed,
    /// What it took.
    pub cost: Cost,
    /// What it read and wrote.
    pub observed: Result<Observation, Unobserved>,
    /// Whether it ran in a warm process.
    pub warm: bool,
}
