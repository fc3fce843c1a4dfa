//! A throwaway project with its own cache, home and temporary folder.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use braid::process::{Inherited, Request, Runner, Streams};
use tempfile::TempDir;
use walkdir::WalkDir;

use super::{BRAID, Report, Run, quote};

/// Commands are lines for `sh`, run in the project's folder with `braid` on `PATH`.
pub struct Sandbox {
    top: TempDir,
    project: PathBuf,
    temporaries: PathBuf,
    env: BTreeMap<String, OsString>,
}

impl Sandbox {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let top = TempDir::new().unwrap();
        let [project, temporaries] = ["project", "temporaries"].map(|name| top.path().join(name));
        let mut sandbox = Self { top, project, temporaries, env: BTreeMap::new() };
        for folder in ["project", "temporaries", "home"] {
            fs::create_dir(sandbox.beside(folder)).unwrap();
        }
        let tools = Path::new(env!("CARGO_MANIFEST_DIR")).join(".tools/bin");
        let inherited = std::env::var_os("PATH").unwrap();
        let first = [Path::new(BRAID).parent().unwrap().to_owned(), tools];
        let path = std::env::join_paths(first.into_iter().chain(std::env::split_paths(&inherited)));
        sandbox.set("PATH", path.unwrap());
        sandbox.set("HOME", sandbox.beside("home"));
        sandbox.set("TMPDIR", sandbox.beside("temporaries"));
        sandbox.set("BRAID_CACHE_DIR", sandbox.beside("cache"));
        // Lets the whole suite run again with the warm compiler off.
        if let Some(warm) = std::env::var_os("BRAID_WARM") {
            sandbox.set("BRAID_WARM", warm);
        }
        for (name, text) in files {
            sandbox.write(name, text);
        }
        sandbox
    }

    /// A path in the project.
    pub fn path(&self, name: &str) -> PathBuf {
        self.beside("project").join(name)
    }

    /// A path beside the project, where comparisons do not look. Commands reach it as `../name`.
    pub fn beside(&self, name: &str) -> PathBuf {
        self.top.path().join(name)
    }

    pub fn set(&mut self, variable: &str, value: impl Into<OsString>) {
        self.env.insert(variable.to_owned(), value.into());
    }

    pub fn unset(&mut self, variable: &str) {
        self.env.remove(variable);
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    /// Writes an executable shell script.
    pub fn script(&self, name: &str, body: &str) {
        // A child writes it: a file that this process had open may be "busy" in another test's fork.
        self.write(&format!("{name}.text"), format!("#!/bin/sh\n{body}\n"));
        self.sh(&format!("install '{name}.text' '{name}' && rm '{name}.text'")).assert_success();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// A line, ready to start.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", line]).current_dir(self.path("")).stdin(Stdio::null());
        command.env_clear().envs(&self.env);
        command
    }

    /// A request to run a program in the project, warm and observed.
    pub fn request<'a>(&'a self, program: &'a Path, argv: &'a [OsString]) -> Request<'a> {
        let (cwd, temp_dir) = (&*self.project, Some(&*self.temporaries));
        let (streams, inherited) = (Streams::default(), Inherited::default());
        Request {
            leads_group: false,
            program,
            argv,
            cwd,
            env: &[],
            temp_dir,
            streams,
            inherited,
            warm: true,
            observe: true,
        }
    }

    /// Runs a line as it is. If it starts Braid, the result has the report of the last such run.
    pub fn sh(&self, line: &str) -> Run {
        self.sh_while(line, |_| {})
    }

    /// The same, and calls `meanwhile` once the line has started. Nothing reads its output till then.
    pub fn sh_while(&self, line: &str, meanwhile: impl FnOnce(&mut Child)) -> Run {
        let report = self.beside("report.json");
        let _ = fs::remove_file(&report);
        let mut command = self.command(line);
        command.env("BRAID_REPORT", &report).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        meanwhile(&mut child);
        let output = child.wait_with_output().unwrap();
        let report = fs::read(report).map(|json| Report::read(&json));
        Run {
            command: line.to_owned(),
            status: output.status,
            stdout: output.stdout,
            stderr: output.stderr,
            files: self.files(),
            report: report.unwrap_or_else(|_| Report::default()),
        }
    }

    /// Runs `braid LINE`, and checks that it leaves no temporaries.
    #[track_caller]
    pub fn braid(&self, line: &str) -> Run {
        let temporaries = || fs::read_dir(self.beside("temporaries")).unwrap().count();
        let before = temporaries();
        let run = self.sh(&format!("braid {line}"));
        assert_eq!(temporaries(), before, "`{line}` left temporaries");
        run
    }

    /// Runs a line, then puts back the files that it made, changed or removed.
    pub fn trial(&self, line: &str) -> Run {
        let (folders, before) = (self.folders(), self.files());
        let run = self.sh(line);
        for path in run.files.keys().filter(|path| !before.contains_key(*path)) {
            fs::remove_file(self.path("").join(path)).unwrap();
        }
        for folder in self.folders().iter().rev().filter(|folder| !folders.contains(folder)) {
            fs::remove_dir(folder).unwrap();
        }
        for (path, file) in before.iter().filter(|(path, old)| run.files.get(*path) != Some(old)) {
            let path = self.path("").join(path);
            fs::write(&path, &file.1).unwrap();
            let mode = if file.0 { 0o755 } else { 0o644 };
            fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
        }
        run
    }

    /// A trial, and the arguments of each program that it started, the shell that reads it first.
    pub fn traced_trial(&self, line: &str) -> (Run, Vec<String>) {
        let log = self.beside("started");
        let strace = "strace -f --seccomp-bpf -qq -e trace=execve -e signal=none -z -s 999";
        let run = self.trial(&format!("{strace} -o '{}' sh -c {}", log.display(), quote(line)));
        (run, fs::read_to_string(log).unwrap().lines().map(str::to_owned).collect())
    }

    /// A [trial](Self::trial) of the bare tool, to compare Braid with. It must succeed, since two
    /// runs that fail by accident are alike too.
    #[track_caller]
    pub fn oracle(&self, line: &str) -> Run {
        let run = self.trial(line);
        run.assert_success();
        run
    }

    /// The same for a line that must fail.
    #[track_caller]
    pub fn failing_oracle(&self, line: &str) -> Run {
        let run = self.trial(line);
        run.assert_failure();
        run
    }

    /// Runs a compiler command bare and then through Braid, from the same files, and checks that
    /// it succeeds, that Braid did the work itself and that the results are the same.
    #[track_caller]
    pub fn same(&self, line: &str) -> Run {
        self.same_as(&self.oracle(line))
    }

    /// The same for a command that must fail.
    #[track_caller]
    pub fn same_failure(&self, line: &str) -> Run {
        self.same_as(&self.failing_oracle(line))
    }

    /// Runs an oracle's command through Braid, which must do the work itself, with the same result.
    #[track_caller]
    pub fn same_as(&self, oracle: &Run) -> Run {
        let run = self.braid(&oracle.command);
        run.assert_same(oracle).assert_own();
        run
    }

    fn entries(&self) -> impl Iterator<Item = walkdir::DirEntry> {
        WalkDir::new(self.path("")).into_iter().map(Result::unwrap)
    }

    fn folders(&self) -> Vec<PathBuf> {
        self.entries().filter(|e| e.file_type().is_dir()).map(|e| e.into_path()).collect()
    }

    fn files(&self) -> BTreeMap<PathBuf, (bool, Vec<u8>)> {
        let describe = |entry: walkdir::DirEntry| {
            let executable = entry.metadata().unwrap().permissions().mode() & 0o100 != 0;
            let name = entry.path().strip_prefix(self.path("")).unwrap().to_owned();
            (name, (executable, fs::read(entry.path()).unwrap()))
        };
        self.entries().filter(|entry| entry.file_type().is_file()).map(describe).collect()
    }
}

/// A runner in the tests' own environment.
pub fn runner(warm: bool) -> Runner {
    Runner::new(warm, std::env::vars_os().collect())
}
