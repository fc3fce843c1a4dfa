//! `-t graph` and `-t query`.

use bstr::ByteSlice;
use foldhash::HashSet;

use super::{Call, put};
use crate::frontend::ninja::{EdgeId, Error, FileId, List, Manifest, Result, load_dyndep};
use crate::ui::ninja::complain;

/// Each file that `targets` lead to, once, before the inputs of its edge.
pub(super) fn before_inputs(manifest: &Manifest, targets: &[FileId]) -> Vec<FileId> {
    let (mut seen, mut order) = (HashSet::default(), Vec::new());
    let mut stack: Vec<_> = targets.iter().rev().copied().collect();
    while let Some(file) = stack.pop() {
        if seen.insert(file) {
            order.push(file);
            stack.extend(
                manifest[file].producer.iter().flat_map(|&e| manifest.inputs(e).iter().rev()),
            );
        }
    }
    order
}

/// Adds what the dyndep file of `file`'s edge says, and tells whether the edge has one.
fn load_dyndep_of(manifest: &mut Manifest, file: FileId) -> bool {
    let dyndep = manifest[file].producer.and_then(|edge| manifest[edge].dyndep);
    if let Some(Err(error)) = dyndep.map(|dyndep| load_dyndep(manifest, dyndep)) {
        complain("warning", format_args!("{error}\n"));
    }
    dyndep.is_some()
}

pub(super) fn draw(call: &mut Call) -> Result<u8> {
    let targets = call.targets()?;
    let (manifest, out) = (&mut call.project.manifest, &mut *call.out);
    // A dyndep file may lead to edges that have others.
    let mut loaded = HashSet::default();
    let files = loop {
        let files = before_inputs(manifest, &targets);
        let new =
            files.iter().filter(|&&file| loaded.insert(file) && load_dyndep_of(manifest, file));
        if new.count() == 0 {
            break files;
        }
    };
    out.write_all(b"digraph ninja {\nrankdir=\"LR\"\n")?;
    out.write_all(b"node [fontsize=10, shape=box, height=0.25]\nedge [fontsize=10]\n")?;
    // ninja names nodes by their addresses, which scripts match as hexadecimal.
    let id = |file: FileId| format!("\"{:#x}\"", 2 * u64::from(file.0) + 2);
    let mut drawn = HashSet::default();
    for file in files {
        let label = manifest.path(file).replace("\\", "/").replace("\"", "\\\"");
        put(out, &[id(file).as_bytes(), b" [label=\"", &label, b"\"]\n"])?;
        let Some(edge) = manifest[file].producer.filter(|&edge| drawn.insert(edge)) else {
            continue;
        };
        let (rule, middle) =
            (manifest.rule_name(edge), format!("\"{:#x}\"", 2 * u64::from(edge.0) + 1));
        if let ([input], [output]) = (manifest.inputs(edge), manifest.outputs(edge)) {
            writeln!(out, "{} -> {} [label=\" {rule}\"]", id(*input), id(*output))?;
            continue;
        }
        writeln!(out, "{middle} [label=\"{rule}\", shape=ellipse]")?;
        for &output in manifest.outputs(edge) {
            writeln!(out, "{middle} -> {}", id(output))?;
        }
        for (list, style) in
            [(List::Inputs, ""), (List::ImplicitInputs, ""), (List::OrderOnly, " style=dotted")]
        {
            for &input in manifest.list(edge, list) {
                writeln!(out, "{} -> {middle} [arrowhead=none{style}]", id(input))?;
            }
        }
    }
    out.write_all(b"}\n")?;
    Ok(0)
}

pub(super) fn query(call: &mut Call) -> Result<u8> {
    if call.words.is_empty() {
        return Err(Error::new("expected a target to query"));
    }
    for word in &call.words {
        let file = call.project.target(word)?;
        load_dyndep_of(&mut call.project.manifest, file);
        let manifest = &call.project.manifest;
        let lines = |mark: &str, files: &[FileId]| -> Vec<u8> {
            let line = |&file| [b"    ", mark.as_bytes(), manifest.path(file), b"\n"].concat();
            files.iter().flat_map(line).collect()
        };
        let section = |title: &str, lines: Vec<u8>| match lines.is_empty() {
            true => lines,
            false => [title.into(), lines].concat(),
        };
        // The outputs of each edge that has the file in those lists, as often as it has it.
        let made_with = |first: List, last: List| -> Vec<u8> {
            let uses = |edge: EdgeId| {
                manifest.lists(edge, first, last).iter().filter(|&&f| f == file).map(move |_| edge)
            };
            manifest
                .edges()
                .flat_map(uses)
                .flat_map(|edge| lines("", manifest.outputs(edge)))
                .collect()
        };
        put(call.out, &[manifest.path(file), b":\n"])?;
        if let Some(edge) = manifest[file].producer {
            writeln!(call.out, "  input: {}", manifest.rule_name(edge))?;
            for (list, mark) in
                [(List::Inputs, ""), (List::ImplicitInputs, "| "), (List::OrderOnly, "|| ")]
            {
                put(call.out, &[&lines(mark, manifest.list(edge, list))])?;
            }
            let validations = lines("", manifest.list(edge, List::Validations));
            put(call.out, &[&section("  validations:\n", validations)])?;
        }
        let validated =
            section("  validation for:\n", made_with(List::Validations, List::Validations));
        put(call.out, &[b"  outputs:\n", &made_with(List::Inputs, List::OrderOnly), &validated])?;
    }
    Ok(0)
}
