//! Records the program and the libraries that the loader mapped, which it opens without libc.

use core::ffi::c_int;

use crate::hook::Any;
use crate::log::{self, Place, Record};
use crate::objects::{self, Object};
use crate::sys::{self, AT_FDCWD, Buffer, Text};
use crate::wire::Call;
use crate::{ambient, files};

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = arrive;

extern "C" fn arrive() {
    if !log::is_open() {
        return;
    }
    let link = Text::of(c"/proc/self/exe");
    let (mut target, mut buffer) = (Buffer::new(), Buffer::new());
    match target.read_link(AT_FDCWD, link).ok().and_then(|path| buffer.join(&[path])) {
        Some(path) => Record::stamped(Call::Arrive, Place::from(link).stat(0)).at(path),
        None => log::note(Call::Unknown),
    }
    for name in ["LD_PRELOAD", "LD_LIBRARY_PATH", "LD_AUDIT"] {
        log::read_variable(name.as_bytes());
    }
    objects::each(&mut record_library);
}

fn record_library(object: &Object) {
    let path = object.name.bytes();
    // The program and the kernel's own library have no folder, and this library is under `/proc`.
    let slash =
        path.iter().rposition(|byte| *byte == b'/').filter(|_| !path.starts_with(b"/proc/"));
    let Some(slash) = slash else { return };
    let place = Place::from(object.name);
    files::settled(Call::Load, place, || place.stat(0));
    let folders = sys::variable(b"LD_LIBRARY_PATH").bytes();
    let mut buffer = Buffer::new();
    for folder in folders.split(|byte| b":;".contains(byte)).filter(|_| !folders.is_empty()) {
        let folder = if folder.is_empty() { b"." } else { folder };
        match buffer.join(&[folder, &path[slash..]]).filter(|_| !folder.contains(&b'$')) {
            Some(earlier) if earlier.bytes() == path => break,
            Some(earlier) => files::look(earlier.into()),
            None => log::note(Call::Unknown),
        }
    }
}

// The loader searches for a bare name in folders that depend on who called it, so only a plain
// path may be opened from here.
divert! {
    dlopen = |path, hidden| match path.bytes() {
        [] => hidden,
        path if !path.contains(&b'/') || path.contains(&b'$') => ambient::unknown(hidden),
        _ if log::is_open() => open_library as *const () as usize,
        _ => hidden,
    }
}

extern "C" fn open_library(path: Text, flags: c_int) -> Any {
    type Hidden = unsafe extern "C" fn(Text, c_int) -> Any;
    let place = Place::from(path);
    files::settled(Call::Load, place, || place.stat(0));
    // SAFETY: this is the signature of `dlopen`, which gets its caller's own arguments.
    let library = unsafe { core::mem::transmute::<usize, Hidden>(hidden!(dlopen))(path, flags) };
    if library.is_null() && place.stat(0).is_ok() {
        log::note(Call::Unknown);
    }
    objects::each(&mut record_library);
    library
}
