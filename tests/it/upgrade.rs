//! What the release at commit 758926a stored still serves, but for its clang compiles: those may
//! have come from a precompiled header, and so be wrong.

use std::fs;

use crate::remote::servers::Server;
use crate::support::{CLANGS, Run, Sandbox, tool};

const GCC_COMPILES: [&str; 2] =
    ["gcc-12 -g -Wall -MD -c main.c", "g++-12 -g -Wall -MD -c twice.cc"];
const LINKS: [&str; 3] = [
    "gcc-12 main.o twice.o -o by-gcc",
    "clang-19 main.o twice.o -o by-clang",
    "clang-19 -fuse-ld=lld main.o twice.o -o by-lld",
];

fn project() -> Sandbox {
    let main = "#include <stdio.h>\n#include \"a.h\"\nint twice(int);
        int main(void) { int spare; return twice(N); }\n";
    let twice =
        "#include <cstdlib>\n#include \"a.h\"\ntemplate <class T> T add(T a) { return a + a; }
        extern \"C\" int twice(int n) { return add(n) + N; }\n";
    Sandbox::new(&[("a.h", "#define N 0\n"), ("main.c", main), ("twice.cc", twice)])
}

fn released(line: &str) -> String {
    format!("'{}' {line}", tool("braid-758926a/braid").display())
}

/// Has the release build a line, and leaves only what it stored.
#[track_caller]
fn fill(sandbox: &Sandbox, line: &str) -> Run {
    let run = sandbox.trial(&released(line));
    run.assert_success().assert_own();
    run
}

fn forget_local_store(sandbox: &Sandbox) {
    fs::remove_dir_all(sandbox.beside("cache")).unwrap();
}

/// The number that follows `label` in what a line prints.
#[track_caller]
fn figure(sandbox: &Sandbox, line: &str, label: &str) -> usize {
    let text = sandbox.sh(line).assert_success().output();
    let number = text.split_once(label).and_then(|(_, rest)| rest.split_whitespace().next());
    number.and_then(|it| it.parse().ok()).unwrap_or_else(|| panic!("no `{label}` in: {text}"))
}

#[test]
fn its_store_opens_verifies_and_trims() {
    let sandbox = project();
    sandbox.write("large.c", "char large[200000] = {1};\n");
    for line in [GCC_COMPILES[0], "clang-19 -O2 main.c twice.cc large.c -o app"] {
        fill(&sandbox, line);
    }
    for (command, label) in
        [("cache stats", "keys"), ("cache stats", "ran and stored"), ("cache verify", "checked")]
    {
        let theirs = figure(&sandbox, &released(command), label);
        assert!(theirs > 0);
        assert_eq!(figure(&sandbox, &format!("braid {command}"), label), theirs, "{label}");
    }
    assert_eq!(figure(&sandbox, "braid cache verify", "removed"), 0);
    assert_eq!(figure(&sandbox, "braid cache trim", "removed"), 0);
    assert!(figure(&sandbox, "BRAID_CACHE_SIZE=100kB braid cache trim", "removed") > 0);
    let bytes =
        "find ../cache -type f -printf '%s\\n' | awk '{ n += $1 } END { print \"bytes\", n }'";
    assert!(figure(&sandbox, bytes, "bytes") < 200_000);
    assert_eq!(figure(&sandbox, "braid cache verify", "removed"), 0);
    sandbox.same(GCC_COMPILES[0]);
}

#[test]
fn its_journal_is_explained() {
    let sandbox = project();
    fill(&sandbox, "gcc-12 -S main.c twice.cc");
    sandbox.write("main.c", "#include \"a.h\"\nint edited;\n");
    fill(&sandbox, "gcc-12 -S main.c twice.cc");
    let text = sandbox.sh("braid explain").assert_success().output();
    assert!(text.contains("2 jobs: 1 ran, 1 cached.") && text.contains("main.c changed"), "{text}");
    let text = sandbox.sh("braid explain twice.cc").assert_success().output();
    assert!(text.contains("compile twice.cc: cached"), "{text}");
}

#[test]
fn its_gcc_compiles_and_its_links_still_hit() {
    let sandbox = project();
    for line in GCC_COMPILES.iter().chain(&LINKS) {
        fill(&sandbox, line).assert_all("ran");
        sandbox.same(line).assert_all("cached");
    }
}

#[test]
fn its_gcc_compiles_and_its_links_still_come_from_a_server() {
    let (server, mut sandbox) = (Server::casd(), project());
    sandbox.set("BRAID_REMOTE", server.url());
    for line in GCC_COMPILES.iter().chain(&LINKS) {
        fill(&sandbox, line).assert_all("ran");
        forget_local_store(&sandbox);
        // gcc's assembler, which comes second, is never shared.
        assert_eq!(sandbox.same(line).report.jobs[0].outcome, "remote", "{line}");
    }
}

/// Checks that the release finds its clang compiles again after `between`, and that Braid does not.
fn assert_clang_compiles_miss(sandbox: &mut Sandbox, outcome: &str, between: fn(&Sandbox)) {
    sandbox.set("BRAID_REWRITE", "always");
    let settings = [("-O0 -g", "1"), ("-O2 -MD", "1"), ("-O1", "0")];
    for (clang, (flags, observe)) in CLANGS.iter().flat_map(|cc| settings.map(|it| (cc, it))) {
        sandbox.set("BRAID_OBSERVE", observe);
        let line = format!("{clang} {flags} -c main.c twice.cc");
        fill(sandbox, &line);
        between(sandbox);
        fill(sandbox, &line).assert_all(outcome);
        between(sandbox);
        sandbox.same(&line).assert_all("ran");
    }
}

#[test]
fn its_clang_compiles_never_hit() {
    assert_clang_compiles_miss(&mut project(), "cached", |_| {});
}

#[test]
fn its_clang_compiles_never_come_from_a_server() {
    let (server, mut sandbox) = (Server::casd(), project());
    sandbox.set("BRAID_REMOTE", server.url());
    assert_clang_compiles_miss(&mut sandbox, "remote", forget_local_store);
}

#[test]
fn its_clang_compiles_never_come_from_another_checkout() {
    let (line, first) = ("clang-19 -c main.c", project());
    fill(&first, line);
    let [mut second, mut third] = [project(), project()];
    second.set("BRAID_CACHE_DIR", first.beside("cache"));
    third.set("BRAID_CACHE_DIR", first.beside("cache"));
    fill(&second, line).assert_all("cached");
    third.same(line).assert_all("ran");
}
