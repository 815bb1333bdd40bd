//! `spec.verify`, by which a Plugin says who may sign its module. The doc comments here become the CRD's descriptions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::k8s::target::is_dns_name;
use crate::message::quote;

/// Whose signature a module needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Verify {
    /// A Secret in the host's namespace, whose values are cosign public keys. One of them must have signed the image.
    #[schemars(length(max = 253), pattern(r"^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$"))]
    pub keys_secret: String,
}

impl Verify {
    pub(super) fn validate(&self) -> Result<(), String> {
        if is_dns_name(&self.keys_secret) {
            return Ok(());
        }
        Err(format!("spec.verify.keysSecret: {} must be a name of a-z, 0-9, - and .", quote(&self.keys_secret)))
    }
}
