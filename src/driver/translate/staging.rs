//! Objects that the compiler would not get to after a failure. Each is compiled to a temporary, at
//! once, and is put in place when the jobs before it have succeeded.

use foldhash::HashSet;

use super::Step;
use super::words::TempNames;
use crate::driver::bind::OnFailure;
use crate::driver::flags::{Flags, Role, Trust};
use crate::driver::rewrite::has_plain_outputs;
use crate::model::job::{File, Phase, Tool};

/// Gives a temporary to each compile that would otherwise wait only for others' success.
pub(super) fn stage(steps: &mut [Step], names: &mut TempNames) {
    let Some(first) = steps.iter().position(|it| it.on_failure != OnFailure::GoesOn) else {
        return;
    };
    let needed: HashSet<_> = steps.iter().flat_map(|step| step.needs.clone()).collect();
    let origin = steps[first].origin.clone();
    for (index, step) in steps.iter_mut().enumerate().skip(first + 1) {
        let [File::Named(path), others @ ..] = &step.job.outputs[..] else { continue };
        let flags = Flags::of(&step.job);
        let is_object = step.job.tool == Tool::Clang
            && matches!(step.job.phase, Phase::Backend | Phase::Assemble);
        let writes_no_more = others.iter().all(File::is_temp)
            && flags.trust >= Trust::Nameless
            && !flags.has_role(Role::SideOutput);
        let is_free = step.origin != origin && !needed.contains(&index);
        if is_object && writes_no_more && is_free && has_plain_outputs(&flags) {
            let temporary = names.like(path.file_name().unwrap_or_default().as_ref());
            step.staged = Some(path.clone());
            step.job.outputs[0] = File::Temp(temporary);
        }
    }
}
