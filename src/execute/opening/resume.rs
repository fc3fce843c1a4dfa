//! Gets a job's result from an image.

use super::Resumed;
use super::candidate::Choice;
use crate::cache::{Cache, Declined, Footprint, Image, Source};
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

/// Counts a use that cost a compile and gave nothing. An image that keeps doing so is given up.
pub(super) fn note_refusal(
    cache: &Cache,
    choice: Choice,
    Image { mut about, .. }: Image,
    why: &str,
) {
    const MOST_REFUSALS: u8 = 3;
    about.refusals += 1;
    let is_kept = about.refusals < MOST_REFUSALS;
    let _ = cache
        .describe_image(choice.key, is_kept.then_some(about).ok_or(Declined::Unfit(why.into())));
}

/// Does `job` from a trusted image, and puts its outputs in place. After an error, it has to run.
pub(in crate::execute) fn resume(
    executor: &Executor,
    job: &Job,
    choice: Choice,
) -> Result<(Finished, Footprint), String> {
    let (cx, cache) = (&executor.launcher, executor.cache.as_ref().expect("images are in a cache"));
    let source = Source::read(job).ok_or("the source is being written")?;
    let image =
        cache.image(choice.key, job, true, cx).transpose().map_err(|why| why.to_string())?;
    let Some(mut image) = image else {
        // A lookup does not see damage, and would go on choosing it.
        cache.remove_image(choice.key);
        return Err("a header or the image has changed".into());
    };
    image.about.is_trusted.then_some(()).ok_or("its image is being saved anew")?;
    let attempted = attempt((executor, cache), job, choice, (&image, &source));
    match &attempted {
        Err(why) => note_refusal(cache, choice, image, why),
        Ok(_) if std::mem::take(&mut image.about.refusals) > 0 => {
            drop(cache.describe_image(choice.key, Ok(image.about)))
        }
        Ok(_) => {}
    }
    let (resumed, footprint) = attempted?;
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
