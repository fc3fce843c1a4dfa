//! Build, then rename or delete outputs or change what a link reads, and build again.

use super::Hits::{Always, IfObserved};
use super::{BOTH, CLANG, in_both_modes};
use crate::support::{Sandbox, apple_flags};

const FILES: [(&str, &str); 2] =
    [("a.c", "#include \"a.h\"\nint main(void) { return f(); }\n"), ("a.h", "int f(void);\n")];

#[test]
fn the_output_gets_another_name() {
    in_both_modes(BOTH, &FILES, |project| {
        for (flags, hits) in [
            ("-MD -MP", Always),
            ("-MD -MT NAME -MF deps", Always),
            ("-MD -MQ NAME -MF NAME.deps", Always),
            ("-Wp,-MD,NAME.deps", Always),
            ("-g -gsplit-dwarf", IfObserved),
            ("--coverage -frandom-seed=1", IfObserved),
        ] {
            let line = |name| format!("$CC {flags} -c a.c -o NAME.o").replace("NAME", name);
            project.prime(&line("one"), hits);
            project.build(&line("two"));
        }
    });
}

#[test]
fn deleted_side_outputs_come_back() {
    in_both_modes(BOTH, &FILES, |project| {
        for flags in ["-fstack-usage", "-save-temps=obj"] {
            let hit = project.prime(&format!("$CC {flags} -c a.c -o one.o"), IfObserved);
            assert!(hit.made.len() > 1, "{flags} leaves more than the object");
            project.build(&format!("$CC {flags} -c a.c -o two.o"));
        }
    });
}

#[test]
fn a_time_trace_is_measured_afresh() {
    in_both_modes(CLANG, &FILES, |project| {
        let line = "$CC -ftime-trace -c a.c";
        let oracle = project.oracle(line);
        for _ in 0..2 {
            project.tidied(|| project.braid(line)).run.assert_like(&oracle).assert_all("ran");
        }
    });
}

#[test]
fn a_hit_removes_what_the_compiler_would() {
    in_both_modes(super::GCC, &FILES, |project| {
        project.prime("$CC --coverage -c a.c -frandom-seed=1", IfObserved);
        project.prime("$CC -fprofile-arcs -S a.c -frandom-seed=1", IfObserved);
        let line = "$CC --coverage -S a.c";
        project.braid(line).assert_success();
        project.write("a.gcda", "counts of an earlier program");
        let oracle = project.oracle(line);
        project.braid(line).assert_like(&oracle);
    });
}

#[test]
fn what_a_link_reads_changes() {
    let library = |folder: &str, n: u8| {
        format!("mkdir -p {folder}; echo 'int f(void) {{ return {n}; }}' | $CC -xc -c - -o ../f.o")
            + &format!(" && ar rcD {folder}/libf.a ../f.o")
    };
    let start = |n: u8| format!("echo 'int mark = {n};' | $CC -xc -c - -o start/crtn.o");
    for linker in ["", "-fuse-ld=lld"] {
        in_both_modes(if linker.is_empty() { BOTH } else { CLANG }, &FILES, |project| {
            project.write("script.ld", "symbol = 1;\n");
            project.run(&format!("$CC -c a.c; mkdir start; {}; {}", library("late", 1), start(1)));
            let line = format!("$CC {linker} -Bstart/ a.o script.ld -Learly -Llate -lf -o app");
            project.follows(&line, IfObserved, |p| p.run(&library("late", 2)));
            project.follows(&line, IfObserved, |p| p.run(&library("early", 3)));
            project.follows(&line, IfObserved, |p| p.write("script.ld", "symbol = 2;\n"));
            project.follows(&line, IfObserved, |p| p.run(&start(2)));
        });
    }
}

#[test]
fn a_link_with_a_random_id_or_into_its_own_input_runs_every_time() {
    in_both_modes(BOTH, &[("a.c", "int main(void) { return 0; }\n")], |project| {
        project.run("$CC -c a.c");
        let random = || project.tidied(|| project.braid("$CC a.o -Wl,--build-id=uuid"));
        random().assert_unlike(&random());
    });
    in_both_modes(CLANG, &[("a.c", "static int a = 1;\n")], |project| {
        project.run("$CC -c a.c && cp a.o sum.o");
        for _ in 0..2 {
            project.same("$CC -fuse-ld=lld -r a.o -Wl,sum.o -o sum.o").assert_all("ran");
        }
    });
}

#[test]
fn a_hit_for_an_apple_target_has_a_usable_dsym() {
    in_both_modes(CLANG, &[("a.c", "int main(void) { return 0; }\n")], |project| {
        let line = format!("$CC {} -fuse-ld=lld -g a.c -o app", apple_flags());
        for round in 0..2 {
            project.run("rm -rf app app.dSYM");
            let run = project.braid(&line);
            assert_eq!(run.assert_success().errors(), "");
            if round == 1 && project.observed {
                run.assert_all("cached");
            }
            let found = project.sh("llvm-dwarfdump-19 --name=main app.dSYM").output();
            assert!(found.contains("DW_TAG_subprogram"), "{found}");
            let uuids =
                project.sh("llvm-dwarfdump-19 --uuid app app.dSYM | cut -d' ' -f2 | uniq -c");
            assert!(uuids.output().trim().starts_with("2 "), "{}", uuids.output());
        }
    });
}

#[test]
fn a_debug_map_follows_the_time_of_an_object() {
    in_both_modes(CLANG, &[("a.c", "int main(void) { return 0; }\n")], |project| {
        project.set("ZERO_AR_DATE", "0");
        project.run(&format!("$CC {} -g -c a.c", apple_flags()));
        let line = format!("$CC {} -fuse-ld=lld a.o -o app", apple_flags());
        project.follows(&line, IfObserved, |p| p.run("touch -d 2020-01-01 a.o"));
    });
}

#[test]
fn an_output_that_the_tool_does_not_write_is_left_alone() {
    for observe in ["1", "0"] {
        for line in [
            "clang-19 -c m.c -o a.out -Xclang -fsyntax-only",
            "clang-19 m.c -Wl,--output=other",
            "gcc-12 m.c -Wl,--output=other",
        ] {
            let mut sandbox = Sandbox::new(&[("m.c", "int main(void) {}\n")]);
            sandbox.set("BRAID_OBSERVE", observe);
            for text in ["old", "new"] {
                sandbox.write("a.out", text);
                sandbox.same(line);
                assert_eq!(sandbox.read("a.out"), text);
            }
        }
    }
}

#[test]
fn a_depfile_that_was_the_object_too_is_not_served_as_a_depfile() {
    in_both_modes(BOTH, &FILES, |project| {
        project.build("$CC -MD -MF a.o -c a.c -o a.o");
        project.prime("$CC -MD -MF a.d -c a.c -o a.o", Always);
        project.build("$CC -MD -MF ./a.o -c a.c -o a.o");
    });
}
