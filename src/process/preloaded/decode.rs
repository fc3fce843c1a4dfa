//! Turns the records of a log into an [`Observation`], or says why they do not make one.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libc::{EACCES, EEXIST, ENOENT, ENOTDIR, EROFS, S_IFDIR, S_IFLNK, S_IFMT, S_IFREG};

use super::search::Searches;
use super::wire::{CALLS, Call, RecordHead, record_size};
use crate::process::{Access, Observation, Stamp, Unobserved, is_script};

/// Programs that read the whole environment without `getenv`. Trailing version numbers are ignored.
const INTERPRETERS: &str =
    "ash bash busybox dash fish gmake ksh make mksh node perl python ruby sh zsh";

/// The files that the kernel makes up and that hold no input of a job: sources of chance, what
/// describes the process itself, and what tools size their threads and heaps by. The cache knows
/// of `-march=native`. An entry that ends in a slash stands for all that is under it.
const NO_INPUT: &str = "/dev/null /dev/random /dev/urandom /dev/zero /proc/cpuinfo /proc/meminfo \
    /proc/self/cgroup /proc/self/exe /proc/self/fd /proc/self/maps /proc/self/stat /proc/self/statm \
    /proc/self/status /proc/sys/vm/ /sys/devices/system/ /sys/fs/cgroup/ /sys/kernel/mm/";

/// Whether the kernel makes the file up, so that no stamp pins its contents.
fn is_made_up(path: &OsStr) -> bool {
    let mut parts =
        path.as_bytes().split(|byte| *byte == b'/').filter(|p| !matches!(*p, b"" | b"."));
    path.as_bytes().starts_with(b"/")
        && match (parts.next(), parts.next()) {
            (Some(b"dev"), Some(second)) => second != b"shm",
            (Some(b"proc" | b"sys"), Some(_)) => true,
            _ => false,
        }
}

fn holds_no_input(path: &OsStr) -> bool {
    let covers = |known: &str| known.ends_with('/') && Path::new(path).starts_with(known);
    NO_INPUT.split(' ').any(|known| known == path || covers(known))
}

#[derive(Clone, Copy)]
struct Record<'a> {
    call: Call,
    error: i32,
    detail: u8,
    stamp: Stamp,
    path: &'a OsStr,
    second: &'a OsStr,
}

/// Takes the first record off `bytes`. They come from another process, and may be anything.
fn take<'a>(bytes: &mut &'a [u8]) -> Option<Record<'a>> {
    let (head, texts) = bytes.split_at_checked(size_of::<RecordHead>())?;
    let head: RecordHead = std::array::from_fn(|i| u64::from_ne_bytes(head.as_chunks().0[i]));
    let [call, error, detail, length, second, device, inode, size, modified, changed, mode] = head;
    let (path, texts) = texts.split_at_checked(length as usize)?;
    let second = texts.get(..second as usize)?;
    *bytes = bytes.get(record_size(path.len() + second.len())..)?;
    let (modified, changed, mode) = (modified as i64, changed as i64, mode as u32);
    Some(Record {
        call: *CALLS.iter().find(|known| **known as u64 == call)?,
        error: error as i32,
        detail: detail as u8,
        stamp: Stamp { device, inode, size, modified, changed, mode },
        path: OsStr::from_bytes(path),
        second: OsStr::from_bytes(second),
    })
}

/// Reads the log of a job that ran in `cwd`, and adds it to what was seen of the tool's `start`.
pub(super) fn observation(
    start: &Observation,
    mut log: &[u8],
    cwd: &Path,
) -> Result<Observation, Unobserved> {
    let seen = start.paths.iter().map(|(path, access)| (path.as_os_str(), access.clone()));
    let mut reader =
        Reader { observation: start.clone(), seen: seen.collect(), ..Reader::default() };
    let mut expressed = true;
    while !log.is_empty() {
        let record = take(&mut log).ok_or(Unobserved::Inexpressible)?;
        if reader.read(record).is_none() {
            let Record { call, path, error, .. } = record;
            tracing::debug!(?call, ?path, error, "cannot be replayed");
            expressed = false;
        }
    }
    let starts_script = |it: &Record| Path::new(it.path).is_file() && is_script(it.path.as_ref());
    if reader.script || reader.awaited.iter().any(starts_script) {
        Err(Unobserved::Script)
    } else if !reader.awaited.is_empty() {
        Err(Unobserved::HiddenChild)
    } else if expressed && let Some(tried) = reader.searches.accesses(cwd) {
        let is_new = |(path, access): &(PathBuf, Access)| {
            !reader.seen.contains(&(path.as_os_str(), access.clone()))
        };
        reader.observation.paths.extend(tried.into_iter().filter(is_new));
        Ok(reader.observation)
    } else {
        Err(Unobserved::Inexpressible)
    }
}

#[derive(Default)]
struct Reader<'a> {
    observation: Observation,
    seen: HashSet<(&'a OsStr, Access)>,
    /// Programs that were started and have not reported their arrival.
    awaited: Vec<Record<'a>>,
    searches: Searches<'a>,
    script: bool,
}

