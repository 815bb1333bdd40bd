//! Looks for an image's signature in the places where cosign 2 and 3 put one.

use serde_json::Value;
use tenon_core::json::{self, text};

use super::download::Downloader;
use super::error::RegistryError;
use super::signature::{Keys, SIGNATURE_PREDICATE};

const MANIFESTS: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
                         application/vnd.docker.distribution.manifest.v2+json";
/// How many signatures of each format are tried, from the end of their list.
const TRIED: usize = 32;
/// Anything larger is no signature, and is passed over.
const MAX_BYTES: usize = 1 << 20;

/// Whether one of the keys has signed the manifest with this digest. An error means that nobody knows.
pub async fn is_signed(downloader: &mut Downloader<'_>, digest: &str, keys: &Keys) -> Result<bool, RegistryError> {
    let tag = digest.replace(':', "-");
    let signatures = document(downloader, &format!("manifests/{tag}.sig")).await?;
    for layer in json::items(&signatures["layers"]).iter().rev().take(TRIED) {
        let signature = &layer["annotations"]["dev.cosignproject.cosign/signature"];
        if keys.accept_payload(digest, &fetch(downloader, "blobs", layer).await?, signature) {
            return Ok(true);
        }
    }
    // A registry with no API for referrers has their index under a tag.
    for path in [format!("referrers/{digest}"), format!("manifests/{tag}")] {
        let index = document(downloader, &path).await?;
        for referrer in json::items(&index["manifests"]).iter().rev().filter(|it| may_be_signature(it)).take(TRIED) {
            let manifest: Value =
                serde_json::from_slice(&fetch(downloader, "manifests", referrer).await?).unwrap_or_default();
            let layer = &manifest["layers"][0];
            if text(&layer["mediaType"]).starts_with("application/vnd.dev.sigstore.bundle")
                && keys.accept_bundle(digest, &fetch(downloader, "blobs", layer).await?)
            {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// The annotation is not signed, so it only saves a download.
fn may_be_signature(referrer: &Value) -> bool {
    referrer["annotations"].get("dev.sigstore.bundle.predicateType").is_none_or(|it| it == SIGNATURE_PREDICATE)
}

/// Gives null for what is missing. A registry stores no manifest that is not JSON, so such an answer is its own fault.
async fn document(downloader: &mut Downloader<'_>, path: &str) -> Result<Value, RegistryError> {
    let bytes = downloader.get_if_there(path, MANIFESTS, MAX_BYTES).await?;
    let malformed =
        |_| RegistryError::Unavailable(format!("the registry's answer for {path} is not JSON: see its log"));
    if bytes.is_empty() { Ok(Value::Null) } else { serde_json::from_slice(&bytes).map_err(malformed) }
}

/// Gives what an OCI descriptor names. Its digest needs no check, since only signed bytes are trusted.
async fn fetch(
    downloader: &mut Downloader<'_>,
    collection: &str,
    descriptor: &Value,
) -> Result<Vec<u8>, RegistryError> {
    let digest = text(&descriptor["digest"]);
    if !digest.chars().all(|character| character.is_ascii_alphanumeric() || character == ':') {
        return Ok(Vec::new());
    }
    downloader.get_if_there(&format!("{collection}/{digest}"), MANIFESTS, MAX_BYTES).await
}
