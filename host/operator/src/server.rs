//! `/healthz`, `/readyz` and `/metrics`.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use http::header::CONTENT_TYPE;
use http::{HeaderValue, Request, Response, StatusCode};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::api::{self, Collection};
use crate::host::Host;
use crate::watch::Health;

const MAX_CONNECTIONS: usize = 64;
const CONNECTION_TIME: Duration = Duration::from_secs(5);

pub async fn serve(listener: TcpListener, host: Arc<Host>) {
    let mut connections = JoinSet::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        while connections.try_join_next().is_some() {}
        if connections.len() < MAX_CONNECTIONS {
            let host = host.clone();
            let service = service_fn(move |request: Request<_>| {
                let (path, host) = (request.uri().path().to_owned(), host.clone());
                async move {
                    match path.as_str() {
                        // They take time in proportion to the caches, and wait for their locks.
                        "/metrics" => tokio::task::spawn_blocking(move || answer(&path, &host)).await,
                        _ => Ok(answer(&path, &host)),
                    }
                }
            });
            let connection = http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
            connections.spawn(tokio::time::timeout(CONNECTION_TIME, connection));
        }
    }
}

fn answer(path: &str, host: &Host) -> Response<String> {
    const TEXT: &str = "text/plain; charset=utf-8";
    let ready_unless = |problems: String| match problems.is_empty() {
        true => (StatusCode::OK, TEXT, "ok\n".into()),
        false => (StatusCode::SERVICE_UNAVAILABLE, TEXT, problems),
    };
    let (status, content_type, body) = match path {
        "/healthz" => (StatusCode::OK, TEXT, "ok\n".into()),
        "/readyz" => ready_unless(unhealthy_watches(host, |_| true)),
        // For a rolling update, which one plugin's trouble must not hold up, but which should wait for the compiler.
        "/readyz/host" if host.is_warming.load(Ordering::Relaxed) => ready_unless("compiling\n".into()),
        "/readyz/host" => ready_unless(unhealthy_watches(host, is_the_hosts_own)),
        "/metrics" => (
            StatusCode::OK,
            "text/plain; version=0.0.4; charset=utf-8",
            host.metrics.render(&host.watches, host.leases.fence.is_open()),
        ),
        _ => (StatusCode::NOT_FOUND, TEXT, "try /healthz, /readyz or /metrics\n".into()),
    };
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

/// What plugins read is watched whole, and in every namespace.
fn is_the_hosts_own(collection: &Collection) -> bool {
    collection.metadata_only || !collection.namespace.is_empty() || collection.resource == api::plugins()
}

fn unhealthy_watches(host: &Host, counts: fn(&Collection) -> bool) -> String {
    let watches = host.watches.all();
    let problems = watches.iter().filter(|watch| counts(watch.collection())).filter_map(|watch| match watch.health() {
        Health::Live => None,
        Health::Syncing => Some(format!("{}: syncing\n", watch.resource().plural)),
        Health::Interrupted(error) | Health::Failed(error) => Some(format!("{}: {error}\n", watch.resource().plural)),
    });
    problems.collect()
}
