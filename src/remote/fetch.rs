//! Looks up all of a build's misses together, so that the round trips do not grow with the files:
//! one for the action cache, one for the entries, and one for large outputs.

use std::collections::{HashMap, HashSet};

use rayon::prelude::*;

use super::Remote;
use super::client::api::Digest;
use super::client::{Client, Fault, Service, StoredResult};
use crate::cache::relocate::{Rejection, Shipment};
use crate::cache::{Cache, Context, Hit, Miss};
use crate::model::job::Job;

pub(super) const OVERREACH: Fault =
    Fault::Damaged("a result names files that its job does not write");

/// A result that may apply, and the blobs that it needs.
type Candidate = (Shipment, Vec<Digest>);

impl Remote {
    /// For each job that missed the local cache, the server's result if one applies here.
    pub fn fetch(&self, cache: &Cache, wanted: &[(&Job, &Miss)], cx: &Context) -> Vec<Option<Hit>> {
        let _span = tracing::debug_span!("fetch", jobs = wanted.len()).entered();
        let keys =
            wanted.iter().map(|(job, miss)| miss.shared_key().filter(|_| super::is_shared(job)));
        let keys: Vec<_> = keys.collect();
        let client = keys.iter().any(Option::is_some).then(|| self.client(Service::Cache));
        let Some(client) = client.flatten() else { return wanted.iter().map(|_| None).collect() };

        let candidates = self.candidates(client, client.stored_results(&keys));
        cache.hash_toolchains(candidates.iter().flatten().map(|(shipment, _)| shipment));
        let choose = |(&(job, miss), candidates): (&(&Job, &Miss), Vec<Candidate>)| {
            candidates.into_iter().find_map(|(mut shipment, blobs)| {
                let verdict = cache.vet(job, miss, &mut shipment, cx);
                if let Err(Rejection::Overreach) = verdict {
                    self.health().report(Service::Cache, &OVERREACH);
                }
                verdict.ok().map(|()| (shipment, blobs))
            })
        };
        let chosen: Vec<_> = wanted.par_iter().zip(candidates).map(choose).collect();

        let blobs = chosen.iter().flatten().flat_map(|(_, blobs)| blobs.iter().cloned());
        client.download(blobs.collect(), |blob| cache.put_blob(&blob.bytes));
        let import = |(&(job, miss), chosen): (&(&Job, &Miss), Option<Candidate>)| {
            cache.import(job, miss, chosen?.0)
        };
        wanted.par_iter().zip(chosen).map(import).collect()
    }

    fn candidates(&self, client: &Client, offers: Vec<Vec<StoredResult>>) -> Vec<Vec<Candidate>> {
        let absent = offers.iter().flatten().filter(|offer| offer.inlined.is_none());
        let absent: HashSet<_> = absent.map(|offer| offer.entry.clone()).collect();
        let mut entries = HashMap::new();
        client.download(absent, |blob| drop(entries.insert(blob.digest.clone(), blob)));
        let open = |offer: StoredResult| {
            let entry = offer.inlined.as_ref().or_else(|| entries.get(&offer.entry))?;
            let shipment = Shipment::decode(&entry.bytes);
            if shipment.is_none() {
                self.health().report(Service::Cache, &Fault::Damaged("a result cannot be read"));
            }
            Some((shipment?, offer.blobs))
        };
        offers.into_par_iter().map(|offers| offers.into_iter().filter_map(open).collect()).collect()
    }
}
