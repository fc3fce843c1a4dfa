//! The tools of `-t`.

use super::*;

const EDGES: &str = "\
rule link
  command = cat @$out.rsp 2>/dev/null; echo \"é\t\\\\\" > $out
  description = LINK ${out}
  rspfile = $out.rsp
  rspfile_content = $in_newline
build gen.h: cat gen.in
build a.o: cc a.c || gen.h
build b$ c.o: cc b.c
build app | app.map: link a.o b$ c.o | script |@ checked
build checked: cat a.o a.o
build configured: cat script
  generator = 1
build all: phony app configured
default all
";

fn built() -> Twins {
    let files =
        [("gen.in", ""), ("a.c", "gen.h x.h"), ("b.c", "gen.h"), ("x.h", ""), ("script", "")];
    let twins = Twins::new(EDGES, &files);
    twins.runs(6, "ninja gen.h && ninja a.o && ninja");
    twins
}

#[test]
fn listings_are_ninjas() {
    let twins = built();
    let tools = [
        "commands",
        "commands -s app a.o",
        "commands a.c^",
        "compdb",
        "compdb -x link nothing cc",
        "compdb-targets -x all a.o",
        "deps",
        "deps a.o app",
        "graph",
        "graph a.o",
        "inputs",
        "inputs app a.o -d",
        "inputs --no-shell-escape --print0 app",
        "multi-inputs app a.o",
        "multi-inputs --delimiter=, -0 app",
        "query app a.o checked script",
        "query x.h^",
        "rules",
        "rules -d",
        "targets",
        "targets all",
        "targets depth 0",
        "targets depth 2",
        "targets rule",
        "targets rule cc",
    ];
    for tool in tools {
        assert_ne!(twins.same(&format!("ninja -t {tool}")), "", "{tool}");
    }
    for tool in
        ["query", "query app.o", "targets al", "compdb-targets", "compdb-targets a.c", "clean -r"]
    {
        twins.ends(1, &format!("ninja -t {tool}"));
    }
}

#[test]
fn missingdeps_names_a_header_with_no_edge() {
    let twins = built();
    assert!(twins.ends(3, "ninja -t missingdeps").starts_with("Missing dep: b c.o uses gen.h"));
    twins.same("ninja -t missingdeps a.o");
}

#[test]
fn cleaning_removes_what_ninja_removes() {
    let twins = built();
    for tool in
        ["-n -t clean", "-v -t clean a.o", "-v -t clean -r cc link", "-t clean", "-t clean -g"]
    {
        assert!(!twins.same(&format!("ninja >/dev/null; ninja {tool}")).contains(" 0 files"));
    }
    twins.ends(1, "ninja -t clean nothing");
    twins.ends(1, "ninja -t clean -r nothing");
    let dropped = "ninja >/dev/null; sed -i 's/ |@ checked//; /^build checked/d' build.ninja";
    assert_eq!(twins.same(&format!("{dropped}; ninja -t cleandead")), "Cleaning... 1 files.\n");
}

#[test]
fn a_reader_that_has_seen_enough_is_no_error() {
    let edges = String::from_iter((0..20_000).map(|n| format!("build target{n}: phony\n")));
    assert_eq!(Twins::new(&edges, &[]).same("ninja -t targets all | head -1"), "target0: phony\n");
}
