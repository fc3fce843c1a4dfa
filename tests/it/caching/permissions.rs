//! Caches that are read-only, shared by a group, or of no use.

use super::Hits::Always;
use super::{BOTH, CLANG, Project, observed};

const FILES: [(&str, &str); 3] = [
    ("a.cc", "#include <map>\n#include <string>\nint a;\n"),
    ("b.c", "int b;\n"),
    ("conftest.c", "int c;\n"),
];

/// Compiles `a.cc` after each of some edits, which is what makes an image.
const EDITS: &str = "for n in 1 2 3; do echo \"int v$n;\" >> a.cc; braid $CC -c a.cc || exit; done";

fn listing(project: &Project) -> String {
    project.sh("find ../cache -printf '%p %s %T@ %C@\\n'").assert_success().output()
}

#[test]
fn an_unusable_cache_is_reported_once_and_fails_nothing() {
    observed(BOTH, &FILES, |project| {
        project.run("echo > ../file");
        for dir in ["../file", "../file/below"] {
            project.set("BRAID_CACHE_DIR", dir);
            project.build("$CC -c conftest.c").run.assert_all("ran");
            let all = project.sh("for n in 1 2 3 4; do braid $CC -c b.c -o ../$n.o & done; wait");
            assert_eq!(all.errors().lines().count(), 1, "{}", all.errors());
            assert!(all.errors().contains("cannot be written: not a directory"));
            project.build("$CC -c b.c").run.assert_all("ran");
            for command in ["cache stats", "doctor $CC"] {
                let text = project.sh(&format!("braid {command}")).assert_success().output();
                assert!(text.contains("which cannot be written: not a directory"), "{text}");
            }
        }
    });
}

#[test]
fn a_read_only_cache_serves_and_is_left_as_it_was() {
    observed(BOTH, &FILES, |project| {
        project.prime("$CC -c b.c", Always);
        let before = listing(project);
        project.set("BRAID_CACHE_READ_ONLY", "1");
        project.run("touch b.c");
        project.build("$CC -c b.c").run.assert_all("cached");
        project.build("$CC -Wa,--noexecstack -c b.c");
        project.build("$CC -O2 -c conftest.c").run.assert_all("ran");
        assert_eq!(project.sh(EDITS).assert_success().errors(), "");
        for command in ["clear", "trim", "verify", "stats --zero"] {
            let run = project.sh(&format!("braid cache {command}"));
            assert!(run.assert_failure().errors().contains("cache_read_only"));
        }
        assert_eq!(listing(project), before);
    });
}

#[test]
fn a_group_shares_results_and_no_images() {
    observed(CLANG, &FILES, |project| {
        project.set("BRAID_CACHE_SHARED", "1");
        project.set("BRAID_WARM", "1");
        let root = if rustix::process::geteuid().is_root() { "" } else { "sudo -E" };
        project.run(&format!(
            "mkdir ../bin && cp \"$(command -v braid)\" ../bin && chmod -R a+rwX .. &&
             {root} install -d -m 2770 -g 4000 ../cache"
        ));
        let by = |user: u32, groups: &str, line: &str| {
            project.write(
                "line",
                format!("umask 77; PATH=$PWD/../bin:$PATH; unset BRAID_REPORT; {line}"),
            );
            project.run("chmod a+r line");
            let ids = format!("--reuid {user} --regid {user} {groups}");
            project.sh(&format!("{root} setpriv {ids} sh line"))
        };
        let member = |user, line: &str| {
            let run = by(user, "--groups 4000", &format!("{line} && rm -f *.o"));
            assert_eq!(run.assert_success().errors(), "");
            run.output()
        };
        member(4001, "braid $CC -c b.c");
        member(4002, "braid $CC -c b.c conftest.c");
        member(4001, "braid $CC -c conftest.c");
        let stats = member(4002, "braid cache stats");
        assert!(stats.contains("  served           2\n  compiled         2\n"), "{stats}");
        member(4002, EDITS);
        assert_ne!(member(4002, "find ../cache/*/images-4002 -name '*.image'"), "");
        assert_eq!(member(4002, "find ../cache/*/images-4002 -perm /077"), "");
        by(4003, "--clear-groups", "ls ../cache").assert_failure();
        project.run(&format!("{root} rm -r ../cache"));
    });
}
