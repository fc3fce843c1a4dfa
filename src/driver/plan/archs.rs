//! `-arch` on a target without fat files: one ordinary command for each output and architecture.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use super::arch_files::{ArchFiles, tagged};
use super::{Driver, Found, Planned};
use crate::driver::HandOver;
use crate::driver::bind::{Binding, Bindings, Destination};
use crate::driver::compiler::Family;
use crate::driver::parse::{Arg, Args, Opt};
use crate::driver::pipeline::{self, Actions};
use crate::driver::probe::Toolchain;
use crate::model::Command;
use crate::model::job::{Phase, Triple};

/// The plans for `args`, unless it has no `-arch` or the compiler knows what to do with it.
pub(super) fn for_each_arch(
    driver: &Driver,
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
    let listing = driver.prober().probe(&found.driver(&neutral)).ok_or(HandOver::DriverError)?;
    if listing.triple.is_apple() {
        return Ok(None);
    }
    let toolchain = found.toolchain(&listing, args);
    let actions = Actions::new(args, &toolchain)?;
    let slicer = Slicer { found, args, toolchain: &toolchain, archs: args.archs() };
    let commands = slicer.commands(&actions, listing.accepted)?;
    let plans =
        braid_graph::map(&commands, driver.executor.launcher.slots()(), |it| driver.plan(it).plans);
    Ok(Some(Planned { actions: Some(actions), plans: plans.into_iter().flatten().collect() }))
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
        if self.archs.len() == 1 || dumps {
            return Ok(self.archs.iter().map(|arch| self.command(arch, None, |_| true)).collect());
        }
        // clang names these after the source, so one architecture would read another's.
        if args.has(Opt::SaveTemps) && self.toolchain.family == Family::Clang {
            return Err(HandOver::PlanMismatch);
        }
        let inputs = pipeline::inputs(args, self.toolchain)?;
        let links = pipeline::last_phase(args) == Phase::Link;
        let linked = |kind: pipeline::Kind| links && kind.phases().contains(&Phase::Link);
        let Bindings(bindings) = Bindings::new(actions, args, self.toolchain);
        let results: Vec<_> = bindings.iter().filter(|binding| binding.is_result).collect();
        let share_output = results.len() > self.archs.len() && args.has(Opt::Output);
        if results.is_empty() || share_output && !accepted {
            // The first architecture's compiler says what is wrong with the command.
            return Ok(vec![self.command(&self.archs[0], None, |_| true)]);
        }
        let command = |result: &Binding| {
            let arch = result.triple.arch();
            let is_needed = |arg: Arg| {
                let input = inputs.binary_search_by_key(&arg.index, |(input, _)| input.index);
                input.ok().is_none_or(|at| match result.phase {
                    Phase::Link => linked(inputs[at].1),
                    _ => args.value(arg) == result.origin,
                })
            };
            let output = match &result.output {
                Destination::Named(name) => Some(name.as_os_str()),
                _ => args.last(Opt::Output),
            };
            self.command(arch, output.map(|name| tagged(name, arch)), is_needed)
        };
        Ok(results.into_iter().map(command).collect())
    }

    fn command(&self, arch: &str, output: Option<OsString>, keep: impl Fn(Arg) -> bool) -> Command {
        let Self { args, found, .. } = self;
        let mut compiler = found.compiler.called.clone();
        let mut words = Vec::new();
        let several = self.archs.len() > 1;
        let is_meant = |arg: Arg| {
            let meant = &args.spelling(arg)[0].to_string_lossy()["-Xarch_".len()..];
            usual_name(meant) == usual_name(arch)
        };
        let folders = args.iter().filter_map(|arg| match arg.id {
            Opt::ForArch if is_meant(arg) => args.value(arg).as_bytes().strip_prefix(b"-L"),
            _ => args.spelling(arg)[0]
                .as_bytes()
                .starts_with(b"-L")
                .then(|| args.value(arg).as_bytes()),
        });
        let folders = folders.map(|folder| OsStr::from_bytes(folder).as_ref()).collect();
        let files = ArchFiles { arch, cwd: &found.command.cwd, folders };
        for arg in args.iter().filter(|arg| keep(*arg)) {
            let (spelling, value) = (args.spelling(arg), args.value(arg));
            match arg.id {
                Opt::Arch => {}
                Opt::ForArch => words.extend(is_meant(arg).then(|| value.to_owned())),
                Opt::Output if output.is_some() => {}
                Opt::Target if self.cross_triple(arch).is_some() => {}
                Opt::Depfile if several => words.extend(["-MF".into(), tagged(value, arch)]),
                _ if several => words.extend(files.spelling(args, arg)),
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
                let exists = crate::driver::compiler::find_program(
                    versioned.as_ref(),
                    &found.command.cwd,
                    &found.invocation.env,
                );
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
