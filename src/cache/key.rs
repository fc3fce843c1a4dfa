//! Everything that goes into a job's key, and what is left out of it on purpose.

use bstr::{BString, ByteSlice};
use rustix::fs::FileType;

use super::digest::{Digest, Fields};
use super::files::{bytes_of, file_type, stat};
use super::policy::{NotStored, Special, has_prefix, shown, special};
use super::record::VERSION;
use super::{Cache, Context};
use crate::model::job::{File, Job, Phase, Tool, Word};
use crate::process::Streams;

/// The name under which a job's results are stored.
#[derive(Clone, Debug)]
pub(crate) struct Key {
    pub digest: Digest,
    /// The contents of the declared inputs, as they went into the digest.
    pub inputs: Vec<Digest>,
}

/// The part that a word of the command line plays.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Key,
    /// It only names files that the job might write.
    Name,
    /// It only shapes what the job might print.
    Display,
}

/// Whether the job's main output is the same whatever it is called and however it is reported on.
fn is_portable(job: &Job) -> bool {
    const CODE: [&str; 4] = ["-emit-obj", "-S", "-emit-llvm-bc", "-emit-llvm"];
    // These put the command line, or a path made from the output's name, into the output.
    const CLANG_EMBEDS: [&str; 4] = ["-gcodeview", "-fembed-bitcode", "-load", "-fmodule-output"];
    const GCC_EMBEDS: [&str; 9] = [
        "-fprofile",
        "-fauto-profile",
        "-fbranch-probabilities",
        "-ftest-coverage",
        "-gsplit-dwarf",
        "-gcodeview",
        "-fcompare-debug",
        "-fplugin",
        "-fmodule",
    ];
    job.phase != Phase::Precompile
        && !job.triple.as_str().contains("windows")
        && match job.tool {
            Tool::Clang => CODE.iter().any(|flag| job.has(flag)) && !has_prefix(job, &CLANG_EMBEDS),
            Tool::Gcc => job.phase != Phase::Preprocess && !has_prefix(job, &GCC_EMBEDS),
            Tool::ClangAs | Tool::Assembler => true,
            _ => false,
        }
}

fn roles(job: &Job) -> impl Iterator<Item = (Role, &Word)> {
    let portable = is_portable(job);
    let mut names_next = false;
    job.args.iter().map(move |word| {
        let text = word.text().map(bytes_of).unwrap_or_default();
        let is_value = std::mem::take(&mut names_next);
        let role = match text {
            _ if !portable => Role::Key,
            _ if is_value => Role::Name,
            b"-dumpdir" | b"-dumpbase" | b"-dumpbase-ext" => {
                names_next = true;
                Role::Name
            }
            _ if job.tool != Tool::Clang => Role::Key,
            b"-fcolor-diagnostics" => Role::Display,
            _ if text.starts_with(b"-fmessage-length=") => Role::Display,
            _ => Role::Key,
        };
        (role, word)
    })
}

fn texts(job: &Job, role: Role) -> impl Iterator<Item = &[u8]> {
    roles(job)
        .filter(move |found| found.0 == role)
        .filter_map(|(_, word)| word.text())
        .map(bytes_of)
}

/// A temporary's name is chance, but its extension may tell a tool what it holds.
fn add_file(fields: &mut Fields, file: &File) {
    let name = match file {
        File::Named(path) => path.as_os_str(),
        File::Temp(name) => name.extension().unwrap_or_default(),
    };
    fields.value(&file.is_temp()).bytes(bytes_of(name));
}

/// The contents of a declared input. It looks afresh, since an earlier job may have written it.
pub(super) fn input_digest(
    job: &Job,
    input: &File,
    cache: &Cache,
    cx: &Context,
) -> Result<Digest, NotStored> {
    if let Some(digest) = cache.deferred.digest(input) {
        return Ok(digest);
    }
    let unreadable = || NotStored::Unreadable(shown(input.name()));
    let path = cx.scratch.locate(job, input).map_err(|_| unreadable())?;
    match special(bytes_of(&path)) {
        Some(Special::Null) => return Ok(Digest::default()),
        Some(_) => return Err(unreadable()),
        None => {}
    }
    let stamp = stat(&path).filter(|_| input.name() != "-").ok_or_else(unreadable)?;
    match file_type(&stamp) {
        // What the job reads in there is observed.
        FileType::Directory if !input.is_temp() => Ok(Digest::default()),
        // Its stamp will never be seen again, so there is nothing to remember.
        FileType::RegularFile if input.is_temp() => std::fs::File::open(&path)
            .and_then(|file| Digest::of_stream(file, stamp.size))
            .map_err(|_| unreadable()),
        FileType::RegularFile => cache.files.digest(&path, &stamp, false).ok_or_else(unreadable),
        _ => Err(unreadable()),
    }
}

