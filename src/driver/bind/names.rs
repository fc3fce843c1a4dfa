//! The name that clang gives each output.

use std::path::Path;

use super::Destination;
use crate::driver::compiler::Family;
use crate::driver::parse::{Args, Opt};
use crate::driver::pipeline::{Action, Kind};
use crate::driver::probe::Toolchain;
use crate::model::job::Phase;
use crate::model::paths::appended;

pub(super) struct Namer<'a> {
    output: Option<&'a Path>,
    /// The folder that intermediate files are kept in, if they are kept.
    kept_in: Option<&'a Path>,
    several_archs: bool,
    emit_llvm: bool,
    header_extension: &'static str,
}

impl<'a> Namer<'a> {
    pub fn new(args: &'a Args, toolchain: &Toolchain) -> Self {
        let output = args.last(Opt::Output).map(Path::new);
        let beside_output = output.and_then(Path::parent);
        let kept_in = |mode| beside_output.filter(|_| mode == "obj").unwrap_or(Path::new(""));
        let modern = toolchain.family == Family::Clang && toolchain.version >= 18;
        Self {
            output,
            kept_in: args.last(Opt::SaveTemps).map(kept_in),
            // Only Apple's driver names files by architecture.
            several_archs: toolchain.triple.is_apple() && args.archs().len() > 1,
            emit_llvm: args.has(Opt::EmitLlvm),
            header_extension: if modern { "pch" } else { "gch" },
        }
    }

    pub fn name(
        &self,
        action: &Action,
        origin: &Path,
        arch: Option<&str>,
        is_result: bool,
    ) -> Destination {
        let arch = arch.filter(|_| self.several_archs).map(|arch| format!("-{arch}"));
        let arch = arch.unwrap_or_default();
        let extension = action.kind.extension();
        let stem = Path::new(origin.file_stem().unwrap_or_default());
        let plain = || appended(stem, &format!("{arch}.{extension}"));
        let name = match (action.kind, self.output.filter(|_| is_result)) {
            (Kind::Nothing, _) => return Destination::Nothing,
            (Kind::DebugBundle, _) => appended(origin, ".dSYM"),
            (_, Some(output)) => output.to_owned(),
            _ if is_result && action.phase == Phase::Preprocess => "-".into(),
            _ if !is_result && self.kept_in.is_none() => return Destination::Temp(plain()),
            (Kind::Image, _) => format!("a.out{arch}").into(),
            (Kind::PrecompiledHeader, _) => {
                appended(origin, &format!(".{}", self.header_extension))
            }
            (Kind::Bitcode, _) if !is_result && self.emit_llvm => {
                appended(stem, &format!("{arch}.tmp.bc"))
            }
            _ => plain(),
        };
        let folder = self.kept_in.filter(|_| !is_result);
        Destination::Named(folder.map(|folder| folder.join(&name)).unwrap_or(name))
    }
}
