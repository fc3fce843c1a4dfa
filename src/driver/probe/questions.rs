//! Questions put to the compiler's driver. Each is a job, so each is cached like any other.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bstr::ByteSlice;

use super::{Line, Listing};
use crate::cache::SCRATCH;
use crate::driver::compiler::{Compiler, Family};
use crate::driver::policy;
use crate::execute::{Executor, JobResult};
use crate::model::Invocation;
use crate::model::job::{Job, Phase, Tool, Triple, Word};
use crate::model::paths::bytes_of;

impl Compiler {
    /// The compiler itself, run on `args`.
    pub(crate) fn job(
        &self,
        family: Family,
        args: &[OsString],
        cwd: &Arc<Path>,
        invocation: &Invocation,
    ) -> Job {
        // Compilers prefer this variable to asking the system, so it is set as `cd` would set it.
        let elsewhere = invocation.cwd.as_ref().is_some_and(|here| here != cwd);
        let folder = elsewhere.then(|| ("PWD".into(), Some(cwd.as_os_str().to_owned())));
        let tool = if family == Family::Clang { Tool::ClangDriver } else { Tool::GccDriver };
        let mut job = Job {
            called: self.called.clone(),
            args: args.iter().cloned().map(Word::Text).collect(),
            env: folder.into_iter().collect(),
            ..Job::new(Phase::Input, Triple::new(""), tool, self.path.clone(), cwd.clone())
        };
        job.launch.inherited.stdin = invocation.owns_streams;
        job.launch.base_time = Duration::from_millis(100);
        job
    }
}

/// Puts questions to drivers.
#[derive(Clone, Copy)]
pub(crate) struct Prober<'a>(pub &'a Executor);

impl Prober<'_> {
    /// What `driver` would do.
    pub(crate) fn probe(&self, driver: &Job) -> Option<Listing> {
        let mut listing = self.listing(driver, driver.texts())?;
        if listing.family == Family::Gcc
            && listing.lines.iter().any(Line::may_be_relocated)
            && let Some(prefix) = self.exec_prefix(driver)?
        {
            let variable = (OsString::from("GCC_EXEC_PREFIX"), Some(prefix));
            listing.lines.iter_mut().for_each(|line| line.env.push(variable.clone()));
        }
        Some(listing)
    }

    /// The `GCC_EXEC_PREFIX` that a gcc outside its configured folder gives its tools, unlisted.
    /// The preprocessor's `-iprefix` is that, followed by `TARGET/VERSION/`.
    fn exec_prefix(&self, driver: &Job) -> Option<Option<OsString>> {
        let spelling = driver.texts().filter(|word| *word == "-no-canonical-prefixes");
        let words = ["-E", "-xc", "/dev/null"].map(OsStr::new).into_iter().chain(spelling);
        let listing = self.listing(driver, words)?;
        let mut words = listing.lines.first()?.words.iter();
        let Some(folder) = words.find(|word| *word == "-iprefix").and(words.next()) else {
            return Some(None);
        };
        let target = folder.as_bytes().strip_suffix(b"/")?.rsplit_once_str("/")?.0;
        let prefix = match target.strip_suffix(listing.triple.as_str().as_bytes()) {
            Some(prefix) => prefix,
            None => &target[..=target.rfind_byte(b'/')?],
        };
        Some(Some(OsStr::from_bytes(prefix).into()))
    }

    /// How many values `option` takes, which the driver says when they are missing.
    pub(crate) fn arity(&self, driver: &Job, option: &OsStr) -> usize {
        let Some(done) = self.dry_run(driver, [option].into_iter(), true) else { return 0 };
        if driver.tool == Tool::GccDriver {
            return usize::from(done.code() != Some(0));
        }
        let text = done.printed.stderr;
        let count = text.split_once_str("is missing (expected ").and_then(|it| it.1.first());
        count.and_then(|digit| char::from(*digit).to_digit(10)).unwrap_or(0) as usize
    }

    /// `message` as an error of clang's driver, under the name and in the colours that it would use.
    pub(crate) fn driver_error(&self, driver: &Job, message: &str) -> Option<Vec<u8>> {
        const PROVOKED: &str = "argument to '-Xclang' is missing (expected 1 value)";
        let about_looks = |word: &&OsStr| {
            let word = word.as_encoded_bytes();
            word.starts_with(b"-f") && word.contains_str("diagnostics")
                || word == b"--driver-mode=cl"
        };
        let words = driver.texts().filter(about_looks).chain([OsStr::new("-Xclang")]);
        let text = self.dry_run(driver, words, false)?.printed.stderr;
        let line = text.lines_with_terminator().find(|line| line.contains_str(PROVOKED))?;
        Some(line.replace(PROVOKED, message))
    }

    fn listing<'a>(&self, driver: &Job, words: impl Iterator<Item = &'a OsStr>) -> Option<Listing> {
        let done = self.dry_run(driver, words, false)?;
        let listing = Listing::parse(&done.printed.stderr, &driver.called, done.code()? == 0)?;
        Some(Listing { variables: done.variables, ..listing })
    }

    /// `None` if the driver did not start or was killed.
    fn dry_run<'a>(
        &self,
        driver: &Job,
        words: impl Iterator<Item = &'a OsStr>,
        answers_by_failing: bool,
    ) -> Option<JobResult> {
        let _span = tracing::debug_span!("probe").entered();
        let words = std::iter::once(OsStr::new("-###")).chain(words);
        let Job { phase, triple, tool, program, cwd, .. } = driver;
        let mut probe = Job {
            args: words.map(|word| Word::Text(word.to_owned())).collect(),
            // gcc would report on make's jobserver, which differs from run to run.
            env: [&driver.env[..], &[("MAKEFLAGS".into(), None)]].concat(),
            called: driver.called.clone(),
            ..Job::new(*phase, triple.clone(), *tool, program.clone(), cwd.clone())
        };
        policy::assign(&mut probe, &self.0.launcher.invocation);
        probe.cache.answers_by_failing = answers_by_failing;
        let mut done = self.0.perform(&probe);
        // A fresh answer then names its temporaries as a stored one does.
        if let Some(folder) = self.0.launcher.scratch.existing() {
            done.printed.stderr = done.printed.stderr.replace(bytes_of(folder), SCRATCH);
        }
        done.code().map(|_| done)
    }
}
