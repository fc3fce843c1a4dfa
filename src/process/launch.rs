//! Starts a tool as a child of Braid, and waits for it.

use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use super::capture::{Capture, Writers};
use super::children::Children;
use super::{Finished, Request, Unobserved, sys};
use crate::model::outcome::Cost;
use crate::model::{Change, Environment};

impl Request<'_> {
    /// Every change to Braid's environment, in order, ending with `more`.
    pub(super) fn changes(&self, more: impl IntoIterator<Item = Change>) -> Vec<Change> {
        let temporaries = self.temp_dir.map(|folder| ("TMPDIR".into(), Some(folder.into())));
        self.env.iter().cloned().chain(temporaries).chain(more).collect()
    }
}

/// Whether `program` is text of any kind, with or without `#!`, or cannot be read.
pub(crate) fn is_script(program: &Path) -> bool {
    let mut start = [0; 4];
    let read = std::fs::File::open(program).and_then(|mut file| file.read_exact(&mut start));
    read.is_err() || start.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace())
}

pub(super) fn command(
    program: &Path,
    env: &Environment,
    changes: &[Change],
    writers: Writers,
) -> Command {
    sys::keep_children();
    let mut command = Command::new(program);
    sys::inherit_broken_pipe(&mut command).env_clear().envs(env.iter());
    for (name, value) in changes {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command.stdin(Stdio::null()).stdout(writers.stdout).stderr(writers.stderr);
    command
}

fn begin(
    request: &Request,
    env: &Environment,
    changes: &[Change],
    (writers, children): (Writers, &Children),
) -> io::Result<Pid> {
    #[cfg(target_os = "linux")]
    if request.leads_group && changes.is_empty() && request.inherited == Default::default() {
        return begin_leader(request, env, writers);
    }
    let mut command = command(request.program, env, changes, writers);
    if children.is_delegating() {
        #[cfg(target_os = "linux")]
        sys::die_with_parent(&mut command);
    }
    let inherited = request.inherited;
    inherited.stdin.then(|| command.stdin(Stdio::inherit()));
    inherited.stdout.then(|| command.stdout(Stdio::inherit()));
    inherited.stderr.then(|| command.stderr(Stdio::inherit()));
    request.leads_group.then(|| command.process_group(0));
    if let Some((called, args)) = request.argv.split_first() {
        command.arg0(called).args(args);
    }
    Ok(Pid::from_child(&command.current_dir(request.cwd).spawn()?))
}

/// The quick way for a manifest's commands, of which a build may have thousands that do little.
#[cfg(target_os = "linux")]
fn begin_leader(request: &Request, env: &Environment, writers: Writers) -> io::Result<Pid> {
    use std::ffi::{CString, OsStr};
    use std::os::fd::AsFd;

    let text = |parts: &[&OsStr]| {
        CString::new(bstr::join("=", parts.iter().map(|it| it.as_encoded_bytes())))
    };
    let argv = request.argv.iter().map(|word| text(&[word])).collect::<Result<Vec<_>, _>>()?;
    let env =
        env.iter().map(|(name, value)| text(&[name, value])).collect::<Result<Vec<_>, _>>()?;
    let paths = [&*text(&[request.program.as_ref()])?, &*text(&[request.cwd.as_ref()])?];
    sys::keep_children();
    sys::spawn_leader(paths, [&argv, &env], [writers.stdout.as_fd(), writers.stderr.as_fd()])
}

/// Runs a request in a new process, with `changes` as the changes to its environment.
pub(super) fn spawn(
    request: &Request,
    env: &Environment,
    changes: &[Change],
    children: &Children,
) -> io::Result<Finished> {
    children.check()?;
    let start = Instant::now();
    let (capture, writers) = Capture::open(request.streams)?;
    let pid = begin(request, env, changes, (writers, children))?;
    let _listed = children.add(pid);
    let peek = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT | WaitIdOptions::NOHANG;
    // A group's output is complete only when all of its processes have closed the pipe.
    let may_leave = || !request.leads_group || children.check().is_err();
    let has_ended = || may_leave() && !matches!(waitid(WaitId::Pid(pid), peek), Ok(None));
    let printed = capture.collect(None, has_ended);
    let (status, memory) = sys::reap(pid)?;
    let cost = Cost { time: start.elapsed(), memory };
    let observed = Err(Unobserved::Unavailable);
    let (printed, spilled) = printed?;
    Ok(Finished { status, printed, spilled, cost, observed, warm: false })
}
