//! Braid as users run it, with the real compilers as the oracle.

mod caching;
mod archs;
mod batch;
mod driver;
mod interface;
mod observer;
mod processes;
mod projects;
mod serial;
mod support;
mod ui;
