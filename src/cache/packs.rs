//! Small values, many to a file, since a file of its own would take a whole block for each.
//!
//! A pack is named by the hex digits that its values' names start with. Writers lock it and append,
//! and readers take no lock: the last value under a name counts, and a torn one is not seen. A pack
//! that is full is split by the next digit, and leaves only a mark. Values check themselves.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::access::{self, TEMP_PREFIX, Writers};
use super::digest::Digest;
use super::store::{Kind, Name, Stored};

/// The largest value that is packed.
pub(super) const LARGEST: usize = 32 << 10;
/// A lookup passes over a whole pack, so this bounds its time.
const FULL: u64 = 128 << 10;
/// All that a pack holds once it has been split.
const SPLIT: &[u8] = b"BRS\x01";
const MAGIC: &[u8] = b"BRP\x01";
/// Before each value: the magic, its kind, its name, its length, and when it was last used.
const HEADER: usize = 49;
const USED_AT: usize = 41;
const DIGITS: &str = "0123456789abcdef";
const DEEPEST: usize = 8;
const PATIENCE: Duration = Duration::from_secs(1);

/// Where one value lies in its pack.
#[derive(Clone, Copy)]
struct Slot {
    name: Name,
    start: u64,
    /// With its header.
    length: u64,
    used: u64,
}

/// An open pack that has not been split.
struct Pack {
    prefix: String,
    file: File,
    size: u64,
    /// Up to its end or the first damage.
    slots: Vec<Slot>,
}

fn now() -> [u8; 8] {
    (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64).to_le_bytes()
}

fn read_slot(stream: &mut BufReader<&File>, start: u64) -> Option<Slot> {
    let mut header = [0; HEADER];
    stream.read_exact(&mut header).ok()?;
    let (kind, rest) = header.strip_prefix(MAGIC)?.split_first()?;
    let (digest, rest) = rest.split_first_chunk()?;
    let (length, used) = rest.split_first_chunk()?;
    let length = u32::from_le_bytes(*length);
    stream.seek_relative(length.into()).ok()?;
    Some(Slot {
        name: (*Kind::ALL.get(usize::from(*kind))?, Digest(*digest)),
        start,
        length: HEADER as u64 + u64::from(length),
        used: u64::from_le_bytes(used.try_into().ok()?),
    })
}

impl Pack {
    /// `None` if the file is the mark of a split.
    fn read(prefix: &str, file: File) -> io::Result<Option<Self>> {
        let (size, mut slots, mut end) = (file.metadata()?.len(), Vec::new(), 0);
        let mut stream = BufReader::new(&file);
        if io::BufRead::fill_buf(&mut stream)? == SPLIT {
            return Ok(None);
        }
        while let Some(slot) = read_slot(&mut stream, end).filter(|it| end + it.length <= size) {
            end += slot.length;
            slots.push(slot);
        }
        Ok(Some(Self { prefix: prefix.to_owned(), file, size, slots }))
    }

    fn find(&self, name: Name) -> Option<&Slot> {
        self.slots.iter().rfind(|slot| slot.name == name)
    }

    /// The slots that no later one has replaced.
    fn live(&self) -> Vec<Slot> {
        let mut seen = foldhash::HashSet::default();
        self.slots.iter().rev().filter(|slot| seen.insert(slot.name)).copied().collect()
    }

    /// The live values that are `wanted`, each with its header.
    fn contents(&self, wanted: impl Fn(Name) -> bool) -> io::Result<Vec<(Name, Vec<u8>)>> {
        let read = |slot: Slot| {
            let mut bytes = vec![0; slot.length as usize];
            self.file.read_exact_at(&mut bytes, slot.start).map(|()| (slot.name, bytes))
        };
        self.live().into_iter().filter(|slot| wanted(slot.name)).map(read).collect()
    }
}

pub(super) struct Packs {
    pub folder: PathBuf,
    pub writers: Writers,
}

impl Packs {
    fn path(&self, prefix: &str) -> PathBuf {
        self.folder.join(format!("{prefix}.pack"))
    }

    fn open(&self, prefix: &str) -> io::Result<Option<Pack>> {
        let open = |write| {
            let mut options = File::options();
            options.read(true).write(write).custom_flags(libc::O_NOFOLLOW).open(self.path(prefix))
        };
        // A cache that cannot be written still serves hits.
        Pack::read(prefix, open(self.writers != Writers::None).or_else(|_| open(false))?)
    }

    fn lock(&self, prefix: &str) -> io::Result<Option<Pack>> {
        let path = self.path(prefix);
        loop {
            let file = self.writers.open(&path, File::options().read(true))?;
            access::lock(&file, PATIENCE)?;
            // Whoever had the lock before may have put another file in its place.
            let own = file.metadata()?.ino();
            if path.metadata().is_ok_and(|named| named.ino() == own) {
                return Pack::read(prefix, file);
            }
        }
    }

