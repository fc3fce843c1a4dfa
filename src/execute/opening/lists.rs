//! `--share-headers`: which of the headers that a source includes anyway go first, so that as many
//! sources as possible open with as much as possible in common.

use std::collections::BTreeMap;

use braid_graph::NodeId;
use bstr::BString;
use foldhash::HashMap;

use super::Header;

/// How many other sources a choice looks at.
const SAMPLE: usize = 64;
/// An image costs about as much as parsing its headers this many times.
const IMAGE_COST: usize = 3;

/// The sources of one family that have yet to end, and the lists that have been chosen for it.
#[derive(Default)]
pub(super) struct Lists {
    /// Each with its size and its headers.
    sources: BTreeMap<NodeId, (u64, Vec<BString>)>,
    /// The most that each header has been seen to add to a source.
    sizes: HashMap<BString, usize>,
    pub chosen: Vec<Vec<BString>>,
    /// For each that is new in this build, the smallest source that can use it.
    subjects: HashMap<Vec<BString>, (u64, NodeId)>,
}

fn has_all(headers: &[BString], list: &[BString]) -> bool {
    list.iter().all(|header| headers.contains(header))
}

impl Lists {
    pub fn add(&mut self, id: NodeId, size: u64, headers: &[Header]) {
        for Header { name, size } in headers {
            let most = self.sizes.entry(name.clone()).or_default();
            *most = (*most).max(*size);
        }
        self.sources.insert(id, (size, headers.iter().map(|it| it.name.clone()).collect()));
    }

    pub fn remove(&mut self, id: NodeId) {
        self.sources.remove(&id);
    }

    fn size(&self, list: &[BString]) -> usize {
        list.iter().filter_map(|header| self.sizes.get(header)).sum()
    }

    /// The largest of the lists chosen so far that a source with `headers` can use.
    fn best(&self, headers: &[BString]) -> &[BString] {
        let usable = self.chosen.iter().filter(|list| has_all(headers, list));
        usable.max_by_key(|list| self.size(list)).map_or(&[], |list| list)
    }

    pub fn adopt(&mut self, list: &[BString]) {
        let able =
            self.sources.iter().take(SAMPLE).filter(|(_, (_, headers))| has_all(headers, list));
        let smallest = able.map(|(id, (size, _))| (*size, *id)).min();
        self.subjects.extend(smallest.map(|smallest| (list.to_vec(), smallest)));
        self.chosen.push(list.to_vec());
    }

    /// A smaller source than `id` that has yet to try the image of `list`.
    pub fn subject(&self, id: NodeId, list: &[BString]) -> Option<NodeId> {
        let (own, subject) = ((self.sources.get(&id)?.0, id), *self.subjects.get(list)?);
        (subject < own && self.sources.contains_key(&subject.1)).then_some(subject.1)
    }

    /// The list for the source `id`, and whether it is a new one. Other commands have lately compiled
    /// sources with the `recent` headers.
    pub fn choose(
        &self,
        id: NodeId,
        recent: &[Vec<BString>],
        least: usize,
    ) -> (Vec<BString>, bool) {
        let Some((_, own)) = self.sources.get(&id) else { return Default::default() };
        let mut others: Vec<_> = self.sources.values().take(SAMPLE).map(|it| &it.1).collect();
        if others.len() == 1 {
            others = recent.iter().collect();
        }
        let others: Vec<_> = others.into_iter().map(|it| (it, self.size(self.best(it)))).collect();
        // What a list would spare all the sources that can use it, less its own cost.
        let gain = |list: &[BString]| {
            let (size, able) = (self.size(list), others.iter().filter(|it| has_all(it.0, list)));
            let spared: usize = able.map(|(_, already)| size.saturating_sub(*already)).sum();
            spared.saturating_sub(size * IMAGE_COST.min(least - 1))
        };
        let mut common: Vec<_> = own.iter().collect();
        common.sort_by_cached_key(|name| others.iter().filter(|it| !it.0.contains(name)).count());
        let (mut list, mut best) = (Vec::new(), (0, Vec::new()));
        for header in common {
            list.push(header.clone());
            match gain(&list) {
                gain if gain >= best.0 => best = (gain, list.clone()),
                _ => drop(list.pop()),
            }
        }
        match best {
            (1.., list) => (own.iter().filter(|it| list.contains(it)).cloned().collect(), true),
            _ => (self.best(own).to_vec(), false),
        }
    }
}
