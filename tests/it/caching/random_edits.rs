//! Random changes to a small project, with Braid equal to the bare compiler after every one.

use std::fs;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use super::Project;

const FOLDERS: [&str; 4] = ["src", "first", "second/deep", "last"];
const HEADERS: [&str; 3] = ["x.h", "y.h", "sub/z.h"];
const FLAGS: [&str; 6] = ["-O2", "-g", "-DEXTRA=1", "-Wall", "-MD", "-Ifirst"];
const STEPS: usize = 24;

#[derive(Clone, Debug)]
enum Change {
    Write(String, u8),
    Delete(String),
    Rename(String, String),
    Link(String, String),
    Touch(String),
    RemoveFolder(&'static str),
    EditSource(u8),
    Toggle(usize),
}

fn change() -> impl Strategy<Value = Change> {
    // `last` is left alone, so that every include finds something.
    let folder = || prop::sample::select(&FOLDERS[..3]);
    let header =
        || (folder(), prop::sample::select(&HEADERS[..])).prop_map(|(f, h)| format!("{f}/{h}"));
    prop_oneof![
        5 => (header(), 0..3u8).prop_map(|(path, value)| Change::Write(path, value)),
        2 => header().prop_map(Change::Delete),
        2 => (header(), header()).prop_map(|(from, to)| Change::Rename(from, to)),
        1 => (header(), header()).prop_map(|(target, link)| Change::Link(target, link)),
        1 => header().prop_map(Change::Touch),
        1 => prop::sample::select(&FOLDERS[1..3]).prop_map(Change::RemoveFolder),
        2 => (0..3u8).prop_map(Change::EditSource),
        2 => (0..FLAGS.len()).prop_map(Change::Toggle),
    ]
}

/// A term of a sum. All have one length, so that sizes give nothing away.
fn header(value: u8) -> String {
    format!("#pragma once\n+ {value}\n")
}

fn source(value: u8) -> String {
    let terms =
        "#include \"x.h\"\n#include <sub/z.h>\n#if __has_include(<y.h>)\n#include <y.h>\n#endif";
    format!("static int unused;\nint a(void) {{ return {value}\n{terms}\n; }}\n")
}

/// A change that does not apply, such as deleting a missing file, is a step that changes nothing.
fn apply(change: &Change, project: &Project, flags: &mut [bool]) {
    let fresh = |name: &str| {
        let path = project.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    };
    match change {
        Change::Write(path, value) => drop(fs::write(fresh(path), header(*value))),
        Change::Delete(path) => drop(fs::remove_file(project.path(path))),
        Change::Rename(from, to) => drop(fs::rename(project.path(from), fresh(to))),
        Change::Link(target, link) => drop(std::os::unix::fs::symlink(fresh(target), fresh(link))),
        Change::Touch(path) => drop(project.sh(&format!("touch -c {path}"))),
        Change::RemoveFolder(folder) => drop(fs::remove_dir_all(project.path(folder))),
        Change::EditSource(value) => project.write("src/a.c", source(*value)),
        Change::Toggle(index) => flags[*index] ^= true,
    }
}

fn walk(cc: &'static str, observed: bool, seed: u8) {
    let main = "int a(void);\nint main(void) { return a()\n#include \"x.h\"\n; }\n";
    let (a, x, z) = (source(0), header(7), header(8));
    let files = [("src/a.c", &*a), ("src/main.c", main), ("last/x.h", &x), ("last/sub/z.h", &z)];
    let project = Project::new(cc, observed, &files);
    let rng = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
    let mut runner = TestRunner::new_with_rng(Config::default(), rng);
    let (mut flags, mut hits, mut misses) = ([false; FLAGS.len()], 0, 0);
    for step in 0..STEPS {
        let change = change().new_tree(&mut runner).unwrap().current();
        println!("{change:?}");
        apply(&change, &project, &mut flags);
        let chosen = FLAGS.iter().zip(flags).filter_map(|(flag, on)| on.then_some(*flag));
        let chosen = chosen.collect::<Vec<_>>().join(" ");
        let goal = if step % 4 == 0 { "-o app" } else { "-c" };
        let line = format!("$CC {chosen} -Isecond/deep -Ilast src/a.c src/main.c {goal}");
        let run = project.build(&line).run;
        (hits, misses) = (hits + run.count("cached"), misses + run.count("ran"));
    }
    assert!(hits >= STEPS / 3 && misses >= STEPS / 3, "{hits} hits and {misses} misses");
}

/// `BRAID_TEST_SEED` picks other walks than the usual ones.
fn seed(usual: u8) -> u8 {
    std::env::var("BRAID_TEST_SEED").map_or(usual, |seed| seed.parse().unwrap())
}

#[test]
fn clang_observed() {
    walk("clang-19", true, seed(1));
}

#[test]
fn gcc_observed() {
    walk("gcc-12", true, seed(2));
}

#[test]
fn clang_preprocessed() {
    walk("clang-19", false, seed(3));
}

#[test]
fn gcc_preprocessed() {
    walk("gcc-12", false, seed(4));
}
