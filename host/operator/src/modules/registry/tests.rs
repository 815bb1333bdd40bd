//! Token services, oversized answers and slow links, against a scripted registry on loopback.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::StreamExt;
use http::{Request, Response};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Bytes, Frame, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tenon_core::hash;
use tokio::net::TcpListener;
use tokio::time::Instant;

use super::Registry;

type Reply = Response<BoxBody<Bytes, Infallible>>;

const MODULE: &str = "a module";

/// Gives the address of a server that answers by `script` until the test ends.
async fn serve<F>(script: impl Fn(Request<Incoming>) -> F + Clone + Send + 'static) -> String
where
    F: Future<Output = Reply> + Send + 'static,
{
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let script = script.clone();
            let service = service_fn(move |request| futures::FutureExt::map(script(request), Ok::<_, Infallible>));
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        }
    });
    address
}

fn reply(status: u16, body: impl ToString) -> Reply {
    Response::builder().status(status).body(Full::from(body.to_string()).boxed()).unwrap()
}

fn with_header(mut reply: Reply, name: &'static str, value: &str) -> Reply {
    reply.headers_mut().insert(name, value.parse().unwrap());
    reply
}

fn header<'a>(request: &'a Request<Incoming>, name: &str) -> &'a str {
    request.headers().get(name).map_or("", |value| value.to_str().unwrap())
}

fn manifest() -> String {
    let layer =
        json!({"mediaType": "application/wasm", "size": MODULE.len(), "digest": hash::digest(MODULE.as_bytes())});
    json!({"layers": [layer]}).to_string()
}

