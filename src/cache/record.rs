//! The frame around every stored value: a version, a length and a checksum.

use std::io::{self, Read};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::digest::Digest;

/// Changes whenever a key is made differently, or a stored value is laid out or meant differently.
pub(crate) const VERSION: u8 = 1;
const MAGIC: [u8; 4] = [b'B', b'R', b'D', VERSION];
const HEADER: usize = 40;
const MAX_PAYLOAD: usize = 64 << 20;

/// One framed value whose checksum is right.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Record(Vec<u8>);

/// The checksum depends on the name, so that a record is only valid where it was put.
fn checksum(name: Digest, payload: &[u8]) -> [u8; 32] {
    blake3::keyed_hash(&name.0, payload).into()
}

impl Record {
    /// Frames `value` for storing under `name`, unless it is too large.
    pub fn new(name: Digest, value: &impl Serialize) -> Option<Self> {
        let mut bytes = postcard::to_io(value, vec![0; HEADER]).ok()?;
        let (header, payload) = bytes.split_at_mut(HEADER);
        header[..4].copy_from_slice(&MAGIC);
        header[4..8].copy_from_slice(&(payload.len() as u32).to_le_bytes());
        header[8..].copy_from_slice(&checksum(name, payload));
        (payload.len() <= MAX_PAYLOAD).then_some(Self(bytes))
    }

    /// The next record of a stream, or `None` at its end.
    pub fn read(name: Digest, stream: &mut impl Read) -> io::Result<Option<Self>> {
        let mut header = [0; HEADER];
        match stream.read(&mut header)? {
            0 => return Ok(None),
            count => stream.read_exact(&mut header[count..])?,
        }
        let length = u32::from_le_bytes([header[4], header[5], header[6], header[7]]) as usize;
        if header[..4] != MAGIC || length > MAX_PAYLOAD {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let mut bytes = vec![0; HEADER + length];
        bytes[..HEADER].copy_from_slice(&header);
        stream.read_exact(&mut bytes[HEADER..])?;
        if header[8..] != checksum(name, &bytes[HEADER..]) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        Ok(Some(Self(bytes)))
    }

    /// The records of a stream, up to its end or the first damage.
    pub fn all(name: Digest, mut stream: impl Read) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || Self::read(name, &mut stream).ok().flatten())
    }

    pub fn decode<T: DeserializeOwned>(&self) -> Option<T> {
        postcard::from_bytes(&self.0[HEADER..]).ok()
    }

    /// A value and the annex after it, which older records lack and older readers pass over.
    pub fn decode_annexed<T: DeserializeOwned, A: DeserializeOwned + Default>(
        &self,
    ) -> Option<(T, A)> {
        let (value, rest) = postcard::take_from_bytes(&self.0[HEADER..]).ok()?;
        Some((value, if rest.is_empty() { A::default() } else { postcard::from_bytes(rest).ok()? }))
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}
