//! Writes. These calls only add to the plan: the host checks all of it, and writes after the call returns.

use std::time::Duration;

use serde::Serialize;

use crate::glue::{cause, plan};
use crate::{Ref, Result};

/// How a child is applied, such as `Options::new().retain().if_absent()`.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Options {
    retain: bool,
    recreate: bool,
    if_absent: bool,
    // Left out while it is unset, since a host of release 0.1.0 refuses an option that it does not know.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    verbatim: bool,
}

impl Options {
    /// No option set.
    pub fn new() -> Self {
        Self::default()
    }

    /// It is never pruned, and outlives the parent.
    pub fn retain(self) -> Self {
        Self { retain: true, ..self }
    }

    /// If an immutable field changed, it is deleted and created again.
    pub fn recreate(self) -> Self {
        Self { recreate: true, ..self }
    }

    /// It is created if it is missing. An existing one, whoever made it, is left as it is.
    pub fn if_absent(self) -> Self {
        Self { if_absent: true, ..self }
    }

    /// Its null values and its `metadata.finalizers` are applied too. Otherwise both count as left out.
    pub fn verbatim(self) -> Self {
        Self { verbatim: true, ..self }
    }
}

/// States the whole of one child: a k8s-openapi type or a `json!`. Null fields count as left out.
pub fn apply(object: &impl Serialize) -> Result<()> {
    plan::apply(&serde_json::to_string(object)?, None);
    Ok(())
}

/// As [`apply`], with options.
pub fn apply_with(object: &impl Serialize, options: Options) -> Result<()> {
    plan::apply(&serde_json::to_string(object)?, Some(&serde_json::to_string(&options)?));
    Ok(())
}

/// Leaves a child as it is, and does not prune it.
pub fn keep(target: &Ref) {
    plan::keep(&target.to_wit());
}

/// A JSON merge patch to an existing object, which stays its owner's. It is never undone.
pub fn patch(target: &Ref, fields: &impl Serialize) -> Result<()> {
    plan::patch(&target.to_wit(), &serde_json::to_string(fields)?);
    Ok(())
}

/// Deletes a child, or an object that could be adopted. One that is already gone is no error.
pub fn delete(target: &Ref) {
    plan::delete(&target.to_wit());
}

/// Later entries are written only if all earlier ones were.
pub fn barrier() {
    plan::barrier();
}

/// Has Kubernetes delete the reconciled object when `owner` goes. It needs `write` on the reconciled kind.
pub fn owned_by(owner: &Ref) {
    plan::owned_by(&owner.to_wit());
}

/// The plugin's own status fields. The last call wins.
pub fn set_status(status: &impl Serialize) -> Result<()> {
    plan::set_status(&serde_json::to_string(status)?);
    Ok(())
}

/// A condition of the plugin's own. `status` is `true`, `false`, or `None` for Unknown.
pub fn set_condition(kind: &str, status: impl Into<Option<bool>>, reason: &str, message: impl Into<String>) {
    let status =
        status.into().map_or(plan::Truth::Unknown, |holds| if holds { plan::Truth::Yes } else { plan::Truth::No });
    plan::set_condition(kind, status, &cause(reason, message));
}

/// A Normal Event. It is sent once, however many runs in a row state it.
pub fn event(reason: &str, message: impl Into<String>) {
    plan::emit_event(plan::Severity::Normal, &cause(reason, message));
}

/// A Warning Event. It is sent once, however many runs in a row state it.
pub fn warning(reason: &str, message: impl Into<String>) {
    plan::emit_event(plan::Severity::Warning, &cause(reason, message));
}

/// Has the plugin called again after this long, rounded up to seconds. The smallest wins.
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
