//! Asks the API server, by dry runs, what a revision's changes would do and whether it would accept them.

use std::collections::HashMap;

use serde_json::{Value, json};
use tenon_core::decide::change::{Change, Update};
use tenon_core::decide::prepare::Emptying;
use tenon_core::decide::status::Verdict;
use tenon_core::k8s::write::{Verb, only_if_absent};
use tenon_core::plan::{Outcome, delegation};
use tenon_core::spec::protected::RBAC;
use tenon_core::{ApiError, ErrorKind, Reason, Target, json};

use super::comparison::{Comparison, Difference, Effect};
use super::preview::Preview;
use crate::context::Context;
use crate::requests;

/// Sends as dry runs the changes of `preview` that `baseline` does not have.
pub async fn differences(preview: &Preview, baseline: Option<&Preview>) -> Comparison {
    let context = &preview.run.context();
    let verdict = &preview.verdict;
    let fails = verdict.is_trouble() && !matches!(verdict, Verdict::Plugin(Outcome::Waiting(_)));
    let is_transient = verdict.host_reason() == Some(Reason::ReadFailed);
    let mut comparison = Comparison { failure: fails.then(|| verdict.cause()), is_transient, ..Comparison::default() };
    let mut refusals = Vec::new();
    let baseline_changes: HashMap<_, _> =
        baseline.iter().flat_map(|baseline| &baseline.changes).rev().map(|(target, change)| (target, change)).collect();
    for (index, (target, change)) in preview.changes.iter().enumerate() {
        let planned = baseline_changes.get(target).copied();
        if planned.is_some_and(|planned| (planned.verb(), planned.body()) == (change.verb(), change.body())) {
            continue;
        }
        let (mut effect, answer) = dry_run(context, target, change).await;
        if let (Effect::Recreate, Some(baseline), Some(planned)) = (effect, baseline, planned)
            && matches!(dry_run(&baseline.run.context(), target, planned).await.0, Effect::Recreate | Effect::Delete)
        {
            effect = Effect::Change;
        }
        let before = change.live().cloned();
        let guess = || {
            change.body().map(|body| json::merged(&before.as_ref().map(|live| live.value()).unwrap_or_default(), body))
        };
        let after = answer.as_ref().ok().cloned().flatten().or_else(guess).unwrap_or_default();
        refusals.extend(
            answer
                .err()
                .filter(|error| !is_excused(target, error, &preview.changes[..index]))
                .map(|error| (change.verb(), target, error)),
        );
        comparison.differences.push(Difference { target: target.clone(), effect, before, after });
    }
    if let Some(patch) =
        preview.status.as_ref().filter(|_| baseline.is_none_or(|baseline| baseline.status != preview.status))
    {
        let Context { target, parent, .. } = *context;
        let answer = send(context, target, Verb::MergeStatus(patch.clone())).await;
        refusals.extend(
            answer
                .err()
                .filter(|error| !is_excused(target, error, &[]))
                .map(|error| ("write the status of", target, error)),
        );
        let after = json::merged(&parent.value(), patch);
        comparison.differences.push(Difference {
            target: target.clone(),
            effect: Effect::Change,
            before: Some(parent.clone()),
            after,
        });
    }
    if let Some((verb, target, error)) = refusals.first().filter(|_| !fails) {
        comparison.is_transient = error.is_transient();
        comparison.failure =
            Some(Verdict::Host(Reason::WriteFailed.because(format!("cannot {verb} {target}: {error}"))).cause());
    }
    comparison.failure.iter_mut().for_each(|cause| cause.message = preview.proposal.scrubber().scrub(&cause.message));
    comparison
}

