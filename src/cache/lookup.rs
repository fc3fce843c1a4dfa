//! Finds and restores a job's result, or works out why there is none.

use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

use super::check::check;
use super::digest::Digest;
use super::entry::Entry;
use super::facts::{AbsentPaths, group_absent};
use super::files::Moment;
use super::history::History;
use super::key::{self, Key};
use super::record::Record;
use super::relocate::SharedKey;
use super::stat_cache::StatCache;
use super::unobserved::PreprocessorKey;
use super::{Cache, Footprint, NotStored, outputs};
use crate::model::Caching;
use crate::model::job::Job;
use crate::model::outcome::{Cost, Printed};
use crate::model::paths::{as_path, bytes_of};
use crate::process::{Launcher, Stamp};

/// About what it costs to write a manifest again, in the microseconds of `View::effort`.
const REWRITE_EFFORT: u64 = 200;
/// The same for loading an entry that proves not to apply.
const ENTRY_EFFORT: u64 = 60;

/// A result that applies, not yet restored.
pub struct Hit {
    pub(super) keys: Box<Keys>,
    pub(super) entry: Box<Entry>,
    /// The answers that its facts were checked against.
    pub(super) stats: Arc<StatCache>,
}

/// A job that has to run.
#[derive(Clone, Debug)]
pub struct Miss {
    /// Why, in users' words.
    pub reason: String,
    /// The same without names, for counting.
    pub cause: &'static str,
    /// Whether its output is to be stored even if it is bulky, having proved to be needed.
    pub keeps_bulky: bool,
    /// What it took when it last ran.
    pub past: Option<Cost>,
    /// Whether nothing but a declared input has changed since then.
    pub is_edited: bool,
    pub(super) keys: Result<Box<Keys>, NotStored>,
    /// The stamps of the outputs that are there before it runs.
    pub(super) old_outputs: Vec<Stamp>,
}

/// What storing a result needs to know of the lookup before it.
#[derive(Clone, Debug)]
pub(super) struct Keys {
    pub key: Key,
    /// How other checkouts and machines know the job. A plain hit does not work it out.
    pub shared: Option<SharedKey>,
    /// What went into the key in place of observation.
    pub preprocessed: Option<PreprocessorKey>,
}

impl Hit {
    /// What the result rests on, for [`Cache::store_combined`].
    pub fn footprint(&self) -> Footprint {
        let side = self.entry.outputs.iter().filter(|output| output.side_path().is_some());
        Footprint { facts: self.entry.facts.clone(), side: side.cloned().collect() }
    }

    /// What its tool took, if that is known, and its exit code.
    pub fn time_and_code(&self) -> (Duration, u8) {
        (self.entry.annex.time, self.entry.annex.code)
    }

    /// The variables that the tool read and found set.
    pub fn variables(&self) -> Vec<OsString> {
        let set = self.entry.facts.variables.iter().filter(|(_, value)| value.is_some());
        set.map(|(name, _)| as_path(name).into()).collect()
    }
}

impl Miss {
    /// What it has in common with another job of the build that asks for the same work.
    pub fn key(&self) -> Option<Digest> {
        Some(self.keys.as_ref().ok()?.key.digest)
    }

    /// Whether the job is to be observed, which it is only if its result can then be stored.
    pub fn is_observed(&self) -> bool {
        self.keys.as_ref().is_ok_and(|keys| keys.preprocessed.is_none())
    }
}

impl Cache {
    /// Looks for the result of a job whose declared inputs are ready. It writes no output.
    pub fn lookup(&self, job: &Job, cx: &Launcher) -> Result<Hit, Box<Miss>> {
        match self.search(job, cx) {
            Ok((keys, Ok((entry, stats)))) => Ok(Hit { keys, entry, stats }),
            Ok((keys, Err(objection))) => Err(self.miss(job, Ok(keys), objection, cx)),
            Err(refusal) => Err(self.miss(job, Err(refusal), None, cx)),
        }
    }

    fn search(&self, job: &Job, cx: &Launcher) -> Result<(Box<Keys>, Found), NotStored> {
        let key = Key::new(job, self, cx)?;
        // What is refused was never stored, so a hit need not wait for the question.
        let found = if self.options.observe { self.find(job, key.digest, cx) } else { Err(None) };
        if found.is_err() {
            self.options.rules.admit(job)?;
        }
        if found.is_ok() || (self.options.observe && cx.runner.can_observe(&job.program)) {
            let is_sought = found.is_err() && job.cache.caching == Caching::Result;
            let mut shared = is_sought.then(|| SharedKey::new(job, &key, self.options.rules));
            let mut borrow = || {
                let entry = self.borrow(job, key.digest, shared.as_mut()?, cx)?;
                self.prepare_for_edits(job, &key, &entry.facts);
                Some((entry, StatCache::new()))
            };
            let found = found.or_else(|objection| borrow().ok_or(objection));
            return Ok((Box::new(Keys { key, shared, preprocessed: None }), found));
        }
        self.deferred.write_inputs(job, cx);
        let preprocessed = PreprocessorKey::new(job, &self.files, cx)?;
        let shared = Some(SharedKey::fixed(&key, preprocessed.without_code));
        let key = key.salted(&preprocessed.digest.0);
        let found = self.find(job, key.digest, cx);
        Ok((Box::new(Keys { key, shared, preprocessed: Some(preprocessed) }), found))
    }

