//! Stage 5, Execute: jobs to results, as one graph that grows while it runs. It knows no tool.
//!
//! A front end adds jobs to a build (`build`). The coordinator (`coordinator`) owns all its state,
//! and has workers take each job from lookup to run to store (`advance`).

mod advance;
mod build;
mod coordinator;
mod machine;
mod opening;
mod queues;
mod result;
mod shortcut;
mod tally;
mod verify;
mod warmth;

use std::io;
use std::process::ExitStatus;
use std::sync::{Arc, OnceLock};

use bstr::BString;
pub(crate) use build::{Build, JobSpec, Position};
pub(crate) use coordinator::{Frontend, run};
pub(crate) use opening::{Header, OpeningRules, Openings, Resumed, Saved};
pub(crate) use queues::TaskKind;
pub(crate) use result::JobResult;
pub(crate) use shortcut::{Shortcut, Verdict};

use crate::cache::{self, Cache, EditRules, ToolRules, Writers};
use crate::model::job::Job;
use crate::model::outcome::{BuildRecord, JobRecord, Printed};
use crate::process::Launcher;
use crate::remote::Remote;
use crate::settings::{Rewriting, Settings};

/// Where a build's output and news go. It is only called on the thread that runs the build.
pub trait Console {
    /// Passes on what the compiler would print next.
    fn print(&mut self, printed: &Printed) -> io::Result<()>;

    /// Hears of a job that has joined the build, and again when its time can be estimated.
    fn planned(&mut self, _index: usize, _job: &JobRecord) {}

    /// Hears that the tool of the job with this index is being started.
    fn started(&mut self, _index: usize) {}

    /// Hears that the job with this index has ended or was skipped.
    fn ended(&mut self, _index: usize, _job: &JobRecord) {}
}

/// Collects the output.
impl Console for Printed {
    fn print(&mut self, printed: &Printed) -> io::Result<()> {
        self.stdout.extend(&printed.stdout);
        self.stderr.extend(&printed.stderr);
        Ok(())
    }
}

/// How far a build goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// No job is run or restored.
    DryRun,
    /// No job is started once a command has failed.
    StopAtFailure,
    /// Every job whose inputs are there is run, as the compiler does within one command.
    KeepGoing,
}

/// A build that has ended.
#[derive(Clone, Debug)]
pub struct Built {
    /// The status of the first command that failed, or the signal that stopped the build.
    pub status: ExitStatus,
    /// What became of each job.
    pub record: BuildRecord,
}

/// Finds the shortcut for a job, with these headers moved first. The switch says that the job is new
/// and its tool has no other.
pub(crate) type Rewriter =
    fn(&Job, &[BString], (bool, Position), &Launcher) -> Option<Box<dyn Shortcut>>;

/// The ways to a result from less work.
pub(crate) struct Shortcuts {
    pub rewriter: Rewriter,
    pub openings: &'static dyn OpeningRules,
    pub edits: &'static dyn EditRules,
}

/// What holds a build's tools back, besides its slots and the machine's memory.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Limits {
    /// The load average from which no tool starts while another runs.
    pub load: Option<f64>,
    /// Whether a parent's jobserver is left to the tools themselves.
    pub ignores_jobserver: bool,
}

/// What workers need to get a job's result. Its fields are dropped in order, the tools last.
pub(crate) struct Executor {
    remote: Option<Arc<Remote>>,
    pub cache: Option<Cache>,
    /// Without a cache: one among the temporaries, for work that several commands ask for.
    memo: OnceLock<Option<Cache>>,
    pub launcher: Launcher,
    pub settings: Settings,
    pub limits: Limits,
    lone_runs: warmth::LoneRuns,
    rules: &'static dyn ToolRules,
    rewriter: Rewriter,
    openings: &'static dyn OpeningRules,
    edits: &'static dyn EditRules,
}

impl Executor {
    /// Does no work until it is asked to.
    pub fn new(
        settings: Settings,
        launcher: Launcher,
        rules: &'static dyn ToolRules,
        Shortcuts { rewriter, openings, edits }: Shortcuts,
    ) -> Self {
        let (remote, cache, memo, limits, lone_runs) = Default::default();
        let mut this = Self {
            remote,
            cache,
            memo,
            launcher,
            settings,
            limits,
            lone_runs,
            rules,
            rewriter,
            openings,
            edits,
        };
        if let Some(dir) = this.settings.cache_dir.clone().filter(|_| this.settings.cache) {
            let env = &this.launcher.invocation.env;
            this.remote = Remote::new(&this.settings.remote, &dir, env).map(Arc::new);
            this.cache = Some(this.cache_in(dir));
        }
        this
    }

    fn cache_in(&self, dir: std::path::PathBuf) -> Cache {
        let Settings { cache, cache_size: max_size, observe, verify, .. } = self.settings;
        let writers = match self.settings {
            Settings { cache: true, cache_read_only: true, .. } => Writers::None,
            Settings { cache: true, cache_shared: true, .. } => Writers::Group,
            _ => Writers::User,
        };
        Cache::new(cache::Options {
            dir,
            max_size,
            observe,
            writers,
            defer: cache && !verify,
            keeps_bulky: !cache || self.remote.is_some(),
            backdates: true,
            rules: self.rules,
            edits: (cache && self.settings.rewrite != Rewriting::Never).then_some(self.edits),
        })
    }

    /// Whether the result of `job` may be that of other words than its own.
    fn may_move_headers(&self, job: &Job) -> bool {
        self.settings.share_headers && self.openings.has_route(job)
    }

    fn memo(&self) -> Option<&Cache> {
        let make = || Some(self.cache_in(self.launcher.scratch.dir().ok()?.to_owned()));
        self.memo.get_or_init(make).as_ref()
    }

    /// Makes a signal such as Ctrl-C stop a build in good order.
    pub fn handle_signals(&mut self) {
        let remote = self.remote.as_ref().map(Arc::downgrade).unwrap_or_default();
        self.launcher.handle_signals(move || _ = remote.upgrade().inspect(|it| it.stop()));
    }

    /// Makes later lookups look at every file again, because any may have been written.
    pub fn forget_stamps(&self) {
        self.cache.iter().for_each(Cache::forget_stamps);
    }

    /// Counts a command that the real compiler gets outside any build.
    pub fn count_hand_over(&self, reason: &str) {
        let mut counts = cache::Counts::default();
        counts.handed_over.note(Some(reason));
        self.cache.iter().for_each(|cache| cache.count(&counts));
    }

    /// The result of a job that is no part of a build, got on this thread.
    pub fn perform(&self, job: &Job) -> JobResult {
        let first =
            if self.settings.verify { advance::Stage::Run(None) } else { advance::Stage::Lookup };
        advance::to_the_end(self, job, first)
    }
}
