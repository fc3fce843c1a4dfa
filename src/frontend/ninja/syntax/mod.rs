//! The languages that ninja reads: manifests, dyndep files, depfiles, and a little of the shell's.

pub(super) mod depfile;
pub(super) mod dyndep;
mod edge;
pub(super) mod input;
mod lexer;
pub(super) mod parser;
pub(super) mod shell;
#[cfg(test)]
mod tests;
mod written;
