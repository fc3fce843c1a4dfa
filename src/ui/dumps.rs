//! The files that describe a build: the journal, and the dumps that were asked for. Those are
//! opened first, so that a bad name wastes no work.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};

use super::cli::Options;
use super::journal::{Journal, Owner};
use super::run::RunFile;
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

/// Where a dump goes.
enum Target {
    Stdout,
    Own(File),
    /// A file that the other commands of the same run add to.
    Shared(RunFile),
}

impl Target {
    fn open(dump: Dump, path: &Path, owner: Option<&Owner>) -> io::Result<Self> {
        let opening = match dump {
            Dump::Report => Some(report::OPENING),
            Dump::Trace => Some(trace::OPENING),
            Dump::Jobs | Dump::Actions => None,
        };
        let is_file = || !is_stream(path) && path.metadata().map_or(true, |it| it.is_file());
        match opening.zip(owner.filter(|it| !it.is_doubtful())) {
            _ if path == "-" => Ok(Self::Stdout),
            Some((opening, owner)) if is_file() => {
                let file = File::options()
                    .read(true)
                    .write(true)
                    .create(true)
                    .truncate(false)
                    .open(path)?;
                RunFile::join(file, opening, owner.clone()).map(Self::Shared)
            }
            _ => File::create(path).map(Self::Own),
        }
    }
}

/// Whether `path` names a file that is open already, and so may hold other output.
fn is_stream(path: &Path) -> bool {
    (path.starts_with("/dev") && !path.starts_with("/dev/shm")) || path.starts_with("/proc")
}

pub(super) struct Dumps<'a> {
    files: Vec<(Dump, PathBuf, Target)>,
    owner: Option<Owner>,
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
            (Dump::Trace, &settings.trace),
            (Dump::Jobs, &options.dot),
            (Dump::Actions, &options.dot_actions),
        ];
        let journal = Journal::new(settings)
            .filter(|_| settings.cache && !settings.cache_read_only && !options.dry_run);
        let has_use = journal.is_some() || settings.report.is_some() || settings.trace.is_some();
        let owner = has_use.then(Owner::find).flatten();
        let open = |(dump, path): (Dump, &PathBuf)| {
            // `braid --dot a.c b.c`, with the name forgotten, must not empty a source.
            if Kind::of(path).is_some() {
                return Err(format!(
                    "will not write a dump to {}, which is named like an input",
                    path.display()
                ));
            }
            let target = Target::open(dump, path, owner.as_ref());
            Ok((dump, path.clone(), target.map_err(|error| complaint(path, error))?))
        };
        let asked = asked.into_iter().filter_map(|(dump, path)| Some((dump, path.as_ref()?)));
        let files = asked.map(open).collect::<Result<_, _>>()?;
        Ok(Self { files, owner, journal, cwd, began: Instant::now() })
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
            journal.note((self.cwd, self.owner), about, self.began.elapsed(), build);
        }
        let origin = (self.cwd, SystemTime::now() - build.time);
        let write = |dump, out: &mut dyn Write| match dump {
            Dump::Report => report::write(build, out),
            Dump::Trace => trace::write(build, out),
            Dump::Actions if !actions.is_empty() => dot::actions(actions, out),
            // Without actions, this says why.
            Dump::Jobs | Dump::Actions => dot::jobs(build, out),
        };
        for (dump, path, target) in self.files {
            let written = match (target, dump) {
                (Target::Shared(file), Dump::Trace) => trace::add(build, origin, &file),
                (Target::Shared(file), _) => report::add(build, origin, &file),
                (Target::Stdout, _) => write(dump, &mut io::stdout()),
                (Target::Own(mut file), _) => {
                    // Several commands may name one file, and the last one's dump stays whole.
                    if !is_stream(&path) {
                        let _ = file.lock().and_then(|()| file.set_len(0));
                    }
                    write(dump, &mut file)
                }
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
