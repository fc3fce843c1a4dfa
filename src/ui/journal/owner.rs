//! Finds the run of make, ninja or the like that an invocation is part of.

use std::io::{IsTerminal, Read};

use rustix::process::{Pid, getpgrp, getppid};
use serde::{Deserialize, Serialize};

/// Programs that run many compiler commands as one build. The last is one of cargo's build
/// scripts, cut to the length at which Linux keeps names.
const TOOLS: [&str; 8] =
    ["make", "gmake", "ninja", "samu", "cmake", "meson", "configure", "build-script-bu"];

/// How many other processes, such as a shell and libtool, may stand between Braid and a tool, or
/// between two tools.
const GAP: usize = 2;

/// One run of a build tool.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::ui) struct Owner {
    pub name: String,
    process: i32,
    /// Tells apart processes that had the same number.
    started: u64,
}

impl Owner {
    /// The outermost tool among this process's ancestors.
    pub(super) fn find() -> Option<Self> {
        let parent = Pid::as_raw(getppid());
        let Some(first) = Self::describe(parent) else { return Self::guess(parent) };
        let (mut outermost, mut gap, mut next) = (None, 0, Some(first));
        while let Some((process, parent)) = next {
            if TOOLS.contains(&process.name.as_str()) {
                (outermost, gap) = (Some(process), 0);
            } else {
                gap += 1;
            }
            next = (gap <= GAP).then(|| Self::describe(parent)).flatten();
        }
        outermost
    }

    /// A process and the number of its parent.
    fn describe(process: i32) -> Option<(Self, i32)> {
        // One read: this is on the path of every hit.
        let mut line = [0; 1024];
        let mut file = std::fs::File::open(format!("/proc/{process}/stat")).ok()?;
        let length = file.read(&mut line).ok()?;
        let line = String::from_utf8_lossy(&line[..length]);
        let (name, rest) = line.split_once('(')?.1.rsplit_once(')')?;
        let mut fields = rest.split_whitespace();
        let parent = fields.nth(1)?.parse().ok()?;
        Some((Self { name: name.into(), process, started: fields.nth(17)?.parse().ok()? }, parent))
    }

    /// Without `/proc`. make keeps its commands in its own process group, and ninja is their
    /// parent and takes the terminal from them.
    fn guess(parent: i32) -> Option<Self> {
        let (name, process) = if std::env::var_os("MAKELEVEL").is_some() {
            ("make", getpgrp().as_raw_pid())
        } else {
            ("a build tool", parent)
        };
        let typed = name != "make" && std::io::stdin().is_terminal();
        (!typed).then(|| Self { name: name.into(), process, started: 0 })
    }
}
