//! A precompiled header holds absolute, tidied paths. This is about where that would show.

use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use foldhash::HashMap;

use super::Refusal;
use super::compile::{Compile, as_path, bytes_of, word};
use super::flags::Role;
use crate::job::{Job, Word};

/// What makes two names one file.
fn identity(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|found| (found.dev(), found.ino()))
}

/// The job's folder as clang spells it.
fn home(job: &Job) -> Option<PathBuf> {
    let set = job.env.iter().rfind(|(name, _)| name == OsStr::new("PWD"));
    let pwd = set.map_or_else(|| std::env::var_os("PWD"), |(_, value)| value.clone());
    let pwd =
        pwd.map(PathBuf::from).filter(|it| it.is_absolute() && identity(it) == identity(&job.cwd));
    pwd.or_else(|| job.cwd.canonicalize().ok())
}

/// The names of the files in a precompiled header.
#[derive(Debug)]
pub(super) struct Spellings {
    home: PathBuf,
    /// Each file by its name in the precompiled header, with its name in a plain compile.
    names: HashMap<Vec<u8>, Vec<u8>>,
    files: HashMap<(u64, u64), Vec<u8>>,
    /// Whether a file goes by two names.
    has_aliases: bool,
}

impl Spellings {
    pub fn new<'a>(job: &Job, names: impl Iterator<Item = &'a [u8]>) -> Result<Self, Refusal> {
        let home = home(job).ok_or(Refusal::Unreadable)?;
        let mut all =
            Self { home, names: <_>::default(), files: <_>::default(), has_aliases: false };
        for name in names {
            let file = identity(&job.cwd.join(as_path(name))).ok_or(Refusal::Unreadable)?;
            all.has_aliases |= all.files.entry(file).or_insert_with(|| name.to_vec()) != name;
            all.names.insert(all.stored(name), name.to_vec());
        }
        Ok(all)
    }

    /// What a precompiled header makes of `name`.
    pub fn stored(&self, name: &[u8]) -> Vec<u8> {
        bytes_of(&self.home.join(as_path(name)).components().collect::<PathBuf>()).to_vec()
    }

    pub fn is_stored(&self, name: &[u8]) -> bool {
        self.names.contains_key(name)
    }

    /// The name that the precompiled header's files have for the same file as `path`.
    pub fn name_of(&self, path: &Path) -> Option<&[u8]> {
        self.files.get(&identity(path)?).map(Vec::as_slice)
    }

    pub fn changed(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.names.iter().filter(|(stored, plain)| stored != plain).map(|(a, b)| (&a[..], &b[..]))
    }

    /// The names that debug information would get wrong, each with the one that it must be given.
    /// clang writes a path under the compilation's folder as a relative one, dots and all.
    fn remapped(&self) -> impl Iterator<Item = (&[u8], Vec<u8>)> {
        let whole = self.changed().map(|(stored, plain)| (stored, self.home.join(as_path(plain))));
        whole
            .map(|(stored, it)| (stored, bytes_of(&it).to_vec()))
            .filter(|(stored, it)| stored != it)
    }

    /// The flags that give debug information the names of a plain compile.
    pub fn prefix_maps(&self) -> Vec<Word> {
        let flag =
            |(from, to): (&[u8], Vec<u8>)| [b"-fdebug-prefix-map=", from, b"=", &to].concat();
        let mut flags: Vec<_> = self.remapped().map(flag).collect();
        flags.sort();
        flags.into_iter().map(word).collect()
    }

    /// Whether one of [`Self::prefix_maps`] would also catch this other name.
    pub fn maps_catch<'a>(&self, mut names: impl Iterator<Item = &'a [u8]>) -> bool {
        let mapped: Vec<_> = self.remapped().map(|(stored, _)| stored).collect();
        names
            .any(|name| mapped.iter().any(|from| name.len() > from.len() && name.starts_with(from)))
    }

    /// Whether a search could find a file under its changed name too. A depfile should then list
    /// both names, but clang would take the second for a repeat.
    pub fn can_be_found_as_stored(&self, compile: &Compile) -> bool {
        let searched = compile.flags(&[Role::Search]).filter_map(|(_, folder)| folder);
        let mut folders = searched.chain([compile.folder()]).filter(|it| it.starts_with(b"/"));
        folders.any(|folder| {
            self.changed()
                .any(|(stored, plain)| stored.starts_with(folder) && !plain.starts_with(b"/"))
        })
    }

    /// Whether debug information can be made to name every file as a plain compile does.
    pub fn suit_debug_info(&self, compile: &Compile) -> bool {
        let folder = compile.values("-fdebug-compilation-dir=").last();
        let can_be_mapped = !compile.renames_files()
            && folder == Some(bytes_of(&self.home))
            && self.home.parent().is_some()
            && compile.values("-fdebug-prefix-map=").next().is_none();
        let is_odd =
            |(stored, plain): (&[u8], &[u8])| stored.contains(&b'=') || plain.contains_str("//");
        !self.has_aliases
            && (can_be_mapped || self.changed().next().is_none())
            && !self.changed().any(is_odd)
            && !self.maps_catch(self.names.keys().map(Vec::as_slice))
    }

    /// Whether `object` has a changed name in that of a type, as in `(lambda at /src/a.h:1:2)`.
    pub fn show_in(&self, object: &[u8]) -> bool {
        let mapped: Vec<_> = self.remapped().map(|(_, name)| name).collect();
        object.find_iter(" at /").any(|at| {
            let names = self.changed().map(|(stored, _)| stored);
            names.chain(mapped.iter().map(Vec::as_slice)).any(|it| object[at + 4..].starts_with(it))
        })
    }
}
