//! Gets one job's result, from the cache or by running its tool. It knows nothing of other jobs.

use std::ffi::OsString;
use std::io;
use std::ops::ControlFlow;
use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use crate::cache::{self, Cache, Context, Lookup, Miss};
use crate::driver::compiler::Compilers;
use crate::driver::parse::response;
use crate::model::job::{Job, Tool};
use crate::model::outcome::{Outcome, Printed};
use crate::process::Interrupt;
use crate::process::Scratch;
use crate::process::{Finished, Request, Runner, Streams};
use crate::remote::Remote;
use crate::settings::Settings;

/// A variable on a job: the program that its tool must find on `PATH` under the name `lipo`.
pub(crate) const LIPO: &str = "BRAID_LIPO";

/// A longer command line goes through a response file. Systems allow at least twice this.
const LONGEST_LINE: usize = 64 << 10;

/// Plans and runs builds. It holds their warm compilers and temporaries until it is dropped.
///
/// It checks each file once, so make a new one for each build.
pub struct Engine {
    pub(crate) settings: Settings,
    pub(crate) runner: Arc<Runner>,
    pub(crate) cache: Option<Cache>,
    pub(crate) remote: Option<Arc<Remote>>,
    pub(crate) scratch: Scratch,
    pub(crate) streams: Streams,
    pub(crate) interrupt: Arc<Interrupt>,
    pub(crate) compilers: Compilers,
    /// How many commands have been planned.
    pub(crate) commands: AtomicUsize,
}

/// What came of one job.
#[derive(Debug)]
pub(crate) struct Done {
    /// How its tool ended, or why it could not start.
    pub status: io::Result<ExitStatus>,
    pub printed: Printed,
    pub outcome: Outcome,
    pub reason: Option<String>,
    pub not_stored: Option<String>,
}

impl Done {
    pub fn cached(printed: Printed) -> Self {
        let status = Ok(ExitStatus::default());
        Self { status, printed, outcome: Outcome::Cached, reason: None, not_stored: None }
    }

    pub fn ran(finished: io::Result<Finished>, reason: Option<String>) -> Self {
        let (status, printed) = match finished {
            Ok(finished) => (Ok(finished.status), finished.printed),
            Err(error) => (Err(error), Printed::default()),
        };
        let succeeded = status.as_ref().is_ok_and(ExitStatus::success);
        let outcome = if succeeded { Outcome::Ran } else { Outcome::Failed };
        Self { status, printed, outcome, reason, not_stored: None }
    }
}

impl Engine {
    /// An engine whose tools see pipes for streams. It does no work until it is asked to.
    pub fn new(settings: Settings) -> Self {
        crate::process::parent_jobserver();
        let cache = settings.cache_dir.clone().filter(|_| settings.cache).map(|dir| {
            let (max_size, observe) = (settings.cache_size, settings.observe);
            Cache::new(cache::Options { dir, max_size, observe })
        });
        let folder = settings.cache_dir.as_deref().filter(|_| settings.cache);
        let remote = folder.and_then(|folder| Remote::new(&settings.remote, folder)).map(Arc::new);
        Self {
            remote,
            runner: Arc::new(Runner::new(settings.warm)),
            cache,
            settings,
            scratch: Scratch::default(),
            streams: Streams::default(),
            interrupt: Arc::default(),
            compilers: Compilers::default(),
            commands: AtomicUsize::new(0),
        }
    }

    /// An engine that stands in for the compiler in this process: tools see streams like the
    /// process's own, and a signal such as Ctrl-C stops the build in good order.
    pub fn for_this_process(settings: Settings) -> Self {
        let mut engine = Self::new(settings);
        engine.streams = Streams::detect();
        let runner = Arc::downgrade(&engine.runner);
        let remote = engine.remote.as_ref().map(Arc::downgrade).unwrap_or_default();
        engine.interrupt = Arc::new(Interrupt::calling(move |signal| {
            runner.upgrade().inspect(|runner| runner.stop(signal));
            remote.upgrade().inspect(|remote| remote.stop());
        }));
        // Nothing needs cleaning up before there are temporaries, and every tool needs their folder.
        let interrupt = engine.interrupt.clone();
        engine.scratch = Scratch::announced_to(move || interrupt.arm());
        engine
    }

