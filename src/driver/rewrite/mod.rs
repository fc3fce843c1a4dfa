//! Shortcuts: jobs that stand in for one that missed the cache, and give its result from less work.
//! This module plans them and judges what they leave. It runs nothing.

pub(super) mod bitcode;
mod numbering;
mod split;

pub(crate) use split::shortcut;
