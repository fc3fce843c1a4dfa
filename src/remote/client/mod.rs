//! A blocking client of the Remote Execution API v2. All that is async stays in this folder, and
//! nothing in it knows what a compiler is.

mod actions;
mod blobs;
mod connection;
mod credentials;
mod health;
mod results;
mod tree;

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

pub(super) use bazel_remote_apis::build::bazel::remote::execution::v2 as api;
use futures_util::future::join_all;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

pub(super) use self::blobs::{Blob, LARGEST_BLOB};
use self::connection::Connection;
pub(super) use self::health::{Fault, Health, Service};
pub(super) use self::results::{StoredResult, Upload};
pub(super) use self::tree::Tree;
use super::{Address, Config};
use crate::model::Environment;

const SHA256: i32 = api::digest_function::Value::Sha256 as i32;
/// Uploads that hold their blobs in memory at once.
const UPLOADS: usize = 32;

/// A runtime whose end does not wait for a name lookup that hangs.
struct Background(Option<Runtime>);

impl Drop for Background {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

/// A connected server. Its faults go to [`Health`] and reach callers as absent results.
pub(super) struct Client {
    connection: Arc<Connection>,
    uploads: Mutex<JoinSet<()>>,
    upload_turns: Arc<Semaphore>,
    runtime: Handle,
    _background: Background,
}

impl Client {
    pub fn connect(
        address: &Address,
        config: &Config,
        env: &Environment,
        health: &Arc<Health>,
    ) -> Result<Self, Fault> {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let runtime = runtime.map_err(|error| Fault::Setup(error.to_string()))?;
        let (runtime, background) = (runtime.handle().clone(), Background(Some(runtime)));
        let connection =
            runtime.block_on(Connection::open(address, config.clone(), env, Arc::clone(health)))?;
        Ok(Self {
            connection: Arc::new(connection),
            uploads: Mutex::default(),
            upload_turns: Arc::new(Semaphore::new(UPLOADS)),
            runtime,
            _background: background,
        })
    }

    /// What the server has under each key, newest first. One round trip.
    pub fn stored_results(&self, keys: &[Option<String>]) -> Vec<Vec<StoredResult>> {
        let ask = async |key: Option<&str>| {
            let Some(key) = key else { return Vec::new() };
            self.connection.stored_results(key).await.unwrap_or_else(|fault| {
                self.connection.health.report(Service::Cache, &fault);
                Vec::new()
            })
        };
        self.runtime.block_on(join_all(keys.iter().map(|key| ask(key.as_deref()))))
    }

    /// Hands each blob that arrives and matches its digest to `sink`. One round trip.
    pub fn download(&self, wanted: HashSet<api::Digest>, sink: impl FnMut(Blob)) {
        self.runtime.block_on(self.connection.download(wanted, sink));
    }

    /// Adds a result to those under `key`, in the background. It is packed when its turn comes.
    pub fn publish(&self, key: String, pack: impl FnOnce() -> Option<Upload> + Send + 'static) {
        let (connection, turns) = (Arc::clone(&self.connection), Arc::clone(&self.upload_turns));
        let task = async move {
            let _turn = turns.acquire().await;
            if connection.health.has(Service::Uploads)
                && let Ok(Some(upload)) = tokio::task::spawn_blocking(pack).await
                && let Err(fault) = connection.publish(&key, upload).await
            {
                connection.health.report(Service::Uploads, &fault);
            }
        };
        self.uploads.lock().unwrap_or_else(PoisonError::into_inner).spawn_on(task, &self.runtime);
    }

    /// Waits for the uploads, however many there are. The first call that stalls ends them all.
    pub fn flush(&self) {
        let uploads =
            std::mem::take(&mut *self.uploads.lock().unwrap_or_else(PoisonError::into_inner));
        self.runtime.block_on(uploads.join_all());
    }

    /// Whether the server has not said that it refuses this client's results.
    pub fn accepts_results(&self) -> bool {
        let cache = self.connection.capabilities.cache_capabilities.as_ref();
        let updates = cache.and_then(|cache| cache.action_cache_update_capabilities);
        updates.is_none_or(|updates| updates.update_enabled)
    }

    /// Makes text from the server safe to show.
    pub fn redact(&self, text: &str) -> String {
        self.connection.headers.redact(text)
    }

    /// Whether the server has workers that take SHA-256 digests.
    pub fn can_execute(&self) -> bool {
        self.connection.capabilities.execution_capabilities.as_ref().is_some_and(|capabilities| {
            capabilities.exec_enabled
                && (capabilities.digest_function == SHA256
                    || capabilities.digest_functions.contains(&SHA256))
        })
    }

    /// Runs `arguments` at the top of `inputs`, and returns the file `output` that it writes.
    pub fn execute(
        &self,
        arguments: Vec<String>,
        inputs: Tree,
        output: &str,
        patience: Duration,
    ) -> Result<Blob, Fault> {
        let run = self.connection.run(arguments, inputs, output, patience);
        self.runtime.block_on(run)
    }
}
