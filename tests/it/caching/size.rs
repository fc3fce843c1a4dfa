//! The store stays small, and what it leaves out is made again when it is needed.

use super::Hits::IfObserved;
use super::{BOTH, GCC, Project, observed};

const FILES: [(&str, &str); 1] =
    [("a.c", "#include <stdio.h>\nint f(void) { int u; return puts(\"a\"); }\n")];

fn kibibytes(project: &Project, folders: &str) -> usize {
    let line = format!(
        "find {folders} -type f ! -path '*/images-*' ! -name 'inode-cache*' ! -name stats -printf '%k\\n'"
    );
    let sizes = project.sh(&line).assert_success().output();
    sizes.lines().map(|size| size.parse::<usize>().unwrap()).sum()
}

#[test]
fn the_store_is_no_larger_than_ccaches() {
    observed(BOTH, &FILES, |project| {
        project.set("CCACHE_DIR", "../ccache");
        for number in 0..24 {
            project.write("a.c", format!("{}char text{number}[90000] = {{1}};\n", FILES[0].1));
            project.run(&format!("mv a.c {number}.c"));
        }
        project.run("for c in *.c; do for l in braid ccache; do $l $CC -g -O2 -MD -c $c || exit; done; done");
        let (ours, theirs) = (kibibytes(project, "../cache"), kibibytes(project, "../ccache"));
        assert!(ours <= theirs, "{ours} KiB against {theirs}");
    });
}

#[test]
fn a_hit_without_its_assembly_starts_no_process() {
    observed(GCC, &FILES, |project| {
        project.prime("$CC -g -Wall -c a.c", IfObserved);
        let (run, started) = project.traced_trial("braid $CC -g -Wall -c a.c");
        run.assert_all("cached");
        assert!(started[1..].iter().all(|it| it.contains("/braid\"")), "{started:#?}");
    });
}

#[test]
fn assembly_is_made_again_for_an_assembler_that_misses_and_is_then_kept() {
    observed(GCC, &FILES, |project| {
        project.prime("$CC -g -Wall -MD -c a.c", IfObserved);
        for (flag, compiles) in [("--noexecstack", true), ("--execstack", false)] {
            let line = format!("$CC -g -Wall -MD -Wa,{flag} -c a.c");
            let (run, started) = project.traced_trial(&format!("BRAID_WARM=0 braid {line}"));
            run.assert_same(&project.oracle(&line)).assert_own();
            assert_eq!(started.iter().any(|it| it.contains("/cc1\"")), compiles, "{flag}");
        }
        assert_eq!(project.counted("/sources/compiled/count"), 2);
    });
}

#[test]
fn assembly_that_is_asked_for_is_not_taken_for_stored() {
    observed(GCC, &FILES, |project| {
        project.prime("$CC -c a.c", IfObserved);
        project.prime("$CC -S a.c", IfObserved);
    });
}
