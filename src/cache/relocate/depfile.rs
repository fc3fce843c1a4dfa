//! Renames the paths in a depfile. Compilers wrap its lines by length, so it is laid out afresh.

use bstr::ByteSlice;

use super::shift::Move;
use crate::driver::text::depfile::{Rule, escape, unescape};
use crate::model::job::Tool;

/// The depfile that `tool` would write after `shift`, unless `text` is not laid out as expected.
pub(super) fn translate(text: &[u8], tool: Tool, shift: &Move) -> Option<Vec<u8>> {
    let mut rule = Rule::read(text, tool)?;
    // Compilers and their versions escape these characters differently.
    let rename = |path: &[u8]| {
        let moved = shift.path(path)?.to_vec();
        (moved == path || moved.find_byteset("\\:\t\n").is_none()).then_some(moved)
    };
    for target in &mut rule.targets {
        let plain = unescape(target);
        let moved = rename(&plain)?;
        if moved != plain {
            *target = escape(&moved);
        }
    }
    for file in &mut rule.files {
        *file = rename(file)?;
    }
    Some(rule.write())
}
