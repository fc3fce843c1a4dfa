//! The wording that graphs, traces, progress and `explain` share.

use std::time::Duration;

use crate::outcome::{JobRecord, Outcome};

/// A job in a few words: a step is known by what it reads, a join by what it makes.
pub(super) fn title(job: &JobRecord) -> String {
    let (input, output) = (job.inputs.first(), job.outputs.first());
    match if job.phase.is_join() { output.or(input) } else { input.or(output) } {
        Some(file) => format!("{} {}", job.phase.name(), file.display()),
        None => job.phase.name().to_owned(),
    }
}

pub(super) fn outcome(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Ran => "ran",
        Outcome::Cached => "cached",
        Outcome::Remote => "remote",
        Outcome::Failed => "failed",
        Outcome::Skipped => "skipped",
    }
}

/// Such as "3 ran, 30 cached".
pub(super) fn tally(outcomes: impl Iterator<Item = Outcome> + Clone) -> String {
    use Outcome::{Cached, Failed, Ran, Remote, Skipped};
    let counts = [Ran, Cached, Remote, Failed, Skipped].into_iter().filter_map(|kind| {
        let count = outcomes.clone().filter(|outcome| *outcome == kind).count();
        (count > 0).then(|| format!("{count} {}", outcome(kind)))
    });
    counts.collect::<Vec<_>>().join(", ")
}

/// Such as "1 job" or "2 jobs".
pub(super) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A time to two or three digits.
pub(super) fn duration(time: Duration) -> String {
    match time.as_millis() {
        0..10 => format!("{:.1} ms", time.as_secs_f64() * 1e3),
        millis @ 10..1000 => format!("{millis} ms"),
        1000..60_000 => format!("{:.1} s", time.as_secs_f64()),
        60_000..3_600_000 => format!("{} min {} s", time.as_secs() / 60, time.as_secs() % 60),
        _ => format!("{:.1} h", time.as_secs_f64() / 3600.0),
    }
}
