//! Components in OCI registries, in the CNCF Wasm layout.

mod cosign;
mod download;
mod error;
mod logins;
mod signature;
#[cfg(test)]
mod tests;
mod upload;

use std::time::Duration;

use oci_client::Reference;
use ring::digest::{SHA256, SHA384, SHA512};
use serde_json::{Value, json};
use tenon_core::hash;
use tenon_core::json::{self, text};
use tenon_core::units::show_bytes;
use tenon_sandbox::limits::MODULE_BYTES;

use self::download::Downloader;
pub use self::error::RegistryError;
pub use self::logins::Login;
pub use self::signature::Keys;
use self::upload::Uploader;

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const CONFIG: &str = "application/vnd.wasm.config.v0+json";
const LAYER: &str = "application/wasm";
/// Asked for too, so that an ordinary image is refused for what it is rather than as missing.
const OTHER_MANIFESTS: [&str; 2] =
    ["application/vnd.oci.image.index.v1+json", "application/vnd.docker.distribution.manifest.v2+json"];
/// The OCI distribution specification asks every client to accept this much.
const MANIFEST_BYTES: usize = 4 << 20;
const MANIFEST_TIMEOUT: Duration = Duration::from_secs(20);
const SIGNATURE_TIMEOUT: Duration = Duration::from_secs(60);
const LAYER_TIMEOUT: Duration = Duration::from_secs(300);

/// A client for one image.
pub struct Registry {
    image: Reference,
    is_plain_http: bool,
    /// The logins that cover the image, the most specific first.
    logins: Vec<Login>,
    /// A push gets one try, with this login.
    push_login: Option<Login>,
}

async fn within<T>(limit: Duration, work: impl Future<Output = Result<T, RegistryError>>) -> Result<T, RegistryError> {
    tokio::time::timeout(limit, work).await.map_err(|_| RegistryError::too_slow(limit))?
}

impl Registry {
    /// `docker_config` is a Docker `config.json`, or null. `plain_http` lists the registries that have no TLS.
    pub fn open(image: &str, docker_config: &Value, plain_http: &[String]) -> Result<Self, RegistryError> {
        let malformed = |error| {
            RegistryError::Invalid(format!("{error}: write it as REGISTRY/NAME:TAG or REGISTRY/NAME@sha256:DIGEST"))
        };
        let image: Reference = image.parse().map_err(malformed)?;
        #[expect(deprecated, reason = "kube uses ring, and one cryptography library is enough")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let logins = logins::for_image(docker_config, &image);
        let push_login = logins.first().cloned().or_else(|| logins::for_registry(docker_config, &image));
        let is_plain_http = plain_http.iter().any(|address| address == image.resolve_registry());
        Ok(Self { image, is_plain_http, logins, push_login })
    }

    /// The registry's host and port, as the image names them.
    pub fn address(&self) -> &str {
        self.image.registry()
    }

    /// Uses this login before any from the `config.json`.
    pub fn log_in_as(&mut self, login: Login) {
        self.logins.insert(0, login.clone());
        self.push_login = Some(login);
    }

    /// Gives the component, once it is seen to match its digest.
    pub async fn pull(&self) -> Result<Vec<u8>, RegistryError> {
        self.resolve_and_pull(None).await.map(|(_, component)| component)
    }

    /// Gives the image's reference by digest, and its component. With `keys`, one of them must have signed it.
    pub async fn resolve_and_pull(&self, keys: Option<&Keys>) -> Result<(String, Vec<u8>), RegistryError> {
        let mut downloader = Downloader::new(&self.image, self.is_plain_http, &self.logins)?;
        // The manifest is read once, so a tag that moves after the check cannot bring in another layer.
        let manifest = within(MANIFEST_TIMEOUT, self.pull_manifest(&mut downloader)).await?;
        let digest = hash::digest(&manifest);
        if let Some(keys) = keys
            && !within(SIGNATURE_TIMEOUT, cosign::is_signed(&mut downloader, &digest, keys)).await?
        {
            return Err(RegistryError::Unsigned(digest));
        }
        let component =
            Self::pull_layer(&mut downloader, &serde_json::from_slice(&manifest).unwrap_or_default()).await?;
        Ok((self.image.clone_with_digest(digest).whole(), component))
    }

