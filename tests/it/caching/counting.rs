//! `braid cache stats` counts sources and links, not jobs.

use serde_json::Value;

use super::{BOTH, CLANG, Project, observed};

const FILES: [(&str, &str); 5] = [
    ("a.h", "#define N 0\n"),
    ("a.c", "#include \"a.h\"\nint main(void) { return N; }\n"),
    ("b.c", "int b;\n"),
    ("time.c", "char *t = __TIME__;\n"),
    ("bad.c", "not C\n"),
];

impl Project {
    pub(super) fn counted(&self, pointer: &str) -> Value {
        let json = self.sh("braid cache stats --json").assert_success().stdout.clone();
        serde_json::from_slice::<Value>(&json).unwrap().pointer(pointer).expect(pointer).clone()
    }

    /// How many sources were served, partly served and compiled.
    fn sources(&self) -> [Value; 3] {
        ["served", "partly_served", "compiled"]
            .map(|it| self.counted(&format!("/sources/{it}/count")))
    }
}

#[test]
fn a_miss_is_never_a_hit() {
    observed(BOTH, &FILES, |project| {
        project.set("BRAID_REWRITE", "always");
        let line = "$CC -O2 a.c b.c -o app";
        project.build(line);
        assert_eq!(project.sources(), [0, 0, 2]);
        assert_eq!(project.counted("/sources/compiled/reasons/first build"), 2);
        assert_eq!(project.counted("/links/linked/count"), 1);
        assert_eq!(project.counted("/seconds_saved"), 0.0);
        project.build(line);
        assert_eq!(project.sources(), [2, 0, 2]);
        assert_eq!(project.counted("/links/served/count"), 1);
        assert!(project.counted("/seconds_saved").as_f64().unwrap() > 0.0);
        project.write("a.h", "#define N 0\n#define UNUSED\n");
        project.build(line);
        assert_eq!(project.sources(), [3, 1, 2]);

        let text = project.sh("braid cache stats --zero").assert_success().output();
        assert!(text.contains("sources            6\n  served           3\n"), "{text}");
        assert_eq!(project.sources(), [0, 0, 0]);
        project.build(line).run.assert_all("cached");
    });
}

#[test]
fn what_is_not_cached_is_counted_with_its_reason() {
    observed(BOTH, &FILES, |project| {
        project.run("braid $CC -c time.c; braid $CC -c bad.c; braid $CC --version; braid --dry-run $CC -c b.c");
        let clock = "/sources/not_cacheable/reasons/uses __TIME__, __DATE__ or __TIMESTAMP__";
        for pointer in [clock, "/sources/failed/count", "/handed_over/reasons/query"] {
            assert_eq!(project.counted(pointer), 1, "{pointer}");
        }
        assert_eq!(project.sources(), [0, 0, 0]);
    });
}

#[test]
fn a_ninja_build_is_counted_without_its_shell_commands() {
    observed(CLANG, &FILES, |project| {
        let rules = "rule r\n command = $c\nbuild b.o: r b.c\n c = clang-19 -c b.c -o b.o\n\
            build stamp: r\n c = touch stamp\nbuild v: r\n c = clang-19 --version\n";
        project.write("build.ninja", rules);
        project.run("braid ninja && rm b.o && braid ninja b.o");
        assert_eq!(project.sources(), [1, 0, 1]);
        assert_eq!(project.counted("/handed_over/count"), 1);
        assert_eq!(project.counted("/links/linked/count"), 0);
    });
}
