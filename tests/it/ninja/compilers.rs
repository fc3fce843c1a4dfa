//! Compiles, archives and links as Braid's own jobs, in manifests written by hand.

use super::*;
use crate::support::{CLANGS, COMPILERS};

const COMPILE: &str = "\
rule c
  command = $launcher $cc $flags -MD -MT $out -MF $out.d -o $out -c $in
  depfile = $out.d
  deps = gcc
";

const SOURCES: [(&str, &str); 3] = [
    ("a.h", "#define A 1\n"),
    ("a.c", "#include \"a.h\"\nint a(void) { return A; }\n"),
    ("main.c", "int a(void);\nint main(void) { return a() - 1; }\n"),
];

fn twins(cc: &str, edges: &str) -> Twins {
    Twins::new(&format!("cc = {cc}\n{COMPILE}{edges}"), &SOURCES)
}

/// What became of the jobs that did `action`.
pub fn outcomes<'a>(run: &'a Run, action: &str) -> Vec<&'a str> {
    run.report.jobs.iter().filter(|job| job.action == action).map(|job| &*job.outcome).collect()
}

fn build(twins: &Twins, line: &str) -> Run {
    twins.compare(&format!("export NINJA_STATUS=; {line}"), sorted)
}

#[test]
fn the_chains_of_cmake_meson_and_gn_are_cached() {
    let archives = [
        ": && cmake -E rm -f lib.a && ar qc lib.a a.o && ranlib lib.a && :",
        "rm -f lib.a && gcc-ar-12 csrDT lib.a a.o",
        "rm -f lib.a && \"llvm-ar-19\" -T -r -c -s -D lib.a @\"members\"",
        "rm -f lib.a && ar -qc lib.a a.o",
    ];
    for (cc, archive) in COMPILERS.into_iter().zip(archives) {
        let edges = format!(
            "launcher = ccache\nbuild a.o: c a.c\nbuild main.o: c main.c\n\
             build lib.a: run a.o\n  run = {archive}\n  rspfile = members\n  rspfile_content = a.o\n\
             build app: run main.o lib.a\n  run = : && {cc} main.o -o app lib.a && :\n"
        );
        let twins = twins(cc, &edges);
        build(&twins, "ninja && ./app").assert_success().assert_all("ran");
        let again = build(&twins, "tick; ninja -t clean; ninja && ./app");
        assert_eq!(outcomes(again.assert_success().assert_all("cached"), "archive").len(), 1);
        assert_eq!(sh(&twins.ours, &real()).output(), "ninja: no work to do.\n");
        let edited = build(&twins, "edit a.h '#define A 2'; ninja && ! ./app");
        assert_eq!(outcomes(edited.assert_success(), "archive"), ["ran"]);
        build(&twins, "edit a.h '#define A 1'; ninja && ./app")
            .assert_success()
            .assert_all("cached");
    }
}

#[test]
fn files_that_cannot_be_removed_or_linked_get_the_real_tools_message() {
    for line in ["rm -f folder && gcc-12 -c a.c", "cmake -E cmake_symlink_library a.c a.c none/a"] {
        let twins = twins("", &format!("build a.o: run\n  run = {line}\n"));
        assert!(twins.ends(1, "mkdir folder; ninja").contains("directory"));
    }
}

#[test]
fn an_archive_is_not_cached_if_it_holds_times_or_old_members() {
    let edges = "build a.o: c a.c\nbuild lib.a: run a.o\n  run = ar qc lib.a a.o\n";
    let twins = twins("gcc-12", edges);
    assert_eq!(outcomes(&build(&twins, "ninja"), "archive"), ["ran"]);
    assert!(twins.same("edit a.c; ninja && ar t lib.a").ends_with("a.o\na.o\n"));

    let sandbox = &twins.ours;
    sandbox.write("options", "-U");
    let run = sh(sandbox, "rm lib.a; sed -i '$s/$/ @options/' build.ninja; ninja; rm lib.a; ninja");
    assert!(
        run.report.jobs[0].not_stored.as_ref().is_some_and(|why| why.contains("times")),
        "{:?}",
        run.report
    );
}

#[test]
fn messages_and_failures_are_the_compilers_also_from_the_cache() {
    for cc in ["clang-19", "gcc-12"] {
        let link = format!("build app: run main.o\n  run = {cc} main.o -o app\n");
        let twins = twins(
            cc,
            &format!("flags = -fdiagnostics-color=always\nbuild main.o: c main.c\n{link}"),
        );
        twins.write("main.c", "#warning look\nint main(void) { return 0; }\n");
        for outcome in ["ran", "cached"] {
            let run = twins.compare("rm -f main.o; ninja main.o", |text| text);
            assert!(run.assert_all(outcome).output().contains("warning"));
        }
        for source in [
            "int x = ;\n",
            "#include \"none.h\"\n",
            "int f(void); int main(void) { return f(); }\n",
        ] {
            twins.write("main.c", source);
            assert!(twins.ends(1, "edit main.c; ninja").contains("FAILED: [code=1]"));
        }
    }
}

