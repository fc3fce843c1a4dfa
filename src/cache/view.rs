//! The file system as one job sees it from its folder.

use std::path::Path;
use std::sync::Arc;

use super::digest::Digest;
use super::facts::Answer;
use super::files::Files;
use super::stat_cache::StatCache;
use crate::model::paths::{as_path, bytes_of};
use crate::process::Stamp;

pub(super) struct View<'a> {
    pub files: &'a Files,
    pub stats: Arc<StatCache>,
    cwd: &'a Path,
    buffer: Vec<u8>,
    /// Roughly the microseconds spent on work that up-to-date stamps would have saved.
    pub effort: u64,
}

impl<'a> View<'a> {
    pub fn new(files: &'a Files, cwd: &'a Path, stats: Arc<StatCache>) -> Self {
        Self { files, cwd, stats, buffer: Vec::new(), effort: 0 }
    }

    /// The absolute form of the path that `folder` and `name` spell together.
    fn join(&mut self, folder: &[u8], name: &[u8]) {
        self.buffer.clear();
        if folder.first().or(name.first()) != Some(&b'/') {
            self.buffer.extend_from_slice(bytes_of(self.cwd));
            self.buffer.push(b'/');
        }
        self.buffer.extend_from_slice(folder);
        self.buffer.extend_from_slice(name);
    }

    pub fn locate(&mut self, path: &[u8]) -> &Path {
        self.join(b"", path);
        as_path(&self.buffer)
    }

    pub fn stamp(&mut self, path: &[u8]) -> Option<Stamp> {
        self.join(b"", path);
        self.stats.status(&self.buffer, false).stamp
    }

    /// Whether a name leads anywhere from `folder`, which is empty or ends in a slash.
    pub fn has(&mut self, folder: &[u8], name: &[u8]) -> bool {
        self.join(folder, name);
        self.stats.status(&self.buffer, true).stamp.is_some()
    }

    /// The stamp of such a folder. Without its slash, it is usually a path that has a fact too.
    pub fn folder_stamp(&mut self, folder: &[u8]) -> Option<Stamp> {
        self.stamp(folder.strip_suffix(b"/").filter(|rest| !rest.is_empty()).unwrap_or(folder))
    }

    pub fn digest(&mut self, path: &[u8], stamp: &Stamp, keep: bool) -> Option<Digest> {
        let files = self.files;
        files.remembered(stamp).or_else(|| {
            self.effort += 10 + stamp.size / 2000;
            files.digest(self.locate(path), stamp, keep)
        })
    }

    /// Whether the system would give the same answer about `path` now.
    pub fn confirms(&mut self, path: &[u8], answer: &Answer) -> bool {
        match answer {
            Answer::Permitted { mode, granted } => {
                let mode = rustix::fs::Access::from_bits_retain((*mode).into());
                rustix::fs::access(self.locate(path), mode).is_ok() == *granted
            }
            Answer::Link(target) => {
                self.join(b"", path);
                self.stats.links_to(&self.buffer, target)
            }
            Answer::Resolved(real) => {
                self.join(b"", path);
                self.stats.resolve(&self.buffer).as_ref() == Some(real)
            }
        }
    }
}
