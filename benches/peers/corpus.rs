//! The projects that are built: which files, with which flags.

use std::fs;
use std::path::{Path, PathBuf};

use crate::checkout;

const CC: &str = "clang-19";
const CXX: &str = "clang++-19";

#[derive(Clone, Copy)]
pub enum Corpus {
    Lua,
    Libuv,
    LevelDb,
    Zstd,
    Pkgconf,
    YamlCpp,
    /// GoogleTest's own tests.
    GoogleTests,
    /// This many one-line files that share a header.
    Generated(usize),
}

#[derive(Clone)]
pub struct Project {
    pub corpus: Corpus,
    pub compiler: &'static str,
    pub flags: Vec<String>,
    pub sources: Vec<String>,
    /// If set, the objects are linked with these flags into [`Project::PROGRAM`].
    pub link: Option<&'static [&'static str]>,
}

impl Corpus {
    /// Its name in rows and under `.corpus`, and its name in prose.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Lua => ("lua", "Lua"),
            Self::Libuv => ("libuv", "libuv's tests"),
            Self::LevelDb => ("leveldb", "LevelDB"),
            Self::Zstd => ("zstd", "zstd"),
            Self::Pkgconf => ("pkgconf", "pkgconf"),
            Self::YamlCpp => ("yaml-cpp", "yaml-cpp"),
            Self::GoogleTests => ("googletest", "GoogleTest's tests"),
            Self::Generated(_) => ("generated", "generated files"),
        }
    }

    fn folder(self) -> PathBuf {
        checkout(".corpus").join(self.names().0)
    }

    /// The sources in `folders` whose paths hold none of `except`.
    fn sources(self, folders: &[&str], except: &[&str]) -> Vec<String> {
        let list = |folder: &&str| {
            let names = fs::read_dir(self.folder().join(folder)).unwrap();
            let paths = names.map(|entry| Path::new(folder).join(entry.unwrap().file_name()));
            paths.map(|path| path.display().to_string()).collect::<Vec<_>>()
        };
        let mut paths: Vec<_> = folders.iter().flat_map(list).collect();
        paths.retain(|path| [".c", ".cc", ".cpp", ".S"].iter().any(|end| path.ends_with(end)));
        paths.retain(|path| !except.iter().any(|part| path.contains(part)));
        paths.sort();
        paths
    }

    /// Every file compiled with `flags` on top of the project's own.
    pub fn with(self, flags: &str) -> Project {
        let (compiler, own, sources) = match self {
            Self::Lua => (CC, "-std=c99 -DLUA_USE_LINUX", self.sources(&[""], &[])),
            Self::Libuv => {
                let mut sources = self.sources(&["test"], &[]);
                sources.retain(|path| path.starts_with("test/test-"));
                (CC, "-D_GNU_SOURCE -Iinclude -Isrc", sources)
            }
            Self::LevelDb => (
                CXX,
                "-std=c++17 -DLEVELDB_PLATFORM_POSIX -DLEVELDB_IS_BIG_ENDIAN=0 -I. -Iinclude \
                 -fno-exceptions -fno-rtti",
                self.sources(&["db", "table", "util"], &["test", "bench", "windows"]),
            ),
            Self::Zstd => {
                (CC, "", self.sources(&["lib/common", "lib/compress", "lib/decompress"], &[]))
            }
            // Only its own build knows its files and flags.
            Self::Pkgconf => (CC, "", Vec::new()),
            Self::YamlCpp => (CXX, "-std=c++11 -Iinclude", self.sources(&["src"], &[])),
            Self::GoogleTests => (
                CXX,
                "-std=c++17 -Igoogletest -Igoogletest/include -DGTEST_ENABLE_CATCH_EXCEPTIONS_=1",
                self.sources(&["googletest/test"], &["_all_"]),
            ),
            Self::Generated(count) => (CC, "", (0..count).map(|n| format!("f{n}.c")).collect()),
        };
        let flags =
            own.split_whitespace().chain(flags.split_whitespace()).map(Into::into).collect();
        Project { corpus: self, compiler, flags, sources, link: None }
    }
}

impl Project {
    pub const PROGRAM: &str = "program";

    pub fn linked(self, flags: &'static [&'static str]) -> Self {
        Self { link: Some(flags), ..self }
    }

    /// The same project, built by gcc.
    pub fn by_gcc(self) -> Self {
        Self { compiler: if self.compiler == CC { "gcc-12" } else { "g++-12" }, ..self }
    }

    pub fn only(self, source: &str) -> Self {
        Self { sources: vec![source.into()], ..self }
    }

    /// Where `-c` puts a source's object.
    pub fn object(source: &str) -> String {
        format!("{}.o", Path::new(source).file_stem().unwrap().display())
    }

    /// The command that compiles one file.
    pub fn compile(&self, source: &str) -> Vec<String> {
        let rest = ["-c".into(), source.into(), "-o".into(), Self::object(source)];
        [&[self.compiler.into()], &self.flags[..], &rest].concat()
    }

    /// The one command that does everything.
    pub fn command(&self) -> Vec<String> {
        let rest = match self.link {
            Some(flags) => [flags, &["-o", Self::PROGRAM]].concat(),
            None => vec!["-c"],
        };
        let rest: Vec<_> = rest.into_iter().map(Into::into).collect();
        [&[self.compiler.into()], &self.flags[..], &self.sources, &rest].concat()
    }

    /// Puts the sources in a folder that does not exist yet.
    pub fn lay_out(&self, to: &Path) {
        let Corpus::Generated(_) = self.corpus else { return copy_tree(&self.corpus.folder(), to) };
        fs::create_dir(to).unwrap();
        fs::write(to.join("shared.h"), "#include <stddef.h>\n#define SCALE 3\n").unwrap();
        for (n, source) in self.sources.iter().enumerate() {
            let text =
                format!("#include \"shared.h\"\nsize_t f{n}(void) {{ return SCALE * {n}; }}\n");
            fs::write(to.join(source), text).unwrap();
        }
    }
}

fn copy_tree(from: &Path, to: &Path) {
    for entry in walkdir::WalkDir::new(from).into_iter().map(Result::unwrap) {
        let target = to.join(entry.path().strip_prefix(from).unwrap());
        if entry.path().is_dir() {
            fs::create_dir_all(target).unwrap();
        } else {
            fs::copy(entry.path(), target).unwrap();
        }
    }
}
