//! Runs a schedule: one coordinator owns all state, and workers only report to it.

use std::collections::BTreeSet;
use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use crate::schedule::Wave;
use crate::{Claim, Cycle, NodeId, Queue, QueueId, Resource, Schedule, Token};

/// The owner of a run's state. It is only ever called on the thread that called [`run`], and may
/// add to its schedule whenever it is.
pub trait Coordinator {
    /// What the schedule holds for each node.
    type Task;
    /// What a worker gets for one task.
    type Input: Send;
    /// What a worker reports of one task.
    type Output: Send;

    /// The schedule to run.
    fn schedule(&mut self) -> &mut Schedule<Self::Task>;

    /// Called when all the task's inputs have ended and `queue` has room for it. With `None` there
    /// is nothing for a worker to do, and the task ends unless it is repeated.
    fn start(&mut self, id: NodeId, queue: QueueId) -> Option<Self::Input>;

    /// Takes a task's result. The task then ends, unless it is repeated.
    fn finish(&mut self, id: NodeId, output: Self::Output);
}

/// A few times what it costs to put a thread to sleep and wake it.
const BRIEF: Duration = Duration::from_micros(50);

/// The next message. After a brief wave it will come sooner than a sleeping thread could wake. After
/// any other, the thread sleeps at once: one that yields to a busy process waits out its time slice.
fn receive<T>(messages: &Receiver<T>, was_brief: bool) -> Option<T> {
    let began = Instant::now();
    while was_brief && began.elapsed() < BRIEF {
        if let Ok(message) = messages.try_recv() {
            return Some(message);
        }
        thread::yield_now();
    }
    messages.recv().ok()
}

enum Event<O> {
    Finished { lane: usize, wave: Wave, outputs: thread::Result<Vec<O>>, is_brief: bool },
    Lent(Resource, Token),
}

/// Runs every task after its inputs: by rank, then longest remaining path, then lowest id.
///
/// `work` gets the inputs of a wave and gives an output for each. It also gets a lane: the lowest
/// number that no other running wave has. While only one wave can run, it runs on the calling
/// thread, so a single task or a chain starts no thread.
///
/// # Errors
/// If tasks are left that wait for each other.
///
/// # Panics
/// If `work` panics, once the other running tasks have ended.
pub fn run<C: Coordinator<Output: 'static>>(
    coordinator: &mut C,
    work: impl Fn(Vec<C::Input>, usize) -> Vec<C::Output> + Sync,
) -> Result<(), Cycle> {
    let (report, events) = channel();
    thread::scope(|scope| {
        let mut workers = Workers { inboxes: Vec::new(), idle: BTreeSet::new(), report };
        let (mut awaits_token, mut was_brief) = (false, false);
        loop {
            let waves = start_all(coordinator, &workers.report, &mut awaits_token);
            let is_alone = waves.len() == 1 && workers.all_idle() && !awaits_token;
            let mut finished_here = false;
            for (wave, inputs) in waves {
                let assignment = (wave, inputs);
                let left = if is_alone {
                    Err(assignment)
                } else {
                    workers.assign(scope, assignment, &work)
                };
                // If the system is out of threads, the work can still be done.
                if let Err((wave, inputs)) = left {
                    let lane = workers.idle.first().copied().unwrap_or(workers.inboxes.len());
                    finish(coordinator, &wave, work(inputs, lane));
                    finished_here = true;
                }
            }
            if !finished_here && workers.all_idle() {
                return coordinator.schedule().outcome();
            }
            let awaited = (!finished_here).then(|| receive(&events, was_brief)).flatten();
            for event in awaited.into_iter().chain(events.try_iter()) {
                match event {
                    Event::Finished { lane, wave, outputs, is_brief } => {
                        was_brief = is_brief;
                        workers.idle.insert(lane);
                        let outputs = outputs.unwrap_or_else(|cause| panic::resume_unwind(cause));
                        finish(coordinator, &wave, outputs);
                    }
                    Event::Lent(resource, token) => {
                        coordinator.schedule().resources.hold(resource, token);
                        awaits_token = false;
                    }
                }
            }
        }
    })
}

type Assignment<I> = (Wave, Vec<I>);

