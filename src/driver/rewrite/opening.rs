//! Saved openings: which compiles may start from one, what tells two apart, and which compiler's
//! route saves and resumes it.

use std::fs;
use std::path::PathBuf;

use bstr::ByteSlice;

use super::{paused, precompiled};
use crate::cache::{Digest, Fields};
use crate::driver::flags::{Flag, Flags, Role};
use crate::driver::text::opening::{Opening, openings};
use crate::execute::{Header, OpeningRules, Openings, Resumed, Saved};
use crate::model::job::{File, Job, Tool, Word};
use crate::model::paths::bytes_of;
use crate::process::{Finished, Launcher, Start};
use crate::settings::Settings;

/// Answers the executor's questions about the openings of C, C++ and Objective-C.
pub(crate) struct CompilerOpenings {
    /// Whether the user allows routes that are checked only for the differences that are known.
    may_differ: bool,
}

impl CompilerOpenings {
    pub fn under(settings: &Settings) -> &'static Self {
        if settings.share_headers {
            &Self { may_differ: true }
        } else {
            &Self { may_differ: false }
        }
    }
}

/// A new temporary, and its path.
pub(super) fn temporary(ending: &str, cx: &Launcher) -> Result<(File, PathBuf), String> {
    let name = format!("opening-{}.{ending}", cx.scratch.next_serial());
    let path = cx.scratch.dir().map_err(|error| error.to_string())?.join(&name);
    Ok((File::Temp(name.into()), path))
}

/// Files that go with this value, unless they are taken out of it.
pub(super) struct Temporaries(pub Vec<PathBuf>);

impl Drop for Temporaries {
    fn drop(&mut self) {
        self.0.iter().for_each(|path| drop(fs::remove_file(path)));
    }
}

/// Runs a job of a route, observed.
pub(super) fn run(job: &Job, warm: bool, cx: &Launcher) -> Result<Finished, String> {
    let finished = cx.run(job, Start { warm, observe: true, piped: false });
    finished.map_err(|error| error.to_string())
}

/// What the compiles that can share an opening have in common, whatever they make of their sources.
fn family(flags: &Flags) -> Digest {
    let (job, mut fields) = (flags.job, Fields::new("family"));
    let folder = bytes_of(job.inputs[0].name()).rsplit_once_str("/").map(|(folder, _)| folder);
    fields.value(&(job.tool, &job.program, &job.called, &job.cwd, folder));
    for flag in flags.iter() {
        match (flag.role, flags.words(flag)) {
            (Role::Action, _) if flag.name != "-x" => &mut fields,
            (
                Role::Output | Role::Depfile | Role::Target | Role::OutputName | Role::OutputFolder,
                _,
            ) => fields.bytes(flag.name),
            _ if flag.name == "-main-file-name" => &mut fields,
            (_, words) => fields.value(&words),
        };
    }
    fields.digest()
}

/// The openings of `source`, each after its name. A verbatim one is for that file alone.
fn named<'a>(flags: &Flags, source: &'a [u8]) -> impl Iterator<Item = (Digest, Opening<'a>)> {
    let is_c89 =
        |standard: &[u8]| ["89", "90", ":199409"].iter().any(|it| standard.ends_with_str(it));
    let may_be_c89 =
        |flag: &Flag| flag.name == "-ansi" || flag.name == "-std=" && is_c89(flag.value);
    let has_line_comments = !flags.iter().any(may_be_c89);
    let (family, name) = (family(flags), flags.job.inputs[0].name().to_owned());
    // What the command itself includes comes before any line of the source.
    let empty = Opening { text: b"".into(), end: 0, is_verbatim: false };
    let forced = flags.has("-include").then_some(empty);
    forced.into_iter().chain(openings(source, has_line_comments)).map(move |opening| {
        let owner = opening.is_verbatim.then(|| bytes_of(&name));
        (Fields::new("opening").value(&(family, owner)).bytes(&opening.text).digest(), opening)
    })
}

fn find<'a>(flags: &Flags, source: &'a [u8], name: Digest) -> Result<Opening<'a>, String> {
    let found = named(flags, source).find(|it| it.0 == name);
    found.map(|it| it.1).ok_or_else(|| "the source has changed".into())
}

impl OpeningRules for CompilerOpenings {
    fn has_route(&self, job: &Job) -> bool {
        matches!(job.tool, Tool::Clang | Tool::Gcc)
            && matches!(job.inputs[..], [File::Named(_)])
            && !job.outputs.is_empty()
    }

    fn openings(
        &self,
        job: &Job,
        source: &[u8],
        cx: &Launcher,
    ) -> Result<Option<Openings>, String> {
        let flags = Flags::of(job);
        let (own, shared): (Vec<_>, _) = named(&flags, source).partition(|it| it.1.is_verbatim);
        let Some(&(own, _)) = own.first() else { return Ok(None) };
        let is_gcc = job.tool == Tool::Gcc;
        match is_gcc {
            true if !self.may_differ => {
                return Err("gcc saves openings only with --share-headers".into());
            }
            true => precompiled::admit(&flags)?,
            false => paused::admit(&flags, source, &cx.invocation.env)?,
        }
        if !super::has_plain_outputs(&flags) {
            return Err("its outputs are not plain files".into());
        }
        let actions = flags.iter().filter(|flag| flag.role == Role::Action);
        let actions: Vec<&[Word]> = actions.map(|flag: &Flag| flags.words(flag)).collect();
        Ok(Some(Openings {
            family: family(&flags),
            product: Fields::new("action").value(&actions).digest(),
            shared: shared.into_iter().map(|it| it.0).collect(),
            own,
            least_sources: if is_gcc { 8 } else { 4 },
            least_edits: 1,
            least_headers: 300 << 10,
        }))
    }

    fn movable(&self, job: &Job, cx: &Launcher) -> Vec<Header> {
        let flags = Flags::of(job);
        // Finding C's headers takes about as long as parsing them.
        if flags.value("-x") == Some(b"c") || job.tool == Tool::Gcc && !precompiled::is_cxx(&flags)
        {
            return Vec::new();
        }
        super::moved::movable(&flags, cx)
    }

    fn save(&self, job: &Job, source: &[u8], name: Digest, cx: &Launcher) -> Result<Saved, String> {
        let flags = Flags::of(job);
        let save = if job.tool == Tool::Gcc { precompiled::save } else { paused::save };
        save(&flags, &find(&flags, source, name)?, cx)
    }

    fn resume(
        &self,
        job: &Job,
        (source, name): (&[u8], Digest),
        image: (&fs::File, &[u8]),
        cx: &Launcher,
    ) -> Result<Resumed, String> {
        let flags = Flags::of(job);
        let opening = find(&flags, source, name)?;
        if job.tool == Tool::Gcc {
            return precompiled::resume(&flags, (source, &opening), image, cx);
        }
        paused::admit(&flags, source, &cx.invocation.env)?;
        paused::resume(&flags, (source, &opening), image, cx)
    }
}
