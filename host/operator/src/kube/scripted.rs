//! An API server in memory that answers as a test's script says, so that tests can run with a paused clock.

use std::convert::Infallible;
use std::sync::Arc;

use futures::stream;
use http::header::RETRY_AFTER;
use http::{Request, Response};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Bytes, Frame};
use kube::client::Body;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::api::Api;

/// A request that the server got.
#[derive(Clone, Debug)]
pub struct Call {
    pub method: String,
    pub url: String,
    pub body: Value,
    pub at: Instant,
}

impl Call {
    pub fn is_watch(&self) -> bool {
        self.url.contains("watch=true")
    }

    pub fn is_list(&self) -> bool {
        self.url.contains("limit=")
    }
}

/// What the server does with a request.
#[derive(Clone)]
pub enum Reply {
    Json(Value),
    Status(u16),
    /// This status, with `Retry-After` in seconds.
    RetryAfter(u16, u64),
    /// A watch that opens and tells of nothing.
    QuietStream,
    Hang,
    NoConnection,
}

impl Reply {
    pub fn list(version: u32, items: Vec<Value>) -> Self {
        Self::Json(json!({"metadata": {"resourceVersion": version.to_string()}, "items": items}))
    }
}

/// An object in the namespace `n`, whose uid is its name.
pub fn object(name: &str, version: u32) -> Value {
    json!({"metadata": {"namespace": "n", "name": name, "uid": name, "resourceVersion": version.to_string()}})
}

type Script = Box<dyn FnMut(&Call) -> Reply + Send>;

/// The server, and a client for it.
pub struct Scripted {
    pub api: Api,
    script: Arc<Mutex<Script>>,
    calls: Arc<Mutex<Vec<Call>>>,
}

impl Scripted {
    pub fn new(script: impl FnMut(&Call) -> Reply + Send + 'static) -> Self {
        let (script, calls): (Arc<Mutex<Script>>, Arc<Mutex<Vec<Call>>>) =
            (Arc::new(Mutex::new(Box::new(script))), Arc::default());
        let shared = (script.clone(), calls.clone());
        let service = tower::service_fn(move |request: Request<Body>| {
            let (script, calls) = shared.clone();
            async move {
                let (head, body) = request.into_parts();
                let body = serde_json::from_slice(&body.collect().await.unwrap().to_bytes()).unwrap_or_default();
                let call =
                    Call { method: head.method.to_string(), url: head.uri.to_string(), body, at: Instant::now() };
                let reply = script.lock()(&call);
                calls.lock().push(call);
                respond(reply).await
            }
        });
        let config = kube::Config::new(http::Uri::from_static("http://scripted.test"));
        Self { api: Api::new(kube::Client::new(service, "n"), config), script, calls }
    }

    /// Replaces the script.
    pub fn play(&self, script: impl FnMut(&Call) -> Reply + Send + 'static) {
        *self.script.lock() = Box::new(script);
    }

    /// The requests since the last time that this was asked.
    pub fn take_calls(&self) -> Vec<Call> {
        std::mem::take(&mut self.calls.lock())
    }
}

async fn respond(reply: Reply) -> std::io::Result<Response<BoxBody<Bytes, Infallible>>> {
    let (head, text) = (Response::builder(), |text: String| BodyExt::boxed(Full::from(text)));
    let response = match reply {
        Reply::Json(body) => head.body(text(body.to_string())),
        Reply::Status(code) => head.status(code).body(text("scripted".into())),
        Reply::RetryAfter(code, seconds) => head.status(code).header(RETRY_AFTER, seconds).body(text("busy".into())),
        Reply::QuietStream => {
            head.body(BodyExt::boxed(StreamBody::new(stream::pending::<Result<Frame<Bytes>, Infallible>>())))
        }
        Reply::Hang => std::future::pending().await,
        Reply::NoConnection => return Err(std::io::ErrorKind::ConnectionRefused.into()),
    };
    Ok(response.unwrap())
}
