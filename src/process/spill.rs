//! Keeps on disk the start of a tool's output, when there is too much of it for memory.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use crate::model::outcome::Printed;

/// The cache stores no more than this either.
const MOST_IN_MEMORY: usize = 64 << 20;
const CHUNK: u64 = 1 << 20;

/// For stdout and for stderr: a nameless file, and how many bytes of it count.
#[derive(Clone, Debug, Default)]
pub struct Spilled([Option<(Arc<File>, u64)>; 2]);

impl Spilled {
    /// Whether all the output is in memory.
    pub fn is_empty(&self) -> bool {
        self.0.iter().all(Option::is_none)
    }

    /// Empties the buffers that have grown too large. If the disk is full, they go on growing.
    pub(super) fn take_from(&mut self, buffers: [&mut Vec<u8>; 2]) {
        for (spill, buffer) in self.0.iter_mut().zip(buffers) {
            if spill.is_none() && buffer.len() > MOST_IN_MEMORY {
                *spill = tempfile::tempfile().ok().map(|file| (Arc::new(file), 0));
            }
            if let Some((file, length)) = spill.as_mut().filter(|_| buffer.len() as u64 > CHUNK)
                && file.write_all_at(buffer, *length).is_ok()
            {
                *length += std::mem::take(buffer).len() as u64;
            }
        }
    }

    /// The output piece by piece, each from one stream.
    pub(crate) fn chunks(self) -> impl Iterator<Item = io::Result<Printed>> {
        let [stdout, stderr] = self.0.map(|spill| {
            spill.into_iter().flat_map(|(file, length)| {
                (0..length).step_by(CHUNK as usize).map(move |at| {
                    let mut bytes = vec![0; CHUNK.min(length - at) as usize];
                    file.read_exact_at(&mut bytes, at).map(|()| bytes)
                })
            })
        });
        let stderr = stderr.map(|bytes| Ok(Printed { stdout: Vec::new(), stderr: bytes? }));
        stderr.chain(stdout.map(|bytes| Ok(Printed { stdout: bytes?, stderr: Vec::new() })))
    }
}
