//! The observer sees what the kernel sees, and says so when it cannot.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use braid::process::{Access, Finished, Observation, Request, Runner, Stamp, Unobserved};
use regex::Regex;

use crate::support::{self, CLANGS, COMPILERS, Sandbox, apple_flags};

const HELLO: &str = "#include <stdio.h>\nint main(void) { return puts(\"hello\") < 0; }\n";

/// Runs the words of `line`, observed, in the sandbox's project.
fn observe(runner: &Runner, sandbox: &Sandbox, line: &str, warm: bool) -> Finished {
    let argv: Vec<OsString> = line.split(' ').map(|word| word.replace('\'', "").into()).collect();
    let found = sandbox.command(&format!("which {}", argv[0].display())).output().unwrap();
    let program = Path::new(str::from_utf8(&found.stdout).unwrap().trim());
    runner.run(&Request { warm, ..sandbox.request(program, &argv) }).unwrap()
}

/// Builds a C program from the body of its `main`, and runs it observed.
fn observe_main(sandbox: &Sandbox, body: &str) -> Finished {
    let headers =
        "dirent dlfcn errno fcntl glob spawn stdio stdlib sys/socket sys/stat sys/wait time unistd";
    let includes: String =
        headers.split(' ').map(|name| format!("#include <{name}.h>\n")).collect();
    sandbox.write("tool.c", format!("{includes}int main(int argc, char **argv) {{ {body} }}"));
    sandbox.sh("gcc-12 -D_GNU_SOURCE tool.c -o tool").assert_success();
    let finished = observe(&support::runner(true), sandbox, "./tool", false);
    assert!(finished.status.success(), "{body}: {finished:?}");
    finished
}

fn accesses<'a>(seen: &'a Observation, name: &str) -> Vec<&'a Access> {
    seen.paths
        .iter()
        .filter(|(path, _)| path == Path::new(name))
        .map(|(_, access)| access)
        .collect()
}

