//! What a driver reads, sets or does that its `-###` does not show.

use crate::driver::project;
use crate::support::{COMPILERS, Sandbox};

/// Checks that Braid leaves a command to the compiler, for `reason`.
#[track_caller]
fn handed_over(sandbox: &Sandbox, line: &str, reason: &str) {
    let oracle = sandbox.oracle(line);
    let run = sandbox.trial(&format!("braid {line}"));
    assert_eq!(run.assert_same(&oracle).report.handed_over.as_deref(), Some(reason), "{line}");
}

#[test]
fn a_response_file_that_compilers_read_differently_is_left_to_them() {
    let sandbox = project();
    for text in [
        r#"'-DM="hi\n"'"#,
        r#"'-DM="a\\b"'"#,
        r#""-DM=a\b""#,
        "-DM=a\\\nb",
        "-DM=a\x0c-DN",
        "-I \"\" -Iout",
        "-DM='a",
        "-DM=a\\",
        "-DM\0",
    ] {
        sandbox.write("inner", text);
        sandbox.write("outer", "-c a.c @inner");
        for compiler in ["clang-19", "gcc-12"] {
            handed_over(&sandbox, &format!("{compiler} @outer"), "unreadable-arguments");
        }
    }
    handed_over(&sandbox, "clang-19 --rsp-quoting=windows -c a.c", "unreadable-arguments");
}

