//! One HTTP/2 connection: capabilities, headers, deadlines and retries for every call.

use std::error::Error;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use bazel_remote_apis::google::rpc;
use prost::Message;
use tokio::sync::{Notify, OnceCell, Semaphore};
use tokio::time::{sleep, timeout};
use tonic::metadata::MetadataValue;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Request, Response, Status};

use super::api::capabilities_client::CapabilitiesClient;
use super::credentials::{self, Headers};
use super::{Fault, Health, Service, api};
use crate::model::Environment;
use crate::remote::{Address, Config};

/// All that a dead server may cost: the name, the connection, TLS and the first answer.
const GREETING: Duration = Duration::from_millis(1500);
const FIRST_PAUSE: Duration = Duration::from_millis(25);
pub(super) const RETRIES: u32 = 4;
/// Bytes a second. A call gets extra time for all that is in flight before it, at this rate.
const SLOWEST_LINK: u64 = 512 << 10;
const LONGEST_TRANSFER: Duration = Duration::from_secs(60);
/// What a call weighs without its payload, which allows the server 8 ms for each.
const CALL_WEIGHT: u64 = 4 << 10;
/// Servers and the proxies before them cap a message at 1, 2 or 4 MiB, whatever they announce.
/// Batches travel side by side, so small ones add no round trip.
const LARGEST_BATCH: u64 = (1 << 20) - (64 << 10);
/// How much of a stream may wait in buffers, where its progress does not show.
const BUFFERED: u64 = 4 << 20;
/// The cap on an answer.
pub(super) const LARGEST_MESSAGE: usize = 16 << 20;

pub(super) struct Connection {
    pub(super) channel: Channel,
    pub(super) config: Config,
    pub(super) health: Arc<Health>,
    /// What the server can do. Only its cache is certain.
    pub(super) capabilities: api::ServerCapabilities,
    /// Set once the inputs of one job have reached the server.
    pub(super) first_supply: OnceCell<()>,
    /// Cleared once the server has refused to put files in a result.
    pub(super) inlines: AtomicBool,
    pub(super) headers: Headers,
    /// A `RequestMetadata` message.
    introduction: Vec<u8>,
    in_flight: AtomicU64,
    /// Retries queue here, so that a server that was swamped is not swamped again.
    retries: Semaphore,
}

impl Connection {
    pub(super) async fn open(
        address: &Address,
        config: Config,
        env: &Environment,
        health: Arc<Health>,
    ) -> Result<Self, Fault> {
        let headers = Headers::load(&config, env)?;
        let setup = |error: tonic::transport::Error| Fault::Setup(root_cause(&error));
        // Windows so wide that flow control adds no round trips.
        let mut endpoint = Endpoint::from_shared(address.as_http())
            .map_err(setup)?
            .initial_stream_window_size(16 << 20)
            .initial_connection_window_size(256 << 20)
            .tcp_keepalive(Some(Duration::from_secs(30)));
        if address.is_tls() {
            endpoint = endpoint.tls_config(credentials::tls(&config)?).map_err(setup)?;
        }
        let introduction = api::RequestMetadata {
            tool_details: Some(api::ToolDetails {
                tool_name: "braid".into(),
                tool_version: env!("CARGO_PKG_VERSION").into(),
            }),
            tool_invocation_id: uuid(),
            ..Default::default()
        };
        let greet = async {
            let channel = endpoint.connect().await;
            let mut this = Self {
                channel: channel.map_err(|error| Fault::Unreachable(root_cause(&error)))?,
                config,
                health,
                capabilities: Default::default(),
                first_supply: OnceCell::new(),
                inlines: AtomicBool::new(true),
                headers,
                introduction: introduction.encode_to_vec(),
                in_flight: AtomicU64::new(0),
                retries: Semaphore::new(8),
            };
            this.capabilities = this.ask_capabilities().await?;
            Ok(this)
        };
        timeout(GREETING, greet).await.unwrap_or(Err(Fault::Silent))
    }

    async fn ask_capabilities(&self) -> Result<api::ServerCapabilities, Fault> {
        let ask = || async {
            let request =
                self.request(api::GetCapabilitiesRequest { instance_name: self.instance() });
            self.answer(
                CapabilitiesClient::new(self.channel.clone()).get_capabilities(request).await,
            )
        };
        let capabilities = self.call(Service::Cache, 0, ask).await?;
        let digests = capabilities.cache_capabilities.as_ref().map(|cache| &cache.digest_functions);
        if !digests.is_some_and(|digests| digests.contains(&super::SHA256)) {
            return Err(Fault::Setup("the server has no cache with SHA-256 digests".into()));
        }
        let oldest =
            capabilities.deprecated_api_version.as_ref().or(capabilities.low_api_version.as_ref());
        if oldest.is_some_and(|version| version.major > 2) {
            return Err(Fault::Setup("the server does not speak version 2 of the API".into()));
        }
        Ok(capabilities)
    }

    pub(super) fn instance(&self) -> String {
        self.config.instance.clone()
    }

