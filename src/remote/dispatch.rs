//! Sends a compile to a worker: finds its inputs, and checks what comes back.

use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use super::Remote;
use super::client::{Blob, Client, Fault, LARGEST_BLOB, Service, Tree};
use super::fetch::OVERREACH;
use super::lanes::{Lane, Place};
use super::order::{ANSWER, Answer, HELPER, OPTION, ORDER, Order, staged};
use crate::cache::relocate::{self, Rejection, Shipment, is_toolchain};
use crate::cache::{Cache, Context, Hit, Miss};
use crate::model::job::{Job, Phase, Tool};
use crate::process::{Access, Finished, Observation, Request};

/// A job may take this many timeouts on a worker, or four times its last run if that is longer.
const TIMEOUTS_FOR_A_JOB: u32 = 24;
/// Links followed for one path before it counts as a loop.
const LINKS: u32 = 40;

impl Remote {
    /// How many jobs may be on workers, besides those on this machine.
    pub fn workers(&self) -> usize {
        if self.config.exec { self.config.jobs.get() } else { 0 }
    }

    /// Gets the job's result from a worker, or else waits for one of `cores` to run it on.
    pub fn offload(
        &self,
        cache: &Cache,
        (job, miss): (&Job, Option<&Miss>),
        cores: usize,
        cx: &Context,
    ) -> Result<Hit, Lane<'_>> {
        let client =
            miss.filter(|miss| is_compile(job) && miss.is_observed()).and_then(|_| self.executor());
        let lane = self.lanes.enter(|busy| {
            let usable = client.is_some() && self.health().has(Service::Workers);
            // A lone job goes to a worker, because under `make -j64` every job is alone.
            if busy(Place::Here) < cores && !(usable && busy(Place::Worker) == 0) {
                Some(Place::Here)
            } else {
                (usable && busy(Place::Worker) < self.workers()).then_some(Place::Worker)
            }
        });
        let (Place::Worker, Some(client), Some(miss)) = (lane.place, client, miss) else {
            return Err(lane);
        };
        let hit = self.execute(client, cache, (job, miss), cores, cx).unwrap_or_else(|fault| {
            self.health().report(Service::Workers, &fault);
            None
        });
        drop(lane);
        hit.ok_or_else(|| self.lanes.enter_within(Place::Here, cores))
    }

    fn executor(&self) -> Option<&Client> {
        let client = self.client(Service::Workers)?;
        if !client.can_execute() {
            self.health()
                .report(Service::Workers, &Fault::Setup("the server has no workers".into()));
        }
        client.can_execute().then_some(client)
    }

    fn execute(
        &self,
        client: &Client,
        cache: &Cache,
        (job, miss): (&Job, &Miss),
        cores: usize,
        cx: &Context,
    ) -> Result<Option<Hit>, Fault> {
        let scan = self.lanes.enter_within(Place::Scan, cores);
        let Some(inputs) = self.inputs(job, cx) else { return Ok(None) };
        drop(scan);
        let past = miss.past.map_or(Duration::ZERO, |past| past.time * 4);
        let patience = past.max(self.config.timeout * TIMEOUTS_FOR_A_JOB);
        let answer =
            client.execute(vec![HELPER.into(), OPTION.into()], inputs, ANSWER, patience)?;
        let garbled = || Fault::Worker("a worker's answer cannot be read".into());
        let (shipment, blobs) = match postcard::from_bytes(&answer.bytes).map_err(|_| garbled())? {
            Answer::Done(shipment, blobs) => (shipment, blobs),
            Answer::Unfit(why) => {
                return Err(Fault::Worker(format!("on a worker, {}", client.redact(&why))));
            }
            Answer::Declined(why) => {
                tracing::debug!(why = client.redact(&why), "a worker declined the job");
                return Ok(None);
            }
        };
        let mut shipment = Shipment::decode(&shipment).ok_or_else(garbled)?;
        match cache.vet(job, miss, &mut shipment, cx) {
            Ok(()) => {}
            Err(Rejection::Inapplicable) => return Ok(None),
            Err(Rejection::Overreach) => return Err(OVERREACH),
            Err(Rejection::Toolchain(path)) => {
                let path = client.redact(&path);
                return Err(Fault::Worker(format!("a worker's toolchain differs: here, {path}")));
            }
        }
        blobs.iter().for_each(|blob| cache.put_blob(blob));
        Ok(cache.import(job, miss, shipment))
    }

    /// All that a worker needs. A mistake here costs only time, since the result is checked.
    fn inputs(&self, job: &Job, cx: &Context) -> Option<Tree> {
        let scan = observe(&relocate::scanning(job)?, job.tool == Tool::Clang, cx).ok()?;
        let seen = scan.observed.ok().filter(|seen| scan.status.success() && !seen.clock)?;
        // Away from `/`, no folder that the worker mounts can hide the checkout.
        let is_free = relocate::is_relative(job) && relocate::transplant(job, b"/x").is_some();
        let base = Path::new(if is_free { "checkout" } else { "" });

        let mut tree = Tree::default();
        let mut stage = Stage { tree: &mut tree, job, base };
        stage.add(&job.cwd, false, LINKS)?;
        for (path, access) in &seen.paths {
            let is_private = cx.scratch.existing().is_some_and(|scratch| path.starts_with(scratch));
            if !is_private
                && matches!(access, Access::Read(_) | Access::Found(_) | Access::Resolved(_))
            {
                stage.add(&job.cwd.join(path), matches!(access, Access::Read(_)), LINKS)?;
            }
        }
        let order =
            Order { job: with_variables(job, &seen), streams: cx.streams, base: base.into() };
        tree.add_file(ORDER.as_ref(), Blob::new(postcard::to_stdvec(&order).ok()?), false)?;
        let helper =
            self.helper.get_or_init(|| fs::read(std::env::current_exe().ok()?).ok().map(Blob::new));
        tree.add_file(HELPER.as_ref(), helper.clone()?, true)?;
        Some(tree)
    }
}

