//! Compilers that are scripts or other wrappers, and the real compilers that they start.

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Run, Sandbox, wait_until};

const FILES: [(&str, &str); 4] = [
    ("a.h", "#define VALUE 0\n"),
    ("a.c", "#include \"a.h\"\nint value(void) { return VALUE; }\n"),
    ("main.c", "int value(void);\nint main(void) { int unused; return value(); }\n"),
    ("bad.c", "int broken = ;\n"),
];

/// A program that starts `REAL` in the way that `START` spells.
const STARTER: &str = r#"
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
extern char **environ;
int main(int n, char **v) {
    pid_t child;
    int status;
    v[0] = REAL;
    START;
    return wait(&status) < 0 || WEXITSTATUS(status);
}
"#;

fn project() -> Sandbox {
    Sandbox::new(&FILES)
}

/// The outcomes of the real compilers' jobs.
fn outcomes(run: &Run) -> Vec<&str> {
    let jobs = run.report.jobs.iter().filter(|job| job.action != "command");
    jobs.map(|job| &*job.outcome).collect()
}

#[track_caller]
fn assert_served(run: &Run) {
    let all = outcomes(run.assert_own());
    assert!(!all.is_empty() && all.iter().all(|it| *it == "cached"), "{}: {all:?}", run.command);
}

/// Checks that `line` gives the same with `braid` in place of `@`, first by running the real
/// compiler's jobs and then from the cache.
#[track_caller]
fn follows(sandbox: &Sandbox, line: &str) {
    let (oracle, line) =
        (sandbox.oracle(&line.replacen('@', "", 1)), line.replacen('@', "braid ", 1));
    let first = sandbox.trial(&line);
    assert!(outcomes(first.assert_same(&oracle)).contains(&"ran"), "{line}: {:?}", first.report);
    assert_served(sandbox.trial(&line).assert_same(&oracle));
}

#[track_caller]
fn hands_over(sandbox: &Sandbox, line: &str, reason: &str) {
    let oracle = sandbox.oracle(&line.replacen('@', "", 1));
    let run = sandbox.trial(&line.replacen('@', "braid ", 1));
    assert_eq!(run.assert_same(&oracle).report.handed_over.as_deref(), Some(reason), "{line}");
}

#[test]
fn debians_mpicc_and_c99() {
    let sandbox = project();
    sandbox.write("rank.c", "#include <mpi.h>\nint main(void) { return MPI_Init(0, 0); }\n");
    for line in [
        "@c99 -Wall -g a.c main.c -o app",
        "@mpicc -O2 rank.c -o app",
        "@mpicc -cc=clang-19 -c rank.c",
    ] {
        follows(&sandbox, line);
    }
    assert!(sandbox.sh("braid explain").output().contains("a wrapper always runs: command mpicc"));
    sandbox.write("a.h", "#define VALUE 1\n");
    follows(&sandbox, "@c99 -Wall -g a.c main.c -o app");
    assert!(outcomes(&sandbox.same_failure("mpicc -c bad.c")).contains(&"failed"));
    hands_over(&sandbox, "@mpicc -show", "wrapper");
    hands_over(&sandbox, "@c99 --version", "query");
    let refused = sandbox.failing_oracle("c99 -std=gnu11 -c a.c");
    sandbox.trial("braid c99 -std=gnu11 -c a.c").assert_same(&refused);
}

#[test]
fn scripts_like_those_of_nix_and_the_ndk() {
    let sandbox = project();
    let nix = r#"#! /bin/bash
set -eu -o pipefail +o posix
path_backup=$PATH
PATH=/nowhere
source "${BASH_SOURCE%/*}/add-flags.sh"
PATH=$path_backup
case ${PASS-} in
  pipe) exec /usr/bin/$REAL @<(printf '%q\n' "${before[@]}" "$@") ;;
  file)
    file=$(mktemp)
    trap 'rm "$file"' EXIT
    printf '%q\n' "${before[@]}" "$@" > "$file"
    /usr/bin/$REAL "@$file" ;;
  *) exec /usr/bin/$REAL "${before[@]}" "$@" ;;
