//! `braid explain` and the journal behind it.

use super::{assert_has, output, project};

#[test]
fn it_says_why_jobs_ran_and_what_was_not_stored() {
    let sandbox = project();
    sandbox.write("clock.c", "const char *now = __TIME__;\n");
    sandbox.braid("clang-19 a.c b.c clock.c").assert_all("ran");
    sandbox.write("a.h", "#define A 22\n");
    sandbox.braid("clang-19 a.c b.c clock.c").assert_own();
    // None of these is a build.
    output(&sandbox, "braid clang-19 --version && braid --dry-run clang-19 -c b.c");

    let text = output(&sandbox, "braid explain");
    assert_has(&text, &["4 jobs: 3 ran, 1 cached.", "  a.h changed: compile a.c\n"]);
    assert_has(&text, &["not stored\n  uses __TIME__", "\nSlowest\n", "\nWhat held it back\n"]);
    for file in ["a.c", "./a.h", "$PWD/a.c"] {
        let text = output(&sandbox, &format!("braid explain {file}"));
        assert_has(&text, &["compile a.c: ran in ", ": a.h changed\nlink a.out: ran in "]);
        assert_eq!(text.lines().count(), 2, "{text}");
    }
    assert_has(&output(&sandbox, "braid explain b.c"), &["compile b.c: cached\n"]);
    assert_has(&sandbox.sh("braid explain c.c").errors(), &["no job of the last build names c.c"]);
}

#[test]
fn the_later_steps_of_a_chain_go_by_its_source() {
    let sandbox = project();
    sandbox.braid("gcc-12 a.c b.c").assert_all("ran");
    assert_has(&output(&sandbox, "braid explain a.c"), &["compile a.c: ran", "assemble a.c: ran"]);
}

#[test]
fn one_run_of_make_or_ninja_is_one_build() {
    let sandbox = project();
    sandbox.write("Makefile", "all:\n\tbraid clang-19 -c a.c; true\n\t$(MAKE) -C sub\n");
    sandbox.write("sub/Makefile", "all:\n\tbraid clang-19 -c ../b.c\n");
    let edges = "build x.o: cc a.c\nbuild y.o: cc b.c\n";
    sandbox.write(
        "build.ninja",
        format!("rule cc\n  command = braid clang-19 -c $in -o $out\n{edges}"),
    );
    output(&sandbox, "make && make");
    assert_has(&output(&sandbox, "braid explain"), &["2 jobs of 2 commands from make: 2 cached."]);
    assert_has(&output(&sandbox, "cd sub && braid explain"), &["1 job of 1 command from make"]);
    output(&sandbox, "ninja");
    assert_has(&output(&sandbox, "braid explain"), &["2 jobs of 2 commands from ninja"]);
}

#[test]
fn a_hand_over_is_named_without_its_options() {
    let sandbox = project();
    sandbox.script("my-cc", "exec clang-19 \"$@\"");
    output(&sandbox, "braid ./my-cc -DTOKEN=hunter2 -c a.c");
    assert_has(&output(&sandbox, "braid explain"), &["to the compiler\n  wrapper: ./my-cc a.c\n"]);
    assert_has(&output(&sandbox, "braid explain a.c"), &["handed over: wrapper"]);
    assert_eq!(sandbox.sh("grep -r hunter2 ../cache").status.code(), Some(1));
}

#[test]
fn the_journal_comes_and_goes_with_the_cache() {
    let sandbox = project();
    let nothing_is_noted = || {
        let run = sandbox.sh("braid explain");
        assert_eq!(run.status.code(), Some(2));
        assert_has(&run.errors(), &["no build is noted"]);
    };
    sandbox.braid("--no-cache clang-19 -c a.c").assert_all("ran");
    nothing_is_noted();
    sandbox.braid("clang-19 -c a.c").assert_all("ran");
    assert!(!output(&sandbox, "braid cache stats").contains("journal          0 B"));
    output(&sandbox, "cd ../cache/braid-journal-* && touch mine.journal && braid cache clear");
    assert_eq!(output(&sandbox, "ls ../cache/braid-journal-*"), "mine.journal\n");
    nothing_is_noted();
}
