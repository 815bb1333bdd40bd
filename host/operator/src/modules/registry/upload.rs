//! Writes to one repository. An upload may take any time, as long as it makes progress.

use std::time::Duration;

use futures::StreamExt;
use http::HeaderValue;
use hyper::body::Bytes;
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::errors::OciDistributionError;
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, RegistryOperation};
use tenon_core::hash;
use tenon_core::message::clip;
use tenon_core::units::show_bytes;
use tokio::sync::watch;

use super::download::{CONNECT_TIMEOUT, STALL_TIMEOUT};
use super::error::RegistryError;
use super::logins::Login;

const PART_BYTES: usize = 64 << 10;
/// Megabytes can still be in buffers on the way when the last part is handed over, and then the registry stores them.
const CONFIRM_TIMEOUT: Duration = Duration::from_secs(300);

/// A client that has logged in to one repository.
pub struct Uploader<'a> {
    client: Client,
    image: &'a Reference,
}

impl<'a> Uploader<'a> {
    /// With no login it is anonymous.
    pub async fn log_in(
        image: &'a Reference,
        is_plain_http: bool,
        login: Option<Login>,
    ) -> Result<Self, RegistryError> {
        // There is no `read_timeout`, because its time runs while a request's body is still being sent.
        let config = ClientConfig {
            protocol: if is_plain_http { ClientProtocol::Http } else { ClientProtocol::Https },
            use_monolithic_push: true,
            connect_timeout: Some(CONNECT_TIMEOUT),
            ..ClientConfig::default()
        };
        let client = Client::try_from(config).map_err(explain)?;
        let auth = login.map_or(RegistryAuth::Anonymous, |login| RegistryAuth::Basic(login.user, login.password));
        promptly(client.auth(image, &auth, RegistryOperation::Push)).await?;
        Ok(Self { client, image })
    }

    /// `progress` hears how many bytes have been sent so far.
    pub async fn put_blob(&self, blob: Bytes, progress: impl Fn(usize)) -> Result<(), RegistryError> {
        let (digest, size) = (hash::digest(&blob), blob.len());
        let (counter, mut counted) = watch::channel(0);
        let parts = futures::stream::iter((0..size).step_by(PART_BYTES)).map(move |start| {
            let end = size.min(start + PART_BYTES);
            counter.send_replace(end);
            Ok(blob.slice(start..end))
        });
        let mut pushing = std::pin::pin!(self.client.push_blob_stream(self.image, parts, &digest, Some(size as u64)));
        loop {
            let sent = *counted.borrow_and_update();
            progress(sent);
            let patience = if sent < size { STALL_TIMEOUT } else { CONFIRM_TIMEOUT };
            tokio::select! {
                biased;
                Ok(()) = counted.changed() => {}
                pushed = &mut pushing => return pushed.map(drop).map_err(explain),
                () = tokio::time::sleep(patience) => {
                    return Err(RegistryError::Unavailable(format!(
                        "the upload stood still for {patience:?}, at {} of {}. Check the connection to the registry, and try again",
                        show_bytes(sent),
                        show_bytes(size)
                    )));
                }
            }
        }
    }

    /// Stores the manifest under the image's tag.
    pub async fn put_manifest(&self, manifest: String, media_type: &'static str) -> Result<(), RegistryError> {
        promptly(self.client.push_manifest_raw(self.image, manifest, HeaderValue::from_static(media_type))).await
    }
}

async fn promptly<T>(request: impl Future<Output = Result<T, OciDistributionError>>) -> Result<(), RegistryError> {
    let answer = tokio::time::timeout(STALL_TIMEOUT, request).await;
    answer.map_err(|_| RegistryError::too_slow(STALL_TIMEOUT))?.map(drop).map_err(explain)
}

fn explain(error: OciDistributionError) -> RegistryError {
    match error {
        OciDistributionError::RequestError(error) => RegistryError::unanswered(error),
        OciDistributionError::ServerError { code, message, .. } => RegistryError::answered(code, &message),
        OciDistributionError::AuthenticationFailure(message) => RegistryError::Unavailable(format!(
            "the registry's token service refused: {}. Check the name and the credentials",
            clip(message.trim(), 400)
        )),
        other => RegistryError::Unavailable(format!("{}. See the registry's log", clip(&other.to_string(), 400))),
    }
}
