//! Reads a manifest's `build` statement.

use bstr::ByteSlice;

use super::lexer::{Lexer, Token};
use super::parser::{Context, Parser, PhonyCycle};
use super::written::Written;
use crate::frontend::ninja::Result;
use crate::frontend::ninja::disk::canonical;
use crate::frontend::ninja::manifest::{Edge, EdgeId, List, Origin, PoolId};
use crate::frontend::ninja::variables::{Name, ScopeId};

/// Paths wait here, since they may use the variables that follow them.
type Paths<'t> = Vec<(List, Written<'t>)>;

/// Reads one list, if `opener` is next or there is none.
fn list<'t>(
    lexer: &mut Lexer<'t>,
    opener: Option<Token>,
    list: List,
    paths: &mut Paths<'t>,
) -> Result<()> {
    if opener.is_none_or(|opener| lexer.take(opener)) {
        while let Some(path) = lexer.path()? {
            paths.push((list, path));
        }
    }
    Ok(())
}

pub(super) fn read_edge<'t>(
    parser: &mut Parser,
    lexer: &mut Lexer<'t>,
    scope: ScopeId,
    paths: &mut Paths<'t>,
) -> Result<()> {
    paths.clear();
    list(lexer, None, List::Outputs, paths)?;
    list(lexer, Some(Token::Pipe), List::ImplicitOutputs, paths)?;
    if paths.is_empty() {
        return Err(lexer.error("expected path"));
    }
    lexer.expect(Token::Colon)?;
    let name = lexer.name("build command name")?;
    let rule = parser.manifest.variables.find_rule(scope, name);
    let rule = rule.ok_or_else(|| lexer.error(format_args!("unknown build rule '{name}'")))?;
    list(lexer, None, List::Inputs, paths)?;
    list(lexer, Some(Token::Pipe), List::ImplicitInputs, paths)?;
    list(lexer, Some(Token::TwoPipes), List::OrderOnly, paths)?;
    list(lexer, Some(Token::PipeAt), List::Validations, paths)?;
    lexer.expect(Token::Newline)?;

    let first = parser.manifest.variables.bindings.len() as u32;
    while lexer.take(Token::Indent) {
        let binding = parser.binding(lexer, scope)?;
        parser.manifest.variables.bindings.push(binding);
    }
    let manifest = &mut parser.manifest;
    let bindings = first..manifest.variables.bindings.len() as u32;
    let (id, bounds) = (EdgeId(manifest.edges.len() as u32), [manifest.lists.len() as u32; 7]);
    let (pool, dyndep) = (None, None);
    manifest.edges.push(Edge { rule, scope, bindings, pool, dyndep, dyndep_restat: false, bounds });
    if let Some(name) = manifest.expand(id, Name::POOL) {
        let pool = manifest.pools.iter().position(|pool| pool.name == name);
        let pool = pool.ok_or_else(|| lexer.error(format_args!("unknown pool name '{name}'")))?;
        manifest[id].pool = Some(PoolId(pool as u32));
    }
    add_paths(parser, lexer, id, paths)?;
    if parser.phony_cycle == PhonyCycle::Warn && parser.manifest.is_simple_phony(id) {
        drop_self_reference(parser, id);
    }
    let manifest = &mut parser.manifest;
    if let Some(path) = manifest.expand(id, Name::DYNDEP) {
        let path = canonical(&path);
        let file = manifest.find(&path).filter(|file| manifest.inputs(id).contains(file));
        let absent = || lexer.error(format_args!("dyndep '{}' is not an input", path.as_bstr()));
        let file = file.ok_or_else(absent)?;
        manifest[id].dyndep = Some(file);
        manifest.pending_dyndeps.entry(file).or_default().push(id);
    }
    Ok(())
}

fn add_paths(parser: &mut Parser, lexer: &Lexer, id: EdgeId, paths: &Paths) -> Result<()> {
    let edge = &parser.manifest[id];
    let context = Context { scope: edge.scope, bindings: edge.bindings.clone() };
    for &(list, written) in paths {
        let path = parser.path(lexer, written, &context)?;
        let (manifest, path) = (&mut parser.manifest, path.as_bstr());
        let file = manifest.file(path, Origin::Manifest);
        match list {
            List::Outputs | List::ImplicitOutputs => match manifest[file].producer.replace(id) {
                Some(other) if other == id => {
                    let message = format!("{path} is defined as an output multiple times");
                    return Err(lexer.error(message));
                }
                Some(_) => return Err(lexer.error(format_args!("multiple rules generate {path}"))),
                None => {}
            },
            List::Validations => {}
            _ => manifest[file].is_input = true,
        }
        manifest.lists.push(file);
        let end = manifest.lists.len() as u32;
        manifest[id].bounds[list as usize + 1..].fill(end);
    }
    Ok(())
}

/// Takes the last edge's only output from among its inputs.
fn drop_self_reference(parser: &mut Parser, id: EdgeId) {
    let manifest = &mut parser.manifest;
    let output = manifest.outputs(id)[0];
    if !manifest.inputs(id).contains(&output) {
        return;
    }
    let old = manifest[id].bounds;
    let after = manifest.lists.split_off(old[List::Inputs as usize] as usize);
    let start = manifest.lists.len();
    for list in List::Inputs as usize..=List::Validations as usize {
        let files = &after[old[list] as usize - start..old[list + 1] as usize - start];
        let stays = |file: &&_| **file != output || list == List::Validations as usize;
        manifest.lists.extend(files.iter().filter(stays));
        manifest[id].bounds[list + 1] = manifest.lists.len() as u32;
    }
    let name = manifest.name(id);
    parser.warnings.push(format!(
        "phony target '{name}' names itself as an input; ignoring [-w phonycycle=warn]"
    ));
}
