//! Which of a build's tools are worth keeping warm, going by the jobs that it has for each.

use std::ffi::OsString;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::model::Warmth;
use crate::model::job::Job;
use crate::process::Runner;

/// From this many jobs on, a tool is used frequently.
const FREQUENT: usize = 4;

/// Counts the runs of jobs that are in no graph, such as probes, and so cannot be foreseen.
#[derive(Default)]
pub(super) struct LoneRuns(AtomicUsize);

impl LoneRuns {
    /// Whether `job`, which is about to run, is to run warm.
    pub fn is_warm(&self, job: &Job) -> bool {
        match job.launch.warmth {
            Warmth::IfFrequent => self.0.fetch_add(1, Relaxed) >= FREQUENT,
            warmth => warmth == Warmth::Always,
        }
    }
}

struct Usage {
    program: OsString,
    warmth: Warmth,
    unfinished: usize,
    misses: usize,
    is_preheated: bool,
}

#[derive(Default)]
pub(super) struct ToolUsage(Vec<Usage>);

impl ToolUsage {
    fn of(&mut self, job: &Job) -> &mut Usage {
        let (program, warmth) = (job.program.as_os_str(), job.launch.warmth);
        let at = self.0.iter().position(|usage| usage.program == program && usage.warmth == warmth);
        let at = at.unwrap_or_else(|| {
            let program = program.to_owned();
            self.0.push(Usage { program, warmth, unfinished: 0, misses: 0, is_preheated: false });
            self.0.len() - 1
        });
        &mut self.0[at]
    }

    pub fn added(&mut self, job: &Job) {
        self.of(job).unfinished += 1;
    }

    pub fn missed(&mut self, job: &Job) {
        self.of(job).misses += 1;
    }

    pub fn ended(&mut self, job: &Job) {
        self.of(job).unfinished -= 1;
    }

    /// Whether no other job has had to run on the tool of `job`.
    pub fn is_alone(&mut self, job: &Job) -> bool {
        self.of(job).misses <= 1
    }

    /// Whether `job`, which is about to run, is to run warm. The tools of later jobs start now.
    pub fn prepare(&mut self, job: &Job, runner: &Runner) -> bool {
        let has_company = self.0.iter().map(|usage| usage.unfinished).sum::<usize>() > 1;
        for usage in
            self.0.iter_mut().filter(|it| has_company && it.unfinished > 0 && !it.is_preheated)
        {
            usage.is_preheated = match usage.warmth {
                Warmth::Never => false,
                Warmth::IfFrequent => usage.unfinished >= FREQUENT,
                Warmth::IfEarly => job.launch.warmth == Warmth::Always,
                Warmth::Always => true,
            };
            if usage.is_preheated {
                runner.preheat(usage.program.as_ref(), usage.unfinished);
            }
        }
        job.launch.warmth == Warmth::Always || self.of(job).is_preheated
    }
}
