//! `--verify` runs the plain job beside each hit and each shortcut, and believes the plain one.

use crate::driver::project;
use crate::support::{COMPILERS, Run, Sandbox};

/// The two ways to ask for it.
const VERIFYING: [&str; 2] = ["braid --verify", "BRAID_VERIFY=1 braid"];

/// An assembler that puts the digit in `../mark` into its output, and reads it behind libc's back.
const SECRETIVE_AS: &str = r#"
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static long raw(long number, long a, long b, long c) {
#ifdef __x86_64__
  __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
  return number;
#else
  register long x8 __asm__("x8") = number, x0 __asm__("x0") = a;
  register long x1 __asm__("x1") = b, x2 __asm__("x2") = c;
  __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
  return x0;
#endif
}

int main(int count, char **given) {
  char mark[] = "--defsym=mark=?", *words[count + 2];
  long file = raw(SYS_openat, AT_FDCWD, (long)"../mark", O_RDONLY | O_CLOEXEC);
  raw(SYS_read, file, (long)strchr(mark, '?'), 1);
  memcpy(words, given, count * sizeof *given);
  words[count] = mark;
  words[count + 1] = 0;
  return execv("/usr/bin/as", words);
}
"#;

fn verified(run: &Run) -> usize {
    let reasons = run.report.jobs.iter().filter_map(|job| job.reason.as_deref());
    reasons.filter(|reason| reason.contains("verified")).count()
}

#[test]
fn right_hits_are_verified_and_change_nothing() {
    for compiler in COMPILERS {
        let sandbox = project();
        for flags in ["-Wall -MD -c a.c warn.c", "-g -O1 a.c main.c -o app", "-E a.c"] {
            let line = format!("{compiler} {flags}");
            let oracle = sandbox.oracle(&line);
            assert_eq!(verified(&sandbox.trial(&format!("braid {line}"))), 0);
            for braid in VERIFYING {
                let run = sandbox.trial(&format!("{braid} {line}"));
                run.assert_same(&oracle).assert_own();
                assert_eq!(verified(&run), run.report.jobs.len(), "{:#?}", run.report);
            }
            sandbox.same_as(&oracle).assert_all("cached");
        }
    }
}

#[test]
fn a_split_and_a_cutoff_are_verified_and_change_nothing() {
    let (mut sandbox, line) = (project(), "clang-19 -O2 -Wall -MD -c a.c");
    sandbox.set("BRAID_REWRITE", "always");
    for declaration in ["", "int another(void);"] {
        sandbox.write("a.h", format!("#define A 41\n{declaration}\n"));
        let oracle = sandbox.oracle(line);
        let run = sandbox.braid(&format!("--verify {line}"));
        run.assert_same(&oracle).assert_own();
        let is_split = run.report.jobs.iter().any(|job| job.action == "backend");
        assert!(is_split && verified(&run) > 0, "{:#?}", run.report);
    }
}

#[test]
fn a_compile_error_is_only_the_compilers() {
    for compiler in ["clang-19", "gcc-12"] {
        let (mut sandbox, line) = (project(), format!("{compiler} -O2 -c a.c bad.c"));
        sandbox.set("BRAID_REWRITE", "always");
        let oracle = sandbox.failing_oracle(&line);
        for braid in VERIFYING {
            sandbox.trial(&format!("{braid} {line}")).assert_same(&oracle).assert_own();
        }
    }
}

#[test]
fn a_wrong_hit_is_reported_and_replaced() {
    for braid in VERIFYING {
        let sandbox =
            Sandbox::new(&[("as.c", SECRETIVE_AS), ("a.c", "int a;\n"), ("../mark", "1")]);
        sandbox.sh("mkdir tools && gcc-12 as.c -o tools/as").assert_success();
        let line = "gcc-12 -Btools/ -c a.c -o marked.o";
        sandbox.trial(&format!("braid {line}")).assert_success();
        sandbox.write("../mark", "2");
        let oracle = sandbox.oracle(line);
        let stale = sandbox.trial(&format!("braid {line}"));
        assert!(stale.assert_all("cached").files != oracle.files, "the hit is not wrong");

        let run = sandbox.trial(&format!("{braid} {line}"));
        let errors = run.assert_failure().errors();
        let is_alarm =
            |line: &str| line.starts_with("braid: verify: ") && line.contains("marked.o");
        assert!(errors.lines().any(is_alarm), "{errors}");
        assert!(run.files == oracle.files, "the plain result was not kept");

        sandbox.same_as(&oracle);
        sandbox.sh(&format!("{braid} {line}")).assert_same(&oracle);
    }
}

#[test]
fn a_compiler_that_is_not_reproducible_raises_no_alarm() {
    for line in ["gcc-12 --coverage -c a.c", "gcc-12 -O2 -flto -c a.c", "gcc-12 -c a.h"] {
        let sandbox = project();
        let oracle = sandbox.oracle(line);
        assert!(sandbox.oracle(line).files != oracle.files, "`{line}` is reproducible");
        sandbox.trial(&format!("braid {line}"));
        sandbox.trial(&format!("braid {line}")).assert_all("cached");
        sandbox.braid(&format!("--verify {line}")).assert_like(&oracle).assert_own();
    }
}

#[test]
fn a_compile_error_and_a_link_map_are_no_differences() {
    let sandbox = project();
    for _ in 0..2 {
        sandbox.braid("--verify gcc-12 a.c main.c -Wl,-Map=map").assert_success().assert_own();
    }
    sandbox.same("clang-19 -O2 -c a.c");
    sandbox.write("a.c", "int a = b;");
    let oracle = sandbox.failing_oracle("clang-19 -O2 -c a.c");
    sandbox.braid("--verify clang-19 -O2 -c a.c").assert_same(&oracle).assert_own();
}

#[test]
fn outputs_that_a_tool_writes_through_keep_their_modes_and_links() {
    for compiler in COMPILERS {
        let sandbox = project();
        let prepare = "touch a.d kept && chmod 600 a.d && ln -s kept warn.d";
        let line =
            format!("{prepare} && braid --verify {compiler} -O2 -MD -c a.c warn.c main.c t.cpp");
        let run = sandbox.sh(&line);
        run.assert_success().assert_own();
        assert!(compiler.contains("gcc") || verified(&run) > 0, "{:#?}", run.report);
        let check = "test $(stat -c %a a.d) = 600 && test -L warn.d && grep -q warn.c kept";
        sandbox.sh(check).assert_success();
    }
}
