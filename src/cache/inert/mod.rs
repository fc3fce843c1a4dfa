//! Results that outlive an *inert* edit: one that the tool would have made nothing of.
//!
//! Storing a result also notes the outline of each of its texts (`texts`), and its key among the
//! variants of its job (`variants`). After a miss, an entry of one of those whose facts hold but
//! for texts with equal outlines is put to the [`EditRules`]. If they agree, it is the job's result.

mod texts;
mod variants;

use std::path::Path;

use bstr::BString;
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

pub(super) use self::texts::Texts;
use super::digest::Digest;
use super::entry::Entry;
use super::facts::{Contents, Facts, FileFact};
use super::history::History;
use super::key::{self, Key};
use super::outputs::{Body, Effect, Location};
use super::times::date_copies;
use super::view::View;
use super::{Cache, Hit, Miss};
use crate::model::job::Job;
use crate::model::paths::{as_path, bytes_of};
use crate::process::Launcher;

/// How many of a key's entries are tried.
const ENTRIES: usize = 4;

/// Gives all that a job prints, if it succeeds.
pub type Ask<'a> = &'a dyn Fn(&Job) -> Option<Vec<u8>>;

/// What is known of the edits that tools make nothing of.
pub trait EditRules: Send + Sync {
    /// The definitions among the words of `job`, or `None` if no edit is known to be inert for it.
    fn definitions(&self, job: &Job) -> Option<Definitions>;

    /// Whether `path` names text that people edit.
    fn is_edited(&self, path: &[u8]) -> bool;

    fn outline(&self, text: &[u8]) -> Option<Outline>;

    /// What the result of `job` is after `edit`, if that is sure to be inert.
    fn judge(&self, job: &Job, edit: &Edit, ask: Ask, cx: &Launcher) -> Option<InertEdit>;
}

/// The words of a job that only matter if its texts make use of them.
#[derive(Default)]
pub struct Definitions {
    pub places: Vec<usize>,
    pub texts: Vec<BString>,
}

/// What is remembered of a text.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Outline {
    /// Of all in it that a tool heeds.
    pub digest: Digest,
    /// Of all of it, as a tool may put it in its output.
    pub checksum: [u8; 16],
}

/// A text that has changed and kept its outline's digest.
pub struct Reworded {
    pub path: BString,
    /// Then, and now.
    pub checksums: [[u8; 16]; 2],
}

/// All that sets a job apart from the run that gave a stored result.
pub struct Edit<'a> {
    /// Then, and now.
    pub definitions: [&'a [BString]; 2],
    pub reworded: Vec<Reworded>,
    entry: &'a Entry,
    cache: &'a Cache,
    cwd: &'a Path,
}

/// An edit that a result outlives.
pub struct InertEdit {
    /// What has changed, in users' words.
    pub reason: String,
    /// The main output, if it is not the stored one.
    pub output: Option<Vec<u8>>,
}

impl Edit<'_> {
    /// What the stored run printed, stream by stream.
    pub fn printed(&self) -> [&[u8]; 2] {
        [&self.entry.stdout, &self.entry.stderr]
    }

    /// Its main output.
    pub fn output(&self) -> Option<Vec<u8>> {
        let main = self.entry.outputs.iter().find(|it| it.location == Location::Declared(0))?;
        let Effect::File { body, .. } = &main.effect else { return None };
        Some(body.load(&self.cache.store).ok()?.1)
    }

    /// All that `find` finds in the texts that the job reads, or `None` if it reads anything but text
    /// and its tool's code. Within a build, a text is searched once for each `question`.
    pub fn search(
        &self,
        question: &[u8],
        find: &dyn Fn(&[u8]) -> Vec<BString>,
    ) -> Option<HashSet<BString>> {
        let (question, mut found) = (Digest::of(question), HashSet::default());
        for (file, _) in self.entry.facts.hashed() {
            found.extend(self.cache.texts.search(self.cwd, file, question, find)?);
        }
        Some(found)
    }
}

impl Cache {
    fn edit_rules(&self, job: &Job) -> Option<(&'static dyn EditRules, Definitions)> {
        let rules = self.options.edits?;
        Some((rules, rules.definitions(job)?))
    }

    /// Lets the result that was just stored under `key` be found after an inert edit.
    pub(super) fn prepare_for_edits(&self, job: &Job, key: &Key, facts: &Facts) {
        let Some((rules, definitions)) = self.edit_rules(job) else { return };
        for (file, digest) in facts.hashed().filter(|(file, _)| rules.is_edited(&file.path)) {
            self.outline(digest, Some(&job.cwd.join(as_path(&file.path))), rules);
        }
        self.note_variant(job, key, &definitions);
    }

