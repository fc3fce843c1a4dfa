//! Stores the result of a job that has run, if it can be proved to follow from known inputs.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use rustix::fs::FileType;

use super::entry::{Annex, Entry};
use super::facts::Facts;
use super::files::file_type;
use super::gather::Accesses;
use super::history::History;
use super::key::{self, Key, input_digest};
use super::lookup::Keys;
use super::outputs::{Output, capture_declared, capture_side};
use super::times::date_embedded;
use super::{Cache, Miss, NotStored, Writers};
use crate::model::job::Job;
use crate::model::outcome::{Cost, Printed};
use crate::model::paths::{as_path, bytes_of, shown};
use crate::model::{Caching, Times};
use crate::process::{Finished, Launcher, Stamp, Unobserved};

/// All that one run depended on, its temporaries aside, and the side outputs that it wrote.
#[derive(Clone, Debug)]
pub struct Footprint {
    pub(super) facts: Facts,
    pub(super) side: Vec<Output>,
}

impl Footprint {
    /// The paths of the side outputs, from the job's folder.
    pub fn side_outputs(&self) -> impl Iterator<Item = &Path> {
        self.side.iter().filter_map(Output::side_path).map(|path| as_path(path))
    }
}

impl Cache {
    /// Stores what a successful run left. Call it before anything else may write to its outputs.
    /// What it rests on is `known` if it went on from an image.
    pub fn store(
        &self,
        job: &Job,
        miss: &Miss,
        (finished, known): (&Finished, Option<Footprint>),
        cx: &Launcher,
    ) -> Result<Footprint, NotStored> {
        let gather = |keys: &Keys| match &keys.preprocessed {
            _ if !finished.spilled.is_empty() => Err(NotStored::TooLarge),
            Some(preprocessed) => preprocessed.footprint(job, &self.files, cx),
            None => known.map_or_else(|| self.footprint(job, finished, cx), Ok),
        };
        let code = finished.status.code().unwrap_or_default() as u8;
        self.save(job, miss, gather, (&finished.printed, finished.cost, code), cx)
    }

