//! Takes a job's outputs into the store, and puts them back.

use std::fs::{self, File, Metadata};
use std::io::{self, Seek, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread;

use bstr::BString;
use serde::{Deserialize, Serialize};

use super::digest::Digest;
use super::draft::Draft;
use super::files::read_sized;
use super::gather::Touched;
use super::store::{Kind, Store, touch};
use super::{Cache, NotStored};
use crate::model::Invocation;
use crate::model::job::Job;
use crate::model::paths::{as_path, bytes_of, shown};
use crate::process::{Launcher, Stamp};

/// A smaller file lies in its entry, which saves making and opening a second one.
const INLINE: u64 = 64 << 10;
/// From this size on, a file is copied while it is hashed, though the store may prove to have it.
const HUGE: u64 = 32 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Output {
    pub location: Location,
    pub effect: Effect,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Location {
    /// The job's declared output with this index, whatever it is called this time.
    Declared(usize),
    /// A side output, as the tool spelt it.
    Path(BString),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Effect {
    File { executable: bool, body: Body },
    Folder,
    Removed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Body {
    Inline(BString),
    Blob { digest: Digest, size: u64 },
}

impl Output {
    /// Its path, if it is a side output.
    pub(super) fn side_path(&self) -> Option<&BString> {
        match &self.location {
            Location::Path(path) => Some(path),
            Location::Declared(_) => None,
        }
    }
}

impl Body {
    fn size(&self) -> u64 {
        match self {
            Self::Inline(bytes) => bytes.len() as u64,
            Self::Blob { size, .. } => *size,
        }
    }

    /// Its bytes, checked, and their digest.
    pub(super) fn load(&self, store: &Store) -> io::Result<(Digest, Vec<u8>)> {
        match self {
            Self::Inline(bytes) => Ok((Digest::of(bytes), bytes.to_vec())),
            Self::Blob { digest, size } => {
                let read =
                    store.open(Kind::Blob, *digest).and_then(|blob| read_sized(&blob, *size));
                let bytes = read.ok().filter(|bytes| Digest::of(bytes) == *digest);
                Ok((*digest, bytes.ok_or_else(|| discard(*digest, store))?))
            }
        }
    }
}

/// Removes a damaged blob, so that the next store writes it anew.
fn discard(digest: Digest, store: &Store) -> io::Error {
    store.remove(Kind::Blob, digest);
    io::ErrorKind::InvalidData.into()
}

/// What tools ask for when they make a file.
fn mode(executable: bool) -> u32 {
    if executable { 0o777 } else { 0o666 }
}

fn is_executable(metadata: &Metadata) -> bool {
    metadata.mode() & 0o100 != 0
}

/// Whether a file is as a new one would be. Tools differ in whether they write through a file or
/// replace it, which comes to the same only for such a one.
pub fn is_like_new(file: &Metadata, invocation: &Invocation) -> bool {
    file.is_file()
        && (file.nlink(), file.uid()) == (1, invocation.user)
        && file.mode() & 0o7777 == mode(is_executable(file)) & !invocation.umask
}

/// Puts the open `file` at `path` in the store, unless its bytes are there already.
fn capture_blob(path: &Path, file: &File, size: u64, store: &Store) -> io::Result<Digest> {
    let copy = |near| {
        let mut partial = store.partial(near)?;
        io::copy(&mut File::open(path)?, partial.as_file_mut()).map(|_| partial)
    };
    thread::scope(|scope| {
        let begin = || thread::Builder::new().spawn_scoped(scope, || copy(Digest::default())).ok();
        let begun = (size >= HUGE).then(begin).flatten();
        let digest = Digest::of_stream(file, size)?;
        if store.open(Kind::Blob, digest).is_err() {
            let copied = begun.and_then(|thread| thread.join().ok());
            store.keep(copied.unwrap_or_else(|| copy(digest))?, Kind::Blob, digest)?;
        }
        Ok(digest)
    })
}

fn capture_file(path: &Path, name: &Path, store: &Store) -> Result<Effect, NotStored> {
    let odd = || NotStored::OddOutput(shown(name));
    let metadata = fs::symlink_metadata(path).ok().filter(Metadata::is_file).ok_or_else(odd)?;
    let (file, size) = (File::open(path).map_err(|_| odd())?, metadata.len());
    let body = if size <= INLINE {
        Body::Inline(read_sized(&file, size).map_err(|_| odd())?.into())
    } else if size > store.max_size / 2 {
        return Err(NotStored::TooLarge);
    } else {
        Body::Blob { digest: capture_blob(path, &file, size, store)?, size }
    };
    if Stamp::of(&file.metadata()?) != Stamp::of(&metadata) {
        return Err(NotStored::Changed(shown(name)));
    }
    Ok(Effect::File { executable: is_executable(&metadata), body })
}

/// What the job left in the paths that it changed of its own accord.
pub(super) fn capture_side(
    job: &Job,
    touched: &[Touched],
    store: &Store,
) -> Result<Vec<Output>, NotStored> {
    let mut outputs = Vec::new();
    for touched in touched {
        let path = job.cwd.join(touched.path);
        let effect = match fs::metadata(&path) {
            Ok(metadata) if metadata.is_dir() => Effect::Folder,
            Ok(_) => capture_file(&path, touched.path, store)?,
            Err(_) if touched.removed_first => Effect::Removed,
            // A temporary of the tool's own.
            Err(_) => continue,
        };
        outputs.push(Output { location: Location::Path(bytes_of(touched.path).into()), effect });
    }
    Ok(outputs)
}

/// The job's declared outputs. One that is a folder must have been seen being filled, in `side`.
pub(super) fn capture_declared(
    job: &Job,
    side: &[Output],
    store: &Store,
    cx: &Launcher,
) -> Result<Vec<Output>, NotStored> {
    let mut outputs = Vec::new();
    for (index, output) in job.outputs.iter().enumerate() {
        let path = cx.scratch.locate(job, output)?;
        let is_inside = |inner: &BString| job.cwd.join(as_path(inner)).starts_with(&path);
        if !side.iter().filter_map(Output::side_path).any(is_inside) {
            let effect = capture_file(&path, output.name(), store)?;
            outputs.push(Output { location: Location::Declared(index), effect });
        }
    }
    Ok(outputs)
}

/// Puts every output in place, or says why the job has to run after all.
pub(super) fn restore(
    job: &Job,
    outputs: &[Output],
    cache: &Cache,
    cx: &Launcher,
) -> Result<(), String> {
    let store = &*cache.store;
    let failed = |name, error| format!("{} could not be restored: {}", shown(name), cause(&error));
    let mut deferred = None;
    // Every destination is vetted first, so that a refusal leaves them all as they were.
    let mut steps = Vec::with_capacity(outputs.len());
    for output in outputs {
        if let Output { location: Location::Declared(0), effect: Effect::File { body, .. } } =
            output
            && cache.options.defer
            && cache.deferred.accepts(job, body.size())
        {
            deferred =
                Some(body.load(store).map_err(|error| failed(job.outputs[0].name(), error))?);
            continue;
        }
        let (name, path) =
            locate(job, &output.location, cx).ok_or("its stored result is damaged")?;
        let existing = fs::symlink_metadata(&path).ok();
        if let (Effect::File { executable, .. }, Some(old)) = (&output.effect, &existing) {
            let is_same_kind =
                is_executable(old) == *executable && is_like_new(old, &cx.invocation);
            if !is_same_kind || rustix::fs::access(&path, rustix::fs::Access::WRITE_OK).is_err() {
                return Err(format!("{} is not a plain writable file", shown(name)));
            }
        }
        steps.push((name, path, existing, &output.effect));
    }
    // The main output comes last, since it is what tells make that the job is done.
    steps.sort_by_key(|(name, ..)| job.outputs.first().is_some_and(|main| main.name() == *name));
    let replaced: Vec<_> = steps.iter().flat_map(|step| &step.2).map(Stamp::of).collect();
    let written = steps.into_iter().try_for_each(|(name, path, existing, effect)| {
        let done = match effect {
            Effect::Folder => fs::create_dir_all(&path),
            Effect::Removed => existing.map_or(Ok(()), |_| fs::remove_file(&path)),
            Effect::File { body, .. } if existing.is_some_and(|old| renew(&path, &old, body)) => {
                Ok(())
            }
            Effect::File { executable, body } => write(&path, *executable, body, store),
        };
        done.map_err(|error| failed(name, error))
    });
    cache.note_written(job, outputs, &replaced);
    written?;
    if let Some((digest, bytes)) = deferred {
        cache.deferred.hold(&job.outputs[0], digest, bytes);
    }
    Ok(())
}

fn cause(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::InvalidData => "its stored copy is damaged or gone".to_owned(),
        kind => kind.to_string(),
    }
}

fn locate<'a>(job: &'a Job, location: &'a Location, cx: &Launcher) -> Option<(&'a Path, PathBuf)> {
    match location {
        Location::Declared(index) => {
            let output = job.outputs.get(*index)?;
            Some((output.name(), cx.scratch.locate(job, output).ok()?))
        }
        Location::Path(path) => Some((as_path(path), job.cwd.join(as_path(path)))),
    }
}

/// If the file is already right, gives it the fresh modification time that make expects.
fn renew(path: &Path, old: &Metadata, body: &Body) -> bool {
    let attempt = || -> io::Result<bool> {
        let file = File::open(path)?;
        let right = old.len() == body.size()
            && match body {
                Body::Inline(bytes) => read_sized(&file, old.len())? == **bytes,
                Body::Blob { digest, size } => Digest::of_stream(&file, *size)? == *digest,
            };
        Ok(right && touch(&file).is_ok())
    };
    attempt().unwrap_or(false)
}

fn write(path: &Path, executable: bool, body: &Body, store: &Store) -> io::Result<()> {
    let mut draft = Draft::of(path, mode(executable))?;
    let file = draft.file();
    match body {
        Body::Inline(bytes) => file.write_all(bytes)?,
        Body::Blob { digest, size } => {
            let mut blob =
                store.open(Kind::Blob, *digest).map_err(|_| io::ErrorKind::InvalidData)?;
            // This shares blocks where the file system can. The copy is what gets checked.
            let copied = io::copy(&mut blob, file)?;
            file.rewind()?;
            if copied != *size || Digest::of_stream(file, *size)? != *digest {
                return Err(discard(*digest, store));
            }
        }
    }
    draft.publish(path)
}
