//! Reads a dyndep file, which gives edges inputs and outputs that only a command could find.

use bstr::ByteSlice;
use foldhash::{HashMap, HashMapExt};

use super::input::{read, version};
use super::lexer::{Lexer, Token};
use super::written::{Piece, Written};
use crate::frontend::ninja::disk::canonical;
use crate::frontend::ninja::limits::MOST_TEXT;
use crate::frontend::ninja::manifest::{EdgeId, FileId, List, Manifest, Origin};
use crate::frontend::ninja::{Error, Result};

#[derive(Default)]
struct Additions {
    outputs: Vec<FileId>,
    inputs: Vec<FileId>,
    restat: bool,
}

/// Applies a dyndep file to its edges, unless that has been done.
pub(crate) fn load(manifest: &mut Manifest, file: FileId) -> Result<()> {
    let Some(edges) = manifest.pending_dyndeps.remove(&file) else { return Ok(()) };
    let path = manifest.path(file).to_owned();
    apply(manifest, &edges, &path, &read(&path, MOST_TEXT).map_err(Error::new)?)
}

pub(super) fn apply(
    manifest: &mut Manifest,
    edges: &[EdgeId],
    path: &[u8],
    text: &[u8],
) -> Result<()> {
    let mut statements = parse(manifest, &mut Lexer::new(path, text)?)?;
    let path = path.as_bstr();
    for &edge in edges {
        let Some(more) = statements.remove(&edge) else {
            let name = manifest.name(edge);
            return Err(Error::new(format!("'{name}' not mentioned in its dyndep file '{path}'")));
        };
        for &output in &more.outputs {
            if manifest[output].producer.is_some() {
                let output = manifest.path(output);
                return Err(Error::new(format!("multiple rules generate {output}")));
            }
            manifest[output].producer = Some(edge);
        }
        more.inputs.iter().for_each(|&input| manifest[input].is_input = true);
        manifest.extend(edge, List::ImplicitOutputs, &more.outputs);
        manifest.extend(edge, List::ImplicitInputs, &more.inputs);
        manifest[edge].dyndep_restat = more.restat;
    }
    statements.keys().min().map_or(Ok(()), |&stray| {
        Err(Error::new(format!(
            "dyndep file '{path}' mentions output '{}' whose build statement does not have a \
             dyndep binding for the file",
            manifest.name(stray)
        )))
    })
}

/// A dyndep file has no variables, so each expands to nothing.
fn evaluate(written: Written) -> Vec<u8> {
    let text = |piece| if let Piece::Text(text) = piece { text } else { &[][..] };
    written.pieces().flat_map(text).copied().collect()
}

fn parse(manifest: &mut Manifest, lexer: &mut Lexer) -> Result<HashMap<EdgeId, Additions>> {
    const NO_VERSION: &str = "expected 'ninja_dyndep_version = ...'";
    let (mut statements, mut has_version) = (HashMap::new(), false);
    loop {
        match lexer.token() {
            Token::Newline => {}
            Token::Build | Token::End if !has_version => return Err(lexer.error(NO_VERSION)),
            Token::End => return Ok(statements),
            Token::Build => {
                let first = lexer.path()?.ok_or_else(|| lexer.error("expected path"))?;
                let path = path(lexer, first)?;
                let path = path.as_bstr();
                let edge = manifest.find(path).and_then(|file| manifest[file].producer);
                let none = || lexer.error(format_args!("no build statement exists for '{path}'"));
                let edge = edge.ok_or_else(none)?;
                if statements.contains_key(&edge) {
                    return Err(lexer.error(format_args!("multiple statements for '{path}'")));
                }
                statements.insert(edge, additions(manifest, lexer)?);
            }
            Token::Identifier if !has_version => {
                lexer.back();
                let (name, value) = lexer.binding()?;
                let value = evaluate(value);
                if name != "ninja_dyndep_version" {
                    return Err(lexer.error(NO_VERSION));
                } else if version(&value) != (1, 0) {
                    let value = value.as_bstr();
                    return Err(lexer.error(format_args!("unsupported '{name} = {value}'")));
                }
                has_version = true;
            }
            other => return Err(lexer.unexpected(other)),
        }
    }
}

fn path(lexer: &Lexer, written: Written) -> Result<Vec<u8>> {
    let path = evaluate(written);
    if path.is_empty() { Err(lexer.error("empty path")) } else { Ok(canonical(&path).into()) }
}

/// The files after a `|`. `kind` is what an error would call those before it.
fn implicit(manifest: &mut Manifest, lexer: &mut Lexer, kind: &str) -> Result<Vec<FileId>> {
    if lexer.path()?.is_some() {
        return Err(lexer.error(format_args!("explicit {kind} not supported")));
    }
    let mut files = Vec::new();
    if lexer.take(Token::Pipe) {
        while let Some(written) = lexer.path()? {
            files.push(manifest.file(&path(lexer, written)?, Origin::Discovered));
        }
    }
    Ok(files)
}

fn additions(manifest: &mut Manifest, lexer: &mut Lexer) -> Result<Additions> {
    const RULE: &str = "build command name 'dyndep'";
    let outputs = implicit(manifest, lexer, "outputs")?;
    lexer.expect(Token::Colon)?;
    if lexer.name(RULE)? != "dyndep" {
        return Err(lexer.error(format_args!("expected {RULE}")));
    }
    let inputs = implicit(manifest, lexer, "inputs")?;
    if lexer.take(Token::TwoPipes) {
        return Err(lexer.error("order-only inputs not supported"));
    }
    lexer.expect(Token::Newline)?;
    let binding = lexer.take(Token::Indent).then(|| lexer.binding()).transpose()?;
    if binding.is_some_and(|(name, _)| name != "restat") {
        return Err(lexer.error("binding is not 'restat'"));
    }
    let restat = binding.is_some_and(|(_, value)| !evaluate(value).is_empty());
    Ok(Additions { outputs, inputs, restat })
}
