//! Finds the real compiler behind a name, past Braid's own links and other caches' links.

#[path = "../preload/intercept/names.rs"]
mod names;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use bstr::ByteSlice;
use foldhash::HashMap;

use crate::driver::HandOver;
use crate::model::Environment;
use crate::process::{Stamp, is_script};

/// Caches that run the compiler named after them, or that stand in for it through a link.
const LAUNCHERS: [&str; 4] = ["braid", "ccache", "sccache", "zccache"];

const SMALLEST_DRIVER: u64 = 48 << 10;

/// Whose driver a compiler is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// LLVM's, Apple's included.
    Clang,
    /// GNU's.
    Gcc,
}

/// A program that a command names as its compiler.
#[derive(Clone, Debug)]
pub struct Compiler {
    /// Its path, links unresolved.
    pub path: PathBuf,
    /// The file behind the links.
    pub real: PathBuf,
    /// What it gets as `argv[0]`, which decides its mode and the name in its messages.
    pub called: OsString,
}

/// A compiler, and whose driver it seems to be or why Braid should not ask it for a plan.
type Identified = (Compiler, Result<Family, HandOver>);

/// The compilers that a build has looked for, by name and folder.
#[derive(Default)]
pub(crate) struct Compilers(Mutex<HashMap<(OsString, Arc<Path>), Identified>>);

impl Compilers {
    pub fn find(&self, name: &OsStr, cwd: &Arc<Path>, env: &Environment) -> Identified {
        let identify = || {
            let compiler = Compiler::locate(name, cwd, env);
            let family = compiler.as_ref().map_or(Err(HandOver::UnknownCompiler), Compiler::family);
            // macOS keeps the loader's variables from a shim, and so from the tools behind it.
            let is_for_loader = |(name, _): (&OsStr, _)| name.as_bytes().starts_with(b"DYLD_");
            let differs = env.iter().any(is_for_loader) && compiler.iter().any(Compiler::is_shim);
            let family = if differs { Err(HandOver::DriverDoesWork) } else { family };
            (compiler.unwrap_or_else(|| Compiler::missing(name)), family)
        };
        self.0.lock().unwrap().entry((name.into(), cwd.clone())).or_insert_with(identify).clone()
    }

    /// Makes the name that `compiler` is called by stand for it in `cwd`, wherever that name leads.
    pub fn pin(&self, compiler: Compiler, cwd: Arc<Path>) {
        let (key, family) = ((compiler.called.clone(), cwd), compiler.family());
        self.0.lock().unwrap().insert(key, (compiler, family));
    }
}

/// Whether a program is one of the caches that Braid takes the place of.
pub fn is_launcher(program: &OsStr) -> bool {
    Path::new(program).file_name().is_some_and(|name| LAUNCHERS.iter().any(|known| name == *known))
}

/// Whether a program is named like a C compiler: `cc`, `clang++-19`, `aarch64-linux-gnu-gcc`...
pub fn is_compiler_name(program: &OsStr) -> bool {
    !program.as_bytes().starts_with(b"-") && names::is_compiler(file_name(program.as_ref()))
}

fn file_name(program: &Path) -> &str {
    program.file_name().and_then(OsStr::to_str).unwrap_or_default()
}

/// Whether a program is named like a compiler or a known wrapper of one. `embed-cc` is not: only a
/// target may come before a bare `cc`.
pub fn is_surely_compiler(program: &OsStr) -> bool {
    let proofs = ["gcc", "g++", "clang", "clang++", "linux", "apple", "none", "elf", "unknown"];
    let mut parts = name_parts(Path::new(program)).filter(|part| !part.is_empty());
    let is_bare =
        name_parts(Path::new(program)).next().is_some_and(|it| ["cc", "c++"].contains(&it));
    names::is_wrapper(file_name(program.as_ref()))
        || is_compiler_name(program) && (is_bare || parts.any(|part| proofs.contains(&part)))
}

/// The parts of a file's name between dashes, each without a version at its end.
pub(super) fn name_parts(program: &Path) -> impl Iterator<Item = &str> {
    names::parts(file_name(program))
}