    /// The result of a job that has missed, if only by an inert edit, and what that edit was.
    pub fn outlive_edit(
        &self,
        job: &Job,
        miss: &Miss,
        ask: Ask,
        cx: &Launcher,
    ) -> Option<(Hit, String)> {
        let keys = miss.keys.as_ref().ok().filter(|_| miss.is_observed())?;
        let ((rules, definitions), key) = (self.edit_rules(job)?, &keys.key);
        let source = job.cwd.join(job.inputs.first()?.name());
        let has_like_source = |then: Digest| {
            let digest = |contents, path| Some(self.outline(contents, path, rules)?.digest);
            then == key.inputs[0]
                || digest(then, None)
                    .is_some_and(|it| Some(it) == digest(key.inputs[0], Some(&source)))
        };
        let mut view = self.files.view(&job.cwd);
        let mut adapt = |mut entry: Box<Entry>, then: &[BString]| {
            self.files.learn(job, &entry.facts);
            let reworded = self.reword(job, &mut entry.facts, &mut view, rules)?;
            entry.applies(job, &mut view, cx).ok()?;
            let is_plain = entry.outputs.iter().all(|output| output.side_path().is_none());
            let is_source = |(file, digest): (&FileFact, _)| {
                file.path == bytes_of(job.inputs[0].name()) && digest == key.inputs[0]
            };
            (is_plain && entry.facts.hashed().any(is_source)).then_some(())?;
            let (definitions, cwd) = ([then, &definitions.texts], &*job.cwd);
            let edit = Edit { definitions, reworded, entry: &entry, cache: self, cwd };
            let inert = rules.judge(job, &edit, ask, cx)?;
            Some((entry, inert))
        };
        let variants = self.variants(job, &definitions);
        let mut candidates = variants.iter().filter(|variant| has_like_source(variant.source));
        let (mut entry, InertEdit { reason, output }) = candidates.find_map(|variant| {
            let records = self.store.manifest(variant.key).take(ENTRIES);
            let mut entries = records.filter_map(|record| Entry::read(&record));
            entries.find_map(|entry| adapt(entry, &variant.definitions))
        })?;

        let stored = output.as_ref().map(|bytes| {
            Some(Body::Blob { digest: self.store.put_blob(bytes).ok()?, size: bytes.len() as u64 })
        });
        if stored.map(|body| body.map(|body| set_output(&mut entry, body))) != Some(None)
            && let Some(record) = entry.record(key.digest)
            && self.store.prepend(key::place(job, key.digest), &record, None).is_ok()
        {
            self.note_variant(job, key, &definitions);
            self.note_checkout(key.digest, keys.shared.as_ref());
            if let Some(cost) = miss.past {
                self.note_history(job, &History::new(job, Some(key), cost, None));
            }
        }
        output.into_iter().for_each(|bytes| set_output(&mut entry, Body::Inline(bytes.into())));
        Some((Hit { keys: keys.clone(), entry, stats: view.stats }, reason))
    }

    /// Makes the facts speak of today's texts. `None` if one of those has another outline.
    fn reword(
        &self,
        job: &Job,
        facts: &mut Facts,
        view: &mut View,
        rules: &dyn EditRules,
    ) -> Option<Vec<Reworded>> {
        let (mut reworded, mut digests) = (Vec::new(), Vec::new());
        for file in facts.files.iter_mut().filter(|file| rules.is_edited(&file.path)) {
            let Contents::Hashed { digest: then, .. } = file.contents else { continue };
            let stamp = view.stamp(&file.path)?;
            let now = view.digest(&file.path, &stamp, false)?;
            if now != then {
                let old = self.outline(then, None, rules)?;
                let new = self.outline(now, Some(&job.cwd.join(as_path(&file.path))), rules)?;
                (old.digest == new.digest).then_some(())?;
                // Its inode stays, to show whether it is still the same file as others.
                (file.stamp.size, file.contents) =
                    (stamp.size, Contents::Hashed { digest: now, pinned: false });
                let checksums = [old.checksum, new.checksum];
                reworded.push(Reworded { path: file.path.clone(), checksums });
                digests.push((file.stamp, then, now));
            }
        }
        // A tool may take two files for one if they are equal, so none may have been or become so.
        let others = facts.hashed().map(|(file, digest)| (file.stamp, digest, digest));
        let has_copy = others.chain(digests.iter().copied()).any(|(stamp, then, now)| {
            digests
                .iter()
                .any(|it| it.0.identity() != stamp.identity() && (it.1 == then || it.2 == now))
        });
        if job.cache.merges_copies && !reworded.is_empty() {
            date_copies(&mut facts.files, &job.cwd);
        }
        let is_dated =
            |file: &FileFact| file.dated && reworded.iter().any(|it| it.path == file.path);
        (!has_copy && !facts.files.iter().any(is_dated)).then_some(reworded)
    }
}

fn set_output(entry: &mut Entry, body: Body) {
    if let Some(main) = entry.outputs.iter_mut().find(|it| it.location == Location::Declared(0)) {
        main.effect = Effect::File { executable: false, body };
    }
}
