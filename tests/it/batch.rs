//! `braid build`.

use serde_json::{Value, json};

use crate::driver::project;
use crate::support::{Run, Sandbox};

fn entry(sandbox: &Sandbox, file: &str, command: &str) -> Value {
    json!({"directory": sandbox.path(""), "file": file, "command": command})
}

fn save(sandbox: &Sandbox, entries: &[(&str, &str)]) {
    let entries: Vec<_> = entries.iter().map(|(file, line)| entry(sandbox, file, line)).collect();
    sandbox.write("compile_commands.json", serde_json::to_string_pretty(&entries).unwrap());
}

fn outputs(run: &Run) -> Vec<&str> {
    run.report.jobs.iter().map(|job| &*job.outputs[0]).collect()
}

#[test]
fn builds_every_entry_as_its_command_would() {
    let sandbox = project();
    let entries = json!([
        entry(&sandbox, "warn.c", "clang-19 -c warn.c -o new/deep/warn.o -MD -MF deps/warn.d"),
        entry(&sandbox, "a.c", "ccache gcc-12 -c a.c \"-DT=\\\"a b\\\"\""),
        entry(&sandbox, "main.c", "braid -j2 clang-14 -c main.c"),
        entry(&sandbox, "main.c", "braid -j2 clang-14 -c main.c"),
        {"directory": "sp ace", "file": "é.c", "arguments": ["clang-22", "-g", "-c", "é.c"], "x": [1]},
        entry(&sandbox, "pre.i", "env gcc-12 -c pre.i"),
    ]);
    let text = serde_json::to_string_pretty(&entries).unwrap().replace('\n', "\r\n");
    sandbox.write("compile_commands.json", format!("\u{feff}{text}"));
    let oracle = sandbox.oracle(
        "mkdir -p new/deep deps; clang-19 -c warn.c -o new/deep/warn.o -MD -MF deps/warn.d; gcc-12 -c a.c; \
         clang-14 -c main.c; gcc-12 -c pre.i; cd 'sp ace'; clang-22 -g -c é.c",
    );
    let cold = sandbox.trial("braid build");
    assert_eq!(cold.assert_same(&oracle).count("ran"), 6);
    assert_eq!(cold.report.jobs[5].reason.as_deref(), Some("handed over: unknown-compiler"));
    let warm = sandbox.trial("cd out && braid build ../compile_commands.json");
    assert_eq!(warm.assert_same(&oracle).count("cached"), 5);
}

#[test]
fn commands_that_ask_for_the_same_work_run_it_once() {
    for (cc, options) in [("clang-19", ""), ("clang-19", "--no-cache"), ("gcc-12", "--no-cache")] {
        let sandbox = project();
        let lines = ["one", "two", "three"].map(|name| format!("{cc} -c warn.c -o {name}.o"));
        save(&sandbox, &lines.each_ref().map(|line| ("warn.c", &**line)));
        let run = sandbox.trial(&format!("braid -j3 {options} build"));
        run.assert_same(&sandbox.oracle(&lines.join("; ")));
        assert_eq!(run.count("cached"), 2 * run.count("ran"), "{:#?}", run.report);
        assert!(run.count("ran") > 0);
    }
}

#[test]
fn entries_that_share_files_leave_what_a_serial_run_would() {
    let (one, two) = ("-DV=1 -c v.c -o v.o", "-DV=2 -c v.c -o v.o");
    for lines in [
        &[one, two, one][..],
        &[one, "v.c v.o -o one", two, "v.c v.o -o two", "v.c v.o -o one"],
        &["-DV=1 -shared v.c -o libv.so", "v.c -L. -lv -o one", "v.c -Wl,libv.so -o two"],
        &["-DV=1 -E -P v.c -o v.h", "-include v.h -c v.c"],
        &["-O2 -include stdlib.h -Wp,-MD,v.d -c v.c", "-Wp,-MD,v.d -c v.c -o w.o"],
        &["-DV=bad -c v.c -o v.o", two],
    ] {
        let source =
            "#ifdef V\nint v = V;\n#else\nextern int v;\nint main() { return v; }\n#endif\n";
        let sandbox = Sandbox::new(&[("v.c", source)]);
        let lines: Vec<_> = lines.iter().map(|line| format!("gcc-12 -fPIC {line}")).collect();
        save(&sandbox, &lines.iter().map(|line| ("v.c", &**line)).collect::<Vec<_>>());
        let oracle = sandbox.oracle(&lines.join("; "));
        let run = sandbox.trial("braid -j4 build -k; true");
        run.assert_same(&oracle).assert_own();
    }
}

