//! Braid as users run it, with the real compilers as the oracle.

mod caching;
mod observer;
mod support;
mod ui;
