//! CMake's database is not quite what its build tool runs: dollar signs are escaped for that tool,
//! and the depfile options are left out. Undoing both makes an entry the very job that the build
//! tool will ask for, so that finishing the build finds it cached.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::Entry;
use crate::driver::pipeline::Kind;
use crate::driver::translate::Plan;
use crate::model::Command;
use crate::model::job::File;

/// `line` as the shell gets it from the build tool, if CMake wrote it, and otherwise as it is.
/// `None` is for a line of CMake's whose flags the build tool or the shell would expand.
pub(super) fn unescaped(line: &[u8]) -> Option<Vec<u8>> {
    let Some((flags, files)) = line.rsplit_once_str(" -o ") else { return Some(line.to_vec()) };
    // A line that has its depfile comes from ninja or Bear, which have unescaped it.
    if !files.contains_str("CMakeFiles/") || flags.contains_str(".o.d") {
        return Some(line.to_vec());
    }
    let (mut bytes, mut quote) = (flags.iter(), None);
    while let Some(byte) = bytes.next() {
        match (byte, quote) {
            (b'\\', None | Some(b'"')) => {
                let escaped = if bytes.as_slice().starts_with(b"$$") { 2 } else { 1 };
                bytes.nth(escaped - 1);
            }
            (b'"' | b'\'', None) => quote = Some(*byte),
            (_, Some(open)) if *byte == open => quote = None,
            (b'$', Some(b'\'')) => _ = bytes.next().filter(|next| **next == b'$')?,
            (b'$' | b'`', None | Some(b'"')) => return None,
            _ => {}
        }
    }
    Some(line.replace("$$", "$"))
}

/// An entry's command as CMake's build files have it.
pub(super) struct Completed {
    pub command: Command,
    depfile: PathBuf,
    /// The object, from the top of the build folder.
    target: OsString,
    /// make will take the object as up to date, so it needs the depfile to notice a changed header.
    /// ninja runs the command again in any case.
    for_make: bool,
}

impl Completed {
    pub fn of(entry: &Entry) -> Option<Self> {
        let Command { args, cwd, .. } = &entry.command;
        let [.., option, object, stop, source] = &args[..] else { return None };
        let is_cmakes =
            option == "-o" && stop == "-c" && object.as_encoded_bytes().contains_str("CMakeFiles/");
        let depfile = OsString::from_iter([object.as_os_str(), ".d".as_ref()]);
        if !is_cmakes || args.contains(&depfile) {
            return None;
        }
        let top = cwd.ancestors().find(|folder| folder.join("CMakeCache.txt").exists())?;
        let target = cwd.join(object).strip_prefix(top).ok()?.as_os_str().to_owned();
        let mut command = entry.command.clone();
        let at = args.len() - 4;
        let options = ["-MD".into(), "-MT".into(), target.clone(), "-MF".into(), depfile.clone()];
        command.args.splice(at..at, options);
        let for_make = !top.join("build.ninja").exists();
        let completed = Self { command, depfile: depfile.into(), target, for_make };
        let is_source = matches!(Kind::of(source.as_ref()), Some(Kind::Source(..)));
        (is_source || completed.make_reads_depfile()).then_some(completed)
    }

    /// Whether CMake lists the depfile for make, which shows that the compiler takes the options.
    pub fn make_reads_depfile(&self) -> bool {
        let depfile = self.command.cwd.join(&self.depfile);
        let mut lists = depfile.ancestors().map(|folder| folder.join("DependInfo.cmake"));
        let listed = [self.target.as_encoded_bytes(), b".d\""].concat();
        self.for_make
            && lists
                .find_map(|list| std::fs::read(list).ok())
                .is_some_and(|list| list.replace("\\", "").contains_str(listed))
    }

    /// Sends the depfile to the temporary `name`, unless make needs it.
    pub fn hide_depfile(&self, plan: &mut Plan, name: &Path) {
        let outputs = plan.steps.iter_mut().flat_map(|step| &mut step.job.outputs);
        for output in outputs.filter(|output| !self.for_make && output.name() == self.depfile) {
            *output = File::Temp(name.to_owned());
        }
    }
}
