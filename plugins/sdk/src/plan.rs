//! States what the host should write.
//!
//! These functions change nothing by themselves: each adds to the call's plan. After the call returns, the host checks
//! the whole plan against the grants, and then writes its entries in order. A plan may name each object only once.

use std::time::Duration;

use serde::Serialize;

use crate::host::plan;
use crate::wit::cause;
use crate::{Ref, Result};

/// Changes how [`apply_with`] treats a child, as in `Options::new().retain().if_absent()`.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Options {
    retain: bool,
    recreate: bool,
    if_absent: bool,
    // This option is left out while it is unset, since a host of release 0.1.0 refuses one that it does not know.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    verbatim: bool,
}

impl Options {
    /// Returns options with nothing set, which behave as [`apply`] does.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps the child for good: the host never prunes it, and it outlives its parent.
    pub fn retain(self) -> Self {
        Self { retain: true, ..self }
    }

    /// Lets the host delete the child and create it again when the plan changes an immutable field.
    pub fn recreate(self) -> Self {
        Self { recreate: true, ..self }
    }

    /// Only creates the child if it is missing. An existing object is left as it is, whoever made it.
    pub fn if_absent(self) -> Self {
        Self { if_absent: true, ..self }
    }

    /// Applies the child's null values and its `metadata.finalizers` too. Without this option the host drops both.
    pub fn verbatim(self) -> Self {
        Self { verbatim: true, ..self }
    }
}

/// Plans a child, which the host creates or updates by server-side apply. It needs a `write` grant.
///
/// `object` is the whole manifest, as a `json!` or a k8s-openapi type. Null fields count as left out, and the namespace
/// defaults to that of the reconciled object. The only error is that `object` cannot be serialised.
pub fn apply(object: &impl Serialize) -> Result<()> {
    plan::apply(&serde_json::to_string(object)?, None);
    Ok(())
}

/// Plans a child as [`apply`] does, with [`Options`].
pub fn apply_with(object: &impl Serialize, options: Options) -> Result<()> {
    plan::apply(&serde_json::to_string(object)?, Some(&serde_json::to_string(&options)?));
    Ok(())
}

/// Leaves an existing child as it is, and keeps it from being pruned. It needs a `write` grant.
pub fn keep(target: &Ref) {
    plan::keep(&target.to_wit());
}

/// Plans a JSON merge patch to an existing object that is not a child. The object does not become a child, and the host
/// never undoes the patch. It needs a `patch` grant.
pub fn patch(target: &Ref, fields: &impl Serialize) -> Result<()> {
    plan::patch(&target.to_wit(), &serde_json::to_string(fields)?);
    Ok(())
}

/// Plans the deletion of a child, or of an object that the plugin would be allowed to adopt as one. It needs a `write`
/// grant. An object that is already gone is not an error.
pub fn delete(target: &Ref) {
    plan::delete(&target.to_wit());
}

/// Makes the later entries wait for the earlier ones: they are written only if every earlier write succeeded. Without a
/// barrier, a failed write does not stop the others.
pub fn barrier() {
    plan::barrier();
}

/// Adds an owner reference to the reconciled object, so that Kubernetes deletes it when `owner` is deleted. It needs a
/// `write` grant on the reconciled kind, and a `read` grant on the owner's.
pub fn owned_by(owner: &Ref) {
    plan::owned_by(&owner.to_wit());
}

/// Sets the plugin's own fields in the reconciled object's `status`. The last call wins. The host adds `conditions` and
/// `observedGeneration` itself.
pub fn set_status(status: &impl Serialize) -> Result<()> {
    plan::set_status(&serde_json::to_string(status)?);
    Ok(())
}

/// Sets a condition of the type `kind` on the reconciled object, beside the host's `Ready` and `Stalled`. `status` is
/// `true`, `false`, or `None` for Unknown.
pub fn set_condition(kind: &str, status: impl Into<Option<bool>>, reason: &str, message: impl Into<String>) {
    let status =
        status.into().map_or(plan::Truth::Unknown, |holds| if holds { plan::Truth::Yes } else { plan::Truth::No });
    plan::set_condition(kind, status, &cause(reason, message));
}

/// Records a Normal Event on the reconciled object. It is sent once, however many calls in a row plan it.
pub fn event(reason: &str, message: impl Into<String>) {
    plan::emit_event(plan::Severity::Normal, &cause(reason, message));
}

/// Records a Warning Event on the reconciled object. It is sent once, however many calls in a row plan it.
pub fn warning(reason: &str, message: impl Into<String>) {
    plan::emit_event(plan::Severity::Warning, &cause(reason, message));
}

/// Asks the host to call the plugin again after `delay`, rounded up to seconds, even if nothing changes. If a call asks
/// more than once, the shortest delay wins.
pub fn requeue_after(delay: Duration) {
    plan::requeue_after(u32::try_from(delay.as_millis().div_ceil(1000)).unwrap_or(u32::MAX));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn verbatim_is_sent_only_when_it_is_set() {
        let sent = |options| serde_json::to_value(options).ok().map(|options| options["verbatim"].clone());
        assert_eq!(
            [Options::new().retain(), Options::new().verbatim()].map(sent),
            [Some(().into()), Some(true.into())]
        );
    }
}
