//! Knows the make and the shell by which gcc's `lto-wrapper` compiles its partitions in parallel.
//!
//! An interpreter reads its environment unseen. These two run scripts of gcc's that name no variable,
//! so only those count that make itself gives a meaning to.

use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::files::is_temporary;
use crate::sys::{self, AT_FDCWD, Buffer, O_CLOEXEC, Text};
use crate::{lineage, log};

/// The variables that add to a makefile, or change how it is read or run.
const MAKE_VARIABLES: [&str; 8] = [
    "MAKEFILES",
    "GNUMAKEFLAGS",
    "VPATH",
    "GPATH",
    ".SHELLFLAGS",
    ".RECIPEPREFIX",
    ".EXTRA_PREREQS",
    "IFS",
];
/// How the options start that only say how many recipes run at once, and how they are shown.
const MAKE_OPTIONS: [&str; 5] = ["-j", "-l", "-O", "--jobserver-", "--no-print-directory"];
/// The options without a value, which `MAKEFLAGS` opens with, that leave a link which succeeds as it is.
const MAKE_LETTERS: &[u8] = b"BRSekrsw";

static IS_MAKE: AtomicBool = AtomicBool::new(false);

/// Whether this process is that make. Of the files that it opens and the folders that it lists,
/// none but gcc's makefile can reach the link.
pub fn is_make() -> bool {
    IS_MAKE.load(Relaxed)
}

/// Whether a program with these `words` after its name is that make.
pub fn expect_make(words: &[Text]) -> bool {
    let is_it = match words {
        [only] => only.bytes() == b"--version",
        [option, file, jobs @ .., goal] => {
            (option.bytes(), goal.bytes()) == (b"-f", b"all")
                && jobs.iter().all(|word| word.bytes().starts_with(b"-j"))
                && is_temporary(file.bytes())
                && lacks_variables(*file)
        }
        _ => false,
    };
    let is_unset = |name: &&str| log::read_variable(name.as_bytes()).bytes().is_empty();
    let is_it = is_it
        && is_child_of_wrapper()
        && MAKE_VARIABLES.iter().all(is_unset)
        && are_plain(sys::variable(b"MAKEFLAGS").bytes());
    IS_MAKE.store(is_it, Relaxed);
    is_it
}

/// Whether a program with these `words` is the shell that empties a partition once it is compiled,
/// as under gcc 12.
pub fn empties_temporary(words: &[Text]) -> bool {
    const SCRIPT: &[u8] = b"touch -r * *.tem > /dev/null 2>&1 && mv *.tem *";
    let [option, script] = words else { return false };
    let split = |script| <[u8]>::split(script, |byte| *byte == b' ');
    let file = split(script.bytes()).nth(2).unwrap_or_default();
    let is_alike = |(word, pattern): (&[u8], &[u8])| match pattern {
        [b'*', ending @ ..] => word.strip_prefix(file) == Some(ending),
        _ => word == pattern,
    };
    option.bytes() == b"-c"
        && is_temporary(file)
        && file.iter().all(|byte| byte.is_ascii_alphanumeric() || b"/._+-".contains(byte))
        && split(script.bytes()).count() == split(SCRIPT).count()
        && split(script.bytes()).zip(split(SCRIPT)).all(is_alike)
}

fn is_child_of_wrapper() -> bool {
    let (mut path, mut target) = (Buffer::new(), Buffer::new());
    let parent = path.join(&[b"/proc/", sys::Digits::of(lineage::parent()).bytes(), b"/exe"]);
    let program = parent.and_then(|link| target.read_link(AT_FDCWD, link).ok());
    program.is_some_and(|path| path.ends_with(b"/lto-wrapper"))
}

/// gcc copies options into the makefile as they are, so one with a `$` would be expanded.
fn lacks_variables(makefile: Text) -> bool {
    let Ok(fd) = sys::open(makefile, O_CLOEXEC) else { return false };
    let mut piece = [0; 4096];
    let is_plain = loop {
        match sys::fill(fd, &mut piece) {
            Ok(length) if length > 0 && !piece[..length].contains(&b'$') => {}
            end => break end == Ok(0),
        }
    };
    sys::close(fd);
    is_plain
}

/// Under a parent's jobserver, make gets that parent's options and the variables of its command line.
fn are_plain(flags: &[u8]) -> bool {
    let mut words = flags.split(|byte| *byte == b' ');
    let is_option = |word: &[u8]| MAKE_OPTIONS.iter().any(|it| word.starts_with(it.as_bytes()));
    let is_letters = |word: &[u8]| word.iter().all(|letter| MAKE_LETTERS.contains(letter));
    // The other variables are in the environment too, and make passes them on as it finds them there.
    let is_special = |word: &[u8]| {
        word.contains(&b'$') || [&b"SHELL"[..], b"."].iter().any(|it| word.starts_with(it))
    };
    words.by_ref().take_while(|word| *word != b"--").all(|word| is_letters(word) || is_option(word))
        && !words.any(is_special)
}
