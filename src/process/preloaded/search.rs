//! Turns the steps of the loader's search into the paths that it must have tried.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::ld_cache::LdCache;
use super::library;
use crate::process::{Access, Stamp};

/// The subfolders of `glibc-hwcaps`, which the loader prefers if the processor suits them.
const LEVELS: &[&str] =
    if cfg!(target_arch = "x86_64") { &["x86-64-v4", "x86-64-v3", "x86-64-v2"] } else { &[] };
/// Those that it also tries before glibc 2.37, nested in this order.
const LEGACY: &[&str] = if cfg!(target_arch = "x86_64") {
    &["tls", "haswell", "xeon_phi", "x86_64", "avx512_1", "x86_64"]
} else {
    &["tls", "aarch64", "atomics"]
};

/// The searches of all of a job's processes. Libraries are given by the paths that were loaded.
#[derive(Default)]
pub(super) struct Searches<'a> {
    folders: BTreeMap<&'a Path, BTreeSet<&'a Path>>,
    /// With the stamp that `ld.so.cache` had at the time.
    cached: Vec<(&'a Path, Option<Stamp>)>,
    /// The bare names that must lead to no library, since nothing was recorded of one.
    missing: BTreeSet<&'a OsStr>,
}

impl<'a> Searches<'a> {
    pub fn add_folder(&mut self, folder: &'a OsStr, library: &'a OsStr) {
        self.folders.entry(Path::new(folder)).or_default().insert(Path::new(library));
    }

    pub fn add_cached(&mut self, library: &'a OsStr, cache: Option<Stamp>) {
        self.cached.push((Path::new(library), cache));
    }

    pub fn add_missing(&mut self, name: &'a OsStr) {
        self.missing.insert(name);
    }

    /// Gives `None` if the loader would no longer choose as it did.
    pub fn accesses(mut self, cwd: &Path) -> Option<BTreeMap<PathBuf, Access>> {
        let mut tried = Tried { cwd, accesses: BTreeMap::new() };
        if !self.cached.is_empty() {
            let (cache, mut names) = (LdCache::current(), BTreeSet::new());
            for (library, stamp) in self.cached {
                let name = library.file_name().filter(|_| stamp == cache.stamp)?;
                if names.insert(name) && cache.listed(name).is_empty() {
                    self.folders.entry(library.parent()?).or_default().insert(library);
                }
            }
            let (link, target) = cache.link(names);
            tried.accesses.insert(link, Access::Link(Some(target)));
        }
        if !self.missing.is_empty() {
            let (link, target) = LdCache::current().link(&self.missing);
            target.as_os_str().is_empty().then_some(())?;
            tried.accesses.insert(link, Access::Link(Some(target)));
        }
        for (folder, libraries) in self.folders {
            let mut subfolders = tried.subfolders(folder, LEGACY);
            if tried.has(folder.join("glibc-hwcaps")) {
                subfolders.extend(LEVELS.iter().map(|l| folder.join("glibc-hwcaps").join(l)));
            }
            for library in libraries {
                let name = library.file_name()?;
                if self.missing.contains(library.as_os_str()) {
                    let mut places = subfolders.iter().map(PathBuf::as_path).chain([folder]);
                    places.all(|place| tried.file(place.join(name)).is_none()).then_some(())?;
                    continue;
                }
                let own = library.parent()?;
                let is_here = own == folder || subfolders.iter().any(|subfolder| subfolder == own);
                for subfolder in &subfolders {
                    tried.file(subfolder.join(name));
                }
                // The loader passes over a library for another architecture, but over no other.
                let path = folder.join(name);
                let is_chosen = |stamp| Stamp::at(&cwd.join(library)) == Some(stamp);
                if !is_here
                    && tried.file(path.clone()).is_some_and(|stamp| !is_chosen(stamp))
                    && library::is_native(&cwd.join(path))
                {
                    return None;
                }
            }
        }
        Some(tried.accesses)
    }
}

struct Tried<'a> {
    cwd: &'a Path,
    accesses: BTreeMap<PathBuf, Access>,
}

impl Tried<'_> {
    /// One absent folder stands for all that could be in it.
    fn has(&mut self, folder: PathBuf) -> bool {
        let exists = Stamp::at(&self.cwd.join(&folder)).is_some();
        self.accesses.extend((!exists).then_some((folder, Access::Absent)));
        exists
    }

    fn subfolders(&mut self, folder: &Path, names: &[&str]) -> Vec<PathBuf> {
        let mut found = Vec::new();
        for (index, name) in names.iter().enumerate() {
            let subfolder = folder.join(name);
            if self.has(subfolder.clone()) {
                found.extend(self.subfolders(&subfolder, &names[index + 1..]));
                found.push(subfolder);
            }
        }
        found
    }

    /// A file that was passed over counts as code, since other contents might be chosen.
    fn file(&mut self, path: PathBuf) -> Option<Stamp> {
        let stamp = Stamp::at(&self.cwd.join(&path));
        self.accesses.insert(path, stamp.map_or(Access::Absent, Access::Loaded));
        stamp
    }
}
