//! Finds and restores a job's result, or works out why there is none.

use super::check::check;
use super::digest::Digest;
use super::entry::Entry;
use super::facts::{Gap, find_gaps};
use super::fallback::Survey;
use super::files::{Moment, bytes_of, stat};
use super::history::History;
use super::key::{self, Key};
use super::policy::{NotStored, admit};
use super::record::Record;
use super::relocate::Shared;
use super::{Cache, Context, Evidence, outputs};
use crate::model::job::{File, Job, Phase};
use crate::model::outcome::{Cost, Printed};
use crate::process::Stamp;

/// About what it costs to write a manifest again, in the microseconds of `View::effort`.
const REWRITE_EFFORT: u64 = 200;
/// The same for loading an entry that proves not to apply.
const ENTRY_EFFORT: u64 = 60;

/// The answer to a lookup.
#[derive(Debug)]
pub enum Lookup {
    /// The job need not run.
    Hit(Hit),
    /// It must.
    Miss(Miss),
}

/// A result that applies, not yet restored.
#[derive(Debug)]
pub struct Hit {
    pub(super) ticket: Box<Ticket>,
    pub(super) entry: Box<Entry>,
}

/// A job that has to run.
#[derive(Clone, Debug)]
pub struct Miss {
    /// Why, in users' words.
    pub reason: String,
    /// What it took when it last ran.
    pub past: Option<Cost>,
    /// How many misses in a row, this one included, came from an edit of its source file alone.
    pub source_edits: u32,
    pub(super) ticket: Result<Box<Ticket>, NotStored>,
    /// The stamps of the outputs that are there before it runs.
    pub(super) old_outputs: Vec<Stamp>,
}

/// What storing a result needs to know of the lookup before it.
#[derive(Clone, Debug)]
pub(super) struct Ticket {
    pub key: Key,
    /// How other checkouts and machines know the job. A plain hit does not work it out.
    pub shared: Option<Shared>,
    /// What went into the key in place of observation.
    pub survey: Option<Survey>,
}

impl Hit {
    /// What the result rests on, for [`Cache::store_combined`].
    pub fn evidence(&self) -> Evidence {
        Evidence::of(&self.entry, self.ticket.survey.is_none())
    }
}

impl Miss {
    /// Whether the job is to be observed, which it is only if its result can then be stored.
    pub fn is_observed(&self) -> bool {
        self.ticket.as_ref().is_ok_and(|ticket| ticket.survey.is_none())
    }
}

impl Cache {
    /// Looks for the result of a job whose declared inputs are ready. It writes no output.
    pub fn lookup(&self, job: &Job, cx: &Context) -> Lookup {
        // A link may read, undeclared, anything that the build has written.
        if job.phase.is_join() {
            self.files.forget_stamps();
        }
        match self.search(job, cx) {
            Ok((ticket, Ok(entry))) => Lookup::Hit(Hit { ticket, entry }),
            Ok((ticket, Err(objection))) => Lookup::Miss(self.miss(job, Ok(ticket), objection, cx)),
            Err(refusal) => Lookup::Miss(self.miss(job, Err(refusal), None, cx)),
        }
    }

    fn search(&self, job: &Job, cx: &Context) -> Result<(Box<Ticket>, Found), NotStored> {
        let key = Key::new(job, self, cx)?;
        // What is refused was never stored, so a hit need not wait for the question.
        let found = if self.options.observe { self.find(job, key.digest, cx) } else { Err(None) };
        if found.is_err() {
            admit(job)?;
        }
        if found.is_ok() || (self.options.observe && cx.runner.can_observe(&job.program)) {
            let shared =
                (found.is_err() && !job.tool.is_driver()).then(|| Shared::new(job, &key, None));
            let borrow = || self.borrow(job, key.digest, shared.as_ref()?, cx);
            let found = found.or_else(|objection| borrow().ok_or(objection));
            return Ok((Box::new(Ticket { key, shared, survey: None }), found));
        }
        self.deferred.write_inputs(job, cx);
        let survey = Survey::take(job, &self.files, cx)?;
        let shared = Some(Shared::fixed(&key, survey.without_code));
        let key = key.salted(&survey.digest.0);
        let found = self.find(job, key.digest, cx);
        Ok((Box::new(Ticket { key, shared, survey: Some(survey) }), found))
    }

    pub(super) fn find(&self, job: &Job, key: Digest, cx: &Context) -> Found {
        let mut view = self.files.view(&job.cwd);
        let mut objection = None;
        for record in self.store.manifest(key) {
            let Some(mut entry) = record.decode::<Box<Entry>>() else { continue };
            match entry.applies(job, &mut view, cx) {
                Ok(()) => {
                    if view.effort > REWRITE_EFFORT {
                        self.refresh(job, key, &mut entry, &record);
                    }
                    return Ok(entry);
                }
                Err(reason) if objection.is_none() => {
                    // Most of what it read will be read again, and need not be hashed again.
                    self.files.learn(entry.facts.digests());
                    objection = Some(reason);
                }
                Err(_) => {}
            }
            view.effort += ENTRY_EFFORT;
        }
        Err(objection)
    }

