//! Braid as users run it, with the real compilers as the oracle.

mod observer;
mod support;
