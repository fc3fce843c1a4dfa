//! The manifest's language, and the command line.

use super::*;

#[test]
fn variables_are_found_in_ninjas_order() {
    let manifest = "\
x = file
description = from the file
rule show
  command = echo $x ${y}z $y.z $description [$depfile] $in $out $$HOME$:$ .
  description = from the rule $x
  depfile = $out.d
build bare: show
build own$x: show in$y
  x = edge $x
  y = $x
include same.ninja
subninja inner.ninja
build ./a/../b//c$ d it's | hidden: show ../up/./x a$:b $
    ../../y | implicit || ordered
  unused =
x = late
";
    let inner = "x = inner\nrule show\n  command = inner $x $y\nbuild inner: show\n";
    let twins = Twins::bare(manifest, &[("same.ninja", "y = included\n"), ("inner.ninja", inner)]);
    let commands = twins.same("ninja -t commands");
    assert!(
        commands.contains("echo late includedz included.z from the file [bare.d]"),
        "{commands}"
    );
    assert!(commands.contains("inner inner included"), "{commands}");
    twins.same("ninja -t targets all && ninja -t targets rule && ninja -t rules -d");
}

#[test]
fn paths_are_tidied_as_text() {
    let paths = ". ./ / // /. /.. /../a a/.. a/../.. a/./b/ ..a/.b ../../a/../b ..//a ../ .. a/b/../../../c";
    let twins = Twins::new(&format!("build all: cat {paths}\n"), &[]);
    assert!(twins.same("ninja -t commands").contains(" ../../b ../a .. .. ../c "));
}

#[test]
fn files_saved_on_windows_or_in_latin_1_are_read() {
    let twins = Twins::bare("", &[]);
    twins.write(
        "build.ninja",
        b"# caf\xe9\r\nrule r\r\n  command = touch $\r\n  $out\r\nbuild \xe9: r\r\n",
    );
    twins.runs(1, "ninja");
    twins.runs(0, "ninja && ninja -t compdb && ninja -t clean");
    twins.ours.write("build.ninja", "\u{feff}build a: phony\n");
    sh(&twins.ours, "ninja").assert_success();
}

#[test]
fn a_bad_manifest_gets_ninjas_error() {
    let long =
        format!("build {}: nothing\n", "x".repeat(60)) + &format!("x = {}$!\n", "y".repeat(80));
    let manifests = [
        "build",
        "build\n",
        "build a\n",
        "build a:\n",
        "build a: nothing\n",
        "build a: cat b",
        "build a: cat\nbuild a: cat\n",
        "build a a: cat\n",
        "build $none: cat\n",
        "build a: cat || b | c\n",
        "build a: cat\n\tx = 1\n",
        "build a: cat\n  pool = none\n",
        "build a: cat\n  dyndep = dd\n",
        "build a: cat\n\n  x = 1\n",
        "build a: cat b\nbuild b: cat c\nbuild c: cat a\ndefault a\n",
        "build a: cat a\n",
        "build a: cat missing\n",
        "x\n",
        "x = $!\n",
        "x = ${y\n",
        "x = a\rb\n",
        "= 1\n",
        "# no end",
        "rule\n",
        "rule cat\n  command = x\n",
        "rule r\n",
        "rule r\n  command = x\n  other = y\n",
        "rule r\n  command = x\n  rspfile = y\n",
        "rule r\n  command = $depfile\n  depfile = $command\nbuild a: r\n",
        "pool p\n",
        "pool p\n  depth = -1\n",
        "pool p\n  width = 1\n",
        "pool console\n  depth = 1\n",
        "default\n",
        "default nothing\n",
        "include nothing\n",
        "subninja .\n",
        "ninja_required_version = 1.14\n",
        &long,
        &long[long.find('\n').unwrap()..],
    ];
    let twins = Twins::new("", &[]);
    for manifest in manifests {
        twins.write("build.ninja", format!("{RULES}{manifest}"));
        assert!(twins.ends(1, "ninja").starts_with("ninja: "));
    }
    twins.ends(1, "rm build.ninja; ninja");
}

#[test]
fn a_phony_that_names_itself_is_a_warning_or_an_error() {
    let twins = Twins::new("build a: phony b a || a c\nbuild b c: phony\n", &[]);
    assert!(twins.same("ninja a && ninja -t query b").contains("names itself"));
    assert!(twins.ends(1, "ninja -w phonycycle=err a").contains("a -> a"));
}

