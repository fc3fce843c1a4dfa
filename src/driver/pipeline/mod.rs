//! Stage 2, Pipeline: [`Args`] to a DAG of actions. It knows what must happen, but not by which
//! tool or into which file.

mod inputs;
mod kind;
mod print;

use std::ffi::OsString;

use braid_graph::{Dag, NodeId};

pub use inputs::inputs;
pub use kind::{Kind, Language, SourceKind};

use crate::driver::HandOver;
use crate::driver::compiler::Family;
use crate::driver::parse::{Args, Opt};
use crate::driver::probe::Toolchain;
use crate::model::job::Phase;

/// What tells an action from others of its phase.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Subject {
    /// An input file.
    File(OsString),
    /// An option that is an input of the linker, by its first value.
    LinkerOption(OsString),
    /// The architecture that a `BindArch` chooses, or the triple and GPU that an `Offload` does.
    Arch(String),
    /// Nothing but its inputs.
    Inputs,
}

/// One phase applied to its inputs. Architectures share it until it is bound.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Action {
    /// What it does.
    pub phase: Phase,
    /// The kind of file that it gives.
    pub kind: Kind,
    /// What it is about.
    pub subject: Subject,
}

/// The actions of one command.
#[derive(Debug)]
pub struct Actions {
    /// Every action, each depending on its inputs in order.
    pub dag: Dag<Action>,
    /// The actions whose results the command asks for.
    pub roots: Vec<NodeId>,
}

/// The phase after which the command stops.
pub fn last_phase(args: &Args) -> Phase {
    let stops = [
        (Opt::StopAfterPreprocess, Phase::Preprocess),
        (Opt::OnlyDependencies, Phase::Preprocess),
        (Opt::StopAfterPrecompile, Phase::Precompile),
        (Opt::SyntaxOnly, Phase::Compile),
        (Opt::Analyze, Phase::Compile),
        (Opt::StopAfterBackend, Phase::Backend),
        (Opt::StopAfterAssemble, Phase::Assemble),
    ];
    stops.into_iter().find(|(option, _)| args.has(*option)).map_or(Phase::Link, |(_, last)| last)
}

impl Actions {
    /// Builds the actions that `args` ask for.
    pub fn new(args: &Args, toolchain: &Toolchain) -> Result<Self, HandOver> {
        let mut actions = Self { dag: Dag::new(), roots: Vec::new() };
        let rules = Rules::new(args, toolchain);
        let mut linked = Vec::new();
        for (arg, kind) in inputs(args, toolchain)? {
            let phases = kind.phases();
            if phases[0] > rules.last {
                continue;
            }
            let value = args.value(arg);
            let subject = match arg.id {
                Opt::Input => Subject::File(value.to_owned()),
                _ => Subject::LinkerOption(first_value(&args.spelling(arg)[0], value)),
            };
            let mut tip = actions.add(Phase::Input, kind, subject, &[]);
            for &phase in phases.iter().take_while(|phase| **phase <= rules.last) {
                if let Some((phase, kind)) = rules.apply(phase, actions.dag[tip].kind) {
                    tip = actions.add(phase, kind, Subject::Inputs, &[tip]);
                }
            }
            let links = rules.last == Phase::Link && phases.contains(&Phase::Link);
            if links { &mut linked } else { &mut actions.roots }.push(tip);
        }
        if !linked.is_empty() {
            let link = actions.add(Phase::Link, Kind::Image, Subject::Inputs, &linked);
            actions.roots.push(link);
        }
        actions.bind_archs(args, toolchain);
        Ok(actions)
    }

    pub(super) fn add(
        &mut self,
        phase: Phase,
        kind: Kind,
        subject: Subject,
        inputs: &[NodeId],
    ) -> NodeId {
        let id = self.dag.add(Action { phase, kind, subject });
        inputs.iter().for_each(|input| self.dag.depend(id, *input));
        id
    }

