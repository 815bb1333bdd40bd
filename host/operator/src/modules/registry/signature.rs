//! Decides whether what cosign has stored is a signature of an image by one of some keys. It does no I/O.

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer};
use serde_json::Value;
use tenon_core::json::{self, text};
use webpki::{RawPublicKeyEntity, ring};

/// Tells a signature from an attestation, which has the same envelope and may be about the same image.
pub const SIGNATURE_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";
const STATEMENT: &str = "application/vnd.in-toto+json";
const SIMPLE_SIGNATURE: &str = "cosign container image signature";
const MAX_KEYS: usize = 16;
/// How many of an envelope's signatures are tried.
const SIGNATURES_TRIED: usize = 8;

/// The public keys that may sign a module.
pub struct Keys(Vec<SubjectPublicKeyInfoDer<'static>>);

impl Keys {
    /// Finds the keys in a Secret's `data`. Other values are passed over, since cosign's own Secrets also hold the
    /// private key. The error completes the sentence "the Secret ...".
    pub fn in_secret(data: &Value) -> Result<Self, String> {
        let mut keys = Vec::new();
        for (_, encoded) in json::fields(data) {
            let pem = tenon_core::manifest::decode(&decoded(encoded)).unwrap_or_default();
            keys.extend(SubjectPublicKeyInfoDer::pem_slice_iter(pem.as_bytes()).map_while(Result::ok));
        }
        match keys.len() {
            0 => Err("holds no public key: make it with --from-file=cosign.pub".into()),
            1..=MAX_KEYS => Ok(Self(keys)),
            _ => Err(format!("holds more than {MAX_KEYS} public keys: remove some")),
        }
    }

    fn have_signed(&self, message: &[u8], signature: &[u8]) -> bool {
        let algorithms: [&dyn SignatureVerificationAlgorithm; 5] = [
            ring::ECDSA_P256_SHA256,
            ring::ECDSA_P384_SHA256,
            ring::ECDSA_P384_SHA384,
            ring::ED25519,
            ring::RSA_PKCS1_2048_8192_SHA256,
        ];
        let mut keys = self.0.iter().filter_map(|key| RawPublicKeyEntity::try_from(key).ok());
        keys.any(|key| algorithms.iter().any(|it| key.verify_signature(*it, message, signature).is_ok()))
    }

    /// For cosign 2, which signs a payload that names the image's digest. `signature` is in base64.
    pub(super) fn accept_payload(&self, digest: &str, payload: &[u8], signature: &Value) -> bool {
        let claim = &parsed(payload)["critical"];
        claim["type"] == SIMPLE_SIGNATURE
            && claim["image"]["docker-manifest-digest"] == digest
            && self.have_signed(payload, &decoded(signature))
    }

    /// For cosign 3, which stores a Sigstore bundle with a DSSE envelope around an in-toto statement.
    pub(super) fn accept_bundle(&self, digest: &str, bundle: &[u8]) -> bool {
        let envelope = &parsed(bundle)["dsseEnvelope"];
        let payload = decoded(&envelope["payload"]);
        let statement = parsed(&payload);
        let signed =
            [format!("DSSEv1 {} {STATEMENT} {} ", STATEMENT.len(), payload.len()).as_bytes(), &payload].concat();
        let is_image = |subject: &Value| format!("sha256:{}", text(&subject["digest"]["sha256"])) == digest;
        let mut signatures = json::items(&envelope["signatures"]).iter().take(SIGNATURES_TRIED);
        statement["predicateType"] == SIGNATURE_PREDICATE
            && json::items(&statement["subject"]).iter().any(is_image)
            && signatures.any(|signature| self.have_signed(&signed, &decoded(&signature["sig"])))
    }
}

fn decoded(encoded: &Value) -> Vec<u8> {
    BASE64_STANDARD.decode(text(encoded)).unwrap_or_default()
}

fn parsed(bytes: &[u8]) -> Value {
    serde_json::from_slice(bytes).unwrap_or_default()
}
