//! What a line of a plan shows by itself: its tool, and the files that it reads and writes.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;

use crate::driver::compiler::name_parts;
use crate::model::job::{Phase, Tool, Triple};

/// One command of a driver's plan.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Line {
    /// The program and its arguments, with any response file's words in its place.
    pub words: Vec<OsString>,
    /// The variables that the driver has set by the time it runs the command.
    pub env: Vec<(OsString, Option<OsString>)>,
    /// Whether its output is piped into the next command.
    pub piped: bool,
}

/// A word in three parts, of which the middle one may be a path.
pub(crate) struct Parts<'a> {
    pub prefix: &'a OsStr,
    pub path: &'a OsStr,
    pub suffix: &'a OsStr,
}

impl<'a> Parts<'a> {
    /// Takes off the option that `tool` has a path joined to. Any other word stays whole.
    pub fn of(tool: Tool, word: &'a OsStr) -> Self {
        let text = word.as_bytes();
        let after = |option: &str| text.starts_with_str(option).then_some(option.len());
        let start = match tool {
            Tool::Clang => after("-fembed-offload-object="),
            Tool::Bundler => after("-input=").or_else(|| after("-output=")),
            Tool::Linker => after("-out:"),
            Tool::Packager => after("--image=file="),
            Tool::Fatbinary => {
                after("--image").and(text.find(",file=")).map(|at| at + ",file=".len())
            }
            _ => None,
        };
        let (prefix, rest) = text.split_at(start.unwrap_or(0));
        let end = rest.find_byte(b',').filter(|_| tool == Tool::Packager && start.is_some());
        let (path, suffix) = rest.split_at(end.unwrap_or(rest.len()));
        let [prefix, path, suffix] = [prefix, path, suffix].map(OsStr::from_bytes);
        Self { prefix, path, suffix }
    }
}

/// The place of the word after the last of these `options`.
pub(crate) fn position_after(words: &[OsString], options: &[&str]) -> Option<usize> {
    let at = words.iter().rposition(|word| options.iter().any(|option| word == *option))?;
    (at + 1 < words.len()).then_some(at + 1)
}

/// The place of the word that names the main output of `tool`.
pub(crate) fn output_position(tool: Tool, words: &[OsString]) -> Option<usize> {
    let joined = |option| words.iter().rposition(|word| word.as_bytes().starts_with_str(option));
    match tool {
        Tool::Lipo => position_after(words, &["-output"]),
        Tool::Ptxas => position_after(words, &["--output-file"]),
        Tool::Fatbinary => position_after(words, &["--create"]),
        Tool::Bundler => joined("-output="),
        Tool::Linker => position_after(words, &["-o"]).or_else(|| joined("-out:")),
        _ => position_after(words, &["-o"]),
    }
}

impl Line {
    /// Whether it may be from a gcc that finds its files from its own place, as `bin/../lib`.
    pub(super) fn may_be_relocated(&self) -> bool {
        let wrapper = self.env.iter().find(|(name, _)| name == "COLLECT_LTO_WRAPPER");
        let wrapper = wrapper.and_then(|(_, path)| path.as_ref());
        wrapper.is_none_or(|path| path.as_bytes().contains_str("/../"))
            || self.words.iter().any(|word| word == "-iprefix")
    }

    pub(crate) fn has(&self, flag: &str) -> bool {
        self.words.iter().any(|word| word == flag)
    }

    /// Whether `flag` is the first word after the program.
    pub(crate) fn starts_with(&self, flag: &str) -> bool {
        self.words.get(1).is_some_and(|word| word == flag)
    }

    /// The word after the last use of `option`.
    pub(crate) fn value(&self, option: &str) -> Option<&OsStr> {
        position_after(&self.words, &[option]).map(|at| &*self.words[at])
    }

