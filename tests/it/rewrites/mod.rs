//! Inert edits, early cutoff and saved openings: the same results as the compiler's, from less work.

mod corpus;
mod cutoff;
mod exemplar;
mod flags;
mod inert;
mod moved;
mod paused;
mod precompiled;
mod shared_headers;

use crate::support::{Run, Sandbox, apple_flags};

/// The flags that choose x86-64, Arm and Apple targets.
fn targets() -> [String; 3] {
    ["--target=x86_64-linux-gnu".into(), "--target=aarch64-linux-gnu".into(), apple_flags()]
}

/// A project whose tiny sources are split, and have their openings saved, although that does not pay.
fn eager(files: &[(&str, &str)]) -> Sandbox {
    let mut sandbox = Sandbox::new(files);
    sandbox.set("BRAID_REWRITE", "always");
    sandbox.set("BRAID_WARM", "1");
    sandbox
}

/// Each job as `action:outcome`, in order.
fn outline(run: &Run) -> String {
    let jobs = run.report.jobs.iter().map(|job| format!("{}:{}", job.action, job.outcome));
    jobs.collect::<Vec<_>>().join(" ")
}

fn count(run: &Run, action: &str, outcome: &str) -> usize {
    run.report.jobs.iter().filter(|job| job.action == action && job.outcome == outcome).count()
}

fn gives_reason(run: &Run, text: &str) -> bool {
    run.report.jobs.iter().any(|job| job.reason.as_ref().is_some_and(|it| it.contains(text)))
}
