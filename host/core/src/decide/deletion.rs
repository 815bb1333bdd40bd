//! Keeps deletions safe: what survives when a child is recreated, and how many children one run may prune.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::decide::child::Family;
use crate::decide::notice::Notice;
use crate::json::{self, text};
use crate::k8s::write::Cascade;
use crate::plan::Event;
use crate::plan::intent::Step;
use crate::{Fault, Object, Reason, Target, hash};

/// A person sets this on a parent to approve one large prune. The `PruneHeld` message gives the value.
pub const ALLOW_PRUNE_ANNOTATION: &str = "tenon.dev/allow-prune";
/// The host saves the replica counts of children in this annotation on their parent, while it recreates them.
pub const REPLICAS_ANNOTATION: &str = "tenon.dev/replicas";
/// A message names at most this many objects.
const MAX_NAMED: usize = 3;

/// How to delete a child that is about to be created again.
pub struct Recreation {
    /// Whether the old child's dependents are deleted with it, or orphaned.
    pub cascade: Cascade,
    /// An Event that tells a person what the recreation leaves for them to do.
    pub warning: Option<Event>,
}

impl Recreation {
    /// Decides how to replace `live` by the manifest `child`. The old dependents stay, unless they are known to be
    /// disposable and the new object could not adopt them.
    pub fn of(target: &Target, live: &Object, child: &Value, parent: &Object) -> Self {
        let (spec, resource) = (live.field("spec"), &target.resource);
        let adopts_pods = selects(&child["spec"]["selector"], &spec["template"]["metadata"]["labels"]);
        let is_disposable = match (resource.group(), resource.kind.as_str()) {
            _ if owns(live, parent) => false,
            _ if resource.is_role_binding() => true,
            ("", "Pod" | "Service") | ("batch", "Job") => true,
            ("apps", "DaemonSet" | "Deployment" | "ReplicaSet") => !adopts_pods,
            ("apps", "StatefulSet") => !adopts_pods && !may_own_claims(live, &spec),
            _ => false,
        };
        let mut notes = Vec::new();
        if resource.is("apps", "StatefulSet") && !json::items(&spec["volumeClaimTemplates"]).is_empty() {
            notes.push("Its existing claims keep their size and settings, so change each of them yourself");
        }
        if resource.is("apps", "StatefulSet") && !is_disposable && !adopts_pods {
            notes.push("Its old pods do not match the new selector, so delete them to have them replaced");
        }
        let cause = Notice::ClaimsKept.because(format!("{target} was recreated. {}", notes.join(". ")));
        Self {
            cascade: if is_disposable { Cascade::Background } else { Cascade::Orphan },
            warning: (!notes.is_empty()).then_some(Event { warning: true, cause }),
        }
    }
}

/// Returns the replica count to save before a child is recreated. There is none if the plan states a count, or if the
/// live count is the default of 1.
///
/// Without it a StatefulSet would scale down to the default, and under `whenScaled: Delete` lose its claims.
pub fn replicas_to_save(replicas_path: &str, live: &Object, child: &Value) -> Option<u64> {
    let at = |object: &Value| replicas_path.split('.').fold(object, |value, name| &value[name]).as_u64();
    at(&live.value()).filter(|count| *count != 1 && at(child).is_none())
}

fn saved_counts(parent: &Object) -> Value {
    parent.annotations.get(REPLICAS_ANNOTATION).and_then(|counts| serde_json::from_str(counts).ok()).unwrap_or_default()
}

/// Returns the merge patch that saves a child's replica count on the parent. There it survives both the child's
/// deletion and a restart of the host.
pub fn save_replicas_patch(parent: &Object, target: &Target, count: u64) -> Value {
    let counts = json::merged(&saved_counts(parent), &json!({target.to_string(): count}));
    json!({"metadata": {"annotations": {REPLICAS_ANNOTATION: counts.to_string()}}})
}

/// Returns the new child's manifest with the replica count that was saved for it, unless the plan states a count.
pub fn with_saved_replicas(parent: &Object, target: &Target, replicas_path: &str, child: &Value) -> Value {
    let stated = replicas_path.split('.').fold(child, |value, name| &value[name]);
    match saved_counts(parent).get(target.to_string()).filter(|_| stated.is_null()) {
        Some(count) => {
            json::merged(child, &replicas_path.rsplit('.').fold(count.clone(), |inner, name| json!({name: inner})))
        }
        None => child.clone(),
    }
}

/// Whether `object` has an owner reference to `owner`, so that the garbage collector would delete it with `owner`.
pub fn owns(owner: &Object, object: &Object) -> bool {
    object.owners().iter().any(|reference| reference.uid == owner.uid)
}

