//! A DAG of weighted tasks, run longest remaining path first.
//!
//! A [`Dag`] holds the tasks, [`run`] executes them, [`simulate`] does so on a virtual clock and
//! [`dot`] draws them. The crate knows nothing of what a task does.
//!
//! ```
//! use std::time::Duration;
//! use braid_graph::{Coordinator, Dag, Demand, Limits, NodeId};
//!
//! struct Sum(u64);
//!
//! impl Coordinator<u64> for Sum {
//!     type Input = ();
//!     type Output = u64;
//!     fn demand(&self, _: NodeId, task: &u64) -> Demand {
//!         Demand { time: Duration::from_millis(*task), memory: 0 }
//!     }
//!     fn start(&mut self, _: NodeId, _: &u64) -> Option<()> {
//!         Some(())
//!     }
//!     fn finish(&mut self, _: NodeId, _: &u64, square: u64) {
//!         self.0 += square;
//!     }
//! }
//!
//! let mut dag = Dag::new();
//! let (left, right, join) = (dag.add(1), dag.add(2), dag.add(3));
//! dag.depend(join, left);
//! dag.depend(join, right);
//!
//! let mut sum = Sum(0);
//! let limits = Limits { slots: 2, memory: u64::MAX };
//! braid_graph::run(&dag, limits, None, &mut sum, |task, (), _lane| task * task)?;
//! assert_eq!(sum.0, 14);
//! # Ok::<(), braid_graph::Cycle>(())
//! ```

#![forbid(unsafe_code)]

mod dag;
pub mod dot;
mod plan;
mod run;
mod simulate;

pub use dag::{Cycle, Dag, NodeId};
pub use plan::{Demand, Limits};
pub use run::{Coordinator, Tokens, run};
pub use simulate::simulate;
