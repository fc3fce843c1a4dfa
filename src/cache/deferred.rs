//! Temporaries that were hits, held in memory in the hope that the jobs which read them hit too.
//! A build that is wholly cached then writes nothing but its results. Of a bulky temporary only the
//! digest is known, so its job runs again if a reader misses after all.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use foldhash::HashMap;

use super::Cache;
use super::digest::Digest;
use crate::model::job::{File, Job};
use crate::process::Launcher;

/// Past this many bytes, temporaries are written at once.
const BUDGET: u64 = 128 << 20;

/// A temporary whose bytes were never stored.
pub struct Unkept {
    pub digest: Digest,
    /// The job that makes it.
    pub maker: Job,
    /// What that took.
    pub time: Duration,
}

#[derive(Default)]
struct Held {
    unkept: HashMap<PathBuf, Unkept>,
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

    /// Notes that the main output of `job` would have this digest.
    pub fn promise(&self, job: &Job, digest: Digest, time: Duration) {
        let unkept = Unkept { digest, maker: job.clone(), time };
        self.0.lock().unwrap().unkept.insert(job.outputs[0].name().to_owned(), unkept);
    }

    /// Says whether the temporary was held.
    pub fn release(&self, name: &Path) -> bool {
        let mut held = self.0.lock().unwrap();
        held.take(name).is_some() || held.unkept.remove(name).is_some()
    }

    pub fn digest(&self, file: &File) -> Option<Digest> {
        let held = file.is_temp().then(|| self.0.lock().unwrap())?;
        let promised = || Some(held.unkept.get(file.name())?.digest);
        held.files.get(file.name()).map(|(digest, _)| *digest).or_else(promised)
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

impl Cache {
    /// If `file` was a hit but is known only by its digest: what must run for it to be there.
    pub fn take_unkept(&self, file: &File) -> Option<Unkept> {
        file.is_temp().then(|| self.deferred.0.lock().unwrap())?.unkept.remove(file.name())
    }
}
