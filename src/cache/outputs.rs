//! Takes a job's outputs into the store, and puts them back.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};

use super::digest::Digest;
use super::draft::Draft;
use super::entry::Entry;
use super::files::read_sized;
use super::gather::Touched;
use super::store::{Store, touch};
use super::{Cache, NotStored};
use crate::model::Invocation;
use crate::model::job::Job;
use crate::model::paths::{as_path, bytes_of, shown};
use crate::process::{Launcher, Stamp};

/// A smaller file lies in its entry, as long as that is not kept twice.
pub(super) const INLINE: u64 = 64 << 10;
/// The same for a main output, which the entries of stand-ins and of other checkouts have too.
const INLINE_MAIN: u64 = 1 << 10;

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
    Blob {
        digest: Digest,
        size: u64,
    },
    /// A bulky temporary, which is not stored.
    Unkept {
        digest: Digest,
        /// Each of its lines that has a slash, from there on: all that can be an absolute path.
        paths: BString,
    },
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
            Self::Unkept { .. } => 0,
        }
    }

    /// Its bytes, checked, and their digest.
    pub(super) fn load(&self, store: &Store) -> io::Result<(Digest, Vec<u8>)> {
        match self {
            Self::Inline(bytes) => Ok((Digest::of(bytes), bytes.to_vec())),
            Self::Blob { digest, size } => Ok((*digest, store.load_blob(*digest, *size)?)),
            Self::Unkept { .. } => Err(io::ErrorKind::InvalidData.into()),
        }
    }

    fn unkept(text: &[u8]) -> Self {
        let (mut paths, mut rest) = (std::collections::BTreeSet::new(), text);
        while let Some(slash) = rest.find_byte(b'/') {
            let end = rest[slash..].find_byte(b'\n').map_or(rest.len(), |at| slash + at + 1);
            paths.insert(&rest[slash..end]);
            rest = &rest[end..];
        }
        Self::Unkept { digest: Digest::of(text), paths: bstr::concat(paths).into() }
    }
}

/// How a file is stored.
#[derive(Clone, Copy, PartialEq)]
enum Keeping {
    Side,
    Main,
    /// The main output of a job that the rest of a build waits for.
    Awaited,
    Digest,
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

fn capture_file(
    path: &Path,
    name: &Path,
    keeping: Keeping,
    store: &Store,
) -> Result<Effect, NotStored> {
    let odd = || NotStored::OddOutput(shown(name));
    let metadata = fs::symlink_metadata(path).ok().filter(Metadata::is_file).ok_or_else(odd)?;
    let (file, size) = (File::open(path).map_err(|_| odd())?, metadata.len());
    let body = if keeping == Keeping::Digest {
        Body::unkept(&read_sized(&file, size).map_err(|_| odd())?)
    } else if size <= if keeping == Keeping::Side { INLINE } else { INLINE_MAIN } {
        Body::Inline(read_sized(&file, size).map_err(|_| odd())?.into())
    } else if size > store.max_size / 2 {
        return Err(NotStored::TooLarge);
    } else {
        Body::Blob {
            digest: store.put_file((path, &file), size, keeping == Keeping::Awaited)?,
            size,
        }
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
            Ok(_) => capture_file(&path, touched.path, Keeping::Side, store)?,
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
    keeps_bulky: bool,
    store: &Store,
    cx: &Launcher,
) -> Result<Vec<Output>, NotStored> {
    let mut outputs = Vec::new();
    for (index, output) in job.outputs.iter().enumerate() {
        let path = cx.scratch.locate(job, output)?;
        let is_inside = |inner: &BString| job.cwd.join(as_path(inner)).starts_with(&path);
        if !side.iter().filter_map(Output::side_path).any(is_inside) {
            let keeping = match index {
                0 if job.cache.is_output_bulky && output.is_temp() && !keeps_bulky => {
                    Keeping::Digest
                }
                0 if job.cache.is_join => Keeping::Awaited,
                0 => Keeping::Main,
                _ => Keeping::Side,
            };
            let effect = capture_file(&path, output.name(), keeping, store)?;
            outputs.push(Output { location: Location::Declared(index), effect });
        }
    }
    Ok(outputs)
}

/// Puts every output in place, or says why the job has to run after all.
pub(super) fn restore(
    job: &Job,
    Entry { outputs, annex, .. }: &Entry,
    cache: &Cache,
    cx: &Launcher,
) -> Result<(), String> {
    let store = &*cache.store;
    let failed = |name, error| format!("{} could not be restored: {}", shown(name), cause(&error));
    let (mut deferred, mut promised) = (None, None);
    // Every destination is vetted first, so that a refusal leaves them all as they were.
    let mut steps = Vec::with_capacity(outputs.len());
    for output in outputs {
        if let Effect::File { body: Body::Unkept { digest, .. }, .. } = &output.effect {
            // Under another name, the same job's output may be one that stays.
            if !job.outputs.first().is_some_and(|main| main.is_temp()) {
                return Err("only the digest of its output was stored".to_owned());
            }
            promised = Some(*digest);
            continue;
        }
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
    promised.into_iter().for_each(|digest| cache.deferred.promise(job, digest, annex.time));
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
                Body::Unkept { .. } => false,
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
        Body::Blob { digest, size } => store.copy_blob(*digest, *size, file)?,
        Body::Unkept { .. } => return Err(io::ErrorKind::InvalidData.into()),
    }
    draft.publish(path)
}
