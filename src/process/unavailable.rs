//! Stands in for the preloaded library on the platforms that have none: every tool is spawned.

use std::path::Path;

use super::children::Children;
use super::{Finished, Request};
use crate::model::Environment;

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
