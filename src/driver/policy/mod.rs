//! What the cache and the executor are told of each job, worked out from its tool and its flags.

mod admission;
mod checkouts;
mod linkers;
mod pch;
mod preprocess;
mod roots;
mod ties;

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use bstr::{BString, ByteSlice};

pub(crate) use self::preprocess::includes;
use super::flags::{Flag, Flags, Role, Trust};
use super::rewrite::bitcode::Module;
use super::text::{diagnostics, source};
use crate::cache::{Digest, NotStored, Preview, ToolRules};
use crate::model::job::{File, Job, Phase, Tool, Triple, Word};
use crate::model::paths::{Relocation, as_path, bytes_of};
use crate::model::{CachePolicy, Caching, Inherited, Invocation, LaunchPolicy, Omission};
use crate::model::{OutputNames, Sharing, Times, Warmth};
use crate::process::{Access, Launcher, Observation};

/// Fills in the policies of a job whose words are final.
pub(crate) fn assign(job: &mut Job, invocation: &Invocation) {
    (job.action, job.cache, job.launch) = of(&Flags::of(job), invocation);
}

/// What [`assign`] fills in, for a caller that has read the flags already.
pub(crate) fn of(flags: &Flags, invocation: &Invocation) -> (Phase, CachePolicy, LaunchPolicy) {
    (action(flags), cache_policy(flags), launch_policy(flags.job, invocation))
}

fn action(flags: &Flags) -> Phase {
    let makes_code = matches!(flags.job.phase, Phase::Backend | Phase::Assemble);
    match flags.job.tool {
        Tool::Clang if makes_code && flags.value("-x") == Some(b"ir") => Phase::Backend,
        Tool::Clang | Tool::Gcc if makes_code => Phase::Compile,
        _ => flags.job.phase,
    }
}

/// Whether the target's objects hold neither their own name nor a hash of the source's path.
fn is_plain_target(triple: &Triple) -> bool {
    let systems = ["linux", "bsd", "-none-", "-elf", "-eabi", "wasm"];
    // gcc's triple is unknown if its banner is translated.
    triple.is_apple()
        || triple.as_str() == "unknown"
        || systems.iter().any(|it| triple.as_str().contains(it))
}

fn cache_policy(flags: &Flags) -> CachePolicy {
    let Flags { job, trust, .. } = *flags;
    let is_compiler = matches!(job.tool, Tool::Clang | Tool::Gcc);
    let translates = is_compiler || matches!(job.tool, Tool::ClangAs | Tool::Assembler);
    let makes_code = matches!(job.phase, Phase::Compile | Phase::Backend | Phase::Assemble);
    let is_nameless =
        translates && makes_code && trust >= Trust::Nameless && is_plain_target(&job.triple);
    let omissions = flags.iter().filter(|_| is_nameless).filter_map(|flag| match flag.role {
        Role::OutputName | Role::OutputFolder => Some((flag, Omission::Name)),
        Role::Display => Some((flag, Omission::Display)),
        _ => None,
    });
    // Assembling or joining slices is quicker than a round trip.
    let is_first = !job.phase.is_join() && job.inputs.iter().all(|input| !input.is_temp());
    let records_inodes = records_inodes(flags);
    // Where the code goes to a stream or a device, the first output is the depfile.
    let is_first_output = |flag: &Flag| flags.words(flag).contains(&Word::Output(0));
    let makes_file = !flags.iter().any(|flag| flag.role == Role::Depfile && is_first_output(flag));
    let optimises_at_link =
        job.tool == Tool::Linker && job.texts().any(|word| bytes_of(word).starts_with(b"-flto"));
    CachePolicy {
        caching: if job.tool.is_driver() { Caching::Answer } else { Caching::Result },
        // Under 0, clang's objects may come from a precompiled header of Braid's own, and its
        // assembler's and a driver's answers may name a folder of temporaries that is gone.
        // gcc's links with LTO may warn of a jobserver that was missing only then.
        revision: u8::from(
            optimises_at_link
                || matches!(job.tool, Tool::Clang | Tool::ClangAs)
                || job.tool.is_driver(),
        ),
        output_names: match job.tool {
            _ if is_nameless => OutputNames::Omitted,
            // A Mach-O signature holds the file's name.
            Tool::Linker | Tool::LinkerWrapper if job.triple.gpu().is_none() => {
                OutputNames::AllKeyed
            }
            _ => OutputNames::Keyed,
        },
        omitted: omissions
            .flat_map(|(it, why)| (it.first..=it.last).map(move |at| (at, why)))
            .collect(),
        reduces_input: false,
        times: match job.tool {
            _ if translates && trust == Trust::Unknown => Times::All,
            Tool::Clang => clang_times(flags),
            Tool::Linker if job.triple.is_apple() => Times::InOutput,
            _ => Times::None,
        },
        records_inodes,
        reads_source: is_compiler,
        merges_copies: job.tool == Tool::Gcc,
        is_join: job.phase.is_join(),
        is_output_opaque: makes_file && matches!(job.phase, Phase::Backend | Phase::Assemble),
        is_output_bulky: makes_file && job.tool == Tool::Gcc && job.phase == Phase::Backend,
        answers_by_failing: false,
        sharing: match job.phase {
            _ if job.tool.is_driver() || records_inodes => Sharing::Local,
            // A worker would lack the devices' libraries, which no preprocessor reads.
            _ if flags.has("-aux-triple") || job.tool == Tool::Ptxas => Sharing::Results,
            _ if is_first && is_compiler && makes_code => Sharing::Execution,
            Phase::Link => Sharing::Results,
            _ if is_first => Sharing::Results,
            _ => Sharing::Local,
        },
    }
}

