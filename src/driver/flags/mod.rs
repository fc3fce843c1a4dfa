//! A job's words read as flags, with what is known of each.

mod table;
mod typed;

use std::sync::OnceLock;

use bstr::ByteSlice;
use foldhash::HashMap;

use crate::model::job::{File, Job, Tool, Word};
use crate::model::paths::{base_name, bytes_of};

/// What is known of a flag. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Trust {
    /// Nothing.
    Unknown,
    /// It consults no file's time unless its role says so, and any file that it writes is named by
    /// it or after the source or the output.
    Known,
    /// It does not put the name of an output into the main output.
    Nameless,
    /// It makes the tool touch no file but those that the words or the preprocessor name.
    SelfContained,
    /// Until clang's front end has met the source's own code, it makes nothing of the source's name.
    Pausable,
    /// It lets no path reach the result, other than through debug information and `__FILE__`.
    Pathless,
    /// A compile gives the same bytes under it when it is split: clang's at the IR, and gcc's
    /// after its opening.
    Splittable,
}

/// What a flag is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// It says what the tool reads and makes.
    Action,
    /// It may shape the IR or the code.
    Code,
    /// It acts on the front end alone.
    Language,
    /// It chooses or shapes diagnostics.
    Diagnostic,
    /// It only colours or wraps them.
    Display,
    /// It has a folder to search for headers.
    Search,
    /// It has a file to compile or include.
    Source,
    /// It has a precompiled header or module, or a way of finding some.
    Precompiled,
    /// It has the main output.
    Output,
    /// It has the depfile.
    Depfile,
    /// It has another file to write.
    SideOutput,
    /// It has a part of the names of side outputs.
    OutputName,
    /// It has their folder.
    OutputFolder,
    /// It has a target for the depfile.
    Target,
    /// It has the folder that debug information names as the current one.
    DebugFolder,
    /// It has a folder that only less trusted flags make use of.
    UnusedFolder,
    /// It is a prefix map, for these uses.
    Map { debug_info: bool, macros: bool },
}

/// One flag of a job with its value, or one of its declared files.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Flag<'a> {
    /// As the table spells it. It is empty for a file or an unknown word.
    pub name: &'static str,
    /// It ends the flag's last word. A temporary has none.
    pub value: &'a [u8],
    /// The places of its first and last words.
    pub first: usize,
    pub last: usize,
    pub role: Role,
    pub trust: Trust,
}

/// The flags of one job.
pub(crate) struct Flags<'a> {
    pub job: &'a Job,
    all: Vec<Flag<'a>>,
    /// What is known of all of them.
    pub trust: Trust,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Alone,
    Joined,
    Separate,
    Either,
}

struct FlagSpec {
    name: &'static str,
    form: Form,
    /// `*`, `#`, or the values with bars between them.
    values: &'static str,
    role: Role,
    trust: Trust,
    /// The entry before it with the same name.
    namesake: Option<usize>,
}

/// The entries of one tool.
#[derive(Default)]
struct Index {
    entries: Vec<FlagSpec>,
    last_by_name: HashMap<&'static [u8], usize>,
    /// The entries whose value is joined on without a `=`.
    prefixes: Vec<usize>,
}