/// Answers as a registry whose token service knows every user, and which shows the image only to the user `right`.
fn with_tokens(request: &Request<Incoming>) -> Reply {
    let (url, authorization) = (request.uri().to_string(), header(request, "authorization"));
    if url == "/token?scope=repository%3Ateam%2Fapp%3Apull&service=test" {
        let login = BASE64_STANDARD.decode(authorization.trim_start_matches("Basic ")).unwrap();
        return reply(200, json!({"access_token": format!("of-{}", String::from_utf8(login).unwrap())}));
    }
    if authorization != "Bearer of-right:p" {
        let challenge = format!(r#"Bearer realm="http://{}/token",service="test""#, header(request, "host"));
        return with_header(reply(401, "who are you?"), "www-authenticate", &challenge);
    }
    if url.contains("/manifests/") { reply(200, manifest()) } else { reply(200, MODULE) }
}

/// `users` gives the user for each path of the registry.
fn open(address: &str, version: &str, users: &[(&str, &str)]) -> Registry {
    let login = |(path, user): &(&str, &str)| (format!("{address}{path}"), json!({"username": user, "password": "p"}));
    let config = json!({"auths": users.iter().map(login).collect::<Value>()});
    Registry::open(&format!("{address}/team/app{version}"), &config, &[address.into()]).unwrap()
}

#[tokio::test]
async fn a_pull_tries_each_login_that_covers_the_image_and_verifies_the_manifest() {
    let address = serve(async |request| with_tokens(&request)).await;
    let by_digest = format!("@{}", hash::digest(manifest().as_bytes()));
    let users = [("", "right"), ("/team", "expired")];
    assert_eq!(open(&address, &by_digest, &users).pull().await.unwrap(), MODULE.as_bytes());
    for (version, users, words) in [
        (
            ":1".into(),
            [("/other", "right"), ("/team", "expired")],
            "401: who are you?. Check the name and the credentials",
        ),
        (format!("@{}", hash::digest(b"another")), users, "does not have the image's digest"),
    ] {
        let error = open(&address, &version, &users).pull().await.unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[tokio::test]
async fn the_server_that_a_registry_redirects_to_gets_no_credentials() {
    for (status, is_pulled) in [(200, true), (401, false)] {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let notes = seen.clone();
        let storage = serve(move |request| {
            notes.lock().push(header(&request, "authorization").to_owned());
            let challenge = format!(r#"Bearer realm="http://{}/token""#, header(&request, "host"));
            std::future::ready(match request.uri().path() {
                "/blob" => with_header(reply(302, ""), "location", "/moved"),
                _ => with_header(reply(status, MODULE), "www-authenticate", &challenge),
            })
        });
        let location = format!("http://{}/blob", storage.await);
        let address = serve(move |request| {
            std::future::ready(match request.uri().path().contains("/blobs/") {
                true => with_header(reply(307, ""), "location", &location),
                false => with_tokens(&request),
            })
        });
        assert_eq!(open(&address.await, ":1", &[("", "right")]).pull().await.is_ok(), is_pulled);
        assert_eq!(*seen.lock(), ["", ""]);
    }
}

#[tokio::test]
async fn no_answer_of_256_mib_is_read_to_its_end() {
    for (path, status, words) in [
        ("/manifests/", 200, "its manifest is larger than 4 MiB"),
        ("/manifests/", 500, "answered 500: Internal Server Error"),
        ("/token", 200, "no token of up to 1 MiB"),
        ("/token", 403, "answered 403"),
        ("/blobs/", 200, "does not have the layer's digest"),
        ("/blobs/", 404, "answered 404"),
    ] {
        let mebibytes = Arc::new(AtomicUsize::new(0));
        let counter = mebibytes.clone();
        let address = serve(move |request| {
            let counter = counter.clone();
            let parts = futures::stream::iter(0..256).map(move |_| {
                counter.fetch_add(1, Ordering::SeqCst);
                Ok(Frame::data(Bytes::from(vec![b' '; 1 << 20])))
            });
            std::future::ready(match request.uri().path().contains(path) {
                true => reply(status, "").map(|_| BodyExt::boxed(StreamBody::new(parts))),
                false => with_tokens(&request),
            })
        });
        let error = open(&address.await, ":1", &[("", "right")]).pull().await.unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
        assert!(mebibytes.load(Ordering::SeqCst) < 64, "{path} sent {mebibytes:?} MiB");
    }
}

/// Moves the clock on. It is not left paused, since it would then jump ahead whenever a socket is waited for.
async fn skip(time: Duration) {
    tokio::time::pause();
    tokio::time::advance(time).await;
    tokio::time::resume();
}

fn upload_reply(request: &Request<Incoming>) -> Reply {
    with_header(reply(if request.method() == "POST" { 202 } else { 201 }, ""), "location", "/upload")
}

#[tokio::test]
async fn a_push_of_18_mb_at_2_mbit_a_second_succeeds_and_reports_its_progress() {
    const SIZE: usize = 18_000_000;
    let address = serve(async |mut request| {
        while let Some(frame) = request.body_mut().frame().await {
            skip(Duration::from_micros(4) * frame.unwrap().into_data().unwrap().len() as u32).await;
        }
        upload_reply(&request)
    });
    let (registry, started, reports) = (open(&address.await, ":1", &[]), Instant::now(), Mutex::new(Vec::new()));
    registry.push(vec![0; SIZE], Default::default(), |sent| reports.lock().push(sent)).await.unwrap();
    assert!(started.elapsed() >= Duration::from_secs(72));
    let reports = reports.into_inner();
    assert!(reports.len() > 3 && reports.is_sorted() && reports.ends_with(&[SIZE]), "{reports:?}");
}

#[tokio::test]
async fn a_push_that_stands_still_fails_and_does_not_blame_the_credentials() {
    let address = serve(async |request| {
        while request.method() == "PUT" {
            skip(Duration::from_secs(1)).await;
        }
        upload_reply(&request)
    });
    let pushed = open(&address.await, ":1", &[]).push(vec![0; 40 << 20], Default::default(), drop).await;
    let error = pushed.unwrap_err().to_string();
    assert!(error.contains("stood still for 60s") && !error.contains("credentials"), "{error}");
}
