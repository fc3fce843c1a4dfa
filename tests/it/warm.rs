//! A warm tool behaves as one that was started afresh, and is not used where it would not.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::thread;
use std::time::Duration;

use braid::process::{Finished, Request, Runner, Streams, Unobserved};
use bstr::ByteSlice;
use rustix::process::{Pid, Signal};

use crate::support::{self, BRAID, CLANGS, Sandbox};

const TWO_FILES: [(&str, &str); 2] = [("a.c", "int a;"), ("b.c", "int b;")];

/// Prints what a process can learn of its own start, then spoils all of it.
const SPOILER: &str = r#"
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

int data = 1, zeros[9999], *early, *page;
__thread int local = 2;
__attribute__((constructor)) void start(void) {
  early = calloc(1, 4);
  page = mmap(0, 4096, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}
__attribute__((destructor)) void end(void) { puts("end"); }
void *spin(void *none) { for (;;) __atomic_add_fetch(&data, 1, 0); }
int deep(int n) { volatile char frame[4096] = {1}; return n ? deep(n - 1) + frame[0] : 0; }

int main(int argc, char **argv, char **envp) {
  long dirt = 0, size = atol(argv[2]);
  char *block = malloc(size);
  for (long i = 64; i < size; i += 64) dirt += block[i];
  sigset_t blocked;
  sigprocmask(SIG_BLOCK, 0, &blocked);
  printf("%d %d %d %d %d %ld %d %d %o %d %d %d %d %s %s %s %d\n", data, zeros[9998], local, (*early)++,
    (*page)++, dirt, open("/", O_RDONLY), getchar(), umask(077), signal(SIGPIPE, SIG_IGN) == SIG_DFL,
    sigismember(&blocked, SIGINT), !dlopen("libm.so.6", RTLD_LAZY | RTLD_NOLOAD), !getenv("PATH"),
    getenv("GIVEN"), program_invocation_short_name, getcwd(0, 0), deep(999));
  fprintf(stderr, "%d", getppid());
  data = zeros[9998] = local = 7;
  memset(block, 1, size);
  unsetenv("PATH");
  dlopen("libm.so.6", RTLD_LAZY);
  chdir("/");
  pthread_t thread;
  pthread_create(&thread, 0, spin, 0);
  if (!strcmp(argv[1], "protect")) mprotect(page, 4096, PROT_NONE);
  if (!strcmp(argv[1], "die")) raise(SIGTERM);
  if (!strcmp(argv[1], "quit")) _exit(4);
  return 3;
}
"#;

fn build(sandbox: &Sandbox, output: &str, flags: &str, source: &str) {
    sandbox.write("source.c", source);
    sandbox.sh(&format!("gcc-12 -w {flags} source.c -o {output}")).assert_success();
}

fn shell(
    runner: &Runner,
    sandbox: &Sandbox,
    script: &str,
    streams: Streams,
) -> std::io::Result<Finished> {
    let argv = ["sh", "-c", script].map(Into::into);
    // Under its own name, a shell is never kept warm.
    sandbox.sh("cp -n /bin/sh ../tool");
    runner.run(&Request { streams, ..sandbox.request(&sandbox.beside("tool"), &argv) })
}

fn wait_until(what: &str, holds: impl Fn() -> bool) {
    let held = (0..3000).any(|_| {
        thread::sleep(Duration::from_millis(10));
        holds()
    });
    assert!(held, "it never happened that {what}");
}

/// The live processes whose folder is the sandbox's project.
fn processes(sandbox: &Sandbox) -> usize {
    let project = sandbox.path("").canonicalize().unwrap();
    let folders = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path().join("cwd"));
    folders.filter(|folder| folder.read_link().is_ok_and(|folder| folder == project)).count()
}

#[test]
fn nothing_of_one_job_shows_in_the_next() {
    let sandbox = Sandbox::new(&[]);
    build(&sandbox, "spoiler", "", SPOILER);
    let (program, runner) = (sandbox.path("spoiler"), support::runner(true));
    let jobs = [
        ("return", 20 << 20),
        ("return", 30 << 20),
        ("quit", 1 << 20),
        ("return", 30 << 20),
        ("protect", 1 << 20),
        ("return", 100 << 20),
        ("die", 1 << 20),
        ("return", 1 << 20),
    ];
    let mut servers = Vec::new();
    for (index, (ending, size)) in jobs.into_iter().enumerate() {
        let argv = [format!("bin/name{index}"), ending.into(), size.to_string()].map(Into::into);
        let env = [("GIVEN".into(), (index % 2 == 0).then(|| index.to_string().into()))];
        let request = Request { env: &env, observe: false, ..sandbox.request(&program, &argv) };
        let [warm, fresh] =
            [true, false].map(|warm| runner.run(&Request { warm, ..request }).unwrap());
        assert!(warm.warm && !fresh.warm && warm.cost.memory >= size, "job {index}");
        assert_eq!(warm.printed.stdout.as_bstr(), fresh.printed.stdout.as_bstr(), "job {index}");
        assert_eq!(warm.status, fresh.status, "job {index}");
        assert_eq!(warm.printed.stdout.ends_with(b"end\n"), warm.status.code() == Some(3));
        servers.push(warm.printed.stderr);
    }
    // A server is replaced only after a job that changed its mappings or was killed.
    let runs: Vec<_> = servers.chunk_by(PartialEq::eq).map(<[_]>::len).collect();
    assert_eq!(runs, [5, 2, 1]);
}