/// The paths in a trace, less the loader's cache and what it tried under subfolders for hwcaps.
fn traced_paths(trace: &str) -> BTreeSet<(&str, &str)> {
    let call = Regex::new(r#"^(\d+) +\[([0-9a-f]+)\] (\w+)\((?:AT_FDCWD, )?"([^"]+)""#).unwrap();
    let hwcaps =
        Regex::new("/(glibc-hwcaps|tls|haswell|avx512_1|x86_64|aarch64|atomics)/").unwrap();
    let mut loaders = HashMap::new();
    let mut paths = BTreeSet::new();
    for line in trace.lines() {
        let (_, [pid, address, name, path]) = match call.captures(line) {
            Some(captures) => captures.extract(),
            None => continue,
        };
        let address = u64::from_str_radix(address, 16).unwrap();
        if path == "/etc/ld.so.preload" {
            loaders.insert(pid, address);
        }
        let by_loader = loaders.get(pid).is_some_and(|loader| loader.abs_diff(address) < 0x4000);
        let is_library = name == "openat" && !hwcaps.is_match(path) && path != "/etc/ld.so.cache";
        if !by_loader || is_library {
            paths.insert((name, path));
        }
    }
    paths
}

/// Whether a path that the kernel saw needs no record of its own.
fn is_explained(call: &str, path: &str, seen: &Observation) -> bool {
    // Libc's own data, chosen by variables that are recorded.
    let libc = ["/usr/lib/locale", "/locale.alias", "/gconv", "/sys/devices/system/cpu"];
    let no_input = ["/proc/", "/dev/null", "/dev/urandom"];
    // These have other names in each run.
    let temporary = ["/temporaries", ".tmp", ".temp-"];
    // `realpath` walks a path one part at a time, and its answer is recorded.
    let on_the_way = |part: &Path| {
        let folder = part.parent().and_then(|folder| folder.canonicalize().ok());
        folder.zip(part.file_name()).is_some_and(|(folder, name)| folder.join(name) == *path)
    };
    let walked = |(asked, access): &(PathBuf, Access)| match access {
        Access::Resolved(real) if real.starts_with(path) => true,
        Access::Resolved(_) | Access::Absent => asked.ancestors().any(on_the_way),
        _ => false,
    };
    [&libc[..], &no_input, &temporary].concat().iter().any(|part| path.contains(part))
        || call == "readlink" && seen.paths.iter().any(walked)
}

#[test]
fn records_every_path_that_strace_shows() {
    let mut sandbox = Sandbox::new(&[("a.c", HELLO)]);
    sandbox.set("PATH", std::env::var_os("PATH").unwrap());
    let mut lines: Vec<String> = COMPILERS.iter().map(|cc| format!("{cc} -g a.c -o app")).collect();
    lines.extend(CLANGS.map(|cc| format!("{cc} -fuse-ld=lld -flto=thin a.c -o app")));
    lines.extend([
        "gcc-12 -flto -fuse-ld=gold a.c -o app".into(),
        "gcc-12 -x c++ -c a.c".into(),
        format!("clang-19 {} -fuse-ld=lld -g a.c -o mac", apple_flags()),
        "llvm-lipo-19 -create mac -output fat".into(),
    ]);
    let runner = support::runner(true);
    for line in lines {
        sandbox.trial(&format!("strace -fiqq -e trace=%file -o ../trace {line}")).assert_success();
        let finished = observe(&runner, &sandbox, &line, true);
        assert!(finished.status.success() && finished.warm, "`{line}`: {finished:?}");
        let seen = finished.observed.unwrap_or_else(|reason| panic!("`{line}` {reason}"));
        assert!(!seen.clock, "`{line}` read the clock");
        let trace = fs::read_to_string(sandbox.beside("trace")).unwrap();
        let traced = traced_paths(&trace);
        assert!(traced.len() > 10, "`{line}` was not traced");
        // The first program is the request's own, and is recorded by its real path.
        let program = trace.split('"').nth(1).unwrap();
        let missed: Vec<_> = traced
            .into_iter()
            .filter(|(_, path)| *path != program && accesses(&seen, path).is_empty())
            .filter(|(call, path)| !is_explained(call, path, &seen))
            .collect();
        assert!(missed.is_empty(), "`{line}` missed {missed:#?}");
    }
}

#[test]
fn tells_the_kinds_of_access_apart() {
    let sandbox =
        Sandbox::new(&[("in", "text"), ("log", ""), ("sub/inner", ""), ("etc/a.conf", "")]);
    sandbox.sh("ln -s in link").assert_success();
    let body = r#"
        struct stat s; char text[99]; glob_t found;
        fopen("in", "r"); fopen("log", "a"); stat("link", &s); readlink("link", text, 99);
        realpath("link", 0); access("in", X_OK); opendir("sub"); glob("etc/*.conf", 0, 0, &found);
        creat("part", 0666); rename("part", "out"); mkdir("made", 0777); getenv("SOME_NAME");
        openat(open("sub", O_RDONLY), "inner", O_RDONLY); open("/dev/null", O_WRONLY);
        fopen("/proc/meminfo", "r"); fopen("/sys/fs/cgroup/none", "r"); fopen("/dev/urandom", "r");
        if (open("gone", O_RDONLY) != -1 || errno != ENOENT) return 1;
        if (!fork()) { chdir("sub"); stat("below", &s); _exit(0); }
        wait(0);"#;
    let seen = observe_main(&sandbox, body).observed.unwrap();
    let stamp = |name| Stamp::of(&sandbox.path(name).metadata().unwrap());
    let real = |name| sandbox.path("").canonicalize().unwrap().join(name);
    let check = |name: &str, expected: &[Access]| {
        assert_eq!(accesses(&seen, name), expected.iter().collect::<Vec<_>>(), "{name}");
    };
    check("in", &[Access::Read(stamp("in")), Access::Permitted { mode: 1, granted: false }]);
    check("log", &[Access::Updated]);
    let link =
        [Access::Found(stamp("in")), Access::Link(Some("in".into())), Access::Resolved(real("in"))];
    check("link", &link);
    check("etc", &[Access::Listed(stamp("etc"))]);
    check("part", &[Access::Written, Access::Removed]);
    check("out", &[Access::Written]);
    check("made", &[Access::MadeFolder]);
    check("gone", &[Access::Absent]);
    let made_up = |path: &Path| ["/dev", "/proc", "/sys"].iter().any(|top| path.starts_with(top));
    assert!(!seen.paths.iter().any(|(path, _)| made_up(path)), "{seen:#?}");
    check(real("sub/inner").to_str().unwrap(), &[Access::Read(stamp("sub/inner"))]);
    check(real("sub/below").to_str().unwrap(), &[Access::Absent]);
    check(real("tool").to_str().unwrap(), &[Access::Loaded(stamp("tool"))]);
    assert!(accesses(&seen, "sub").contains(&&Access::Listed(stamp("sub"))));
    assert!(
        seen.variables.contains(&"SOME_NAME".into()) && !seen.variables.contains(&"HOME".into())
    );
}

#[test]
fn records_plugins_and_the_search_of_path() {
    let sandbox = Sandbox::new(&[("empty.c", "")]);
    sandbox.sh("gcc-12 -shared empty.c -o plugin.so").assert_success();
    let body = r#"dlopen("./plugin.so", RTLD_NOW); setenv("PATH", "first:/bin", 1); execvp("true", argv);"#;
    let seen = observe_main(&sandbox, body).observed.unwrap();
    assert!(matches!(accesses(&seen, "./plugin.so")[..], [Access::Loaded(_)]));
    assert!(matches!(accesses(&seen, "/bin/true")[..], [.., Access::Loaded(_)]));
    assert_eq!(accesses(&seen, "first/true"), [&Access::Absent]);
}

#[test]
fn a_file_is_read_only_after_the_tick_of_its_last_change() {
    let body = r#"
        for (int i = 0; i < 5; i++) {
            struct stat s; struct timespec now;
            write(creat("fresh", 0666), "x", 1);
            fstat(open("fresh", O_RDONLY), &s);
            clock_gettime(CLOCK_REALTIME_COARSE, &now);
            if ((now.tv_sec - s.st_ctim.tv_sec) * 1000000000 + now.tv_nsec <= s.st_ctim.tv_nsec) return 1;
        }"#;
    let seen = observe_main(&Sandbox::new(&[]), body).observed.unwrap();
    let reads = accesses(&seen, "fresh").into_iter().filter(|a| matches!(a, Access::Read(_)));
    assert_eq!(reads.count(), 5);
}

#[test]
fn notices_the_clock() {
    let sandbox = Sandbox::new(&[("a.c", "const char *when = __TIME__;")]);
    for compiler in COMPILERS {
        let finished =
            observe(&support::runner(true), &sandbox, &format!("{compiler} -c a.c"), true);
        assert!(finished.observed.unwrap().clock, "{compiler}");
    }
}

#[test]
fn says_why_it_could_not_see_everything() {
    let wrapper = "int main(int argc, char **argv) { return execv(\"/bin/true\", argv); }";
    let sandbox = Sandbox::new(&[("wrapper.c", wrapper), ("old", "")]);
    sandbox.sh("gcc-12 -w -static wrapper.c -o static").assert_success();
    sandbox.script("script", "true");
    let cases = [
        (r#"execv("./static", argv);"#, Unobserved::HiddenChild),
        (r#"execve("/bin/true", argv, argv + argc);"#, Unobserved::HiddenChild),
        (r#"execv("./script", argv);"#, Unobserved::Script),
        (r#"execv("/bin/sh", argv);"#, Unobserved::Script),
        (r#"system("true");"#, Unobserved::Script),
        (
            r#"execl("/usr/bin/test", "test", "1", "=", "1", "-a", "2", "=", "2", NULL); return 1;"#,
            Unobserved::Inexpressible,
        ),
        (r#"access("/sys/none", F_OK);"#, Unobserved::Inexpressible),
        (r#"access("//dev/full", F_OK);"#, Unobserved::Inexpressible),
        (r#"fopen("/proc/uptime", "r");"#, Unobserved::Inexpressible),
        (r#"rename("old", "..");"#, Unobserved::Inexpressible),
        (r#"return socket(AF_UNIX, SOCK_STREAM, 0) < 0;"#, Unobserved::Inexpressible),
        (r#"return !dlopen("libm.so.6", RTLD_NOW);"#, Unobserved::Inexpressible),
        (
            r#"static char name[1 << 20]; for (int i = 1; i < 1 << 20; i++) name[i - 1] = 'x';
            for (int i = 0; i < 70; i++) getenv(name);"#,
            Unobserved::Inexpressible,
        ),
    ];
    for (body, reason) in cases {
        assert_eq!(observe_main(&sandbox, body).observed.err(), Some(reason), "{body}");
    }
    let runner = support::runner(true);
    for program in ["./static", "./script"] {
        let finished = observe(&runner, &sandbox, program, true);
        assert!(finished.status.success() && !finished.warm, "{program}");
        assert_eq!(finished.observed.err(), Some(Unobserved::Unavailable), "{program}");
        assert!(!runner.can_observe(&sandbox.path(program)), "{program}");
    }
}

/// Checks that a job was ended for opening a stream, in each way of running it with the library.
#[track_caller]
fn assert_ended(sandbox: &Sandbox, program: &Path, line: &str, modes: &[(bool, bool)]) {
    let (runner, argv) =
        (support::runner(true), line.split(' ').map(Into::into).collect::<Vec<_>>());
    for &(warm, observe) in modes {
        let before = sandbox.sh("").files;
        let finished = runner.run(&Request { warm, observe, ..sandbox.request(program, &argv) });
        let Finished { status, observed, .. } = finished.unwrap();
        assert_eq!(observed.err(), Some(Unobserved::OpenedStream), "{line}: {warm}, {observe}");
        assert!(status.code().is_some_and(|code| code > 1), "{line}: {status}");
        assert!(sandbox.sh("").files.keys().eq(before.keys()), "`{line}` left a file");
    }
}

const WITH_LIBRARY: [(bool, bool); 3] = [(false, true), (true, true), (true, false)];

#[test]
fn a_job_ends_before_it_opens_a_stream() {
    let source = r#"
        int main(int argc, char **argv) {
          dup2(open("tool.c", O_RDONLY), 9);
          signal(SIGTERM, argc > 3 ? SIG_IGN : SIG_DFL);
          if (*argv[1] == 'o') open(argv[2], O_RDONLY);
          if (*argv[1] == 'f') fopen(argv[2], "r+");
          if (*argv[1] == 'a') openat(open("sub", O_RDONLY), argv[2], O_RDONLY);
          if (*argv[1] == 'c') fork() ? wait(0) : open(argv[2], O_RDONLY);
        }"#;
    let sandbox = Sandbox::new(&[("tool.c", source), ("sub/plain", "")]);
    let make = "gcc-12 -w -include fcntl.h -include signal.h -include stdio.h tool.c -o tool \
        && mkfifo fifo && ln -s /dev/stdin in && ln -s ../in sub/in && ln -s /dev/fd fds \
        && ln -s fds/9 nine && ln -s sub/plain plain && ln -s loop loop && ln -s none dangling";
    sandbox.sh(make).assert_success();
    std::os::unix::net::UnixListener::bind(sandbox.path("socket")).unwrap();
    let tool = sandbox.path("tool");
    let streams =
        "fifo socket /dev/tty /dev/stdin /dev/fd/0 /proc/self/fd/9 /dev/fd/99 sub/in nine";
    let lines = streams.split(' ').map(|path| format!("open {path}"));
    for line in lines.chain(["fopen fifo", "at in", "open fifo deaf"].map(Into::into)) {
        assert_ended(&sandbox, &tool, &format!("tool {line}"), &WITH_LIBRARY);
    }
    assert_ended(&sandbox, &tool, "tool child fifo", &WITH_LIBRARY[..2]);
    let runner = support::runner(true);
    for path in ["/dev/null", "/dev/urandom", "sub", "plain", "loop", "dangling", "none"] {
        let finished = observe(&runner, &sandbox, &format!("./tool open {path}"), true);
        assert!(finished.status.success(), "{path}: {finished:?}");
    }
}

#[test]
fn a_compiler_takes_nothing_from_a_fifo_and_leaves_no_output() {
    let sandbox = Sandbox::new(&[("a.c", "#include \"fifo\"\n")]);
    sandbox.sh("mkfifo fifo").assert_success();
    let mut writer = sandbox.command("echo 'int a;' >fifo").spawn().unwrap();
    let clang = Path::new("/usr/bin/clang-19");
    assert_ended(&sandbox, clang, "clang-19 -c a.c", &WITH_LIBRARY);
    assert_ended(&sandbox, "/usr/bin/gcc-12".as_ref(), "gcc-12 -c a.c", &WITH_LIBRARY[..2]);
    assert_eq!(sandbox.sh("timeout 60 cat fifo").output(), "int a;\n");
    assert!(writer.wait().unwrap().success());
}

#[test]
fn jobservers_and_shells_are_not_taken_for_streams() {
    let sandbox = Sandbox::new(&[("a.c", HELLO), ("b.c", "int b(void) { return 1; }")]);
    sandbox.sh("mkfifo slots ../temporaries/slots").assert_success();
    let flags = format!("-j2 --jobserver-auth=fifo:{}", sandbox.path("slots").display());
    let env = [("MAKEFLAGS".into(), Some(flags.into()))];
    let runner = support::runner(true);
    let argv = ["bash", "-c", r#": <>"$TMPDIR/slots" <>"${MAKEFLAGS#*fifo:}""#].map(Into::into);
    let finished =
        runner.run(&Request { env: &env, ..sandbox.request("/bin/bash".as_ref(), &argv) });
    assert_eq!(finished.unwrap().status.code(), Some(0));
    let line = "gcc-12 -flto=2 -flto-partition=max -rdynamic a.c b.c -o app";
    let finished = observe(&runner, &sandbox, line, true);
    assert!(finished.status.success(), "{finished:?}");
}
