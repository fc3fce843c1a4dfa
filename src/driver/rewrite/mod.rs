//! Shortcuts: ways to the result of a job that missed the cache, from less work. Early cutoff
//! (`split`) skips the backend, a saved opening (`opening`) the parsing of headers, and an inert
//! edit (`inert`) all of it.

pub(super) mod bitcode;
mod inert;
mod moved;
mod numbering;
mod opening;
mod paused;
mod precompiled;
mod split;

use std::path::Path;

pub(crate) use opening::CompilerOpenings;
use rustix::fs::Access as Permission;
pub(crate) use split::admit as admit_split;

use super::flags::{Flags, Role};
use crate::execute::Shortcuts;
use crate::model::job::Word;
use crate::settings::Settings;

pub(crate) fn shortcuts(settings: &Settings) -> Shortcuts {
    let openings = CompilerOpenings::under(settings);
    Shortcuts { rewriter: moved::shortcut, openings, edits: &inert::CompilerEdits }
}

/// Whether the job's clang and its target are among those that the tests run, or a release between.
fn is_tested_clang(flags: &Flags) -> bool {
    let triple = &flags.job.triple;
    ["x86_64", "aarch64", "arm64"].contains(&triple.arch())
        && (triple.is_apple() || triple.as_str().contains("-linux"))
        && matches!(flags.clang_release(), Some(14 | 19..=22))
}

/// Whether all that the job writes is declared, and can simply be replaced. An output that cannot be
/// opened stops the plain job before it says anything else.
pub(super) fn has_plain_outputs(flags: &Flags) -> bool {
    // gcc's `-MF` replaces the name that its `-MD` has.
    let depfile = flags.iter().rfind(|flag| flag.role == Role::Depfile);
    let mut written = flags.iter().filter(|flag| flag.role == Role::Output).chain(depfile);
    let permits = |path: &Path| rustix::fs::access(path, Permission::WRITE_OK).is_ok();
    flags.has("-o")
        && written.all(|it| matches!(flags.words(it), [_, Word::Output(_)]))
        && flags.job.named_outputs().map(|name| flags.job.cwd.join(name)).all(|path| {
            let is_plain =
                path.symlink_metadata().map_or(true, |it| it.is_file() && permits(&path));
            is_plain && path.parent().is_some_and(|folder| folder.is_dir() && permits(folder))
        })
}
