//! The line that shows on a terminal while a build lasts, and the one that closes it.

use std::collections::HashMap;
use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::{RecvTimeoutError, Sender};
use indicatif::{ProgressBar, ProgressStyle};

use super::words;
use crate::execute::Console;
use crate::model::outcome::{BuildRecord, JobRecord, Outcome, Printed};

/// A shorter build looks exactly like the compiler's.
const DELAY: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(100);

/// A console that adds progress to another, where somebody is watching.
pub(super) struct Progress<C> {
    console: C,
    wanted: bool,
    display: Option<Display>,
}

/// The coordinator may be busy with a job of its own, so a thread does the drawing.
struct Display {
    state: Arc<Mutex<State>>,
    stop: Sender<()>,
    painter: JoinHandle<()>,
}

#[derive(Default)]
struct State {
    bar: Option<ProgressBar>,
    was_shown: bool,
    /// The compiler's last line is not finished, and redrawing would erase it.
    mid_line: bool,
    slots: usize,
    total: usize,
    cached: usize,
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
    pub fn new(console: C, wanted: bool) -> Self {
        Self { console, wanted, display: None }
    }

    /// Replaces the progress line, if there has been one, by a summary.
    pub fn close(self, build: &BuildRecord) {
        let Some(Display { state, stop, painter }) = self.display else { return };
        drop(stop);
        let _ = painter.join();
        let mut state = state.lock().unwrap();
        state.hide();
        if state.was_shown {
            let tally = words::tally(build.jobs.iter().map(|job| job.outcome));
            let (jobs, time) = (words::count(build.jobs.len(), "job"), words::duration(build.time));
            let gap = if state.mid_line { "\n" } else { "" };
            let _ = writeln!(io::stderr(), "{gap}braid: {jobs} in {time}: {tally}");
        }
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        if let Some(display) = &self.display {
            change(&mut display.state.lock().unwrap());
        }
    }
}

impl<C: Console> Console for Progress<C> {
    fn print(&mut self, printed: &Printed) -> io::Result<()> {
        let mut state = self.display.as_ref().map(|display| display.state.lock().unwrap());
        if let Some(state) = &mut state {
            state.hide();
            let last = printed.stdout.last().or(printed.stderr.last());
            state.mid_line = last.map_or(state.mid_line, |byte| *byte != b'\n');
        }
        self.console.print(printed)
    }

    fn planned(&mut self, jobs: &[JobRecord], slots: usize) {
        let waiting = jobs.iter().enumerate().filter(|(_, job)| job.outcome == Outcome::Skipped);
        // The steps of a single file are one job as far as users can tell.
        let mut pairs = waiting.clone().zip(waiting.clone().skip(1));
        let is_chain = pairs.all(|((previous, _), (_, job))| job.after.contains(&previous));
        if is_chain || !self.wanted || !has_terminal() {
            return;
        }
        let left: HashMap<_, _> = waiting.map(|(index, job)| (index, job.estimate)).collect();
        let cached = jobs.iter().filter(|job| job.outcome == Outcome::Cached).count();
        let state = State { slots, total: jobs.len(), cached, left, ..State::default() };
        let state = Arc::new(Mutex::new(state));
        let (shared, (stop, stopped)) = (state.clone(), crossbeam_channel::bounded(0));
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
        let painter = std::thread::Builder::new().spawn(paint);
        self.display = painter.ok().map(|painter| Display { state, stop, painter });
    }

    fn started(&mut self, index: usize) {
        self.update(|state| _ = state.running.insert(index, Instant::now()));
    }

    fn ended(&mut self, index: usize, job: &JobRecord) {
        self.update(|state| {
            state.running.remove(&index);
            let estimate = state.left.remove(&index).unwrap_or_default();
            state.cached += usize::from(job.outcome == Outcome::Cached);
            if job.outcome == Outcome::Ran {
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