#[test]
fn utf_16_and_latin_1_files_are_read() {
    let sandbox = project();
    let text =
        json!([entry(&sandbox, "sp ace/é.c", "clang-19 -c 'sp ace/é.c' -o e.o")]).to_string();
    let wide: Vec<_> =
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    sandbox.write("compile_commands.json", wide);
    sandbox.braid("build").assert_all("ran");
    sandbox.sh("cp a.c \"$(printf '\\351').c\"").assert_success();
    let narrow =
        b"[{\"directory\": \".\", \"file\": \"\xe9.c\", \"command\": \"gcc-12 -S \xe9.c\"}]";
    sandbox.write("compile_commands.json", narrow);
    sandbox.braid("build").assert_all("ran");
}

#[test]
fn files_choose_entries() {
    let sandbox = project();
    let spaced = "clang-19 -c 'sp ace/é.c' -o out/e.o";
    save(
        &sandbox,
        &[("a.c", "clang-19 -c a.c"), ("bad.c", "clang-19 -c bad.c"), ("sp ace/é.c", spaced)],
    );
    assert_eq!(outputs(&sandbox.braid("build . ./a.c")), ["a.o"]);
    assert_eq!(outputs(&sandbox.braid("build a.c out/e.o")), ["a.o", "out/e.o"]);
    assert_eq!(outputs(&sandbox.braid("build . 'sp ace'")), ["out/e.o"]);
    assert!(sandbox.braid("build . main.c").errors().contains("no entry builds"));
}

#[test]
fn a_failure_stops_the_build_unless_it_keeps_going() {
    let sandbox = project();
    sandbox.write("bad.c", format!("/*{}*/ error", " ".repeat(9000)));
    save(&sandbox, &[("bad.c", "clang-19 -c bad.c"), ("a.c", "clang-19 -c a.c")]);
    let run = sandbox.braid("build -j1");
    assert_eq!((run.status.code(), run.count("failed"), run.count("skipped")), (Some(1), 1, 1));
    let run = sandbox.braid("build -j1 --keep-going");
    assert_eq!((run.status.code(), run.count("failed"), run.count("ran")), (Some(1), 1, 1));
}

/// Lists `lines` last to first, and checks that the build is as if they had run first to last.
fn builds_backwards(sandbox: &Sandbox, lines: &[(&str, &str)]) -> Run {
    save(sandbox, &lines.iter().rev().copied().collect::<Vec<_>>());
    let script: Vec<_> = lines.iter().map(|(_, line)| *line).collect();
    let oracle = sandbox.oracle(&script.join(" && "));
    let run = sandbox.trial("braid build");
    run.assert_like(&oracle).assert_own().assert_success();
    run
}

#[test]
fn an_entry_runs_after_the_header_that_it_uses() {
    let sandbox = project();
    sandbox.write("use.c", "int use = A;\n");
    let make = ("a.h", "clang-19 -x c-header a.h -o out/a.pch");
    let by_cmake = "clang-19 -Xclang -include-pch -Xclang out/a.pch -c use.c";
    builds_backwards(&sandbox, &[make, ("use.c", by_cmake)]).assert_all("ran");
    assert_eq!(outputs(&sandbox.trial("braid build . use.c")), ["out/a.pch", "use.o"]);
    let make = ("a.h", "clang-19 a.h -o out/only.h.pch");
    builds_backwards(&sandbox, &[make, ("use.c", "clang-19 -include out/only.h -c use.c")]);
    let make = ("a.h", "gcc-12 -c a.h -o out/only.h.gch");
    builds_backwards(&sandbox, &[make, ("use.c", "gcc-12 -Iout -include only.h -c use.c")])
        .assert_all("ran");
}

