//! The few cases in which a file's modification time reaches a result, and so is a fact.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use foldhash::{HashMap, HashSet};

use super::facts::{Contents, FileFact};
use super::files::{SECOND, contents_digest};
use crate::model::paths::as_path;

/// Marks distinct files with equal texts, for a tool in `cwd` that tells those apart by their times.
pub(super) fn date_copies(files: &mut [FileFact], cwd: &Path) {
    const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
    let sizes: HashSet<_> = files.iter().map(|file| file.stamp.size + 3).collect();
    let unmarked = |file: &FileFact| {
        let path = sizes.contains(&file.stamp.size).then(|| cwd.join(as_path(&file.path)))?;
        let mut text = BufReader::new(std::fs::File::open(path).ok()?);
        text.fill_buf().ok()?.starts_with(BYTE_ORDER_MARK).then_some(())?;
        let mut bytes = Vec::new();
        text.read_to_end(&mut bytes).ok().map(|_| contents_digest(&bytes[3..]))
    };
    let mut first = HashMap::default();
    for index in 0..files.len() {
        let Contents::Hashed { digest, .. } = files[index].contents else { continue };
        let copy = *first.entry(unmarked(&files[index]).unwrap_or(digest)).or_insert(index);
        if files[copy].stamp.inode != files[index].stamp.inode && files[index].stamp.size > 0 {
            (files[copy].dated, files[index].dated) = (true, true);
        }
    }
}

/// Marks the inputs whose modification times `output` may hold.
pub(super) fn date_embedded(output: &Path, files: &mut [FileFact]) -> std::io::Result<()> {
    let seconds = |file: &FileFact| (file.stamp.modified / SECOND) as u32;
    let is_read = |file: &FileFact| matches!(file.contents, Contents::Hashed { .. });
    let mut unfound: HashSet<u32> =
        files.iter().filter(|file| is_read(file)).map(seconds).collect();
    let mut reader = BufReader::with_capacity(64 << 10, std::fs::File::open(output)?);
    let mut word = [0; 4];
    while reader.read_exact(&mut word).is_ok() {
        unfound.remove(&u32::from_le_bytes(word));
    }
    for file in files.iter_mut().filter(|file| is_read(file)) {
        file.dated |= !unfound.contains(&seconds(file));
    }
    Ok(())
}