esac
"#;
    sandbox.write("nix/text", nix);
    sandbox.write(
        "nix/add-flags.sh",
        "before=(-O2 ${NIX_CFLAGS_COMPILE-})\nexport NIX_CC_WRAPPER_FLAGS_SET=1\n",
    );
    sandbox.sh("install nix/text nix/cc").assert_success();
    for real in ["clang-19", "gcc-12"] {
        follows(&sandbox, &format!("REAL={real} @nix/cc a.c main.c -o app"));
        follows(&sandbox, &format!("REAL={real} NIX_CFLAGS_COMPILE=-g @nix/cc -c a.c"));
        follows(&sandbox, &format!("REAL={real} PASS=file @nix/cc -Os -c a.c"));
        hands_over(
            &sandbox,
            &format!("REAL=clang-19 PASS=pipe @nix/cc -D{real:.3} -c a.c"),
            "input-is-a-stream",
        );
    }

    let ndk = r#"#!/usr/bin/env bash
bin_dir=`dirname "$0"`
if [ "$1" != "-cc1" ]; then
    "$bin_dir/clang" --target=aarch64-linux-android24 "$@"
else
    "$bin_dir/clang" "$@"
fi
"#;
    sandbox.write("ndk/text", ndk);
    sandbox.sh("install ndk/text ndk/aarch64-linux-android24-clang && ln -s /usr/bin/clang-19 ndk/clang").assert_success();
    follows(&sandbox, "@ndk/aarch64-linux-android24-clang -g -grecord-command-line -c a.c main.c");
}

#[test]
fn a_wrapper_does_what_it_did_before_and_after() {
    let sandbox = project();
    sandbox.script("inner", "exec $CC \"$@\"");
    sandbox.script(
        "outer",
        r#"echo "$0" starts; read word; env | sort > seen; ls /proc/$$/fd >> seen
        said=$(./inner -Wall -D$word "$@" 2>&1) || exit 7
        echo "$said" | tr a-z A-Z >&2
        ./inner -O2 "$@" -o second.o && nm second.o
        (sleep 0; sh -c 'env | sort' > later) & wait"#,
    );
    for cc in ["clang-19", "gcc-12"] {
        follows(&sandbox, &format!("echo WORD | CC={cc} @./outer -c main.c"));
        let oracle = sandbox.failing_oracle(&format!("CC={cc} ./outer -c bad.c"));
        let run = sandbox.trial(&format!("CC={cc} braid ./outer -c bad.c"));
        assert_eq!(outcomes(run.assert_same(&oracle))[0], "failed");
    }
    sandbox.script("dies", "gcc-12 \"$@\"; kill -USR1 $$");
    sandbox.trial("exec braid ./dies -c a.c").assert_same(&sandbox.trial("exec ./dies -c a.c"));
}

#[test]
fn the_compiler_gets_what_the_wrapper_gives_it() {
    let sandbox = project();
    sandbox.write("inc/far.h", "int far = 1;\n");
    sandbox.write("sub/far.c", "#include <far.h>\nconst char *day = __DATE__;\n");
    let bash = |body: &str| {
        sandbox.write("text", format!("#!/bin/bash\n{body}\n"));
        sandbox.sh("install text cc").assert_success();
    };
    // Braid's settings come from outside, even if the environment is emptied.
    bash(
        "cd sub; umask 077; env -i PATH=/usr/bin CPATH=../inc SOURCE_DATE_EPOCH=9 gcc-12 -g \"$@\"; stat -c %a far.o",
    );
    follows(&sandbox, "@./cc -c far.c");
    assert_eq!(outcomes(&sandbox.trial("braid --no-cache ./cc -c far.c")), ["ran", "ran"]);

    bash("exec -a clang++ /usr/bin/clang-19 \"$@\"");
    follows(&sandbox, "@./cc -c a.c");
    bash("exec clang-19 -include /dev/fd/5 \"$@\" 5< inc/far.h");
    hands_over(&sandbox, "@./cc -c a.c", "input-is-a-stream");
    bash("gcc-12 -arch arm64 -arch x86_64 \"$@\"; true");
    hands_over(&sandbox, "@./cc -c a.c", "driver-error");

    // An assembler that shows its environment, as a tool of the compiler.
    sandbox.script(
        "tools/as",
        "env | grep -v '^COLLECT_\\|^TMPDIR' | sort > seen; exec /usr/bin/as \"$@\"",
    );
    bash(
        "LD_LIBRARY_PATH=$THEIRS exec env ${THEIRS:+--} ${THEIRS:+A=1} ${DROP-} gcc-12 -Btools \"$@\"",
    );
    for variables in [
        "THEIRS=lib",
        "LD_LIBRARY_PATH=ours THEIRS=lib",
        "LD_LIBRARY_PATH=ours DROP=-uLD_LIBRARY_PATH",
    ] {
        let oracle = sandbox.oracle(&format!("{variables} ./cc -c a.c"));
        sandbox.trial(&format!("{variables} braid ./cc -c a.c")).assert_same(&oracle).assert_own();
    }
    bash("LD_PRELOAD=libm.so.6 gcc-12 -Btools \"$@\"");
    hands_over(&sandbox, "@./cc -c a.c", "wrapper");
}

