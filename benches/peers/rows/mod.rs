//! The rows of the table. A row's name starts with its group, so that a filter can pick either.

mod cache;
mod driver;
mod gpus;
mod ninja;
mod openings;
mod projects;
mod remote;
mod rewrites;
mod scale;

use crate::contender::Contender;
use crate::corpus::Corpus;
use crate::race::Race;
use crate::site::Site;
use crate::table::Line;

pub struct Row {
    pub name: String,
    /// What is built, in words.
    pub work: String,
    /// The usual number of timed runs: fewer for slow rows.
    pub runs: usize,
    pub measure: Box<dyn Fn(usize) -> Vec<Line>>,
}

impl Row {
    fn new(
        name: impl Into<String>,
        work: impl Into<String>,
        runs: usize,
        measure: impl Fn(usize) -> Vec<Line> + 'static,
    ) -> Self {
        Self { name: name.into(), work: work.into(), runs, measure: Box::new(measure) }
    }
}

/// Measures the compiles of a whole corpus with empty caches.
fn cold(
    corpus: Corpus,
    flags: &'static str,
    contenders: [Contender; 2],
) -> impl Fn(usize) -> Vec<Line> {
    move |runs| {
        let site = Site::new(corpus.with(flags));
        vec![Race::new(&site, contenders.clone()).cold(runs).compare()]
    }
}

pub fn all() -> Vec<Row> {
    [
        driver::rows(),
        cache::rows(),
        rewrites::rows(),
        openings::rows(),
        gpus::rows(),
        remote::rows(),
        projects::rows(),
        ninja::rows(),
        scale::rows(),
    ]
    .into_iter()
    .flatten()
    .collect()
}
