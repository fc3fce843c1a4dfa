//! Early cutoff: the backend becomes a job of its own, which an unchanged IR finds in the cache.
//! This module plans the stand-ins and judges what they leave. It runs nothing.

mod chain;
mod compile;
mod flags;
mod numbering;

pub(crate) use chain::Chain;
pub use flags::ProvenFlag;

/// Why a stand-in's work is not used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("its {0} job printed something or failed")]
    Trouble(&'static str),
    #[error("the optimiser would number its own symbols otherwise")]
    Numbering,
    #[error("a file cannot be read or written")]
    Unreadable,
}
