//! Odd folders, modes and limits, in which the compiler works and so Braid has to.

use crate::support::{BRAID, Run, Sandbox, without_privileges};

const BOTH: [&str; 2] = ["clang-19", "gcc-12"];

/// Two sources that are split, each into more bitcode than a few pages hold.
fn project() -> Sandbox {
    let source: String =
        (0..100).map(|n| format!("int f{n}(int x) {{ return x * {n}; }}\n")).collect();
    let mut sandbox = Sandbox::new(&[("a.c", &source), ("b.c", &format!("int b;\n{source}"))]);
    sandbox.set("BRAID_REWRITE", "always");
    sandbox
}

/// Compares Braid with the bare compiler, twice. `line` is given what to call the compiler by.
#[track_caller]
fn compare(sandbox: &Sandbox, cc: &str, line: impl Fn(&str) -> String) -> Run {
    let (oracle, line) = (sandbox.oracle(&line(cc)), line(&format!("braid {cc}")));
    let first = sandbox.trial(&line);
    first.assert_same(&oracle);
    sandbox.trial(&line).assert_same(&oracle);
    first
}

#[test]
fn clang_needs_no_room_for_temporaries() {
    let mounts = r#"--size 8192 --tmpfs "$TMPDIR""#;
    for start in ["", r#"cat /dev/zero > "$TMPDIR/filler" 2> /dev/null;"#] {
        let line =
            |cc: &str| without_privileges(mounts, &format!("{start} {cc} -O2 -g -c a.c b.c"));
        compare(&project(), "clang-19", line).assert_own();
    }
}

#[test]
fn the_folder_for_temporaries_is_missing_or_read_only() {
    for cc in BOTH {
        for (mounts, start) in [("", "TMPDIR=/nowhere"), (r#"--ro-bind "$TMPDIR" "$TMPDIR""#, "")] {
            compare(&project(), cc, |cc| {
                without_privileges(mounts, &format!("{start} {cc} -O2 -c a.c"))
            });
        }
    }
}

#[test]
fn temporaries_go_as_soon_as_they_are_used() {
    let sandbox = Sandbox::new(&[]);
    (0..24).for_each(|n| sandbox.write(&format!("{n}.c"), format!("int v{n};\n")));
    let count = r#"find "$TMPDIR" -name '*.s' 2> /dev/null | wc -l >> ../counts"#;
    sandbox.script("tools/as", &format!("{count}\nexec /usr/bin/as \"$@\""));
    sandbox.braid("-j2 gcc-12 -Btools/ -c *.c").assert_success().assert_all("ran");
    let counts = sandbox.read("../counts");
    let counts: Vec<usize> = counts.lines().map(|it| it.parse().unwrap()).collect();
    assert!(counts.len() == 24 && counts.iter().all(|it| (1..=8).contains(it)), "{counts:?}");
}

#[test]
fn the_umask_takes_rights_from_the_owner() {
    for umask in ["177", "277", "477", "777"] {
        let line = |cc: &str| {
            let build = format!("(umask {umask}; {cc} -O2 -c a.c b.c) && stat -c %a a.o b.o");
            let readable = "chmod -f 644 a.o b.o ../report.json; exit $status";
            without_privileges("", &format!("{build}; status=$?; {readable}"))
        };
        compare(&project(), "clang-19", line).assert_own();
    }
}

#[test]
fn the_current_folder_is_gone() {
    for cc in BOTH {
        let enter = r#"top=$PWD; mkdir gone && cd gone && rmdir "$top/gone""#;
        compare(&project(), cc, |cc| format!(r#"{enter} && {cc} -c "$top/a.c" -o "$top/a.o""#));
    }
}

#[test]
fn the_home_folder_is_unreadable_or_missing() {
    for cc in BOTH {
        for start in ["HOME=$HOME/locked", "HOME=$HOME/locked/missing", "HOME=/dev/null"] {
            let mut sandbox = project();
            sandbox.unset("BRAID_CACHE_DIR");
            sandbox.sh("mkdir -m 0 ~/locked").assert_success();
            let line = |cc: &str| without_privileges("", &format!("{start} {cc} -O2 -c a.c"));
            compare(&sandbox, cc, line).assert_own();
        }
    }
}

#[test]
fn few_processes_or_none_may_be_started() {
    let sandbox = project();
    // The limit does not bind root, and another user may not be able to reach the binary.
    let is_root = rustix::process::getuid().is_root();
    let user = if is_root { "setpriv --reuid=65534 --regid=65534 --clear-groups" } else { "" };
    let prepare = format!("mkdir ../bin && cp '{BRAID}' ../bin && chmod -R a+rwX ..");
    sandbox.sh(&prepare).assert_success();
    // clang starts a process for each source, unless there is only one.
    for (limit, sources) in [(1, "a.c"), (2, "a.c b.c"), (4, "a.c b.c"), (6, "a.c b.c")] {
        // In a namespace of its own, the user's other processes do not count.
        let limited = format!("{user} unshare --map-current-user prlimit --nproc={limit}");
        let start = format!("rm -rf ../cache; PATH=../bin:$PATH {limited}");
        compare(&sandbox, "clang-19", |cc| format!("{start} {cc} -O2 -c {sources}"));
    }
}

#[test]
fn the_cache_may_hold_files_past_the_size_limit() {
    let sandbox = Sandbox::new(&[("a.c", "int a;"), ("b.s", ".incbin \"noise\"")]);
    let fill =
        "for _ in $(seq 40); do head -c 20000 /dev/urandom > noise; braid gcc-12 -c b.s; done";
    sandbox.sh(fill).assert_success();
    compare(&sandbox, "gcc-12", |cc| format!("ulimit -f 8; {cc} -c a.c"));
}
