//! Chooses how each tool is started.

use std::io;
use std::path::Path;

use rustix::process::Signal;

use super::children::Children;
use super::preloaded::Preloaded;
use super::{Finished, Request, launch};
use crate::model::Environment;

/// Runs tools for any number of threads. Dropping it ends the warm processes.
#[derive(Debug)]
pub struct Runner {
    warm: bool,
    env: Environment,
    children: Children,
    preloaded: Preloaded,
}

impl Runner {
    /// Does no work. Without `warm`, every tool is spawned afresh.
    pub fn new(warm: bool, env: Environment) -> Self {
        Self { warm, children: Children::default(), preloaded: Preloaded::new(env.clone()), env }
    }

    /// Whether what `program` reads and writes can be recorded.
    pub fn can_observe(&self, program: &Path) -> bool {
        self.preloaded.fits(program)
    }

    /// Gets `program` warm for that many jobs at once, without waiting for it.
    pub fn preheat(&self, program: &Path, jobs: usize) {
        if self.warm {
            self.preloaded.preheat(program, jobs);
        }
    }

    /// Runs a tool to its end. An error means that it could not be started.
    pub fn run(&self, request: &Request) -> io::Result<Finished> {
        self.children.check()?;
        let request = Request { warm: request.warm && self.warm, ..*request };
        match self.preloaded.run(&request, &self.children) {
            Some(finished) => Ok(finished),
            None => launch::spawn(&request, &self.env, &request.changes([]), &self.children),
        }
    }

    pub(super) fn delegate_signals(&self) {
        self.children.delegate();
    }

    /// Signals every running tool and its children. Later runs fail with `Interrupted`.
    pub fn stop(&self, signal: i32) {
        self.children.stop(Signal::from_named_raw(signal).unwrap_or(Signal::TERM));
    }
}
