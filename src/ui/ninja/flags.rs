//! ninja's command line, read as `getopt` reads it. It has no side effects.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use clap::{CommandFactory, Parser as _};
use lexopt::Arg::{Long, Short, Value};

use super::build::MOST_JOBS;
use super::tools::Tool;
use crate::frontend::ninja::{Error, Options, PhonyCycle, Result, VERSION, suggestion};
use crate::ui::cli::{self, Cli};

const DEBUG_MODES: [(&str, &str); 4] = [
    ("stats", "print how long each stage took"),
    ("explain", "say why each command is run"),
    ("keepdepfile", "keep depfiles once they are read"),
    ("keeprsp", "keep response files after success"),
];

const USAGE: &str = "\
usage: ninja [options] [targets...]

This is braid-ninja, which builds a build.ninja with Braid's cache and warm compilers.
With no targets, it builds the manifest's defaults.

options:
  --version      print the version of ninja that this stands in for
  -v, --verbose  show each command in full
  --quiet        show only what commands print
  -C DIR         change to DIR first
  -f FILE        read FILE [default=build.ninja]
  -j N           run N jobs at once (0 is no limit)
  -k N           keep going until N jobs fail (0 is no limit) [default=1]
  -l N           start no job while the load average is over N
  -n             say what would run, and run nothing
  -d MODE        turn on a debugging mode (see -d list)
  -t TOOL        run a tool, which takes the rest of the line (see -t list)
  -w FLAG        adjust a warning (see -w list)

Braid's own long options, such as --report, --trace and --dot, work too: see braid --help.
";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Verbosity {
    Quiet,
    #[default]
    Normal,
    Verbose,
}

#[derive(Debug, Default)]
pub(super) struct Flags {
    pub folder: Option<OsString>,
    pub manifest: Vec<u8>,
    pub verbosity: Verbosity,
    pub explain: bool,
    pub stats: bool,
    pub phony_cycle: PhonyCycle,
    pub build: Options,
    pub load: Option<f64>,
    pub braid: cli::Options,
    pub tool: Option<Tool>,
    /// The targets, or the tool's arguments.
    pub words: Vec<Vec<u8>>,
    pub warnings: Vec<String>,
}

pub(super) enum Request {
    Run(Box<Flags>),
    /// Print this to stdout, and end with this status.
    Print(String, u8),
    /// Print this to stderr, and fail.
    Usage(String),
}

pub(super) fn getopt(words: impl IntoIterator<Item = OsString>) -> lexopt::Parser {
    let mut parser = lexopt::Parser::from_args(words);
    parser.set_short_equals(false);
    parser
}

/// `getopt` takes any start of a long option's name that is no other's.
fn letter(long: &str) -> Option<char> {
    let known = [("help", 'h'), ("verbose", 'v'), ("version", '\u{1}'), ("quiet", '\u{2}')];
    let mut matches = known.into_iter().filter(|(name, _)| name.starts_with(long));
    matches.next().filter(|_| matches.next().is_none()).map(|(_, letter)| letter)
}