    pub(super) fn find(&self, job: &Job, key: Digest, cx: &Launcher) -> Found {
        let mut view = self.files.view(&job.cwd);
        let mut objection = None;
        for record in self.store.manifest(key) {
            let Some(mut entry) = Entry::read(&record) else { continue };
            match entry.applies(job, &mut view, cx) {
                Ok(()) => {
                    if view.effort > REWRITE_EFFORT {
                        self.refresh(job, key, &mut entry, &record);
                    }
                    return Ok((entry, view.stats));
                }
                Err(reason) if objection.is_none() => {
                    // Most of what it read will be read again, and need not be hashed again.
                    self.files.learn(job, &entry.facts);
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
        let absent = entry.facts.absent.iter().flat_map(AbsentPaths::paths);
        let Ok(groups) = group_absent(absent, &mut view, now) else { return };
        entry.facts.absent = groups;
        if let Some(record) = entry.record(key) {
            let _ = self.store.prepend(key::place(job, key), &record, Some(old));
        }
    }

    /// Writes a hit's outputs and returns what the job printed, or turns the hit into a miss.
    pub fn restore(&self, job: &Job, hit: Hit, cx: &Launcher) -> Result<Printed, Box<Miss>> {
        let restored = outputs::restore(job, &hit.entry, self, cx)
            .and_then(|()| hit.entry.printed(job, cx).map_err(|error| error.to_string()));
        let printed = match restored {
            Ok(printed) => printed,
            Err(reason) => return Err(self.decline(job, hit, &reason, cx)),
        };
        self.bases.note(job, Some(hit.stats).filter(|_| self.options.backdates));
        Ok(printed)
    }

    /// Turns a hit that the caller cannot use into a miss.
    pub fn decline(&self, job: &Job, hit: Hit, reason: &str, cx: &Launcher) -> Box<Miss> {
        let (reason, cause) = (reason.to_owned(), "its stored result could not be used");
        Box::new(Miss { reason, cause, ..*self.miss(job, Ok(hit.keys), None, cx) })
    }

    fn miss(
        &self,
        job: &Job,
        keys: Result<Box<Keys>, NotStored>,
        objection: Option<String>,
        cx: &Launcher,
    ) -> Box<Miss> {
        self.deferred.write_inputs(job, cx);
        let has_history = job.cache.caching == Caching::Result;
        let last: Option<History> =
            has_history.then(|| self.store.note(key::identity(job))).flatten();
        let elsewhere =
            keys.as_ref().ok().filter(|_| has_history).and_then(|it| self.note_sighting(job, it));
        let mut is_edited = false;
        let cause = match (&keys, &last) {
            _ if objection.is_some() => "a header, library, tool or variable changed",
            (Ok(keys), Some(last)) if last.key == Some(keys.key.digest) => "no longer in the cache",
            (Ok(keys), Some(last)) if last.changed_inputs(job, &keys.key).is_some() => {
                "an input changed"
            }
            (_, Some(_)) => "the command changed",
            (_, None) => "first build",
        };
        let reason = match (&keys, &last, objection) {
            (Err(refusal), ..) => refusal.to_string(),
            (Ok(keys), Some(History { key, not_stored: Some(why), .. }), _)
                if *key == Some(keys.key.digest) =>
            {
                why.clone()
            }
            (_, _, Some(objection)) => objection,
            (_, None, None) => elsewhere.unwrap_or_else(|| "first build".to_owned()),
            (Ok(keys), Some(last), None) => {
                let (inputs, words) =
                    (last.changed_inputs(job, &keys.key), last.changed_words(job));
                // This also spares the run the hashing of what has not changed.
                let others = self.changed_besides_inputs(job, last, cx);
                is_edited = inputs.is_some() && words.is_none() && others.is_none();
                match (inputs, words) {
                    (Some(inputs), Some(words)) => format!("{inputs}, and {words}"),
                    (Some(one), None) | (None, Some(one)) => one,
                    _ if last.key == Some(keys.key.digest) => {
                        "it is no longer in the cache".to_owned()
                    }
                    _ if keys.preprocessed.is_some() => {
                        others.unwrap_or_else(|| "the preprocessor gives another text".to_owned())
                    }
                    _ => others.unwrap_or_else(|| "its command changed".to_owned()),
                }
            }
        };
        let old_outputs = job.output_paths().filter_map(|path| Stamp::at(&path)).collect();
        let past = last.map(|last| last.cost);
        Box::new(Miss { reason, cause, keeps_bulky: false, past, is_edited, keys, old_outputs })
    }

    /// What has changed of the facts of the job's last run, leaving aside its declared inputs.
    fn changed_besides_inputs(&self, job: &Job, last: &History, cx: &Launcher) -> Option<String> {
        let mut facts = self.store.manifest(last.key?).next()?.decode::<Entry>()?.facts;
        self.files.learn(job, &facts);
        facts
            .files
            .retain(|file| job.inputs.iter().all(|input| bytes_of(input.name()) != file.path));
        check(&mut facts, job, &cx.invocation.env, &mut self.files.view(&job.cwd)).err()
    }
}

/// The entry that applies, or else the objection to the newest one if there is any.
type Found = Result<(Box<Entry>, Arc<StatCache>), Option<String>>;
