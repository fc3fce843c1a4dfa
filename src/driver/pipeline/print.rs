//! The actions as text, in the layout of clang's `-ccc-print-phases`.

use std::os::unix::ffi::OsStrExt;

use braid_graph::NodeId;

use super::{Actions, Subject};
use crate::model::job::Phase;

/// Where an action stands among the inputs of its user.
#[derive(Clone, Copy)]
enum Sibling {
    Root,
    First,
    Later,
}

struct Printer<'a> {
    actions: &'a Actions,
    numbers: Vec<Option<usize>>,
    printed: usize,
    text: Vec<u8>,
}

impl Actions {
    /// What `-ccc-print-phases` prints.
    pub fn phases(&self) -> Vec<u8> {
        let numbers = vec![None; self.dag.len()];
        let mut printer = Printer { actions: self, numbers, printed: 0, text: Vec::new() };
        for root in &self.roots {
            printer.print(*root, "", Sibling::Root);
        }
        printer.text
    }
}

impl Printer<'_> {
    /// Prints an action after its inputs, once, and returns its number.
    fn print(&mut self, id: NodeId, indent: &str, sibling: Sibling) -> usize {
        if let Some(number) = self.numbers[id.index()] {
            return number;
        }
        let (branch, below) = match sibling {
            Sibling::Root => ("", ""),
            Sibling::First => ("+- ", "   "),
            Sibling::Later => ("|- ", "|  "),
        };
        let dag = &self.actions.dag;
        let deeper = format!("{indent}{below}");
        let siblings = std::iter::once(Sibling::First).chain(std::iter::repeat(Sibling::Later));
        let print = |(input, sibling)| self.print(input, &deeper, sibling).to_string();
        let inputs: Vec<_> = dag.inputs(id).zip(siblings).map(print).collect();
        let inputs = format!("{{{}}}", inputs.join(", "));
        let action = &dag[id];
        let subject = match &action.subject {
            Subject::File(name) | Subject::LinkerOption(name) => {
                [b"\"", name.as_bytes(), b"\""].concat()
            }
            Subject::Arch(arch) => format!("\"{arch}\", {inputs}").into_bytes(),
            Subject::Inputs => inputs.into_bytes(),
        };
        let doer = match action.phase {
            Phase::Preprocess => "preprocessor",
            Phase::Precompile => "precompiler",
            Phase::Compile => "compiler",
            Phase::Analyze => "analyzer",
            Phase::Assemble => "assembler",
            Phase::Link => "linker",
            phase => phase.name(),
        };
        let number = self.printed;
        self.printed += 1;
        self.numbers[id.index()] = Some(number);
        self.text.extend(format!("{indent}{branch}{number}: {doer}, ").bytes().chain(subject));
        self.text.extend(format!(", {}\n", action.kind.name()).bytes());
        number
    }
}
