//! `braid explain`: the last build in words, from the journal.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use super::dot;
use super::journal::{Entry, Noted};
use super::words::{self, count, duration};
use crate::model::outcome::Outcome;

/// How many jobs are named under one heading.
const NAMED: usize = 5;
/// The share of the build's time from which one thing counts as what held it back.
const MOST: f64 = 0.75;

/// The invocations of one build. There is at least one.
pub(super) struct Explanation<'a> {
    entries: &'a [Entry],
    last: &'a Entry,
    several_archs: bool,
}

impl<'a> Explanation<'a> {
    pub fn new(entries: &'a [Entry]) -> Option<Self> {
        let mut archs = entries
            .iter()
            .flat_map(|entry| &entry.jobs)
            .map(|job| &job.arch)
            .filter(|arch| !arch.is_empty());
        let several_archs = archs.next().is_some_and(|first| archs.any(|arch| arch != first));
        Some(Self { entries, last: entries.last()?, several_archs })
    }

    fn jobs(&self) -> impl Iterator<Item = &'a Noted> + Clone + use<'a> {
        self.entries.iter().flat_map(|entry| &entry.jobs)
    }

    fn name(&self, job: &Noted) -> String {
        let arch = if self.several_archs && !job.arch.is_empty() {
            format!(" ({})", job.arch)
        } else {
            String::new()
        };
        format!("{}{arch}", printable(&job.title))
    }

    fn wall_time(&self) -> Duration {
        let span = |entry: &Entry| {
            let until_the_end = self.last.ended.duration_since(entry.ended).unwrap_or_default();
            entry.time.saturating_add(until_the_end)
        };
        self.entries.iter().map(span).max().unwrap_or_default()
    }

    /// The whole build, with jobs grouped by their reasons.
    pub fn summary(&self, out: &mut impl Write) -> io::Result<()> {
        let ago = duration(self.last.ended.elapsed().unwrap_or_default());
        let mut size = count(self.jobs().count(), "job");
        if let Some(owner) = &self.last.owner {
            size += &format!(" of {} from {}", count(self.entries.len(), "command"), owner.name);
        }
        writeln!(out, "The last build ended {ago} ago and took {}.", duration(self.wall_time()))?;
        let tally = words::tally(self.jobs().map(|job| job.outcome));
        writeln!(out, "{size}{}{tally}.", if tally.is_empty() { "" } else { ": " })?;

        let ending_in = |outcome| {
            self.jobs()
                .filter(move |job| job.outcome == outcome)
                .map(|job| (job.reason.as_deref().unwrap_or("no reason was noted"), self.name(job)))
        };
        grouped("Failed, and ran because", ending_in(Outcome::Failed), out)?;
        grouped("Ran because", ending_in(Outcome::Ran), out)?;
        grouped("Skipped because", ending_in(Outcome::Skipped), out)?;
        let refused =
            self.jobs().filter_map(|job| Some((job.not_stored.as_deref()?, self.name(job))));
        grouped("Will run again, since it was not stored", refused, out)?;
        let handed =
            |entry: &'a Entry| Some((entry.handed_over.as_deref()?, printable(&entry.about)));
        grouped("Handed over to the compiler", self.entries.iter().filter_map(handed), out)?;

        let mut worked: Vec<_> = self.jobs().filter(|job| did_work(job)).collect();
        if worked.is_empty() {
            return Ok(());
        }
        worked.sort_by_key(|job| Reverse(job.time));
        writeln!(out, "\nSlowest")?;
        for job in worked.iter().take(NAMED) {
            writeln!(out, "  {:>8}  {}", duration(job.time), self.name(job))?;
        }
        writeln!(out, "\nWhat held it back\n  {}", self.bottleneck())
    }

