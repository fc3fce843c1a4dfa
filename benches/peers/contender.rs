//! The ways to build a project: what drives the build, and what stands before the compiler.

use std::fmt::Write;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::json;

use crate::corpus::Project;
use crate::site::{Site, braid, tool};

/// Both Braid and ninja get this many jobs.
const JOBS: &str = "2";

#[derive(Clone, Copy, PartialEq)]
pub enum Driver {
    /// One compiler command with all the files.
    Command,
    /// ninja, with one command for each file.
    Ninja,
    /// Braid in ninja's place, on the same manifest.
    BraidNinja,
    /// make, with one command for each file.
    Make,
    /// `braid build`, on a `compile_commands.json`.
    Batch,
    /// One compiler command, given to Braid's library.
    Library,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Launcher {
    None,
    Braid,
    Ccache,
    Sccache,
    Zccache,
}

#[derive(Clone)]
pub struct Contender {
    pub name: String,
    pub driver: Driver,
    pub launcher: Launcher,
    /// Braid's own options.
    pub options: Vec<String>,
    /// Variables, for the settings that have no option.
    pub env: &'static [(&'static str, &'static str)],
    /// A cache folder in place of a fresh one.
    pub cache: Option<PathBuf>,
}

impl Launcher {
    fn name(self) -> &'static str {
        match self {
            Self::None => "clang",
            Self::Braid => "braid",
            Self::Ccache => "ccache",
            Self::Sccache => "sccache",
            Self::Zccache => "zccache",
        }
    }

    /// The words that start and stop its daemon.
    fn daemon(self) -> Option<[&'static str; 2]> {
        match self {
            Self::Sccache => Some(["--start-server", "--stop-server"]),
            Self::Zccache => Some(["start", "stop"]),
            _ => None,
        }
    }

    pub fn by(self, driver: Driver) -> Contender {
        let name = match (driver, self) {
            (Driver::Ninja, Self::None) => "ninja".into(),
            (Driver::Make, Self::None) => "make".into(),
            (Driver::Ninja, _) => format!("ninja + {}", self.name()),
            _ => self.name().into(),
        };
        Contender { name, driver, launcher: self, options: Vec::new(), env: &[], cache: None }
    }
}

impl Contender {
    /// Adds one of Braid's options.
    pub fn with(mut self, option: &str) -> Self {
        write!(self.name, " `{option}`").unwrap();
        self.options.push(option.into());
        self
    }

    /// The words before the compiler.
    fn prefix(&self) -> Vec<String> {
        match self.launcher {
            Launcher::None => Vec::new(),
            Launcher::Braid if self.driver == Driver::Library => {
                vec![
                    std::env::current_exe().unwrap().display().to_string(),
                    crate::library::OPTION.into(),
                ]
            }
            Launcher::Braid => {
                let mut words = vec![braid().to_owned()];
                words.extend((self.driver == Driver::Batch).then(|| "build".into()));
                [words, self.options.clone()].concat()
            }
            peer => vec![tool(peer.name())],
        }
    }
}

/// A contender that is set up at a site. Dropping it stops its daemon.
pub struct Entrant<'a> {
    pub contender: Contender,
    pub cache: PathBuf,
    pub argv: Vec<String>,
    site: &'a Site,
}

impl<'a> Entrant<'a> {
    /// `number` tells the entrants of one site apart.
    pub fn new(contender: Contender, number: usize, site: &'a Site) -> Self {
        let cache =
            contender.cache.clone().unwrap_or_else(|| site.beside(&format!("cache{number}")));
        let (project, prefix) = (&site.project, contender.prefix());
        let ninja =
            |option: &str, path| vec![tool("ninja"), format!("-j{JOBS}"), option.into(), path];
        let argv = match contender.driver {
            Driver::Command | Driver::Library => [prefix, project.command()].concat(),
            Driver::Ninja => ninja("-f", write_ninja(site, number, &prefix)),
            Driver::BraidNinja => {
                let words = ninja("-f", write_ninja(site, number, &[]));
                [&prefix, &["ninja".into()][..], &words[1..]].concat()
            }
            Driver::Make => vec![
                "make".into(),
                format!("-sj{JOBS}"),
                "-f".into(),
                write_makefile(site, number, &prefix),
            ],
            Driver::Batch => [prefix, vec![write_database(site)]].concat(),
        };
        let entrant = Self { contender, cache, argv, site };
        if let Some([start, _]) = entrant.contender.launcher.daemon() {
            assert!(entrant.tell_daemon(start), "{} did not start", entrant.contender.name);
        }
        entrant
    }

