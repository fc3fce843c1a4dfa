//! The texts that compilers read and write.

pub(crate) mod comments;
pub(crate) mod depfile;
pub(crate) mod diagnostics;
pub(crate) mod directives;
pub(crate) mod escapes;
pub(crate) mod gcc_rule;
pub(crate) mod includes;
pub(crate) mod markers;
pub(crate) mod opening;
pub(crate) mod source;