    /// Stores the outputs of `job`, which did not run itself: other jobs, with the footprints in
    /// `parts`, made the same outputs between them, printed `printed` and took `cost`.
    pub fn store_combined<'a>(
        &self,
        job: &Job,
        miss: &Miss,
        parts: impl IntoIterator<Item = &'a Result<Footprint, NotStored>>,
        (printed, cost): (&Printed, Cost),
        cx: &Launcher,
    ) -> Result<Footprint, NotStored> {
        let gather = |_: &Keys| {
            let mut all = Footprint { facts: Facts::default(), side: Vec::new() };
            for part in parts {
                let part = part.as_ref().map_err(NotStored::clone)?;
                all.facts.merge(&part.facts);
                all.side.extend_from_slice(&part.side);
            }
            Ok(all)
        };
        self.save(job, miss, gather, (printed, cost, 0), cx)
    }

    fn save(
        &self,
        job: &Job,
        miss: &Miss,
        gather: impl FnOnce(&Keys) -> Result<Footprint, NotStored>,
        (printed, cost, code): (&Printed, Cost, u8),
        cx: &Launcher,
    ) -> Result<Footprint, NotStored> {
        let (keys, left) = (miss.keys.as_deref(), output_stamps(job));
        let stored = keys.map_err(NotStored::clone).and_then(|keys| {
            if self.options.writers == Writers::None {
                return Err(NotStored::ReadOnly);
            }
            let Footprint { facts, side } = gather(keys)?;
            self.confirm_inputs(job, &keys.key, &facts, cx)?;
            confirm_written(job, miss, &left)?;
            self.options.rules.admit_outputs(job)?;
            let mut outputs = side.clone();
            // A reader that is not observed has to read it for its key.
            let keeps_bulky = self.options.keeps_bulky || miss.keeps_bulky || !miss.is_observed();
            outputs.extend(capture_declared(job, &side, keeps_bulky, &self.store, cx)?);
            if output_stamps(job) != left {
                return Err(NotStored::Changed("its output".to_owned()));
            }
            let mut entry = Entry::new(job, facts, outputs, printed, self.options.rules, cx);
            entry.annex = Annex { time: cost.time, code };
            let record = entry.record(keys.key.digest).ok_or(NotStored::TooLarge)?;
            self.store.prepend(key::place(job, keys.key.digest), &record, None)?;
            self.note_checkout(keys.key.digest, keys.shared.as_ref());
            if miss.is_observed() {
                self.prepare_for_edits(job, &keys.key, &entry.facts);
            }
            Ok(Footprint { facts: entry.facts, side })
        });
        if job.cache.caching == Caching::Result {
            match &stored {
                Ok(footprint) if miss.is_observed() => {
                    self.note_written(job, &footprint.side, &miss.old_outputs);
                }
                _ => self.forget_stamps(),
            }
            self.bases.note(job, None);
            let key = keys.ok().map(|keys| &keys.key);
            self.note_history(job, &History::new(job, key, cost, stored.as_ref().err()));
        }
        stored
    }

    pub(super) fn note_history(&self, job: &Job, history: &History) {
        self.store.set_note_in(Some(key::family(job, "history")), key::identity(job), history);
    }

    /// Makes later lookups see that `job` has written `outputs` and its declared outputs, in place
    /// of the files with the stamps `replaced`.
    pub(super) fn note_written(&self, job: &Job, outputs: &[Output], replaced: &[Stamp]) {
        let paths: Vec<PathBuf> = job.output_paths().collect();
        if outputs.iter().any(|output| output.side_path().is_some()) {
            self.forget_stamps();
        } else if !paths.is_empty() {
            self.files.stats().forget(&paths, replaced);
        }
    }

    /// What an observed run depended on.
    pub fn footprint(
        &self,
        job: &Job,
        finished: &Finished,
        cx: &Launcher,
    ) -> Result<Footprint, NotStored> {
        let observed = finished.observed.as_ref().map_err(Unobserved::clone)?;
        let observed = &self.options.rules.interpret(job, observed);
        let (accesses, env) = (Accesses::sort(job, observed, cx)?, &cx.invocation.env);
        let mut written =
            accesses.touched.iter().flat_map(|it| std::fs::read(job.cwd.join(it.path)));
        let says_when = |output: Vec<u8>| self.options.rules.time_of_making(job, &output).is_some();
        if observed.clock && (observed.clock_again || !written.any(says_when)) {
            return Err(NotStored::Clock);
        }
        let mut facts = accesses.facts(job, observed, &self.files, env, finished.cost.time)?;
        if job.cache.caching == Caching::Answer {
            let values = facts.values(job, env).map(|(_, value)| value.to_vec());
            let files = accesses.read().flat_map(|path| std::fs::read(job.cwd.join(path)));
            self.options.rules.admit_answer(&mut values.chain(files), &finished.printed.stderr)?;
        }
        if let Some(output) = job.outputs.first().filter(|_| job.cache.times == Times::InOutput) {
            let path = cx.scratch.locate(job, output)?;
            if path.is_file() {
                date_embedded(&path, &mut facts.files)?;
            }
        }
        Ok(Footprint { facts, side: capture_side(job, &accesses.touched, &self.store)? })
    }

    /// Checks that the tool read the declared inputs that the key was made from.
    fn confirm_inputs(
        &self,
        job: &Job,
        key: &Key,
        facts: &Facts,
        cx: &Launcher,
    ) -> Result<(), NotStored> {
        let read: HashMap<_, _> = facts.hashed().map(|(file, it)| (&file.path[..], it)).collect();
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

/// Taken as soon as the tool has ended and again once its outputs are stored, they show whether
/// another process has written there in between.
fn output_stamps(job: &Job) -> Vec<Option<Stamp>> {
    job.output_paths().map(|path| Stamp::at(&path)).collect()
}

/// Checks that the tool wrote each output. An option can keep it from that, and a file from before
/// must not be taken for its result.
fn confirm_written(job: &Job, miss: &Miss, left: &[Option<Stamp>]) -> Result<(), NotStored> {
    let is_old =
        |now: Stamp| file_type(&now) == FileType::RegularFile && miss.old_outputs.contains(&now);
    let unwritten = job.named_outputs().zip(left).find(|(_, now)| now.is_none_or(is_old));
    unwritten.map_or(Ok(()), |(name, _)| Err(NotStored::Unwritten(shown(name))))
}
