//! `.ninja_log`: for each output, the command that last made it and when.

use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::{is_bloated, open_to_append, replace, slot};
use crate::frontend::ninja::disk::{self, Mtime};
use crate::frontend::ninja::manifest::{FileId, Manifest, Origin};
use crate::frontend::ninja::syntax::input::leading_number;
use crate::model::paths::bytes_of;

/// A ninja deletes a log of any version but its own, so a log keeps the version that it has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Version {
    /// Up to ninja 1.11. That logs an output's time, but is content with the command's start.
    V5 = 5,
    /// ninja 1.12.
    V6,
    /// ninja 1.13.
    #[default]
    V7,
}

const HEADER: &str = "# ninja log v";

impl Version {
    pub fn hash(self, command: &[u8]) -> u64 {
        match self {
            Self::V5 | Self::V6 => murmur2::murmur64ane(command, 0xDECA_FBAD_DECA_FBAD),
            Self::V7 => rapidhash::v1::rapidhash_v1(command),
        }
    }

    fn header(self) -> Vec<u8> {
        format!("{HEADER}{}\n", self as u8).into_bytes()
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    /// Milliseconds from the start of that build.
    pub start: u32,
    pub end: u32,
    /// An input that is newer than this has changed since.
    pub mtime: Mtime,
    pub hash: u64,
}

impl Entry {
    fn write(&self, path: &[u8], out: &mut Vec<u8>) {
        out.extend(format!("{}\t{}\t{}\t", self.start, self.end, self.mtime).bytes());
        out.extend_from_slice(path);
        out.extend(format!("\t{:x}\n", self.hash).bytes());
    }

    /// A line's entry, and where in the line its path is.
    fn read(line: &[u8]) -> Option<(Range<usize>, Self)> {
        let mut tabs = memchr::memchr_iter(b'\t', line);
        let (first, second, third) = (tabs.next()?, tabs.next()?, tabs.next()?);
        let last = tabs.next_back()?;
        let digits = line[last + 1..].iter().map_while(|&byte| char::from(byte).to_digit(16));
        let entry = Self {
            start: leading_number(&line[..first]) as u32,
            end: leading_number(&line[first + 1..second]) as u32,
            mtime: leading_number(&line[second + 1..third]),
            hash: digits.fold(0, |hash, digit| hash << 4 | u64::from(digit)),
        };
        Some((third + 1..last, entry))
    }
}

/// The file as read, before its paths are known as the manifest's files.
pub(crate) struct RawCommands {
    text: Vec<u8>,
    entries: Vec<(Range<usize>, Entry)>,
}

impl RawCommands {
    pub fn read(path: &Path) -> io::Result<Self> {
        let text = disk::read_or_empty(bytes_of(path))?;
        let (mut entries, mut start) = (Vec::new(), 0);
        for end in memchr::memchr_iter(b'\n', &text) {
            let found = Entry::read(&text[start..end]);
            entries.extend(found.map(|(at, entry)| (start + at.start..start + at.end, entry)));
            start = end + 1;
        }
        Ok(Self { text, entries })
    }

    fn version(&self) -> Result<Version, &'static str> {
        match self.text.strip_prefix(HEADER.as_bytes()).map_or(0, leading_number) {
            _ if self.text.is_empty() => Ok(Version::default()),
            5 => Ok(Version::V5),
            6 => Ok(Version::V6),
            7 => Ok(Version::V7),
            8.. => Err("new"),
            _ => Err("old"),
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct CommandLog {
    path: PathBuf,
    pub version: Version,
    /// By file.
    entries: Vec<Option<Entry>>,
    /// Whether the last line was cut short, so that the next must not join it.
    is_torn: bool,
    pub is_bloated: bool,
}

impl CommandLog {
    /// Takes in what was read. A log of an unknown version is deleted.
    pub fn new(
        path: PathBuf,
        raw: RawCommands,
        manifest: &mut Manifest,
        warnings: &mut Vec<String>,
    ) -> Self {
        let mut log = Self { path, ..Self::default() };
        match raw.version() {
            Ok(version) => log.version = version,
            Err(age) => {
                warnings.push(format!("build log version is too {age}; starting over"));
                let _ = std::fs::remove_file(&log.path);
                return log;
            }
        }
        let (records, mut distinct) = (raw.entries.len(), 0);
        for (at, entry) in raw.entries {
            let file = manifest.file(&raw.text[at], Origin::BuildLog);
            distinct += usize::from(slot(&mut log.entries, file.0).replace(entry).is_none());
        }
        log.is_bloated = is_bloated(records, distinct, 100);
        log.is_torn = raw.text.last_byte().is_some_and(|last| last != b'\n');
        log
    }

    pub fn get(&self, file: FileId) -> Option<&Entry> {
        self.entries.get(file.0 as usize)?.as_ref()
    }

    /// Every output's slot. Emptying one drops it from the next [`Self::rewrite`].
    pub fn slots(&mut self) -> impl Iterator<Item = (FileId, &mut Option<Entry>)> {
        (0..).map(FileId).zip(&mut self.entries).filter(|(_, entry)| entry.is_some())
    }

    pub fn record(
        &mut self,
        manifest: &Manifest,
        files: &[FileId],
        entry: Entry,
    ) -> io::Result<()> {
        let mut log = open_to_append(&self.path)?;
        let mut lines = if log.metadata()?.len() == 0 { self.version.header() } else { Vec::new() };
        lines.extend(std::mem::take(&mut self.is_torn).then_some(b'\n'));
        for &file in files {
            entry.write(manifest.path(file), &mut lines);
            *slot(&mut self.entries, file.0) = Some(entry);
        }
        log.write_all(&lines)
    }

    /// Writes one line for each output, if there is a log. Tools that draw a build from the log
    /// need the lines in the order in which the commands ended.
    pub fn rewrite(&mut self, manifest: &Manifest) -> io::Result<()> {
        if !self.path.exists() {
            return Ok(());
        }
        let mut entries: Vec<_> = self.slots().filter_map(|(f, e)| Some((f, (*e)?))).collect();
        entries.sort_by_key(|(_, entry)| entry.end);
        let mut text = self.version.header();
        entries.iter().for_each(|(file, entry)| entry.write(manifest.path(*file), &mut text));
        (self.is_torn, self.is_bloated) = (false, false);
        replace(&self.path, &text)
    }
}
