//! `-t clean` and `-t cleandead`.

use bstr::{BString, ByteSlice};
use foldhash::HashSet;

use super::{Call, put};
use crate::frontend::ninja::disk::{self, canonical};
use crate::frontend::ninja::{EdgeId, Error, FileId, Manifest, Name, Result, ScopeId, load_dyndep};
use crate::ui::ninja::complain;
use crate::ui::ninja::flags::Verbosity;

/// Files to remove, under a line for `-v`; or why a word names none.
type Group = Result<(Option<String>, Vec<BString>)>;

/// Some of an edge's outputs, with its depfile and response file.
fn files(manifest: &Manifest, edge: EdgeId, outputs: &[FileId]) -> Vec<BString> {
    // A phony's output may be a source.
    if manifest.is_phony(edge) {
        return Vec::new();
    }
    let others = [Name::DEPFILE, Name::RSPFILE].map(|name| manifest.expand(edge, name));
    outputs
        .iter()
        .map(|&file| manifest.path(file).into())
        .chain(others.into_iter().flatten())
        .collect()
}

fn of_edges(manifest: &Manifest, is_chosen: impl Fn(EdgeId) -> bool) -> Vec<BString> {
    let edges = manifest.edges().filter(|&edge| is_chosen(edge));
    edges.flat_map(|edge| files(manifest, edge, manifest.outputs(edge))).collect()
}

fn of_rule(manifest: &Manifest, name: &[u8]) -> Group {
    let (rule, name) = (manifest.variables.find_rule(ScopeId::TOP, name), name.as_bstr());
    rule.ok_or_else(|| Error::new(format!("unknown rule '{name}'")))?;
    Ok((Some(format!("Rule {name}")), of_edges(manifest, |edge| manifest.rule_name(edge) == name)))
}

fn of_target(manifest: &Manifest, name: &[u8]) -> Group {
    let name = canonical(name);
    let (target, name) = (manifest.find(&name), name.as_bstr());
    let target = target.ok_or_else(|| Error::new(format!("unknown target '{name}'")))?;
    let made = super::graph::before_inputs(manifest, &[target]).into_iter();
    let made = made.filter_map(|file| Some(files(manifest, manifest[file].producer?, &[file])));
    Ok((Some(format!("Target {name}")), made.flatten().collect()))
}

/// Outputs that only a dyndep file names are cleaned too, if it is there to be read.
fn load_dyndeps(manifest: &mut Manifest) {
    for edge in manifest.edges() {
        let _ = manifest[edge].dyndep.map(|file| load_dyndep(manifest, file));
    }
}

fn remove(call: &mut Call, groups: Vec<Group>) -> Result<u8> {
    call.project.manifest.variables.check()?;
    let dry_run = call.flags.build.dry_run;
    let is_verbose = dry_run || call.flags.verbosity == Verbosity::Verbose;
    put(call.out, &[b"Cleaning...", if is_verbose { b"\n" } else { b" " }])?;
    let (mut seen, mut count, mut status) = (HashSet::default(), 0, 0);
    let mut fail = |error: Error| {
        complain("error", error);
        status = 1;
    };
    for group in groups {
        let (heading, paths) = group.map_err(&mut fail).unwrap_or_default();
        if let Some(heading) = heading.filter(|_| is_verbose) {
            writeln!(call.out, "{heading}")?;
        }
        for path in paths.into_iter().filter(|path| seen.insert(path.clone())) {
            let found = if dry_run {
                disk::mtime(&path).map(|time| time != 0)
            } else {
                disk::remove(&path)
            };
            if found.map_err(&mut fail) == Ok(true) {
                count += 1;
                if is_verbose {
                    put(call.out, &[b"Remove ", &path, b"\n"])?;
                }
            }
        }
    }
    writeln!(call.out, "{count} files.")?;
    Ok(status)
}

pub(super) fn clean(call: &mut Call) -> Result<u8> {
    load_dyndeps(&mut call.project.manifest);
    let manifest = &call.project.manifest;
    let groups = match (&call.words[..], call.has('r')) {
        ([], true) => return Err(Error::new("expected a rule to clean")),
        ([], false) => {
            let is_chosen = |edge| call.has('g') || !manifest.is_set(edge, Name::GENERATOR);
            vec![Ok((None, of_edges(manifest, is_chosen)))]
        }
        (rules, true) => rules.iter().map(|rule| of_rule(manifest, rule)).collect(),
        (targets, false) => targets.iter().map(|target| of_target(manifest, target)).collect(),
    };
    remove(call, groups)
}

pub(super) fn dead(call: &mut Call) -> Result<u8> {
    let project = &mut call.project;
    load_dyndeps(&mut project.manifest);
    let manifest = &project.manifest;
    let logged = project.log.slots().map(|(file, _)| file);
    let dead = logged.filter(|&file| manifest[file].producer.is_none() && !manifest[file].is_input);
    let dead = dead.map(|file| manifest.path(file).into()).collect();
    remove(call, vec![Ok((None, dead))])
}
