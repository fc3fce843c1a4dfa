//! Reads a JSON compilation database.

use std::ffi::OsString;
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use bstr::BString;
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::Deserialize;

use crate::model::Command;

/// Several times the size of the largest projects' files.
const MAX_BYTES: u64 = 4 << 30;

/// One command of a database.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Entry {
    /// The command.
    pub command: Command,
    /// The absolute path of its main source.
    pub file: PathBuf,
}

/// Why a database cannot be built.
#[derive(Debug, thiserror::Error)]
pub enum BadDatabase {
    /// The file cannot be read.
    #[error("cannot read {}: {}", .0.display(), .1)]
    Unreadable(PathBuf, io::Error),
    /// It is not a list of entries. The cause gives the line and the column.
    #[error("{}: {}", .0.display(), .1)]
    Malformed(PathBuf, serde_json::Error),
    /// A file that was asked for is in no entry.
    #[error("no entry builds {}", .0.display())]
    NoEntry(PathBuf),
    /// Entries need each other's outputs.
    #[error("the entry for {} needs its own output, through other entries", .0.display())]
    Cycle(PathBuf),
}

/// Text is kept as bytes, since a path need not be UTF-8.
#[derive(Deserialize)]
#[serde(expecting = "an entry with `directory`, `file`, and `arguments` or `command`")]
struct Fields {
    directory: BString,
    file: BString,
    arguments: Option<Vec<BString>>,
    command: Option<BString>,
}

/// An entry with its words. It is checked while it is read, so that an error has a position.
#[derive(Deserialize)]
#[serde(try_from = "Fields")]
struct Checked {
    directory: OsString,
    file: OsString,
    compiler: OsString,
    args: Vec<OsString>,
}

impl TryFrom<Fields> for Checked {
    type Error = String;

    fn try_from(fields: Fields) -> Result<Self, String> {
        let file = &fields.file;
        let words = match (fields.arguments, fields.command) {
            (Some(words), _) => words.into_iter().map(Vec::from).collect(),
            (None, Some(line)) => shlex::bytes::split(&line)
                .ok_or_else(|| format!("the command for {file} has an unclosed quote"))?,
            (None, None) => {
                return Err(format!("the entry for {file} has no `arguments` or `command`"));
            }
        };
        let mut words = words.into_iter().map(OsString::from_vec);
        let compiler = words.next().ok_or_else(|| format!("the command for {file} is empty"))?;
        let [directory, file] =
            [fields.directory, fields.file].map(|it| OsString::from_vec(it.into()));
        Ok(Self { directory, file, compiler, args: words.collect() })
    }
}

/// Reads the database at `path`, which is absolute, or `compile_commands.json` in that folder.
pub fn read(path: &Path) -> Result<Vec<Entry>, BadDatabase> {
    let path = if path.is_dir() { path.join("compile_commands.json") } else { path.to_owned() };
    let text = decoded(&path).map_err(|error| BadDatabase::Unreadable(path.clone(), error))?;
    let entries: Vec<Checked> = serde_json::from_slice(&text)
        .map_err(|error| BadDatabase::Malformed(path.clone(), error))?;
    let entry = |Checked { directory, file, compiler, args }| {
        let cwd: PathBuf = path.with_file_name("").join(&directory).components().collect();
        // An absolute one keeps its spelling, which shows in debug information.
        let real = Path::new(&directory).is_relative().then(|| cwd.canonicalize().ok());
        let cwd = real.flatten().unwrap_or(cwd);
        Entry { file: cwd.join(file), command: Command { compiler, args, cwd: cwd.into() } }
    };
    Ok(entries.into_iter().map(entry).collect())
}

fn decoded(path: &Path) -> io::Result<Vec<u8>> {
    let file = std::fs::File::open(path)?;
    let size = file.metadata()?.len();
    if size > MAX_BYTES {
        return Err(io::Error::other("it is larger than the limit of 4 GiB"));
    }
    let mut text = Vec::with_capacity(size as usize);
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder
        .utf8_passthru(true)
        .strip_bom(true)
        .build(file.take(MAX_BYTES))
        .read_to_end(&mut text)?;
    Ok(text)
}
