//! The tools that list things: `commands`, `inputs`, `multi-inputs`, `rules` and `targets`.

use std::collections::BTreeSet;

use bstr::ByteSlice;

use super::{Call, after_inputs, commands_of, put};
use crate::frontend::ninja::{
    Error, FileId, Manifest, Name, Result, leading_number, quote, suggestion,
};

pub(super) fn commands(call: &mut Call) -> Result<u8> {
    let (manifest, targets) = (&call.project.manifest, call.targets()?);
    let files = if call.has('s') { targets } else { after_inputs(manifest, &targets) };
    for edge in commands_of(manifest, &files) {
        put(call.out, &[&manifest.command(edge), b"\n"])?;
    }
    Ok(0)
}

/// All that `targets` are made from but phony names, each after its own inputs.
fn all_inputs(manifest: &Manifest, targets: &[FileId]) -> Vec<FileId> {
    let edges = targets.iter().filter_map(|&target| manifest[target].producer);
    let direct: Vec<_> = edges.flat_map(|edge| manifest.inputs(edge)).copied().collect();
    let mut inputs = after_inputs(manifest, &direct);
    inputs.retain(|&input| !manifest[input].producer.is_some_and(|edge| manifest.is_phony(edge)));
    inputs
}

fn terminator(call: &Call) -> &'static [u8] {
    if call.has('0') { b"\0" } else { b"\n" }
}

pub(super) fn inputs(call: &mut Call) -> Result<u8> {
    let (manifest, end) = (&call.project.manifest, terminator(call));
    let spell = |input| {
        let (mut word, path) = (Vec::new(), manifest.path(input));
        if call.has('E') {
            word.extend(path.iter())
        } else {
            quote(path, &mut word)
        }
        word
    };
    let mut words: Vec<_> = all_inputs(manifest, &call.targets()?).into_iter().map(spell).collect();
    if !call.has('d') {
        words.sort();
    }
    words.iter().try_for_each(|word| put(call.out, &[word, end]))?;
    Ok(0)
}

pub(super) fn inputs_of_each(call: &mut Call) -> Result<u8> {
    let (manifest, end) = (&call.project.manifest, terminator(call));
    let between = call.options.iter().rfind(|option| option.0 == 'd').map_or(&b"\t"[..], |d| &d.1);
    for target in call.targets()? {
        for input in all_inputs(manifest, &[target]) {
            put(call.out, &[manifest.path(target), between, manifest.path(input), end])?;
        }
    }
    Ok(0)
}

pub(super) fn rules(call: &mut Call) -> Result<u8> {
    let variables = &call.project.manifest.variables;
    let mut rules: Vec<_> = variables.top_rules().collect();
    rules.sort_by_key(|rule| &rule.name);
    for rule in rules {
        match variables.unexpanded(rule, Name::DESCRIPTION).filter(|_| call.has('d')) {
            Some(description) => put(call.out, &[&rule.name, b": ", &description, b"\n"])?,
            None => put(call.out, &[&rule.name, b"\n"])?,
        }
    }
    Ok(0)
}

pub(super) fn targets(call: &mut Call) -> Result<u8> {
    let manifest = &call.project.manifest;
    let word = |at: usize| call.words.get(at).map(|word| &word[..]);
    let outputs =
        manifest.edges().flat_map(|edge| manifest.outputs(edge).iter().map(move |&f| (edge, f)));
    match (word(0), word(1)) {
        (None, _) => return tree(call, 1),
        (Some(b"depth"), depth) => return tree(call, depth.map_or(1, leading_number)),
        (Some(b"all"), _) => {
            for (edge, output) in outputs {
                put(call.out, &[manifest.path(output), b": ", manifest.rule_name(edge), b"\n"])?;
            }
        }
        (Some(b"rule"), None | Some(b"")) => {
            let inputs = manifest.edges().flat_map(|edge| manifest.inputs(edge));
            for &source in inputs.filter(|&&input| manifest[input].producer.is_none()) {
                put(call.out, &[manifest.path(source), b"\n"])?;
            }
        }
        (Some(b"rule"), Some(rule)) => {
            let outputs = outputs.filter(|(edge, _)| manifest.rule_name(*edge) == rule);
            for path in outputs.map(|(_, output)| manifest.path(output)).collect::<BTreeSet<_>>() {
                put(call.out, &[path, b"\n"])?;
            }
        }
        (Some(mode), _) => {
            let (mode, hint) = (mode.as_bstr(), suggestion(mode, ["rule", "depth", "all"]));
            return Err(Error::new(format!("unknown target tool mode '{mode}'{hint}")));
        }
    }
    Ok(0)
}

/// Prints the roots and their inputs, to a depth if that is positive.
fn tree(call: &mut Call, depth: i64) -> Result<u8> {
    let manifest = &call.project.manifest;
    let roots = manifest.roots()?;
    let mut stack = vec![(None, roots.iter())];
    while let Some((_, files)) = stack.last_mut() {
        let Some(&file) = files.next() else {
            stack.pop();
            continue;
        };
        put(call.out, &[&b"  ".repeat(stack.len() - 1), manifest.path(file)])?;
        if let Some(edge) = manifest[file].producer {
            put(call.out, &[b": ", manifest.rule_name(edge)])?;
            // A cycle is shown once.
            if stack.len() as i64 != depth && stack.iter().all(|(open, _)| *open != Some(edge)) {
                stack.push((Some(edge), manifest.inputs(edge).iter()));
            }
        }
        put(call.out, &[b"\n"])?;
    }
    Ok(0)
}
