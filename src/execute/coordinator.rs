//! Decides what each node of a build does when its turn comes, and takes what the workers report.

use std::ops::ControlFlow::{Break, Continue};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::{Duration, Instant};

use braid_graph::{NodeId, QueueId, Schedule};
use bstr::{BString, ByteSlice};
use foldhash::HashMap;

use super::advance::{Decisions, Progress, Stage, advance};
use super::build::{Node, guess_time};
use super::opening::{Candidacy, Candidate, Route, TrialReport, TrialStep};
use super::queues::Activity;
use super::shortcut::{RewrittenJobs, Shortcut};
use super::tally::Tally;
use super::{Build, Built, Console, Executor, JobResult, JobSpec, Mode, Position};
use crate::cache::{Digest, Miss};
use crate::model::job::Job;
use crate::model::outcome::{BuildRecord, JobRecord, Outcome, Printed, exit};
use crate::settings::Rewriting;

/// What a build is for: it adds the jobs, and hears of their results.
pub(crate) trait Frontend {
    /// Work of its own for a worker, such as planning a command.
    type Task: Send;
    /// What comes of that.
    type Answer: Send + 'static;

    fn console(&mut self) -> &mut dyn Console;

    /// One of its own nodes is ready. Unless it is repeated, the node ends now or, if there is a
    /// task, after [`Self::finish`].
    fn start(&mut self, build: &mut Build, id: NodeId, key: usize) -> Option<Self::Task>;

    fn finish(&mut self, build: &mut Build, id: NodeId, key: usize, answer: Self::Answer);

    /// Why a job is not to start after all.
    fn skips(&self, position: Position) -> Option<&'static str>;

    /// The tool of a job, or of one that stands in for it, is about to start. An error is the reason
    /// for skipping it instead.
    fn job_starting(&mut self, _position: Position, _job: &Job) -> Result<(), &'static str> {
        Ok(())
    }

    /// A job has ended, or without a result was skipped.
    fn job_ended(&mut self, build: &mut Build, position: Position, result: Option<JobResult>);

    /// Once all has ended: the build's status, and the reason if it was all left to the compiler.
    fn conclusion(&mut self) -> (ExitStatus, Option<String>);
}

enum Input<T> {
    Task(T),
    Job(Arc<Job>, Stage, Decisions),
    Trial(Arc<Job>, TrialStep),
}

enum Output<A> {
    Answer(A),
    /// A job that has just been found to have to run also has its candidacy.
    Job(Box<Progress>, Option<Candidacy>, Span),
    Trial(TrialReport, Span),
}

/// When a worker did something, and which.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub start: Duration,
    pub time: Duration,
    pub lane: usize,
}

struct Coordinator<'a, F> {
    build: Build<'a>,
    frontend: &'a mut F,
    mode: Mode,
    /// The first job that set out to do each piece of work.
    producers: HashMap<Digest, NodeId>,
    /// How many records the console has heard of.
    announced: usize,
    differences: Vec<String>,
    tally: Tally,
}

/// Runs `build`, whose front end's tasks are done by `answer`.
pub(crate) fn run<'a, F: Frontend>(
    build: Build<'a>,
    frontend: &'a mut F,
    mode: Mode,
    answer: impl Fn(F::Task) -> F::Answer + Sync,
) -> Built {
    let _span = tracing::debug_span!("execute").entered();
    let (executor, began) = (build.executor, Instant::now());
    let (producers, differences, tally) = Default::default();
    let mut coordinator =
        Coordinator { build, frontend, mode, producers, announced: 0, differences, tally };
    let work = |mut wave: Vec<Input<F::Task>>, lane| {
        let was_fetched = fetch_together(executor, &mut wave);
        let work = |input| {
            let start = began.elapsed();
            let span = || Span { start, time: began.elapsed() - start, lane };
            match input {
                Input::Task(task) => Output::Answer(answer(task)),
                Input::Trial(job, step) => Output::Trial(step.take(executor, &job), span()),
                Input::Job(job, stage, options) => {
                    let _span = matches!(stage, Stage::Run(_)).then(|| job.span().entered());
                    let is_lookup = matches!(stage, Stage::Lookup | Stage::Fetched(..));
                    let progress = Box::new(advance(executor, &job, stage, &options));
                    let candidacy = match &*progress {
                        Continue(Stage::Run(miss)) if is_lookup => {
                            Some(Candidate::of(executor, &job, miss.as_deref()))
                        }
                        _ => None,
                    };
                    Output::Job(progress, candidacy, span())
                }
            }
        };
        if was_fetched {
            braid_graph::map(wave, executor.launcher.slots()(), work)
        } else {
            wave.into_iter().map(work).collect()
        }
    };
    braid_graph::run(&mut coordinator, work).expect("a front end adds no cycle");

    let Coordinator { build, frontend, differences, tally, .. } = coordinator;
    let (mut status, handed_over) = frontend.conclusion();
    for difference in differences {
        let stderr = format!("braid: verify: {difference}\n").into_bytes();
        let _ = frontend.console().print(&Printed { stdout: Vec::new(), stderr });
        status = if status.success() { exit(1) } else { status };
    }
    executor.forget_stamps();
    tally.conclude(executor, frontend.console());
    let jobs = build.into_records();
    let is_parallel = jobs.iter().filter(|job| job.outcome != Outcome::Cached).nth(1).is_some();
    let slots = if is_parallel { executor.launcher.slots()() } else { 1 };
    let status = executor.launcher.signal().map_or(status, ExitStatus::from_raw);
    Built { status, record: BuildRecord { handed_over, jobs, slots, time: began.elapsed() } }
}