    async fn pull_layer(downloader: &mut Downloader<'_>, manifest: &Value) -> Result<Vec<u8>, RegistryError> {
        let layer = match json::items(&manifest["layers"]) {
            [layer] if layer["mediaType"] == LAYER => layer,
            _ => {
                return Err(RegistryError::Invalid(format!(
                    "it does not have exactly one {LAYER} layer: publish it with tenon push --image"
                )));
            }
        };
        let size =
            layer["size"].as_u64().and_then(|size| usize::try_from(size).ok()).filter(|size| *size <= MODULE_BYTES);
        let size = size.ok_or_else(|| {
            RegistryError::Invalid(format!(
                "its layer is larger than {}: make the module smaller",
                show_bytes(MODULE_BYTES)
            ))
        })?;
        let digest = text(&layer["digest"]);
        if !digest
            .strip_prefix("sha256:")
            .is_some_and(|digits| digits.len() == 64 && digits.bytes().all(|digit| digit.is_ascii_hexdigit()))
        {
            return Err(RegistryError::Invalid("its layer has no SHA-256 digest: publish it again".into()));
        }
        let bytes = within(LAYER_TIMEOUT, downloader.get(&format!("blobs/{digest}"), "*/*", size)).await?;
        bytes.filter(|bytes| has_digest(bytes, digest)).ok_or_else(|| {
            RegistryError::Unavailable(
                "what the registry sent does not have the layer's digest: publish it again".into(),
            )
        })
    }

    async fn pull_manifest(&self, downloader: &mut Downloader<'_>) -> Result<Vec<u8>, RegistryError> {
        let path = format!("manifests/{}", self.image.digest().or(self.image.tag()).unwrap_or("latest"));
        let accepted = [MANIFEST, OTHER_MANIFESTS[0], OTHER_MANIFESTS[1]].join(", ");
        let bytes = downloader.get(&path, &accepted, MANIFEST_BYTES).await?.ok_or_else(|| {
            RegistryError::Invalid(format!(
                "its manifest is larger than {}: publish it with tenon push --image",
                show_bytes(MANIFEST_BYTES)
            ))
        })?;
        if self.image.digest().is_some_and(|digest| !has_digest(&bytes, digest)) {
            return Err(RegistryError::Unavailable(
                "the manifest that the registry sent does not have the image's digest: publish it again".into(),
            ));
        }
        Ok(bytes)
    }

    /// Gives the reference by digest. `interfaces` are the component's imports and exports, and `progress` hears how
    /// many of its bytes have been sent.
    pub async fn push(
        &self,
        component: Vec<u8>,
        interfaces: (Vec<String>, Vec<String>),
        progress: impl Fn(usize),
    ) -> Result<String, RegistryError> {
        let (imports, exports) = interfaces;
        let described = |media_type, bytes: &[u8]| json!({"mediaType": media_type, "digest": hash::digest(bytes), "size": bytes.len()});
        let mut layer = described(LAYER, &component);
        layer["annotations"] = json!({"org.opencontainers.image.title": "plugin.wasm"});
        let world = json!({"imports": imports, "exports": exports, "target": "tenon:operator/plugin@1.1.0"});
        let config =
            json!({"architecture": "wasm", "os": "wasip2", "layerDigests": [layer["digest"]], "component": world})
                .to_string()
                .into_bytes();
        let manifest =
            json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": described(CONFIG, &config), "layers": [layer]})
                .to_string();
        let digest = hash::digest(manifest.as_bytes());

        let uploader = Uploader::log_in(&self.image, self.is_plain_http, self.push_login.clone()).await?;
        uploader.put_blob(component.into(), progress).await?;
        uploader.put_blob(config.into(), drop).await?;
        uploader.put_manifest(manifest, MANIFEST).await?;
        Ok(self.image.clone_with_digest(digest).whole())
    }
}

fn has_digest(bytes: &[u8], digest: &str) -> bool {
    let (algorithm, expected) = match digest.split_once(':') {
        Some(("sha256", digits)) => (&SHA256, digits),
        Some(("sha384", digits)) => (&SHA384, digits),
        Some(("sha512", digits)) => (&SHA512, digits),
        _ => return false,
    };
    hash::hex(ring::digest::digest(algorithm, bytes).as_ref()) == expected
}
