//! Gives a tool streams that look like Braid's own, and collects what it writes to them.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, FdFlags};
use rustix::{pty, termios};

use super::Spilled;
use crate::model::Streams;
use crate::model::outcome::Printed;

/// How often to ask whether a tool has ended while something still holds its streams open.
const PATIENCE: Duration = Duration::from_millis(50);
const PAUSE: Duration = Duration::from_millis(1);
/// More than any pipe or terminal holds, so that one read empties it once its writer has ended.
const LONGEST_READ: usize = 4 << 20;

/// The ends that the tool writes to.
pub(super) struct Writers {
    pub stdout: OwnedFd,
    pub stderr: OwnedFd,
}

/// The ends that Braid reads: stdout, then stderr. A stream that has ended is `None`.
#[derive(Debug)]
pub(super) struct Capture {
    streams: [(Option<File>, Vec<u8>); 2],
    spilled: Spilled,
    /// macOS drops what a terminal holds unread once its last writer has closed it.
    _writer: Option<OwnedFd>,
}

impl Capture {
    pub fn open(streams: Streams) -> io::Result<(Self, Writers)> {
        // Without a free terminal the tool loses its colours, which beats not running it.
        let (errors, stderr) =
            streams.terminal.and_then(|w| terminal(w).ok()).map_or_else(pipe, Ok)?;
        let (output, stdout) = if streams.merged {
            (None, stderr.try_clone()?)
        } else {
            pipe().map(|(reader, writer)| (Some(reader), writer))?
        };
        let holds_open = streams.terminal.is_some() && cfg!(not(target_os = "linux"));
        let _writer = holds_open.then(|| stderr.try_clone()).transpose()?;
        let streams = [(output, Vec::new()), (Some(errors), Vec::new())];
        Ok((Self { streams, spilled: Spilled::default(), _writer }, Writers { stdout, stderr }))
    }

    /// Reads until the streams end, `ended` says that the tool has, or `notice` can be read.
    pub fn collect(
        mut self,
        notice: Option<BorrowedFd>,
        ended: impl Fn() -> bool,
    ) -> io::Result<(Printed, Spilled)> {
        let mut asked = Instant::now();
        let (mut last, mut trickling) = (false, false);
        while !last && self.streams.iter().any(|(reader, _)| reader.is_some()) {
            // Clang writes to stderr a byte at a time. Waking for each byte would slow it down, so
            // after a short read only the end is watched for a moment.
            let (events, timeout) = match trickling {
                true => (PollFlags::empty(), Some(PAUSE)),
                false => (PollFlags::IN, notice.is_none().then_some(PATIENCE)),
            };
            let open = self.streams.iter().filter_map(|(reader, _)| reader.as_ref());
            let watched = notice.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).into_iter();
            let mut fds: Vec<_> = watched.chain(open.map(|fd| PollFd::new(fd, events))).collect();
            match poll(&mut fds, timeout.and_then(|time| Timespec::try_from(time).ok()).as_ref()) {
                Ok(_) | Err(Errno::INTR) => {}
                Err(error) => return Err(error.into()),
            }
            if notice.is_some() {
                last = !fds[0].revents().is_empty();
            } else if asked.elapsed() >= PATIENCE {
                (last, asked) = (ended(), Instant::now());
            }
            let before = self.length();
            self.drain()?;
            trickling = (1..2048).contains(&(self.length() - before));
            let [(_, stdout), (_, stderr)] = &mut self.streams;
            self.spilled.take_from([stdout, stderr]);
        }
        let [(_, stdout), (_, stderr)] = self.streams;
        Ok((Printed { stdout, stderr }, self.spilled))
    }

    fn length(&self) -> usize {
        self.streams.iter().map(|(_, bytes)| bytes.len()).sum()
    }

    fn drain(&mut self) -> io::Result<()> {
        for (reader, bytes) in &mut self.streams {
            let Some(file) = reader else { continue };
            match file.take(LONGEST_READ as u64).read_to_end(bytes) {
                Ok(LONGEST_READ) => {}
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                // EIO is how a terminal says that its other end is closed.
                Err(error) if error.raw_os_error() != Some(libc::EIO) => return Err(error),
                _ => *reader = None,
            }
        }
        Ok(())
    }
}

fn pipe() -> io::Result<(File, OwnedFd)> {
    let (reader, writer) = io::pipe()?;
    rustix::io::ioctl_fionbio(&reader, true)?;
    Ok((OwnedFd::from(reader).into(), writer.into()))
}

/// A terminal that passes bytes through unchanged.
fn terminal(width: u16) -> io::Result<(File, OwnedFd)> {
    let reader = pty::openpt(pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY)?;
    rustix::io::fcntl_setfd(&reader, FdFlags::CLOEXEC)?;
    pty::grantpt(&reader)?;
    pty::unlockpt(&reader)?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let writer = rustix::fs::open(pty::ptsname(&reader, Vec::new())?, flags, Mode::empty())?;
    let mut modes = termios::tcgetattr(&writer)?;
    modes.make_raw();
    termios::tcsetattr(&writer, termios::OptionalActions::Now, &modes)?;
    let size = termios::Winsize { ws_row: 24, ws_col: width, ws_xpixel: 0, ws_ypixel: 0 };
    termios::tcsetwinsize(&writer, size)?;
    rustix::io::ioctl_fionbio(&reader, true)?;
    Ok((reader.into(), writer))
}
