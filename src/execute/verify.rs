//! `--verify`: holds a result that came the quick way against that of the plain job.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use bstr::ByteSlice;

use super::{Executor, JobResult};
use crate::cache::{Digest, is_like_new};
use crate::model::job::Job;
use crate::model::outcome::Outcome;
use crate::model::paths::{bytes_of, shown};
use crate::process::Launcher;

/// A digest of each part of a result, by the name that users know the part by. There is none for a
/// file that names this build's temporaries, as a link map does.
type Snapshot = BTreeMap<String, Option<Digest>>;

/// The files that `result` left, each with its name.
fn files(job: &Job, result: &JobResult, cx: &Launcher) -> Vec<(String, PathBuf)> {
    // What becomes of the main output after a failure is up to the front end.
    let declared = job
        .outputs
        .iter()
        .skip(usize::from(result.outcome == Outcome::Failed))
        .filter_map(|it| Some((shown(it.name()), cx.scratch.locate(job, it).ok()?)));
    let side = result
        .footprint
        .iter()
        .flat_map(|it| it.side_outputs())
        .map(|it| (shown(it), job.cwd.join(it)));
    declared.chain(side).filter(|(_, path)| path.is_file()).collect()
}

fn snapshot(job: &Job, result: &JobResult, executor: &Executor) -> Snapshot {
    let cx = &executor.launcher;
    let status = format!("{:?}", result.code()).into_bytes();
    let printed = [
        ("the status", &status),
        ("stdout", &result.printed.stdout),
        ("stderr", &result.printed.stderr),
    ];
    let digest = |mut bytes: Vec<u8>| {
        executor.rules.time_of_making(job, &bytes).map(|time| bytes.drain(time));
        let is_of_this_build =
            cx.scratch.existing().is_some_and(|it| bytes.contains_str(bytes_of(it)));
        (!is_of_this_build).then(|| Digest::of(&bytes))
    };
    let files = files(job, result, cx).into_iter();
    let files = files.filter_map(|(name, path)| Some((name, digest(fs::read(path).ok()?))));
    files.chain(printed.map(|(name, bytes)| (name.to_owned(), Some(Digest::of(bytes))))).collect()
}

/// Keeps a file from passing for the plain job's. One whose mode, owner or links a tool would keep
/// by writing through it is only emptied.
fn clear(path: &Path, cx: &Launcher) -> io::Result<()> {
    if is_like_new(&path.symlink_metadata()?, &cx.invocation) {
        fs::remove_file(path)
    } else {
        fs::write(path, "")
    }
}

/// Runs the `plain` job in place of the one that gave `claimed`, and gives its result.
pub(super) fn compare(
    job: &Job,
    claimed: JobResult,
    executor: &Executor,
    plain: impl Fn() -> JobResult,
) -> JobResult {
    let cx = &executor.launcher;
    let replace = |earlier: &JobResult| {
        let mut before = snapshot(job, earlier, executor);
        for output in &job.outputs {
            let unkept = executor.cache.as_ref().and_then(|cache| cache.take_unkept(output));
            before.extend(unkept.map(|it| (shown(output.name()), Some(it.digest))));
        }
        files(job, earlier, cx).iter().for_each(|(_, path)| drop(clear(path, cx)));
        let result = plain();
        (before, snapshot(job, &result, executor), result)
    };
    let (quick, first, mut result) = replace(&claimed);
    let differs =
        |name: &&String| quick.get(*name) != first.get(*name) && first.get(*name) != Some(&None);
    let names = quick.keys().chain(first.keys().filter(|name| !quick.contains_key(*name)));
    let mut wrong: Vec<_> = names.filter(differs).map(String::as_str).collect();
    if !wrong.is_empty() {
        // What differs between two plain runs is the tool's own doing.
        let second;
        (_, second, result) = replace(&result);
        wrong.retain(|name| first.get(*name) == second.get(*name));
        let wrong = wrong.join(", ");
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
