//! What is printed as each command starts and ends.

use std::io::{self, Write};

use super::flags::Verbosity;
use super::format::{Format, Progress};
use super::screen::{self, Screen};
use crate::driver::text::escapes::without_escapes;
use crate::frontend::ninja::{EdgeId, Event, Name, Result, Status};

/// How many commands the current rate is taken over.
const RECENT: usize = 16;

pub(super) struct Printer {
    screen: Screen,
    format: Format,
    verbosity: Verbosity,
    progress: Progress,
    /// Each running edge and when it started, the oldest first.
    running: Vec<(EdgeId, u32)>,
}

impl Printer {
    pub fn new(verbosity: Verbosity) -> Result<Self> {
        let (format, progress) = (Format::from_environment(), Progress::default());
        if verbosity != Verbosity::Quiet {
            format.apply(&progress)?;
        }
        let screen = Screen::new(verbosity == Verbosity::Normal);
        Ok(Self { screen, format, verbosity, progress, running: Vec::new() })
    }

    fn update(&mut self, event: &Event) {
        (self.progress.tally, self.progress.now) = (event.tally, event.time);
        self.progress.running = self.running.len();
    }

    fn announce(&mut self, event: &Event) {
        if !event.explanations.is_empty() {
            self.screen.print(b"");
        }
        for why in &event.explanations {
            let _ = writeln!(io::stderr(), "ninja explain: {why}");
        }
        self.line(event, event.edge, "");
    }

    fn line(&mut self, event: &Event, edge: EdgeId, suffix: &str) {
        let description = match self.verbosity {
            Verbosity::Quiet => return,
            Verbosity::Normal => event.manifest.expand(edge, Name::DESCRIPTION),
            Verbosity::Verbose => None,
        };
        let mut line = self.format.apply(&self.progress).unwrap_or_default();
        line.extend_from_slice(&description.unwrap_or_else(|| event.manifest.command(edge)));
        line.extend(suffix.bytes());
        self.screen.status(line);
    }

    /// A terminal's line names the command that has been running longest, which is what a user is
    /// waiting for. ninja leaves the last one that started or ended.
    fn show_running(&mut self, event: &Event) {
        let has_console = |(edge, _): &(EdgeId, u32)| event.manifest.uses_console(*edge);
        if let [(oldest, _), others @ ..] = &self.running[..]
            && self.screen.overwrites
            && !self.running.iter().any(has_console)
            && *oldest != event.edge
        {
            let more = (!others.is_empty()).then(|| format!(" (and {} more)", others.len()));
            self.line(event, *oldest, &more.unwrap_or_default());
        }
    }

    fn report_failure(&mut self, event: &Event, code: i32) {
        let (on, off) = if self.screen.has_colour { ("\x1b[31m", "\x1b[0m") } else { ("", "") };
        let mut text = format!("{on}FAILED: [code={code}] {off}").into_bytes();
        for &output in event.manifest.outputs(event.edge) {
            text.extend(event.manifest.path(output).iter().chain(b" "));
        }
        self.screen.print(&[&text[..], b"\n", &event.manifest.command(event.edge), b"\n"].concat());
    }
}

impl Status for Printer {
    fn started(&mut self, event: &Event) {
        self.running.push((event.edge, event.time));
        self.progress.started += 1;
        self.update(event);
        if event.manifest.uses_console(event.edge) {
            self.announce(event);
            self.screen.hold();
        } else if self.screen.overwrites {
            self.announce(event);
            self.show_running(event);
        }
    }

    fn finished(&mut self, event: &Event, code: i32, output: &[u8]) {
        self.update(event);
        if let Some(at) = self.running.iter().position(|(edge, _)| *edge == event.edge) {
            self.progress.spent += u64::from(event.time - self.running.remove(at).1);
        }
        self.progress.finished += 1;
        self.progress.recent.push_back(event.time);
        if self.progress.recent.len() > RECENT {
            self.progress.recent.pop_front();
        }
        if event.manifest.uses_console(event.edge) {
            self.screen.release();
        } else {
            self.announce(event);
        }
        if code != 0 {
            self.report_failure(event, code);
        }
        match output {
            [] => {}
            _ if self.screen.has_colour || !output.contains(&0x1b) => self.screen.print(output),
            _ => self.screen.print(&without_escapes(output)),
        }
        self.update(event);
        self.show_running(event);
    }

    fn warn(&mut self, message: &str) {
        self.screen.print(b"");
        super::complain("warning", message);
    }

    fn is_broken(&self) -> bool {
        screen::is_broken()
    }
}

impl Drop for Printer {
    fn drop(&mut self) {
        self.screen.release();
        self.screen.print(b"");
    }
}
