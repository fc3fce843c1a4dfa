//! Braid on a worker: runs one job under observation, and answers with a cache entry for it.
//!
//! The entry says by content which compiler, libraries and headers the job used there, and where it
//! found nothing. That is how the client can tell that its own compiler would have done the same.

use std::error::Error;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub(crate) use super::order::OPTION;
use super::order::{ANSWER, Answer, ORDER, Order};
use super::{LARGEST_BLOB, dispatch};
use crate::cache::relocate::transplant;
use crate::cache::{self, Cache, Context, Lookup};
use crate::process::Runner;
use crate::process::Scratch;

/// Carries out the order in `top`, the folder of the action's inputs.
pub(crate) fn serve(top: &Path) -> Result<(), Box<dyn Error>> {
    let order =
        fs::read(top.join(ORDER)).map_err(|error| format!("cannot read {ORDER}: {error}"))?;
    // A sandbox need not have a /tmp.
    let own = top.join(ORDER).with_file_name("");
    let _ = tempfile::env::override_temp_dir(&own);
    let answer = carry_out(postcard::from_bytes(&order)?, top, &own);
    let answer = answer.unwrap_or_else(|error| Answer::Unfit(error.to_string()));
    Ok(fs::write(top.join(ANSWER), postcard::to_stdvec(&answer)?)?)
}

fn carry_out(order: Order, top: &Path, own: &Path) -> Result<Answer, Box<dyn Error>> {
    let declined = |why: &str| Ok(Answer::Declined(why.to_owned()));
    let base = top.join(&order.base);
    let Some(moved) = transplant(&order.job, base.as_os_str().as_bytes()) else {
        return declined("it must run in its own folder, and the inputs are not at /");
    };
    let job = &moved.job;
    let (scratch, runner) = (Scratch::default(), Runner::new(false));
    if !runner.can_observe(&job.program) {
        return Err(format!("{} is missing or cannot be observed", job.program.display()).into());
    }
    for output in job.outputs.iter().filter(|output| !output.is_temp()) {
        // If this fails, so does the compiler.
        job.cwd.join(output.name()).parent().map(fs::create_dir_all);
    }
    let cx = &Context { scratch: &scratch, streams: order.streams, runner: &runner };
    let cache =
        Cache::new(cache::Options { dir: own.to_owned(), max_size: u64::MAX, observe: true });
    let Lookup::Miss(miss) = cache.lookup(job, cx) else { return declined("it ran before") };
    let finished = dispatch::observe(job, false, cx)?;
    if !finished.status.success() {
        return declined("it failed");
    }
    if let Err(why) = cache.store(job, &miss, &finished, cx) {
        return declined(&why.to_string());
    }
    let answer = cache.export(job, &miss, cx).and_then(|mut shipment| {
        shipment.roots = moved.roots;
        let blobs = cache.loader(&shipment, LARGEST_BLOB)()?;
        Some(Answer::Done(shipment.encode()?.into(), blobs.into_iter().map(Into::into).collect()))
    });
    answer.map_or_else(|| declined("it writes files that a server may not"), Ok)
}
