//! `-t`: the tools' names, their options, and what each needs to be loaded.

mod clean;
mod compdb;
mod deps;
mod graph;
mod lists;

use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::os::unix::ffi::OsStringExt;

use lexopt::Arg::{Long, Short, Value};

use super::flags::{Flags, getopt};
use super::warning;
use crate::frontend::ninja::{
    Compaction, EdgeId, Error, FileId, Manifest, Parser, Project, Result, suggestion,
};

/// What must be read before a tool runs.
#[derive(Clone, Copy, Debug)]
enum Needs {
    Nothing,
    Manifest,
    Logs,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Tool {
    name: &'static str,
    about: &'static str,
    needs: Needs,
    /// Its option letters, with a colon after one that takes a value. `None` takes every word as it
    /// is.
    letters: Option<&'static str>,
    usage: &'static str,
    /// It returns the exit status.
    run: fn(&mut Call) -> Result<u8>,
}

const fn tool(
    name: &'static str,
    needs: Needs,
    run: fn(&mut Call) -> Result<u8>,
    about: &'static str,
) -> Tool {
    Tool { name, about, needs, letters: None, usage: "", run }
}

const TOOLS: [Tool; 15] = [
    tool("clean", Needs::Manifest, clean::clean, "remove built files").taking(
        "gr",
        "clean [-g] [-r] [targets]\n  -g  remove generators' outputs too\n  -r  the words are rules",
    ),
    tool("cleandead", Needs::Logs, clean::dead, "remove what is no longer built"),
    tool("commands", Needs::Manifest, lists::commands, "list the commands that make targets")
        .taking("s", "commands [-s] [targets]\n  -s  only each target's own command"),
    tool("compdb", Needs::Manifest, compdb::of_rules, "print a compilation database")
        .taking("x", "compdb [-x] [rules]\n  -x  write out the contents of response files"),
    tool("compdb-targets", Needs::Manifest, compdb::of_targets, "print one for some targets")
        .taking("x", compdb::TARGETS_USAGE),
    tool("deps", Needs::Logs, deps::recorded, "show the dependencies in .ninja_deps"),
    tool("graph", Needs::Manifest, graph::draw, "print the graph of files as DOT"),
    tool("inputs", Needs::Manifest, lists::inputs, "list all that targets are made from").taking(
        "0Ed",
        "inputs [options] [targets]\n  -0, --print0            end each with NUL\n  \
         -E, --no-shell-escape   do not quote\n  -d, --dependency-order  do not sort by name",
    ),
    tool("missingdeps", Needs::Logs, deps::missing, "find missing edges to generated files"),
    tool("multi-inputs", Needs::Manifest, lists::inputs_of_each, "list targets with inputs")
        .taking(
            "0d:",
            "multi-inputs [options] [targets]\n  -0, --print0          end each with NUL\n  \
             -d, --delimiter=TEXT  put TEXT between the two, not a tab",
        ),
    tool("query", Needs::Logs, graph::query, "show a file's inputs and outputs"),
    tool("recompact", Needs::Logs, recompact, "drop stale records from the logs"),
    tool("restat", Needs::Nothing, restat, "update the times in .ninja_log")
        .taking("", "restat [outputs]"),
    tool("rules", Needs::Manifest, lists::rules, "list the rules")
        .taking("d", "rules [-d]\n  -d  with their descriptions"),
    tool("targets", Needs::Manifest, lists::targets, "list targets: all, by rule, or to a depth"),
];

/// One run of a tool.
struct Call<'a> {
    project: Project,
    flags: &'a Flags,
    options: Vec<(char, Vec<u8>)>,
    words: Vec<Vec<u8>>,
    out: &'a mut dyn Write,
}

impl Call<'_> {
    fn has(&self, letter: char) -> bool {
        self.options.iter().any(|option| option.0 == letter)
    }

    fn targets(&self) -> Result<Vec<FileId>> {
        self.project.targets(&self.words)
    }
}

/// Writes some pieces of text, which need not be UTF-8.
fn put(out: &mut dyn Write, pieces: &[&[u8]]) -> io::Result<()> {
    pieces.iter().try_for_each(|piece| out.write_all(piece))
}