    /// Puts every root under each architecture, and on Apple's targets joins the results.
    fn bind_archs(&mut self, args: &Args, toolchain: &Toolchain) {
        let apple = toolchain.triple.is_apple();
        let mut archs = args.archs();
        if archs.is_empty() && apple {
            archs.push(match toolchain.triple.arch() {
                "aarch64" => "arm64".into(),
                "i486" | "i586" | "i686" => "i386".into(),
                arch => arch.into(),
            });
        }
        if archs.is_empty() {
            return;
        }
        let compiles = self.dag.iter().any(|(_, action)| action.phase == Phase::Backend)
            || self.dag.iter().any(|(_, action)| action.phase == Phase::Assemble);
        let debug = apple && compiles && args.switch(Opt::Debug, Opt::NoDebug) == Some(true);
        for root in std::mem::take(&mut self.roots) {
            let kind = self.dag[root].kind;
            let bind = |arch: &String| {
                self.add(Phase::BindArch, kind, Subject::Arch(arch.clone()), &[root])
            };
            let mut tips: Vec<_> = archs.iter().map(bind).collect();
            let mut then = |phase, kind, tips: &mut Vec<NodeId>| {
                *tips = vec![self.add(phase, kind, Subject::Inputs, tips)];
            };
            if apple && tips.len() > 1 && kind != Kind::Nothing {
                then(Phase::Lipo, kind, &mut tips);
            }
            if debug && kind == Kind::Image {
                then(Phase::Dsymutil, Kind::DebugBundle, &mut tips);
                if args.has(Opt::VerifyDebugInfo) {
                    then(Phase::VerifyDebugInfo, Kind::Nothing, &mut tips);
                }
            }
            self.roots.extend(tips);
        }
    }
}

fn first_value(option: &std::ffi::OsStr, value: &std::ffi::OsStr) -> OsString {
    use std::os::unix::ffi::OsStrExt;
    let comma = option.as_bytes().starts_with(b"-Wl,");
    let first = value.as_bytes().split(|byte| comma && *byte == b',').next();
    std::ffi::OsStr::from_bytes(first.unwrap_or_default()).to_owned()
}

/// What the options make of each phase.
struct Rules {
    last: Phase,
    only_dependencies: bool,
    syntax_only: bool,
    analyze: bool,
    /// The module's interface is a side output of the compile, not a step before it.
    reduced_interface: bool,
    backend: Kind,
}

impl Rules {
    fn new(args: &Args, toolchain: &Toolchain) -> Self {
        let last = last_phase(args);
        let on = |on, off| toolchain.family == Family::Clang && args.switch(on, off) == Some(true);
        let fat = on(Opt::FatLto, Opt::NoFatLto) && toolchain.version >= 17;
        let lto = on(Opt::Lto, Opt::NoLto) && (!fat || args.has(Opt::EmitLlvm));
        let backend = match (lto, args.has(Opt::EmitLlvm), last == Phase::Backend) {
            (true, _, true) => Kind::LtoText,
            (true, _, false) => Kind::LtoBitcode,
            (false, true, true) => Kind::IrText,
            (false, true, false) => Kind::Bitcode,
            (false, false, _) => Kind::Assembly,
        };
        let reduced = args.switch(Opt::ReducedBmi, Opt::NoReducedBmi);
        Self {
            last,
            only_dependencies: args.has(Opt::OnlyDependencies),
            syntax_only: args.has(Opt::SyntaxOnly),
            analyze: args.has(Opt::Analyze),
            reduced_interface: reduced.unwrap_or(toolchain.version >= 22)
                && last > Phase::Precompile,
            backend,
        }
    }

    /// The action that `phase` is on a file of kind `from`, and its result, unless there is none.
    fn apply(&self, phase: Phase, from: Kind) -> Option<(Phase, Kind)> {
        let module = matches!(from, Kind::Preprocessed(_, SourceKind::Module));
        let kind = match (phase, from) {
            (Phase::Link, _) | (_, Kind::Nothing) => return None,
            (Phase::Preprocess, _) if self.only_dependencies => Kind::Dependencies,
            (Phase::Preprocess, Kind::Source(language, source)) => {
                Kind::Preprocessed(language, source)
            }
            (Phase::Preprocess, _) => Kind::Assembly,
            (Phase::Precompile, _) if module && self.reduced_interface => return None,
            (Phase::Precompile | Phase::Compile, _) if self.syntax_only => Kind::Nothing,
            (Phase::Precompile, _) if module => Kind::PrecompiledModule,
            (Phase::Precompile, _) => Kind::PrecompiledHeader,
            (Phase::Compile, _) if self.analyze => return Some((Phase::Analyze, Kind::Findings)),
            (Phase::Compile, _) => Kind::Bitcode,
            (Phase::Backend, _) => self.backend,
            (_, Kind::Assembly) => Kind::Object,
            _ => return None,
        };
        Some((phase, kind))
    }
}
