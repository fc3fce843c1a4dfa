//! The values that are sequences of records: manifests and notes.
//!
//! The records of one tool are much alike, since they list the same system headers and flags. So
//! each is compressed against its *family's* dictionary, which is an earlier record, kept as a blob.

use std::io::{self, BufRead, Cursor, Read, Write};
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use zstd::zstd_safe::find_frame_compressed_size;

use super::blobs::{LEVELS, decompress};
use super::digest::Digest;
use super::record::Record;
use super::store::{Kind, Name, Store};

/// Starts compressed records, before their dictionary's digest and a Zstandard frame.
const MAGIC: &[u8] = b"BRZ\x01";
const MAX_ENTRIES: usize = 16;
const MAX_MANIFEST: usize = 4 << 20;
/// Above what the records of one value can come to.
const LARGEST_VALUE: u64 = 256 << 20;
const MAX_DICTIONARY: usize = 256 << 10;
/// A record that takes less room than this is left as it is.
const TINY: usize = 300;

fn compress(records: &[&Record], dictionary: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = zstd::Encoder::with_ref_prefix(Vec::new(), LEVELS[0], dictionary)?;
    let size = records.iter().map(|record| record.as_bytes().len() as u64).sum();
    encoder.set_pledged_src_size(Some(size))?;
    for record in records {
        encoder.write_all(record.as_bytes())?;
    }
    encoder.finish()
}

impl Store {
    /// The default digest stands for none.
    fn dictionary(&self, digest: Digest) -> Option<Arc<[u8]>> {
        let known = self.dictionaries.lock().unwrap().get(&digest).cloned();
        known.or((digest == Digest::default()).then(Arc::default)).or_else(|| {
            let bytes = Arc::from(self.load_blob(digest, MAX_DICTIONARY as u64).ok()?);
            Some(self.dictionaries.lock().unwrap().entry(digest).or_insert(bytes).clone())
        })
    }

    /// The plain records of a stored value. The error is `NotFound` if its dictionary is gone.
    pub(super) fn expand(&self, mut value: Box<dyn BufRead>) -> io::Result<Box<dyn Read>> {
        if !value.fill_buf()?.starts_with(MAGIC) {
            return Ok(value);
        }
        let mut digest = Digest::default();
        value.consume(MAGIC.len());
        value.read_exact(&mut digest.0)?;
        let dictionary = self.dictionary(digest).ok_or(io::ErrorKind::NotFound)?;
        let mut frame = Vec::new();
        value.read_to_end(&mut frame)?;
        // A note may be followed by the remains of a longer one.
        let length = find_frame_compressed_size(&frame).map_err(|_| io::ErrorKind::InvalidData)?;
        Ok(Box::new(Cursor::new(decompress(&frame[..length], &dictionary, LARGEST_VALUE)?)))
    }

    fn records(&self, name: Name) -> impl Iterator<Item = Record> + use<> {
        let stream = self.open(name).and_then(|value| self.expand(value));
        stream.into_iter().flat_map(move |stream| Record::all(name.1, stream))
    }

    /// The dictionary for `record`. It becomes its family's own if the present one does little.
    fn choose_dictionary(&self, family: Digest, record: &Record) -> io::Result<Digest> {
        let size = record.as_bytes().len();
        let present = self.note(family).filter(|digest| self.has_blob(*digest));
        if let Some((digest, bytes)) = present.and_then(|it| Some((it, self.dictionary(it)?))) {
            let with = compress(&[record], &bytes)?.len();
            if with < size / 8 || 3 * with < 2 * compress(&[record], &[])?.len() {
                return Ok(digest);
            }
        }
        if size > MAX_DICTIONARY {
            return Ok(Digest::default());
        }
        let digest = self.put_blob(record.as_bytes())?;
        self.dictionaries.lock().unwrap().insert(digest, record.as_bytes().into());
        self.set_note(family, &digest);
        Ok(digest)
    }

    fn write(&self, name: Name, records: &[&Record], family: Option<Digest>) -> io::Result<()> {
        self.writers.allow()?;
        let digest = match (records, family) {
            ([only], _) if only.as_bytes().len() < TINY => return self.put(name, only.as_bytes()),
            ([first, ..], Some(family)) => self.choose_dictionary(family, first)?,
            _ => Digest::default(),
        };
        let frame = compress(records, &self.dictionary(digest).unwrap_or_default())?;
        self.put(name, &[MAGIC, &digest.0, &frame].concat())
    }

    /// The records under a key, newest first.
    pub fn manifest(&self, key: Digest) -> impl Iterator<Item = Record> {
        self.records((Kind::Manifest, key))
    }

    /// Puts `record` first under `key`, in place of `superseded` if that is given. Of two
    /// processes that do so at once, one loses its record, which costs only a miss.
    pub fn prepend(
        &self,
        (key, family): (Digest, Digest),
        record: &Record,
        superseded: Option<&Record>,
    ) -> io::Result<()> {
        let older = self.manifest(key).filter(|old| old != record && Some(old) != superseded);
        let mut size = 0;
        let has_room = |old: &Record| {
            let before = size;
            size += old.as_bytes().len();
            before <= MAX_MANIFEST
        };
        let older: Vec<_> = older.take(MAX_ENTRIES - 1).take_while(has_room).collect();
        let records: Vec<_> = std::iter::once(record).chain(&older).collect();
        self.write((Kind::Manifest, key), &records, Some(family))
    }

    pub fn note<T: DeserializeOwned>(&self, name: Digest) -> Option<T> {
        self.records((Kind::Note, name)).next()?.decode()
    }

    pub fn set_note(&self, name: Digest, value: &impl Serialize) {
        self.set_note_in(None, name, value);
    }

    /// The same for a note that is much like the others of its `family`.
    pub fn set_note_in(&self, family: Option<Digest>, name: Digest, value: &impl Serialize) {
        if let Some(record) = Record::new(name, value) {
            let _ = self.write((Kind::Note, name), &[&record], family);
        }
    }
}
