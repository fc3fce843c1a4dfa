//! Takes a command through Parse, Pipeline, Bind and Translate, or finds why it cannot.

mod arch_archives;
mod arch_files;
mod archs;
mod exemplar;
mod pieces;
mod screen;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use bstr::ByteSlice;
use tracing::debug_span;

use crate::driver::HandOver;
use crate::driver::bind::{Bindings, listed};
use crate::driver::compiler::{Compiler, Compilers, Family, is_compiler_name, is_launcher};
use crate::driver::parse::{Args, Opt, response};
use crate::driver::pipeline::{Actions, Kind, last_phase};
use crate::driver::policy::CompilerRules;
use crate::driver::probe::{Listing, Prober, Toolchain};
use crate::driver::rewrite;
use crate::driver::translate::{Context, Plan};
use crate::driver::wrappers::Wrappers;
use crate::execute::Executor;
use crate::model::job::{Job, Phase};
use crate::model::{Command, Invocation};
use crate::process::Launcher;
use crate::settings::Settings;

/// What the first four stages make of a command.
#[derive(Debug)]
pub struct Planned {
    /// Its actions, unless it is handed over.
    pub actions: Option<Actions>,
    /// One plan, or one for each output when `-arch` is used on a target that is not Apple's.
    pub plans: Vec<Plan>,
}

/// A command whose compiler has been found.
struct Found<'a> {
    compiler: Compiler,
    family: Family,
    words: &'a [OsString],
    command: &'a Command,
    invocation: &'a Invocation,
}

impl Found<'_> {
    fn driver(&self, words: &[OsString]) -> Job {
        self.compiler.job(self.family, words, &self.command.cwd, self.invocation)
    }

    fn toolchain(&self, listing: &Listing, args: &Args) -> Toolchain {
        let cxx = self.compiler.is_cxx() || args.words().iter().any(|it| it == "--driver-mode=g++");
        let (family, version, triple) = (listing.family, listing.version, listing.triple.clone());
        Toolchain { family, version, cxx, triple }
    }
}

/// The command without the caching launchers, such as ccache, that stand before the compiler.
pub(crate) fn without_launchers(command: &Command) -> (&OsStr, &[OsString]) {
    let (mut name, mut words) = (command.compiler.as_os_str(), &command.args[..]);
    while is_launcher(name) {
        // A launcher's own options come before the compiler.
        let is_program = |word: &OsString| is_launcher(word) || is_compiler_name(word);
        let Some(at) = words.iter().take(8).position(is_program) else { break };
        (name, words) = (&words[at], &words[at + 1..]);
    }
    (name, words)
}

/// Plans commands, for an executor that also answers its probes.
pub(crate) struct Driver {
    pub executor: Executor,
    pub compilers: Compilers,
    /// Without it, a wrapper is handed over.
    pub wrappers: Option<Wrappers>,
    /// Why the surroundings rule every command out, if they do.
    surroundings: OnceLock<Result<(), HandOver>>,
    /// How many commands have been planned.
    commands: AtomicUsize,
}

impl Driver {
    /// Does no work until it is asked to.
    pub fn new(settings: Settings, invocation: Invocation) -> Self {
        let launcher = Launcher::new(invocation, settings.warm, settings.jobs);
        let shortcuts = rewrite::shortcuts(&settings);
        let executor = Executor::new(settings, launcher, &CompilerRules, shortcuts);
        let (compilers, surroundings, commands) = Default::default();
        Self { executor, compilers, wrappers: None, surroundings, commands }
    }

