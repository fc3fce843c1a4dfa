//! The options that Braid interprets, and the common ones whose values it must step over.

use crate::driver::HandOver;

/// What an option means to Braid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opt {
    /// A file to compile or link.
    Input,
    /// An option that reaches the linker in order among the files, such as `-l` or `-Wl,`.
    LinkerInput,
    /// `--`.
    EndOfOptions,
    /// `-o`.
    Output,
    /// `-MF`.
    Depfile,
    /// `-x`.
    Language,
    /// `-ObjC`.
    ObjC,
    /// `-ObjC++`.
    ObjCxx,
    /// `-E`.
    StopAfterPreprocess,
    /// `-M` or `-MM`.
    OnlyDependencies,
    /// `--precompile`.
    StopAfterPrecompile,
    /// `-fsyntax-only`.
    SyntaxOnly,
    /// `--analyze`.
    Analyze,
    /// `-S`.
    StopAfterBackend,
    /// `-c`.
    StopAfterAssemble,
    /// `-emit-llvm`.
    EmitLlvm,
    /// `-flto` in any form.
    Lto,
    /// `-fno-lto`.
    NoLto,
    /// `-ffat-lto-objects`.
    FatLto,
    /// `-fno-fat-lto-objects`.
    NoFatLto,
    /// `-fembed-bitcode`.
    EmbedBitcode,
    /// `-save-temps` in any form.
    SaveTemps,
    /// `-fintegrated-as`.
    IntegratedAs,
    /// `-fno-integrated-as`.
    NoIntegratedAs,
    /// `-no-integrated-cpp` or `-traditional-cpp`.
    NoIntegratedCpp,
    /// `-fmodules-reduced-bmi`.
    ReducedBmi,
    /// `-fno-modules-reduced-bmi`.
    NoReducedBmi,
    /// An option that turns debug information on.
    Debug,
    /// `-g0`.
    NoDebug,
    /// `--verify-debug-info`.
    VerifyDebugInfo,
    /// `-arch`.
    Arch,
    /// `-Xarch_NAME`.
    ForArch,
    /// `--offload-arch=`.
    OffloadArch,
    /// `--target`.
    Target,
    /// `-mllvm`.
    Llvm,
    /// `-ccc-print-phases`.
    PrintPhases,
    /// `-ccc-print-bindings`.
    PrintBindings,
    /// An option that only the real compiler can serve.
    Theirs(HandOver),
    /// Any other option.
    Other,
}

/// Where an option's values are.
#[derive(Clone, Copy, Debug)]
pub(super) enum Shape {
    /// In the same word, from this offset.
    Joined(usize),
    /// In this many following words.
    Separate(usize),
}

const QUERY: Opt = Opt::Theirs(HandOver::Query);
const WORK: Opt = Opt::Theirs(HandOver::DriverDoesWork);
const OFFLOAD: Opt = Opt::Theirs(HandOver::Offloading);

/// Options known by how they start. The first match counts.
const PREFIXES: &[(&str, Opt)] = &[
    ("-Wl,", Opt::LinkerInput),
    ("-weak-l", Opt::LinkerInput),
    ("-l", Opt::LinkerInput),
    ("-obj", Opt::Other),
    ("-o", Opt::Output),
    ("--output=", Opt::Output),
    ("-MF", Opt::Depfile),
    ("-x", Opt::Language),
    ("--language=", Opt::Language),
    ("--target=", Opt::Target),
    ("--offload-arch=", Opt::OffloadArch),
    ("--cuda-gpu-arch=", Opt::OffloadArch),
    ("-flto=", Opt::Lto),
    ("-save-temps=", Opt::SaveTemps),
    ("--save-temps=", Opt::SaveTemps),
    ("-gdwarf-", Opt::Debug),
    ("-print-", QUERY),
    ("--print-", QUERY),
    ("--help", QUERY),
    ("--autocomplete=", QUERY),
    ("-MJ", WORK),
    ("-time=", WORK),
    ("-fcompare-debug", WORK),
    ("-fproc-stat-report", WORK),
    ("-gen-reproducer", WORK),
    ("-cc1", Opt::Theirs(HandOver::InternalTool)),
    ("--rsp-quoting=windows", Opt::Theirs(HandOver::UnreadableArguments)),
    ("--driver-mode=dxc", Opt::Theirs(HandOver::ClMode)),
    ("--driver-mode=flang", Opt::Theirs(HandOver::UnknownLanguage)),
    ("--driver-mode=cpp", Opt::StopAfterPreprocess),
    ("-D", Opt::Other),
    ("-I", Opt::Other),
    ("-L", Opt::Other),
    ("-O", Opt::Other),
    ("-U", Opt::Other),
    ("-W", Opt::Other),
];

