//! Several architectures in one command, and the places where Braid departs from the compiler.

use crate::driver::{check, project};
use crate::support::{CLANGS, COMPILERS, Sandbox, apple_flags};

/// A project, and a `PATH` on which the compiler's own `lipo` is found or not.
fn mac(compiler: &str, with_lipo: bool) -> (Sandbox, String) {
    let sandbox = project();
    sandbox.write("arm.h", "#define ARM 1\n");
    sandbox.write(
        "slice.c",
        "#ifdef __aarch64__\n#include \"arm.h\"\n#else\n#include \"a.h\"\n#endif\nint s;\n",
    );
    let version = compiler.strip_prefix("clang-").unwrap();
    if with_lipo {
        let link = format!("mkdir ../bin && ln -s $(which llvm-lipo-{version}) ../bin/lipo");
        sandbox.sh(&link).assert_success();
    }
    let mut sandbox = sandbox;
    let path =
        format!("{}:{}", sandbox.beside("bin").display(), sandbox.sh("printf %s $PATH").output());
    sandbox.set("PATH", path);
    (sandbox, format!("{compiler} {} -arch arm64 -arch x86_64", apple_flags()))
}

#[test]
fn apple_targets_give_fat_files() {
    for compiler in CLANGS {
        let (sandbox, cc) = mac(compiler, true);
        let run = sandbox.same(&format!("{cc} -arch arm64 -O1 -c a.c main.c o.m"));
        assert_eq!(
            run.assert_success().report.jobs.iter().filter(|it| it.action == "lipo").count(),
            3
        );
        sandbox.same(&format!("{cc} -fuse-ld=lld a.c main.c -o app"));
        sandbox.same(&format!("{cc} -fuse-ld=lld a.o main.o -o linked"));
        sandbox.same(&format!("{cc} -fuse-ld=lld -dynamiclib a.c -o liba.dylib"));
        sandbox.same(&format!("{cc} -fsyntax-only warn.c"));
        sandbox.same(&format!("{cc} -save-temps -c a.c"));
        sandbox.same_failure(&format!("{cc} -fuse-ld=lld main.c -o unresolved"));
        let one = format!("{compiler} {} -fuse-ld=lld a.c main.c -o thin", apple_flags());
        sandbox.same(&one);
    }
}

#[test]
fn a_debug_link_gives_a_usable_bundle() {
    for compiler in CLANGS {
        let (sandbox, cc) = mac(compiler, true);
        let line = format!("{cc} -g -fuse-ld=lld a.c main.c -o app");
        let oracle = sandbox.oracle(&line);
        let run = sandbox.braid(&line);
        run.assert_like(&oracle).assert_own().assert_success();
        assert_eq!(run.report.jobs.last().unwrap().action, "dsymutil");
        let dump = sandbox.sh("llvm-dwarfdump-19 --name=main app.dSYM").output();
        assert_eq!(dump.matches("DW_TAG_subprogram").count(), 2, "{dump}");
    }
}

#[test]
fn only_the_first_slice_reports_its_errors() {
    for compiler in CLANGS {
        let (sandbox, cc) = mac(compiler, true);
        sandbox.write("late.c", "#warning both\n#ifdef __x86_64__\n#error second\n#endif\n");
        sandbox.write("bad.o", "old");
        let run = sandbox.same_failure(&format!("{cc} -c bad.c late.c a.c"));
        assert_eq!(run.errors().matches("'nothing'").count(), 1);
        sandbox.same_failure(&format!("{cc} -fuse-ld=lld bad.c a.c main.c"));
        sandbox.same_failure(&format!("{cc} -save-temps -c bad.c"));
    }
}

#[test]
fn xarch_reaches_one_slice() {
    for compiler in CLANGS {
        let (sandbox, cc) = mac(compiler, true);
        sandbox.write(
            "x.c",
            "#if defined X != defined __aarch64__\n#error wrong slice\n#endif\nint x;\n",
        );
        let line = format!("{cc} -Xarch_arm64 -DX -Xarch_arm64 -includearm.h -c x.c");
        sandbox.same(&line);
        sandbox.write("arm.h", "int more;\n");
        let run = sandbox.same(&line);
        let outcomes: Vec<_> = run.report.jobs.iter().map(|job| &*job.outcome).collect();
        assert_eq!(outcomes, ["ran", "cached", "ran"]);
    }
}

#[test]
fn source_on_stdin_is_handed_over() {
    let (sandbox, cc) = mac("clang-19", true);
    let line = format!("{cc} -c -x c - -o in.o < a.c");
    let oracle = sandbox.oracle(&line);
    let run = sandbox.sh(&format!("braid {line}"));
    assert_eq!(run.assert_same(&oracle).report.handed_over.as_deref(), Some("input-is-a-stream"));
}