/// Tries one change. It carries no precondition, so that an object which changes all the time can still be tried.
async fn dry_run(context: &Context<'_>, target: &Target, change: &Change) -> (Effect, Result<Option<Value>, ApiError>) {
    match change {
        Change::Create(child) => {
            (Effect::Create, send(context, target, Verb::Apply(only_if_absent(child.clone()))).await)
        }
        Change::Patch { fields, .. } => (Effect::Change, send(context, target, Verb::Merge(fields.clone())).await),
        Change::Delete { live, .. } => {
            (Effect::Delete, send(context, target, Verb::delete(&live.uid)).await.map(|_| None))
        }
        Change::Update(update) => dry_run_update(context, target, update).await,
    }
}

/// A real run replaces an outdated owner and moves the ownership of fields first, which a dry run cannot.
async fn dry_run_update(
    context: &Context<'_>,
    target: &Target,
    update: &Update,
) -> (Effect, Result<Option<Value>, ApiError>) {
    let replicas = requests::replicas_path(context, &target.resource).await.ok().flatten();
    let apply = requests::apply_of(context, target, update, &update.live, replicas.as_deref());
    let owners = if update.reclaim.is_some() { json!({"metadata": {"ownerReferences": null}}) } else { json!({}) };
    let try_apply = async |body: &Value| send(context, target, Verb::Apply(json::merged(body, &owners))).await;
    let answer = match (apply.body(), apply.emptying()) {
        (Ok(body), None) => try_apply(&body).await,
        (Ok(_), Some(Emptying { patch, rest })) => {
            try_apply(&rest).await.map(|after| after.map(|it| json::merged(&it, &patch)))
        }
        (Err(refusal), _) => Err(refusal),
    };
    let error = match answer {
        Ok(after) => return (Effect::Change, Ok(after.map(|after| with_reclaim(after, update)))),
        Err(error) => error,
    };
    // The server looks a binding's new Role up before it finds the field immutable, and that Role may not be written yet.
    let awaits_role =
        error.kind == ErrorKind::NotFound && delegation::changes_role(target, &update.child, &update.live);
    if awaits_role || (update.recreate && requests::recreating_cures(context, target, &update.child, &error).await) {
        return (Effect::Recreate, Ok(None));
    }
    let moves_fields = update.adopt
        || apply.preparation(update.adopt, update.is_new_plan).is_some()
        || apply.unblock(&error).is_some();
    let may_be_mended = moves_fields && error.kind == ErrorKind::Invalid && !error.is_immutable_field();
    let goes_through = may_be_mended && requests::is_valid_as_new(context, target, &update.child).await;
    (Effect::Change, goes_through.then_some(None).ok_or(error))
}

/// Adds to the answer of a dry run what the patch that goes before a real apply would have changed.
fn with_reclaim(mut after: Value, update: &Update) -> Value {
    if let Some(patch) = &update.reclaim {
        json::merge(&mut after, patch);
        // The server stores no empty list of owners.
        json::object_mut(&mut after["metadata"]).retain(|key, value| key != "ownerReferences" || *value != json!([]));
    }
    after
}

async fn send(context: &Context<'_>, target: &Target, verb: Verb) -> Result<Option<Value>, ApiError> {
    Ok(requests::dry_run(context, target, verb).await?.map(|object| object.value()))
}

/// Whether a dry run failed only because the cluster has moved on, or because the earlier entries were not written.
fn is_excused(target: &Target, error: &ApiError, earlier: &[(Target, Change)]) -> bool {
    let explains = |(other, change): &(Target, Change)| match change {
        Change::Create(_) if other.resource.is("", "Namespace") && error.is_namespace_missing() => {
            other.name == target.namespace
        }
        Change::Create(_) => error.reports_missing(&other.name),
        // The Role as it is may hold more than the host does, but the binding is written after it has been narrowed.
        Change::Update(_) if error.is_escalation() && target.resource.is_role_binding() => {
            other.resource.is(RBAC, "Role") && other.namespace == target.namespace
        }
        _ => other.resource.kind == target.resource.kind && error.is_only_a_collision(),
    };
    let has_moved_on = error.is_mismatch() || (error.kind == ErrorKind::NotFound && !error.is_namespace_missing());
    has_moved_on || error.is_namespace_terminating() || earlier.iter().any(explains)
}
