//! The warm processes of one tool.
//!
//! While jobs come one at a time, the started tool runs them itself. Once several may run at once,
//! one server is set aside to fork the others.

use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::library::Library;
use super::server::{Server, StartUp};
use crate::model::Change;
use crate::process::children::Children;
use crate::process::{Finished, Request, lock};

#[derive(Debug)]
pub(super) struct Pool {
    program: PathBuf,
    idle: Mutex<Vec<Server>>,
    parent: Mutex<Option<Server>>,
    /// Whether the tool has been started at all.
    begun: AtomicBool,
    /// Whether it has shown that it cannot be kept warm.
    refused: AtomicBool,
}

impl Pool {
    pub fn new(program: PathBuf) -> Self {
        let (idle, parent, begun, refused) = Default::default();
        Self { program, idle, parent, begun, refused }
    }

    /// Starts the tool for that many jobs, and does not wait for it.
    pub fn preheat(&self, jobs: usize, library: &Library) {
        let first = !self.begun.swap(true, Relaxed);
        let start = || first.then(|| Server::start(&self.program, library).ok()).flatten();
        if jobs < 2 {
            lock(&self.idle).extend(start());
        } else if let parent @ None = &mut *lock(&self.parent) {
            *parent = lock(&self.idle).pop().or_else(start);
        }
    }

    /// Runs a job, and gives with it the start that it shared. After `None` the job is not running,
    /// and may be tried in another way.
    pub fn run(
        &self,
        request: &Request,
        changes: &[Change],
        library: &Library,
        children: &Children,
    ) -> Option<(Finished, Arc<StartUp>)> {
        // An idle server may have ended since its last job, and so may the one that is set aside.
        for attempt in 0..3 {
            let idle = if attempt == 0 { lock(&self.idle).pop() } else { None };
            let Some(mut server) = idle.or_else(|| self.another(attempt == 2, library).ok()) else {
                continue;
            };
            let start = self.wait_for(&mut server).ok()?;
            if !start.suits(request, &library.env) {
                lock(&self.idle).push(server);
                return None;
            }
            children.check().ok()?;
            if let Ok(running) = server.begin(request, changes) {
                let finished = server.finish(running, children).ok()?;
                lock(&self.idle).push(server);
                return Some((finished, start));
            }
        }
        None
    }

    fn another(&self, afresh: bool, library: &Library) -> io::Result<Server> {
        if self.refused.load(Relaxed) {
            return Err(io::ErrorKind::Unsupported.into());
        }
        if !self.begun.swap(true, Relaxed) {
            return Server::start(&self.program, library);
        }
        let mut slot = lock(&self.parent);
        let kept = slot.take().filter(|_| !afresh);
        let mut parent = kept.map_or_else(|| Server::start(&self.program, library), Ok)?;
        self.wait_for(&mut parent)?;
        let child = parent.fork()?;
        *slot = Some(parent);
        Ok(child)
    }

    fn wait_for(&self, server: &mut Server) -> io::Result<Arc<StartUp>> {
        server.ready().inspect_err(|_| self.refused.store(true, Relaxed))
    }
}