/// Whether deleting the StatefulSet may delete its claims. If its controller has not seen the latest spec yet, the
/// claims may still have owner references from an earlier retention policy.
fn may_own_claims(set: &Object, spec: &Value) -> bool {
    let observed = set.field("status")["observedGeneration"].as_i64();
    spec["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete"
        || observed.is_some_and(|observed| Some(observed) < set.generation)
}

/// Whether a workload's `spec.selector` matches these labels.
fn selects(selector: &Value, labels: &Value) -> bool {
    let is_met = |expression: &Value| {
        let value = labels.get(text(&expression["key"]));
        let is_listed = value.is_some_and(|value| json::items(&expression["values"]).contains(value));
        match text(&expression["operator"]) {
            "In" => is_listed,
            "NotIn" => !is_listed,
            "Exists" => value.is_some(),
            _ => value.is_none(),
        }
    };
    json::fields(&selector["matchLabels"]).all(|(key, value)| labels[key] == *value)
        && json::items(&selector["matchExpressions"]).iter().all(is_met)
}

/// Names the first few objects for a message, and counts the others.
pub fn name_first_few<'a>(targets: impl ExactSizeIterator<Item = &'a Target>) -> String {
    let more = targets.len().saturating_sub(MAX_NAMED);
    let named = targets.take(MAX_NAMED).map(Target::to_string).collect::<Vec<_>>().join(", ");
    if more == 0 { named } else { format!("{named} and {more} more") }
}

/// Refuses to prune more children than `limits.maxPrunes`, unless the [`ALLOW_PRUNE_ANNOTATION`] approves this prune.
///
/// The annotation holds a largest count, and a fingerprint of the plan's targets and of the child that is pruned last.
/// So it still covers what is left after an interruption, but never covers a later prune.
pub fn check_prunes<'a>(
    prunes: &[(Target, Arc<Object>)],
    steps: impl IntoIterator<Item = &'a Step>,
    parent: &Object,
    family: &Family,
) -> Result<(), Fault> {
    let limit = family.rights.plugin.spec.limits.max_prunes.filter(|limit| prunes.len() > *limit as usize);
    let Some((limit, (_, last))) = limit.zip(prunes.last()) else { return Ok(()) };
    let mut parts: Vec<_> = steps.into_iter().map(|step| step.target.to_string()).collect();
    parts.sort();
    parts.push(last.uid.to_string());
    let token = hash::fingerprint(&parts.iter().map(String::as_str).collect::<Vec<_>>());
    let allowed = parent.annotations.get(ALLOW_PRUNE_ANNOTATION).and_then(|value| value.split_once('-'));
    if allowed
        .is_some_and(|(count, given)| given == token && count.parse().is_ok_and(|count: usize| prunes.len() <= count))
    {
        return Ok(());
    }
    let (count, named) = (prunes.len(), name_first_few(prunes.iter().map(|(target, _)| target)));
    let Target { resource, namespace, name } = family.rights.parent;
    let scope = if namespace.is_empty() { String::new() } else { format!("-n {namespace} ") };
    Err(Reason::PruneHeld.because(format!(
        "the plan would prune {count} children, and limits.maxPrunes is {limit}, so none is pruned: {named}. To let just \
         this prune through, run: kubectl annotate --overwrite {scope}{}/{name} {ALLOW_PRUNE_ANNOTATION}={count}-{token}",
        resource.qualified_kind().to_lowercase()
    )))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{Scene, live, resource, secrets};

    #[test]
    fn recreating_takes_only_disposable_dependents_that_could_not_be_adopted() {
        use Cascade::{Background, Orphan};
        let scene = Scene::granted(json!([]));
        for (api_version, kind, policy, app, expected) in [
            ("apps/v1", "StatefulSet", "Delete", "old", Orphan),
            ("apps/v1", "StatefulSet", "Delete", "new", Orphan),
            ("apps/v1", "StatefulSet", "Retain", "old", Orphan),
            ("apps/v1", "StatefulSet", "Retain", "new", Background),
            ("apps/v1", "Deployment", "", "old", Orphan),
            ("apps/v1", "Deployment", "", "new", Background),
            ("batch/v1", "Job", "", "old", Background),
            ("db.io/v1", "Cluster", "", "new", Orphan),
        ] {
            let target = resource(api_version, kind, true).target("shop", "a");
            let spec = json!({
                "template": {"metadata": {"labels": {"app": "old"}}},
                "persistentVolumeClaimRetentionPolicy": {"whenDeleted": policy},
            });
            let stored = live(&target.resource, json!({"metadata": {"name": "a"}, "spec": spec}));
            let selector = json!({"matchExpressions": [{"key": "app", "operator": "In", "values": [app]}]});
            let cascade =
                Recreation::of(&target, &stored, &json!({"spec": {"selector": selector}}), &scene.parent).cascade;
            assert_eq!(cascade, expected, "{kind} {policy} {app}");
        }
    }

    #[test]
    fn the_annotation_allows_one_prune_and_what_is_left_of_it() {
        let mut scene = Scene::granted(json!([]));
        scene.plugin.spec.limits.max_prunes = Some(1);
        let check = |uids: &str, allowed: &str| {
            let child = |uid: char| live(&secrets(), json!({"metadata": {"name": "a", "uid": uid}}));
            let prunes: Vec<_> = uids.chars().map(|uid| (secrets().target("shop", "a"), child(uid).into())).collect();
            let parent =
                live(&secrets(), json!({"metadata": {"name": "p", "annotations": {ALLOW_PRUNE_ANNOTATION: allowed}}}));
            check_prunes(&prunes, &[], &parent, &scene.family())
        };
        assert_eq!(check("a", ""), Ok(()));
        let refusal = check("abc", "true").unwrap_err();
        let (_, value) = refusal.message.rsplit_once('=').unwrap();
        assert_eq!(["abc", "bc", "zabc", "def"].map(|uids| check(uids, value).is_ok()), [true, true, false, false]);
    }
}