    /// Moves an entry to the front with today's stamps, so that the next hit is a quick one.
    fn refresh(&self, job: &Job, key: Digest, entry: &mut Entry, old: &Record) {
        let (now, mut view) = (Moment::now(), self.files.fresh_view(&job.cwd));
        let absent = entry.facts.gaps.iter().flat_map(Gap::paths);
        let Ok(gaps) = find_gaps(absent, &mut view, now) else { return };
        entry.facts.gaps = gaps;
        if let Some(record) = Record::new(key, entry) {
            let _ = self.store.prepend(key, &record, Some(old));
        }
    }

    /// Writes a hit's outputs and returns what the job printed, or turns the hit into a miss.
    pub fn restore(&self, job: &Job, hit: Hit, cx: &Context) -> Result<Printed, Miss> {
        let restored = outputs::restore(job, &hit.entry.outputs, self, cx)
            .and_then(|()| hit.entry.printed(job, cx).map_err(|error| error.to_string()));
        // Only a link reads an object without declaring it, and a link looks afresh.
        let is_object = matches!(job.phase, Phase::Backend | Phase::Assemble);
        if !is_object && !job.outputs.iter().all(File::is_temp) {
            self.files.forget_stamps();
        }
        if restored.is_ok() && !job.tool.is_driver() {
            self.store.count(|ledger| ledger.restored += 1);
            self.deferred.release_inputs(job);
        }
        restored.map_err(|reason| self.decline(job, hit, &reason, cx))
    }

    /// Turns a hit that the caller cannot use into a miss.
    pub fn decline(&self, job: &Job, hit: Hit, reason: &str, cx: &Context) -> Miss {
        Miss { reason: reason.to_owned(), ..self.miss(job, Ok(hit.ticket), None, cx) }
    }

    fn miss(
        &self,
        job: &Job,
        ticket: Result<Box<Ticket>, NotStored>,
        objection: Option<String>,
        cx: &Context,
    ) -> Miss {
        self.deferred.write_inputs(job, cx);
        let has_history = !job.tool.is_driver();
        let last: Option<History> =
            has_history.then(|| self.store.note(key::identity(job))).flatten();
        let mut source_edits = 0;
        let reason = match (&ticket, &last, objection) {
            (Err(refusal), ..) => refusal.to_string(),
            (Ok(ticket), Some(History { key, not_stored: Some(why), .. }), _)
                if *key == Some(ticket.key.digest) =>
            {
                why.clone()
            }
            (_, _, Some(objection)) => objection,
            (_, None, None) => "first build".to_owned(),
            (Ok(ticket), Some(last), None) => {
                let (inputs, words) =
                    (last.changed_inputs(job, &ticket.key), last.changed_words(job));
                let others = self.changed_besides_inputs(job, last);
                if inputs.is_some() && words.is_none() && others.is_none() {
                    source_edits = last.source_edits.saturating_add(1);
                }
                match (inputs, words) {
                    (Some(inputs), Some(words)) => format!("{inputs}, and {words}"),
                    (Some(one), None) | (None, Some(one)) => one,
                    _ if last.key == Some(ticket.key.digest) => {
                        "it is no longer in the cache".to_owned()
                    }
                    _ if ticket.survey.is_some() => {
                        others.unwrap_or_else(|| "the preprocessor gives another text".to_owned())
                    }
                    _ => others.unwrap_or_else(|| "its command changed".to_owned()),
                }
            }
        };
        let named = job.outputs.iter().filter(|output| !output.is_temp()).map(File::name);
        let old_outputs = named.filter_map(|name| stat(&job.cwd.join(name))).collect();
        Miss { reason, past: last.map(|last| last.cost), source_edits, ticket, old_outputs }
    }

    /// What has changed of the facts of the job's last run, leaving aside its declared inputs.
    fn changed_besides_inputs(&self, job: &Job, last: &History) -> Option<String> {
        let mut facts = self.store.manifest(last.key?).next()?.decode::<Entry>()?.facts;
        self.files.learn(facts.digests());
        facts
            .files
            .retain(|file| job.inputs.iter().all(|input| bytes_of(input.name()) != file.path));
        check(&mut facts, job, &mut self.files.view(&job.cwd)).err()
    }
}

/// The entry that applies, or else the objection to the newest one if there is any.
type Found = Result<Box<Entry>, Option<String>>;
