//! Results that were made somewhere else: in another checkout, or on another machine.
//!
//! A job's own key holds its paths, so a plain hit pays nothing for any of this. After a miss, the
//! job's *shared* key, in which its roots are numbers, leads to entries from elsewhere. One of
//! those is moved to this checkout (`adopt`), checked like any other entry, and then stored under
//! the job's own key.

mod adopt;
mod portable;
mod sightings;

use bstr::BString;
use serde::{Deserialize, Serialize};

pub use self::portable::{PortableEntry, Rejection};
use super::digest::{Digest, Fields};
use super::entry::Entry;
use super::key::Key;
use super::{Cache, ToolRules};
use crate::model::job::Job;
use crate::model::paths::Relocation;
use crate::process::Launcher;

/// How many other checkouts are remembered for one shared key.
const CHECKOUTS: usize = 8;

/// What a job has in common with the same job elsewhere.
#[derive(Clone, Debug)]
pub(super) struct SharedKey {
    key: Digest,
    /// The folders that the key leaves out.
    roots: Vec<BString>,
    /// Why the latest result from another checkout was of no use.
    refusal: Option<String>,
}

/// Where to find the entries that a checkout stored for a shared key.
#[derive(PartialEq, Serialize, Deserialize)]
struct Checkout {
    key: Digest,
    roots: Vec<BString>,
}

impl SharedKey {
    /// `key` is the job's own.
    pub(super) fn new(job: &Job, key: &Key, rules: &dyn ToolRules) -> Self {
        let roots = rules.roots(job);
        let numbers: Vec<_> = (0..roots.len()).map(|n| BString::from(format!("\0{n}"))).collect();
        let anywhere = rules.moved(job, &Relocation::new(&roots, &numbers));
        let mut fields = Fields::new("shared");
        fields.value(&(Key::of(&anywhere, key.inputs.clone()).digest, 0u8, roots.len()));
        Self { key: fields.value(&rules.remainders(job, &roots)).digest(), roots, refusal: None }
    }

    /// For a job that is known by its preprocessed text, which names the checkout.
    pub(super) fn fixed(key: &Key, text: Digest) -> Self {
        let key = Fields::new("shared").value(&(key.digest, text)).digest();
        Self { key, roots: Vec::new(), refusal: None }
    }
}

impl Cache {
    /// Lets other checkouts find what was just stored under `key`.
    pub(super) fn note_checkout(&self, key: Digest, shared: Option<&SharedKey>) {
        let Some(shared) = shared.filter(|shared| !shared.roots.is_empty()) else { return };
        let new = Checkout { key, roots: shared.roots.clone() };
        let mut all: Vec<Checkout> = self.store.note(shared.key).unwrap_or_default();
        if all.first() != Some(&new) {
            all.retain(|old| *old != new);
            all.insert(0, new);
            all.truncate(CHECKOUTS);
            self.store.set_note(shared.key, &all);
        }
    }

    /// Another checkout's result for `job`, which is then stored under the job's own `key` too.
    pub(super) fn borrow(
        &self,
        job: &Job,
        key: Digest,
        shared: &mut SharedKey,
        cx: &Launcher,
    ) -> Option<Box<Entry>> {
        let all: Vec<Checkout> =
            (!shared.roots.is_empty()).then(|| self.store.note(shared.key))??;
        all.iter().filter(|other| other.key != key).find_map(|other| {
            let relocation = Relocation::new(&other.roots, &shared.roots);
            self.store.manifest(other.key).find_map(|record| {
                let mut entry = Entry::read(&record)?;
                self.files.learn(job, &entry.facts);
                let why = match self.accept_inputs(job, &mut entry, &relocation, cx) {
                    Ok(()) if self.accept_outputs(job, key, &entry, &relocation) => {
                        return Some(entry);
                    }
                    Err(why) if why != adopt::BOUND => why,
                    _ => self.options.rules.tie_by_source(job, &shared.roots),
                };
                tracing::debug!(why, "another checkout's result");
                shared.refusal.get_or_insert(why);
                None
            })
        })
    }
}
