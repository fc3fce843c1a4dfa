//! `NINJA_STATUS`: the counts, rates and estimates that open each status line.

use std::collections::VecDeque;
use std::os::unix::ffi::OsStringExt;

use crate::frontend::ninja::{Error, Result, Tally};

/// How far a build has got. Times are in milliseconds.
#[derive(Default)]
pub(super) struct Progress {
    pub tally: Tally,
    pub started: usize,
    pub finished: usize,
    pub running: usize,
    pub now: u32,
    /// The sum of the finished commands' times.
    pub spent: u64,
    /// When the last few commands finished.
    pub recent: VecDeque<u32>,
}

impl Progress {
    /// The share of the work that is done. A command that has not run before counts as an average
    /// one.
    fn done(&self) -> f64 {
        let Tally { total, timed, time } = self.tally;
        let (known, known_time) = (self.finished + timed, (self.spent + time) as f64);
        if self.spent == 0 {
            return 0.0;
        }
        self.spent as f64 / (known_time / known as f64 * total.max(known) as f64)
    }

    fn placeholder(&self, letter: u8) -> Option<String> {
        let (total, elapsed) = (self.tally.total, f64::from(self.now) / 1e3);
        let left = (self.done() > 0.0).then(|| elapsed / self.done() - elapsed);
        let or_unknown = |text: Option<String>| text.unwrap_or_else(|| "?".into());
        let rate = |count: usize, time: u32| {
            or_unknown((time > 0).then(|| format!("{:.1}", count as f64 * 1e3 / f64::from(time))))
        };
        let clock = |seconds: f64| match (seconds as u64, elapsed.max(left.unwrap_or(0.0))) {
            (all, 3600.0..) => format!("{}:{:02}:{:02}", all / 3600, all / 60 % 60, all % 60),
            (all, _) => format!("{:02}:{:02}", all / 60, all % 60),
        };
        Some(match letter {
            b'%' => "%".into(),
            b's' => self.started.to_string(),
            b't' => total.to_string(),
            b'r' => self.running.to_string(),
            b'u' => total.saturating_sub(self.started).to_string(),
            b'f' => self.finished.to_string(),
            b'p' => format!("{:3}%", 100 * self.finished / total.max(1)),
            b'P' => format!("{:3}%", (100.0 * self.done()) as u32),
            b'o' => rate(self.finished, self.now),
            b'c' => {
                let span =
                    self.recent.back().zip(self.recent.front()).map(|(last, first)| last - first);
                rate(self.recent.len(), span.unwrap_or(0))
            }
            b'e' => format!("{elapsed:.3}"),
            b'E' => or_unknown(left.map(|left| format!("{left:.3}"))),
            b'w' => clock(elapsed),
            b'W' => or_unknown(left.map(clock)),
            _ => return None,
        })
    }
}

pub(super) struct Format(Vec<u8>);

impl Format {
    pub fn from_environment() -> Self {
        Self(std::env::var_os("NINJA_STATUS").map_or(b"[%f/%t] ".into(), OsStringExt::into_vec))
    }

    pub fn apply(&self, progress: &Progress) -> Result<Vec<u8>> {
        let (mut out, mut bytes) = (Vec::new(), self.0.iter().copied());
        while let Some(byte) = bytes.next() {
            if byte != b'%' {
                out.push(byte);
                continue;
            }
            let letter = bytes.next();
            let text = letter.and_then(|letter| progress.placeholder(letter)).ok_or_else(|| {
                let letter = String::from_iter(letter.map(char::from));
                Error::fatal(format!("unknown placeholder '%{letter}' in $NINJA_STATUS"))
            })?;
            out.extend(text.bytes());
        }
        Ok(out)
    }
}
