//! Compilers that are scripts or other wrappers. Each runs as it is, and another Braid takes the place
//! of every real compiler that it starts, in the process and the surroundings that were meant for that.

use std::path::Path;
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::translate::Plan;
use super::{Driver, HandOver};
use crate::execute::Executor;
use crate::model::job::{File, Job, Phase};
use crate::model::outcome::BuildRecord;
use crate::model::paths::bytes_of;
use crate::process::Interceptor;

/// What a Braid that took a compiler's place has to tell.
#[derive(Serialize, Deserialize)]
pub(crate) enum Message {
    /// Its build, which ended at that time.
    Built(BuildRecord, SystemTime),
    HandedOver(HandOver),
}

/// Follows wrappers. Only Braid's own programs have one, since it starts the running program again.
#[derive(Default)]
pub(crate) struct Wrappers(OnceLock<Option<Interceptor>>);

impl Wrappers {
    /// The plan in which `whole`, a wrapper, runs with the interceptor, if it can.
    pub(super) fn plan(&self, whole: &Job, executor: &Executor) -> Option<Plan> {
        let invocation = &executor.launcher.invocation;
        // What gcc starts under this option is no compiler, and is often a debugger.
        (!invocation.is_deprived && whole.texts().all(|word| word != "-wrapper")).then_some(())?;
        let start = || Interceptor::new(&executor.settings, &invocation.env);
        let changes = self.0.get_or_init(start).as_ref()?.changes(&whole.program, &whole.cwd)?;
        let mut plan =
            Plan { handed_over: None, ..Plan::handing_over(whole.clone(), HandOver::Wrapper) };
        let job = &mut plan.steps[0].job;
        job.env.extend_from_slice(changes);
        job.program = as_typed(whole).into();
        job.inputs = vec![File::Named(whole.called.clone().into())];
        (job.action, job.launch.leads_group) = (Phase::Command, !invocation.owns_streams);
        Some(plan)
    }
}

impl Driver {
    /// Adds the jobs of the compilers that wrappers started to `record`, of a build that has just
    /// ended. If they had none, gives the reason for which the last was handed over, if any was started.
    pub fn add_wrapped_jobs(&self, record: &mut BuildRecord) -> Result<(), Option<HandOver>> {
        let interceptor = self.wrappers.as_ref().and_then(|it| it.0.get()?.as_ref());
        let interceptor = interceptor.ok_or(None)?;
        let (began, own) = (SystemTime::now() - record.time, record.jobs.len());
        let mut reason = None;
        for message in interceptor.messages() {
            match message {
                Message::HandedOver(why) => reason = Some(why),
                Message::Built(inner, ended) => {
                    let delay = (ended - inner.time).duration_since(began).unwrap_or_default();
                    let first = record.jobs.len();
                    record.jobs.extend(inner.jobs.into_iter().map(|mut job| {
                        job.after.iter_mut().for_each(|earlier| *earlier += first);
                        job.start += delay;
                        job
                    }));
                }
            }
        }
        assign_lanes(record, own);
        if record.jobs.len() > own { Ok(()) } else { Err(reason) }
    }
}

/// The path of a command's program as a shell would give it, since a script finds that in `$0`.
pub(crate) fn as_typed(whole: &Job) -> &Path {
    let is_path = bytes_of(&whole.called).contains(&b'/');
    let is_same = is_path && whole.cwd.join(&whole.called) == whole.program;
    if is_same { whole.called.as_ref() } else { &whole.program }
}

/// Puts the jobs that follow the build's `own` in lanes after those of its workers.
fn assign_lanes(record: &mut BuildRecord, own: usize) {
    let (own, inner) = record.jobs.split_at_mut(own);
    let first = own.iter().map(|job| job.lane + 1).max().unwrap_or(0);
    let mut inner: Vec<_> = inner.iter_mut().collect();
    inner.sort_by_key(|job| job.start);
    let mut ends = Vec::<Duration>::new();
    for job in inner {
        let lane = ends.iter().position(|end| *end <= job.start).unwrap_or(ends.len());
        ends.resize(ends.len().max(lane + 1), Duration::ZERO);
        (ends[lane], job.lane) = (job.start + job.time, first + lane);
    }
}

impl Plan {
    /// Its only job, if that is a wrapper which Braid follows.
    pub(crate) fn wrapper(&mut self) -> Option<&mut Job> {
        let [step] = &mut self.steps[..] else { return None };
        Some(&mut step.job).filter(|job| job.action == Phase::Command)
    }
}
