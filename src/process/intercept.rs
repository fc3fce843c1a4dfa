//! Runs a program with the interceptor inside it, which starts Braid again in place of each compiler.
//! Those Braids find a briefing in a file in memory, and append their messages to it.

use std::ffi::OsString;
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use object::Object;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::preloaded::{INTERCEPTOR, fits, share};
use super::protocol::{
    self, ADDRESS_VARIABLE, COMPILER_VARIABLE, LIBRARY_PATH, LIBRARY_PATH_VARIABLE,
};
use super::surroundings::take_variable;
use super::sys;
use crate::model::paths::{as_path, bytes_of};
use crate::model::{Change, Environment};

/// A briefing is no longer than this.
const LONGEST_BRIEFING: u64 = 64 << 10;

/// The side of the Braid that starts wrappers.
pub(crate) struct Interceptor {
    _library: File,
    channel: File,
    changes: [Change; 2],
}

impl Interceptor {
    /// This process's program must call [`Intercepted::take`] when it starts.
    pub fn new(briefing: &impl Serialize, env: &Environment) -> Option<Self> {
        env.iter().all(|(name, _)| !protocol::instructs_loader(bytes_of(name))).then_some(())?;
        let (library, path) = share("braid-intercept", INTERCEPTOR).ok()?;
        let (channel, _) = share("braid-channel", &postcard::to_stdvec(briefing).ok()?).ok()?;
        let (inode, process) = (library.metadata().ok()?.ino(), std::process::id());
        let [first, second] = [&library, &channel].map(AsRawFd::as_raw_fd);
        let mut address = OsString::from(format!("{inode}:/proc/{process}:{first}:{second}:"));
        if let Some(value) = env.get(LIBRARY_PATH) {
            address.extend([LIBRARY_PATH.as_ref(), "=".as_ref(), value]);
        }
        let changes =
            [("LD_PRELOAD".into(), Some(path.into())), (ADDRESS_VARIABLE.into(), Some(address))];
        Some(Self { _library: library, channel, changes })
    }

    /// The variables that load the interceptor into `program`, if it is sure to load it.
    pub fn changes(&self, program: &Path, cwd: &Path) -> Option<&[Change]> {
        let mut start = Vec::new();
        let file = File::open(program).ok()?;
        (&file).take(protocol::FIRST_LINE as u64).read_to_end(&mut start).ok()?;
        let loads = match protocol::shebang(&start) {
            Some(path) => protocol::is_interpreter(path) && fits(&cwd.join(as_path(path))),
            None => fits(program) && is_sanitized(file) == Some(false),
        };
        loads.then_some(&self.changes)
    }

    /// The messages that have come since the last call.
    pub fn messages<T: DeserializeOwned>(&self) -> Vec<T> {
        let mut bytes = Vec::new();
        let _ = (&self.channel).read_to_end(&mut bytes);
        let mut rest = &bytes[..];
        let next = || postcard::take_from_bytes(rest).ok().map(|(it, after)| (rest = after, it).1);
        std::iter::from_fn(next).collect()
    }
}

/// AddressSanitizer ends a program in which another library comes before its own.
fn is_sanitized(program: File) -> Option<bool> {
    let cache = object::ReadCache::new(program);
    let imports = object::File::parse(&cache).ok()?.imports().ok()?;
    Some(imports.iter().any(|import| import.name() == b"__asan_init"))
}

/// The side of a Braid that was started in a compiler's place, with that compiler's `argv`.
pub(crate) struct Intercepted {
    /// The compiler's path.
    pub compiler: PathBuf,
    channel: Option<PathBuf>,
}

impl Intercepted {
    /// Gives this process the compiler's environment, if it is such a Braid. It must have one thread.
    pub fn take() -> Option<Self> {
        let compiler = take_variable(COMPILER_VARIABLE)?.into();
        let address = take_variable(ADDRESS_VARIABLE).unwrap_or_default();
        sys::set_variable(LIBRARY_PATH, take_variable(LIBRARY_PATH_VARIABLE).as_deref());
        let channel = match bytes_of(&address).splitn_str(5, ":").map(as_path).collect::<Vec<_>>()[..]
        {
            [_, process, _, channel, _] => Some(process.join("fd").join(channel)),
            _ => None,
        };
        Some(Self { compiler, channel })
    }

    /// `None` if the other Braid has ended.
    pub fn connect<T: DeserializeOwned>(&self) -> Option<(T, Channel)> {
        let file = File::options().read(true).append(true).open(self.channel.as_ref()?).ok()?;
        let mut start = Vec::new();
        (&file).take(LONGEST_BRIEFING).read_to_end(&mut start).ok()?;
        Some((postcard::from_bytes(&start).ok()?, Channel(file)))
    }
}

/// The way back to the Braid that started the wrapper.
pub(crate) struct Channel(File);

impl Channel {
    /// One write keeps a message whole among those of other processes. One that is lost only leaves
    /// a gap in a report.
    pub fn send(&self, message: &impl Serialize) {
        let _ = postcard::to_stdvec(message).map(|bytes| (&self.0).write(&bytes));
    }
}
