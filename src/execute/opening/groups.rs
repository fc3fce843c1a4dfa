//! Which of a build's jobs open alike, and so which openings are worth an image.

use braid_graph::NodeId;
use foldhash::HashMap;

use super::Candidate;
use super::candidate::Choice;
use super::lists::Lists;
use crate::cache::{Declined, Digest};

/// The jobs of this build that have one opening.
struct Group {
    /// How many have yet to end.
    waiting: usize,
    /// The one with the smallest source, on which a trial costs least, until it ends.
    smallest: Option<(u64, NodeId)>,
}

/// How an image stands in this build.
enum State {
    /// This node is trying it.
    OnTrial(NodeId),
    Trusted,
    Declined(Declined),
}

/// How a job gets through its opening.
#[derive(Clone)]
pub(in crate::execute) enum Route {
    /// By itself, and if there might have been an image, for this reason.
    Plain(Option<String>),
    Resume(Choice),
    /// By itself, while an image is tried on it. A trial skips the image of fewer bytes of headers.
    Try(Choice, u64),
    /// That depends on how this node ends.
    Wait(NodeId),
}

impl Default for Route {
    fn default() -> Self {
        Self::Plain(None)
    }
}

#[derive(Default)]
pub(in crate::execute) struct Groups {
    groups: HashMap<Digest, Group>,
    images: HashMap<Digest, State>,
    /// By family.
    pub(super) lists: HashMap<Digest, Lists>,
}

impl Groups {
    /// Counts the job `id`, which has missed.
    pub fn add(&mut self, id: NodeId, candidate: &Candidate) {
        if let Some((headers, recent)) = &candidate.movable {
            let lists = self.lists.entry(candidate.openings.family).or_default();
            lists.add(id, candidate.size, headers);
            let new: Vec<_> =
                recent.lists.iter().filter(|it| !lists.chosen.contains(it)).cloned().collect();
            lists.chosen.extend(new);
        }
        let own = Some((candidate.size, id));
        for name in &candidate.openings.shared {
            let group = self.groups.entry(*name).or_insert(Group { waiting: 0, smallest: own });
            (group.waiting, group.smallest) = (group.waiting + 1, group.smallest.min(own));
        }
    }

    /// Hears that such a job has ended.
    pub fn remove(&mut self, id: NodeId, candidate: &Candidate) {
        self.lists.entry(candidate.openings.family).and_modify(|lists| lists.remove(id));
        for name in &candidate.openings.shared {
            let Some(group) = self.groups.get_mut(name) else { continue };
            group.waiting -= 1;
            group.smallest = group.smallest.filter(|(_, smallest)| *smallest != id);
            if group.waiting == 0 {
                self.groups.remove(name);
            }
        }
    }

    pub fn begin_trial(&mut self, choice: Choice, node: NodeId) {
        self.images.insert(choice.key, State::OnTrial(node));
    }

    pub fn end_trial(&mut self, choice: Choice, verdict: Result<(), Declined>) {
        self.images.insert(choice.key, verdict.map_or_else(State::Declined, |()| State::Trusted));
    }

    /// The job with the smallest source of those that have the opening, unless it has ended.
    pub fn smallest(&self, choice: Choice) -> Option<NodeId> {
        Some(self.groups.get(&choice.name)?.smallest?.1)
    }

    /// `edits` says how often the source has been edited by hand, and `slots` how many jobs run at once.
    pub fn route(
        &self,
        candidate: &Candidate,
        edits: impl FnOnce() -> usize,
        slots: impl FnOnce() -> usize,
    ) -> Route {
        let openings = &candidate.openings;
        let state = |name: &Digest| self.images.get(&candidate.choice(*name).key);
        let declined = |name: &Digest| match state(name) {
            Some(State::Declined(why)) => Some(why),
            _ => candidate.declined.iter().find(|it| it.0 == *name).map(|it| &it.1),
        };
        let trial = |name: &Digest| Route::Try(candidate.choice(*name), openings.least_headers);
        let own = &openings.own;
        let is_open =
            candidate.usable != Some(*own) && state(own).is_none() && declined(own).is_none();
        if candidate.is_edited && is_open && edits() >= openings.least_edits {
            return trial(own);
        }
        let all = || openings.shared.iter().chain([own]);
        for name in all().rev() {
            match state(name) {
                Some(State::OnTrial(node)) => return Route::Wait(*node),
                Some(State::Trusted) => return Route::Resume(candidate.choice(*name)),
                _ if candidate.usable == Some(*name) => {
                    return Route::Resume(candidate.choice(*name));
                }
                _ => {}
            }
        }
        if let Some(why) = all().filter_map(declined).find(|it| !matches!(it, Declined::Small)) {
            return Route::Plain(Some(why.to_string()));
        }
        if candidate.has_moved {
            let first = openings.shared.first().filter(|name| declined(name).is_none());
            return first.map_or(Route::Plain(None), trial);
        }
        let small = openings.shared.iter().rposition(|name| declined(name).is_some());
        let skipped = small.map_or(0, |last| last + 1);
        let counts = self.beneficiaries(candidate, slots);
        match longest_common(counts.get(skipped..).unwrap_or_default(), openings.least_sources) {
            Some(at) => trial(&openings.shared[skipped + at]),
            None => Route::Plain(None),
        }
    }

    /// For each shared opening of a candidate, how many sources an image of it can count on.
    fn beneficiaries(&self, candidate: &Candidate, slots: impl FnOnce() -> usize) -> Vec<usize> {
        let slots = std::cell::LazyCell::new(slots);
        let count = |(name, recent): (&Digest, &usize)| {
            match self.groups.get(name).map_or(0, |group| group.waiting) {
                waiting if candidate.is_forced => waiting.max(*recent),
                // Nothing says that more will come, so it takes one more than in a batch.
                0 | 1 => recent - 1,
                // Jobs that can all run at once have nothing to gain from waiting for a trial.
                waiting if waiting <= *slots => 0,
                waiting => waiting,
            }
        };
        candidate.openings.shared.iter().zip(&candidate.recent).map(count).collect()
    }
}

/// Of ever longer openings that so many sources have: the longest that leaves few of them out.
fn longest_common(counts: &[usize], least: usize) -> Option<usize> {
    let most = *counts.first()?;
    counts
        .iter()
        .take_while(|count| **count >= least && **count * 4 >= most * 3)
        .count()
        .checked_sub(1)
}
