//! Braid's side of one warm process, which runs one job at a time. Dropping it hangs up.

use std::io::{self, IoSlice, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{self, ExitStatus};
use std::sync::Arc;
use std::time::Instant;

use rustix::io::retry_on_intr;
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use rustix::process::Pid;

use super::decode;
use super::library::Library;
use super::log::Log;
use super::wire::{Answer, MessageHead, SERVE_VARIABLE};
use crate::model::outcome::Cost;
use crate::model::{Change, Environment, Streams};
use crate::process::capture::Capture;
use crate::process::children::Children;
use crate::process::{Access, Finished, Observation, Request, Unobserved};
use crate::process::{Stamp, launch};

#[derive(Debug)]
pub(super) struct Server {
    socket: UnixStream,
    /// Its streams and its log, until somebody waits for it to be ready.
    starting: Option<(Capture, Log)>,
    start: Option<Arc<StartUp>>,
}

/// What the loader and the constructors did, once for all jobs.
#[derive(Debug)]
pub(super) struct StartUp {
    pub seen: Observation,
    /// Whether they used a relative path, and so might go otherwise in a job's folder.
    is_relative: bool,
}

/// A job that a server has taken.
pub(super) struct Running {
    pid: Pid,
    capture: Capture,
    since: Instant,
}

impl StartUp {
    /// Gives `None` for a start that each job would have to make for itself.
    fn read(log: &Log) -> Option<Self> {
        let records = log.records().ok()?;
        let seen = decode::observation(&Observation::default(), &records, Path::new(".")).ok()?;
        let writes = |(_, access): &_| {
            matches!(access, &Access::Written | &Access::Updated | &Access::Renamed)
        };
        let is_relative = seen.paths.iter().any(|(path, _)| path.is_relative());
        (!seen.paths.iter().any(writes)).then_some(Self { seen, is_relative })
    }

    /// Whether a process started for `request` would have started in the same way.
    pub fn suits(&self, request: &Request, env: &Environment) -> bool {
        let differs = |(name, value): &Change| {
            let by_loader = name.as_bytes().starts_with(b"LD_") || name == "GLIBC_TUNABLES";
            (by_loader || self.seen.variables.contains(name)) && value.as_deref() != env.get(name)
        };
        (!self.is_relative || Stamp::identity_at(request.cwd) == Stamp::identity_at(Path::new(".")))
            && !request.changes([]).iter().any(differs)
    }
}

impl Server {
    /// Starts the tool, and does not wait for it.
    pub fn start(program: &Path, library: &Library) -> io::Result<Self> {
        let log = Log::new(Path::new("."))?;
        let (socket, theirs) = UnixStream::pair()?;
        let (capture, writers) = Capture::open(Streams { merged: true, terminal: None })?;
        let mut changes = library.changes(&[], Some(&log)).to_vec();
        changes.push((SERVE_VARIABLE.into(), Some(process::id().to_string().into())));
        // The argument keeps the tool harmless if the library fails to take it over.
        let mut command = launch::command(program, &library.env, &changes, writers);
        library.reaper.adopt(command.arg("--version").stdin(OwnedFd::from(theirs)).spawn()?);
        Ok(Self { socket, starting: Some((capture, log)), start: None })
    }

    /// Waits until it can take a job. An error means that the tool cannot be kept warm.
    pub fn ready(&mut self) -> io::Result<Arc<StartUp>> {
        if let Some((capture, log)) = self.starting.take() {
            // What a constructor prints, each job would have printed.
            if capture.collect(Some(self.socket.as_fd()), || false)?.0.is_empty() {
                receive(&self.socket)?;
                self.start = StartUp::read(&log).map(Arc::new);
            }
        }
        self.start.clone().ok_or(io::ErrorKind::Unsupported.into())
    }

    /// Asks a server that is ready for another.
    pub fn fork(&self) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        send(&self.socket, [0; _], &[theirs.as_fd()], &[])?;
        Ok(Self { socket, starting: None, start: self.start.clone() })
    }

    /// After an error, the tool's `main` has not been called.
    pub fn begin(&self, request: &Request, changes: &[Change]) -> io::Result<Running> {
        let since = Instant::now();
        let texts = texts(request, changes).ok_or(io::ErrorKind::InvalidInput)?;
        let (capture, writers) = Capture::open(request.streams)?;
        let head = [texts.len() as u64, request.argv.len() as u64];
        send(&self.socket, head, &[writers.stdout.as_fd(), writers.stderr.as_fd()], &texts)?;
        let [pid, _] = receive(&self.socket)?;
        let pid = Pid::from_raw(pid as i32).ok_or(io::ErrorKind::NotFound)?;
        Ok(Running { pid, capture, since })
    }

    pub fn finish(&self, job: Running, children: &Children) -> io::Result<Finished> {
        let _listed = children.add(job.pid);
        let (printed, spilled) = job.capture.collect(Some(self.socket.as_fd()), || false)?;
        let [status, memory] = receive(&self.socket)?;
        Ok(Finished {
            status: ExitStatus::from_raw(status as i32),
            printed,
            spilled,
            cost: Cost { time: job.since.elapsed(), memory },
            observed: Err(Unobserved::Unavailable),
            warm: true,
        })
    }
}

/// The texts of a job's message, or `None` for a job that the message cannot carry.
fn texts(request: &Request, changes: &[Change]) -> Option<Vec<u8>> {
    let words = std::iter::once(request.cwd.as_os_str()).chain(request.argv.iter().map(|a| &**a));
    let changes = changes.iter().map(|(name, value)| match value {
        Some(value) => [name.as_bytes(), b"=", value.as_bytes()],
        None => [name.as_bytes(), b"", b""],
    });
    let mut texts = Vec::new();
    for parts in words.map(|word| [word.as_bytes(), b"", b""]).chain(changes) {
        for part in parts {
            texts.extend_from_slice((!part.contains(&0)).then_some(part)?);
        }
        texts.push(0);
    }
    (!request.argv.is_empty()).then_some(texts)
}

fn send(socket: &UnixStream, head: MessageHead, fds: &[BorrowedFd], rest: &[u8]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(fds));
    let message = [head.map(u64::to_ne_bytes).as_flattened(), rest].concat();
    let mut unsent = &message[..];
    while !unsent.is_empty() {
        let data = [IoSlice::new(unsent)];
        let sent = retry_on_intr(|| sendmsg(socket, &data, &mut control, SendFlags::NOSIGNAL))?;
        unsent = &unsent[sent..];
        control.clear();
    }
    Ok(())
}

fn receive(mut socket: &UnixStream) -> io::Result<Answer> {
    let mut words = [[0; 8]; _];
    socket.read_exact(words.as_flattened_mut())?;
    Ok(words.map(u64::from_ne_bytes))
}