/// Asks the server at once for all the jobs of a wave that wait for it. Says whether any did.
fn fetch_together<T>(executor: &Executor, wave: &mut Vec<Input<T>>) -> bool {
    let wanted = wave.iter().filter_map(|input| match input {
        Input::Job(job, Stage::Fetch(miss), _) => Some((&**job, &**miss)),
        _ => None,
    });
    let wanted: Vec<_> = wanted.collect();
    let (Some(remote), Some(cache), false) = (&executor.remote, &executor.cache, wanted.is_empty())
    else {
        return false;
    };
    let mut hits = remote.fetch(cache, &wanted, &executor.launcher).into_iter();
    let fetched = std::mem::take(wave).into_iter().map(|input| match input {
        Input::Job(job, Stage::Fetch(miss), options) => {
            Input::Job(job, Stage::Fetched(miss, hits.next().flatten()), options)
        }
        other => other,
    });
    *wave = fetched.collect();
    true
}

impl<F: Frontend> Coordinator<'_, F> {
    fn announce(&mut self) {
        for (index, (_, record)) in self.build.records.iter().enumerate().skip(self.announced) {
            self.frontend.console().planned(index, record);
        }
        self.announced = self.build.records.len();
    }

    fn why_not(&mut self, id: NodeId, stage: &Stage) -> Option<&'static str> {
        let node = self.build.job(id);
        let (position, needs) = (node.spec.position, std::mem::take(&mut node.spec.needs));
        let has_failed =
            |need| matches!(self.build.outcome(need), Outcome::Failed | Outcome::Skipped);
        if self.mode == Mode::DryRun {
            Some("dry run")
        } else if self.build.executor.launcher.signal().is_some() {
            Some("interrupted")
        } else if needs.into_iter().any(has_failed) {
            Some("an input failed")
        } else if matches!(stage, Stage::Commit(_, stand_ins) if stand_ins.is_decided())
            || matches!(stage, Stage::Verify(_))
        {
            None
        } else {
            self.frontend.skips(position)
        }
    }

    fn start_job(&mut self, id: NodeId, queue: QueueId) -> Option<Input<F::Task>> {
        let executor = self.build.executor;
        let node = self.build.job(id);
        let (job, mut stage) = (node.spec.job.clone(), node.stage.take()?);
        let is_stand_in = node.principal.is_some();
        if let Some(reason) = self.why_not(id, &stage) {
            if self.mode == Mode::DryRun {
                let node = self.build.job(id);
                let (record, estimate) = (node.record, guess_time(&node.spec));
                self.build.records[record].1.estimate = estimate;
            }
            // A dry run shows the stand-ins that a miss would get.
            let is_shown = self.mode == Mode::DryRun && executor.cache.is_some();
            match is_shown.then(|| self.shortcut(id, None, &[])).flatten() {
                Some(shortcut) => self.stand_in(id, None, shortcut),
                None => self.end(id, Err(reason)),
            }
            return None;
        }
        let is_memoised = self.build.is_memoised(&job);
        let mut options = Decisions { is_stand_in, is_memoised, ..Decisions::default() };
        if let Stage::Run(mut miss) = stage {
            miss.iter().for_each(|miss| self.tally.missed(&self.build.job(id).spec, miss));
            let (moved, route) = match self.build.moved_headers(id) {
                Ok(moved) if moved.is_empty() => (moved, self.build.route(id)),
                Ok(moved) => (moved, Route::default()),
                Err(first) => (Vec::new(), Route::Wait(first)),
            };
            if let Route::Wait(other) = route {
                self.build.schedule.depend(id, other);
                self.build.enqueue(id, Stage::Run(miss));
                return None;
            }
            if self.waits_for_same_work(id, miss.as_deref()) {
                return None;
            }
            let Build { queues, schedule, .. } = &mut self.build;
            let is_remote = queue == queues.get(schedule, Activity::Run { remotely: true });
            let is_stored =
                !is_remote && !is_memoised && miss.as_ref().is_some_and(|it| it.is_observed());
            if let Some(shortcut) =
                is_stored.then(|| self.shortcut(id, miss.as_deref(), &moved)).flatten()
            {
                if let Some(miss) = miss.as_mut().filter(|_| !moved.is_empty()) {
                    miss.reason += &format!("; moved first: {}", bstr::join(" ", moved).as_bstr());
                }
                self.stand_in(id, miss, shortcut);
                return None;
            }
            let node = self.build.job(id);
            let (record, position, reruns) =
                (node.record, node.spec.position, node.spec.reruns.clone());
            node.is_plain = true;
            if reruns.iter().any(|(earlier, _)| self.build.outcome(*earlier) != Outcome::Ran) {
                options.reruns = reruns.into_iter().map(|(_, job)| job).collect();
            }
            if let Err(reason) = self.frontend.job_starting(position, &job) {
                self.end(id, Err(reason));
                return None;
            }
            self.frontend.console().started(record);
            stage = match miss {
                Some(miss) if is_remote => Stage::Scan(miss),
                miss => {
                    self.build.begin_trial(id, &route);
                    options.route = route;
                    options.warm = self.build.tools.prepare(&job, &executor.launcher.runner);
                    Stage::Run(miss)
                }
            };
        }
        Some(Input::Job(job, stage, options))
    }

    /// The memo on (action, triple): if another job of the build has set out to do the same work,
    /// this one is looked up again after it.
    fn waits_for_same_work(&mut self, id: NodeId, miss: Option<&Miss>) -> bool {
        let Some(key) = miss.and_then(Miss::key) else { return false };
        let producer = *self.producers.entry(key).or_insert(id);
        let waits = producer != id && !std::mem::replace(&mut self.build.job(id).has_waited, true);
        if waits {
            self.build.schedule.depend(id, producer);
            self.build.enqueue(id, Stage::Lookup);
        }
        waits
    }

    fn shortcut(
        &mut self,
        id: NodeId,
        miss: Option<&Miss>,
        moved: &[BString],
    ) -> Option<Box<dyn Shortcut>> {
        let Executor { settings, launcher, rewriter, .. } = self.build.executor;
        let node = self.build.job(id);
        let (job, position) = (node.spec.job.clone(), node.spec.position);
        // A server's workers take plain jobs only.
        if std::mem::replace(&mut node.is_plain, true)
            || settings.rewrite == Rewriting::Never
            || settings.remote.exec
        {
            return None;
        }
        let is_new = miss.is_none_or(|miss| miss.past.is_none());
        let is_wary =
            settings.rewrite == Rewriting::Auto && is_new && self.build.tools.is_alone(&job);
        rewriter(&job, moved, (is_wary, position), launcher)
    }

    /// Makes the job `id` wait for a subgraph that stands in for it.
    fn stand_in(&mut self, id: NodeId, miss: Option<Box<Miss>>, shortcut: Box<dyn Shortcut>) {
        let (jobs, node) = (shortcut.jobs(), self.build.job(id));
        let (spec, record) = (node.spec.clone(), node.record);
        let earlier = std::mem::take(&mut self.build.records[record].1.after);
        let mut needs = Vec::new();
        for (index, job) in jobs.iter().enumerate() {
            let is_last = index + 1 == jobs.len();
            let reason = miss.as_ref().filter(|_| index == 0).map(|miss| miss.reason.clone());
            let part = JobSpec {
                job: Arc::new(job.clone()),
                needs,
                after: Vec::new(),
                reason,
                ..spec.clone()
            };
            let part = self.build.add_node(part, Some(id), is_last.then_some(record));
            let own = self.build.job(part).record;
            let (_, shown) = &mut self.build.records[own];
            shown.after.extend(earlier.iter().filter(|_| index == 0));
            // Users know the outputs by the names that they get in the end.
            let place = |file| shortcut.outputs().iter().position(|it| it == file);
            let name = |file| place(file).map_or(file, |at| &spec.job.outputs[at]);
            let outputs = job.outputs.iter().map(|file| name(file).name().to_owned()).collect();
            let (after, estimate) = (std::mem::take(&mut shown.after), shown.estimate);
            *shown = JobRecord { outputs, after, estimate, ..JobRecord::of(job) };
            needs = vec![part];
        }
        let temporaries = self.build.retain(jobs.iter().flat_map(|job| &job.outputs));
        self.build.job(id).reads.extend(temporaries);
        needs.into_iter().for_each(|last| self.build.depend(id, last));
        let stand_ins = Box::new(RewrittenJobs { shortcut, results: Vec::new() });
        self.build.enqueue(id, Stage::Commit(miss, stand_ins));
    }

    /// Ends a job with its result, or with the reason for skipping it.
    fn end(&mut self, id: NodeId, mut result: Result<JobResult, &'static str>) {
        let mut node = self.build.retire(id);
        self.build.leave_groups(id, &node, result.as_ref().ok());
        let (_, record) = &mut self.build.records[node.record];
        match &mut result {
            Ok(result) => {
                self.tally.ended(&node.spec, result, node.principal.is_some());
                self.differences.extend(result.difference.take());
                result.reason = node.spec.reason.take().or(result.reason.take());
                // If an earlier stand-in has failed for it, its own record is that of a skipped one.
                if record.outcome != Outcome::Skipped || record.reason.is_none() {
                    (record.outcome, record.reason) = (result.outcome, result.reason.clone());
                    record.not_stored = result.not_stored.take();
                    record.resumed = result.resumed.take().or(record.resumed.take());
                }
            }
            Err(reason) => {
                (record.outcome, record.reason) = (Outcome::Skipped, Some((*reason).to_owned()))
            }
        }
        let principal = node.principal.map(|principal| self.build.job(principal).record);
        if principal != Some(node.record) {
            self.frontend.console().ended(node.record, &self.build.records[node.record].1);
        }
        let Some(principal) = node.principal else {
            self.build.tools.ended(&node.spec.job);
            return self.frontend.job_ended(&mut self.build, node.spec.position, result.ok());
        };
        if let Some(Stage::Commit(_, stand_ins)) = &mut self.build.job(principal).stage {
            stand_ins.results.extend(result);
        }
    }
}