/// The program that `execvp` would run for `name` in `cwd`.
pub fn find_program(name: &OsStr, cwd: &Path, env: &Environment) -> Option<PathBuf> {
    named_by_path(name, cwd).or_else(|| on_path(name, cwd, env).next())
}

fn named_by_path(name: &OsStr, cwd: &Path) -> Option<PathBuf> {
    name.as_bytes().contains(&b'/').then(|| cwd.join(name))
}

fn on_path<'a>(
    name: &'a OsStr,
    cwd: &'a Path,
    env: &'a Environment,
) -> impl Iterator<Item = PathBuf> + 'a {
    std::env::split_paths(env.get("PATH").unwrap_or("/usr/bin:/bin".as_ref()))
        .map(move |folder| cwd.join(folder).join(name))
        .filter(|file| {
            file.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
        })
}

impl Compiler {
    /// Finds `name`. If that is a cache in disguise, finds the next of that name along `PATH`.
    pub fn locate(name: &OsStr, cwd: &Path, env: &Environment) -> Option<Self> {
        let first = Self::at(find_program(name, cwd, env)?, Some(name))?;
        if first.is_disguise() && !is_launcher(name) {
            Self::behind(&first.path, cwd, env)
        } else {
            Some(first)
        }
    }

    /// The compiler that the link `disguise` stands in front of.
    pub fn behind(disguise: &Path, cwd: &Path, env: &Environment) -> Option<Self> {
        let all = on_path(disguise.file_name()?, cwd, env).filter_map(|path| Self::at(path, None));
        let mut all: Vec<_> = all.collect();
        // What comes before the link may be a wrapper that called it, so it is the last resort.
        let link = all.iter().position(Self::is_disguise).unwrap_or(0);
        all.rotate_left(link);
        all.into_iter().find(|compiler| !compiler.is_disguise())
    }

    /// A compiler that was not found. Running it gives the system's own error.
    fn missing(name: &OsStr) -> Self {
        // The name itself might lead to one of Braid's links again.
        Self { path: PathBuf::new(), real: PathBuf::new(), called: name.to_owned() }
    }

    pub(crate) fn at(path: PathBuf, called: Option<&OsStr>) -> Option<Self> {
        let called = called.unwrap_or(path.as_os_str()).to_owned();
        Some(Self { real: path.canonicalize().ok()?, path, called })
    }

    /// Whether it is a link to Braid or to another cache.
    pub(crate) fn is_disguise(&self) -> bool {
        let braid = || std::env::current_exe().ok().and_then(|path| Stamp::identity_at(&path));
        is_launcher(self.real.as_os_str()) || Stamp::identity_at(&self.real) == braid()
    }

    pub(crate) fn family(&self) -> Result<Family, HandOver> {
        let named =
            |part| name_parts(&self.real).chain(name_parts(&self.path)).any(|it| it == part);
        if named("cl") && !named("clang") {
            return Err(HandOver::ClMode);
        }
        if is_script(&self.real) || names::is_wrapper(file_name(&self.path)) {
            return Err(HandOver::Wrapper);
        }
        if !is_compiler_name(self.real.as_os_str()) && !is_compiler_name(&self.called) {
            return Err(HandOver::UnknownCompiler);
        }
        // No driver is this small, and a wrapper must not be run just to be asked for its plan.
        if self.real.metadata().is_ok_and(|it| it.len() < SMALLEST_DRIVER) && !self.is_shim() {
            return Err(HandOver::Wrapper);
        }
        let clang =
            named("clang") || named("clang++") || cfg!(target_vendor = "apple") && self.is_shim();
        Ok(if clang { Family::Clang } else { Family::Gcc })
    }

    /// Whether it is one of Apple's small programs in `/usr/bin`, `gcc` among them, which start Xcode's
    /// clang. The variables that they set for it, such as `SDKROOT`, show as words in its plan.
    pub(crate) fn is_shim(&self) -> bool {
        self.real.metadata().is_ok_and(|it| it.len() < 1 << 20)
            && std::fs::read(&self.real)
                .is_ok_and(|it| it.contains_str("/usr/lib/libxcselect.dylib"))
    }

    /// Whether its name puts it in C++ mode.
    pub(crate) fn is_cxx(&self) -> bool {
        name_parts(Path::new(&self.called)).any(|part| part.ends_with("++"))
    }
}
