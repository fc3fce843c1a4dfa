//! `ar`, and the `ranlib` after it, as one job that makes a new archive.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::sync::Arc;

use object::read::archive::ArchiveFile;

use super::compiler::{find_program, name_parts};
use super::policy;
use crate::model::Invocation;
use crate::model::job::{File, Job, Phase, Tool, Triple, Word};
use crate::model::paths::bytes_of;
use crate::process::is_script;

/// A command that adds files to an archive.
#[derive(Clone, Debug)]
pub(crate) struct Archiving {
    words: Vec<OsString>,
    /// Where the archive is among the words. Its members follow.
    archive: usize,
    ranlib: Option<Vec<OsString>>,
}

pub(super) fn is_tool(program: &OsStr, name: &str) -> bool {
    name_parts(program.as_ref()).filter(|part| !part.is_empty()).last() == Some(name)
}

/// Where the archive is among the `words` of an `ar` that only appends or replaces members, or with
/// `more` letters than those that say how.
pub(super) fn archive_of(words: &[OsString], more: &[u8]) -> Option<usize> {
    let is_option = |word: &&OsString| bytes_of(word).starts_with(b"-");
    let archive = 2 + words.get(2..)?.iter().take_while(is_option).count();
    let letters = words[1..archive].iter().map(bytes_of);
    let letters = bstr::concat(letters.map(|word| word.strip_prefix(b"-").unwrap_or(word)));
    let is_known = is_tool(&words[0], "ar")
        && letters.iter().all(|letter| b"qrcsSDTPu".contains(letter) || more.contains(letter))
        && letters.iter().any(|letter| b"qr".contains(letter))
        && !bytes_of(words.get(archive)?).starts_with(b"@")
        && !words[archive..].iter().any(|word| is_option(&word));
    is_known.then_some(archive)
}

impl Archiving {
    /// Takes a command that only appends or replaces members, and says nothing of each.
    pub fn read(words: &[OsString]) -> Option<Self> {
        archive_of(words, b"").map(|archive| Self { words: words.to_vec(), archive, ranlib: None })
    }

    /// Takes the next command too, if it is a `ranlib` of the same archive.
    pub fn then_index(&mut self, words: &[OsString]) -> Option<()> {
        let [program, options @ .., archive] = words else { return None };
        let fits = is_tool(program, "ranlib")
            && options.iter().all(|option| option == "-D")
            && *archive == self.words[self.archive];
        (fits && self.ranlib.is_none()).then(|| self.ranlib = Some(words.to_vec()))
    }

    /// `None` if a tool is missing or a script, or if there is an archive already, whose members
    /// would stay.
    pub fn job(&self, cwd: &Arc<Path>, invocation: &Invocation) -> Option<Job> {
        let (options, [archive, members @ ..]) = self.words.split_at(self.archive) else {
            return None;
        };
        let find =
            |name: &OsString| find_program(name, cwd, &invocation.env).filter(|it| !is_script(it));
        let ar = find(&options[0]).filter(|_| cwd.join(archive).symlink_metadata().is_err())?;
        let mut job = Job::new(Phase::Archive, Triple::new(""), Tool::Archiver, ar, cwd.clone());
        job.called.clone_from(&options[0]);
        job.args.extend(options[1..].iter().cloned().map(Word::Text).chain([Word::Output(0)]));
        job.outputs.push(File::Named(archive.into()));
        for member in members {
            // What a response file names is seen when it is read.
            if bytes_of(member).starts_with(b"@") {
                job.args.push(Word::Text(member.clone()));
            } else {
                job.args.push(Word::Input(job.inputs.len()));
                job.inputs.push(File::Named(member.into()));
            }
        }
        if let Some([ranlib @ .., _]) = self.ranlib.as_deref() {
            job.launch.second_tool = Some(job.args.len());
            job.args.push(Word::Text(find(&ranlib[0])?.into()));
            job.args.extend(ranlib.iter().cloned().map(Word::Text).chain([Word::Output(0)]));
        }
        policy::assign(&mut job, invocation);
        Some(job)
    }
}

/// Whether an archive holds nothing of its members' times, owners and modes, nor its own time.
pub(super) fn is_deterministic(archive: &[u8]) -> bool {
    // The first header is the index's, which the parser does not list.
    let index_time = archive.get(24..36).unwrap_or_default().trim_ascii();
    let is_blank = |member: object::read::archive::ArchiveMember| {
        [member.date(), member.uid(), member.gid()] == [Some(0); 3] && member.mode() == Some(0o644)
    };
    matches!(index_time, b"" | b"0")
        && ArchiveFile::parse(archive)
            .is_ok_and(|file| file.members().all(|it| it.is_ok_and(is_blank)))
}
