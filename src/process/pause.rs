//! Braid's side of a paused tool: the substitute for its source, its image, and resuming that.

#[path = "../preload/image.rs"]
#[expect(dead_code, reason = "the library uses the rest")]
mod format;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use self::format::{Head, Kind, Region, Status, TABLE_SIZE, entry_size};
pub(crate) use self::format::{INNER_MARKER, OUTER_MARKER};
use super::descriptor_path;
use super::preloaded::{library_path, shared_file};
use crate::model::Change;
use crate::model::paths::{as_path, bytes_of};

fn change(name: &str, parts: &[&[u8]]) -> Change {
    (name.into(), Some(as_path(&bstr::join(":", parts)).into()))
}

/// All that an image is bound to besides files: this run of the kernel, the processor, and the
/// library that wrote it. `None` where no process can be paused.
pub(crate) fn host() -> Option<Vec<u8>> {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::__cpuid_count as cpuid;
        // Libc has chosen its functions by these. The rest of the first leaf tells cores apart.
        let (model, features, state) = (cpuid(1, 0), cpuid(7, 0), cpuid(13, 0));
        let processor = [model.eax, model.ecx, model.edx, features.ebx, features.ecx, state.ebx];
        let boot = std::fs::read("/proc/sys/kernel/random/boot_id").ok()?;
        let library = blake3::hash(Some(super::preloaded::LIBRARY).filter(|it| !it.is_empty())?);
        Some([processor.map(u32::to_le_bytes).as_flattened(), &boot, library.as_bytes()].concat())
    }
    #[cfg(not(target_arch = "x86_64"))]
    None
}

/// A file in memory that an observed tool reads in place of its source.
pub(crate) struct Substitute {
    _file: File,
    /// What gives it to the tool, for as long as this value lives.
    pub change: Change,
}

impl Substitute {
    /// `name` is the source as the tool opens it. Zeros follow `text` up to `size`.
    pub fn new(name: &Path, text: &[u8], size: usize) -> io::Result<Self> {
        let (mut file, path) = shared_file(format::SUBSTITUTE_NAME)?;
        file.write_all(text)?;
        file.set_len(size.max(text.len()) as u64)?;
        let change = change(format::SUBSTITUTE_VARIABLE, &[path.as_bytes(), bytes_of(name)]);
        Ok(Self { _file: file, change })
    }
}

/// What makes an observed tool write its image to `path` when it includes [`OUTER_MARKER`].
pub(crate) fn pause_into(path: &Path) -> Change {
    change(format::PAUSE_VARIABLE, &[bytes_of(path)])
}

/// Whether a tool that ended so has written its image, or else why not.
pub(crate) fn was_paused(status: ExitStatus) -> Result<(), &'static str> {
    match status.code().unwrap_or(0) {
        code if code == Status::Paused as i32 => Ok(()),
        code if code == Status::Unsaved as i32 => Err("the compiler's state cannot be written"),
        _ => Err("the compiler did not get through the headers"),
    }
}

/// Whether a process that ended so could not become the one in its image.
pub(crate) fn was_unrestored(status: ExitStatus) -> bool {
    status.code() == Some(Status::Unrestored as i32)
}

/// Bytes to put at an address of an image before it goes on.
pub(crate) type Patch = (u64, Vec<u8>);

/// The image of a paused tool.
pub(crate) struct ProcessImage<'a> {
    file: &'a File,
    regions: Vec<(Region, PathBuf)>,
    /// Where it has the text of its source.
    pub source: u64,
}

/// The preloaded library, run as an observed program that becomes the one in an image, for as long as this value lives.
pub(crate) struct Resumption {
    _patches: File,
    pub program: PathBuf,
    pub argument: OsString,
    pub change: Change,
}

fn words<const N: usize>(bytes: &[u8]) -> io::Result<[u64; N]> {
    let words = bytes.as_chunks().0.first_chunk::<N>().ok_or(io::ErrorKind::InvalidData)?;
    Ok(words.map(u64::from_ne_bytes))
}

impl<'a> ProcessImage<'a> {
    pub fn read(file: &'a File) -> io::Result<Self> {
        let mut table = vec![0; TABLE_SIZE];
        file.read_exact_at(&mut table, 0)?;
        let [count, .., source]: Head = words(&table)?;
        let mut rest = &table[size_of::<Head>()..];
        let next = |_| {
            let region: Region = words(rest)?;
            let length = (region[5] as usize).min(TABLE_SIZE);
            let entry = rest.split_off(..entry_size(length)).ok_or(io::ErrorKind::InvalidData)?;
            Ok((region, as_path(&entry[size_of::<Region>()..][..length]).to_owned()))
        };
        Ok(Self { file, regions: (0..count).map(next).collect::<io::Result<_>>()?, source })
    }

    /// The first address, the end and the offset of each region that the tool can have changed.
    fn writable(&self) -> impl Iterator<Item = [u64; 3]> {
        self.regions.iter().filter_map(|&([kind, start, end, protection, offset, ..], _)| {
            let is_saved = kind == Kind::Saved as u64 || kind == Kind::Stack as u64;
            (is_saved && protection & libc::PROT_WRITE as u64 != 0).then_some([start, end, offset])
        })
    }

    /// All of its writable memory, as regions after their addresses.
    pub fn memory(&self) -> io::Result<Vec<(u64, Vec<u8>)>> {
        let read = |[start, end, _]: [u64; 3]| Ok((start, self.bytes(start, end - start)?));
        self.writable().map(read).collect()
    }

    /// A part of its writable memory.
    pub fn bytes(&self, address: u64, length: u64) -> io::Result<Vec<u8>> {
        let holds = |&[start, end, _]: &[u64; 3]| start <= address && address + length <= end;
        let [start, _, offset] = self.writable().find(holds).ok_or(io::ErrorKind::InvalidData)?;
        let mut bytes = vec![0; length as usize];
        self.file.read_exact_at(&mut bytes, offset + address - start)?;
        Ok(bytes)
    }

    /// A copy with `patches`, which writes its standard output to `output` among the temporaries.
    pub fn resumption(&self, patches: &[Patch], output: &Path) -> io::Result<Resumption> {
        let mut encoded = Vec::new();
        for (address, bytes) in patches {
            let head: format::PatchHead = [*address, bytes.len() as u64];
            encoded.extend_from_slice(head.map(u64::to_ne_bytes).as_flattened());
            encoded.extend_from_slice(bytes);
            encoded.resize(encoded.len().next_multiple_of(8), 0);
        }
        let (mut file, patches) = shared_file("braid-patches")?;
        file.write_all(&encoded)?;
        // The descriptor, and not the name, is what has been checked.
        let image = descriptor_path(self.file);
        let paths = [image.as_bytes(), patches.as_bytes(), bytes_of(output)];
        let loader = self.regions.iter().find(|(_, path)| path.ends_with("ld-linux-x86-64.so.2"));
        let ((_, loader), library) =
            loader.zip(library_path()).ok_or(io::ErrorKind::Unsupported)?;
        Ok(Resumption {
            _patches: file,
            program: loader.clone(),
            argument: library.into(),
            change: change(format::RESUME_VARIABLE, &paths),
        })
    }
}
