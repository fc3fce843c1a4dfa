//! Hits that take more than an unchanged command and unchanged files.

use super::Hits::IfObserved;
use super::{BOTH, CLANG, GCC, Project, observed};

const FILES: [(&str, &str); 2] =
    [("inc/a.h", "#define N 0\n"), ("a.c", "#include \"a.h\"\nint main(void) { return N; }\n")];

#[track_caller]
fn assert_starts_nothing(project: &Project, line: &str) {
    let (run, started) = project.traced_trial(&format!("braid {line}"));
    run.assert_all("cached");
    assert!(started[1..].iter().all(|it| it.contains("/braid\"")), "{started:#?}");
}

#[test]
fn gccs_assembler_in_another_checkout() {
    for flags in ["-Iinc", "-I$PWD/inc", "-g -ffile-prefix-map=$PWD=. -I$PWD/inc"] {
        let [first, mut second] = [(); 2].map(|()| Project::new(GCC[0], true, &FILES));
        second.set("BRAID_CACHE_DIR", first.beside("cache"));
        let line = format!("$CC {flags} -MD -c a.c");
        first.build(&line);
        second.build(&line).run.assert_all("cached");
    }
}

#[test]
fn an_assembler_that_reads_or_names_its_checkout_runs_in_each() {
    let sources = [
        r#"__asm__(".data; .incbin \"data\"");"#,
        r#"__asm__(".text\n.file 1 \"x.s\"\n.loc 1 1\nnop");"#,
    ];
    for (source, flags) in sources.iter().flat_map(|it| [(it, "-Iinc"), (it, "-I$PWD/inc")]) {
        let files = |data| [("a.c", *source), ("inc/data", data)];
        let [first, mut second] = ["1", "2"].map(|data| Project::new(GCC[0], true, &files(data)));
        second.set("BRAID_CACHE_DIR", first.beside("cache"));
        let line = format!("$CC {flags} -c a.c");
        second.build(&line).assert_unlike(&first.build(&line));
        first.run(&format!("braid cache clear && braid {line}"));
        assert_eq!(second.build(&line).run.report.jobs[1].outcome, "ran");
    }
}

#[test]
fn a_new_fakeroot() {
    observed(BOTH, &FILES, |project| {
        let (line, oracle) =
            ("fakeroot braid $CC -Iinc a.c", project.oracle("fakeroot $CC -Iinc a.c"));
        project.trial(line).assert_same(&oracle).assert_all("ran");
        project.trial(line).assert_same(&oracle).assert_all("cached");
    });
}

#[test]
fn the_question_of_an_options_arity() {
    observed(CLANG, &FILES, |project| {
        let line = "$CC -iframework inc -Iinc -c a.c";
        project.prime(line, IfObserved);
        assert_starts_nothing(project, line);
    });
}

#[test]
fn a_link_by_a_clang_whose_configuration_has_options_for_links_only() {
    observed(&["clang-22"], &FILES, |project| {
        project.write("own.cfg", "-Iinc\n$-Wl,-rpath,/opt/lib\n$-Wl,-rpath-link,/opt/lib\n");
        project.prime("$CC --config=./own.cfg a.c", IfObserved);
        project.run("$CC -Iinc -c a.c");
        project.prime("$CC --config=./own.cfg a.o", IfObserved);
    });
}
