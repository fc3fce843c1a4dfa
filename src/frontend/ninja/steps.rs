//! Which commands Braid does itself: a `&&` chain of compilers, `ar` and `ranlib`, with the `:`,
//! `cd`, `rm -f` and links that generators put around them. From any other command on, the shell has it.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Component, Path};
use std::sync::Arc;

use bstr::{BString, ByteSlice};

use super::disk::{canonical, remove_file};
use super::expand::quote;
use super::manifest::Manifest;
use super::syntax::shell;
use crate::driver::archive::Archiving;
use crate::driver::compiler::{find_program, is_launcher, is_surely_compiler};
use crate::model::paths::{as_path, bytes_of};
use crate::model::{Command, Environment};

#[derive(Clone, Debug)]
pub(super) enum Action {
    /// Removes these files, if they are there.
    Remove(Vec<OsString>),
    /// Makes each of these names a symbolic link to the one before it, which is in the same folder.
    Link(Vec<OsString>),
    Compile(Command),
    Archive(Archiving),
    /// All the commands after Braid's own, such as CMake's `POST_BUILD` steps.
    Shell,
}

#[derive(Clone, Debug)]
pub(super) struct Step {
    pub action: Action,
    pub cwd: Arc<Path>,
    /// The simple commands that it stands for.
    commands: Vec<Vec<OsString>>,
}

impl Step {
    /// Does a step that only removes or links files, and says whether it has changed any.
    pub fn change_files(&self) -> io::Result<bool> {
        let remove = |name: &OsString| remove_file(&self.cwd.join(name));
        match &self.action {
            Action::Remove(names) => {
                names.iter().try_fold(false, |any, name| Ok(any | remove(name)?))
            }
            Action::Link(names) => {
                for [target, link] in names.array_windows().filter(|[target, link]| target != link)
                {
                    remove(link)?;
                    symlink(
                        Path::new(target).file_name().unwrap_or_default(),
                        self.cwd.join(link),
                    )?;
                }
                Ok(true)
            }
            _ => Ok(false),
        }
    }

    /// The step for the shell, should Braid not be able to do it after all.
    pub fn line(&self) -> BString {
        let spell = |word: &OsString| {
            let mut spelt = if word.is_empty() { b"''".to_vec() } else { Vec::new() };
            quote(bytes_of(word), &mut spelt);
            spelt
        };
        let commands = self.commands.iter().map(|words| bstr::join(" ", words.iter().map(spell)));
        bstr::join(" && ", commands).into()
    }
}

fn is_named(program: &OsStr, name: &str) -> bool {
    Path::new(program).file_name().is_some_and(|it| it == name)
}

/// The files of a command that removes them and does not mind their absence.
fn removed(words: &[OsString]) -> Option<&[OsString]> {
    let (program, args) = words.split_first()?;
    let options: &[&str] = match program {
        rm if is_named(rm, "rm") => &["-f"],
        cmake if is_named(cmake, "cmake") => &["-E", "rm", "-f"],
        _ => return None,
    };
    let (given, files) = args.split_at_checked(options.len())?;
    let is_file = |word: &OsString| !word.is_empty() && !bytes_of(word).starts_with(b"-");
    (given == options && !files.is_empty() && files.iter().all(is_file)).then_some(files)
}

/// The names of a shared library, if the command is the one by which CMake links each to the last.
fn linked(words: &[OsString]) -> Option<&[OsString]> {
    let [cmake, mode, task, names @ ..] = words else { return None };
    // CMake tidies other names first.
    let is_tidy = |name: &OsString| {
        let name = bytes_of(name);
        as_path(name).file_name().is_some()
            && canonical(name) == name
            && name.find_byteset(r"\~").is_none()
    };
    let is_it = is_named(cmake, "cmake") && mode == "-E" && task == "cmake_symlink_library";
    (is_it && names.len() == 3 && names.iter().all(is_tidy)).then_some(names)
}

/// Where `cd` leads, if that has no link in it. The shell would tell compilers the name with the
/// link.
fn entered(cwd: &Path, folder: &Path) -> Option<Arc<Path>> {
    // A relative name is looked up in `CDPATH`, and joined to the shell's name for the folder.
    let is_plain = folder.is_absolute() && folder.components().all(|it| it != Component::ParentDir);
    let real = cwd.join(folder).canonicalize().ok()?;
    (is_plain && real == folder && real.is_dir()).then(|| real.into())
}

