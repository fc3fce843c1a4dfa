//! Which answers about files each output rests on, also by way of temporaries, so that it can be
//! dated back if one of them proves out of date.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use foldhash::HashMap;

use super::stat_cache::StatCache;
use crate::model::job::{File, Job};

/// The answers behind each temporary, whether it is in memory or not.
#[derive(Default)]
pub(super) struct Bases(Mutex<HashMap<PathBuf, Vec<Arc<StatCache>>>>);

impl Bases {
    /// Notes that the job's outputs rest on the answers of its `own` hit, and on those behind its
    /// temporary inputs.
    pub fn note(&self, job: &Job, own: Option<Arc<StatCache>>) {
        let mut bases = Vec::from_iter(own);
        for input in job.inputs.iter().filter(|input| input.is_temp()) {
            bases.extend(self.0.lock().unwrap().get(input.name()).into_iter().flatten().cloned());
        }
        bases.dedup_by(|one, other| Arc::ptr_eq(one, other));
        for stats in &bases {
            stats.note_restored(job.output_paths());
        }
        if let Some(File::Temp(name)) = job.outputs.first().filter(|_| !bases.is_empty()) {
            self.0.lock().unwrap().insert(name.clone(), bases);
        }
    }

    pub fn release(&self, temporary: &Path) {
        // The last use of a basis looks at files, which must not hold the lock.
        let _bases = self.0.lock().unwrap().remove(temporary);
    }
}
