//! `braid explain`: the last build in words, from the journal.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use super::dot;
use super::journal::{Entry, Noted};
use super::words::{self, PathShortener, count, duration, printable};
use crate::model::outcome::{INERT_EDIT, Outcome};
use crate::model::paths::normal;

/// How many jobs are named under one heading.
const NAMED: usize = 5;
/// A longer reason has its jobs on the next line.
const LONG: usize = 64;
/// The share of the build's time from which one thing counts as what held it back.
const MOST: f64 = 0.75;

/// A job and its command.
type Placed<'a> = (&'a Entry, &'a Noted);

/// The invocations of one build. There is at least one.
pub(super) struct Explanation<'a> {
    entries: &'a [Entry],
    last: &'a Entry,
    several_archs: bool,
    shortener: PathShortener,
}

impl<'a> Explanation<'a> {
    pub fn new(entries: &'a [Entry], cwd: &Path) -> Option<Self> {
        let mut archs = entries
            .iter()
            .flat_map(|entry| &entry.jobs)
            .map(|job| &job.arch)
            .filter(|arch| !arch.is_empty());
        let several_archs = archs.next().is_some_and(|first| archs.any(|arch| arch != first));
        Some(Self {
            entries,
            last: entries.last()?,
            several_archs,
            shortener: PathShortener::new(cwd),
        })
    }

    /// The commands that are not probes.
    fn commands(&self) -> impl Iterator<Item = &'a Entry> + Clone + use<'a> {
        self.entries.iter().filter(|entry| !entry.is_probe())
    }

    /// Their jobs, and the openings that they saved.
    fn records(&self) -> impl Iterator<Item = Placed<'a>> + Clone + use<'a> {
        self.commands().flat_map(|entry| entry.jobs.iter().map(move |job| (entry, job)))
    }

    fn jobs(&self) -> impl Iterator<Item = Placed<'a>> + Clone + use<'a> {
        self.records().filter(|(_, job)| !job.is_save())
    }

    /// The file that a job is known by, from the current folder.
    fn file(&self, (entry, job): Placed) -> String {
        let path = job.subject().map(|name| normal(entry.folder.as_ref(), name));
        let file = path.map(|path| self.shortener.path(&path)).unwrap_or_default();
        let arch = if self.several_archs && !job.arch.is_empty() {
            format!(" ({})", job.arch)
        } else {
            String::new()
        };
        printable(&format!("{file}{arch}"))
    }

    fn name(&self, (entry, job): Placed) -> String {
        let verb = job.title.strip_suffix(job.subject().unwrap_or_default()).unwrap_or_default();
        printable(verb) + &self.file((entry, job))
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
        writeln!(out, "The last build ended {ago} ago and took {}.", duration(self.wall_time()))?;
        self.totals(out)?;
        let ending_in = |outcome| {
            // A step that ran because the one before it did is not worth a word.
            let follows = move |job| {
                earlier_step(job).is_some_and(|it| did_work(it) && outcome == Outcome::Ran)
            };
            let jobs = self.jobs().filter(move |it| it.1.outcome == outcome && !follows(*it));
            jobs.map(|it| (it.1.reasons().0.unwrap_or("no reason was noted"), self.name(it)))
        };
        self.grouped("Failed, and ran because", ending_in(Outcome::Failed), out)?;
        self.grouped("Ran because", ending_in(Outcome::Ran), out)?;
        self.grouped("Skipped because", ending_in(Outcome::Skipped), out)?;
        let spared = self.records().filter_map(|it| Some((work_spared(it)?, self.file(it))));
        self.grouped("Less work", spared, out)?;
        let unused = self.records().filter_map(|it| Some((why_no_opening(it.1)?, self.file(it))));
        self.grouped("Headers were parsed anew because", unused, out)?;
        let refused =
            self.jobs().filter_map(|it| Some((it.1.not_stored.as_deref()?, self.name(it))));
        self.grouped("Will run again, since it was not stored", refused, out)?;
        let handed = |entry: &'a Entry| {
            Some((entry.handed_over.as_deref()?, self.shortener.text(&entry.about)))
        };
        self.grouped("Handed over to the compiler", self.commands().filter_map(handed), out)?;

