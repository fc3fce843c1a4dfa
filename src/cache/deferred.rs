//! Temporaries that were hits, held in memory in the hope that the jobs which read them hit too.
//! A build that is wholly cached then writes nothing but its results.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use foldhash::HashMap;

use super::digest::Digest;
use crate::model::job::{File, Job};
use crate::process::Launcher;

/// Past this many bytes, temporaries are written at once.
const BUDGET: u64 = 128 << 20;

#[derive(Default)]
struct Held {
    files: HashMap<PathBuf, (Digest, Vec<u8>)>,
    size: u64,
}

impl Held {
    fn take(&mut self, name: &Path) -> Option<Vec<u8>> {
        let (_, bytes) = self.files.remove(name)?;
        self.size -= bytes.len() as u64;
        Some(bytes)
    }
}

#[derive(Default)]
pub(super) struct Deferred(Mutex<Held>);

impl Deferred {
    /// Whether the job's main output, of this size, may stay unwritten.
    pub fn accepts(&self, job: &Job, size: u64) -> bool {
        job.cache.is_output_opaque
            && job.outputs.first().is_some_and(File::is_temp)
            && self.0.lock().unwrap().size + size <= BUDGET
    }

    pub fn hold(&self, file: &File, digest: Digest, bytes: Vec<u8>) {
        let mut held = self.0.lock().unwrap();
        held.size += bytes.len() as u64;
        held.files.insert(file.name().to_owned(), (digest, bytes));
    }

    pub fn take(&self, name: &Path) -> Option<Vec<u8>> {
        self.0.lock().unwrap().take(name)
    }

    pub fn digest(&self, file: &File) -> Option<Digest> {
        Some(file.is_temp().then(|| self.0.lock().unwrap())?.files.get(file.name())?.0)
    }

    /// Writes the inputs of a job that has to run. If that fails, its tool says what is missing.
    pub fn write_inputs(&self, job: &Job, cx: &Launcher) {
        let mut held = self.0.lock().unwrap();
        for input in job.inputs.iter().filter(|input| input.is_temp()) {
            if let Some(bytes) = held.take(input.name())
                && let Ok(path) = cx.scratch.locate(job, input)
                && std::fs::write(&path, bytes).is_err()
            {
                let _ = std::fs::remove_file(path);
            }
        }
    }
}
