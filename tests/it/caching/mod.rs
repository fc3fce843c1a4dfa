//! The cache through the real binary, with observation and without.

mod counting;
mod damage;
mod hits;
mod linkers;
mod mid_build;
mod permissions;
mod random_edits;
mod rare_hits;
mod reasons;
mod size;
mod stale_libraries;
mod stale_outputs;
mod stale_sources;
mod stale_tools;

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::path::PathBuf;

use crate::support::{Run, Sandbox};

const CLANG: &[&str] = &["clang-19"];
const GCC: &[&str] = &["gcc-12"];
const BOTH: &[&str] = &["clang-19", "gcc-12"];

/// A project, a compiler and one of the cache's two modes. Commands call the compiler `$CC`.
struct Project {
    sandbox: Sandbox,
    cc: &'static str,
    observed: bool,
}

/// A run, and the files that it made. Those have been deleted again.
struct Build {
    run: Run,
    made: BTreeMap<PathBuf, (bool, Vec<u8>)>,
}

/// Which modes can cache a command.
#[derive(Clone, Copy, PartialEq)]
enum Hits {
    Always,
    IfObserved,
}

fn in_both_modes(compilers: &[&'static str], files: &[(&str, &str)], test: impl Fn(&mut Project)) {
    for cc in compilers {
        for observed in [true, false] {
            test(&mut Project::new(cc, observed, files));
        }
    }
}

fn observed(compilers: &[&'static str], files: &[(&str, &str)], test: impl Fn(&mut Project)) {
    compilers.iter().for_each(|cc| test(&mut Project::new(cc, true, files)));
}

impl Project {
    fn new(cc: &'static str, observed: bool, files: &[(&str, &str)]) -> Self {
        println!("with {cc}, observed: {observed}");
        let mut sandbox = Sandbox::new(files);
        sandbox.set("CC", cc);
        sandbox.set("BRAID_OBSERVE", if observed { "1" } else { "0" });
        Self { sandbox, cc, observed }
    }

    #[track_caller]
    fn run(&self, line: &str) {
        self.sh(line).assert_success();
    }

    fn tidied(&self, run: impl FnOnce() -> Run) -> Build {
        let before = self.sh("").files;
        let run = run();
        let mut made = run.files.clone();
        made.retain(|path, _| !before.contains_key(path));
        made.keys().for_each(|path| std::fs::remove_file(self.path("").join(path)).unwrap());
        Build { run, made }
    }

    /// Builds through Braid, and compares with the bare compiler, which must succeed.
    #[track_caller]
    fn build(&self, line: &str) -> Build {
        self.tidied(|| self.same(line))
    }

    /// The same for a command that must fail.
    #[track_caller]
    fn build_failure(&self, line: &str) -> Build {
        self.tidied(|| self.same_failure(line))
    }

    /// Builds, then proves that building again is a hit with the same result.
    #[track_caller]
    fn prime(&self, line: &str, hits: Hits) -> Build {
        let first = self.build(line);
        let second = self.tidied(|| self.braid(line));
        second.run.assert_same(&first.run);
        if self.observed || hits == Hits::Always {
            assert_eq!(second.run.count("ran"), 0, "{:#?}", first.run.report);
            second.run.assert_all("cached");
        }
        second
    }

    /// Proves a hit, makes a change, and checks that Braid's result changes as the compiler's does.
    #[track_caller]
    fn follows(&mut self, line: &str, hits: Hits, change: impl FnOnce(&mut Self)) -> Build {
        let before = self.prime(line, hits);
        change(self);
        let after = self.build(line);
        after.assert_unlike(&before);
        after
    }

    /// The store's files with this extension.
    fn stored(&self, extension: &str) -> Vec<PathBuf> {
        let all = walkdir::WalkDir::new(self.beside("cache")).into_iter();
        let paths = all.map(|entry| entry.unwrap().into_path());
        paths.filter(|path| path.extension().is_some_and(|found| found == extension)).collect()
    }
}

impl Build {
    /// Without this, a stale hit would pass too.
    #[track_caller]
    fn assert_unlike(&self, other: &Self) {
        let same = self.made == other.made && self.run.stderr == other.run.stderr;
        assert!(!same, "the change makes no difference to `{}`", self.run.command);
    }

    /// Why the first job that ran did so.
    #[track_caller]
    fn reason(&self) -> &str {
        let ran = self.run.report.jobs.iter().find(|job| job.outcome == "ran");
        ran.expect("a job ran").reason.as_deref().expect("a job that ran has a reason")
    }
}

impl Deref for Project {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl DerefMut for Project {
    fn deref_mut(&mut self) -> &mut Sandbox {
        &mut self.sandbox
    }
}
