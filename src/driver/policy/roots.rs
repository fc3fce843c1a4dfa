//! The folders that a job's paths hang from, and the job's words without them.
//!
//! No setting says where a checkout starts. The roots are the outermost of the folders that the
//! command itself names: its own folder, the source's, the outputs', the search path and the old
//! sides of prefix maps. No root lies in another, so every path has at most one.

use std::borrow::Cow;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};
use object::{CompressionFormat, Object, ObjectSection};

use super::is_plain_target;
use crate::driver::flags::{Flags, Role, Trust};
use crate::model::job::{File, Job, Phase, Tool, Word};
use crate::model::paths::{Relocation, as_path, bytes_of, normal, under};

/// A path within a word.
pub(super) struct Span<'a> {
    word: usize,
    pub role: Role,
    pub path: &'a [u8],
    /// What follows it in the word.
    after: &'a [u8],
}

impl Span<'_> {
    /// Whether the compiler derives the names of source files from it.
    pub fn is_read(&self) -> bool {
        matches!(self.role, Role::Search | Role::Source)
    }

    /// What every path that the compiler derives from this one starts with.
    pub fn as_prefix(&self) -> Vec<u8> {
        [self.path, if self.role == Role::Search { b"/" } else { b"" }].concat()
    }
}

pub(super) fn paths<'a>(flags: &Flags<'a>) -> impl Iterator<Item = Span<'a>> {
    use Role::*;
    flags.iter().filter_map(|flag| {
        let end = match flag.role {
            Map { .. } => flag.value.find_byte(b'=').unwrap_or(flag.value.len()),
            Search | Source | Output | Depfile | Target | OutputFolder | DebugFolder
            | UnusedFolder => flag.value.len(),
            _ => 0,
        };
        let (path, after) = flag.value.split_at(end);
        (!path.is_empty()).then_some(Span { word: flag.last, role: flag.role, path, after })
    })
}

/// Whether a prefix map whose role `applies` covers `path`.
pub(super) fn is_mapped(path: &[u8], flags: &Flags, applies: fn(Role) -> bool) -> bool {
    // Where the new side holds a `=` too, compilers disagree on which one divides the two.
    let is_clear = |map: &Span| map.after.rfind_byte(b'=') == Some(0);
    paths(flags).any(|map| applies(map.role) && is_clear(&map) && path.starts_with(map.path))
}

/// What keeps a root from moving.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tie {
    /// A word holds it where it is not known to be just a path.
    Mention,
    /// Types may be named after files in it.
    TypeNames,
    /// Debug information names it.
    DebugInfo,
    /// The tool could reach it by itself.
    Toolchain,
}

/// Whether the job takes a source to code in a file, for a target that adds no paths of its own.
pub(super) fn is_plain_compile(job: &Job) -> bool {
    matches!(job.tool, Tool::Clang | Tool::Gcc) && writes_plain_code(job)
}

fn writes_plain_code(job: &Job) -> bool {
    matches!(job.phase, Phase::Backend | Phase::Assemble)
        && is_plain_target(&job.triple)
        && job.args.windows(2).any(|pair| pair == [Word::Text("-o".into()), Word::Output(0)])
}

/// An assembler puts its folder in debug information, which its input alone can ask for, and which
/// it may compress unasked.
pub(super) fn may_hide_folder(flags: &Flags, output: &[u8]) -> bool {
    let is_plain = |section: object::Section| {
        section.compressed_file_range().is_ok_and(|it| it.format == CompressionFormat::None)
    };
    flags.job.tool == Tool::Assembler
        && !object::File::parse(output).is_ok_and(|file| file.sections().all(is_plain))
        && !is_mapped(bytes_of(&*flags.job.cwd), flags, |role| matches!(role, Role::Map { .. }))
}

/// The roots of a job that may differ between two runs with the same result, in a fixed order.
pub(super) fn movable(flags: &Flags) -> Vec<BString> {
    let job = flags.job;
    let ends_compile = job.tool == Tool::Assembler
        && job.inputs.iter().all(File::is_temp)
        && writes_plain_code(job);
    if !(is_plain_compile(job) || ends_compile) || flags.trust < Trust::Pathless {
        return Vec::new();
    }
    all(flags).into_iter().filter(|(_, tie)| tie.is_none()).map(|(root, _)| root).collect()
}

