//! The line that shows on a terminal while a build lasts, and the one that closes it.

use std::collections::HashMap;
use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::words;
use crate::execute::Console;
use crate::model::job::Phase;
use crate::model::outcome::{BuildRecord, JobRecord, Outcome, Printed};

/// A shorter build looks exactly like the compiler's.
const DELAY: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(100);

/// A console that adds progress to another, where somebody is watching.
pub(super) struct Progress<C> {
    console: C,
    /// `None` if nobody is watching.
    state: Option<Arc<Mutex<State>>>,
    painter: Option<Painter>,
}

/// The coordinator may be busy with a job of its own, so a thread does the drawing.
struct Painter {
    stop: Sender<()>,
    thread: JoinHandle<()>,
}

#[derive(Default)]
struct State {
    bar: Option<ProgressBar>,
    was_shown: bool,
    /// The compiler's last line is not finished, and redrawing would erase it.
    mid_line: bool,
    slots: usize,
    /// How many records have been heard of, and how many of them are jobs.
    announced: usize,
    total: usize,
    cached: usize,
    /// How many jobs start a chain, less those that were cached.
    chains: usize,
    /// The estimates of the jobs that have not ended.
    left: HashMap<usize, Duration>,
    running: HashMap<usize, Instant>,
    /// For the jobs that have run: what was expected, and what they took.
    expected: Duration,
    taken: Duration,
}

/// Whether the terminal is Braid's alone. Under make, other commands write to it too.
fn has_terminal() -> bool {
    let foreground = || rustix::termios::tcgetpgrp(io::stderr()) == Ok(rustix::process::getpgrp());
    io::stderr().is_terminal()
        && io::stdout().is_terminal()
        && std::env::var_os("MAKELEVEL").is_none()
        && std::env::var_os("TERM").is_some_and(|name| name != "dumb")
        && foreground()
}

impl<C: Console> Progress<C> {
    pub fn new(console: C, wanted: bool, slots: impl Fn() -> usize) -> Self {
        let state =
            (wanted && has_terminal()).then(|| State { slots: slots(), ..State::default() });
        Self { console, state: state.map(|it| Arc::new(Mutex::new(it))), painter: None }
    }

    /// Replaces the progress line, if there has been one, by a summary.
    pub fn close(self, build: &BuildRecord) {
        let Some((state, Painter { stop, thread })) = self.state.zip(self.painter) else { return };
        drop(stop);
        let _ = thread.join();
        let mut state = state.lock().unwrap();
        state.hide();
        if state.was_shown {
            let gap = if state.mid_line { "\n" } else { "" };
            let _ = writeln!(io::stderr(), "{gap}braid: {}", words::summary(build));
        }
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        if let Some(state) = &self.state {
            change(&mut state.lock().unwrap());
        }
    }
}

impl<C: Console> Console for Progress<C> {
    fn print(&mut self, printed: &Printed) -> io::Result<()> {
        let mut state = self.state.as_ref().map(|state| state.lock().unwrap());
        if let Some(state) = &mut state {
            state.hide();
            let last = printed.stdout.last().or(printed.stderr.last());
            state.mid_line = last.map_or(state.mid_line, |byte| *byte != b'\n');
        }
        self.console.print(printed)
    }

    fn planned(&mut self, index: usize, job: &JobRecord) {
        self.update(|state| {
            // Nobody waits for the saving of an opening as such.
            if job.phase == Phase::Save {
                return;
            }
            if state.left.insert(index, job.estimate).is_none() && index >= state.announced {
                (state.announced, state.total) = (index + 1, state.total + 1);
                state.chains += usize::from(job.after.is_empty());
            }
        });
    }

    fn started(&mut self, index: usize) {
        self.update(|state| _ = state.running.insert(index, Instant::now()));
        // The steps of a single file are one job as far as users can tell.
        let is_due =
            |state: &&Arc<Mutex<State>>| self.painter.is_none() && state.lock().unwrap().chains > 1;
        let Some(shared) = self.state.as_ref().filter(is_due).cloned() else { return };
        let (stop, stopped) = channel();
        let paint = move || {
            let mut pause = DELAY;
            while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                // The build may have been sent to the background since.
                if has_terminal() {
                    shared.lock().unwrap().draw();
                }
                pause = TICK;
            }
        };
        let thread = std::thread::Builder::new().spawn(paint);
        self.painter = thread.ok().map(|thread| Painter { stop, thread });
    }

    fn ended(&mut self, index: usize, job: &JobRecord) {
        self.update(|state| {
            state.running.remove(&index);
            let estimate = state.left.remove(&index).unwrap_or_default();
            state.cached += usize::from(job.outcome == Outcome::Cached);
            state.chains -= usize::from(job.outcome == Outcome::Cached && job.after.is_empty());
            if job.outcome == Outcome::Ran && job.phase != Phase::Save {
                state.expected += estimate;
                state.taken += job.time;
            }
        });
    }
}

impl State {
    /// The estimates, corrected by how far off they have been so far.
    fn time_left(&self) -> Duration {
        let known = !self.expected.is_zero();
        let scale = if known { self.taken.div_duration_f64(self.expected) } else { 1.0 };
        let rests = self.left.iter().map(|(index, estimate)| {
            let spent = self.running.get(index).map(Instant::elapsed).unwrap_or_default();
            estimate.mul_f64(scale).saturating_sub(spent)
        });
        let shared = rests.clone().sum::<Duration>().div_f64(self.slots as f64);
        rests.max().unwrap_or_default().max(shared)
    }

    fn draw(&mut self) {
        if self.mid_line {
            return;
        }
        let (done, running) = (self.total - self.left.len(), self.running.len());
        let left = match self.time_left().as_secs() + 1 {
            seconds @ ..100 => format!("{seconds} s"),
            seconds => format!("{} min", seconds.div_ceil(60)),
        };
        let (total, cached) = (self.total, self.cached);
        let text =
            format!("{done}/{total} done, {running} running, {cached} cached, about {left} left");
        let bar = self.bar.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("[{bar:16}] {wide_msg}");
            let style = style.expect("the template is valid").progress_chars("=> ");
            ProgressBar::new(total as u64).with_style(style).with_position(done as u64)
        });
        bar.set_message(text);
        bar.set_position(done as u64);
        self.was_shown = true;
    }

    /// Erases the line until the next tick.
    fn hide(&mut self) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
    }
}