#[test]
fn what_follows_a_cached_link_runs_each_time() {
    let link =
        "gcc-12 a.c main.c -o app && cd sub && ../app && sh -c 'pwd -P | wc -l >> \"a count\"'";
    let twins = twins("", &format!("build app: run a.c a.h main.c\n  run = : && {link}\n"));
    let again = build(&twins, "mkdir sub; ninja; rm app; ninja");
    assert_eq!(again.assert_success().file("sub/a count"), b"1\n1\n");
    assert_eq!([outcomes(&again, "link"), outcomes(&again, "command")], [["cached"], ["ran"]]);
    for text in ["#define A 2", "#error"] {
        let failed = build(&twins, &format!("edit a.h '{text}'; ninja"));
        assert_eq!(failed.assert_failure().file("sub/a count"), b"1\n1\n");
    }
}

#[test]
fn any_other_command_runs_once_in_the_shell() {
    let lines = [
        "gcc-12 -c a.c && echo ran >> count",
        "gcc-12 -c a.c -DA$$$$; echo ran >> count",
        "X=1 gcc-12 -c a.c",
        "gcc-12 -c *.c",
        "./wrapper -c a.c",
        "./made-cc -c a.c",
        "no-such-gcc -c a.c",
    ];
    for line in lines {
        let made = "build made-cc: run\n  run = cp /bin/echo made-cc\n";
        let twins = twins("", &format!("{made}build a.o: run a.c | made-cc\n  run = {line}\n"));
        for it in [&twins.ours, &twins.theirs] {
            it.script("wrapper", "echo \"$@\" >> count; gcc-12 \"$@\"");
        }
        let run = build(&twins, "ninja; rm -f a.o; ninja");
        assert!(
            matches!(&run.report.jobs[..], [job] if job.action == "command"),
            "{line}: {:?}",
            run.report
        );
    }
}

#[test]
fn debug_info_names_the_folder_as_under_the_shell() {
    for cc in ["clang-19", "gcc-12"] {
        let sandbox = project(OURS, &SOURCES);
        let top = sandbox.path("").display().to_string();
        let inner =
            format!("build sub/b.o: run\n  run = cd {top}sub && {cc} -g -c ../a.c -o b.o\n");
        sandbox.write(
            "build.ninja",
            format!("{RULES}cc = {cc}\nflags = -g\n{COMPILE}build a.o: c a.c\n{inner}"),
        );
        sh(&sandbox, "mkdir sub; ln -s project ../link").assert_success();
        for place in ["cd ../link; $NINJA", "cd ..; $NINJA -C link"] {
            let theirs = sandbox.oracle(&format!("NINJA={}; {place}", real()));
            let ours = sandbox.trial(place);
            assert!(outcomes(&ours, "command").is_empty(), "{:?}", ours.report);
            assert!(
                ["a.o", "sub/b.o"].iter().all(|name| ours.file(name) == theirs.file(name)),
                "{cc}: {place}"
            );
        }
    }
}

#[test]
fn a_missing_edge_to_a_generated_header_is_survived_and_named() {
    // The generator is second in a chain, so the compile starts before it.
    let edges = "flags = -Igen\nbuild b.o: c b.c\nbuild slow: run\n  run = sleep 1; touch slow\n\
        build gen/b.h: run slow\n  run = echo 'int b;' > gen/b.h\nbuild app: cat b.o\n";
    for (cc, options) in [("clang-19", ""), ("gcc-12", "--no-cache")] {
        let manifest = format!("{RULES}cc = {cc}\n{COMPILE}{edges}");
        let sandbox = project(OURS, &[("build.ninja", &manifest), ("b.c", "#include <b.h>\n")]);
        sandbox.failing_oracle(&format!("{} -j2", real()));
        let run = sh(&sandbox, &format!("ninja -j2 {options}"));
        assert!(run.assert_success().errors().contains("'b.o' needs the generated file 'gen/b.h'"));
        assert!(
            run.output().ends_with("[4/4] cat /dev/null b.o > app\n")
                && !run.output().contains("FAILED")
        );
        assert_eq!(sh(&sandbox, &real()).output(), "ninja: no work to do.\n");
    }
}