pub(super) fn read(words: Vec<OsString>) -> Result<Request> {
    let usage = |why: String| Ok(Request::Usage(format!("ninja: {why}\n{USAGE}")));
    let mut flags = Flags { manifest: b"build.ninja".into(), ..Flags::default() };
    flags.build.failures = 1;
    let (mut parser, mut braid, mut jobs) = (getopt(words), Vec::new(), None);
    while flags.tool.is_none() {
        let option = match parser.next() {
            Ok(None) => break,
            Ok(Some(Value(word))) => {
                flags.words.push(word.into_vec());
                continue;
            }
            Ok(Some(Short(letter))) => letter,
            Ok(Some(Long(name))) if let Some(letter) = letter(name) => letter,
            Ok(Some(Long(name))) => {
                let command = Cli::command();
                let ours = command.get_arguments().find(|option| option.get_long() == Some(name));
                let Some(ours) = ours else {
                    return usage(format!("unrecognized option '--{name}'"));
                };
                braid.push(format!("--{name}").into());
                braid.extend(
                    ours.get_action().takes_values().then(|| parser.value().ok()).flatten(),
                );
                continue;
            }
            Err(error) => return usage(error.to_string()),
        };
        let value = match "Cdfjkltw".contains(option).then(|| parser.value()).transpose() {
            Ok(value) => value.unwrap_or_default(),
            Err(_) => return usage(format!("option requires an argument -- '{option}'")),
        };
        let text = value.to_string_lossy();
        let number = if text.is_empty() { Some(0) } else { text.trim_start().parse::<i128>().ok() };
        let limit = |number: i128| usize::try_from(number).unwrap_or(0);
        match option {
            '\u{1}' => return Ok(Request::Print(format!("{VERSION}\n"), 0)),
            '\u{2}' => flags.verbosity = Verbosity::Quiet,
            'v' => flags.verbosity = Verbosity::Verbose,
            'n' => flags.build.dry_run = true,
            'C' => flags.folder = Some(value),
            'f' => flags.manifest = value.as_bytes().into(),
            'j' => {
                let number = number.filter(|number| *number >= 0);
                let number = number.ok_or_else(|| Error::fatal("invalid -j parameter"))?;
                jobs = Some(
                    NonZeroUsize::new(limit(number)).map_or(MOST_JOBS, |it| it.min(MOST_JOBS)),
                );
            }
            'k' => {
                let bad = || Error::fatal("-k parameter not numeric; did you mean -k 0?");
                flags.build.failures = limit(number.ok_or_else(bad)?);
            }
            'l' => {
                let bad = |_| Error::fatal("-l parameter not numeric: did you mean -l 0.0?");
                flags.load = Some(text.trim().parse().map_err(bad)?).filter(|load| *load > 0.0);
            }
            'd' if text == "list" => {
                let modes =
                    DEBUG_MODES.map(|(name, what)| format!("  {name:12} {what}\n")).concat();
                return Ok(Request::Print(format!("debugging modes:\n{modes}"), 1));
            }
            'd' => flags.debug(&text)?,
            'w' if text == "list" => {
                let list = "warning flags:\n  phonycycle={err,warn}  a phony is its own input\n";
                return Ok(Request::Print(list.into(), 1));
            }
            'w' => flags.warning(&text)?,
            't' if text == "list" => return Ok(Request::Print(Tool::list(), 0)),
            't' => {
                flags.tool = Some(Tool::named(&text)?);
                let rest = parser.raw_args().into_iter().flatten();
                flags.words = rest.map(OsString::into_vec).collect();
            }
            'h' => return Ok(Request::Usage(USAGE.into())),
            _ => return usage(format!("invalid option -- '{option}'")),
        }
    }
    if !braid.is_empty() {
        match Cli::try_parse_from(["braid-ninja".into()].into_iter().chain::<Vec<OsString>>(braid))
        {
            Ok(cli) => flags.braid = cli.options,
            Err(error) => return Ok(Request::Usage(error.to_string())),
        }
    }
    flags.braid.jobs = jobs.or(flags.braid.jobs);
    flags.build.dry_run |= flags.braid.dry_run;
    flags.braid.dry_run = flags.build.dry_run;
    Ok(Request::Run(Box::new(flags)))
}

impl Flags {
    fn debug(&mut self, mode: &str) -> Result<()> {
        match mode {
            "stats" => self.stats = true,
            "explain" => self.explain = true,
            "keepdepfile" => self.build.keep_depfiles = true,
            "keeprsp" => self.build.keep_response_files = true,
            // It matters only on Windows.
            "nostatcache" => {}
            _ => {
                let hint = suggestion(mode.as_bytes(), DEBUG_MODES.map(|(name, _)| name));
                return Err(Error::new(format!("unknown debug setting '{mode}'{hint}")));
            }
        }
        Ok(())
    }

    fn warning(&mut self, flag: &str) -> Result<()> {
        match flag.split_once('=') {
            Some(("phonycycle", "err")) => self.phony_cycle = PhonyCycle::Fail,
            Some(("phonycycle", "warn")) => self.phony_cycle = PhonyCycle::Warn,
            Some((name @ ("dupbuild" | "depfilemulti"), "err" | "warn")) => {
                self.warnings.push(format!("deprecated warning '{name}'"));
            }
            _ => {
                let hint = suggestion(flag.as_bytes(), ["phonycycle=err", "phonycycle=warn"]);
                return Err(Error::new(format!("unknown warning flag '{flag}'{hint}")));
            }
        }
        Ok(())
    }
}
