//! The action cache, and execution on the server's workers.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bazel_remote_apis::google::longrunning::{Operation, operation};
use prost::Message;
use tokio::sync::Notify;
use tonic::{Code, Streaming};

use super::api::action_cache_client::ActionCacheClient;
use super::api::execution_client::ExecutionClient;
use super::api::{self, ActionResult, Digest};
use super::connection::{Connection, LARGEST_MESSAGE, RETRIES, pause_before};
use super::{Blob, Fault, SHA256, Service, Tree};

impl Connection {
    /// The result stored under `action`. The server may put the files named `inline` in it.
    pub(super) async fn result(
        &self,
        action: &Digest,
        inline: &[String],
    ) -> Result<Option<ActionResult>, Fault> {
        let ask = |inline_output_files| async {
            let request = self.request(api::GetActionResultRequest {
                instance_name: self.instance(),
                action_digest: Some(action.clone()),
                inline_output_files,
                digest_function: SHA256,
                ..Default::default()
            });
            let cache = ActionCacheClient::new(self.channel.clone());
            let mut cache = cache.max_decoding_message_size(LARGEST_MESSAGE);
            self.answer(cache.get_action_result(request).await)
        };
        // With the files in it, the answer may be larger than the server lets a message be.
        let attempt = || async {
            if !inline.is_empty() && self.inlines.load(Relaxed) {
                match ask(inline.to_vec()).await {
                    Err(fault) if fault.may_be_size() => self.inlines.store(false, Relaxed),
                    answer => return answer,
                }
            }
            ask(Vec::new()).await
        };
        match self.call(Service::Cache, 0, attempt).await {
            Err(fault) if fault.is(Code::NotFound) => Ok(None),
            answer => answer.map(Some),
        }
    }

    /// Stores `result` under `action`. Every blob that either names must be on the server.
    pub(super) async fn record(&self, action: &Digest, result: ActionResult) -> Result<(), Fault> {
        let update = || async {
            let request = self.request(api::UpdateActionResultRequest {
                instance_name: self.instance(),
                action_digest: Some(action.clone()),
                action_result: Some(result.clone()),
                results_cache_policy: None,
                digest_function: SHA256,
            });
            let mut cache = ActionCacheClient::new(self.channel.clone());
            self.answer(cache.update_action_result(request).await)
        };
        self.call(Service::Uploads, 0, update).await.map(drop)
    }

    pub(super) async fn run(
        &self,
        arguments: Vec<String>,
        inputs: Tree,
        output: &str,
        patience: Duration,
    ) -> Result<Blob, Fault> {
        let property = |(name, value)| api::platform::Property { name, value };
        let properties = self.config.platform.0.iter().cloned().map(property).collect();
        let platform = Some(api::Platform { properties });
        #[expect(deprecated, reason = "servers before version 2.2 know only these fields")]
        let command = Blob::of(&api::Command {
            arguments,
            output_paths: vec![output.into()],
            output_files: vec![output.into()],
            platform: platform.clone(),
            ..Default::default()
        });
        let mut blobs = vec![command.clone()];
        let action = Blob::of(&api::Action {
            command_digest: Some(command.digest),
            input_root_digest: Some(inputs.flatten(&mut blobs)),
            // The worker's toolchain is no part of the digest, so a stored result could outlive it.
            do_not_cache: true,
            platform,
            ..Default::default()
        });
        blobs.push(action.clone());
        let result = self.execute(&action.digest, &blobs, patience).await?;
        let file = result.output_files.into_iter().find(|file| file.path == output);
        let digest = file.and_then(|file| file.digest).filter(|_| result.exit_code == 0);
        let failed = || Fault::Worker(format!("a worker ended with status {}", result.exit_code));
        let mut blob = None;
        self.download([digest.ok_or_else(failed)?].into(), |found| blob = Some(found)).await;
        blob.ok_or(Fault::Abandoned)
    }

    /// Runs `action`, which is among `blobs` with all its inputs.
    async fn execute(
        &self,
        action: &Digest,
        blobs: &[Blob],
        patience: Duration,
    ) -> Result<ActionResult, Fault> {
        let run = async {
            self.stage(blobs).await?;
            let (mut operation, mut resupplied) = (None, false);
            let mut retry = 0;
            loop {
                let fault = match self.follow(action, &mut operation).await {
                    Ok(result) => return Ok(result),
                    Err(fault) => fault,
                };
                if fault.is(Code::FailedPrecondition) && !resupplied {
                    // An input was evicted after the upload.
                    (operation, resupplied) = (None, true);
                    self.stage(blobs).await?;
                } else if fault.is(Code::NotFound) && operation.is_some() && retry < RETRIES {
                    operation = None;
                } else {
                    tokio::time::sleep(pause_before(retry, &fault).ok_or(fault)?).await;
                }
                retry += 1;
            }
        };
        let no_progress = Notify::new();
        tokio::select! {
            result = self.within(Service::Workers, patience, &no_progress, run) => result,
            fault = self.pulse(action) => Err(fault),
        }
    }

    /// Ends when the server stops answering. A quiet operation looks the same whether its job is
    /// long or its server is frozen, and servers hang up on clients that send HTTP/2 pings.
    async fn pulse(&self, action: &Digest) -> Fault {
        loop {
            tokio::time::sleep(self.config.timeout).await;
            if let Err(fault) = self.missing(Service::Workers, std::slice::from_ref(action)).await {
                return fault;
            }
        }
    }

    async fn stage(&self, blobs: &[Blob]) -> Result<(), Fault> {
        if !self.accepts(blobs) {
            return Err(Fault::Damaged("an input is larger than the server accepts"));
        }
        let send = || self.supply(Service::Workers, blobs);
        // The first job goes alone: the others share its largest inputs, and would send them too.
        let mut sent = false;
        let first = || {
            sent = true;
            send()
        };
        self.first_supply.get_or_try_init(first).await?;
        if sent { Ok(()) } else { send().await }
    }

    /// Starts the action, or rejoins `operation`, and waits for its end. `operation` is left
    /// holding the name of one that may still be running.
    async fn follow(
        &self,
        action: &Digest,
        operation: &mut Option<String>,
    ) -> Result<ActionResult, Fault> {
        let mut updates = self.join(action, operation.clone()).await?;
        while let Some(update) = updates.message().await.map_err(|status| self.fault(&status))? {
            *operation = (!update.done).then_some(update.name);
            match update.result {
                Some(operation::Result::Error(status)) => self.check(Some(&status))?,
                Some(operation::Result::Response(any)) if update.done => {
                    let response = api::ExecuteResponse::decode(&*any.value).unwrap_or_default();
                    self.check(response.status.as_ref())?;
                    return response.result.ok_or(Fault::Worker("an empty result".into()));
                }
                _ => {}
            }
        }
        Err(self.fault(&tonic::Status::unavailable("the operation's stream ended early")))
    }

    async fn join(
        &self,
        action: &Digest,
        operation: Option<String>,
    ) -> Result<Streaming<Operation>, Fault> {
        let mut workers =
            ExecutionClient::new(self.channel.clone()).max_decoding_message_size(LARGEST_MESSAGE);
        self.answer(match operation {
            Some(name) => {
                workers.wait_execution(self.request(api::WaitExecutionRequest { name })).await
            }
            None => {
                let request = api::ExecuteRequest {
                    instance_name: self.instance(),
                    action_digest: Some(action.clone()),
                    skip_cache_lookup: true,
                    digest_function: SHA256,
                    ..Default::default()
                };
                workers.execute(self.request(request)).await
            }
        })
    }
}