#[test]
fn a_compile_does_not_wait_for_what_waits_for_it() {
    let twins = twins("gcc-12", "build b.o: c b.c\nbuild b.h: cat b.o\n");
    twins.write("b.c", "#include \"b.h\"\n");
    twins.ends(1, "ninja");
}

#[test]
fn the_longest_command_of_the_last_build_starts_first() {
    let edges = "build short: cat\nbuild long: cat\n";
    let sandbox = project(OURS, &[("build.ninja", &format!("{RULES}{edges}"))]);
    sandbox.write(".ninja_log", "# ninja log v7\n0\t1\t1\tshort\t0\n0\t9000\t1\tlong\t0\n");
    assert!(sh(&sandbox, "ninja -j1").output().ends_with("> short\n"));
}

#[test]
fn the_whole_build_is_explained_traced_and_drawn() {
    let edge = |n| format!("build part{}/{n}: cat a.o\n", n % 5);
    let all = String::from_iter((0..500).map(|n| format!(" part{}/{n}", n % 5)));
    let edges =
        format!("build a.o: c a.c\n{}build all: cat{all}\n", String::from_iter((0..500).map(edge)));
    let sandbox = twins("clang-19", &edges).ours;
    let run =
        sh(&sandbox, "ninja --quiet --dot graph.dot --trace trace.json && dot -Tplain graph.dot");
    let nodes = run.assert_success().output().matches("\nnode ").count();
    assert!(
        (7..12).contains(&nodes) && run.output().contains("100 command jobs"),
        "{}",
        run.output()
    );
    assert!(sandbox.read("trace.json").contains("part4/499"));
    let explained = sh(
        &sandbox,
        "edit a.h '#define A 2'; ninja --quiet part0/0 && ninja part0/0 && braid explain",
    )
    .output();
    assert!(explained.contains("a.h") && explained.contains("a.o is dirty"), "{explained}");
}

#[test]
fn a_precompiled_header_without_times_serves_after_a_checkout_and_one_with_them_does_not() {
    for cc in CLANGS {
        for (option, outcome) in [("-Xclang -fno-pch-timestamp", "cached"), ("", "failed")] {
            let edges = format!(
                "build a.pch: c a.h\n  flags = {option} -x c-header\n\
                 build a.o: c a.c | a.pch\n  flags = -Xclang -fno-pch-timestamp -include-pch a.pch\n"
            );
            let sandbox = twins(cc, &edges).ours;
            sh(&sandbox, "touch -d 2001-01-01 a.h; tick; ninja").assert_success();
            // The new time is still an old one, so the header is not precompiled again.
            let run = sh(&sandbox, "touch -d 2002-01-01 a.h; rm a.o; ninja");
            assert_eq!(outcomes(&run, "compile"), [outcome], "{cc}: {}", run.output());
        }
    }
}

#[test]
fn a_precompiled_header_without_times_is_itself_cached_after_a_checkout() {
    let edges = "build a.pch: c a.h\n  flags = -Xclang -fno-pch-timestamp -x c-header\n";
    let twins = twins("clang-19", edges);
    build(&twins, "ninja").assert_all("ran");
    build(&twins, "edit a.h; ninja").assert_all("cached");
}

#[test]
fn gccs_modules_are_cached_unless_their_source_asks_for_the_time() {
    let edges = "rule cxx\n  command = g++-12 -std=c++20 -fmodules-ts -c $in -o $out\n\
        build m.o | gcm.cache/m.gcm: cxx m.cc\nbuild use.o: cxx use.cc | gcm.cache/m.gcm\n";
    let module =
        |value| format!("export module m;\nexport constexpr int m() {{ return {value}; }}\n");
    let sandbox = project(OURS, &[("build.ninja", edges), ("m.cc", &module("1"))]);
    sandbox.write("use.cc", "import m;\nint use() { constexpr int it = m(); return it; }\n");
    let rebuild = |options| sh(&sandbox, &format!("tick; ninja -t clean; ninja {options}"));
    let theirs = sandbox.oracle(&real());
    rebuild("").assert_success().assert_all("ran");
    let again = rebuild("");
    again.assert_success().assert_all("cached");
    assert!(["m.o", "use.o"].iter().all(|name| again.file(name) == theirs.file(name)));
    sh(&sandbox, "sleep 1; ninja -t clean; ninja --verify").assert_success();
    sandbox.write("m.cc", module("__TIME__[7]"));
    (0..2).for_each(|_| assert_eq!(outcomes(rebuild("").assert_success(), "compile")[0], "ran"));
}
