//! Checkouts at different paths share results exactly when the compiler's would be the same.

mod hidden_paths;

use crate::support::{COMPILERS, Run, Sandbox, cxx};

/// The second is long enough to wrap a depfile's lines elsewhere, and needs escaping there.
const CHECKOUTS: [&str; 2] = ["one", "a much longer name for the other #2"];
const CMAKE: &str = r#"-O1 -I"$TOP/include" -MD -MP -MT a.o -MF a.o.d -o a.o -c "$TOP/src/a.c""#;
const BOTH: [&str; 2] = ["clang-19", "gcc-12"];

fn checkouts(source: &str) -> Sandbox {
    let sandbox = Sandbox::new(&[]);
    for top in CHECKOUTS {
        let includes = "#include <assert.h>\n#include <a.h>\n#include \"b.h\"\n";
        sandbox.write(&format!("{top}/src/a.c"), format!("{includes}{source}\n"));
        sandbox.write(&format!("{top}/src/b.h"), "");
        sandbox.write(&format!("{top}/include/a.h"), "#define A 1\n");
        sandbox.write(&format!("{top}/build/.keep"), "");
        sandbox.write(&format!("{top}-build/.keep"), "");
    }
    sandbox
}

/// Runs a command in `$TOP` + `folder` of one checkout, and compares it with the bare compiler.
#[track_caller]
fn build(sandbox: &Sandbox, checkout: usize, folder: &str, command: &str) -> Run {
    let enter = format!(r#"TOP="$PWD/{}"; cd "$TOP{folder}" &&"#, CHECKOUTS[checkout]);
    let oracle = sandbox.oracle(&format!("{enter} {command}"));
    let run = sandbox.sh(&format!("{enter} braid {command}"));
    run.assert_same(&oracle).assert_own();
    run
}

#[track_caller]
fn assert_shared(sandbox: &Sandbox, folder: &str, command: &str, expected: bool) {
    build(sandbox, 0, folder, command);
    let jobs = build(sandbox, 1, folder, command).report.jobs;
    assert_eq!(jobs[0].outcome == "cached", expected, "`{command}`: {jobs:#?}");
}

#[test]
fn relative_commands_share_even_with_file_names_in_them() {
    for cc in BOTH {
        let sandbox = checkouts("const char *f = __FILE__;");
        assert_shared(&sandbox, "", &format!("{cc} -O1 -Iinclude -MD -c src/a.c"), true);
        assert_shared(&sandbox, "/build", &format!("{cc} -I../include -c ../src/a.c"), true);
    }
}

#[test]
fn absolute_commands_share_and_their_depfiles_and_warnings_name_the_right_tree() {
    for cc in COMPILERS {
        let sandbox = checkouts("#warning look\nint f(int x) { assert(x); return A; }");
        let command = format!("{cc} -DNDEBUG -fdiagnostics-color=always {CMAKE}");
        assert_shared(&sandbox, "/build", &command, true);
        let beside = build(&sandbox, 1, "-build", &command);
        assert_eq!(beside.report.jobs[0].outcome, "cached");
        assert!(beside.errors().contains(CHECKOUTS[1]));
    }
}

#[test]
fn an_absolute_file_name_in_the_program_is_never_shared() {
    for cc in BOTH {
        for source in [
            "int f(int x) { assert(x); return A; }",
            "int n = sizeof(__FILE__);",
            "#define J(a, b) a##b\nint n = sizeof(J(__FI, LE__));",
            "int f(void) { return __builtin_strlen(__builtin_FILE()); }",
        ] {
            assert_shared(&checkouts(source), "/build", &format!("{cc} {CMAKE}"), false);
        }
    }
    let lambda =
        "template <class T> int n(T) { return sizeof __PRETTY_FUNCTION__; } int x = n([]{});";
    let map = r#"-ffile-prefix-map="$TOP"=."#;
    for (cc, map) in [("clang-19", ""), ("clang-14", map), ("clang-19", map)] {
        let command = format!("{} -x c++ {map} {CMAKE}", cxx(cc));
        assert_shared(&checkouts(lambda), "/build", &command, false);
    }
}

#[test]
fn the_ir_decides_whether_clang_shares_cxx_with_absolute_paths() {
    let sandbox = checkouts("int f(int x) { assert(x); return A; }");
    let command = format!(r#"clang++-19 -x c++ -g -ffile-prefix-map="$TOP"=. {CMAKE}"#);
    build(&sandbox, 0, "/build", &command);
    let jobs = build(&sandbox, 1, "/build", &command).report.jobs;
    let outcomes: Vec<_> = jobs.iter().map(|job| (&*job.action, &*job.outcome)).collect();
    assert_eq!(outcomes, [("compile", "ran"), ("backend", "cached")]);
}

#[test]
fn debug_info_is_shared_only_under_a_map_of_every_root() {
    for cc in BOTH {
        let sandbox = checkouts("int f(int x) { assert(x); return A; }");
        for (folder, flags, shared) in [
            ("/build", "-DNDEBUG -gz", false),
            ("/build", r#"-ffile-prefix-map="$TOP"=."#, true),
            ("/build", r#"-fdebug-prefix-map="$TOP"=."#, false),
            ("/build", r#"-fdebug-prefix-map="$TOP"=. -DNDEBUG"#, true),
            ("/build", r#"-ffile-prefix-map="$TOP/src"=. -gz"#, false),
            ("/build", r#"-ffile-prefix-map="$TOP/.."=. -gz"#, false),
            ("-build", r#"-ffile-prefix-map="$TOP"=. -ffile-prefix-map="$PWD"=b -gz"#, true),
        ] {
            assert_shared(&sandbox, folder, &format!("{cc} -g {flags} {CMAKE}"), shared);
        }
        assert_shared(&sandbox, "", &format!("{cc} -g -gz -Iinclude -c src/a.c"), false);
    }
}

#[test]
fn options_that_record_paths_keep_a_result_at_home() {
    let sandbox = checkouts("static int g(int x) { return x + A; } int f(int x) { return g(x); }");
    for flags in ["--coverage", "-fsanitize=undefined", "-flto", r#"-DDATA="$TOP""#] {
        assert_shared(&sandbox, "/build", &format!("clang-19 {flags} {CMAKE}"), false);
    }
}

#[test]
fn the_other_trees_headers_decide() {
    for cc in BOTH {
        let command = format!("{cc} {CMAKE}");
        let sandbox = checkouts("int a = A;");
        sandbox.write(&format!("{}/include/a.h", CHECKOUTS[1]), "#define A 2\n");
        assert_shared(&sandbox, "/build", &command, false);

        let sandbox = checkouts("int a = A;");
        sandbox.write(&format!("{}/include/assert.h", CHECKOUTS[1]), "int hidden = 1;\n");
        assert_shared(&sandbox, "/build", &command, false);
    }
}

#[test]
fn a_path_that_leads_both_checkouts_into_the_first_is_not_moved() {
    for by_variable in [false, true] {
        let mut sandbox = checkouts("#include \"c.h\"\nint a = C;");
        let first = sandbox.path("one/include/more");
        for top in CHECKOUTS {
            let path = if by_variable { "d.h".into() } else { first.join("d.h") };
            sandbox.write(&format!("{top}/src/c.h"), format!("#include <{}>\n", path.display()));
            sandbox.write(&format!("{top}/include/more/d.h"), "#define C 1\n");
        }
        if by_variable {
            sandbox.set("CPATH", first);
        }
        let command = format!(r#"gcc-12 -ffile-prefix-map="$TOP"=. {CMAKE}"#);
        build(&sandbox, 0, "/build", &command);
        sandbox.write("one/include/more/d.h", "#define C 2\n");
        build(&sandbox, 1, "/build", &command).assert_all("ran");
    }
}

#[test]
fn a_depfile_wraps_where_the_compiler_would_at_any_length_of_the_root() {
    for cc in ["clang-14", "clang-22", "gcc-12"] {
        let sandbox = Sandbox::new(&[]);
        // Absolute and relative names alternate, so that some line ends at every column.
        for length in 1..=12 {
            let top = format!("{}$", "x".repeat(length));
            let header = |n: usize| format!("{}.h", "h".repeat(n));
            let includes: String =
                (1..=14).map(|n| format!("#include <{}>\n", header(n))).collect();
            sandbox.write(&format!("{top}/a.c"), includes);
            for n in 1..=14 {
                let folder = if n % 2 == 0 { "near" } else { "far" };
                sandbox.write(&format!("{top}/{folder}/{}", header(n)), format!("int v{n};"));
            }
            let targets =
                "-MT a.o -MT another-target-with-a-long-name.o -MT and-a-third-that-wraps-around.o";
            let command = format!(r#"{cc} -Inear -I"$PWD/far" -MMD -MP {targets} -c a.c"#);
            let oracle = sandbox.oracle(&format!("cd '{top}' && {command}"));
            let run = sandbox.sh(&format!("cd '{top}' && braid {command}"));
            run.assert_same(&oracle);
            assert_eq!(run.report.jobs[0].outcome == "cached", length > 1, "{cc} in {top}");
        }
    }
}

#[test]
fn results_of_split_compiles_move_too() {
    let mut sandbox = checkouts("");
    sandbox.set("BRAID_REWRITE", "always");
    let heavy = "#include <stdio.h>\n#include <stdlib.h>\n#include <a.h>\n";
    for (top, n) in CHECKOUTS.iter().flat_map(|top| (0..8).map(move |n| (top, n))) {
        sandbox.write(
            &format!("{top}/src/f{n}.c"),
            format!("{heavy}int f{n}(void) {{ return A; }}\n"),
        );
    }
    for paths in ["-Iinclude -c src/f*.c", r#"-I"$TOP/include" -c "$TOP"/src/f*.c"#] {
        let command = format!("clang-19 -O2 -MD {paths}");
        let jobs = build(&sandbox, 0, "", &command).report.jobs;
        assert!(jobs.iter().any(|job| job.action == "backend"));
        let run = build(&sandbox, 1, "", &command);
        assert_eq!(run.assert_all("cached").count("cached"), 8);
    }
}
