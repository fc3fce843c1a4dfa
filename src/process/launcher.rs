//! Turns a job into a process: the one place where a [`Job`] becomes a [`Request`].

use std::ffi::OsString;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;

use bstr::ByteSlice;
use tempfile::NamedTempFile;

use super::interrupt::Interrupt;
use super::{Finished, Request, Runner, Scratch, jobserver};
use crate::model::job::Job;
use crate::model::paths::bytes_of;
use crate::model::{Invocation, Streams};

/// A longer command line goes through a response file. Systems allow at least twice this.
const LONGEST_LINE: usize = 64 << 10;

/// How one run of a job is started.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Start {
    pub warm: bool,
    pub observe: bool,
    /// Whether it gets two pipes, whatever the build's streams look like.
    pub piped: bool,
}

/// Runs the jobs of a build. It holds their warm tools and temporaries until it is dropped.
pub(crate) struct Launcher {
    pub invocation: Invocation,
    pub runner: Arc<Runner>,
    pub scratch: Scratch,
    interrupt: Arc<Interrupt>,
    slots: Option<NonZeroUsize>,
}

impl Launcher {
    /// Does no work. `slots` is how many jobs may run at once, if not one for each core.
    pub fn new(invocation: Invocation, warm: bool, slots: Option<NonZeroUsize>) -> Self {
        let runner = Arc::new(Runner::new(warm, invocation.env.clone()));
        let scratch = Scratch::new(invocation.temp_dir.clone());
        Self { invocation, runner, scratch, interrupt: Arc::default(), slots }
    }

    /// Makes a signal such as Ctrl-C stop the tools and call `stop`, and not end the process.
    pub fn handle_signals(&mut self, stop: impl Fn() + Send + Sync + 'static) {
        let runner = Arc::downgrade(&self.runner);
        self.interrupt = Arc::new(Interrupt::calling(move |signal| {
            runner.upgrade().inspect(|runner| runner.stop(signal));
            stop();
        }));
        // Nothing needs cleaning up before there are temporaries or tools.
        let interrupt = self.interrupt.clone();
        self.scratch.announce_to(move || interrupt.arm());
    }

    /// The signal that has stopped the build, if one has.
    pub fn signal(&self) -> Option<i32> {
        self.interrupt.signal()
    }

    /// Leaves it to the one program that is about to run what comes of a signal, as if that had taken
    /// this process's place.
    pub fn delegate_signals(&self) {
        self.runner.delegate_signals();
        self.interrupt.delegate();
    }

    /// A function that says how many jobs may run at once, which costs time to find out.
    pub fn slots(&self) -> impl Fn() -> usize + use<> {
        let chosen = self.slots;
        move || chosen.or_else(|| std::thread::available_parallelism().ok()).map_or(1, Into::into)
    }

    /// Runs `job` to its end. An error means that it could not be started.
    pub fn run(&self, job: &Job, start: Start) -> io::Result<Finished> {
        self.interrupt.arm();
        let policy = &job.launch;
        let (mut argv, mut env) = (self.scratch.argv(job)?, job.env.clone());
        let second = policy.second_tool.map(|at| argv.split_off(at + 1));
        let is_long = argv.iter().map(|word| word.len() + 1).sum::<usize>() > LONGEST_LINE;
        // Tools differ in what they make of an empty word in a response file.
        let fits_file = |_: &usize| is_long && argv.iter().all(|word| !word.is_empty());
        let kept = policy.words_before_response_file.filter(fits_file);
        let file = kept.map(|kept| self.response_file(&argv.split_off(kept))).transpose()?;
        argv.extend(
            file.iter().map(|it| OsString::from_iter(["@".as_ref(), it.path().as_os_str()])),
        );
        if let Some((name, program)) = &policy.on_path {
            let folder = tempfile::tempdir_in(self.scratch.dir()?)?.keep();
            std::os::unix::fs::symlink(program, folder.join(name))?;
            let path = self.invocation.env.after(&job.env, "PATH").unwrap_or_default();
            let path = OsString::from_iter([folder.as_os_str(), ":".as_ref(), path]);
            env.push(("PATH".into(), Some(path)));
        }
        let offer = policy.wants_jobserver.then(|| jobserver::offer(self.slots()())).flatten();
        env.extend(offer.iter().map(|(_, address)| address.clone()));
        // A warm process takes any number of words, but has no descriptor that is newer than itself.
        let is_too_long = is_long && file.is_none() && policy.has_private_temp_dir;
        let request = Request {
            program: &job.program,
            argv: &argv,
            cwd: &job.cwd,
            env: &env,
            temp_dir: policy.has_private_temp_dir.then(|| self.scratch.dir()).transpose()?,
            streams: if start.piped { Streams::default() } else { self.invocation.streams },
            inherited: policy.inherited,
            leads_group: policy.leads_group,
            warm: (start.warm || is_too_long) && offer.is_none(),
            observe: start.observe,
        };
        let first = self.runner.run(&request)?;
        if policy.may_name_temp_dir && self.names_temp_dir(job) == Some(true) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        match second.as_deref().filter(|_| first.status.success()) {
            Some([program, argv @ ..]) => {
                let program = Path::new(program);
                Ok(first.then(program, self.runner.run(&Request { program, argv, ..request })?))
            }
            _ => Ok(first),
        }
    }

    fn names_temp_dir(&self, job: &Job) -> Option<bool> {
        let path = self.scratch.locate(job, job.outputs.first()?).ok().filter(|it| it.is_file())?;
        let name = self.scratch.existing()?.file_name()?;
        Some(std::fs::read(path).ok()?.contains_str(bytes_of(name)))
    }

    fn response_file(&self, words: &[OsString]) -> io::Result<NamedTempFile> {
        let quoted = |word| {
            let escaped = bytes_of(word).replace("\\", "\\\\").replace("\"", "\\\"");
            [b"\"", &escaped[..], b"\"\n"].concat()
        };
        let mut file = NamedTempFile::new_in(self.scratch.dir()?)?;
        file.write_all(&bstr::concat(words.iter().map(quoted)))?;
        Ok(file)
    }
}