    fn descend(
        &self,
        digest: Digest,
        open: fn(&Self, &str) -> io::Result<Option<Pack>>,
    ) -> io::Result<Pack> {
        let hex = digest.to_string();
        let found = (1..=DEEPEST).find_map(|depth| open(self, &hex[..depth]).transpose());
        found.unwrap_or(Err(io::ErrorKind::InvalidData.into()))
    }

    /// The value under `name`. If it `is_use`, the value goes to the back of the queue for eviction.
    pub fn get(&self, name: Name, is_use: bool) -> Option<Vec<u8>> {
        let pack = self.descend(name.1, Self::open).ok()?;
        let slot = pack.find(name)?;
        let mut value = vec![0; slot.length as usize - HEADER];
        pack.file.read_exact_at(&mut value, slot.start + HEADER as u64).ok()?;
        if is_use && self.writers != Writers::None {
            let _ = pack.file.write_all_at(&now(), slot.start + USED_AT as u64);
        }
        Some(value)
    }

    /// Makes or replaces a value, and says by how many bytes the live values have grown.
    pub fn put(&self, name: Name, value: &[u8]) -> io::Result<i64> {
        let length = (value.len() as u32).to_le_bytes();
        let new = [MAGIC, &[name.0 as u8], &name.1.0, &length, &now(), value].concat();
        let mut pack = self.descend(name.1, Self::lock)?;
        let growth = new.len() as i64 - pack.find(name).map_or(0, |old| old.length as i64);
        let live = pack.live().iter().map(|slot| slot.length).sum::<u64>();
        let (live, size) = (live.saturating_add_signed(growth), pack.size + new.len() as u64);
        let is_whole = pack.slots.last().map_or(0, |last| last.start + last.length) == pack.size;
        if is_whole && size <= FULL && size - live <= live / 16 + 2048 {
            pack.file.seek(io::SeekFrom::End(0))?;
            pack.file.write_all(&new)?;
            return Ok(growth);
        }
        let mut values = pack.contents(|other| other != name)?;
        values.push((name, new));
        let depth = pack.prefix.len() + 1;
        if live <= FULL - FULL / 8 || depth > DEEPEST {
            return self.replace(&pack.prefix, &joined(values)).map(|()| growth);
        }
        let mut parts = BTreeMap::<String, Vec<u8>>::new();
        for ((_, digest), bytes) in values {
            parts.entry(digest.to_string()[..depth].to_owned()).or_default().extend(bytes);
        }
        parts.iter().try_for_each(|(prefix, bytes)| self.replace(prefix, bytes))?;
        self.replace(&pack.prefix, SPLIT).map(|()| growth)
    }

    fn replace(&self, prefix: &str, bytes: &[u8]) -> io::Result<()> {
        if bytes.is_empty() {
            return fs::remove_file(self.path(prefix));
        }
        let mut partial = self.writers.partial(&self.folder)?;
        partial.write_all(bytes)?;
        Ok(partial.persist(self.path(prefix)).map(drop)?)
    }

    /// Removes those of `names` that are there, writing each pack once.
    pub fn remove(&self, mut names: Vec<Name>) -> io::Result<()> {
        while let Some((_, digest)) = names.last() {
            let pack = self.descend(*digest, Self::lock)?;
            let is_here = |name: &mut Name| name.1.to_string().starts_with(&pack.prefix);
            let here: Vec<_> = names.extract_if(.., is_here).collect();
            self.replace(&pack.prefix, &joined(pack.contents(|name| !here.contains(&name))?))?;
        }
        Ok(())
    }

    /// The values whose names start with the byte `shard`.
    pub fn list(&self, shard: u8) -> Vec<Stored> {
        let hex = format!("{shard:02x}");
        let (mut waiting, mut found) = (vec![hex[..1].to_owned()], Vec::new());
        while let Some(prefix) = waiting.pop() {
            match self.open(&prefix) {
                Ok(Some(pack)) => found.extend(pack.live()),
                Ok(None) if prefix.len() == 1 => waiting.push(hex.clone()),
                Ok(None) => waiting.extend(DIGITS.chars().map(|it| format!("{prefix}{it}"))),
                Err(_) => {}
            }
        }
        let describe = |slot: Slot| Stored {
            path: None,
            name: Some(slot.name),
            size: slot.length as i64,
            used: SystemTime::UNIX_EPOCH + Duration::from_micros(slot.used),
        };
        found.into_iter().filter(|slot| slot.name.1.0[0] == shard).map(describe).collect()
    }

    /// The packs themselves, and the files that were to become one.
    pub fn files(&self) -> Vec<Stored> {
        let is_own = |path: &Path| {
            let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
            let is_hex = |stem: &str| stem.chars().all(|digit| DIGITS.contains(digit));
            name.starts_with(TEMP_PREFIX) || name.strip_suffix(".pack").is_some_and(is_hex)
        };
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        entries.filter(|it| is_own(&it.path())).filter_map(|it| Stored::file(&it, None)).collect()
    }
}

fn joined(values: Vec<(Name, Vec<u8>)>) -> Vec<u8> {
    values.into_iter().flat_map(|(_, bytes)| bytes).collect()
}
