//! One compiler command in the compiler's own place: from its plans to the end of this process.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus};

use super::console::Terminal;
use super::progress::Progress;
use crate::driver::HandOver;
use crate::driver::replay::cannot_run;
use crate::driver::translate::Plan;
use crate::driver::wrappers::as_typed;
use crate::engine::Engine;
use crate::execute::{Built, Mode};
use crate::model::Inherited;
use crate::model::job::Job;
use crate::model::outcome::exit;
use crate::process;
use crate::settings::Settings;

/// An engine for this process, which follows wrappers.
pub(super) fn engine(settings: Settings) -> Engine {
    let mut engine = Engine::for_this_process(settings);
    engine.driver.wrappers = Some(Default::default());
    engine
}

/// What has come of a command.
pub(super) enum CommandResult {
    Built(Built),
    /// Braid had no job in it. Without a `status`, the real compiler is still to be started.
    HandedOver {
        reason: HandOver,
        whole: Box<Job>,
        status: Option<ExitStatus>,
    },
}

pub(super) fn run(
    engine: &Engine,
    mut plans: Vec<Plan>,
    mode: Mode,
    shows_progress: bool,
) -> CommandResult {
    let (executor, is_dry) = (&engine.driver.executor, mode == Mode::DryRun);
    let mut wrapper = None;
    if let ([plan], None) = (&mut plans[..], executor.launcher.signal()) {
        if let Some(reason) = plan.handed_over {
            if !is_dry {
                executor.count_hand_over(&reason.to_string());
            }
            let (whole, status) = (plan.whole.clone().into(), is_dry.then(|| exit(0)));
            return CommandResult::HandedOver { reason, whole, status };
        }
        if let Some(job) = plan.wrapper() {
            process::close_absent_streams_on_exec();
            executor.launcher.delegate_signals();
            job.launch.inherited = Inherited { stdin: true, stdout: true, stderr: true };
            wrapper = Some(Box::new(plan.whole.clone()));
        }
    }
    let shows_progress = shows_progress && wrapper.is_none();
    let mut console = Progress::new(Terminal, shows_progress, executor.launcher.slots());
    let mut built = engine.run(plans, mode, &mut console);
    let wrapped = engine.driver.add_wrapped_jobs(&mut built.record);
    console.close(&built.record);
    match (wrapper, wrapped) {
        (Some(whole), Err(reason)) if !is_dry => {
            // A Braid that handed a compiler's command over has counted that.
            let reason = reason.unwrap_or_else(|| {
                executor.count_hand_over(&HandOver::Wrapper.to_string());
                HandOver::Wrapper
            });
            CommandResult::HandedOver { reason, whole, status: Some(built.status) }
        }
        _ => CommandResult::Built(built),
    }
}

impl CommandResult {
    /// Ends as the compiler would have, or becomes it. The engine must be gone by now.
    pub fn exit(self) -> ExitCode {
        match self {
            Self::Built(Built { status, .. }) | Self::HandedOver { status: Some(status), .. } => {
                // A shell stops a script on Ctrl-C only if its child died by the signal, so Braid does.
                if let Some(signal) = status.signal() {
                    let _ = signal_hook::low_level::emulate_default_handler(signal);
                }
                ExitCode::from(status.code().unwrap_or(1) as u8)
            }
            Self::HandedOver { whole, .. } => {
                become_compiler(Command::new(as_typed(&whole)).args(whole.texts()), &whole.called)
            }
        }
    }
}

/// Returns only if the compiler cannot be started.
pub(super) fn become_compiler(compiler: &mut Command, called: &OsStr) -> ExitCode {
    process::close_absent_streams_on_exec();
    let (message, status) =
        cannot_run(called, &process::inherit_broken_pipe(compiler).arg0(called).exec());
    let _ = io::stderr().write_all(message.as_bytes());
    ExitCode::from(status)
}
