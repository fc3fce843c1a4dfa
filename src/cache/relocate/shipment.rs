//! An entry on its way between machines, where stamps mean nothing and only contents count.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use bstr::BString;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::shift::Move;
use super::{entitle, is_toolchain};
use crate::cache::check::check;
use crate::cache::digest::Digest;
use crate::cache::entry::Entry;
use crate::cache::facts::{Contents, Facts};
use crate::cache::files::{LARGE, as_path, stat};
use crate::cache::outputs::{Body, Effect};
use crate::cache::record::Record;
use crate::cache::store::Kind;
use crate::cache::{Cache, Context, Hit, Miss};
use crate::model::job::Job;
use crate::process::Stamp;

/// An entry and the roots of the checkout that it was made in. Its large outputs travel beside it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Shipment {
    pub roots: Vec<BString>,
    entry: Box<Entry>,
}

/// Why a shipment is of no use.
pub(crate) enum Rejection {
    /// It would write files that the job does not.
    Overreach,
    /// It was made with another toolchain, which differs as said.
    Toolchain(String),
    /// It was made from other inputs, or in a place that shows.
    Inapplicable,
}

/// A stamp that no folder has, so that a later hit looks at the names and then renews it.
pub(super) fn outdated(stamp: Stamp) -> Stamp {
    Stamp { changed: i64::MIN, ..stamp }
}

impl Miss {
    /// The name of the job's results on a server, if they can be stored.
    pub(crate) fn shared_key(&self) -> Option<String> {
        Some(self.ticket.as_ref().ok()?.shared.as_ref()?.key.to_string())
    }
}

impl Shipment {
    pub fn encode(&self) -> Option<Vec<u8>> {
        Record::new(Digest::default(), self).map(|record| record.as_bytes().to_vec())
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut this: Self = Record::all(Digest::default(), bytes).next()?.decode()?;
        let facts = &mut this.entry.facts;
        for file in &mut facts.files {
            match &mut file.contents {
                Contents::Unread => {}
                Contents::Code => return None,
                Contents::Hashed { settled, .. } => *settled = false,
            }
        }
        facts.gaps.iter_mut().for_each(|gap| gap.stamp = gap.stamp.map(outdated));
        Some(this)
    }

    /// Tells toolchains apart, by the contents of the job's program and of their large files.
    pub fn toolchain(&self, job: &Job) -> String {
        let digests = self.entry.facts.files.iter().filter_map(|file| {
            let Contents::Hashed { digest, .. } = file.contents else { return None };
            let path = as_path(&file.path);
            let counts = path == job.program || file.stamp.size >= LARGE && is_toolchain(job, path);
            counts.then_some(digest.0)
        });
        Digest::of(&Vec::from_iter(BTreeSet::from_iter(digests)).concat()).to_string()
    }

    fn blobs(&self) -> impl Iterator<Item = &Body> {
        self.entry.outputs.iter().filter_map(|output| match &output.effect {
            Effect::File { body: body @ Body::Blob { .. }, .. } => Some(body),
            _ => None,
        })
    }
}

impl Cache {
    /// The result that was just stored for `miss`, unless another machine would have to refuse it.
    pub(crate) fn export(&self, job: &Job, miss: &Miss, cx: &Context) -> Option<Shipment> {
        let ticket = miss.ticket.as_ref().ok()?;
        let mut entry = self.find(job, ticket.key.digest, cx).ok()?;
        for file in entry.facts.files.iter_mut().filter(|file| file.contents == Contents::Code) {
            let digest =
                self.files.digest(&job.cwd.join(as_path(&file.path)), &file.stamp, true)?;
            file.contents = Contents::Hashed { digest, settled: false };
        }
        let roots = ticket.shared.as_ref()?.roots.clone();
        entitle::allows(job, &entry.outputs).then_some(Shipment { roots, entry })
    }

    /// A function that reads the shipment's large outputs from the store, on any thread. It
    /// fails if one is larger than `limit`.
    pub(crate) fn loader(
        &self,
        shipment: &Shipment,
        limit: u64,
    ) -> impl FnOnce() -> Option<Vec<Vec<u8>>> + use<> {
        let (cache, bodies) = (Self::new(self.options.clone()), shipment.blobs().cloned());
        let bodies: Vec<_> = bodies.collect();
        let fits = move |body: &&Body| !matches!(body, Body::Blob { size, .. } if *size > limit);
        move || bodies.iter().map(|body| cache.read_body(Some(body).filter(fits)?)).collect()
    }

    /// Hashes the large files that `shipments` name, side by side. Every job names the same ones,
    /// so the threads that check the jobs would all hash the same file at the same time.
    pub(crate) fn hash_toolchains<'a>(&self, shipments: impl Iterator<Item = &'a Shipment>) {
        let files = shipments.flat_map(|shipment| &shipment.entry.facts.files);
        let large =
            files.filter(|file| file.stamp.size >= LARGE && file.contents != Contents::Unread);
        let paths: HashSet<(PathBuf, u64)> =
            large.map(|file| (as_path(&file.path).to_owned(), file.stamp.size)).collect();
        paths.into_iter().collect::<Vec<_>>().par_iter().with_max_len(1).for_each(
            |(path, size)| {
                if let Some(stamp) =
                    stat(path).filter(|stamp| path.is_absolute() && stamp.size == *size)
                {
                    self.files.digest(path, &stamp, true);
                }
            },
        );
    }

    /// Checks a shipment's facts against this machine, before its large outputs are fetched.
    pub(crate) fn vet(
        &self,
        job: &Job,
        miss: &Miss,
        shipment: &mut Shipment,
        cx: &Context,
    ) -> Result<(), Rejection> {
        if !entitle::allows(job, &shipment.entry.outputs) {
            return Err(Rejection::Overreach);
        }
        let shift = shift(miss, shipment).ok_or(Rejection::Inapplicable)?;
        self.accept_inputs(job, &mut shipment.entry, &shift, cx).map_err(|why| {
            tracing::debug!(why, "the server's result");
            let files = shipment.entry.facts.files.iter().cloned();
            let files = files.filter(|file| is_toolchain(job, as_path(&file.path))).collect();
            let mut toolchain = Facts { files, ..Facts::default() };
            let objection = check(&mut toolchain, job, &mut self.files.view(&job.cwd)).err();
            objection.map_or(Rejection::Inapplicable, Rejection::Toolchain)
        })
    }

    /// Turns a vetted shipment, whose large outputs have been put in the store, into a hit.
    pub(crate) fn import(&self, job: &Job, miss: &Miss, mut shipment: Shipment) -> Option<Hit> {
        let (ticket, shift) = (miss.ticket.clone().ok()?, shift(miss, &shipment)?);
        let is_stored = |body: &Body| match body {
            Body::Blob { digest, .. } => self.store.open(Kind::Blob, *digest).is_ok(),
            Body::Inline(_) => true,
        };
        let whole = shipment.blobs().all(is_stored)
            && self.accept_outputs(job, ticket.key.digest, &mut shipment.entry, &shift);
        whole.then(|| self.signpost(ticket.key.digest, ticket.shared.as_ref()))?;
        Some(Hit { ticket, entry: shipment.entry })
    }
}

fn shift(miss: &Miss, shipment: &Shipment) -> Option<Move> {
    let roots = &miss.ticket.as_ref().ok()?.shared.as_ref()?.roots;
    let sound = roots.len() == shipment.roots.len()
        && shipment.roots.iter().all(|root| root.starts_with(b"/"));
    sound.then(|| Move::new(&shipment.roots, roots))
}
