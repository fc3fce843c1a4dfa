//! The scheduler against a fake runner that only records what it is asked to do.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Mutex};
use std::thread;
use std::time::Duration;

use braid_graph::{Claim, Coordinator, Cycle, Dag, Demand, NodeId, Queue, QueueId, Schedule};
use braid_graph::{Tokens, run, simulate};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

#[derive(Clone, Copy, Debug, Default)]
struct Task {
    seconds: u64,
    memory: u64,
    skip: bool,
}

fn time(_: NodeId, task: &Task) -> Duration {
    Duration::from_secs(task.seconds)
}

/// Each edge is a task and what it waits for.
fn dag(tasks: impl IntoIterator<Item = Task>, edges: &[(usize, usize)]) -> Dag<Task> {
    let mut dag = Dag::new();
    tasks.into_iter().for_each(|task| _ = dag.add(task));
    edges.iter().for_each(|(node, on)| dag.depend(NodeId::new(*node), NodeId::new(*on)));
    dag
}

fn timed(seconds: &[u64], edges: &[(usize, usize)]) -> Dag<Task> {
    dag(seconds.iter().map(|&seconds| Task { seconds, ..Task::default() }), edges)
}

#[derive(Clone, Copy)]
struct Limits {
    slots: usize,
    memory: u64,
}

fn slots(slots: usize) -> Limits {
    Limits { slots, memory: u64::MAX }
}

type Delivery = Box<dyn FnOnce(Box<dyn Send>) + Send>;

/// Grants tokens at once while it has some, and keeps other requests for the test to answer.
#[derive(Clone, Default)]
struct Server {
    tokens: usize,
    lent: Arc<AtomicUsize>,
    waiting: Arc<Mutex<Vec<Delivery>>>,
}

struct Token(Arc<AtomicUsize>);

impl Drop for Token {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}

impl Server {
    fn lend(&self, deliver: Delivery) {
        self.lent.fetch_add(1, SeqCst);
        deliver(Box::new(Token(self.lent.clone())));
    }
}

impl Tokens for Server {
    fn request(&self, deliver: Delivery) {
        if self.lent.load(SeqCst) < self.tokens {
            self.lend(deliver);
        } else {
            self.waiting.lock().unwrap().push(deliver);
        }
    }
}

/// Checks every start against the graph and the limits.
struct Referee<'a> {
    dag: &'a Dag<Task>,
    schedule: Schedule<()>,
    limits: Limits,
    server: Option<&'a Server>,
    order: Vec<usize>,
    running: BTreeSet<NodeId>,
    done: BTreeSet<NodeId>,
}

impl Coordinator for Referee<'_> {
    type Task = ();
    type Input = usize;
    type Output = usize;

    fn schedule(&mut self) -> &mut Schedule<()> {
        &mut self.schedule
    }

    fn start(&mut self, id: NodeId, _: QueueId) -> Option<usize> {
        let task = self.dag[id];
        assert!(self.dag.inputs(id).all(|input| self.done.contains(&input)));
        self.order.push(id.index());
        if task.skip {
            self.done.insert(id);
            return None;
        }
        self.running.insert(id);
        let memory: u64 = self.running.iter().map(|id| self.dag[*id].memory).sum();
        assert!(self.running.len() == 1 || memory <= self.limits.memory);
        assert!(self.running.len() <= self.limits.slots.max(1));
        assert!(self.server.is_none_or(|s| self.running.len() <= s.lent.load(SeqCst) + 1));
        Some(id.index())
    }

    fn finish(&mut self, id: NodeId, output: usize) {
        assert_eq!(output, id.index());
        assert!(self.running.remove(&id) && self.done.insert(id));
    }
}

/// Runs `work(index, lane)` for each task, and returns the order in which they started.
fn refereed(
    dag: &Dag<Task>,
    limits: Limits,
    server: Option<&Server>,
    work: impl Fn(usize, usize) + Sync,
) -> Result<Vec<usize>, Cycle> {
    let (order, running, done) = Default::default();
    let (mut schedule, lender) = (Schedule::default(), server.cloned());
    let resources = &mut schedule.resources;
    let claims = vec![
        Claim::One(resources.named("cores", move || limits.slots as u64)),
        Claim::Size(resources.named("memory", move || limits.memory)),
        Claim::One(resources.borrowed("tokens", || Some(Box::new(lender?)))),
    ];
    let queue = schedule.queue(Queue { rank: 0, claims, wave: 1 });
    for (id, task) in dag.iter() {
        schedule.add((), Demand { time: time(id, task), size: task.memory, ..queue.into() });
    }
    dag.iter().for_each(|(id, _)| dag.inputs(id).for_each(|on| schedule.depend(id, on)));
    let mut referee = Referee { dag, schedule, limits, server, order, running, done };
    run(&mut referee, |wave, lane| {
        work(wave[0], lane);
        wave
    })?;
    assert_eq!((referee.done.len(), referee.order.len()), (dag.len(), dag.len()));
    Ok(referee.order)
}

#[test]
fn longest_remaining_path_first_then_lowest_id() {
    let dag = timed(&[5, 1, 5, 9], &[(3, 1)]);
    assert_eq!(refereed(&dag, slots(1), None, |_, _| ()), Ok(vec![1, 3, 0, 2]));
    assert_eq!(dag.critical_path(time), [1, 3].map(NodeId::new));
    assert_eq!([1, 2].map(|slots| simulate(&dag, slots, time).as_secs()), [20, 10]);
}

