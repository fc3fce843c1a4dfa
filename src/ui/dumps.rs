//! The files that describe a build. They are opened first, so that a bad name wastes no work.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::cli::Options;
use super::{dot, report, trace};
use crate::outcome::BuildRecord;
use crate::pipeline::Actions;
use crate::settings::Settings;

#[derive(Clone, Copy)]
enum Dump {
    Report,
    Trace,
    Jobs,
    Actions,
}

pub(super) struct Dumps(Vec<(Dump, PathBuf, Box<dyn Write>)>);

fn complaint(path: &Path, error: io::Error) -> String {
    format!("cannot write {}: {error}", path.display())
}

impl Dumps {
    pub fn open(options: &Options, settings: &Settings) -> Result<Self, String> {
        let asked = [
            (Dump::Report, &settings.report),
            (Dump::Trace, &options.trace),
            (Dump::Jobs, &options.dot),
            (Dump::Actions, &options.dot_actions),
        ];
        let open = |(dump, path): (Dump, &PathBuf)| {
            // `braid --dot a.c b.c`, with the name forgotten, must not empty a source.
            if crate::pipeline::Kind::of(path).is_some() {
                return Err(format!(
                    "will not write a dump to {}, which is named like an input",
                    path.display()
                ));
            }
            let out: Box<dyn Write> = match path.to_str() {
                Some("-") => Box::new(io::stdout()),
                _ => Box::new(File::create(path).map_err(|error| complaint(path, error))?),
            };
            Ok((dump, path.clone(), out))
        };
        let asked = asked.into_iter().filter_map(|(dump, path)| Some((dump, path.as_ref()?)));
        asked.map(open).collect::<Result<_, _>>().map(Self)
    }

    pub fn write(self, build: &BuildRecord, _actions: Option<&Actions>) -> Result<(), String> {
        for (dump, path, out) in self.0 {
            let written = match dump {
                Dump::Report => report::write(build, out),
                Dump::Trace => trace::write(build, out),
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
