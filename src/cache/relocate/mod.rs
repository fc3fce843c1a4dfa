//! Results that were made somewhere else: in another checkout, or on another machine.
//!
//! A job's own key holds its paths, so a plain hit pays nothing for any of this. After a miss, the
//! job's *shared* key, in which its roots (`roots`) are numbers, leads to entries from elsewhere.
//! One of those is translated to this checkout (`translate`), checked like any other entry, and
//! then stored under the job's own key.

mod depfile;
mod entitle;
mod flags;
mod roots;
mod shift;
mod shipment;
mod translate;

use std::ffi::OsString;

use bstr::BString;
use serde::{Deserialize, Serialize};

pub(crate) use self::roots::is_toolchain;
use self::shift::Move;
pub(crate) use self::shipment::{Rejection, Shipment};
use super::digest::{Digest, Fields};
use super::entry::Entry;
use super::key::Key;
use super::policy::{IGNORED_VARIABLES, LOADER_VARIABLES};
use super::{Cache, Context};
use crate::model::job::Job;

/// How many other checkouts are remembered for one shared key.
const CHECKOUTS: usize = 8;

/// What a job has in common with the same job elsewhere.
#[derive(Clone, Debug)]
pub(super) struct Shared {
    key: Digest,
    /// The folders that the key leaves out.
    roots: Vec<BString>,
}

/// Where to find the entries that a checkout stored for a shared key.
#[derive(PartialEq, Serialize, Deserialize)]
struct Signpost {
    key: Digest,
    roots: Vec<BString>,
}

impl Shared {
    /// `key` is the job's own, and `salt` what was added to it.
    pub(super) fn new(job: &Job, key: &Key, salt: Option<&str>) -> Self {
        let roots = roots::movable(job);
        let numbers: Vec<_> = (0..roots.len()).map(|n| BString::from(format!("\0{n}"))).collect();
        let anywhere = roots::moved(job, &Move::new(&roots, &numbers));
        let mut fields = Fields::new("shared");
        fields.value(&(Key::of(&anywhere, key.inputs.clone()).digest, salt, roots.len()));
        Self { key: fields.value(&roots::overlaps(job, &roots)).digest(), roots }
    }

    /// For a job that is known by its preprocessed text, which names the checkout.
    pub(super) fn fixed(key: &Key, text: Digest) -> Self {
        Self { key: Fields::new("shared").value(&(key.digest, text)).digest(), roots: Vec::new() }
    }
}

impl Cache {
    /// Lets other checkouts find what was just stored under `key`.
    pub(super) fn signpost(&self, key: Digest, shared: Option<&Shared>) {
        let Some(shared) = shared.filter(|shared| !shared.roots.is_empty()) else { return };
        let new = Signpost { key, roots: shared.roots.clone() };
        let mut all: Vec<Signpost> = self.store.note(shared.key).unwrap_or_default();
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
        shared: &Shared,
        cx: &Context,
    ) -> Option<Box<Entry>> {
        let all: Vec<Signpost> =
            (!shared.roots.is_empty()).then(|| self.store.note(shared.key))??;
        all.iter().filter(|other| other.key != key).find_map(|other| {
            let shift = Move::new(&other.roots, &shared.roots);
            self.store.manifest(other.key).find_map(|record| {
                let mut entry = record.decode::<Box<Entry>>()?;
                self.files.learn(entry.facts.digests());
                let verdict = self.accept_inputs(job, &mut entry, &shift, cx);
                verdict
                    .inspect_err(|why| tracing::debug!(why, "another checkout's result"))
                    .ok()?;
                self.accept_outputs(job, key, &mut entry, &shift).then_some(entry)
            })
        })
    }
}

/// A job made to run with its roots under another folder.
pub(crate) struct Transplant {
    pub job: Job,
    /// Its roots, which a [`Shipment`] of its result must name as its origin.
    pub roots: Vec<BString>,
}

/// `job` with every root under `base`, or `None` if it can only run in its own folder.
pub(crate) fn transplant(job: &Job, base: &[u8]) -> Option<Transplant> {
    let from = roots::movable(job);
    let base = base.strip_suffix(b"/").unwrap_or(base);
    let roots: Vec<BString> = from.iter().map(|root| [base, root].concat().into()).collect();
    let moved = roots::moved(job, &Move::new(&from, &roots));
    (base.is_empty() || moved.cwd != job.cwd).then_some(Transplant { job: moved, roots })
}

/// Whether the job names all its sources and headers relative to its folder, or in the toolchain.
pub(crate) fn is_relative(job: &Job) -> bool {
    let is_outside = |span: &flags::Span| {
        let path = super::files::as_path(span.path);
        span.role.is_read() && path.is_absolute() && !is_toolchain(job, path)
    };
    !flags::paths(job).iter().any(is_outside)
}

/// A job that reads the sources of `job` and does little else.
pub(crate) fn scanning(job: &Job) -> Option<Job> {
    super::fallback::preprocessing(job).ok().flatten()
}

/// The variables that can shape the result of a tool that was seen to `read` these.
pub(crate) fn relevant_variables(
    read: impl Iterator<Item = OsString>,
) -> impl Iterator<Item = OsString> {
    let read = read.filter(|name| !IGNORED_VARIABLES.iter().any(|ignored| ignored == name));
    read.chain(LOADER_VARIABLES.map(OsString::from))
}
