//! The DOT writer, with Graphviz as the judge.

use std::io::Write;
use std::process::{Command, Stdio};

use braid_graph::Dag;
use braid_graph::dot::{self, Look};

/// Draws two nodes and an edge that have `text` in every place where text goes.
fn svg(text: &str) -> String {
    let mut dag = Dag::new();
    let path = [dag.add(()), dag.add(())];
    dag.depend(path[1], path[0]);
    let look = |_, (): &()| Look {
        lines: vec![text.into()],
        cluster: Some(text.into()),
        ..Look::default()
    };
    let mut source = Vec::new();
    dot::write(&dag, text, &path, look, &mut source).unwrap();

    let mut command = Command::new("dot");
    command.arg("-Tsvg").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut graphviz = command.spawn().expect("Graphviz is installed");
    graphviz.stdin.take().unwrap().write_all(&source).unwrap();
    let output = graphviz.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &*String::from_utf8_lossy(&output.stderr)), (Some(0), ""));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn text_stays_text() {
    let long = format!("{}…{}", "x".repeat(50), "x".repeat(50));
    for (text, shown) in [
        (r#"a"]; b [label="\N\"#, r"a&quot;]; b [label=&quot;\N\"),
        ("<b>{é|&lt;}", "&lt;b&gt;{é|&amp;lt;}"),
        ("a\nb\0", "a\u{fffd}b\u{fffd}"),
        (&"x".repeat(100_000), &long),
    ] {
        let svg = svg(text);
        assert_eq!(svg.matches(&format!(">{shown}</text>")).count(), 4, "{svg}");
        assert_eq!(svg.matches("class=\"node\"").count(), 2);
    }
}

#[test]
fn the_path_is_marked() {
    // Two outlines, a line and its arrowhead.
    assert_eq!(svg("a").matches("stroke=\"#c62828\"").count(), 4);
}
