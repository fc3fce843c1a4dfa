//! `braid explain` and the journal behind it.

use super::{assert_has, output, project};
use crate::support::{Sandbox, tool};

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
    sandbox.script("my-cc", "exec ccache clang-19 \"$@\"");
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
    assert!(!output(&sandbox, "braid cache stats").contains("journal            0 B"));
    output(&sandbox, "cd ../cache/braid-journal-* && touch mine.journal && braid cache clear");
    assert_eq!(output(&sandbox, "ls ../cache/braid-journal-*"), "mine.journal\n");
    nothing_is_noted();
}

/// Why the first job of a line ran.
#[track_caller]
fn reason(sandbox: &Sandbox, line: &str) -> String {
    sandbox.sh(line).assert_success().assert_own().report.jobs[0].reason.clone().unwrap_or_default()
}

#[test]
fn flags_are_named_as_they_were_typed() {
    for compiler in ["clang-19", "gcc-12"] {
        let sandbox = project();
        let reason = |flags| reason(&sandbox, &format!("braid {compiler} {flags} -c a.c"));
        assert_eq!(reason("-O0 -DX=1"), "first build");
        assert_eq!(reason("-O0 -DX=1 -g -fPIC"), "-g -fPIC was added");
        assert_eq!(reason("-O2 -DX=1 -g -fPIC"), "-O0 became -O2");
    }
}

#[test]
fn a_job_that_the_release_ran_is_still_known() {
    let sandbox = project();
    let release = tool("braid-758926a/braid");
    output(&sandbox, &format!("'{}' gcc-12 -S a.c b.c", release.display()));
    sandbox.write("a.c", "int edited;\n");
    assert_eq!(reason(&sandbox, "braid gcc-12 -S a.c"), "a.c changed");
    assert_eq!(reason(&sandbox, "braid gcc-12 -S -O2 b.c"), "its flags changed");
}

#[test]
fn a_miss_in_another_checkout_names_a_cure_that_works() {
    let cases = [
        ("-g", "int a;\n", "-g records its folder"),
        ("", "const char *a = __FILE__;\n", "its result may hold a path, as by __FILE__ or assert"),
    ];
    for (compiler, (flags, source, cause)) in
        ["clang-19", "gcc-12"].into_iter().flat_map(|cc| cases.map(|case| (cc, case)))
    {
        let sandbox = Sandbox::new(&[("one/a.c", source), ("two/a.c", source)]);
        let line =
            |folder, cure| format!("cd {folder} && braid {compiler} {flags} {cure} -c $PWD/a.c");
        assert_eq!(reason(&sandbox, &line("one", "")), "first build");
        let cure = format!("add -ffile-prefix-map={}=.", sandbox.path("two").display());
        let expected = format!("it was built in another checkout, but {cause}: {cure}");
        assert_eq!(reason(&sandbox, &line("two", "")), expected);
        output(&sandbox, &line("one", "-ffile-prefix-map=$PWD=."));
        let run = sandbox.sh(&line("two", "-ffile-prefix-map=$PWD=."));
        assert_eq!(run.report.jobs[0].outcome, "cached");
    }
}

#[test]
fn other_ties_to_a_folder_are_named() {
    for (folders, words, cause) in [
        (["one", "two"], "--coverage a.c", "checkout, but --coverage may put a path"),
        (["one", "two"], "-DD=$PWD a.c", "two holds its folder's name"),
        (["x", "y"], "-g ../one/a.c", "build folder, but -g records its folder: add"),
        (["one/x", "one/y"], "-O1 ../a.c", "one share only by name: move them out of it"),
    ] {
        let sandbox = Sandbox::new(&[("one/a.c", "int a;\n"), ("two/a.c", "int a;\n")]);
        output(&sandbox, "mkdir one/x one/y x y");
        let [_, second] =
            folders.map(|it| reason(&sandbox, &format!("cd {it} && braid clang-19 -c {words}")));
        assert_has(&second, &[cause]);
    }
}

