//! What has been compiled lately, so that commands which see one file each can tell which openings
//! recur and which file is being edited. A lost update only delays an image.

use bstr::BString;
use serde::{Deserialize, Serialize};

use super::Cache;
use super::digest::{Digest, Fields};
use super::files::SECOND;
use super::resumed::Source;
use crate::model::job::Job;
use crate::model::paths::bytes_of;

/// How many sources of a family, and how many edits, are remembered.
const REMEMBERED: usize = 16;
/// Files that were saved within this time of each other were changed by a tool, not by hand.
const TOGETHER: i64 = 2 * SECOND;

/// Enough of a digest to count by.
type Short = [u8; 6];

fn short(digest: &Digest) -> Short {
    std::array::from_fn(|at| digest.0[at])
}

fn name(job: &Job) -> Short {
    short(&Fields::new("source").bytes(bytes_of(&job.cwd.join(job.inputs[0].name()))).digest())
}

#[derive(PartialEq, Serialize, Deserialize)]
struct RecentEdit {
    source: Short,
    saved: i64,
}

/// What has lately been done with the headers of one family's sources.
#[derive(Default, Serialize, Deserialize)]
pub struct RecentHeaders {
    sources: Vec<(Short, Vec<BString>)>,
    /// The lists that have gone first.
    pub lists: Vec<Vec<BString>>,
}

impl RecentHeaders {
    /// Those that each source could move.
    pub fn headers(&self) -> Vec<Vec<BString>> {
        self.sources.iter().map(|(_, headers)| headers.clone()).collect()
    }
}

/// Puts `new` first in `recent`, in place of any that `is_same`.
fn remember<T>(recent: &mut Vec<T>, new: T, is_same: impl Fn(&T, &T) -> bool) {
    recent.retain(|old| !is_same(old, &new));
    recent.truncate(REMEMBERED - 1);
    recent.insert(0, new);
}

fn edits_note() -> Digest {
    Fields::new("edits").digest()
}

impl Cache {
    /// Notes that the source of `job` has `openings`, and says how many recent ones have each.
    pub fn note_openings(&self, job: &Job, family: Digest, openings: &[Digest]) -> Vec<usize> {
        let mut recent: Vec<(Short, Vec<Short>)> = self.store.note(family).unwrap_or_default();
        remember(&mut recent, (name(job), openings.iter().map(short).collect()), |a, b| a.0 == b.0);
        self.store.set_note(family, &recent);
        let count = |it| recent.iter().filter(|(_, own)| own.contains(&short(it))).count();
        openings.iter().map(count).collect()
    }

    /// Notes that the source of `job` could move `headers` first.
    pub fn note_headers(&self, job: &Job, family: Digest, headers: Vec<BString>) -> RecentHeaders {
        self.change_headers(family, |it| {
            remember(&mut it.sources, (name(job), headers), |a, b| a.0 == b.0)
        })
    }

    /// Notes that sources of `family` are to have `list` first.
    pub fn note_list(&self, family: Digest, list: &[BString]) {
        self.change_headers(family, |it| remember(&mut it.lists, list.to_vec(), Vec::eq));
    }

    fn change_headers(
        &self,
        family: Digest,
        change: impl FnOnce(&mut RecentHeaders),
    ) -> RecentHeaders {
        let note = Fields::new("headers").value(&family).digest();
        let mut recent = self.store.note(note).unwrap_or_default();
        change(&mut recent);
        self.store.set_note(note, &recent);
        recent
    }

    /// Notes that the source of `job` alone has changed since it was last compiled.
    pub fn note_edit(&self, job: &Job, source: &Source) {
        let mut edits: Vec<RecentEdit> = self.store.note(edits_note()).unwrap_or_default();
        let edit = RecentEdit { source: name(job), saved: source.stamp.modified };
        remember(&mut edits, edit, RecentEdit::eq);
        self.store.set_note(edits_note(), &edits);
    }

    /// How often the source of `job` has been edited lately, or zero if it changed along with others.
    pub fn edits_by_hand(&self, job: &Job) -> usize {
        let (edits, source): (Vec<RecentEdit>, _) =
            (self.store.note(edits_note()).unwrap_or_default(), name(job));
        let (own, others): (Vec<_>, Vec<_>) = edits.iter().partition(|it| it.source == source);
        let Some(last) = own.first() else { return 0 };
        let is_together = |other: &&&RecentEdit| other.saved.abs_diff(last.saved) < TOGETHER as u64;
        let company: foldhash::HashSet<_> =
            others.iter().filter(is_together).map(|it| it.source).collect();
        if company.len() > 1 { 0 } else { own.len() }
    }
}
