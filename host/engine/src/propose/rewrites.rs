//! Asks the API server whether a value that differs from the plan is its own doing, or that of one of its webhooks.

use serde_json::{Value, json};
use tenon_core::decide::change::Update;
use tenon_core::decide::drift::{self, Drift};
use tenon_core::k8s::write::{Verb, only_if_absent};
use tenon_core::{ApiError, Target, json};

use crate::context::Context;
use crate::requests;

/// The name under which a child is tried as a new object.
const SPARE_NAME: &str = "tenon-dry-run";

/// Whether the child is just what the server makes of the plan. It sends at most two dry runs, and writes nothing.
pub async fn is_rewritten_by_server(context: &Context<'_>, target: &Target, update: &Update) -> Result<bool, ApiError> {
    let planned = json::merged(&update.child, &json!({"metadata": {"ownerReferences": null}}));
    let mut unexplained = update.drift.clone();
    let as_update = match drift_after(context, target, planned.clone()).await {
        // Whoever may not write cannot ask, and the write itself says best what is missing.
        Err(error) if error.is_forbidden() => return Ok(false),
        answer => answer?,
    };
    as_update.iter().for_each(|dry_run| unexplained.excuse(dry_run));
    if !unexplained.is_empty() {
        // Some webhooks act only when an object is created.
        let spare = target.resource.target(&target.namespace, SPARE_NAME);
        let renamed = json::merged(&planned, &json!({"metadata": {"name": SPARE_NAME}}));
        let as_new = drift_after(context, &spare, only_if_absent(renamed)).await?;
        as_new.iter().for_each(|dry_run| unexplained.excuse(dry_run));
    }
    // What is left differs in each dry run, as a time does, or cannot be changed. Then only a trace of a write counts.
    let is_overwritten = as_update.is_some_and(|dry_run| unexplained.is_repaired_by(&dry_run))
        || drift::has_later_string_data(&update.live, &context.program.manager);
    Ok(unexplained.is_empty() || !is_overwritten)
}

/// `None` if the server refuses the object.
async fn drift_after(context: &Context<'_>, target: &Target, planned: Value) -> Result<Option<Drift>, ApiError> {
    match requests::dry_run(context, target, Verb::Apply(planned.clone())).await {
        Ok(after) => Ok(after.map(|after| Drift::of(&planned, &after, &target.resource, &context.program.manager))),
        Err(error) if error.is_transient() => Err(error),
        Err(_) => Ok(None),
    }
}
