//! What ninja keeps from happening at once, or at all, although Braid looks ahead for hits.

use bstr::ByteSlice;

use super::*;

const RULE: &str =
    "rule c\n  command = gcc-12 -MMD -MF $depfile -c $in -o $out\n  deps = gcc\n  depfile = $d\n";
const SOURCES: [(&str, &str); 4] = [
    ("a.c", "#include \"a.h\"\n"),
    ("a.h", "int a;\n"),
    ("b.c", "#include \"b.h\"\n"),
    ("b.h", "int b;\n"),
];
const OBJECTS: &str = "build a.o: c a.c\n  d = a.d\nbuild b.o: c b.c\n  d = b.d\n";

fn twins(edges: &str) -> Twins {
    Twins::new(&format!("{RULE}{edges}"), &SOURCES)
}

#[test]
fn edges_of_a_pool_may_share_a_response_file() {
    let twins = twins(&format!(
        "{OBJECTS}pool one\n  depth = 1\nrule link\n  command = gcc-12 -shared @rsp -o $out\n  \
         rspfile = rsp\n  rspfile_content = $in\n  pool = one\n\
         build a.so: link a.o || b.o\nbuild b.so: link b.o || a.o\n"
    ));
    (0..2).for_each(|_| twins.runs(4, "ninja -t clean >/dev/null; ninja -j4"));
}

#[test]
fn with_one_job_hits_too_take_turns_in_ninjas_order() {
    let twins = twins(
        "build stamp: run\n  run = cp text b.h && touch stamp\nd = shared.d\n\
         build a.o: c a.c\nbuild b.o: c b.c\nbuild libx.a: run a.o\n  run = ar qcD libx.a a.o\n\
         build y.so: run b.o\n  run = gcc-12 -shared b.o -L. -lx -o y.so\n",
    );
    for text in ["int b;", "int b;", "int c;"] {
        twins.write("text", text);
        twins.same("ninja -t clean; ninja -j1 && ninja -t deps");
    }
}

#[test]
fn a_failure_elsewhere_does_not_cost_an_archive() {
    let failing = "  run = sleep 0.3; false\n";
    let edges = format!(
        "build x: run\n{failing}build y: run\n{failing}\
         build lib.a: run a.c\n  run = rm -f lib.a && ar qcD lib.a a.c\n"
    );
    let sandbox = project(OURS, &[("build.ninja", &format!("{RULES}{edges}")), SOURCES[0]]);
    sh(&sandbox, "touch lib.a; ! ninja -j2 && test -e lib.a").assert_success();
}

#[test]
fn a_failure_that_waited_for_a_generator_is_still_reported() {
    let twins = twins(
        "build a.o: c a.c\n  d = a.d\nbuild x: run\n  run = sleep 0.5; false\nbuild gen/b.h: cat x\n",
    );
    twins.write("a.c", "#error b.h\n");
    let run = twins.compare("NINJA_STATUS= ninja -j2", sorted);
    assert!(run.assert_failure().output().contains("#error b.h"));
}

#[test]
fn a_compile_leaves_its_pool_to_the_generator_that_it_waits_for() {
    let edges = "build b.o: c b.c\n  d = b.d\nbuild b.h: run\n  run = echo 'int b;' > b.h\n";
    let sandbox = project(OURS, &[("build.ninja", &format!("{RULES}{RULE}{edges}")), SOURCES[2]]);
    assert!(sh(&sandbox, "ninja -j1").assert_success().errors().contains("generated file 'b.h'"));
}

#[test]
fn a_header_that_is_saved_amid_hits_leaves_no_object_stale_for_good() {
    let edge = |n| format!("build {n}.o: c a.c || {}.o\n  d = {n}.d\n", n - 1);
    let edges: String = (1..40).map(edge).collect();
    let manifest = format!("{RULE}build 0.o: phony a.c\n{edges}");
    let sandbox = project(OURS, &[("build.ninja", &manifest), SOURCES[0]]);
    for _ in 0..3 {
        let line = "edit a.h 'int old_name;'; ninja && ninja -t clean && { ninja & } && \
                    until [ -e 5.o ]; do :; done; echo 'int new_name;' > a.h; wait; ninja";
        sh(&sandbox, line).assert_success();
        // A save in the very tick of a command's start is lost on ninja too.
        let stale = sh(&sandbox, "grep -l old_name *.o").output();
        assert!(stale.lines().count() <= 1, "{stale}");
    }
}

#[test]
fn a_command_may_signal_its_own_process_group() {
    let twins = twins("build a: run\n  run = trap '' TERM; kill 0; touch a\nbuild b: cat a\n");
    twins.same("setsid -w $NINJA");
}

#[test]
fn a_tool_whose_name_only_ends_like_a_compilers_runs_once() {
    let twins = twins("build calls: run\n  run = ./embed-cc -c a.c\n");
    let source = "#include <stdio.h>\nint main() { fputs(\"call\\n\", fopen(\"calls\", \"a\")); }";
    twins.write("tool.c", source);
    twins.same("gcc-12 tool.c -o embed-cc && ninja");
}