#[test]
fn quotes_dollars_and_backslashes_reach_the_tools() {
    let sandbox = project();
    sandbox.write("m.c", "A B C D E\n");
    sandbox.write("flags", r#"-DA=\"y\" -DB="\"a \$b\\n\"" '-DC="c d"' -I"sp ace" '-DD='"'d'""#);
    for compiler in COMPILERS {
        let run = sandbox.same(&format!(r#"{compiler} -E -P @flags '-DE="`$\\|" |' -I '' m.c"#));
        assert_eq!(run.output().trim(), r#""y" "a $b\n" "c d" 'd' "`$\\|" |"#);
    }
}

#[test]
fn a_line_break_in_the_plan_is_not_misread() {
    let mut sandbox = project();
    sandbox.write("line\nbreak/a.c", "int a;\n");
    sandbox.set("PWD", sandbox.path("line\nbreak"));
    let line = |braid| format!("cd line?break && {braid} clang-19 -g -c a.c");
    sandbox.trial(&line("braid")).assert_same(&sandbox.oracle(&line("")));
}

#[test]
fn the_tools_of_a_moved_gcc_get_its_variables() {
    let sandbox = project();
    sandbox
        .sh("top=$(gcc-12 -print-file-name=) && mkdir -p ../moved/bin ../moved/lib/gcc/$(gcc-12 -dumpmachine) && \
             cp $(which gcc-12) ../moved/bin/gcc && ln -s $top ../moved/lib/gcc/$(gcc-12 -dumpmachine)/12")
        .assert_success();
    for tool in ["as", "ld"] {
        let names = "^(GCC|COLLECT_GCC=|COMPILER|LIBRARY)";
        let body = format!("env | grep -E '{names}' | sort >&2\nexec /usr/bin/{tool} \"$@\"");
        sandbox.script(&format!("tools/{tool}"), &body);
    }
    for words in ["-c a.c main.c -iprefix out/", "-c s.s", "a.o main.o"] {
        for (gcc, moved) in [("../moved/bin/gcc", true), ("gcc-12", false)] {
            let run = sandbox.same(&format!("{gcc} -Btools/ {words}"));
            assert_eq!(run.errors().contains("GCC_EXEC_PREFIX="), moved, "{}", run.errors());
        }
    }
}

#[test]
fn only_known_libraries_may_be_preloaded() {
    let mut sandbox = project();
    let oracle = sandbox.oracle("fakeroot gcc-12 -c a.c");
    sandbox.trial("fakeroot braid gcc-12 -c a.c").assert_same(&oracle).assert_own();
    // It acts as the library of `mold -run` does.
    sandbox.write(
        "swap.c",
        r#"#define _GNU_SOURCE
        #include <dlfcn.h>
        #include <string.h>
        int posix_spawn(void *pid, const char *path, void *a, void *b, void *argv, void *env) {
          int (*next)(void *, const char *, void *, void *, void *, void *) = dlsym(RTLD_NEXT, "posix_spawn");
          char *name = strrchr(path, '/');
          return next(pid, name && !strcmp(name, "/ld") ? "/usr/bin/ld.gold" : path, a, b, argv, env); }"#,
    );
    sandbox.sh("gcc-12 -shared -fPIC swap.c -o ../swap.so").assert_success();
    sandbox.set("LD_PRELOAD", sandbox.beside("swap.so"));
    handed_over(&sandbox, "clang-19 a.c main.c -o app", "preloaded-library");
    sandbox.sh("braid clang-19 a.c main.c -o app && grep -q gold app").assert_success();
}

#[test]
fn tools_that_append_to_one_file_run_in_turn() {
    for name in ["DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES"] {
        let mut sandbox = project();
        sandbox.set(name, "deps");
        handed_over(&sandbox, "gcc-12 -c t.cpp a.c main.c", "driver-does-work");
    }
    let mut sandbox = project();
    sandbox.set("CC_PRINT_HEADERS", "1");
    sandbox.set("CC_PRINT_HEADERS_FILE", "headers");
    handed_over(&sandbox, "clang-19 -c a.c main.c", "driver-does-work");
}

#[test]
fn a_driver_that_reads_an_unknown_variable_gets_the_command() {
    let mut sandbox = project();
    sandbox.set("UNREAD", "1");
    sandbox.set("CPATH", "out");
    sandbox.same("clang-19 -c a.c main.c");
    // LLVM reads this one at every start, only to keep some functions from being optimised away.
    sandbox.set("LLVM_IGNORED_ENV_VAR", "1");
    for _ in ["asked", "cached"] {
        handed_over(&sandbox, "clang-22 -c a.c main.c", "driver-does-work");
    }
}

#[test]
fn an_assembler_that_could_name_its_input_gets_the_pipe() {
    let sandbox = project();
    for option in ["-Wa,-adhln=list", "-Wa,--MD,deps", "-Wa,--gdwarf-5"] {
        handed_over(&sandbox, &format!("gcc-12 -pipe {option} -c a.c"), "trouble-in-pipe");
    }
    sandbox.same("gcc-12 -pipe -g -gz -Iout -ffile-prefix-map=/a=/b -Wa,--noexecstack -c a.c u.S");
    sandbox.same("aarch64-linux-gnu-gcc -pipe -g -march=armv8-a -c a.c");
}

#[test]
fn any_temporary_folder_and_umask_will_do() {
    for folder in ["../a$", "../a\"b", "../a\\b", "../a\nb", "../relative", ""] {
        let mut sandbox = project();
        std::fs::create_dir_all(sandbox.path(folder)).unwrap();
        sandbox.set("TMPDIR", folder);
        for compiler in ["clang-19", "gcc-12"] {
            let line = format!("{compiler} a.c main.c -o app");
            sandbox.same(&line);
            sandbox.write("a.c", format!("int a(void) {{ return {}; }}\n", compiler.len()));
            sandbox.same(&line);
        }
    }
    let sandbox = project();
    sandbox.script("tools/as", "stat -c %a \"$TMPDIR\"\nexec /usr/bin/as \"$@\"");
    let run = sandbox.sh("umask 177 && braid --no-cache gcc-12 -Btools/ -c a.c");
    assert_eq!(run.assert_success().assert_own().output(), "700\n");
}

#[test]
fn a_recorded_command_names_all_of_hundreds_of_sources() {
    let sandbox = project();
    (0..401).for_each(|n| sandbox.write(&format!("many/{n}.c"), ""));
    sandbox.write("cfg/my.cfg", "-frecord-command-line\n");
    sandbox.same("clang-19 --config cfg/my.cfg -c many/*.c");
}

#[test]
fn a_configuration_file_can_have_words_for_links_only() {
    let sandbox = project();
    sandbox.write("cfg/my.cfg", "-O1\n$-Wl,-z,now\n$-lm\n");
    for words in ["-c a.c", "a.c main.c -o app"] {
        sandbox.same(&format!("clang-22 --config cfg/my.cfg {words}"));
    }
}

#[test]
fn an_object_never_names_the_folder_of_temporaries() {
    let sandbox = Sandbox::new(&[("empty.S", "#ifdef OTHER\nnop\n#endif\n"), ("full.S", "nop\n")]);
    for clang in ["clang-14", "clang-19", "clang-19"] {
        handed_over(&sandbox, &format!("{clang} -g -c empty.S"), "names-temporary");
        sandbox.same(&format!("{clang} -g -c full.S"));
    }
}
