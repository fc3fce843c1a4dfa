//! Runs tools with the preloaded library inside them: warm, observed or both.

mod decode;
pub(super) mod ld_cache;
mod library;
mod log;
mod pool;
mod reaper;
mod search;
mod server;
#[path = "../../preload/wire.rs"]
mod wire;

use std::collections::HashMap;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::{Arc, Mutex, OnceLock};

#[cfg(target_arch = "x86_64")]
pub(super) use self::library::IMAGE as LIBRARY;
use self::library::Library;
pub(super) use self::library::{INTERCEPTOR, fits, path as library_path, share, shared_file};
use self::log::Log;
use self::pool::Pool;
use self::server::StartUp;
use self::wire::STREAM_STATUS;
use super::children::Children;
use super::launch;
use super::{Finished, Observation, Request, Stamp, Unobserved, lock};
use crate::model::{Change, Environment};

/// Reusing a process leans on details of the architecture, and the tests have run on this one only.
const CAN_KEEP_WARM: bool = cfg!(target_arch = "x86_64");

#[derive(Debug)]
pub(super) struct Preloaded {
    env: Environment,
    /// `None` if the library does not fit.
    tools: Mutex<HashMap<Identity, Option<Arc<Pool>>>>,
    /// Dropped last, since it waits for the servers that the pools hang up on.
    library: OnceLock<Option<Library>>,
}

/// A program's real path, from which it finds its own files, and its stamp, which an upgrade changes.
type Identity = (PathBuf, Stamp);

fn identity(program: &Path) -> Option<Identity> {
    Some((program.canonicalize().ok()?, Stamp::at(program)?))
}

impl Preloaded {
    pub fn new(env: Environment) -> Self {
        Self { env, tools: Mutex::default(), library: OnceLock::new() }
    }

    fn tool(&self, program: &Path) -> Option<(&Library, Arc<Pool>)> {
        let pool =
            |(real, _): &Identity| library::fits(real).then(|| Arc::new(Pool::new(real.clone())));
        let identity = identity(program)?;
        let pool = lock(&self.tools).entry(identity).or_insert_with_key(pool).clone()?;
        Some((self.library.get_or_init(|| Library::new(self.env.clone())).as_ref()?, pool))
    }

    pub fn fits(&self, program: &Path) -> bool {
        self.tool(program).is_some()
    }

    pub fn preheat(&self, program: &Path, jobs: usize) {
        if CAN_KEEP_WARM && let Some((library, pool)) = self.tool(program) {
            pool.preheat(jobs, library);
        }
    }

    /// Gives `None` if the request is to be run without the library.
    pub fn run(&self, request: &Request, children: &Children) -> Option<Finished> {
        let request = &Request { warm: request.warm && CAN_KEEP_WARM, ..*request };
        if !request.warm && !request.observe {
            return None;
        }
        let program = request.cwd.join(request.program);
        let (library, pool) = self.tool(&program)?;
        let warm = |changes: &[Change]| {
            let (finished, start) = pool.run(request, changes, library, children)?;
            Some((finished, Some(start)))
        };
        let fresh = |changes: &[Change]| {
            Some((launch::spawn(request, &self.env, changes, children).ok()?, None))
        };
        let finished = (request.warm.then(|| attempt(request, library, warm)).flatten())
            .or_else(|| request.observe.then(|| attempt(request, library, fresh))?)?;
        let opened_stream = matches!(finished.observed, Err(Unobserved::OpenedStream));
        if !opened_stream && library.was_refused(&finished.printed.stderr) {
            // The complaint is not the tool's own output, and its later jobs should not run twice.
            lock(&self.tools).extend(identity(&program).map(|identity| (identity, None)));
            let plain = launch::spawn(request, &self.env, &request.changes([]), children).ok()?;
            return Some(Finished { observed: Err(Unobserved::HiddenChild), ..plain });
        }
        Some(finished)
    }
}

/// Runs a request once, with a log of its own. A start that it shared counts as part of it.
fn attempt(
    request: &Request,
    library: &Library,
    run: impl FnOnce(&[Change]) -> Option<(Finished, Option<Arc<StartUp>>)>,
) -> Option<Finished> {
    let log = request.observe.then(|| Log::new(request.cwd).ok()).flatten();
    let (mut finished, start) = run(&request.changes(library.changes(request.env, log.as_ref())))?;
    // A process that met a stream may be a child, of whose end the tool makes what it likes.
    let ended = ExitStatus::from_raw(STREAM_STATUS << 8);
    if log.as_ref().map_or(finished.warm && finished.status == ended, Log::close) {
        (finished.status, finished.observed) = (ended, Err(Unobserved::OpenedStream));
    } else if let Some(log) = log {
        let nothing = Observation::default();
        let start = start.as_ref().map_or(&nothing, |start| &start.seen);
        finished.observed =
            log.records().and_then(|records| decode::observation(start, &records, request.cwd));
    }
    Some(finished)
}
