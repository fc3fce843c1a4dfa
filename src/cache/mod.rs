//! Remembers the results of jobs, and hands one back only while all that the job saw is unchanged.
//!
//! A job's key (`key`) names a manifest of entries (`entry`). Each entry holds the facts that
//! were observed of one run (`gather`), which a lookup checks (`check`). What depends on the tool
//! comes from the job's policy and from [`ToolRules`]. Nothing in here ever fails a build: every
//! fault ends as a miss, or as a result that is not stored.

mod access;
mod admin;
mod bases;
mod blobs;
mod check;
mod counts;
mod deferred;
mod digest;
mod draft;
mod entry;
mod evict;
mod facts;
mod files;
mod gather;
mod history;
mod images;
mod inert;
mod key;
mod ledger;
mod lookup;
mod manifests;
mod outputs;
mod packs;
mod recent;
mod record;
mod refusal;
mod relocate;
mod resumed;
mod rules;
mod save;
mod stat_cache;
mod store;
#[cfg(test)]
mod tests;
mod times;
mod unobserved;
mod view;
mod warning;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use access::{Writers, open_in_place};
pub use admin::Stats;
pub use counts::{Count, Counts, Fate};
pub use digest::Digest;
pub(crate) use digest::Fields;
pub use draft::Draft;
pub use entry::SCRATCH;
pub use facts::relevant_variables;
pub use images::{Declined, Image};
pub use inert::{Ask, Definitions, Edit, EditRules, InertEdit, Outline, Reworded};
pub use key::work_digest;
pub use lookup::{Hit, Miss};
pub use outputs::is_like_new;
pub use recent::RecentHeaders;
pub use refusal::NotStored;
pub use relocate::{PortableEntry, Rejection};
pub use resumed::Source;
pub use rules::{Preview, ToolRules};
pub use save::Footprint;

/// Where the cache is and how it works.
#[derive(Clone)]
pub struct Options {
    /// Its folder, which may hold other things too.
    pub dir: PathBuf,
    /// Its cap in bytes.
    pub max_size: u64,
    /// Who may write to it.
    pub writers: Writers,
    /// Whether tools are observed where they can be. Otherwise a preprocessor run makes the key.
    pub observe: bool,
    /// Whether a restored temporary may stay in memory.
    pub defer: bool,
    /// Whether even a bulky temporary is stored, as it must be for a server to get it.
    pub keeps_bulky: bool,
    /// Whether restored outputs are dated back if a file is saved meanwhile, as make needs.
    pub backdates: bool,
    /// What is known of the tools.
    pub rules: &'static dyn ToolRules,
    /// The same of inert edits, if results are to outlive those.
    pub edits: Option<&'static dyn EditRules>,
}

/// One build's handle on the cache, shared by all its threads.
pub struct Cache {
    pub options: Options,
    store: Arc<store::Store>,
    files: files::Files,
    deferred: deferred::Deferred,
    bases: bases::Bases,
    texts: inert::Texts,
}

impl Cache {
    /// Touches no file.
    pub fn new(options: Options) -> Self {
        let for_results = options.max_size - options.max_size / images::SHARE;
        let store = Arc::new(store::Store::new(&options.dir, for_results, options.writers));
        let files = files::Files::new(store.clone(), options.rules);
        let (deferred, bases, texts) = Default::default();
        Self { options, files, store, deferred, bases, texts }
    }

    /// Makes later lookups look at every file again, because any may have been written.
    pub fn forget_stamps(&self) {
        self.files.forget_stamps();
    }

    /// A value that no result depends on finding.
    pub fn note<T: serde::de::DeserializeOwned>(&self, name: Digest) -> Option<T> {
        self.store.note(name)
    }

    pub fn set_note(&self, name: Digest, value: &impl serde::Serialize) {
        self.store.set_note(name, value);
    }

    /// Lets go of a temporary that no job will read again. Says whether it was only in memory.
    pub fn release(&self, temporary: &Path) -> bool {
        self.bases.release(temporary);
        self.deferred.release(temporary)
    }
}

impl Drop for Cache {
    /// Updates the counters and, if the cap is passed, evicts a bounded amount.
    fn drop(&mut self) {
        self.store.update_totals();
    }
}
