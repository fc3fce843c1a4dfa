//! All that Braid knows of compilers.

pub(crate) mod archive;
pub mod bind;
mod bitstream;
pub(crate) mod compiler;
pub(crate) mod flags;
mod hand_over;
pub mod parse;
pub mod pipeline;
mod plan;
pub(crate) mod policy;
pub(crate) mod probe;
pub(crate) mod replay;
pub(crate) mod rewrite;
pub(crate) mod text;
pub mod translate;
pub(crate) mod wrappers;

pub use hand_over::HandOver;
pub use plan::Planned;
pub(crate) use plan::{Driver, without_launchers};
