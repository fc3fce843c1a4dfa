//! The coordinator of a build: it decides what starts, and keeps the record of what has.

use std::borrow::Cow;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use braid_graph::{Coordinator, Dag, Demand, Limits, NodeId};

use super::ending::{Ending, remove_result};
use super::layout::{self, Task};
use super::slots::{self, Jobserver};
use super::stand_ins::{Part, StandIns};
use super::unit::{State, Timed, Unit};
use super::{Built, Console, Mode, machine};
use crate::cache::Miss;
use crate::driver::translate::{Plan, Step};
use crate::engine::{Done, Engine};
use crate::model::job::{File, Job, Tool};
use crate::model::outcome::{BuildRecord, JobRecord, Outcome};

/// What a worker needs besides the task.
struct Order<'a> {
    miss: Option<Box<Miss>>,
    /// Joins whose cached results name temporaries of another run, which this job would look for.
    stale_joins: Vec<&'a Job>,
}

struct Build<'a> {
    engine: &'a Engine,
    dag: &'a Dag<Task<'a>>,
    stand_ins: &'a StandIns<'a>,
    plans: &'a [Plan],
    /// The node of each unit's first step, and then the number of nodes.
    firsts: &'a [usize],
    states: Vec<State>,
    records: Vec<JobRecord>,
    mode: Mode,
    failed: bool,
    console: &'a mut dyn Console,
    /// The first unit whose output is not all printed, and how far it has got.
    unit: usize,
    ending: Ending,
    status: ExitStatus,
    handed_over: Option<String>,
}

pub(super) fn run(
    engine: &Engine,
    units: Vec<Unit>,
    mode: Mode,
    start: Instant,
    console: &mut dyn Console,
) -> Built {
    let (mut plans, mut waits, mut states, mut firsts) = (vec![], vec![], vec![], vec![0]);
    for unit in units {
        plans.push(unit.plan);
        waits.push(unit.waits_for);
        states.extend(unit.states);
        firsts.push(states.len());
    }
    let mut dag = layout::lay_out(&plans, &waits, &firsts, &states);
    let waiting = states.iter().filter(|state| state.is_waiting()).count();
    if waiting > 1 && mode != Mode::DryRun {
        layout::choose_warm_tools(engine, &mut dag, &states);
    }
    let stand_ins = &layout::rewrite(engine, &mut dag, &mut states);
    // Asking the system what it has to spare is not worth it for a single job.
    let (limits, jobserver) = match waiting {
        0 | 1 => (Limits { slots: 1, memory: u64::MAX }, None),
        _ => (
            Limits { slots: engine.slots() + engine.workers(), memory: machine::memory() },
            Jobserver::of_parent(),
        ),
    };
    let records = dag.iter().map(|(id, _)| record(&dag, stand_ins, id, &states[id.index()]));
    let records = records.collect();
    let mut build = Build {
        engine,
        dag: &dag,
        stand_ins,
        plans: &plans,
        firsts: &firsts,
        states,
        records,
        mode,
        failed: false,
        console,
        unit: 0,
        ending: Ending::default(),
        status: ExitStatus::default(),
        handed_over: None,
    };
    build.console.planned(&build.records, limits.slots);
    build.print_what_is_ready();
    let tokens = jobserver.as_ref().map(|jobserver| jobserver as _);
    let work = |task: &Task, order, lane| work(engine, stand_ins, task, order, lane, start);
    braid_graph::run(&dag, limits, tokens, &mut build, work).expect("steps wait for earlier ones");
    let Build { status, handed_over, records, .. } = build;
    let jobs = layout::in_serial_order(records, firsts[plans.len()]);
    let status = engine.interrupt.signal().map_or(status, ExitStatus::from_raw);
    let record = BuildRecord { handed_over, jobs, slots: limits.slots, time: start.elapsed() };
    Built { status, record }
}

