//! Builds under random faults. `BRAID_SOAK=1000 cargo test --test it soak` runs that many builds,
//! and `BRAID_SOAK_SEED` chooses others.

use std::collections::HashMap;
use std::fs;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ExitStatus, Stdio};
use std::time::Duration;

use fastrand::Rng;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use walkdir::WalkDir;

use crate::support::{Sandbox, wait_for_group, wait_until};

const SOURCES: [&str; 4] = ["shared.h", "a.c", "b.c", "main.c"];
const COMMANDS: [(&str, &[&str]); 4] = [
    ("clang-19 -O2 a.c b.c main.c -o app", &["app"]),
    ("clang-19 -O1 -MMD -c a.c b.c main.c", &["a.o", "b.o", "main.o", "a.d"]),
    ("gcc-12 -O1 a.c b.c main.c -o app", &["app"]),
    ("gcc-12 -MMD -c a.c b.c main.c", &["a.o", "b.o", "main.o", "a.d"]),
];
const FOLDERS: usize = 8;

/// A command, and a bit for each source that says which of its two texts it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Case {
    command: usize,
    texts: u8,
}

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill,
    Interrupt,
    Crowd,
    FullDisk,
    FlippedBits,
    Edits,
    FewFiles,
}

/// Both texts of a source have one length, which is the harder case for a cache.
fn text(source: usize, texts: u8) -> String {
    let digit = texts >> source & 1;
    match SOURCES[source] {
        "shared.h" => format!("#include <stdio.h>\n#define N {digit}\nint a(void), b(void);\n"),
        "main.c" => {
            format!("#include \"shared.h\"\nint main(void) {{ return a() + b() + {digit}; }}\n")
        }
        name => format!(
            "#include \"shared.h\"\nint {}(void) {{ return N * 2 + {digit}; }}\n",
            &name[..1]
        ),
    }
}

struct Soak {
    sandbox: Sandbox,
    rng: Rng,
    expected: HashMap<Case, Vec<Vec<u8>>>,
    builds: usize,
}

impl Soak {
    /// Chooses a case and puts its sources in the folder.
    fn prepare(&mut self, folder: usize) -> Case {
        let case = Case { command: self.rng.usize(..COMMANDS.len()), texts: self.rng.u8(..16) };
        self.write(folder, case.texts);
        case
    }

    fn write(&self, folder: usize, texts: u8) {
        for (source, name) in SOURCES.iter().enumerate() {
            self.sandbox.write(&format!("{folder}/{name}"), text(source, texts));
        }
    }

    fn start(&mut self, folder: usize, case: Case, before: &str) -> Child {
        self.builds += 1;
        let line = format!(
            "cd {folder} && {before} env --default-signal braid -j3 {}",
            COMMANDS[case.command].0
        );
        self.sandbox.command(&line).process_group(0).stderr(Stdio::piped()).spawn().unwrap()
    }

    /// Waits for a build, and for every process that it started.
    fn end(mut build: Child) -> (ExitStatus, String) {
        wait_until("the build ends", || build.try_wait().unwrap().is_some());
        wait_for_group(Pid::from_child(&build));
        let output = build.wait_with_output().unwrap();
        (output.status, String::from_utf8_lossy(&output.stderr).into_owned())
    }

    fn outputs(&self, folder: usize, case: Case) -> Vec<Vec<u8>> {
        let read = |name| fs::read(self.sandbox.path(&format!("{folder}/{name}"))).unwrap();
        COMMANDS[case.command].1.iter().map(read).collect()
    }

    /// Checks that a build succeeded, spoke of nothing but a full disk, gave the compiler's files and kept the sources.
    fn check(&mut self, folder: usize, case: Case, build: Child) {
        let (status, errors) = Self::end(build);
        let is_silent = errors.lines().all(|line| line.contains("written: no storage space"));
        assert!(status.success() && is_silent, "{case:?}: {status}\n{errors}");
        if !self.expected.contains_key(&case) {
            self.write(FOLDERS, case.texts);
            let line = format!("cd {FOLDERS} && {}", COMMANDS[case.command].0);
            assert!(self.sandbox.command(&line).status().unwrap().success());
            self.expected.insert(case, self.outputs(FOLDERS, case));
        }
        assert!(self.outputs(folder, case) == self.expected[&case], "wrong output of {case:?}");
        for (source, name) in SOURCES.iter().enumerate() {
            assert_eq!(self.sandbox.read(&format!("{folder}/{name}")), text(source, case.texts));
        }
    }

    fn pause(&mut self, most_ms: u64) {
        std::thread::sleep(Duration::from_micros(self.rng.u64(..most_ms * 1000)));
    }

