//! Stands in for the preloaded library on the platforms that have none: every tool is spawned.

use std::path::Path;

use super::children::Children;
use super::{Finished, Request};
use crate::model::Environment;

#[cfg(target_arch = "x86_64")]
pub(super) const LIBRARY: &[u8] = &[];

pub(super) const INTERCEPTOR: &[u8] = &[];

pub(super) fn fits(_: &Path) -> bool {
    false
}

pub(super) fn share(name: &str, _: &[u8]) -> std::io::Result<(std::fs::File, String)> {
    shared_file(name)
}

pub(super) fn library_path() -> Option<&'static str> {
    None
}

pub(super) fn shared_file(_: &str) -> std::io::Result<(std::fs::File, String)> {
    Err(std::io::ErrorKind::Unsupported.into())
}

#[derive(Debug)]
pub(super) struct Preloaded {}

impl Preloaded {
    pub fn new(_: Environment) -> Self {
        Self {}
    }

    pub fn fits(&self, _: &Path) -> bool {
        false
    }

    pub fn preheat(&self, _: &Path, _: usize) {}

    pub fn run(&self, _: &Request, _: &Children) -> Option<Finished> {
        None
    }
}
