//! The folders that a job's paths hang from, and the job's words without them.
//!
//! No setting says where a checkout starts. The roots are the outermost of the folders that the
//! command itself names: its own folder, the source's, the outputs', the search path and the old
//! sides of prefix maps. No root lies in another, so every path has at most one.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path, PathBuf};

use bstr::{BString, ByteSlice};

use super::flags::{self, Role, Span};
use super::shift::{Move, under};
use crate::cache::files::{as_path, bytes_of};
use crate::model::job::{File, Job, Tool, Word};

/// The roots of `job` that may differ between two runs with the same result, in a fixed order.
pub(super) fn movable(job: &Job) -> Vec<BString> {
    if !flags::is_plain_compile(job) {
        return Vec::new();
    }
    let (cwd, spans) = (bytes_of(&*job.cwd), flags::paths(job));
    let mut folders = vec![cwd.to_vec()];
    for span in &spans {
        let path = as_path(span.path);
        let folder = if span.role.is_file() { path.parent().unwrap_or(path) } else { path };
        // Tools resolve `../src` to an absolute path that must be translated too.
        let folder = if folder.starts_with("..") { climb(&job.cwd, folder) } else { folder.into() };
        let folder = bytes_of(&folder).trim_end_with(|c| c == '/');
        if folder.starts_with(b"/") && !folders.iter().any(|known| known == folder) {
            folders.push(folder.to_vec());
        }
    }
    let outermost = |a: &&Vec<u8>| !folders.iter().any(|b| b != *a && under(a, b).is_some());
    let debug = flags::has_debug_info(job);
    let free = |root: &&Vec<u8>| {
        !is_toolchain(job, as_path(root))
            && !is_mentioned(job, root, &spans)
            && (!debug || is_mapped_in_debug_info(job, root, &spans))
    };
    folders.iter().filter(outermost).filter(free).cloned().map(BString::from).collect()
}

fn climb(cwd: &Path, relative: &Path) -> PathBuf {
    let mut path = cwd.to_owned();
    for component in relative.components() {
        match component {
            Component::ParentDir => drop(path.pop()),
            component => path.push(component),
        }
    }
    path
}

/// Whether the tool could reach `root` by itself, and so would go there from any checkout.
pub(crate) fn is_toolchain(job: &Job, root: &Path) -> bool {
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
        let text = word.text().map_or(&[][..], OsStr::as_bytes);
        match spans.iter().find(|span| span.word == at) {
            Some(span) => span.after.contains_str(root),
            None => text.contains_str(root),
        }
    })
}

fn is_mapped_in_debug_info(job: &Job, root: &[u8], spans: &[Span]) -> bool {
    let recorded = spans.iter().filter(|span| span.role.is_read() || span.role == Role::Folder);
    // clang records the folder that it is told to; gcc asks the system.
    let told = spans.iter().any(|span| span.role == Role::Folder);
    let cwd = (!told).then(|| bytes_of(&*job.cwd).to_vec());
    let mut paths = recorded.map(Span::as_prefix).chain(cwd).filter(|p| under(p, root).is_some());
    paths.all(|path| flags::is_mapped(&path, spans, Role::maps_debug_info))
}

/// `job` as it would be after `shift`. Of its variables, only `PWD` moves.
pub(super) fn moved(job: &Job, shift: &Move) -> Job {
    let place = |path: &[u8]| shift.path(path).map_or_else(|| path.to_vec(), Cow::into_owned);
    let path = |path: &Path| PathBuf::from(OsString::from_vec(place(bytes_of(path))));
    let mut new = job.clone();
    new.cwd = path(&job.cwd).into();
    for file in new.inputs.iter_mut().chain(&mut new.outputs) {
        if let File::Named(name) = file {
            *name = path(name);
        }
    }
    for span in flags::paths(job) {
        if let Word::Text(text) = &mut new.args[span.word] {
            *text = OsString::from_vec([span.before, &place(span.path), span.after].concat());
        }
    }
    for (_, value) in new.env.iter_mut().filter(|(name, _)| name == "PWD") {
        *value = value.as_ref().map(|value| path(Path::new(value)).into());
    }
    new
}

/// What is left of each root after each prefix map that it starts with. A map compares text, so
/// that of `/x/a` also changes `/x/a-build`, and the rest of the name reaches the output.
pub(super) fn overlaps<'a>(job: &Job, roots: &'a [BString]) -> Vec<Option<&'a [u8]>> {
    let maps = flags::paths(job).into_iter().filter(|span| span.role.is_map());
    maps.flat_map(|map| roots.iter().map(move |root| root.strip_prefix(map.path))).collect()
}
