//! The surroundings of a build: read once from the process, and passed down from there.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A variable to set (`Some`) or remove (`None`).
pub type Change = (OsString, Option<OsString>);

/// Variables and their values.
#[derive(Clone, Debug, Default)]
pub struct Environment(Arc<[(OsString, OsString)]>);

impl FromIterator<(OsString, OsString)> for Environment {
    fn from_iter<T: IntoIterator<Item = (OsString, OsString)>>(variables: T) -> Self {
        Self(variables.into_iter().collect())
    }
}

impl Environment {
    /// Every variable with its value.
    pub fn iter(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        self.0.iter().map(|(name, value)| (&**name, &**value))
    }

    /// The value of a variable.
    pub fn get(&self, name: impl AsRef<OsStr>) -> Option<&OsStr> {
        self.iter().find(|(set, _)| *set == name.as_ref()).map(|(_, value)| value)
    }

    /// The value that it has after `changes`.
    pub fn after<'a>(
        &'a self,
        changes: &'a [Change],
        name: impl AsRef<OsStr>,
    ) -> Option<&'a OsStr> {
        match changes.iter().rfind(|(changed, _)| changed == name.as_ref()) {
            Some((_, value)) => value.as_deref(),
            None => self.get(name),
        }
    }
}

/// How a build's output streams look, so that a tool can be given streams that look the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Streams {
    /// Whether stdout and stderr lead to one place, so that their order matters.
    pub merged: bool,
    /// The width of the terminal, if stderr is one.
    pub terminal: Option<u16>,
}

/// What a compiler would find around it if it were started in Braid's place.
#[derive(Clone, Debug)]
pub struct Invocation {
    /// The variables.
    pub env: Environment,
    /// The current folder, unless it has been removed.
    pub cwd: Option<Arc<Path>>,
    /// The folder for temporaries.
    pub temp_dir: PathBuf,
    /// The permissions that new files lack.
    pub umask: u32,
    /// The user that owns new files.
    pub user: u32,
    /// What the output streams look like.
    pub streams: Streams,
    /// Whether the build's streams are the process's own, so that a tool can be given those.
    pub owns_streams: bool,
    /// Whether the process lacks a folder, an output stream or the right to start many others.
    pub is_deprived: bool,
    /// The width of the terminal, if stdin is one.
    pub stdin_width: Option<u16>,
}
