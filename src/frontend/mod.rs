//! The ways of describing a build to Braid.

pub mod database;
