//! Finds the run of make, ninja or the like that an invocation is part of.

use std::io::{IsTerminal, Read};

use bstr::ByteSlice;
use rustix::process::{Pid, getpgrp, getppid};
use serde::{Deserialize, Serialize};

use crate::model::paths::as_path;

pub(super) const CONFIGURE: &str = "configure";
const UNKNOWN: &str = "a build tool";

/// Programs that run many compiler commands as one build. The last is one of cargo's build
/// scripts, cut to the length at which Linux keeps names.
const TOOLS: [&str; 8] =
    ["make", "gmake", "ninja", "samu", "cmake", "meson", CONFIGURE, "build-script-bu"];

/// `configure` starts itself again under one of these, and then goes by that one's name.
const SHELLS: [&str; 7] = ["sh", "bash", "dash", "ash", "ksh", "mksh", "zsh"];

/// How many other processes, such as a shell and libtool, may stand between Braid and a tool, or
/// between two tools.
const GAP: usize = 2;

/// One run of a build tool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::ui) struct Owner {
    pub name: String,
    process: i32,
    /// Tells apart processes that had the same number.
    started: u64,
}

impl Owner {
    /// The outermost tool among this process's ancestors.
    pub fn find() -> Option<Self> {
        let parent = Pid::as_raw(getppid());
        let Some(first) = Self::describe(parent) else { return Self::guess(parent) };
        let (mut outermost, mut gap, mut next) = (None, 0, Some(first));
        // Each make tells its children how many there are, so those are sought past any gap.
        let mut makes: usize =
            std::env::var("MAKELEVEL").ok().and_then(|it| it.parse().ok()).unwrap_or(0);
        while let Some((mut process, parent)) = next {
            if SHELLS.contains(&process.name.as_str()) && process.runs_configure() {
                process.name = CONFIGURE.into();
            }
            if TOOLS.contains(&process.name.as_str()) {
                makes = makes.saturating_sub(["make", "gmake"].contains(&&*process.name).into());
                (outermost, gap) = (Some(process), 0);
            } else {
                gap += 1;
            }
            next = (gap <= GAP || makes > 0).then(|| Self::describe(parent)).flatten();
        }
        outermost
    }

    /// What tells this run from any other.
    pub fn id(&self) -> String {
        format!("{}-{}", self.process, self.started)
    }

    /// Whether it may be only a script that runs one build after another.
    pub fn is_doubtful(&self) -> bool {
        self.name == UNKNOWN
    }

    /// Whether this shell's script is named `configure`.
    fn runs_configure(&self) -> bool {
        let mut buffer = [0; 1024];
        let words = read_once(self.process, "cmdline", &mut buffer).unwrap_or_default();
        let mut words = words.split_str("\0").skip(1);
        let script = words.find(|word| !word.starts_with(b"-") || *word == b"-c");
        script.is_some_and(|script| as_path(script).ends_with(CONFIGURE))
    }

    /// A process and the number of its parent.
    fn describe(process: i32) -> Option<(Self, i32)> {
        let mut buffer = [0; 1024];
        let line = String::from_utf8_lossy(read_once(process, "stat", &mut buffer)?);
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
            (UNKNOWN, parent)
        };
        let typed = name != "make" && std::io::stdin().is_terminal();
        (!typed).then(|| Self { name: name.into(), process, started: 0 })
    }
}

/// The start of a file in `/proc`, by one read: this is on the path of every hit.
fn read_once<'a>(process: i32, name: &str, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    let length = std::fs::File::open(format!("/proc/{process}/{name}")).ok()?.read(buffer).ok()?;
    Some(&buffer[..length])
}
