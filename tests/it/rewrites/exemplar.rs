//! Compiles that differ only in their files' names share one probe of clang's driver.

use crate::support::Sandbox;

const FILES: [(&str, &str); 4] = [
    ("a.c", "int a;\n"),
    ("lib/b.x.c", "const char *b = __FILE_NAME__;\n"),
    ("lib/c$.c", "int c;\n"),
    ("d.cc", "int d(int n) { return n; }\n"),
];

/// Compares with the compiler, and counts the probes.
#[track_caller]
fn probes(sandbox: &Sandbox, line: &str) -> usize {
    let oracle = sandbox.trial(line);
    let (run, started) = sandbox.traced_trial(&format!("BRAID_WARM=0 braid {line}"));
    run.assert_same(&oracle);
    assert!(!oracle.status.success() || run.report.handed_over.is_none(), "{line}");
    started.iter().filter(|words| words.contains("\"-###\"")).count()
}

#[test]
fn the_second_source_needs_no_probe() {
    for cc in ["clang-14", "clang-19", "clang-22"] {
        let sandbox = Sandbox::new(&FILES);
        for words in ["", "-MMD -MP", "-MD -o N.c.o", "-MD -MT t/N -MFN.dep -oN.o", "-MD -MQ N.o"] {
            let line = |source, name| format!("{cc} -g {} -c {source}", words.replace('N', name));
            assert_ne!(probes(&sandbox, &line("a.c", "one")), 0);
            assert_eq!(probes(&sandbox, &line("lib/b.x.c", "lib/two")), 0, "{words}");
        }
    }
}

#[test]
fn a_name_that_reaches_the_plan_otherwise_has_its_own_probe() {
    let sandbox = Sandbox::new(&FILES);
    for (flags, second) in [
        ("-MD", "'lib/c$.c'"),
        ("-MD", "d.cc"),
        ("-MD", "missing.c"),
        ("-Wp,-MD,a.d", "lib/b.x.c"),
        ("-g -gsplit-dwarf", "lib/b.x.c"),
        ("-g -grecord-command-line", "lib/b.x.c"),
        ("--coverage", "lib/b.x.c"),
        ("-fstack-usage", "lib/b.x.c"),
    ] {
        probes(&sandbox, &format!("clang-19 {flags} -c a.c"));
        assert_ne!(probes(&sandbox, &format!("clang-19 {flags} -c {second}")), 0, "{flags}");
    }
    std::fs::remove_file(sandbox.path("a.c")).unwrap();
    assert_ne!(probes(&sandbox, "clang-19 -MD -c lib/b.x.c"), 0);
}