    /// The lesser of `own` and a limit that the server may have stated.
    pub(super) fn limit(&self, own: u64, stated: fn(&api::CacheCapabilities) -> i64) -> u64 {
        let stated = self.capabilities.cache_capabilities.as_ref().map(stated);
        stated.filter(|limit| *limit > 0).map_or(own, |limit| own.min(limit as u64))
    }

    pub(super) fn batch_limit(&self) -> u64 {
        self.limit(LARGEST_BATCH, |cache| cache.max_batch_total_size_bytes)
    }

    pub(super) fn request<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        self.headers.add_to(request.metadata_mut());
        request.metadata_mut().insert_bin(
            "build.bazel.remote.execution.v2.requestmetadata-bin",
            MetadataValue::from_bytes(&self.introduction),
        );
        request
    }

    pub(super) fn answer<T>(&self, answer: Result<Response<T>, Status>) -> Result<T, Fault> {
        answer.map(Response::into_inner).map_err(|status| self.fault(&status))
    }

    pub(super) fn fault(&self, status: &Status) -> Fault {
        let text = status.source().map_or_else(|| status.message().to_owned(), root_cause);
        let details = rpc::Status::decode(status.details()).unwrap_or_default().details;
        Fault::Status {
            code: status.code(),
            text: self.headers.redact(&text),
            pause: asked_pause(&details),
        }
    }

    /// Checks a status that came inside an answer.
    pub(super) fn check(&self, status: Option<&rpc::Status>) -> Result<(), Fault> {
        status.filter(|status| status.code != 0).map_or(Ok(()), |status| {
            let (code, pause) = (Code::from(status.code), asked_pause(&status.details));
            Err(Fault::Status { code, text: self.headers.redact(&status.message), pause })
        })
    }

    /// Makes a call that moves about `bytes`, with a deadline and retries.
    pub(super) async fn call<T, F: Future<Output = Result<T, Fault>>>(
        &self,
        service: Service,
        bytes: u64,
        attempt: impl Fn() -> F,
    ) -> Result<T, Fault> {
        self.stream(service, bytes, &Notify::new(), attempt).await
    }

    /// The same, for a call whose deadline starts again whenever it tells of `progress`.
    pub(super) async fn stream<T, F: Future<Output = Result<T, Fault>>>(
        &self,
        service: Service,
        bytes: u64,
        progress: &Notify,
        attempt: impl Fn() -> F,
    ) -> Result<T, Fault> {
        let weight = bytes.min(BUFFERED) + CALL_WEIGHT;
        let load = self.in_flight.fetch_add(weight, Ordering::Relaxed) + weight;
        let transfer = Duration::from_millis(load * 1000 / SLOWEST_LINK).min(LONGEST_TRANSFER);
        let patience = self.config.timeout + transfer;
        let retried = async {
            let mut result = attempt().await;
            for retry in 0..RETRIES {
                let Some(pause) = result.as_ref().err().and_then(|f| pause_before(retry, f)) else {
                    break;
                };
                sleep(pause).await;
                let _turn = self.retries.acquire().await;
                result = attempt().await;
            }
            result
        };
        let result = self.within(service, patience, progress, retried).await;
        self.in_flight.fetch_sub(weight, Ordering::Relaxed);
        result
    }

    /// Waits for `work` until `patience` passes without `progress`, or the service is given up on.
    pub(super) async fn within<T>(
        &self,
        service: Service,
        patience: Duration,
        progress: &Notify,
        work: impl Future<Output = Result<T, Fault>>,
    ) -> Result<T, Fault> {
        let stall = async { while timeout(patience, progress.notified()).await.is_ok() {} };
        tokio::select! {
            biased;
            () = self.health.loss_of(service) => Err(Fault::Abandoned),
            result = work => result,
            () = stall => Err(Fault::Silent),
        }
    }
}

/// How long to wait before retry number `retry`, counted from 0, if there should be one.
pub(super) fn pause_before(retry: u32, fault: &Fault) -> Option<Duration> {
    let Fault::Status { pause, .. } = fault else { return None };
    let backoff = FIRST_PAUSE * (1 << retry.min(RETRIES));
    let jittered = backoff + backoff.mul_f64((random() % 512) as f64 / 1024.0);
    (retry < RETRIES && fault.is_transient()).then(|| jittered.max(*pause))
}

/// `google.rpc.RetryInfo`, which the generated code lacks.
#[derive(Clone, PartialEq, Message)]
struct RetryInfo {
    #[prost(message, optional, tag = "1")]
    delay: Option<bazel_remote_apis::google::protobuf::Duration>,
}

fn asked_pause(details: &[bazel_remote_apis::google::protobuf::Any]) -> Duration {
    let info = details.iter().find(|any| any.type_url.ends_with("/google.rpc.RetryInfo"));
    let delay = info.and_then(|any| RetryInfo::decode(&*any.value).ok()?.delay).unwrap_or_default();
    Duration::new(delay.seconds.clamp(0, 3600) as u64, delay.nanos.max(0) as u32)
}

/// Transport errors say what happened only at the bottom of their chain.
fn root_cause(error: &(dyn Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

fn random() -> u64 {
    RandomState::new().hash_one(())
}

/// A version 4 UUID.
pub(super) fn uuid() -> String {
    let hex = format!("{:016x}{:016x}", random(), random());
    format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
}