    fn round(&mut self, fault: Fault) {
        let case = self.prepare(0);
        if self.rng.u8(..3) == 0 {
            self.sandbox.command("braid cache clear").output().unwrap();
        }
        match fault {
            Fault::Kill => self.signal(case, Signal::KILL),
            Fault::Interrupt => self.signal(case, Signal::INT),
            Fault::Crowd => self.crowd(),
            Fault::FullDisk => {
                let size = self.rng.u32(1..12) * 4;
                let mount =
                    format!("mount -t tmpfs -o size={size}k full $BRAID_CACHE_DIR && exec \"$@\"");
                let before = format!(
                    "export XDG_RUNTIME_DIR=$HOME; mkdir -p $BRAID_CACHE_DIR && exec unshare -rm sh -c '{mount}' sh"
                );
                let build = self.start(0, case, &before);
                self.check(0, case, build);
            }
            Fault::FlippedBits => {
                let build = self.start(0, case, "exec");
                self.check(0, case, build);
                self.flip_bits();
                self.sandbox.command("rm -f 0/*.o 0/app").status().unwrap();
            }
            Fault::Edits => {
                let build = self.start(0, case, "exec");
                for _ in 0..6 {
                    self.pause(30);
                    let texts = self.rng.u8(..16);
                    self.write(0, texts);
                }
                self.write(0, case.texts);
                Self::end(build);
            }
            Fault::FewFiles => {
                let limit = self.rng.u32(16..40);
                let build = self.start(0, case, &format!("ulimit -n {limit} && exec"));
                self.check(0, case, build);
            }
        }
        // Whatever happened, it has left nothing in the cache that misleads the next build.
        let build = self.start(0, case, "exec");
        self.check(0, case, build);
        let temporaries = self.sandbox.beside("temporaries");
        if let Fault::Kill = fault {
            fs::remove_dir_all(&temporaries).and_then(|()| fs::create_dir(&temporaries)).unwrap();
        }
        let left: Vec<_> = WalkDir::new(temporaries).min_depth(1).into_iter().collect();
        assert!(left.is_empty(), "temporaries were left: {left:?}");
    }

    fn signal(&mut self, case: Case, signal: Signal) {
        let build = self.start(0, case, "exec");
        self.pause(150);
        let send = if self.rng.bool() { kill_process } else { kill_process_group };
        let _ = send(Pid::from_child(&build), signal);
        let (status, errors) = Self::end(build);
        assert!(status.success() || status.signal() == Some(signal.as_raw()), "{status}\n{errors}");
    }

    fn crowd(&mut self) {
        let start = |folder| {
            let case = self.prepare(folder);
            (folder, case, self.start(folder, case, "BRAID_CACHE_SIZE=100kB exec"))
        };
        let builds: Vec<_> = (1..FOLDERS).chain([FOLDERS + 1]).map(start).collect();
        for task in ["trim", "verify", "clear", "trim"] {
            self.pause(100);
            self.sandbox
                .command(&format!("BRAID_CACHE_SIZE=30kB braid cache {task}"))
                .output()
                .unwrap();
        }
        builds.into_iter().for_each(|(folder, case, build)| self.check(folder, case, build));
    }

    fn flip_bits(&mut self) {
        let files = WalkDir::new(self.sandbox.beside("cache")).sort_by_file_name().into_iter();
        for file in files.map(Result::unwrap).filter(|file| file.file_type().is_file()) {
            let mut bytes = fs::read(file.path()).unwrap();
            if !bytes.is_empty() && self.rng.bool() {
                let at = self.rng.usize(..bytes.len());
                bytes[at] ^= 1 << self.rng.u8(..8);
                fs::write(file.path(), bytes).unwrap();
            }
        }
    }
}

#[test]
fn builds_survive_random_faults() {
    use Fault::*;
    let number = |name, usual| std::env::var(name).map_or(usual, |text| text.parse().unwrap());
    let (builds, seed) = (number("BRAID_SOAK", 45), number("BRAID_SOAK_SEED", 1));
    let rng = Rng::with_seed(seed as u64);
    let mut soak = Soak { sandbox: Sandbox::new(&[]), rng, expected: HashMap::new(), builds: 0 };
    for fault in
        [Kill, Interrupt, Crowd, FullDisk, FlippedBits, Edits, FewFiles].into_iter().cycle()
    {
        if soak.builds >= builds {
            break;
        }
        println!("seed {seed}, build {}: {fault:?}", soak.builds);
        soak.round(fault);
    }
    // Handing over would pass every check above.
    let line = format!("braid {}", COMMANDS[0].0);
    soak.sandbox.sh(&format!("cd 0 && {line} && {line}")).assert_all("cached");
}
