//! The tools that are running now, so that an interrupt reaches each of them and their children.
//!
//! Tools stay in Braid's process group, where a terminal's Ctrl-Z and a parent's `kill -PGID`
//! reach them directly. One that leads a group of its own is signalled with that.

use std::sync::Mutex;
use std::{fs, io};

use bstr::ByteSlice;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::lock;

#[derive(Debug, Default)]
pub(super) struct Children(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    running: Vec<Pid>,
    stopped: Option<Signal>,
    /// Whether the one process decides for itself what comes of a signal.
    is_delegating: bool,
    /// One that came before that process had started.
    pending: Option<Signal>,
}

/// Keeps a process on the list until it is dropped.
pub(super) struct Listed<'a>(&'a Children, Pid);

impl Children {
    /// Fails once the build has been stopped.
    pub fn check(&self) -> io::Result<()> {
        lock(&self.0).stopped.map_or(Ok(()), |_| Err(io::ErrorKind::Interrupted.into()))
    }

    /// Lists a process. One that started while the build was being stopped is signalled now.
    pub fn add(&self, pid: Pid) -> Listed<'_> {
        let mut state = lock(&self.0);
        state.running.push(pid);
        if let Some(signal) = state.stopped {
            signal_trees(vec![pid], signal);
        }
        state.pending.take().into_iter().for_each(|signal| _ = kill_process(pid, signal));
        Listed(self, pid)
    }

    pub fn delegate(&self) {
        lock(&self.0).is_delegating = true;
    }

    pub fn is_delegating(&self) -> bool {
        lock(&self.0).is_delegating
    }

    pub fn stop(&self, signal: Signal) {
        let mut state = lock(&self.0);
        if state.is_delegating {
            state.pending = state.running.is_empty().then_some(signal);
            return state.running.iter().for_each(|pid| _ = kill_process(*pid, signal));
        }
        state.stopped = Some(signal);
        signal_trees(state.running.clone(), signal);
    }
}

impl Drop for Listed<'_> {
    fn drop(&mut self) {
        lock(&self.0.0).running.retain(|pid| *pid != self.1);
    }
}

/// Parents are signalled first, so that none lives to report or replace a dead child.
fn signal_trees(mut pids: Vec<Pid>, signal: Signal) {
    pids.retain(|pid| kill_process_group(*pid, signal).is_err());
    let family = parents();
    let mut next = 0;
    while let Some(&pid) = pids.get(next) {
        let _ = kill_process(pid, signal);
        pids.extend(family.iter().filter(|(_, parent)| *parent == pid).map(|(child, _)| child));
        next += 1;
    }
}

/// Every process with its parent. Empty where there is no `/proc`.
fn parents() -> Vec<(Pid, Pid)> {
    let number = |text: &[u8]| Pid::from_raw(text.to_str().ok()?.parse().ok()?);
    let describe = |entry: fs::DirEntry| {
        let pid = number(entry.file_name().as_encoded_bytes())?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        Some((pid, number(stat.rsplit_once_str(")")?.1.split_str(" ").nth(2)?)?))
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(describe).collect()
}
