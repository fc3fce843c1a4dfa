//! ninja and `braid-ninja` take turns on one folder, with saved openings and inert edits in play.

use std::collections::HashMap;
use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};

use fastrand::Rng;
use rustix::process::Signal;

use super::{check_temporaries, end, extent, flip_bits, interrupt, pause, with_little_room};
use crate::support::{Report, Sandbox};

const BRAID: &str = "braid-ninja";
const FILES: [&str; 6] = ["shared.h", "a.c", "b.c", "c.c", "main.c", "build.ninja"];
const OUTPUTS: [&str; 6] = ["a.o", "b.o", "c.o", "main.o", "lib.a", "app"];

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill,
    Interrupt,
    FullCache,
    FullTemporaries,
    FlippedImages,
    FlippedLogs,
    Edits,
}

/// `texts` has a bit for each file, and a last one for the words of a comment.
fn text(file: usize, texts: u8) -> String {
    let digit = texts >> file & 1;
    match FILES[file] {
        "shared.h" => {
            format!("// Says {}.\n#include <stdio.h>\nenum n {{ N = {digit} }};\n", texts >> 6)
        }
        "main.c" => {
            format!("int a(), b(), c();\nint main(void) {{ return a() + b() + c() + {digit}; }}\n")
        }
        "build.ninja" => format!(
            "cc = clang-19 -O1\nflags = -g -fdebug-compilation-dir=. -DAPP_VERSION={digit}\n\
             rule cc\n  command = $cc $flags -MD -MF $out.d -c $in -o $out\n  depfile = $out.d\n  deps = gcc\n\
             rule ar\n  command = rm -f $out && ar qc $out $in\n\
             rule link\n  command = gcc-12 $in -o $out\n\
             build a.o: cc a.c\nbuild b.o: cc b.c\nbuild c.o: cc c.c\n\
             build main.o: cc main.c\n  cc = gcc-12\n  flags =\n\
             build lib.a: ar a.o b.o c.o\nbuild app: link main.o lib.a\n"
        ),
        name => format!(
            "#include \"shared.h\"\nint {}(void) {{ return N * 2 + {digit}; }}\n",
            &name[..1]
        ),
    }
}

struct Soak {
    sandbox: Sandbox,
    rng: Rng,
    texts: u8,
    expected: HashMap<u8, Vec<Vec<u8>>>,
    builds: usize,
    resumed: usize,
    outlived: usize,
}

impl Soak {
    fn write(&self, folder: &str, texts: u8) {
        for (file, name) in FILES.iter().enumerate() {
            let (name, text) = (format!("{folder}/{name}"), text(file, texts));
            if fs::read_to_string(self.sandbox.path(&name)).ok().as_ref() != Some(&text) {
                self.sandbox.write(&name, text);
            }
        }
    }

    /// Changes one of the bits below `bits`.
    fn edit(&mut self, bits: u8) {
        self.texts ^= 1 << self.rng.u8(..bits);
        self.write("work", self.texts);
    }

