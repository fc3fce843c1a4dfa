//! Everything that goes into a job's key, and the conditions that stand for what it leaves out.

use bstr::{BString, ByteSlice};
use rustix::fs::FileType;

use super::digest::{Digest, Fields};
use super::files::file_type;
use super::record::VERSION;
use super::{Cache, NotStored};
use crate::model::job::{File, Job, Word};
use crate::model::paths::{bytes_of, shown};
use crate::model::{Caching, Omission, OutputNames, Streams};
use crate::process::{Launcher, Stamp};

/// The name under which a job's results are stored.
#[derive(Clone, Debug)]
pub(crate) struct Key {
    pub digest: Digest,
    /// The contents of the declared inputs, as they went into the digest.
    pub inputs: Vec<Digest>,
}

/// The words that are omitted for this reason, or with `None` those in the key.
fn words_by(job: &Job, reason: Option<Omission>) -> impl Iterator<Item = &Word> {
    let mut omitted = job.cache.omitted.iter().peekable();
    job.args.iter().enumerate().filter_map(move |(at, word)| {
        (omitted.next_if(|(place, _)| *place == at).map(|it| it.1) == reason).then_some(word)
    })
}

fn texts_by(job: &Job, reason: Option<Omission>) -> impl Iterator<Item = &[u8]> {
    words_by(job, reason).filter_map(Word::text).map(bytes_of)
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
    cx: &Launcher,
) -> Result<Digest, NotStored> {
    if let Some(digest) = cache.deferred.digest(input) {
        return Ok(digest);
    }
    let unreadable = || NotStored::Unreadable(shown(input.name()));
    let path = cx.scratch.locate(job, input).map_err(|_| unreadable())?;
    let stamp = Stamp::at(&path).filter(|_| input.name() != "-").ok_or_else(unreadable)?;
    let digest = match file_type(&stamp) {
        _ if path == *"/dev/null" => Some(Digest::default()),
        // What the job reads in there is observed.
        FileType::Directory if !input.is_temp() => Some(Digest::default()),
        FileType::RegularFile if job.cache.reduces_input => {
            std::fs::read(&path).ok().and_then(|bytes| cache.options.rules.reduce(&bytes))
        }
        // Its stamp will never be seen again, so there is nothing to remember.
        FileType::RegularFile if input.is_temp() => {
            std::fs::File::open(&path).and_then(|file| Digest::of_stream(file, stamp.size)).ok()
        }
        FileType::RegularFile => cache.files.digest(&path, &stamp, false),
        _ => None,
    };
    digest.ok_or_else(unreadable)
}

impl Key {
    pub(super) fn new(job: &Job, cache: &Cache, cx: &Launcher) -> Result<Self, NotStored> {
        // Two outputs of one name may be one file, which a key without their names would not tell.
        if let [main, others @ ..] = &job.outputs[..]
            && others.iter().any(|other| other.name().file_name() == main.name().file_name())
        {
            return Err(NotStored::InPlace(shown(main.name())));
        }
        let digests = |inputs: &[File]| {
            inputs.iter().map(|input| input_digest(job, input, cache, cx)).collect::<Vec<_>>()
        };
        // The rest of a build is usually waiting for a job that has this many.
        let pieces = match job.inputs.len() {
            ..32 => vec![digests(&job.inputs)],
            _ => braid_graph::map(job.inputs.chunks(4), cx.slots()(), digests),
        };
        Ok(Self::of(job, pieces.into_iter().flatten().collect::<Result<_, _>>()?))
    }

