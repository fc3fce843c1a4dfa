//! Who may use a store, and making its files and folders so.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::time::Duration;

use tempfile::NamedTempFile;

/// How a file that is still being written starts.
pub(super) const TEMP_PREFIX: &str = "braid-partial-";

/// Who may write to the cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writers {
    /// This process only reads it.
    None,
    /// The user, and nobody else may read it.
    User,
    /// The group of the cache's folder.
    Group,
}

impl Writers {
    pub(super) fn allow(self) -> io::Result<()> {
        let refusal = || io::Error::other("the setting `cache_read_only` is on");
        if self == Self::None { Err(refusal()) } else { Ok(()) }
    }

    pub(super) fn make_folder(self, folder: &Path) -> io::Result<()> {
        self.allow()?;
        if let Some(parent) = folder.parent().filter(|it| *it != Path::new("") && !it.exists()) {
            self.make_folder(parent)?;
        }
        // The set-group-ID bit hands the group down.
        let mode = if self == Self::Group { 0o2770 } else { 0o700 };
        match DirBuilder::new().mode(mode).create(folder) {
            Ok(()) => fs::set_permissions(folder, Permissions::from_mode(mode)),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            error => error,
        }
    }

    /// Runs `create`, making `folder` first if that proves necessary.
    pub(super) fn in_folder<T>(
        self,
        folder: &Path,
        create: impl Fn() -> io::Result<T>,
    ) -> io::Result<T> {
        self.allow()?;
        match create() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                self.make_folder(folder)?;
                create()
            }
            result => result,
        }
    }

    /// Gives back the rights that the umask took.
    fn grant(self, file: &File) -> io::Result<()> {
        let mode = if self == Self::Group { 0o660 } else { 0o600 };
        if file.metadata()?.mode() & mode != mode {
            file.set_permissions(Permissions::from_mode(mode))?;
        }
        Ok(())
    }

    /// Opens a file for changing in place, and makes it and its folder if need be.
    pub(super) fn open(self, path: &Path, options: &mut OpenOptions) -> io::Result<File> {
        options.write(true).create(true).mode(0o600).custom_flags(libc::O_NOFOLLOW);
        let file = self.in_folder(path.parent().unwrap_or(path), || options.open(path))?;
        self.grant(&file).map(|()| file)
    }

    /// A file in `folder` to fill and then rename.
    pub(super) fn partial(self, folder: &Path) -> io::Result<NamedTempFile> {
        let file = self.in_folder(folder, || NamedTempFile::with_prefix_in(TEMP_PREFIX, folder))?;
        self.grant(file.as_file()).map(|()| file)
    }
}

/// Opens a private file for changing in place, and makes it and its folder if need be.
pub fn open_in_place(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    Writers::User.open(path, options)
}

/// Locks `file`, but gives up after about `patience`, since the holder may be a stopped process.
pub(super) fn lock(file: &File, patience: Duration) -> io::Result<()> {
    const PAUSE: Duration = Duration::from_micros(200);
    for _ in 0..patience.as_micros() / PAUSE.as_micros() {
        match file.try_lock() {
            Err(fs::TryLockError::WouldBlock) => std::thread::sleep(PAUSE),
            _ => return Ok(()),
        }
    }
    Err(io::ErrorKind::WouldBlock.into())
}
