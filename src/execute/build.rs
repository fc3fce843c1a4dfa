//! The coordinator of a build: it lays the units out as one graph and decides what starts.

use std::collections::HashMap;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use braid_graph::{Coordinator, Dag, Demand, Limits, NodeId};

use super::ending::{Ending, remove_result};
use super::slots::{self, Jobserver};
use super::unit::{State, Timed, Unit};
use super::{Built, Console, Mode, machine};
use crate::cache::Miss;
use crate::engine::{Done, Engine};
use crate::job::{File, Job, Tool};
use crate::outcome::{BuildRecord, JobRecord, Outcome};
use crate::translate::{Plan, Step};

/// A node of the graph: one step of one unit.
struct Task<'a> {
    unit: usize,
    step: &'a Step,
    /// The nodes that must have succeeded.
    needs: Vec<NodeId>,
    /// Whether its tool runs often enough in this build to be kept warm.
    reused: bool,
}

/// What a worker needs besides the task.
struct Order<'a> {
    miss: Option<Box<Miss>>,
    /// Joins whose cached results name temporaries of another run, which this job would look for.
    stale_joins: Vec<&'a Job>,
}

struct Build<'a> {
    engine: &'a Engine,
    dag: &'a Dag<Task<'a>>,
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
    let mut dag = lay_out(&plans, &waits, &firsts);
    let waiting = states.iter().filter(|state| state.is_waiting()).count();
    if waiting > 1 && mode != Mode::DryRun {
        choose_warm_tools(engine, &mut dag, &states);
    }
    // Asking the system what it has to spare is not worth it for a single job.
    let (limits, jobserver) = match waiting {
        0 | 1 => (Limits { slots: 1, memory: u64::MAX }, None),
        _ => (
            Limits { slots: engine.slots() + engine.workers(), memory: machine::memory() },
            Jobserver::of_parent(),
        ),
    };
    let records = dag.iter().map(|(id, _)| record(&dag, id, &states[id.index()])).collect();
    let mut build = Build {
        engine,
        dag: &dag,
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
    let work = |task: &Task, order, lane| work(engine, task, order, lane, start);
    braid_graph::run(&dag, limits, tokens, &mut build, work).expect("steps wait for earlier ones");
    let Build { status, handed_over, records: jobs, .. } = build;
    let status = engine.interrupt.signal().map_or(status, ExitStatus::from_raw);
    let record = BuildRecord { handed_over, jobs, slots: limits.slots, time: start.elapsed() };
    Built { status, record }
}

fn lay_out<'a>(plans: &'a [Plan], waits: &[Vec<usize>], firsts: &[usize]) -> Dag<Task<'a>> {
    let mut dag = Dag::new();
    for (unit, plan) in plans.iter().enumerate() {
        let node = |index: &usize| NodeId::new(firsts[unit] + index);
        for step in &plan.steps {
            let mut needs: Vec<_> = step.needs.iter().map(node).collect();
            if needs.is_empty() {
                let nodes = waits[unit].iter().flat_map(|other| firsts[*other]..firsts[other + 1]);
                needs.extend(nodes.map(NodeId::new));
            }
            let id = dag.add(Task { unit, step, needs: needs.clone(), reused: false });
            needs.into_iter().chain(step.after.iter().map(node)).for_each(|on| dag.depend(id, on));
        }
    }
    dag
}

/// Marks the tools that are worth keeping warm. LLVM's take long to load, so those are started now,
/// while the jobs before them run.
fn choose_warm_tools(engine: &Engine, dag: &mut Dag<Task>, states: &[State]) {
    let mut uses: HashMap<&Path, usize> = HashMap::new();
    let waiting = dag.iter().filter(|(id, _)| states[id.index()].is_waiting());
    let waiting: Vec<_> = waiting.map(|(id, task)| (id, &task.step.job)).collect();
    for (id, job) in &waiting {
        // A chain of one tool's jobs counts once, since they cannot run at the same time.
        let feeds_itself = dag.users(*id).any(|user| dag[user].step.job.program == job.program);
        *uses.entry(&job.program).or_default() += usize::from(!feeds_itself);
    }
    let mut started = std::collections::HashSet::new();
    let compiles = waiting.iter().any(|(_, job)| job.tool == Tool::Clang);
    for (id, job) in waiting {
        let name = job.program.file_name().unwrap_or_default().to_string_lossy();
        let llvm = name.contains("lld") || name.starts_with("llvm-") || name == "dsymutil";
        let often = matches!(job.tool, Tool::Gcc | Tool::Assembler) && uses[&*job.program] >= 4;
        dag[id].reused = often || llvm && compiles;
        let clang = matches!(job.tool, Tool::Clang | Tool::ClangAs);
        if (dag[id].reused || clang) && started.insert(&job.program) {
            engine.runner.preheat(&job.program, uses[&*job.program]);
        }
    }
}

fn record(dag: &Dag<Task>, id: NodeId, state: &State) -> JobRecord {
    let Step { job, origin, .. } = dag[id].step;
    let names = |files: &[File]| files.iter().map(|file| file.name().to_owned()).collect();
    let estimate = match state {
        State::Waiting(miss) => miss
            .as_ref()
            .and_then(|miss| miss.past)
            .map_or_else(|| machine::guess_time(job, origin), |past| past.time),
        _ => Duration::ZERO,
    };
    let mut record = JobRecord {
        phase: job.action(),
        triple: job.triple.clone(),
        inputs: names(&job.inputs),
        outputs: names(&job.outputs),
        after: dag.inputs(id).map(NodeId::index).collect(),
        outcome: Outcome::Skipped,
        reason: None,
        not_stored: None,
        estimate,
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

fn work(engine: &Engine, task: &Task, order: Order, lane: usize, build_start: Instant) -> Timed {
    let job = &task.step.job;
    let origin = task.step.origin.display();
    let _span =
        tracing::info_span!("job", action = job.action().name(), %job.triple, %origin).entered();
    let start = build_start.elapsed();
    let done = if job.tool.is_driver() {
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
        note(&mut self.records[index], &state);
        if let Some(reason) = self.plans[self.dag[id].unit].handed_over {
            self.records[index].reason = Some(format!("handed over: {reason}"));
        }
        self.states[index] = state;
        self.console.ended(index, &self.records[index]);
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

    fn demand(&self, id: NodeId, _: &Task) -> Demand {
        let past = match &self.states[id.index()] {
            State::Waiting(Some(miss)) => miss.past,
            _ => None,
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
        if timed.done.outcome == Outcome::Failed {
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