impl<F: Frontend> braid_graph::Coordinator for Coordinator<'_, F> {
    type Task = Node;
    type Input = Input<F::Task>;
    type Output = Output<F::Answer>;

    fn schedule(&mut self) -> &mut Schedule<Node> {
        &mut self.build.schedule
    }

    fn start(&mut self, id: NodeId, queue: QueueId) -> Option<Self::Input> {
        self.announce();
        match self.build.schedule[id] {
            Node::Task(key) => self.frontend.start(&mut self.build, id, key).map(Input::Task),
            Node::Trial(_) => self.build.start_trial(id).map(|(job, step)| Input::Trial(job, step)),
            _ => self.start_job(id, queue),
        }
    }

    fn finish(&mut self, id: NodeId, output: Self::Output) {
        match (output, &self.build.schedule[id]) {
            (Output::Answer(answer), &Node::Task(key)) => {
                self.frontend.finish(&mut self.build, id, key, answer)
            }
            (Output::Trial(report, span), _) => {
                if let Some(index) = self.build.finish_trial(id, report, span) {
                    self.frontend.console().ended(index, &self.build.records[index].1);
                }
            }
            (Output::Job(progress, candidacy, Span { start, time, lane }), Node::Job(node)) => {
                let (index, job, is_plain) = (node.record, node.spec.job.clone(), node.is_plain);
                let (_, record) = &mut self.build.records[index];
                match *progress {
                    Break(result) => {
                        // After stand-ins, the time is already that of the last one.
                        if record.time.is_zero() {
                            (record.start, record.time, record.lane) = (start, time, lane);
                        }
                        self.end(id, Ok(result));
                    }
                    Continue(stage) => {
                        if matches!(stage, Stage::Run(_)) && node.principal.is_none() {
                            if is_plain {
                                let after = std::mem::take(&mut record.after);
                                *record = JobRecord { after, ..JobRecord::of(&job) };
                            } else {
                                self.build.tools.missed(&job);
                            }
                        }
                        candidacy.into_iter().for_each(|it| self.build.join_groups(id, it));
                        self.build.enqueue(id, stage);
                        self.frontend.console().planned(index, &self.build.records[index].1);
                    }
                }
            }
            _ => unreachable!("a worker answers in kind"),
        }
    }
}
