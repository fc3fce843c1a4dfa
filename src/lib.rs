//! Braid runs a C, C++ or Objective-C compiler command as a parallel, cached graph of jobs.
//!
//! A command goes through five stages, as in clang's driver:
//!
//! 1. [`parse`] reads its words as options and inputs.
//! 2. [`pipeline`] makes a DAG of actions of them.
//! 3. [`bind`] chooses a tool and an output for each action and triple.
//! 4. [`translate`] gives each of those the compiler's own words, which makes it a [`job::Job`].
//! 5. [`execute`] runs the jobs, or takes their results from the cache.
//!
//! [`Engine::plan`] does the first four and [`Engine::run`] the last.
//!
//! ```
//! use braid::{Command, Engine, Settings, execute::Mode, outcome::{Outcome, Printed}};
//!
//! let folder = tempfile::tempdir()?;
//! std::fs::write(folder.path().join("a.c"), "int a;")?;
//! let args = vec!["-S".into(), "a.c".into()];
//! let command = Command { compiler: "cc".into(), args, cwd: folder.path().into() };
//!
//! let engine = Engine::new(Settings { cache: false, ..Settings::default() });
//! let plans = engine.plan(&command).plans;
//! assert_eq!(plans[0].handed_over, None);
//! let built = engine.run(plans, Mode::KeepGoing, &mut Printed::default());
//! assert_eq!(built.record.jobs[0].outcome, Outcome::Ran);
//! # Ok::<(), std::io::Error>(())
//! ```

pub mod parse;

pub mod pipeline;

pub mod bind;

pub mod translate;

pub mod execute;

// The data that the stages share, what they stand on, and what drives them.
pub mod batch;
pub mod cache;
mod command;
pub mod compiler;
mod depfile;
mod engine;
mod interrupt;
pub mod job;
pub mod outcome;
mod plan;
pub mod process;
pub mod remote;
pub mod rewrite;
pub mod scratch;
mod settings;
#[cfg(test)]
mod testing;
pub mod toolchain;
pub mod ui;

pub use command::{Command, HandOver};
pub use engine::Engine;
pub use plan::Planned;
pub use settings::{BadSetting, Rewriting, Settings};
