//! What a compile job's words say about paths: which words hold one, and where it can end up.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;

use crate::model::job::{File, Job, Phase, Tool, Word};

/// Why a path is on the command line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// A folder to search for headers.
    Search,
    /// A file to compile or include.
    Source,
    /// A file to write, or to name in the depfile.
    Output,
    /// The folder that debug info names as the current one.
    Folder,
    /// The old side of a prefix map, and what the map applies to.
    Map { debug_info: bool, macros: bool },
    /// Used only by features that keep a job where it is.
    Unused,
}

impl Role {
    pub fn is_file(self) -> bool {
        matches!(self, Self::Source | Self::Output)
    }

    /// Whether the compiler derives the names of source files from it.
    pub fn is_read(self) -> bool {
        matches!(self, Self::Search | Self::Source)
    }

    pub fn is_map(self) -> bool {
        matches!(self, Self::Map { .. })
    }

    pub fn maps_debug_info(self) -> bool {
        matches!(self, Self::Map { debug_info: true, .. })
    }

    pub fn maps_macros(self) -> bool {
        matches!(self, Self::Map { macros: true, .. })
    }
}

/// Options of `cc1` whose value is a path, joined to them or in the next word.
const OPTIONS: [(&str, Role); 20] = [
    ("-I", Role::Search),
    ("-F", Role::Search),
    ("-iquote", Role::Search),
    ("-isystem", Role::Search),
    ("-idirafter", Role::Search),
    ("-include", Role::Source),
    ("-imacros", Role::Source),
    ("-dependency-file", Role::Output),
    ("-MD", Role::Output),
    ("-MMD", Role::Output),
    ("-MF", Role::Output),
    ("-MT", Role::Output),
    ("-MQ", Role::Output),
    ("-dumpdir", Role::Unused),
    ("-fcoverage-compilation-dir=", Role::Unused),
    ("-fdebug-compilation-dir=", Role::Folder),
    ("-fcoverage-prefix-map=", Role::Map { debug_info: false, macros: false }),
    ("-fdebug-prefix-map=", Role::Map { debug_info: true, macros: false }),
    ("-fmacro-prefix-map=", Role::Map { debug_info: false, macros: true }),
    ("-ffile-prefix-map=", Role::Map { debug_info: true, macros: true }),
];

/// Parts of the names of options that put paths, or hashes of them, into what a job writes.
const REVEALING: [&str; 27] = [
    "sanitize",
    "profile",
    "coverage",
    "lto",
    "emit-llvm",
    "embed-",
    "openmp",
    "openacc",
    "offload",
    "cuda",
    "plugin",
    "-load",
    "module",
    "pch",
    "vfsoverlay",
    "split-dwarf",
    "record",
    "debug-flags",
    "codeview",
    "gtoggle",
    "unique-internal",
    "verbose-asm",
    "absolute-path",
    "diagnostics-format",
    "xray",
    "-fdump-",
    "working-directory",
];

/// A path within a word.
pub(super) struct Span<'a> {
    /// The index of the word.
    pub word: usize,
    pub role: Role,
    pub before: &'a [u8],
    pub path: &'a [u8],
    pub after: &'a [u8],
}

impl Span<'_> {
    /// What every path that the compiler derives from this one starts with.
    pub fn as_prefix(&self) -> Vec<u8> {
        [self.path, if self.role == Role::Search { b"/" } else { b"" }].concat()
    }
}

pub(super) fn paths(job: &Job) -> Vec<Span<'_>> {
    let (mut spans, mut awaited) = (Vec::new(), None);
    for (word, content) in job.args.iter().enumerate() {
        let whole = |role, path| Span { word, role, before: b"", path, after: b"" };
        let span = match (content, awaited.take()) {
            (Word::Input(n), _) => named(&job.inputs[*n]).map(|path| whole(Role::Source, path)),
            (Word::Output(n), _) => named(&job.outputs[*n]).map(|path| whole(Role::Output, path)),
            (Word::Private { .. }, _) => None,
            (Word::Text(text), Some(role)) => Some(whole(role, text.as_bytes())),
            (Word::Text(text), None) => {
                let text = text.as_bytes();
                let Some(&(name, role)) = option(text) else { continue };
                let (before, value) = text.split_at(name.len());
                awaited = (value.is_empty() && !name.ends_with('=')).then_some(role);
                let end = value.find_byte(b'=').filter(|_| role.is_map()).unwrap_or(value.len());
                let (path, after) = value.split_at(end);
                (!path.is_empty()).then_some(Span { word, role, before, path, after })
            }
        };
        spans.extend(span);
    }
    spans
}