    /// A command with this entrant's cache. Braid's reports come on its stdout.
    pub fn command(&self, argv: &[String]) -> Command {
        let mut command = self.site.command(argv);
        for variable in ["BRAID_CACHE_DIR", "CCACHE_DIR", "SCCACHE_DIR", "ZCCACHE_CACHE_DIR"] {
            command.env(variable, &self.cache);
        }
        // Keeps clear of any sccache daemon of the user's. zccache does so by its cache folder.
        command.env("SCCACHE_SERVER_UDS", self.cache.with_extension("socket"));
        // For when the benchmark is interrupted.
        command.env("SCCACHE_IDLE_TIMEOUT", "300").env("ZCCACHE_IDLE_TIMEOUT_SECS", "300");
        // As variables, so that a launcher's command line is the one that users have.
        command.env("BRAID_JOBS", JOBS).env("BRAID_REPORT", "/dev/stdout");
        command.envs(self.contender.env.iter().copied());
        command
    }

    fn tell_daemon(&self, word: &str) -> bool {
        let mut command = self.command(&[self.contender.prefix(), vec![word.into()]].concat());
        // A daemon would keep a pipe open.
        command.stdout(Stdio::null()).stderr(Stdio::null()).status().is_ok_and(|end| end.success())
    }
}

impl Drop for Entrant<'_> {
    fn drop(&mut self) {
        let Some([_, stop]) = self.contender.launcher.daemon() else { return };
        // zccache's daemon, whose command line names its folder, outlives the answer to `stop`,
        // and can hang if the folder is removed before it has gone.
        let is_gone = |_| {
            std::thread::sleep(std::time::Duration::from_millis(100));
            let search = self.site.command(&["pgrep", "--full"]).arg(&self.cache).output();
            search.is_ok_and(|found| found.stdout.is_empty())
        };
        if !(self.tell_daemon(stop) && (0..100).any(is_gone)) {
            eprintln!("the daemon of {} did not stop", self.contender.name);
        }
    }
}

/// Every run starts without outputs, so ninja is spared depfiles.
fn write_ninja(site: &Site, number: usize, prefix: &[String]) -> String {
    let project = &site.project;
    let quoted: String = prefix.iter().map(|word| format!("'{word}' ")).collect();
    let compiler = format!("{quoted}{} {}", project.compiler, project.flags.join(" "));
    let mut text = format!("builddir = ../ninja{number}\n");
    writeln!(text, "rule compile\n  command = {compiler} -c $in -o $out").unwrap();
    let mut objects = String::new();
    for source in &project.sources {
        writeln!(text, "build {}: compile {source}", Project::object(source)).unwrap();
        write!(objects, " {}", Project::object(source)).unwrap();
    }
    if let Some(flags) = project.link {
        writeln!(text, "rule link\n  command = {compiler} $in {} -o $out", flags.join(" "))
            .unwrap();
        writeln!(text, "build {}: link{objects}", Project::PROGRAM).unwrap();
    }
    let file = format!("../build{number}.ninja");
    fs::write(site.path(&file), text).unwrap();
    file
}

fn write_makefile(site: &Site, number: usize, prefix: &[String]) -> String {
    let quoted: String = prefix.iter().map(|word| format!("'{word}' ")).collect();
    let mut text = String::from("all:\n");
    for source in &site.project.sources {
        let (object, command) = (Project::object(source), site.project.compile(source).join(" "));
        writeln!(text, "all: {object}\n{object}: {source}\n\t{quoted}{command}").unwrap();
    }
    let file = format!("../Makefile{number}");
    fs::write(site.path(&file), text).unwrap();
    file
}

fn write_database(site: &Site) -> String {
    let entries = site.project.sources.iter().map(|source| {
        let command = site.project.compile(source).join(" ");
        json!({ "directory": site.path(""), "file": source, "command": command })
    });
    let file = "compile_commands.json";
    fs::write(site.path(file), serde_json::Value::from_iter(entries).to_string()).unwrap();
    file.into()
}
