//! Reads a manifest's files and statements. The `build` statement has its own file.

use std::borrow::Cow;
use std::ops::Range;

use bstr::ByteSlice;

use super::edge::read_edge;
use super::input::{leading_number, read, version};
use super::lexer::{Lexer, Token};
use super::written::{Piece, Written};
use crate::frontend::ninja::disk::canonical;
use crate::frontend::ninja::limits::*;
use crate::frontend::ninja::manifest::{Manifest, Pool};
use crate::frontend::ninja::variables::{Name, Part, Rule, RuleId, ScopeId, Value};
use crate::frontend::ninja::{Error, Result, VERSION};

/// What to do about a phony edge that is its own input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum PhonyCycle {
    #[default]
    Warn,
    Fail,
}

pub(crate) struct Parser<'w> {
    pub(super) manifest: Manifest,
    pub(super) phony_cycle: PhonyCycle,
    pub(super) warnings: &'w mut Vec<String>,
    bytes_read: u64,
    files_read: usize,
    depth: usize,
}

/// Where a path or value finds its variables.
pub(super) struct Context {
    pub scope: ScopeId,
    pub bindings: Range<u32>,
}

impl From<ScopeId> for Context {
    fn from(scope: ScopeId) -> Self {
        Self { scope, bindings: 0..0 }
    }
}

impl<'w> Parser<'w> {
    pub fn new(phony_cycle: PhonyCycle, warnings: &'w mut Vec<String>) -> Self {
        let mut manifest = Manifest::default();
        manifest.pools.push(Pool { name: "console".into(), depth: 1 });
        Self { manifest, phony_cycle, warnings, bytes_read: 0, files_read: 0, depth: 0 }
    }

    pub fn load(self, path: &[u8]) -> Result<Manifest> {
        self.parse(path, &read(path, MOST_TEXT).map_err(Error::new)?)
    }

    pub(super) fn parse(mut self, path: &[u8], text: &[u8]) -> Result<Manifest> {
        self.statements(path, text, ScopeId::TOP)?;
        self.manifest.variables.check()?;
        Ok(self.manifest)
    }

    fn statements(&mut self, path: &[u8], text: &[u8], scope: ScopeId) -> Result<()> {
        self.bytes_read += text.len() as u64;
        let lexer = &mut Lexer::new(path, text)?;
        let mut paths = Vec::new();
        loop {
            match lexer.token() {
                Token::Build => read_edge(self, lexer, scope, &mut paths)?,
                Token::Rule => self.rule(lexer, scope)?,
                Token::Pool => self.pool(lexer, scope)?,
                Token::Default => self.defaults(lexer, scope)?,
                Token::Identifier => self.variable(lexer, scope)?,
                Token::Include => self.include(lexer, scope, scope)?,
                Token::Subninja => {
                    let inner = self.manifest.variables.add_scope(scope);
                    self.include(lexer, scope, inner)?;
                }
                Token::Newline => {}
                Token::End => return Ok(()),
                other => return Err(lexer.unexpected(other)),
            }
        }
    }

