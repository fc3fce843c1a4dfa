//! A command's inputs, each with the kind that `-x` or its extension gives it.

use std::path::Path;

use super::kind::{Kind, Language, SourceKind};
use crate::driver::HandOver;
use crate::driver::compiler::Family;
use crate::driver::parse::{Arg, Args, Opt};
use crate::driver::probe::Toolchain;

/// The files and linker options of a command, in order.
pub fn inputs(args: &Args, toolchain: &Toolchain) -> Result<Vec<(Arg, Kind)>, HandOver> {
    let mut inputs = Vec::new();
    let mut chosen = None;
    let objective = args.switch(Opt::ObjCxx, Opt::ObjC);
    for arg in args.iter() {
        let value = args.value(arg);
        match arg.id {
            Opt::Language if value == "none" => chosen = None,
            Opt::Language => {
                let kind = value.to_str().and_then(Kind::named);
                chosen = Some(kind.ok_or(HandOver::UnknownLanguage)?);
            }
            Opt::LinkerInput => inputs.push((arg, Kind::Object)),
            Opt::Input => {
                let guess = || guess(Path::new(value), toolchain, objective);
                inputs.push((arg, chosen.unwrap_or_else(guess)));
            }
            _ => {}
        }
    }
    // Only the compiler's plan says what becomes of these.
    if inputs.iter().any(|(_, kind)| kind.is_offloaded()) {
        return Err(HandOver::Offloading);
    }
    Ok(inputs)
}

/// `objective` is whether `-ObjC++` (true) or `-ObjC` (false) overrides the extension.
fn guess(path: &Path, toolchain: &Toolchain, objective: Option<bool>) -> Kind {
    let kind = Kind::of(path).unwrap_or(Kind::Object);
    let gcc = toolchain.family == Family::Gcc;
    match (kind, objective) {
        (Kind::Object, _) => kind,
        (Kind::Bitcode | Kind::IrText | Kind::PrecompiledModule, _) if gcc => Kind::Object,
        (Kind::Source(_, SourceKind::Module), _) if gcc => Kind::Object,
        (_, Some(true)) if !gcc => Kind::Source(Language::ObjCxx, SourceKind::Body),
        (_, Some(false)) if !gcc => Kind::Source(Language::ObjC, SourceKind::Body),
        (Kind::Source(Language::C, source), _) if toolchain.cxx => {
            Kind::Source(Language::Cxx, source)
        }
        (Kind::Preprocessed(Language::C, source), _) if toolchain.cxx => {
            Kind::Preprocessed(Language::Cxx, source)
        }
        // Apple's toolchain preprocesses `.s` too.
        (Kind::Assembly, _) if toolchain.triple.is_apple() => Kind::AssemblySource,
        _ => kind,
    }
}