#[test]
fn all_of_a_configure_is_one_build_and_its_probes_are_folded() {
    let sandbox = project();
    let checks = "AC_INIT(p, 1)\nAC_PROG_CC\nAC_CHECK_HEADERS(absent.h)\nAC_OUTPUT\n";
    sandbox.write("configure.ac", checks);
    let run = sandbox.sh("autoconf && ./configure CC='braid gcc-12'");
    assert!(run.assert_success().count("ran") > 10 && run.count("failed") > 0);
    let text = output(&sandbox, "braid explain");
    let probes: usize = text.lines().nth(1).unwrap().split(' ').next().unwrap().parse().unwrap();
    assert!(probes > 10 && text.lines().count() == 2, "{text}");
    assert_has(&text, &[" probes of the compiler from configure, in ", " failed."]);
    assert_has(&output(&sandbox, "braid explain conftest.c"), &["compile conftest.c: failed"]);
}

#[test]
fn paths_are_short_and_no_temporary_is_named() {
    let mut sandbox = project();
    sandbox.set("BRAID_REWRITE", "always");
    let build = "mkdir -p out && cd out && braid clang-19 -O2 $OLDPWD/a.c $OLDPWD/b.c -o app";
    output(&sandbox, build);
    sandbox.write("a.h", "#define A 22\n");
    output(&sandbox, build);
    let text = output(&sandbox, "braid explain");
    let reasons = ["  a.h changed: compile a.c\n", "the code of a source changed: link out/app"];
    assert_has(&text, &reasons);
    let chain = output(&sandbox, "cd out && braid explain ../a.c");
    assert_has(&chain, &["compile ../a.c: ran", "../a.h changed", "its source gives other code"]);
    assert!(!text.contains("/project/") && !(text + &chain).contains("bitcode"));

    sandbox.write("a.h", "#define A 22\nint unused(void);\n");
    output(&sandbox, build);
    assert_has(&output(&sandbox, "braid explain"), &["its later steps were cached: a.c\n"]);
}

#[test]
fn saved_openings_are_told_apart_from_jobs() {
    let mut sandbox = project();
    sandbox.unset("BRAID_WARM");
    sandbox.set("BRAID_REWRITE", "always");
    sandbox.write("c.c", "#include \"a.h\"\nint longer_than_the_other(void) { return A; }\n");
    assert_eq!(sandbox.braid("--dot j.dot clang-19 -c a.c c.c").resumed(), 1);
    let text = output(&sandbox, "braid explain");
    assert_has(&text, &["2 jobs: 2 ran.", "  first build: compile a.c, compile c.c\n"]);
    assert_has(&text, &["  saved its opening: a.c\n", "  went on from a saved opening: c.c\n"]);
    let labels = ["save the opening of a.c  (saved, ", "compile c.c  (resumed, ", "2 jobs in "];
    assert_has(&sandbox.read("j.dot"), &labels);

    sandbox.braid("clang-19 -gsplit-dwarf -g -c a.c c.c").assert_all("ran");
    let refusal = "anew because\n  -gsplit-dwarf is not known to be safe: a.c, c.c\n";
    assert_has(&output(&sandbox, "braid explain"), &[refusal]);
}

#[test]
fn one_map_is_advised_for_all_of_a_cmake_project() {
    let sandbox = Sandbox::new(&[]);
    let lists = "cmake_minimum_required(VERSION 3.21)\nproject(p C)\n\
        add_library(l OBJECT src/a.c)\ninclude_directories(include)\n";
    for top in ["one", "two"] {
        sandbox.write(&format!("{top}/CMakeLists.txt"), lists);
        sandbox.write(&format!("{top}/src/a.c"), "#include <a.h>\n");
        sandbox.write(&format!("{top}/include/a.h"), "int a;\n");
    }
    let build = |top: &str, flags: &str| {
        let cmake = "CC=clang-19 cmake -B build -DCMAKE_C_COMPILER_LAUNCHER=braid";
        let line = format!("cd {top} && {cmake} -DCMAKE_C_FLAGS=\"-g {flags}\" && make -C build");
        sandbox.sh(&line).assert_success().count("cached")
    };
    assert_eq!((build("one", ""), build("two", "")), (0, 0));
    let cure =
        format!(": add -ffile-prefix-map={}=.\n    compile src/a.c", sandbox.path("two").display());
    assert_has(&output(&sandbox, "cd two && braid explain"), &[&cure]);
    let map = "-ffile-prefix-map=$PWD=.";
    assert_eq!((build("one", map), build("two", map)), (0, 1));
}
