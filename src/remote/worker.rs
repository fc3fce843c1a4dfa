//! Braid on a worker: runs one job under observation, and answers with a cache entry for it.
//!
//! The entry says by content which compiler, libraries and headers the job used there, and where it
//! found nothing. That is how the client can tell that its own compiler would have done the same.

use std::error::Error;
use std::fs;
use std::path::Path;

use bstr::BString;

use super::LARGEST_BLOB;
pub(crate) use super::protocol::OPTION;
use super::protocol::{ANSWER, Answer, REQUEST, Request};
use crate::cache::{self, Cache, ToolRules};
use crate::model::Invocation;
use crate::model::job::Job;
use crate::model::paths::{Relocation, bytes_of};
use crate::process::{Launcher, Start};

/// `job` with every root under `base`, and those roots. `None` if it can only run in its own folder.
pub(super) fn transplant(
    job: &Job,
    base: &[u8],
    rules: &dyn ToolRules,
) -> Option<(Job, Vec<BString>)> {
    let (from, base) = (rules.roots(job), base.strip_suffix(b"/").unwrap_or(base));
    let roots: Vec<BString> = from.iter().map(|root| [base, root].concat().into()).collect();
    let moved = rules.moved(job, &Relocation::new(&from, &roots));
    (base.is_empty() || moved.cwd != job.cwd).then_some((moved, roots))
}

/// Carries out the request in `top`, the folder of the action's inputs.
pub(crate) fn serve(
    top: &Path,
    invocation: Invocation,
    rules: &'static dyn ToolRules,
) -> Result<(), Box<dyn Error>> {
    let request =
        fs::read(top.join(REQUEST)).map_err(|error| format!("cannot read {REQUEST}: {error}"))?;
    // A sandbox need not have a /tmp.
    let own = top.join(REQUEST).with_file_name("");
    let request: Request = postcard::from_bytes(&request)?;
    let cx = Launcher::new(
        Invocation { streams: request.streams, temp_dir: own.clone(), ..invocation },
        false,
        None,
    );
    let options = cache::Options {
        dir: own,
        max_size: u64::MAX,
        observe: true,
        writers: cache::Writers::User,
        defer: false,
        keeps_bulky: true,
        backdates: false,
        rules,
        edits: None,
    };
    let answer = carry_out(&request, top, &Cache::new(options), &cx);
    let answer = answer.unwrap_or_else(|error| Answer::Unfit(error.to_string()));
    Ok(fs::write(top.join(ANSWER), postcard::to_stdvec(&answer)?)?)
}

fn carry_out(
    request: &Request,
    top: &Path,
    cache: &Cache,
    cx: &Launcher,
) -> Result<Answer, Box<dyn Error>> {
    let declined = |why: &str| Ok(Answer::Declined(why.to_owned()));
    let base = top.join(&request.base);
    let Some((job, roots)) = &transplant(&request.job, bytes_of(&base), cache.options.rules) else {
        return declined("it must run in its own folder, and the inputs are not at /");
    };
    if !cx.runner.can_observe(&job.program) {
        return Err(format!("{} is missing or cannot be observed", job.program.display()).into());
    }
    for output in job.named_outputs() {
        // If this fails, so does the compiler.
        job.cwd.join(output).parent().map(fs::create_dir_all);
    }
    let Err(miss) = cache.lookup(job, cx) else { return declined("it ran before") };
    let finished = cx.run(job, Start { observe: true, ..Start::default() })?;
    if !finished.status.success() {
        return declined("it failed");
    }
    if let Err(why) = cache.store(job, &miss, (&finished, None), cx) {
        return declined(&why.to_string());
    }
    let answer = cache.export(job, &miss, cx).and_then(|mut entry| {
        entry.roots.clone_from(roots);
        let blobs = cache.loader(&entry, LARGEST_BLOB)()?;
        Some(Answer::Done(entry.encode()?.into(), blobs.into_iter().map(Into::into).collect()))
    });
    answer.map_or_else(|| declined("it writes files that a server may not"), Ok)
}
