//! What scheduling alone costs: `cargo bench -p braid-graph` builds and runs graphs of empty jobs.

use std::time::{Duration, Instant};

use braid_graph::{Coordinator, Dag, Demand, Limits, NodeId};

struct Count(usize);

impl Coordinator<()> for Count {
    type Input = ();
    type Output = ();

    fn demand(&self, id: NodeId, (): &()) -> Demand {
        Demand { time: Duration::from_millis(id.index() as u64 * 7919 % 1000), memory: 1 }
    }

    fn start(&mut self, _: NodeId, (): &()) -> Option<()> {
        Some(())
    }

    fn finish(&mut self, _: NodeId, (): &(), (): ()) {
        self.0 += 1;
    }
}

/// Chains of three that meet in one join, as in a build.
fn build_and_run(jobs: usize) -> Duration {
    let began = Instant::now();
    let mut dag = Dag::new();
    let join = dag.add(());
    for index in 1..jobs {
        let job = dag.add(());
        dag.depend(if index % 3 == 1 { join } else { NodeId::new(index - 1) }, job);
    }
    let mut count = Count(0);
    let limits = Limits { slots: 2, memory: u64::MAX };
    braid_graph::run(&dag, limits, None, &mut count, |(), (), _| ()).unwrap();
    assert_eq!(count.0, jobs);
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
    println!("| Empty jobs, 2 slots | Median of 3 | Per job | Peak memory | Target |");
    println!("|---|---|---|---|---|");
    for (jobs, target) in [(10_000, ""), (100_000, "0.5 s, 100 MB"), (1_000_000, "linear")] {
        let mut times = [(); 3].map(|()| build_and_run(jobs));
        times.sort();
        let (time, memory) = (times[1], peak_memory().unwrap_or_else(|| "unknown".into()));
        println!("| {jobs} | {time:.0?} | {:.1?} | {memory} | {target} |", time / jobs as u32);
    }
}