    pub(crate) fn context(&self) -> Context<'_> {
        Context { scratch: &self.scratch, streams: self.streams, runner: &self.runner }
    }

    /// Puts the job's stored result in place, or says why not. `None` is for having no cache.
    pub(crate) fn recall(&self, job: &Job) -> Result<Done, Option<Miss>> {
        let (cache, context) = (self.cache.as_ref().ok_or(None)?, self.context());
        let hit = match cache.lookup(job, &context) {
            Lookup::Hit(hit) => hit,
            Lookup::Miss(miss) => return Err(Some(miss)),
        };
        cache.restore(job, hit, &context).map(Done::cached).map_err(Some)
    }

    /// The job's result. `miss` is from an earlier [`Self::recall`], if there was one. `reused`
    /// says that the build runs the tool often enough to keep it warm.
    pub(crate) fn perform(&self, job: &Job, miss: Option<Miss>, reused: bool) -> Done {
        match miss.map_or_else(|| self.recall_anywhere(job), |miss| Err(Some(miss))) {
            Ok(done) => done,
            Err(miss) => self.run_and_store(job, miss, reused),
        }
    }

    /// Runs the job even if it has a stored result, and stores the new one in front of that.
    pub(crate) fn perform_afresh(&self, job: &Job, reason: &str) -> Done {
        let miss = self.cache.as_ref().map(|cache| match cache.lookup(job, &self.context()) {
            Lookup::Hit(hit) => cache.decline(job, hit, reason, &self.context()),
            Lookup::Miss(miss) => miss,
        });
        self.run_and_store(job, miss, false)
    }

    fn run_and_store(&self, job: &Job, miss: Option<Miss>, reused: bool) -> Done {
        let _core = match self.offload(job, miss.as_ref()) {
            ControlFlow::Break(done) => return done,
            ControlFlow::Continue(core) => core,
        };
        let context = self.context();
        let stores = self.cache.as_ref().zip(miss.as_ref());
        let observe = miss.as_ref().is_some_and(Miss::is_observed);
        let finished = self.launch(job, reused, observe);
        let succeeded = finished.as_ref().ok().filter(|finished| finished.status.success());
        let refusal = stores.zip(succeeded).and_then(|((cache, miss), finished)| {
            let stored = cache.store(job, miss, finished, &context);
            stored.map(|_| self.publish(job, miss)).err().map(|why| why.to_string())
        });
        Done { not_stored: refusal, ..Done::ran(finished, miss.map(|miss| miss.reason)) }
    }

    pub(crate) fn launch(&self, job: &Job, reused: bool, observe: bool) -> io::Result<Finished> {
        let temp_dir = self.scratch.dir()?;
        let mut argv = self.scratch.argv(job)?;
        let long = argv.iter().map(|word| word.len() + 1).sum::<usize>() > LONGEST_LINE;
        // A driver must get the words themselves, and a warm one takes any number.
        let in_file = long && matches!(job.tool, Tool::Linker | Tool::Clang | Tool::Gcc);
        let file = in_file.then(|| tempfile::NamedTempFile::new_in(temp_dir)).transpose()?;
        if let Some(file) = &file {
            let kept = if job.tool == Tool::Clang { 2 } else { 1 };
            std::fs::write(file, response::join(&argv.split_off(kept)))?;
            argv.push(OsString::from_iter(["@".as_ref(), file.path().as_os_str()]));
        }
        let warm = match job.tool {
            Tool::ClangDriver | Tool::Clang | Tool::ClangAs => true,
            Tool::GccDriver => long,
            _ => reused,
        };
        let (program, cwd, streams) = (&job.program, &job.cwd, self.streams);
        let env = &self.environment(job)?;
        self.runner.run(&Request {
            program,
            argv: &argv,
            cwd,
            env,
            temp_dir,
            streams,
            warm,
            observe,
        })
    }

    /// Runs a command of the real compiler as it stands, with the user's own temporary folder.
    pub(crate) fn launch_whole(&self, job: &Job) -> io::Result<Finished> {
        self.interrupt.arm();
        self.runner.run(&Request {
            program: &job.program,
            argv: &self.scratch.argv(job)?,
            cwd: &job.cwd,
            env: &job.env,
            temp_dir: &std::env::temp_dir(),
            streams: self.streams,
            warm: false,
            observe: false,
        })
    }

    fn environment(&self, job: &Job) -> io::Result<Vec<(OsString, Option<OsString>)>> {
        let mut env = job.env.clone();
        if let Some((_, Some(lipo))) = job.env.iter().find(|(name, _)| name == LIPO) {
            let folder = tempfile::tempdir_in(self.scratch.dir()?)?.keep();
            std::os::unix::fs::symlink(lipo, folder.join("lipo"))?;
            let path = std::env::var_os("PATH").unwrap_or_default();
            let path = OsString::from_iter([folder.as_os_str(), ":".as_ref(), &path]);
            env.push(("PATH".into(), Some(path)));
        }
        Ok(env)
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.remote.iter().for_each(|remote| remote.finish());
        self.cache.iter().for_each(Cache::finish);
    }
}
