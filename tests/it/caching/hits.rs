//! What must be a hit, and what a hit leaves on disk.

use std::fs;
use std::os::unix::fs::MetadataExt;

use super::Hits::{Always, IfObserved};
use super::{BOTH, Build, CLANG, in_both_modes, observed};
use crate::support::{COMPILERS, apple_flags, cxx};

const FILES: [(&str, &str); 3] = [
    ("a.c", "#include <stdio.h>\n#include \"a.h\"\nint main(void) { return VALUE; }\n"),
    ("a.h", "#define VALUE 1\n"),
    ("b.c", "static int unused;\nint b(void) { return 2; }\n"),
];

/// The action and triple of every job that ran.
fn ran(build: &Build) -> Vec<(&str, &str)> {
    let jobs = build.run.report.jobs.iter().filter(|job| job.outcome == "ran");
    jobs.map(|job| (job.action.as_str(), job.triple.split('-').next().unwrap())).collect()
}

#[test]
fn every_compiler_has_its_compiles_and_links_cached() {
    let source = "#include <cstdlib>\nint main() { return std::abs(0); }\n";
    in_both_modes(&COMPILERS, &[FILES[0], FILES[1], FILES[2], ("c.cpp", source)], |project| {
        project.prime("$CC -Wall -MD -c a.c b.c", Always);
        project.prime(&format!("{} -O2 c.cpp -o app", cxx(project.cc)), IfObserved);
    });
}

#[test]
fn jobs_without_an_object_are_cached() {
    in_both_modes(BOTH, &FILES, |project| {
        for flags in ["-E", "-M", "-S", "-Wall -fsyntax-only"] {
            project.prime(&format!("$CC {flags} b.c"), Always);
        }
    });
}

#[test]
fn an_object_compiled_alone_is_reused_in_a_larger_command() {
    in_both_modes(BOTH, &FILES, |project| {
        project.build("$CC -Wall -c a.c -o first.o");
        project.build("$CC -Wall -c b.c");
        project.build("$CC -Wall -c a.c b.c").run.assert_all("cached");
        assert_eq!(
            ran(&project.build("$CC -Wall a.c b.c -o app")),
            [("link", std::env::consts::ARCH)]
        );
    });
}

#[test]
fn a_hit_needs_no_temporaries() {
    observed(BOTH, &FILES, |project| {
        project.prime("$CC a.c b.c -o app", Always);
        let traced = project.sh("strace -f -e trace=%file braid $CC a.c b.c -o app");
        assert!(!traced.assert_all("cached").errors().contains("temporaries/"));
    });
}

#[test]
fn another_arch_runs_only_its_own_chain_and_the_joins() {
    observed(CLANG, &FILES, |project| {
        let line = |archs| format!("$CC {} -fuse-ld=lld {archs} a.c -o app", apple_flags());
        project.braid(&line("-arch arm64")).assert_success();
        let build = project.tidied(|| project.braid(&line("-arch arm64 -arch x86_64")));
        let compiled = ran(&build).into_iter().filter(|job| !["link", "lipo"].contains(&job.0));
        assert_eq!(compiled.map(|job| job.1).collect::<Vec<_>>(), ["x86_64"]);
        project.run("rm app");
        let hit = project.braid(&line("-arch arm64 -arch x86_64"));
        hit.assert_same(&build.run).assert_all("cached");
    });
}

#[test]
fn contents_decide_and_not_times_or_inodes() {
    in_both_modes(BOTH, &FILES, |project| {
        project.follows("$CC -g -c a.c", Always, |p| p.write("a.h", "#define VALUE 2\n"));
        project.run("rm a.h && cp a.c new && mv new a.c");
        project.write("a.h", FILES[1].1);
        project.build("$CC -g -c a.c").run.assert_all("cached");
    });
}

#[test]
fn colours_matter_only_to_a_job_that_prints() {
    observed(CLANG, &FILES, |project| {
        project.build("$CC -Wall -c a.c b.c");
        let coloured = project.build("$CC -Wall -fcolor-diagnostics -c a.c b.c").run;
        assert_eq!((coloured.count("cached"), coloured.count("ran")), (1, 1));
        project.build("$CC -Wall -c a.c b.c").run.assert_all("cached");
    });
}

#[test]
fn merging_the_streams_matters_only_to_a_job_that_uses_stdout() {
    observed(BOTH, &FILES, |project| {
        project.build("$CC -Wall -c b.c");
        project.build("$CC -Wall -c b.c 2>&1").run.assert_all("cached");
        project.write("c.c", "#warning mind\nint c;\n");
        project.build("$CC -E c.c 2>&1");
        project.build("$CC -E c.c").run.assert_all("ran");
    });
}

