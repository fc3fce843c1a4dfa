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

mod cache;
mod driver;
mod engine;
pub mod execute;
mod frontend;
mod model;
pub mod process;
mod remote;
mod settings;
#[cfg(test)]
mod testing;
pub mod ui;

pub use driver::flags::splittable_flags;
pub use driver::{HandOver, Planned, bind, parse, pipeline, translate};
pub use engine::Engine;
pub use model::{Command, job, outcome};
pub use remote::{Address, BadAddress, Config as RemoteConfig};
pub use settings::{BadSetting, Rewriting, Settings};