    /// The key of `job` if its declared inputs have these contents.
    pub(super) fn of(job: &Job, inputs: Vec<Digest>) -> Self {
        let (mut fields, policy) = (Fields::new("key"), &job.cache);
        fields.value(&(VERSION, job.kind(), &inputs));
        fields
            .bytes(bytes_of(&job.program))
            .bytes(bytes_of(&job.called))
            .bytes(bytes_of(&*job.cwd));
        fields.value(&(job.inputs.len(), job.outputs.len()));
        job.inputs.iter().for_each(|input| add_file(&mut fields, input));
        for output in job.outputs.iter().filter(|_| policy.output_names != OutputNames::Omitted) {
            add_file(&mut fields, output);
            if policy.output_names == OutputNames::AllKeyed {
                fields.bytes(bytes_of(output.name().file_name().unwrap_or_default()));
            }
        }
        for word in words_by(job, None) {
            match word {
                Word::Text(text) => fields.value(&0u8).bytes(bytes_of(text)),
                Word::Input(index) => fields.value(&(1u8, index)),
                Word::Output(index) => fields.value(&(2u8, index)),
                Word::Private { prefix, .. } => fields.value(&3u8).bytes(bytes_of(prefix)),
                Word::Joined { .. } => fields.value(&(4u8, word)),
            };
        }
        let key = Self { digest: fields.digest(), inputs };
        if policy.revision > 0 { key.salted(&[policy.revision]) } else { key }
    }

    /// A key of its own for the same job under some further condition.
    pub(super) fn salted(self, salt: &[u8]) -> Self {
        Self { digest: Fields::new("salted").value(&self.digest).bytes(salt).digest(), ..self }
    }
}

/// What two jobs have in common if they ask for the same work. It reads no file.
pub fn work_digest(job: &Job) -> Digest {
    Key::of(job, Vec::new()).digest
}

/// The output names that a key may leave out. A result with side outputs is bound to them.
pub(super) fn names(job: &Job) -> Digest {
    let mut fields = Fields::new("names");
    job.outputs.iter().for_each(|output| add_file(&mut fields, output));
    texts_by(job, Some(Omission::Name)).fold(&mut fields, Fields::bytes).digest()
}

/// Whether `text` mentions an output, and so is bound to [`names`] too.
pub(super) fn mentions_output(job: &Job, text: &[u8]) -> bool {
    job.named_outputs().any(|name| text.contains_str(bytes_of(name)))
}

/// The display settings that a key leaves out. A result that printed something is bound to them.
pub(super) fn display(job: &Job, streams: Streams) -> Digest {
    // An answer is on one stream.
    let merged = streams.merged && job.cache.caching != Caching::Answer;
    let mut fields = Fields::new("display");
    fields.value(&Streams { merged, ..streams });
    texts_by(job, Some(Omission::Display)).fold(&mut fields, Fields::bytes).digest()
}

/// The words in the key as users know them, for saying what changed.
pub(super) fn words(job: &Job) -> Vec<BString> {
    std::iter::once(bytes_of(&job.program)).chain(texts_by(job, None)).map(Into::into).collect()
}

/// What stays the same about a job while its sources and flags are edited.
pub(super) fn identity(job: &Job) -> Digest {
    let mut fields = Fields::new("identity");
    fields.value(&job.kind()).bytes(bytes_of(&*job.cwd));
    // A program is still the same one when it gains an object.
    let by_output = job.cache.is_join && job.named_outputs().next().is_some();
    for input in job.inputs.iter().filter(|_| !by_output) {
        fields.bytes(bytes_of(input.name()));
    }
    job.outputs.iter().take(1).for_each(|output| add_file(&mut fields, output));
    fields.digest()
}

/// What the jobs have in common whose records, stored for `purpose`, are much alike.
pub(super) fn family(job: &Job, purpose: &str) -> Digest {
    let mut fields = Fields::new("family");
    let extension = job.inputs.first().and_then(|input| input.name().extension());
    fields.bytes(purpose).bytes(bytes_of(extension.unwrap_or_default()));
    fields.value(&job.kind()).bytes(bytes_of(&job.program)).digest()
}

/// Where the entries of `job` go, if it has this `key`.
pub(super) fn place(job: &Job, key: Digest) -> (Digest, Digest) {
    (key, family(job, "entries"))
}
