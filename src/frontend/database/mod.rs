//! `braid build`: every entry of a `compile_commands.json` as one graph.

mod cmake;
mod entries;
mod order;
mod purpose;

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use foldhash::HashSet;

pub use entries::{BadDatabase, Entry, read};

use super::commands;
use crate::driver::Driver;
use crate::driver::translate::Plan;
use crate::execute::{Built, Console, Mode};
use crate::model::Command;

/// Entries in an order in which they can be built.
#[derive(Clone, Debug)]
pub struct Batch(Vec<order::Placed>);

impl Batch {
    /// Takes the entries for `files` and those that they need, or all if no file is given. Each of
    /// `files` is a source, an output or a folder of sources, as an absolute path.
    pub fn new(entries: Vec<Entry>, files: &[PathBuf]) -> Result<Self, BadDatabase> {
        order::place(entries, files).map(Self)
    }

    /// The commands of the entries.
    pub fn commands(&self) -> impl Iterator<Item = &Command> {
        self.0.iter().map(|placed| &placed.entry.command)
    }

    /// Builds the entries as one graph.
    pub fn run(self, driver: &Driver, mode: Mode, console: &mut dyn Console) -> Built {
        let commands = self.0.into_iter().enumerate().map(|(place, mut placed)| {
            let waits_for = std::mem::take(&mut placed.waits_for);
            ((place, placed), waits_for)
        });
        let known = Mutex::new(HashSet::<PathBuf>::default());
        let plan = |(place, placed): (usize, order::Placed)| {
            let folders = placed.outputs.iter().filter_map(|output| Path::parent(output));
            for folder in folders.filter(|_| mode != Mode::DryRun) {
                let mut known = known.lock().unwrap();
                if known.insert(folder.to_owned()) && !folder.is_dir() {
                    // If this fails, the compiler will say what it cannot write.
                    let _ = std::fs::create_dir_all(folder);
                    driver.executor.forget_stamps();
                }
            }
            let plans = plan_as_cmake(driver, &placed.entry, place);
            plans.unwrap_or_else(|| driver.plan(&placed.entry.command).plans)
        };
        commands::run(&driver.executor, commands, plan, mode, console)
    }
}

fn plan_as_cmake(driver: &Driver, entry: &Entry, place: usize) -> Option<Vec<Plan>> {
    let completed = cmake::Completed::of(entry)?;
    let [mut plan] = driver.plan(&completed.command).plans.try_into().ok()?;
    completed.hide_depfile(&mut plan, format!("entry-{place}.d").as_ref());
    (plan.handed_over.is_none() || completed.make_reads_depfile()).then(|| vec![plan])
}