#[test]
fn an_entry_runs_after_the_modules_that_it_imports() {
    let sandbox = Sandbox::new(&[
        ("part.cppm", "export module m:part;\nexport int f() { return 0; }\n"),
        ("m.cppm", "export module m;\nexport import :part;\n"),
        ("use.cpp", "import m;\nint main() { return f(); }\n"),
    ]);
    let cc = "clang++-19 -std=c++20 -fprebuilt-module-path=.";
    let lines = [
        ("part.cppm", &*format!("{cc} --precompile part.cppm -o m-part.pcm")),
        ("m.cppm", &*format!("{cc} -c m.cppm -fmodule-output=m.pcm")),
        ("use.cpp", &*format!("{cc} -c use.cpp")),
    ];
    builds_backwards(&sandbox, &lines).assert_all("ran");
    sandbox.write("part.cppm", "export module m:part;\nimport m;\n");
    assert!(sandbox.braid("build").errors().contains("needs its own output"));
}

#[test]
fn a_broken_file_is_refused_before_anything_runs() {
    let sandbox = project();
    let good = entry(&sandbox, "a.c", "gcc-12 -c a.c");
    for (second, cause) in [
        (r#"{"directory": ".", "file": "b.c"}"#, "has no `arguments` or `command` at line 2"),
        (r#"{"file": "b.c", "command": "cc"}"#, "missing field `directory` at line 2"),
        (r#"{"directory": ".", "file": "b.c", "command": "cc 'b"}"#, "unclosed quote at line 2"),
        (r#"{"directory": ".", "file": "b.c", "arguments": []}"#, "is empty at line 2"),
        (r#"{"directory": "." "file"}"#, "expected `,` or `}` at line 2 column 19"),
        ("7", "expected an entry with"),
    ] {
        sandbox.write("compile_commands.json", format!("[{good},\n{second}]"));
        let run = sandbox.braid("build");
        assert!(run.errors().contains("compile_commands.json: "), "{}", run.errors());
        assert!(run.errors().contains(cause), "{}", run.errors());
        assert!(run.status.code() == Some(2) && !sandbox.path("a.o").exists());
    }
    assert!(sandbox.braid("build out").errors().contains("cannot read"));
}

#[test]
fn entries_that_write_one_default_name_run_in_turn() {
    let slow: String = (0..400).map(|n| format!("int f{n}(void) {{ return {n}; }}\n")).collect();
    let sandbox = Sandbox::new(&[("p/x.c", &slow), ("q/x.c", "int q;\n")]);
    for words in ["-c", "-S", "-MD -c"] {
        let [p, q] = ["p", "q"].map(|folder| format!("gcc-12 {words} {folder}/x.c"));
        save(&sandbox, &[("p/x.c", &p), ("q/x.c", &q)]);
        let oracle = sandbox.oracle(&format!("{p} && {q}"));
        sandbox.trial("braid build -j4").assert_same(&oracle).assert_own();
    }
}

#[test]
fn bears_record_of_a_link_leaves_the_program_alone() {
    let sandbox = project();
    sandbox.write("Makefile", "all:\n\tgcc-12 a.c main.c -o app.bin\n\tgcc-12 a.c main.c -o app\n\tgcc-12 -c warn.c -o warn.pico\n");
    let before = sandbox.sh("bear -- make");
    sandbox.sh("rm app warn.pico").assert_success();
    let run = sandbox.braid("build");
    assert_eq!(run.assert_success().errors().matches("in place of a program").count(), 4);
    let file = |run: &Run, name: &str| run.files.get(std::path::Path::new(name)).cloned();
    assert!(file(&run, "app").is_none() && file(&run, "app.bin") == file(&before, "app.bin"));
    assert!(file(&run, "warn.pico") == file(&before, "warn.pico"));
}

#[test]
fn only_the_compiles_of_ninjas_database_run() {
    let sandbox = project();
    let rules = "rule cc\n command = gcc-12 -c $in -o $out\n\
                 rule ar\n command = rm -f $out && ar rc $out $in\n\
                 rule link\n command = gcc-12 $in -o $out\n\
                 rule remove\n command = rm $in\n\
                 build a.o: cc a.c\nbuild main.o: cc main.c\nbuild liba.a: ar a.o\n\
                 build app: link main.o liba.a\nbuild all: phony app\nbuild tidy: remove warn.c\n";
    sandbox.write("build.ninja", rules);
    sandbox.sh("ninja -t compdb > compile_commands.json").assert_success();
    let oracle = sandbox.oracle("gcc-12 -c a.c main.c");
    sandbox.braid("build").assert_same(&oracle).assert_own();
    save(&sandbox, &[("a.c", "cd out && gcc-12 -c ../a.c")]);
    assert!(sandbox.braid("build").assert_failure().errors().contains("needs a shell"));
}

/// A CMake project for make whose program prints `P` and ends with the status `V`.
fn cmake_project(settings: &str) -> Sandbox {
    let lists = "cmake_minimum_required(VERSION 3.21)\nproject(p C)\n\
                 set(CMAKE_EXPORT_COMPILE_COMMANDS ON)\nadd_executable(app record-player.c)\n";
    let sandbox = Sandbox::new(&[
        ("CMakeLists.txt", &format!("{lists}{settings}")),
        ("v.h", "#define V 0\n#ifndef P\n#define P \"\"\n#endif\n"),
        (
            "record-player.c",
            "#include <stdio.h>\n#include \"v.h\"\nint main(void) { puts(P); return V; }\n",
        ),
    ]);
    sandbox.sh("CC=gcc-12 cmake -B build").assert_success();
    sandbox
}

#[test]
fn make_gets_its_depfile_whatever_the_flags() {
    for (flags, own) in [("-MP -frecord-gcc-switches", true), ("-pass-exit-codes", false)] {
        let sandbox = cmake_project(&format!("target_compile_options(app PRIVATE {flags})"));
        let run = sandbox.braid("build");
        let reason = run.assert_success().report.jobs[0].reason.clone().unwrap_or_default();
        assert_eq!(!reason.contains("handed over"), own);
        sandbox.sh("make -C build && sed -i 's/V 0/V 2/' v.h && make -C build").assert_success();
        assert_eq!(sandbox.sh("build/app").status.code(), Some(2));
    }
}

#[test]
fn cmakes_dollar_signs_are_read_as_make_reads_them() {
    let sandbox = cmake_project(r#"target_compile_definitions(app PRIVATE P="$ORIGIN/a$$b")"#);
    sandbox.braid("build").assert_all("ran");
    let run = sandbox.sh("make -C build >&2 && build/app");
    assert!(run.output() == "$ORIGIN/a$$b\n" && !run.errors().contains("Building C"));
    for flags in ["-DX=$(FOO)", "`echo -DX`"] {
        let sandbox = cmake_project(&format!("set(CMAKE_C_FLAGS \"{flags}\")"));
        assert!(sandbox.braid("build").assert_failure().errors().contains("only the build tool"));
    }
}

#[test]
fn a_failure_among_more_entries_than_are_planned_at_once_skips_only_the_rest() {
    let sandbox = project();
    let failing = entry(&sandbox, "a.c", "false -c a.c");
    let others = (0..8300).map(|n| entry(&sandbox, "a.c", &format!("true -c a.c -o {n}.o")));
    let entries = Value::from_iter([failing].into_iter().chain(others));
    sandbox.write("compile_commands.json", entries.to_string());
    let run = sandbox.braid("-j1 build");
    let outcomes: Vec<_> = run.report.jobs.iter().map(|job| &*job.outcome).collect();
    assert_eq!(outcomes, [&["failed"][..], &["skipped"; 8300]].concat());
}
