//! What scheduling alone costs: `cargo bench -p braid-graph` builds and runs graphs of empty jobs.

use std::time::{Duration, Instant};

use braid_graph::{Claim, Coordinator, Demand, NodeId, Queue, QueueId, Schedule};

struct Count(Schedule<()>, usize);

impl Coordinator for Count {
    type Task = ();
    type Input = ();
    type Output = ();

    fn schedule(&mut self) -> &mut Schedule<()> {
        &mut self.0
    }

    fn start(&mut self, _: NodeId, _: QueueId) -> Option<()> {
        Some(())
    }

    fn finish(&mut self, _: NodeId, (): ()) {
        self.1 += 1;
    }
}

/// Chains of three that meet in one join, as in a build.
fn build_and_run(jobs: usize) -> Duration {
    let began = Instant::now();
    let mut schedule = Schedule::default();
    let claims = vec![Claim::One(schedule.resources.named("cores", || 2))];
    let queue = schedule.queue(Queue { rank: 0, claims, wave: 1 });
    let join = schedule.add((), queue.into());
    for index in 1..jobs {
        let time = Duration::from_millis(index as u64 * 7919 % 1000);
        let job = schedule.add((), Demand { time, ..queue.into() });
        schedule.depend(if index % 3 == 1 { join } else { NodeId::new(index - 1) }, job);
    }
    let mut count = Count(schedule, 0);
    braid_graph::run(&mut count, |wave, _| wave).unwrap();
    assert_eq!(count.1, jobs);
    began.elapsed()
}

/// Only Linux tells it so simply.
fn peak_memory() -> Option<String> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    let kibibytes: f64 = line.split_whitespace().next()?.parse().ok()?;
    Some(format!("{:.0} MB", kibibytes * 1024.0 / 1e6))
}

fn main() {
    println!("| Empty jobs, 2 slots | Median of 3 | Per job | Peak memory |");
    println!("|---|---|---|---|");
    for jobs in [10_000, 100_000, 1_000_000] {
        let mut times = [(); 3].map(|()| build_and_run(jobs));
        times.sort();
        let (time, memory) = (times[1], peak_memory().unwrap_or_else(|| "unknown".into()));
        println!("| {jobs} | {time:.0?} | {:.1?} | {memory} |", time / jobs as u32);
    }
}