impl Index {
    fn of(tool: Tool) -> &'static Self {
        static ALL: [OnceLock<Index>; 32] = [const { OnceLock::new() }; _];
        ALL[tool as usize].get_or_init(|| {
            let mut index = Self::default();
            index.last_by_name.reserve(448);
            for (_, trust, role, text) in table::TABLE.iter().filter(|it| it.0.contains(&tool)) {
                text.split_ascii_whitespace().for_each(|entry| index.add(entry, *role, *trust));
            }
            index
        })
    }

    fn add(&mut self, entry: &'static str, role: Role, trust: Trust) {
        let (head, mark) = entry.split_at(entry.len() - 1);
        let (name, form, values) = match (mark, head) {
            ("*" | "#", _) => (head, Form::Joined, mark),
            ("_", _) => (head, Form::Separate, "*"),
            ("~", _) => (head, Form::Either, "*"),
            ("}", _) => match head.split_once('{').expect("braces come in pairs") {
                (name, values) if name.ends_with('_') => {
                    (&name[..name.len() - 1], Form::Separate, values)
                }
                (name, values) => (name, Form::Joined, values),
            },
            _ => (entry, Form::Alone, ""),
        };
        let at = self.entries.len();
        if matches!(form, Form::Joined | Form::Either) && !name.ends_with('=') {
            self.prefixes.push(at);
        }
        let namesake = self.last_by_name.insert(name.as_bytes(), at);
        self.entries.push(FlagSpec { name, form, values, role, trust, namesake });
    }

    /// The entry for `word`, and whether its value is the `next` word.
    fn find(&self, word: &[u8], next: Option<&[u8]>) -> Option<(&FlagSpec, bool)> {
        let named = |name: &[u8]| {
            let last = self.last_by_name.get(name).copied();
            std::iter::successors(last, |at| self.entries[*at].namesake)
        };
        let before_value = word.find_byte(b'=').into_iter().flat_map(|at| named(&word[..=at]));
        let mut candidates = named(word).chain(before_value).chain(self.prefixes.iter().copied());
        candidates.find_map(|at| {
            let entry = &self.entries[at];
            let (value, is_separate) = match (entry.form, word.strip_prefix(entry.name.as_bytes())?)
            {
                (Form::Separate | Form::Either, b"") => (next?, true),
                (Form::Separate, _) => return None,
                (_, rest) => (rest, false),
            };
            let is_allowed = match entry.values {
                "*" => true,
                "#" => !value.is_empty() && value.iter().all(u8::is_ascii_digit),
                values => values.split('|').any(|allowed| allowed.as_bytes() == value),
            };
            is_allowed.then_some((entry, is_separate))
        })
    }
}

impl<'a> Flags<'a> {
    pub fn of(job: &'a Job) -> Self {
        let index = Index::of(job.tool);
        let path = |file: &'a File| if file.is_temp() { &[][..] } else { bytes_of(file.name()) };
        let spell = |word: &'a Word| match word {
            Word::Text(text) => bytes_of(text),
            Word::Input(at) => path(&job.inputs[*at]),
            Word::Output(at) => path(&job.outputs[*at]),
            Word::Private { .. } => &[],
            Word::Joined { prefix, .. } => bytes_of(prefix),
        };
        let (mut all, mut first) = (Vec::with_capacity(job.args.len()), 0);
        while let Some(word) = job.args.get(first) {
            let (text, next) = (spell(word), job.args.get(first + 1).map(spell));
            let plain =
                |role, trust| Flag { name: "", value: text, first, last: first, role, trust };
            let negated = || match text.split_at_checked(2).filter(|_| job.tool == Tool::Gcc)? {
                (start, [b'n', b'o', b'-', rest @ ..]) => index.find(&[start, rest].concat(), None),
                _ => None,
            };
            let flag = match word {
                Word::Input(_) => plain(Role::Source, Trust::Splittable),
                Word::Text(_) | Word::Joined { .. }
                    if let Some((entry, is_separate)) = index.find(text, next) =>
                {
                    Flag {
                        name: entry.name,
                        value: next
                            .filter(|_| is_separate)
                            .unwrap_or_else(|| &text[entry.name.len()..]),
                        last: first + usize::from(is_separate),
                        ..plain(entry.role, entry.trust)
                    }
                }
                Word::Text(_) if let Some((entry, _)) = negated() => plain(Role::Code, entry.trust),
                // To a linker, this is a file to read or a further value of a flag.
                Word::Text(_) if job.tool == Tool::Linker && !matches!(text, [b'-' | b'@', ..]) => {
                    plain(Role::Code, Trust::Known)
                }
                _ => plain(Role::Code, Trust::Unknown),
            };
            first = flag.last + 1;
            all.push(flag);
        }
        let trust = all.iter().map(|flag| flag.trust).min().unwrap_or(Trust::Splittable);
        Self { job, all, trust }
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Flag<'a>> {
        self.all.iter()
    }

    /// The value of the last flag with this name, which is empty if it takes none.
    pub fn value(&self, name: &str) -> Option<&'a [u8]> {
        self.iter().rfind(|flag| flag.name == name).map(|flag| flag.value)
    }

    pub fn has(&self, name: &str) -> bool {
        self.value(name).is_some()
    }

    pub fn has_role(&self, role: Role) -> bool {
        self.iter().any(|flag| flag.role == role)
    }

    /// The job's words for `flag`.
    pub fn words(&self, flag: &Flag) -> &'a [Word] {
        &self.job.args[flag.first..=flag.last]
    }

    /// `flag` as the user knows it.
    pub fn as_typed(&self, flag: &Flag) -> &'a std::ffi::OsStr {
        typed::as_typed(self.job, self.words(flag)[0].text().unwrap_or_default())
    }

    /// The first flag that is trusted less than this, as the user knows it.
    pub fn first_below(&self, trust: Trust) -> Option<&'a std::ffi::OsStr> {
        Some(self.as_typed(self.iter().find(|flag| flag.trust < trust)?))
    }

    /// Whether messages are wrapped at some width.
    pub fn wraps_messages(&self) -> bool {
        self.value("-fmessage-length=").is_some_and(|width| width != b"0")
    }

    /// clang's major version.
    pub fn clang_release(&self) -> Option<u32> {
        let folder = base_name(self.value("-resource-dir")?);
        folder.split_str(".").next()?.to_str().ok()?.parse().ok()
    }
}

