//! One stored result: when it applies, and what it is.

use std::time::Duration;

use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};

use super::ToolRules;
use super::check::check;
use super::digest::Digest;
use super::facts::Facts;
use super::key;
use super::outputs::Output;
use super::record::Record;
use super::view::View;
use crate::model::job::Job;
use crate::model::outcome::Printed;
use crate::model::paths::bytes_of;
use crate::model::{Caching, Streams};
use crate::process::Launcher;

/// Stands for the folder of temporaries in stored text. A restored answer keeps it, so that a build
/// with nothing to run need not make that folder.
pub const SCRATCH: &str = "/braid-temporaries-5f0c93d1";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    /// The output names that it is bound to, if any.
    pub names: Option<Digest>,
    /// The display settings that it is bound to, if any.
    pub display: Option<Digest>,
    pub facts: Facts,
    pub outputs: Vec<Output>,
    pub stdout: BString,
    pub stderr: BString,
    #[serde(skip)]
    pub annex: Annex,
}

/// What only this machine's store knows of an entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Annex {
    /// What its tool took.
    pub time: Duration,
    /// Its exit code, which only an answer can have.
    pub code: u8,
}

impl Entry {
    pub(super) fn read(record: &Record) -> Option<Box<Self>> {
        let (entry, annex) = record.decode_annexed()?;
        Some(Box::new(Self { annex, ..entry }))
    }

    pub(super) fn record(&self, key: Digest) -> Option<Record> {
        Record::new(key, &(self, self.annex))
    }

    pub(super) fn new(
        job: &Job,
        mut facts: Facts,
        outputs: Vec<Output>,
        printed: &Printed,
        rules: &dyn ToolRules,
        cx: &Launcher,
    ) -> Self {
        let has_side = outputs.iter().any(|output| output.side_path().is_some());
        let streams = [&printed.stdout, &printed.stderr];
        let is_named = has_side || streams.iter().any(|text| key::mentions_output(job, text));
        // A side output may be a report, such as a link map.
        if !has_side && printed.is_empty() {
            for name in rules.display_variables() {
                facts.variables.remove(name.as_bytes().as_bstr());
            }
        }
        let [stdout, stderr] = streams.map(|text| match cx.scratch.existing() {
            Some(scratch) => text.replace(bytes_of(scratch), SCRATCH).into(),
            None => text.clone().into(),
        });
        let names = is_named.then(|| key::names(job));
        let display = (!printed.is_empty()).then(|| key::display(job, cx.invocation.streams));
        Self { names, display, facts, outputs, stdout, stderr, annex: Annex::default() }
    }

    /// Whether this is the job's result now, or else why not.
    pub(super) fn applies(
        &mut self,
        job: &Job,
        view: &mut View,
        cx: &Launcher,
    ) -> Result<(), String> {
        if self.names.is_some_and(|names| names != key::names(job)) {
            return Err("the output has another name".to_owned());
        }
        // What went to stderr alone reads the same if stdout leads there too.
        let apart = Streams { merged: false, ..cx.invocation.streams };
        let fits = |display| {
            display == key::display(job, cx.invocation.streams)
                || (self.stdout.is_empty() && display == key::display(job, apart))
        };
        if !self.display.is_none_or(fits) {
            return Err("its messages go to another kind of terminal or stream".to_owned());
        }
        check(&mut self.facts, job, &cx.invocation.env, view)
    }

    pub(super) fn printed(&self, job: &Job, cx: &Launcher) -> std::io::Result<Printed> {
        let spell = |text: &BString| match job.cache.caching != Caching::Answer
            && !text.is_empty()
            && text.contains_str(SCRATCH)
        {
            true => cx.scratch.dir().map(|scratch| text.replace(SCRATCH, bytes_of(scratch))),
            false => Ok(text.to_vec()),
        };
        Ok(Printed { stdout: spell(&self.stdout)?, stderr: spell(&self.stderr)? })
    }
}
