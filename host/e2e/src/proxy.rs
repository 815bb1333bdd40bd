//! A proxy on loopback between a host and the API server, which fails as a test tells it to.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::{Request, Response};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Bytes, Frame, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};

use crate::{World, block_on};

type Failure = Box<dyn std::error::Error + Send + Sync>;
type Rule = Box<dyn FnMut(&Call) -> Option<Fault> + Send>;

/// A request that a host has sent.
pub struct Call {
    /// Its HTTP method.
    pub method: String,
    /// Its path and query.
    pub url: String,
}

impl Call {
    /// Whether it opens a watch.
    pub fn is_watch(&self) -> bool {
        self.url.contains("watch=true")
    }

    /// Whether it lists this resource.
    pub fn is_list_of(&self, plural: &str) -> bool {
        self.method == "GET" && self.url.contains(&format!("/{plural}?")) && !self.is_watch()
    }

    /// Whether it changes something, as a dry run does not.
    pub fn is_write(&self) -> bool {
        self.method != "GET" && !self.url.contains("dryRun=")
    }
}

/// What goes wrong with one request.
#[derive(Clone, Debug)]
pub enum Fault {
    /// This status code, with a message that quotes the request as a real server may. The request goes no further.
    Answer(u16),
    /// A 429 that says to come back after this many seconds.
    RetryAfter(u64),
    /// The connection is cut, and the request goes no further.
    Disconnect,
    /// The request lands, and then the connection is cut.
    LoseReply,
    /// The request lands, this is set, and no reply ever comes. So a test can kill the host just after one write.
    WithholdReply(Arc<AtomicBool>),
    /// The request is passed on this much later.
    Delay(Duration),
    /// The request neither lands nor is answered.
    Swallow,
}

#[derive(Clone, Default)]
struct Streams {
    /// Watches whose URL contains this pass nothing on, not even their end.
    frozen: Option<String>,
    cuts: u64,
    expiries: u64,
}

struct Shared {
    upstream: kube::Client,
    rule: Mutex<Rule>,
    streams: watch::Sender<Streams>,
}

/// A running proxy, which stops when this is dropped.
pub struct Proxy {
    shared: Arc<Shared>,
    server: AbortHandle,
}

impl World {
    /// Hosts that start from now on go through it.
    pub fn start_proxy(&self) -> Proxy {
        block_on(async {
            let file = Kubeconfig::read_from(self.host_kubeconfig()).expect("the host's kubeconfig");
            let mut config =
                kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await.expect("a config");
            config.default_retry = false;
            let upstream = kube::Client::try_from(config).expect("a client");
            let shared = Arc::new(Shared {
                upstream,
                rule: Mutex::new(Box::new(|_| None)),
                streams: watch::channel(Streams::default()).0,
            });
            let listener = TcpListener::bind("127.0.0.1:0").await.expect("a port");
            let cluster = json!({"server": format!("http://{}", listener.local_addr().expect("its address"))});
            let context = json!({"name": "proxy", "context": {"cluster": "proxy"}});
            self.file("kubeconfig", json!({"current-context": "proxy", "clusters": [{"name": "proxy", "cluster": cluster}], "contexts": [context]}).to_string());
            Proxy { server: tokio::spawn(serve(listener, shared.clone())).abort_handle(), shared }
        })
    }
}

impl Proxy {
    /// Replaces the rule that is asked about each new request.
    pub fn fail(&self, rule: impl FnMut(&Call) -> Option<Fault> + Send + 'static) {
        *self.shared.rule.lock().expect("no panic") = Box::new(rule);
    }

    /// Has the watches whose URL contains this pass nothing on.
    pub fn freeze_watches(&self, url_part: &str) {
        self.shared.streams.send_modify(|streams| streams.frozen = Some(url_part.into()));
    }

    /// Breaks the connection of every open watch.
    pub fn cut_watches(&self) {
        self.shared.streams.send_modify(|streams| streams.cuts += 1);
    }

    /// Ends every open watch with 410 Gone, and drops what a frozen one was holding back.
    pub fn expire_watches(&self) {
        self.shared.streams.send_modify(|streams| (streams.expiries, streams.frozen) = (streams.expiries + 1, None));
    }