#[test]
fn streams_look_like_braids_own() {
    let sandbox = Sandbox::new(&[]);
    let script = "echo 1; echo 2 >&2; echo 3; if [ -t 2 ]; then stty size <&2; fi; exit 5";
    let cases = [
        (Streams { merged: false, terminal: None }, "1\n3\n", "2\n"),
        (Streams { merged: true, terminal: None }, "", "1\n2\n3\n"),
        (Streams { merged: false, terminal: Some(71) }, "1\n3\n24 71\n", "2\n"),
        (Streams { merged: true, terminal: Some(99) }, "", "1\n2\n3\n24 99\n"),
    ];
    for warm in [true, false] {
        let runner = support::runner(warm);
        for (streams, stdout, stderr) in cases {
            let Finished { printed, status, .. } =
                shell(&runner, &sandbox, script, streams).unwrap();
            assert_eq!(
                (&*printed.stdout, &*printed.stderr),
                (stdout.as_bytes(), stderr.as_bytes())
            );
            assert_eq!(status.code(), Some(5));
        }
        // More than a pipe holds, and a grandchild that keeps the pipes until the sandbox goes.
        let script = "seq 99999; seq 99999 >&2; while [ -d \"$PWD\" ]; do sleep 0.1; done &";
        let finished = shell(&runner, &sandbox, script, Streams::default()).unwrap();
        assert_eq!(finished.printed.stdout.lines().count(), 99999);
        assert!(finished.printed.stdout == finished.printed.stderr && finished.warm == warm);
    }
}

#[test]
fn a_process_that_outlives_its_runner_can_still_start_programs() {
    let sandbox = Sandbox::new(&[]);
    sandbox.sh("mkfifo go").assert_success();
    // The job is over by then, so nothing stops this process from reading a FIFO.
    let script = "(until [ -e over ]; do sleep 0.01; done; \
        read word <go; env true 2>complaints; : >done) &";
    shell(&support::runner(true), &sandbox, script, Streams::default()).unwrap();
    sandbox.write("over", "");
    sandbox.write("go", "now\n");
    wait_until("the program ran", || sandbox.path("done").exists());
    assert_eq!(sandbox.read("complaints"), "");
}

#[test]
fn stopping_reaches_children_and_refuses_later_jobs() {
    for warm in [true, false] {
        let (sandbox, runner) = (Sandbox::new(&[]), support::runner(warm));
        let run = |script| shell(&runner, &sandbox, script, Streams::default());
        thread::scope(|scope| {
            let job = scope.spawn(|| run("sleep 600 & : >started; wait"));
            wait_until("the job started", || sandbox.path("started").exists());
            runner.stop(libc::SIGTERM);
            assert_eq!(job.join().unwrap().unwrap().status.signal(), Some(libc::SIGTERM));
        });
        wait_until("its child ended", || processes(&sandbox) == 0);
        assert_eq!(run("true").unwrap_err().kind(), std::io::ErrorKind::Interrupted);
    }
}

#[test]
fn a_job_whose_server_is_killed_runs_again_plainly() {
    let (sandbox, runner) = (Sandbox::new(&[]), support::runner(true));
    let script =
        "if [ ! -e again ]; then : >again; kill -9 $PPID; while :; do :; done; fi; echo done";
    assert!(shell(&runner, &sandbox, "true", Streams::default()).unwrap().warm);
    let finished = shell(&runner, &sandbox, script, Streams::default()).unwrap();
    assert_eq!((finished.warm, &*finished.printed.stdout), (false, &b"done\n"[..]));
}

