//! `--dot`, `--dot-actions`, `--trace` and `--report`, read back by Graphviz and a JSON parser.

use serde_json::Value;

use super::{assert_has, output, project};
use crate::support::{Sandbox, apple_flags};

const RED: &str = "#c62828";

/// The nodes and clusters of a DOT file, as Graphviz understands it.
fn objects(sandbox: &Sandbox, file: &str) -> Vec<Value> {
    let run = sandbox.sh(&format!("dot -Tdot_json {file}"));
    assert_eq!(run.assert_success().errors(), "");
    let graph: Value = serde_json::from_slice(&run.stdout).unwrap();
    graph["objects"].as_array().unwrap().clone()
}

fn labels<'a>(objects: &'a [Value], key: &str, value: &str) -> Vec<&'a str> {
    let found = objects.iter().filter(|object| object[key] == value);
    found.map(|object| object["label"].as_str().unwrap()).collect()
}

#[test]
fn a_planned_graph_has_clusters_joins_and_a_path() {
    let sandbox = project();
    sandbox.write("b.c", format!("int main(void) {{}}\n// {}\n", "long ".repeat(5000)));
    let command = format!("clang-19 {} -arch arm64 -arch x86_64 -g a.c b.c -o app", apple_flags());
    sandbox
        .braid(&format!("--dry-run --dot j.dot --dot-actions a.dot {command}"))
        .assert_all("skipped");

    let jobs = objects(&sandbox, "j.dot");
    let clusters: Vec<_> =
        jobs.iter().filter_map(|it| Some(it["nodes"].as_array()?.len())).collect();
    assert_eq!(clusters, [3, 3]);
    assert_has(&labels(&jobs, "style", "rounded").join(" "), &["arm64-apple", "x86_64-apple"]);
    assert_eq!(labels(&jobs, "shape", "hexagon").len(), 2);
    assert_eq!(labels(&jobs, "shape", "doubleoctagon"), ["lipo app"]);
    assert_eq!(labels(&jobs, "shape", "folder"), ["dsymutil app.dSYM"]);
    let path = labels(&jobs, "color", RED);
    assert!(path.len() == 4 && path.contains(&"compile b.c"), "{path:?}");

    // The architectures share their actions.
    let actions = objects(&sandbox, "a.dot");
    assert_eq!(labels(&actions, "shape", "note"), ["a.c (c)", "b.c (c)"]);
    assert_eq!(labels(&actions, "shape", "hexagon"), ["link (image)"]);
    assert_has(&labels(&actions, "shape", "box").join(" "), &["bind-arch arm64 bind-arch x86_64"]);
}

#[test]
fn a_batch_has_an_action_graph() {
    let sandbox = project();
    let entry =
        |file| format!(r#"{{"directory": ".", "file": "{file}", "command": "gcc-12 -c {file}"}}"#);
    sandbox.write("compile_commands.json", format!("[{}, {}]", entry("a.c"), entry("b.c")));
    sandbox.braid("build --dot-actions a.dot").assert_all("ran");
    assert_eq!(labels(&objects(&sandbox, "a.dot"), "shape", "note"), ["a.c (c)", "b.c (c)"]);
}

#[test]
fn a_built_graph_shows_outcomes() {
    let sandbox = project();
    sandbox.braid("clang-19 a.c b.c").assert_success();
    sandbox.write("b.c", "broken");
    sandbox.braid("--dot j.dot clang-19 a.c b.c").assert_own();
    let parts = ["compile a.c  (cached, ", "compile b.c  (failed, ", "link a.out\\nskipped"];
    assert_has(&sandbox.read("j.dot"), &parts);
    assert_eq!(objects(&sandbox, "j.dot").len(), 4);
}

#[test]
fn odd_names_stay_text() {
    let sandbox = Sandbox::new(&[(r#"q"\N <é>.c"#, "int q;\n")]);
    let run = sandbox.braid("--dot j.dot --trace t.json clang-19 -c *.c");
    assert_eq!(run.assert_all("ran").report.jobs[0].inputs, [r#"q"\N <é>.c"#]);
    assert_has(&output(&sandbox, "dot -Tsvg j.dot"), &[r">compile q&quot;\N &lt;é&gt;.c"]);
    let trace: Value = serde_json::from_str(&sandbox.read("t.json")).unwrap();
    assert_eq!(trace["traceEvents"][2]["name"], r#"compile q"\N <é>.c"#);
}

#[test]
fn a_trace_has_a_slice_for_each_job_and_none_overlap_on_a_lane() {
    let sandbox = project();
    (0..10).for_each(|number| sandbox.write(&format!("f{number}.c"), format!("int f{number};\n")));
    for outcome in ["ran", "cached"] {
        let run = sandbox.braid("-j2 --trace t.json clang-19 *.c");
        run.assert_all(outcome);
        let trace: Value = serde_json::from_str(&sandbox.read("t.json")).unwrap();
        let events = trace["traceEvents"].as_array().unwrap();
        let slices = events.iter().filter(|event| event["ph"] == "X" && event["cat"] == outcome);
        let numbers = |event: &Value| ["tid", "ts", "dur"].map(|key| event[key].as_u64().unwrap());
        let mut slices: Vec<_> = slices.map(numbers).collect();
        slices.sort();
        assert_eq!(slices.len(), run.report.jobs.len());
        assert!(slices.iter().all(|[lane, ..]| (1..=2).contains(lane)), "{slices:?}");
        for pair in slices.windows(2).filter(|pair| pair[0][0] == pair[1][0]) {
            assert!(pair[0][1] + pair[0][2] <= pair[1][1], "{outcome}: {pair:?}");
        }
    }
}
