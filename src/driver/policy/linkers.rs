//! What mold and gold make of the calls that would keep any other tool's result out of the cache.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use crate::model::job::{Job, Tool};
use crate::model::paths::{as_path, bytes_of};
use crate::process::{Access, Observation, Stamp};

type Accesses = Vec<(PathBuf, Access)>;

/// The linker plugins that list no folder of libraries, as their files' names start.
const PLAIN_PLUGINS: [&str; 2] = ["liblto_plugin.so", "LLVMgold"];

/// `None` if `observed` holds as it is.
pub(super) fn interpret(job: &Job, observed: &Observation) -> Option<Observation> {
    (job.tool == Tool::Linker).then_some(())?;
    let loaded = observed.paths.iter().filter(|(_, access)| matches!(access, Access::Loaded(_)));
    let paths = loaded.map(|(path, _)| name_of(path)).find_map(|name| match name {
        b"mold" => without_old_output(job, &observed.paths),
        _ if name.ends_with(b"ld.gold") => with_lookups(job, &observed.paths),
        _ => None,
    })?;
    Some(Observation { paths, ..observed.clone() })
}

fn name_of(path: &Path) -> &[u8] {
    bytes_of(path.file_name().unwrap_or_default())
}

/// mold moves its old output to a hidden name, overwrites every byte and moves it back. That is
/// only quicker than making a new file.
fn without_old_output(job: &Job, accesses: &Accesses) -> Option<Accesses> {
    let placed = accesses.array_windows().rev().find_map(|[(draft, gone), (output, made)]| {
        let is_move = matches!((gone, made), (Access::Removed | Access::Renamed, Access::Written));
        (is_move && name_of(draft).starts_with(b".")).then_some([draft, output])
    });
    let [draft, output] = placed?;
    let is_main =
        job.outputs.first().is_some_and(|main| job.cwd.join(output).ends_with(main.name()));
    let is_kept = |(path, access): &&(PathBuf, Access)| {
        path != draft && (path != output || *access != Access::Renamed)
    };
    is_main.then(|| accesses.iter().filter(is_kept).cloned().collect())
}

/// gold lists each `-L` folder only to look libraries up in it, and a link that succeeds has opened a
/// file for each that it looked up. So the other names in the folder, its output's too, do not count.
fn with_lookups(job: &Job, accesses: &Accesses) -> Option<Accesses> {
    let words: Vec<_> = job.texts().map(bytes_of).collect();
    let is_plain =
        |plugin| PLAIN_PLUGINS.iter().any(|it| name_of(as_path(plugin)).starts_with_str(it));
    let mut folders = BTreeSet::new();
    for [word, next] in words.array_windows() {
        let value = |joined: &'_ [u8]| {
            if joined.is_empty() { *next } else { &word[word.len() - joined.len()..] }
        };
        folders.extend(word.strip_prefix(b"-L").map(value).map(as_path));
        match word.trim_start_with(|it| it == '-').strip_prefix(b"plugin") {
            Some(b"") if !is_plain(next) => return None,
            Some([b'=', plugin @ ..]) if !is_plain(plugin) => return None,
            _ => {}
        }
    }
    let paths_that = |is_it: fn(&Access) -> bool| {
        let chosen = accesses.iter().filter(|(_, access)| is_it(access));
        chosen.map(|(path, _)| path.as_path()).collect::<BTreeSet<_>>()
    };
    let listed = paths_that(|access| matches!(access, Access::Listed(_)));
    let read = paths_that(|access| matches!(access, Access::Read(_)));
    let found = read.iter().filter(|path| path.parent().is_some_and(|it| listed.contains(it)));
    let names: BTreeSet<_> = found.flat_map(|path| alternatives(as_path(name_of(path)))).collect();
    let mut all = Accesses::new();
    for (path, access) in accesses {
        let (Access::Listed(folder), true) = (access, folders.contains(path.as_path())) else {
            all.push((path.clone(), access.clone()));
            continue;
        };
        all.push((path.clone(), Access::Found(*folder)));
        for file in names.iter().map(|name| path.join(name)).filter(|it| !read.contains(&**it)) {
            // A result must not rest on the presence of a library that came after the listing.
            let was_listed = |entry| Stamp::of(&entry).changed <= folder.changed;
            let access = match job.cwd.join(&file).symlink_metadata().map(was_listed) {
                Err(_) => Access::Absent,
                Ok(true) => Access::Found(Stamp::at(&job.cwd.join(&file))?),
                Ok(false) => return None,
            };
            all.push((file, access));
        }
    }
    Some(all)
}

/// The names that the search which ended at `name` may have looked for.
fn alternatives(name: &Path) -> Vec<PathBuf> {
    match name.extension().map(bytes_of) {
        Some(b"a" | b"so") => vec![name.with_extension("a"), name.with_extension("so")],
        _ => vec![name.to_owned()],
    }
}
