//! `-arch` on a target without fat files: one ordinary command for each output and architecture.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use rayon::prelude::*;

use super::{Found, Planned};
use crate::driver::HandOver;
use crate::driver::bind::{Bindings, Destination};
use crate::driver::compiler::Family;
use crate::driver::parse::{Arg, Args, Opt};
use crate::driver::pipeline::{self, Actions};
use crate::driver::probe::Toolchain;
use crate::engine::Engine;
use crate::model::Command;
use crate::model::job::{Phase, Triple};

impl Engine {
    /// The plans for `args`, unless it has no `-arch` or the compiler knows what to do with it.
    pub(super) fn for_each_arch(
        &self,
        found: &Found,
        args: &Args,
    ) -> Result<Option<Planned>, HandOver> {
        let target = args.last(Opt::Target).map(|name| Triple::new(&name.to_string_lossy()));
        let apple = target.map_or(cfg!(target_vendor = "apple"), |target| target.is_apple());
        if apple || !args.has(Opt::Arch) {
            return Ok(None);
        }
        let neutral = args.iter().filter(|arg| {
            !matches!(arg.id, Opt::Arch | Opt::ForArch | Opt::PrintPhases | Opt::PrintBindings)
        });
        let neutral: Vec<_> = neutral.flat_map(|arg| args.spelling(arg)).cloned().collect();
        let listing = self.probe(&found.driver(&neutral)).ok_or(HandOver::DriverError)?;
        if listing.triple.is_apple() {
            return Ok(None);
        }
        let toolchain = found.toolchain(&listing, args);
        let actions = Actions::new(args, &toolchain)?;
        let slicer = Slicer { found, args, toolchain: &toolchain, archs: args.archs() };
        let commands = slicer.commands(&actions, listing.accepted)?;
        let plans = self.with_threads(commands.len(), || {
            commands.par_iter().flat_map_iter(|command| self.plan(command).plans).collect()
        });
        Ok(Some(Planned { actions: Some(actions), plans }))
    }
}

struct Slicer<'a> {
    found: &'a Found<'a>,
    args: &'a Args,
    toolchain: &'a Toolchain,
    archs: Vec<String>,
}

impl Slicer<'_> {
    fn commands(&self, actions: &Actions, accepted: bool) -> Result<Vec<Command>, HandOver> {
        let args = self.args;
        let dumps = args.has(Opt::PrintPhases) || args.has(Opt::PrintBindings);
        if self.archs.len() == 1 || dumps || !accepted {
            // The first architecture's compiler says what is wrong with a rejected command.
            let archs = &self.archs[..if accepted { self.archs.len() } else { 1 }];
            return Ok(archs.iter().map(|arch| self.command(arch, None, |_| true)).collect());
        }
        let inputs = pipeline::inputs(args, self.toolchain)?;
        let links = pipeline::last_phase(args) == Phase::Link;
        let linked = |kind: pipeline::Kind| links && kind.phases().contains(&Phase::Link);
        let Bindings(bindings) = Bindings::new(actions, args, self.toolchain);
        let results = bindings.iter().filter(|binding| binding.is_result);
        let command = |result: &crate::driver::bind::Binding| {
            let arch = result.triple.arch();
            let is_needed = |arg: Arg| {
                let input = inputs.binary_search_by_key(&arg.index, |(input, _)| input.index);
                input.ok().is_none_or(|at| match result.phase {
                    Phase::Link => linked(inputs[at].1),
                    _ => args.value(arg) == result.origin,
                })
            };
            let output = match &result.output {
                // The default name for one architecture, since that for several is Apple's.
                Destination::Named(name) if !args.has(Opt::Output) => {
                    let name = name.to_string_lossy().replace(&format!("-{arch}"), "");
                    Some(OsString::from(name))
                }
                _ => args.last(Opt::Output).map(OsStr::to_owned),
            };
            self.command(arch, output.map(|name| self.tagged(&name, arch)), is_needed)
        };
        Ok(results.map(command).collect())
    }

    fn command(&self, arch: &str, output: Option<OsString>, keep: impl Fn(Arg) -> bool) -> Command {
        let Self { args, found, .. } = self;
        let mut compiler = found.compiler.called.clone();
        let mut words = Vec::new();
        for arg in args.iter().filter(|arg| keep(*arg)) {
            let (spelling, value) = (args.spelling(arg), args.value(arg));
            match arg.id {
                Opt::Arch => {}
                Opt::ForArch => {
                    let meant = &spelling[0].to_string_lossy()["-Xarch_".len()..];
                    words.extend((usual_name(meant) == usual_name(arch)).then(|| value.to_owned()));
                }
                Opt::Output if output.is_some() => {}
                Opt::Target if self.cross_triple(arch).is_some() => {}
                Opt::Depfile => words.extend(["-MF".into(), self.tagged(value, arch)]),
                _ => words.extend_from_slice(spelling),
            }
        }
        words.splice(..0, output.into_iter().flat_map(|name| ["-o".into(), name]));
        match (self.cross_triple(arch), self.toolchain.family) {
            (None, _) => {}
            (Some(triple), Family::Clang) => words.insert(0, format!("--target={triple}").into()),
            (Some(triple), Family::Gcc) => {
                let name = if self.toolchain.cxx { "g++" } else { "gcc" };
                let versioned = format!("{triple}-{name}-{}", self.toolchain.version);
                let exists =
                    crate::driver::compiler::find_program(versioned.as_ref(), &found.command.cwd);
                compiler = exists.map_or_else(|| format!("{triple}-{name}"), |_| versioned).into();
            }
        }
        Command { compiler, args: words, cwd: found.command.cwd.clone() }
    }

    /// The triple that Linux distributions name `arch`'s tools by, unless it is the compiler's own.
    fn cross_triple(&self, arch: &str) -> Option<String> {
        let (arch, own) = (usual_name(arch), &self.toolchain.triple);
        let system = own.as_str().split('-').skip(1);
        let system: Vec<_> = system.filter(|part| !["pc", "unknown"].contains(part)).collect();
        let system = system.join("-");
        let system = system.trim_end_matches("eabihf");
        let float = if arch == "arm" { "eabihf" } else { "" };
        (arch != usual_name(own.arch())).then(|| format!("{arch}-{system}{float}"))
    }

    /// `name` with `arch` before its extension, if there are several architectures.
    fn tagged(&self, name: &OsStr, arch: &str) -> OsString {
        let path = Path::new(name);
        if self.archs.len() == 1 || name == "-" || path.starts_with("/dev") {
            return name.to_owned();
        }
        let mut extension = OsString::from(arch);
        extension.extend(path.extension().into_iter().flat_map(|it| [".".as_ref(), it]));
        path.with_extension(extension).into()
    }
}

fn usual_name(arch: &str) -> &str {
    match arch {
        "arm64" => "aarch64",
        "amd64" => "x86_64",
        "i386" => "i686",
        "armv7" | "armhf" => "arm",
        "ppc64le" => "powerpc64le",
        other => other,
    }
}
