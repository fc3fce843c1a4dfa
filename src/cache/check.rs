//! Decides whether stored facts still hold, and says in users' words which one does not.

use bstr::{BStr, ByteSlice};
use foldhash::HashMap;
use rustix::fs::FileType;

use super::facts::{AbsentPaths, Answer, Contents, Facts, FileFact, variable_digest};
use super::files::{Moment, SECOND, file_type};
use super::view::View;
use crate::model::job::Job;
use crate::model::paths::{as_path, shown};
use crate::model::{Caching, Environment};

fn say(path: &[u8], what: &str) -> String {
    format!("{} {what}", shown(as_path(path)))
}

/// Checks every fact. If they all hold, their files' stamps are now the current ones.
pub(super) fn check(
    facts: &mut Facts,
    job: &Job,
    env: &Environment,
    view: &mut View,
) -> Result<(), String> {
    for (name, digest) in &facts.variables {
        match (digest, variable_digest(name, env.after(&job.env, as_path(name)))) {
            (then, now) if *then == now => {}
            (None, _) => return Err(format!("${name} is now set")),
            (_, None) => return Err(format!("${name} is no longer set")),
            _ => return Err(format!("${name} changed")),
        }
    }
    let now = Moment::now();
    // These come first because resolving a path also yields its stamp, but they explain the least.
    let wrong = facts.answers.iter().find(|(path, answer)| !view.confirms(path, answer));
    if let Some(path) = facts.absent.iter().find_map(|group| appeared(group, view, now)) {
        return Err(explain_new(&path, &facts.files));
    }
    // A question about a build only asks which files exist. Any other tool may have used a size.
    let is_sized = job.cache.caching != Caching::Answer;
    let mut moved = Vec::new();
    for (index, file) in facts.files.iter_mut().enumerate() {
        let before = file.stamp.identity();
        check_file(file, is_sized, view, now).map_err(|what| say(&file.path, what))?;
        if file.stamp.identity() != before {
            if job.cache.records_inodes && file.contents != Contents::Unread {
                return Err(say(&file.path, "has a new inode, which the result records"));
            }
            moved.push((index, before));
        }
    }
    if let Some(path) = regrouped(&facts.files, &moved) {
        return Err(say(path, "was linked to or parted from another file"));
    }
    match wrong {
        None => Ok(()),
        Some((path, Answer::Permitted { .. })) => Err(say(path, "came, went or changed its mode")),
        Some((path, _)) => Err(say(path, "leads somewhere else")),
    }
}

fn appeared(group: &AbsentPaths, view: &mut View, now: Moment) -> Option<Vec<u8>> {
    let folder = view.folder_stamp(&group.folder)?;
    if group.stamp == Some(folder) {
        return None;
    }
    // A folder that builds write to would have another stamp by the next lookup anyway.
    if group.stamp.is_some() && Moment(now.0 - 60 * SECOND).pins(&folder) {
        view.effort += group.names().count() as u64;
    }
    let name = group.names().find(|name| view.has(&group.folder, name))?;
    Some([&group.folder[..], name].concat())
}

/// Names the file that the search used to end at, which is the one with the most alike path.
fn explain_new(path: &[u8], files: &[FileFact]) -> String {
    let likeness = |file: &&FileFact| {
        path.rsplit_str("/").zip(file.path.rsplit_str("/")).take_while(|(a, b)| a == b).count()
    };
    let regular = files.iter().filter(|file| file_type(&file.stamp) == FileType::RegularFile);
    match regular.filter(|file| likeness(file) > 0).rev().max_by_key(likeness) {
        Some(hidden) => {
            format!("a new {} hides {}", shown(as_path(path)), shown(as_path(&hidden.path)))
        }
        None => say(path, "appeared"),
    }
}

fn check_file(
    file: &mut FileFact,
    is_sized: bool,
    view: &mut View,
    now: Moment,
) -> Result<(), &'static str> {
    let (then, stamp) = (file.stamp, view.stamp(&file.path).ok_or("is gone")?);
    if stamp == then && !matches!(file.contents, Contents::Hashed { pinned: false, .. }) {
        return Ok(());
    }
    let is_file = file_type(&stamp) == FileType::RegularFile;
    let sized = is_file && (is_sized || file.contents != Contents::Unread);
    if file_type(&stamp) != file_type(&then) || (sized && stamp.size != then.size) {
        return Err("changed");
    }
    let expected = match file.contents {
        Contents::Unread => None,
        Contents::Code => Some(view.files.noted(&then).ok_or("was replaced")?),
        Contents::Hashed { digest, .. } => Some(digest),
    };
    if let Some(digest) = expected {
        if view.digest(&file.path, &stamp, file.contents == Contents::Code) != Some(digest) {
            return Err("changed");
        }
        file.contents = Contents::Hashed { digest, pinned: now.pins(&stamp) };
    }
    if file.dated && stamp.modified != then.modified {
        return Err("has a new modification time, which the result records");
    }
    file.stamp = stamp;
    Ok(())
}

type Inode = (u64, u64);

/// A path that shares its file with other paths than it did. `#pragma once` and the weeding of
/// repeated include folders go by that. `moved` has the former inodes of those that changed.
fn regrouped<'a>(files: &'a [FileFact], moved: &[(usize, Inode)]) -> Option<&'a BStr> {
    if moved.is_empty() {
        return None;
    }
    let mut moved = moved.iter().peekable();
    let (mut forward, mut backward) = (HashMap::default(), HashMap::default());
    files.iter().enumerate().find_map(|(index, file)| {
        let now = file.stamp.identity();
        let then = moved.next_if(|(at, _)| *at == index).map_or(now, |(_, then)| *then);
        let same = *forward.entry(then).or_insert(now) == now
            && *backward.entry(now).or_insert(then) == then;
        (!same).then_some(file.path.as_bstr())
    })
}
