//! The keys that a job has had, under other definitions or with another source.

use bstr::BString;
use serde::{Deserialize, Serialize};

use super::Definitions;
use crate::cache::Cache;
use crate::cache::digest::Digest;
use crate::cache::key::{self, Key};
use crate::model::Omission;
use crate::model::job::Job;

/// How many are remembered for one job.
const VARIANTS: usize = 8;

#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Variant {
    pub key: Digest,
    /// The contents of its first input.
    pub source: Digest,
    pub definitions: Vec<BString>,
}

/// The key that `job` would have without its definitions and its inputs' contents.
fn name(job: &Job, definitions: &Definitions) -> Digest {
    let mut job = job.clone();
    job.cache.omitted.extend(definitions.places.iter().map(|at| (*at, Omission::Name)));
    job.cache.omitted.sort_by_key(|(at, _)| *at);
    Key::of(&job, Vec::new()).salted(b"variants").digest
}

impl Cache {
    /// Newest first.
    pub(super) fn variants(&self, job: &Job, definitions: &Definitions) -> Vec<Variant> {
        self.store.note(name(job, definitions)).unwrap_or_default()
    }

    pub(super) fn note_variant(&self, job: &Job, key: &Key, definitions: &Definitions) {
        let name = name(job, definitions);
        let mut all: Vec<Variant> = self.store.note(name).unwrap_or_default();
        if all.first().is_none_or(|newest| newest.key != key.digest) {
            all.retain(|old| old.key != key.digest);
            let definitions = definitions.texts.clone();
            all.insert(0, Variant { key: key.digest, source: key.inputs[0], definitions });
            all.truncate(VARIANTS);
            self.store.set_note_in(Some(key::family(job, "variants")), name, &all);
        }
    }
}
