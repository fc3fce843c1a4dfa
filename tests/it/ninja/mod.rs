//! `braid-ninja`, with real ninja as the oracle.

mod compilers;
mod generators;
mod language;
mod logs;
mod overlap;
mod processes;
mod random;
mod rebuilds;
mod reported;
mod tools;

use std::sync::LazyLock;

use regex::Regex;

use crate::support::{Run, Sandbox, tool};

const OURS: &str = env!("CARGO_BIN_EXE_braid-ninja");

/// Rules that every manifest of these tests may use.
const RULES: &str = "\
rule cat
  command = cat /dev/null $in > $out
rule run
  command = $run
rule sync
  command = cmp -s $in $out || cp $in $out
  restat = 1
rule cc
  command = cat $in > $out && echo $out: $$(cat $in) > $out.d
  depfile = $out.d
  deps = gcc
";

/// `tick` waits for the file system's clock to move on, so that an `edit` is newer than any build.
const FUNCTIONS: &str = r#"
ninja() { "$NINJA" "$@"; }
tick() { touch ../then; until touch ../now && [ ../now -nt ../then ]; do :; done; }
edit() { tick; if [ $# = 1 ]; then touch "$1"; else echo "$2" > "$1"; fi; tick; }
"#;

fn real() -> String {
    tool("bin/ninja").display().to_string()
}

/// A project in which `ninja` and `$NINJA` are `program`.
fn project(program: &str, files: &[(&str, &str)]) -> Sandbox {
    let mut sandbox = Sandbox::new(files);
    sandbox.set("NINJA", program);
    sandbox
}

fn sh(sandbox: &Sandbox, line: &str) -> Run {
    let mut run = sandbox.sh(&format!("{FUNCTIONS}{line}"));
    run.command = line.into();
    run
}

/// The same project twice: one for ninja, and one for Braid.
struct Twins {
    theirs: Sandbox,
    ours: Sandbox,
}

/// Hides what must differ between two folders: their names, times and addresses.
fn comparable(sandbox: &Sandbox, text: &[u8]) -> String {
    static VARYING: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\d{19}|0x[0-9a-f]+").unwrap());
    let folder = sandbox.beside("project").display().to_string();
    let text = text.escape_ascii().to_string().replace("\\n", "\n").replace(&folder, "FOLDER");
    VARYING.replace_all(&text, "N").into_owned()
}

impl Twins {
    fn new(edges: &str, files: &[(&str, &str)]) -> Self {
        Self::bare(&format!("{RULES}{edges}"), files)
    }

    /// Without [`RULES`].
    fn bare(manifest: &str, files: &[(&str, &str)]) -> Self {
        let files = [&[("build.ninja", manifest)], files].concat();
        Self { theirs: project(&real(), &files), ours: project(OURS, &files) }
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        self.theirs.write(name, &contents);
        self.ours.write(name, &contents);
    }

    /// Runs a line in both, checks that status, files and the streams as `view` sees them are the
    /// same, and returns our run.
    #[track_caller]
    fn compare(&self, line: &str, view: fn(String) -> String) -> Run {
        let describe = |sandbox| {
            let run = sh(sandbox, line);
            let files = run.files.iter().map(|(path, file)| (path.display().to_string(), &file.1));
            let files = files.filter(|(path, _)| !path.contains(".ninja_"));
            let files = files.map(|(path, text)| (path, comparable(sandbox, text)));
            let streams = [&run.stdout, &run.stderr].map(|text| view(comparable(sandbox, text)));
            ((streams, run.status.code()), files.collect::<Vec<_>>(), run)
        };
        let (theirs, ours) = (describe(&self.theirs), describe(&self.ours));
        let manifest =
            || std::fs::read_to_string(self.ours.path("build.ninja")).unwrap_or_default();
        assert_eq!(ours.0, theirs.0, "`{line}`, ours first, on\n{}", manifest());
        assert_eq!(ours.1, theirs.1, "files after `{line}`, ours first, on\n{}", manifest());
        ours.2
    }

    /// Checks that a line does the same in both, and that this is to end with `status`.
    #[track_caller]
    fn ends(&self, status: i32, line: &str) -> String {
        let run = self.compare(line, |text| text);
        let printed = run.output() + &run.errors();
        assert_eq!(run.status.code(), Some(status), "`{line}`: {printed}");
        printed
    }

    #[track_caller]
    fn same(&self, line: &str) -> String {
        self.ends(0, line)
    }

    /// Checks that a line runs the same `count` commands in both, in any order.
    #[track_caller]
    fn runs(&self, count: usize, line: &str) {
        let run = self.compare(&format!("export NINJA_STATUS='[] '; {line}"), sorted);
        run.assert_success();
        assert_eq!(run.output().matches("[] ").count(), count, "`{line}`: {}", run.output());
    }
}

fn sorted(text: String) -> String {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines.join("\n")
}
