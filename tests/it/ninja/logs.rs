//! `.ninja_log` and `.ninja_deps`, shared with real ninjas.

use super::*;

const NOTHING: &str = "ninja: no work to do.\n";

/// Commands of every length up to 120 bytes, since a hash takes its input in blocks.
fn sandbox(opening: &str) -> Sandbox {
    let edges = (0..120).map(|n| format!("build e{n}: run\n  run = >e{n} #{}\n", "x".repeat(n)));
    let manifest = format!(
        "{opening}{RULES}build a.o: cc a.c\nbuild b.o: cc b.c\n{}",
        String::from_iter(edges)
    );
    let files =
        [("build.ninja", &*manifest), ("a.c", "a.h"), ("b.c", "b.h"), ("a.h", ""), ("b.h", "")];
    project(OURS, &files)
}

#[track_caller]
fn output(sandbox: &Sandbox, line: &str) -> String {
    let run = sh(sandbox, line);
    assert_eq!(run.assert_success().errors(), "", "{line}");
    run.output()
}

#[test]
fn either_program_carries_on_from_the_other_in_each_version_of_the_log() {
    let old = tool("ninja-1.11/bin/ninja").display().to_string();
    // No 1.12 is packaged for pip. Its log has the hashes of 1.11, under the next number.
    let renumber = |from, to| format!("sed -i 1s/{from}/{to}/ logs/.ninja_log 2>/dev/null");
    let next = format!("{}; {old}; {}", renumber(6, 5), renumber(5, 6));
    for (theirs, version) in [(old, 5), (next, 6), (real(), 7)] {
        let sandbox = sandbox("builddir = logs\n");
        output(&sandbox, &theirs);
        assert_eq!(output(&sandbox, "ninja"), NOTHING);
        assert_eq!(output(&sandbox, "edit a.h; rm e*; ninja").lines().count(), 121);
        assert_eq!(output(&sandbox, &theirs), NOTHING);
        assert_eq!(output(&sandbox, &format!("ninja -t recompact; {theirs}")), NOTHING);
        assert_eq!(output(&sandbox, &format!("edit a.h; {theirs}")).lines().count(), 1);
        assert!(sandbox.read("logs/.ninja_log").starts_with(&format!("# ninja log v{version}\n")));
    }
}

#[test]
fn lines_are_in_finishing_order_and_a_bloated_log_is_compacted() {
    let sandbox = sandbox("");
    output(&sandbox, "ninja -j4");
    let log = sandbox.read(".ninja_log");
    let ends =
        log.lines().skip(1).map(|line| line.split('\t').nth(1).unwrap().parse::<u32>().unwrap());
    assert!(ends.is_sorted(), "{log}");
    sandbox.write(".ninja_log", log.repeat(4) + "1\t2\t3\tgone\tff\n1\t2\t3\ta.c\tff\n");
    assert_eq!(output(&sandbox, &format!("ninja; {}", real())), NOTHING.repeat(2));
    assert_eq!(sandbox.read(".ninja_log").lines().count(), log.lines().count() + 1);
}

#[test]
fn a_log_cut_anywhere_loses_only_its_last_records() {
    let sandbox = sandbox("");
    output(&sandbox, "ninja a.o && ninja b.o && cp .ninja_deps deps && cp .ninja_log log");
    for (log, copy) in [(".ninja_deps", "deps"), (".ninja_log", "log")] {
        for cut in 1..18 {
            let run = sh(&sandbox, &format!("head -c -{cut} {copy} > {log}; ninja a.o b.o"));
            assert!(run.assert_success().output().starts_with("[1/1] cat b.c"), "{}", run.output());
            assert_eq!(
                output(&sandbox, &format!("{} a.o b.o", real())),
                NOTHING,
                "{log} less {cut}"
            );
        }
    }
}

#[test]
fn unreadable_logs_are_started_over() {
    let twins = Twins::new("build a.o: cc a.c\n", &[("a.c", "a.c")]);
    for damage in [
        "echo '# ninja log v4' > .ninja_log",
        "echo '# ninja log v8' > .ninja_log",
        "echo other text, and more > .ninja_deps",
    ] {
        assert!(twins.same(&format!("{damage}; ninja && ninja")).contains("starting over"));
    }
}

#[test]
fn a_command_may_rewrite_the_logs_in_the_middle_of_a_build() {
    let sandbox = sandbox("");
    let middle = format!("{0} -t restat && {0} b.o && {0} -t recompact && touch middle", real());
    let more = format!("build middle: run a.o\n  run = {middle}\nbuild last.o: cc b.c || middle\n");
    sandbox.write("build.ninja", sandbox.read("build.ninja") + &more);
    output(&sandbox, "ninja last.o");
    assert_eq!(output(&sandbox, &format!("{} last.o b.o", real())), NOTHING);
}

#[test]
fn recompacting_forgets_a_target_that_the_manifest_has_dropped() {
    let twins = Twins::new("build kept: cat\nbuild a.o: cc a.c\n", &[("a.c", "a.h"), ("a.h", "")]);
    twins.same("ninja -j1 && sed -i '$d' build.ninja && ninja a.o && ninja -t recompact");
    assert!(twins.ends(1, "ninja a.o").contains("unknown target"));
}

#[test]
fn a_path_with_a_damaged_padding_is_cut_off() {
    let manifest = format!("{RULES}build out: cc input\n");
    let sandbox = project(OURS, &[("build.ninja", &manifest), ("input", "a"), ("a", "")]);
    sh(&sandbox, "ninja").assert_success();
    let mut log = std::fs::read(sandbox.path(".ninja_deps")).unwrap();
    let at = bstr::ByteSlice::find(&log[..], b"a\0\0\0").unwrap();
    log[at + 3] = 1;
    sandbox.write(".ninja_deps", log);
    assert!(sh(&sandbox, "ninja").assert_success().output().contains("[1/1]"));
}
