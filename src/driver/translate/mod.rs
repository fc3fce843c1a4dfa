//! Stage 4, Translate: bindings to jobs. The words come from the compiler's own plan; a plan that
//! does not match the bindings is refused.

mod cuid;
mod depfiles;
mod order;
mod staging;
mod words;

use std::path::PathBuf;
use std::sync::Arc;

pub use depfiles::SharedDepfile;

use crate::driver::HandOver;
use crate::driver::bind::{Bindings, OnFailure};
use crate::driver::compiler::Compiler;
use crate::driver::flags::Flags;
use crate::driver::parse::Args;
use crate::driver::policy;
use crate::driver::probe::Listing;
use crate::model::Invocation;
use crate::model::job::{Job, Phase};

/// A job and its place among the jobs of its command. Other steps are named by their index.
#[derive(Clone, Debug)]
pub struct Step<J = Job> {
    /// What to run.
    pub job: J,
    /// The steps that must succeed first.
    pub needs: Vec<usize>,
    /// The steps that must end first, however they end, because they touch the same files.
    pub after: Vec<usize>,
    /// The same action on earlier architectures. If one fails, the compiler never gets to this.
    pub twins: Vec<usize>,
    /// The source that its chain starts from.
    pub origin: PathBuf,
    /// Whether the compiler removes the main output when this job fails.
    pub removes_output: bool,
    /// Whether the compiler runs it in a pipe with another job, under `-pipe`.
    pub piped: bool,
    /// What the compiler does with the later steps if this one fails.
    pub on_failure: OnFailure,
    /// Where its main output belongs, if that is a temporary until the steps before it succeed.
    pub staged: Option<PathBuf>,
}

/// Everything needed to give the result of one compiler command.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The command as it stands, for when the real compiler has to run it.
    pub whole: Job,
    /// Why it has to, if it does. The only step is then the whole command.
    pub handed_over: Option<HandOver>,
    /// The jobs, in the order in which the compiler would run them.
    pub steps: Vec<Step>,
    /// What the driver prints before the first job.
    pub opening: Vec<u8>,
    /// What it prints after the last, if all succeeded.
    pub closing: Vec<u8>,
    /// The depfiles that several jobs would write.
    pub depfiles: Vec<SharedDepfile>,
}

/// What Translate needs besides the bindings and the listing.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Context<'a> {
    /// The command's options.
    pub args: &'a Args,
    /// Its compiler.
    pub compiler: &'a Compiler,
    /// The command as a job.
    pub whole: &'a Job,
    /// What surrounds it.
    pub invocation: &'a Invocation,
    /// The folder that the listing's temporaries are in.
    pub temp_dir: &'a str,
    /// A number that no other command of the build has, to keep temporaries apart.
    pub serial: usize,
}

impl Plan {
    /// Gives each binding the words of its line in `listing`.
    pub(crate) fn new(
        bindings: &Bindings,
        listing: Listing,
        context: Context,
    ) -> Result<Self, HandOver> {
        let mut names = words::TempNames::new(context.serial);
        let mut steps = words::steps(bindings, listing.lines, context, &mut names)?;
        let depfiles = depfiles::share(&mut steps, &mut names);
        staging::stage(&mut steps, &mut names);
        let mut order = (steps.len() > 1).then(order::Order::default);
        let typed: Arc<[_]> =
            [context.whole.called.clone()].into_iter().chain(context.args.flags()).collect();
        for index in 0..steps.len() {
            let flags = Flags::of(&steps[index].job);
            let after = order.as_mut().map(|order| order.waits(&steps, index, &flags));
            let policies = policy::of(&flags, context.invocation);
            let step = &mut steps[index];
            (step.job.action, step.job.cache, step.job.launch) = policies;
            step.job.cache.is_output_opaque &= step.staged.is_none();
            step.job.typed = typed.clone();
            step.after = after.unwrap_or_default();
        }
        let Listing { opening, closing, .. } = listing;
        let whole = context.whole.clone();
        Ok(Self { whole, handed_over: None, steps, opening, closing, depfiles })
    }

    /// The plan that leaves `whole` to the real compiler.
    pub(crate) fn handing_over(whole: Job, reason: HandOver) -> Self {
        let step = Step::whole(&whole);
        Self {
            whole,
            handed_over: Some(reason),
            steps: vec![step],
            opening: Vec::new(),
            closing: Vec::new(),
            depfiles: Vec::new(),
        }
    }
}

impl Step {
    /// The step in which the real compiler runs the `whole` command.
    pub(crate) fn whole(whole: &Job) -> Self {
        Self::new(Job { action: Phase::Compile, ..whole.clone() }, PathBuf::new())
    }

    /// The same with a job that a build can hold too.
    pub(crate) fn shared(self) -> Step<Arc<Job>> {
        let Self { job, needs, after, twins, origin, removes_output, piped, on_failure, staged } =
            self;
        let job = Arc::new(job);
        Step { job, needs, after, twins, origin, removes_output, piped, on_failure, staged }
    }

    fn new(job: Job, origin: PathBuf) -> Self {
        let (needs, after, twins, removes_output, piped, on_failure, staged) = Default::default();
        Self { job, needs, after, twins, origin, removes_output, piped, on_failure, staged }
    }
}
