//! `build.ninja` as a build: ninja's rules decide what is out of date, and Braid how to make it.
//!
//! `syntax` reads a `manifest`, which with the `logs` is a `project`. `scan` marks what is `dirty`,
//! `plan` keeps track of what is left, and `builder` does what ninja does around each command.
//! `run` gives the plan to the executor, where each edge's `attempt` takes its `steps` in turn.

mod attempt;
mod builder;
mod byproducts;
mod dirty;
pub(crate) mod disk;
mod dry_run;
mod expand;
mod interner;
mod limits;
mod logs;
mod manifest;
mod missing;
mod plan;
mod prefetch;
mod project;
mod results;
mod run;
mod scan;
mod slot;
mod spelling;
mod steps;
mod syntax;
mod variables;

pub(crate) use attempt::INTERRUPTED;
pub(crate) use builder::{Builder, Completion, Event, Options, Status};
pub(crate) use dirty::State;
pub(crate) use dry_run::dry_run;
pub(crate) use expand::quote;
pub(crate) use manifest::{EdgeId, FileId, List, Manifest};
pub(crate) use plan::{Plan, Tally};
pub(crate) use project::{Compaction, Project, RawLogs};
pub(crate) use run::run;
pub(crate) use spelling::suggestion;
pub(crate) use steps::is_trial;
pub(crate) use syntax::dyndep::load as load_dyndep;
pub(crate) use syntax::input::leading_number;
pub(crate) use syntax::parser::{Parser, PhonyCycle};
pub(crate) use variables::{Name, ScopeId};

/// The version of ninja whose behaviour this is.
pub(crate) const VERSION: &str = "1.13.2";

/// Why ninja would stop, in its words, since tools read them.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Error {
    pub message: String,
    /// Whether ninja calls it "fatal" and not "error".
    pub is_fatal: bool,
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_fatal: false }
    }

    pub fn fatal(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_fatal: true }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(disk::cause(error))
    }
}