/// Whether the build makes `program`, which then may be anything, whatever it is called.
fn is_built(manifest: &Manifest, top: &Path, program: &Path) -> bool {
    let names = [program, program.strip_prefix(top).unwrap_or(program)];
    let files = names.map(|name| manifest.find(&canonical(bytes_of(name))));
    files
        .into_iter()
        .flatten()
        .filter_map(|file| manifest[file].producer)
        .any(|edge| !manifest.is_phony(edge))
}

/// Whether CMake is trying something out in `folder`, whose random name no cache will see again.
pub(crate) fn is_trial(folder: &Path) -> bool {
    ["CMakeFiles/CMakeScratch", "CMakeFiles/CMakeTmp"]
        .iter()
        .any(|it| folder.ancestors().take(2).any(|up| up.ends_with(it)))
}

/// A chain of commands, read as far as Braid can do them.
struct Chain<'a> {
    manifest: &'a Manifest,
    top: &'a Arc<Path>,
    env: &'a Environment,
    cwd: Arc<Path>,
    steps: Vec<Step>,
}

impl Chain<'_> {
    /// Takes the next command, unless it is for the shell.
    fn take(&mut self, words: &[OsString]) -> Option<()> {
        let Self { manifest, top, env, cwd, steps } = self;
        let program = words.iter().position(|word| !is_launcher(word))?;
        let name = &words[program];
        if bytes_of(name).contains_str("/") && is_built(manifest, top, &cwd.join(name)) {
            return None;
        }
        let action = match words {
            [colon] if colon == ":" => return Some(()),
            [cd, folder] if cd == "cd" => {
                // `PWD` must not still name the folder, and by another name.
                let is_renamed = env.get("PWD").is_some_and(|pwd| Path::new(pwd) != &***top);
                *cwd = entered(cwd, folder.as_ref()).filter(|it| it != *top || !is_renamed)?;
                return Some(());
            }
            _ if is_surely_compiler(name) => {
                let (compiler, args) = (name.clone(), words[program + 1..].to_vec());
                Action::Compile(Command { compiler, args, cwd: cwd.clone() })
            }
            _ if let Some(files) = removed(words) => Action::Remove(files.to_vec()),
            _ if let Some(names) = linked(words) => Action::Link(names.to_vec()),
            _ if let Some(archiving) = Archiving::read(words) => Action::Archive(archiving),
            _ => {
                let last = steps.last_mut().filter(|last| last.cwd == *cwd)?;
                let Action::Archive(archiving) = &mut last.action else { return None };
                archiving.then_index(words)?;
                last.commands.push(words.to_vec());
                return Some(());
            }
        };
        steps.push(Step { action, cwd: cwd.clone(), commands: vec![words.to_vec()] });
        Some(())
    }
}

/// The steps of `command`, which runs in `top`, if any of Braid's own is worth it.
pub(super) fn recognise(
    command: &[u8],
    manifest: &Manifest,
    top: &Arc<Path>,
    env: &Environment,
) -> Option<Vec<Step>> {
    let commands = shell::split(command)?;
    let mut chain = Chain { manifest, top, env, cwd: top.clone(), steps: Vec::new() };
    let mut taken = commands.iter().take_while(|words| chain.take(words).is_some()).count();
    if taken < commands.len() {
        // The shell must do its own `cd`, and must not have been in the middle of any construct.
        taken = commands[..taken].iter().position(|words| words[0] == "cd").unwrap_or(taken);
        chain = Chain { cwd: top.clone(), steps: Vec::new(), ..chain };
        commands[..taken].iter().try_for_each(|words| chain.take(words))?;
        let is_program = |words: &Vec<OsString>| {
            words[0] == "cd" || words[0] == ":" || find_program(&words[0], top, env).is_some()
        };
        commands[taken..].iter().all(is_program).then_some(())?;
    }
    let mut steps = chain.steps;
    steps.iter().any(|step| !matches!(step.action, Action::Remove(_))).then_some(())?;
    let rest =
        Step { action: Action::Shell, cwd: top.clone(), commands: commands[taken..].to_vec() };
    steps.extend(Some(rest).filter(|rest| !rest.commands.is_empty()));
    Some(steps)
}
