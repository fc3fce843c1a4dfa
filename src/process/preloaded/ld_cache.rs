//! What the system gives the loader for a library's name: `ld.so.cache`, then the default folders.
//!
//! That file differs between machines that have one toolchain, so its contents make a poor fact.
//! An observation instead holds a link that is on no disk, `/etc/ld.so.cache/NAME/NAME...`, whose
//! target is the paths given for those names.

use std::collections::HashMap;
use std::env::consts::ARCH;
use std::ffi::{CStr, OsStr, OsString};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use bstr::ByteSlice;

use super::wire::LOADER_CACHE;
use crate::model::paths::as_path;
use crate::process::{Stamp, lock};

/// Before glibc 2.32 an older table comes first in the file.
const MAGIC: &[u8] = b"glibc-ld.so.cache1.1";
const HEADER_SIZE: usize = 48;
/// An entry has its flags, the offsets of its name and path, a spare word, and 64 bits of hwcaps.
const ENTRY_SIZE: usize = 24;
/// The flags of a library for glibc on this architecture.
const NATIVE: u32 = if cfg!(target_arch = "x86_64") { 0x303 } else { 0xa03 };

pub(super) struct LdCache {
    /// `None` if there is no such file.
    pub stamp: Option<Stamp>,
    bytes: Vec<u8>,
    given: Mutex<HashMap<OsString, Vec<PathBuf>>>,
}

fn path() -> &'static Path {
    as_path(LOADER_CACHE.to_bytes())
}

/// The target of `link`, if it is one of this module's.
pub(in crate::process) fn read_link(link: &Path) -> Option<PathBuf> {
    let names = link.strip_prefix(path()).ok().filter(|names| !names.as_os_str().is_empty())?;
    Some(LdCache::current().link(names).1)
}

impl LdCache {
    /// Reads the file again only if it has changed. `ldconfig` replaces it whole.
    pub fn current() -> Arc<Self> {
        static LAST: Mutex<Option<Arc<LdCache>>> = Mutex::new(None);
        let stamp = Stamp::at(path());
        let mut last = lock(&LAST);
        last.take_if(|last| last.stamp != stamp);
        let read =
            || Self { stamp, bytes: fs::read(path()).unwrap_or_default(), given: Mutex::default() };
        Arc::clone(last.get_or_insert_with(|| Arc::new(read())))
    }

    /// The link for these names, and its target.
    pub fn link(&self, names: impl IntoIterator<Item: AsRef<OsStr>>) -> (PathBuf, PathBuf) {
        let (mut link, mut target) = (path().to_owned(), Vec::new());
        for name in names {
            let name = name.as_ref();
            link.push(name);
            let mut given = lock(&self.given);
            let paths = given.entry(name.into()).or_insert_with(|| self.listed(name));
            let default = paths.is_empty().then(|| in_default_folder(name)).flatten();
            for path in paths.iter().chain(&default) {
                target.extend(path.as_os_str().as_bytes().iter().chain(b":"));
            }
        }
        (link, OsString::from_vec(target).into())
    }

    /// The variants of a library for particular processors, then the first that is for any.
    pub fn listed(&self, name: &OsStr) -> Vec<PathBuf> {
        let table = &self.bytes[self.bytes.find(MAGIC).unwrap_or(self.bytes.len())..];
        let word = |bytes: &[u8], at| Some(u32::from_ne_bytes(*bytes.get(at..)?.first_chunk()?));
        let text = |entry, at| table.get(word(entry, at)? as usize..);
        let count = word(table, MAGIC.len()).unwrap_or(0) as usize;
        let (entries, _) = table.get(HEADER_SIZE..).unwrap_or_default().as_chunks::<ENTRY_SIZE>();
        let name = [name.as_bytes(), b"\0"].concat();
        let mut paths = Vec::new();
        for entry in entries.iter().take(count) {
            if word(entry, 0) == Some(NATIVE)
                && text(entry, 4).is_some_and(|text| text.starts_with(&name))
                && let Some(Ok(path)) = text(entry, 8).map(CStr::from_bytes_until_nul)
            {
                paths.push(OsStr::from_bytes(path.to_bytes()).into());
                if entry.ends_with(&[0; 8]) {
                    break;
                }
            }
        }
        paths
    }
}

/// Each distribution builds some of these folders into its loader.
fn in_default_folder(name: &OsStr) -> Option<PathBuf> {
    let folders = [&format!("lib/{ARCH}-linux-gnu"), "lib64", "lib"];
    let folders =
        folders.into_iter().flat_map(|lib| ["/", "/usr"].map(|top| Path::new(top).join(lib)));
    folders.map(|folder| folder.join(name)).find(|path| path.exists())
}
