//! What a [`Runner`](super::Runner) is asked to do, and what it answers.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitStatus;

use super::{Access, Observation, Spilled, Stamp, Unobserved};
use crate::model::outcome::{Cost, Printed};
use crate::model::{Change, Inherited, Streams};

/// One process to run.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// The program's path.
    pub program: &'a Path,
    /// Its command line, `argv[0]` included.
    pub argv: &'a [OsString],
    /// Its folder.
    pub cwd: &'a Path,
    /// Variables set (`Some`) or removed (`None`) on top of the runner's environment.
    pub env: &'a [Change],
    /// Braid's private folder for temporaries, which the tool then gets as `TMPDIR`.
    pub temp_dir: Option<&'a Path>,
    /// What its streams should look like.
    pub streams: Streams,
    /// Which of Braid's own streams it gets. Otherwise stdin is empty, and output is captured.
    pub inherited: Inherited,
    /// Whether it gets a process group of its own, if it is not warm.
    pub leads_group: bool,
    /// Whether the program is safe to start once and use for many jobs.
    pub warm: bool,
    /// Whether to record what it reads and writes.
    pub observe: bool,
}

/// A process that has ended, well or badly.
#[derive(Clone, Debug)]
pub struct Finished {
    /// How it ended.
    pub status: ExitStatus,
    /// What it printed.
    pub printed: Printed,
    /// What it printed before that, if there was too much to hold in memory.
    pub spilled: Spilled,
    /// What it took.
    pub cost: Cost,
    /// What it read and wrote.
    pub observed: Result<Observation, Unobserved>,
    /// Whether it ran in a warm process.
    pub warm: bool,
}

impl Finished {
    /// This process and the `next`, which ran `program`, as if they had been one.
    pub(super) fn then(mut self, program: &Path, next: Self) -> Self {
        for piece in next.spilled.chunks().flatten().chain([next.printed]) {
            self.printed.stdout.extend(piece.stdout);
            self.printed.stderr.extend(piece.stderr);
        }
        let observed = self.observed.and_then(|mut all| {
            let more = next.observed?;
            // The path that started it may be a link that is later pointed elsewhere.
            let stamp = Stamp::at(program).ok_or(Unobserved::Inexpressible)?;
            all.paths
                .extend(more.paths.into_iter().chain([(program.into(), Access::Loaded(stamp))]));
            all.variables.extend(more.variables);
            let clock_again = all.clock_again || more.clock_again || all.clock && more.clock;
            Ok(Observation { clock: all.clock || more.clock, clock_again, ..all })
        });
        Self { status: next.status, cost: self.cost.then(next.cost), observed, ..self }
    }
}
