//! What the store knows of the openings of a job that has to run.

use std::sync::LazyLock;

use super::{Header, Openings};
use crate::cache::{Declined, Digest, Fields, Miss, RecentHeaders, Source};
use crate::execute::Executor;
use crate::model::Caching;
use crate::model::job::Job;
use crate::process;
use crate::settings::Rewriting;

/// A job that might go on from an image.
pub(in crate::execute) struct Candidate {
    pub(super) openings: Openings,
    pub(super) size: u64,
    /// How many of the sources that were compiled lately have each of the shared openings.
    pub(super) recent: Vec<usize>,
    /// Whether only its source has changed since it last ran.
    pub(super) is_edited: bool,
    /// Whether it is to have an image even where that does not pay.
    pub(super) is_forced: bool,
    /// The longest of its openings that has a trusted image.
    pub(super) usable: Option<Digest>,
    /// The longer ones that are not to have any.
    pub(super) declined: Vec<(Digest, Declined)>,
    /// With `--share-headers`: the headers that may go first, and what other commands did with theirs.
    pub(super) movable: Option<(Vec<Header>, RecentHeaders)>,
    /// Whether some do go first, which is only worth it with an image of them.
    pub(in crate::execute) has_moved: bool,
}

/// An error says why a job that has an opening is no candidate.
pub(in crate::execute) type Candidacy = Result<Option<Box<Candidate>>, String>;

/// One opening of one job.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::execute) struct Choice {
    pub(super) name: Digest,
    /// What its image is stored under.
    pub(super) key: Digest,
}

static HOST: LazyLock<Option<Vec<u8>>> = LazyLock::new(process::host);

impl Candidate {
    /// Looks at a job that has to run. A stand-in has no `miss`, and its source is counted already.
    pub fn of(executor: &Executor, job: &Job, miss: Option<&Miss>) -> Candidacy {
        let is_edited = miss.map(|miss| miss.is_edited);
        let is_observed = miss.map_or(job.cache.caching == Caching::Facts, Miss::is_observed);
        let Executor { settings, launcher: cx, openings: rules, .. } = executor;
        let is_on = settings.rewrite != Rewriting::Never && settings.warm && !settings.remote.exec;
        let cache =
            executor.cache.as_ref().filter(|_| is_on && is_observed && rules.has_route(job));
        let Some((cache, source)) = cache.and_then(|it| Some((it, Source::read(job)?))) else {
            return Ok(None);
        };
        let Some(mut openings) = rules.openings(job, &source.text, cx)? else { return Ok(None) };
        HOST.as_ref().ok_or("no compiler can be paused on this system")?;
        let is_forced = settings.rewrite == Rewriting::Always;
        if is_forced {
            (openings.least_sources, openings.least_edits, openings.least_headers) = (2, 0, 0);
        }
        if is_edited == Some(true) {
            cache.note_edit(job, &source);
        }
        let recent = is_edited.map(|_| cache.note_openings(job, openings.family, &openings.shared));
        // An image of its own has all its headers, and needs no search for them.
        let gets_own = || is_edited == Some(true) && !is_forced && cache.edits_by_hand(job) > 0;
        let movable = (settings.share_headers && miss.is_some() && !gets_own()).then(|| {
            let headers = rules.movable(job, cx);
            let names = headers.iter().map(|it| it.name.clone()).collect();
            (headers, cache.note_headers(job, openings.family, names))
        });
        let mut this = Self {
            movable,
            has_moved: false,
            size: source.stamp.size,
            recent: recent.unwrap_or_default(),
            is_edited: is_edited == Some(true),
            is_forced,
            usable: None,
            declined: Vec::new(),
            openings,
        };
        for name in this.openings.shared.iter().chain([&this.openings.own]).rev() {
            match cache.image(this.choice(*name).key, job, false, cx) {
                Some(Ok(image)) if image.about.is_trusted => {
                    this.usable = Some(*name);
                    break;
                }
                Some(Err(why)) => this.declined.push((*name, why)),
                _ => {}
            }
        }
        Ok(Some(Box::new(this)))
    }

    /// Takes over what was found out for the job that this one stands in for.
    pub fn inherit(&mut self, principal: &Self) {
        (self.recent, self.is_edited) = (principal.recent.clone(), principal.is_edited);
        self.has_moved = principal.has_moved;
    }

    pub(super) fn choice(&self, name: Digest) -> Choice {
        let key = Fields::new("image").value(&(name, self.openings.product, &*HOST)).digest();
        Choice { name, key }
    }
}
