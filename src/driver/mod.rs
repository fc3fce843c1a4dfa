//! All that Braid knows of compilers.

pub mod bind;
pub(crate) mod compiler;
mod hand_over;
pub mod parse;
pub mod pipeline;
pub(crate) mod plan;
pub(crate) mod probe;
pub(crate) mod rewrite;
pub(crate) mod text;
pub mod translate;

pub use hand_over::HandOver;
pub use plan::Planned;
