//! A JSON file that all the commands of one run of make or the like add to.
//!
//! The file is always one whole object: an opening, a list, and a short closing part that says
//! whose run it is. A command writes its items and a new closing over the old one, so its cost does
//! not depend on the length of the list.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::time::{Duration, SystemTime};

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::journal::Owner;
use crate::model::outcome::BuildRecord;

/// Ends the list. No JSON string can hold it, since its quotes are not escaped.
const END: &str = r#"],"run":"#;
/// The most lanes of a timeline. More jobs than that at once overlap.
const MOST_LANES: usize = 1024;
/// The closing part lies within this many bytes of the file's end.
const TAIL: u64 = 32 << 10;

/// What is known of a run so far.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Run {
    tool: String,
    id: String,
    /// When its first command began, in microseconds since 1970.
    began: u64,
    /// How many of its commands have ended.
    pub commands: usize,
    /// How many of them the compiler got, by reason.
    handed_over: BTreeMap<String, usize>,
    /// For each lane of a timeline: when its last job ended, in microseconds from `began`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lanes: Vec<u64>,
}

impl Run {
    /// How long after the run's start `time` is.
    pub fn since_start(&self, time: SystemTime) -> Duration {
        let start = SystemTime::UNIX_EPOCH + Duration::from_micros(self.began);
        time.duration_since(start).unwrap_or_default()
    }

    /// Takes a lane that is free from `start` to `end`: the one that has been free least long.
    pub fn take_lane(&mut self, start: u64, end: u64) -> usize {
        let free = (0..self.lanes.len()).filter(|at| self.lanes[*at] <= start);
        let lane = free.max_by_key(|at| self.lanes[*at]).unwrap_or(self.lanes.len() % MOST_LANES);
        self.lanes.resize(self.lanes.len().max(lane + 1), 0);
        self.lanes[lane] = end;
        lane
    }
}

/// The file of one dump.
pub(super) struct RunFile {
    file: File,
    /// The text up to the list's first item.
    opening: &'static str,
    owner: Owner,
}

impl RunFile {
    /// Starts the file afresh unless it is already that of the run of `owner`.
    pub fn join(file: File, opening: &'static str, owner: Owner) -> io::Result<Self> {
        let this = Self { file, opening, owner };
        this.add(None, |_| Vec::<()>::new())?;
        Ok(this)
    }

    /// Adds the `items` for a command that has ended with `build`.
    pub fn add<T: Serialize>(
        &self,
        build: Option<&BuildRecord>,
        items: impl FnOnce(&mut Run) -> Vec<T>,
    ) -> io::Result<()> {
        // Where there are no locks, a serial run still comes out whole.
        let _ = self.file.lock();
        let written = self.rewrite_end(build, items);
        let _ = self.file.unlock();
        written
    }

    fn rewrite_end<T: Serialize>(
        &self,
        build: Option<&BuildRecord>,
        items: impl FnOnce(&mut Run) -> Vec<T>,
    ) -> io::Result<()> {
        let length = self.file.metadata()?.len();
        let (at, mut run, mut text) = match self.closing(length) {
            Some(_) if build.is_none() => return Ok(()),
            Some((at, run)) => (at, run, Vec::new()),
            None => {
                let began = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64;
                let (tool, id) = (self.owner.name.clone(), self.owner.id());
                (0, Run { tool, id, began, ..Run::default() }, self.opening.into())
            }
        };
        let is_empty = |text: &Vec<u8>| at + text.len() as u64 == self.opening.len() as u64;
        for item in items(&mut run) {
            text.extend((!is_empty(&text)).then_some(b','));
            serde_json::to_writer(&mut text, &item)?;
        }
        let handed_over = build.and_then(|build| build.handed_over.as_ref());
        run.commands += usize::from(build.is_some());
        handed_over
            .into_iter()
            .for_each(|why| *run.handed_over.entry(why.clone()).or_default() += 1);
        // As for a batch, the whole counts as handed over only if Braid had no job.
        let whole = serde_json::to_string(&handed_over.filter(|_| is_empty(&text)))?;
        let run = serde_json::to_string(&run)?;
        text.extend(format!("{END}{run},\"handed_over\":{whole}}}\n").bytes());
        self.file.write_all_at(&text, at)?;
        let end = at + text.len() as u64;
        if end < length { self.file.set_len(end) } else { Ok(()) }
    }

    /// Where the list ends and what follows it, if the file is of this run.
    fn closing(&self, length: u64) -> Option<(u64, Run)> {
        let start = length.saturating_sub(TAIL);
        let mut tail = vec![0; (length - start) as usize];
        self.file.read_exact_at(&mut tail, start).ok()?;
        let at = tail.rfind(END)?;
        let mut rest = serde_json::Deserializer::from_slice(&tail[at + END.len()..]);
        let run = Run::deserialize(&mut rest).ok().filter(|run| run.id == self.owner.id())?;
        Some((start + at as u64, run))
    }
}
