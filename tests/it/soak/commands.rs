//! Single commands, some of them at once on one cache.

use std::collections::HashMap;
use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};

use fastrand::Rng;
use rustix::process::Signal;

use super::{check_temporaries, end, extent, flip_bits, interrupt, pause, with_little_room};
use crate::support::Sandbox;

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

    fn outputs(&self, folder: usize, case: Case) -> Vec<Vec<u8>> {
        let read = |name| fs::read(self.sandbox.path(&format!("{folder}/{name}"))).unwrap();
        COMMANDS[case.command].1.iter().map(read).collect()
    }

    /// Checks that a build succeeded, spoke of nothing but a full disk, gave the compiler's files and kept the sources.
    fn check(&mut self, folder: usize, case: Case, build: Child) {
        let (status, errors) = end(build);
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
                let before = with_little_room("$BRAID_CACHE_DIR", self.rng.u32(1..12) * 4);
                let build = self.start(0, case, &before);
                self.check(0, case, build);
            }
            Fault::FlippedBits => {
                let build = self.start(0, case, "exec");
                self.check(0, case, build);
                flip_bits(&mut self.rng, &self.sandbox.beside("cache"));
                self.sandbox.command("rm -f 0/*.o 0/app").status().unwrap();
            }
            Fault::Edits => {
                let build = self.start(0, case, "exec");
                for _ in 0..6 {
                    pause(&mut self.rng, 30);
                    let texts = self.rng.u8(..16);
                    self.write(0, texts);
                }
                self.write(0, case.texts);
                end(build);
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
        check_temporaries(&self.sandbox, matches!(fault, Fault::Kill));
    }

    fn signal(&mut self, case: Case, signal: Signal) {
        let build = self.start(0, case, "exec");
        interrupt(&mut self.rng, build, signal, 0);
    }

    fn crowd(&mut self) {
        let start = |folder| {
            let case = self.prepare(folder);
            (folder, case, self.start(folder, case, "BRAID_CACHE_SIZE=100kB exec"))
        };
        let builds: Vec<_> = (1..FOLDERS).chain([FOLDERS + 1]).map(start).collect();
        for task in ["trim", "verify", "clear", "trim"] {
            pause(&mut self.rng, 100);
            self.sandbox
                .command(&format!("BRAID_CACHE_SIZE=30kB braid cache {task}"))
                .output()
                .unwrap();
        }
        builds.into_iter().for_each(|(folder, case, build)| self.check(folder, case, build));
    }
}

#[test]
fn builds_survive_random_faults() {
    use Fault::*;
    let (builds, seed) = extent();
    let rng = Rng::with_seed(seed);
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
