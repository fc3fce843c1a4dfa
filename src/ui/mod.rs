//! What users type and see. No stage imports it.

pub mod app;
mod cli;
mod command;
mod console;
mod doctor;
pub mod dot;
mod dumps;
mod explain;
mod groups;
mod intercepted;
mod journal;
mod manual;
mod ninja;
mod progress;
pub mod report;
mod run;
mod shortcuts;
mod stats;
mod suggestion;
mod tasks;
pub mod trace;
mod words;