    /// Ends all faults, and lets frozen watches go on.
    pub fn heal(&self) {
        self.fail(|_| None);
        self.shared.streams.send_modify(|streams| streams.frozen = None);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn serve(listener: TcpListener, shared: Arc<Shared>) {
    let mut connections = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        let _ = stream.set_nodelay(true);
        let shared = shared.clone();
        connections.spawn(
            http1::Builder::new()
                .serve_connection(TokioIo::new(stream), service_fn(move |request| forward(shared.clone(), request))),
        );
    }
}

async fn forward(
    shared: Arc<Shared>,
    request: Request<Incoming>,
) -> Result<Response<UnsyncBoxBody<Bytes, Failure>>, Failure> {
    let call = Call { method: request.method().to_string(), url: request.uri().to_string() };
    let fault = shared.rule.lock().expect("no panic")(&call);
    let (mut head, body) = request.into_parts();
    let body = body.collect().await?.to_bytes();
    match fault {
        Some(Fault::Answer(code)) => {
            let message = format!("the proxy says no to {}", String::from_utf8_lossy(&body));
            let status = json!({"kind": "Status", "code": code, "message": message}).to_string();
            let body = Full::from(status).map_err(Failure::from).boxed_unsync();
            return Ok(Response::builder().status(code).body(body)?);
        }
        Some(Fault::RetryAfter(seconds)) => {
            let body = Full::from("busy").map_err(Failure::from).boxed_unsync();
            return Ok(Response::builder().status(429).header(http::header::RETRY_AFTER, seconds).body(body)?);
        }
        Some(Fault::Disconnect) => return Err("the server is down".into()),
        Some(Fault::Swallow) => return std::future::pending().await,
        Some(Fault::Delay(delay)) => tokio::time::sleep(delay).await,
        _ => {}
    }
    head.headers.remove(http::header::HOST);
    let (streams, opened) = (shared.streams.subscribe(), shared.streams.borrow().clone());
    let response = shared.upstream.send(Request::from_parts(head, body.into())).await?;
    match fault {
        Some(Fault::LoseReply) => Err("the reply is lost".into()),
        Some(Fault::WithholdReply(has_landed)) => {
            has_landed.store(true, Ordering::SeqCst);
            std::future::pending().await
        }
        _ if call.is_watch() => Ok(response.map(|body| {
            let relay = Relay { url: call.url, body, streams, opened, partial: Vec::new() };
            StreamBody::new(futures::stream::unfold(Some(relay), |relay| async { relay?.next().await })).boxed_unsync()
        })),
        _ => Ok(response.map(|body| body.map_err(Failure::from).boxed_unsync())),
    }
}

struct Relay {
    url: String,
    body: kube::client::Body,
    streams: watch::Receiver<Streams>,
    opened: Streams,
    /// An event is passed on only when it is whole, so that an expiry never lands in the middle of one.
    partial: Vec<u8>,
}

impl Relay {
    async fn next(mut self) -> Option<(Result<Frame<Bytes>, Failure>, Option<Self>)> {
        loop {
            let now = self.streams.borrow_and_update().clone();
            if now.cuts > self.opened.cuts {
                return Some((Err("the watch is cut".into()), None));
            }
            if now.expiries > self.opened.expiries {
                let event = json!({"type": "ERROR", "object": {"kind": "Status", "code": 410, "message": "too old"}});
                return Some((Ok(Frame::data(format!("{event}\n").into())), None));
            }
            tokio::select! {
                biased;
                changed = self.streams.changed() => changed.ok()?,
                frame = self.body.frame(), if !now.frozen.is_some_and(|part| self.url.contains(&part)) => {
                    match frame? {
                        Ok(frame) => self.partial.extend(frame.into_data().unwrap_or_default()),
                        Err(error) => return Some((Err(error.into()), None)),
                    }
                    if let Some(last) = self.partial.iter().rposition(|byte| *byte == b'\n') {
                        let events: Bytes = self.partial.drain(..=last).collect();
                        return Some((Ok(Frame::data(events)), Some(self)));
                    }
                }
            }
        }
    }
}