/// Whether clang makes names unique by the device and inode of the file that declares them. It does
/// for OpenMP's target regions, and for a GPU's static variables if the unit has no id.
fn records_inodes(flags: &Flags) -> bool {
    let openmp = ["-fopenmp-targets=", "--offload-targets=", "-fopenmp-host-ir-file-path"];
    flags.value("-x").is_some_and(|language| language != b"ir")
        && (openmp.iter().any(|flag| flags.has(flag))
            || flags.has("-fgpu-rdc") && flags.value("-cuid=").is_none_or(<[u8]>::is_empty))
}

/// A precompiled header or module records the times of its sources, and its users compare them.
fn clang_times(flags: &Flags) -> Times {
    let precompiles = flags.job.phase == Phase::Precompile || flags.has("-fmodule-output=");
    if precompiles && !flags.has("-fno-pch-timestamp") {
        // A module records nothing of the time of one that it imports by name.
        let imports = flags.iter().filter(|flag| flag.name == "-fmodule-file=");
        let paths =
            imports.filter_map(|flag| Some(as_path(flag.value.split_once_str("=")?.1).into()));
        Times::AllBut(paths.collect())
    } else if flags.has_role(Role::Precompiled) {
        // Nothing records the time of the precompiled header that is loaded first.
        Times::Queried { except: flags.value("-include-pch").map(|it| as_path(it).into()) }
    } else {
        Times::None
    }
}

fn launch_policy(job: &Job, invocation: &Invocation) -> LaunchPolicy {
    let name = bytes_of(job.program.file_name().unwrap_or_default());
    let is_llvm = name.contains_str("lld") || name.starts_with(b"llvm-") || name == b"dsymutil";
    let mut values = job.env.iter().filter_map(|(_, value)| value.as_deref()).chain(job.texts());
    let (base_ms, ns_per_byte) = match job.tool {
        // Jobs that print their results run in order, so that few results wait to be printed.
        _ if job.outputs.is_empty() && job.phase == Phase::Preprocess => (5, 0),
        Tool::Clang | Tool::Gcc if job.phase != Phase::Preprocess => (15, 4000),
        Tool::Ptxas | Tool::LinkerWrapper => (30, 4000),
        Tool::Linker | Tool::Dsymutil => (30, 0),
        _ => (5, 100),
    };
    LaunchPolicy {
        warmth: match job.tool {
            Tool::ClangDriver | Tool::Clang | Tool::ClangAs => Warmth::Always,
            Tool::GccDriver | Tool::Gcc | Tool::Assembler => Warmth::IfFrequent,
            _ if is_llvm => Warmth::IfEarly,
            _ => Warmth::Never,
        },
        has_private_temp_dir: true,
        // With no line to describe, the line table has the source's name in the input's folder.
        may_name_temp_dir: job.tool == Tool::ClangAs && job.inputs.iter().any(File::is_temp),
        // A driver must get the words themselves.
        words_before_response_file: match job.tool {
            Tool::Clang => Some(2),
            // It would read the file by the rules of Windows.
            Tool::Linker if name.starts_with(b"lld-link") => None,
            Tool::Linker | Tool::Gcc => Some(1),
            _ => None,
        },
        wants_jobserver: job.tool == Tool::Linker
            && values.any(|value| bytes_of(value).contains_str("-flto=jobserver")),
        on_path: job.launch.on_path.clone(),
        second_tool: job.launch.second_tool,
        inherited: Inherited {
            stdin: invocation.owns_streams && !job.tool.is_driver(),
            ..Inherited::default()
        },
        leads_group: false,
        base_time: Duration::from_millis(base_ms),
        time_per_byte: Duration::from_nanos(ns_per_byte),
    }
}

/// gcc's driver resolves the name of an object only to refuse one that is its input, which is screened
/// for. Its plan then holds both before and after a `clean`.
fn without_output(job: &Job, observed: &Observation) -> Option<Observation> {
    let words: Vec<_> = (job.tool == Tool::GccDriver).then(|| job.texts().collect())?;
    let [_, output] = words.array_windows().rfind(|[option, _]| *option == "-o")?;
    let count = |word: &std::ffi::OsStr| words.iter().filter(|it| **it == word).count();
    // CMake names it again as the depfile's target.
    let targets = words
        .array_windows()
        .filter(|[option, word]| ["-MT", "-MQ"].iter().any(|it| option == it) && word == output);
    (count("-c".as_ref()) > 0 && count(output) == 1 + targets.count()).then_some(())?;
    let mut observed = observed.clone();
    observed.paths.retain(|(path, access)| {
        path != output || !matches!(access, Access::Absent | Access::Resolved(_))
    });
    Some(observed)
}