    pub fn prober(&self) -> Prober<'_> {
        Prober(&self.executor)
    }

    /// Plans `command`. It runs no job and writes none of the command's files.
    pub fn plan(&self, command: &Command) -> Planned {
        let (name, words) = without_launchers(command);
        let invocation = &self.executor.launcher.invocation;
        let (compiler, family) = self.compilers.find(name, &command.cwd, &invocation.env);
        if family == Err(HandOver::UnknownCompiler)
            && let Some(plan) = arch_archives::plan(command, &invocation.env)
        {
            return Planned { actions: None, plans: vec![plan] };
        }
        let found =
            Found { compiler, family: family.unwrap_or(Family::Gcc), words, command, invocation };
        family.and_then(|_| self.take_apart(&found)).unwrap_or_else(|reason| {
            let (whole, is_wrapper) = (found.driver(words), reason == HandOver::Wrapper);
            let wrappers = self.wrappers.as_ref().filter(|_| is_wrapper);
            let followed = wrappers.and_then(|it| it.plan(&whole, &self.executor));
            tracing::debug!(%reason, is_followed = followed.is_some(), "handing over");
            let plan = followed.unwrap_or_else(|| Plan::handing_over(whole, reason));
            Planned { actions: None, plans: vec![plan] }
        })
    }

    fn take_apart(&self, found: &Found) -> Result<Planned, HandOver> {
        let cwd = &found.command.cwd;
        let whole = found.driver(found.words);
        (*self.surroundings.get_or_init(|| screen::surroundings(found.invocation)))?;
        screen::words(found.words)?;
        let words = response::expand(found.words, cwd, found.family == Family::Clang)?;
        let mut args = self.parse(words, &whole)?;
        if args.is_cl() {
            screen::read_variables(&["CL".into(), "_CL_".into()], found.invocation)?;
        }
        if let Some(planned) = archs::for_each_arch(self, found, &args)? {
            return Ok(planned);
        }
        let dumps = |arg| matches!(arg, Opt::PrintPhases | Opt::PrintBindings);
        let dump = args.iter().map(|arg| arg.id).find(|id| dumps(*id));
        let listing = match (found.family, dump) {
            (Family::Clang, None) => pieces::probe_in_pieces(self.prober(), found, &args)
                .or_else(|| exemplar::probe(self.prober(), found, &args))
                .or_else(|| self.prober().probe(&whole)),
            (Family::Gcc, Some(_)) => return Err(HandOver::DriverError),
            // gcc answers a response file with others, which it has removed by the time it exits.
            _ => {
                let kept = args.iter().filter(|arg| !dumps(arg.id));
                let kept: Vec<_> = kept.flat_map(|arg| args.spelling(arg)).cloned().collect();
                self.prober().probe(&found.driver(&kept))
            }
        };
        let listing = listing.filter(|it| it.accepted).ok_or(HandOver::DriverError)?;
        // A name such as `cc` does not say whose driver it is.
        if listing.family != found.family {
            let (compiler, family) = (found.compiler.clone(), listing.family);
            return self.take_apart(&Found { compiler, family, ..*found });
        }
        screen::read_variables(&listing.variables, found.invocation)?;
        if !listing.configurations.is_empty() {
            let files = listing.configurations.iter();
            let words = files.map(|file| response::configuration(&cwd.join(file)));
            let words = words.collect::<Result<Vec<_>, _>>()?.concat();
            args = self.parse(configured(words, &args), &whole)?;
        }
        let (actions, bindings) = match listed::read(&listing, &args, crate::cache::SCRATCH) {
            Some(_) if dump.is_some() => return Err(HandOver::Query),
            Some(read) => read?,
            None => predict(&args, &found.toolchain(&listing, &args))?,
        };
        let context = Context {
            args: &args,
            compiler: &found.compiler,
            whole: &whole,
            invocation: found.invocation,
            temp_dir: crate::cache::SCRATCH,
            serial: self.commands.fetch_add(1, Ordering::Relaxed),
        };
        let mut plan =
            debug_span!("translate").in_scope(|| Plan::new(&bindings, listing, context))?;
        if dump.is_some() {
            let phases = args.has(Opt::PrintPhases);
            let text = if phases {
                Some(actions.phases())
            } else {
                bindings.describe(&found.invocation.temp_dir)
            };
            plan.opening =
                text.and_then(|it| self.amid_warnings(&whole, it)).ok_or(HandOver::Query)?;
            (plan.steps, plan.depfiles) = Default::default();
        }
        Ok(Planned { actions: Some(actions), plans: vec![plan] })
    }

    /// A dump of Braid's, between the warnings that the driver prints before and after its own.
    fn amid_warnings(&self, driver: &Job, dump: Vec<u8>) -> Option<Vec<u8>> {
        let theirs = self.prober().probe(driver).filter(|listing| listing.accepted)?.opening;
        let is_warning =
            |line: &&[u8]| line.contains_str("warning: ") || line.contains_str("note: ");
        let before = theirs.lines_with_terminator().take_while(is_warning);
        let after = theirs.lines_with_terminator().skip_while(is_warning).filter(is_warning);
        Some(bstr::concat(before.chain([&dump[..]]).chain(after)))
    }

    fn parse(&self, words: Vec<OsString>, driver: &Job) -> Result<Args, HandOver> {
        let _span = debug_span!("parse").entered();
        screen::words(&words)?;
        let args = Args::parse_for(&driver.called, words, &driver.cwd, |option, next| {
            // The usual case needs no question, and a wrong guess shows as a mismatch.
            let next = Path::new(next);
            let is_input = Kind::of(next).is_some() && driver.cwd.join(next).is_file();
            let is_whole = option.as_encoded_bytes().contains(&b'=');
            if is_input || is_whole { 0 } else { self.prober().arity(driver, option) }
        });
        screen::args(&args, &driver.cwd)?;
        Ok(args)
    }
}

fn predict(args: &Args, toolchain: &Toolchain) -> Result<(Actions, Bindings), HandOver> {
    let actions = debug_span!("pipeline").in_scope(|| Actions::new(args, toolchain))?;
    let bindings = debug_span!("bind").in_scope(|| Bindings::new(&actions, args, toolchain));
    Ok((actions, bindings))
}

/// The words of `args` amid those of configuration files, where `$` marks one that only links get.
fn configured(configuration: Vec<OsString>, args: &Args) -> Vec<OsString> {
    let (mut first, mut last) = (Vec::new(), Vec::new());
    for word in configuration {
        match word.as_bytes().strip_prefix(b"$") {
            Some(word) => last.push(OsStr::from_bytes(word).to_owned()),
            None => first.push(word),
        }
    }
    last.retain(|_| last_phase(args) == Phase::Link);
    [&first[..], args.words(), &last].concat()
}
