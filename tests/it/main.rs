//! Braid as users run it, with the real compilers as the oracle.

mod archs;
mod batch;
mod caching;
mod driver;
mod generated;
mod hidden_from_plan;
mod interface;
mod layers;
mod long_lines;
mod ninja;
mod observer;
mod processes;
mod projects;
mod relocation;
mod remote;
mod rewrites;
mod serial;
mod soak;
mod streams;
mod support;
mod surroundings;
mod ui;
mod upgrade;
mod verify;
mod warm;
mod wrappers;
