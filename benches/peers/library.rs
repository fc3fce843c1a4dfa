//! A program that builds through Braid's library. The benchmark starts itself to be that program.

use std::ffi::OsString;
use std::process::ExitCode;

use braid::execute::Mode;
use braid::outcome::Printed;
use braid::{Command, Engine, Settings};

/// The option after which the compiler command follows.
pub const OPTION: &str = "--through-library";

pub fn build(mut words: Vec<OsString>) -> ExitCode {
    let cwd = std::env::current_dir().unwrap();
    let engine = Engine::new(Settings::load(&cwd).0);
    let planned = engine.plan(&Command { compiler: words.remove(0), args: words, cwd: cwd.into() });
    let built = engine.run(planned.plans, Mode::KeepGoing, &mut Printed::default());
    braid::ui::report::write(&built.record, std::io::stdout()).unwrap();
    if built.status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
