//! What came of one job, as a worker reports it.

use std::ffi::OsString;
use std::io;
use std::process::ExitStatus;
use std::time::Duration;

use crate::cache::{Digest, Footprint, NotStored};
use crate::model::outcome::{Cost, Outcome, Printed};
use crate::process::{Finished, Spilled, Unobserved};

#[derive(Debug)]
pub(crate) struct JobResult {
    /// How its tool ended, or why it could not start.
    pub status: io::Result<ExitStatus>,
    pub printed: Printed,
    /// What it printed before that.
    pub spilled: Spilled,
    pub outcome: Outcome,
    /// Whether its tool was stopped from reading something that can be read only once.
    pub opened_stream: bool,
    /// For a question: the variables that its tool is known to have read. Unset ones may be missing.
    pub variables: Vec<OsString>,
    pub(super) reason: Option<String>,
    pub(super) not_stored: Option<String>,
    /// Whether it went on from a saved opening, or why not.
    pub(super) resumed: Option<Result<(), String>>,
    /// A digest of all that it left, if it succeeded and an image is being tried on it.
    pub(super) evidence: Option<Digest>,
    pub(super) cost: Cost,
    /// What its tool took for the result that was restored.
    pub(super) saved: Duration,
    /// The same for an earlier hit, whose job had to run after all to make this one's input.
    pub(super) undone: Option<Duration>,
    /// Whether a tool ran for it though its outcome is that of a hit.
    pub(super) has_run_too: bool,
    /// What it rests on, if anybody needs to know.
    pub(super) footprint: Result<Footprint, NotStored>,
    /// How it differs from what the cache or a shortcut gave, if it was verified and does.
    pub(super) difference: Option<String>,
}

impl JobResult {
    pub(super) fn new(outcome: Outcome, printed: Printed) -> Self {
        Self {
            status: Ok(ExitStatus::default()),
            printed,
            spilled: Spilled::default(),
            outcome,
            opened_stream: false,
            variables: Vec::new(),
            reason: None,
            not_stored: None,
            resumed: None,
            evidence: None,
            cost: Cost::default(),
            saved: Duration::ZERO,
            undone: None,
            has_run_too: false,
            footprint: Err(Unobserved::Unavailable.into()),
            difference: None,
        }
    }

    pub(super) fn of_run(finished: io::Result<Finished>) -> Self {
        match finished {
            Ok(Finished { status, printed, spilled, cost, observed, .. }) => {
                let outcome = if status.success() { Outcome::Ran } else { Outcome::Failed };
                let opened_stream = matches!(observed, Err(Unobserved::OpenedStream));
                let variables = observed.map(|seen| seen.variables).unwrap_or_default();
                let rest = Self::new(outcome, printed);
                Self { status: Ok(status), spilled, cost, opened_stream, variables, ..rest }
            }
            Err(error) => {
                Self { status: Err(error), ..Self::new(Outcome::Failed, Printed::default()) }
            }
        }
    }

    /// The tool's exit code, if it started and was not killed.
    pub fn code(&self) -> Option<i32> {
        self.status.as_ref().ok()?.code()
    }
}
