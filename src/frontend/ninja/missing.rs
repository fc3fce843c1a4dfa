//! Finds the generated file that a failed compile lacked, in a manifest that has no edge for it.
//!
//! A wrong guess costs one more compile, so the compiler's messages are evidence enough. They also
//! tell of a header that was there, but stale or half written.

use bstr::ByteSlice;
use foldhash::HashSet;

use super::manifest::{EdgeId, FileId, List};
use super::plan::Plan;
use super::slot::{Slot, Slots, Stage};
use crate::driver::text::escapes::without_escapes;
use crate::model::paths::base_name;

/// The outputs of `edges` whose names are in `messages`.
fn mentioned(plan: &Plan, edges: impl Iterator<Item = EdgeId>, messages: &[u8]) -> Vec<FileId> {
    let plain = without_escapes(messages);
    let words = plain.split(|byte| b" \t\r\n/:,'\"`<>()".contains(byte));
    let names: HashSet<_> = words.filter(|word| word.contains(&b'.')).collect();
    let manifest = plan.manifest();
    let outputs = edges.flat_map(|edge| manifest.outputs(edge)).copied();
    let mut found: Vec<_> =
        outputs.filter(|&it| names.contains(base_name(manifest.path(it)))).collect();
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
/// again.
fn lacked(
    plan: &Plan,
    slots: &Slots,
    edge: EdgeId,
    ended: &[EdgeId],
    messages: &[u8],
) -> Vec<FileId> {
    let slot = &slots[&edge];
    let is_due =
        |other: &&EdgeId| plan.must_run(**other) && slots[*other].stage != Stage::Abandoned;
    let others = slots.keys().filter(is_due).chain(ended).copied();
    let mut files = mentioned(plan, others, messages);
    // A message names the command's own inputs, whose names other folders may have too.
    let name = |file: &FileId| base_name(plan.manifest().path(*file));
    let own: HashSet<_> = plan.manifest().list(edge, List::Inputs).iter().map(name).collect();
    files.retain(|file| !own.contains(name(file)));
    files.retain(|file| {
        let generator = plan.manifest()[*file].producer.filter(|_| !slot.awaited.contains(file));
        generator.is_some_and(|generator| can_wait(plan, slots, edge, generator))
    });
    files
}

/// The commands to wait for before `edge`, which has failed with `messages`, is tried again, if it is
/// to be. `ended` are those that have succeeded since it began, the shell's or not.
pub(super) fn await_generators(
    plan: &Plan,
    slots: &mut Slots,
    edge: EdgeId,
    (ended, has_shell_ended): (&[EdgeId], bool),
    messages: &[u8],
) -> Option<Vec<EdgeId>> {
    let files = lacked(plan, slots, edge, ended, messages);
    if !files.is_empty() {
        slots.get_mut(&edge)?.awaited.extend(&files);
        return files.iter().map(|&file| plan.manifest()[file].producer).collect();
    }
    // A command of the shell's may make a file without declaring it. One that runs waits for nothing.
    let is_running = |slot: &Slot| {
        slot.stage == Stage::Started && slot.attempt.as_ref().is_some_and(|it| it.is_shell())
    };
    let running: Vec<_> = slots.keys().copied().filter(|it| is_running(&slots[it])).collect();
    let slot = slots.get_mut(&edge).filter(|slot| !slot.has_awaited_shell)?;
    slot.has_awaited_shell = (has_shell_ended || !running.is_empty())
        && ["No such file or directory", "file not found"]
            .iter()
            .any(|it| messages.contains_str(it));
    slot.has_awaited_shell.then_some(running)
}

/// What to say once `edge` has succeeded. No file is `named` twice.
pub(super) fn warnings(
    plan: &Plan,
    slot: &Slot,
    edge: EdgeId,
    named: &mut HashSet<FileId>,
) -> Vec<String> {
    let undeclared = slot.has_awaited_shell.then(|| {
        format!(
            "'{}' needs a file that another command makes without declaring it; it was built again \
             after that command",
            plan.manifest().name(edge)
        )
    });
    let declared = |&file: &FileId| warning(plan, edge, file).filter(|_| named.insert(file));
    slot.awaited.iter().filter_map(declared).chain(undeclared).collect()
}

/// What to say of a `file` that `edge` has waited for, unless it has turned out not to read it.
fn warning(plan: &Plan, edge: EdgeId, file: FileId) -> Option<String> {
    let (manifest, deps) = (plan.manifest(), &plan.state.project.deps);
    let (name, path) = (manifest.name(edge), manifest.path(file));
    let is_it = |input: &FileId| base_name(manifest.path(*input)) == base_name(path);
    let record = deps.get(manifest.outputs(edge)[0]);
    record.is_none_or(|record| deps.list(&record.inputs).iter().any(is_it)).then(|| {
        format!(
            "'{name}' needs the generated file '{path}', but the manifest has no edge between \
             them; it was built again after that file"
        )
    })
}