#[test]
fn the_depfile_lists_the_headers_of_all_slices() {
    for compiler in CLANGS {
        let (sandbox, cc) = mac(compiler, true);
        sandbox.same(&format!("{cc} -MD -MP -c a.c"));
        sandbox.braid(&format!("{cc} -MMD -MP -c slice.c")).assert_own().assert_success();
        let rules = sandbox.read("slice.d").replace("\\\n", " ");
        let words: Vec<_> = rules.split_whitespace().collect();
        assert_eq!(words, ["slice.o:", "slice.c", "a.h", "arm.h", "a.h:", "arm.h:"]);
    }
}

#[test]
fn llvm_lipo_stands_in_for_lipo() {
    for compiler in CLANGS {
        let ((with, cc), (without, _)) = (mac(compiler, true), mac(compiler, false));
        let line = format!("{cc} -fuse-ld=lld a.c main.c -o app");
        assert!(!without.trial(&line).status.success(), "this machine has a lipo");
        let fat = |run: crate::support::Run| run.files[std::path::Path::new("app")].clone();
        assert!(fat(without.braid(&line)) == fat(with.oracle(&line)));
        without.braid(&format!("{line} -g")).assert_own().assert_success();
        assert!(without.path("app.dSYM/Contents/Resources/DWARF/app").is_file());
    }
}

#[test]
fn linux_targets_give_one_output_for_each_architecture() {
    for compiler in COMPILERS {
        let sandbox = project();
        sandbox.write("say.c", "#include <stdio.h>\nint main(void) { puts(WHO); }\n");
        let who = "-Xarch_arm64 '-DWHO=\"arm\"' -Xarch_x86_64 '-DWHO=\"intel\"'";
        let cc = format!("{compiler} -arch aarch64 -arch x86_64");
        sandbox
            .braid(&format!("{cc} {who} -static say.c a.c -o app"))
            .assert_own()
            .assert_success();
        assert_eq!(sandbox.sh("qemu-aarch64 app.aarch64 && ./app.x86_64").output(), "arm\nintel\n");

        let run = sandbox.braid(&format!("{cc} -MMD -c a.c main.c"));
        run.assert_own().assert_success();
        assert!(sandbox.read("main.aarch64.d").starts_with("main.aarch64.o: main.c"));
        let native = sandbox.oracle(&format!("{compiler} -c a.c -o a.x86_64.o"));
        assert!(run.files == native.files);

        sandbox.braid(&format!("{compiler} -arch arm64 -static a.c main.c -o one")).assert_own();
        sandbox.sh("qemu-aarch64 one").assert_success();
        assert_eq!(sandbox.braid(&format!("{cc} -c bad.c")).status.code(), Some(1));
    }
    check(&["clang-19"], &["-c a.c -Xarch_host -DX"]);
}

const PLUGIN: &str = r#"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/raw_ostream.h"
static llvm::cl::opt<std::string> greeting("greeting");
// The layout of PassPluginLibraryInfo, whose own header takes long to compile.
struct Info { unsigned version; const char *name, *release; void (*hook)(void *); void *more; };
extern "C" Info llvmGetPassPluginInfo() {
    return {VERSION, "greet", "1", [](void *) { llvm::errs() << greeting << "\n"; }, nullptr};
}
"#;

#[test]
fn a_pass_plugin_gets_its_options() {
    for (version, interface) in [(19, 1), (22, 2)] {
        let sandbox = project();
        sandbox.write("greet.cpp", PLUGIN);
        let flags = format!("$(llvm-config-{version} --cxxflags) -DVERSION={interface}");
        sandbox
            .sh(&format!("clang++-{version} {flags} -fPIC -shared greet.cpp -o greet.so"))
            .assert_success();
        let line = format!(
            "clang-{version} -fpass-plugin=./greet.so -mllvm -greeting=hello -c a.c main.c"
        );
        assert_eq!(sandbox.trial(&line).status.success(), version == 22);
        assert_eq!(sandbox.braid(&line).assert_all("ran").errors(), "hello\nhello\n");
    }
}

#[test]
fn a_source_may_have_an_architecture_in_its_name() {
    let sandbox = Sandbox::new(&[("sha.c", "int a;\n"), ("sha-x86_64.c", "int b;\n")]);
    let run = sandbox.braid("clang-19 -arch x86_64 -arch aarch64 -c sha.c sha-x86_64.c");
    run.assert_own().assert_success();
    let objects = "sha-x86_64.aarch64.o sha-x86_64.x86_64.o sha.aarch64.o sha.x86_64.o\n";
    assert_eq!(sandbox.sh("echo *.o").output(), objects);
}