fn option(word: &[u8]) -> Option<&'static (&'static str, Role)> {
    // `-include-pch` and the like are other options.
    let fits = |rest: &[u8]| !rest.starts_with(b"-");
    OPTIONS.iter().find(|(name, _)| word.strip_prefix(name.as_bytes()).is_some_and(fits))
}

fn named(file: &File) -> Option<&[u8]> {
    (!file.is_temp()).then(|| file.name().as_os_str().as_bytes())
}

/// Whether the job turns one C, C++ or Objective-C file into machine code, with no option that
/// records paths beyond debug info and `__FILE__`.
pub(super) fn is_plain_compile(job: &Job) -> bool {
    let revealing = |word: &[u8]| {
        let name = word.split_str("=").next().unwrap_or(word);
        let harmless = ["-D", "-U", "-W", "-fno-", "-gno-"].iter().any(|p| name.starts_with_str(p));
        name.starts_with(b"-")
            && !harmless
            && option(word).is_none()
            && REVEALING.iter().any(|part| name.contains_str(part))
    };
    matches!(job.tool, Tool::Clang | Tool::Gcc)
        && matches!(job.phase, Phase::Backend | Phase::Assemble)
        && matches!(job.inputs[..], [File::Named(_)])
        && source_language(job).is_some()
        && job.value_of("-o") == Some(&Word::Output(0))
        // These ABIs make symbols from a hash of the source's path.
        && !["windows", "uefi", "aix"].iter().any(|system| job.triple.as_str().contains(system))
        && !job.texts().map(OsStr::as_bytes).any(revealing)
}

/// Whether the source is C++, or `None` if it does not pass through the preprocessor.
fn source_language(job: &Job) -> Option<bool> {
    if job.tool == Tool::Gcc {
        return (!job.has("-fpreprocessed"))
            .then(|| job.program.as_os_str().as_bytes().ends_with(b"plus"));
    }
    match job.value_of("-x")?.text()?.to_str()? {
        "c" | "objective-c" => Some(false),
        "c++" | "objective-c++" => Some(true),
        _ => None,
    }
}

pub(super) fn has_debug_info(job: &Job) -> bool {
    let mut words = job.texts().map(OsStr::as_bytes);
    if job.tool == Tool::Gcc {
        return words
            .filter(|word| word.starts_with(b"-g"))
            .last()
            .is_some_and(|last| last != b"-g0");
    }
    words.any(|word| word.starts_with(b"-debug-info-kind"))
}

pub(super) fn is_mapped(path: &[u8], spans: &[Span], applies: fn(Role) -> bool) -> bool {
    // Where the new side holds a `=` too, compilers disagree on which one divides the two.
    let clear = |map: &Span| map.after.rfind_byte(b'=') == Some(0);
    spans.iter().any(|map| applies(map.role) && clear(map) && path.starts_with(map.path))
}

/// Whether `__PRETTY_FUNCTION__` can name a file, as in `(lambda at /src/a.cc:3:4)`, despite a
/// prefix map (`mapped`) or without one.
pub(super) fn names_types_by_file(job: &Job, mapped: bool) -> bool {
    let version = || {
        let folder = Path::new(job.value_of("-resource-dir")?.text()?).file_name()?;
        folder.to_str()?.split('.').next()?.parse::<u32>().ok()
    };
    let honours_map = mapped && version().is_some_and(|major| major >= 19);
    job.tool == Tool::Clang && source_language(job) == Some(true) && !honours_map
}
