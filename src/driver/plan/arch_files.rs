//! The name that a file has for one of several architectures, as an output and as a later input.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use crate::driver::parse::{Arg, Args, Opt};
use crate::driver::pipeline::Kind;

/// `name` with `arch` before its extension. A version is no extension, but may follow `.so`.
pub(super) fn tagged(name: &OsStr, arch: &str) -> OsString {
    let path = Path::new(name);
    let is_stream = name == "-" || path.parent() == Some("/dev".as_ref());
    let Some(file) = path.file_name().filter(|_| !is_stream) else { return name.to_owned() };
    let mut parts: Vec<_> = file.as_bytes().split(|byte| *byte == b'.').collect();
    let is_version = |part: &[u8]| part.first().is_some_and(u8::is_ascii_digit);
    let at = match parts.iter().rposition(|part| !is_version(part)) {
        Some(at) if at > 0 && (at + 1 == parts.len() || parts[at] == b"so") => at,
        _ => parts.len(),
    };
    parts.insert(at, arch.as_bytes());
    path.with_file_name(OsStr::from_bytes(&parts.join(&b'.'))).into()
}

/// Finds the files that earlier commands made for one architecture.
pub(super) struct ArchFiles<'a> {
    pub arch: &'a str,
    pub cwd: &'a Path,
    /// The values of `-L`.
    pub folders: Vec<&'a Path>,
}

impl ArchFiles<'_> {
    /// The words of `arg`, with each input under this architecture's name if there is such a file.
    pub fn spelling(&self, args: &Args, arg: Arg) -> Vec<OsString> {
        let (mut words, value) = (args.spelling(arg).to_vec(), args.value(arg));
        let option = words[0].as_bytes();
        let own = match arg.id {
            Opt::Input => self.file(value),
            Opt::LinkerInput
                if option == b"-l" || option.strip_prefix(b"-l") == Some(value.as_bytes()) =>
            {
                self.library(value)
            }
            Opt::LinkerInput if option == b"-Xlinker" || option.starts_with(b"-Wl,") => {
                Some(self.linker_words(value))
            }
            _ if option == b"-include-pch" => self.file(value),
            _ => None,
        };
        if let (Some(own), Some(last)) = (own, words.last_mut()) {
            let joined = &last.as_bytes()[..last.len() - value.len()];
            *last = OsString::from_iter([OsStr::from_bytes(joined), &own]);
        }
        words
    }

    /// This architecture's name for an input, if that is the file to read.
    pub fn file(&self, name: &OsStr) -> Option<OsString> {
        // A source that exists is meant, even if `sha.aarch64.c` is beside `sha.c`.
        let is_linked = Kind::of(name.as_ref()).is_none_or(|kind| kind == Kind::Object);
        let own = tagged(name, self.arch);
        (self.cwd.join(&own).exists() && (is_linked || !self.cwd.join(name).exists()))
            .then_some(own)
    }

    /// The value for `-l` that finds this architecture's library.
    fn library(&self, name: &OsStr) -> Option<OsString> {
        let exists = |file: &OsStr| {
            self.folders.iter().any(|folder| self.cwd.join(folder).join(file).exists())
        };
        if let Some(file) = name.as_bytes().strip_prefix(b":") {
            let own = tagged(OsStr::from_bytes(file), self.arch);
            return exists(&own).then(|| OsString::from_iter([":".as_ref(), &*own]));
        }
        let own = OsString::from_iter([name, ".".as_ref(), self.arch.as_ref()]);
        let file = |ending: &str| OsString::from_iter(["lib".as_ref(), &*own, ending.as_ref()]);
        (exists(&file(".so")) || exists(&file(".a"))).then_some(own)
    }

    /// Words for the linker, between commas. A `.so` among them may be a soname, and so stays.
    fn linker_words(&self, words: &OsStr) -> OsString {
        let own = |word: &[u8]| {
            let own = match word.strip_prefix(b"-l") {
                Some(name) => {
                    self.library(OsStr::from_bytes(name)).map(|it| [b"-l", it.as_bytes()].concat())
                }
                None if word.ends_with(b".o") || word.ends_with(b".a") => {
                    self.file(OsStr::from_bytes(word)).map(OsString::into_vec)
                }
                None => None,
            };
            own.unwrap_or_else(|| word.to_vec())
        };
        OsString::from_vec(bstr::join(",", words.as_bytes().split(|byte| *byte == b',').map(own)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_architecture_goes_before_the_extension() {
        for (name, expected) in [
            ("v1.0/app", "v1.0/app.arm"),
            ("app-1.2", "app-1.2.arm"),
            ("a.c.o", "a.c.arm.o"),
            ("1.o", "1.arm.o"),
            ("libs.so.1.2", "libs.arm.so.1.2"),
            ("libs-1.2.so", "libs-1.2.arm.so"),
            ("/dev/shm/a.o", "/dev/shm/a.arm.o"),
            ("/dev/null", "/dev/null"),
        ] {
            assert_eq!(tagged(name.as_ref(), "arm"), expected);
        }
    }
}
