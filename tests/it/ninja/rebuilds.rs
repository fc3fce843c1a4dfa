//! What is out of date, and why.

use super::*;

#[test]
fn each_reason_to_rebuild_is_explained_as_ninja_does() {
    let edges = "build obj: cc src\nbuild app: cat obj\n";
    let twins = Twins::new(edges, &[("src", "header"), ("header", "")]);
    let changes = [
        (":", "deps for 'obj' are missing"),
        ("edit header", "output obj older than most recent input header"),
        ("edit obj", "stored deps info out of date"),
        ("rm app", "output app doesn't exist"),
        ("edit obj; ninja obj; edit app", "recorded mtime of app older"),
        (
            "echo 'build app: cat obj obj' > new; sed -i '$d' build.ninja; cat new >> build.ninja",
            "command line changed",
        ),
        ("rm .ninja_log", "command line not found in log"),
        ("rm header", "header is dirty"),
    ];
    for (change, reason) in changes {
        let printed = twins.same(&format!("{change}; ninja -d explain"));
        assert!(printed.contains(reason), "{change}: {printed}");
    }
}

#[test]
fn restat_spares_what_follows_and_the_total_shrinks() {
    let edges = "build a: sync in\nbuild b: cat a\nbuild alias: phony b\nbuild c: cat b | alias\nbuild d: cat c in\n";
    let twins = Twins::new(edges, &[("in", "1")]);
    twins.runs(4, "ninja");
    assert!(twins.same("edit in; ninja").contains("[2/2] "));
    twins.runs(0, "ninja");
    twins.runs(4, "edit in 2; ninja");
}

#[test]
fn an_input_saved_while_its_command_runs_is_noticed() {
    let edges = "build out: run in\n  run = cp in out; until [ in -nt out ]; do touch in; done; touch out\n";
    let twins = Twins::new(edges, &[("in", "")]);
    twins.runs(2, "ninja && ninja");
}

#[test]
fn validations_run_but_hold_nothing_up() {
    let edges = "build a: cat in |@ check\nbuild check: cat a |@ deeper\nbuild deeper: cat\nbuild b: cat a\n";
    let twins = Twins::new(edges, &[("in", "")]);
    twins.runs(4, "ninja b");
    twins.runs(1, "rm check; ninja b");
}

#[test]
fn dyndep_adds_inputs_outputs_and_restat() {
    let edges = "\
build dd: cat dd.in
build user: run || dd
  run = cat module > user
  dyndep = dd
build maker: run src || dd
  run = cmp -s src module || cp src module; touch maker
  dyndep = dd
build extra: cat
";
    let dyndep = "ninja_dyndep_version = 1\nbuild user: dyndep | module extra\nbuild maker | module: dyndep\n  restat = 1\n";
    let twins = Twins::new(edges, &[("dd.in", dyndep), ("src", "1")]);
    twins.runs(4, "ninja user");
    twins.runs(0, "ninja user");
    twins.runs(1, "edit src; ninja user");
    twins.runs(3, "edit src 2; edit dd.in; ninja user");
    twins.same("ninja -t query user module && ninja -t graph && ninja -v -t clean");
}

#[test]
fn a_validation_that_a_dyndep_file_leads_to_is_run() {
    let edges = "build dd: cat dd.in\nbuild a: cat || dd\n  dyndep = dd\nbuild b: cat |@ check\nbuild check: cat\n";
    let dyndep = "ninja_dyndep_version = 1\nbuild a: dyndep | b\n";
    let sandbox = Twins::new(edges, &[("dd.in", dyndep)]).ours;
    sh(&sandbox, "ninja a && test -e check").assert_success();
}

#[test]
fn response_files_and_depfiles_are_kept_only_when_asked_or_after_failure() {
    let edges = "\
rule link
  command = cat $out.rsp > $out; $then
  rspfile = $out.rsp
  rspfile_content = $in_newline $more
build deep/er/app: link obj src
build bad: link src
  then = exit 3
build obj: cc src
";
    let twins = Twins::new(edges, &[("src", "src")]);
    twins.runs(2, "ninja deep/er/app");
    twins.runs(1, "echo 'more = 1' >> build.ninja; ninja deep/er/app");
    twins.runs(2, "edit src; ninja -d keeprsp -d keepdepfile deep/er/app && test -e obj.d");
    assert!(twins.ends(3, "ninja bad").contains("FAILED: [code=3] bad"));
}

#[test]
fn depfiles_are_split_as_ninja_splits_them() {
    let edges =
        "build out: run\n  run = cp text out.d; touch out\n  depfile = out.d\n  deps = $deps\n";
    let twins = Twins::new(&format!("deps = gcc\n{edges}"), &[]);
    let mut random = fastrand::Rng::with_seed(1);
    let pieces = [
        "a", "b", "/", "..", " ", " ", "\\", "\\", "\n", "\r\n", ":", "#", "$", "\t", "*", "é",
        "out: ",
    ];
    let mut texts =
        vec!["out: a\\ b c\\#d $$e C:\\x \\\n f\n\nf:\n".to_owned(), "no colon".to_owned()];
    texts.extend((0..60).map(|_| {
        (0..16).fold("out: ".to_owned(), |text, _| text + random.choice(pieces).unwrap())
    }));
    for text in texts {
        twins.write("text", text);
        twins.compare("rm -f out; ninja; ninja -t deps", |text| text);
    }
    twins.write("build.ninja", format!("{RULES}{edges}"));
    for (text, status) in
        [("other: text", 0), ("out other: text", 1), (": text", 1), ("./out: text", 0)]
    {
        twins.write("text", text);
        twins.ends(status, "rm -f out.d; ninja && ninja -d explain");
    }
}

#[test]
fn msvc_notes_become_dependencies() {
    let edges = "build out: run\n  run = cat notes; touch out\n  deps = msvc\n";
    let notes = "a.cpp\r\nNote: including file:   ./b.h\r\nwarning\r\nNote: including file: C:/Program Files/c.h\r\n";
    let twins = Twins::new(edges, &[("notes", notes), ("b.h", "")]);
    assert!(twins.same("ninja && ninja -t deps").contains("warning\nout: #deps 1"));
    twins.runs(1, "ninja && edit b.h && ninja");
}

#[test]
fn the_manifest_is_made_first_and_read_again() {
    let regenerate = "build build.ninja: run next\n  run = cp next build.ninja\n  generator = 1\n";
    let twins = Twins::new(&format!("{regenerate}build old: cat\n"), &[]);
    twins.write("next", format!("{RULES}{regenerate}build new: cat\n"));
    twins.runs(1, "edit next; ninja -n");
    twins.runs(2, "ninja new");
    twins.runs(0, "ninja");
    twins.write(
        "build.ninja",
        format!("{RULES}build build.ninja: run none\n  run = false\nbuild none: phony\n"),
    );
    assert!(twins.ends(1, "ninja").contains("rebuilding 'build.ninja': subcommand failed"));
    twins.ends(1, "sed -i s/false/true/ build.ninja; ninja --quiet");
}

#[test]
fn failures_stop_the_build_as_k_says() {
    let edges = "build a: run\n  run = echo oh; exit 2\nbuild b: run\n  run = printf no; exit 2\nbuild c: cat\nbuild d: cat a\n";
    let twins = Twins::new(edges, &[]);
    assert!(twins.ends(2, "ninja -j1").ends_with("build stopped: subcommand failed.\n"));
    assert!(twins.ends(2, "ninja -j1 -k2").ends_with("subcommands failed.\n"));
    assert!(twins.ends(2, "ninja -j1 -k0").contains("cannot make progress"));
}
