//! `clang-cl` as a cross compiler. The sources need nothing of Microsoft's.

use crate::support::Sandbox;

const COMPILERS: [&str; 3] = ["clang-cl-19", "clang-cl-22", "clang-14 --driver-mode=cl"];
const LINK: &str = "/link /nodefaultlib /entry:main /subsystem:console";

fn project() -> Sandbox {
    Sandbox::new(&[
        ("a.c", "#include \"h.h\"\nint a(int x) { x == 1; return VALUE; }\n"),
        ("h.h", "#include \"inner.h\"\n"),
        ("inner.h", "#define VALUE 1\n"),
        ("b.cpp", "#include \"inner.h\"\nstruct B { int b; };\nint b(B it) { return it.b; }\n"),
        ("main.c", "int a(int);\nint main(void) { return a(1); }\n"),
        ("wrong.c", "int x = ;\n"),
        ("out/keep", ""),
    ])
}

#[test]
fn compiles_and_links_are_the_same_and_cached() {
    for compiler in COMPILERS {
        let sandbox = project();
        let absolute = sandbox.path("a.c").display().to_string();
        for options in [
            "/c a.c b.cpp main.c".into(),
            "/nologo /c /Z7 /O2 /W4 /EHsc /MD /showIncludes /D X /I out a.c b.cpp /Foout/".into(),
            format!("-c -Z7 -TP -Foout/other.obj -- {absolute}"),
            "/c /FA /Tpa.c".into(),
            "/P a.c".into(),
            format!("-fuse-ld=lld /O1 a.c main.c /Feapp.exe {LINK}"),
            format!("-fuse-ld=lld /Z7 a.c main.c /Foout/ {LINK}"),
            "-fuse-ld=lld /LD b.cpp a.c /link /noentry /nodefaultlib /export:a".into(),
        ] {
            let line = format!("{compiler} /Brepro {options}");
            let oracle = sandbox.oracle(&line);
            sandbox.trial(&format!("braid {line}")).assert_same(&oracle).assert_own();
            sandbox.trial(&format!("braid {line}")).assert_same(&oracle).assert_all("cached");
        }
    }
}

#[test]
fn what_embeds_the_time_is_not_stored() {
    let sandbox = project();
    let line = format!("clang-cl-22 -fuse-ld=lld a.c main.c {LINK}");
    let oracle = sandbox.oracle(&line);
    for _ in 0..2 {
        let run = sandbox.trial(&format!("braid {line}"));
        run.assert_like(&oracle).assert_all("ran");
        let is_refused = |why: &String| why.contains("embeds the time");
        assert!(run.report.jobs.iter().all(|job| job.not_stored.as_ref().is_some_and(is_refused)));
    }
}

#[test]
fn sources_compile_at_once_and_none_after_a_failure_leaves_a_trace() {
    for compiler in COMPILERS {
        let sandbox = project();
        sandbox.braid(&format!("--dot ../jobs.dot {compiler} /Brepro /c main.c b.cpp a.c"));
        assert!(!sandbox.read("../jobs.dot").contains("->"), "a compile waits for another");
        sandbox.sh("rm main.obj b.obj").assert_success();
        for old in ["wrong.obj", "a.obj"] {
            sandbox.write(old, "old");
        }
        // The last two are hits, and so end before the failure does.
        let run = sandbox.same_failure(&format!("{compiler} /Brepro /c main.c wrong.c b.cpp a.c"));
        assert_eq!(run.file("a.obj"), b"old");
        sandbox.same_failure(&format!("{compiler} /Brepro -fuse-ld=lld main.c {LINK}"));
    }
}

#[test]
fn what_the_driver_does_itself_is_left_to_it() {
    let sandbox = project();
    for (options, reason) in [
        ("/c /showFilenames a.c main.c", "driver-does-work"),
        ("/c /clang:-MJa.json a.c", "driver-does-work"),
        ("/c /clang:-v a.c", "query"),
        ("/c -ccc-print-phases a.c", "query"),
        ("/?", "query"),
    ] {
        let line = format!("clang-cl-22 /Brepro {options}");
        let run = sandbox.trial(&format!("braid {line}"));
        run.assert_same(&sandbox.oracle(&line));
        assert_eq!(run.report.handed_over.as_deref(), Some(reason), "{line}");
    }
    // The driver takes more options from this variable.
    let line = "clang-cl-22 /Brepro /c a.c";
    let run = sandbox.trial(&format!("CL=/showFilenames braid {line}"));
    run.assert_same(&sandbox.oracle(&format!("CL=/showFilenames {line}")));
}

#[test]
fn ninja_takes_its_dependencies_from_show_includes() {
    let sandbox = project();
    let compile = "clang-cl-22 /nologo /Brepro /Z7 /showIncludes /Fo$out /Fdout/ /FS -c -- $in";
    let manifest = format!(
        "rule cc\n  command = {compile}\n  deps = msvc\n\
         rule link\n  command = clang-cl-22 /Brepro -fuse-ld=lld $in /Fe$out {LINK}\n\
         build a.obj: cc a.c\nbuild main.obj: cc main.c\nbuild app.exe: link a.obj main.obj\n"
    );
    sandbox.write("build.ninja", manifest);
    let line = |ninja| format!("{ninja} --quiet && {ninja} -t deps a.obj | sed 's/mtime [0-9]*//'");
    let oracle = sandbox.oracle(&line("ninja"));
    assert!(oracle.output().contains("inner.h") && oracle.output().contains("warning"));
    for outcome in ["ran", "cached"] {
        let run = sandbox.trial(&line("braid-ninja"));
        assert_eq!(run.assert_success().assert_all(outcome).output(), oracle.output());
        assert!(["a.obj", "app.exe"].iter().all(|file| run.file(file) == oracle.file(file)));
    }
    sandbox.sh("braid-ninja").assert_success();
    sandbox.sh("sed -i s/1/2/ inner.h && touch -d '1 minute' inner.h").assert_success();
    let run = sandbox.sh("braid-ninja");
    let made: Vec<_> = run.assert_all("ran").report.jobs.iter().map(|it| &it.outputs[0]).collect();
    assert_eq!(made, ["a.obj", "app.exe"]);
}

#[test]
fn a_database_of_its_commands() {
    let sandbox = project();
    let lines = ["a", "main"].map(|it| format!("clang-cl-19 /Brepro /c /Foout/{it}.obj {it}.c"));
    let entries = lines.clone().map(|line| {
        let file = line.rsplit(' ').next();
        serde_json::json!({"directory": sandbox.path(""), "command": line, "file": file})
    });
    sandbox.write("compile_commands.json", serde_json::to_string(&entries).unwrap());
    let oracle = sandbox.oracle(&lines.join(" && "));
    sandbox.trial("braid build").assert_same(&oracle).assert_all("ran");
    let run = sandbox.braid("build out/main.obj");
    assert_eq!(run.assert_all("cached").report.jobs.len(), 1);
}
