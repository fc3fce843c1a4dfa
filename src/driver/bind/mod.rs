//! Stage 3, Bind: actions to bindings, each a tool with its inputs and its output. It predicts what
//! the compiler would do, and knows no tool's options.

pub(super) mod listed;
mod names;
mod print;

use std::path::PathBuf;

use braid_graph::NodeId;
use foldhash::HashMap;

use crate::driver::compiler::Family;
use crate::driver::parse::{Args, Opt};
use crate::driver::pipeline::{Actions, Kind, Subject};
use crate::driver::probe::Toolchain;
use crate::model::job::{Phase, Tool, Triple};

/// Where a binding's input comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// A file that the command names.
    File(PathBuf),
    /// An option for the linker.
    LinkerOption,
    /// The output of the binding with this index.
    Binding(usize),
}

/// Where a binding's result goes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Destination {
    /// Nowhere.
    Nothing,
    /// A file that stays, or stdout if it is `-`.
    Named(PathBuf),
    /// A temporary, with a name that says what it holds.
    Temp(PathBuf),
}

/// What the driver does with the later jobs of a command when one fails.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnFailure {
    /// It runs those that do not need the failed one.
    #[default]
    GoesOn,
    /// It runs none.
    Stops,
    /// Only the driver itself can say.
    Unknown,
}

/// One run of a tool that does one action, and those before it that the tool can do too.
#[derive(Clone, Debug)]
pub struct Binding {
    /// The last action that it does.
    pub action: NodeId,
    /// That action's phase.
    pub phase: Phase,
    /// The target that the action is bound to.
    pub triple: Triple,
    /// The tool that does it.
    pub tool: Tool,
    /// Its inputs, in order.
    pub inputs: Vec<Source>,
    /// Its output.
    pub output: Destination,
    /// Whether the output is one that the command asks for.
    pub is_result: bool,
    /// The file that its chain starts from.
    pub origin: PathBuf,
    /// What comes of its failure.
    pub on_failure: OnFailure,
}

/// The bindings of one command, in the order in which the compiler would run them.
#[derive(Clone, Debug)]
pub struct Bindings(pub Vec<Binding>);

impl Bindings {
    /// Binds every action that the roots need, each (action, triple) once.
    pub fn new(actions: &Actions, args: &Args, toolchain: &Toolchain) -> Self {
        let save_temps = args.has(Opt::SaveTemps);
        let integrated_as = args.switch(Opt::IntegratedAs, Opt::NoIntegratedAs) != Some(false);
        let mut binder = Binder {
            actions,
            toolchain,
            namer: names::Namer::new(args, toolchain),
            save_temps,
            integrated_as: integrated_as && toolchain.family == Family::Clang,
            integrated_cpp: !save_temps && !args.has(Opt::NoIntegratedCpp),
            embed_bitcode: args.has(Opt::EmbedBitcode),
            bound: HashMap::default(),
            bindings: Vec::new(),
        };
        if toolchain.family == Family::Gcc {
            binder.bind_in_order_of_inputs();
        }
        for root in &actions.roots {
            binder.bind(*root, None, true);
        }
        Self(binder.bindings)
    }
}

struct Binder<'a> {
    actions: &'a Actions,
    toolchain: &'a Toolchain,
    namer: names::Namer<'a>,
    save_temps: bool,
    integrated_as: bool,
    integrated_cpp: bool,
    embed_bitcode: bool,
    bound: HashMap<(NodeId, Triple), usize>,
    bindings: Vec<Binding>,
}

impl Binder<'_> {
    /// gcc finishes each input in turn, where clang does what is not linked first.
    fn bind_in_order_of_inputs(&mut self) {
        let dag = &self.actions.dag;
        let mut tips = Vec::new();
        for &root in &self.actions.roots {
            match dag[root].phase {
                Phase::Link => tips.extend(dag.inputs(root).map(|input| (input, false))),
                _ => tips.push((root, true)),
            }
        }
        tips.sort_by_key(|(tip, _)| tip.index());
        for (tip, is_result) in tips {
            self.bind(tip, None, is_result);
        }
    }

    fn bind(&mut self, id: NodeId, arch: Option<&str>, is_result: bool) -> Source {
        let dag = &self.actions.dag;
        let action = &dag[id];
        match &action.subject {
            Subject::File(path) => return Source::File(path.into()),
            Subject::LinkerOption(_) => return Source::LinkerOption,
            Subject::Arch(arch) => return self.bind(self.only_input(id), Some(arch), is_result),
            Subject::Inputs => {}
        }
        let default = &self.toolchain.triple;
        let triple = arch.map_or_else(|| default.clone(), |arch| default.with_arch(arch));
        if let Some(index) = self.bound.get(&(id, triple.clone())) {
            return Source::Binding(*index);
        }
        let (tool, first) = self.fuse(id);
        // These two leave their input in place, so it is a result as well.
        let kept = is_result && action.phase >= Phase::Dsymutil;
        let inputs: Vec<_> = dag.inputs(first).map(|input| self.bind(input, arch, kept)).collect();
        let origin = match &inputs[0] {
            Source::File(path) => path.clone(),
            Source::LinkerOption => PathBuf::from("a"),
            Source::Binding(index) => match &self.bindings[*index] {
                Binding { output: Destination::Named(program), .. } if kept => program.clone(),
                earlier => earlier.origin.clone(),
            },
        };
        let output = self.namer.name(action, &origin, arch, is_result);
        let index = self.bindings.len();
        self.bound.insert((id, triple.clone()), index);
        let (phase, on_failure) = (action.phase, OnFailure::GoesOn);
        let binding = Binding {
            action: id,
            phase,
            triple,
            tool,
            inputs,
            output,
            is_result,
            origin,
            on_failure,
        };
        self.bindings.push(binding);
        Source::Binding(index)
    }

    /// The tool for an action, and the earliest action that the same run of it does.
    fn fuse(&self, id: NodeId) -> (Tool, NodeId) {
        let dag = &self.actions.dag;
        let gcc = self.toolchain.family == Family::Gcc;
        let compiler = if gcc { Tool::Gcc } else { Tool::Clang };
        let mut first = id;
        while dag[first].phase < Phase::Link {
            let before = self.only_input(first);
            let from_ir = || dag[self.only_input(before)].kind == Kind::Bitcode;
            let fuses = match (dag[before].phase, dag[first].phase) {
                (Phase::Preprocess, phase) => phase != Phase::Assemble && self.integrated_cpp,
                (Phase::Compile, _) => {
                    gcc || !(self.embed_bitcode || self.save_temps && !from_ir())
                }
                (Phase::Backend, _) => self.integrated_as && !self.save_temps,
                _ => false,
            };
            if !fuses {
                break;
            }
            first = before;
        }
        let tool = match dag[first].phase {
            Phase::Assemble if self.integrated_as => Tool::ClangAs,
            Phase::Assemble => Tool::Assembler,
            Phase::Link => Tool::Linker,
            Phase::Lipo => Tool::Lipo,
            Phase::Dsymutil => Tool::Dsymutil,
            Phase::VerifyDebugInfo => Tool::Verifier,
            _ => compiler,
        };
        (tool, first)
    }

    fn only_input(&self, id: NodeId) -> NodeId {
        self.actions.dag.inputs(id).next().expect("every action but an input has one")
    }
}
