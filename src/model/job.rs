//! A job as plain data. It knows nothing of graphs, caches or how a process is started.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{CachePolicy, Change, LaunchPolicy};

/// One step in building a file, in clang's vocabulary and in the order in which steps happen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    /// A file or linker option named by the command. As a job: a question put to the driver.
    Input,
    /// Source to preprocessed source or a list of dependencies.
    Preprocess,
    /// A header or module interface to its precompiled form.
    Precompile,
    /// Source to IR, or to nothing under `-fsyntax-only`.
    Compile,
    /// Source to the static analyzer's findings.
    Analyze,
    /// IR to assembly, or straight to an object.
    Backend,
    /// Assembly to an object.
    Assemble,
    /// Objects and libraries to a program or library.
    Link,
    /// Chooses the architecture for everything before it. Never a job.
    BindArch,
    /// One file for each architecture to a fat file.
    Lipo,
    /// A program's debug map to a `.dSYM` bundle.
    Dsymutil,
    /// Checks a `.dSYM` bundle.
    VerifyDebugInfo,
    /// Objects to a static library.
    Archive,
    /// Whatever a line for the shell does.
    Command,
    /// The opening of a source to an image from which compiles go on. It is only ever a record.
    Save,
    /// Chooses the GPU for everything before it. Never a job.
    Offload,
    /// The code for several GPUs, perhaps with the host's, to one file.
    Bundle,
}

impl Phase {
    /// The name used in reports and graphs.
    pub fn name(self) -> &'static str {
        match self {
            Self::Input => "input",
            Self::Preprocess => "preprocess",
            Self::Precompile => "precompile",
            Self::Compile => "compile",
            Self::Analyze => "analyze",
            Self::Backend => "backend",
            Self::Assemble => "assemble",
            Self::Link => "link",
            Self::BindArch => "bind-arch",
            Self::Lipo => "lipo",
            Self::Dsymutil => "dsymutil",
            Self::VerifyDebugInfo => "verify-debug-info",
            Self::Archive => "archive",
            Self::Command => "command",
            Self::Save => "save",
            Self::Offload => "offload",
            Self::Bundle => "bundle",
        }
    }

    /// Whether chains meet in this phase.
    pub fn is_join(self) -> bool {
        use Phase::{Archive, Bundle, Command, Dsymutil, Link, Lipo};
        matches!(self, Link | Lipo | Dsymutil | Archive | Command | Bundle)
    }
}

/// A target triple, such as `arm64-apple-macosx12.0.0`. Code that is offloaded has its GPU after a
/// colon, as in `amdgcn-amd-amdhsa:gfx90a`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Triple(Arc<str>);

impl Triple {
    /// Wraps a triple as the compiler spells it.
    pub fn new(text: &str) -> Self {
        Self(text.into())
    }

    /// The whole triple.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The first component.
    pub fn arch(&self) -> &str {
        self.0.split_once('-').map_or(&self.0, |(arch, _)| arch)
    }

    /// The same target as the device of an offloading compile.
    pub fn with_gpu(&self, gpu: &str) -> Self {
        Self::new(&format!("{self}:{gpu}"))
    }

    /// The processor that its code is offloaded to, with any features that it is picked by.
    pub fn gpu(&self) -> Option<&str> {
        Some(self.0.split_once(':')?.1)
    }

    /// The same system on another architecture.
    pub fn with_arch(&self, arch: &str) -> Self {
        Self::new(&format!("{arch}{}", &self.0[self.arch().len()..]))
    }

    /// Whether the target uses Mach-O, and so `-arch` and `lipo`.
    pub fn is_apple(&self) -> bool {
        const SYSTEMS: [&str; 8] =
            ["darwin", "macos", "ios", "tvos", "watchos", "xros", "driverkit", "macho"];
        self.0.split('-').any(|part| SYSTEMS.iter().any(|system| part.starts_with(system)))
    }
}

impl fmt::Display for Triple {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The kind of program that a job runs. Keys hold its number, so a new kind goes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Tool {
    /// clang's own driver, asked for its plan.
    ClangDriver,
    /// gcc's own driver, asked for its plan.
    GccDriver,
    /// `clang -cc1`.
    Clang,
    /// `clang -cc1as`.
    ClangAs,
    /// gcc's `cc1`, `cc1plus`, `cc1obj` or `cc1objplus`.
    Gcc,
    /// The system's `as`.
    Assembler,
    /// `objcopy`, which moves split DWARF out of an assembled object.
    Objcopy,
    /// `ld`, `lld` or `collect2`.
    Linker,
    /// `lipo` or `llvm-lipo`.
    Lipo,
    /// `dsymutil`.
    Dsymutil,
    /// `dwarfdump --verify`.
    Verifier,
    /// `ar`, with the `ranlib` after it if there is one.
    Archiver,
    /// `/bin/sh -c`.
    Shell,
    /// NVIDIA's assembler.
    Ptxas,
    /// NVIDIA's `fatbinary`.
    Fatbinary,
    /// `clang-offload-bundler`.
    Bundler,
    /// `clang-offload-packager`, or `llvm-offload-binary` as it is now called.
    Packager,
    /// `clang-linker-wrapper`, which links the devices' code and then runs the host's linker.
    LinkerWrapper,
}

impl Tool {
    /// Whether the job is a probe: its result is what it prints, and it is not part of a build.
    pub fn is_driver(self) -> bool {
        matches!(self, Self::ClangDriver | Self::GccDriver)
    }
}

/// A file that a job reads or writes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum File {
    /// A path as the command spells it, so relative to the job's folder unless absolute.
    Named(PathBuf),
    /// A name, unique in the build, that a build turns into a path.
    Temp(PathBuf),
}

