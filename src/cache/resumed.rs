//! What a result rests on if its tool went on from an image, and never opened the source itself.

use std::fs::File;
use std::time::Duration;

use rustix::fs::FileType;

use super::facts::{Contents, FileFact};
use super::files::{Moment, file_type, read_sized};
use super::times::date_copies;
use super::{Cache, Footprint, Image, NotStored};
use crate::model::job::Job;
use crate::model::paths::bytes_of;
use crate::process::{Access, Finished, Launcher, Stamp};

/// A job's source, as Braid has read it for the tool.
pub struct Source {
    pub text: Vec<u8>,
    pub stamp: Stamp,
}

impl Source {
    /// Reads it once any later write is sure to change its stamp.
    pub fn read(job: &Job) -> Option<Self> {
        const LARGEST: u64 = 16 << 20;
        let path = job.cwd.join(job.inputs.first()?.name());
        let stamp = Stamp::at(&path)?;
        (file_type(&stamp) == FileType::RegularFile && stamp.size <= LARGEST).then_some(())?;
        let mut waits = std::iter::repeat_n(Duration::from_micros(500), 40);
        while !Moment::now().pins(&stamp) {
            std::thread::sleep(waits.next()?);
        }
        let file = File::open(path).ok()?;
        let text = read_sized(&file, stamp.size).ok()?;
        (Stamp::of(&file.metadata().ok()?) == stamp).then_some(Self { text, stamp })
    }
}

impl Footprint {
    /// How many bytes of text the tool read.
    pub fn text_size(&self) -> u64 {
        let is_text =
            |file: &&FileFact| file.stamp.mode & 0o111 == 0 && file.contents != Contents::Code;
        self.facts.hashed().map(|(file, _)| file).filter(is_text).map(|file| file.stamp.size).sum()
    }
}

impl Cache {
    /// The facts of `image`, of the run that went on from it, and of its `source`. An error means that
    /// the run may differ from the plain job's, since a substitute stood for the source.
    pub fn resumed_footprint(
        &self,
        job: &Job,
        (image, source): (&Image, &Source),
        finished: &mut Finished,
        cx: &Launcher,
    ) -> Result<Footprint, NotStored> {
        let refuse = |why: &str| Err(NotStored::Refused(why.to_owned()));
        let name = job.inputs[0].name();
        let is_source = |it: &Stamp| it.identity() == source.stamp.identity();
        let observed = finished.observed.as_mut().map_err(|why| why.clone())?;
        let opens_source =
            |(_, access): &(_, Access)| matches!(access, Access::Read(it) if is_source(it));
        if observed.paths.iter().any(opens_source)
            || image.about.facts.files.iter().any(|it| is_source(&it.stamp))
        {
            return refuse("the source includes itself");
        }
        observed.paths.push((name.to_owned(), Access::Read(source.stamp)));
        let mut footprint = self.footprint(job, finished, cx)?;
        let is_dated = |file: &FileFact| file.dated && file.path == bytes_of(name);
        if footprint.facts.files.iter().any(is_dated) {
            return refuse("the source's time may be compared");
        }
        let own = std::mem::replace(&mut footprint.facts, image.about.facts.clone());
        footprint.facts.merge(&own);
        if job.cache.merges_copies {
            date_copies(&mut footprint.facts.files, &job.cwd);
        }
        Ok(footprint)
    }

    /// What the image that the run of `job` left rests on.
    pub fn image_footprint(
        &self,
        job: &Job,
        finished: &Finished,
        cx: &Launcher,
    ) -> Result<Footprint, NotStored> {
        let footprint = self.footprint(job, finished, cx)?;
        let compares_times = |file: &FileFact| {
            let path = job.cwd.join(crate::model::paths::as_path(&file.path));
            file.dated && self.files.compares_times(&path, &file.stamp)
        };
        match footprint.facts.files.iter().any(compares_times) {
            true => Err(NotStored::Refused("a header may compare files' times".to_owned())),
            false => Ok(footprint),
        }
    }
}