/// Answers the cache's questions about clang, gcc and their tools.
pub(crate) struct CompilerRules;

impl ToolRules for CompilerRules {
    fn admit(&self, job: &Job) -> Result<(), NotStored> {
        admission::admit(job)
    }

    fn admit_outputs(&self, job: &Job) -> Result<(), NotStored> {
        admission::admit_outputs(job)
    }

    fn interpret<'a>(&self, job: &Job, observed: &'a Observation) -> Cow<'a, Observation> {
        let interpreted =
            linkers::interpret(job, observed).or_else(|| without_output(job, observed));
        interpreted.map_or(Cow::Borrowed(observed), Cow::Owned)
    }

    fn admit_answer(
        &self,
        read: &mut dyn Iterator<Item = Vec<u8>>,
        printed: &[u8],
    ) -> Result<(), NotStored> {
        admission::admit_probe(read, printed)
    }

    fn time_of_making(&self, job: &Job, output: &[u8]) -> Option<Range<usize>> {
        (job.tool == Tool::Gcc).then(|| admission::module_times(output))?
    }

    fn compares_times(&self, text: &[u8]) -> bool {
        source::compares_times(text)
    }

    fn ignores_queried_times(&self, job: &Job) -> bool {
        let flags = Flags::of(job);
        let loaded: Vec<_> = flags.iter().filter(|flag| flag.role == Role::Precompiled).collect();
        let [header] = &loaded[..] else { return false };
        let read = || std::fs::read(job.cwd.join(as_path(header.value))).ok();
        header.name == "-include-pch" && read().and_then(|it| pch::is_undated(&it)) == Some(true)
    }

    fn reduce(&self, bitcode: &[u8]) -> Option<Digest> {
        Module::read(bitcode).map(|module| module.digest())
    }

    fn is_feature_test(&self, job: &Job, origin: &Path) -> bool {
        let marks = ["conftest", "CMakeScratch", "CMakeTmp", "/CompilerId", "meson-private"];
        let paths = job.output_paths().chain([job.cwd.join(origin)]);
        paths.into_iter().any(|path| marks.iter().any(|mark| bytes_of(&path).contains_str(mark)))
    }

    fn display_variables(&self) -> &'static [&'static str] {
        &[
            "TERM",
            "COLORTERM",
            "COLUMNS",
            "LINES",
            "NO_COLOR",
            "GCC_COLORS",
            "GCC_URLS",
            "TERM_URLS",
            "GCC_EXTRA_DIAGNOSTIC_OUTPUT",
        ]
    }

    fn preview(&self, job: &Job, cx: &Launcher) -> Result<Preview, NotStored> {
        preprocess::preview(&Flags::of(job), cx)
    }

    fn scanning(&self, job: &Job, cx: &Launcher) -> Option<Job> {
        preprocess::job(&Flags::of(job), cx).ok().flatten()
    }

    fn is_toolchain(&self, job: &Job, path: &Path) -> bool {
        roots::is_toolchain(job, path)
    }

    fn is_side_output(&self, job: &Job, name: &[u8]) -> bool {
        admission::is_side_output(&Flags::of(job), name)
    }

    fn roots(&self, job: &Job) -> Vec<BString> {
        roots::movable(&Flags::of(job))
    }

    fn tie_to_folder(&self, job: &Job, is_same_source: bool) -> Option<String> {
        ties::describe(&Flags::of(job), is_same_source)
    }

    fn tie_by_source(&self, job: &Job, roots: &[BString]) -> String {
        ties::by_source(&Flags::of(job), roots)
    }

    fn remainders<'a>(&self, job: &Job, roots: &'a [BString]) -> Vec<Option<&'a [u8]>> {
        roots::remainders(&Flags::of(job), roots)
    }

    fn reads_through(&self, job: &Job, root: &dyn Fn(&Path) -> bool) -> bool {
        roots::paths(&Flags::of(job)).any(|it| it.is_read() && root(as_path(it.path)))
    }

    fn may_hide_folder(&self, job: &Job, output: &[u8]) -> bool {
        roots::may_hide_folder(&Flags::of(job), output)
    }

    fn moved(&self, job: &Job, relocation: &Relocation) -> Job {
        roots::moved(&Flags::of(job), relocation)
    }

    fn moved_messages(&self, job: &Job, relocation: &Relocation, text: &[u8]) -> Option<BString> {
        // Where lines are wrapped, the length of a name decides where.
        let wraps = Flags::of(job).wraps_messages();
        let is_literal = text.is_empty() || checkouts::are_never_escaped(relocation);
        diagnostics::relocate(text, relocation)
            .filter(|moved| is_literal && (!wraps || moved == text))
    }

    fn confirm_move(
        &self,
        job: &Job,
        relocation: &Relocation,
        read: &[&[u8]],
        cx: &Launcher,
    ) -> Option<Vec<Vec<u8>>> {
        checkouts::confirm(&Flags::of(job), relocation, read, cx)
    }
}
