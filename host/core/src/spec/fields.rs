//! The patterns and checks that several parts of a Plugin's spec share.

use crate::k8s::target::is_dns_label;
use crate::message::quote;

/// The pattern of a `kind`.
pub const KIND: &str = "^[A-Z][A-Za-z0-9-]*$";
/// The pattern of one entry of `namespaces`.
pub const NAMESPACE_GLOB: &str = r"^!?([a-z0-9]([a-z0-9-]*[a-z0-9])?|([a-z0-9][a-z0-9-]*)?\*)$";

/// A malformed entry matches nothing, which for an exclusion would leave open what it was meant to close.
pub fn check_exclusions(namespaces: Option<&[String]>) -> Result<(), String> {
    let is_valid =
        |glob: &str| glob.strip_suffix('*').map_or(is_dns_label(glob), |start| is_dns_label(&format!("{start}a")));
    match namespaces.into_iter().flatten().find(|entry| entry.strip_prefix('!').is_some_and(|glob| !is_valid(glob))) {
        Some(entry) => Err(format!("{} excludes no namespace: write it as !kube-system or !kube-*", quote(entry))),
        None => Ok(()),
    }
}

/// For fields that are left out while they have their default.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
