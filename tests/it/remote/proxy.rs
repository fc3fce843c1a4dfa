//! A gRPC proxy on loopback that records calls and spoils those that a test chooses.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http_body_util::{BodyExt, Full};
use prost::bytes::Bytes;
use tokio::runtime::Runtime;
use tonic::body::Body;
use tonic::codegen::http::{HeaderMap, Request, Response};
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Endpoint, ServerTlsConfig};
use tonic::{Code, Status};
use tower::ServiceExt;

#[derive(Clone)]
pub struct Call {
    /// The method without its service, such as `Execute`.
    pub method: String,
    /// How many calls of the method came before.
    pub earlier: usize,
    pub headers: HeaderMap,
    /// The framed messages of the request.
    pub body: Bytes,
}

impl Call {
    /// The messages of the request.
    pub fn messages(&self) -> impl Iterator<Item = &[u8]> {
        let mut rest = &self.body[..];
        std::iter::from_fn(move || {
            let (frame, later) = rest.split_at_checked(frame_end(rest)?)?;
            rest = later;
            Some(&frame[5..])
        })
    }
}

/// A message is framed as a flag, a length of four bytes, and that many bytes.
fn frame_end(bytes: &[u8]) -> Option<usize> {
    Some(5 + u32::from_be_bytes(*bytes.get(1..)?.first_chunk()?) as usize)
}

pub enum Verdict {
    Pass,
    Refuse(Code, &'static str),
    /// Never answers.
    Hang,
    /// Passes the call on after a while.
    Delay(Duration),
    /// Ends the answer after its first message, as a load balancer does to a long stream.
    Cut,
    /// Edits the first message of the answer.
    Edit(fn(&mut Vec<u8>)),
}

pub struct Proxy {
    pub port: u16,
    calls: Arc<Mutex<Vec<Call>>>,
    _runtime: Runtime,
}

impl Proxy {
    pub fn new(to: u16, judge: impl Fn(&Call) -> Verdict + Send + Sync + 'static) -> Self {
        Self::with_tls(to, None, judge)
    }

    pub fn with_tls(
        to: u16,
        tls: Option<ServerTlsConfig>,
        judge: impl Fn(&Call) -> Verdict + Send + Sync + 'static,
    ) -> Self {
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime.worker_threads(1).enable_all().build().unwrap();
        let _inside = runtime.enter();
        let channel = Endpoint::new(format!("http://127.0.0.1:{to}")).unwrap().connect_lazy();
        let (calls, judge) = (Arc::<Mutex<Vec<Call>>>::default(), Arc::new(judge));
        let log = Arc::clone(&calls);
        let service = tower::service_fn(move |request: Request<Body>| {
            let (channel, log, judge) = (channel.clone(), Arc::clone(&log), Arc::clone(&judge));
            async move {
                let (head, body) = request.into_parts();
                let body = body.collect().await.unwrap_or_default().to_bytes();
                let method = head.uri.path().rsplit('/').next().unwrap().to_owned();
                let verdict = {
                    let mut log = log.lock().unwrap();
                    let earlier = log.iter().filter(|call| call.method == method).count();
                    log.push(Call {
                        method,
                        earlier,
                        headers: head.headers.clone(),
                        body: body.clone(),
                    });
                    judge(log.last().unwrap())
                };
                let request = Request::from_parts(head, Body::new(Full::new(body)));
                Ok::<_, Infallible>(carry_out(verdict, channel, request).await)
            }
        });
        let incoming =
            TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap().with_nodelay(Some(true));
        let port = incoming.local_addr().unwrap().port();
        let mut server = tonic::transport::Server::builder();
        if let Some(tls) = tls {
            server = server.tls_config(tls).unwrap();
        }
        runtime.spawn(server.serve_with_incoming(service, incoming));
        Self { port, calls, _runtime: runtime }
    }

    pub fn url(&self) -> String {
        format!("grpc://127.0.0.1:{}", self.port)
    }

    pub fn calls(&self) -> Vec<Call> {
        self.calls.lock().unwrap().clone()
    }

    pub fn count(&self, method: &str) -> usize {
        self.calls().iter().filter(|call| call.method == method).count()
    }
}

async fn carry_out(verdict: Verdict, channel: Channel, request: Request<Body>) -> Response<Body> {
    let edit = match verdict {
        Verdict::Refuse(code, text) => return Status::new(code, text).into_http(),
        Verdict::Hang => std::future::pending().await,
        Verdict::Pass => None,
        Verdict::Delay(time) => {
            tokio::time::sleep(time).await;
            None
        }
        Verdict::Cut => Some((|_| {}) as fn(&mut Vec<u8>)),
        Verdict::Edit(edit) => Some(edit),
    };
    let Ok(response) = channel.oneshot(request).await else {
        return Status::unavailable("the server is gone").into_http();
    };
    let Some(edit) = edit else { return response };
    let (head, mut body) = response.into_parts();
    let mut bytes = Vec::new();
    while frame_end(&bytes).is_none_or(|end| bytes.len() < end) {
        match body.frame().await.and_then(|frame| frame.ok()?.into_data().ok()) {
            Some(data) => bytes.extend(data),
            None => return Response::from_parts(head, body),
        }
    }
    let mut message = bytes[5..frame_end(&bytes).unwrap()].to_vec();
    edit(&mut message);
    let framed = [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat();
    let trailers = HeaderMap::from_iter([("grpc-status".parse().unwrap(), 0.into())]);
    let body = Full::new(Bytes::from(framed)).with_trailers(async { Some(Ok(trailers)) });
    Response::from_parts(head, Body::new(body))
}
