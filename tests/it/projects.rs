//! Braid under real build systems, on real projects, and beside ccache.

use std::path::{Path, PathBuf};

use crate::driver::project;
use crate::support::{BRAID, Run, Sandbox};

fn corpus(name: &str) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(".corpus").join(name);
    path.canonicalize().expect("tests/run fetches the corpus").display().to_string()
}

/// How many sources and links were stored and served, as none is of a command that is handed over.
fn tally(sandbox: &Sandbox) -> (usize, usize) {
    let stats = sandbox.sh("braid cache stats --json").stdout;
    let stats: serde_json::Value = serde_json::from_slice(&stats).unwrap();
    let number = |group: &str, row: &str| stats[group][row]["count"].as_u64().unwrap() as usize;
    let ran = number("sources", "compiled") + number("sources", "partly_served");
    (ran + number("links", "linked"), number("sources", "served") + number("links", "served"))
}

fn objects(run: &Run) -> Vec<(&PathBuf, &(bool, Vec<u8>))> {
    let built = |path: &Path| path.extension().is_some_and(|it| it == "o" || it == "a");
    run.files.iter().filter(|(path, _)| built(path)).collect()
}

/// Runs a build with `$L` empty and then as `braid`, cold and warm, and compares every object.
fn compare(sandbox: &Sandbox, build: &str, at_least: usize) {
    let oracle = sandbox.oracle(&format!("L=; {build}"));
    assert!(objects(oracle.assert_success()).len() >= at_least);
    let launched = format!("unset BRAID_REPORT; L=braid; {build}");
    assert!(objects(sandbox.trial(&launched).assert_success()) == objects(&oracle));
    let (stored, restored) = tally(sandbox);
    assert!(stored >= at_least, "only {stored} jobs were stored");
    assert!(objects(sandbox.sh(&launched).assert_success()) == objects(&oracle));
    assert!(tally(sandbox).1 >= restored + at_least);
}

const LAUNCHERS: &str = "-DCMAKE_C_COMPILER_LAUNCHER=$L -DCMAKE_C_LINKER_LAUNCHER=$L \
                         -DCMAKE_CXX_COMPILER_LAUNCHER=$L -DCMAKE_CXX_LINKER_LAUNCHER=$L";

#[test]
fn cmake_builds_libuv() {
    let sandbox = Sandbox::new(&[(
        "loop.c",
        "#include <uv.h>\nint main(void) { return uv_run(uv_default_loop(), 0); }\n",
    )]);
    let uv = corpus("libuv");
    let options = "-DBUILD_TESTING=OFF -DLIBUV_BUILD_SHARED=OFF -DCMAKE_EXPORT_COMPILE_COMMANDS=ON";
    compare(
        &sandbox,
        &format!("CC=clang-19 cmake -GNinja {uv} {LAUNCHERS} {options} && ninja"),
        30,
    );
    sandbox
        .braid(&format!("clang-19 -I{uv}/include loop.c libuv.a -o loop && ./loop"))
        .assert_own()
        .assert_success();
    // The launcher's results serve the batch, and the other way round.
    let run = sandbox.braid("build");
    assert!(!run.assert_all("cached").files.keys().any(|path| path.ends_with("timer.c.o.d")));
}

#[test]
fn cmake_builds_googletest() {
    let test = "#include <gtest/gtest.h>\nTEST(A, B) { EXPECT_EQ(1, 1); }\n";
    let lists = format!(
        "cmake_minimum_required(VERSION 3.21)\nproject(t)\nset(BUILD_GMOCK OFF CACHE BOOL \"\")\n\
         add_subdirectory({} gtest)\nadd_executable(t t.cc)\ntarget_link_libraries(t gtest_main)\n",
        corpus("googletest")
    );
    let sandbox = Sandbox::new(&[("src/t.cc", test), ("src/CMakeLists.txt", &lists)]);
    compare(&sandbox, &format!("CC=gcc-12 CXX=g++-12 cmake src {LAUNCHERS} && make -j2"), 3);
    sandbox.sh("cmake -DCMAKE_EXPORT_COMPILE_COMMANDS=ON src && make clean").assert_success();
    sandbox.braid("build").assert_all("cached");
    assert!(sandbox.read("CMakeFiles/t.dir/t.cc.o.d").contains("gtest.h"));
    assert!(!sandbox.sh("make").assert_success().output().contains("Building"));
    assert!(sandbox.sh("./t").assert_success().output().contains("PASSED  ] 1 test"));
}

#[test]
fn meson_builds_with_a_precompiled_header() {
    let sandbox = project();
    sandbox.write("pch/all.h", "#include <stdio.h>\n");
    sandbox.write(
        "meson.build",
        "project('p', 'c')\nexecutable('app', 'a.c', 'main.c', c_pch: 'pch/all.h')\n",
    );
    compare(&sandbox, "CC=\"$L clang-19\" meson setup b && ninja -C b && b/app", 2);
    let run = sandbox.sh("ninja -C b clean && braid build b && ninja -C b && b/app");
    run.assert_success().assert_all("cached");
}

