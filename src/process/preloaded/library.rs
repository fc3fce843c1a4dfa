//! The embedded library as a file in memory, and the programs that can load it.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata};
use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::LazyLock;

use bstr::ByteSlice;
use object::elf::FileHeader64;
use object::read::elf::{FileHeader, ProgramHeader};
use object::{NativeEndian, ReadCache, ReadRef};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Resource, getrlimit};

use super::log::Log;
use super::reaper::Reaper;
use super::wire::{LOG_SIZE, LOG_VARIABLE, SERVE_VARIABLE};
use crate::model::{Change, Environment};
use crate::process::descriptor_path;
use crate::process::protocol::LOADER;

pub const IMAGE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/preload.so"));
pub const INTERCEPTOR: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/intercept.so"));
const NAME: &str = "braid-preload";
const PRELOAD: &str = "LD_PRELOAD";

/// A file that is nowhere on disk, and the path by which Braid's children reach it.
pub fn shared_file(name: &str) -> io::Result<(File, String)> {
    // Growing a file past this limit would kill Braid with a signal.
    if getrlimit(Resource::Fsize).current.is_some_and(|limit| limit < LOG_SIZE as u64) {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let file = File::from(memfd_create(name, MemfdFlags::CLOEXEC)?);
    let path = descriptor_path(&file);
    Ok((file, path))
}

/// The same with these `contents`, if that path is seen to lead to it.
pub fn share(name: &str, contents: &[u8]) -> io::Result<(File, String)> {
    let (mut file, path) = shared_file(name)?;
    file.write_all(contents)?;
    // `/proc` may be missing, or belong to another namespace of process ids.
    let identity = |data: Metadata| (data.dev(), data.ino());
    if identity(Path::new(&path).metadata()?) != identity(file.metadata()?) {
        return Err(io::ErrorKind::NotFound.into());
    }
    Ok((file, path))
}

/// The path by which Braid's children reach the library.
pub fn path() -> Option<&'static str> {
    // Never closed: a process that outlives its job would load whatever took the number next.
    static SHARED: LazyLock<io::Result<(File, String)>> = LazyLock::new(|| share(NAME, IMAGE));
    SHARED.as_ref().ok().map(|(_, path)| &**path)
}

#[derive(Debug)]
pub(super) struct Library {
    path: &'static str,
    /// What its servers start with.
    pub env: Environment,
    /// The servers that have loaded it.
    pub reaper: Reaper,
}

impl Library {
    pub fn new(env: Environment) -> Option<Self> {
        Some(Self { path: path()?, env, reaper: Reaper::default() })
    }

    /// The variables that make a process and its children write to `log`, or without one, that
    /// keep the library out of its children. `env` has the changes that come before these.
    pub fn changes(&self, env: &[Change], log: Option<&Log>) -> [Change; 3] {
        let own = self.env.after(env, PRELOAD).map(OsStr::to_owned);
        // Coming last, the library sees the calls that the user's own libraries pass on.
        let preload = if log.is_none() {
            own
        } else {
            let own = own.unwrap_or_default();
            let others = own.as_bytes().split(|byte| b": ".contains(byte));
            let others = others.filter(|entry| !entry.is_empty() && !is_braids(entry));
            Some(OsString::from_vec(bstr::join(":", others.chain([self.path.as_bytes()]))))
        };
        [
            (PRELOAD.into(), preload),
            (LOG_VARIABLE.into(), log.map(|log| log.address().into())),
            (SERVE_VARIABLE.into(), None),
        ]
    }

    /// Whether some process of a job complained of the library: a loader of another architecture or
    /// of an older glibc, or AddressSanitizer, which wants to be loaded first.
    pub fn was_refused(&self, stderr: &[u8]) -> bool {
        stderr.contains_str(self.path) || stderr.contains_str("ASan runtime does not come first")
    }
}

/// Whether this is the library of a Braid that runs this one. Only one may take a tool over.
fn is_braids(entry: &[u8]) -> bool {
    let target = || Path::new(OsStr::from_bytes(entry)).read_link().unwrap_or_default();
    entry.starts_with(b"/proc/") && target().as_os_str().as_bytes().contains_str(NAME)
}

/// Whether `program` is for this machine, and is the loader of glibc or is started by it.
pub fn fits(program: &Path) -> bool {
    // The loader ignores the library in a program that changes its user or group.
    let is_plain = program.metadata().is_ok_and(|data| data.is_file() && data.mode() & 0o6000 == 0);
    let loader = interpreter(program).unwrap_or_else(|| program.as_os_str().as_bytes().to_vec());
    is_plain && loader.ends_with_str(LOADER)
}

/// Whether `path` is an ELF file of this machine's kind.
pub(super) fn is_native(path: &Path) -> bool {
    path.is_file() && File::open(path).is_ok_and(|file| header(&ReadCache::new(file)).is_some())
}

fn header<'a>(file: impl ReadRef<'a>) -> Option<&'a FileHeader64<NativeEndian>> {
    let ours = FileHeader64::<NativeEndian>::parse(IMAGE).ok()?;
    let header = FileHeader64::<NativeEndian>::parse(file).ok()?;
    (header.endian().is_ok() && header.e_machine == ours.e_machine).then_some(header)
}

/// The loader that an ELF file of this machine's kind names. Only the headers are read.
fn interpreter(program: &Path) -> Option<Vec<u8>> {
    let (file, endian) = (ReadCache::new(File::open(program).ok()?), NativeEndian::default());
    let segments = header(&file)?.program_headers(endian, &file).ok()?;
    segments.iter().find_map(|segment| Some(segment.interpreter(endian, &file).ok()??.to_vec()))
}
