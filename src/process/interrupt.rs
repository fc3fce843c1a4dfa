//! Turns Ctrl-C and its kin into an orderly stop: tools are signalled, and the build winds down.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use rustix::process::{Resource, getrlimit};
use signal_hook::consts::{SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ};
use signal_hook::iterator::{Handle, Signals};

use super::sys;

pub(super) const SIGNALS: [i32; 4] = [SIGINT, SIGTERM, SIGHUP, SIGQUIT];

type Stop = Arc<dyn Fn(i32) + Send + Sync>;

/// Signals belong to the process, so the default leaves them alone.
#[derive(Default)]
pub(crate) struct Interrupt {
    stop: Option<Stop>,
    listener: OnceLock<Option<Handle>>,
    signal: Arc<AtomicUsize>,
    is_delegated: AtomicBool,
}

impl Interrupt {
    /// Once armed, calls `stop` with each signal.
    pub fn calling(stop: impl Fn(i32) + Send + Sync + 'static) -> Self {
        // A write to the cache that passes `ulimit -f` is to fail, as on a full disk, and not to kill.
        if getrlimit(Resource::Fsize).current.is_some() && !sys::is_ignored(SIGXFSZ) {
            let _ = signal_hook::flag::register(SIGXFSZ, Arc::default());
        }
        let (listener, signal, is_delegated) = Default::default();
        Self { stop: Some(Arc::new(stop)), listener, signal, is_delegated }
    }

    /// Starts listening. Until there is something to clean up, dying at once is right and cheaper.
    pub fn arm(&self) {
        if let Some(stop) = &self.stop {
            self.listener.get_or_init(|| self.listen(stop.clone()).ok());
        }
    }

    /// From now on no signal counts as an interrupt, and `stop` also gets those that programs define.
    pub fn delegate(&self) {
        self.is_delegated.store(true, Ordering::SeqCst);
        self.arm();
        for signal in [SIGUSR1, SIGUSR2, SIGALRM].into_iter().filter(|it| !sys::is_ignored(*it)) {
            self.listener.get().into_iter().flatten().for_each(|it| _ = it.add_signal(signal));
        }
    }

    fn listen(&self, stop: Stop) -> std::io::Result<Handle> {
        // Under `nohup` or in a script's background job, the compiler would ignore these too.
        let heeded: Vec<_> =
            SIGNALS.into_iter().filter(|signal| !sys::is_ignored(*signal)).collect();
        let mut signals = Signals::new(&heeded)?;
        for signal in heeded {
            // Set in the handler itself, so that it shows before a tool's death from the same key.
            signal_hook::flag::register_usize(signal, self.signal.clone(), signal as usize)?;
        }
        let handle = signals.handle();
        std::thread::Builder::new().spawn(move || signals.forever().for_each(|it| stop(it)))?;
        Ok(handle)
    }

    /// The signal that has come, if one has.
    pub fn signal(&self) -> Option<i32> {
        Some(self.signal.load(Ordering::SeqCst) as i32)
            .filter(|signal| *signal != 0 && !self.is_delegated.load(Ordering::SeqCst))
    }
}

impl Drop for Interrupt {
    fn drop(&mut self) {
        self.listener.get().into_iter().flatten().for_each(Handle::close);
    }
}
