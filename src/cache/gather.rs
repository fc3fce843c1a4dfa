//! Turns what a tool was seen to do into the facts that it relied on and the paths that it wrote.

use std::path::{Path, PathBuf};
use std::time::Duration;

use bstr::{BString, ByteSlice};
use foldhash::{HashMap, HashSet};
use rustix::fs::FileType;

use super::NotStored;
use super::facts::{Answer, Contents, Facts, FileFact, group_absent, relevant_variables};
use super::files::{Files, LARGE, Moment, file_type};
use super::times::date_copies;
use super::view::View;
use crate::model::job::Job;
use crate::model::paths::{as_path, bytes_of, into_bytes, shown};
use crate::model::{Caching, Environment, Times};
use crate::process::{Access, Launcher, Observation, Stamp, Unobserved};

/// A path that a job changed, other than its declared files and its temporaries.
pub(super) struct Touched<'a> {
    pub path: &'a Path,
    /// Whether the job's first change to it was to remove it.
    pub removed_first: bool,
}

/// How far a tool went with a path, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Depth {
    Found,
    Loaded,
    Read,
}

struct Seen<'a> {
    path: &'a Path,
    stamp: Stamp,
    depth: Depth,
    /// Whether the tool asked for its status by name.
    statted: bool,
}

/// The accesses that can have shaped the result.
#[derive(Default)]
pub(super) struct Accesses<'a> {
    seen: Vec<Seen<'a>>,
    absent: Vec<&'a [u8]>,
    answers: Vec<(BString, Answer)>,
    pub touched: Vec<Touched<'a>>,
}

fn is_change(access: &Access) -> bool {
    matches!(access, Access::Written | Access::Updated | Access::MadeFolder | Access::Removed)
}

impl<'a> Accesses<'a> {
    pub fn sort(job: &'a Job, observed: &'a Observation, cx: &Launcher) -> Result<Self, NotStored> {
        // That would make an input of a file that was never read.
        if observed.paths.iter().any(|(_, access)| *access == Access::Renamed) {
            return Err(Unobserved::Inexpressible.into());
        }
        let scratch = cx.scratch.existing();
        let outputs = job.outputs.iter().map(|output| cx.scratch.locate(job, output));
        let outputs = outputs.collect::<Result<Vec<_>, _>>()?;
        let mut first_change = HashMap::<PathBuf, usize>::default();
        for (at, (path, _)) in observed.paths.iter().enumerate().filter(|(_, a)| is_change(&a.1)) {
            first_change.entry(job.cwd.join(path)).or_insert(at);
        }
        // Spares nearly every path a slow comparison by components.
        let own_names: HashSet<_> =
            first_change.keys().chain(&outputs).map(|p| p.file_name()).collect();

        // A tool that calls the kernel itself seems to read nothing, not even its input.
        if let Some(input) = job.inputs.first() {
            let name = input.name().file_name();
            if !observed.paths.iter().any(|(path, _)| path.file_name() == name) {
                return Err(Unobserved::Unavailable.into());
            }
        }

        let mut sorted = Self::default();
        let mut places = HashMap::default();
        for (at, (path, access)) in observed.paths.iter().enumerate() {
            if scratch.is_some_and(|scratch| bytes_of(path).starts_with(bytes_of(scratch))) {
                continue;
            }
            if own_names.contains(&path.file_name()) {
                let full = job.cwd.join(path);
                let declared = outputs.contains(&full);
                if let Some(&first) = first_change.get(&full) {
                    // A tool may open its old output only to delete it in the background.
                    let discards = observed.paths[first].1 == Access::Removed
                        && observed.paths[at.min(first)..first]
                            .iter()
                            .all(|(other, _)| other == path);
                    let reads = matches!(access, Access::Read(_) | Access::Updated);
                    if reads && at <= first && !discards {
                        return Err(NotStored::InPlace(shown(path)));
                    }
                    if at == first && !(declared && *access != Access::MadeFolder) {
                        sorted
                            .touched
                            .push(Touched { path, removed_first: *access == Access::Removed });
                    }
                    continue;
                } else if declared {
                    continue;
                }
            }
            sorted.add(path, access, &mut places)?;
        }
        // The path that started the tool may be a link that is later pointed elsewhere.
        let program = Stamp::at(&job.cwd.join(&job.program));
        let program = program.ok_or_else(|| NotStored::Changed(shown(&job.program)))?;
        sorted.add(&job.program, &Access::Loaded(program), &mut places)?;
        if job.cache.caching == Caching::Answer {
            let real = job.cwd.join(&job.program).canonicalize()?;
            sorted.add(&job.program, &Access::Resolved(real), &mut places)?;
        }

        Ok(sorted)
    }