#[test]
fn later_commands_find_the_files_of_their_architecture() {
    for compiler in ["clang-19", "gcc-12"] {
        let sandbox = project();
        let build = |words: &str| {
            let line = format!("{compiler} -arch aarch64 -arch x86_64 {words}");
            sandbox.braid(&line).assert_own().assert_success();
        };
        build("-fPIC -S a.c");
        build("-c a.s main.c");
        build("-shared a.o -o libs.so.1.2");
        build("-shared a.o -o out/libs.so");
        sandbox.sh("for a in aarch64 x86_64; do ar rc out/liba.$a.a a.$a.o; done").assert_success();
        for words in ["libs.so.1.2", "-Lout -ls", "-L . -l :libs.so.1.2", "-Wl,-z,now,out/liba.a"] {
            build(&format!("main.o {words} -o app"));
        }
        build("-static main.o -L out -l a -o app");
        sandbox.sh("qemu-aarch64 app.aarch64 && ./app.x86_64").assert_success();
        assert_eq!(sandbox.sh("echo libs*").output(), "libs.aarch64.so.1.2 libs.x86_64.so.1.2\n");
    }
}

#[test]
fn an_ordinary_makefile_builds_every_architecture() {
    const MAKEFILE: &str = "\
OBJECTS = a.o pre.o
app: main.o out/liba.a
\t$(CC) -static main.o -Lout -la -o $@
out/liba.a: $(OBJECTS)
\trm -f $@
\t$(AR) $(ARFLAGS) $@ $<
\t$(AR) q $@ $(filter-out $<,$^)
\t$(RANLIB) $@
%.o: %.i
\t$(CC) -c $< -o $@
";
    let archs = "-arch aarch64 -arch x86_64";
    let routes = [
        ("clang-19", "clang-19 --target=aarch64-linux-gnu", ""),
        ("gcc-12", "aarch64-linux-gnu-gcc-12", archs),
    ];
    for (compiler, cross, named) in routes {
        let sandbox = project();
        sandbox.write("Makefile", MAKEFILE);
        let tools =
            format!("CC='braid {compiler} {archs}' AR='braid ar {named}' RANLIB='braid ranlib'");
        for (value, objects) in [(41, "a.o pre.o"), (44, "a.o warn.o")] {
            sandbox.write("a.c", format!("int a(void) {{ return {value}; }}\n"));
            let make = format!("make OBJECTS='{objects}'");
            let bare = |cc| sandbox.oracle(&format!("{make} -B CC='{cc}' RANLIB=ranlib"));
            let oracles = [("aarch64", bare(cross)), ("x86_64", bare(compiler))];
            let run = sandbox.sh(&format!("{make} {tools}"));
            run.assert_success().assert_own();
            let statuses = sandbox.sh("qemu-aarch64 app.aarch64; echo $?; ./app.x86_64; echo $?");
            assert_eq!(statuses.output(), format!("{0}\n{0}\n", value - 41));
            for (arch, oracle) in oracles {
                assert!(
                    run.file(&format!("app.{arch}")) == oracle.file("app"),
                    "{compiler}, {arch}"
                );
                let members = sandbox.sh(&format!("echo $(ar t out/liba.{arch}.a)")).output();
                assert_eq!(members.trim(), objects.replace(".o", &format!(".{arch}.o")));
            }
        }
        let again = sandbox.sh(&format!("make OBJECTS='a.o warn.o' {tools}"));
        let mut work = again.report.jobs.iter().filter(|job| job.action != "archive");
        assert!(
            work.clone().count() >= 8 && work.all(|job| job.outcome == "cached"),
            "{:#?}",
            again.report
        );
    }
}

#[test]
fn an_archiver_without_architectures_is_left_as_it_is() {
    let sandbox = project();
    sandbox
        .sh("gcc-12 -c a.c && cp a.o a.arm64.o && cp a.o a.x86_64.o && cp a.o b.arm64.o")
        .assert_success();
    for line in ["ar rcs liba.a a.o", "ar rcs liba.a b.o", "ranlib liba.a"] {
        let run = sandbox.trial(&format!("braid {line}"));
        assert!(run.assert_same(&sandbox.trial(line)).report.handed_over.is_some());
    }
    let one = sandbox.trial("braid ar -arch arm64 rcs liba.a a.o");
    one.assert_same(&sandbox.oracle("ar rcs liba.a a.o")).assert_own();
    sandbox.braid("ar -arch arm64 -arch x86_64 rcs liba.a b.o").assert_failure();
}
