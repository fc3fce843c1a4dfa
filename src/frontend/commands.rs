//! A build of compiler commands, whose output comes in their order. Each is planned once the
//! commands that it waits for have ended.

use std::process::ExitStatus;

use braid_graph::NodeId;

use crate::driver::replay::Replay;
use crate::driver::translate::Plan;
use crate::execute::{self, Build, Built, Console, Executor, Frontend, JobResult};
use crate::execute::{Mode, Position, TaskKind};
use crate::model::outcome::exit;

/// How many commands may be planned and not ended, since each holds its jobs' words until then.
const WINDOW: usize = 8192;

/// What a command asks of an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Wait {
    /// That it has succeeded, since its output is read.
    Success,
    /// Only that it has ended, since a file that it uses is written again.
    End,
}

/// One command of the build, with a replay for each of its plans.
struct Slot<T> {
    node: NodeId,
    unplanned: Option<T>,
    waits_for: Vec<(usize, Wait)>,
    replays: Option<Vec<Replay>>,
    jobs: Vec<NodeId>,
    has_failed: bool,
}

struct Commands<'a, T> {
    console: &'a mut dyn Console,
    mode: Mode,
    slots: Vec<Slot<T>>,
    /// The first command whose output is not all printed.
    head: usize,
    has_failed: bool,
    has_lost_output: bool,
    status: ExitStatus,
    handed_over: Option<String>,
}

/// Builds `commands`, each with the earlier ones that it waits for. `plan` runs on a worker.
pub(crate) fn run<T: Send>(
    executor: &Executor,
    commands: impl IntoIterator<Item = (T, Vec<(usize, Wait)>)>,
    plan: impl Fn(T) -> Vec<Plan> + Sync,
    mode: Mode,
    console: &mut dyn Console,
) -> Built {
    let (mut build, mut slots) = (Build::new(executor), Vec::<Slot<T>>::new());
    for (command, waits_for) in commands {
        let node = build.add_task(slots.len(), TaskKind::Plan);
        waits_for.iter().for_each(|(earlier, _)| build.depend(node, slots[*earlier].node));
        if let Some(earlier) = slots.len().checked_sub(WINDOW) {
            build.depend(node, slots[earlier].node);
        }
        let (unplanned, jobs) = (Some(command), Vec::new());
        slots.push(Slot { node, unplanned, waits_for, replays: None, jobs, has_failed: false });
    }
    let (head, has_failed, has_lost_output, status, handed_over) = Default::default();
    let mut commands =
        Commands { console, mode, slots, head, has_failed, has_lost_output, status, handed_over };
    execute::run(build, &mut commands, mode, plan)
}

impl<T> Slot<T> {
    fn replay(&self, position: Position) -> usize {
        self.replays
            .as_deref()
            .unwrap_or_default()
            .partition_point(|it| it.next_position() <= position)
    }
}

impl<T> Commands<'_, T> {
    fn lacks_input(&self, command: usize) -> bool {
        let mut waits = self.slots[command].waits_for.iter();
        waits.any(|(earlier, wait)| *wait == Wait::Success && self.slots[*earlier].has_failed)
    }

    /// Prints what is next, and ends the plans of `command` whose jobs have all ended.
    fn advance(&mut self, command: usize, plans: std::ops::Range<usize>, build: &mut Build) {
        self.print(build);
        let slot = &mut self.slots[command];
        for replay in
            slot.replays.iter_mut().flat_map(|replays| replays.get_mut(plans.clone())).flatten()
        {
            replay.conclude(build).into_iter().for_each(|rerun| build.depend(slot.node, rerun));
            slot.has_failed |= replay.status.is_some_and(|status| !status.success());
        }
        self.has_failed |= slot.has_failed;
        // With nothing to print, it need not be kept until the commands before it have ended.
        if command > self.head
            && let Some(replays) =
                slot.replays.as_mut().filter(|it| it.iter().all(Replay::is_spent))
        {
            *replays = Vec::new();
        }
        self.print(build);
    }

    fn print(&mut self, build: &Build) {
        let (is_only, invocation) = (self.slots.len() == 1, &build.executor.launcher.invocation);
        while let Some(Slot { replays: Some(replays), .. }) = self.slots.get_mut(self.head) {
            let is_only = is_only && replays.len() == 1;
            for replay in replays.iter_mut() {
                while let Some(piece) = replay.next_output() {
                    let Ok(piece) = piece.inspect_err(|_| self.has_lost_output = true) else {
                        continue;
                    };
                    if self.console.print(&piece).is_err() {
                        self.has_lost_output |= !piece.stdout.is_empty();
                        if is_only && invocation.owns_streams {
                            replay.stream_failed(&piece, invocation.streams.merged);
                        }
                    }
                }
                let Some(status) = replay.status else { return };
                self.status = if self.status.success() { status } else { self.status };
                self.handed_over = replay.handed_over.filter(|_| is_only).map(|it| it.to_string());
            }
            *replays = Vec::new();
            self.head += 1;
        }
    }
}

impl<T: Send> Frontend for Commands<'_, T> {
    type Task = T;
    type Answer = Vec<Plan>;

    fn console(&mut self) -> &mut dyn Console {
        self.console
    }

    fn start(&mut self, build: &mut Build, _: NodeId, command: usize) -> Option<T> {
        self.slots[command].unplanned.take().filter(|_| build.executor.launcher.signal().is_none())
    }

    fn finish(&mut self, build: &mut Build, node: NodeId, command: usize, plans: Vec<Plan>) {
        let earlier =
            self.slots[command].waits_for.iter().map(|(earlier, _)| &self.slots[*earlier]);
        let after: Vec<_> = earlier.flat_map(|slot| slot.jobs.iter().copied()).collect();
        let lacks_input = self.lacks_input(command);
        let (slot, mut replays) =
            (&mut self.slots[command], Vec::<Replay>::with_capacity(plans.len()));
        for plan in plans {
            let first = replays.last().map_or(Position { command, step: 0 }, Replay::next_position);
            let (replay, jobs) = Replay::start(plan, first, &after, build);
            jobs.iter().for_each(|job| build.depend(node, *job));
            slot.jobs.extend(jobs);
            replays.push(replay);
        }
        build.repeat_task(node, TaskKind::Gate);
        let count = replays.len();
        (slot.replays, slot.has_failed) = (Some(replays), lacks_input);
        self.advance(command, 0..count, build);
    }

    fn skips(&self, position: Position) -> Option<&'static str> {
        let slot = &self.slots[position.command];
        if self.lacks_input(position.command) {
            return Some("an input failed");
        }
        let stops = self.has_failed && self.mode == Mode::StopAtFailure;
        let own = slot.replays.as_ref()?[slot.replay(position)].skips(position);
        own.or(stops.then_some("another command failed"))
    }

    fn job_ended(&mut self, build: &mut Build, position: Position, result: Option<JobResult>) {
        let slot = &mut self.slots[position.command];
        let plan = slot.replay(position);
        let replays = slot.replays.as_mut().expect("a command with jobs has been planned");
        self.has_failed |= replays[plan].job_ended(position, result, build.executor);
        self.advance(position.command, plan..plan + 1, build);
    }

    fn conclusion(&mut self) -> (ExitStatus, Option<String>) {
        let status =
            if self.has_lost_output && self.status.success() { exit(1) } else { self.status };
        (status, self.handed_over.take())
    }
}
