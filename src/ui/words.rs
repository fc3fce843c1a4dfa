//! The wording that graphs, traces, progress and `explain` share.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::model::job::Phase;
use crate::model::outcome::{BuildRecord, JobRecord, Outcome};

/// How the title of a record starts that is no job, but the saving of an opening.
pub(super) const SAVE: &str = "save the opening of";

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
        Some(file) if job.phase == Phase::Save => format!("{SAVE} {}", file.display()),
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

/// The outcome by which several jobs are shown as one, unless all were skipped.
pub(super) fn overall(outcomes: impl Iterator<Item = Outcome> + Clone) -> Option<Outcome> {
    let kinds = [Outcome::Failed, Outcome::Ran, Outcome::Remote, Outcome::Cached];
    kinds.into_iter().find(|kind| outcomes.clone().any(|outcome| outcome == *kind))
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

/// Such as "34 jobs in 4.1 s: 29 ran, 5 cached; 20 went on from a saved opening".
pub(super) fn summary(build: &BuildRecord) -> String {
    let jobs = build.jobs.iter().filter(|job| job.phase != Phase::Save);
    let resumed = match jobs.clone().filter(|job| job.resumed == Some(Ok(()))).count() {
        0 => String::new(),
        number => format!("; {number} went on from a saved opening"),
    };
    let (size, time) = (count(jobs.clone().count(), "job"), duration(build.time));
    format!("{size} in {time}: {}{resumed}", tally(jobs.map(|job| job.outcome)))
}

/// How a job ended, in a word or two.
pub(super) fn result(job: &JobRecord) -> &'static str {
    match (job.outcome, job.phase, &job.resumed) {
        (Outcome::Ran, Phase::Save, _) if why_not_saved(job.reason.as_deref()).is_some() => {
            "not saved"
        }
        (Outcome::Ran, Phase::Save, _) => "saved",
        (Outcome::Ran, _, Some(Ok(()))) => "resumed",
        (other, ..) => outcome(other),
    }
}

/// What the `reason` of a record for the saving of an opening says against it.
pub(super) fn why_not_saved(reason: Option<&str>) -> Option<&str> {
    reason?.split_once(": ").map(|(_, why)| why)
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

/// A file's name must not steer the terminal.
pub(super) fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

/// Writes paths as they are from one folder, if they lie in it or near it.
pub(super) struct PathShortener(Vec<(String, String)>);

impl PathShortener {
    pub fn new(folder: &Path) -> Self {
        let near = folder.ancestors().take(3).filter(|it| it.parent().is_some()).enumerate();
        Self(near.map(|(up, it)| (format!("{}/", it.display()), "../".repeat(up))).collect())
    }

    pub fn path(&self, path: &Path) -> String {
        let text = path.to_string_lossy();
        let short =
            self.0.iter().find_map(|(long, up)| Some(format!("{up}{}", text.strip_prefix(long)?)));
        short.unwrap_or_else(|| text.into_owned())
    }

    /// A reason, in which a path that is part of a flag stays as it was typed.
    pub fn text(&self, text: &str) -> String {
        let shorten = |text: String, (long, up): &(String, String)| {
            text.replace(&format!(" {long}"), &format!(" {up}"))
        };
        printable(&self.0.iter().fold(format!(" {text}"), shorten)[1..])
    }
}
