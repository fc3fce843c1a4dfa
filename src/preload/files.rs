//! Hooks for the functions that read, look up, list and change files.

use core::ffi::{c_int, c_uint};
use core::sync::atomic::Ordering::Relaxed;

use crate::hook::Any;
use crate::log::{self, PathAt, Record};
use crate::sys::{
    self, AT_FDCWD, AT_SYMLINK_NOFOLLOW, Buffer, EEXIST, EISDIR, ENOENT, ENOTDIR, O_CLOEXEC,
    O_CREAT, O_EXCL, O_PATH, O_RDWR, O_TMPFILE, O_TRUNC, O_WRONLY, Outcome, Stat, Text, outcome,
};
use crate::wire::Call;
use crate::{gcc, loader, lto, streams, substitute};

unsafe extern "C" {
    fn fileno(stream: Any) -> c_int;
}

const CREATE: c_int = O_WRONLY | O_CREAT | O_TRUNC;

opening! {
    open, open64, __open, __open64: (path: Text, flags: c_int, mode: c_uint) -> c_int
        = |call| open_file(path.into(), flags, call);
    __open_2, __open64_2: (path: Text, flags: c_int) -> c_int
        = |call| open_file(path.into(), flags, call);
    openat, openat64: (at: c_int, path: Text, flags: c_int, mode: c_uint) -> c_int
        = |call| open_file(PathAt(at, path), flags, call);
    __openat_2, __openat64_2: (at: c_int, path: Text, flags: c_int) -> c_int
        = |call| open_file(PathAt(at, path), flags, call);
    fopen, fopen64: (path: Text, mode: Text) -> Any = |call| open_stdio(path, mode, call);
    freopen, freopen64: (path: Text, mode: Text, old: Any) -> Any
        = |call| open_stdio(path, mode, call);
}

after! {
    creat, creat64: (path: Text, mode: c_uint) -> c_int = |fd| opened(path.into(), CREATE, fd);
    mkstemp, mkstemp64: (path: Text) -> c_int = |fd| opened(path.into(), CREATE, fd);
    mkstemps, mkstemps64, mkostemp, mkostemp64: (path: Text, a: c_int) -> c_int
        = |fd| opened(path.into(), CREATE, fd);
    mkostemps, mkostemps64: (path: Text, a: c_int, b: c_int) -> c_int
        = |fd| opened(path.into(), CREATE, fd);

    stat, stat64: (path: Text, out: *mut Stat) -> c_int = |code| stated(path.into(), 0, out, code);
    __xstat, __xstat64: (version: c_int, path: Text, out: *mut Stat) -> c_int
        = |code| stated(path.into(), 0, out, code);
    fstatat, fstatat64: (at: c_int, path: Text, out: *mut Stat, flags: c_int) -> c_int
        = |code| stated(PathAt(at, path), flags, out, code);
    __fxstatat, __fxstatat64: (version: c_int, at: c_int, path: Text, out: *mut Stat, flags: c_int)
        -> c_int = |code| stated(PathAt(at, path), flags, out, code);
    statx: (at: c_int, path: Text, flags: c_int, mask: c_uint, out: Any) -> c_int
        = |_| look_again(PathAt(at, path), flags);
    lstat, lstat64: (path: Text, out: Any) -> c_int = |_| look_at_link(path.into());
    __lxstat, __lxstat64: (version: c_int, path: Text, out: Any) -> c_int
        = |_| look_at_link(path.into());
    readlink: (path: Text, out: Any, size: usize) -> isize = |_| look_at_link(path.into());
    __readlink_chk: (path: Text, out: Any, size: usize, room: usize) -> isize
        = |_| look_at_link(path.into());
    readlinkat: (at: c_int, path: Text, out: Any, size: usize) -> isize
        = |_| look_at_link(PathAt(at, path));
    __readlinkat_chk: (at: c_int, path: Text, out: Any, size: usize, room: usize) -> isize
        = |_| look_at_link(PathAt(at, path));
    access, eaccess, euidaccess: (path: Text, mode: c_int) -> c_int
        = |code| permitted(path.into(), mode, outcome(code == 0));
    faccessat: (at: c_int, path: Text, mode: c_int, flags: c_int) -> c_int
        = |code| permitted(PathAt(at, path), mode, outcome(code == 0));
    __realpath_chk: (path: Text, out: Any, room: usize) -> Text = |real| resolved(path, real);
    canonicalize_file_name: (path: Text) -> Text = |real| resolved(path, real);

    mkdir: (path: Text, mode: c_uint) -> c_int = |code| changed(Call::MakeFolder, path, code);
    mkdirat: (at: c_int, path: Text, mode: c_uint) -> c_int
        = |code| changed(Call::MakeFolder, PathAt(at, path), code);
    mkdtemp: (path: Text) -> Text = |made| changed(Call::MakeFolder, path, made.0.is_null().into());
    unlink, remove, rmdir: (path: Text) -> c_int = |code| changed(Call::Remove, path, code);
    unlinkat: (at: c_int, path: Text, flags: c_int) -> c_int
        = |code| changed(Call::Remove, PathAt(at, path), code);
    rename: (old: Text, new: Text) -> c_int = |code| renamed(old.into(), new.into(), code);
    renameat: (from: c_int, old: Text, to: c_int, new: Text) -> c_int
        = |code| renamed(PathAt(from, old), PathAt(to, new), code);
    renameat2: (from: c_int, old: Text, to: c_int, new: Text, flags: c_uint) -> c_int = |code| {
        if flags == 0 { renamed(PathAt(from, old), PathAt(to, new), code) } else { log::note(Call::Unknown) }
    };
    truncate, truncate64, chmod, utime, utimes: (path: Text, value: usize) -> c_int
        = |code| changed(Call::Update, path, code);
    fchmodat, utimensat: (at: c_int, path: Text, value: usize, flags: c_int) -> c_int
        = |code| changed(Call::Update, PathAt(at, path), code);
}

