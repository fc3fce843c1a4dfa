//! Hides this library's variables from the program, and adds them for the next one.

use core::ffi::{c_char, c_int};
use core::ptr::null_mut;
use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use crate::protocol::{self, ADDRESS_VARIABLE, COMPILER_VARIABLE};
use crate::protocol::{LIBRARY_PATH, LIBRARY_PATH_VARIABLE};
use crate::sys::{self, AT_FDCWD, Buffer, Digits, OWN_DESCRIPTORS, Stat, Text};

const PRELOAD: &str = "LD_PRELOAD";
/// A program that is to get more variables than this is started as it is.
const MOST_VARIABLES: usize = 2048;

/// The entry of [`ADDRESS_VARIABLE`] that this process was started with.
static ADDRESS: AtomicPtr<c_char> = AtomicPtr::new(null_mut());

/// An environment, as `execve` takes it.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Variables(pub *const Text);

fn name_of(entry: Text) -> &'static [u8] {
    entry.bytes().split(|byte| *byte == b'=').next().unwrap_or_default()
}

impl Variables {
    pub fn own() -> Self {
        Self(sys::environment())
    }

    fn entries(self) -> impl Iterator<Item = Text> {
        // SAFETY: the caller of a hook passes a null or an array that ends in one.
        unsafe { sys::entries(self.0) }
    }

    /// Calls `start` with these variables, less any that is named `without`, and `more`.
    fn changed<T>(
        self,
        without: &str,
        more: &[Text],
        start: impl FnOnce(Self) -> Option<T>,
    ) -> Option<T> {
        self.entries().all(|entry| !protocol::instructs_loader(name_of(entry))).then_some(())?;
        let mut all = [Text::NULL; MOST_VARIABLES + 1];
        let kept = self.entries().filter(|entry| name_of(*entry) != without.as_bytes());
        let more = more.iter().copied().filter(|entry| !entry.bytes().is_empty());
        for (index, entry) in kept.chain(more).enumerate() {
            *all[..MOST_VARIABLES].get_mut(index)? = entry;
        }
        start(Self(all.as_ptr()))
    }
}

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = hide;

extern "C" fn hide() {
    let library = sys::variable(PRELOAD.as_bytes()).bytes().strip_prefix(OWN_DESCRIPTORS);
    library.and_then(sys::decimal).into_iter().for_each(|fd| sys::close(fd as c_int));
    // Shells read the array that `main` is given, so it is changed in place.
    let (variables, mut kept) = (Variables::own(), 0);
    let set = |index, entry| {
        // SAFETY: the index is that of an entry which has been read, or of the null after the last.
        unsafe { variables.0.add(index).cast_mut().write(entry) }
    };
    for entry in variables.entries() {
        if name_of(entry) == ADDRESS_VARIABLE.as_bytes() {
            ADDRESS.store(entry.0.cast_mut(), Relaxed);
        } else if name_of(entry) != PRELOAD.as_bytes() {
            set(kept, entry);
            kept += 1;
        }
    }
    set(kept, Text::NULL);
}

/// The way to the Braid that started the wrapper.
pub struct Address {
    entry: Text,
    inode: u64,
    process: &'static [u8],
    library: &'static [u8],
    /// That Braid's entry for [`LIBRARY_PATH`], which may be empty.
    library_path: Text,
}

impl Address {
    /// `None` if that Braid has ended, or is out of this process's reach.
    pub fn live() -> Option<Self> {
        let entry = Text(ADDRESS.load(Relaxed));
        let mut fields =
            entry.bytes().get(ADDRESS_VARIABLE.len() + 1..)?.splitn(5, |byte| *byte == b':');
        let (inode, process, library) =
            (sys::decimal(fields.next()?)?, fields.next()?, fields.next()?);
        let library_path = Text(fields.nth(1)?.as_ptr().cast());
        let this = Self { entry, inode, process, library, library_path };
        this.is_library(Buffer::new().join(&[process, b"/fd/", library])?).then_some(this)
    }

    fn is_library(&self, path: Text) -> bool {
        Stat::at(AT_FDCWD, path, 0)
            .is_ok_and(|it| it.identity()[1] == self.inode && it.links() == 0)
    }

    /// Calls `start` with Braid's path, and what that needs to stand in for `compiler` with `variables`.
    pub fn for_braid<T>(
        &self,
        compiler: Text,
        variables: Variables,
        start: impl FnOnce(Text, Variables) -> Option<T>,
    ) -> Option<T> {
        let [mut first, mut second, mut third] = [(); 3].map(|()| Buffer::new());
        let braid = first.join(&[self.process, b"/exe"])?;
        let compiler = second.join(&[COMPILER_VARIABLE.as_bytes(), b"=", compiler.bytes()])?;
        let library_path =
            match variables.entries().find(|it| name_of(*it) == LIBRARY_PATH.as_bytes()) {
                Some(it) => third
                    .join(&[LIBRARY_PATH_VARIABLE.as_bytes(), &it.bytes()[LIBRARY_PATH.len()..]])?,
                None => Text::NULL,
            };
        let more = [self.entry, compiler, library_path, self.library_path];
        variables.changed(LIBRARY_PATH, &more, |variables| start(braid, variables))
    }

    /// Calls `start` with `variables` and those that load this library.
    ///
    /// The program inherits the library as a descriptor, since Braid may end before the loader looks.
    pub fn for_carrier<T>(
        &self,
        variables: Variables,
        start: impl FnOnce(Variables) -> Option<T>,
    ) -> Option<T> {
        let mut buffer = Buffer::new();
        let fd = sys::open(buffer.join(&[self.process, b"/fd/", self.library])?, 0).ok()?;
        let own = Digits::of(fd as usize);
        let is_reachable =
            buffer.join(&[OWN_DESCRIPTORS, own.bytes()]).is_some_and(|it| self.is_library(it));
        let preload = buffer.join(&[PRELOAD.as_bytes(), b"=", OWN_DESCRIPTORS, own.bytes()]);
        let started = preload
            .filter(|_| is_reachable)
            .and_then(|preload| variables.changed(ADDRESS_VARIABLE, &[self.entry, preload], start));
        sys::close(fd);
        started
    }
}