#[test]
fn a_start_that_jobs_cannot_share_is_not_shared() {
    let sandbox = Sandbox::new(&[]);
    let cases = [
        ("", true),
        (r#"puts("hello"); fflush(stdout);"#, false),
        (r#"creat("/dev/null", 0); getenv("OTHER");"#, true),
        (r#"getenv("GIVEN");"#, false),
        (r#"access("relative", 0);"#, false),
        ("pthread_t thread; pthread_create(&thread, 0, pause, 0);", false),
        ("_exit(0);", false),
    ];
    for (constructor, warm) in cases {
        let headers = "#include <pthread.h>\n#include <stdio.h>\n#include <unistd.h>\n";
        let start = format!("__attribute__((constructor)) void start() {{ {constructor} }}");
        build(&sandbox, "tool", "-include stdlib.h", &format!("{headers}{start} int main() {{}}"));
        let (program, argv) = (sandbox.path("tool"), ["tool".into()]);
        let env = [("GIVEN".into(), Some("1".into()))];
        let finished =
            support::runner(true).run(&Request { env: &env, ..sandbox.request(&program, &argv) });
        let finished = finished.unwrap();
        assert_eq!((finished.warm, finished.status.success()), (warm, true), "{constructor}");
    }
}

#[test]
fn a_process_that_refuses_the_library_runs_again_without_it() {
    let sandbox = Sandbox::new(&[]);
    // The first speaks as the loader of another architecture does.
    let complaint = r#"char *name = getenv("LD_PRELOAD");
        if (name) fprintf(stderr, "ERROR: ld.so: object '%s' cannot be preloaded", name);"#;
    for (flags, body) in [("", complaint), ("-fsanitize=address", "")] {
        let source = format!("int main() {{ {body} return puts(\"ran\") < 0; }}");
        build(&sandbox, "tool", &format!("-include stdio.h -include stdlib.h {flags}"), &source);
        let (runner, program, argv) =
            (support::runner(true), sandbox.path("tool"), ["tool".into()]);
        let env = [("ASAN_OPTIONS".into(), Some("detect_leaks=0".into()))];
        let finished =
            runner.run(&Request { env: &env, ..sandbox.request(&program, &argv) }).unwrap();
        assert_eq!(
            (&*finished.printed.stdout, &*finished.printed.stderr),
            (&b"ran\n"[..], &b""[..])
        );
        assert_eq!(finished.observed.err(), Some(Unobserved::HiddenChild));
        assert!(!runner.can_observe(&program));
    }
}

#[test]
fn a_replaced_tool_is_started_again() {
    let (sandbox, runner) = (Sandbox::new(&[]), support::runner(true));
    for status in [1, 2] {
        build(&sandbox, "tool", "", &format!("int main() {{ return {status}; }}"));
        let finished =
            runner.run(&sandbox.request(&sandbox.path("tool"), &["tool".into()])).unwrap();
        assert_eq!((finished.warm, finished.status.code()), (true, Some(status)));
    }
}

#[test]
fn braid_works_inside_an_observed_job_and_with_children_ignored() {
    let sandbox = Sandbox::new(&TWO_FILES);
    let oracle = sandbox.oracle("clang-19 -c a.c b.c");
    let braid = format!("{BRAID} --no-cache clang-19 -c a.c b.c");
    let ignoring = sandbox.trial(&format!("env --ignore-signal=CHLD {braid}"));
    ignoring.assert_same(&oracle).assert_own();
    let inside = shell(&support::runner(true), &sandbox, &braid, Streams::default()).unwrap();
    // The inner Braid hands over, so the outer observer sees what the compiler reads.
    let seen = inside.observed.as_ref().unwrap().paths.iter().any(|(it, _)| it.ends_with("b.c"));
    assert!(inside.status.success() && seen, "{inside:?}");
    sandbox.sh("true").assert_same(&oracle);
}

#[test]
fn the_users_own_preloaded_library_still_works() {
    let mut sandbox = Sandbox::new(&[("a.c", "#include \"asked.h\"\n"), ("b.c", "int b;")]);
    let source = r#"#define _GNU_SOURCE
        #include <dlfcn.h>
        #include <string.h>
        int open(const char *path, int flags, int mode) {
          int (*next)(const char *, int, int) = dlsym(RTLD_NEXT, "open");
          return next(strstr(path, "asked.h") ? "given.h" : path, flags, mode); }"#;
    // Under a name that Braid does not know, the command would be handed over.
    build(&sandbox, "libfakeroot.so", "-shared -fPIC", source);
    sandbox.set("LD_PRELOAD", sandbox.path("libfakeroot.so"));
    for value in [1, 2] {
        sandbox.write("given.h", format!("int a = {value};"));
        sandbox.same("clang-19 -c a.c b.c");
    }
}

#[test]
fn a_clang_gives_the_same_objects_job_after_job() {
    let mut sandbox = Sandbox::new(&[]);
    sandbox.unset("BRAID_WARM");
    let flags =
        ["-O2", "-O0 -g", "-O2 -mllvm -inline-threshold=0", "-O1 -fsanitize=address", "-O2 -DA"];
    sandbox.write("a.c", "#include <stdio.h>\nstatic int f(int n) { return printf(\"%d\", n); }\nint g(void) { return f(1) + f(2); }");
    for compiler in CLANGS {
        let lines = flags
            .iter()
            .enumerate()
            .map(|(n, flags)| format!("{compiler} {flags} -c a.c -o {n}.o"));
        let lines: Vec<_> = lines.collect();
        let entry = |line| serde_json::json!({"directory": sandbox.path(""), "file": "a.c", "command": line});
        let entries: serde_json::Value = lines.iter().map(entry).collect();
        sandbox.write("compile_commands.json", entries.to_string());
        let oracle = sandbox.oracle(&lines.join(" && "));
        sandbox.braid("build --no-cache -j1").assert_same(&oracle).assert_all("ran");
    }
}

#[test]
fn a_long_plan_is_printed_whole() {
    let (sandbox, runner) = (Sandbox::new(&TWO_FILES), support::runner(true));
    let words = ["clang-19", "-###", "-v", "-lunused", "-c"].into_iter().chain(["a.c"; 40]);
    let argv: Vec<_> = words.map(Into::into).collect();
    let request = sandbox.request("/usr/bin/clang-19".as_ref(), &argv);
    let [warm, fresh] = [true, false].map(|warm| runner.run(&Request { warm, ..request }).unwrap());
    assert!(warm.warm && fresh.printed.stderr.len() > 40_000);
    assert_eq!(warm.printed.stderr.as_bstr(), fresh.printed.stderr.as_bstr());
}

#[test]
fn killing_braid_leaves_no_warm_process() {
    let endless =
        "constexpr bool spin(bool on) { while (on) {} return on; } static_assert(spin(true));";
    let mut sandbox = Sandbox::new(&[("a.cc", endless), ("b.cc", endless)]);
    sandbox.unset("BRAID_WARM");
    let line = "exec braid -j2 clang-19 -w -fconstexpr-steps=2000000000 -c a.cc b.cc";
    let mut braid = sandbox.command(line).spawn().unwrap();
    // Braid, the server that forks, and two servers with a job each.
    wait_until("both jobs started", || processes(&sandbox) >= 6);
    rustix::process::kill_process(Pid::from_child(&braid), Signal::KILL).unwrap();
    braid.wait().unwrap();
    wait_until("every process ended", || processes(&sandbox) == 0);
}

#[test]
fn tight_limits_change_nothing() {
    let sandbox = Sandbox::new(&TWO_FILES);
    let limits = (8..=20).step_by(3).map(|files| format!("-n {files}"));
    for limit in limits.chain(["-f 100".into(), "-v 2000000".into()]) {
        let oracle = sandbox.oracle(&format!("ulimit {limit}; clang-19 -c a.c b.c"));
        let line = format!("rm -rf ../cache; ulimit {limit}; braid -j2 clang-19 -c a.c b.c");
        sandbox.trial(&line).assert_success().assert_same(&oracle);
    }
}

#[test]
fn gccs_mappings_are_fresh_and_its_own_job_after_job() {
    // Every other piece is given back, and a larger mapping than any that is served comes last.
    let source = r#"
        #include <stdio.h>
        #include <string.h>
        #include <sys/mman.h>
        int main(void) {
          char *pieces[40]; long dirt = 0, size = 1 << 20, neighbours = 0;
          for (int i = 0; i < 40; i++) {
            char *piece = pieces[i] = mmap(0, size + (i == 39) * (8 << 20), 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            for (long at = 0; at < size; at += 64) dirt += piece[at] != 0;
            memset(piece, i + 1, size);
            neighbours += i && piece == pieces[i - 1] + size;
            if (i % 2) munmap(piece, size);
          }
          for (int i = 0; i < 40; i += 2) dirt += pieces[i][0] != i + 1 || pieces[i][size - 1] != i + 1;
          printf("%ld %d", dirt, neighbours > 30);
        }"#;
    let sandbox = Sandbox::new(&[]);
    let runner = support::runner(true);
    for (name, expected) in [("cc1", "0 1"), ("other", "0 0")] {
        build(&sandbox, name, "", source);
        for warm in [true, true, false] {
            let (program, argv) = (sandbox.path(name), [name.into()]);
            let request = Request { warm, observe: true, ..sandbox.request(&program, &argv) };
            let finished = runner.run(&request).unwrap();
            assert_eq!((finished.printed.stdout.as_bstr(), finished.warm), (expected.into(), warm));
        }
    }
}
