//! The private folder for a build's temporaries, and the real paths of a job's words.

use std::ffi::OsString;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use tempfile::TempDir;

use crate::model::job::{File, Job, Word};
use crate::model::paths::{bytes_of, is_never_quoted};

/// A folder that is made on first use, so that a cache hit never pays for it, and removed on drop.
pub struct Scratch {
    parent: PathBuf,
    made: OnceLock<Result<TempDir, io::ErrorKind>>,
    announce: Option<Box<dyn Fn() + Send + Sync>>,
    serial: AtomicUsize,
}

impl Scratch {
    /// A folder in `parent`, or in `/tmp` if that will not do.
    pub fn new(parent: PathBuf) -> Self {
        Self { parent, made: OnceLock::new(), announce: None, serial: AtomicUsize::new(0) }
    }

    /// Calls `announce` before the folder is made.
    pub(crate) fn announce_to(&mut self, announce: impl Fn() + Send + Sync + 'static) {
        self.announce = Some(Box::new(announce));
    }

    /// The folder's absolute path.
    pub fn dir(&self) -> io::Result<&Path> {
        let made = self.made.get_or_init(|| {
            self.announce.iter().for_each(|announce| announce());
            // The compilers, too, pass over a TMPDIR that they cannot use.
            make_in(&self.parent)
                .or_else(|_| make_in(Path::new("/tmp")))
                .map_err(|error| error.kind())
        });
        made.as_ref().map(TempDir::path).map_err(|kind| (*kind).into())
    }

    /// The folder's path, if anything has needed it yet.
    pub fn existing(&self) -> Option<&Path> {
        self.made.get()?.as_ref().ok().map(TempDir::path)
    }

    /// A number that is given only once, for the name of a temporary that no plan has.
    pub(crate) fn next_serial(&self) -> usize {
        self.serial.fetch_add(1, Ordering::Relaxed)
    }

    /// The absolute path of one of `job`'s files.
    pub fn locate(&self, job: &Job, file: &File) -> io::Result<PathBuf> {
        match file {
            File::Named(path) => Ok(job.cwd.join(path)),
            File::Temp(name) => self.place(name),
        }
    }

    fn place(&self, name: &Path) -> io::Result<PathBuf> {
        let dir = self.dir()?;
        if let Some(folder) = name.parent().filter(|folder| !folder.as_os_str().is_empty()) {
            std::fs::create_dir_all(dir.join(folder))?;
            make_private(&dir.join(folder))?;
        }
        Ok(dir.join(name))
    }

    /// The whole command line of `job`, `argv[0]` included.
    pub fn argv(&self, job: &Job) -> io::Result<Vec<OsString>> {
        let words = job.args.iter().map(|word| self.spell(job, word));
        std::iter::once(Ok(job.called.clone())).chain(words).collect()
    }

    fn spell(&self, job: &Job, word: &Word) -> io::Result<OsString> {
        let spell = |file: &File| match file {
            File::Named(path) => Ok(path.clone().into_os_string()),
            File::Temp(_) => self.locate(job, file).map(PathBuf::into_os_string),
        };
        match word {
            Word::Text(text) => Ok(text.clone()),
            Word::Input(index) => spell(&job.inputs[*index]),
            Word::Output(index) => spell(&job.outputs[*index]),
            Word::Private { prefix, name } => {
                Ok(OsString::from_iter([prefix.as_os_str(), self.place(name)?.as_os_str()]))
            }
            Word::Joined { prefix, path, suffix } => {
                Ok(OsString::from_iter([&**prefix, &self.spell(job, path)?, suffix]))
            }
        }
    }
}

/// Makes a folder whose path no tool escapes or splits, so that it can be found in what they print.
fn make_in(parent: &Path) -> io::Result<TempDir> {
    let parent = std::path::absolute(parent)?;
    if !is_never_quoted(bytes_of(&parent)) {
        return Err(io::ErrorKind::InvalidFilename.into());
    }
    let mut builder = tempfile::Builder::new();
    builder.prefix("braid-").permissions(PermissionsExt::from_mode(0o700));
    let folder = builder.tempdir_in(parent)?;
    make_private(folder.path())?;
    Ok(folder)
}

/// Gives the owner, alone, every right to `folder`: the umask may have taken some.
fn make_private(folder: &Path) -> io::Result<()> {
    std::fs::set_permissions(folder, PermissionsExt::from_mode(0o700))
}
