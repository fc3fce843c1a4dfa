//! Walks the graph from a target, loading what each edge is known to read, and marks what is out of
//! date. The rules for one edge are in `dirty`.

use std::collections::VecDeque;

use bstr::ByteSlice;

use super::dirty::{Deps, Mark, State};
use super::manifest::{EdgeId, FileId, List};
use super::syntax::dyndep;
use super::variables::Name;
use super::{Error, Result};

/// What is left to do for an edge on the walk's stack.
#[derive(Clone, Copy)]
enum Next {
    VisitDyndep,
    LoadDyndep,
    /// Visit the inputs, from this one on.
    Inputs(usize),
}

struct Frame {
    /// The output by which the edge was reached.
    file: FileId,
    edge: EdgeId,
    next: Next,
}

/// The stack is explicit, so a chain of any length is safe.
struct Walk<'a> {
    state: &'a mut State,
    stack: Vec<Frame>,
    validations: Vec<FileId>,
}

/// Scans `target`, and returns the validations that it calls for, which are scanned too.
pub(super) fn scan(state: &mut State, target: FileId) -> Result<Vec<FileId>> {
    let mut walk = Walk { state, stack: Vec::new(), validations: Vec::new() };
    let mut roots = VecDeque::from([target]);
    while let Some(root) = roots.pop_front() {
        let known = walk.validations.len();
        walk.visit(root)?;
        while !walk.stack.is_empty() {
            walk.step()?;
        }
        roots.extend(&walk.validations[known..]);
    }
    walk.state.project.manifest.variables.check()?;
    Ok(walk.validations)
}

impl Walk<'_> {
    fn visit(&mut self, file: FileId) -> Result<()> {
        let Some(edge) = self.state.project.manifest[file].producer else {
            return self.state.stat_source(file);
        };
        match self.state[edge].mark {
            Mark::Done => {}
            Mark::OnStack => return Err(self.cycle(file, edge)),
            Mark::Unseen => {
                self.state[edge].mark = Mark::OnStack;
                self.stack.push(Frame { file, edge, next: Next::VisitDyndep });
            }
        }
        Ok(())
    }

    fn cycle(&self, file: FileId, edge: EdgeId) -> Error {
        let manifest = &self.state.project.manifest;
        let inner = self.stack.iter().skip_while(|frame| frame.edge != edge).skip(1);
        let files: Vec<_> = [file].into_iter().chain(inner.map(|f| f.file)).chain([file]).collect();
        let is_self_reference = files.len() == 2 && manifest.is_simple_phony(edge);
        let hint = if is_self_reference { " [-w phonycycle=err]" } else { "" };
        let cycle = bstr::join(" -> ", files.iter().map(|&file| manifest.path(file)));
        Error::new(format!("dependency cycle: {}{hint}", cycle.as_bstr()))
    }

    fn step(&mut self) -> Result<()> {
        let top = self.stack.len() - 1;
        let Frame { file, edge, next } = self.stack[top];
        let manifest = &self.state.project.manifest;
        let pending = || manifest[edge].dyndep.filter(|f| manifest.pending_dyndeps.contains_key(f));
        match next {
            Next::VisitDyndep => {
                self.stack[top].next = Next::LoadDyndep;
                pending().map_or(Ok(()), |dyndep| self.visit(dyndep))
            }
            Next::LoadDyndep => {
                self.stack[top].next = Next::Inputs(0);
                // One that is yet to be made is loaded when it has been.
                if let Some(dyndep) = pending().filter(|&dyndep| self.state.is_ready(dyndep)) {
                    dyndep::load(&mut self.state.project.manifest, dyndep)?;
                }
                self.load(edge)
            }
            Next::Inputs(from) => {
                let is_unseen = |(_, input): &(usize, FileId)| !self.state.is_scanned(*input);
                let unseen = self.state.inputs(edge).enumerate().skip(from).find(is_unseen);
                if let Some((at, input)) = unseen {
                    self.stack[top].next = Next::Inputs(at + 1);
                    return self.visit(input);
                }
                self.stack.pop();
                self.state.judge(edge, file);
                Ok(())
            }
        }
    }

    /// Looks at an edge's outputs, and finds the inputs that its last run discovered.
    fn load(&mut self, edge: EdgeId) -> Result<()> {
        let state = &mut *self.state;
        self.validations.extend(state.project.manifest.list(edge, List::Validations));
        for at in 0..state.project.manifest.outputs(edge).len() {
            state.stat(state.project.manifest.outputs(edge)[at])?;
        }
        if state[edge].deps != Deps::Unread {
            return Ok(());
        }
        let manifest = &state.project.manifest;
        let (output, name) = (manifest.outputs(edge)[0], manifest.name(edge));
        let found = if manifest.is_set(edge, Name::DEPS) {
            match (state.project.deps.get(output), state[output].mtime) {
                (None, _) => Err(format!("deps for '{name}' are missing")),
                (Some(record), mtime) if mtime > record.mtime => Err(format!(
                    "stored deps info out of date for '{name}' ({} vs {mtime})",
                    record.mtime
                )),
                (Some(record), _) => Ok(record.inputs.clone()),
            }
        } else if let Some(path) = manifest.expand(edge, Name::DEPFILE) {
            state.project.read_depfile(edge, &path)?.map(|files| state.project.deps.keep(&files))
        } else {
            Ok(0..0)
        };
        state.cover_new_files();
        state[edge].deps = found.map(Deps::Known).unwrap_or_else(|why| {
            state.explain(output, why);
            Deps::Missing
        });
        Ok(())
    }
}
