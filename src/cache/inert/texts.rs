//! Outlines and searches of the texts that jobs read, each made as seldom as can be.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::RwLock;

use bstr::{BString, ByteSlice};
use foldhash::HashMap;

use super::{EditRules, Outline};
use crate::cache::Cache;
use crate::cache::digest::{Digest, Fields};
use crate::cache::facts::{Contents, FileFact};
use crate::cache::files::contents_digest;
use crate::model::paths::as_path;
use crate::process::Stamp;

/// Goes up whenever an outline is made differently.
const REVISION: u8 = 0;
const LARGEST: u64 = 16 << 20;
/// How much of a file is read before it is known not to be a program.
const START: u64 = 32 << 10;

/// What a build has learnt, by the digests of contents.
#[derive(Default)]
pub(crate) struct Texts {
    outlines: RwLock<HashMap<Digest, Option<Outline>>>,
    findings: RwLock<HashMap<(Digest, Digest), Vec<BString>>>,
}

/// The text that a fact speaks of. A program or a library has none.
fn read(cwd: &Path, fact: &FileFact) -> Option<Vec<u8>> {
    let Contents::Hashed { digest, pinned } = fact.contents else { return None };
    let (mut file, size) = (File::open(cwd.join(as_path(&fact.path))).ok()?, fact.stamp.size);
    let mut text = vec![0; size.min(START) as usize];
    file.read_exact(&mut text).ok()?;
    if text.starts_with(&object::elf::ELFMAG) {
        return Some(Vec::new());
    } else if (START + 1..=LARGEST).contains(&size) {
        text.resize(size as usize, 0);
        file.read_exact(&mut text[START as usize..]).ok()?;
    }
    let is_same = Stamp::of(&file.metadata().ok()?) == fact.stamp
        && (pinned || contents_digest(&text) == digest);
    (is_same && size <= LARGEST && text.find_byte(0).is_none()).then_some(text)
}

impl Texts {
    pub(super) fn search(
        &self,
        cwd: &Path,
        file: &FileFact,
        question: Digest,
        find: &dyn Fn(&[u8]) -> Vec<BString>,
    ) -> Option<Vec<BString>> {
        let Contents::Hashed { digest, .. } = file.contents else { return None };
        let known = self.findings.read().unwrap().get(&(digest, question)).cloned();
        known.or_else(|| {
            let found = find(&read(cwd, file)?);
            self.findings.write().unwrap().insert((digest, question), found.clone());
            Some(found)
        })
    }
}

impl Cache {
    /// The outline of the text with these `contents`. If none was noted, it is made from `path`.
    pub(super) fn outline(
        &self,
        contents: Digest,
        path: Option<&Path>,
        rules: &dyn EditRules,
    ) -> Option<Outline> {
        if let Some(known) = self.texts.outlines.read().unwrap().get(&contents) {
            return *known;
        }
        let name = Fields::new("outline").value(&(REVISION, contents)).digest();
        let outline = self.store.note(name).or_else(|| {
            let mut text = Vec::new();
            File::open(path?).ok()?.take(LARGEST).read_to_end(&mut text).ok()?;
            let outline = (contents_digest(&text) == contents).then(|| rules.outline(&text))?;
            self.store.set_note(name, &outline);
            Some(outline)
        })?;
        self.texts.outlines.write().unwrap().insert(contents, outline);
        outline
    }
}
