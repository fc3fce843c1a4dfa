//! `--verify`: holds a result that came the quick way against that of the plain job.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use super::JobResult;
use crate::cache::Digest;
use crate::model::Times;
use crate::model::job::{File, Job};
use crate::model::paths::shown;
use crate::process::Launcher;

/// A digest of each part of a result, by the name that users know the part by.
type Snapshot = BTreeMap<String, Digest>;

/// The files that `result` left, each with its name.
fn files(job: &Job, result: &JobResult, cx: &Launcher) -> Vec<(String, PathBuf)> {
    let declared = job
        .outputs
        .iter()
        .filter_map(|it| Some((shown(it.name()), cx.scratch.locate(job, it).ok()?)));
    let side = result
        .footprint
        .iter()
        .flat_map(|it| it.side_outputs())
        .map(|it| (shown(it), job.cwd.join(it)));
    declared.chain(side).filter(|(_, path)| path.is_file()).collect()
}

fn snapshot(job: &Job, result: &JobResult, cx: &Launcher) -> Snapshot {
    let status = format!("{:?}", result.code()).into_bytes();
    let printed = [
        ("the status", &status),
        ("stdout", &result.printed.stdout),
        ("stderr", &result.printed.stderr),
    ];
    let files = files(job, result, cx).into_iter();
    let files = files.filter_map(|(name, path)| Some((name, Digest::of(&fs::read(path).ok()?))));
    files.chain(printed.map(|(name, bytes)| (name.to_owned(), Digest::of(bytes)))).collect()
}

/// Runs the `plain` job in place of the one that gave `claimed`, and gives its result.
pub(super) fn compare(
    job: &Job,
    claimed: JobResult,
    cx: &Launcher,
    plain: impl Fn() -> JobResult,
) -> JobResult {
    let replace = |earlier: &JobResult| {
        let before = snapshot(job, earlier, cx);
        files(job, earlier, cx).into_iter().for_each(|(_, path)| drop(fs::remove_file(path)));
        let result = plain();
        (before, snapshot(job, &result, cx), result)
    };
    let (quick, first, mut result) = replace(&claimed);
    // Such an output also names the temporaries, whose folder is another in each build.
    let is_repeatable = job.cache.times != Times::InOutput || !job.inputs.iter().any(File::is_temp);
    if quick != first && is_repeatable {
        // What differs between two plain runs is the tool's own doing.
        let second;
        (_, second, result) = replace(&result);
        let is_wrong = |name: &&String| {
            quick.get(*name) != first.get(*name) && first.get(*name) == second.get(*name)
        };
        let wrong = quick
            .keys()
            .chain(first.keys().filter(|name| !quick.contains_key(*name)))
            .filter(is_wrong);
        let wrong = wrong.map(String::as_str).collect::<Vec<_>>().join(", ");
        result.difference =
            (!wrong.is_empty()).then(|| format!("{wrong} differed from the plain job's"));
    }
    let verdict = result.difference.clone().unwrap_or_else(|| "verified".to_owned());
    result.reason =
        Some(claimed.reason.map_or_else(String::new, |reason| reason + "; ") + &verdict);
    let is_confirmed = result.difference.is_none()
        && result.code() == claimed.status.ok().and_then(|it| it.code());
    JobResult { outcome: if is_confirmed { claimed.outcome } else { result.outcome }, ..result }
}