fn job_of<'a>(task: &'a Task, stand_ins: &'a StandIns) -> Cow<'a, Job> {
    task.part.map_or(Cow::Borrowed(&task.step.job), |part| stand_ins.job(part))
}

fn record(dag: &Dag<Task>, stand_ins: &StandIns, id: NodeId, state: &State) -> JobRecord {
    let job = job_of(&dag[id], stand_ins);
    let names = |files: &[File]| files.iter().map(|file| file.name().to_owned()).collect();
    let mut record = JobRecord {
        phase: job.action(),
        triple: job.triple.clone(),
        inputs: names(&job.inputs),
        outputs: names(&job.outputs),
        after: dag.inputs(id).map(NodeId::index).collect(),
        outcome: Outcome::Skipped,
        reason: None,
        not_stored: None,
        estimate: dag[id].estimate,
        start: Duration::ZERO,
        time: Duration::ZERO,
        lane: 0,
    };
    note(&mut record, state);
    record
}

fn note(record: &mut JobRecord, state: &State) {
    record.outcome = state.outcome();
    match state {
        State::Waiting(_) => {}
        State::Skipped(reason) => record.reason = Some((*reason).to_owned()),
        State::Ended(timed) => {
            (record.start, record.time, record.lane) = (timed.start, timed.time, timed.lane);
            record.reason = timed.done.reason.clone();
            record.not_stored = timed.done.not_stored.clone();
        }
    }
}

fn work(
    engine: &Engine,
    stand_ins: &StandIns,
    task: &Task,
    order: Order,
    lane: usize,
    build_start: Instant,
) -> Timed {
    let job = &*job_of(task, stand_ins);
    let origin = task.step.origin.display();
    let _span =
        tracing::info_span!("job", action = job.action().name(), %job.triple, %origin).entered();
    let start = build_start.elapsed();
    let done = if let Some(part) = task.part {
        stand_ins.perform(part)
    } else if job.tool.is_driver() {
        // With remote workers there are more slots than cores.
        let _core = engine.offload(job, None);
        Done::ran(engine.launch_whole(job), None)
    } else if !order.stale_joins.is_empty() {
        engine.recall(job).unwrap_or_else(|_| {
            let again = order
                .stale_joins
                .iter()
                .map(|join| engine.perform_afresh(join, "dsymutil needs it"));
            let failure = again.into_iter().find(|done| done.outcome == Outcome::Failed);
            failure.unwrap_or_else(|| engine.perform(job, None, task.reused))
        })
    } else if let Some((_jobserver, job)) = slots::offer(job, || engine.slots()) {
        engine.perform(&job, None, task.reused)
    } else {
        engine.perform(job, order.miss.map(|miss| *miss), task.reused)
    };
    Timed { done, start, time: build_start.elapsed() - start, lane }
}

