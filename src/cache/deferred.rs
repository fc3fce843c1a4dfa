//! Temporaries that were hits, held in memory in the hope that the jobs which read them hit too.
//! A build that is wholly cached then writes nothing but its results.

use std::path::PathBuf;
use std::sync::Mutex;

use foldhash::HashMap;

use super::Context;
use super::digest::Digest;
use crate::model::job::{File, Job, Phase, Tool};

/// Past this many bytes, temporaries are written at once.
const BUDGET: u64 = 128 << 20;

#[derive(Default)]
struct Held {
    files: HashMap<PathBuf, (Digest, Vec<u8>)>,
    size: u64,
}

impl Held {
    fn take(&mut self, file: &File) -> Option<Vec<u8>> {
        let (_, bytes) = file.is_temp().then(|| self.files.remove(file.name()))??;
        self.size -= bytes.len() as u64;
        Some(bytes)
    }
}

#[derive(Default)]
pub(super) struct Deferred(Mutex<Held>);

impl Deferred {
    /// Whether the job's main output, of this size, may stay unwritten. That takes code which only
    /// later jobs read: Braid itself inspects what the parts of a rewritten compile leave.
    pub fn accepts(&self, job: &Job, size: u64) -> bool {
        let is_part = job.tool == Tool::Clang && job.inputs.iter().any(File::is_temp);
        matches!(job.phase, Phase::Backend | Phase::Assemble)
            && !is_part
            && job.outputs.first().is_some_and(File::is_temp)
            && self.0.lock().unwrap().size + size <= BUDGET
    }

    pub fn hold(&self, file: &File, digest: Digest, bytes: Vec<u8>) {
        let mut held = self.0.lock().unwrap();
        held.size += bytes.len() as u64;
        held.files.insert(file.name().to_owned(), (digest, bytes));
    }

    pub fn digest(&self, file: &File) -> Option<Digest> {
        Some(file.is_temp().then(|| self.0.lock().unwrap())?.files.get(file.name())?.0)
    }

    /// Writes the inputs of a job that has to run. If that fails, its tool says what is missing.
    pub fn write_inputs(&self, job: &Job, cx: &Context) {
        let mut held = self.0.lock().unwrap();
        for input in &job.inputs {
            if let Some(bytes) = held.take(input)
                && let Ok(path) = cx.scratch.locate(job, input)
                && std::fs::write(&path, bytes).is_err()
            {
                let _ = std::fs::remove_file(path);
            }
        }
    }

    /// Lets go of assembly whose only reader was a hit.
    pub fn release_inputs(&self, job: &Job) {
        if matches!(job.tool, Tool::Assembler | Tool::ClangAs) {
            job.inputs.iter().for_each(|input| drop(self.0.lock().unwrap().take(input)));
        }
    }
}
