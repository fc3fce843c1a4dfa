//! The hash that names and checks everything in the cache.

use std::fmt;
use std::io::{self, Read};

use serde::{Deserialize, Serialize};

/// A BLAKE3 hash.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Digest(pub [u8; 32]);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }

    /// Hashes the next `size` bytes of a stream.
    pub fn of_stream(mut stream: impl Read, size: u64) -> io::Result<Self> {
        const CHUNK: u64 = 64 << 10;
        let mut hasher = blake3::Hasher::new();
        let mut buffer = vec![0; size.min(CHUNK) as usize];
        for done in (0..size).step_by(CHUNK as usize) {
            let chunk = &mut buffer[..(size - done).min(CHUNK) as usize];
            stream.read_exact(chunk)?;
            hasher.update(chunk);
        }
        Ok(Self(hasher.finalize().into()))
    }

    pub fn from_hex(hex: &str) -> Option<Self> {
        blake3::Hash::from_hex(hex).ok().map(|hash| Self(hash.into()))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        blake3::Hash::from(self.0).fmt(f)
    }
}

/// A sequence of values to hash. Each carries its length, so no two sequences read alike.
pub(crate) struct Fields(Vec<u8>);

impl Fields {
    /// `purpose` keeps apart digests that are made for different ends.
    pub fn new(purpose: &str) -> Self {
        let mut fields = Self(Vec::with_capacity(1024));
        fields.bytes(purpose);
        fields
    }

    pub fn bytes(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        let bytes = bytes.as_ref();
        self.value(&bytes.len()).0.extend_from_slice(bytes);
        self
    }

    pub fn value(&mut self, value: &impl Serialize) -> &mut Self {
        postcard::to_io(value, &mut self.0).expect("plain data can be encoded");
        self
    }

    pub fn digest(&self) -> Digest {
        Digest::of(&self.0)
    }
}
