//! The ways in which other replacements for ninja have broken real builds.

use super::*;

#[test]
fn restat_ignores_paths_that_it_does_not_know() {
    let twins = Twins::new("build a: cat\n", &[]);
    twins.runs(1, "ninja -t restat unknown && ninja && ninja -t restat a unknown && ninja");
    twins.same("rm build.ninja; ninja -t restat build.ninja");
}

#[test]
fn a_command_need_not_make_its_output() {
    let twins = Twins::new("build never: run\n  run = true\nbuild b: cat | never\n", &[]);
    twins.runs(4, "ninja && ninja");
}

#[test]
fn a_missing_depfile_is_an_empty_list() {
    let twins = Twins::new("build a: cat\n  depfile = a.d\n  deps = gcc\n", &[]);
    assert!(twins.same("ninja && ninja -t deps").contains("a: #deps 0"));
}

#[test]
fn a_phony_may_lead_to_a_phony_for_a_file_never_made() {
    let edges = "build never: run\n  run = true\nbuild p: phony never\nbuild q: phony p\nbuild a: cat | q\n";
    Twins::new(edges, &[]).runs(4, "ninja && ninja");
}

#[test]
fn a_phony_output_may_be_a_real_file() {
    let edges = "build lists: phony\nbuild build.ninja: run lists\n  run = touch build.ninja\n  generator = 1\n";
    let twins = Twins::new(edges, &[("lists", "")]);
    twins.runs(0, "edit build.ninja; ninja");
    twins.runs(1, "edit lists; ninja");
}

#[test]
fn a_dot_ends_a_bare_variable_name() {
    let twins = Twins::new("rule r\n  command = touch $out $out.d\nbuild a: r\n", &[]);
    twins.runs(1, "ninja && test -e a.d");
}

#[test]
fn paths_and_rules_see_an_edges_variables() {
    let edges =
        "x = file\nrule r\n  command = echo $x $y > $out\nbuild $x: r\n  x = edge\n  y = $x\n";
    assert!(Twins::new(edges, &[]).same("ninja && cat edge").ends_with("edge file\n"));
}

#[test]
fn a_line_may_be_continued_between_any_tokens() {
    let edges = "x $\n = $\n 1\nbuild $\n a $\n | $\n b $\n : $\n cat $\n || $\n build.ninja $\n\ndefault $\n a\n";
    Twins::new(edges, &[]).runs(1, "ninja");
}

#[test]
fn an_output_listed_twice_is_an_error_as_in_todays_ninja() {
    assert!(Twins::new("build a | a: cat\n", &[]).ends(1, "ninja").contains("multiple times"));
}

#[test]
fn with_no_default_every_root_is_built() {
    Twins::new("build a: cat\nbuild b: cat a\nbuild c: cat\n", &[]).runs(3, "ninja");
}

#[test]
fn no_descriptor_leaks_to_commands() {
    let edges = (0..40).map(|n| format!("build {n}: run\n  run = ls /dev/fd/ > {n}\n"));
    Twins::new(&String::from_iter(edges), &[]).runs(40, "ninja -j8");
}

#[test]
fn a_generator_may_write_its_own_input() {
    let edges = "build build.ninja: run state\n  run = sleep 0.02; touch state build.ninja\n  generator = 1\n";
    Twins::new(edges, &[("state", "")]).runs(1, "edit state; ninja && ninja");
}

#[test]
fn a_depfile_may_have_several_targets_and_name_the_folder() {
    let edges = "build out/a out/b: run\n  run = touch out/a out/b; echo out/a out/b: . > out/d\n  depfile = out/d\n  deps = gcc\n";
    assert!(Twins::new(edges, &[]).same("ninja && ninja -t deps").contains("out/b: #deps 1"));
}

#[test]
fn the_version_admits_dyndep() {
    let edges =
        "ninja_required_version = 1.11\nbuild dd: cat text\nbuild a: cat || dd\n  dyndep = dd\n";
    Twins::new(edges, &[("text", "ninja_dyndep_version = 1.0\nbuild a: dyndep\n")])
        .runs(2, "ninja");
}

#[test]
fn a_missing_depfile_means_dirty_only_without_deps() {
    let twins =
        Twins::new("build a: cat\n  depfile = d\n  deps = gcc\nbuild b: cat\n  depfile = d\n", &[]);
    twins.runs(1, "ninja a && ninja a");
    twins.runs(2, "ninja b && ninja b");
}

#[test]
fn a_phony_may_lack_an_order_only_input() {
    let twins = Twins::new("build p: phony || missing\nbuild a: cat || p\n", &[]);
    twins.runs(1, "ninja");
}

#[test]
fn a_first_build_takes_ninjas_order() {
    let edges = "\
build z: cat
build header: run
  run = touch header
build user: run
  run = cat header > user
build short: cat
build long: cat
build longer: cat long
build all: phony short user longer header z
";
    Twins::new(edges, &[]).same("ninja -n && ninja -j1");
}

#[test]
fn options_may_follow_targets() {
    Twins::new("build a: cat\nbuild b: cat\n", &[]).runs(2, "ninja a -v b -j 2");
}

#[test]
fn a_dry_run_goes_through_phonies() {
    let edges = "build always: phony\nbuild a: cat | always\nbuild p: phony a\nbuild b: cat | p\nbuild all: phony b\n";
    Twins::new(edges, &[]).runs(2, "ninja -n");
}

#[test]
fn out_is_not_quoted_in_depfile_or_rspfile() {
    let rule = "rule r\n  command = cp $out.rsp $out; echo 'x: in' > $out.d\n  depfile = $out.d\n  deps = gcc\n";
    let edges = format!("{rule}  rspfile = $out.rsp\n  rspfile_content = $out\nbuild a$ b: r\n");
    Twins::new(&edges, &[("in", "")]).runs(2, "ninja && ninja && edit in && ninja");
}

#[test]
fn a_depfile_may_have_several_rules() {
    let edges = "build a: run\n  run = touch a; printf 'a: x\\na: y\\nx:\\n' > d\n  depfile = d\n";
    Twins::new(edges, &[("x", ""), ("y", "")])
        .runs(3, "ninja; ninja; edit x; ninja; edit y; ninja");
}

#[test]
fn restat_may_spare_the_manifests_own_edge() {
    let edges = "build glob: sync list\nbuild build.ninja: run glob\n  run = touch build.ninja\n  generator = 1\nbuild a: cat\n";
    let twins = Twins::new(edges, &[("list", "")]);
    twins.runs(3, "ninja");
    twins.runs(2, "edit list; rm a; ninja");
}

#[test]
fn order_only_inputs_pass_through_phonies() {
    let edges =
        "build a: run || p\n  run = cp header a\nbuild p: phony || header\nbuild header: cat in\n";
    let twins = Twins::new(edges, &[("in", "")]);
    twins.runs(2, "ninja a");
    twins.runs(1, "edit in; ninja a");
}
