//! Whether the Plugin object has the grants that release 0.1.0's lacks.
//!
//! A plugin cannot ask for its grants, and a denied read ends the call. So the Plugin's config has to say.

use serde::Deserialize;

use crate::warnings;

const ADVICE: &str = "add {apiGroup: \"\", kind: Secret, access: write, namespaces: [\"*\", \"!default\", \"!kube-*\"]} \
    and {apiGroup: \"\", kind: ServiceAccount, access: write, namespaces: [\"*\", \"!default\", \"!kube-*\"]} \
    to the Plugin's grants, and {apiVersion: formance.com/v1beta1, kind: AuthClient, status: true} to its reconciles. \
    Apply what `tenon rbac` prints for it, and then set its config to {hasCopyGrants: true}";

/// The Plugin's `spec.config`.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    /// Whether the plugin may write Secrets and ServiceAccounts of any name.
    pub has_copy_grants: bool,
}

/// Says what is left undone for want of the grants, and how to add them.
pub fn explain(undone: &str) -> String {
    format!("{undone}: {ADVICE}")
}

pub fn warn(undone: &str) {
    warnings::emit("MissingGrant", explain(undone));
}