/// Each flag under which a compile may be split, with each of its listed values: how it starts in a
/// line that has a space on both sides of each word.
pub fn splittable_flags() -> impl Iterator<Item = String> {
    let entries = Index::of(Tool::Clang).entries.iter().filter(|it| it.trust == Trust::Splittable);
    entries.flat_map(|FlagSpec { name, form, values, .. }| {
        let gap = if *form == Form::Separate { " " } else { "" };
        let spell = move |value| match value {
            "*" | "#" => format!(" {name}{gap}"),
            _ => format!(" {name}{gap}{value} "),
        };
        values.split('|').map(spell)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::job::{Phase, Triple};

    fn trust(tool: Tool, line: &str) -> Trust {
        let folder = std::path::Path::new("/").into();
        let mut job = Job::new(Phase::Backend, Triple::new(""), tool, "cc1".into(), folder);
        job.args = line.split(' ').map(|word| Word::Text(word.into())).collect();
        Flags::of(&job).trust
    }

    #[test]
    fn what_xcodes_driver_adds_can_be_cached_without_observation() {
        let line = "-cc1 -triple arm64-apple-macosx26.0.0 -Wundef-prefix=TARGET_OS_ -emit-obj -dumpdir a- \
            -mframe-pointer=non-leaf -fno-strict-return -ffp-contract=on -fno-rounding-math \
            -fobjc-msgsend-selector-stubs -target-sdk-version=26.5 -fno-assume-unique-vtables \
            -fno-modulemap-allow-subdirectory-search -target-abi darwinpcs -debugger-tuning=lldb \
            -target-linker-version 1266.8 -isysroot /sdk -I/usr/local/include -internal-iframework /f \
            -stack-protector 1 -fstack-check -mdarwin-stkchk-strong-link -fblocks -fcommon \
            -fno-odr-hash-protocols -clang-vendor-feature=+thisNoNullAttr -fconstant-nsarray-literals \
            -mllvm -disable-aligned-alloc-awareness=1 -fdwarf2-cfi-asm -x c++";
        assert_eq!(trust(Tool::Clang, line), Trust::SelfContained);
    }

    #[test]
    fn a_job_is_trusted_as_far_as_its_least_known_flag_and_value() {
        for (line, expected) in [
            ("-O2 -I -x -DA -debug-info-kind=standalone -stack-protector 2", Trust::Splittable),
            ("-O2 -debug-info-kind=unused-types", Trust::Pathless),
            ("-O2 -debug-info-kind=new", Trust::Unknown),
            ("-stack-protector 9", Trust::Unknown),
            ("-fwarn-stack-size=x", Trust::Unknown),
            ("-include-pch a.pch", Trust::Nameless),
            ("-fno-wrapv", Trust::Unknown),
            ("-I", Trust::Unknown),
        ] {
            assert_eq!(trust(Tool::Clang, line), expected, "{line}");
        }
        assert_eq!(trust(Tool::Gcc, "-fno-strict-aliasing -mavx2 -g3"), Trust::Pathless);
        assert_eq!(trust(Tool::Gcc, "-fno-lto"), Trust::SelfContained);
        assert_eq!(trust(Tool::Gcc, "-finstrument-functions-exclude-file-list=a"), Trust::Unknown);
    }
}