/// Each file that `targets` lead to, once, after the inputs of its edge.
fn after_inputs(manifest: &Manifest, targets: &[FileId]) -> Vec<FileId> {
    let (mut seen, mut order) = (foldhash::HashSet::default(), Vec::new());
    let mut stack = vec![(None, targets.iter())];
    while let Some((file, inputs)) = stack.last_mut() {
        if let Some(&input) = inputs.find(|&&input| seen.insert(input)) {
            let inputs = manifest[input].producer.map_or(&[][..], |edge| manifest.inputs(edge));
            stack.push((Some(input), inputs.iter()));
        } else {
            order.extend(*file);
            stack.pop();
        }
    }
    order
}

/// The edges with commands among those that make `files`, each once.
fn commands_of(manifest: &Manifest, files: &[FileId]) -> Vec<EdgeId> {
    let mut seen = foldhash::HashSet::default();
    let edges = files.iter().filter_map(|&file| manifest[file].producer);
    edges.filter(|&edge| !manifest.is_phony(edge) && seen.insert(edge)).collect()
}

fn recompact(call: &mut Call) -> Result<u8> {
    call.project.compact(Compaction::Asked).map(|()| 0)
}

fn restat(call: &mut Call) -> Result<u8> {
    warning(|warnings| Project::restat(&call.words, warnings)).map(|()| 0)
}

/// Notes that the reader has seen enough, which is no error.
struct Stdout {
    is_closed: bool,
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = rustix::io::write(io::stdout(), bytes);
        self.is_closed |= written == Err(rustix::io::Errno::PIPE);
        Ok(written?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Tool {
    const fn taking(self, letters: &'static str, usage: &'static str) -> Self {
        Self { letters: Some(letters), usage, ..self }
    }

    pub fn named(name: &str) -> Result<Self> {
        if ["browse", "urtle", "msvc", "wincodepage"].contains(&name) {
            return Err(Error::fatal(format!("braid-ninja has no tool '{name}'")));
        }
        TOOLS.into_iter().find(|tool| tool.name == name).ok_or_else(|| {
            let hint = suggestion(name.as_bytes(), TOOLS.map(|tool| tool.name));
            Error::fatal(format!("unknown tool '{name}'{hint}"))
        })
    }

    pub fn list() -> String {
        let lines = TOOLS.map(|tool| format!("{:>14}  {}\n", tool.name, tool.about));
        format!("ninja subtools:\n{}", lines.concat())
    }

    /// Sorts the words into options and others. `None` is for an option that the tool lacks.
    fn read(&self, call: &mut Call) -> Option<()> {
        let words = call.flags.words.clone();
        let Some(letters) = self.letters else {
            call.words = words;
            return Some(());
        };
        let mut parser = getopt(words.into_iter().map(OsString::from_vec));
        while let Some(word) = parser.next().ok()? {
            let letter = match word {
                Value(word) => {
                    call.words.push(word.into_vec());
                    continue;
                }
                Short(letter) => letter,
                // The usage pairs each long option with its letter.
                Long(name) => {
                    let (before, after) = self.usage.split_once(&format!(", --{name}"))?;
                    before.chars().last().filter(|_| after.starts_with([' ', '=']))?
                }
            };
            let (_, after) = letters.split_once(letter)?;
            let value = after.starts_with(':').then(|| parser.value()).transpose().ok()?;
            call.options.push((letter, value.unwrap_or_default().into_vec()));
        }
        Some(())
    }

    pub fn run(&self, flags: &Flags) -> Result<u8> {
        let project = match self.needs {
            Needs::Nothing => Project::default(),
            Needs::Manifest => {
                warning(|warnings| Parser::new(flags.phony_cycle, warnings).load(&flags.manifest))?
                    .into()
            }
            Needs::Logs => super::load(flags)?,
        };
        let mut out = BufWriter::with_capacity(64 << 10, Stdout { is_closed: false });
        let mut call =
            Call { project, flags, options: Vec::new(), words: Vec::new(), out: &mut out };
        let status = match self.read(&mut call) {
            Some(()) => (self.run)(&mut call),
            None => writeln!(call.out, "usage: ninja -t {}", self.usage)
                .map(|()| 1)
                .map_err(Error::from),
        };
        let status = call.project.manifest.variables.check().and(status);
        let flushed = out.flush();
        if out.get_ref().is_closed { Ok(0) } else { flushed.map_err(Error::from).and(status) }
    }
}
