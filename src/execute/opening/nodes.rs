//! Saved openings in a build's graph: the jobs that wait for an image, and the node that tries it.

use std::sync::Arc;

use braid_graph::{Demand, NodeId};
use bstr::BString;

use super::candidate::Choice;
use super::trial::Trial;
use super::{Candidacy, Route};
use crate::cache::{Declined, Digest};
use crate::execute::build::{JobNode, Node};
use crate::execute::coordinator::Span;
use crate::execute::queues::Activity;
use crate::execute::{Build, Executor, JobResult};
use crate::model::job::Job;
use crate::model::outcome::{JobRecord, Outcome};

/// The node that saves an image and tries it, beside the job that is its subject.
pub(in crate::execute) struct TrialNode {
    job: Arc<Job>,
    choice: Choice,
    subject: NodeId,
    record: usize,
    /// `None` while a worker has it.
    step: Option<TrialStep>,
    /// What the subject left, once it has succeeded.
    plain: Option<Digest>,
}

/// A worker's part in a trial.
pub(in crate::execute) enum TrialStep {
    Run(Choice, u64),
    Conclude(Box<Trial>, Option<Digest>),
}

pub(in crate::execute) enum TrialReport {
    Ran(Box<Trial>),
    Concluded(Result<(), Declined>),
}

impl TrialStep {
    pub fn take(self, executor: &Executor, job: &Job) -> TrialReport {
        match self {
            Self::Run(choice, least) => match Trial::run(executor, job, choice, least) {
                Ok(trial) => TrialReport::Ran(Box::new(trial)),
                Err(why) => TrialReport::Concluded(Err(why)),
            },
            Self::Conclude(trial, plain) => {
                TrialReport::Concluded(trial.conclude(executor, job, plain))
            }
        }
    }
}

impl Build<'_> {
    /// Takes in what a lookup found out about the openings of the job `id`.
    pub(in crate::execute) fn join_groups(&mut self, id: NodeId, mut candidacy: Candidacy) {
        let node = self.job(id);
        let (principal, is_counted) = (node.principal, matches!(node.candidacy, Ok(Some(_))));
        match (principal, &mut candidacy) {
            _ if is_counted => return,
            (None, Ok(Some(own))) => self.groups.add(id, own),
            (Some(principal), Ok(Some(own))) => {
                self.job(principal).candidacy.iter().flatten().for_each(|it| own.inherit(it));
            }
            _ => {}
        }
        self.job(id).candidacy = candidacy;
    }

    /// Hears that the job `id` has ended, with a `result` unless it was skipped.
    pub(in crate::execute) fn leave_groups(
        &mut self,
        id: NodeId,
        node: &JobNode,
        result: Option<&JobResult>,
    ) {
        if let (None, Ok(Some(candidate))) = (node.principal, &node.candidacy) {
            self.groups.remove(id, candidate);
        }
        if let Some(Node::Trial(trial)) = node.trial.map(|trial| &mut self.schedule[trial]) {
            trial.plain = result.and_then(|result| result.evidence);
        }
    }

    /// How the job `id`, whose turn has come, gets through its opening.
    pub(in crate::execute) fn route(&self, id: NodeId) -> Route {
        let Node::Job(node) = &self.schedule[id] else { unreachable!("only a job runs a tool") };
        let (Ok(Some(candidate)), Some(cache)) = (&node.candidacy, &self.executor.cache) else {
            return Route::Plain(node.candidacy.as_ref().err().cloned());
        };
        let edits = || cache.edits_by_hand(&node.spec.job);
        match self.groups.route(candidate, edits, self.executor.launcher.slots()) {
            Route::Try(..) | Route::Wait(_) if !cache.keeps_images() => Route::Plain(None),
            // One that has had its turn may be what the other waits for.
            Route::Try(choice, _)
                if !node.is_plain
                    && let Some(other) = self.groups.smallest(choice).filter(|it| *it != id) =>
            {
                Route::Wait(other)
            }
            route => route,
        }
    }

    /// The headers that go first for the job `id`, or the job that should try them before it.
    pub(in crate::execute) fn moved_headers(&mut self, id: NodeId) -> Result<Vec<BString>, NodeId> {
        let Node::Job(node) = &mut self.schedule[id] else {
            unreachable!("only a job runs a tool")
        };
        let (Ok(Some(candidate)), false) = (&mut node.candidacy, node.is_plain) else {
            return Ok(Vec::new());
        };
        let (family, least) = (candidate.openings.family, candidate.openings.least_sources);
        let Some(((_, recent), lists)) =
            candidate.movable.as_ref().zip(self.groups.lists.get_mut(&family))
        else {
            return Ok(Vec::new());
        };
        let (list, is_new) = lists.choose(id, &recent.headers(), least);
        if is_new {
            lists.adopt(&list);
            self.executor.cache.iter().for_each(|cache| cache.note_list(family, &list));
        }
        lists.subject(id, &list).map_or(Ok(()), Err)?;
        candidate.has_moved = !list.is_empty();
        Ok(list)
    }

    /// Adds the trial that the `route` of the job `subject` asks for, if any.
    pub(in crate::execute) fn begin_trial(&mut self, subject: NodeId, route: &Route) {
        let &Route::Try(choice, least) = route else { return };
        let (spec, record) = (self.job(subject).spec.clone(), self.records.len());
        self.records.push((spec.position, JobRecord::of_opening(&spec.job)));
        let step = Some(TrialStep::Run(choice, least));
        let node = TrialNode { job: spec.job, choice, subject, record, step, plain: None };
        let queue = self.queues.get(&mut self.schedule, Activity::Consume);
        let id = self.schedule.add(Node::Trial(Box::new(node)), Demand::from(queue));
        self.job(subject).trial = Some(id);
        self.groups.begin_trial(choice, id);
    }

    fn trial(&mut self, id: NodeId) -> &mut TrialNode {
        match &mut self.schedule[id] {
            Node::Trial(node) => node,
            _ => unreachable!("the node is a trial"),
        }
    }

    /// The work of the trial `id`, whose turn has come.
    pub(in crate::execute) fn start_trial(&mut self, id: NodeId) -> Option<(Arc<Job>, TrialStep)> {
        let node = self.trial(id);
        let mut step = node.step.take()?;
        if let TrialStep::Conclude(_, plain) = &mut step {
            *plain = node.plain;
        }
        Some((node.job.clone(), step))
    }

    /// Takes a worker's report, and gives the trial's record if it is over.
    pub(in crate::execute) fn finish_trial(
        &mut self,
        id: NodeId,
        report: TrialReport,
        span: Span,
    ) -> Option<usize> {
        let &mut TrialNode { choice, subject, record: index, .. } = self.trial(id);
        let (_, record) = &mut self.records[index];
        if record.time.is_zero() {
            (record.start, record.time, record.lane) = (span.start, span.time, span.lane);
        }
        match report {
            TrialReport::Ran(trial) => {
                self.trial(id).step = Some(TrialStep::Conclude(trial, None));
                self.schedule.depend(id, subject);
                let queue = self.queues.get(&mut self.schedule, Activity::Lookup);
                self.schedule.repeat(id, queue.into());
                None
            }
            TrialReport::Concluded(verdict) => {
                let reason = match &verdict {
                    Ok(()) => "saved its opening".to_owned(),
                    Err(why) => format!("its opening is not saved: {why}"),
                };
                (record.outcome, record.reason) = (Outcome::Ran, Some(reason));
                self.groups.end_trial(choice, verdict);
                Some(index)
            }
        }
    }
}