impl Key {
    pub(super) fn new(job: &Job, cache: &Cache, cx: &Context) -> Result<Self, NotStored> {
        // A driver only asks whether its inputs exist.
        let read = job.inputs.iter().filter(|_| !job.tool.is_driver());
        let inputs = read.map(|input| input_digest(job, input, cache, cx));
        Ok(Self::of(job, inputs.collect::<Result<_, _>>()?))
    }

    /// The key of `job` if its declared inputs have these contents.
    pub(super) fn of(job: &Job, inputs: Vec<Digest>) -> Self {
        let mut fields = Fields::new("key");
        fields.value(&(VERSION, job.phase, job.tool, &job.triple, &inputs));
        fields
            .bytes(bytes_of(&job.program))
            .bytes(bytes_of(&job.called))
            .bytes(bytes_of(&*job.cwd));
        fields.value(&(job.inputs.len(), job.outputs.len()));
        job.inputs.iter().for_each(|input| add_file(&mut fields, input));
        if !is_portable(job) {
            for output in &job.outputs {
                add_file(&mut fields, output);
                // A Mach-O signature holds the file's name, even that of a temporary.
                if job.tool == Tool::Linker {
                    fields.bytes(bytes_of(output.name().file_name().unwrap_or_default()));
                }
            }
        }
        for (_, word) in roles(job).filter(|(role, _)| *role == Role::Key) {
            match word {
                Word::Text(text) => fields.value(&0u8).bytes(bytes_of(text)),
                Word::Input(index) => fields.value(&(1u8, index)),
                Word::Output(index) => fields.value(&(2u8, index)),
                Word::Private { prefix, .. } => fields.value(&3u8).bytes(bytes_of(prefix)),
            };
        }
        Self { digest: fields.digest(), inputs }
    }

    /// A key of its own for the same job under some further condition.
    pub(super) fn salted(self, salt: &[u8]) -> Self {
        Self { digest: Fields::new("salted").value(&self.digest).bytes(salt).digest(), ..self }
    }
}

/// The output names that a key may leave out. A result with side outputs is bound to them.
pub(super) fn names(job: &Job) -> Digest {
    let mut fields = Fields::new("names");
    job.outputs.iter().for_each(|output| add_file(&mut fields, output));
    texts(job, Role::Name).fold(&mut fields, Fields::bytes).digest()
}

/// Whether `text` mentions an output, and so is bound to [`names`] too.
pub(super) fn mentions_output(job: &Job, text: &[u8]) -> bool {
    job.outputs.iter().any(|output| !output.is_temp() && text.contains_str(bytes_of(output.name())))
}

/// The display settings that a key leaves out. A result that printed something is bound to them.
pub(super) fn display(job: &Job, streams: Streams) -> Digest {
    // A probe's answer is on one stream.
    let streams = Streams { merged: streams.merged && !job.tool.is_driver(), ..streams };
    texts(job, Role::Display).fold(Fields::new("display").value(&streams), Fields::bytes).digest()
}

/// The words in the key as users know them, for saying what changed.
pub(super) fn words(job: &Job) -> Vec<BString> {
    let spell = |(role, word): (Role, &Word)| match word {
        Word::Text(text) if role == Role::Key => Some(bytes_of(text).into()),
        _ => None,
    };
    std::iter::once(bytes_of(&job.program).into()).chain(roles(job).filter_map(spell)).collect()
}

/// What stays the same about a job while its sources and flags are edited.
pub(super) fn identity(job: &Job) -> Digest {
    let mut fields = Fields::new("identity");
    fields.value(&(job.phase, job.tool, &job.triple)).bytes(bytes_of(&*job.cwd));
    // A program is still the same one when it gains an object.
    let by_output = job.phase.is_join() && job.outputs.iter().any(|output| !output.is_temp());
    for input in job.inputs.iter().filter(|_| !by_output) {
        fields.bytes(bytes_of(input.name()));
    }
    job.outputs.iter().take(1).for_each(|output| add_file(&mut fields, output));
    fields.digest()
}
