//! Checks from Braid's reports that a run measured what its row says.

use serde::Deserialize;

#[derive(Deserialize)]
struct Report {
    handed_over: Option<String>,
    jobs: Vec<Job>,
}

#[derive(Debug, Deserialize)]
struct Job {
    outcome: String,
    reason: Option<String>,
    not_stored: Option<String>,
    #[serde(default)]
    resumed: bool,
}

/// What Braid must have done.
#[derive(Clone, Copy, Debug)]
pub enum Expect {
    /// Every job has this outcome.
    All(&'static str),
    /// Some job has this outcome.
    Some(&'static str),
    /// Some job went on from a saved opening.
    Resumed,
}

/// `stdout` has the report of each Braid process on a line, among ninja's own lines.
pub fn check(stdout: &[u8], expect: Expect, sources: usize) {
    let mut jobs = Vec::new();
    for line in stdout.split(|byte| *byte == b'\n').filter(|line| line.starts_with(b"{")) {
        let report: Report = serde_json::from_slice(line).unwrap();
        assert_eq!(report.handed_over, None, "Braid handed a command over");
        jobs.extend(report.jobs.into_iter().filter(|job| job.outcome != "skipped"));
    }
    assert!(jobs.len() >= sources.max(1), "Braid reported {} jobs for {sources} files", jobs.len());
    match expect {
        Expect::All(outcome) => {
            if let Some(Job { outcome: found, reason, not_stored, .. }) =
                jobs.iter().find(|job| job.outcome != outcome)
            {
                panic!(
                    "expected {expect:?}, found {found}: {reason:?}, not stored: {not_stored:?}"
                );
            }
        }
        Expect::Resumed => assert!(jobs.iter().any(|job| job.resumed), "no job was resumed"),
        Expect::Some(outcome) => {
            assert!(jobs.iter().any(|job| job.outcome == outcome), "no job is '{outcome}'");
        }
    }
}
