//! The kinds that no plugin may write, and the three of them that `delegates` opens. The CRD, the role, the Plugin's
//! validation and the grants all ask here.

/// The API group of Roles and bindings.
pub const RBAC: &str = "rbac.authorization.k8s.io";

/// Writing in these groups could widen a plugin's own rights, so no grant alone allows it.
const GROUPS: [&str; 6] = [
    "tenon.dev",
    "apiextensions.k8s.io",
    RBAC,
    "admissionregistration.k8s.io",
    "apiregistration.k8s.io",
    "certificates.k8s.io",
];

/// The kinds of [`RBAC`] that a Plugin with `delegates` may write.
pub(crate) const DELEGABLE: [&str; 3] = ["Role", "RoleBinding", "ClusterRoleBinding"];

/// The protected kinds in words, for messages.
pub(crate) const IN_WORDS: &str = "Plugin, CRD, RBAC, admission, APIService or certificate objects";
/// The exception in words.
pub(crate) const DELEGABLE_NEEDS: &str =
    "a Role, RoleBinding or ClusterRoleBinding takes access: write with no adopt, and needs spec.delegates";

/// Whether objects of this API group can only be read, unless they are [delegable](is_delegable).
pub fn is_protected(group: &str) -> bool {
    GROUPS.contains(&group)
}

/// Whether a plugin may write this protected kind, as far as its `delegates` allow.
pub fn is_delegable(group: &str, kind: &str) -> bool {
    group == RBAC && DELEGABLE.contains(&kind)
}

/// [`is_protected`] as a CEL condition for the CRD. `group` is the expression that gives the kind's group.
pub(crate) fn in_cel(group: &str) -> String {
    is_one_of(group, &GROUPS)
}

/// The CEL condition that an expression has one of these values.
pub(crate) fn is_one_of(expression: &str, values: &[&str]) -> String {
    format!("{expression} in [{}]", Vec::from_iter(values.iter().map(|value| format!("'{value}'"))).join(", "))
}
