//! Chooses how each tool is started, and waits for it.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, waitid};

use super::capture::Capture;
use super::children::Children;
use super::{Finished, Request, Unobserved, sys};
use crate::outcome::Cost;

/// Runs tools for any number of threads. Dropping it ends the warm processes.
#[derive(Debug)]
pub struct Runner {
    children: Children,
}

impl Runner {
    /// Does no work. Without `warm`, every tool is spawned afresh.
    pub fn new(_warm: bool) -> Self {
        Self { children: Children::default() }
    }

    /// Whether what `program` reads and writes can be recorded.
    pub fn can_observe(&self, _program: &Path) -> bool {
        false
    }

    /// Starts the warm process of `program` without waiting for it.
    pub fn preheat(&self, _program: &Path) {}

    /// Runs a tool to its end. An error means that it could not be started.
    pub fn run(&self, request: &Request) -> io::Result<Finished> {
        self.children.check()?;
        let start = Instant::now();
        let (capture, writers) = Capture::open(request.streams)?;
        let mut command = Command::new(request.program);
        if let Some((called, args)) = request.argv.split_first() {
            command.arg0(called).args(args);
        }
        for (name, value) in request.env {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command.env("TMPDIR", request.temp_dir).current_dir(request.cwd);
        command.stdin(Stdio::null()).stdout(writers.stdout).stderr(writers.stderr);
        let pid = Pid::from_child(&command.spawn()?);
        drop(command);
        let listed = self.children.add(pid);
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT | WaitIdOptions::NOHANG;
        let printed = capture.collect(None, || !matches!(waitid(WaitId::Pid(pid), peek), Ok(None)));
        let (status, memory) = sys::reap(pid)?;
        drop(listed);
        let cost = Cost { time: start.elapsed(), memory };
        let observed = Err(Unobserved::Unavailable);
        Ok(Finished { status, printed: printed?, cost, observed, warm: false })
    }

    /// Signals every running tool and its children. Later runs fail with `Interrupted`.
    pub fn stop(&self, signal: i32) {
        self.children.stop(Signal::from_named_raw(signal).unwrap_or(Signal::TERM));
    }
}
