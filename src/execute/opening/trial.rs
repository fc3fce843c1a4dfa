//! Saves an image, and trusts it only if going on from it gives what the plain job gave.

use std::fs::{self, File};

use super::candidate::Choice;
use super::resume::{attempt, note_refusal};
use crate::cache::{Cache, Declined, Digest, Fields, Image, Source};
use crate::execute::Executor;
use crate::model::job::{self, Job};
use crate::model::outcome::Printed;
use crate::process::Launcher;

/// All that a successful run of `job` left in `outputs` and printed.
pub(in crate::execute) fn evidence(
    job: &Job,
    outputs: &[job::File],
    printed: &Printed,
    cx: &Launcher,
) -> Option<Digest> {
    let mut fields = Fields::new("evidence");
    for output in outputs {
        fields.bytes(fs::read(cx.scratch.locate(job, output).ok()?).ok()?);
    }
    Some(fields.value(printed).digest())
}

/// An image that has been resumed once.
pub(in crate::execute) struct Trial {
    choice: Choice,
    /// Keeps other processes from doing the same.
    _claim: File,
    image: Image,
    source: Source,
    /// What came of it, if it succeeded, or why it was refused.
    result: Result<Option<Digest>, String>,
}

fn unfit(why: impl ToString) -> Declined {
    Declined::Unfit(why.to_string())
}

impl Trial {
    /// Resumes the image of an opening for `job`, after saving it if none is waiting for a trial.
    pub fn run(
        executor: &Executor,
        job: &Job,
        choice: Choice,
        least_headers: u64,
    ) -> Result<Self, Declined> {
        let (cx, cache) =
            (&executor.launcher, executor.cache.as_ref().expect("images are in a cache"));
        let claim =
            cache.claim_image(choice.key).ok_or(unfit("another command is saving its opening"))?;
        let source = Source::read(job).ok_or(unfit("the source is being written"))?;
        let image = match cache.image(choice.key, job, true, cx) {
            Some(found) => found?,
            None => save((executor, cache), job, (choice, least_headers), &source)?,
        };
        let result =
            attempt((executor, cache), job, choice, (&image, &source)).map(|(resumed, _)| {
                let left = evidence(job, &resumed.outputs, &resumed.finished.printed, cx);
                resumed.discard(job, cx);
                left.filter(|_| resumed.finished.status.success())
            });
        Ok(Self { choice, _claim: claim, image, source, result })
    }

    /// Compares with what the `plain` job left, if that succeeded, and stores the verdict.
    pub fn conclude(
        self,
        executor: &Executor,
        job: &Job,
        plain: Option<Digest>,
    ) -> Result<(), Declined> {
        let Self { choice, mut image, source, result, .. } = self;
        let cache = executor.cache.as_ref().expect("images are in a cache");
        let is_unchanged = Source::read(job).is_some_and(|it| it.stamp == source.stamp);
        let verdict = match result {
            _ if image.about.is_trusted => return Ok(()),
            _ if plain.is_none() || !is_unchanged => {
                Err(unfit("its first use could not be checked"))
            }
            Ok(resumed) if resumed == plain => Ok(()),
            Ok(_) => Err(Declined::Differed),
            Err(why) => {
                note_refusal(cache, choice, image, &why);
                return Err(unfit(why));
            }
        };
        (image.about.is_trusted, image.about.refusals) = (verdict.is_ok(), 0);
        let entry = if matches!(verdict, Err(Declined::Differed)) {
            Err(Declined::Differed)
        } else {
            Ok(image.about)
        };
        cache.describe_image(choice.key, entry).map_err(unfit)?;
        verdict
    }
}

fn save(
    (executor, cache): (&Executor, &Cache),
    job: &Job,
    (choice, least_headers): (Choice, u64),
    source: &Source,
) -> Result<Image, Declined> {
    let cx = &executor.launcher;
    let make = || {
        let saved = executor.openings.save(job, &source.text, choice.name, cx).map_err(unfit)?;
        let kept = match cache.image_footprint(&saved.job, &saved.finished, cx) {
            Ok(footprint) if footprint.text_size() < least_headers => Err(Declined::Small),
            Ok(it) => {
                cache.keep_image(choice.key, &saved.image, (it, saved.details)).map_err(unfit)
            }
            Err(why) => Err(unfit(why)),
        };
        let _ = fs::remove_file(&saved.image);
        kept
    };
    make().inspect_err(|why| {
        if cx.signal().is_none() {
            let _ = cache.describe_image(choice.key, Err(why.clone()));
        }
    })
}
