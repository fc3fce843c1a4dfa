//! Rewrites of the jobs that missed the cache, so that less work gives the same results.
//!
//! *Early cutoff* makes the backend a job of its own, which an unchanged IR finds in the cache.
//! *Shared headers* precompile what several sources, or several edits of one, open with. This
//! module plans the stand-ins and judges what they leave. It runs nothing.

mod chain;
mod compile;
mod condition;
mod cost;
mod depfile;
mod flags;
mod group;
mod headers;
mod hoist;
mod numbering;
mod opening;
mod preprocessed;
mod scan;
mod shared;
mod spelling;

pub(crate) use chain::{Chain, Ready};
pub(crate) use cost::FEWEST_FILES;
pub use flags::ProvenFlag;
pub(crate) use shared::{SharedHeader, Vetted};

use self::compile::Compile;
use crate::job::Job;

/// Which rewrites are allowed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Options {
    /// Whether to rewrite wherever it is safe, even where it does not pay.
    pub eager: bool,
    /// Whether to share headers also where the results may differ.
    pub share_headers: bool,
}

/// A job that has to run and waits for no other.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Candidate<'a> {
    pub job: &'a Job,
    /// Whether its stand-ins can be cached, without which only sharing between files pays.
    pub is_stored: bool,
    /// Whether it has never run before.
    pub is_new: bool,
    /// How many times in a row its source alone has changed.
    pub source_edits: u32,
}

/// Why a stand-in's work is not used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("its {0} job printed something or failed")]
    Trouble(&'static str),
    #[error("the headers use {0}")]
    Uses(&'static str),
    #[error("the headers use #pragma {0}")]
    Pragma(String),
    #[error("the headers leave a pragma in force")]
    OpenPragma,
    #[error("a precompiled header would silence -Wunused-private-field")]
    PrivateFields,
    #[error("a precompiled header would change how a header's path is spelled")]
    Spelling,
    #[error("the macro {0} could change the meaning of a standard header")]
    Macro(String),
    #[error("the headers are found elsewhere when they are precompiled")]
    OtherFiles,
    #[error("the optimiser would number its own symbols otherwise")]
    Numbering,
    #[error("the headers include the source itself")]
    IncludesSource,
    #[error("the source changed during the build")]
    Edited,
    #[error("the depfile cannot be put together")]
    Depfile,
    #[error("a file cannot be read or written")]
    Unreadable,
    #[error("other files could not use the shared header")]
    Discredited,
}

/// The rewrites of one build.
#[derive(Debug)]
pub(crate) struct Rewrites<'a> {
    pub headers: Vec<SharedHeader<'a>>,
    /// For each candidate, what stands in for it, if anything does.
    pub chains: Vec<Option<Chain<'a>>>,
}

impl<'a> Rewrites<'a> {
    pub fn plan(candidates: &[Candidate<'a>], options: Options) -> Self {
        let _span = tracing::debug_span!("rewrite").entered();
        // Two jobs with one source and one output would have the same temporaries.
        let mut temps = foldhash::HashSet::default();
        let compile =
            |it: &Candidate<'a>| Compile::of(it.job).filter(|it| temps.insert(it.temp("")));
        let compiles: Vec<_> = candidates.iter().map(compile).collect();

        let (mut headers, mut users) = (Vec::new(), vec![None; candidates.len()]);
        for (header, members) in group::groups(&compiles, candidates, options) {
            members
                .into_iter()
                .for_each(|(index, user)| users[index] = Some((headers.len(), user)));
            headers.push(header);
        }
        let chain =
            |((compile, user), candidate): ((Option<Compile<'a>>, Option<_>), &Candidate)| {
                let compile = compile?;
                let is_wary = candidate.is_new && candidates.len() == 1 && !options.eager;
                let splits = candidate.is_stored && chain::is_worth_splitting(&compile, is_wary);
                let backend = splits.then(|| chain::backend(&compile));
                (splits || user.is_some()).then_some(Chain { compile, user, backend })
            };
        let chains = compiles.into_iter().zip(users).zip(candidates).map(chain).collect();
        Self { headers, chains }
    }
}