#[test]
fn a_failure_is_not_stored() {
    in_both_modes(BOTH, &[("a.c", "int a = ;\n")], |project| {
        for _ in 0..2 {
            assert_eq!(project.build_failure("$CC -S a.c").run.count("failed"), 1);
        }
    });
}

#[test]
fn a_right_output_stays_in_place_with_a_fresh_time() {
    observed(BOTH, &FILES, |project| {
        project.same("$CC -c a.c");
        project.run("touch -d 2020-01-01 a.o");
        let before = fs::metadata(project.path("a.o")).unwrap();
        project.braid("$CC -c a.c").assert_all("cached");
        let after = fs::metadata(project.path("a.o")).unwrap();
        assert_eq!(after.ino(), before.ino());
        assert!(after.mtime() >= fs::metadata(project.path("a.c")).unwrap().mtime());
    });
}

#[test]
fn a_right_output_gets_the_mode_that_a_run_would_give_it() {
    observed(BOTH, &FILES, |project| {
        project.same("$CC -MD -c a.c");
        project.same("$CC a.o -o app");
        for (line, names) in [("$CC -MD -c a.c", "a.o a.d"), ("$CC a.o -o app", "app")] {
            for mode in ["4700", "600", "777"] {
                let after_chmod = |braid| {
                    let build = format!("chmod {mode} {names} && {braid} {line}");
                    project.sh(&format!("umask 022; {build} && stat -c '%n %a' {names}"))
                };
                after_chmod("braid").assert_same(after_chmod("").assert_success()).assert_own();
            }
        }
    });
}

#[test]
fn a_restored_output_respects_the_umask() {
    observed(BOTH, &FILES, |project| {
        project.prime("$CC a.c -o app", Always);
        project.sh("umask 027; braid $CC -c a.c; braid $CC a.c -o app").assert_all("cached");
        let mode = |name| fs::metadata(project.path(name)).unwrap().mode() & 0o777;
        assert_eq!((mode("a.o"), mode("app")), (0o640, 0o750));
    });
}

#[test]
fn a_destination_that_is_a_link_or_a_device_is_left_to_the_tool() {
    in_both_modes(BOTH, &FILES, |project| {
        project.prime("$CC -S a.c -o a.s", Always);
        for link in ["ln -s", "ln"] {
            let outcome = |braid| {
                let build = format!("echo old > real; {link} real a.s; {braid} $CC -S a.c -o a.s");
                project.sh(&format!("{build}; stat -c '%F %h' a.s; cat real a.s; rm real a.s"))
            };
            outcome("braid").assert_same(outcome("").assert_success()).assert_all("ran");
        }
        project.build("$CC -S a.c -o /dev/null");
        project.build_failure("$CC -S a.c -o missing/a.s");
    });
}

#[test]
fn names_need_not_be_utf8() {
    in_both_modes(BOTH, &FILES, |project| {
        project
            .set("ODD", <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(b"\xff \"x"));
        project.run("mkdir \"$ODD\" && mv a.h \"$ODD\"");
        let edit = "echo '#define VALUE 2' > \"$ODD/a.h\"";
        project.follows("$CC -I\"$ODD\" -c a.c", Always, |p| p.run(edit));
    });
}

#[test]
fn a_huge_object_is_stored_once_and_restored() {
    let sandbox = crate::support::Sandbox::new(&[("a.c", "char huge[33 << 20] = {1};\n")]);
    for line in ["clang-19 -c a.c", "clang-19 -Iother -c a.c"] {
        sandbox.same(line).assert_all("ran");
        std::fs::remove_file(sandbox.path("a.o")).unwrap();
        sandbox.same(line).assert_all("cached");
    }
    sandbox.sh("test $(find \"$BRAID_CACHE_DIR\" -name '*.zst' | wc -l) = 1").assert_success();
    // A link's output is stored as it is.
    for outcome in ["ran", "cached"] {
        sandbox.same("clang-19 -shared a.o -o a.so").assert_all(outcome);
        std::fs::remove_file(sandbox.path("a.so")).unwrap();
    }
}

#[test]
fn gccs_plan_holds_with_and_without_the_object_but_not_for_a_link_to_the_source() {
    let sandbox = crate::support::Sandbox::new(&[("a.c", "int a;\n"), ("out/a.o", "old")]);
    let line = "gcc-12 -MD -MT out/a.o -c a.c -o out/a.o";
    sandbox.same(line);
    sandbox.sh("rm out/a.o").assert_success();
    let (run, started) = sandbox.traced_trial(&format!("braid {line}"));
    run.assert_all("cached");
    assert!(started.iter().all(|words| !words.contains("-###")), "{started:?}");
    let run = sandbox.sh(&format!("ln -s ../a.c out/a.o && braid {line}"));
    assert!(run.assert_failure().errors().contains("same as output"));
    assert_eq!(sandbox.read("a.c"), "int a;\n");
}
