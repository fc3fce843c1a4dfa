//! Carries an entry over to this checkout, if the tool would give the same result here.

use std::collections::BTreeMap;

use bstr::{BString, ByteSlice};
use rustix::fs::FileType;

use super::portable::outdated;
use crate::cache::Cache;
use crate::cache::digest::Digest;
use crate::cache::entry::Entry;
use crate::cache::facts::{AbsentPaths, Answer, Facts, variable_digest};
use crate::cache::files::file_type;
use crate::cache::key;
use crate::cache::outputs::{Body, Effect, Location, Output};
use crate::model::Environment;
use crate::model::job::Job;
use crate::model::paths::{Relocation, as_path, bytes_of, split_folder};
use crate::process::Launcher;

pub(super) const BOUND: &str = "its result depends on where the checkout is";

impl Cache {
    /// Moves all of the entry but its main output, and checks that it applies here.
    pub(super) fn accept_inputs(
        &self,
        job: &Job,
        entry: &mut Entry,
        relocation: &Relocation,
        cx: &Launcher,
    ) -> Result<(), String> {
        if relocation.is_empty() {
            return entry.applies(job, &mut self.files.view(&job.cwd), cx);
        }
        let rules = self.options.rules;
        let spelt = rules.reads_through(job, &|path| relocation.has_moved(bytes_of(path)));
        move_paths(&mut entry.facts, relocation, spelt).ok_or(BOUND)?;
        move_variables(&mut entry.facts, job, &cx.invocation.env, relocation).ok_or(BOUND)?;
        for text in [&mut entry.stdout, &mut entry.stderr] {
            let moved = rules.moved_messages(job, relocation, text);
            *text = moved.filter(|moved| spelt || moved == text).ok_or(BOUND)?;
        }
        entry.applies(job, &mut self.files.view(&job.cwd), cx)?;
        let read: Vec<_> = entry.facts.hashed().map(|(file, _)| &file.path[..]).collect();
        let others = rules.confirm_move(job, relocation, &read, cx).ok_or(BOUND)?;
        for (index, bytes) in (1..).zip(others) {
            let output =
                entry.outputs.iter_mut().find(|it| it.location == Location::Declared(index));
            output.ok_or(BOUND)?.effect =
                Effect::File { executable: false, body: Body::Inline(bytes.into()) };
        }
        // What was just read must be what the facts describe.
        entry.applies(job, &mut self.files.fresh_view(&job.cwd), cx)
    }

    /// Stores the entry, whose blobs are in the store, under `key`, unless its outputs are at home
    /// elsewhere.
    pub(super) fn accept_outputs(
        &self,
        job: &Job,
        key: Digest,
        entry: &Entry,
        relocation: &Relocation,
    ) -> bool {
        // Some paths are known to be copied into an output just as they are.
        let is_free = |bytes: &[u8]| !relocation.roots().any(|root| bytes.contains_str(root));
        let fits = |output: &Output| match (&output.location, &output.effect) {
            (_, Effect::File { body: Body::Unkept { paths, .. }, .. }) => {
                is_free(paths) && !relocation.roots().any(|root| root.contains(&b'\n'))
            }
            (Location::Declared(0), Effect::File { body, .. }) => (body.load(&self.store))
                .is_ok_and(|(_, it)| is_free(&it) && !self.options.rules.may_hide_folder(job, &it)),
            (location, _) => matches!(location, Location::Declared(_)),
        };
        let fit = relocation.is_empty() || entry.outputs.iter().all(fits);
        if let Some(record) = fit.then(|| entry.record(key)).flatten() {
            let _ = self.store.prepend(key::place(job, key), &record, None);
        }
        fit
    }
}

/// Unless the command is `spelt` with a root, a file that was reached through one would be reached
/// there from any checkout.
fn move_paths(facts: &mut Facts, relocation: &Relocation, spelt: bool) -> Option<()> {
    let moved = |path: &[u8]| Some(BString::from(relocation.path(path)?.into_owned()));
    for file in &mut facts.files {
        let may_move = spelt || file_type(&file.stamp) == FileType::Directory;
        file.path = moved(&file.path).filter(|path| may_move || *path == file.path)?;
    }
    let mut groups = BTreeMap::<BString, BString>::new();
    let starts_like_root = |group: &AbsentPaths| {
        relocation
            .roots()
            .any(|root| group.folder.starts_with(root) || root.starts_with(&group.folder))
    };
    for group in facts.absent.extract_if(.., |group| starts_like_root(group)) {
        for old in group.paths() {
            let path = moved(&old).filter(|path| spelt || *path == old)?;
            let (folder, name) = split_folder(&path);
            groups.entry(folder.into()).or_default().extend(name.iter().chain(b"\0"));
        }
    }
    let stamp = facts.files.first().map(|file| outdated(file.stamp));
    facts.absent.extend(groups.into_iter().map(|(folder, names)| AbsentPaths {
        folder,
        stamp,
        names,
    }));
    for (path, answer) in &mut facts.answers {
        let new = moved(path)?;
        let old = std::mem::replace(path, new);
        if let Answer::Resolved(real) | Answer::Link(Some(real)) = answer {
            let new = moved(real)?;
            let was = std::mem::replace(real, new);
            // A tool may name a file by its real path if that is the shorter one.
            let (shorter, was_shorter) = (real.len() < path.len(), was.len() < old.len());
            if shorter != was_shorter || (shorter && was != *real && old == *path) {
                return None;
            }
        }
    }
    Some(())
}

/// Only the variable that names the job's folder may hold a root.
fn move_variables(
    facts: &mut Facts,
    job: &Job,
    env: &Environment,
    relocation: &Relocation,
) -> Option<()> {
    const FOLDER: &str = "PWD";
    let holds_root = |value: &[u8]| relocation.roots().any(|root| value.contains_str(root));
    if facts.values(job, env).any(|(name, value)| name != FOLDER && holds_root(value)) {
        return None;
    }
    let digest = |value| variable_digest(FOLDER.as_bytes(), Some(value));
    let known = facts.variables.get_mut(FOLDER.as_bytes().as_bstr());
    if let Some((known, now)) = known.zip(env.after(&job.env, FOLDER)) {
        let was = relocation.reversed().path(bytes_of(now))?;
        if *known == digest(as_path(&was).as_os_str()) {
            *known = digest(now);
        }
    }
    Some(())
}
