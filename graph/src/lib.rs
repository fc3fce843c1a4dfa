//! A DAG of weighted tasks that can grow while it runs, scheduled on named resources.
//!
//! A [`Schedule`] holds the tasks and [`run`] executes them, longest remaining path first. A
//! [`Dag`] is a plain graph, which [`simulate`] runs on a virtual clock and [`dot`] draws. The crate
//! knows nothing of what a task does.
//!
//! ```
//! use braid_graph::{Claim, Coordinator, NodeId, Queue, QueueId, Schedule};
//!
//! /// Sums squares. Each task above 1 ends by adding a smaller one.
//! struct Sum(Schedule<u64>, QueueId, u64);
//!
//! impl Coordinator for Sum {
//!     type Task = u64;
//!     type Input = u64;
//!     type Output = u64;
//!     fn schedule(&mut self) -> &mut Schedule<u64> {
//!         &mut self.0
//!     }
//!     fn start(&mut self, id: NodeId, _: QueueId) -> Option<u64> {
//!         Some(self.0[id])
//!     }
//!     fn finish(&mut self, id: NodeId, square: u64) {
//!         self.2 += square;
//!         if self.0[id] > 1 {
//!             self.0.add(self.0[id] - 1, self.1.into());
//!         }
//!     }
//! }
//!
//! let mut schedule = Schedule::default();
//! let cores = schedule.resources.named("cores", || 2);
//! let queue = schedule.queue(Queue { rank: 0, claims: vec![Claim::One(cores)], wave: 1 });
//! schedule.add(3, queue.into());
//!
//! let mut sum = Sum(schedule, queue, 0);
//! braid_graph::run(&mut sum, |wave, _lane| wave.iter().map(|n| n * n).collect())?;
//! assert_eq!(sum.2, 14);
//! # Ok::<(), braid_graph::Cycle>(())
//! ```

#![forbid(unsafe_code)]

mod dag;
pub mod dot;
mod resource;
mod run;
mod schedule;
mod simulate;

pub use dag::{Cycle, Dag, NodeId};
pub use resource::{Claim, Resource, Resources, Token, Tokens};
pub use run::{Coordinator, map, run};
pub use schedule::{Demand, Queue, QueueId, Schedule};
pub use simulate::simulate;
