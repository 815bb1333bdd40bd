//! `spec.module`, by which a Plugin says which module it means. The doc comments here become the CRD's descriptions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::k8s::target::is_dns_name;
use crate::message::quote;

/// Why a Plugin may not have both of these sources.
pub(super) const TWO_SOURCES: &str = "module.configMap and image are two sources for one module: remove one of them";

/// Which module the spec is meant for, so that a module and its config can change in one commit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct ModuleSpec {
    /// The digest of the uncompressed module, as status.active.digest shows it. No other module becomes a candidate.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern("^sha256:[0-9a-f]{64}$"))]
    pub digest: Option<String>,
    /// The ConfigMap in the host's namespace that holds the module, in place of plugin-NAME.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), pattern(r"^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$"))]
    pub config_map: Option<String>,
}

impl ModuleSpec {
    /// Whether the Plugin takes whatever module its source holds.
    pub fn is_empty(&self) -> bool {
        self.digest.is_none() && self.config_map.is_none()
    }

    /// Whether the module with this digest may become a candidate.
    pub fn allows(&self, digest: &str) -> bool {
        self.digest.as_ref().is_none_or(|wanted| wanted == digest)
    }

    pub(super) fn validate(&self, has_image: bool) -> Result<(), String> {
        let is_hash =
            |hex: &str| hex.len() == 64 && hex.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
        if let Some(digest) = self.digest.as_ref().filter(|it| !it.strip_prefix("sha256:").is_some_and(is_hash)) {
            return Err(format!(
                "spec.module.digest: {} must be sha256: and the hash that sha256sum prints",
                quote(digest)
            ));
        }
        match &self.config_map {
            Some(_) if has_image => Err(format!("spec: {TWO_SOURCES}")),
            Some(name) if !is_dns_name(name) => {
                Err(format!("spec.module.configMap: {} must be a name of a-z, 0-9, - and .", quote(name)))
            }
            _ => Ok(()),
        }
    }
}
