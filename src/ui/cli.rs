//! The command line: which words are Braid's, and what they ask for. It has no side effects.

use std::ffi::{OsStr, OsString};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::driver::compiler::{find_program, is_compiler_name, is_launcher};
use crate::driver::pipeline::{Kind, Language};
use crate::model::Environment;
use crate::settings::Settings;

/// The task that reads all the other words itself, as ninja would.
const NINJA: &str = "ninja";

const EXAMPLES: &str = "\
Examples:
  braid clang -O2 *.c -o app                      compile in parallel, cache, and link
  braid clang -arch arm64 -arch x86_64 *.c        every file and architecture at once
  braid --dry-run --dot - cc *.c | dot -Tsvg      draw the graph
  braid build build/                              all of build/compile_commands.json
  braid ninja -C build                            in ninja's place
  cmake -DCMAKE_C_COMPILER_LAUNCHER=braid ...     under CMake
  make CC='braid cc'                              under make";

/// Runs a C, C++ or Objective-C compiler command as a parallel, cached graph of jobs.
///
/// The files, the output and the exit status are the compiler's. Braid's options come first;
/// everything from the compiler's name on is the compiler's.
#[derive(Debug, Default, Parser)]
#[command(name = "braid", version, after_help = EXAMPLES, arg_required_else_help = true)]
#[command(override_usage = "braid [OPTIONS] [COMPILER] ARGS...\n       braid [OPTIONS] <COMMAND>")]
pub struct Cli {
    #[command(flatten)]
    pub options: Options,
    #[command(subcommand)]
    pub task: Option<Task>,
    /// The compiler and its arguments
    #[arg(skip)]
    pub words: Vec<OsString>,
}

/// The options of a build.
#[derive(Debug, Default, Args)]
pub struct Options {
    /// Run at most N jobs at once [default: the cores available, within a parent's jobserver]
    #[arg(short, long, value_name = "N", global = true)]
    pub jobs: Option<NonZeroUsize>,
    /// Plan the build and write the dumps, but run no job
    #[arg(long, global = true)]
    pub dry_run: bool,
    /// Write the job graph as DOT (- is stdout)
    #[arg(long, value_name = "FILE", global = true)]
    pub dot: Option<PathBuf>,
    /// Write the action graph as DOT (- is stdout)
    #[arg(long, value_name = "FILE", global = true)]
    pub dot_actions: Option<PathBuf>,
    /// Write a timeline in Chrome's trace format, for Perfetto
    #[arg(long, value_name = "FILE", global = true)]
    pub trace: Option<PathBuf>,
    /// Write what became of each job as JSON
    #[arg(long, value_name = "FILE", global = true)]
    pub report: Option<PathBuf>,
    /// Neither read nor write the cache
    #[arg(long, global = true)]
    pub no_cache: bool,
    /// Compile as if with -include of system headers that sources include anyway
    #[arg(long, global = true)]
    pub share_headers: bool,
    /// Also run the plain job for each hit and each shortcut, and fail if they differ
    #[arg(long, global = true)]
    pub verify: bool,
    /// Share the cache through a Remote Execution API server (grpc://HOST:PORT or grpcs://...)
    // Text, because clap would repeat a bad value, which may hold a password.
    #[arg(long, value_name = "URL", global = true)]
    pub remote: Option<String>,
    /// Take results from the server, but store none there
    #[arg(long, global = true)]
    pub remote_read_only: bool,
    /// Also compile on the server's workers
    #[arg(long, global = true)]
    pub remote_exec: bool,
}

/// What Braid can do besides one compiler command.
#[derive(Debug, Subcommand)]
pub enum Task {
    /// Build every entry of a compile_commands.json as one graph
    Build {
        /// The file or its folder [default: ., else build]
        path: Option<PathBuf>,
        /// Build only these sources, outputs or folders, and what they need
        #[arg(value_name = "FILE")]
        files: Vec<PathBuf>,
        /// Go on with other entries after one has failed
        #[arg(short, long)]
        keep_going: bool,
    },
    /// Build a build.ninja in ninja's place, as braid-ninja does
    Ninja {
        /// ninja's options and targets
        #[arg(value_name = "ARGS", allow_hyphen_values = true)]
        words: Vec<OsString>,
    },
    /// Say why the jobs of the last build in or under this folder ran
    Explain {
        /// Only the jobs that read or wrote this file, or ran because of it
        file: Option<PathBuf>,
    },
    /// Look after the cache
    #[command(subcommand)]
    Cache(CacheTask),
    /// Say which fast paths work for each compiler, or under a build folder's flags, and why not
    Doctor {
        /// Compilers, or folders with a compile_commands.json or build.ninja [default: the compilers on PATH]
        #[arg(value_name = "COMPILER|FOLDER")]
        subjects: Vec<OsString>,
    },
    /// Print the completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the man page
    Man,
}

/// What can be done to the cache.
#[derive(Clone, Copy, Debug, Subcommand)]
pub enum CacheTask {
    /// Show its size, and what became of sources and links
    Stats {
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// Set the counters to zero, after printing them
        #[arg(long)]
        zero: bool,
    },
    /// Evict the least recently used results until it is under its cap
    Trim,
    /// Check every checksum, and remove what is damaged
    Verify,
    /// Remove everything that Braid has stored
    Clear,
}

