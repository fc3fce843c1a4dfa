//! The waits that make a parallel run leave the files that a serial one would.

use std::path::PathBuf;

use foldhash::HashMap;

use super::Step;
use crate::driver::bind::OnFailure;
use crate::driver::flags::{Flags, Role, Trust};
use crate::model::job::{Phase, Tool};
use crate::model::paths::as_path;

#[derive(Default)]
struct Uses {
    writer: Option<usize>,
    readers: Vec<usize>,
}

/// What the steps so far do to files.
#[derive(Default)]
pub(super) struct Order {
    files: HashMap<PathBuf, Uses>,
    stems: HashMap<PathBuf, Vec<usize>>,
    provider: Option<usize>,
    /// The steps after whose failure the compiler may run no other.
    fatal: Vec<usize>,
}

impl Order {
    /// The [`Step::after`] of the next step, which has this `index` and these `flags`.
    pub fn waits(&mut self, steps: &[Step], index: usize, flags: &Flags) -> Vec<usize> {
        let Step { job, origin, twins, needs, on_failure, .. } = &steps[index];
        let mut after: Vec<_> = self.provider.into_iter().collect();
        for input in job.inputs.iter().filter(|file| !file.is_temp()) {
            let uses = self.files.entry(job.cwd.join(input.name())).or_default();
            after.extend(uses.writer);
            uses.readers.push(index);
        }
        let side = flags.iter().filter(|flag| flag.role == Role::SideOutput);
        for output in job.named_outputs().chain(side.map(|flag| as_path(flag.value))) {
            let uses = self.files.entry(job.cwd.join(output)).or_default();
            after.extend(uses.writer.replace(index).into_iter().chain(uses.readers.drain(..)));
            // It must not leave a file if the compiler would never have got to it.
            after.extend(twins.iter().chain(&self.fatal));
        }
        self.fatal.extend((*on_failure != OnFailure::GoesOn).then_some(index));
        // Files that no option names take their name from the source's, without its folder.
        if job.phase < Phase::Link {
            let stem = origin.file_stem().unwrap_or_default();
            let namesakes = self.stems.entry(stem.into()).or_default();
            after.extend(namesakes.iter().rev().take(8).filter(|it| steps[**it].origin != *origin));
            namesakes.push(index);
        }
        // Any later file may use a precompiled header or a module without naming it. And a job
        // with a flag that is not known may read or write any file.
        let makes_module = flags.has("-fmodule-output=")
            || job.tool == Tool::Gcc && flags.has_role(Role::Precompiled);
        let takes_any_flags = job.phase != Phase::Bundle
            && !matches!(job.tool, Tool::Objcopy | Tool::Lipo | Tool::Dsymutil | Tool::Verifier);
        if job.phase == Phase::Precompile
            || makes_module
            || takes_any_flags && flags.trust == Trust::Unknown
        {
            after.extend(self.provider.replace(index).unwrap_or(0)..index);
        }
        after.sort_unstable();
        after.dedup();
        let needs: foldhash::HashSet<_> = needs.iter().collect();
        after.retain(|earlier| *earlier != index && !needs.contains(earlier));
        after
    }
}
