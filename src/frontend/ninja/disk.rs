//! Files as ninja sees them: a path in bytes, and a time of last change.

use std::borrow::Cow;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{fs, io};

use bstr::ByteSlice;
use rustix::io::Errno;

use super::{Error, Result};
use crate::model::paths::as_path;

/// Nanoseconds since 1970, as the logs hold them. Zero stands for a missing file.
pub(crate) type Mtime = i64;

/// The system's words for an error, without Rust's suffix.
pub(crate) fn cause(error: impl Into<io::Error>) -> String {
    let text = error.into().to_string();
    text.split(" (os error").next().unwrap_or_default().to_owned()
}

pub(super) fn mtime_of(stat: &rustix::fs::Stat) -> Mtime {
    // Some sandboxes date every file 1970, which must not read as missing.
    match stat.st_mtime {
        0 => 1,
        seconds => seconds.saturating_mul(1_000_000_000).saturating_add(stat.st_mtime_nsec as i64),
    }
}

pub(crate) fn mtime(path: &[u8]) -> Result<Mtime> {
    match rustix::fs::stat(path) {
        Ok(stat) => Ok(mtime_of(&stat)),
        Err(Errno::NOENT | Errno::NOTDIR) => Ok(0),
        Err(error) => Err(Error::new(format!("stat({}): {}", path.as_bstr(), cause(error)))),
    }
}

/// When a path got its contents, even if they were moved or copied there with an older time.
pub(super) fn last_change(path: &[u8]) -> Option<Mtime> {
    let found = as_path(path).metadata().ok()?;
    // A new link to a file changes its status too.
    let (seconds, rest) = match found.nlink() {
        1 => (found.ctime(), found.ctime_nsec()),
        _ => (found.mtime(), found.mtime_nsec()),
    };
    Some(seconds.saturating_mul(1_000_000_000).saturating_add(rest))
}

/// A file's contents, which are empty if there is no such file.
pub(super) fn read_or_empty(path: &[u8]) -> io::Result<Vec<u8>> {
    match fs::read(as_path(path)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        other => other,
    }
}

/// Removes a file as `rm -f` does, and says whether there was one.
pub(super) fn remove_file(path: &Path) -> io::Result<bool> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        result => result.map(|()| true),
    }
}

/// The same for a file or an empty folder, as ninja does it.
pub(crate) fn remove(path: &[u8]) -> Result<bool> {
    let file = as_path(path);
    let or_folder = |error| match file.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir(file).map(|()| true),
        _ => Err(error),
    };
    let failed = |error| Error::new(format!("remove({}): {}", path.as_bstr(), cause(error)));
    remove_file(file).or_else(or_folder).map_err(failed)
}

/// Makes the folder that is to hold `path`, and says whether it had to.
pub(super) fn make_parent(path: &[u8]) -> Result<bool> {
    let folder = path.rsplit_once_str("/").map_or(&[][..], |(folder, _)| folder);
    if folder.is_empty() || mtime(folder)? != 0 {
        return Ok(false);
    }
    fs::create_dir_all(as_path(folder))
        .map(|()| true)
        .map_err(|error| Error::new(format!("mkdir({}): {}", folder.as_bstr(), cause(error))))
}

/// Drops `.`, `name/..` and spare slashes, without looking at the disk.
pub(crate) fn canonical(path: &[u8]) -> Cow<'_, [u8]> {
    let mut rest = path;
    while let Some(shorter) = rest.strip_prefix(b"../") {
        rest = shorter;
    }
    // No early exit, so that the loop is vectorised.
    let pairs = path[path.len() - rest.len()..].iter().zip(rest.get(1..).unwrap_or_default());
    let odd = pairs.fold(false, |odd, (&a, &b)| odd | ((a == b'/') & ((b == b'/') | (b == b'.'))));
    let odd_start = rest.starts_with(b".") || (rest.len() < path.len() && rest.starts_with(b"/"));
    if !odd && !odd_start && !path.ends_with(b"/") {
        return Cow::Borrowed(path);
    }
    let mut parts: Vec<&[u8]> = Vec::new();
    for part in path.split_str("/") {
        match part {
            b"" | b"." => {}
            b".." if parts.last().is_some_and(|last| *last != b"..") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    let root: &[u8] = match (path.starts_with(b"/"), parts.is_empty()) {
        (true, _) => b"/",
        (false, true) => b".",
        (false, false) => b"",
    };
    Cow::Owned([root, &parts.join(&b'/')].concat())
}
