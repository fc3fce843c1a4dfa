//! The images from which tools go on after a source's opening, each with the facts that it rests on.
//!
//! An image is code, so it stays with one user on one machine: only the owner's own files in the
//! owner's own folder are read, and nothing in here is known to a server. Images have a share of the
//! cap to themselves.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::access::{Writers, open_in_place};
use super::check::check;
use super::digest::Digest;
use super::evict::Removed;
use super::facts::Facts;
use super::record::Record;
use super::store::{Store, Stored, touch};
use super::{Cache, Draft, Footprint};
use crate::model::job::Job;
use crate::process::{Launcher, Stamp};

/// Images get one part in this many of the cap.
pub(super) const SHARE: u64 = 5;
/// Most causes for declining an opening lie in headers, which change.
const RETRY_AFTER: Duration = Duration::from_secs(600);
/// What the folder of a user's images is called, before the user's number.
const FOLDER_PREFIX: &str = "images-";

/// An image whose facts hold.
pub struct Image {
    pub file: File,
    pub about: About,
}

/// What is kept beside an image.
#[derive(Serialize, Deserialize)]
pub struct About {
    stamp: Stamp,
    checksum: u128,
    pub(super) facts: Facts,
    /// What its tool's rules need to go on from it.
    pub details: bstr::BString,
    /// Whether a use has equalled the plain job.
    pub is_trusted: bool,
    /// How many of its latest uses in a row were refused.
    pub refusals: u8,
}

/// Why an opening has no image.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Declined {
    /// It takes too little time to be worth one. A longer one may be.
    Small,
    Unfit(String),
    /// A use of its image gave another result than the plain job.
    Differed,
}

impl std::fmt::Display for Declined {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Small => "its headers are too small to be worth it",
            Self::Unfit(why) => why,
            Self::Differed => "its first use differed from the plain compile",
        })
    }
}

#[derive(Serialize, Deserialize)]
enum ImageEntry {
    Kept(Box<About>),
    Declined(Declined),
}

fn is_private(file: &File, user: u32) -> bool {
    file.metadata().is_ok_and(|it| it.uid() == user && it.mode() & 0o022 == 0)
}

/// A cryptographic hash would take longer than many a compile from the image.
fn checksum(file: &File) -> io::Result<u128> {
    let (mut hasher, mut chunk, mut at) = (Xxh3::new(), vec![0; 64 << 10], 0);
    while let length @ 1.. = file.read_at(&mut chunk, at)? {
        hasher.update(&chunk[..length]);
        at += length as u64;
    }
    Ok(hasher.digest128())
}

/// Each process reads an image through once.
fn is_intact(file: &File, about: &About) -> bool {
    static INTACT: Mutex<Vec<Stamp>> = Mutex::new(Vec::new());
    let is_known = INTACT.lock().unwrap().contains(&about.stamp);
    let is_intact = is_known || checksum(file).is_ok_and(|sum| sum == about.checksum);
    INTACT.lock().unwrap().extend((is_intact && !is_known).then_some(about.stamp));
    is_intact
}

impl Store {
    pub(super) fn images(&self) -> PathBuf {
        self.root.join(format!("{FOLDER_PREFIX}{}", rustix::process::geteuid().as_raw()))
    }

    /// The files of this user's images.
    pub(super) fn list_images(&self) -> Vec<Stored> {
        let describe = |entry: fs::DirEntry| {
            Digest::from_hex(entry.path().file_stem()?.to_str()?)?;
            Stored::file(&entry, None)
        };
        fs::read_dir(self.images()).into_iter().flatten().flatten().filter_map(describe).collect()
    }

    /// Removes the images that were used least recently, until all take at most `goal` bytes.
    pub(super) fn evict_images(&self, goal: u64, removed: &mut Removed) -> io::Result<()> {
        // Touching an image would change its stamp.
        let used = |file: &Stored| {
            file.path.as_ref()?.with_extension("about").metadata().ok()?.modified().ok()
        };
        let mut files = self.list_images();
        files.sort_by_cached_key(|file| Reverse(used(file).unwrap_or(file.used)));
        let mut total = 0;
        for file in &files {
            // Even an empty lock is to go in the end.
            total += file.size.max(1) as u64;
            if total > goal {
                self.delete([file], removed)?;
            }
        }
        Ok(())
    }
}

impl Cache {
    /// In a shared cache, another user could have made a folder of that name.
    fn owns_images(&self) -> bool {
        let user = rustix::process::geteuid().as_raw();
        let folder = self.store.images().symlink_metadata();
        folder.is_ok_and(|it| it.is_dir() && it.uid() == user && it.mode() & 0o077 == 0)
    }