around! {
    realpath: (path: Text, out: Any) -> Text = |call| {
        let real = gcc::resolve(path, call);
        resolved(path, real);
        real
    };
}

// A folder is stamped before it is read, so that an entry added meanwhile changes the stamp.
around! {
    opendir: (path: Text) -> Any = |call| { list(path.into()); call() };
    fdopendir: (fd: c_int) -> Any = |call| { list(PathAt(fd, Text::of(c"."))); call() };
    scandir, scandir64: (path: Text, out: Any, filter: Any, order: Any) -> c_int
        = |call| { list(path.into()); call() };
    scandirat, scandirat64: (at: c_int, path: Text, out: Any, filter: Any, order: Any) -> c_int
        = |call| { list(PathAt(at, path)); call() };
    glob, glob64: (pattern: Text, flags: c_int, on_error: Any, out: Any) -> c_int
        = |call| { list_matches(pattern); call() };
    chdir: (path: Text) -> c_int = |call| { enter(path.into()); call() };
    fchdir: (fd: c_int) -> c_int = |call| { enter(PathAt(fd, Text::of(c"."))); call() };
}

fn open_file(file: PathAt, flags: c_int, call: impl Fn() -> c_int) -> c_int {
    #[cfg(target_arch = "x86_64")]
    if let Some(fd) = crate::pause::open(file.1) {
        return fd;
    }
    if let Some(fd) = substitute::open(file.1) {
        return fd;
    }
    // Most opens of a search for headers fail, and the guard's look has already shown that.
    let absent = streams::guard(file, flags) == Err(ENOENT) && flags & O_CREAT == 0;
    let fd = if absent && loader::IS_LAST.load(Relaxed) {
        sys::set_error(ENOENT);
        -1
    } else {
        call()
    };
    if log::is_open() {
        opened(file, flags, fd);
    }
    fd
}

fn opened(file: PathAt, flags: c_int, fd: c_int) {
    let call = match flags {
        _ if flags & O_TMPFILE != 0 || file.1.0.is_null() || lto::is_make() => return,
        _ if flags & O_PATH != 0 => Call::Look,
        _ if flags & O_TRUNC != 0 || flags & (O_CREAT | O_EXCL) == O_CREAT | O_EXCL => Call::Write,
        _ if flags & (O_WRONLY | O_RDWR | O_CREAT) != 0 => Call::Update,
        _ => Call::Read,
    };
    match outcome(fd >= 0) {
        Ok(()) if call == Call::Read => record_pinned(call, file, || Stat::of(fd)),
        Ok(()) => Record::stamped(call, Stat::of(fd)).at(file),
        Err(EEXIST | EISDIR | ENOTDIR) => look(file),
        failure => Record::new(call, failure).at(file),
    }
}

fn open_stdio(path: Text, mode: Text, call: impl Fn() -> Any) -> Any {
    let access = if mode.bytes().contains(&b'+') { O_RDWR } else { O_WRONLY };
    let flags = match mode.bytes() {
        [b'w', ..] => access | O_CREAT | O_TRUNC,
        [b'r', ..] if access == O_WRONLY => 0,
        _ => access,
    };
    let _ = streams::guard(path.into(), flags);
    let stream = call();
    if log::is_open() {
        // SAFETY: a stream that is not null has just been opened.
        opened(path.into(), flags, if stream.is_null() { -1 } else { unsafe { fileno(stream) } });
    }
    stream
}

