//! Carries an entry over to this checkout, if the compiler would give the same result here.
//!
//! The shared key has settled debug info and the options that record paths. What is left is
//! `__FILE__` and its kin, and paths that came from somewhere other than the command line.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::io::{Read, Write};

use bstr::{BString, ByteSlice};
use rustix::fs::FileType;

use super::depfile;
use super::flags::{self, Role, Span};
use super::shift::{Move, names, under};
use crate::cache::digest::{Digest, Fields};
use crate::cache::entry::Entry;
use crate::cache::facts::{Answer, Contents, Facts, FileFact, Gap, variable, variable_digest};
use crate::cache::fallback::{preprocess, preprocessing};
use crate::cache::files::{LARGE, as_path, bytes_of, file_type};
use crate::cache::outputs::{Body, Effect, Place};
use crate::cache::record::Record;
use crate::cache::store::Kind;
use crate::cache::{Cache, Context};
use crate::model::job::{Job, Tool, Word};

const BOUND: &str = "its result depends on where the checkout is";

impl Cache {
    /// Translates the entry's facts and messages, and checks that they hold here.
    pub(super) fn accept_inputs(
        &self,
        job: &Job,
        entry: &mut Entry,
        shift: &Move,
        cx: &Context,
    ) -> Result<(), String> {
        // The absolute paths from which the compiler makes the names of source files.
        let spans = flags::paths(job);
        let moves = |span: &&Span| shift.0.iter().any(|(_, to)| under(span.path, to).is_some());
        let spelt: Vec<_> = spans.iter().filter(|span| span.role.is_read()).filter(moves).collect();
        let mut read_by_root = !spelt.is_empty();
        if !shift.is_empty() {
            read_by_root |= move_files(&mut entry.facts.files, shift, read_by_root).ok_or(BOUND)?;
            move_facts(&mut entry.facts, job, shift, !spelt.is_empty()).ok_or(BOUND)?;
            move_messages(entry, job, shift, !spelt.is_empty()).ok_or(BOUND)?;
        }
        entry.applies(job, &mut self.files.view(&job.cwd), cx)?;
        if !read_by_root {
            return Ok(());
        }
        let mapped =
            spelt.iter().all(|s| flags::is_mapped(&s.as_prefix(), &spans, Role::maps_macros));
        if sources_name_a_root(&entry.facts, job, shift)
            || !(spelt.is_empty() || hides_paths(job, shift, mapped, cx))
        {
            return Err(BOUND.to_owned());
        }
        // What was just read must be what the facts describe.
        entry.applies(job, &mut self.files.fresh_view(&job.cwd), cx)
    }

    /// Translates the outputs, whose blobs are in the store, and stores the entry under `key`.
    pub(super) fn accept_outputs(
        &self,
        job: &Job,
        key: Digest,
        entry: &mut Entry,
        shift: &Move,
    ) -> bool {
        if !shift.is_empty() && self.move_outputs(job, entry, shift).is_none() {
            return false;
        }
        if let Some(record) = Record::new(key, entry) {
            let _ = self.store.prepend(key, &record, None);
        }
        true
    }

    fn move_outputs(&self, job: &Job, entry: &mut Entry, shift: &Move) -> Option<()> {
        for output in &mut entry.outputs {
            let (Place::Declared(index), Effect::File { body, .. }) =
                (&output.place, &mut output.effect)
            else {
                return None;
            };
            let bytes = self.read_body(body)?;
            if *index > 0 {
                *body = Body::Inline(depfile::translate(&bytes, job.tool, shift)?.into());
            } else if shift.0.iter().any(|(from, _)| bytes.contains_str(from)) {
                // Finding no root proves nothing, but finding one shows a leak that is not known.
                return None;
            }
        }
        Some(())
    }

    /// An output's bytes, unless they are gone or damaged.
    pub(super) fn read_body(&self, body: &Body) -> Option<Vec<u8>> {
        match body {
            Body::Inline(bytes) => Some(bytes.to_vec()),
            Body::Blob { digest, .. } => {
                let mut bytes = Vec::new();
                self.store.open(Kind::Blob, *digest).ok()?.read_to_end(&mut bytes).ok()?;
                (Digest::of(&bytes) == *digest).then_some(bytes)
            }
        }
    }

    /// Puts a large output in the store, where entries find it by its digest.
    pub(crate) fn put_blob(&self, bytes: &[u8]) {
        let _ = self.store.put(Kind::Blob, Digest::of(bytes), |file| file.write_all(bytes));
    }
}

/// Says whether a file other than a folder moved. Unless the command is `spelt` with a root, such a
/// file must have a relative name too: a precompiled header gives its sources absolute ones.
fn move_files(files: &mut [FileFact], shift: &Move, spelt: bool) -> Option<bool> {
    let inode = |file: &FileFact| (file.stamp.device, file.stamp.inode);
    let relative = files.iter().filter(|file| !file.path.starts_with(b"/"));
    let relative: HashSet<_> = relative.map(inode).collect();
    let mut any = false;
    for file in files {
        let path = BString::from(shift.path(&file.path)?.into_owned());
        if path != file.path && file_type(&file.stamp) != FileType::Directory {
            if !spelt && !relative.contains(&inode(file)) {
                return None;
            }
            any = true;
        }
        file.path = path;
    }
    Some(any)
}

