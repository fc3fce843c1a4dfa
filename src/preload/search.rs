//! Retraces the loader's search for each library, and records the folders that it went through.
//!
//! The order is that of ld.so(8): the `RPATH`s of the object that needs the library and of those
//! that brought it in, `LD_LIBRARY_PATH`, that object's `RUNPATH`, and then `ld.so.cache`.

use core::ops::ControlFlow::{self, Break, Continue};

use crate::log::{self, PathAt, Record};
use crate::objects::{self, DT_NEEDED, DT_RPATH, DT_RUNPATH, Object};
use crate::sys::{self, Buffer, Text, folder_of};
use crate::wire::{Call, LOADER_CACHE};

/// The search for one library.
pub struct Search<'a> {
    /// The program's real path.
    pub program: &'a [u8],
    /// The path that was loaded, or the bare name of a library that is expected nowhere.
    pub library: Text,
}

/// The first object that names `library` as needed, which is the one that it was loaded for.
pub fn requester(library: &Object) -> Option<Object> {
    let (_, name) = sys::split_path(library.name.bytes());
    let first = objects::find(|object| {
        object.name.0 == library.name.0 || object.texts(DT_NEEDED).any(|needed| needed == name)
    });
    first.filter(|object| object.name.0 != library.name.0)
}

impl Search<'_> {
    pub fn record(&self, requester: Object) {
        if self.through_folders(requester).is_continue() {
            let cache = PathAt::from(Text::of(LOADER_CACHE)).stat(0);
            Record::stamped(Call::SearchCache, cache).at(self.library);
        }
    }

    /// Records every folder that `dlopen` may search, whichever object calls it.
    pub fn record_everywhere(&self) {
        objects::each(&mut |object| {
            for list in object.texts(DT_RPATH).chain(object.texts(DT_RUNPATH)) {
                let _ = self.through(list, b":", object.name.bytes());
            }
        });
        let _ = self.through_variable();
        Record::new(Call::SearchByName, Ok(())).at(self.library);
    }

    fn through_variable(&self) -> ControlFlow<()> {
        self.through(sys::variable(b"LD_LIBRARY_PATH").bytes(), b":;", b"")
    }

    fn through_folders(&self, first: Object) -> ControlFlow<()> {
        let runpath = |object: &Object| object.texts(DT_RUNPATH).next();
        if runpath(&first).is_none() {
            let above = |object: &Object| {
                let has_parent = !object.name.bytes().is_empty();
                has_parent.then(|| requester(object).or_else(objects::program))?
            };
            for object in core::iter::successors(Some(first), above) {
                if let (None, Some(rpath)) = (runpath(&object), object.texts(DT_RPATH).next()) {
                    self.through(rpath, b":", object.name.bytes())?;
                }
            }
        }
        self.through_variable()?;
        self.through(runpath(&first).unwrap_or_default(), b":", first.name.bytes())
    }

    /// Breaks at the folder that held the library. `owner` is empty for the program.
    fn through(&self, list: &[u8], separators: &[u8], owner: &[u8]) -> ControlFlow<()> {
        if list.is_empty() {
            return Continue(());
        }
        let origin = folder_of(if owner.is_empty() { self.program } else { owner });
        let (library, mut buffer) = (self.library.bytes(), Buffer::new());
        for entry in list.split(|byte| separators.contains(byte)) {
            let relative = entry.strip_prefix(b"$ORIGIN").or(entry.strip_prefix(b"${ORIGIN}"));
            let [start, mut rest] = match relative {
                Some(rest @ ([] | [b'/', ..])) => [origin, rest],
                _ if entry.is_empty() => [b".", entry],
                _ => [&entry[..1], &entry[1..]],
            };
            while let [shorter @ .., b'/'] = rest {
                rest = shorter;
            }
            // Only the loader knows what `$LIB` and `$PLATFORM` stand for.
            let known = start != b"$" && !rest.contains(&b'$');
            let Some(folder) = buffer.join(&[start, rest]).filter(|_| known) else {
                log::note(Call::Unknown);
                return Break(());
            };
            Record::new(Call::SearchFolder, Ok(())).second(library).at(folder);
            let below = folder_of(library).strip_prefix(folder.bytes());
            let is_here = |below: &[u8]| below.is_empty() || below.starts_with(b"/glibc-hwcaps/");
            if library.contains(&b'/') && below.is_some_and(is_here) {
                return Break(());
            }
        }
        Continue(())
    }
}
