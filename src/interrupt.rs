//! Turns Ctrl-C and its kin into an orderly stop: tools are signalled, and the build winds down.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::{Handle, Signals};

use crate::process::{self, Runner};
use crate::remote::Remote;

#[derive(Default)]
pub(crate) struct Interrupt {
    allowed: bool,
    listener: OnceLock<Option<Handle>>,
    signal: Arc<AtomicUsize>,
    /// A server whose answers are no longer awaited after a signal.
    pub remote: Weak<Remote>,
}

impl Interrupt {
    /// Signals belong to the process, so a library leaves them alone unless it is told.
    pub fn allow(&mut self) {
        self.allowed = true;
    }

    /// Starts listening. Until there is something to clean up, dying at once is right and cheaper.
    pub fn arm(&self, runner: &Arc<Runner>) {
        if self.allowed {
            self.listener.get_or_init(|| self.listen(runner).ok());
        }
    }

    fn listen(&self, runner: &Arc<Runner>) -> std::io::Result<Handle> {
        // Under `nohup` or in a script's background job, the compiler would ignore these too.
        let heeded = [SIGINT, SIGTERM, SIGHUP, SIGQUIT].into_iter();
        let heeded: Vec<_> = heeded.filter(|signal| !process::is_ignored(*signal)).collect();
        let mut signals = Signals::new(&heeded)?;
        for signal in heeded {
            // Set in the handler itself, so that it shows before a tool's death from the same key.
            signal_hook::flag::register_usize(signal, self.signal.clone(), signal as usize)?;
        }
        let (handle, runner) = (signals.handle(), Arc::downgrade(runner));
        let remote = self.remote.clone();
        std::thread::Builder::new().spawn(move || {
            for signal in &mut signals {
                runner.upgrade().inspect(|runner| runner.stop(signal));
                remote.upgrade().inspect(|remote| remote.stop());
            }
        })?;
        Ok(handle)
    }

    pub fn disarm(&self) {
        self.listener.get().into_iter().flatten().for_each(Handle::close);
    }

    /// The signal that has come, if one has.
    pub fn signal(&self) -> Option<i32> {
        Some(self.signal.load(Ordering::SeqCst) as i32).filter(|signal| *signal != 0)
    }
}