impl Cli {
    /// The options of a build may follow any command, but only `build` lists them as its own.
    pub fn definition() -> clap::Command {
        let all = Self::command();
        let hidden: Vec<_> = all.get_arguments().map(|option| option.clone().hide(true)).collect();
        all.mut_subcommands(|it| if it.get_name() == "build" { it } else { it.args(&hidden) })
    }

    /// Reads the words after `braid`.
    pub fn read(mut words: Vec<OsString>) -> Result<Self, clap::Error> {
        // As a launcher, Braid has no options, and building the parser would cost more than a hit.
        if words.first().is_some_and(|first| is_compiler_name(first) && names_program(first)) {
            return Ok(Self { words, ..Self::default() });
        }
        let mut theirs = words.split_off(own_words(&words));
        if theirs.first().is_some_and(|first| first == NINJA) {
            words.extend(theirs.drain(1..));
            return Ok(Self { task: Some(Task::Ninja { words }), ..Self::default() });
        }
        if words.is_empty() && !theirs.is_empty() {
            return Ok(Self { words: theirs, ..Self::default() });
        }
        let words = std::iter::once("braid".into()).chain(words);
        let cli = Self::from_arg_matches(&Self::definition().try_get_matches_from(words)?)?;
        if cli.task.is_none() && theirs.is_empty() {
            let kind = clap::error::ErrorKind::MissingRequiredArgument;
            return Err(
                Self::command().error(kind, "there is no compiler command after the options")
            );
        }
        Ok(Self { words: theirs, ..cli })
    }
}

/// How many of the first words are Braid's.
fn own_words(words: &[OsString]) -> usize {
    let mut definition = Cli::command();
    definition.build();
    let mut at = 0;
    while let Some(word) = words.get(at).map(|word| word.to_string_lossy()) {
        if word == NINJA {
            break;
        } else if definition.find_subcommand(&*word).is_some() {
            return words.len();
        }
        let (name, joined) = word.split_once('=').map_or((&*word, false), |(name, _)| (name, true));
        let spells = |option: &&clap::Arg| {
            name.strip_prefix("--").is_some_and(|long| option.get_long() == Some(long))
                || option.get_short().is_some_and(|short| name == format!("-{short}"))
        };
        // No compiler takes `--word cc`, so that is a slip in one of Braid's.
        let before_compiler = || {
            words[at + 1..].iter().take(2).any(|word| is_compiler_name(word) && names_program(word))
        };
        at += match definition.get_arguments().find(spells) {
            Some(option) if option.get_action().takes_values() && !joined => 2,
            Some(_) => 1,
            None if word.starts_with("-j") => 1,
            None if word.starts_with("--") && word != "--language" && before_compiler() => 1,
            None => break,
        };
    }
    at.min(words.len())
}

fn names_program(word: &OsStr) -> bool {
    !matches!(word.as_encoded_bytes(), [b'-' | b'@', ..]) && Kind::of(word.as_ref()).is_none()
}

/// Splits `words` into the compiler and its arguments, and chooses a compiler if none is named.
pub fn compiler_and_args(
    mut words: Vec<OsString>,
    settings: &Settings,
    cwd: &Path,
    env: &Environment,
) -> (OsString, Vec<OsString>) {
    let is_input = |word: &OsStr| {
        use std::os::unix::fs::PermissionsExt;
        let is_data = |it: std::fs::Metadata| it.permissions().mode() & 0o111 == 0;
        let is_library = word.to_string_lossy().contains(".so.");
        !is_compiler_name(word)
            && !is_launcher(word)
            && (is_library || cwd.join(word).metadata().is_ok_and(is_data))
    };
    if words.first().is_some_and(|first| names_program(first) && !is_input(first)) {
        return (words.remove(0), words);
    }
    let clang = || find_program("clang".as_ref(), cwd, env).map(|_| "clang".into());
    let c = settings.cc.clone().or_else(clang).unwrap_or_else(|| "cc".into());
    let is_cxx = |word: &OsString| {
        let named = word.to_str().and_then(|word| Kind::named(word.trim_start_matches("-x")));
        let kind = named.or_else(|| Kind::of(word.as_ref()));
        matches!(kind.and_then(Kind::language), Some(Language::Cxx | Language::ObjCxx))
    };
    (if words.iter().any(is_cxx) { cxx_driver(c.as_ref()) } else { c }, words)
}

/// The C++ driver that goes with a C driver: `clang++-19` for `clang-19`.
fn cxx_driver(c: &Path) -> OsString {
    let name = c.file_name().unwrap_or_default().to_string_lossy();
    let pairs = [("++", "++"), ("clang", "clang++"), ("gcc", "g++"), ("cc", "c++")];
    match pairs.into_iter().find(|(part, _)| name.contains(part)) {
        Some((part, cxx)) => c.with_file_name(name.replacen(part, cxx, 1)).into(),
        None => c.into(),
    }
}