    fn start(&mut self, before: &str, program: &str) -> Child {
        self.builds += 1;
        let line = format!("cd work && {before} env --default-signal {program} -j3 --quiet");
        let mut command = self.sandbox.command(&line);
        command.env("BRAID_REPORT", self.sandbox.beside("report"));
        command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    fn outputs(&self, folder: &str) -> [Vec<u8>; 6] {
        OUTPUTS.map(|name| fs::read(self.sandbox.path(&format!("{folder}/{name}"))).unwrap())
    }

    /// Checks that a build has succeeded, left what ninja makes from scratch, and kept the sources.
    fn check(&mut self, build: Child) {
        let (status, printed) = end(build);
        assert!(status.success(), "{status}\n{printed}");
        if !self.expected.contains_key(&self.texts) {
            self.write("fresh", self.texts);
            let line = "cd fresh && rm -f *.o && ninja";
            assert!(self.sandbox.command(line).output().unwrap().status.success());
            self.expected.insert(self.texts, self.outputs("fresh").into());
        }
        let mut pairs = self.outputs("work").into_iter().zip(&self.expected[&self.texts]);
        let wrong = pairs.position(|(ours, theirs)| ours != *theirs).map(|at| OUTPUTS[at]);
        assert_eq!(wrong, None, "texts {:07b}\n{printed}", self.texts);
        for (file, name) in FILES.iter().enumerate() {
            assert_eq!(self.sandbox.read(&format!("work/{name}")), text(file, self.texts));
        }
        let report =
            fs::read(self.sandbox.beside("report")).ok().filter(|json| json.ends_with(b"\n"));
        for job in report.iter().flat_map(|json| Report::read(json).jobs) {
            self.resumed += usize::from(job.resumed);
            self.outlived += usize::from(job.reason.is_some_and(|it| it.starts_with("inert")));
        }
    }

    fn round(&mut self, fault: Fault) {
        // ninja goes by modification times, so the clock has to have moved on.
        std::thread::sleep(std::time::Duration::from_millis(12));
        (0..self.rng.u8(1..4)).for_each(|_| self.edit(7));
        if self.rng.u8(..4) == 0 {
            self.sandbox.command("braid cache clear").output().unwrap();
        }
        let full = |this: &mut Self, folder| {
            let most = if this.rng.bool() { 64 } else { 24 << 10 };
            let before = with_little_room(folder, this.rng.u32(4..most));
            this.start(&before, BRAID)
        };
        match fault {
            Fault::Kill | Fault::Interrupt => {
                let signal = if matches!(fault, Fault::Kill) { Signal::KILL } else { Signal::INT };
                let build = self.start("exec", BRAID);
                interrupt(&mut self.rng, build, signal, 130);
            }
            Fault::FullCache => {
                let build = full(self, "$BRAID_CACHE_DIR");
                self.check(build);
            }
            // gcc itself may fail for want of room.
            Fault::FullTemporaries => _ = end(full(self, "$TMPDIR")),
            Fault::FlippedImages => {
                let build = self.start("exec", BRAID);
                self.check(build);
                flip_bits(&mut self.rng, &self.sandbox.beside("cache"));
                self.sandbox.command("rm work/*.o").status().unwrap();
            }
            Fault::FlippedLogs => {
                let build = self.start("exec", BRAID);
                self.check(build);
                let logs = ["work/.ninja_log", "work/.ninja_deps"].map(|it| self.sandbox.path(it));
                logs.iter().for_each(|log| flip_bits(&mut self.rng, log));
                let build = self.start("exec", BRAID);
                self.check(build);
                // The logs have no checksums, so a header that was lost from one stays lost.
                logs.iter().for_each(|log| fs::remove_file(log).unwrap());
            }
            Fault::Edits => {
                let build = self.start("exec", BRAID);
                for _ in 0..4 {
                    pause(&mut self.rng, 40);
                    self.edit(5);
                }
                end(build);
            }
        }
        // Whatever happened, either program mends it, and the other then has nothing to do.
        let [first, second] = if self.rng.bool() { [BRAID, "ninja"] } else { ["ninja", BRAID] };
        let build = self.start("exec", first);
        self.check(build);
        let after = self.sandbox.command(&format!("{second} -C work -n")).output().unwrap();
        assert!(after.stdout.ends_with(b"no work to do.\n"), "{second} after {first}: {after:?}");
        check_temporaries(&self.sandbox, matches!(fault, Fault::Kill));
    }
}

#[test]
fn one_folder_survives_random_faults() {
    use Fault::*;
    let ((builds, seed), mut sandbox) = (extent(), Sandbox::new(&[]));
    sandbox.set("BRAID_REWRITE", "always");
    sandbox.set("BRAID_WARM", "1");
    let (rng, expected) = (Rng::with_seed(seed), HashMap::new());
    let mut soak = Soak { sandbox, rng, texts: 0, expected, builds: 0, resumed: 0, outlived: 0 };
    let faults = [FlippedImages, Kill, Interrupt, FullCache, FullTemporaries, FlippedLogs, Edits];
    for fault in faults.into_iter().cycle() {
        if soak.builds >= builds {
            break;
        }
        println!("seed {seed}, build {}: {fault:?}", soak.builds);
        soak.round(fault);
    }
    println!("{} compiles were resumed, and {} outlived an edit", soak.resumed, soak.outlived);
    assert!(soak.resumed > 0, "plain compiles would pass every check above");
}
