//! The kinds of file that flow between actions, and the phases that each goes through.

use std::path::Path;

use crate::model::job::Phase;

/// A language of the C family.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    /// C.
    C,
    /// C++.
    Cxx,
    /// Objective-C.
    ObjC,
    /// Objective-C++.
    ObjCxx,
    /// CUDA.
    Cuda,
    /// HIP.
    Hip,
}

/// What a source file is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SourceKind {
    /// It becomes an object.
    Body,
    /// It becomes a precompiled header.
    Header,
    /// It becomes a C++ module and an object.
    Module,
}

/// The kind of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Source that still needs the preprocessor.
    Source(Language, SourceKind),
    /// Preprocessed source.
    Preprocessed(Language, SourceKind),
    /// Assembly that still needs the preprocessor.
    AssemblySource,
    /// Assembly.
    Assembly,
    /// LLVM bitcode.
    Bitcode,
    /// LLVM IR as text.
    IrText,
    /// Bitcode that stands in for an object until link time.
    LtoBitcode,
    /// The same as text.
    LtoText,
    /// A precompiled header.
    PrecompiledHeader,
    /// A precompiled C++ module.
    PrecompiledModule,
    /// A rule for make.
    Dependencies,
    /// The static analyzer's findings.
    Findings,
    /// An object, a library or anything else for the linker.
    Object,
    /// A linked program or library.
    Image,
    /// The code for several GPUs.
    FatBinary,
    /// A `.dSYM` bundle.
    DebugBundle,
    /// No file.
    Nothing,
}

use Language::{C, Cuda, Cxx, Hip, ObjC, ObjCxx};
use SourceKind::{Body, Header, Module};

/// Each kind with its name for `-x` and for dumps, then its extensions, the usual one first.
const KINDS: &[(Kind, &str, &[&str])] = &[
    (Kind::Source(C, Body), "c", &["c"]),
    (Kind::Source(Cxx, Body), "c++", &["cpp", "cc", "cxx", "c++", "cp", "C", "CPP", "CC", "CXX"]),
    (Kind::Source(ObjC, Body), "objective-c", &["m"]),
    (Kind::Source(ObjCxx, Body), "objective-c++", &["mm", "M"]),
    (Kind::Source(Cuda, Body), "cuda", &["cu"]),
    (Kind::Source(Hip, Body), "hip", &["hip"]),
    (Kind::Source(C, Header), "c-header", &["h"]),
    (Kind::Source(Cxx, Header), "c++-header", &["hh", "hpp", "hxx", "H"]),
    (Kind::Source(ObjC, Header), "objective-c-header", &[]),
    (Kind::Source(ObjCxx, Header), "objective-c++-header", &[]),
    (Kind::Source(Cxx, Module), "c++-module", &["cppm", "ccm", "cxxm", "c++m"]),
    (Kind::Preprocessed(C, Body), "cpp-output", &["i"]),
    (Kind::Preprocessed(Cxx, Body), "c++-cpp-output", &["ii"]),
    (Kind::Preprocessed(ObjC, Body), "objective-c-cpp-output", &["mi"]),
    (Kind::Preprocessed(ObjCxx, Body), "objective-c++-cpp-output", &["mii"]),
    (Kind::Preprocessed(Cuda, Body), "cuda-cpp-output", &["cui"]),
    (Kind::Preprocessed(Hip, Body), "hip-cpp-output", &["hipi"]),
    (Kind::Preprocessed(C, Header), "c-header-cpp-output", &["i"]),
    (Kind::Preprocessed(Cxx, Header), "c++-header-cpp-output", &["ii"]),
    (Kind::Preprocessed(ObjC, Header), "objective-c-header-cpp-output", &["mi"]),
    (Kind::Preprocessed(ObjCxx, Header), "objective-c++-header-cpp-output", &["mii"]),
    (Kind::Preprocessed(Cxx, Module), "c++-module-cpp-output", &["iim"]),
    (Kind::AssemblySource, "assembler-with-cpp", &["S", "sx"]),
    (Kind::Assembly, "assembler", &["s", "asm"]),
    (Kind::Bitcode, "ir", &["bc"]),
    (Kind::IrText, "ir", &["ll"]),
    (Kind::PrecompiledModule, "pcm", &["pcm"]),
    (Kind::Object, "object", &["o", "a", "so", "dylib", "obj", "lib", "tbd", "lo"]),
    (Kind::LtoBitcode, "lto-bc", &["o"]),
    (Kind::LtoText, "lto-ir", &["s"]),
    (Kind::PrecompiledHeader, "precompiled-header", &["pch"]),
    (Kind::Dependencies, "dependencies", &["d"]),
    (Kind::Findings, "plist", &["plist"]),
    (Kind::Image, "image", &["out"]),
    (Kind::FatBinary, "fatbin", &["fatbin"]),
    (Kind::DebugBundle, "dSYM", &["dSYM"]),
    (Kind::Nothing, "none", &[]),
];

impl Kind {
    /// The kind of input that `-x name` selects.
    pub fn named(name: &str) -> Option<Self> {
        Self::inputs().find(|row| row.1 == name).map(|row| row.0)
    }

    /// The kind of input that a path's extension selects.
    pub fn of(path: &Path) -> Option<Self> {
        let extension = path.extension()?.to_str()?;
        Self::inputs().find(|row| row.2.contains(&extension)).map(|row| row.0)
    }

    fn inputs() -> impl Iterator<Item = &'static (Self, &'static str, &'static [&'static str])> {
        KINDS.iter().filter(|row| !row.0.phases().is_empty())
    }

    /// Its name in clang's dumps.
    pub fn name(self) -> &'static str {
        KINDS.iter().find(|row| row.0 == self).map_or("", |row| row.1)
    }

    /// The extension that an output of this kind gets.
    pub fn extension(self) -> &'static str {
        KINDS.iter().find(|row| row.0 == self).and_then(|row| row.2.first()).unwrap_or(&"")
    }

    /// Its language, if it is source.
    pub fn language(self) -> Option<Language> {
        match self {
            Self::Source(language, _) | Self::Preprocessed(language, _) => Some(language),
            _ => None,
        }
    }

    /// Whether it is source that is compiled for GPUs as well as for the host.
    pub fn is_offloaded(self) -> bool {
        matches!(self.language(), Some(Cuda | Hip))
    }

    /// The phases that an input of this kind can go through; none if it cannot be an input.
    pub fn phases(self) -> &'static [Phase] {
        use Phase::{Assemble, Backend, Compile, Link, Precompile, Preprocess};
        let of_source = |source| -> &'static [Phase] {
            match source {
                Body => &[Preprocess, Compile, Backend, Assemble, Link],
                Header => &[Preprocess, Precompile],
                Module => &[Preprocess, Precompile, Compile, Backend, Assemble, Link],
            }
        };
        match self {
            Self::Source(_, source) => of_source(source),
            Self::Preprocessed(_, source) => &of_source(source)[1..],
            Self::Bitcode | Self::IrText | Self::PrecompiledModule => &of_source(Body)[1..],
            Self::AssemblySource => &[Preprocess, Assemble, Link],
            Self::Assembly => &[Assemble, Link],
            Self::Object => &[Link],
            _ => &[],
        }
    }
}
