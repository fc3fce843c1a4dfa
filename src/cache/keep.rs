//! Stores the result of a job that has run, if it can be proved to follow from known inputs.

use std::path::Path;

use foldhash::HashMap;
use rustix::fs::FileType;

use super::dates::{Dating, date_debug_map, date_for_pragma, dating};
use super::entry::Entry;
use super::facts::{Contents, Facts};
use super::files::{bytes_of, file_type, stat};
use super::gather::Accesses;
use super::history::History;
use super::key::{self, Key, input_digest};
use super::lookup::Ticket;
use super::outputs::{Output, Place, capture_declared, capture_side};
use super::policy::{NotStored, admit_probe, shown};
use super::record::Record;
use super::{Cache, Context, Miss};
use crate::model::job::{File, Job, Tool};
use crate::model::outcome::{Cost, Printed};
use crate::process::{Finished, Unobserved};

/// All that one run depended on, its temporaries aside, and the side outputs that it wrote.
#[derive(Clone, Debug)]
pub struct Evidence {
    pub(super) facts: Facts,
    pub(super) side: Vec<Output>,
    /// Whether the facts are complete, which without observation they are not.
    pub(super) observed: bool,
}

impl Evidence {
    pub(super) fn of(entry: &Entry, observed: bool) -> Self {
        let side = entry.outputs.iter().filter(|output| matches!(output.place, Place::Path(_)));
        Self { facts: entry.facts.clone(), side: side.cloned().collect(), observed }
    }
}

impl Cache {
    /// Stores what a successful run left. Call it before anything else may write to its outputs.
    pub fn store(
        &self,
        job: &Job,
        miss: &Miss,
        finished: &Finished,
        cx: &Context,
    ) -> Result<Evidence, NotStored> {
        let gather = |ticket: &Ticket| match &ticket.survey {
            Some(survey) => survey.evidence(job, &self.files, cx),
            None => self.evidence(job, finished, cx),
        };
        let stored = self.keep(job, miss, gather, (&finished.printed, finished.cost), cx);
        if !job.tool.is_driver() {
            self.store.count(|ledger| match stored {
                Ok(_) => ledger.stored += 1,
                Err(_) => ledger.not_stored += 1,
            });
        }
        stored
    }

    /// Stores the outputs of `job`, which did not run itself: other jobs, with the evidence in
    /// `parts`, made the same outputs between them, printed `printed` and took `cost`.
    pub fn store_combined<'a>(
        &self,
        job: &Job,
        miss: &Miss,
        parts: impl IntoIterator<Item = Result<&'a Evidence, &'a NotStored>>,
        (printed, cost): (&Printed, Cost),
        cx: &Context,
    ) -> Result<Evidence, NotStored> {
        let gather = |ticket: &Ticket| {
            if let Some(survey) = &ticket.survey {
                return survey.evidence(job, &self.files, cx);
            }
            let mut all = Evidence { facts: Facts::default(), side: Vec::new(), observed: true };
            for part in parts {
                let part = part.map_err(NotStored::clone)?;
                all.facts.merge(&part.facts, dating(job) != Dating::None);
                all.side.extend_from_slice(&part.side);
                all.observed &= part.observed;
            }
            date_for_pragma(&mut all.facts.files);
            if all.observed { Ok(all) } else { Err(Unobserved::Unavailable.into()) }
        };
        self.keep(job, miss, gather, (printed, cost), cx)
    }

    fn keep(
        &self,
        job: &Job,
        miss: &Miss,
        gather: impl FnOnce(&Ticket) -> Result<Evidence, NotStored>,
        (printed, cost): (&Printed, Cost),
        cx: &Context,
    ) -> Result<Evidence, NotStored> {
        let ticket = miss.ticket.as_deref();
        let stored = ticket.map_err(NotStored::clone).and_then(|ticket| {
            let Evidence { facts, side, observed } = gather(ticket)?;
            self.confirm_inputs(job, &ticket.key, &facts, cx)?;
            confirm_outputs(job, miss)?;
            let mut outputs = side.clone();
            outputs.extend(capture_declared(job, &side, &self.store, cx)?);
            let entry = Entry::new(job, facts, outputs, printed, cx);
            let record = Record::new(ticket.key.digest, &entry).ok_or(NotStored::TooLarge)?;
            self.store.prepend(ticket.key.digest, &record, None)?;
            self.signpost(ticket.key.digest, ticket.shared.as_ref());
            Ok(Evidence { facts: entry.facts, side, observed })
        });
        if !job.tool.is_driver() {
            self.files.forget_stamps();
            let key = ticket.ok().map(|ticket| &ticket.key);
            let history = History::new(job, key, cost, miss.source_edits, stored.as_ref().err());
            self.store.set_note(key::identity(job), &history);
        }
        stored
    }

    /// What an observed run depended on, for a job that is not worth an entry of its own.
    pub fn evidence(
        &self,
        job: &Job,
        finished: &Finished,
        cx: &Context,
    ) -> Result<Evidence, NotStored> {
        let observed = finished.observed.as_ref().map_err(Unobserved::clone)?;
        if observed.clock {
            return Err(NotStored::Clock);
        }
        let accesses = Accesses::sort(job, observed, cx)?;
        let mut facts = accesses.facts(job, observed, &self.files, finished.cost.time)?;
        if job.tool.is_driver() {
            admit_probe(job, &facts, &finished.printed.stderr)?;
        }
        if job.tool == Tool::Linker
            && job.triple.is_apple()
            && let Some(output) = job.outputs.first()
        {
            let path = cx.scratch.locate(job, output)?;
            if path.is_file() {
                date_debug_map(&path, &mut facts.files)?;
            }
        }
        let side = capture_side(job, &accesses.touched, &self.store)?;
        Ok(Evidence { facts, side, observed: true })
    }

    /// Checks that the tool read the declared inputs that the key was made from.
    fn confirm_inputs(
        &self,
        job: &Job,
        key: &Key,
        facts: &Facts,
        cx: &Context,
    ) -> Result<(), NotStored> {
        let mut read = HashMap::default();
        for file in &facts.files {
            if let Contents::Hashed { digest, .. } = file.contents {
                read.insert(&file.path[..], digest);
            }
        }
        for (input, keyed) in job.inputs.iter().zip(&key.inputs) {
            // Only this build writes temporaries, and a default digest stands for no contents.
            if input.is_temp() || *keyed == Default::default() {
                continue;
            }
            let digest = match read.get(bytes_of(input.name())) {
                Some(digest) => *digest,
                None => input_digest(job, input, self, cx)?,
            };
            if digest != *keyed {
                return Err(NotStored::Changed(shown(input.name())));
            }
        }
        Ok(())
    }
}

/// Checks that the tool wrote each output. An option can keep it from that, and a file from before
/// must not be taken for its result.
fn confirm_outputs(job: &Job, miss: &Miss) -> Result<(), NotStored> {
    let is_unwritten = |name: &&Path| {
        stat(&job.cwd.join(name)).is_none_or(|now| {
            file_type(&now) == FileType::RegularFile && miss.old_outputs.contains(&now)
        })
    };
    let mut named = job.outputs.iter().filter(|output| !output.is_temp()).map(File::name);
    named.find(is_unwritten).map_or(Ok(()), |name| Err(NotStored::Unwritten(shown(name))))
}
