//! The shared memory in which a job's processes record what they do.

use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use super::library::shared_file;
use super::wire::{LOG_SIZE, LogHead, STATE_OFFSET, State};
use crate::process::Unobserved;

#[derive(Debug)]
pub(super) struct Log {
    file: File,
    address: String,
}

impl Log {
    /// An empty log for a job that runs in `folder`.
    pub fn new(folder: &Path) -> io::Result<Self> {
        let (file, path) = shared_file("braid-log")?;
        let folder = folder.metadata()?;
        let head: LogHead = [0, folder.dev(), folder.ino(), 0];
        file.set_len(LOG_SIZE as u64)?;
        file.write_all_at(head.map(u64::to_ne_bytes).as_flattened(), 0)?;
        Ok(Self { address: format!("{}:{path}", file.metadata()?.ino()), file })
    }

    /// The value of the variable by which the library finds this log.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Marks the job as over, and gives whether one of its processes was about to open a stream.
    pub fn close(&self) -> bool {
        let mut state = [0; 8];
        let _ = self.file.read_exact_at(&mut state, STATE_OFFSET as u64);
        let _ = self.file.write_all_at(&(State::Over as u64).to_ne_bytes(), STATE_OFFSET as u64);
        u64::from_ne_bytes(state) == State::OpenedStream as u64
    }

    /// The bytes of all the records so far.
    pub fn records(&self) -> Result<Vec<u8>, Unobserved> {
        let read = |bytes: &mut [u8], at| {
            self.file.read_exact_at(bytes, at as u64).map_err(|_| Unobserved::Inexpressible)
        };
        let mut claimed = [0; 8];
        read(&mut claimed, 0)?;
        // Past the log's end, the read fails.
        let mut records = vec![0; usize::from_ne_bytes(claimed).min(LOG_SIZE)];
        read(&mut records, size_of::<LogHead>())?;
        // Every process that finds the log says so.
        if records.is_empty() { Err(Unobserved::Unavailable) } else { Ok(records) }
    }
}
