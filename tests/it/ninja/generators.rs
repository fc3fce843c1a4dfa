//! Projects of CMake and Meson, built in one folder by ninja and by Braid in turn.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::compilers::outcomes;
use super::*;
use crate::support::cxx;

const NOTHING: &str = "ninja: no work to do.\n";

const SOURCES: [(&str, &str); 5] = [
    ("all.h", "#include <stddef.h>\n"),
    ("value.in", "#define VALUE 1\n"),
    ("one.c", "#include \"value.h\"\nsize_t one(void) { return VALUE; }\n"),
    ("two.cc", "extern \"C\" int two() { return 2; }\n"),
    (
        "main.c",
        "unsigned long one(void); int two(void);\nint main(void) { return one() + two() - 3; }\n",
    ),
];

fn products(run: &Run) -> BTreeMap<&PathBuf, &Vec<u8>> {
    let is_product = |path: &PathBuf| {
        let is_binary = ["o", "a", "so"].iter().any(|end| path.extension() == Some(end.as_ref()));
        is_binary || path.ends_with("app")
    };
    run.files
        .iter()
        .filter(|(path, _)| is_product(path))
        .map(|(path, file)| (path, &file.1))
        .collect()
}

/// Builds the configured folder `b` with ninja, and twice with Braid, whose runs it returns.
#[track_caller]
fn build_in_turn(sandbox: &Sandbox) -> [Run; 2] {
    let ninja = real();
    let theirs = sh(sandbox, &format!("cd b && {ninja}"));
    theirs.assert_success();
    assert_eq!(sh(sandbox, "cd b && ninja").output(), NOTHING);
    [(); 2].map(|()| {
        let ours = sh(sandbox, "cd b && tick && ninja -t clean && ninja && ./app");
        let (made, expected) = (products(ours.assert_success()), products(&theirs));
        assert!(made.keys().eq(expected.keys()));
        assert_eq!(made.keys().find(|path| made[**path] != expected[**path]), None);
        assert_eq!(sh(sandbox, &format!("cd b && {ninja}")).output(), NOTHING);
        ours
    })
}

#[track_caller]
fn assert_cached(run: &Run, actions: &[&str]) {
    for action in actions {
        let outcomes = outcomes(run, action);
        assert!(
            !outcomes.is_empty() && outcomes.iter().all(|it| *it == "cached"),
            "{action}: {:?}",
            run.report
        );
    }
}

#[test]
fn cmake_builds_regenerates_and_cleans() {
    let lists = "\
cmake_minimum_required(VERSION 3.25)
project(p C CXX)
add_custom_command(OUTPUT value.h COMMAND cp ${CMAKE_SOURCE_DIR}/value.in value.h DEPENDS value.in)
add_library(one STATIC one.c value.h)
target_include_directories(one PRIVATE ${CMAKE_BINARY_DIR})
target_precompile_headers(one PRIVATE all.h)
add_library(two SHARED two.cc)
set_target_properties(two PROPERTIES VERSION 1.2 SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY lib)
add_executable(app main.c)
target_link_libraries(app one two)
";
    for (cc, more) in [("clang-19", ""), ("gcc-12", "CMAKE_NINJA_FORCE_RESPONSE_FILE=1")] {
        let sandbox = project(OURS, &[&SOURCES[..], &[("CMakeLists.txt", lists)]].concat());
        let options = "-DCMAKE_MAKE_PROGRAM=braid-ninja -DCMAKE_BUILD_TYPE=Debug";
        sh(&sandbox, &format!("{more} CC={cc} CXX={} cmake -GNinja -Bb {options}", cxx(cc)))
            .assert_success();
        let [_, warm] = build_in_turn(&sandbox);
        assert_cached(&warm, &["compile", "archive", "link"]);
        assert_eq!(outcomes(&warm, "command"), ["ran"]);
        let links = sh(&sandbox, "readlink b/lib/libtwo.so b/lib/libtwo.so.1").output();
        assert_eq!(links, "libtwo.so.1\nlibtwo.so.1.2\n");
        let again = sh(
            &sandbox,
            "edit CMakeLists.txt; edit value.in '#define VALUE 2'; cmake --build b && ! b/app",
        );
        assert!(again.assert_success().output().contains("Re-running CMake"));
        assert_eq!(sh(&sandbox, "cmake --build b").output(), NOTHING);
        sh(&sandbox, "cmake --build b --target clean && ! test -e b/app").assert_success();
    }
}

#[test]
fn cmake_builds_modules() {
    let lists = "\
cmake_minimum_required(VERSION 3.28)
project(p CXX)
set(CMAKE_CXX_STANDARD 20)
add_library(parts STATIC)
target_sources(parts PUBLIC FILE_SET CXX_MODULES FILES outer.cppm inner.cppm)
add_executable(app main.cc)
target_link_libraries(app parts)
";
    let inner =
        |value| format!("export module inner; export constexpr int inner() {{ return {value}; }}");
    let files = [
        ("CMakeLists.txt", lists),
        ("inner.cppm", &inner(1)),
        (
            "outer.cppm",
            "export module outer; import inner; export constexpr int outer() { return inner(); }",
        ),
        (
            "main.cc",
            "import outer; int main() { constexpr int value = outer(); return value - 1; }",
        ),
    ];
    let (sandbox, cmake) = (project(OURS, &files), tool("cmake/cmake/data/bin/cmake"));
    let configure =
        format!("CXX=clang++-22 {} -GNinja -Bb -DCMAKE_MAKE_PROGRAM=$NINJA", cmake.display());
    sh(&sandbox, &configure).assert_success();
    let [_, warm] = build_in_turn(&sandbox);
    assert_cached(&warm, &["compile", "archive", "link"]);
    assert_eq!(outcomes(&warm, "compile").len(), 3);
    let edited = sh(
        &sandbox,
        &format!("edit inner.cppm '{}'; ninja -C b --quiet; b/app; echo $?", inner(5)),
    );
    assert_eq!(edited.output(), "4\n");
}

#[test]
fn meson_builds_tests_and_writes_its_database() {
    let build = "\
project('p', 'c', 'cpp')
header = custom_target(input: 'value.in', output: 'value.h', command: ['cp', '@INPUT@', '@OUTPUT@'])
one = static_library('one', 'one.c', header, c_pch: 'pch/all.h')
test('app', executable('app', 'main.c', link_with: [one, shared_library('two', 'two.cc')]))
";
    for cc in ["clang-19", "gcc-12"] {
        let files = [("meson.build", build), ("pch/all.h", SOURCES[0].1)];
        let sandbox = project(OURS, &[&SOURCES[..], &files].concat());
        sh(&sandbox, &format!("CC={cc} CXX={} meson setup b", cxx(cc))).assert_success();
        assert!(sandbox.read("b/compile_commands.json").contains("../two.cc"));
        let [_, warm] = build_in_turn(&sandbox);
        assert_cached(&warm, &["compile", "archive", "link"]);
        let tested = sh(&sandbox, "edit meson.build; meson test -C b && meson compile -C b");
        assert!(tested.assert_success().output().contains(NOTHING), "{}", tested.output());
    }
}
