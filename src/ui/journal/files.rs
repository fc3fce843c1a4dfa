//! The journal on disk: its names, its framing and its bounds.

use std::cmp::Reverse;
use std::fs::{self, File, Metadata};
use std::io::{self, BufRead, BufReader, Seek, Write};
use std::path::{Path, PathBuf};

use super::Entry;
use crate::cache::open_in_place;
use crate::settings::Settings;

/// The number is the version of the format.
pub(super) const FOLDER: &str = "braid-journal-v1";
const CURRENT: &str = "journal";
const PREVIOUS: &str = "previous";
const MAX_FILES: usize = 1024;

/// The journals of all folders.
pub(in crate::ui) struct Journal {
    dir: PathBuf,
    /// The size in bytes that all files together are pruned to.
    budget: u64,
}

impl Journal {
    /// It lies in the cache folder, if there is one.
    pub fn new(settings: &Settings) -> Option<Self> {
        // It is private, so each user of a shared cache has one.
        let user =
            settings.cache_shared.then(|| format!("-{}", rustix::process::geteuid().as_raw()));
        let dir = settings.cache_dir.as_ref()?.join(FOLDER.to_owned() + &user.unwrap_or_default());
        Some(Self { dir, budget: (settings.cache_size / 16).clamp(1 << 20, 64 << 20) })
    }

    pub(super) fn append(&self, folder: &Path, entry: &Entry) -> io::Result<()> {
        // A frame holds no zero byte and stands between two, so a torn one harms no other.
        let mut frame = postcard::to_stdvec_cobs(entry).map_err(io::Error::other)?;
        frame.insert(0, 0);
        let name = blake3::hash(folder.as_os_str().as_encoded_bytes()).to_hex();
        let path = self.dir.join(&name[..32]).with_extension(CURRENT);
        let mut file = open_in_place(&path, File::options().append(true))?;
        file.write_all(&frame)?;

        // Of many processes that append at once, only one passes each mark.
        let end = file.stream_position()?;
        let start = end.saturating_sub(frame.len() as u64);
        let passed = |step: u64| start / step < end / step;
        if passed(self.budget / 16) {
            fs::rename(&path, path.with_extension(PREVIOUS))?;
        }
        if start == 0 || passed(self.budget / MAX_FILES as u64) {
            self.prune();
        }
        Ok(())
    }

    /// Removes the files that were written longest ago, but never the latest.
    fn prune(&self) {
        let mut files = self.files();
        files.sort_by_key(|(_, metadata)| Reverse(metadata.modified().ok()));
        let mut size = 0;
        for (rank, (path, metadata)) in files.iter().enumerate() {
            size += metadata.len();
            if rank >= MAX_FILES || rank > 0 && size > self.budget {
                let _ = fs::remove_file(path);
            }
        }
    }

    /// The entries of every file whose first entry is `wanted`. Damaged ones are passed over.
    pub(super) fn read(&self, wanted: impl Fn(&Entry) -> bool) -> Vec<Entry> {
        let files = self.files().into_iter().filter_map(|(path, _)| File::open(path).ok());
        let entries = |file| {
            let frames = BufReader::new(file).split(0).map_while(Result::ok);
            frames.filter_map(|mut frame| postcard::from_bytes_cobs(&mut frame).ok())
        };
        files.flat_map(|file| entries(file).take_while(&wanted)).collect()
    }

    /// How many bytes it holds.
    pub fn size(&self) -> u64 {
        self.files().iter().map(|(_, metadata)| metadata.len()).sum()
    }

    pub fn clear(&self) -> io::Result<()> {
        self.files().iter().try_for_each(|(path, _)| match fs::remove_file(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            result => result,
        })?;
        // A folder that holds anything else stays.
        let _ = fs::remove_dir(&self.dir);
        Ok(())
    }

    /// Only files with Braid's own kind of name, so that no other is ever removed.
    fn files(&self) -> Vec<(PathBuf, Metadata)> {
        let describe = |entry: fs::DirEntry| {
            let name = entry.file_name();
            let (stem, extension) = name.to_str()?.split_once('.')?;
            let hashed = stem.len() == 32 && stem.bytes().all(|byte| byte.is_ascii_hexdigit());
            let metadata = entry.metadata().ok().filter(Metadata::is_file)?;
            (hashed && [CURRENT, PREVIOUS].contains(&extension)).then(|| (entry.path(), metadata))
        };
        fs::read_dir(&self.dir).into_iter().flatten().flatten().filter_map(describe).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::outcome::BuildRecord;

    fn small_journal() -> (tempfile::TempDir, Journal) {
        let cache = tempfile::tempdir().unwrap();
        let journal = Journal { dir: cache.path().join(FOLDER), budget: 64 << 10 };
        (cache, journal)
    }

    fn note(journal: &Journal, folder: &str, slots: usize) {
        let build = BuildRecord { slots, ..Default::default() };
        journal.note((folder.as_ref(), None), "x".repeat(900), build.time, &build);
        assert_eq!(journal.last_build(folder.as_ref()).last().unwrap().slots, slots);
    }

    #[test]
    fn it_stays_within_its_budget_and_keeps_the_latest() {
        let (_cache, journal) = small_journal();
        (0..100).for_each(|number| note(&journal, "/one", number));
        assert!(journal.size() < journal.budget / 6);
        let (build, about) = (BuildRecord::default(), "x".repeat(2000));
        for number in 0..100 {
            journal.note(
                (format!("/many/{number}").as_ref(), None),
                about.clone(),
                build.time,
                &build,
            );
        }
        assert!((journal.budget / 2..=journal.budget).contains(&journal.size()));
    }

    #[test]
    fn a_torn_entry_harms_no_other() {
        let (_cache, journal) = small_journal();
        note(&journal, "/a", 1);
        note(&journal, "/a", 2);
        let (path, metadata) = journal.files().remove(0);
        File::options().write(true).open(path).unwrap().set_len(metadata.len() - 100).unwrap();
        note(&journal, "/a", 3);
        assert!(journal.read(|_| true).iter().map(|entry| entry.slots).eq([1, 3]));
    }
}
