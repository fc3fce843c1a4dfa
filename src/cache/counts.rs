//! What became of the sources and links of all builds, as users count them.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Reasons can hold a flag, so those past this many are counted together.
const MOST_REASONS: usize = 24;

/// What became of one source or link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Fate {
    /// No tool ran for it.
    Served,
    /// One of its steps ran, and another came from the cache.
    PartlyServed,
    /// All its steps ran.
    Ran,
    /// A step ran whose result could not be stored.
    NotCacheable,
    /// A step failed.
    Failed,
}

/// How often something happened, and for which reasons.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Count {
    pub count: u64,
    pub reasons: BTreeMap<String, u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub sources: BTreeMap<Fate, Count>,
    /// Archives and whatever else joins objects are among them.
    pub links: BTreeMap<Fate, Count>,
    /// Whole commands.
    pub handed_over: Count,
    /// What the tools took for the results that were served.
    pub time_saved: Duration,
}

impl Count {
    pub fn note(&mut self, reason: Option<&str>) {
        self.count += 1;
        reason.into_iter().for_each(|reason| self.add_reason(reason, 1));
    }

    fn add_reason(&mut self, reason: &str, count: u64) {
        let fits = self.reasons.len() < MOST_REASONS || self.reasons.contains_key(reason);
        *self.reasons.entry(if fits { reason } else { "other" }.to_owned()).or_default() += count;
    }

    fn add(&mut self, other: &Self) {
        self.count += other.count;
        other.reasons.iter().for_each(|(reason, count)| self.add_reason(reason, *count));
    }
}

impl Counts {
    pub(super) fn add(&mut self, other: &Self) {
        for (own, more) in [(&mut self.sources, &other.sources), (&mut self.links, &other.links)] {
            more.iter().for_each(|(fate, count)| own.entry(*fate).or_default().add(count));
        }
        self.handed_over.add(&other.handed_over);
        self.time_saved = self.time_saved.saturating_add(other.time_saved);
    }
}
