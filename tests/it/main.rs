//! Braid as users run it, with the real compilers as the oracle.

mod archs;
mod batch;
mod caching;
mod driver;
mod hidden_from_plan;
mod interface;
mod layers;
mod observer;
mod processes;
mod projects;
mod relocation;
mod remote;
mod rewrites;
mod serial;
mod soak;
mod support;
mod ui;
mod warm;
