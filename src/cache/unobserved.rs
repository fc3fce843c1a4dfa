//! Stands in for observation where there is none: a fresh preprocessor run goes into the key.

use std::time::Duration;

use rustix::fs::FileType;

use super::digest::{Digest, Fields};
use super::facts::{Contents, Facts, FileFact, LOADER_VARIABLES};
use super::files::{Files, Moment, file_type, is_coarse};
use super::{Footprint, NotStored};
use crate::model::job::Job;
use crate::model::paths::{as_path, into_bytes, shown};
use crate::process::Launcher;

/// What could be learnt of a job's inputs without watching it.
#[derive(Clone, Debug)]
pub(super) struct PreprocessorKey {
    pub digest: Digest,
    /// The same before the tool's stamps went in, which mean nothing on another machine.
    pub without_code: Digest,
    /// The files that went into the digest, to tell whether they change under the job.
    files: Vec<FileFact>,
    variables: Vec<&'static str>,
}

impl PreprocessorKey {
    pub fn new(job: &Job, files: &Files, cx: &Launcher) -> Result<Self, NotStored> {
        let preview = files.rules.preview(job, cx)?;
        // The label is part of the stored format.
        let mut fields = Fields::new("survey");
        preview
            .by_products
            .iter()
            .fold(&mut fields, Fields::bytes)
            .value(&Digest::of(&preview.text));

        let (mut view, mut known) = (files.fresh_view(&job.cwd), Vec::new());
        for path in preview.paths {
            let is_file = |stamp: &_| file_type(stamp) == FileType::RegularFile;
            let Some(stamp) = view.stamp(&path).filter(is_file) else { continue };
            let changed = || NotStored::Changed(shown(as_path(&path)));
            // Only once its clock tick is over does the stamp show a write during the job.
            for _ in (0..20).take_while(|_| !is_coarse(&stamp) && !Moment::now().pins(&stamp)) {
                std::thread::sleep(Duration::from_millis(1));
            }
            let pinned = Moment::now().pins(&stamp);
            let digest = view.digest(&path, &stamp, false).ok_or_else(changed)?;
            fields.bytes(&path).value(&digest);
            let contents = Contents::Hashed { digest, pinned };
            known.push(FileFact { path, stamp, contents, dated: false });
        }

        let without_code = fields.digest();
        for path in preview.code.into_iter().map(into_bytes) {
            let Some(stamp) = view.stamp(&path) else { continue };
            fields.value(&stamp);
            known.push(FileFact { path, stamp, contents: Contents::Code, dated: false });
        }
        Ok(Self {
            digest: fields.digest(),
            without_code,
            files: known,
            variables: preview.variables,
        })
    }

    /// The facts to store with a result, provided that none of the files changed under the job.
    pub fn footprint(
        &self,
        job: &Job,
        files: &Files,
        cx: &Launcher,
    ) -> Result<Footprint, NotStored> {
        let mut view = files.fresh_view(&job.cwd);
        for file in &self.files {
            let unsure = matches!(file.contents, Contents::Hashed { pinned: false, .. });
            if unsure || view.stamp(&file.path) != Some(file.stamp) {
                return Err(NotStored::Changed(shown(as_path(&file.path))));
            }
        }
        // Only the preprocessor can tell that no new header has come to hide one of those.
        if Self::new(job, files, cx)?.digest != self.digest {
            return Err(NotStored::Changed("the preprocessed text".to_owned()));
        }
        // The key covers the files already. Here they serve to say which one changed.
        let mut facts = Facts { files: self.files.clone(), ..Facts::default() };
        let names = self.variables.iter().chain(&LOADER_VARIABLES);
        facts.add_variables(job, &cx.invocation.env, names.chain(files.rules.display_variables()));
        Ok(Footprint { facts, side: Vec::new() })
    }
}
