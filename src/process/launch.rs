//! Starts a tool as a child of Braid, and waits for it.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use super::capture::{Capture, Writers};
use super::children::Children;
use super::{Finished, Request, Unobserved, sys};
use crate::model::outcome::Cost;

/// A variable to set (`Some`) or remove (`None`).
pub(super) type Change = (OsString, Option<OsString>);

impl Request<'_> {
    /// Every change to Braid's environment, in order, ending with `more`.
    pub(super) fn changes(&self, more: impl IntoIterator<Item = Change>) -> Vec<Change> {
        let temporaries = ("TMPDIR".into(), Some(self.temp_dir.into()));
        self.env.iter().cloned().chain([temporaries]).chain(more).collect()
    }
}

pub(super) fn command(program: &Path, changes: &[Change], writers: Writers) -> Command {
    sys::keep_children();
    let mut command = Command::new(program);
    for (name, value) in changes {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command.stdin(Stdio::null()).stdout(writers.stdout).stderr(writers.stderr);
    command
}

/// Runs a request in a new process, with `changes` as the changes to its environment.
pub(super) fn spawn(
    request: &Request,
    changes: &[Change],
    children: &Children,
) -> io::Result<Finished> {
    children.check()?;
    let start = Instant::now();
    let (capture, writers) = Capture::open(request.streams)?;
    let mut command = command(request.program, changes, writers);
    if let Some((called, args)) = request.argv.split_first() {
        command.arg0(called).args(args);
    }
    let pid = Pid::from_child(&command.current_dir(request.cwd).spawn()?);
    drop(command);
    let _listed = children.add(pid);
    let peek = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT | WaitIdOptions::NOHANG;
    let printed = capture.collect(None, || !matches!(waitid(WaitId::Pid(pid), peek), Ok(None)));
    let (status, memory) = sys::reap(pid)?;
    let cost = Cost { time: start.elapsed(), memory };
    let observed = Err(Unobserved::Unavailable);
    Ok(Finished { status, printed: printed?, cost, observed, warm: false })
}
