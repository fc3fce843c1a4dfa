//! Says in users' words what in a command ties its result to its folders, and what cures that.

use std::collections::BTreeSet;
use std::path::Path;

use bstr::{BString, ByteSlice};

use super::roots::{self, Tie};
use crate::driver::flags::{Flags, Role, Trust};
use crate::model::paths::{as_path, bytes_of, under};

/// If `is_same_source`, only the job's own folder is to move.
pub(super) fn describe(flags: &Flags, is_same_source: bool) -> Option<String> {
    let (job, cwd) = (flags.job, bytes_of(&*flags.job.cwd));
    if let Some(flag) = flags.first_below(Trust::Pathless) {
        return Some(format!("{} may put a path into the result", flag.display()));
    } else if !roots::is_plain_compile(job) {
        return Some("only compiles to ELF, Mach-O or WebAssembly are shared".into());
    }
    let mut roots = roots::all(flags);
    if is_same_source {
        roots.retain(|(root, _)| under(cwd, root).is_some());
        if let Some((root, _)) = roots.iter().find(|(root, _)| root != cwd) {
            return Some(format!(
                "build folders in {root} share only by name: move them out of it"
            ));
        }
    }
    let tied = |tie| roots.iter().filter(move |it| it.1 == Some(tie)).map(|(root, _)| root);
    if let Some(root) = tied(Tie::Mention).next() {
        let holds_root = |flag: &&_| bytes_of(*flag).contains_str(root);
        let macros = job.typed.iter().filter(|flag| bytes_of(flag).starts_with(b"-D"));
        let flag = macros.chain(job.typed.iter().rev()).find(holds_root);
        let flag = flag.map_or("a flag".into(), |flag| flag.to_string_lossy());
        Some(format!("{flag} holds its folder's name: give a relative path"))
    } else if tied(Tie::TypeNames).next().is_some() {
        Some(
            "clang names C++ types after their files: give sources and -I by relative paths".into(),
        )
    } else if tied(Tie::DebugInfo).next().is_some() {
        Some(format!("-g records its folder: {}", cure(tied(Tie::DebugInfo), is_same_source)))
    } else {
        let root = tied(Tie::Toolchain).find(|root| under(cwd, root).is_some())?;
        Some(format!("the compiler's own files may lie in {root}"))
    }
}

/// For a job whose command allows its `roots` to move, but whose result showed one.
pub(super) fn by_source(flags: &Flags, roots: &[BString]) -> String {
    let maps_macros = |role| matches!(role, Role::Map { macros: true, .. });
    let is_unmapped = |root: &&BString| {
        let mut read =
            roots::paths(flags).filter(|it| it.is_read() && under(it.path, root).is_some());
        read.any(|span| !roots::is_mapped(&span.as_prefix(), flags, maps_macros))
    };
    let mut unmapped = roots.iter().filter(is_unmapped).peekable();
    match unmapped.peek() {
        Some(_) => {
            format!(
                "its result may hold a path, as by __FILE__ or assert: {}",
                cure(unmapped, false)
            )
        }
        None => "its sources or its messages hold a path that no flag maps".into(),
    }
}

/// The flags that keep `roots` out of a result. One for the whole project is shorter, and leaves
/// debuggers the rest of each path, but it would tell its build folders apart.
fn cure<'a>(roots: impl Iterator<Item = &'a BString>, is_same_source: bool) -> String {
    let widened = |root| project_of(root).filter(|_| !is_same_source).unwrap_or(root);
    let folders: BTreeSet<_> = roots.map(|root| as_path(root)).map(widened).collect();
    let flags = folders.iter().map(|folder| format!(" -ffile-prefix-map={}=.", folder.display()));
    format!("add{}", String::from_iter(flags))
}

/// The top of the project that `folder` lies in, as far as the files there show.
fn project_of(folder: &Path) -> Option<&Path> {
    let is_top = |it: &Path| it.join(".git").exists();
    let is_part = |it: &&Path| {
        is_top(it)
            || ["CMakeLists.txt", "meson.build", "configure"]
                .iter()
                .any(|name| it.join(name).exists())
    };
    let nearest = folder.ancestors().find(is_part)?;
    std::iter::successors(Some(nearest), |it| it.parent().filter(|up| !is_top(it) && is_part(up)))
        .last()
}