impl<'a> Build<'a> {
    fn why_not(&self, task: &Task) -> Option<&'static str> {
        let first = self.firsts[task.unit];
        let state = |index: usize| &self.states[index];
        if self.mode == Mode::DryRun {
            Some("dry run")
        } else if self.engine.interrupt.signal().is_some() {
            Some("interrupted")
        } else if task.needs.iter().any(|need| !state(need.index()).succeeded()) {
            Some("an input failed")
        } else if task.step.twins.iter().any(|it| state(first + it).outcome() == Outcome::Failed) {
            Some("failed for another architecture")
        } else {
            (self.failed && self.mode == Mode::StopAtFailure).then_some("another command failed")
        }
    }

    fn stale_joins(&self, task: &Task<'a>) -> Vec<&'a Job> {
        if task.step.job.tool != Tool::Dsymutil {
            return Vec::new();
        }
        let steps = self.plans[task.unit].steps.iter().zip(&self.states[self.firsts[task.unit]..]);
        let joins = steps.filter(|(step, _)| matches!(step.job.tool, Tool::Linker | Tool::Lipo));
        let is_old = |(step, state): (&Step, &State)| {
            step.job.tool == Tool::Linker && state.outcome() != Outcome::Ran
        };
        let stale = joins.clone().any(is_old);
        joins.filter(|_| stale).map(|(step, _)| &step.job).collect()
    }

    fn end(&mut self, id: NodeId, state: State) {
        let index = id.index();
        match self.dag[id].part {
            // It may not have been the job that was planned.
            Some(_) => self.records[index] = record(self.dag, self.stand_ins, id, &state),
            None => note(&mut self.records[index], &state),
        }
        if let Some(reason) = self.plans[self.dag[id].unit].handed_over {
            self.records[index].reason = Some(format!("handed over: {reason}"));
        }
        self.states[index] = state;
        self.console.ended(index, &self.records[index]);
        self.print_what_is_ready();
    }

    /// Makes the failure of the front end `id` that of its step, whose backend then never runs.
    fn fail_with_front(&mut self, id: NodeId, timed: Timed) {
        self.failed = true;
        let step = self.dag.users(id).next().expect("a front end has a backend");
        let failure = State::Ended(Box::new(timed));
        self.records[id.index()] = record(self.dag, self.stand_ins, id, &failure);
        self.console.ended(id.index(), &self.records[id.index()]);
        note(&mut self.records[step.index()], &State::Skipped("an input failed"));
        self.states[step.index()] = failure;
        self.console.ended(step.index(), &self.records[step.index()]);
        self.print_what_is_ready();
    }

    /// Prints in the serial order, as far as the jobs have ended.
    fn print_what_is_ready(&mut self) {
        while let Some(plan) = self.plans.get(self.unit) {
            let states = &mut self.states[self.firsts[self.unit]..self.firsts[self.unit + 1]];
            let Some(end) = self.ending.advance(self.engine, plan, states, self.console) else {
                return;
            };
            if self.status.success() {
                self.status = end.status;
            }
            if self.plans.len() == 1 {
                self.handed_over = end.handed_over.map(|reason| reason.to_string());
            }
            self.unit += 1;
            self.ending = Ending::default();
        }
    }
}

impl<'a> Coordinator<Task<'a>> for Build<'a> {
    type Input = Order<'a>;
    type Output = Timed;

    fn demand(&self, id: NodeId, task: &Task) -> Demand {
        let past = match &self.states[id.index()] {
            State::Waiting(Some(miss)) => miss.past,
            _ => task.part.and_then(|part| self.stand_ins.past(part)),
        };
        Demand {
            time: self.records[id.index()].estimate,
            memory: past.map_or(0, |past| past.memory),
        }
    }

    fn start(&mut self, id: NodeId, task: &Task<'a>) -> Option<Order<'a>> {
        let refusal = self.why_not(task);
        let State::Waiting(miss) = &mut self.states[id.index()] else { return None };
        let miss = miss.take();
        if let Some(reason) = refusal {
            self.end(id, State::Skipped(reason));
            return None;
        }
        self.console.started(id.index());
        Some(Order { miss, stale_joins: self.stale_joins(task) })
    }

    fn finish(&mut self, id: NodeId, task: &Task, timed: Timed) {
        let is_step = matches!(task.part, None | Some(Part::Last(_)));
        if let Some(Part::Front(_)) = task.part
            && timed.done.status.as_ref().is_ok_and(|status| status.code() == Some(1))
        {
            return self.fail_with_front(id, timed);
        }
        if is_step && timed.done.outcome == Outcome::Failed {
            self.failed = true;
            // gcc cleans up after each job and clang after the last. clang's own tools write
            // under another name first, so an interrupt leaves nothing of theirs to remove.
            let now = match self.engine.interrupt.signal() {
                Some(_) => task.step.job.tool != Tool::Clang,
                None => self.plans[task.unit].whole.tool == Tool::GccDriver,
            };
            if now {
                remove_result(task.step);
            }
        }
        self.end(id, State::Ended(Box::new(timed)));
    }
}
