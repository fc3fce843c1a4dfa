//! An edge's command and other variables, expanded when they are asked for.

use bstr::{BString, ByteSlice};

use super::limits::{LONGEST_VALUE, MOST_LOOKUPS};
use super::manifest::{EdgeId, List, Manifest};
use super::variables::{Name, Part, RULE_VARIABLES};

/// Appends a path as one word for the shell.
pub(crate) fn quote(path: &[u8], out: &mut Vec<u8>) {
    // `+` and `-./` are next to the digits. There is no early exit, so that the loop is vectorised.
    let is_safe = |byte: u8| {
        byte.is_ascii_alphabetic() | (b'-'..=b'9').contains(&byte) | (byte == b'+') | (byte == b'_')
    };
    if path.iter().fold(true, |safe, &byte| safe & is_safe(byte)) {
        out.extend_from_slice(path);
    } else {
        out.extend([b"'", &path.replace("'", r"'\''")[..], b"'"].concat());
    }
}

struct Expansion<'a> {
    manifest: &'a Manifest,
    edge: EdgeId,
    quotes_paths: bool,
    /// The rule's variables that are being expanded, outermost first.
    open: [Name; RULE_VARIABLES + 1],
    depth: usize,
    lookups: usize,
    out: &'a mut Vec<u8>,
}

impl Expansion<'_> {
    fn paths(&mut self, list: List, separator: u8) {
        for (at, &file) in self.manifest.list(self.edge, list).iter().enumerate() {
            if at > 0 {
                self.out.push(separator);
            }
            let path = self.manifest.path(file);
            if self.quotes_paths { quote(path, self.out) } else { self.out.extend(path.iter()) }
        }
    }

    fn variable(&mut self, name: Name) -> Result<(), String> {
        match name {
            Name::IN => self.paths(List::Inputs, b' '),
            Name::IN_NEWLINE => self.paths(List::Inputs, b'\n'),
            Name::OUT => self.paths(List::Outputs, b' '),
            _ => self.defined(name)?,
        }
        self.lookups += 1;
        if self.out.len() > LONGEST_VALUE || self.lookups > MOST_LOOKUPS {
            let rule = self.manifest.rule_name(self.edge);
            return Err(format!(
                "rule '{rule}' expands to over {} MiB or {MOST_LOOKUPS} variables",
                LONGEST_VALUE >> 20
            ));
        }
        Ok(())
    }

    fn defined(&mut self, name: Name) -> Result<(), String> {
        let (edge, variables) = (&self.manifest[self.edge], &self.manifest.variables);
        let template = variables.rules[edge.rule.0].templates.get(name.0 as usize);
        let template = template.and_then(Option::as_ref);
        // In ninja, an edge with no variables of its own takes its file's for them.
        let own = if edge.bindings.is_empty() && template.is_some() {
            variables.scope(edge.scope).values.get(&name).map(|&value| variables.text(value))
        } else {
            variables.bound(&edge.bindings, name)
        };
        let (None, Some(parts)) = (own, template) else {
            self.out.extend_from_slice(own.unwrap_or_else(|| variables.lookup(edge.scope, name)));
            return Ok(());
        };
        // ninja names a cycle from its second variable.
        if let Some(first) = (1..self.depth).find(|&at| self.open[at] == name) {
            let cycle = self.open[first..self.depth].iter().chain([&name]);
            let cycle = bstr::join(" -> ", cycle.map(|name| variables.names.get(name.0)));
            return Err(format!("cycle in rule variables: {}", cycle.as_bstr()));
        }
        self.open[self.depth] = name;
        self.depth += 1;
        for part in parts {
            match *part {
                Part::Text(text) => self.out.extend_from_slice(variables.text(text)),
                Part::Variable(inner) => self.variable(inner)?,
            }
        }
        self.depth -= 1;
        Ok(())
    }
}

impl Manifest {
    /// Appends an edge's variable. A failure is kept for `Variables::check`.
    fn expand_into(&self, edge: EdgeId, name: Name, out: &mut Vec<u8>) {
        if self.variables.fault.get().is_some() {
            return;
        }
        let quotes_paths = !matches!(name, Name::DEPFILE | Name::DYNDEP | Name::RSPFILE);
        let open = [name; RULE_VARIABLES + 1];
        let mut expansion =
            Expansion { manifest: self, edge, quotes_paths, open, depth: 0, lookups: 0, out };
        if let Err(fault) = expansion.variable(name) {
            out.clear();
            let _ = self.variables.fault.set(fault);
        }
    }

    /// An edge's variable, unless it is empty.
    pub fn expand(&self, edge: EdgeId, name: Name) -> Option<BString> {
        let mut out = Vec::new();
        self.expand_into(edge, name, &mut out);
        (!out.is_empty()).then(|| out.into())
    }

    pub fn command(&self, edge: EdgeId) -> BString {
        self.expand(edge, Name::COMMAND).unwrap_or_default()
    }

    pub fn is_set(&self, edge: EdgeId, name: Name) -> bool {
        (name == Name::RESTAT && self[edge].dyndep_restat) || self.expand(edge, name).is_some()
    }

    /// Replaces `out` with the text whose hash `.ninja_log` keeps.
    pub(super) fn signature(&self, edge: EdgeId, out: &mut Vec<u8>) {
        const BETWEEN: &[u8] = b";rspfile=";
        out.clear();
        self.expand_into(edge, Name::COMMAND, out);
        let command = out.len();
        out.extend_from_slice(BETWEEN);
        self.expand_into(edge, Name::RSPFILE_CONTENT, out);
        if out.len() == command + BETWEEN.len() {
            out.truncate(command);
        }
    }
}
