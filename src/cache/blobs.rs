//! Bytes that are stored under their digest, compressed unless that would hold up a build.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::thread;

use zstd::zstd_safe::{DCtx, get_frame_content_size};

use super::digest::Digest;
use super::files::read_sized;
use super::store::{Kind, Store};

/// Zstandard's level, and the quicker one for files from [`LARGE`] on.
pub(super) const LEVELS: [i32; 2] = [3, 1];
/// From this size on, a file is stored while it is hashed, though the store may prove to have it.
const LARGE: u64 = 8 << 20;

fn damaged<T>(_: T) -> io::Error {
    io::ErrorKind::InvalidData.into()
}

/// What a whole Zstandard `frame` holds, unless that is over `limit` bytes.
pub(super) fn decompress(frame: &[u8], dictionary: &[u8], limit: u64) -> io::Result<Vec<u8>> {
    // Setting one up takes longer than decompressing a record.
    thread_local!(static CONTEXT: RefCell<DCtx<'static>> = RefCell::default());
    let size = get_frame_content_size(frame).map_err(damaged)?.unwrap_or(limit);
    let mut plain = Vec::with_capacity(size.min(limit) as usize);
    CONTEXT
        .with_borrow_mut(|it| it.decompress_using_dict(&mut plain, frame, dictionary))
        .map_err(damaged)?;
    Ok(plain)
}

impl Store {
    /// Whether a blob is there, which counts as using it.
    pub(super) fn has_blob(&self, digest: Digest) -> bool {
        self.open((Kind::Compressed, digest)).is_ok()
            || self.open_file((Kind::Blob, digest)).is_ok()
    }

    pub(super) fn put_blob(&self, bytes: &[u8]) -> io::Result<Digest> {
        let digest = Digest::of(bytes);
        if !self.has_blob(digest) {
            self.writers.allow()?;
            self.put((Kind::Compressed, digest), &zstd::bulk::compress(bytes, LEVELS[0])?)?;
        }
        Ok(digest)
    }

    /// Stores the open `file` at `path`. If it `is_awaited`, a large one is only copied.
    pub(super) fn put_file(
        &self,
        (path, file): (&Path, &File),
        size: u64,
        is_awaited: bool,
    ) -> io::Result<Digest> {
        if size < LARGE {
            return self.put_blob(&read_sized(file, size)?);
        }
        let kind = if is_awaited { Kind::Blob } else { Kind::Compressed };
        let copy = || {
            let (mut from, mut partial) = (File::open(path)?, self.partial(Digest::default())?);
            match kind {
                Kind::Blob => _ = io::copy(&mut from, partial.as_file_mut())?,
                _ => zstd::stream::copy_encode(from, partial.as_file_mut(), LEVELS[1])?,
            }
            Ok::<_, io::Error>(partial)
        };
        thread::scope(|scope| {
            let begun = thread::Builder::new().spawn_scoped(scope, copy).ok();
            let digest = Digest::of_stream(file, size)?;
            if !self.has_blob(digest) {
                let copied = begun.and_then(|thread| thread.join().ok());
                self.keep(copied.unwrap_or_else(copy)?, (kind, digest))?;
            }
            Ok(digest)
        })
    }

    /// Removes a damaged blob, so that the next store writes it anew.
    fn discard(&self, digest: Digest) -> io::Error {
        [Kind::Compressed, Kind::Blob].into_iter().for_each(|kind| self.remove((kind, digest)));
        damaged(())
    }

    /// A blob's bytes, checked. There are at most `limit`.
    pub(super) fn load_blob(&self, digest: Digest, limit: u64) -> io::Result<Vec<u8>> {
        let mut stored = Vec::new();
        let read = match self.open((Kind::Compressed, digest)) {
            Ok(mut frame) => {
                frame.read_to_end(&mut stored).and_then(|_| decompress(&stored, &[], limit))
            }
            Err(_) => {
                let file = self.open_file((Kind::Blob, digest)).map_err(damaged)?;
                read_sized(&file, file.metadata()?.len().min(limit))
            }
        };
        read.ok().filter(|bytes| Digest::of(bytes) == digest).ok_or_else(|| self.discard(digest))
    }

    /// Fills the empty `file` with a blob, checked.
    pub(super) fn copy_blob(&self, digest: Digest, size: u64, file: &mut File) -> io::Result<()> {
        if size < LARGE {
            return file.write_all(&self.load_blob(digest, size)?);
        }
        let copied = match self.open_file((Kind::Blob, digest)) {
            // This shares blocks where the file system can.
            Ok(mut blob) => io::copy(&mut blob, file),
            Err(_) => {
                let frame = self.open((Kind::Compressed, digest)).map_err(damaged)?;
                io::copy(&mut zstd::Decoder::with_buffer(frame)?.take(size), file)
            }
        };
        let copied = match copied {
            // The system's complaints are about the copy, and the decoder's about the blob.
            Err(error) if error.raw_os_error().is_some() => return Err(error),
            result => result.ok(),
        };
        file.rewind()?;
        let is_right = copied == Some(size) && Digest::of_stream(file, size)? == digest;
        if is_right { Ok(()) } else { Err(self.discard(digest)) }
    }
}
