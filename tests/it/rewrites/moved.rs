//! `--share-headers`: the result is that of the same command with `-include` of some system headers.

use super::eager;
use crate::support::{Run, Sandbox};

const COMPILERS: [&str; 4] = ["clang++-14", "clang++-19", "clang++-22", "g++-12"];
const SOURCES: [&str; 3] = ["a", "b", "c"];

/// Sources that each open with a header of their own, which includes a library's and a standard one.
fn project(before: &str) -> Sandbox {
    let library = "#pragma once\n#ifndef RING_SIZE\n#define RING_SIZE 3\n#endif\ntypedef char Ring[RING_SIZE];\n";
    let sandbox = eager(&[("vendor/ring/ring.h", library), ("common.h", "int common();\n")]);
    for name in SOURCES {
        let header =
            format!("#include \"common.h\"\n#include <cstdio>\n{before}\n#include <ring/ring.h>\n");
        sandbox.write(&format!("{name}.h"), header);
        let source = format!(
            "#include \"{name}.h\"\nint {name}() {{ return std::puts(\"\") + sizeof(Ring); }}\n"
        );
        sandbox.write(&format!("{name}.cc"), source);
    }
    sandbox
}

/// Builds with the option, and checks each object against the compiler's with `-include` of `moved`.
#[track_caller]
fn assert_moves(sandbox: &Sandbox, command: &str, moved: &str) -> Run {
    let includes: String = moved.split(' ').map(|name| format!(" -include {name}")).collect();
    let oracle = sandbox.oracle(&format!("{command}{includes} -c *.cc"));
    let run = sandbox.braid(&format!("--share-headers {command} -c *.cc"));
    run.assert_same(&oracle).assert_own();
    let reasons = run.report.jobs.iter().filter_map(|job| job.reason.as_ref());
    let naming = reasons.filter(|it| it.ends_with(&format!("moved first: {moved}")));
    assert_eq!(naming.count(), 3, "{:#?}", run.report);
    run
}

#[test]
fn standard_and_library_headers_go_first_and_outlive_the_projects_own() {
    for compiler in COMPILERS {
        for flags in ["-g -Wall -MD", "-O2"] {
            let (sandbox, command) = (project(""), format!("{compiler} {flags} -isystem vendor"));
            assert_eq!(assert_moves(&sandbox, &command, "cstdio ring/ring.h").resumed(), 2);
            sandbox.write("common.h", "int common(), another();\n");
            assert_eq!(assert_moves(&sandbox, &command, "cstdio ring/ring.h").resumed(), 3);
        }
    }
}

#[test]
fn a_header_stays_behind_what_can_change_its_meaning() {
    for before in ["#define RING_SIZE 9", "#pragma pack(1)"] {
        assert_moves(&project(before), "clang++-19 -w -g -isystem vendor", "cstdio");
    }
    let sandbox = project("namespace wrapped {\n#include <ring/ring.h>\n}\nusing wrapped::Ring;");
    sandbox.sh("sed -i '$d' a.h b.h c.h").assert_success();
    assert_moves(&sandbox, "clang++-19 -g -isystem vendor", "cstdio");
}

#[test]
fn a_source_that_fails_with_headers_moved_is_compiled_as_it_stands() {
    let sandbox = project("");
    sandbox.write("common.h", "#ifdef RING_SIZE\n#error too early\n#endif\n");
    let oracle = sandbox.oracle("clang++-19 -isystem vendor -c *.cc");
    sandbox
        .braid("--share-headers clang++-19 -isystem vendor -c *.cc")
        .assert_same(&oracle)
        .assert_own();
}

#[test]
fn its_results_are_never_served_without_the_option() {
    let (sandbox, line) = (project(""), "clang++-19 -isystem vendor -MD -c *.cc");
    let oracle = sandbox.oracle(line);
    let moved = sandbox.braid(&format!("--share-headers {line}"));
    assert_ne!(moved.file("a.d"), oracle.file("a.d"));
    sandbox.same_as(&oracle).assert_all("ran");
}
