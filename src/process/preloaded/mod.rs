//! Runs tools with the preloaded library inside them: warm, observed or both.

mod decode;
mod library;
mod log;
mod warm;
#[path = "../../preload/wire.rs"]
mod wire;

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use self::library::Library;
use self::log::Log;
use self::warm::Server;
use super::children::Children;
use super::launch::{self, Change};
use super::{Finished, Request, Unobserved};

#[derive(Debug, Default)]
pub(super) struct Preloaded {
    library: OnceLock<Option<Library>>,
    /// By real path, from which tools find their own files. `None` if the library does not fit.
    tools: Mutex<HashMap<PathBuf, Option<Arc<Tool>>>>,
}

/// A program that the library fits. Its server is `None` if it could not be started.
type Tool = OnceLock<Option<Server>>;

impl Preloaded {
    fn tool(&self, program: &Path) -> Option<(&Library, Arc<Tool>)> {
        let real = program.canonicalize().ok()?;
        let mut tools = self.tools.lock().unwrap_or_else(PoisonError::into_inner);
        let entry =
            tools.entry(real).or_insert_with_key(|real| library::fits(real).then(Arc::default));
        let tool = entry.clone()?;
        Some((self.library.get_or_init(|| Library::new().ok()).as_ref()?, tool))
    }

    pub fn fits(&self, program: &Path) -> bool {
        self.tool(program).is_some()
    }

    pub fn preheat(&self, program: &Path) {
        if let Some((library, tool)) = self.tool(program) {
            tool.get_or_init(|| Server::start(program, library).ok());
        }
    }

    /// Gives `None` if the request is to be run without the library.
    pub fn run(&self, request: &Request, children: &Children) -> Option<Finished> {
        if !request.warm && !request.observe {
            return None;
        }
        let program = request.cwd.join(request.program);
        let (library, tool) = self.tool(&program)?;
        let server =
            request.warm.then(|| tool.get_or_init(|| Server::start(&program, library).ok()));
        let warm = server.and_then(|server| {
            let server = server.as_ref()?;
            let start = server.start_for(request)?;
            attempt(request, library, Some(start), |changes| server.run(request, changes, children))
        });
        let spawn = |changes: &[Change]| launch::spawn(request, changes, children);
        let finished = match warm {
            None if request.observe => attempt(request, library, None, spawn)?,
            warm => warm?,
        };
        if library.was_refused(&finished.printed.stderr) {
            // The loader's complaint is not the tool's own output.
            let plain = launch::spawn(request, &request.changes([]), children).ok()?;
            return Some(Finished { observed: Err(Unobserved::HiddenChild), ..plain });
        }
        Some(finished)
    }
}

/// Runs a request once. `start` holds the records of the server that forks it, if one does.
fn attempt(
    request: &Request,
    library: &Library,
    start: Option<&[u8]>,
    run: impl FnOnce(&[Change]) -> io::Result<Finished>,
) -> Option<Finished> {
    let log = request.observe.then(|| Log::new(request.cwd).ok()).flatten();
    let mut finished = run(&request.changes(library.changes(request.env, log.as_ref()))).ok()?;
    if let Some(log) = log {
        finished.observed = log
            .records()
            .and_then(|records| decode::observation(&[start.unwrap_or_default(), &records]));
    }
    Some(finished)
}