#[test]
fn inputs_keep_their_order() {
    let dag = timed(&[1; 4], &[(3, 1), (3, 2), (3, 0), (3, 1)]);
    assert!(dag.inputs(NodeId::new(3)).map(NodeId::index).eq([1, 2, 0, 1]));
}

#[test]
fn independent_tasks_run_at_once() {
    let all = Barrier::new(3);
    refereed(&timed(&[1; 3], &[]), slots(3), None, |_, _| _ = all.wait()).unwrap();
}

#[test]
fn a_chain_among_skipped_tasks_stays_on_the_calling_thread() {
    let tasks = [false, true, false, true].map(|skip| Task { skip, ..Task::default() });
    let caller = thread::current().id();
    let work = |_, lane| assert_eq!((thread::current().id(), lane), (caller, 0));
    refereed(&dag(tasks, &[(2, 0)]), slots(4), None, work).unwrap();
}

#[test]
fn a_small_task_passes_one_that_does_not_fit() {
    let tasks =
        [(9, 8), (8, 80), (1, 2)].map(|(seconds, memory)| Task { seconds, memory, skip: false });
    let order = refereed(&dag(tasks, &[]), Limits { slots: 2, memory: 10 }, None, |_, _| ());
    assert_eq!(order, Ok(vec![0, 2, 1]));
}

#[test]
fn a_cycle_is_named_and_none_of_it_runs() {
    for edges in [&[(1, 0), (2, 1), (1, 2), (3, 2)][..], &[(1, 0), (1, 1), (2, 1)]] {
        let dag = timed(&[1; 4], edges);
        let result = refereed(&dag, slots(2), None, |index, _| assert!(index == 0 || index == 3));
        assert_eq!(result, Err(Cycle { node: NodeId::new(1) }));
        assert_eq!((dag.critical_path(time), simulate(&dag, 2, time)), (vec![], Duration::MAX));
    }
}

#[test]
fn without_tokens_the_run_is_serial_and_a_late_one_goes_back() {
    let server = Server::default();
    refereed(&timed(&[1; 5], &[]), slots(4), Some(&server), |_, _| ()).unwrap();
    let mut waiting = server.waiting.lock().unwrap();
    assert_eq!(waiting.len(), 1);
    server.lend(waiting.remove(0));
    assert_eq!(server.lent.load(SeqCst), 0);
}

#[test]
fn a_token_starts_a_task_while_another_runs_and_goes_back_before_the_join() {
    let (server, both) = (Server::default(), Barrier::new(2));
    let work = |index, _| match index {
        0 => {
            let deliver = server.waiting.lock().unwrap().remove(0);
            server.lend(deliver);
            both.wait();
        }
        1 => _ = both.wait(),
        _ => assert_eq!(server.lent.load(SeqCst), 0),
    };
    refereed(&timed(&[1; 3], &[(2, 0), (2, 1)]), slots(2), Some(&server), work).unwrap();
}

#[test]
fn a_panic_reaches_the_caller_and_returns_the_tokens() {
    let server = Server { tokens: 2, ..Server::default() };
    let dag = timed(&[1; 5], &[(4, 1)]);
    let work = |index, _| assert!(index != 1 && index != 4, "task {index}");
    let result = catch_unwind(AssertUnwindSafe(|| refereed(&dag, slots(3), Some(&server), work)));
    assert_eq!(result.unwrap_err().downcast_ref::<String>().unwrap(), "task 1");
    assert_eq!(server.lent.load(SeqCst), 0);
}

fn any_dag() -> impl Strategy<Value = Dag<Task>> {
    let task = (0..20_u64, 0..12_u64, prop::bool::weighted(0.2))
        .prop_map(|(seconds, memory, skip)| Task { seconds, memory, skip });
    let pairs = prop::collection::vec((0..50_usize, 0..50_usize), 0..120);
    (prop::collection::vec(task, 0..50), pairs).prop_map(|(tasks, mut edges)| {
        // Any fixed order rules out cycles. This one is not that of the ids.
        let rank = |index: usize| index * 7 % 50;
        edges.retain(|&(node, on)| node.max(on) < tasks.len() && rank(on) < rank(node));
        dag(tasks, &edges)
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_graph_runs_within_its_limits(
        dag in any_dag(),
        slots in 0..5_usize,
        memory in 0..30_u64,
        tokens in prop::option::of(0..4_usize),
    ) {
        let server = tokens.map(|tokens| Server { tokens, ..Server::default() });
        let lanes: Vec<_> = (0..slots.max(1)).map(|_| Mutex::new(())).collect();
        let work = |_, lane: usize| {
            let _only_user = lanes[lane].try_lock().unwrap();
            thread::yield_now();
        };
        refereed(&dag, Limits { slots, memory }, server.as_ref(), work).unwrap();
        prop_assert!(server.is_none_or(|server| server.lent.load(SeqCst) == 0));
    }

    #[test]
    fn any_simulation_is_within_grahams_bounds(dag in any_dag(), slots in 1..8_u32) {
        let chain = dag.critical_path(time);
        prop_assert!(chain.windows(2).all(|step| dag.inputs(step[1]).any(|id| id == step[0])));
        let path: Duration = chain.iter().map(|id| time(*id, &dag[*id])).sum();
        let work: Duration = dag.iter().map(|(id, task)| time(id, task)).sum();
        prop_assert_eq!(simulate(&dag, 1, time), work);
        prop_assert_eq!(simulate(&dag, usize::MAX, time), path);
        let span = simulate(&dag, slots as usize, time);
        prop_assert!(path.max(work / slots) <= span && span <= path + work / slots);
    }
}
