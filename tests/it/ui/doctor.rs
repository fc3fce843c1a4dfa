//! `braid doctor`, and the generated man page and completions.

use super::{assert_has, output, project};

#[test]
fn it_finds_the_compilers_with_their_fast_paths_on() {
    let mut sandbox = project();
    sandbox.unset("BRAID_WARM");
    let text = output(&sandbox, "braid doctor");
    for toolchain in ["clang 14 ", "clang 19 ", "clang 22 ", "gcc 12 for aarch64"] {
        let block = text.split("\n\n").find(|block| block.contains(toolchain)).unwrap_or_default();
        assert_has(
            block,
            &["warm compiler     on", "observed inputs   on", "cache             on"],
        );
        let rewrites =
            if toolchain.starts_with("clang") { "on" } else { "off: it is for clang only" };
        assert_has(block, &[&format!("early cutoff      {rewrites}")]);
    }
    assert!(!sandbox.beside("cache").exists(), "its trials use a cache of their own");
}

#[test]
fn it_says_why_something_is_off() {
    let sandbox = project();
    let text = output(&sandbox, "BRAID_WARM=0 BRAID_OBSERVE=0 braid --no-cache doctor clang-19");
    assert_has(&text, &["`warm` is off", "`observe` is off", "`cache` is off"]);
    assert_has(&text, &["early cutoff      off: it needs the cache and observed inputs"]);
    let text = output(&sandbox, "BRAID_CACHE_DIR=a.c/cache braid doctor clang-19");
    assert_has(&text, &["a.c/cache, which cannot be written"]);

    sandbox.script("my-cc", "exec clang-19 \"$@\"");
    assert_has(&output(&sandbox, "braid doctor ./my-cc"), &["a wrapper", "cache             on"]);
    sandbox.script("my-cc", "exec ccache clang-19 \"$@\"");
    let run = sandbox.sh("braid doctor ./my-cc no-cc");
    assert_has(&run.output(), &["handed over: wrapper", "no-cc: not found"]);
    assert_eq!(run.status.code(), Some(2));
}

#[test]
fn man_shows_the_page() {
    let run = project().sh("braid man | man --warnings --local-file -");
    assert_eq!(run.assert_success().errors(), "");
    assert_has(&run.output(), &["--dot-actions", "--keep-going", "make CC='braid cc'"]);
}

#[test]
fn bash_completes_commands_and_options() {
    let sandbox = project();
    let complete =
        r#"COMP_WORDS=(braid "$1"); COMP_CWORD=1; _braid braid "$1" braid; echo "${COMPREPLY[@]}""#;
    sandbox
        .write("complete", format!("{}\n{complete}\n", output(&sandbox, "braid completions bash")));
    assert_eq!(output(&sandbox, "bash complete exp; bash complete --dry"), "explain\n--dry-run\n");
}

#[test]
fn it_says_whether_saved_openings_work() {
    let mut sandbox = project();
    sandbox.unset("BRAID_WARM");
    for line in ["braid doctor clang-19", "BRAID_SHARE_HEADERS=1 braid doctor gcc-12"] {
        assert_has(&output(&sandbox, line), &["saved openings    on"]);
    }
    let text = output(&sandbox, "braid doctor gcc-12");
    assert_has(&text, &["saved openings    off: gcc saves openings only with --share-headers"]);
    let text = output(&sandbox, "BRAID_OBSERVE=0 braid doctor clang-19");
    assert_has(&text, &["saved openings    off: it needs the cache and observed inputs"]);
}

#[test]
fn it_names_the_flags_of_a_build_folder_that_stand_in_the_way() {
    let mut sandbox = project();
    sandbox.unset("BRAID_WARM");
    let lists = "cmake_minimum_required(VERSION 3.21)\nproject(p C)\nadd_executable(app a.c b.c)
        set_source_files_properties(b.c PROPERTIES COMPILE_OPTIONS --coverage)\n";
    sandbox.write("CMakeLists.txt", lists);
    let cure =
        format!("add -ffile-prefix-map={}=.", sandbox.path("a.c").parent().unwrap().display());
    for (folder, generator) in [("n", "-GNinja"), ("m", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")] {
        output(&sandbox, &format!("CC=clang-19 CFLAGS='-O2 -g' cmake -B {folder} {generator}"));
        let before = sandbox.sh("true").files;
        let run = sandbox.sh(&format!("braid doctor {folder}"));
        let findings = [
            ": 2 compiles\n  cache             on\n",
            &format!("off for a.c: -g records its folder: {cure}\n"),
            "off for b.c: --coverage may put a path into the result\n",
            "early cutoff      on for 1\n                    off for b.c: --coverage is not known",
            "saved openings    on for 1\n                    off for b.c: --coverage is not known",
        ];
        assert_has(&run.assert_success().output(), &findings);
        assert!(run.files == before && !sandbox.beside("cache").exists());
    }
    assert_has(&sandbox.sh("braid doctor .").assert_failure().errors(), &["has no build.ninja"]);
}