/// Moves the other kinds of fact.
fn move_facts(facts: &mut Facts, job: &Job, shift: &Move, spelt: bool) -> Option<()> {
    let moved = |path: &[u8]| Some(BString::from(shift.path(path)?.into_owned()));
    let mut gaps = BTreeMap::<BString, BString>::new();
    let starts_like_root = |gap: &Gap| {
        shift.roots().any(|root| gap.folder.starts_with(root) || root.starts_with(&gap.folder))
    };
    for gap in facts.gaps.extract_if(.., |gap| starts_like_root(gap)) {
        for old in gap.paths() {
            let path = moved(&old).filter(|path| spelt || *path == old)?;
            let (folder, name) = path.split_at(path.rfind_byte(b'/').map_or(0, |slash| slash + 1));
            gaps.entry(folder.into()).or_default().extend(name.iter().chain(b"\0"));
        }
    }
    let stamp = facts.files.first().map(|file| super::shipment::outdated(file.stamp));
    facts.gaps.extend(gaps.into_iter().map(|(folder, names)| Gap { folder, stamp, names }));
    for (path, answer) in &mut facts.answers {
        let new = moved(path)?;
        let old = std::mem::replace(path, new);
        if let Answer::Resolved(real) | Answer::Link(Some(real)) = answer {
            let new = moved(real)?;
            let was = std::mem::replace(real, new);
            // gcc names a system header by its real path if that is the shorter one.
            let (shorter, was_shorter) = (real.len() < path.len(), was.len() < old.len());
            let renames = shorter != was_shorter || (shorter && was != *real && old == *path);
            if job.tool == Tool::Gcc && renames {
                return None;
            }
        }
    }
    move_variables(facts, job, shift)
}

fn move_variables(facts: &mut Facts, job: &Job, shift: &Move) -> Option<()> {
    for (name, digest) in &mut facts.variables {
        let Some(value) = variable(job, name) else { continue };
        let value = bytes_of(&value);
        if *name == "PWD" {
            let was = shift.reversed().path(value)?.into_owned();
            let mut there = job.clone();
            there.env.push(("PWD".into(), Some(as_path(&was).into())));
            if *digest == variable_digest(&there, name) {
                *digest = variable_digest(job, name);
            }
        } else if shift.roots().any(|root| value.contains_str(root)) {
            return None;
        }
    }
    Some(())
}

fn move_messages(entry: &mut Entry, job: &Job, shift: &Move, spelt: bool) -> Option<()> {
    // Where lines are wrapped, the length of a name decides where.
    let wraps = job.texts().any(|word| bytes_of(word).starts_with(b"-fmessage-length"));
    for text in [&mut entry.stdout, &mut entry.stderr] {
        *text = shift.messages(text).filter(|moved| moved == text || (spelt && !wraps))?;
    }
    Some(())
}

/// Whether a source file spells out a root, and so would lead to the same place from any checkout.
fn sources_name_a_root(facts: &Facts, job: &Job, shift: &Move) -> bool {
    facts.files.iter().any(|file| {
        let is_code = file.stamp.size >= LARGE && super::is_toolchain(job, as_path(&file.path));
        let is_read = matches!(file.contents, Contents::Hashed { .. })
            && file_type(&file.stamp) == FileType::RegularFile;
        let text = || fs::read(job.cwd.join(as_path(&file.path)));
        is_read
            && !is_code
            && text().map_or(true, |text| shift.roots().any(|root| names(&text, root)))
    })
}

/// Whether no absolute file name reaches the program, in any form. Without a prefix map only the
/// preprocessor can tell: `__FILE__` may be pasted together, and `assert` may be off.
fn hides_paths(job: &Job, shift: &Move, mapped: bool, cx: &Context) -> bool {
    let mut tells: Vec<&[u8]> = Vec::new();
    if flags::names_types_by_file(job, mapped) {
        tells.extend([&b"__PRETTY_FUNCTION__"[..], b"__FUNCSIG__"]);
    }
    if !mapped {
        tells.extend([
            &b"__builtin_FILE"[..],
            b"__builtin_source_location",
            b"__builtin_dump_struct",
        ]);
        // The preprocessor would escape other characters.
        let is_plain = |byte: &u8| (b' '..=b'~').contains(byte) && !b"\\\"".contains(byte);
        if !shift.0.iter().all(|(_, to)| to.iter().all(is_plain)) {
            return false;
        }
    }
    if tells.is_empty() {
        return true;
    }
    let Ok(Some(mut run)) = preprocessing(job) else { return false };
    run.args.retain(|word| word.text().is_none_or(|text| text != "-dD"));
    run.args.push(Word::Text("-P".into()));
    preprocess(&run, &mut Fields::new("unused"), cx).is_ok_and(|text| {
        !tells.iter().any(|tell| text.contains_str(tell))
            && !shift.0.iter().any(|(_, to)| names(&text, to))
    })
}