    fn bottleneck(&self) -> String {
        let wall = self.wall_time().max(Duration::from_micros(1));
        let work: f64 = self.jobs().map(|job| job.time.as_secs_f64()).sum();
        let at_once = work / wall.as_secs_f64();
        if let Some(owner) = self.last.owner.as_ref().filter(|_| self.entries.len() > 1) {
            return format!(
                "{} chose the order, and ran {at_once:.1} jobs at once on average.",
                owner.name
            );
        }
        let dag = dot::graph(&self.last.jobs, |job| &job.after);
        let path: Vec<_> = dag.critical_path(|_, job| job.time).iter().map(|id| dag[*id]).collect();
        let length = path.iter().fold(Duration::ZERO, |sum, job| sum.saturating_add(job.time));
        let names: Vec<_> = path.iter().map(|job| self.name(job)).collect();
        let chain = format!("{}: {}", duration(length), names.join(", then "));
        let slots = count(self.last.slots, "slot");
        if length.div_duration_f64(wall) >= MOST {
            format!("Its longest chain, so more cores would not help. That took {chain}.")
        } else if at_once / self.last.slots as f64 >= MOST {
            format!(
                "Its {slots}: {at_once:.1} jobs ran at once on average, so more cores would help.\n  \
                 The longest chain took {chain}."
            )
        } else {
            format!(
                "Idle time: {at_once:.1} jobs ran at once on average, on {slots}. The rest went \
                 to planning, or to\n  waiting for inputs, memory or a jobserver. The longest chain \
                 took {chain}."
            )
        }
    }

    /// The jobs that name `file` or that ran because of it, and those before and after them.
    /// Returns whether there are any.
    pub fn of_file(&self, file: &Path, out: &mut impl Write) -> io::Result<bool> {
        let file = file.strip_prefix(".").unwrap_or(file);
        let is_file = |name: &str| Path::new(name).ends_with(file) || file.ends_with(name);
        let mentions = |text: &str| text.split_whitespace().any(is_file);
        let mut found = false;
        for entry in self.entries {
            let names_it = |job: &Noted| {
                job.files.iter().any(|name| is_file(name))
                    || job.reason.as_deref().is_some_and(mentions)
            };
            for job in related(&entry.jobs, names_it) {
                found = true;
                write!(out, "{}: {}", self.name(job), words::outcome(job.outcome))?;
                if did_work(job) {
                    write!(out, " in {}", duration(job.time))?;
                }
                if let Some(reason) = &job.reason {
                    write!(out, ": {}", printable(reason))?;
                }
                if let Some(reason) = &job.not_stored {
                    write!(out, "; not stored: {}", printable(reason))?;
                }
                writeln!(out)?;
            }
            if let Some(reason) = entry.handed_over.as_ref().filter(|_| mentions(&entry.about)) {
                found = true;
                writeln!(out, "{}: handed over: {reason}", printable(&entry.about))?;
            }
        }
        Ok(found)
    }
}

fn did_work(job: &Noted) -> bool {
    !matches!(job.outcome, Outcome::Cached | Outcome::Skipped)
}

/// The jobs that are `wanted`, with those that they lead to and those that they come from.
fn related(jobs: &[Noted], wanted: impl Fn(&Noted) -> bool) -> impl Iterator<Item = &Noted> {
    let mut before: Vec<_> = jobs.iter().map(wanted).collect();
    let mut after = before.clone();
    for (index, job) in jobs.iter().enumerate() {
        after[index] |= job.after.iter().any(|input| after.get(*input) == Some(&true));
    }
    // A join's other inputs have nothing to do with the file.
    for (index, job) in jobs.iter().enumerate().rev() {
        if let ([input], true) = (&job.after[..], before[index]) {
            before.get_mut(*input).into_iter().for_each(|input| *input = true);
        }
    }
    jobs.iter().enumerate().filter(move |(at, _)| before[*at] || after[*at]).map(|(_, job)| job)
}

/// Lists each reason once, the commonest first, with some of the names that it goes for.
fn grouped<'a>(
    heading: &str,
    named: impl Iterator<Item = (&'a str, String)>,
    out: &mut impl Write,
) -> io::Result<()> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    named.for_each(|(reason, name)| groups.entry(reason).or_default().push(name));
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(_, names)| Reverse(names.len()));
    if !groups.is_empty() {
        writeln!(out, "\n{heading}")?;
    }
    for (reason, names) in groups {
        let more = names.len().saturating_sub(NAMED);
        let rest = if more > 0 { format!(" and {more} more") } else { String::new() };
        writeln!(out, "  {}: {}{rest}", printable(reason), names[..names.len() - more].join(", "))?;
    }
    Ok(())
}

/// A file's name must not steer the terminal.
fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}
