//! Sends a compile to a worker: finds its inputs, and checks what comes back.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use super::Remote;
use super::client::{Blob, Client, Fault, LARGEST_BLOB, Service, Tree};
use super::fetch::OVERREACH;
use super::protocol::{ANSWER, Answer, HELPER, OPTION, REQUEST, Request, staged};
use crate::cache::{Cache, Hit, Miss, PortableEntry, Rejection, ToolRules, relevant_variables};
use crate::model::Warmth;
use crate::model::job::Job;
use crate::model::paths::bytes_of;
use crate::process::{Access, Launcher, Start};

/// A job may take this many timeouts on a worker, or four times its last run if that is longer.
const TIMEOUTS_FOR_A_JOB: u32 = 24;
/// Links followed for one path before it counts as a loop.
const LINKS: u32 = 40;

/// All that a worker needs for one job.
pub(crate) struct Inputs(Tree);

impl Remote {
    /// Whether jobs may be sent to workers.
    pub fn has_workers(&self) -> bool {
        self.config.exec && self.health().has(Service::Workers)
    }

    /// Gets the job's result from a worker.
    pub fn execute(
        &self,
        cache: &Cache,
        wanted: (&Job, &Miss),
        inputs: Inputs,
        cx: &Launcher,
    ) -> Option<Hit> {
        let hit = self.dispatch(self.executor()?, cache, wanted, inputs.0, cx);
        hit.inspect_err(|fault| self.health().report(Service::Workers, fault)).ok()?
    }

    fn executor(&self) -> Option<&Client> {
        let client = self.client(Service::Workers)?;
        if !client.can_execute() {
            self.health()
                .report(Service::Workers, &Fault::Setup("the server has no workers".into()));
        }
        client.can_execute().then_some(client)
    }

    fn dispatch(
        &self,
        client: &Client,
        cache: &Cache,
        (job, miss): (&Job, &Miss),
        inputs: Tree,
        cx: &Launcher,
    ) -> Result<Option<Hit>, Fault> {
        let past = miss.past.map_or(Duration::ZERO, |past| past.time * 4);
        let patience = past.max(self.config.timeout * TIMEOUTS_FOR_A_JOB);
        let answer =
            client.execute(vec![HELPER.into(), OPTION.into()], inputs, ANSWER, patience)?;
        let garbled = || Fault::Worker("a worker's answer cannot be read".into());
        let (entry, blobs) = match postcard::from_bytes(&answer.bytes).map_err(|_| garbled())? {
            Answer::Done(entry, blobs) => (entry, blobs),
            Answer::Unfit(why) => {
                return Err(Fault::Worker(format!("on a worker, {}", client.redact(&why))));
            }
            Answer::Declined(why) => {
                tracing::debug!(why = client.redact(&why), "a worker declined the job");
                return Ok(None);
            }
        };
        let mut entry = PortableEntry::decode(&entry).ok_or_else(garbled)?;
        match cache.vet(job, miss, &mut entry, cx) {
            Ok(()) => {}
            Err(Rejection::Inapplicable) => return Ok(None),
            Err(Rejection::Overreach) => return Err(OVERREACH),
            Err(Rejection::Toolchain(path)) => {
                let path = client.redact(&path);
                return Err(Fault::Worker(format!("a worker's toolchain differs: here, {path}")));
            }
        }
        blobs.iter().for_each(|blob| cache.put_blob(blob));
        Ok(cache.import(job, miss, entry))
    }

    /// Finds the job's inputs. A mistake here costs only time, since the result is checked.
    pub fn scan(&self, cache: &Cache, job: &Job, cx: &Launcher) -> Option<Inputs> {
        let (rules, warm) =
            (self.executor().and(Some(cache.options.rules))?, job.launch.warmth == Warmth::Always);
        let scan =
            cx.run(&rules.scanning(job, cx)?, Start { warm, observe: true, piped: false }).ok()?;
        let seen = scan.observed.ok().filter(|seen| scan.status.success() && !seen.clock)?;
        // Away from `/`, no folder that the worker mounts can hide the checkout.
        let is_absolute =
            rules.reads_through(job, &|path| path.is_absolute() && !rules.is_toolchain(job, path));
        let is_free =
            !is_absolute && super::worker::transplant(job, bytes_of("/x"), rules).is_some();
        let base = Path::new(if is_free { "checkout" } else { "" });

        let mut tree = Tree::default();
        let mut stage = Stager { tree: &mut tree, job, rules, base };
        stage.add(&job.cwd, false, LINKS)?;
        for (path, access) in &seen.paths {
            let is_private = cx.scratch.existing().is_some_and(|scratch| path.starts_with(scratch));
            if !is_private
                && matches!(access, Access::Read(_) | Access::Found(_) | Access::Resolved(_))
            {
                stage.add(&job.cwd.join(path), matches!(access, Access::Read(_)), LINKS)?;
            }
        }
        // No other variables leave this machine.
        let value =
            |name: &std::ffi::OsStr| (name.into(), cx.invocation.env.get(name).map(Into::into));
        let env = relevant_variables(&seen.variables).map(value).chain(job.env.clone()).collect();
        let request = Request {
            job: Job { env, ..job.clone() },
            streams: cx.invocation.streams,
            base: base.into(),
        };
        tree.add_file(REQUEST.as_ref(), Blob::new(postcard::to_stdvec(&request).ok()?), false)?;
        let helper =
            self.helper.get_or_init(|| fs::read(std::env::current_exe().ok()?).ok().map(Blob::new));
        tree.add_file(HELPER.as_ref(), helper.clone()?, true)?;
        Some(Inputs(tree))
    }
}

/// Copies paths of this machine into an action's inputs. The toolchain is the worker's own.
struct Stager<'a> {
    tree: &'a mut Tree,
    job: &'a Job,
    rules: &'a dyn ToolRules,
    base: &'a Path,
}

impl Stager<'_> {
    /// Adds every folder and link on the way to `path`, and returns where it really is. A file that
    /// is not `read` is only there to be found, so its contents stay here.
    fn add(&mut self, path: &Path, read: bool, links: u32) -> Option<PathBuf> {
        if self.rules.is_toolchain(self.job, path) {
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
