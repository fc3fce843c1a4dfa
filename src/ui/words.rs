//! The wording that graphs, traces, progress and `explain` share.

use std::path::PathBuf;
use std::time::Duration;

use crate::model::outcome::{JobRecord, Outcome};

/// Each job in a few words: a step is known by the source of its chain, a join by what it makes.
pub(super) fn titles(jobs: &[JobRecord]) -> Vec<String> {
    let mut subjects: Vec<Option<&PathBuf>> = Vec::with_capacity(jobs.len());
    for job in jobs {
        let (input, output) = (job.inputs.first(), job.outputs.first());
        let maker = job.after.iter().find(|at| jobs[**at].outputs.first() == input);
        let inherited = maker.and_then(|at| *subjects.get(*at)?);
        subjects.push(if job.phase.is_join() {
            output.or(input)
        } else {
            inherited.or(input).or(output)
        });
    }
    let title = |(job, subject): (&JobRecord, Option<&PathBuf>)| match subject {
        Some(file) => format!("{} {}", job.phase.name(), file.display()),
        None => job.phase.name().to_owned(),
    };
    jobs.iter().zip(subjects).map(title).collect()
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
