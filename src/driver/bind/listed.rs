//! Actions and bindings that are read from the compiler's plan, where the options do not foretell
//! them: an offloading compile's GPUs and joins, and the names of outputs in cl mode.
//!
//! Each line must have a tool that Braid knows, and each temporary must come from an earlier line.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use braid_graph::{Dag, NodeId};
use bstr::ByteSlice;
use foldhash::{HashMap, HashSet};

use super::{Binding, Bindings, Destination, OnFailure, Source};
use crate::driver::HandOver;
use crate::driver::parse::{Args, Opt};
use crate::driver::pipeline::{Action, Actions, Kind, Subject};
use crate::driver::probe::{Line, Listing, Parts, output_position};
use crate::model::job::{Phase, Tool, Triple};
use crate::model::paths::appended;

/// The actions and bindings of a command in cl mode or with offloading. `None` is for any other.
pub(crate) fn read(
    listing: &Listing,
    args: &Args,
    temp_dir: &str,
) -> Option<Result<(Actions, Bindings), HandOver>> {
    let reason = match () {
        () if args.is_cl() => HandOver::ClMode,
        () if listing.lines.iter().any(Line::is_offloading) => HandOver::Offloading,
        () => return None,
    };
    let mut reader = Reader {
        args,
        host: &listing.triple,
        temp_dir,
        files: args.values(Opt::Input).collect(),
        actions: Actions { dag: Dag::new(), roots: Vec::new() },
        shared: HashMap::default(),
        bindings: Vec::new(),
        makers: HashMap::default(),
        languages: Vec::new(),
    };
    let read = listing.lines.iter().try_for_each(|line| reader.line(line));
    Some(read.and_then(|()| reader.finish()).ok_or(reason))
}

struct Reader<'a> {
    args: &'a Args,
    host: &'a Triple,
    temp_dir: &'a str,
    /// The inputs that the command names.
    files: HashSet<&'a OsStr>,
    actions: Actions,
    /// The actions of devices, which the GPUs of one architecture have in common.
    shared: HashMap<(String, Action, Vec<NodeId>), NodeId>,
    bindings: Vec<Binding>,
    /// The binding that last wrote each path, as the plan spells it.
    makers: HashMap<&'a OsStr, usize>,
    /// The kind of each source that is compiled.
    languages: Vec<Kind>,
}

impl<'a> Reader<'a> {
    fn line(&mut self, line: &'a Line) -> Option<()> {
        let tool = line.tool()?;
        let phase = line.phase(tool)?;
        let written = output_position(tool, &line.words);
        let written = written.map(|at| Parts::of(tool, &line.words[at]).path);
        // Without Microsoft's linker, clang falls back on one that cannot read its options.
        let is_lost = self.args.is_cl() && phase == Phase::Link && !is_lld_link(line);
        if is_lost || written.is_none() && tool != Tool::Clang {
            return None;
        }
        self.account_for_temporaries(line, tool, written)?;
        let inputs = self.inputs(line, tool, phase);
        let (origin, earlier) = match inputs.first() {
            Some(Source::Binding(index)) => {
                let maker = &self.bindings[*index];
                (maker.origin.clone(), maker.triple.clone())
            }
            Some(Source::File(path)) => (path.clone(), self.host.clone()),
            _ => ("a".into(), self.host.clone()),
        };
        let triple = match tool {
            Tool::Clang => line.device().unwrap_or_else(|| self.host.clone()),
            _ if phase == Phase::Bundle => self.host.clone(),
            _ => earlier,
        };
        let action = self.actions_of(line, (tool, phase), &triple, &inputs)?;
        let output = match written {
            None => Destination::Nothing,
            Some(path) if self.is_temp(path) => Destination::Temp(name(&origin, &triple, path)),
            Some(path) => Destination::Named(path.into()),
        };
        self.makers.extend(written.map(|path| (path, self.bindings.len())));
        let (is_result, on_failure) = (true, OnFailure::GoesOn);
        let binding =
            Binding { action, phase, triple, tool, inputs, output, is_result, origin, on_failure };
        self.bindings.push(binding);
        Some(())
    }

    fn is_temp(&self, path: &OsStr) -> bool {
        path.as_bytes().starts_with_str(self.temp_dir)
    }

    /// Refuses a line with a temporary that no job makes, since the driver may write that itself.
    fn account_for_temporaries(&self, line: &Line, tool: Tool, own: Option<&OsStr>) -> Option<()> {
        let is_known = |word: &OsString| {
            let path = Parts::of(tool, word).path;
            !word.as_bytes().contains_str(self.temp_dir)
                || word.as_bytes().starts_with(b"-object-file-name=")
                || Some(path) == own
                || self.makers.contains_key(path) && line.inputs(tool).contains(&path)
        };
        line.words.iter().all(is_known).then_some(())
    }

    fn inputs(&mut self, line: &Line, tool: Tool, phase: Phase) -> Vec<Source> {
        let is_clang = matches!(tool, Tool::Clang | Tool::ClangAs);
        let mut inputs = Vec::new();
        for (at, path) in line.inputs(tool).into_iter().enumerate() {
            if let Some(&maker) = self.makers.get(path).filter(|_| path != "/dev/null") {
                self.bindings[maker].is_result = false;
                inputs.push(Source::Binding(maker));
            } else if is_clang && at == 0 || !is_clang && self.files.contains(path) {
                inputs.push(Source::File(path.into()));
            }
        }
        inputs.extend((inputs.is_empty() && phase == Phase::Link).then_some(Source::LinkerOption));
        inputs
    }

