//! `.ninja_deps`: for each output, the files that its command said it read.

use std::fs;
use std::io::{self, BufReader, Read, Write};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{is_bloated, open_to_append, replace, slot};
use crate::frontend::ninja::disk::Mtime;
use crate::frontend::ninja::interner::Interner;
use crate::frontend::ninja::manifest::{FileId, Manifest, Origin};

const SIGNATURE: &[u8] = b"# ninjadeps\n";
const VERSION: u32 = 4;
const LARGEST_RECORD: usize = (1 << 19) - 1;
/// Set in the size of a record of dependencies. Any other record gives a path the next number.
const IS_DEPS: u32 = 1 << 31;

fn header() -> Vec<u8> {
    [SIGNATURE, &VERSION.to_ne_bytes()].concat()
}

#[derive(Clone, Debug)]
pub(crate) struct Record {
    /// The output's, when its command ended.
    pub mtime: Mtime,
    /// For [`DepsLog::list`].
    pub inputs: Range<u32>,
}

enum Damage {
    Header,
    /// Only so many bytes are whole records.
    After(u64),
}

/// A file's inode and length, which tell whether another process has written it.
type Identity = (u64, u64);

fn identity(file: &fs::File) -> io::Result<Identity> {
    file.metadata().map(|about| (about.ino(), about.len()))
}

/// The file as read, in its own numbering of paths.
#[derive(Default)]
pub(crate) struct RawDeps {
    paths: Interner,
    records: Vec<Option<Record>>,
    lists: Vec<FileId>,
    count: usize,
    damage: Option<Damage>,
    identity: Identity,
}

impl RawDeps {
    pub fn read(path: &Path) -> io::Result<Self> {
        let mut raw = Self::default();
        let file = match fs::File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(raw),
            file => file?,
        };
        raw.identity = identity(&file)?;
        let (mut file, length) = (BufReader::with_capacity(64 << 10, file), raw.identity.1);
        let mut body = header();
        if length < body.len() as u64 || file.read_exact(&mut body).map(|()| body != header())? {
            // A kill may come between making the file and its first record.
            return Ok(Self { damage: (length > 0).then_some(Damage::Header), ..raw });
        }
        raw.lists.reserve(length as usize / 4);
        let mut whole = body.len() as u64;
        while whole < length {
            let mut head = [0; 4];
            let head = file.read_exact(&mut head).map_or(0, |()| u32::from_ne_bytes(head));
            let size = (head & !IS_DEPS) as usize;
            body.resize(size.min(LARGEST_RECORD), 0);
            let is_whole = size == body.len() && file.read_exact(&mut body).is_ok();
            let add = if head & IS_DEPS == 0 { Self::add_path } else { Self::add_deps };
            if !is_whole || add(&mut raw, &body).is_none() {
                return Ok(Self { damage: Some(Damage::After(whole)), ..raw });
            }
            whole += 4 + size as u64;
        }
        Ok(raw)
    }

    fn add_path(&mut self, body: &[u8]) -> Option<()> {
        let (padded, check) = body.split_last_chunk()?;
        let path = &padded[..=padded.iter().rposition(|&byte| byte != 0)?];
        let number = self.paths.len() as u32;
        (!path.contains(&0)).then_some(())?;
        (!u32::from_ne_bytes(*check) == number && self.paths.intern(path) == number).then_some(())
    }

    fn add_deps(&mut self, body: &[u8]) -> Option<()> {
        let ([output, low, high, inputs @ ..], []) = body.as_chunks::<4>() else { return None };
        let [output, low, high] = [output, low, high].map(|word| u32::from_ne_bytes(*word));
        let inputs = inputs.iter().map(|word| u32::from_ne_bytes(*word));
        if inputs.clone().fold(output, u32::max) as usize >= self.paths.len() {
            return None;
        }
        let start = self.lists.len() as u32;
        self.lists.extend(inputs.map(FileId));
        let mtime = (u64::from(high) << 32 | u64::from(low)) as Mtime;
        let inputs = start..self.lists.len() as u32;
        *slot(&mut self.records, output) = Some(Record { mtime, inputs });
        self.count += 1;
        Some(())
    }
}

/// The numbers that the file gives to paths.
#[derive(Debug, Default)]
struct Numbering {
    files: Vec<FileId>,
    /// By file.
    numbers: Vec<Option<u32>>,
}

impl Numbering {
    /// Takes the numbers of what was read, and cuts any damage off the file.
    fn of(raw: &RawDeps, path: &Path, manifest: &mut Manifest) -> io::Result<Self> {
        match raw.damage {
            Some(Damage::Header) => fs::remove_file(path)?,
            Some(Damage::After(whole)) => open_to_append(path)?.set_len(whole)?,
            None => {}
        }
        let mut numbering = Self::default();
        raw.paths
            .iter()
            .for_each(|path| _ = numbering.add(manifest.file(path, Origin::Discovered)));
        Ok(numbering)
    }

    fn add(&mut self, file: FileId) -> u32 {
        self.files.push(file);
        *slot(&mut self.numbers, file.0).insert(self.files.len() as u32 - 1)
    }

