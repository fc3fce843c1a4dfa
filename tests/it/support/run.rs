//! What one command left behind, and how two such results are compared.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::LazyLock;

use bstr::ByteSlice;
use regex::bytes::Regex;
use serde::Deserialize;

/// The JSON of `--report`.
#[derive(Debug, Default, Deserialize)]
pub struct Report {
    pub handed_over: Option<String>,
    pub jobs: Vec<ReportedJob>,
    /// The jobs that saved an opening, which are taken out of the others.
    #[serde(skip)]
    pub saves: Vec<ReportedJob>,
}

impl Report {
    pub fn read(json: &[u8]) -> Self {
        let all: Self = serde_json::from_slice(json).unwrap();
        let (saves, jobs) = all.jobs.into_iter().partition(|job| job.action == "save");
        Self { jobs, saves, ..all }
    }
}

#[derive(Debug, Deserialize)]
pub struct ReportedJob {
    pub action: String,
    pub triple: String,
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    pub outcome: String,
    pub reason: Option<String>,
    pub not_stored: Option<String>,
    #[serde(default)]
    pub resumed: bool,
    pub not_resumed: Option<String>,
}

#[derive(Debug)]
pub struct Run {
    pub command: String,
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// Every file of the project: whether it is executable, and its contents.
    pub files: BTreeMap<PathBuf, (bool, Vec<u8>)>,
    /// Empty unless Braid ran.
    pub report: Report,
}

/// Hides the names of temporaries, which differ from run to run of the compiler itself.
fn without_temporaries(text: &[u8]) -> Vec<u8> {
    static TEMPORARY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"/[^\s:"'(]*/temporaries/[^\s:"')]*"#).unwrap());
    TEMPORARY.replace_all(text, &b"TEMP"[..]).into_owned()
}

impl Run {
    /// Checks status, streams and the names of the files, but not the files' contents.
    #[track_caller]
    pub fn assert_like(&self, oracle: &Run) -> &Self {
        let command = &self.command;
        let streams =
            [("stderr", &self.stderr, &oracle.stderr), ("stdout", &self.stdout, &oracle.stdout)];
        for (name, ours, theirs) in streams {
            let (ours, theirs) = (without_temporaries(ours), without_temporaries(theirs));
            assert_eq!(ours.as_bstr(), theirs.as_bstr(), "{name} of `{command}`");
        }
        assert_eq!(self.status, oracle.status, "status of `{command}`");
        let names = |run: &Run| run.files.keys().cloned().collect::<Vec<_>>();
        assert_eq!(names(self), names(oracle), "files after `{command}`");
        self
    }

    /// Checks status, streams and every file, byte for byte.
    #[track_caller]
    pub fn assert_same(&self, oracle: &Run) -> &Self {
        self.assert_like(oracle);
        for (path, ours) in &self.files {
            assert!(*ours == oracle.files[path], "{path:?} differs after `{}`", self.command);
        }
        self
    }

    /// Checks that Braid took the command apart, since handing over passes any comparison.
    #[track_caller]
    pub fn assert_own(&self) -> &Self {
        assert_eq!(self.report.handed_over, None, "`{}` was handed over", self.command);
        assert!(!self.report.jobs.is_empty(), "`{}` had no jobs: {}", self.command, self.errors());
        self
    }

    /// Checks that every job ended in `outcome`.
    #[track_caller]
    pub fn assert_all(&self, outcome: &str) -> &Self {
        self.assert_own();
        let jobs = &self.report.jobs;
        assert_eq!(self.count(outcome), jobs.len(), "`{}`: {jobs:#?}", self.command);
        self
    }

    #[track_caller]
    pub fn assert_success(&self) -> &Self {
        assert!(self.status.success(), "`{}`: {}\n{}", self.command, self.output(), self.errors());
        self
    }

    /// Checks that the command failed, and not for want of the program.
    #[track_caller]
    pub fn assert_failure(&self) -> &Self {
        let (command, status) = (&self.command, self.status);
        assert!(
            !matches!(status.code(), Some(0 | 127)),
            "`{command}`: {status}\n{}",
            self.errors()
        );
        self
    }

    /// How many jobs ended in `outcome`.
    pub fn count(&self, outcome: &str) -> usize {
        self.report.jobs.iter().filter(|job| job.outcome == outcome).count()
    }

    /// How many jobs went on from a saved opening.
    pub fn resumed(&self) -> usize {
        self.report.jobs.iter().filter(|job| job.resumed).count()
    }

    /// The contents of one of the project's files.
    #[track_caller]
    pub fn file(&self, name: &str) -> &[u8] {
        &self.files.get(Path::new(name)).expect(name).1
    }

    pub fn output(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }

    pub fn errors(&self) -> String {
        String::from_utf8_lossy(&self.stderr).into_owned()
    }
}
