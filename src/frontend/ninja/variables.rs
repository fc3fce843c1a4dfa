//! A manifest's scopes, rules and variables, as stored. `expand` applies them to an edge.

use std::ops::Range;
use std::sync::OnceLock;

use bstr::{BString, ByteSlice};
use foldhash::HashMap;

use super::interner::Interner;
use super::{Error, Result};

/// A variable's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Name(pub(super) u32);

/// The names that ninja gives a meaning, in the order of the constants below.
const BUILT_IN: &str = "command depfile deps description dyndep generator msvc_deps_prefix pool \
    restat rspfile rspfile_content in in_newline out builddir";

/// How many of those, from the first, a rule may set.
pub(super) const RULE_VARIABLES: usize = 11;

impl Name {
    pub const COMMAND: Self = Self(0);
    pub const DEPFILE: Self = Self(1);
    pub const DEPS: Self = Self(2);
    pub const DESCRIPTION: Self = Self(3);
    pub const DYNDEP: Self = Self(4);
    pub const GENERATOR: Self = Self(5);
    pub const MSVC_DEPS_PREFIX: Self = Self(6);
    pub const POOL: Self = Self(7);
    pub const RESTAT: Self = Self(8);
    pub const RSPFILE: Self = Self(9);
    pub const RSPFILE_CONTENT: Self = Self(10);
    pub const IN: Self = Self(11);
    pub const IN_NEWLINE: Self = Self(12);
    pub const OUT: Self = Self(13);
    pub const BUILDDIR: Self = Self(14);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RuleId(pub usize);

impl RuleId {
    pub const PHONY: Self = Self(0);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ScopeId(u32);

impl ScopeId {
    pub const TOP: Self = Self(0);
}

/// A stretch of [`Variables::text`].
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Value(u32, u32);

#[derive(Debug)]
pub(super) enum Part {
    Text(Value),
    Variable(Name),
}

#[derive(Debug, Default)]
pub(crate) struct Rule {
    pub name: BString,
    /// By [`Name`]. They are expanded anew for each edge.
    pub(super) templates: [Option<Vec<Part>>; RULE_VARIABLES],
}

/// The top file or a `subninja`, with the files that it includes.
#[derive(Debug, Default)]
pub(super) struct Scope {
    pub parent: Option<ScopeId>,
    pub values: HashMap<Name, Value>,
    pub rules: HashMap<BString, RuleId>,
}

#[derive(Debug)]
pub(crate) struct Variables {
    pub(super) names: Interner,
    text: Vec<u8>,
    /// The last value of each name. Generators give a target's flags again for each of its sources.
    latest: Vec<Value>,
    scopes: Vec<Scope>,
    pub rules: Vec<Rule>,
    /// The variables of every edge.
    pub(super) bindings: Vec<(Name, Value)>,
    /// Why an expansion has failed, if one has.
    pub(super) fault: OnceLock<String>,
}

impl Default for Variables {
    fn default() -> Self {
        let mut names = Interner::default();
        BUILT_IN.split(' ').for_each(|name| _ = names.intern(name.as_bytes()));
        let rules = [("phony".into(), RuleId::PHONY)].into_iter().collect();
        Self {
            names,
            text: Vec::new(),
            latest: Vec::new(),
            scopes: vec![Scope { rules, ..Scope::default() }],
            rules: vec![Rule { name: "phony".into(), ..Rule::default() }],
            bindings: Vec::new(),
            fault: OnceLock::new(),
        }
    }
}

impl Variables {
    pub(super) fn name(&mut self, text: &[u8]) -> Name {
        Name(self.names.intern(text))
    }

    pub(super) fn text(&self, value: Value) -> &[u8] {
        &self.text[value.0 as usize..value.1 as usize]
    }

    /// Keeps some text of the variable `name`. `None` is for having no room left.
    pub(super) fn store(&mut self, name: Name, text: &[u8]) -> Option<Value> {
        self.latest.resize(self.names.len(), Value::default());
        if self.text(self.latest[name.0 as usize]) != text {
            let end = u32::try_from(self.text.len() + text.len()).ok()?;
            self.latest[name.0 as usize] = Value(self.text.len() as u32, end);
            self.text.extend_from_slice(text);
        }
        Some(self.latest[name.0 as usize])
    }

    pub(super) fn add_scope(&mut self, parent: ScopeId) -> ScopeId {
        self.scopes.push(Scope { parent: Some(parent), ..Scope::default() });
        ScopeId(self.scopes.len() as u32 - 1)
    }

    pub(super) fn scope(&self, scope: ScopeId) -> &Scope {
        &self.scopes[scope.0 as usize]
    }

    pub(super) fn scope_mut(&mut self, scope: ScopeId) -> &mut Scope {
        &mut self.scopes[scope.0 as usize]
    }

    fn outwards(&self, scope: ScopeId) -> impl Iterator<Item = &Scope> {
        std::iter::successors(Some(self.scope(scope)), |scope| Some(self.scope(scope.parent?)))
    }

    /// A file's variable, which is empty if it is not set.
    pub(super) fn lookup(&self, scope: ScopeId, name: Name) -> &[u8] {
        let value = self.outwards(scope).find_map(|scope| scope.values.get(&name));
        self.text(value.copied().unwrap_or_default())
    }

    /// One of an edge's own variables.
    pub(super) fn bound(&self, bindings: &Range<u32>, name: Name) -> Option<&[u8]> {
        let own = &self.bindings[bindings.start as usize..bindings.end as usize];
        own.iter().rfind(|binding| binding.0 == name).map(|binding| self.text(binding.1))
    }

    pub fn find_rule(&self, scope: ScopeId, name: &[u8]) -> Option<RuleId> {
        self.outwards(scope).find_map(|scope| scope.rules.get(name.as_bstr())).copied()
    }

    pub fn top_rules(&self) -> impl Iterator<Item = &Rule> {
        self.scope(ScopeId::TOP).rules.values().map(|rule| &self.rules[rule.0])
    }

    /// A rule's variable with nothing expanded.
    pub fn unexpanded(&self, rule: &Rule, name: Name) -> Option<BString> {
        let spell = |part: &Part| match *part {
            Part::Text(text) => self.text(text).to_vec(),
            Part::Variable(name) => format!("${{{}}}", self.names.get(name.0)).into_bytes(),
        };
        Some(rule.templates[name.0 as usize].as_ref()?.iter().flat_map(spell).collect())
    }

    /// Fails if any expansion so far has. Call it before acting on one.
    pub fn check(&self) -> Result<()> {
        self.fault.get().map_or(Ok(()), |fault| Err(Error::fatal(fault)))
    }
}