/// Starts all that the resources admit. Then asks for a token if one is lacking, or returns those
/// that are spare.
fn start_all<C: Coordinator<Output: 'static>>(
    coordinator: &mut C,
    report: &Sender<Event<C::Output>>,
    awaits_token: &mut bool,
) -> Vec<Assignment<C::Input>> {
    let (mut started, mut lacking) = (Vec::new(), Vec::new());
    while let Some(mut wave) = coordinator.schedule().take(|claim| lacking.push(claim)) {
        lacking.clear();
        let (queue, mut inputs) = (wave.queue, Vec::with_capacity(wave.nodes.len()));
        wave.nodes.retain(|node| {
            let input = coordinator.start(*node, queue);
            let is_work = input.is_some();
            inputs.extend(input);
            if !is_work {
                coordinator.schedule().complete(*node);
            }
            is_work
        });
        if inputs.is_empty() {
            coordinator.schedule().release(&wave);
        } else {
            started.push((wave, inputs));
        }
    }
    let resources = &mut coordinator.schedule().resources;
    resources.return_spare_tokens();
    if let Some((resource, lender)) = lacking.into_iter().find_map(|claim| resources.lender(claim))
        && !std::mem::replace(awaits_token, true)
    {
        let report = report.clone();
        lender.request(Box::new(move |token| drop(report.send(Event::Lent(resource, token)))));
    }
    started
}

fn finish<C: Coordinator>(coordinator: &mut C, wave: &Wave, outputs: Vec<C::Output>) {
    assert_eq!(outputs.len(), wave.nodes.len(), "each task has an output");
    coordinator.schedule().release(wave);
    for (node, output) in wave.nodes.iter().zip(outputs) {
        coordinator.finish(*node, output);
        coordinator.schedule().complete(*node);
    }
}

/// The threads, each started when it is first needed. They end when this is dropped.
struct Workers<I, O> {
    inboxes: Vec<Sender<Assignment<I>>>,
    idle: BTreeSet<usize>,
    report: Sender<Event<O>>,
}

impl<I: Send, O: Send> Workers<I, O> {
    fn all_idle(&self) -> bool {
        self.idle.len() == self.inboxes.len()
    }

    /// Gives the assignment back if no thread can be started for it.
    fn assign<'scope>(
        &mut self,
        scope: &'scope Scope<'scope, '_>,
        assignment: Assignment<I>,
        work: &'scope (impl Fn(Vec<I>, usize) -> Vec<O> + Sync),
    ) -> Result<(), Assignment<I>>
    where
        I: 'scope,
        O: 'scope,
    {
        let lane = self.idle.pop_first().unwrap_or(self.inboxes.len());
        if lane == self.inboxes.len() {
            let ((inbox, assignments), report) = (channel(), self.report.clone());
            let serve = move || {
                let mut is_brief = false;
                while let Some((wave, inputs)) = receive(&assignments, is_brief) {
                    let began = Instant::now();
                    let outputs = panic::catch_unwind(AssertUnwindSafe(|| work(inputs, lane)));
                    is_brief = began.elapsed() < BRIEF;
                    drop(report.send(Event::Finished { lane, wave, outputs, is_brief }));
                }
            };
            match thread::Builder::new().name(format!("worker {lane}")).spawn_scoped(scope, serve) {
                Ok(_) => self.inboxes.push(inbox),
                Err(_) => return Err(assignment),
            }
        }
        self.inboxes[lane].send(assignment).map_err(|unsent| unsent.0)
    }
}

/// `work` of each item, in order, with at most `threads` at once.
pub fn map<I: Send, O: Send + 'static>(
    items: impl IntoIterator<Item = I>,
    threads: usize,
    work: impl Fn(I) -> O + Sync,
) -> Vec<O> {
    struct Map<I, O>(Schedule<Option<I>>, Vec<Option<O>>);

    impl<I: Send, O: Send> Coordinator for Map<I, O> {
        type Task = Option<I>;
        type Input = I;
        type Output = O;

        fn schedule(&mut self) -> &mut Schedule<Option<I>> {
            &mut self.0
        }

        fn start(&mut self, id: NodeId, _: QueueId) -> Option<I> {
            self.0[id].take()
        }

        fn finish(&mut self, id: NodeId, output: O) {
            self.1[id.index()] = Some(output);
        }
    }

    let mut schedule = Schedule::default();
    let claims = vec![Claim::One(schedule.resources.named("threads", move || threads as u64))];
    let queue = schedule.queue(Queue { rank: 0, claims, wave: 1 });
    let add = |item| {
        schedule.add(Some(item), queue.into());
        None
    };
    let outputs = items.into_iter().map(add).collect();
    let mut map = Map(schedule, outputs);
    run(&mut map, |items, _| items.into_iter().map(&work).collect()).expect("no item waits");
    map.1.into_iter().flatten().collect()
}
