//! Draws a graph in Graphviz's DOT language, left to right. Every text stays text.

use std::collections::{BTreeMap, HashSet};
use std::fmt::{self, Write as _};
use std::io::{self, Write};

use crate::{Dag, NodeId};

/// With more edges than this at one node, arrowheads and dark lines would merge into a blot.
const WIDE: usize = 8;
/// The most characters shown of one line of text.
const LINE: usize = 100;
const MARK: &str = "color=\"#c62828\", penwidth=2.2";

/// A node's outline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Shape {
    /// A box with round corners.
    #[default]
    Rounded,
    /// A sheet of paper.
    Note,
    /// A hexagon.
    Hexagon,
    /// An octagon with a double outline.
    DoubleOctagon,
    /// A folder.
    Folder,
}

impl Shape {
    fn attributes(self) -> &'static str {
        match self {
            Self::Rounded => "shape=box, style=\"rounded,filled\"",
            Self::Note => "shape=note",
            Self::Hexagon => "shape=hexagon",
            Self::DoubleOctagon => "shape=doubleoctagon",
            Self::Folder => "shape=folder",
        }
    }
}

/// How one node is drawn.
#[derive(Clone, Debug, Default)]
pub struct Look {
    /// Its text, a few lines at most. A long line loses its middle.
    pub lines: Vec<String>,
    /// The title of the frame that it shares with others.
    pub cluster: Option<String>,
    /// Its outline.
    pub shape: Shape,
    /// Its colour as `0xRRGGBB`, if not white.
    pub fill: Option<u32>,
}

/// Writes `dag` under `title`, with the nodes of `path` and the edges along it marked in red.
pub fn write<T>(
    dag: &Dag<T>,
    title: &str,
    path: &[NodeId],
    look: impl Fn(NodeId, &T) -> Look,
    out: impl Write,
) -> io::Result<()> {
    let mut out = io::BufWriter::new(out);
    let fans: Vec<_> =
        dag.iter().map(|(id, _)| (dag.inputs(id).len(), dag.users(id).count())).collect();
    // A wide fan needs room to spread, or its edges run through the nodes beside it.
    let widest = fans.iter().map(|(inputs, users)| *inputs.max(users)).max().unwrap_or(0);
    let gap = (widest as f64 / 40.0).clamp(0.45, 2.0);
    writeln!(out, "digraph {{")?;
    writeln!(out, "  graph [rankdir=LR, ranksep={gap:.2}, nodesep=0.1, newrank=true];")?;
    writeln!(out, "  graph [fontname=Helvetica, fontsize=12, labelloc=t, labeljust=l];")?;
    writeln!(out, "  label=\"{}\";", Text(title))?;
    writeln!(out, "  node [fontname=Helvetica, fontsize=10, height=0.25, margin=\"0.1,0.04\"];")?;
    writeln!(out, "  node [style=filled, fillcolor=white, color=\"#546e7a\"];")?;
    writeln!(out, "  edge [color=\"#546e7a\", arrowsize=0.6];")?;

    let marked: HashSet<_> = path.iter().collect();
    let mut clusters = BTreeMap::<_, Vec<_>>::new();
    for (id, task) in dag.iter() {
        let mut look = look(id, task);
        clusters.entry(look.cluster.take()).or_default().push((id, look));
    }
    for (number, (title, nodes)) in clusters.iter().enumerate() {
        if let Some(title) = title {
            writeln!(out, "  subgraph cluster_{number} {{")?;
            writeln!(out, "    label=\"{}\"; style=rounded; color=\"#b0bec5\";", Text(title))?;
        }
        for (id, look) in nodes {
            write_node(*id, look, marked.contains(id), &mut out)?;
        }
        if title.is_some() {
            writeln!(out, "  }}")?;
        }
    }

    let steps: HashSet<_> = path.windows(2).map(|step| (step[0], step[1])).collect();
    for (user, _) in dag.iter() {
        for input in dag.inputs(user) {
            write!(out, "  n{} -> n{}", input.index(), user.index())?;
            if steps.contains(&(input, user)) {
                write!(out, " [{MARK}]")?;
            } else if fans[user.index()].0 > WIDE || fans[input.index()].1 > WIDE {
                write!(out, " [color=\"#b0bec5\", arrowhead=none, tailport=e, headport=w]")?;
            }
            writeln!(out, ";")?;
        }
    }
    writeln!(out, "}}")?;
    out.flush()
}

fn write_node(id: NodeId, look: &Look, marked: bool, out: &mut impl Write) -> io::Result<()> {
    let lines: Vec<_> = look.lines.iter().map(|line| Text(line).to_string()).collect();
    write!(
        out,
        "    n{} [label=\"{}\", {}",
        id.index(),
        lines.join("\\n"),
        look.shape.attributes()
    )?;
    if let Some(fill) = look.fill {
        write!(out, ", fillcolor=\"#{fill:06x}\"")?;
    }
    if marked {
        write!(out, ", {MARK}")?;
    }
    writeln!(out, "];")
}

/// One line, for use between double quotes.
struct Text<'a>(&'a str);

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let length = self.0.chars().count();
        let cut = if length > LINE { LINE / 2..length - LINE / 2 } else { 0..0 };
        self.0.chars().enumerate().try_for_each(|(at, character)| match character {
            _ if cut.contains(&at) => f.write_str(if at == cut.start { "…" } else { "" }),
            '"' | '\\' => write!(f, "\\{character}"),
            // Graphviz expands HTML entities even in plain labels.
            '&' => f.write_str("&amp;"),
            _ if character.is_control() => f.write_char(char::REPLACEMENT_CHARACTER),
            _ => f.write_char(character),
        })
    }
}