#[test]
fn wrappers_that_are_programs() {
    let sandbox = project();
    sandbox.write("starter.c", STARTER);
    let build = |name: &str, real: &str, start: &str, flags: &str| {
        let line =
            format!("gcc-12 {flags} starter.c '-DREAL=\"{real}\"' '-DSTART={start}' -o {name}");
        sandbox.sh(&line).assert_success();
    };
    let starts = [
        ("clang", "/usr/bin/clang-19", "execv(REAL, v)"),
        ("mpicc", "gcc-12", "if (!fork()) execvp(REAL, v)"),
        ("gcc", "gcc-12", "posix_spawnp(&child, REAL, 0, 0, v, environ)"),
    ];
    for (name, real, start) in starts {
        build(name, real, start, "");
        follows(&sandbox, &format!("@./{name} -I{name}.d -fcommon -c a.c"));
        sandbox.script("outer", &format!("./{name} \"$@\""));
        follows(&sandbox, &format!("@./outer -I{name}.d -O1 -c a.c"));
    }
    // These cannot load the interceptor, and must find no trace of it.
    for flags in ["-static", "-fsanitize=address"] {
        build("mpicc", "gcc-12", r#"if (getenv("LD_PRELOAD")) abort(); execvp(REAL, v)"#, flags);
        hands_over(&sandbox, "@./mpicc -c a.c", "wrapper");
        sandbox.script("outer", "./mpicc \"$@\"");
        hands_over(&sandbox, "@./outer -c a.c", "wrapper");
    }
    sandbox.write("text", "#!/usr/bin/python3\nimport subprocess, sys\nsys.exit(subprocess.call(['clang-19'] + sys.argv[1:]))\n");
    sandbox.sh("install text python-cc").assert_success();
    follows(&sandbox, "@./python-cc -c main.c");
}

#[test]
fn a_wrapper_keeps_its_own_cache() {
    let sandbox = project();
    sandbox.sh("mkdir links && ln -s $(command -v ccache) links/gcc-12").assert_success();
    for body in ["ccache gcc-12", "PATH=$PWD/links:$PATH gcc-12"] {
        sandbox.script("cc", &format!("ccache -z > /dev/null; {body} \"$@\"; ccache --print-stats | grep '^direct_cache_hit'"));
        sandbox.oracle("./cc -c a.c");
        hands_over(&sandbox, "@./cc -c a.c", "wrapper");
    }
    sandbox.script("cc", "braid --report ../inner.json gcc-12 \"$@\"");
    hands_over(&sandbox, "@./cc -c a.c", "wrapper");
    assert!(sandbox.read("../inner.json").contains("\"cached\""));
}

#[test]
fn a_compiler_that_outlives_braid_still_runs() {
    let sandbox = project();
    let oracle = sandbox.oracle("gcc-12 -c a.c");
    sandbox.script(
        "../cc",
        "(read go < ../gate; sh -c 'gcc-12 -c a.c'; echo > ../gate) > ../log 2>&1 &",
    );
    let run = sandbox
        .sh("mkfifo ../gate && braid ../cc && echo > ../gate && read done < ../gate && cat ../log");
    run.assert_same(&oracle);
}

#[test]
fn the_wrapper_decides_what_comes_of_a_signal() {
    for (name, signal) in [("TERM", Signal::TERM), ("USR1", Signal::USR1)] {
        let sandbox = project();
        let waits =
            "sh -c 'touch ../started; until [ -e ../sent ]; do sleep 0.02; done; sleep 0.2'";
        sandbox.script("cc", &format!("trap 'echo $? > trapped; exit 3' {name}; {waits}"));
        let run = sandbox.sh_while("exec braid ./cc -c a.c", |child| {
            wait_until("the wrapper runs", || sandbox.beside("started").exists());
            kill_process(Pid::from_child(child), signal).unwrap();
            sandbox.write("../sent", "");
        });
        assert_eq!((run.status.code(), run.file("trapped")), (Some(3), &b"0\n"[..]), "{name}");
    }
}

#[test]
fn a_wrapper_dies_with_braid_and_inherits_an_ignored_signal() {
    let sandbox = project();
    sandbox.script("cc", "touch ../started; sleep 0.5; touch late");
    let run = sandbox.sh_while("unset BRAID_REPORT; exec braid ./cc -c a.c", |child| {
        wait_until("the wrapper runs", || sandbox.beside("started").exists());
        child.kill().unwrap();
    });
    assert!(!run.files.contains_key(std::path::Path::new("late")));
    sandbox.script("cc", "gcc-12 \"$@\"; grep SigIgn /proc/$$/status | tail -c 5");
    follows(&sandbox, "trap '' PIPE; @./cc -c a.c");
}

#[test]
fn a_small_program_is_not_run_for_its_plan() {
    let sandbox = project();
    sandbox.write("starter.c", STARTER);
    let start = r#"'-DSTART=if (system("echo ran >> log")) abort(); execvp(REAL, v)'"#;
    sandbox
        .sh(&format!("gcc-12 starter.c '-DREAL=\"gcc-12\"' {start} -o log-gcc"))
        .assert_success();
    follows(&sandbox, "@./log-gcc -c a.c");
}

#[test]
fn a_wrappers_death_in_a_chain_is_a_failure_as_under_ninja() {
    let sandbox = project();
    sandbox.script("my-gcc", "gcc-12 \"$@\"; kill -TERM $$");
    sandbox.write("build.ninja", "rule cc\n  command = ./my-gcc -c a.c && :\nbuild a.o: cc a.c\n");
    let [theirs, ours] = ["ninja", "braid-ninja"].map(|ninja| sandbox.trial(ninja));
    assert_eq!((ours.status, ours.file("a.o")), (theirs.status, theirs.file("a.o")));
}

#[test]
fn in_a_database_and_a_manifest() {
    let mut sandbox = project();
    sandbox.script("wrapper-gcc", "echo \"$*\" > \"$3.words\"; gcc-12 \"$@\" && echo done \"$3\"");
    let lines = ["./wrapper-gcc -Wall -c main.c -o main.o", "c99 -g -c a.c -o a.o"];
    let folder = sandbox.beside("project").display().to_string();
    let entry = |line: &str| serde_json::json!({"directory": folder, "command": line, "file": line.split(' ').nth(3)});
    sandbox.write("compile_commands.json", serde_json::json!(lines.map(entry)).to_string());
    let oracle = sandbox.oracle(&lines.join(" && "));
    assert_eq!(outcomes(sandbox.trial("braid build").assert_same(&oracle)), ["ran"; 4]);
    assert_served(sandbox.trial("braid build").assert_same(&oracle));

    sandbox.set("BRAID_CACHE_DIR", sandbox.beside("another"));
    let [first, second] = lines;
    let edges = format!(
        "build main.o: run main.c\n  run = {first}\nbuild a.o: run a.c | main.o\n  run = {second}\n"
    );
    let link = "build app: run a.o main.o\n  run = : && mpicc a.o main.o -o app && :\n";
    sandbox.write("build.ninja", format!("rule run\n  command = $run\n{edges}{link}"));
    let oracle = sandbox.oracle("ninja && rm .ninja_*");
    let line = "braid-ninja && rm .ninja_*";
    assert_eq!(outcomes(sandbox.trial(line).assert_same(&oracle)), ["ran"; 5]);
    assert_served(sandbox.trial(line).assert_same(&oracle));
}