    fn evaluate<'t>(
        &self,
        lexer: &Lexer,
        text: Written<'t>,
        at: &Context,
    ) -> Result<Cow<'t, [u8]>> {
        if let Some(literal) = text.literal().filter(|text| text.len() <= LONGEST_VALUE) {
            return Ok(literal.into());
        }
        let (variables, mut out) = (&self.manifest.variables, Vec::new());
        for piece in text.pieces() {
            let more = match piece {
                Piece::Text(text) => text,
                Piece::Variable(name) => variables.names.find(name).map_or(&[][..], |name| {
                    let own = variables.bound(&at.bindings, Name(name));
                    own.unwrap_or_else(|| variables.lookup(at.scope, Name(name)))
                }),
            };
            if out.len() + more.len() > LONGEST_VALUE {
                return Err(lexer.error(format!("value is over {} MiB", LONGEST_VALUE >> 20)));
            }
            out.extend_from_slice(more);
        }
        Ok(out.into())
    }

    /// A path, expanded and made canonical.
    pub(super) fn path<'t>(
        &self,
        lexer: &Lexer,
        text: Written<'t>,
        at: &Context,
    ) -> Result<Cow<'t, [u8]>> {
        match self.evaluate(lexer, text, at)? {
            path if path.is_empty() => Err(lexer.error("empty path")),
            path if path.len() > LONGEST_PATH => {
                Err(lexer.error(format!("path is over {} KiB", LONGEST_PATH >> 10)))
            }
            Cow::Borrowed(path) => Ok(canonical(path)),
            Cow::Owned(path) => Ok(canonical(&path).into_owned().into()),
        }
    }

    fn store(&mut self, lexer: &Lexer, name: Name, text: &[u8]) -> Result<Value> {
        let stored = self.manifest.variables.store(name, text);
        stored.ok_or_else(|| lexer.error("the variables are over 4 GiB in all"))
    }

    /// Reads `name = value`, and expands the value now.
    pub(super) fn binding(&mut self, lexer: &mut Lexer, scope: ScopeId) -> Result<(Name, Value)> {
        let (name, value) = lexer.binding()?;
        let value = self.evaluate(lexer, value, &scope.into())?;
        let name = self.manifest.variables.name(name);
        Ok((name, self.store(lexer, name, &value)?))
    }

    fn variable(&mut self, lexer: &mut Lexer, scope: ScopeId) -> Result<()> {
        lexer.back();
        let (name, value) = self.binding(lexer, scope)?;
        let variables = &mut self.manifest.variables;
        variables.scope_mut(scope).values.insert(name, value);
        if variables.names.get(name.0) != "ninja_required_version" {
            return Ok(());
        }
        let text = variables.text(value).as_bstr();
        let (required, ours) = (version(text), version(VERSION.as_bytes()));
        if required > ours {
            return Err(Error::fatal(format!(
                "ninja version ({VERSION}) incompatible with build file ninja_required_version \
                 version ({text})."
            )));
        } else if required.0 < ours.0 {
            self.warnings.push(format!(
                "ninja executable version ({VERSION}) greater than build file \
                 ninja_required_version ({text}); versions may be incompatible."
            ));
        }
        Ok(())
    }

    fn rule(&mut self, lexer: &mut Lexer, scope: ScopeId) -> Result<()> {
        let mut rule = Rule { name: lexer.name("rule name")?.into(), ..Rule::default() };
        lexer.expect(Token::Newline)?;
        if self.manifest.variables.scope(scope).rules.contains_key(&rule.name) {
            return Err(lexer.error(format_args!("duplicate rule '{}'", rule.name)));
        }
        while lexer.take(Token::Indent) {
            let (key, value) = lexer.binding()?;
            let name = self.manifest.variables.name(key);
            let Some(template) = rule.templates.get_mut(name.0 as usize) else {
                return Err(lexer.error(format_args!("unexpected variable '{key}'")));
            };
            let part = |piece| match piece {
                Piece::Text(text) => self.store(lexer, name, text).map(Part::Text),
                Piece::Variable(name) => Ok(Part::Variable(self.manifest.variables.name(name))),
            };
            *template = Some(value.pieces().map(part).collect::<Result<_>>()?);
        }
        // These three count as set from here on, and so hide a file's variables of those names.
        let [no_file, no_content, no_command] =
            [Name::RSPFILE, Name::RSPFILE_CONTENT, Name::COMMAND]
                .map(|name| rule.templates[name.0 as usize].get_or_insert_default().is_empty());
        if no_file != no_content {
            return Err(lexer.error("rspfile and rspfile_content need to be both specified"));
        } else if no_command {
            return Err(lexer.error("expected 'command =' line"));
        }
        let variables = &mut self.manifest.variables;
        let id = RuleId(variables.rules.len());
        variables.scope_mut(scope).rules.insert(rule.name.clone(), id);
        variables.rules.push(rule);
        Ok(())
    }

    fn pool(&mut self, lexer: &mut Lexer, scope: ScopeId) -> Result<()> {
        let name = lexer.name("pool name")?;
        lexer.expect(Token::Newline)?;
        if self.manifest.pools.iter().any(|pool| pool.name == name) {
            return Err(lexer.error(format_args!("duplicate pool '{name}'")));
        }
        let mut depth = None;
        while lexer.take(Token::Indent) {
            let (key, value) = lexer.binding()?;
            if key != "depth" {
                return Err(lexer.error(format_args!("unexpected variable '{key}'")));
            }
            let number = leading_number(&self.evaluate(lexer, value, &scope.into())?);
            depth = Some(number.try_into().map_err(|_| lexer.error("invalid pool depth"))?);
        }
        let depth = depth.ok_or_else(|| lexer.error("expected 'depth =' line"))?;
        self.manifest.pools.push(Pool { name: name.into(), depth });
        Ok(())
    }

    fn defaults(&mut self, lexer: &mut Lexer, scope: ScopeId) -> Result<()> {
        let mut next = Some(lexer.path()?.ok_or_else(|| lexer.error("expected target name"))?);
        while let Some(written) = next {
            let path = self.path(lexer, written, &scope.into())?;
            let unknown = || lexer.error(format_args!("unknown target '{}'", path.as_bstr()));
            let target = self.manifest.find(&path).ok_or_else(unknown)?;
            self.manifest.defaults.push(target);
            next = lexer.path()?;
        }
        lexer.expect(Token::Newline)
    }

    fn include(&mut self, lexer: &mut Lexer, scope: ScopeId, inner: ScopeId) -> Result<()> {
        let path = lexer.path()?.map(|path| self.evaluate(lexer, path, &scope.into()));
        let path = path.transpose()?.unwrap_or_default();
        self.files_read += 1;
        if self.depth == DEEPEST_NESTING {
            return Err(lexer.error(format!("files are nested over {DEEPEST_NESTING} deep")));
        } else if self.files_read > MOST_FILES {
            return Err(lexer.error(format!("over {MOST_FILES} files are included")));
        }
        let room = MOST_TEXT.saturating_sub(self.bytes_read);
        let text = read(&path, room).map_err(|message| lexer.error(message))?;
        self.depth += 1;
        self.statements(&path, &text, inner)?;
        self.depth -= 1;
        lexer.expect(Token::Newline)
    }
}
