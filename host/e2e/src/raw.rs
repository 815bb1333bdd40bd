//! Plain requests as the administrator, which pass through none of the host's own client code.

use http_body_util::BodyExt;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::Value;

use crate::{World, block_on};

/// A client that sends requests exactly as a test states them.
pub struct RawClient(kube::Client);

/// The API server's answer to a request that it did not carry out.
#[derive(Debug)]
pub struct Refusal {
    /// The HTTP status code.
    pub code: u16,
    /// The message of the returned Status.
    pub message: String,
}

impl World {
    /// Connects to this world's cluster as the administrator.
    pub fn raw_client(&self) -> RawClient {
        block_on(async {
            let file = Kubeconfig::read_from(&self.plane.kubeconfig).expect("the administrator's kubeconfig");
            let config = kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await;
            RawClient(kube::Client::try_from(config.expect("a config")).expect("a client"))
        })
    }
}

impl RawClient {
    /// Sends one request. `media` is the content type without `application/`. A null body is not sent.
    pub async fn send(&self, method: &str, url: &str, media: &str, body: &Value) -> Result<Value, Refusal> {
        let bytes = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        let request = http::Request::builder()
            .method(method)
            .uri(url)
            .header(http::header::CONTENT_TYPE, format!("application/{media}"))
            .body(bytes.into())
            .expect("a request");
        let response = self.0.send(request).await.expect("the API server answers");
        let status = response.status();
        let bytes = response.into_body().collect().await.expect("the whole answer").to_bytes();
        let answer: Value = serde_json::from_slice(&bytes).expect("an answer in JSON");
        if status.is_success() {
            return Ok(answer);
        }
        Err(Refusal { code: status.as_u16(), message: answer["message"].as_str().unwrap_or_default().into() })
    }
}