impl File {
    /// The path or the temporary's name, for showing to users.
    pub fn name(&self) -> &Path {
        let (Self::Named(name) | Self::Temp(name)) = self;
        name
    }

    /// Whether the file is gone when the build ends.
    pub fn is_temp(&self) -> bool {
        matches!(self, Self::Temp(_))
    }
}

/// One word of a job's command line.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Word {
    /// Passed as it is.
    Text(OsString),
    /// The path of the job's input with this index.
    Input(usize),
    /// The path of the job's output with this index.
    Output(usize),
    /// `prefix`, then the path of a temporary that no other job reads and no result depends on.
    Private {
        /// The option that the path is joined to, or nothing.
        prefix: OsString,
        /// The temporary's name.
        name: PathBuf,
    },
    /// A path amid text, as in `--image=file=PATH,kind=hip`.
    Joined {
        /// What comes before the path.
        prefix: OsString,
        /// The word that stands for the path.
        path: Box<Word>,
        /// What comes after it.
        suffix: OsString,
    },
}

impl Word {
    /// The word, unless it stands for a path.
    pub fn text(&self) -> Option<&OsStr> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }
}

/// One run of one tool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    /// The last phase that the job does.
    pub phase: Phase,
    /// The phase that users know it by: one that takes source to code is a compile.
    pub action: Phase,
    /// The target that it builds for.
    pub triple: Triple,
    /// The kind of program.
    pub tool: Tool,
    /// The program's path, already looked up on `PATH`.
    pub program: PathBuf,
    /// The name that the program is called by (`argv[0]`).
    pub called: OsString,
    /// The words after `argv[0]`.
    pub args: Vec<Word>,
    /// The compiler and the flags as the user gave them, each flag with its values. They are for
    /// messages only, and there are none if the job's own words are the user's.
    #[serde(skip)]
    pub typed: Arc<[OsString]>,
    /// Variables set (`Some`) or removed (`None`) on top of the invocation's environment.
    pub env: Vec<Change>,
    /// The absolute folder that it runs in.
    pub cwd: Arc<Path>,
    /// The inputs that the command or an earlier job names, in order. Headers are not among them.
    pub inputs: Vec<File>,
    /// The main output unless that is stdout or nothing, then the depfile if there is one. Other
    /// files that the tool writes are found by watching it.
    pub outputs: Vec<File>,
    /// How its results are keyed and checked.
    pub cache: CachePolicy,
    /// How its tool is started.
    pub launch: LaunchPolicy,
}

impl Job {
    /// A job with no words or files yet, which is neither cached nor kept warm.
    pub fn new(phase: Phase, triple: Triple, tool: Tool, program: PathBuf, cwd: Arc<Path>) -> Self {
        let (args, typed, env, inputs, outputs, cache, launch) = Default::default();
        let (action, called) = (phase, program.clone().into());
        Self {
            phase,
            action,
            triple,
            tool,
            program,
            called,
            args,
            typed,
            env,
            cwd,
            inputs,
            outputs,
            cache,
            launch,
        }
    }

    /// What sets it apart from other kinds of job, for those that only tell kinds apart.
    pub(crate) fn kind(&self) -> impl Serialize {
        (self.phase, self.tool, &self.triple)
    }

    /// What the log says of it.
    pub(crate) fn span(&self) -> tracing::Span {
        let input = self.inputs.first().map(|input| input.name().display());
        tracing::info_span!("job", action = self.action.name(), %self.triple, input = input.map(tracing::field::display))
    }

    /// The words that are not paths.
    pub fn texts(&self) -> impl Iterator<Item = &OsStr> {
        self.args.iter().filter_map(Word::text)
    }

    /// The outputs that stay, as the command spells them.
    pub fn named_outputs(&self) -> impl Iterator<Item = &Path> {
        self.outputs.iter().filter(|output| !output.is_temp()).map(File::name)
    }

    /// The same as absolute paths.
    pub(crate) fn output_paths(&self) -> impl Iterator<Item = PathBuf> {
        self.named_outputs().map(|name| self.cwd.join(name))
    }
}
