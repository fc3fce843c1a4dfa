//! The library's entry: puts the driver and the executor together.

use crate::driver::translate::Plan;
use crate::driver::{Driver, Planned};
use crate::execute::{Built, Console, Mode};
use crate::frontend::commands;
use crate::model::Command;
use crate::process;
use crate::settings::Settings;

/// Plans and runs builds. It holds their warm compilers and temporaries until it is dropped.
pub struct Engine {
    pub(crate) driver: Driver,
}

impl Engine {
    /// An engine whose tools see pipes for streams. It does no work until it is asked to.
    pub fn new(settings: Settings) -> Self {
        Self { driver: Driver::new(settings, process::invocation()) }
    }

    /// An engine that stands in for the compiler in this process: tools see streams like the
    /// process's own, and a signal such as Ctrl-C stops the build in good order.
    pub fn for_this_process(settings: Settings) -> Self {
        let mut driver =
            Driver::new(settings, process::in_place_of_compiler(process::invocation()));
        driver.executor.handle_signals();
        Self { driver }
    }

    /// Plans `command`. It runs no job and writes none of the command's files.
    pub fn plan(&self, command: &Command) -> Planned {
        self.driver.plan(command)
    }

    /// Runs `plans` as one graph.
    pub fn run(&self, plans: Vec<Plan>, mode: Mode, console: &mut dyn Console) -> Built {
        commands::run(&self.driver.executor, [(plans, Vec::new())], |plans| plans, mode, console)
    }
}
