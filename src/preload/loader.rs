//! Records the program and the libraries that the loader mapped, which it opens without libc.

use core::ffi::c_int;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::hook::Any;
use crate::log::{self, PathAt, Record};
use crate::objects::{self, DT_SONAME, Object};
use crate::search::{self, Search};
use crate::sys::{self, AT_FDCWD, Buffer, Text};
use crate::wire::Call;
use crate::{ambient, files, lto};

const RTLD_NOLOAD: usize = 4;
const PROGRAM: Text = Text::of(c"/proc/self/exe");

/// Whether it is known that no preloaded library stands between this one and libc.
pub static IS_LAST: AtomicBool = AtomicBool::new(false);

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn(c_int, *const Text) = arrive;

extern "C" fn arrive(count: c_int, argv: *const Text) {
    if !log::is_open() {
        return;
    }
    #[cfg(target_arch = "x86_64")]
    crate::pause::expect();
    let (mut target, mut buffer) = (Buffer::new(), Buffer::new());
    let program = target.read_link(AT_FDCWD, PROGRAM).ok().and_then(|path| buffer.join(&[path]));
    let Some(program) = program else { return log::note(Call::Unknown) };
    // SAFETY: glibc gives a constructor the program's arguments and their number.
    let words =
        unsafe { core::slice::from_raw_parts(argv, count as usize) }.get(1..).unwrap_or_default();
    let is_make = program.bytes().ends_with(b"make") && lto::expect_make(words);
    let is_cleanup = program.bytes().ends_with(b"sh") && lto::empties_temporary(words);
    let arrival = Record::stamped(Call::Arrive, PathAt::from(PROGRAM).stat(0));
    arrival.detail((is_make || is_cleanup).into()).at(program);
    if is_cleanup {
        return log::leave();
    }
    for name in ["LD_PRELOAD", "LD_LIBRARY_PATH", "LD_AUDIT"] {
        log::read_variable(name.as_bytes());
    }
    let list = PathAt::from(Text::of(c"/etc/ld.so.preload"));
    files::record_pinned(Call::Read, list, || {
        list.stat(0).inspect_err(|_| IS_LAST.store(true, Relaxed))
    });
    // The loader goes on without a library that it cannot preload, and which may appear later.
    for entry in preloads().filter(|entry| !entry.contains(&b'$')) {
        let is_it = |object: &Object| object.name.bytes().ends_with(entry);
        if objects::find(is_it).is_none() {
            log::note(Call::Unknown);
        }
    }
    record_libraries(program.bytes(), 0);
}

fn preloads<'a>() -> impl Iterator<Item = &'a [u8]> {
    let list = sys::variable(b"LD_PRELOAD").bytes();
    list.split(|byte| b": ".contains(byte)).filter(|entry| !entry.is_empty())
}

/// Records the objects that follow the first `known`, and the search for them.
fn record_libraries(program: &[u8], known: usize) {
    const AT_BASE: usize = 7;
    let mut count = 0;
    objects::each(&mut |library| {
        count += 1;
        let path = library.name.bytes();
        let holds = |address| library.extent().contains(&address);
        // The program has no name, the kernel's own library has no file, and this one is in `/proc`.
        if count <= known
            || path.is_empty()
            || holds(sys::kernel_library())
            || path.starts_with(b"/proc/")
        {
            return;
        }
        let file = PathAt::from(library.name);
        files::record_pinned(Call::Load, file, || file.stat(0));
        let (_, name) = sys::split_path(path);
        let maybe_preloaded_by_name =
            known == 0 && (!IS_LAST.load(Relaxed) || preloads().any(|entry| entry == name));
        let requester = search::requester(library)
            .or_else(|| objects::program().filter(|_| maybe_preloaded_by_name));
        // The loader itself is not searched for.
        if let Some(requester) = requester.filter(|_| !holds(sys::getauxval(AT_BASE))) {
            Search { program, library: library.name }.record(requester);
        }
    });
}

// The loader searches for a bare name in folders that depend on who called it, so only a plain
// path may be opened from here.
divert! {
    dlopen = |(path, flags), hidden| match path.bytes() {
        // With this flag, it only asks whether the library is loaded already.
        name if name.is_empty() || flags & RTLD_NOLOAD != 0 || !log::is_open() => hidden,
        name if name.contains(&b'$') => ambient::unknown(hidden),
        name if name.contains(&b'/') => open_library as *const () as usize,
        _ => {
            expect_none(path);
            hidden
        }
    }
}

/// Records what it takes for a bare `name` to load nothing new, as when a tool asks after an option.
fn expect_none(name: Text) {
    if objects::find(|it| it.texts(DT_SONAME).any(|own| own == name.bytes())).is_none() {
        match Buffer::new().read_link(AT_FDCWD, PROGRAM) {
            Ok(program) => Search { program, library: name }.record_everywhere(),
            Err(_) => log::note(Call::Unknown),
        }
    }
}

extern "C" fn open_library(path: Text, flags: c_int) -> Any {
    type Hidden = unsafe extern "C" fn(Text, c_int) -> Any;
    let file = PathAt::from(path);
    files::record_pinned(Call::Load, file, || file.stat(0));
    let mut known = 0;
    objects::each(&mut |_| known += 1);
    // SAFETY: this is the signature of `dlopen`, which gets its caller's own arguments.
    let library = unsafe { core::mem::transmute::<usize, Hidden>(hidden!(dlopen))(path, flags) };
    if library.is_null() && file.stat(0).is_ok() {
        log::note(Call::Unknown);
    }
    match Buffer::new().read_link(AT_FDCWD, PROGRAM) {
        Ok(program) => record_libraries(program, known),
        Err(_) => log::note(Call::Unknown),
    }
    library
}
