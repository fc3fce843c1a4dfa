//! Which entries of a database need which others' outputs, and an order that respects that.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Control, DfsEvent, depth_first_search};

use super::{BadDatabase, Entry};
use crate::driver::parse::{Args, Opt, response};
use crate::driver::pipeline::{Kind, SourceKind, last_phase};
use crate::driver::text::source::Modules;
use crate::driver::without_launchers;
use crate::model::job::Phase;
use crate::model::paths::{appended, normal, real};

/// An entry in its place.
#[derive(Clone, Debug)]
pub(super) struct Placed {
    pub entry: Entry,
    /// The absolute paths of its outputs.
    pub outputs: Vec<PathBuf>,
    /// The places of the entries that must be built first.
    pub waits_for: Vec<usize>,
}

/// What an entry's words say that it makes and uses.
#[derive(Default)]
struct Dependencies {
    outputs: Vec<PathBuf>,
    /// Its inputs, and whatever else might be a precompiled file.
    named: Vec<PathBuf>,
    /// Headers given to `-include`.
    forced: Vec<PathBuf>,
    modules: Modules,
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|it| found == *it))
}

/// The main outputs of a command whose main source is `file`, and their depfiles.
fn outputs(args: &Args, file: &Path) -> Vec<PathBuf> {
    let is_source = |path: &&Path| {
        Kind::of(path).map_or(path.file_name() == file.file_name(), |kind| kind != Kind::Object)
    };
    let by_source = |ending| {
        let sources = args.values(Opt::Input).map(Path::new).filter(is_source);
        sources.filter_map(Path::file_stem).map(|stem| appended(stem.as_ref(), ending)).collect()
    };
    let is_header = matches!(Kind::of(file), Some(Kind::Source(_, SourceKind::Header)));
    let bitcode = args.has(Opt::EmitLlvm);
    let mut outputs: Vec<PathBuf> = match (args.last(Opt::Output), last_phase(args)) {
        (Some(name), _) => vec![name.into()],
        _ if is_header => Vec::new(),
        (None, Phase::Precompile) => by_source(".pcm"),
        (None, Phase::Backend) => by_source(if bitcode { ".ll" } else { ".s" }),
        (None, Phase::Assemble) => by_source(if bitcode { ".bc" } else { ".o" }),
        (None, Phase::Link) => vec!["a.out".into()],
        (None, _) => Vec::new(),
    };
    if let Some(depfile) = args.last(Opt::Depfile) {
        outputs.push(depfile.into());
    } else if args.words().iter().any(|word| word == "-MD" || word == "-MMD") {
        let named = args.last(Opt::Output).map(|name| vec![Path::new(name).with_extension("d")]);
        outputs.extend(named.unwrap_or_else(|| by_source(".d")));
    }
    outputs
}

impl Dependencies {
    fn of(entry: &Entry) -> Self {
        let (cwd, words) = (&entry.command.cwd, without_launchers(&entry.command).1);
        let words = response::expand(words, cwd, true).unwrap_or_else(|_| words.to_vec());
        let args = Args::parse(words, |_, _| 0);
        let absolute = |path: &OsStr| normal(cwd, path);
        let mut dependencies = Self::default();
        dependencies
            .outputs
            .extend(outputs(&args, &entry.file).iter().map(|it| absolute(it.as_ref())));
        dependencies.named.extend(args.values(Opt::Input).map(absolute));
        if !args.has(Opt::Output) && has_extension(&entry.file, &["h", "hh", "hpp", "hxx"]) {
            dependencies
                .outputs
                .extend([".gch", ".pch"].map(|it| appended(&normal(cwd, &entry.file), it)));
        }
        let mut modules = args.has(Opt::StopAfterPrecompile);
        for (at, word) in args.words().iter().map(|word| word.as_bytes()).enumerate() {
            let value = OsStr::from_bytes(word.rsplit_once_str("=").map_or(word, |it| it.1));
            modules |= word.starts_with(b"-fmodule") || word.starts_with(b"-fprebuilt-module");
            if word.starts_with(b"-fmodule-output=") {
                dependencies.outputs.push(absolute(value));
            } else if has_extension(value.as_ref(), &["pch", "gch", "pcm"]) {
                dependencies.named.push(absolute(value));
            } else if word == b"-include" && (at == 0 || args.words()[at - 1] != "-Xclang") {
                dependencies.forced.extend(args.words().get(at + 1).map(|header| absolute(header)));
            }
        }
        if modules {
            // A compiler can find a module by its name alone, so the names have to come from the source.
            dependencies.modules = Modules::of(&std::fs::read(&entry.file).unwrap_or_default());
        }
        dependencies
    }
}

