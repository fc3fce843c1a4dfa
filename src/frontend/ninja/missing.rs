//! Finds the generated file that a failed compile lacked, in a manifest that has no edge for it.
//!
//! A wrong guess costs one more compile, so the compiler's messages are evidence enough. They also
//! tell of a header that was there, but stale or half written.

use bstr::ByteSlice;
use foldhash::HashSet;

use super::manifest::{EdgeId, FileId, List};
use super::plan::Plan;
use super::slot::{Slots, Stage};
use crate::driver::text::escapes::without_escapes;

fn last_part(path: &[u8]) -> &[u8] {
    path.rsplit_str("/").next().unwrap_or(path)
}

/// The outputs of `edges` whose names are in `messages`.
fn mentioned(plan: &Plan, edges: impl Iterator<Item = EdgeId>, messages: &[u8]) -> Vec<FileId> {
    let plain = without_escapes(messages);
    let words = plain.split(|byte| b" \t\r\n/:,'\"`<>()".contains(byte));
    let names: HashSet<_> = words.filter(|word| word.contains(&b'.')).collect();
    let manifest = plan.manifest();
    let outputs = edges.flat_map(|edge| manifest.outputs(edge)).copied();
    let mut found: Vec<_> =
        outputs.filter(|&it| names.contains(last_part(manifest.path(it)))).collect();
    found.sort_unstable();
    found
}

/// Whether `edge` can wait for `generator` with no cycle, now or after any dyndep file.
fn can_wait(plan: &Plan, slots: &Slots, edge: EdgeId, generator: EdgeId) -> bool {
    let manifest = plan.manifest();
    let (mut stack, mut seen) = (vec![generator], HashSet::default());
    while let Some(next) = stack.pop() {
        if next == edge
            || manifest[next].dyndep.is_some_and(|it| manifest.pending_dyndeps.contains_key(&it))
        {
            return false;
        } else if plan.is_pending(next) {
            let extra = slots[&next].awaited.iter().filter_map(|&file| manifest[file].producer);
            stack.extend(plan.blockers(next).chain(extra).filter(|&earlier| seen.insert(earlier)));
        }
    }
    true
}

/// The files that are worth waiting for before `edge`, which has failed with `messages`, is tried
/// again. `succeeded` has the build's commands in the order in which they did.
pub(super) fn lacked(
    plan: &Plan,
    slots: &Slots,
    edge: EdgeId,
    succeeded: &[EdgeId],
    messages: &[u8],
) -> Vec<FileId> {
    let slot = &slots[&edge];
    let is_due =
        |other: &&EdgeId| plan.must_run(**other) && slots[*other].stage != Stage::Abandoned;
    let others = slots.keys().filter(is_due).chain(&succeeded[slot.seen..]).copied();
    let mut files = mentioned(plan, others, messages);
    // A message names the command's own inputs, whose names other folders may have too.
    let name = |file: &FileId| last_part(plan.manifest().path(*file));
    let own: HashSet<_> = plan.manifest().list(edge, List::Inputs).iter().map(name).collect();
    files.retain(|file| !own.contains(name(file)));
    files.retain(|file| {
        let generator = plan.manifest()[*file].producer.filter(|_| !slot.awaited.contains(file));
        generator.is_some_and(|generator| can_wait(plan, slots, edge, generator))
    });
    files
}

/// What to say of a `file` that `edge` has waited for, unless it has turned out not to read it.
pub(super) fn warning(plan: &Plan, edge: EdgeId, file: FileId) -> Option<String> {
    let (manifest, deps) = (plan.manifest(), &plan.state.project.deps);
    let (name, path) = (manifest.name(edge), manifest.path(file));
    let is_it = |input: &FileId| last_part(manifest.path(*input)) == last_part(path);
    let record = deps.get(manifest.outputs(edge)[0]);
    record.is_none_or(|record| deps.list(&record.inputs).iter().any(is_it)).then(|| {
        format!(
            "'{name}' needs the generated file '{path}', but the manifest has no edge between \
             them; it was built again after that file"
        )
    })
}
