//! Braid's side of a warm tool: a server that was started once, and its workers, which fork jobs.

use std::ffi::OsString;
use std::io::{self, IoSlice, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{self, Child, ExitStatus};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Instant;

use rustix::io::retry_on_intr;
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use rustix::process::Pid;

use super::decode;
use super::library::Library;
use super::log::Log;
use super::wire::{Answer, MessageHead, SERVE_VARIABLE};
use crate::outcome::Cost;
use crate::process::capture::Capture;
use crate::process::children::Children;
use crate::process::launch::{self, Change};
use crate::process::{Access, Finished, Request, Streams, Unobserved};

#[derive(Debug)]
pub(super) struct Server {
    process: Child,
    socket: UnixStream,
    /// Its streams and its log, until somebody waits for it to be ready.
    starting: Mutex<Option<(Capture, Log)>>,
    /// `None` if it never became ready.
    start: OnceLock<Option<Start>>,
    idle: Mutex<Vec<UnixStream>>,
}

/// What the loader and the constructors did, once for all jobs.
#[derive(Debug)]
struct Start {
    records: Vec<u8>,
    variables: Vec<OsString>,
    /// The folder in which they ran, if they used a relative path.
    folder: Option<PathBuf>,
}

impl Server {
    /// Starts the server, and does not wait for it.
    pub fn start(program: &Path, library: &Library) -> io::Result<Self> {
        let log = Log::new(Path::new("."))?;
        let (socket, theirs) = UnixStream::pair()?;
        let (capture, writers) = Capture::open(Streams { merged: true, terminal: None })?;
        let mut changes = library.changes(&[], Some(&log)).to_vec();
        changes.push((SERVE_VARIABLE.into(), Some(process::id().to_string().into())));
        // The argument keeps the tool harmless if the library fails to take it over.
        let mut command = launch::command(program, &changes, writers);
        let process = command.arg("--version").stdin(OwnedFd::from(theirs)).spawn()?;
        let starting = Mutex::new(Some((capture, log)));
        Ok(Self { process, socket, starting, start: OnceLock::new(), idle: Mutex::default() })
    }

    /// Waits until the server is ready, and gives the records of its start. Gives `None` if it
    /// failed, or if a process started for `request` could have started differently.
    pub fn start_for(&self, request: &Request) -> Option<&[u8]> {
        let start = self.start.get_or_init(|| self.wait_until_ready()).as_ref()?;
        let differs = |(name, value): &Change| {
            let by_loader = name.as_bytes().starts_with(b"LD_") || name == "GLIBC_TUNABLES";
            (by_loader || start.variables.contains(name)) && *value != std::env::var_os(name)
        };
        let elsewhere = start.folder.as_ref().is_some_and(|folder| folder != request.cwd);
        (!elsewhere && !request.changes([]).iter().any(differs)).then_some(&start.records)
    }

    fn wait_until_ready(&self) -> Option<Start> {
        let (capture, log) = lock(&self.starting).take()?;
        // What a constructor prints, each job would have printed.
        capture.collect(Some(self.socket.as_fd()), || false).ok().filter(|p| p.is_empty())?;
        receive(&self.socket).ok()?;
        let records = log.records().ok()?;
        let seen = decode::observation(&[&records]).ok()?;
        // Likewise what it writes.
        if seen.paths.iter().any(|(_, access)| matches!(access, Access::Written | Access::Updated))
        {
            return None;
        }
        let relative = seen.paths.iter().any(|(path, _)| path.is_relative());
        let folder = relative.then(std::env::current_dir).transpose().ok()?;
        Some(Start { records, variables: seen.variables, folder })
    }

    /// Runs a job. After an error the job is not running, and may be tried in another way.
    pub fn run(
        &self,
        request: &Request,
        changes: &[Change],
        children: &Children,
    ) -> io::Result<Finished> {
        children.check()?;
        let start = Instant::now();
        let texts = texts(request, changes).ok_or(io::ErrorKind::InvalidInput)?;
        let worker = self.worker()?;
        let (capture, writers) = Capture::open(request.streams)?;
        let head = [texts.len() as u64, request.argv.len() as u64];
        send(&worker, head, &[writers.stdout.as_fd(), writers.stderr.as_fd()], &texts)?;
        drop(writers);
        let [pid, _] = receive(&worker)?;
        let _listed = children.add(Pid::from_raw(pid as i32).ok_or(io::ErrorKind::NotFound)?);
        let printed = capture.collect(Some(worker.as_fd()), || false);
        let [status, memory] = receive(&worker)?;
        lock(&self.idle).push(worker);
        Ok(Finished {
            status: ExitStatus::from_raw(status as i32),
            printed: printed?,
            cost: Cost { time: start.elapsed(), memory },
            observed: Err(Unobserved::Unavailable),
            warm: true,
        })
    }

    fn worker(&self) -> io::Result<UnixStream> {
        if let Some(worker) = lock(&self.idle).pop() {
            return Ok(worker);
        }
        let (ours, theirs) = UnixStream::pair()?;
        send(&self.socket, [0; _], &[theirs.as_fd()], &[])?;
        Ok(ours)
    }
}

impl Drop for Server {
    /// Waits for the processes to end: in a container, there may be nobody else to reap them.
    fn drop(&mut self) {
        lock(&self.idle).clear();
        let ready = matches!(self.start.get(), Some(Some(_)));
        if !ready || send(&self.socket, [0; _], &[], &[]).is_err() {
            let _ = self.process.kill();
        }
        let _ = self.process.wait();
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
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