    /// Appends a record to `out`, after one for each path that is new to the file.
    fn encode(
        &mut self,
        manifest: &Manifest,
        (output, mtime, inputs): (FileId, Mtime, &[FileId]),
        out: &mut Vec<u8>,
    ) -> io::Result<()> {
        let mut write = |kind: u32, body: &[u8]| {
            if body.len() > LARGEST_RECORD {
                return Err(io::Error::other("a record is over ninja's limit of 512 KiB"));
            }
            out.write_all(&(kind | body.len() as u32).to_ne_bytes()).and(out.write_all(body))
        };
        let mut words = Vec::with_capacity(inputs.len() + 3);
        for &file in [output].iter().chain(inputs) {
            if slot(&mut self.numbers, file.0).is_none() {
                let mut body = manifest.path(file).to_vec();
                body.resize(body.len().next_multiple_of(4), 0);
                body.extend((!self.add(file)).to_ne_bytes());
                write(0, &body)?;
            }
            words.extend(self.numbers[file.0 as usize].map(u32::to_ne_bytes));
        }
        words.splice(1..1, [mtime as u32, (mtime >> 32) as u32].map(u32::to_ne_bytes));
        write(IS_DEPS, words.as_flattened())
    }
}

#[derive(Debug, Default)]
pub(crate) struct DepsLog {
    path: PathBuf,
    identity: Identity,
    numbering: Numbering,
    /// By file.
    records: Vec<Option<Record>>,
    lists: Vec<FileId>,
    pub is_bloated: bool,
}

impl DepsLog {
    pub fn new(
        path: PathBuf,
        raw: RawDeps,
        manifest: &mut Manifest,
        warnings: &mut Vec<String>,
    ) -> io::Result<Self> {
        warnings.extend(raw.damage.as_ref().map(|damage| match damage {
            Damage::Header => "bad deps log signature or version; starting over".into(),
            Damage::After(_) => "premature end of file; recovering".into(),
        }));
        let numbering = Numbering::of(&raw, &path, manifest)?;
        let RawDeps { mut lists, identity, count, .. } = raw;
        lists.iter_mut().for_each(|file| *file = numbering.files[file.0 as usize]);
        let is_bloated = is_bloated(count, raw.records.iter().flatten().count(), 1000);
        let mut records = vec![None; manifest.files().len()];
        for (file, record) in numbering.files.iter().zip(raw.records) {
            records[file.0 as usize] = record;
        }
        Ok(Self { path, identity, numbering, records, lists, is_bloated })
    }

    pub fn get(&self, output: FileId) -> Option<&Record> {
        self.records.get(output.0 as usize)?.as_ref()
    }

    /// Every path that the file names, in its order.
    pub fn files(&self) -> &[FileId] {
        &self.numbering.files
    }

    pub fn list(&self, inputs: &Range<u32>) -> &[FileId] {
        &self.lists[inputs.start as usize..inputs.end as usize]
    }

    /// Holds a list in memory, beside those of the file.
    pub fn keep(&mut self, inputs: &[FileId]) -> Range<u32> {
        self.lists.extend(inputs);
        (self.lists.len() - inputs.len()) as u32..self.lists.len() as u32
    }

    pub fn record(
        &mut self,
        manifest: &mut Manifest,
        output: FileId,
        mtime: Mtime,
        inputs: &[FileId],
    ) -> io::Result<()> {
        if self
            .get(output)
            .is_some_and(|old| old.mtime == mtime && self.list(&old.inputs) == inputs)
        {
            return Ok(());
        }
        let mut file = open_to_append(&self.path)?;
        if identity(&file)? != self.identity {
            self.numbering = Numbering::of(&RawDeps::read(&self.path)?, &self.path, manifest)?;
            file = open_to_append(&self.path)?;
            self.identity = identity(&file)?;
        }
        let mut bytes = if self.identity.1 == 0 { header() } else { Vec::new() };
        // After a failure the numbering is ahead of the file, which must then be read again.
        let (inode, length) = std::mem::take(&mut self.identity);
        self.numbering.encode(manifest, (output, mtime, inputs), &mut bytes)?;
        file.write_all(&bytes)?;
        self.identity = (inode, length + bytes.len() as u64);
        *slot(&mut self.records, output.0) = Some(Record { mtime, inputs: self.keep(inputs) });
        Ok(())
    }

    /// Writes one record for each output that `is_live`, if there is a log.
    pub fn rewrite(
        &mut self,
        manifest: &Manifest,
        is_live: impl Fn(FileId) -> bool,
    ) -> io::Result<()> {
        if !self.path.exists() {
            return Ok(());
        }
        let (old, mut bytes) = (std::mem::take(&mut self.numbering), header());
        for output in old.files {
            let Some(record) = self.get(output).cloned() else { continue };
            if is_live(output) {
                let inputs = &self.lists[record.inputs.start as usize..record.inputs.end as usize];
                self.numbering.encode(manifest, (output, record.mtime, inputs), &mut bytes)?;
            } else {
                self.records[output.0 as usize] = None;
            }
        }
        self.is_bloated = false;
        replace(&self.path, &bytes)
    }
}
