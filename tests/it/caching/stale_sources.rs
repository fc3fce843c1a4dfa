//! Build, change one thing that a compile reads, build again.

use super::Hits::{Always, IfObserved};
use super::{BOTH, CLANG, GCC, in_both_modes};

const USES_CONFIG: [(&str, &str); 3] = [
    ("src/a.c", "#include \"sub/config.h\"\nint a = VALUE;\n"),
    ("include/sub/config.h", "#define VALUE 1\n"),
    ("gen/sub/other.h", ""),
];

#[test]
fn a_header_appears_earlier_in_the_search() {
    in_both_modes(BOTH, &USES_CONFIG, |project| {
        let line = "$CC -c -Imissing -Igen -Iinclude src/a.c";
        for (value, folder) in [(2, "gen"), (3, "missing"), (4, "src")] {
            let header = format!("{folder}/sub/config.h");
            project.follows(line, Always, |p| p.write(&header, format!("#define VALUE {value}\n")));
        }
    });
}

#[test]
fn a_dangling_link_on_the_search_path_gets_its_target() {
    in_both_modes(BOTH, &USES_CONFIG, |project| {
        project.run("mkdir far && ln -s ../../far/config.h gen/sub/config.h");
        let line = "$CC -c -Igen -Iinclude src/a.c";
        project.follows(line, Always, |p| p.write("far/config.h", "#define VALUE 2\n"));
    });
}

#[test]
fn a_link_to_an_include_folder_is_pointed_elsewhere() {
    in_both_modes(BOTH, &USES_CONFIG, |project| {
        project.write("other/sub/config.h", "#define VALUE 2\n");
        project.run("ln -s include current");
        project.follows("$CC -c -Icurrent src/a.c", Always, |p| p.run("ln -sfn other current"));
    });
}

#[test]
fn a_header_keeps_its_size_and_modification_time() {
    in_both_modes(BOTH, &USES_CONFIG, |project| {
        let date = "touch -d 2020-01-01 include/sub/config.h";
        project.run(date);
        project.follows("$CC -c -Iinclude src/a.c", Always, |project| {
            project.write("include/sub/config.h", "#define VALUE 2\n");
            project.run(date);
        });
    });
}

#[test]
fn a_file_that_a_test_did_not_find_comes_and_goes() {
    for (test, compilers) in [("__has_include", BOTH), ("__has_embed", CLANG)] {
        let source = format!("#if {test}(\"maybe.h\")\nint found;\n#endif\nint a;\n");
        in_both_modes(compilers, &[("a.c", &source)], |project| {
            let line = "$CC -std=c2x -c a.c";
            project.follows(line, Always, |p| p.write("maybe.h", "\n"));
            project.follows(line, Always, |p| p.run("rm maybe.h")).run.assert_all("cached");
        });
    }
}

#[test]
fn two_names_stop_being_one_file_for_pragma_once() {
    let source = "int a = 0\n#include \"x.h\"\n#include \"y.h\"\n;\n";
    in_both_modes(BOTH, &[("a.c", source), ("x.h", "#pragma once\n+ 1\n")], |project| {
        project.run("ln -s x.h y.h");
        project.follows("$CC -c a.c", Always, |p| {
            p.run("rm y.h; cp x.h y.h; touch -d 2020-01-01 y.h")
        });
        // gcc goes by contents and modification time.
        if project.cc == "gcc-12" {
            project.follows("$CC -c a.c", Always, |p| p.run("touch -r x.h y.h"));
        }
    });
}

#[test]
fn a_dependency_pragma_sees_a_newer_file() {
    let files = [("a.c", "#pragma GCC dependency \"parse.y\"\nint a;\n"), ("parse.y", "")];
    in_both_modes(BOTH, &files, |project| {
        project.run("touch -d 2020-01-01 parse.y; touch -d 2021-01-01 a.c");
        project.follows("$CC -c a.c", Always, |p| p.run("touch parse.y"));
    });
}

