//! Gets a job's result from an image.

use super::Resumed;
use super::candidate::Choice;
use crate::cache::{Cache, Footprint, Image, Source};
use crate::execute::{Executor, shortcut};
use crate::model::job::Job;
use crate::process::Finished;

/// Goes on from `image`, and gives the run with all that it rests on. It leaves only temporaries.
pub(super) fn attempt(
    (executor, cache): (&Executor, &Cache),
    job: &Job,
    choice: Choice,
    (image, source): (&Image, &Source),
) -> Result<(Resumed, Footprint), String> {
    let (cx, saved) = (&executor.launcher, (&image.file, &image.about.details[..]));
    let mut resumed = executor.openings.resume(job, (&source.text, choice.name), saved, cx)?;
    if !resumed.finished.spilled.is_empty() {
        return Err("it prints too much".into());
    }
    let footprint = cache.resumed_footprint(job, (image, source), &mut resumed.finished, cx);
    Ok((resumed, footprint.map_err(|why| why.to_string())?))
}

/// Does `job` from a trusted image, and puts its outputs in place. After an error, it has to run.
pub(in crate::execute) fn resume(
    executor: &Executor,
    job: &Job,
    choice: Choice,
) -> Result<(Finished, Footprint), String> {
    let (cx, cache) = (&executor.launcher, executor.cache.as_ref().expect("images are in a cache"));
    let source = Source::read(job).ok_or("the source is being written")?;
    let image = cache.image(choice.key, job, true, cx).and_then(Result::ok);
    let image = image.filter(|it| it.about.trials.is_none()).ok_or("a header has changed")?;
    let (resumed, footprint) = attempt((executor, cache), job, choice, (&image, &source))?;
    let installed = shortcut::install(job, &resumed.outputs, resumed.finished.status.success(), cx);
    resumed.discard(job, cx);
    installed?;
    Ok((Finished { warm: true, ..resumed.finished }, footprint))
}

impl Resumed {
    /// Removes its temporaries.
    pub(super) fn discard(&self, job: &Job, cx: &crate::process::Launcher) {
        self.outputs
            .iter()
            .for_each(|it| drop(cx.scratch.locate(job, it).map(std::fs::remove_file)));
    }
}
