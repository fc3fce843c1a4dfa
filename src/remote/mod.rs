//! A shared cache and remote workers, over the Remote Execution API v2.
//!
//! Both deliver the local cache's own entries, whose facts are checked on this machine before
//! anything is written. A server can therefore waste time, but not make a result stale. No thread,
//! file or socket is touched until a job misses the local cache.

mod client;
mod config;
mod dispatch;
mod fetch;
mod protocol;
pub(crate) mod worker;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub use config::{Address, BadAddress, Config};

use self::client::{Blob, Client, Fault, Health, LARGEST_BLOB, Service, Upload};
pub(crate) use self::dispatch::Inputs;
use crate::cache::{Cache, Miss};
use crate::model::job::Job;
use crate::model::{Environment, Sharing};
use crate::process::Launcher;

/// One build's handle on the server. Nothing in it ever fails a build.
pub(crate) struct Remote {
    address: Address,
    config: Config,
    /// Where faults are remembered.
    memory: PathBuf,
    health: OnceLock<Arc<Health>>,
    client: OnceLock<Option<Client>>,
    env: Environment,
    /// Braid itself, which runs the jobs on the workers.
    helper: OnceLock<Option<Blob>>,
}

impl Remote {
    /// `None` unless `config` names a server.
    pub fn new(config: &Config, cache_dir: &Path, env: &Environment) -> Option<Self> {
        Some(Self {
            address: config.address.clone()?,
            config: config.clone(),
            memory: cache_dir.join(format!("braid-remote-{}", rustix::process::geteuid().as_raw())),
            health: OnceLock::new(),
            client: OnceLock::new(),
            env: env.clone(),
            helper: OnceLock::new(),
        })
    }

    fn health(&self) -> &Arc<Health> {
        self.health
            .get_or_init(|| Arc::new(Health::recall(&self.address, &self.config, &self.memory)))
    }

    /// The connection, made on first use, as long as `service` has not been given up on.
    fn client(&self, service: Service) -> Option<&Client> {
        let health = self.health();
        let connect = || {
            let client = Client::connect(&self.address, &self.config, &self.env, health);
            client.inspect_err(|fault| health.report(Service::Cache, fault)).ok()
        };
        health.has(service).then(|| self.client.get_or_init(connect).as_ref()).flatten()
    }

    /// Starts to upload the result that was just stored for `miss`.
    pub fn publish(&self, cache: &Cache, job: &Job, miss: &Miss, cx: &Launcher) {
        if self.config.read_only || job.cache.sharing == Sharing::Local {
            return;
        }
        let Some(client) = self.client(Service::Uploads) else { return };
        if !client.accepts_results() {
            let fault = Fault::Setup("the server takes no results from this client".into());
            return self.health().report(Service::Uploads, &fault);
        }
        let Some((key, entry)) = miss.shared_key().zip(cache.export(job, miss, cx)) else {
            return;
        };
        let load = cache.loader(&entry, LARGEST_BLOB);
        let toolchain = entry.toolchain(job, cache.options.rules);
        client.publish(key, move || {
            let blobs = load()?.into_iter().map(Blob::new).collect();
            Some(Upload { entry: Blob::new(entry.encode()?), blobs, toolchain })
        });
    }

    /// Ends every call at once, for an interrupt.
    pub fn stop(&self) {
        self.health().abandon(Service::Cache);
    }
}

impl Drop for Remote {
    /// Waits for the uploads.
    fn drop(&mut self) {
        self.client.get().into_iter().flatten().for_each(Client::flush);
    }
}