    /// Adds the actions that one run of a tool does, and gives the last.
    fn actions_of(
        &mut self,
        line: &Line,
        (tool, last): (Tool, Phase),
        triple: &Triple,
        inputs: &[Source],
    ) -> Option<NodeId> {
        let language = line.value("-x").filter(|_| tool == Tool::Clang);
        let language = language.map(|name| Kind::named(name.to_str()?));
        let mut tips = Vec::new();
        for input in inputs {
            tips.extend(match input {
                Source::Binding(index) => Some(self.seen_from(*index, triple)),
                Source::File(path) => {
                    let kind = language.unwrap_or(Kind::of(path).or(Some(Kind::Object)))?;
                    self.languages.extend((last != Phase::Link).then_some(kind));
                    Some(self.add(triple, Phase::Input, kind, Subject::File(path.into()), &[]))
                }
                Source::LinkerOption => None,
            });
        }
        if let Some(kind) = language {
            let done = self.actions.dag[*tips.first()?].phase;
            for &phase in kind?.phases().iter().filter(|it| done < **it && **it < last) {
                let kind = made(phase, self.actions.dag[tips[0]].kind);
                tips[0] = self.add(triple, phase, kind, Subject::Inputs, &tips[..1]);
            }
        }
        let kind = match tips.first().map(|tip| self.actions.dag[*tip].kind) {
            _ if line.has("-fsyntax-only") => Kind::Nothing,
            _ if line.has("-emit-llvm-bc") => Kind::Bitcode,
            from => made(last, from.unwrap_or(Kind::Object)),
        };
        Some(self.add(triple, last, kind, Subject::Inputs, &tips))
    }

    /// The action of a binding, under an Offload if its code is for another GPU than `user`'s.
    fn seen_from(&mut self, binding: usize, user: &Triple) -> NodeId {
        let Binding { action, triple, .. } = self.bindings[binding].clone();
        if triple.gpu().is_none() || triple == *user {
            return action;
        }
        let (kind, gpu) = (self.actions.dag[action].kind, Subject::Arch(triple.to_string()));
        self.add(&triple, Phase::Offload, kind, gpu, &[action])
    }

    fn add(
        &mut self,
        triple: &Triple,
        phase: Phase,
        kind: Kind,
        subject: Subject,
        inputs: &[NodeId],
    ) -> NodeId {
        if triple.gpu().is_none() {
            return self.actions.add(phase, kind, subject, inputs);
        }
        let action = Action { phase, kind, subject: subject.clone() };
        let shared = self.shared.entry((triple.arch().to_owned(), action, inputs.to_vec()));
        *shared.or_insert_with(|| self.actions.add(phase, kind, subject, inputs))
    }

    fn finish(mut self) -> Option<(Actions, Bindings)> {
        // clang gives up on all of CUDA's and HIP's jobs at the first failure. Which other jobs of
        // such a command it counts among them depends on its release and its offload driver.
        let offloaded = self.languages.iter().filter(|kind| kind.is_offloaded()).count();
        let on_failure = match offloaded {
            _ if self.args.is_cl() => OnFailure::Stops,
            0 => OnFailure::GoesOn,
            all if all == self.languages.len() => OnFailure::Stops,
            _ => OnFailure::Unknown,
        };
        self.bindings.iter_mut().rev().skip(1).for_each(|it| it.on_failure = on_failure);
        // The driver asks the machine for its GPUs, which no observer sees, under `native` and for
        // an OpenMP target that is given none.
        let mentions = |text| self.args.words().iter().any(|it| it.as_bytes().contains_str(text));
        let has_defaults = offloaded > 0 && !mentions("native");
        for Binding { triple, .. } in &self.bindings {
            let gpu = triple.gpu().filter(|_| triple.arch() != self.host.arch());
            if !has_defaults && !gpu.and_then(|it| it.split(':').next()).is_none_or(mentions) {
                return None;
            }
        }
        for index in 0..self.bindings.len() {
            if self.bindings[index].is_result {
                let root = self.seen_from(index, self.host);
                self.actions.roots.push(root);
            }
        }
        (!self.bindings.is_empty()).then_some((self.actions, Bindings(self.bindings)))
    }
}

fn is_lld_link(line: &Line) -> bool {
    Path::new(&line.words[0]).file_name().is_some_and(|it| it.as_bytes().starts_with(b"lld-link"))
}

/// The kind of file that `phase` makes of one of the kind `from`.
fn made(phase: Phase, from: Kind) -> Kind {
    match (phase, from) {
        (Phase::Preprocess, Kind::Source(language, source)) => Kind::Preprocessed(language, source),
        (Phase::Preprocess | Phase::Backend, _) => Kind::Assembly,
        (Phase::Precompile, _) => Kind::PrecompiledHeader,
        (Phase::Compile, _) => Kind::Bitcode,
        (Phase::Bundle, _) => Kind::FatBinary,
        (Phase::Link, _) => Kind::Image,
        _ => Kind::Object,
    }
}

/// The name of a temporary, without the random part that it has in the plan.
fn name(origin: &Path, triple: &Triple, listed: &OsStr) -> PathBuf {
    let gpu = triple.gpu().map(|gpu| format!("-{}", gpu.replace(':', "@"))).unwrap_or_default();
    let extension = Path::new(listed).extension().unwrap_or_default().to_string_lossy();
    appended(origin.file_stem().unwrap_or_default().as_ref(), &format!("{gpu}.{extension}"))
}
