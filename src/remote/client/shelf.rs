//! The last few results under a key, kept as one `ActionResult`.
//!
//! A key cannot name everything that a result depends on, so two branches with different headers
//! share one. Result N is the file `N/entry` and its blobs `N/0`, `N/1`...: naming the blobs there
//! is what makes a server keep them for as long as the result.

use futures_util::future::try_join;

use super::api::{self, ActionResult, Digest, OutputFile};
use super::connection::Connection;
use super::{Blob, Fault, Service};

const KEPT: usize = 4;

/// A result to upload.
pub(in crate::remote) struct Parcel {
    pub entry: Blob,
    pub blobs: Vec<Blob>,
}

/// A result that the server has.
pub(in crate::remote) struct Offer {
    pub entry: Digest,
    /// The entry itself, if the server sent it along.
    pub inlined: Option<Blob>,
    pub blobs: Vec<Digest>,
}

/// The action that stands for `key`, then the blobs that it names. It is never run.
fn action(key: &str) -> [Blob; 3] {
    let arguments = vec!["braid".into(), "result".into(), key.into()];
    let command = Blob::of(&api::Command { arguments, ..Default::default() });
    let inputs = Blob::of(&api::Directory::default());
    let action = Blob::of(&api::Action {
        command_digest: Some(command.digest.clone()),
        input_root_digest: Some(inputs.digest.clone()),
        ..Default::default()
    });
    [action, command, inputs]
}

fn read(result: ActionResult) -> Vec<Offer> {
    let mut files: std::collections::HashMap<_, _> = (result.output_files.into_iter())
        .filter_map(|file| Some((file.path, (file.digest?, file.contents))))
        .collect();
    let offer = |n| {
        let (entry, contents) = files.remove(&format!("{n}/entry"))?;
        let blobs = (0..).map_while(|k| Some(files.remove(&format!("{n}/{k}"))?.0)).collect();
        Some(Offer { inlined: Blob::verified(contents, &entry).ok(), entry, blobs })
    };
    (0..KEPT).map_while(offer).collect()
}

fn write(offers: impl Iterator<Item = Offer>) -> ActionResult {
    let file = |path, digest| OutputFile { path, digest: Some(digest), ..Default::default() };
    let mut output_files = Vec::new();
    for (n, offer) in offers.take(KEPT).enumerate() {
        output_files.push(file(format!("{n}/entry"), offer.entry));
        let blobs = offer.blobs.into_iter().enumerate();
        output_files.extend(blobs.map(|(k, digest)| file(format!("{n}/{k}"), digest)));
    }
    output_files.sort_by(|a, b| a.path.cmp(&b.path));
    ActionResult { output_files, ..Default::default() }
}

impl Connection {
    pub(super) async fn offers(&self, key: &str) -> Result<Vec<Offer>, Fault> {
        let [action, ..] = action(key);
        let inline: Vec<_> = (0..KEPT).map(|n| format!("{n}/entry")).collect();
        Ok(self.result(&action.digest, &inline).await?.map(read).unwrap_or_default())
    }

    pub(super) async fn publish(&self, key: &str, parcel: Parcel) -> Result<(), Fault> {
        let digests = |blobs: &[Blob]| blobs.iter().map(|blob| blob.digest.clone()).collect();
        let entry = parcel.entry.digest.clone();
        let new = Offer { entry: entry.clone(), inlined: None, blobs: digests(&parcel.blobs) };
        let action = action(key);
        let blobs = [&action[..], &[parcel.entry], &parcel.blobs].concat();
        let send = self.supply(Service::Uploads, &blobs);
        let (old, ()) = try_join(self.result(&action[0].digest, &[]), send).await?;
        let old = old.map(read).unwrap_or_default().into_iter().filter(|old| old.entry != entry);
        self.record(&action[0].digest, write(std::iter::once(new).chain(old))).await
    }
}
