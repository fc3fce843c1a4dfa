//! Saved openings: a tool's work on the first lines of a source is kept as an image, and other jobs
//! go on from there.
//!
//! A job that misses is a `Candidate`. If an image applies, the job is resumed from it (`resume`).
//! If one would pay (`groups`), the job runs plainly while a node of its own saves the image and
//! resumes it for the same source. The image is trusted once the two results agree (`trial`).

mod candidate;
mod groups;
mod lists;
mod nodes;
mod resume;
mod trial;

use std::fs;
use std::path::PathBuf;

pub(super) use candidate::{Candidacy, Candidate};
pub(super) use groups::{Groups, Route};
pub(super) use nodes::{TrialNode, TrialReport, TrialStep};
pub(super) use resume::resume;
pub(super) use trial::evidence;

use crate::cache::Digest;
use crate::model::job::{File, Job};
use crate::process::{Finished, Launcher};

/// What is known of the tools whose work on an opening can be saved. An error says in users' words
/// why the plain job has to run.
pub(crate) trait OpeningRules: Sync {
    /// Whether it is worth reading the job's source.
    fn has_route(&self, job: &Job) -> bool;

    /// The openings of `source`, if it has any.
    fn openings(&self, job: &Job, source: &[u8], cx: &Launcher)
    -> Result<Option<Openings>, String>;

    /// The headers that the job includes anyway, and that may go before its source's first line.
    fn movable(&self, job: &Job, cx: &Launcher) -> Vec<Header>;

    /// Makes an image of the opening with this `name`.
    fn save(&self, job: &Job, source: &[u8], name: Digest, cx: &Launcher) -> Result<Saved, String>;

    /// Does the job from an image and its details. It writes only temporaries. A run that failed is
    /// given only if the plain job would fail in the same way.
    fn resume(
        &self,
        job: &Job,
        source_and_name: (&[u8], Digest),
        image: (&fs::File, &[u8]),
        cx: &Launcher,
    ) -> Result<Resumed, String>;
}

/// The openings of one job's source. Each name covers the job's flags.
pub(crate) struct Openings {
    /// What all jobs that can share an opening have in common.
    pub family: Digest,
    /// What the job makes of its source. Jobs that differ in it need an image each.
    pub product: Digest,
    /// Those that other sources may have too, from the shortest.
    pub shared: Vec<Digest>,
    /// The longest, which is this source's alone.
    pub own: Digest,
    /// From how many sources on a shared image pays.
    pub least_sources: usize,
    /// After how many edits a source's own does.
    pub least_edits: usize,
    /// From how many bytes of headers on either does.
    pub least_headers: u64,
}

/// A header that can be moved.
pub(crate) struct Header {
    pub name: bstr::BString,
    /// How many bytes of code it adds to those before it.
    pub size: usize,
}

/// A new image among the temporaries.
pub(crate) struct Saved {
    /// The observed run that made it.
    pub job: Job,
    pub finished: Finished,
    pub image: PathBuf,
    pub details: Vec<u8>,
}

/// An observed run that went on from an image.
pub(crate) struct Resumed {
    pub finished: Finished,
    /// For each output of the job, the temporary that stands for it.
    pub outputs: Vec<File>,
}
