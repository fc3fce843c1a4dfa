//! Reads a JSON compilation database.

use std::ffi::OsString;
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use bstr::BString;
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::Deserialize;

use super::cmake;
use super::purpose::{Purpose, needs_shell};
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
    /// An entry compiles in a command that only a shell can run.
    #[error("the command for {} has an operator that needs a shell", .0.display())]
    NeedsShell(PathBuf),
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
    /// None for a rule of ninja's that runs nothing.
    words: Vec<OsString>,
    needs_shell: bool,
}

impl TryFrom<Fields> for Checked {
    type Error = String;

    fn try_from(fields: Fields) -> Result<Self, String> {
        let file = &fields.file;
        let is_line = fields.arguments.is_none();
        let words: Vec<Vec<u8>> = match (fields.arguments, fields.command) {
            (Some(words), _) if words.is_empty() => {
                return Err(format!("the command for {file} is empty"));
            }
            (Some(words), _) => words.into_iter().map(Vec::from).collect(),
            (None, Some(line)) => {
                let line = cmake::unescaped(&line).ok_or_else(|| {
                    format!("the command for {file} has a `$` or a backquote that only the build tool can expand")
                })?;
                shlex::bytes::split(&line)
                    .ok_or_else(|| format!("the command for {file} has an unclosed quote"))?
            }
            (None, None) => {
                return Err(format!("the entry for {file} has no `arguments` or `command`"));
            }
        };
        let words: Vec<_> = words.into_iter().map(OsString::from_vec).collect();
        let [directory, file] =
            [fields.directory, fields.file].map(|it| OsString::from_vec(it.into()));
        Ok(Self { directory, file, needs_shell: is_line && needs_shell(&words), words })
    }
}

/// Reads the database at `path`, which is absolute, or `compile_commands.json` in that folder.
/// Entries that do not compile are left out.
pub fn read(path: &Path, mut warn: impl FnMut(String)) -> Result<Vec<Entry>, BadDatabase> {
    let path = if path.is_dir() { path.join("compile_commands.json") } else { path.to_owned() };
    let text = decoded(&path).map_err(|error| BadDatabase::Unreadable(path.clone(), error))?;
    let entries: Vec<Checked> = serde_json::from_slice(&text)
        .map_err(|error| BadDatabase::Malformed(path.clone(), error))?;
    let count = entries.len();
    let mut kept = Vec::with_capacity(count);
    for Checked { directory, file, words, needs_shell } in entries {
        let mut words = words.into_iter();
        let Some(compiler) = words.next() else { continue };
        let cwd: PathBuf = path.with_file_name("").join(&directory).components().collect();
        // An absolute one keeps its spelling, which shows in debug information.
        let real = Path::new(&directory).is_relative().then(|| cwd.canonicalize().ok());
        let cwd = real.flatten().unwrap_or(cwd);
        let (file, args) = (cwd.join(file), words.collect());
        let entry = Entry { file, command: Command { compiler, args, cwd: cwd.into() } };
        let compiles = || entry.command.args.iter().any(|word| word == "-c");
        match Purpose::of(&entry) {
            Purpose::Compile if needs_shell && compiles() => {
                return Err(BadDatabase::NeedsShell(entry.file));
            }
            Purpose::Other => {}
            _ if needs_shell => {}
            Purpose::ObjectAsProgram => {
                let file = entry.file.display();
                let cause = "it would write an object in place of a program";
                warn(format!("{file} is left out: {cause}"));
            }
            purpose => kept.push((entry, purpose)),
        }
    }
    // A link may need what was left out, such as an archive.
    let is_whole = kept.len() == count;
    kept.retain(|(_, purpose)| is_whole || *purpose != Purpose::Link);
    Ok(kept.into_iter().map(|(entry, _)| entry).collect())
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
