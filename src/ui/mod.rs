//! What users type and see. No stage imports it.

pub mod dot;
pub mod report;
pub mod trace;
mod words;