/// The roots of a plain compile, each with what ties it down.
pub(super) fn all(flags: &Flags) -> Vec<(BString, Option<Tie>)> {
    let job = flags.job;
    let spans: Vec<_> = paths(flags).collect();
    let mut folders = vec![bytes_of(&*job.cwd).to_vec()];
    for span in &spans {
        let (path, is_file) = (
            as_path(span.path),
            matches!(span.role, Role::Source | Role::Output | Role::Depfile | Role::Target),
        );
        let folder = path.parent().filter(|_| is_file).unwrap_or(path);
        // Tools resolve `../src` to an absolute path that must be moved too.
        let folder =
            if folder.starts_with("..") { normal(&job.cwd, folder) } else { folder.into() };
        let folder = bytes_of(&folder).trim_end_with(|c| c == '/');
        if folder.starts_with(b"/") && !folders.iter().any(|known| known == folder) {
            folders.push(folder.to_vec());
        }
    }
    // clang can name a C++ type after its file in more ways than any prefix map covers.
    let names_types = job.tool == Tool::Clang && flags.value("-x") == Some(b"c++");
    let is_outermost = |a: &&Vec<u8>| !folders.iter().any(|b| b != *a && under(a, b).is_some());
    let tie = |root: &[u8]| {
        let holds_sources =
            || spans.iter().any(|it| it.is_read() && under(it.path, root).is_some());
        if is_toolchain(job, as_path(root)) {
            Some(Tie::Toolchain)
        } else if is_mentioned(job, root, &spans) {
            Some(Tie::Mention)
        } else if names_types && holds_sources() {
            Some(Tie::TypeNames)
        } else {
            (has_debug_info(flags) && !is_mapped_in_debug_info(flags, root))
                .then_some(Tie::DebugInfo)
        }
    };
    folders.iter().filter(is_outermost).map(|root| (root[..].into(), tie(root))).collect()
}

/// Whether the tool could reach `root` by itself, and so would go there from any checkout.
pub(super) fn is_toolchain(job: &Job, root: &Path) -> bool {
    // gcc's own search path is not on its command line. Its program is PREFIX/lib/gcc/TARGET/N/cc1.
    let prefix = job.program.ancestors().nth(5).filter(|_| job.tool == Tool::Gcc);
    let prefix = prefix.filter(|prefix| prefix.parent().is_some());
    let inside = |prefix: &Path| root.starts_with(prefix) && !root.starts_with(prefix.join("src"));
    let system = ["/usr", "/etc", "/lib", "/lib64", "/bin", "/proc", "/dev", "/sys"].map(Path::new);
    job.program.starts_with(root) || system.into_iter().chain(prefix).any(inside)
}

/// Whether a word holds `root` where it is not known to be just a path, as `-DDATA=ROOT/x` does.
fn is_mentioned(job: &Job, root: &[u8], spans: &[Span]) -> bool {
    job.args.iter().enumerate().any(|(at, word)| {
        match spans.binary_search_by_key(&at, |it| it.word) {
            Ok(span) => spans[span].after.contains_str(root),
            Err(_) => word.text().is_some_and(|text| bytes_of(text).contains_str(root)),
        }
    })
}

fn has_debug_info(flags: &Flags) -> bool {
    let last = flags.job.texts().filter(|word| bytes_of(word).starts_with(b"-g")).last();
    flags.has("-debug-info-kind=")
        || flags.job.tool == Tool::Gcc && last.is_some_and(|it| it != "-g0")
}

fn is_mapped_in_debug_info(flags: &Flags, root: &[u8]) -> bool {
    let recorded = paths(flags).filter(|span| span.is_read() || span.role == Role::DebugFolder);
    // clang records the folder that it is told to; gcc asks the system.
    let cwd = (!flags.has_role(Role::DebugFolder)).then(|| bytes_of(&*flags.job.cwd).to_vec());
    let mut paths =
        recorded.map(|span| span.as_prefix()).chain(cwd).filter(|it| under(it, root).is_some());
    paths.all(|path| {
        is_mapped(&path, flags, |role| matches!(role, Role::Map { debug_info: true, .. }))
    })
}

/// The job as it would be after `relocation`. Of its variables, only `PWD` moves.
pub(super) fn moved(flags: &Flags, relocation: &Relocation) -> Job {
    let place = |path: &[u8]| relocation.path(path).map_or_else(|| path.to_vec(), Cow::into_owned);
    let path = |path: &Path| PathBuf::from(OsString::from_vec(place(bytes_of(path))));
    let mut new = Job { cwd: path(&flags.job.cwd).into(), ..flags.job.clone() };
    for file in new.inputs.iter_mut().chain(&mut new.outputs) {
        if let File::Named(name) = file {
            *name = path(name);
        }
    }
    for span in paths(flags) {
        if let Word::Text(text) = &mut new.args[span.word] {
            let before = &bytes_of(text)[..text.len() - span.path.len() - span.after.len()];
            *text = OsString::from_vec([before, &place(span.path), span.after].concat());
        }
    }
    for (_, value) in new.env.iter_mut().filter(|(name, _)| name == "PWD") {
        *value = value.as_ref().map(|value| path(Path::new(value)).into());
    }
    new
}

/// What is left of each root after each prefix map that it starts with. A map compares text, so
/// that of `/x/a` also changes `/x/a-build`, and the rest of the name reaches the output.
pub(super) fn remainders<'a>(flags: &Flags, roots: &'a [BString]) -> Vec<Option<&'a [u8]>> {
    let maps = paths(flags).filter(|span| matches!(span.role, Role::Map { .. }));
    maps.flat_map(|map| roots.iter().map(move |root| root.strip_prefix(map.path))).collect()
}