fn is_compile(job: &Job) -> bool {
    matches!(job.tool, Tool::Clang | Tool::Gcc)
        && matches!(job.phase, Phase::Compile | Phase::Backend | Phase::Assemble)
        && super::is_shared(job)
}

/// Runs a job and records what it asks of the system.
pub(super) fn observe(job: &Job, warm: bool, cx: &Context) -> io::Result<Finished> {
    cx.runner.run(&Request {
        program: &job.program,
        argv: &cx.scratch.argv(job)?,
        cwd: &job.cwd,
        env: &job.env,
        temp_dir: cx.scratch.dir()?,
        streams: cx.streams,
        warm,
        observe: true,
    })
}

/// The job with the variables that matter to it spelt out. No others leave this machine.
fn with_variables(job: &Job, seen: &Observation) -> Job {
    let read = seen.variables.iter().cloned();
    let inherited =
        relocate::relevant_variables(read).map(|name| (name.clone(), std::env::var_os(name)));
    Job { env: inherited.chain(job.env.iter().cloned()).collect(), ..job.clone() }
}

/// Copies paths of this machine into an action's inputs. The toolchain is the worker's own.
struct Stage<'a> {
    tree: &'a mut Tree,
    job: &'a Job,
    base: &'a Path,
}

impl Stage<'_> {
    /// Adds every folder and link on the way to `path`, and returns where it really is. A file that
    /// is not `read` is only there to be found, so its contents stay here.
    fn add(&mut self, path: &Path, read: bool, links: u32) -> Option<PathBuf> {
        if is_toolchain(self.job, path) {
            return Some(path.to_owned());
        }
        let mut real = PathBuf::new();
        for component in path.components() {
            if component == Component::ParentDir {
                real.pop();
                continue;
            }
            real.push(component);
            let (metadata, place) = (fs::symlink_metadata(&real).ok()?, staged(self.base, &real));
            if metadata.is_symlink() {
                let target = fs::read_link(&real).ok()?;
                self.tree.add_link(&place, &target)?;
                real = self.add(&real.parent()?.join(target), read, links.checked_sub(1)?)?;
            } else if metadata.is_dir() {
                self.tree.add_folder(&place)?;
            } else if metadata.is_file() && metadata.len() <= LARGEST_BLOB {
                let executable = metadata.permissions().mode() & 0o100 != 0;
                if read || !self.tree.has(&place) {
                    let bytes = if read { fs::read(&real).ok()? } else { Vec::new() };
                    self.tree.add_file(&place, Blob::new(bytes), executable)?;
                }
            } else {
                return None;
            }
        }
        Some(real)
    }
}
