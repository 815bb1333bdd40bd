//! Serves `/healthz`, `/readyz` and `/metrics`.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use http::header::CONTENT_TYPE;
use http::{HeaderValue, Request, Response, StatusCode};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::task::{JoinError, JoinSet};

use super::metrics::Metrics;
use super::probes::Probes;

const MAX_CONNECTIONS: usize = 64;
const CONNECTION_TIME: Duration = Duration::from_secs(5);
const TEXT: &str = "text/plain; charset=utf-8";

/// `[::]` stands for every address of both families, and so for `0.0.0.0` where the kernel has no IPv6.
pub async fn bind(address: SocketAddr) -> std::io::Result<TcpListener> {
    let mut choices = vec![address];
    if address.ip() == Ipv6Addr::UNSPECIFIED {
        choices.push((Ipv4Addr::UNSPECIFIED, address.port()).into());
    }
    TcpListener::bind(choices.as_slice()).await
}

/// Answers until it is dropped.
pub async fn serve(listener: TcpListener, probes: Arc<Probes>, metrics: Arc<Metrics>) {
    let mut connections = JoinSet::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        while connections.try_join_next().is_some() {}
        if connections.len() < MAX_CONNECTIONS {
            let (probes, metrics) = (probes.clone(), metrics.clone());
            let service = service_fn(move |request: Request<_>| {
                answer(request.uri().path().to_owned(), probes.clone(), metrics.clone())
            });
            let connection = http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
            connections.spawn(tokio::time::timeout(CONNECTION_TIME, connection));
        }
    }
}

async fn answer(path: String, probes: Arc<Probes>, metrics: Arc<Metrics>) -> Result<Response<String>, JoinError> {
    let ready_unless = |problems: String| match problems.is_empty() {
        true => (StatusCode::OK, TEXT, "ok\n".into()),
        false => (StatusCode::SERVICE_UNAVAILABLE, TEXT, problems),
    };
    let (status, content_type, body) = match path.as_str() {
        "/healthz" => (StatusCode::OK, TEXT, "ok\n".into()),
        "/readyz" => ready_unless(probes.problems()),
        "/readyz/host" => ready_unless(probes.own_problems()),
        "/metrics" => {
            // Rendering takes time in proportion to the caches, and waits for their locks.
            let text = tokio::task::spawn_blocking(move || metrics.render()).await?;
            (StatusCode::OK, "text/plain; version=0.0.4; charset=utf-8", text)
        }
        _ => (StatusCode::NOT_FOUND, TEXT, "try /healthz, /readyz or /metrics\n".into()),
    };
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    Ok(response)
}
