//! Looks up all of a build's misses together, so that the round trips do not grow with the files:
//! one for the action cache, one for the entries, and one for large outputs.

use std::collections::{HashMap, HashSet};

use braid_graph::map;

use super::Remote;
use super::client::api::Digest;
use super::client::{Client, Fault, Service, StoredResult};
use crate::cache::{Cache, Hit, Miss, PortableEntry, Rejection};
use crate::model::job::Job;
use crate::process::Launcher;

pub(super) const OVERREACH: Fault =
    Fault::Damaged("a result names files that its job does not write");

/// A result that may apply, and the blobs that it needs.
type Candidate = (PortableEntry, Vec<Digest>);

impl Remote {
    /// For each job that missed the local cache, the server's result if one applies here.
    pub fn fetch(
        &self,
        cache: &Cache,
        wanted: &[(&Job, &Miss)],
        cx: &Launcher,
    ) -> Vec<Option<Hit>> {
        let _span = tracing::debug_span!("fetch", jobs = wanted.len()).entered();
        let keys: Vec<_> = wanted.iter().map(|(_, miss)| miss.shared_key()).collect();
        let client = keys.iter().any(Option::is_some).then(|| self.client(Service::Cache));
        let Some(client) = client.flatten() else { return wanted.iter().map(|_| None).collect() };

        let threads = cx.slots()();
        let candidates = self.candidates(client, client.stored_results(&keys), threads);
        cache.hash_toolchains(candidates.iter().flatten().map(|(entry, _)| entry), threads);
        let choose = |(&(job, miss), candidates): (&(&Job, &Miss), Vec<Candidate>)| {
            candidates.into_iter().find_map(|(mut entry, blobs)| {
                let verdict = cache.vet(job, miss, &mut entry, cx);
                if let Err(Rejection::Overreach) = verdict {
                    self.health().report(Service::Cache, &OVERREACH);
                }
                verdict.ok().map(|()| (entry, blobs))
            })
        };
        let chosen: Vec<_> = map(wanted.iter().zip(candidates), threads, choose);

        let blobs = chosen.iter().flatten().flat_map(|(_, blobs)| blobs.iter().cloned());
        client.download(blobs.collect(), |blob| cache.put_blob(&blob.bytes));
        let import = |(&(job, miss), chosen): (&(&Job, &Miss), Option<Candidate>)| {
            cache.import(job, miss, chosen?.0)
        };
        map(wanted.iter().zip(chosen), threads, import)
    }

    fn candidates(
        &self,
        client: &Client,
        results: Vec<Vec<StoredResult>>,
        threads: usize,
    ) -> Vec<Vec<Candidate>> {
        let absent = results.iter().flatten().filter(|result| result.inlined.is_none());
        let absent: HashSet<_> = absent.map(|result| result.entry.clone()).collect();
        let mut entries = HashMap::new();
        client.download(absent, |blob| drop(entries.insert(blob.digest.clone(), blob)));
        let open = |result: StoredResult| {
            let entry = result.inlined.as_ref().or_else(|| entries.get(&result.entry))?;
            let entry = PortableEntry::decode(&entry.bytes);
            if entry.is_none() {
                self.health().report(Service::Cache, &Fault::Damaged("a result cannot be read"));
            }
            Some((entry?, result.blobs))
        };
        map(results, threads, |results| results.into_iter().filter_map(open).collect())
    }
}
