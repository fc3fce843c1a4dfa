//! An entry on its way between machines, where stamps mean nothing and only contents count.

use std::collections::{BTreeSet, HashSet};

use bstr::BString;
use serde::{Deserialize, Serialize};

use crate::cache::check::check;
use crate::cache::digest::Digest;
use crate::cache::entry::Entry;
use crate::cache::facts::{Contents, Facts};
use crate::cache::files::LARGE;
use crate::cache::outputs::{Body, Effect, INLINE, Location, Output};
use crate::cache::record::Record;
use crate::cache::stat_cache::StatCache;
use crate::cache::{Cache, Hit, Miss, ToolRules};
use crate::model::job::Job;
use crate::model::paths::{Relocation, as_path};
use crate::process::{Launcher, Stamp};

/// An entry and the roots of the checkout that it was made in. Its large outputs travel beside it.
#[derive(Serialize, Deserialize)]
pub struct PortableEntry {
    pub roots: Vec<BString>,
    entry: Box<Entry>,
}

/// Why a portable entry is of no use.
pub enum Rejection {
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
        Some(self.keys.as_ref().ok()?.shared.as_ref()?.key.to_string())
    }
}

impl PortableEntry {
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
                Contents::Hashed { pinned, .. } => *pinned = false,
            }
        }
        facts.absent.iter_mut().for_each(|group| group.stamp = group.stamp.map(outdated));
        Some(this)
    }

    /// Tells toolchains apart, by the contents of the job's program and of their large files.
    pub fn toolchain(&self, job: &Job, rules: &dyn ToolRules) -> String {
        let digests = self.entry.facts.hashed().filter_map(|(file, digest)| {
            let path = as_path(&file.path);
            let counts =
                path == job.program || file.stamp.size >= LARGE && rules.is_toolchain(job, path);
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
    /// Whether `outputs` are each of the job's declared outputs once, and otherwise only side files.
    pub(in crate::cache) fn may_write(&self, job: &Job, outputs: &[Output]) -> bool {
        let is_allowed = |output: &Output| match (&output.location, &output.effect) {
            (_, Effect::File { body: Body::Unkept { .. }, .. }) => false,
            (Location::Declared(index), Effect::File { executable, .. }) => {
                *index < job.outputs.len() && (!executable || job.cache.is_join)
            }
            (Location::Path(path), Effect::File { executable: false, .. } | Effect::Removed) => {
                self.options.rules.is_side_output(job, path)
            }
            _ => false,
        };
        let is_there = |index| {
            outputs.iter().filter(|it| it.location == Location::Declared(index)).count() == 1
        };
        outputs.iter().all(is_allowed) && (0..job.outputs.len()).all(is_there)
    }

    /// Puts a large output in the store, where entries find it by its digest.
    pub(crate) fn put_blob(&self, bytes: &[u8]) {
        let _ = self.store.put_blob(bytes);
    }

    /// The result that was just stored for `miss`, unless another machine would have to refuse it.
    pub(crate) fn export(&self, job: &Job, miss: &Miss, cx: &Launcher) -> Option<PortableEntry> {
        let keys = miss.keys.as_ref().ok()?;
        let (mut entry, _) = self.find(job, keys.key.digest, cx).ok()?;
        for file in entry.facts.files.iter_mut().filter(|file| file.contents == Contents::Code) {
            let digest =
                self.files.digest(&job.cwd.join(as_path(&file.path)), &file.stamp, true)?;
            file.contents = Contents::Hashed { digest, pinned: false };
        }
        // A small output travels in its entry, which saves a round trip.
        for output in &mut entry.outputs {
            if let Effect::File { body: body @ Body::Blob { size: ..=INLINE, .. }, .. } =
                &mut output.effect
            {
                *body = Body::Inline(body.load(&self.store).ok()?.1.into());
            }
        }
        let roots = keys.shared.as_ref()?.roots.clone();
        self.may_write(job, &entry.outputs).then_some(PortableEntry { roots, entry })
    }

    /// A function that reads the entry's large outputs from the store, on any thread. It
    /// fails if one is larger than `limit`.
    pub(crate) fn loader(
        &self,
        portable: &PortableEntry,
        limit: u64,
    ) -> impl FnOnce() -> Option<Vec<Vec<u8>>> + use<> {
        let (store, bodies) = (self.store.clone(), portable.blobs().cloned());
        let bodies: Vec<_> = bodies.collect();
        let fits = move |body: &&Body| !matches!(body, Body::Blob { size, .. } if *size > limit);
        move || {
            bodies.iter().map(|body| Some(Some(body).filter(fits)?.load(&store).ok()?.1)).collect()
        }
    }

    /// Hashes the large files that `portables` name, side by side. Every job names the same ones,
    /// so the threads that check the jobs would all hash the same file at the same time.
    pub(crate) fn hash_toolchains<'a>(
        &self,
        portables: impl Iterator<Item = &'a PortableEntry>,
        threads: usize,
    ) {
        let files = portables.flat_map(|portable| &portable.entry.facts.files);
        let large =
            files.filter(|file| file.stamp.size >= LARGE && file.contents != Contents::Unread);
        let paths: HashSet<_> = large.map(|file| (as_path(&file.path), file.stamp.size)).collect();
        braid_graph::map(paths, threads, |(path, size)| {
            let stamp = Stamp::at(path).filter(|stamp| path.is_absolute() && stamp.size == size)?;
            self.files.digest(path, &stamp, true)
        });
    }

    /// Checks a portable entry's facts against this machine, before its large outputs are fetched.
    pub(crate) fn vet(
        &self,
        job: &Job,
        miss: &Miss,
        portable: &mut PortableEntry,
        cx: &Launcher,
    ) -> Result<(), Rejection> {
        if !self.may_write(job, &portable.entry.outputs) {
            return Err(Rejection::Overreach);
        }
        let relocation = relocation(miss, portable).ok_or(Rejection::Inapplicable)?;
        self.accept_inputs(job, &mut portable.entry, &relocation, cx).map_err(|why| {
            tracing::debug!(why, "the server's result");
            let files = portable.entry.facts.files.iter().cloned();
            let files = files
                .filter(|file| self.options.rules.is_toolchain(job, as_path(&file.path)))
                .collect();
            let mut toolchain = Facts { files, ..Facts::default() };
            let objection =
                check(&mut toolchain, job, &cx.invocation.env, &mut self.files.view(&job.cwd))
                    .err();
            objection.map_or(Rejection::Inapplicable, Rejection::Toolchain)
        })
    }

    /// Turns a vetted entry, whose large outputs have been put in the store, into a hit.
    pub(crate) fn import(&self, job: &Job, miss: &Miss, portable: PortableEntry) -> Option<Hit> {
        let (keys, relocation) = (miss.keys.clone().ok()?, relocation(miss, &portable)?);
        let is_stored = |body: &Body| match body {
            Body::Blob { digest, .. } => self.store.has_blob(*digest),
            _ => true,
        };
        let whole = portable.blobs().all(is_stored)
            && self.accept_outputs(job, keys.key.digest, &portable.entry, &relocation);
        whole.then(|| self.note_checkout(keys.key.digest, keys.shared.as_ref()))?;
        Some(Hit { keys, entry: portable.entry, stats: StatCache::new() })
    }
}

fn relocation(miss: &Miss, portable: &PortableEntry) -> Option<Relocation> {
    let roots = &miss.keys.as_ref().ok()?.shared.as_ref()?.roots;
    let sound = roots.len() == portable.roots.len()
        && portable.roots.iter().all(|root| root.starts_with(b"/"));
    sound.then(|| Relocation::new(&portable.roots, roots))
}
