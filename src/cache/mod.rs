//! Remembers the results of jobs, and hands one back only while all that the job saw is unchanged.
//!
//! A job's key (`key`) names a manifest of entries (`entry`). Each entry holds the facts that
//! were observed of one run (`gather`), which a lookup checks (`check`). Nothing in here ever
//! fails a build: every fault ends as a miss, or as a result that is not stored.

mod admin;
mod check;
mod dates;
mod deferred;
mod digest;
mod draft;
mod entry;
mod evict;
mod facts;
mod fallback;
mod files;
mod gather;
mod history;
mod keep;
mod key;
mod ledger;
mod lookup;
mod outputs;
mod policy;
mod record;
pub(crate) mod relocate;
mod store;
#[cfg(test)]
mod tests;
mod unseen;
mod view;

use std::path::PathBuf;
use std::sync::Arc;

pub use entry::SCRATCH;
pub use keep::Evidence;
pub use lookup::{Hit, Lookup, Miss};
pub use policy::NotStored;

use crate::process::Scratch;
use crate::process::{Runner, Streams};

/// Where the cache is and how it works.
#[derive(Clone, Debug)]
pub struct Options {
    /// Its folder, which may hold other things too.
    pub dir: PathBuf,
    /// Its cap in bytes.
    pub max_size: u64,
    /// Whether tools are observed where they can be. Otherwise a preprocessor run makes the key.
    pub observe: bool,
}

/// The parts of a build that the cache needs.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// Where the temporaries are.
    pub scratch: &'a Scratch,
    /// What the tools' streams look like.
    pub streams: Streams,
    /// Runs the preprocessor for a tool that cannot be observed.
    pub runner: &'a Runner,
}

/// One build's handle on the cache, shared by all its threads.
pub struct Cache {
    options: Options,
    store: Arc<store::Store>,
    files: files::Files,
    deferred: deferred::Deferred,
}

impl Cache {
    /// Touches no file.
    pub fn new(options: Options) -> Self {
        let store = Arc::new(store::Store::new(&options.dir, options.max_size));
        Self {
            options,
            files: files::Files::new(store.clone()),
            store,
            deferred: Default::default(),
        }
    }

    /// Ends a build: updates the counters and, if the cap is passed, evicts a bounded amount.
    pub fn finish(&self) {
        self.store.settle();
    }
}