/// Drops repeated entries, keeps those that `files` need, and puts each after what it needs.
pub(super) fn place(entries: Vec<Entry>, files: &[PathBuf]) -> Result<Vec<Placed>, BadDatabase> {
    let mut seen = HashSet::new();
    let is_new: Vec<_> = entries.iter().map(|entry| seen.insert(&entry.command)).collect();
    let entries: Vec<_> =
        entries.into_iter().zip(is_new).filter_map(|(it, new)| new.then_some(it)).collect();
    let dependencies: Vec<_> = entries.iter().map(Dependencies::of).collect();
    let needs = needs(&dependencies);

    let mut order = Vec::new();
    let visit = |event| match event {
        DfsEvent::BackEdge(node, _) => Control::Break(node),
        DfsEvent::Finish(node, _) => {
            order.push(NodeIndex::index(node));
            Control::Continue
        }
        _ => Control::Continue,
    };
    let wanted = wanted(&entries, &dependencies, files)?.into_iter().map(NodeIndex::new);
    if let Some(node) = depth_first_search(&needs, wanted, visit).break_value() {
        return Err(BadDatabase::Cycle(entries[node.index()].file.clone()));
    }
    let places: HashMap<_, _> = order.iter().enumerate().map(|(place, at)| (*at, place)).collect();
    let mut entries: Vec<_> = entries.into_iter().zip(dependencies).map(Some).collect();
    let placed = order.iter().filter_map(|&at| {
        let (entry, Dependencies { outputs, .. }) = entries[at].take()?;
        let waits_for = needs.neighbors(NodeIndex::new(at)).map(|it| places[&it.index()]).collect();
        Some(Placed { entry, outputs, waits_for })
    });
    Ok(placed.collect())
}

/// An edge from each entry to those that it needs.
fn needs(dependencies: &[Dependencies]) -> DiGraph<(), ()> {
    let mut needs: Vec<Vec<usize>> = vec![Vec::new(); dependencies.len()];
    let (mut makers, mut exporters) = (HashMap::new(), HashMap::new());
    for (at, entry) in dependencies.iter().enumerate() {
        // Of two that write one file, the later wins.
        needs[at].extend(entry.outputs.iter().filter_map(|output| makers.insert(&**output, at)));
        exporters.extend(entry.modules.exports.iter().map(|name| (name, at)));
    }
    // gcc takes `x.h.gch` for `x.h` wherever that is included first, so any entry may need it.
    let is_implicit =
        |entry: &Dependencies| entry.outputs.iter().any(|it| has_extension(it, &["gch"]));
    let implicit: Vec<_> =
        (0..dependencies.len()).filter(|at| is_implicit(&dependencies[*at])).collect();
    let mut graph = DiGraph::new();
    for (entry, needs) in dependencies.iter().zip(&mut needs) {
        needs.extend(entry.named.iter().filter_map(|path| makers.get(&**path)));
        needs.extend(entry.modules.imports.iter().filter_map(|name| exporters.get(name)));
        needs.extend(implicit.iter().filter(|_| !is_implicit(entry)));
        // clang's driver looks for this one itself, and does without if it is not there.
        for path in entry.forced.iter().map(|header| appended(header, ".pch")) {
            needs.extend(makers.get(&*path));
        }
        needs.sort_unstable();
        needs.dedup();
        graph.add_node(());
    }
    let edges =
        needs.iter().enumerate().flat_map(|(at, needs)| needs.iter().map(move |on| (at, *on)));
    let edges = edges.filter(|(at, on)| at != on);
    graph.extend_with_edges(edges.map(|(at, on)| (NodeIndex::new(at), NodeIndex::new(on))));
    graph
}

fn wanted(
    entries: &[Entry],
    dependencies: &[Dependencies],
    files: &[PathBuf],
) -> Result<Vec<usize>, BadDatabase> {
    if files.is_empty() {
        return Ok((0..entries.len()).collect());
    }
    let sources: Vec<_> = entries.iter().map(|entry| real(&entry.file)).collect();
    let mut wanted = Vec::new();
    for file in files {
        let (source, output, before) = (real(file), normal(file, ""), wanted.len());
        let builds = |at: &usize| {
            sources[*at].starts_with(&source) || dependencies[*at].outputs.contains(&output)
        };
        wanted.extend((0..entries.len()).filter(builds));
        if wanted.len() == before {
            return Err(BadDatabase::NoEntry(file.clone()));
        }
    }
    wanted.sort_unstable();
    Ok(wanted)
}
