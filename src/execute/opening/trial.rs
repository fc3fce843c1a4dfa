//! Saves an image, and trusts it only if going on from it gives what the plain job gave.

use std::fs::{self, File};

use super::candidate::Choice;
use super::resume::attempt;
use crate::cache::{Cache, Declined, Digest, Fields, Image, Source};
use crate::execute::Executor;
use crate::model::job::{self, Job};
use crate::model::outcome::Printed;
use crate::process::Launcher;

/// An image is given up once this many of its trials were refused.
const MOST_REFUSALS: u8 = 3;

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
        let Self { choice, image: Image { mut about, .. }, source, result, .. } = self;
        let cache = executor.cache.as_ref().expect("images are in a cache");
        let is_comparable =
            plain.is_some() && Source::read(job).is_some_and(|it| it.stamp == source.stamp);
        let (verdict, is_final) = match result {
            _ if about.trials.is_none() => return Ok(()),
            _ if !is_comparable => (Err(unfit("its first use could not be checked")), false),
            Ok(resumed) if resumed == plain => (Ok(()), false),
            Ok(_) => (Err(Declined::Differed), true),
            Err(why) => {
                about.trials = about.trials.map(|refusals| refusals + 1);
                (Err(unfit(why)), about.trials >= Some(MOST_REFUSALS))
            }
        };
        about.trials = about.trials.filter(|_| verdict.is_err());
        let entry = verdict.clone().err().filter(|_| is_final).map_or(Ok(about), Err);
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