        let mut worked: Vec<_> = self.jobs().filter(|(_, job)| did_work(job)).collect();
        if worked.is_empty() {
            return Ok(());
        }
        worked.sort_by_key(|(_, job)| Reverse(job.time));
        writeln!(out, "\nSlowest")?;
        for placed in worked.into_iter().take(NAMED) {
            writeln!(out, "  {:>8}  {}", duration(placed.1.time), self.name(placed))?;
        }
        writeln!(out, "\nWhat held it back\n  {}", self.bottleneck())
    }

    /// One line for the jobs, and one for all the probes.
    fn totals(&self, out: &mut impl Write) -> io::Result<()> {
        let from = self.last.owner.as_ref().map(|owner| format!(" from {}", owner.name));
        if let commands @ 1.. = self.commands().count() {
            let whose =
                from.as_ref().map(|from| format!(" of {}{from}", count(commands, "command")));
            let size = count(self.jobs().count(), "job") + &whose.unwrap_or_default();
            let tally = words::tally(self.jobs().map(|(_, job)| job.outcome));
            writeln!(out, "{size}{}{tally}.", if tally.is_empty() { "" } else { ": " })?;
        }
        let probes = self.entries.iter().filter(|entry| entry.is_probe());
        if let number @ 1.. = probes.clone().count() {
            let outcome = |entry: &Entry| {
                words::overall(entry.jobs.iter().map(|job| job.outcome)).unwrap_or(Outcome::Ran)
            };
            let time = duration(probes.clone().map(|entry| entry.time).sum());
            let (size, tally) = (count(number, "probe"), words::tally(probes.map(outcome)));
            writeln!(
                out,
                "{size} of the compiler{}, in {time}: {tally}.",
                from.unwrap_or_default()
            )?;
        }
        Ok(())
    }

    fn bottleneck(&self) -> String {
        let wall = self.wall_time().max(Duration::from_micros(1));
        let work: f64 = self.records().map(|(_, job)| job.time.as_secs_f64()).sum();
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
        let names: Vec<_> = path.iter().map(|job| self.name((self.last, job))).collect();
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
        let steps_aside =
            |part: &Component| matches!(part, Component::CurDir | Component::ParentDir);
        let file: &Path = &PathBuf::from_iter(file.components().skip_while(steps_aside));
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
                write!(out, "{}: {}", self.name((entry, job)), words::outcome(job.outcome))?;
                if did_work(job) {
                    write!(out, " in {}", duration(job.time))?;
                }
                if let Some(reason) = &job.reason {
                    write!(out, ": {}", self.shortener.text(reason))?;
                }
                if let Some(reason) = &job.not_stored {
                    write!(out, "; not stored: {}", self.shortener.text(reason))?;
                }
                writeln!(out)?;
            }
            if let Some(reason) = entry.handed_over.as_ref().filter(|_| mentions(&entry.about)) {
                found = true;
                writeln!(out, "{}: handed over: {reason}", self.shortener.text(&entry.about))?;
            }
        }
        Ok(found)
    }

    /// Lists each reason once, the commonest first, with some of the names that it goes for.
    fn grouped(
        &self,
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
            let (reason, names) =
                (self.shortener.text(reason), names[..names.len() - more].join(", "));
            let gap = if reason.len() > LONG { "\n    " } else { ": " };
            writeln!(out, "  {reason}{gap}{names}{rest}")?;
        }
        Ok(())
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

/// The step before this one on the way from the same source.
fn earlier_step<'a>((entry, job): Placed<'a>) -> Option<&'a Noted> {
    let [before] = job.after[..] else { return None };
    entry.jobs.get(before).filter(|before| before.subject() == job.subject())
}

/// How a record shows that a shortcut was taken, or made ready.
fn work_spared<'a>((entry, job): Placed<'a>) -> Option<&'a str> {
    let is_cut_off =
        job.outcome == Outcome::Cached && earlier_step((entry, job)).is_some_and(did_work);
    match job.reasons() {
        _ if job.is_save() => {
            (did_work(job) && why_no_opening(job).is_none()).then_some("saved its opening")
        }
        (Some(reason), _) if let Some(edit) = reason.strip_prefix(INERT_EDIT) => Some(edit),
        (_, Some(Ok(()))) => Some("went on from a saved opening"),
        _ => is_cut_off.then_some("gave the same code as before, so its later steps were cached"),
    }
}

fn why_no_opening(job: &Noted) -> Option<&str> {
    match job.reasons() {
        (reason, _) if job.is_save() => words::why_not_saved(reason),
        (_, resumed) => resumed?.err(),
    }
}
