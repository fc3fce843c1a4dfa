//! Stdout as ninja uses it: a status line that a terminal overwrites, with commands' output
//! between.

use std::io::{self, IsTerminal, Write};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bstr::ByteSlice;

use crate::driver::text::escapes::cells;
use crate::process::heeds_broken_pipe;

pub(super) struct Screen {
    /// Whether each status line replaces the last.
    pub overwrites: bool,
    pub has_colour: bool,
    is_mid_line: bool,
    /// What waits while a command has the console.
    held: Option<Held>,
}

#[derive(Default)]
struct Held {
    text: Vec<u8>,
    status: Option<Vec<u8>>,
}

/// Shortens a line by its middle. Colours stay, so that none is left on.
fn elide(line: &[u8], width: usize) -> Vec<u8> {
    let length = cells(line).filter(|(_, is_visible)| *is_visible).count();
    if length <= width {
        return line.to_vec();
    }
    let dots = width.min(3);
    let left = (width - dots) / 2;
    let (gap, mut column, mut out) = (left..length - (width - dots - left), 0, Vec::new());
    for (cell, is_visible) in cells(line) {
        if is_visible && column == gap.start {
            out.extend(&b"..."[..dots]);
        }
        if !is_visible || !gap.contains(&column) {
            out.extend(cell);
        }
        column += usize::from(is_visible);
    }
    out
}

static IS_BROKEN: AtomicBool = AtomicBool::new(false);

/// Whether ninja would have died of `SIGPIPE` by now, as it does before `| head`.
pub(super) fn is_broken() -> bool {
    IS_BROKEN.load(Relaxed)
}

pub(super) fn write(text: &[u8]) {
    let mut stdout = io::stdout().lock();
    let written = stdout.write_all(text).and_then(|()| stdout.flush());
    if written.is_err_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        IS_BROKEN.store(heeds_broken_pipe(), Relaxed);
    }
}

static IS_SMART: LazyLock<bool> = LazyLock::new(|| {
    io::stdout().is_terminal() && std::env::var_os("TERM").is_some_and(|term| term != "dumb")
});

impl Screen {
    pub fn new(may_overwrite: bool) -> Self {
        let is_forced = std::env::var_os("CLICOLOR_FORCE").is_some_and(|force| force != "0");
        let (overwrites, has_colour) = (may_overwrite && *IS_SMART, *IS_SMART || is_forced);
        Self { overwrites, has_colour, is_mid_line: false, held: None }
    }

    pub fn status(&mut self, line: Vec<u8>) {
        if let Some(held) = &mut self.held {
            held.status = Some(line);
        } else if self.overwrites {
            let columns = rustix::termios::tcgetwinsize(io::stdout()).map_or(0, |size| size.ws_col);
            let line = if columns == 0 { line } else { elide(&line, columns.into()) };
            write(&[b"\r", &line[..], b"\x1b[K"].concat());
            self.is_mid_line = true;
        } else {
            write(&[&line[..], b"\n"].concat());
        }
    }

    /// Prints text from the start of a line.
    pub fn print(&mut self, text: &[u8]) {
        let opening: &[u8] = if self.is_mid_line { b"\n" } else { b"" };
        match &mut self.held {
            Some(held) => {
                held.text.extend(
                    held.status.take().into_iter().flat_map(|line| line.into_iter().chain([b'\n'])),
                );
                held.text.extend(opening.iter().chain(text));
            }
            None => write(&[opening, text].concat()),
        }
        self.is_mid_line = text.last_byte().is_some_and(|last| last != b'\n');
    }

    /// Leaves the console to a command.
    pub fn hold(&mut self) {
        self.print(b"");
        self.held.get_or_insert_default();
    }

    pub fn release(&mut self) {
        if let Some(held) = self.held.take() {
            self.print(&held.text);
            held.status.into_iter().for_each(|line| self.status(line));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_loses_its_middle_but_no_colour_and_no_part_of_a_character() {
        let elided = |line: &str, width| String::from_utf8(elide(line.as_bytes(), width)).unwrap();
        assert_eq!(elided("0123456789", 10), "0123456789");
        assert_eq!(elided("0123456789", 8), "01...789");
        assert_eq!(elided("0123456789", 2), "..");
        assert_eq!(elided("\x1b[31m01234\x1b[0m56789", 7), "\x1b[31m01...\x1b[0m89");
        assert_eq!(elided("éééééééé", 5), "é...é");
    }
}
