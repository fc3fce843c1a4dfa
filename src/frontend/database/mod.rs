//! `braid build`: every entry of a `compile_commands.json` as one graph.

mod cmake;
mod entries;
mod order;
mod purpose;

use std::path::{Path, PathBuf};
use std::time::Instant;

use rayon::prelude::*;

pub use entries::{BadDatabase, Entry, read};

use crate::driver::HandOver;
use crate::driver::translate::Plan;
use crate::engine::Engine;
use crate::execute::{Built, Console, Mode, Unit};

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
    pub fn commands(&self) -> impl Iterator<Item = &crate::Command> {
        self.0.iter().map(|placed| &placed.entry.command)
    }
}

impl Engine {
    /// Builds a batch. Each entry is restored from the cache as soon as it is planned.
    pub fn run_batch(&self, batch: Batch, mode: Mode, console: &mut dyn Console) -> Built {
        let start = Instant::now();
        let prepare = |(place, placed): (usize, order::Placed)| {
            let mut units = self.units_of(&placed, place, mode);
            for unit in units.iter_mut().filter(|_| mode != Mode::DryRun) {
                self.settle(unit, start);
            }
            units
        };
        let count = batch.0.len();
        let entries = batch.0.into_par_iter().enumerate().with_max_len(8);
        let entries: Vec<Vec<Unit>> = self.with_threads(count, || entries.map(prepare).collect());
        // An entry may have become several units, so the waits have to be renumbered.
        let mut firsts = vec![0];
        let mut units = Vec::with_capacity(count);
        for entry in entries {
            for mut unit in entry {
                let waits = unit.waits_for.iter().flat_map(|at| firsts[*at]..firsts[at + 1]);
                unit.waits_for = waits.collect();
                units.push(unit);
            }
            firsts.push(units.len());
        }
        self.run_units(units, mode, start, console)
    }

    fn units_of(&self, placed: &order::Placed, place: usize, mode: Mode) -> Vec<Unit> {
        if self.interrupt.signal().is_some() {
            return Vec::new();
        }
        let folders = placed.outputs.iter().filter_map(|output| Path::parent(output));
        for folder in folders.filter(|folder| mode != Mode::DryRun && !folder.is_dir()) {
            // If this fails, the compiler will say what it cannot write.
            let _ = std::fs::create_dir_all(folder);
        }
        let unit = |mut plan: Plan| {
            if placed.plan_is_early {
                plan = Plan::handing_over(plan.whole, HandOver::PlanMismatch);
            }
            let mut unit = Unit::new(plan);
            unit.waits_for.clone_from(&placed.waits_for);
            unit
        };
        let plans = self.plan_as_cmake(&placed.entry, place);
        let plans = plans.unwrap_or_else(|| self.plan(&placed.entry.command).plans);
        plans.into_iter().map(unit).collect()
    }

    fn plan_as_cmake(&self, entry: &Entry, place: usize) -> Option<Vec<Plan>> {
        let completed = cmake::Completed::of(entry)?;
        let [mut plan] = self.plan(&completed.command).plans.try_into().ok()?;
        completed.hide_depfile(&mut plan, format!("entry-{place}.d").as_ref());
        (plan.handed_over.is_none() || completed.make_reads_depfile()).then(|| vec![plan])
    }
}
