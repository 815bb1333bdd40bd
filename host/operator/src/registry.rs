//! Components in OCI registries, in the CNCF Wasm layout.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::StreamExt;
use http::HeaderValue;
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, RegistryOperation};
use serde_json::{Value, json};
use tenon_core::fault::clip;
use tenon_core::hash;
use tenon_core::json::{self, text};
use tenon_core::units::show_bytes;
use tenon_sandbox::limits::MODULE_BYTES;

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const CONFIG: &str = "application/vnd.wasm.config.v0+json";
const LAYER: &str = "application/wasm";
/// Asked for too, so that an ordinary image is refused for what it is rather than as missing.
const OTHER_MANIFESTS: [&str; 2] =
    ["application/vnd.oci.image.index.v1+json", "application/vnd.docker.distribution.manifest.v2+json"];
const MANIFEST_TIMEOUT: Duration = Duration::from_secs(20);
const LAYER_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Debug, thiserror::Error)]
pub enum RegistryError {
    /// It may pass by itself.
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    Invalid(String),
}

pub struct Registry {
    client: Client,
    image: Reference,
    auth: RegistryAuth,
}

fn unavailable(error: impl std::error::Error) -> RegistryError {
    let root = std::iter::successors(error.source(), |cause| cause.source())
        .last()
        .map(|root| format!(": {root}"))
        .unwrap_or_default();
    let advice = "Check the name and the credentials. A registry with no TLS must be named by --plain-http";
    RegistryError::Unavailable(format!("{}. {advice}", clip(&format!("{error}{root}"), 400)))
}

async fn within<T>(limit: Duration, work: impl Future<Output = Result<T, RegistryError>>) -> Result<T, RegistryError> {
    let too_slow = |_| Err(RegistryError::Unavailable(format!("the registry did not answer within {limit:?}")));
    tokio::time::timeout(limit, work).await.unwrap_or_else(too_slow)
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
        let config = ClientConfig {
            protocol: ClientProtocol::HttpsExcept(plain_http.into()),
            use_monolithic_push: true,
            connect_timeout: Some(Duration::from_secs(10)),
            read_timeout: Some(Duration::from_secs(60)),
            ..ClientConfig::default()
        };
        Ok(Self {
            client: config.try_into().map_err(unavailable)?,
            auth: credentials(docker_config, image.registry()),
            image,
        })
    }

    pub async fn pull(&self) -> Result<Vec<u8>, RegistryError> {
        let accepted = [MANIFEST, OTHER_MANIFESTS[0], OTHER_MANIFESTS[1]];
        // The client verifies the manifest against the digest in the reference.
        let pulling =
            async { self.client.pull_manifest_raw(&self.image, &self.auth, &accepted).await.map_err(unavailable) };
        let manifest: Value = serde_json::from_slice(&within(MANIFEST_TIMEOUT, pulling).await?.0).unwrap_or_default();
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
        within(LAYER_TIMEOUT, self.pull_layer(digest, size)).await
    }

    async fn pull_layer(&self, digest: &str, size: usize) -> Result<Vec<u8>, RegistryError> {
        let mut stream = self.client.pull_blob_stream(&self.image, digest).await.map_err(unavailable)?.stream;
        let mut bytes = Vec::new();
        while bytes.len() < size
            && let Some(part) = stream.next().await
        {
            bytes.extend_from_slice(&part.map_err(unavailable)?);
        }
        if hash::digest(&bytes) != digest {
            return Err(RegistryError::Unavailable(
                "what the registry sent does not have the layer's digest: publish it again".into(),
            ));
        }
        Ok(bytes)
    }

    /// Gives the reference by digest. `interfaces` are the component's imports and exports.
    pub async fn push(
        &self,
        component: Vec<u8>,
        interfaces: (Vec<String>, Vec<String>),
    ) -> Result<String, RegistryError> {
        let (imports, exports) = interfaces;
        let described = |media_type, bytes: &[u8]| json!({"mediaType": media_type, "digest": hash::digest(bytes), "size": bytes.len()});
        let mut layer = described(LAYER, &component);
        layer["annotations"] = json!({"org.opencontainers.image.title": "plugin.wasm"});
        let world = json!({"imports": imports, "exports": exports, "target": "tenon:operator/plugin@1.0.0"});
        let config =
            json!({"architecture": "wasm", "os": "wasip2", "layerDigests": [layer["digest"]], "component": world})
                .to_string()
                .into_bytes();
        let manifest =
            json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": described(CONFIG, &config), "layers": [layer]})
                .to_string();
        let digest = hash::digest(manifest.as_bytes());

        self.client.auth(&self.image, &self.auth, RegistryOperation::Push).await.map_err(unavailable)?;
        for blob in [component, config] {
            let digest = hash::digest(&blob);
            self.client.push_blob(&self.image, blob, &digest).await.map_err(unavailable)?;
        }
        self.client
            .push_manifest_raw(&self.image, manifest, HeaderValue::from_static(MANIFEST))
            .await
            .map_err(unavailable)?;
        Ok(self.image.clone_with_digest(digest).whole())
    }
}

fn credentials(docker_config: &Value, registry: &str) -> RegistryAuth {
    let is_for_registry = |address: &str| {
        let host = address.rsplit("://").next().and_then(|rest| rest.split('/').next()).unwrap_or_default();
        host == registry || (registry == "docker.io" && host == "index.docker.io")
    };
    let entry = json::fields(&docker_config["auths"])
        .find(|(address, _)| is_for_registry(address))
        .map_or(&Value::Null, |(_, entry)| entry);
    let joined = BASE64_STANDARD
        .decode(text(&entry["auth"]))
        .ok()
        .and_then(|bytes| String::from_utf8(bytes).ok())
        .unwrap_or_default();
    match joined.split_once(':').unwrap_or((text(&entry["username"]), text(&entry["password"]))) {
        ("", _) => RegistryAuth::Anonymous,
        (user, password) => RegistryAuth::Basic(user.into(), password.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_go_only_to_their_own_registry() {
        let config = json!({"auths": {"https://index.docker.io/v1/": {"auth": BASE64_STANDARD.encode("a:b:c")}, "r.test:5000": {"username": "d", "password": "e"}}});
        assert_eq!(credentials(&config, "docker.io"), RegistryAuth::Basic("a".into(), "b:c".into()));
        assert_eq!(credentials(&config, "r.test:5000"), RegistryAuth::Basic("d".into(), "e".into()));
        assert_eq!(credentials(&config, "r.test"), RegistryAuth::Anonymous);
    }
}