    fn add(
        &mut self,
        path: &'a Path,
        access: &Access,
        places: &mut HashMap<&'a [u8], usize>,
    ) -> Result<(), NotStored> {
        let mut answer = |answer| {
            self.answers.push((bytes_of(path).into(), answer));
            Ok(())
        };
        let (stamp, depth) = match access {
            &Access::Permitted { mode, granted } => {
                return answer(Answer::Permitted { mode, granted });
            }
            Access::Link(target) => return answer(Answer::Link(target.clone().map(into_bytes))),
            Access::Resolved(real) => return answer(Answer::Resolved(into_bytes(real.clone()))),
            Access::Absent => {
                self.absent.push(bytes_of(path));
                return Ok(());
            }
            Access::Read(stamp) if file_type(stamp) == FileType::Directory => {
                (*stamp, Depth::Found)
            }
            Access::Read(stamp) | Access::Listed(stamp) => (*stamp, Depth::Read),
            Access::Loaded(stamp) => (*stamp, Depth::Loaded),
            Access::Found(stamp) => (*stamp, Depth::Found),
            Access::Written | Access::Updated | Access::MadeFolder => return Ok(()),
            Access::Removed | Access::Renamed => return Ok(()),
        };
        let place = *places.entry(bytes_of(path)).or_insert(self.seen.len());
        if place == self.seen.len() {
            self.seen.push(Seen { path, stamp, depth, statted: false });
        }
        let seen = &mut self.seen[place];
        if seen.stamp != stamp && file_type(&stamp) != FileType::Directory {
            return Err(NotStored::Changed(shown(path)));
        }
        if depth > seen.depth {
            (seen.stamp, seen.depth) = (stamp, depth);
        }
        seen.statted |= matches!(access, Access::Found(_));
        Ok(())
    }

    /// Hashes what was read, provided that it is still what the tool saw. The job took `time`.
    pub fn facts(
        &self,
        job: &Job,
        observed: &Observation,
        files: &Files,
        env: &Environment,
        time: Duration,
    ) -> Result<Facts, NotStored> {
        let (now, mut view) = (Moment::now(), files.fresh_view(&job.cwd));
        let code = self.seen.iter().filter(|seen| seen.is_toolchain());
        let code = code.map(|seen| (job.cwd.join(seen.path), seen.stamp));
        let hash_code =
            job.cache.caching != Caching::Answer && files.credit(&code.collect::<Vec<_>>(), time);

        let heeds_queries = matches!(job.cache.times, Times::Queried { .. })
            && !files.rules.ignores_queried_times(job);
        let mut facts = Facts { answers: self.answers.clone(), ..Facts::default() };
        for seen in &self.seen {
            let contents = match seen.depth {
                Depth::Found => Contents::Unread,
                Depth::Loaded if seen.is_toolchain() && !hash_code => Contents::Code,
                _ => seen.hash(&mut view, now)?,
            };
            let dated = seen.is_data()
                && match &job.cache.times {
                    Times::All => true,
                    Times::AllBut(others) => others.iter().all(|it| it != seen.path),
                    Times::Queried { except } => {
                        heeds_queries
                            && seen.statted
                            && except.as_ref().is_none_or(|it| it != seen.path)
                    }
                    Times::InOutput | Times::None => false,
                };
            let path = bytes_of(seen.path).into();
            facts.files.push(FileFact { path, stamp: seen.stamp, contents, dated });
        }
        let compares_times = |seen: &Seen| {
            seen.depth == Depth::Read && files.compares_times(&job.cwd.join(seen.path), &seen.stamp)
        };
        if job.cache.reads_source && self.seen.iter().filter(|it| it.is_data()).any(compares_times)
        {
            facts
                .files
                .iter_mut()
                .zip(&self.seen)
                .for_each(|(it, seen)| it.dated |= seen.is_data());
        }
        if job.cache.merges_copies {
            date_copies(&mut facts.files, &job.cwd);
        }
        facts.absent = group_absent(&self.absent, &mut view, now)
            .map_err(|path| NotStored::Changed(shown(as_path(&path))))?;
        facts.add_variables(job, env, relevant_variables(&observed.variables));
        Ok(facts)
    }

    /// The files that the tool read, its own code aside.
    pub fn read(&self) -> impl Iterator<Item = &Path> {
        self.seen.iter().filter(|seen| seen.depth == Depth::Read).map(|seen| seen.path)
    }
}

impl Seen<'_> {
    fn is_data(&self) -> bool {
        self.depth != Depth::Loaded && file_type(&self.stamp) == FileType::RegularFile
    }

    /// Whether it is installed code, as opposed to a project's own small plugin.
    fn is_toolchain(&self) -> bool {
        let installed =
            ["/usr/", "/lib"].iter().any(|top| bytes_of(self.path).starts_with_str(top));
        self.depth == Depth::Loaded && (installed || self.stamp.size >= LARGE)
    }

    fn hash(&self, view: &mut View, now: Moment) -> Result<Contents, NotStored> {
        if !matches!(file_type(&self.stamp), FileType::RegularFile | FileType::Directory) {
            return Err(NotStored::Unreadable(shown(self.path)));
        }
        let path = bytes_of(self.path);
        let unchanged = view.stamp(path) == Some(self.stamp);
        let digest =
            unchanged.then(|| view.digest(path, &self.stamp, self.is_toolchain())).flatten();
        let digest = digest.ok_or_else(|| NotStored::Changed(shown(self.path)))?;
        Ok(Contents::Hashed { digest, pinned: now.pins(&self.stamp) })
    }
}
