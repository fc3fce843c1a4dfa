//! `-t compdb` and `-t compdb-targets`.

use std::os::unix::ffi::OsStrExt;

use bstr::{BString, ByteSlice};

use super::{Call, after_inputs, commands_of, put};
use crate::frontend::ninja::{EdgeId, Error, Manifest, Name, Result};
use crate::ui::ninja::complain;

/// ninja's own tests compare it, the wrong name included.
pub(super) const TARGETS_USAGE: &str = "compdb [-hx] target [targets]

options:
  -h     display this help message
  -x     expand @rspfile style response file invocations";

/// The inside of a JSON string. Bytes that are not UTF-8 stay as they are, so that paths survive.
fn json(text: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    for chunk in text.utf8_chunks() {
        let quoted = serde_json::Value::from(chunk.valid()).to_string();
        out.extend(quoted.as_bytes()[1..quoted.len() - 1].iter().chain(chunk.invalid()));
    }
    out
}

/// The command with its response file's contents in place of the option that names the file.
fn with_response(manifest: &Manifest, edge: EdgeId, command: &[u8]) -> Option<BString> {
    let (before, after) = command.split_once_str(&manifest.expand(edge, Name::RSPFILE)?)?;
    let options = ["@", "-f ", "--option-file="];
    let before = options.iter().find_map(|option| before.strip_suffix(option.as_bytes()))?;
    let contents = manifest.expand(edge, Name::RSPFILE_CONTENT).unwrap_or_default();
    Some([before, &contents.replace("\n", " "), after].concat().into())
}

fn print(call: &mut Call, edges: Vec<EdgeId>) -> Result<u8> {
    let (manifest, folder) = (&call.project.manifest, std::env::current_dir()?);
    let edges = edges.into_iter().filter_map(|edge| Some((edge, *manifest.inputs(edge).first()?)));
    put(call.out, &[b"["])?;
    for (at, (edge, input)) in edges.enumerate() {
        let command = manifest.command(edge);
        let expanded = call.has('x').then(|| with_response(manifest, edge, &command)).flatten();
        let fields: [(&[u8], &[u8]); 4] = [
            (b"{\n    \"directory", folder.as_os_str().as_bytes()),
            (b",\n    \"command", &expanded.unwrap_or(command)),
            (b",\n    \"file", manifest.path(input)),
            (b",\n    \"output", manifest.name(edge)),
        ];
        put(call.out, &[if at == 0 { b"\n  " } else { b",\n  " }])?;
        for (key, value) in fields {
            put(call.out, &[key, b"\": \"", &json(value), b"\""])?;
        }
        put(call.out, &[b"\n  }"])?;
    }
    put(call.out, &[b"\n]\n"])?;
    Ok(0)
}

pub(super) fn of_rules(call: &mut Call) -> Result<u8> {
    let (manifest, rules) = (&call.project.manifest, &call.words);
    let is_chosen = |edge: &EdgeId| {
        rules.is_empty() || rules.iter().any(|rule| manifest.rule_name(*edge) == rule)
    };
    print(call, manifest.edges().filter(is_chosen).collect())
}

pub(super) fn of_targets(call: &mut Call) -> Result<u8> {
    if call.words.is_empty() {
        complain("error", "compdb-targets expects the name of at least one target");
        writeln!(call.out, "usage: ninja -t {TARGETS_USAGE}")?;
        return Ok(1);
    }
    let targets = call.targets().map_err(|error| Error::fatal(error.message))?;
    let manifest = &call.project.manifest;
    if let Some(&source) = targets.iter().find(|&&target| manifest[target].producer.is_none()) {
        return Err(Error::fatal(format!(
            "'{}' is not a target (i.e. it is not an output of any `build` statement)",
            manifest.path(source)
        )));
    }
    print(call, commands_of(manifest, &after_inputs(manifest, &targets)))
}
