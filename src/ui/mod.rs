//! What users type and see. No stage imports it.

pub mod app;
mod cli;
mod console;
pub mod dot;
mod dumps;
pub mod report;
pub mod trace;
mod words;
