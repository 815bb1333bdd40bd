//! The kinds that no plugin may write. The CRD, the role, the Plugin's validation and the grants all ask here.

/// Writing in these groups could widen a plugin's own rights, so no grant allows it.
const GROUPS: [&str; 6] = [
    "tenon.dev",
    "apiextensions.k8s.io",
    "rbac.authorization.k8s.io",
    "admissionregistration.k8s.io",
    "apiregistration.k8s.io",
    "certificates.k8s.io",
];

/// The protected kinds in words, for messages.
pub(crate) const IN_WORDS: &str = "Plugin, CRD, RBAC, admission, APIService or certificate objects";

/// Whether objects of this API group can only ever be read, whatever a Plugin grants.
pub fn is_protected(group: &str) -> bool {
    GROUPS.contains(&group)
}

/// [`is_protected`] as a CEL condition for the CRD. `group` is the expression that gives the kind's group.
pub(crate) fn in_cel(group: &str) -> String {
    format!("{group} in [{}]", GROUPS.map(|group| format!("'{group}'")).join(", "))
}
