//! CMake leaves the depfile options out of its database. Putting them back makes an entry the very
//! job that the build tool will ask for, so that finishing the build finds it cached.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::Entry;
use crate::driver::pipeline::Kind;
use crate::driver::translate::Plan;
use crate::model::Command;
use crate::model::job::File;

/// An entry's command as CMake's build files have it.
pub(super) struct Completed {
    pub command: Command,
    depfile: PathBuf,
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
        let is_affected = |word: &OsString| {
            let word = word.as_encoded_bytes();
            word.starts_with(b"-M") || word.starts_with(b"@") || word.contains_str("record-")
        };
        let is_source = matches!(Kind::of(source.as_ref()), Some(Kind::Source(..)));
        if !is_cmakes || !is_source || args.iter().any(is_affected) {
            return None;
        }
        let top = cwd.ancestors().find(|folder| folder.join("CMakeCache.txt").exists())?;
        let target = cwd.join(object).strip_prefix(top).ok()?.as_os_str().to_owned();
        let depfile = OsString::from_iter([object.as_os_str(), ".d".as_ref()]);
        let mut command = entry.command.clone();
        let at = args.len() - 4;
        command
            .args
            .splice(at..at, ["-MD".into(), "-MT".into(), target, "-MF".into(), depfile.clone()]);
        Some(Self { command, depfile: depfile.into(), for_make: !top.join("build.ninja").exists() })
    }

    /// Sends the depfile to the temporary `name`, unless make needs it.
    pub fn hide_depfile(&self, plan: &mut Plan, name: &Path) {
        let outputs = plan.steps.iter_mut().flat_map(|step| &mut step.job.outputs);
        for output in outputs.filter(|output| !self.for_make && output.name() == self.depfile) {
            *output = File::Temp(name.to_owned());
        }
    }
}
