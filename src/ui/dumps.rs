//! The files that describe a build: the journal, and the dumps that were asked for. Those are
//! opened first, so that a bad name wastes no work.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::cli::Options;
use super::journal::Journal;
use super::{dot, report, trace};
use crate::driver::HandOver;
use crate::driver::pipeline::{Actions, Kind};
use crate::model::job::Job;
use crate::model::outcome::BuildRecord;
use crate::settings::Settings;

#[derive(Clone, Copy)]
enum Dump {
    Report,
    Trace,
    Jobs,
    Actions,
}

pub(super) struct Dumps<'a> {
    /// No file stands for stdout.
    files: Vec<(Dump, PathBuf, Option<File>)>,
    journal: Option<Journal>,
    cwd: &'a Path,
    began: Instant,
}

fn complaint(path: &Path, error: io::Error) -> String {
    format!("cannot write {}: {error}", path.display())
}

impl<'a> Dumps<'a> {
    pub fn open(options: &Options, settings: &Settings, cwd: &'a Path) -> Result<Self, String> {
        let asked = [
            (Dump::Report, &settings.report),
            (Dump::Trace, &options.trace),
            (Dump::Jobs, &options.dot),
            (Dump::Actions, &options.dot_actions),
        ];
        let open = |(dump, path): (Dump, &PathBuf)| {
            // `braid --dot a.c b.c`, with the name forgotten, must not empty a source.
            if Kind::of(path).is_some() {
                return Err(format!(
                    "will not write a dump to {}, which is named like an input",
                    path.display()
                ));
            }
            let file = (path != Path::new("-")).then(|| File::create(path)).transpose();
            Ok((dump, path.clone(), file.map_err(|error| complaint(path, error))?))
        };
        let asked = asked.into_iter().filter_map(|(dump, path)| Some((dump, path.as_ref()?)));
        let files = asked.map(open).collect::<Result<_, _>>()?;
        let journal = Journal::new(settings).filter(|_| settings.cache && !options.dry_run);
        Ok(Self { files, journal, cwd, began: Instant::now() })
    }

    pub fn write(mut self, build: &BuildRecord, actions: &[Actions]) -> Result<(), String> {
        // Having nothing to do must not hide the last build.
        self.journal.take_if(|_| build.jobs.is_empty() && build.handed_over.is_none());
        self.write_about(String::new(), build, actions)
    }

    /// For a command that `whole`, the real compiler, is about to get.
    pub fn write_hand_over(mut self, reason: HandOver, whole: &Job) -> Result<(), String> {
        // A look at `--version` must not hide the last build.
        self.journal.take_if(|_| reason == HandOver::Query);
        // Only the names of inputs: other words may hold secrets.
        let is_input = |word: &&OsStr| {
            !word.as_encoded_bytes().starts_with(b"-") && Kind::of(word.as_ref()).is_some()
        };
        let words = [&*whole.called].into_iter().chain(whole.texts().filter(is_input).take(3));
        let about = words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ");
        let build = BuildRecord { handed_over: Some(reason.to_string()), ..Default::default() };
        self.write_about(about, &build, &[])
    }

    fn write_about(
        self,
        about: String,
        build: &BuildRecord,
        actions: &[Actions],
    ) -> Result<(), String> {
        if let Some(journal) = &self.journal {
            journal.note(self.cwd, about, self.began.elapsed(), build);
        }
        for (dump, path, file) in self.files {
            // The launchers of one build may all name one file, and the last one's dump stays whole.
            if let Some(file) = file.as_ref().filter(|_| !path.starts_with("/dev")) {
                let _ = file.lock().and_then(|()| file.set_len(0));
            }
            let out: Box<dyn Write> = match file {
                Some(file) => Box::new(file),
                None => Box::new(io::stdout()),
            };
            let written = match dump {
                Dump::Report => report::write(build, out),
                Dump::Trace => trace::write(build, out),
                Dump::Actions if !actions.is_empty() => dot::actions(actions, out),
                // Without actions, this says why.
                Dump::Jobs | Dump::Actions => dot::jobs(build, out),
            };
            match written {
                Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                    return Err(complaint(&path, error));
                }
                _ => {}
            }
        }
        Ok(())
    }
}
