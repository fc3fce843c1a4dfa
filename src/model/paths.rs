//! Paths as bytes, taking one apart or tidying it, and moving one between checkouts.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};
use normalize_path::NormalizePath;

pub fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

pub fn bytes_of(path: &(impl AsRef<OsStr> + ?Sized)) -> &[u8] {
    path.as_ref().as_bytes()
}

pub fn into_bytes(path: PathBuf) -> BString {
    path.into_os_string().into_vec().into()
}

/// The folder of `path`, which is empty or ends in a slash, and what follows that.
pub fn split_folder(path: &[u8]) -> (&[u8], &[u8]) {
    path.split_at(path.rfind_byte(b'/').map_or(0, |slash| slash + 1))
}

/// What follows the last slash.
pub fn base_name(path: &[u8]) -> &[u8] {
    split_folder(path).1
}

/// Whether no tool escapes, quotes or splits `path`.
pub fn is_never_quoted(path: &[u8]) -> bool {
    path.iter().all(|byte| byte.is_ascii_alphanumeric() || b"/._+-".contains(byte))
}

/// A path or word for a message: without a leading `./`.
pub fn shown(text: impl AsRef<OsStr>) -> String {
    let text = text.as_ref().to_string_lossy();
    text.strip_prefix("./").unwrap_or(&text).to_owned()
}

/// `path` from `folder`, without `.` and `..`. It goes by the text, so not through links.
pub fn normal(folder: &Path, path: impl AsRef<Path>) -> PathBuf {
    folder.join(path).normalize()
}

/// Where an absolute `path` leads, or its [`normal`] form if nothing is there.
pub fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.normalize())
}

/// The rest of `path`, if it is `root` or lies in it.
pub fn under<'a>(path: &'a [u8], root: &[u8]) -> Option<&'a [u8]> {
    path.strip_prefix(root).filter(|rest| rest.is_empty() || rest.starts_with(b"/"))
}

/// The folders that differ between two checkouts: each as it was, and as it is.
pub struct Relocation(pub Vec<(BString, BString)>);

impl Relocation {
    pub fn new(from: &[BString], to: &[BString]) -> Self {
        Self(from.iter().cloned().zip(to.iter().cloned()).filter(|(a, b)| a != b).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn reversed(&self) -> Self {
        Self(self.0.iter().cloned().map(|(from, to)| (to, from)).collect())
    }

    /// Both sides of every pair.
    pub fn roots(&self) -> impl Iterator<Item = &BString> {
        self.0.iter().flat_map(|(from, to)| [from, to])
    }

    /// Whether `path` lies in one of the folders as they are now.
    pub fn has_moved(&self, path: &[u8]) -> bool {
        self.0.iter().any(|(_, to)| under(path, to).is_some())
    }

    /// Where `path` is now. `None` for one that stays but starts like a root, which whatever
    /// compares paths as text would treat differently in the two checkouts.
    pub fn path<'a>(&self, path: &'a [u8]) -> Option<Cow<'a, [u8]>> {
        match self.0.iter().find_map(|(from, to)| Some([&to[..], under(path, from)?].concat())) {
            Some(moved) => Some(moved.into()),
            None => self.roots().all(|root| !path.starts_with(root)).then_some(path.into()),
        }
    }
}

/// The path with `ending` after the whole of its name.
pub(crate) fn appended(path: &Path, ending: &str) -> PathBuf {
    OsString::from_iter([path.as_os_str(), ending.as_ref()]).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_roots_move() {
        let moved = Relocation::new(&["/src".into(), "/s".into()], &["/b/c".into(), "/s".into()]);
        let path = |path: &'static str| moved.path(path.as_bytes()).map(|it| shown(as_path(&it)));
        assert_eq!(path("/src/a.c").unwrap(), "/b/c/a.c");
        assert_eq!(path("/usr/src/a.c").unwrap(), "/usr/src/a.c");
        assert_eq!((path("/src2/a.c"), path("/b/c/a.c")), (None, None));
    }
}
