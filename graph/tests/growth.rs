//! Subgraphs, ranks, waves and alternatives, against a coordinator that follows a script.

use std::sync::Mutex;

use braid_graph::{Claim, Coordinator, Demand, NodeId, Queue, QueueId, Schedule, map, run};

type Graph = Schedule<&'static str>;

struct Scripted<F> {
    schedule: Graph,
    started: Vec<(&'static str, QueueId)>,
    on_finish: F,
}

impl<F: FnMut(&mut Graph, NodeId)> Coordinator for Scripted<F> {
    type Task = &'static str;
    type Input = ();
    type Output = ();

    fn schedule(&mut self) -> &mut Graph {
        &mut self.schedule
    }

    fn start(&mut self, id: NodeId, queue: QueueId) -> Option<()> {
        self.started.push((self.schedule[id], queue));
        Some(())
    }

    fn finish(&mut self, id: NodeId, (): ()) {
        (self.on_finish)(&mut self.schedule, id);
    }
}

/// What started in which queue, and the sizes of the waves in ascending order.
fn play(
    schedule: Graph,
    on_finish: impl FnMut(&mut Graph, NodeId),
) -> (Vec<&'static str>, Vec<QueueId>, Vec<usize>) {
    let (mut scripted, waves) =
        (Scripted { schedule, started: vec![], on_finish }, Mutex::new(vec![]));
    let work = |wave: Vec<()>, _| {
        waves.lock().unwrap().push(wave.len());
        wave
    };
    run(&mut scripted, work).unwrap();
    let (mut waves, (names, queues)) =
        (waves.into_inner().unwrap(), scripted.started.into_iter().unzip());
    waves.sort_unstable();
    (names, queues, waves)
}

fn queue(graph: &mut Graph, resource: &str, units: u64, rank: u8) -> QueueId {
    let claims = vec![Claim::One(graph.resources.named(resource, move || units))];
    graph.queue(Queue { rank, claims, wave: 1 })
}

#[test]
fn the_users_of_a_task_wait_for_the_subgraph_that_it_returns() {
    let mut graph = Graph::default();
    let plain = queue(&mut graph, "cores", 4, 0).into();
    let [compile, link] = ["compile", "link"].map(|name| graph.add(name, plain));
    graph.depend(link, compile);
    let (names, ..) = play(graph, |graph, id| {
        if graph[id] == "compile" {
            let [back, front] = ["back", "front"].map(|name| graph.add(name, plain));
            graph.depend(back, front);
            graph.depend(id, back);
            graph[id] = "commit";
            graph.repeat(id, plain);
        }
    });
    assert_eq!(names, ["compile", "front", "back", "commit", "link"]);
}

#[test]
fn a_higher_rank_beats_a_longer_path() {
    let mut graph = Graph::default();
    let [low, high] = [0, 1].map(|rank| queue(&mut graph, "cores", 1, rank));
    for (producer, consumer) in [("p1", "c1"), ("p2", "c2")] {
        let time = std::time::Duration::from_secs(9);
        let producer = graph.add(producer, Demand { time, ..low.into() });
        let consumer = graph.add(consumer, high.into());
        graph.depend(consumer, producer);
    }
    assert_eq!(play(graph, |_, _| ()).0, ["p1", "c1", "p2", "c2"]);
}

#[test]
fn a_task_takes_its_alternative_only_when_its_own_queue_is_full() {
    let mut graph = Graph::default();
    let (remote, local) = (queue(&mut graph, "lanes", 2, 0), queue(&mut graph, "cores", 1, 0));
    for _ in 0..3 {
        graph.add("", Demand { alternative: Some(remote), ..local.into() });
    }
    assert_eq!(play(graph, |_, _| ()).1, [local, remote, remote]);
}

#[test]
fn a_wave_that_claims_all_waits_until_the_others_have_joined_it() {
    let mut graph = Graph::default();
    let lookup = queue(&mut graph, "lookups", 2, 1);
    let claims = vec![Claim::All(graph.resources.named("lookups", || 2))];
    let fetch = graph.queue(Queue { rank: 0, claims, wave: usize::MAX });
    (0..5).for_each(|_| _ = graph.add("lookup", lookup.into()));
    let (.., waves) = play(graph, |graph, id| {
        if std::mem::replace(&mut graph[id], "fetch") == "lookup" {
            graph.repeat(id, fetch.into());
        }
    });
    assert_eq!(waves, [1, 1, 1, 1, 1, 5]);
}

#[test]
fn a_map_keeps_the_order() {
    assert_eq!(map(0..50, 3, |n| n * 2), Vec::from_iter((0..100).step_by(2)));
}

#[test]
fn a_kept_claim_lasts_through_a_tasks_subgraph() {
    let mut graph = Graph::default();
    let pool = graph.resources.named("pool", || 1);
    let pooled = graph.queue(Queue { rank: 1, claims: vec![Claim::Kept(pool)], wave: 1 });
    let free = graph.queue(Queue { rank: 0, claims: Vec::new(), wave: 1 });
    let mut unexpanded = vec![graph.add("a", pooled.into()), graph.add("b", pooled.into())];
    let (names, ..) = play(graph, |graph, id| {
        if unexpanded.extract_if(.., |it| *it == id).count() > 0 {
            let part = graph.add("part", free.into());
            graph.depend(id, part);
            graph.repeat(id, free.into());
        }
    });
    assert_eq!(names, ["a", "part", "a", "b", "part", "b"]);
}