/// Records a stamp that pins the contents: no later write can leave the same change time.
///
/// File times come from a clock that ticks every few milliseconds, so this waits until the tick of
/// the last change is over. The tool reads the file only afterwards.
pub fn record_pinned(call: Call, file: PathAt, stat: impl Fn() -> Outcome<Stat>) {
    const STEP: i64 = 500_000;
    const LONGEST_WAIT: i64 = 20_000_000;
    const SECOND: i64 = 1_000_000_000;
    for _ in 0..=LONGEST_WAIT / STEP {
        let now = sys::coarse_time();
        let stat = stat();
        let recent = |stat: Stat| {
            // Some file systems keep whole seconds, or only even ones.
            let tick = if stat.changed() % SECOND == 0 { 2 * SECOND } else { 1 };
            (-LONGEST_WAIT..tick).contains(&now.wrapping_sub(stat.changed()))
        };
        if !stat.is_ok_and(|stat| recent(stat) && must_be_pinned(call, file, stat)) {
            return Record::stamped(call, stat).at(file);
        }
        sys::sleep(STEP);
    }
    log::note(Call::Unknown);
}

/// Nothing else writes to the build's own temporaries, and only files and listings have contents.
fn must_be_pinned(call: Call, file: PathAt, stat: Stat) -> bool {
    (stat.is_file() || call == Call::List) && !is_temporary(file.1.bytes())
}

/// Whether `path` is in the folder that Braid made for the build's temporaries.
pub fn is_temporary(path: &[u8]) -> bool {
    let folder = sys::variable(b"TMPDIR").bytes();
    !folder.is_empty() && path.strip_prefix(folder).is_some_and(|rest| rest.starts_with(b"/"))
}

fn stated(file: PathAt, flags: c_int, out: *mut Stat, code: c_int) {
    if flags != 0 {
        return look_again(file, flags);
    }
    // SAFETY: a call that succeeded has filled the caller's buffer.
    Record::stamped(Call::Look, outcome(code == 0).map(|()| unsafe { *out })).at(file);
}

fn look_again(file: PathAt, flags: c_int) {
    match file.1.bytes() {
        // This asks about a file that is already open.
        [] => {}
        _ if flags & AT_SYMLINK_NOFOLLOW != 0 => look_at_link(file),
        _ => look(file),
    }
}

pub fn look(file: PathAt) {
    Record::stamped(Call::Look, file.stat(0)).at(file);
}

fn look_at_link(file: PathAt) {
    // Clang asks this of every header that it has just opened.
    if file.1.bytes().starts_with(b"/proc/self/fd/") {
        return;
    }
    let mut buffer = Buffer::new();
    let target = buffer.read_link(file.0, file.1).unwrap_or_default();
    Record::stamped(Call::LookAtLink, file.stat(AT_SYMLINK_NOFOLLOW)).second(target).at(file);
}

pub fn permitted(file: PathAt, mode: c_int, outcome: Outcome<()>) {
    Record::new(Call::Permit, outcome).detail(mode).at(file);
}

fn resolved(path: Text, real: Text) {
    Record::new(Call::Resolve, outcome(!real.0.is_null())).second(real.bytes()).at(path);
}

fn changed(call: Call, file: impl Into<PathAt>, code: c_int) {
    let file = file.into();
    match (call, outcome(code == 0)) {
        (Call::Update, Ok(())) => Record::stamped(call, file.stat(0)).at(file),
        (_, outcome) => Record::new(call, outcome).at(file),
    }
}

fn renamed(old: PathAt, new: PathAt, code: c_int) {
    Record::new(Call::Rename, outcome(code == 0)).at(old);
    if code == 0 {
        Record::stamped(Call::Write, new.stat(AT_SYMLINK_NOFOLLOW)).at(new);
    }
}

fn list(file: PathAt) {
    if !lto::is_make() {
        record_pinned(Call::List, file, || file.stat(0));
    }
}

/// GNU ld expands the `include` lines of `ld.so.conf`, whose patterns name one folder.
fn list_matches(pattern: Text) {
    let folder = sys::folder_of(pattern.bytes());
    let mut buffer = Buffer::new();
    match buffer.join(&[folder]).filter(|_| !folder.iter().any(|byte| b"*?[{~\\".contains(byte))) {
        Some(folder) => list(folder.into()),
        None => log::note(Call::Unknown),
    }
}

/// Later paths are recorded under the folder's real path, so that path is itself an input.
fn enter(file: PathAt) {
    look(file);
    if file.0 == AT_FDCWD {
        let mut buffer = Buffer::new();
        let fd = sys::open(file.1, O_PATH | O_CLOEXEC);
        let real = fd.and_then(|fd| buffer.locate(fd));
        Record::new(Call::Resolve, real).second(real.unwrap_or_default()).at(file);
        fd.into_iter().for_each(sys::close);
    }
    log::MOVED.store(true, Relaxed);
}
