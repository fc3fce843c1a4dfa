//! Appends records to the job's log: memory shared with Braid and with the job's other processes.

use core::ffi::c_int;
use core::ptr::null_mut;
use core::sync::atomic::Ordering::{Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};

use crate::substitute;
use crate::sys::{self, AT_FDCWD, Buffer, O_CLOEXEC, O_RDWR, Outcome, Stat, Status, Text};
use crate::wire::{
    Call, LOG_SIZE, LOG_VARIABLE, LogHead, RecordHead, STATE_OFFSET, State, record_size,
};

static LOG: AtomicPtr<u8> = AtomicPtr::new(null_mut());
static SOUGHT: AtomicBool = AtomicBool::new(false);
/// Whether this process may have left the job's folder, to which recorded paths are relative.
pub static MOVED: AtomicBool = AtomicBool::new(false);

/// Whether this process is observed. Other libraries' constructors run before this library's, so
/// the log is opened by whichever hook asks first.
pub fn is_open() -> bool {
    if !SOUGHT.load(Relaxed) && !sys::environment().is_null() {
        reopen();
    }
    !LOG.load(Relaxed).is_null()
}

/// Switches to the log that the environment names, if any.
pub fn reopen() {
    let log = find().unwrap_or(null_mut());
    if !log.is_null() {
        // SAFETY: a log opens with its head, and Braid set the folder before the job started.
        let folder = unsafe { log.cast::<[u64; 2]>().byte_add(8).read() };
        let here = Stat::at(AT_FDCWD, Text::of(c"."), 0).map(|stat| stat.identity());
        MOVED.store(here != Ok(folder), Relaxed);
    }
    LOG.store(log, Relaxed);
    SOUGHT.store(true, Relaxed);
    substitute::expect();
}

/// Records no more of this process, nor of its children. It must have one thread.
pub fn leave() {
    let address = sys::variable(LOG_VARIABLE.as_bytes());
    // SAFETY: a log was found, so this is text in the environment that the kernel set up.
    unsafe { address.0.cast_mut().write(0) };
    reopen();
}

/// Whether the log is mapped at `address`.
pub fn is_at(address: usize) -> bool {
    LOG.load(Relaxed) as usize == address
}

fn find() -> Option<*mut u8> {
    let value = sys::variable(LOG_VARIABLE.as_bytes()).bytes();
    let colon = value.iter().position(|byte| *byte == b':')?;
    let path = Text(value[colon + 1..].as_ptr().cast());
    let ours =
        |stat: Stat| Some(stat.identity()[1]) == sys::decimal(&value[..colon]) && stat.links() == 0;
    // If the job is over, the path may name anything, and even opening a pipe has effects.
    Stat::at(AT_FDCWD, path, 0).is_ok_and(ours).then_some(())?;
    let fd = sys::open(path, O_RDWR | O_CLOEXEC).ok()?;
    let log = Stat::of(fd).is_ok_and(ours).then(|| sys::map(LOG_SIZE, Some(fd)).ok());
    sys::close(fd);
    log?
}

/// A path as a tool named it: relative to an open folder, or to [`AT_FDCWD`].
#[derive(Clone, Copy)]
pub struct PathAt(pub c_int, pub Text);

impl From<Text> for PathAt {
    fn from(path: Text) -> Self {
        Self(AT_FDCWD, path)
    }
}

impl PathAt {
    pub fn stat(self, flags: c_int) -> Outcome<Stat> {
        Stat::at(self.0, self.1, flags)
    }
}

/// A record in the making.
pub struct Record<'a> {
    call: Call,
    error: c_int,
    detail: u64,
    status: Status,
    second: &'a [u8],
}

impl<'a> Record<'a> {
    pub fn new<T>(call: Call, outcome: Outcome<T>) -> Self {
        Self { call, error: outcome.err().unwrap_or(0), detail: 0, status: [0; _], second: &[] }
    }

    pub fn stamped(call: Call, stat: Outcome<Stat>) -> Self {
        Self { status: stat.map_or([0; _], |stat| stat.status()), ..Self::new(call, stat) }
    }

    pub fn detail(self, detail: c_int) -> Self {
        Self { detail: detail as u64, ..self }
    }

    pub fn second(self, second: &'a [u8]) -> Self {
        Self { second, ..self }
    }

    /// Writes the record with a path that is absolute or relative to the job's folder.
    pub fn at(&self, file: impl Into<PathAt>) {
        let PathAt(folder, path) = file.into();
        let path = path.bytes();
        if path.starts_with(b"/") || folder == AT_FDCWD && (path.is_empty() || !MOVED.load(Relaxed))
        {
            self.write(&[path]);
        } else {
            self.under(folder, path);
        }
    }

    #[cold]
    fn under(&self, folder: c_int, path: &[u8]) {
        match Buffer::new().locate(folder) {
            Ok(folder) if path.is_empty() => self.write(&[folder]),
            Ok(folder) => self.write(&[folder, b"/", path]),
            Err(_) => note(Call::Unknown),
        }
    }

    fn write(&self, path: &[&[u8]]) {
        let log = LOG.load(Relaxed);
        if log.is_null() {
            return;
        }
        let length: usize = path.iter().map(|part| part.len()).sum();
        let size = record_size(length + self.second.len());
        // SAFETY: a log is never unmapped, and its first word is only ever used atomically.
        let claimed = unsafe { AtomicU64::from_ptr(log.cast()) }.fetch_add(size as u64, Relaxed);
        let start = size_of::<LogHead>() + claimed as usize;
        if start + size > LOG_SIZE {
            return;
        }
        let mut head: RecordHead = [0; _];
        let lengths = [length as u64, self.second.len() as u64];
        head[1..5].copy_from_slice(&[self.error as u64, self.detail, lengths[0], lengths[1]]);
        head[5..].copy_from_slice(&self.status);
        // SAFETY: the claim gave this writer `size` aligned bytes inside the log to itself.
        unsafe {
            let record = log.add(start);
            record.cast::<RecordHead>().write(head);
            let mut end = record.add(size_of::<RecordHead>());
            for part in path.iter().chain([&self.second]) {
                end.copy_from_nonoverlapping(part.as_ptr(), part.len());
                end = end.add(part.len());
            }
            AtomicU64::from_ptr(record.cast()).store(self.call as u64, Release);
        }
    }
}

/// Tells Braid that the job is about to open a stream. Gives `false` if the job is already over.
pub fn report_stream() -> bool {
    let log = LOG.load(Relaxed);
    if log.is_null() {
        return true;
    }
    // SAFETY: a log is never unmapped, and its state is only ever used atomically.
    let state = unsafe { AtomicU64::from_ptr(log.add(STATE_OFFSET).cast()) };
    state.fetch_max(State::OpenedStream as u64, Relaxed) != State::Over as u64
}

/// Records a call that has no path.
pub fn note(call: Call) {
    Record::new(call, Ok(())).write(&[]);
}

/// Records that a variable was read, and gives its value.
pub fn read_variable(name: &[u8]) -> Text {
    if is_open() {
        Record::new(Call::Variable, Ok(())).write(&[name]);
    }
    sys::variable(name)
}
