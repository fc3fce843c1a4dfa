//! Sets Braid up to run a plan: its settings, the surroundings that ninja gives commands, its
//! dumps.

use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Instant;

use super::flags::Flags;
use super::status::Printer;
use crate::driver::Driver;
use crate::frontend::ninja::{Builder, Completion, Error, Plan, Result, dry_run, is_trial, run};
use crate::model::outcome::BuildRecord;
use crate::model::{Invocation, Streams};
use crate::process::{self, Stamp};
use crate::settings::Settings;
use crate::ui::app::{choose_server, settings};
use crate::ui::dumps::Dumps;

/// What stands for no limit on jobs, since each running job has a thread.
pub(super) const MOST_JOBS: NonZeroUsize = NonZeroUsize::new(1024).unwrap();

/// What a command finds around it under ninja and its shell.
fn as_under_ninja(invocation: Invocation) -> Invocation {
    // The shell keeps `PWD` only if it names the current folder. Compilers put it in debug info.
    let is_true = |pwd: &&Path| {
        pwd.is_absolute() && Stamp::identity_at(pwd) == Stamp::identity_at(".".as_ref())
    };
    let pwd =
        invocation.env.get("PWD").map(Path::new).filter(is_true).or(invocation.cwd.as_deref());
    let others = invocation.env.iter().filter(|(name, _)| *name != "PWD");
    let env = others.chain(pwd.map(|pwd| ("PWD".as_ref(), pwd.as_os_str())));
    let env = env.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
    Invocation { env, streams: Streams { merged: true, terminal: None }, ..invocation }
}

/// Runs the plans of one run of the program. It sets nothing up until there is a command to run.
pub(super) struct Braid<'a> {
    flags: &'a Flags,
    pub origin: Instant,
    settings: Settings,
    dumps: Dumps<'a>,
    driver: Option<Driver>,
    /// Of the last plan that was run.
    record: BuildRecord,
}

impl<'a> Braid<'a> {
    pub fn new(flags: &'a Flags, cwd: &'a Path, origin: Instant) -> Result<Self> {
        let mut settings = settings(&flags.braid, cwd);
        choose_server(&flags.braid, &mut settings)
            .map_err(|error| Error::new(error.to_string()))?;
        settings.cache &= !is_trial(cwd);
        let dumps = Dumps::open(&flags.braid, &settings, cwd).map_err(Error::new)?;
        Ok(Self { flags, origin, settings, dumps, driver: None, record: BuildRecord::default() })
    }

    fn driver(flags: &Flags, mut settings: Settings) -> Driver {
        let ninjas_own = || match std::thread::available_parallelism().map_or(1, usize::from) {
            cores @ ..3 => cores + 1,
            cores => cores + 2,
        };
        let shared = process::has_jobserver().then_some(MOST_JOBS);
        settings.jobs = settings.jobs.or(shared).or_else(|| NonZeroUsize::new(ninjas_own()));
        let mut driver = Driver::new(settings, as_under_ninja(process::invocation()));
        driver.executor.limits.ignores_jobserver = flags.braid.jobs.is_some();
        driver.executor.limits.load = flags.load;
        // The log has a time from before every look at a file, so outputs may keep theirs.
        driver.executor.cache.iter_mut().for_each(|cache| cache.options.backdates = false);
        driver.executor.handle_signals();
        driver.wrappers = Some(Default::default());
        driver
    }

    pub fn build(&mut self, plan: &mut Plan) -> Result<Completion> {
        let (flags, mut printer) = (self.flags, Printer::new(self.flags.verbosity)?);
        let mut builder = Builder::new(plan, &flags.build, &mut printer, self.origin);
        let completion = if flags.build.dry_run {
            dry_run(&mut builder, &mut self.record)
        } else {
            let driver =
                self.driver.get_or_insert_with(|| Self::driver(flags, self.settings.clone()));
            let completion = run(&mut builder, driver, &mut self.record);
            let _ = driver.add_wrapped_jobs(&mut self.record);
            completion
        };
        match completion {
            Err(error) if !error.is_fatal => {
                Ok(Completion::Stopped { why: error.message, code: 1 })
            }
            other => other,
        }
    }

    pub fn finish(self) -> Result<()> {
        drop(self.driver);
        self.dumps.write(&self.record, &[]).map_err(Error::new)
    }
}
