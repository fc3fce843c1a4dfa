//! The command that was probably meant by words that are no compiler's, such as `braid stats`.

use std::ffi::OsString;
use std::path::Path;

use clap::CommandFactory;

use super::cli::Cli;
use crate::driver::compiler::{find_program, is_compiler_name};
use crate::process;

/// What users of ccache type, and the same for Braid.
const HABITS: [([&str; 2], &str); 5] = [
    (["-s", "--show-stats"], "cache stats"),
    (["--print-stats", "--json"], "cache stats --json"),
    (["-z", "--zero-stats"], "cache stats --zero"),
    (["-c", "--cleanup"], "cache trim"),
    (["-C", "--clear"], "cache clear"),
];

/// How alike two words must be, from 0 to 1, for one to be a slip for the other.
const ALIKE: f64 = 0.9;

/// Refuses `words` if they seem to be meant for Braid itself.
pub(super) fn check(words: &[OsString], cwd: &Path) -> Result<(), String> {
    let Some(first) = words.first().filter(|it| !is_compiler_name(it)) else { return Ok(()) };
    let (typed, is_alone) = (first.to_string_lossy(), words.len() == 1);
    let meant = if typed.starts_with('-') {
        let habit = HABITS.iter().find(|(options, _)| is_alone && options.contains(&&*typed));
        habit.map(|(_, command)| (*command).to_owned())
    } else {
        let is_there = || {
            cwd.join(first).exists()
                || find_program(first, cwd, &process::invocation().env).is_some()
        };
        // `clear` is a program too.
        let is_meant = |likeness| is_alone && likeness == 1.0 || likeness >= ALIKE && !is_there();
        most_alike(&Cli::command(), &typed).filter(|it| is_meant(it.0)).map(|it| it.1)
    };
    meant.map_or(Ok(()), |meant| {
        Err(format!("`{typed}` is neither a command nor a compiler; did you mean `braid {meant}`?"))
    })
}

/// The command under `parent` whose last word is most like `typed`, after how alike they are.
fn most_alike(parent: &clap::Command, typed: &str) -> Option<(f64, String)> {
    let all = parent.get_subcommands().flat_map(|command| {
        let name = command.get_name();
        let inner = most_alike(command, typed).map(|(score, it)| (score, format!("{name} {it}")));
        inner.into_iter().chain([(strsim::jaro_winkler(typed, name), name.to_owned())])
    });
    all.max_by(|a, b| a.0.total_cmp(&b.0))
}
