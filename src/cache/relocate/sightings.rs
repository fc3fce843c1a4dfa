//! Says why a job that is new in this folder got nothing from the same job in another.
//!
//! The latest compiles are listed by a few bytes each, in one note. It only words a reason, so
//! nothing is lost when two processes write it at once.

use bstr::BString;

use crate::cache::Cache;
use crate::cache::digest::Fields;
use crate::cache::lookup::Keys;
use crate::model::job::{File, Job};
use crate::model::paths::{bytes_of, normal};

/// How many compiles are listed.
const MOST: usize = 8192;

/// Short digests of what was compiled, of the source's path and of the job's folder.
type Sighting = [[u8; 4]; 3];

fn sighting(job: &Job, keys: &Keys) -> Option<Sighting> {
    let ([File::Named(source)], false) = (&job.inputs[..], job.cache.is_join) else { return None };
    let mut work = Fields::new("work");
    work.value(&(job.kind(), &keys.key.inputs)).bytes(bytes_of(source.file_name()?));
    for flag in job.typed.iter().map(bytes_of).filter(|flag| !flag.contains(&b'/')) {
        work.bytes(flag);
    }
    let [source, folder] = [&normal(&job.cwd, source), &*job.cwd]
        .map(|path| Fields::new("place").bytes(bytes_of(path)).digest());
    Some([work.digest(), source, folder].map(|it| *it.0.first_chunk().expect("it is longer")))
}

impl Cache {
    /// Notes a job that has missed. If it last missed in another folder, this says so, with what
    /// kept it from being shared.
    pub(in crate::cache) fn note_sighting(&self, job: &Job, keys: &Keys) -> Option<String> {
        let (now, name) = (sighting(job, keys)?, Fields::new("sightings").digest());
        let noted: BString = self.store.note(name).unwrap_or_default();
        let all = noted.as_chunks::<4>().0.as_chunks::<3>().0;
        let last = all.iter().find(|it| it[0] == now[0]);
        if last == Some(&now) {
            return None;
        }
        let others = all.iter().filter(|it| it[0] != now[0]);
        let kept: Vec<Sighting> = [&now].into_iter().chain(others).take(MOST).copied().collect();
        self.store.set_note(name, &BString::from(kept.as_flattened().as_flattened()));

        let is_same_source = last?[1] == now[1];
        let cause = match &keys.preprocessed {
            Some(_) => Some("only observed compiles are shared".to_owned()),
            None => self.options.rules.tie_to_folder(job, is_same_source),
        };
        let cause = cause.or_else(|| keys.shared.as_ref()?.refusal.clone());
        let cause = cause.as_deref().unwrap_or("its folders or the paths in its flags differ");
        let place = if is_same_source { "build folder" } else { "checkout" };
        Some(format!("it was built in another {place}, but {cause}"))
    }
}