    /// Its tool, if the program's name or first word shows that.
    pub(crate) fn tool(&self) -> Option<Tool> {
        let program = Path::new(&self.words[0]);
        let name = program.file_name()?.as_bytes();
        let parts: Vec<_> = name_parts(program).filter(|part| !part.is_empty()).collect();
        Some(match &parts[..] {
            _ if self.starts_with("-cc1") => Tool::Clang,
            _ if self.starts_with("-cc1as") => Tool::ClangAs,
            _ if name.starts_with(b"cc1") => Tool::Gcc,
            _ if name == b"as" || name.ends_with(b"-as") => Tool::Assembler,
            ["ptxas"] => Tool::Ptxas,
            ["fatbinary"] => Tool::Fatbinary,
            ["clang", "offload", "bundler"] if !self.has("-unbundle") => Tool::Bundler,
            ["clang", "offload", "packager"] | ["llvm", "offload", "binary"] => Tool::Packager,
            ["clang", "linker", "wrapper"] => Tool::LinkerWrapper,
            ["lld"] | ["lld", "link"] => Tool::Linker,
            [.., last] if last.split('.').next() == Some("ld") => Tool::Linker,
            _ => return None,
        })
    }

    /// Whether it is part of a compile for a host and its devices.
    pub(crate) fn is_offloading(&self) -> bool {
        let names_targets = |word: &OsString| {
            ["-fopenmp-targets=", "--offload-targets="]
                .iter()
                .any(|option| word.as_bytes().starts_with_str(option))
        };
        match self.tool() {
            Some(Tool::Clang) => self.has("-aux-triple") || self.words.iter().any(names_targets),
            Some(Tool::Bundler | Tool::Packager | Tool::LinkerWrapper) => true,
            _ => false,
        }
    }

    /// The last phase that `tool` does on this line, if Braid knows what it is asked for.
    pub(crate) fn phase(&self, tool: Tool) -> Option<Phase> {
        let of_action = |word: &OsString| match word.to_str()? {
            "-E" | "-Eonly" => Some(Phase::Preprocess),
            "-emit-pch" => Some(Phase::Precompile),
            "-fsyntax-only" => Some(Phase::Compile),
            "-emit-llvm-bc" if self.has("-disable-llvm-passes") => Some(Phase::Compile),
            "-emit-llvm-bc" | "-emit-llvm" | "-S" => Some(Phase::Backend),
            "-emit-obj" => Some(Phase::Assemble),
            _ => None,
        };
        match tool {
            Tool::Clang => self.words.iter().find_map(of_action),
            Tool::ClangAs | Tool::Assembler | Tool::Ptxas => Some(Phase::Assemble),
            Tool::Fatbinary | Tool::Bundler | Tool::Packager => Some(Phase::Bundle),
            Tool::LinkerWrapper if self.has("--emit-fatbin-only") => Some(Phase::Bundle),
            Tool::Linker | Tool::LinkerWrapper => Some(Phase::Link),
            _ => None,
        }
    }

    /// The GPU that clang's front end compiles for on this line, if it is not the host's.
    pub(crate) fn device(&self) -> Option<Triple> {
        let marks = ["-fcuda-is-device", "-fopenmp-is-target-device", "-fopenmp-is-device"];
        marks.iter().find(|mark| self.has(mark))?;
        let mut gpu = self.value("-target-cpu").map_or("generic".into(), OsStr::to_string_lossy);
        // One command can compile for a processor both with and without these.
        for feature in ["sramecc", "xnack"] {
            let signs = ['+', '-'].into_iter().filter(|sign| self.has(&format!("{sign}{feature}")));
            gpu.to_mut().extend(signs.map(|sign| format!(":{feature}{sign}")));
        }
        Some(Triple::new(self.value("-triple")?.to_str()?).with_gpu(&gpu))
    }

    /// The words that may be files for `tool` to read, the main one first.
    pub(crate) fn inputs(&self, tool: Tool) -> Vec<&OsStr> {
        let output = output_position(tool, &self.words);
        let words = self.words.iter().enumerate().skip(1).filter(|(at, _)| Some(*at) != output);
        let parts = words.map(|(_, word)| Parts::of(tool, word));
        if !matches!(tool, Tool::Clang | Tool::ClangAs) {
            return parts.map(|it| it.path).collect();
        }
        let options = ["-fcuda-include-gpubinary", "-fopenmp-host-ir-file-path", "-include-pch"];
        let source = self.words.last().map(|word| &**word);
        let joined = parts.filter(|it| !it.prefix.is_empty()).map(|it| it.path);
        source
            .into_iter()
            .chain(options.iter().filter_map(|it| self.value(it)))
            .chain(joined)
            .collect()
    }
}