#[test]
fn cd_gives_compilers_the_folders_real_name() {
    let twins = twins("");
    let line = r#"printf 'build a.o: run\n  run = cd %s && gcc-12 -g -c a.c\n' "$PWD" >> build.ninja
                  ln -s "$PWD" ../link && cd ../link && ninja && ! grep -q /link a.o && rm a.o"#;
    twins.same(line);
}

#[test]
fn a_response_file_that_is_saved_while_its_compile_waits_is_noticed() {
    let saving = "  run = sleep 0.3; echo -Da=new_name > flags; sleep 0.1\n";
    let edges = format!(
        "build x: run\n{saving}build y: run\n{saving}\
         build a.o: run | flags\n  run = gcc-12 @flags -c a.c\n"
    );
    let manifest = format!("{RULES}{edges}");
    let files = [("build.ninja", &*manifest), ("flags", "-Da=old_name"), SOURCES[0], SOURCES[1]];
    sh(&project(OURS, &files), "ninja -j2 && ninja a.o && grep new_name a.o").assert_success();
}

#[test]
fn a_command_ends_when_all_its_processes_have_closed_its_output() {
    let edges = "build a: run\n  run = (sleep 0.5; echo late; echo data > a) &\nbuild b: cat a\n";
    assert!(twins(edges).same("ninja").contains("late"));
}

/// Under `ninja -j2`, these take both slots until `b.h` is written.
const BYPRODUCT: &str = "\
build stamp: run text
  run = timeout 1 sh -c 'until test -e copy; do sleep 0.01; done'; WRITE; touch stamp
build slow: run text
  run = until test -e stamp; do sleep 0.01; done; touch slow
build late: phony stamp slow
build later: run late
  run = touch later
build latest: run later
  run = touch latest
build last: cat latest
";

#[test]
fn a_hit_that_overtakes_an_undeclared_byproduct_is_made_again_with_what_follows() {
    let after = "build b.so: run b.o a.o\n  run = gcc-12 -shared b.o a.o -o b.so\n\
                 build part: phony b.so\nbuild copy: run part\n  run = cp b.so copy\n\
                 build once: run a.o || b.o\n  run = echo ran >> once\n";
    for (write, rule) in
        [("cp text b.h", RULE), ("cp -p text b.h", &RULE.replace("  deps = gcc\n", ""))]
    {
        let edges = BYPRODUCT.replace("WRITE", write);
        let edges = format!("{rule}{edges}{OBJECTS}{after}");
        let sandbox = project(OURS, &SOURCES);
        sandbox.write("build.ninja", format!("{RULES}{edges}"));
        sandbox.write("text", "int b;\n");
        sh(&sandbox, "tick; ninja -j2; ninja -t clean; edit text 'int new_name;'").assert_success();
        let theirs = sandbox.oracle(&format!("{} -j2", real()));
        let ours = sandbox.trial("$NINJA -j2");
        let said = ours.assert_success().errors();
        assert!(said.contains("'b.o' reads 'b.h', which changed while"), "{said}");
        for name in ["b.o", "copy", "once"] {
            assert!(ours.file(name) == theirs.file(name), "{name} after `{write}`");
        }
        assert!(ours.file("copy").contains_str("new_name"));
    }
}

#[test]
fn a_header_that_is_written_before_or_after_its_reader_by_an_edge_repeats_nothing() {
    let twins = twins(
        "build before: run\n  run = touch before; echo 'int b;' > b.h\n\
         build other: run\n  run = until grep -qs b.o .ninja_log; do sleep 0.01; done; touch other\n\
         build b.o: c b.c || before\n  d = b.d\n\
         build after: run b.o other\n  run = sleep 0.05; echo 'int c;' >> b.h; echo ran >> after\n",
    );
    (0..3).for_each(|_| twins.runs(4, "ninja -t clean >/dev/null; rm -f .ninja_log; ninja -j3"));
}

#[test]
fn a_compile_that_starts_before_an_undeclared_byproduct_exists_waits_for_it() {
    let edges = "build a.o: c a.c\n  d = a.d\nbuild b.o: c b.c || a.o\n  d = b.d\n\
                 build stamp: run\n  run = sleep 1; echo 'int b;' > b.h; touch stamp\n";
    let sandbox = project(OURS, &SOURCES[..3]);
    sandbox.write("build.ninja", format!("{RULES}{RULE}{edges}"));
    let theirs = sandbox.oracle(&format!("{0} stamp && {0}", real()));
    let ours = sandbox.trial("$NINJA a.o && $NINJA -j2");
    assert!(ours.assert_success().errors().contains("'b.o' needs a file that another command"));
    assert_eq!(ours.file("b.o"), theirs.file("b.o"));
    sandbox.write("b.c", "#include \"none.h\"\n");
    assert_eq!(sh(&sandbox, "ninja -j2").assert_failure().output().matches("FAILED").count(), 1);
}