#[test]
fn make_and_bear_build_a_project() {
    let sandbox = project();
    sandbox.write("Makefile", "main: main.o a.o\n");
    compare(&sandbox, "make CC=\"$L gcc-12\" && ./main", 2);
    sandbox.sh("rm *.o && bear -- make CC=gcc-12 && rm *.o main").assert_success();
    sandbox.sh("braid build && make CC=gcc-12 && ./main").assert_success().assert_all("cached");
}

#[test]
fn configure_gets_the_same_answers() {
    let checks = "AC_INIT([p], [1])\nAC_CONFIG_HEADERS([config.h])\nAC_PROG_CC\nAC_PROG_CPP\n\
                  AC_CHECK_HEADERS([unistd.h nowhere.h])\nAC_CHECK_FUNCS([strdup nothing])\n\
                  AC_SEARCH_LIBS([cos], [m])\nAC_CHECK_SIZEOF([long])\nAC_C_BIGENDIAN\n\
                  AC_CHECK_DECLS([printf, nothing])\nAC_OUTPUT\n";
    for compiler in ["clang-19", "gcc-12"] {
        let sandbox = Sandbox::new(&[("configure.ac", checks)]);
        sandbox.sh("autoconf && autoheader").assert_success();
        let answers = |cc: &str| {
            let run = sandbox.oracle(&format!("./configure CC='{cc}' && cat config.h"));
            run.assert_success().output().replace("braid ", "")
        };
        let oracle = answers(compiler);
        assert_eq!(answers(&format!("braid {compiler}")), oracle);
        assert_eq!(answers(&format!("braid {compiler}")), oracle);
        assert!(tally(&sandbox).1 > 20);
    }
}

#[test]
fn cargos_cc_crate_takes_braid_as_its_compiler() {
    let mut sandbox = project();
    let manifest =
        "[package]\nname = 'p'\nedition = '2024'\n[workspace]\n[build-dependencies]\ncc = '1'\n";
    sandbox.write("Cargo.toml", manifest);
    sandbox.write("build.rs", "fn main() { cc::Build::new().file(\"a.c\").compile(\"a\") }");
    sandbox.write(
        "src/main.rs",
        "unsafe extern \"C\" { safe fn a() -> i32; }\nfn main() { print!(\"{}\", a()) }",
    );
    // The crate is among Braid's own build dependencies, so it is already on this machine.
    for (variable, usual) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
        sandbox.set(
            variable,
            std::env::var_os(variable).unwrap_or(dirs::home_dir().unwrap().join(usual).into()),
        );
    }
    let run = sandbox.sh("CC='braid clang-19' cargo run --offline --target-dir ../target");
    assert_eq!(run.assert_success().output(), "41");
    assert!(tally(&sandbox).0 > 0);
}

/// A folder of links named like compilers.
fn links(sandbox: &Sandbox, folder: &str, target: &str) {
    let line = format!(
        "mkdir ../{folder} && for n in gcc-12 clang-19; do ln -s {target} ../{folder}/$n; done"
    );
    sandbox.sh(&line).assert_success();
}

#[test]
fn a_link_finds_the_compiler_behind_it() {
    let sandbox = project();
    links(&sandbox, "one", BRAID);
    links(&sandbox, "two", BRAID);
    for line in ["gcc-12 -flto warn.c a.c main.c -lm", "clang-19 -c warn.c -lm"] {
        let oracle = sandbox.oracle(line);
        for start in ["PATH=$PWD/../one:$PWD/../two:$PATH ", "../one/"] {
            sandbox.trial(&format!("{start}{line}")).assert_same(&oracle).assert_own();
        }
        sandbox.trial(&format!("PATH=../one:$PATH braid {line}")).assert_same(&oracle).assert_own();
    }
    let alone = sandbox.sh("PATH=../one:../two gcc-12 -c a.c");
    assert!(!alone.status.success() && alone.errors().contains("but Braid's own link"));
}

#[test]
fn braid_sits_before_or_behind_ccache() {
    let sandbox = project();
    links(&sandbox, "braid", BRAID);
    links(&sandbox, "ccache", "$(which ccache)");
    for line in ["gcc-12 -c warn.c", "clang-19 -c warn.c"] {
        let oracle = sandbox.oracle(line);
        for start in [
            "braid ccache",
            "PATH=$PWD/../braid:$PWD/../ccache:$PATH",
            "CCACHE_RECACHE=1 PATH=$PWD/../ccache:$PWD/../braid:$PATH",
            "CCACHE_RECACHE=1 CCACHE_PREFIX=braid ccache",
        ] {
            sandbox.trial(&format!("{start} {line}")).assert_same(&oracle).assert_own();
        }
    }
}
