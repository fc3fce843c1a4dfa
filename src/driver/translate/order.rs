//! The waits that make a parallel run leave the files that a serial one would.

use std::collections::HashMap;
use std::path::PathBuf;

use super::Step;
use crate::driver::flags::{Flags, Role, Trust};
use crate::model::job::{Phase, Tool};
use crate::model::paths::as_path;

#[derive(Default)]
struct Uses {
    writer: Option<usize>,
    readers: Vec<usize>,
}

/// Fills in [`Step::after`].
pub(super) fn keep_serial_results(steps: &mut [Step]) {
    if steps.len() == 1 {
        return;
    }
    let mut files: HashMap<PathBuf, Uses> = HashMap::new();
    let mut stems: HashMap<PathBuf, Vec<usize>> = HashMap::new();
    let mut provider = None;
    for index in 0..steps.len() {
        let Step { job, origin, twins, .. } = &steps[index];
        let flags = Flags::of(job);
        let mut after: Vec<_> = provider.into_iter().collect();
        for input in job.inputs.iter().filter(|file| !file.is_temp()) {
            let uses = files.entry(job.cwd.join(input.name())).or_default();
            after.extend(uses.writer);
            uses.readers.push(index);
        }
        let side = flags.iter().filter(|flag| flag.role == Role::SideOutput);
        for output in job.named_outputs().chain(side.map(|flag| as_path(flag.value))) {
            let uses = files.entry(job.cwd.join(output)).or_default();
            after.extend(uses.writer.replace(index).into_iter().chain(uses.readers.drain(..)));
            // It must not leave a file if the compiler would never have got to it.
            after.extend(twins);
        }
        // Files that no option names take their name from the source's, without its folder.
        if job.phase < Phase::Link {
            let namesakes = stems.entry(origin.file_stem().unwrap_or_default().into()).or_default();
            after.extend(namesakes.iter().rev().take(8).filter(|it| steps[**it].origin != *origin));
            namesakes.push(index);
        }
        // Any later file may use a precompiled header or a module without naming it. And a job
        // with a flag that is not known may read or write any file.
        let makes_module = flags.has("-fmodule-output=")
            || job.tool == Tool::Gcc && flags.has_role(Role::Precompiled);
        let takes_any_flags =
            !matches!(job.tool, Tool::Objcopy | Tool::Lipo | Tool::Dsymutil | Tool::Verifier);
        if job.phase == Phase::Precompile
            || makes_module
            || takes_any_flags && flags.trust == Trust::Unknown
        {
            after.extend(provider.unwrap_or(0)..index);
            provider = Some(index);
        }
        after.sort_unstable();
        after.dedup();
        let needs: foldhash::HashSet<_> = steps[index].needs.iter().collect();
        after.retain(|earlier| *earlier != index && !needs.contains(earlier));
        steps[index].after = after;
    }
}