#[test]
fn a_dependency_pragma_that_a_search_would_miss_sees_a_newer_file() {
    let through_macro =
        "#define DO(x) _Pragma(#x)\n#define SAY(x) DO(x)\n#define JOIN(a, b) a##b\n";
    for source in [
        r#"_Pragma("GCC dependency \"parse.y\"")"#.to_owned(),
        format!(r#"{through_macro}SAY(GCC JOIN(depen, dency) "parse.y")"#),
        "#pragma GCC depen\\\ndency \"parse.y\"".to_owned(),
        format!("/*{}*/\n#pragma GCC dependency \"parse.y\"", " ".repeat(1 << 20)),
    ] {
        let files = [("a.c", &*format!("{source}\nint a;\n")), ("parse.y", "")];
        in_both_modes(BOTH, &files, |project| {
            project.run("touch -d 2020-01-01 parse.y; touch -d 2021-01-01 a.c");
            let before = project.build("$CC -c a.c");
            project.run("touch parse.y");
            project.build("$CC -c a.c").assert_unlike(&before);
        });
    }
}

#[test]
fn a_file_that_was_only_measured_gets_contents() {
    let source =
        "int empty = 0\n#if __has_embed(\"data\") == __STDC_EMBED_EMPTY__\n+ 1\n#endif\n;\n";
    in_both_modes(&["clang-19", "clang-22"], &[("a.c", source), ("data", "")], |project| {
        for data in ["some", ""] {
            project.follows("$CC -std=c23 -c a.c", Always, |p| p.write("data", data));
        }
    });
}

#[test]
fn embedded_data_changes() {
    let files = [("a.c", "const char a[] = {\n#embed \"data\"\n};\n"), ("data", "one")];
    in_both_modes(CLANG, &files, |project| {
        project.follows("$CC -std=c23 -c a.c", Always, |p| p.write("data", "two"));
    });
}

#[test]
fn a_file_that_the_assembler_reads_changes() {
    let files = [
        ("incbin.S", ".incbin \"data\"\n"),
        ("include.s", ".include \"data\"\n"),
        ("inline.c", "__asm__(\".inc\" \"bin \\\"data\\\"\");\n"),
        ("data", ".byte 0\n"),
    ];
    in_both_modes(BOTH, &files, |project| {
        for (index, (source, _)) in files[..3].iter().enumerate() {
            let data = format!(".byte {}\n", index + 1);
            project.follows(&format!("$CC -c {source}"), IfObserved, |p| p.write("data", data));
        }
    });
}

#[test]
fn the_clock_is_never_cached() {
    let pasted = "#define JOIN(a, b) a##b\nconst char *a = JOIN(__TI, ME__);\n";
    let files = [
        ("time.c", "const char *a = __TIME__;\n"),
        ("date.c", "const char *a = __DATE__;\n"),
        ("pasted.c", pasted),
        ("stamp.c", "const char *a = __TIMESTAMP__;\n"),
    ];
    in_both_modes(BOTH, &files, |project| {
        let line = "$CC -w -S time.c date.c pasted.c stamp.c";
        project.braid(line).assert_success().assert_all("ran");
        for job in &project.braid(line).assert_all("ran").report.jobs {
            assert!(job.reason.as_ref().unwrap().starts_with("uses __TIME__"), "{job:?}");
        }
        project.run("rm *.s");
        let before = project.build("$CC -c stamp.c");
        project.run("touch -d 2020-01-01 stamp.c");
        project.build("$CC -c stamp.c").assert_unlike(&before);
    });
}

#[test]
fn a_comment_shifts_the_line_table() {
    in_both_modes(BOTH, &[("a.c", "int a(void) { return 1; }\n")], |project| {
        for line in ["$CC -g -c a.c", "$CC -g -O2 -c a.c"] {
            project.follows(line, Always, |p| p.write("a.c", format!("// new\n{}", p.read("a.c"))));
        }
    });
}

#[test]
fn the_same_source_lies_in_another_folder() {
    let source = "#include <config.h>\nint a = VALUE;\n";
    let files = [
        ("one/a.c", source),
        ("two/a.c", source),
        ("one/include/config.h", "#define VALUE 1\n"),
        ("two/include/config.h", "#define VALUE 1\n"),
    ];
    in_both_modes(BOTH, &files, |project| {
        let objects = |flags: &str| {
            ["one", "two"].map(|folder| {
                let line = |braid| format!("cd {folder} && {braid} $CC {flags} -c a.c");
                let oracle = project.oracle(&line(""));
                project.sh(&line("braid")).assert_same(&oracle).assert_all("ran");
                let hit = project.tidied(|| project.sh(&line("braid")));
                hit.run.assert_same(&oracle).assert_all("cached");
                project.run("rm */a.o");
                oracle.files[std::path::Path::new(&format!("{folder}/a.o"))].clone()
            })
        };
        let [one, two] = objects("-g -Iinclude");
        assert!(one != two);
        project.write("two/include/config.h", "#define VALUE 2\n");
        let [one, two] = objects("-I$PWD/include");
        assert!(one != two);
    });
}

const USES_PCH: [(&str, &str); 2] = [("a.c", "int a = VALUE;\n"), ("p.h", "#define VALUE 1\n")];

#[test]
fn a_macro_in_a_precompiled_header_changes() {
    in_both_modes(BOTH, &USES_PCH, |project| {
        let (make, line) = match project.cc {
            "gcc-12" => ("$CC p.h -o q.h.gch", "$CC -include q.h -c a.c"),
            _ => ("$CC p.h -o q.pch", "$CC -include-pch q.pch -c a.c"),
        };
        project.braid(make).assert_success();
        project.follows(line, IfObserved, |project| {
            project.write("p.h", "#define VALUE 2\n");
            project.braid(make).assert_success();
        });
    });
}

#[test]
fn a_precompiled_header_follows_a_touch_of_its_source() {
    in_both_modes(CLANG, &USES_PCH, |project| {
        let (make, line) = ("$CC p.h -o p.pch", "$CC -include-pch p.pch -c a.c");
        project.prime(make, IfObserved);
        project.braid(make).assert_success();
        project.prime(line, IfObserved);
        project.run("touch -d 2020-01-01 p.h");
        project.build_failure(line);
        project.same(make);
        project.prime(line, IfObserved);
        project.run("touch -d 2020-01-01 a.c p.pch");
        assert_eq!(project.build(line).run.count("cached"), usize::from(project.observed));
    });
}

#[test]
fn a_precompiled_header_appears_beside_its_source() {
    in_both_modes(GCC, &[USES_PCH[0], USES_PCH[1], ("q.h", "#define VALUE 2\n")], |project| {
        project.follows("$CC -include p.h -c a.c", Always, |p| p.run("$CC q.h -o p.h.gch"));
    });
}

#[test]
fn the_body_of_a_template_in_a_module_changes() {
    let module =
        |n| format!("export module m;\nexport template <class T> T f() {{ return {n}; }}\n");
    let files = [("m.cppm", &*module(1)), ("a.cpp", "import m;\nint a() { return f<int>(); }\n")];
    in_both_modes(CLANG, &files, |project| {
        let make = "$CC -std=c++20 --precompile m.cppm -o m.pcm";
        project.prime(make, IfObserved);
        project.braid(make).assert_success();
        project.follows("$CC -std=c++20 -fmodule-file=m=m.pcm -c a.cpp", IfObserved, |project| {
            project.write("m.cppm", module(2));
            project.braid(make).assert_success();
        });
    });
}