/// What the option `word` is, if Braid knows.
pub(super) fn recognise(word: &[u8]) -> Option<(Opt, Shape)> {
    let name = str::from_utf8(word).unwrap_or_default();
    let whole = flag(name).map(|id| (id, Shape::Joined(word.len())));
    whole.or_else(|| Some((with_value(name)?, Shape::Separate(1)))).or_else(|| {
        let (prefix, id) = PREFIXES.iter().find(|(start, _)| word.starts_with(start.as_bytes()))?;
        Some((*id, Shape::Joined(prefix.len())))
    })
}

fn flag(name: &str) -> Option<Opt> {
    Some(match name {
        "--" => Opt::EndOfOptions,
        "-ObjC" => Opt::ObjC,
        "-ObjC++" => Opt::ObjCxx,
        "-E" | "--preprocess" => Opt::StopAfterPreprocess,
        "-M" | "-MM" | "--dependencies" | "--user-dependencies" => Opt::OnlyDependencies,
        "--precompile" => Opt::StopAfterPrecompile,
        "-fsyntax-only" => Opt::SyntaxOnly,
        "--analyze" => Opt::Analyze,
        "-S" | "--assemble" => Opt::StopAfterBackend,
        "-c" | "--compile" => Opt::StopAfterAssemble,
        "-emit-llvm" => Opt::EmitLlvm,
        "-flto" => Opt::Lto,
        "-fno-lto" => Opt::NoLto,
        "-ffat-lto-objects" => Opt::FatLto,
        "-fno-fat-lto-objects" => Opt::NoFatLto,
        "-fembed-bitcode" | "-fembed-bitcode=all" | "-fembed-bitcode=bitcode" => Opt::EmbedBitcode,
        "-save-temps" | "--save-temps" => Opt::SaveTemps,
        "-fintegrated-as" | "-integrated-as" => Opt::IntegratedAs,
        "-fno-integrated-as" | "-no-integrated-as" => Opt::NoIntegratedAs,
        "-no-integrated-cpp" | "-traditional-cpp" => Opt::NoIntegratedCpp,
        "-fmodules-reduced-bmi" | "-fexperimental-modules-reduced-bmi" => Opt::ReducedBmi,
        "-fno-modules-reduced-bmi" => Opt::NoReducedBmi,
        "-g0" => Opt::NoDebug,
        "-g" | "-g1" | "-g2" | "-g3" | "-ggdb" | "-ggdb1" | "-ggdb2" | "-ggdb3" | "-glldb"
        | "-gdwarf" | "-gfull" | "-gmodules" | "-gmlt" | "-gline-tables-only" => Opt::Debug,
        "--verify-debug-info" => Opt::VerifyDebugInfo,
        "-ccc-print-phases" => Opt::PrintPhases,
        "-ccc-print-bindings" => Opt::PrintBindings,
        "-###" | "-v" | "--verbose" | "--version" | "-help" | "--target-help" | "-dumpversion"
        | "-dumpfullversion" | "-dumpmachine" | "-dumpspecs" | "-fdriver-only" | "-mcpu=help"
        | "-mtune=help" | "-mcpu=?" | "-mtune=?" => QUERY,
        "-time" | "-pass-exit-codes" | "-freport-bug" => WORK,
        "-fsycl" | "-fopenacc" => OFFLOAD,
        "-MD" | "-MMD" | "-MP" | "-w" | "-pipe" | "-pthread" | "-shared" | "-static" | "-fPIC"
        | "-rdynamic" => Opt::Other,
        _ => return None,
    })
}

fn with_value(name: &str) -> Option<Opt> {
    Some(match name {
        "-o" | "--output" => Opt::Output,
        "-MF" => Opt::Depfile,
        "-x" | "--language" => Opt::Language,
        "-arch" => Opt::Arch,
        "-target" => Opt::Target,
        "-mllvm" => Opt::Llvm,
        "-l" | "-Xlinker" | "-z" | "-rpath" | "-framework" | "-weak_framework"
        | "-weak_library" | "-lazy_framework" | "-lazy_library" | "-filelist" => Opt::LinkerInput,
        "-Xcuda-ptxas" | "-Xcuda-fatbinary" | "-Xopenmp-target" | "-Xoffload-linker" => Opt::Other,
        "-wrapper" => Opt::Theirs(HandOver::Wrapper),
        "--serialize-diagnostics"
        | "-serialize-diagnostics"
        | "-gen-cdb-fragment-path"
        | "-working-directory" => WORK,
        "-B" | "-D" | "-F" | "-I" | "-L" | "-T" | "-U" | "-u" | "-e" | "-MT" | "-MQ"
        | "-include" | "-include-pch" | "-imacros" | "-isystem" | "-iquote" | "-idirafter"
        | "-isysroot" | "--sysroot" | "--config" | "--param" | "-Xclang" | "-Xassembler"
        | "-Xpreprocessor" | "-Xanalyzer" | "-install_name" | "-order_file" | "-dumpbase" => {
            Opt::Other
        }
        _ if name.starts_with("-Xarch_") => Opt::ForArch,
        _ if name.starts_with("-Xopenmp-target=") => Opt::Other,
        _ => return None,
    })
}