impl<'a> Reader<'a> {
    /// Gives `None` for a record that cannot be expressed.
    fn read(&mut self, record: Record<'a>) -> Option<()> {
        let Record { path, stamp, .. } = record;
        match record.call {
            Call::Unknown => return None,
            Call::Clock => {
                self.observation.clock_again = std::mem::replace(&mut self.observation.clock, true)
            }
            Call::Shell => self.script = true,
            Call::SearchFolder if is_made_up(path) => return None,
            Call::SearchFolder => self.searches.add_folder(path, record.second),
            Call::SearchCache => {
                self.searches.add_cached(path, (record.error == 0).then_some(stamp))
            }
            Call::SearchByName => self.searches.add_missing(path),
            Call::Variable => {
                if !self.observation.variables.iter().any(|name| name == path) {
                    self.observation.variables.push(path.to_owned());
                }
            }
            Call::Start => {
                self.awaited.push(record);
                return self.read_path(record);
            }
            Call::Arrive => {
                let same = |r: &Record| r.stamp.identity() == stamp.identity();
                if let Some(index) = self.awaited.iter().position(same) {
                    self.awaited.swap_remove(index);
                }
                let name = Path::new(path).file_name().and_then(OsStr::to_str).unwrap_or_default();
                let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
                self.script |= record.detail == 0 && INTERPRETERS.split(' ').any(|it| it == name);
                return self.read_path(record);
            }
            _ => return self.read_path(record),
        }
        Some(())
    }

    fn read_path(&mut self, record: Record<'a>) -> Option<()> {
        let Record { call, error, detail, stamp, path, second } = record;
        if path.is_empty() {
            return Some(());
        }
        if is_made_up(path) {
            return holds_no_input(path).then_some(());
        }
        let kind = stamp.mode & S_IFMT;
        let access = match (call, error) {
            (Call::Read, 0) if kind == S_IFREG => Access::Read(stamp),
            (Call::Read, 0) if kind == S_IFDIR => Access::Found(stamp),
            (Call::Load | Call::Start | Call::Arrive, 0) => Access::Loaded(stamp),
            (Call::List, 0) if kind == S_IFDIR => Access::Listed(stamp),
            (Call::Look | Call::List, 0) => Access::Found(stamp),
            (Call::LookAtLink, 0) if kind == S_IFLNK => Access::Link(Some(second.into())),
            (Call::LookAtLink, 0 | ENOENT | ENOTDIR) => {
                self.add(path, Access::Link(None));
                if error == 0 { Access::Found(stamp) } else { Access::Absent }
            }
            (Call::Resolve, 0) => Access::Resolved(second.into()),
            (Call::Permit, 0 | EACCES | EROFS) => {
                Access::Permitted { mode: detail, granted: error == 0 }
            }
            (Call::Write, 0) if kind == S_IFREG => Access::Written,
            (Call::Update, 0) if kind == S_IFREG => Access::Updated,
            (Call::Rename, 0) if self.seen.contains(&(path, Access::Written)) => Access::Removed,
            (Call::Rename, 0 | ENOENT) => Access::Renamed,
            (Call::MakeFolder, 0 | EEXIST | ENOENT) => Access::MadeFolder,
            (Call::Remove, 0 | ENOENT) => Access::Removed,
            (Call::Rename | Call::MakeFolder | Call::Remove, _) => return None,
            (_, ENOENT | ENOTDIR) => Access::Absent,
            (Call::Read, EACCES) => Access::Permitted { mode: libc::R_OK as u8, granted: false },
            (Call::Look | Call::LookAtLink, EACCES) => {
                Access::Permitted { mode: 0, granted: false }
            }
            _ => return None,
        };
        self.add(path, access);
        Some(())
    }

    fn add(&mut self, path: &'a OsStr, access: Access) {
        // Whether a file is there in the end depends on which of these came last.
        let ordered = matches!(access, Access::Written | Access::Removed);
        if self.seen.insert((path, access.clone())) || ordered {
            self.observation.paths.push((PathBuf::from(path), access));
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn record(call: u64, error: u64, mode: u32, path: &[u8]) -> Vec<u8> {
        let head: RecordHead = [call, error, 0, path.len() as u64, 0, 1, 2, 3, 4, 5, mode.into()];
        let mut bytes = [head.map(u64::to_ne_bytes).as_flattened(), path].concat();
        bytes.resize(record_size(path.len()), 0);
        bytes
    }

    fn decode(log: &[u8]) -> Result<Observation, Unobserved> {
        observation(&Observation::default(), log, Path::new("."))
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn a_cut_or_unfinished_record_is_never_passed_over(
            paths in prop::collection::hash_set("[a-z]{1,20}", 1..9),
            place: prop::sample::Index,
        ) {
            let read = |path: &String| record(Call::Read as u64, 0, S_IFREG, path.as_bytes());
            let mut records: Vec<_> = paths.iter().map(read).collect();
            let seen = decode(&records.concat()).unwrap().paths;
            prop_assert!(seen.iter().map(|(path, _)| path).eq(paths.iter().map(Path::new)));
            let chosen = place.get(&records);
            let cut = &chosen[..1 + place.index(chosen.len() - 1)];
            prop_assert_eq!(decode(cut).err(), Some(Unobserved::Inexpressible));
            place.get_mut(&mut records)[..8].fill(0);
            prop_assert_eq!(decode(&records.concat()).err(), Some(Unobserved::Inexpressible));
        }

        #[test]
        fn garbage_names_no_path_that_it_does_not_hold(
            records in prop::collection::vec((0..22_u64, 0..3_u64, any::<u32>(), "[a-z]{0,9}"), 1..4),
            damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 0..4),
        ) {
            let encode = |(call, error, mode, path): (_, _, _, String)| record(call, error, mode, path.as_bytes());
            let mut log: Vec<u8> = records.into_iter().flat_map(encode).collect();
            for (place, byte) in damage {
                *place.get_mut(&mut log) = byte;
            }
            // A search names the paths that the loader tried as well.
            prop_assume!([Call::SearchFolder, Call::SearchCache, Call::SearchByName].iter().all(|call| !log.contains(&(*call as u8))));
            for (path, _) in decode(&log).map(|seen| seen.paths).unwrap_or_default() {
                prop_assert!(bstr::ByteSlice::contains_str(&log[..], path.as_os_str().as_bytes()));
            }
        }
    }
}
