//! Which entries of a database need which others' outputs, and an order that respects that.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use foldhash::{HashMap, HashMapExt};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Control, DfsEvent, EdgeRef, depth_first_search};

use super::{BadDatabase, Entry};
use crate::driver::parse::{Args, Opt, response};
use crate::driver::pipeline::{Kind, SourceKind, last_phase};
use crate::driver::text::source::Modules;
use crate::driver::without_launchers;
use crate::frontend::commands::Wait;
use crate::model::job::Phase;
use crate::model::paths::{appended, as_path, normal, real};

/// An entry in its place.
#[derive(Clone, Debug)]
pub(super) struct Placed {
    pub entry: Entry,
    /// The absolute paths of its outputs.
    pub outputs: Vec<PathBuf>,
    /// The places of the entries that must be built first.
    pub waits_for: Vec<(usize, Wait)>,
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
    let passed = args.words().iter().map(|word| word.as_bytes()).filter_map(|word| {
        word.strip_prefix(b"-Wp,-MD,").or(word.strip_prefix(b"-Wp,-MMD,"))?.split_str(",").next()
    });
    outputs.extend(passed.map(|depfile| as_path(depfile).to_owned()));
    if let Some(depfile) = args.last(Opt::Depfile) {
        outputs.push(depfile.into());
    } else if args.words().iter().any(|word| word == "-MD" || word == "-MMD") {
        let named = args.last(Opt::Output).map(|name| vec![Path::new(name).with_extension("d")]);
        outputs.extend(named.unwrap_or_else(|| by_source(".d")));
    }
    outputs
}

/// The files that a link may read because of its options.
fn linked(words: &[OsString]) -> Vec<PathBuf> {
    let words = words.iter().map(|word| word.as_bytes());
    let pieces: Vec<_> = words.clone().flat_map(|word| word.split_str(",")).collect();
    let values = |option: &'static str| {
        pieces
            .iter()
            .enumerate()
            .filter_map(|(at, piece)| {
                let joined = piece.strip_prefix(option.as_bytes())?;
                if joined.is_empty() { pieces.get(at + 1).copied() } else { Some(joined) }
            })
            .collect::<Vec<_>>()
    };
    let passed =
        words.filter_map(|word| word.strip_prefix(b"-Wl,")).flat_map(|it| it.split_str(","));
    let mut files: Vec<_> = passed.map(|piece| as_path(piece).to_owned()).collect();
    for folder in values("-L").into_iter().map(as_path) {
        for library in values("-l") {
            let names = [".so", ".a", ".dylib"].map(|it| [b"lib", library, it.as_bytes()].concat());
            let names = names.iter().map(Vec::as_slice).chain(library.strip_prefix(b":"));
            files.extend(names.map(|name| folder.join(as_path(name))));
        }
    }
    files
}

impl Dependencies {
    fn of(entry: &Entry) -> Self {
        let (cwd, (program, words)) = (&entry.command.cwd, without_launchers(&entry.command));
        let words = response::expand(words, cwd, true).unwrap_or_else(|_| words.to_vec());
        let args = Args::parse_for(program, words, cwd, |_, _| 0);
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
        if last_phase(&args) == Phase::Link {
            dependencies.named.extend(linked(args.words()).iter().map(|it| normal(cwd, it)));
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
    let dependencies: Vec<_> = entries.iter().map(Dependencies::of).collect();
    let is_new = are_new(&entries, &dependencies);
    let kept = entries.into_iter().zip(dependencies).zip(is_new);
    let (entries, dependencies): (Vec<_>, Vec<_>) =
        kept.filter_map(|(it, is_new)| is_new.then_some(it)).unzip();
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
        let waits_for = needs.edges(NodeIndex::new(at));
        let waits_for = waits_for.map(|it| (places[&it.target().index()], *it.weight())).collect();
        Some(Placed { entry, outputs, waits_for })
    });
    Ok(placed.collect())
}

/// For each entry, whether it is more than a repeat of one whose files are still as that left them.
fn are_new(entries: &[Entry], dependencies: &[Dependencies]) -> Vec<bool> {
    let (mut runs, mut writers) = (HashMap::new(), HashMap::new());
    let is_new = |(at, (entry, own)): (usize, (_, _))| {
        let (Entry { command, .. }, Dependencies { outputs, named, .. }): (&_, &_) = (entry, own);
        let is_intact = |run| outputs.iter().chain(named).all(|it| writers.get(it) <= Some(run));
        let is_new = !runs.get(command).is_some_and(is_intact);
        if is_new {
            runs.insert(command, at);
            writers.extend(outputs.iter().map(|output| (output, at)));
        }
        is_new
    };
    entries.iter().zip(dependencies).enumerate().map(is_new).collect()
}

/// An edge from each entry to those that it waits for.
fn needs(dependencies: &[Dependencies]) -> DiGraph<(), Wait> {
    let (mut writers, mut exporters) = (HashMap::<&Path, Vec<usize>>::new(), HashMap::new());
    let (mut graph, mut edges) = (DiGraph::new(), Vec::new());
    for (at, entry) in dependencies.iter().enumerate() {
        for output in &entry.outputs {
            // Of two that write one file, the later wins.
            let writers = writers.entry(output).or_default();
            edges.extend(writers.last().map(|earlier| (at, *earlier, Wait::End)));
            writers.push(at);
        }
        exporters.extend(entry.modules.exports.iter().map(|name| (name, at)));
        graph.add_node(());
    }
    // Any entry may include a header, and gcc takes `x.h.gch` for `x.h` wherever that comes first.
    const INCLUDED: [&str; 5] = ["gch", "h", "hh", "hpp", "inc"];
    let is_implicit =
        |entry: &Dependencies| entry.outputs.iter().any(|it| has_extension(it, &INCLUDED));
    let implicit: Vec<_> =
        (0..dependencies.len()).filter(|at| is_implicit(&dependencies[*at])).collect();
    for (at, entry) in dependencies.iter().enumerate() {
        // clang's driver looks for these itself, and does without if they are not there.
        let forced: Vec<_> = entry.forced.iter().map(|header| appended(header, ".pch")).collect();
        for writers in entry.named.iter().chain(&forced).filter_map(|path| writers.get(&**path)) {
            // It reads what the last writer before it left. A database may also list it too early.
            let (earlier, later) = writers.split_at(writers.partition_point(|it| *it < at));
            edges.extend(earlier.last().or(later.last()).map(|it| (at, *it, Wait::Success)));
            edges.extend(earlier.last().and(later.first()).map(|it| (*it, at, Wait::End)));
        }
        let imported = entry.modules.imports.iter().filter_map(|name| exporters.get(name));
        let implicit = implicit.iter().filter(|_| !is_implicit(entry));
        edges.extend(imported.chain(implicit).map(|on| (at, *on, Wait::Success)));
    }
    edges.sort_unstable();
    edges.dedup_by_key(|(at, on, _)| (*at, *on));
    let edges = edges.into_iter().filter(|(at, on, _)| at != on);
    graph.extend_with_edges(edges.map(|(at, on, it)| (NodeIndex::new(at), NodeIndex::new(on), it)));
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
