//! The file system as one job sees it from its folder. Each path is looked at once.

use std::fs;
use std::path::Path;
use std::sync::{Arc, RwLock};

use bstr::{BString, ByteSlice};
use foldhash::HashMap;

use super::digest::Digest;
use super::facts::{Answer, owned};
use super::files::{Files, as_path, bytes_of, stat};
use crate::process::{Access, Stamp};

/// What is known of one absolute path.
#[derive(Clone, Copy)]
struct Look {
    /// Of what it leads to.
    stamp: Option<Stamp>,
    /// Whether it is a symbolic link itself, if anything has asked.
    is_link: Option<bool>,
}

/// What views have found out, by absolute path.
#[derive(Default)]
pub(super) struct Looks {
    paths: RwLock<HashMap<Box<[u8]>, Look>>,
    real: RwLock<HashMap<Box<[u8]>, BString>>,
}

pub(super) struct View<'a> {
    pub files: &'a Files,
    cwd: &'a Path,
    looks: Arc<Looks>,

    buffer: Vec<u8>,
    /// Roughly the microseconds spent on work that up-to-date stamps would have saved.
    pub effort: u64,
}

impl<'a> View<'a> {
    pub fn new(files: &'a Files, cwd: &'a Path, looks: Arc<Looks>) -> Self {
        Self { files, cwd, looks, buffer: Vec::new(), effort: 0 }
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
        self.stamp_in(b"", path)
    }

    /// `folder` is empty or ends in a slash.
    pub fn stamp_in(&mut self, folder: &[u8], name: &[u8]) -> Option<Stamp> {
        self.join(folder, name);
        self.look(false).stamp
    }

    /// The stamp of a gap's folder. Without its slash, it is usually a path that has a fact too.
    pub fn folder_stamp(&mut self, folder: &[u8]) -> Option<Stamp> {
        self.stamp(folder.strip_suffix(b"/").filter(|rest| !rest.is_empty()).unwrap_or(folder))
    }

    fn look(&mut self, needs_link: bool) -> Look {
        let known = self.looks.paths.read().unwrap().get(&self.buffer[..]).copied();
        if let Some(look) = known.filter(|look| !needs_link || look.is_link.is_some()) {
            return look;
        }
        let path = as_path(&self.buffer);
        let look = match needs_link.then(|| fs::symlink_metadata(path).ok()) {
            None => Look { stamp: stat(path), is_link: None },
            Some(Some(link)) if link.is_symlink() => {
                Look { stamp: stat(path), is_link: Some(true) }
            }
            Some(found) => Look { stamp: found.as_ref().map(Stamp::of), is_link: Some(false) },
        };
        self.looks.paths.write().unwrap().insert(self.buffer[..].into(), look);
        look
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
            // Not `fs::read_link`: one link stands for the answers of `ld.so.cache`.
            Answer::Link(target) => Access::read_link(self.locate(path)).map(owned) == *target,
            Answer::Resolved(real) => {
                let path = bytes_of(self.locate(path)).to_vec();
                self.resolve(&path).as_ref() == Some(real)
            }
        }
    }

    /// `realpath` of an absolute path. gcc asks it of every system header, and libc would look at
    /// each folder on the way every time.
    fn resolve(&mut self, path: &[u8]) -> Option<BString> {
        let Some(slash) = path.rfind_byte(b'/') else { return Some(b"/".into()) };
        let (folder, name) = (&path[..slash], &path[slash + 1..]);
        if let Some(real) = self.looks.real.read().unwrap().get(path) {
            return Some(real.clone());
        }
        self.join(b"", path);
        let look = self.look(true);
        look.stamp?;
        let real = if look.is_link == Some(true) {
            owned(fs::canonicalize(as_path(path)).ok()?)
        } else {
            let folder = self.resolve(folder)?;
            let folder = as_path(&folder);
            owned(match name {
                b"" | b"." => folder.to_owned(),
                b".." => folder.parent().unwrap_or(folder).to_owned(),
                _ => folder.join(as_path(name)),
            })
        };
        self.looks.real.write().unwrap().insert(path.into(), real.clone());
        Some(real)
    }
}
