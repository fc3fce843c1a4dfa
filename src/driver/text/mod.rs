//! The texts that compilers write.

pub(crate) mod depfile;
