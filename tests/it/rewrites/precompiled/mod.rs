//! gcc's images of openings: each trap gives the plain compile's bytes, from the image or by refusing it.

mod code;
mod depfiles;
mod messages;

use super::eager;
use crate::support::{Run, Sandbox, cxx};

const GCCS: [&str; 2] = ["gcc-12", "gcc-16"];
const OPENING: &str = "#include \"opening.h\"\n";
/// Changes nothing, but keeps `--share-headers` from moving any header.
const UNMOVED: &str = "#pragma pack()\n";

fn sharing(files: &[(&str, &str)]) -> Sandbox {
    let mut sandbox = eager(files);
    sandbox.set("BRAID_SHARE_HEADERS", "1");
    sandbox
}

/// How an opening comes to have an image.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    /// Its source has been edited.
    Edited,
    /// Other sources have it too.
    Shared,
}

/// A source that opens with one header.
#[derive(Clone, Copy)]
struct Case<'a> {
    compilers: &'a [&'a str],
    /// The extensions that the source is tried with.
    languages: &'a [&'a str],
    ways: &'a [Way],
    flags: &'a str,
    header: &'a str,
    rest: &'a str,
    files: &'a [(&'a str, &'a str)],
    fails: bool,
}

const BOTH: Case = Case {
    compilers: &GCCS,
    languages: &["c", "cc"],
    ways: &[Way::Edited, Way::Shared],
    flags: "",
    header: "extern int declared;",
    rest: "int defined;",
    files: &[],
    fails: false,
};
const C: Case = Case { languages: &["c"], ..BOTH };
const CXX: Case = Case { languages: &["cc"], ..BOTH };

impl Case<'_> {
    /// Gets the opening saved, and then compares a compile of the source with the bare compiler's.
    fn run(&self, compiler: &str, language: &str, way: Way) -> Run {
        let sandbox = sharing(self.files);
        let compiler = if language == "c" { compiler.into() } else { cxx(compiler) };
        let line =
            |name| format!("{compiler} -g -Wall -Wextra -MD {} -c {name}.{language}", self.flags);
        sandbox.write("opening.h", format!("{UNMOVED}{}\n", self.header));
        let (names, comment) = match way {
            Way::Edited => (["main", "main"], "/* A source. */\n\n"),
            Way::Shared => (["one", "two"], ""),
        };
        for (at, name) in names.into_iter().enumerate() {
            let source = format!("{comment}{OPENING}int earlier{at};\n");
            sandbox.write(&format!("{name}.{language}"), source);
            sandbox.braid(&line(name)).assert_success().assert_own();
        }
        let source = format!("/* A source. */\n\n{OPENING}{}\n", self.rest);
        sandbox.write(&format!("main.{language}"), source);
        if self.fails { sandbox.same_failure(&line("main")) } else { sandbox.same(&line("main")) }
    }

    #[track_caller]
    fn assert(&self, refusal: Option<&str>) {
        for compiler in self.compilers {
            for language in self.languages {
                for way in self.ways {
                    let run = self.run(compiler, language, *way);
                    let job = run.report.jobs.iter().find(|job| job.action == "compile").unwrap();
                    let is_expected = match refusal {
                        Some(why) => job.not_resumed.as_ref().is_some_and(|it| it.contains(why)),
                        None => job.resumed,
                    };
                    let (command, rest) = (&run.command, self.rest);
                    assert!(is_expected, "{way:?} `{command}` of `{rest}`: {:?}", run.report.jobs);
                }
            }
        }
    }

    #[track_caller]
    fn assert_resumed(&self) {
        self.assert(None);
    }

    #[track_caller]
    fn assert_refused(&self, why: &str) {
        Case { ways: &self.ways[..1], ..*self }.assert(Some(why));
    }
}

#[test]
fn by_default_gcc_saves_nothing() {
    let sandbox = eager(&[("opening.h", "extern int declared;\n")]);
    for rest in ["int a;", "int b;", "int c;"] {
        sandbox.write("a.c", format!("{OPENING}{rest}\n"));
        let report = sandbox.same("gcc-12 -c a.c").report;
        assert!(report.saves.is_empty(), "{report:?}");
        assert!(report.jobs[0].not_resumed.as_ref().unwrap().contains("--share-headers"));
    }
}

#[test]
fn what_gcc_keeps_outside_its_image_is_refused() {
    let edited = Case { flags: "-O2 -std=gnu17", ..C };
    let header = "register long counter __asm__(\"r15\");";
    Case { header, rest: "void count(void) { counter++; }", ..edited }.assert_refused("`register`");
    let header = "__attribute__((optimize(\"O0\"))) void delay(void);";
    Case { header, rest: "const char *name(void) { return \"a\"; }", ..edited }
        .assert_refused("`optimize`");
    Case { compilers: &["gcc-16"], flags: "-O2", ..C }.assert_refused("C23");

    let sandbox = sharing(&[("opening.h", "")]);
    for rest in ["int a;", "int b;", "int line = __LINE__;"] {
        sandbox.write("a.c", format!("#line 40 \"parser.y\"\n{OPENING}{rest}\n"));
        assert_eq!(sandbox.same("gcc-12 -c a.c").resumed(), 0);
    }
}
