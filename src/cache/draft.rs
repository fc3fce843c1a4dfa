//! A file that gets its name only once it is whole.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::{Builder, NamedTempFile};

const PREFIX: &str = ".braid-";

pub enum Draft {
    /// It leaves nothing behind, however this process ends.
    #[cfg(target_os = "linux")]
    Nameless(File),
    /// For systems and file systems that have no nameless files.
    Named(NamedTempFile),
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

impl Draft {
    /// An empty draft of `path`. The kernel takes the umask off `mode`.
    pub fn of(path: &Path, mode: u32) -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        {
            use std::os::unix::fs::OpenOptionsExt;
            let mut options = File::options();
            options.read(true).write(true).mode(mode).custom_flags(libc::O_TMPFILE);
            if let Ok(file) = options.open(folder_of(path)) {
                return Ok(Self::Nameless(file));
            }
        }
        Self::named(path, mode)
    }

    /// Puts a copy of `from` at `path` in one step.
    pub fn publish_copy(mut from: File, path: &Path, mode: u32) -> io::Result<()> {
        let mut draft = Self::of(path, mode)?;
        io::copy(&mut from, draft.file())?;
        draft.publish(path)
    }

    fn named(path: &Path, mode: u32) -> io::Result<Self> {
        let mode = Permissions::from_mode(mode);
        Builder::new()
            .prefix(PREFIX)
            .permissions(mode)
            .tempfile_in(folder_of(path))
            .map(Self::Named)
    }

    pub fn file(&mut self) -> &mut File {
        match self {
            #[cfg(target_os = "linux")]
            Self::Nameless(file) => file,
            Self::Named(temp) => temp.as_file_mut(),
        }
    }

    /// Puts it at `path` in one step, in place of whatever is there.
    pub fn publish(self, path: &Path) -> io::Result<()> {
        match self {
            #[cfg(target_os = "linux")]
            Self::Nameless(file) => match link(&file, path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                    let beside = Builder::new()
                        .prefix(PREFIX)
                        .make_in(folder_of(path), |name| link(&file, name))?;
                    Ok(beside.persist(path)?)
                }
                result => result,
            },
            Self::Named(temp) => Ok(temp.persist(path).map(drop)?),
        }
    }
}

#[cfg(target_os = "linux")]
fn link(file: &File, path: &Path) -> io::Result<()> {
    use rustix::fs::{AtFlags, CWD, linkat};
    use std::os::fd::AsRawFd;
    Ok(match linkat(file, "", CWD, path, AtFlags::EMPTY_PATH) {
        // Before Linux 6.10, only root may link by descriptor.
        Err(rustix::io::Errno::NOENT) => {
            let name = format!("/proc/self/fd/{}", file.as_raw_fd());
            linkat(CWD, name, CWD, path, AtFlags::SYMLINK_FOLLOW)
        }
        result => result,
    }?)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::io::Write;

    use super::Draft;

    #[test]
    fn either_kind_appears_whole_or_not_at_all() {
        for start in [Draft::of, Draft::named] {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("a.o");
            for text in ["new", "replaced"] {
                drop(start(&path, 0o666).unwrap());
                let mut draft = start(&path, 0o666).unwrap();
                draft.file().write_all(text.as_bytes()).unwrap();
                assert_ne!(fs::read_to_string(&path).unwrap_or_default(), text);
                draft.publish(&path).unwrap();
                assert_eq!(fs::read_to_string(&path).unwrap(), text);
                assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
            }
        }
    }
}
