//! A plain clang job, from one source to one object, seen flag by flag.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;
use rustix::fs::Access;

use super::flags::{HARMLESS_LLVM_OPTION, ProvenFlag, Role};
use crate::model::job::{File, Job, Phase, Tool, Word};

/// The releases of clang that the tests run, and the two that lie between 19 and 22.
const RELEASES: [u32; 5] = [14, 19, 20, 21, 22];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Language {
    C,
    Cxx,
}

#[derive(Clone, Copy, Debug)]
struct Flag<'a> {
    role: Role,
    name: &'a [u8],
    value: Option<&'a [u8]>,
}

/// A job whose every flag is proven.
#[derive(Clone, Debug)]
pub(crate) struct Compile<'a> {
    pub(crate) job: &'a Job,
    pub(super) source: &'a Path,
    pub(super) language: Language,
    flags: Vec<Flag<'a>>,
}

pub(super) fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

pub(super) fn bytes_of(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

pub(super) fn word(text: impl AsRef<[u8]>) -> Word {
    Word::Text(OsStr::from_bytes(text.as_ref()).to_owned())
}

impl<'a> Compile<'a> {
    pub(super) fn of(job: &'a Job) -> Option<Self> {
        let [File::Named(source)] = &job.inputs[..] else { return None };
        let known_target = ["x86_64", "aarch64", "arm64"].contains(&job.triple.arch())
            && (job.triple.is_apple() || job.triple.as_str().contains("-linux"));
        if job.tool != Tool::Clang || !known_target || !job.has("-emit-obj") {
            return None;
        }
        let text = |word: &'a Word| word.text().map(OsStr::as_bytes);
        let (mut flags, mut language) = (Vec::new(), None);
        let mut words = job.args.iter();
        while let Some(word) = words.next() {
            if *word == Word::Input(0) {
                continue;
            }
            match text(word)? {
                b"-o" => _ = words.next().filter(|word| **word == Word::Output(0))?,
                b"-dependency-file" => _ = words.next().filter(|word| **word == Word::Output(1))?,
                b"-x" => {
                    language = match text(words.next()?)? {
                        b"c" => Some(Language::C),
                        b"c++" => Some(Language::Cxx),
                        _ => None,
                    }
                }
                name @ b"-mllvm" => {
                    let value =
                        text(words.next()?).filter(|it| *it == HARMLESS_LLVM_OPTION.as_bytes());
                    flags.push(Flag { role: Role::Code, name, value: Some(value?) });
                }
                name => {
                    let flag = ProvenFlag::all().iter().find(|flag| flag.matches(name))?;
                    let value = if flag.takes_value { Some(text(words.next()?)?) } else { None };
                    flags.push(Flag { role: flag.role, name, value });
                }
            }
        }
        let compile = Self { job, source, language: language?, flags };
        (RELEASES.contains(&compile.release()?) && compile.has_plain_files()).then_some(compile)
    }

    fn release(&self) -> Option<u32> {
        let folder = as_path(self.values("-resource-dir").last()?).file_name()?;
        folder.to_str()?.split('.').next()?.parse().ok()
    }

    /// A pipe or a device cannot be read or written a second time, as it would be after a stand-in.
    /// And an output that cannot be opened stops the plain job before it says anything else.
    fn has_plain_files(&self) -> bool {
        let is_plain = |file: &File, access| {
            let path = self.job.cwd.join(file.name());
            let permits = |path: &Path| rustix::fs::access(path, access).is_ok();
            file.is_temp()
                || file.name() != "-"
                    && match path.metadata() {
                        Ok(found) => found.is_file() && permits(&path),
                        Err(_) => path.parent().is_some_and(|it| it.is_dir() && permits(it)),
                    }
        };
        is_plain(&self.job.inputs[0], Access::READ_OK)
            && !self.job.outputs.is_empty()
            && self.job.outputs.iter().all(|output| is_plain(output, Access::WRITE_OK))
    }

    /// Each flag with one of `roles`, and its value.
    pub(super) fn flags(
        &self,
        roles: &[Role],
    ) -> impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)> {
        let chosen = self.flags.iter().filter(|flag| roles.contains(&flag.role));
        chosen.map(|flag| (flag.name, flag.value))
    }

    /// The values of a flag, whether they are joined to it or follow it.
    pub(super) fn values(&self, name: &str) -> impl Iterator<Item = &'a [u8]> {
        self.flags.iter().filter_map(move |flag| {
            let rest = flag.name.strip_prefix(name.as_bytes())?;
            if name.ends_with('=') { Some(rest) } else { flag.value.filter(|_| rest.is_empty()) }
        })
    }

    pub(super) fn optimises(&self) -> bool {
        let level = self.flags.iter().rfind(|flag| flag.name.starts_with_str("-O"));
        level.is_some_and(|flag| flag.name != b"-O0")
    }

    pub(super) fn depfile(&self) -> Option<&'a File> {
        self.job.outputs.get(1)
    }

    /// A job like this one with only the flags that have one of `roles`, and no files yet.
    pub(super) fn stand_in(&self, phase: Phase, roles: &[Role]) -> Job {
        let flags = self.flags(roles).filter(|(name, _)| *name != b"-emit-obj");
        Job {
            phase,
            triple: self.job.triple.clone(),
            tool: Tool::Clang,
            program: self.job.program.clone(),
            called: self.job.called.clone(),
            args: flags.flat_map(|(name, value)| [Some(name), value]).flatten().map(word).collect(),
            env: self.job.env.clone(),
            cwd: self.job.cwd.clone(),
            inputs: Vec::new(),
            outputs: Vec::new(),
        }
    }

    /// The `-x` of the source.
    pub(super) fn language_words(&self) -> [Word; 2] {
        [word("-x"), word(if self.language == Language::C { "c" } else { "c++" })]
    }

    /// A temporary for this job, whose name is the same in every build so that it has a history.
    pub(super) fn temp(&self, extension: &str) -> File {
        let mut hasher = blake3::Hasher::new();
        let paths = [&*self.job.cwd, self.source, self.job.outputs[0].name()];
        for part in paths.map(bytes_of).into_iter().chain([self.job.triple.as_str().as_bytes()]) {
            hasher.update(part).update(&[0]);
        }
        // The name goes into `-remap-file` and depfiles, where punctuation has meanings.
        let stem = bytes_of(Path::new(self.source.file_stem().unwrap_or_default())).iter();
        let stem = stem.filter(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(byte));
        let stem: String = stem.take(64).map(|byte| char::from(*byte)).collect();
        File::Temp(format!("{stem}-{}.{extension}", &hasher.finalize().to_hex()[..10]).into())
    }
}

/// Adds files to a stand-in.
pub(super) trait Files {
    fn reads(&mut self, option: Option<&str>, file: File) -> &mut Self;
    fn writes(&mut self, option: &str, file: File) -> &mut Self;
}

impl Files for Job {
    fn reads(&mut self, option: Option<&str>, file: File) -> &mut Self {
        self.args.extend(option.map(word).into_iter().chain([Word::Input(self.inputs.len())]));
        self.inputs.push(file);
        self
    }

    fn writes(&mut self, option: &str, file: File) -> &mut Self {
        self.args.extend([word(option), Word::Output(self.outputs.len())]);
        self.outputs.push(file);
        self
    }
}
