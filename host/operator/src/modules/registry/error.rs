//! What can go wrong with a registry, each with the advice that fits its cause.

use std::time::Duration;

use tenon_core::message::clip;

/// Why an image cannot be pulled or pushed.
#[derive(Debug, thiserror::Error)]
pub enum RegistryError {
    /// The registry failed or refused, and may do better later.
    #[error("{0}")]
    Unavailable(String),
    /// The reference or the image itself is unusable.
    #[error("{0}")]
    Invalid(String),
    /// The registry answered every question, and has no valid signature of the image with this digest.
    #[error("none of the keys has signed {0}")]
    Unsigned(String),
}

impl RegistryError {
    /// The registry answered with this HTTP status and body.
    pub(super) fn answered(status: u16, body: &str) -> Self {
        let advice = match status {
            401 | 403 | 404 => "Check the name and the credentials",
            _ => "Try again later, or see the registry's log",
        };
        Self::Unavailable(format!("the registry answered {status}: {}. {advice}", clip(body.trim(), 400)))
    }

    /// The registry took longer than this.
    pub(super) fn too_slow(limit: Duration) -> Self {
        Self::Unavailable(format!("the registry did not answer within {limit:?}. Check the connection to it"))
    }

    /// No whole answer came.
    pub(super) fn unanswered(error: reqwest::Error) -> Self {
        // The URL of an upload or a redirect is signed, and so is a credential.
        let error = error.without_url();
        let causes = || crate::causes::of(&error);
        let advice = match causes().find_map(|cause| cause.downcast_ref::<rustls::Error>()) {
            Some(rustls::Error::InvalidCertificate(_)) => {
                "If the registry has a private CA, put its certificate in a folder that SSL_CERT_DIR names"
            }
            _ if error.is_connect() => {
                "Check the registry's address and any HTTPS_PROXY. A registry with no TLS must be named by --plain-http"
            }
            _ => "Check the connection to the registry, and try again",
        };
        let root = causes().last().unwrap_or(&error);
        Self::Unavailable(format!("no answer from the registry: {}. {advice}", clip(&root.to_string(), 400)))
    }
}
