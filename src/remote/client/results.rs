//! The last few results under a key, kept as one `ActionResult`.
//!
//! A key cannot name everything that a result depends on, so two branches with different headers
//! share one, as do two toolchains that are installed at one path. Result N is the file `N/entry`
//! and its blobs `N/0`, `N/1`...: naming the blobs there is what makes a server keep them for as
//! long as the result. The name of one more file, `N/toolchain-NAME`, says which toolchain made it.

use std::collections::HashMap;

use futures_util::future::try_join;

use super::api::{self, ActionResult, Digest, OutputFile};
use super::connection::Connection;
use super::{Blob, Fault, Service};

/// How many toolchains a key keeps results of, and how many results of each.
const TOOLCHAINS: usize = 12;
const EACH: usize = 4;
const KEPT: usize = TOOLCHAINS * EACH;
const TOOLCHAIN_MARK: &str = "/toolchain-";

/// A result to upload.
pub(in crate::remote) struct Upload {
    pub entry: Blob,
    pub blobs: Vec<Blob>,
    /// Results push out only those with the same text here. It becomes part of a file's name.
    pub toolchain: String,
}

/// A result that the server has.
pub(in crate::remote) struct StoredResult {
    pub entry: Digest,
    /// The entry itself, if the server sent it along.
    pub inlined: Option<Blob>,
    pub blobs: Vec<Digest>,
    /// Empty if it was stored without one.
    toolchain: String,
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

fn read(result: ActionResult) -> Vec<StoredResult> {
    let marks = result.output_files.iter().filter_map(|file| file.path.split_once(TOOLCHAIN_MARK));
    let mut toolchains: HashMap<usize, String> =
        marks.filter_map(|(n, name)| Some((n.parse().ok()?, name.into()))).collect();
    let mut files: HashMap<_, _> = (result.output_files.into_iter())
        .filter_map(|file| Some((file.path, (file.digest?, file.contents))))
        .collect();
    let stored = |n| {
        let (entry, contents) = files.remove(&format!("{n}/entry"))?;
        let blobs = (0..).map_while(|k| Some(files.remove(&format!("{n}/{k}"))?.0)).collect();
        let (inlined, toolchain) = (Blob::verified(contents, &entry).ok(), toolchains.remove(&n));
        Some(StoredResult { entry, inlined, blobs, toolchain: toolchain.unwrap_or_default() })
    };
    (0..KEPT).map_while(stored).collect()
}

/// Keeps as many of `results`, which come newest first, as there is room for.
fn write(results: impl Iterator<Item = StoredResult>) -> ActionResult {
    let mut counts = HashMap::new();
    let has_room = |result: &StoredResult| {
        if counts.len() < TOOLCHAINS {
            counts.entry(result.toolchain.clone()).or_insert(0);
        }
        counts.get_mut(&result.toolchain).is_some_and(|count| {
            *count += 1;
            *count <= EACH
        })
    };
    let file = |path, digest| OutputFile { path, digest: Some(digest), ..Default::default() };
    let mut output_files = Vec::new();
    for (n, result) in results.filter(has_room).enumerate() {
        // Any blob that the server has will do for the mark.
        let mark = format!("{n}{TOOLCHAIN_MARK}{}", result.toolchain);
        output_files.extend([mark, format!("{n}/entry")].map(|p| file(p, result.entry.clone())));
        let blobs = result.blobs.into_iter().enumerate();
        output_files.extend(blobs.map(|(k, digest)| file(format!("{n}/{k}"), digest)));
    }
    output_files.sort_by(|a, b| a.path.cmp(&b.path));
    ActionResult { output_files, ..Default::default() }
}

impl Connection {
    pub(super) async fn stored_results(&self, key: &str) -> Result<Vec<StoredResult>, Fault> {
        let [action, ..] = action(key);
        let inline: Vec<_> = (0..KEPT).map(|n| format!("{n}/entry")).collect();
        Ok(self.result(&action.digest, &inline).await?.map(read).unwrap_or_default())
    }

    pub(super) async fn publish(&self, key: &str, upload: Upload) -> Result<(), Fault> {
        let new = StoredResult {
            entry: upload.entry.digest.clone(),
            inlined: None,
            blobs: upload.blobs.iter().map(|blob| blob.digest.clone()).collect(),
            toolchain: upload.toolchain,
        };
        let action = action(key);
        let blobs = [&action[..], &[upload.entry], &upload.blobs].concat();
        if !self.accepts(&blobs) {
            tracing::debug!(key, "a result is too large for the server");
            return Ok(());
        }
        let send = self.supply(Service::Uploads, &blobs);
        let (old, ()) = try_join(self.result(&action[0].digest, &[]), send).await?;
        let mut results = old.map(read).unwrap_or_default();
        results.retain(|old| old.entry != new.entry);
        self.record(&action[0].digest, write(std::iter::once(new).chain(results))).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(stored: ActionResult, toolchain: usize, number: i64) -> ActionResult {
        let entry = Digest { hash: String::new(), size_bytes: number };
        let (blobs, toolchain) = (vec![entry.clone()], toolchain.to_string());
        let new = StoredResult { entry, inlined: None, blobs, toolchain };
        write(std::iter::once(new).chain(read(stored)))
    }

    fn numbers(stored: &ActionResult) -> Vec<i64> {
        let results = read(stored.clone());
        assert!(results.iter().all(|result| result.blobs == [result.entry.clone()]));
        results.iter().map(|result| result.entry.size_bytes).collect()
    }

    #[test]
    fn a_busy_toolchain_pushes_out_only_its_own_results() {
        let mut stored = add(ActionResult::default(), 0, 0);
        stored.output_files.retain(|file| !file.path.contains(TOOLCHAIN_MARK));
        stored = (1..=6).fold(stored, |stored, number| add(stored, 1, number));
        assert_eq!(numbers(&stored), [6, 5, 4, 3, 0]);
        // One toolchain too many pushes out the one that has been quiet for longest.
        stored = (2..=TOOLCHAINS).fold(stored, |stored, toolchain| add(stored, toolchain, 9));
        assert_eq!(numbers(&stored), [&[9; TOOLCHAINS - 1][..], &[6, 5, 4, 3]].concat());
    }
}
