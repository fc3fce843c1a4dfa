//! `ar` and `ranlib` on the files that several `-arch` have left: one archive for each architecture.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::arch_files::{ArchFiles, tagged};
use crate::driver::archive::{archive_of, is_tool};
use crate::driver::compiler::find_program;
use crate::driver::translate::{Plan, Step};
use crate::model::job::{File, Job, Phase, Tool, Triple, Word};
use crate::model::{Command, Environment};

/// The architectures that are recognised in a file's name when no `-arch` is given.
const ARCHS: [&str; 14] = [
    "aarch64",
    "amd64",
    "arm",
    "arm64",
    "armhf",
    "armv7",
    "i386",
    "i686",
    "loongarch64",
    "powerpc64le",
    "ppc64le",
    "riscv64",
    "s390x",
    "x86_64",
];

/// The size of an archive without members.
const EMPTY: u64 = 8;

/// The plan for `command`, if it names architectures or files that exist only under theirs.
pub(super) fn plan(command: &Command, env: &Environment) -> Option<Plan> {
    let (cwd, mut words, mut archs) = (&command.cwd, vec![command.compiler.clone()], Vec::new());
    let mut args = command.args.iter();
    while let Some(word) = args.next() {
        match word.to_str() {
            Some("-arch") => archs.push(args.next()?.to_str()?),
            _ => words.push(word.clone()),
        }
    }
    let indexes = is_tool(&words[0], "ranlib")
        || is_tool(&words[0], "ar") && matches!(&words[1..], [key, _] if key == "s" || key == "-s");
    let at = match &words[1..] {
        _ if cfg!(target_vendor = "apple") => return None,
        [options @ .., _] if indexes && options.len() < 2 => words.len() - 1,
        _ => archive_of(&words, b"vU")?,
    };
    let (options, [archive, members @ ..]) = words.split_at(at) else { return None };
    let size = cwd.join(archive).metadata().ok().map(|it| it.len());
    if archs.is_empty() {
        let absent = members.iter().filter(|member| !cwd.join(member).exists());
        let empty = Some(archive).filter(|_| indexes && size.is_none_or(|size| size == EMPTY));
        archs = recognised(&absent.chain(empty).collect::<Vec<_>>(), cwd)?;
    }
    let step = |options: &[OsString], archive: &OsStr, members: Vec<OsString>| {
        let program = find_program(&options[0], cwd, env)?;
        let mut job =
            Job::new(Phase::Archive, Triple::new(""), Tool::Archiver, program, cwd.clone());
        job.called.clone_from(&options[0]);
        job.args.extend(options[1..].iter().cloned().map(Word::Text).chain([Word::Output(0)]));
        job.args.extend((0..members.len()).map(Word::Input));
        job.inputs = members.into_iter().map(|member| File::Named(member.into())).collect();
        job.outputs.push(File::Named(archive.into()));
        let step = Step::whole(&job);
        Some(Step { job, ..step })
    };
    let plain = step(options, archive, members.to_vec())?;
    let (whole, mut steps) = (plain.job.clone(), Vec::new());
    for arch in &archs {
        let (files, own) = (ArchFiles { arch, cwd, folders: Vec::new() }, tagged(archive, arch));
        // A build that starts an archive afresh removes it by its plain name only.
        let mut needs = Vec::new();
        if size.is_none() && !indexes && cwd.join(&own).exists() {
            needs.push(steps.len());
            steps.push(step(&["rm", "-f", "--"].map(Into::into), &own, Vec::new())?);
        }
        let members = members.iter().map(|it| files.file(it).unwrap_or_else(|| it.clone()));
        steps.push(Step { needs, ..step(options, &own, members.collect())? });
    }
    // So an empty archive under that name shows that it has not.
    if size.is_none() && !indexes {
        let needs = (0..steps.len()).collect();
        steps
            .push(Step { needs, ..step(&[options[0].clone(), "rc".into()], archive, Vec::new())? });
    }
    let steps = if archs.len() == 1 { vec![plain] } else { steps };
    let (opening, closing, depfiles) = Default::default();
    Some(Plan { whole, handed_over: None, steps, opening, closing, depfiles })
}

/// The architectures that have a file for each of `names`, if several do.
fn recognised(names: &[&OsString], cwd: &Path) -> Option<Vec<&'static str>> {
    let has_all = |arch: &&str| names.iter().all(|name| cwd.join(tagged(name, arch)).exists());
    let archs: Vec<_> = ARCHS.into_iter().filter(has_all).collect();
    (!names.is_empty() && archs.len() > 1).then_some(archs)
}