#[test]
fn a_bad_dyndep_file_gets_ninjas_error() {
    let twins = Twins::new("build a: cat || dd\n  dyndep = dd\nbuild b: cat\n", &[]);
    let statements = [
        "",
        "build b: dyndep\n",
        "build a: dyndep\nbuild b: dyndep\n",
        "build a: dyndep\nbuild a: dyndep\n",
        "build c: dyndep\n",
        "build a b: dyndep\n",
        "build a | b: dyndep\n",
        "build a: cat\n",
        "build a: dyndep b\n",
        "build a: dyndep || b\n",
        "build a: dyndep | a\n",
        "build a: dyndep\n  pool = 1\n",
        "x = 1\n",
    ];
    let texts = statements.map(|text| format!("ninja_dyndep_version = 1.0\n{text}"));
    let openings = ["", "build a: dyndep\n", "x = 1\n", "ninja_dyndep_version = 2\n"];
    for text in texts.iter().map(String::as_str).chain(openings) {
        twins.write("dd", text);
        twins.ends(1, "ninja a");
    }
    twins.ends(1, "rm dd; ninja a");
}

#[test]
fn input_past_a_limit_is_refused_with_its_place() {
    let doubling = format!(
        "x = {}\n{}",
        "x".repeat(1 << 20),
        "x = $x$x$x$x$x$x$x$x$x$x$x$x$x$x$x$x$x\n".repeat(9)
    );
    let names = ["command", "depfile", "description", "deps", "generator", "restat"];
    let nested = names
        .windows(2)
        .map(|pair| format!("  {} = {}\n", pair[0], format!("${}", pair[1]).repeat(99)));
    let cases = [
        ("include build.ninja\n".to_owned(), "build.ninja:1: files are nested over 200 deep"),
        ("include /dev/zero\n".to_owned(), "/dev/zero:1: unexpected NUL byte"),
        ("\nsubninja huge\n".to_owned(), "build.ninja:2: loading 'huge': over the limit of 4 GiB"),
        (doubling, "build.ninja:3: value is over 256 MiB"),
        (format!("build {}: phony\n", "x".repeat(70_000)), "path is over 64 KiB"),
        (format!("rule r\n{}build a: r\n", String::from_iter(nested)), "rule 'r' expands to over"),
    ];
    for (manifest, error) in cases {
        let sandbox = project(OURS, &[("build.ninja", &manifest)]);
        let run = sh(&sandbox, "truncate -s 5G huge; ninja; echo $?; rm huge");
        assert!(run.errors().contains(error) && run.output() == "1\n", "{}", run.errors());
    }
}

#[test]
fn a_very_long_chain_does_not_exhaust_the_stack() {
    let chain = (0..50_000).map(|link| format!("build {}: phony {link}\n", link + 1));
    let manifest = format!("{RULES}build 0: cat\n{}", String::from_iter(chain));
    let sandbox = project(OURS, &[("build.ninja", &manifest)]);
    let run = sh(
        &sandbox,
        "ulimit -s 1024; ninja -n && ninja && ninja -t commands && ninja -t clean 50000",
    );
    assert_eq!(run.assert_success().output().matches("cat /dev/null").count(), 3);
}

#[test]
fn flags_are_read_as_ninja_reads_them() {
    let twins =
        Twins::new("build a: cat\n  description = A\n", &[("sub/other", "build b: phony\n")]);
    assert_eq!(twins.same("ninja --version"), "1.13.2\n");
    for flags in [
        "-n",
        "-nv",
        "--verb -n",
        "-n --quiet",
        "a -nj0 -k0 -l 2.5",
        "-n -- a",
        "-Csub -f other",
        "-n -w dupbuild=err",
    ] {
        twins.same(&format!("ninja {flags}"));
    }
    for flags in [
        "-jx",
        "-j-1",
        "-kx",
        "-lx",
        "-d explian",
        "-w phony",
        "-t claen",
        "-C none",
        "b",
        "clean",
        "help",
        "''",
        "a^",
    ] {
        twins.ends(1, &format!("ninja {flags}"));
    }
    for flags in ["-h", "-x", "--nothing", "-j", "-d list", "-w list", "-t clean -h"] {
        twins.ends(1, &format!("ninja {flags} >/dev/null 2>&1"));
    }
}

#[test]
fn ninja_status_is_obeyed() {
    let twins = Twins::new("build a: cat\nbuild b: cat a\nbuild c: cat b\n", &[]);
    let counts = twins.same("NINJA_STATUS='%s %t %p %r %u %f %% ' ninja");
    assert!(counts.starts_with("1 3  33% 1 2 1 % cat"), "{counts}");
    twins.ends(1, "rm a; NINJA_STATUS=%z ninja -n");
    let timed = sh(&twins.ours, "NINJA_STATUS='%o %c %e %E %w %W %P|' ninja").output();
    let shape = r"(?m)^(\?|\d+\.\d) (\?|\d+\.\d) \d+\.\d{3} (\?|\d+\.\d{3}) \d\d:\d\d (\?|\d\d:\d\d) [ \d]{3}%\|";
    assert_eq!(Regex::new(shape).unwrap().find_iter(&timed).count(), 3, "{timed}");
}
