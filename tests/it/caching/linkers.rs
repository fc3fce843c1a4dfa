//! Links whose tools rename their output, list its folder, or run make.

use super::Hits::IfObserved;
use super::{BOTH, GCC, Project, observed};

const FILES: [(&str, &str); 2] = [
    ("main.c", "int value(void);\nint main(void) { return value(); }\n"),
    ("value.c", "int value(void) { return VALUE; }\n"),
];

fn archive(project: &Project, flags: &str, name: &str) {
    project.run(&format!("$CC {flags} -c main.c value.c && rm -f {name} && ar rc {name} value.o"));
}

#[test]
fn mold() {
    observed(BOTH, &FILES, |project| {
        let line = "$CC -fuse-ld=mold main.o -L. -lvalue -o app";
        archive(project, "-DVALUE=1", "libvalue.a");
        project.follows(line, IfObserved, |it| archive(it, "-DVALUE=2", "libvalue.a"));
        project.prime("$CC -fuse-ld=mold -shared value.o -o libvalue.so", IfObserved);

        // It reuses the file of an old output, of which nothing may show.
        archive(project, "-DVALUE=3", "libvalue.a");
        let afresh = project.oracle(line);
        project.run("yes | head -c 99999 > app && chmod +x app");
        project.same(line).assert_same(&afresh).assert_all("ran");
        project.same(line).assert_all("cached");
        project.run("rm app");
        project.same(line).assert_all("cached");
    });
}

#[test]
fn gold_with_its_outputs_folder_on_the_library_path() {
    observed(BOTH, &FILES, |project| {
        let line = "$CC -fuse-ld=gold main.o -Lfirst -L. -lvalue -o app";
        project.run("mkdir first");
        archive(project, "-DVALUE=1", "libvalue.a");
        project.follows(line, IfObserved, |it| archive(it, "-DVALUE=2", "libvalue.a"));
        project.run("touch unrelated first/unrelated");
        project.build(line).run.assert_all("cached");
        for new in [
            "$CC -DVALUE=3 -fPIC -shared value.c -o libvalue.so",
            "ar rc first/libvalue.a value.o",
            // The driver asks for this one.
            "echo 'INPUT(-lm) EXTERN(cos)' > libgcc.a",
        ] {
            project.follows(line, IfObserved, |it| it.run(new));
        }
    });
}

#[test]
fn gccs_parallel_lto() {
    observed(&["gcc-12", "gcc-16"], &FILES, |project| {
        let line = "$CC -O2 -flto=auto -flto-partition=1to1 main.o -Wl,value.o -o app";
        project.run("$CC -O2 -flto -DVALUE=1 -c main.c value.c");
        project.follows(line, IfObserved, |it| it.run("$CC -O2 -flto -DVALUE=2 -c value.c"));

        // Under a jobserver, gcc's make is given the flags of the user's.
        project.write("Makefile", format!("all:\n\t@+$(BEFORE) {}\n", line.replace('$', "$$")));
        project.run("$CC -O2 -flto -DVALUE=3 -c value.c");
        let oracle = project.oracle("make -j2");
        for outcome in ["ran", "cached"] {
            project.trial("make -j2 BEFORE=braid").assert_same(&oracle).assert_all(outcome);
        }
    });
}

#[test]
fn parallel_lto_is_not_stored_if_its_make_could_read_any_variable() {
    observed(GCC, &FILES, |project| {
        let line = "$CC -flto=2 main.o value.o -o app";
        project.run("$CC -flto -DVALUE=1 -c main.c value.c");
        project.write("more.mk", "$(warning $(WORD))\n");
        let refusal =
            |it: &Project, line: &str| it.build(line).run.report.jobs.remove(0).not_stored;
        assert_eq!(refusal(project, &format!("{line}'$(X)' ")).unwrap(), "runs a script");
        project.follows(line, IfObserved, |it| it.set("MAKEFILES", "more.mk"));
        assert_eq!(refusal(project, line).unwrap(), "runs a script");
    });
}

#[test]
fn another_linker_that_moves_its_old_output_is_not_stored() {
    observed(GCC, &FILES, |project| {
        let ld = r#"int main(int n, char **v) { rename("app", ".old"); return execv("/usr/bin/ld", v); }"#;
        project.write("ld.c", ld);
        project.run("mkdir bin && $CC -w ld.c -o bin/ld && $CC -DVALUE=1 -c main.c value.c");
        let run = project.build("$CC -Bbin main.o value.o -o app").run;
        assert_eq!(
            run.report.jobs[0].not_stored.as_deref(),
            Some("made a call that cannot be replayed")
        );
    });
}

#[test]
fn a_library_that_a_linker_asked_for_by_name_appears() {
    observed(GCC, &FILES, |project| {
        let ld = r#"int main(int n, char **v) { dlopen("libextra.so", 1); return execv("/usr/bin/ld", v); }"#;
        project.write("ld.c", ld);
        project.write(
            "extra.c",
            r#"__attribute__((constructor)) void say() { write(2, "extra", 5); }"#,
        );
        project.run("mkdir bin && $CC -w ld.c -Wl,-rpath,'$ORIGIN' -o bin/ld && $CC -DVALUE=1 -c main.c value.c");
        let add = |it: &mut Project| it.run("$CC -w -fPIC -shared extra.c -o bin/libextra.so");
        let run = project.follows("$CC -Bbin main.o value.o -o app", IfObserved, add).run;
        assert!(run.report.jobs[0].not_stored.is_some());
    });
}

#[test]
fn a_failed_link_leaves_an_old_output_as_the_compiler_does() {
    observed(BOTH, &FILES, |project| {
        project.run("$CC -c main.c");
        for options in ["-fuse-ld=mold", "-fuse-ld=gold", "-fuse-ld=bfd", "-Wl,--bogus"] {
            project.write("app", "old");
            project.same_failure(&format!("$CC {options} main.o -o app"));
        }
    });
}

#[test]
fn what_lto_says_of_a_jobserver_is_not_replayed_under_another() {
    observed(GCC, &FILES, |project| {
        project.run("$CC -O2 -flto -fno-inline -DVALUE=1 -c main.c value.c");
        let link = "$CC -O2 -flto -flto-partition=max main.o value.o -o app";
        project.write("Makefile", format!("all:\n\t+@$(LAUNCHER) ${link}\n"));
        let make = |jobs| {
            let oracle = project.oracle(&format!("make {jobs}"));
            let run = project.trial(&format!("LAUNCHER=braid make {jobs}"));
            (run.assert_same(&oracle).count("cached"), run.errors().contains("serial"))
        };
        assert_eq!(
            ["", "-j2", "-j3", ""].map(make),
            [(0, true), (0, false), (1, false), (1, true)]
        );
    });
}

#[test]
fn a_link_that_may_find_its_own_output_or_is_shuffled_is_not_stored() {
    observed(BOTH, &FILES, |project| {
        archive(project, "-DVALUE=1 -fPIC", "libvalue.a");
        let whole = "-shared -o libvalue.so -L. -Wl,--whole-archive -lvalue -Wl,--no-whole-archive";
        for _ in 0..2 {
            project.same(&format!("$CC -fuse-ld=mold {whole}")).assert_all("ran");
            project
                .braid("$CC -fuse-ld=mold -Wl,--shuffle-sections main.o value.o")
                .assert_all("ran");
        }
    });
}