    /// Whether images can be made.
    pub fn keeps_images(&self) -> bool {
        self.options.writers != Writers::None
    }

    fn image_path(&self, key: Digest, ending: &str) -> PathBuf {
        self.store.images().join(format!("{key}.{ending}"))
    }

    /// The image under `key` if it applies to `job`, or why none is to be made. With `is_fresh`,
    /// which a use needs, every file is looked at now and the image is read through.
    pub fn image(
        &self,
        key: Digest,
        job: &Job,
        is_fresh: bool,
        cx: &Launcher,
    ) -> Option<Result<Image, Declined>> {
        let open = |ending| {
            File::open(self.image_path(key, ending))
                .ok()
                .filter(|it| is_private(it, cx.invocation.user))
        };
        let entry = open("about").filter(|_| self.owns_images())?;
        let mut about = match Record::all(key, &entry).next()?.decode()? {
            ImageEntry::Kept(about) => *about,
            ImageEntry::Declined(why) => {
                let age = entry.metadata().ok()?.modified().ok()?.elapsed().ok()?;
                return (age < RETRY_AFTER || matches!(why, Declined::Differed))
                    .then_some(Err(why));
            }
        };
        let file = open("image")
            .filter(|it| it.metadata().is_ok_and(|it| Stamp::of(&it) == about.stamp))?;
        // The tool tells files apart by their inodes, and one that is given up is soon another file's.
        let inodes =
            |facts: &Facts| Vec::from_iter(facts.files.iter().map(|it| it.stamp.identity()));
        let before = inodes(&about.facts);
        let mut view =
            if is_fresh { self.files.fresh_view(&job.cwd) } else { self.files.view(&job.cwd) };
        check(&mut about.facts, job, &cx.invocation.env, &mut view).ok()?;
        (inodes(&about.facts) == before && (!is_fresh || is_intact(&file, &about))).then_some(())?;
        if self.keeps_images() {
            let _ = touch(&entry);
        } else if !about.is_trusted {
            // What a trial found could not be noted.
            return None;
        }
        Some(Ok(Image { file, about }))
    }

    /// A lock that only one process at a time gets, for making the image under `key`.
    pub fn claim_image(&self, key: Digest) -> Option<File> {
        self.store.writers.make_folder(&self.store.root).ok()?;
        Writers::User.make_folder(&self.store.images()).ok().filter(|()| self.owns_images())?;
        open_in_place(&self.image_path(key, "lock"), &mut File::options())
            .ok()
            .filter(|lock| lock.try_lock().is_ok())
    }

    /// Moves the temporary at `made` into the store, as an image that is not trusted yet.
    pub fn keep_image(
        &self,
        key: Digest,
        made: &Path,
        (footprint, details): (Footprint, Vec<u8>),
    ) -> io::Result<Image> {
        let (path, room) = (self.image_path(key, "image"), self.options.max_size / SHARE);
        let size = made.metadata()?.len();
        let rest = room
            .checked_sub(size)
            .ok_or(io::Error::other("the cache is too small for its image"))?;
        self.store.evict_images(rest, &mut Removed::default())?;
        fs::set_permissions(made, std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
        if fs::rename(made, &path).is_err() {
            Draft::publish_copy(File::open(made)?, &path, 0o600)?;
            fs::remove_file(made)?;
        }
        let file = File::open(&path)?;
        let checksum = checksum(&file)?;
        let (stamp, facts) = (Stamp::of(&file.metadata()?), footprint.facts);
        Ok(Image {
            file,
            about: About {
                stamp,
                checksum,
                facts,
                details: details.into(),
                is_trusted: false,
                refusals: 0,
            },
        })
    }

    /// Notes what is now known of the image under `key`.
    pub fn describe_image(&self, key: Digest, about: Result<About, Declined>) -> io::Result<()> {
        self.store.writers.allow()?;
        if about.is_err() {
            self.remove_image(key);
        }
        let entry =
            about.map_or_else(ImageEntry::Declined, |about| ImageEntry::Kept(Box::new(about)));
        let record = Record::new(key, &entry).ok_or(io::ErrorKind::FileTooLarge)?;
        let path = self.image_path(key, "about");
        let mut draft = Draft::of(&path, 0o600)?;
        draft.file().write_all(record.as_bytes())?;
        draft.publish(&path)
    }

    pub fn remove_image(&self, key: Digest) {
        ["about", "image"]
            .into_iter()
            .filter(|_| self.keeps_images())
            .for_each(|it| drop(fs::remove_file(self.image_path(key, it))));
    }
}
