//! The ways of describing a build to Braid.

pub(crate) mod commands;
pub(crate) mod database;
pub(crate) mod ninja;
