//! Braid in the place of a compiler that a wrapper has started. It has the settings of the Braid that
//! started the wrapper, and leaves reports and the journal to that one.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::SystemTime;

use super::command::{self, CommandResult, become_compiler};
use crate::driver::HandOver;
use crate::driver::compiler::{Compiler, is_launcher};
use crate::driver::wrappers::Message;
use crate::execute::Mode;
use crate::model::Command;
use crate::process::{self, Channel, Intercepted};

/// Does the compiler's work, or becomes it.
pub(super) fn stand_in(call: &Intercepted) -> ExitCode {
    let mut words = std::env::args_os();
    let (called, args) = (words.next().unwrap_or_default(), words.collect::<Vec<_>>());
    match attempt(call, &called, &args) {
        Some(result) => result.exit(),
        // Without a slash, the path would be looked up.
        None => {
            let path = std::path::absolute(&call.compiler).unwrap_or(call.compiler.clone());
            become_compiler(std::process::Command::new(path).args(args), &called)
        }
    }
}

/// `None` leaves the command to the compiler.
fn attempt(call: &Intercepted, called: &OsString, args: &[OsString]) -> Option<CommandResult> {
    let cwd: Arc<_> = process::invocation().cwd?;
    // Another cache has settings of its own, which may change the command.
    let compiler = Compiler::at(cwd.join(&call.compiler), Some(called))
        .filter(|it| !it.is_disguise() && !is_launcher(called))?;
    let (settings, channel) = call.connect()?;
    let engine = command::engine(settings);
    engine.driver.compilers.pin(compiler, cwd.clone());
    let plans = engine.plan(&Command { compiler: called.clone(), args: args.to_vec(), cwd }).plans;
    // Other words are Braid's own reading of `-arch`, whose outputs a wrapper would not expect.
    if !matches!(&plans[..], [plan] if plan.whole.texts().eq(args)) {
        engine.driver.executor.count_hand_over(&HandOver::DriverError.to_string());
        channel.send(&Message::HandedOver(HandOver::DriverError));
        return None;
    }
    let result = command::run(&engine, plans, Mode::KeepGoing, false);
    tell(&result, &channel);
    Some(result)
}

fn tell(result: &CommandResult, channel: &Channel) {
    channel.send(&match result {
        CommandResult::HandedOver { reason, .. } => Message::HandedOver(*reason),
        CommandResult::Built(built) => {
            let mut record = built.record.clone();
            // serde refuses a path that is not UTF-8.
            for path in
                record.jobs.iter_mut().flat_map(|it| it.inputs.iter_mut().chain(&mut it.outputs))
            {
                *path = PathBuf::from(&*path.to_string_lossy());
            }
            Message::Built(record, SystemTime::now())
        }
    });
}
