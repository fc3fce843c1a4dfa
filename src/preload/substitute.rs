//! Gives a tool a file of Braid's in place of its source, so that none is written beside the user's.

use core::ffi::c_int;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::image::SUBSTITUTE_VARIABLE;
use crate::sys::{self, Buffer, O_CLOEXEC, Text};

static IS_SOUGHT: AtomicBool = AtomicBool::new(false);

/// Notes whether the job that is starting has a substitute.
pub fn expect() {
    IS_SOUGHT.store(!sys::variable(SUBSTITUTE_VARIABLE.as_bytes()).0.is_null(), Relaxed);
}

/// The substitute, if the tool is opening the `path` that it stands for.
pub fn open(path: Text) -> Option<c_int> {
    IS_SOUGHT.load(Relaxed).then_some(())?;
    let value = sys::variable(SUBSTITUTE_VARIABLE.as_bytes()).bytes();
    let mut parts = value.splitn(2, |byte| *byte == b':');
    let (file, name) = (parts.next()?, parts.next()?);
    (name == path.bytes()).then(|| IS_SOUGHT.store(false, Relaxed))?;
    // The real file must never be read in its place.
    Some(sys::open(Buffer::new().join(&[file])?, O_CLOEXEC).unwrap_or_else(|_| sys::abort()))
}
