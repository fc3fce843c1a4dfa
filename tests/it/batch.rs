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
