//! What a deletion takes with it, and how many children one run may prune.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::api::Cascade;
use crate::child::Family;
use crate::intent::Step;
use crate::json::{self, text};
use crate::plan::{Cause, Event};
use crate::{Fault, Object, Reason, Target, hash};

/// Set by a person on a parent, to the value that a `PruneHeld` message gives.
pub const ALLOW_PRUNE_MARK: &str = "tenon.dev/allow-prune";
/// Set by the host on a parent, while children that have a replica count of their own are being made again.
pub const REPLICAS_MARK: &str = "tenon.dev/replicas";
const NAMED: usize = 3;

/// How to delete a child that is about to be made again.
pub struct Recreation {
    pub cascade: Cascade,
    pub warning: Option<Event>,
}

impl Recreation {
    /// Its dependents stay, unless they are known to be disposable and the new object could not adopt them.
    pub fn of(target: &Target, live: &Object, child: &Value, parent: &Object) -> Self {
        let (spec, resource) = (live.field("spec"), &target.resource);
        let adopts_pods = selects(&child["spec"]["selector"], &spec["template"]["metadata"]["labels"]);
        let is_disposable = match (resource.group(), resource.kind.as_str()) {
            _ if owns(live, parent) => false,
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
        let cause =
            Cause { reason: "ClaimsKept".into(), message: format!("{target} was recreated. {}", notes.join(". ")) };
        Self {
            cascade: if is_disposable { Cascade::Background } else { Cascade::Orphan },
            warning: (!notes.is_empty()).then_some(Event { warning: true, cause }),
        }
    }
}

/// The replica count of a child that is about to be made again, if the plan leaves that to others and it is not the
/// default. At the default a StatefulSet would scale down, and with `whenScaled: Delete` lose its claims.
pub fn count_to_carry(replicas_path: &str, live: &Object, child: &Value) -> Option<u64> {
    let at = |object: &Value| replicas_path.split('.').fold(object, |value, name| &value[name]).as_u64();
    at(&live.value()).filter(|count| *count != 1 && at(child).is_none())
}

fn carried_counts(parent: &Object) -> Value {
    parent.marks.get(REPLICAS_MARK).and_then(|counts| serde_json::from_str(counts).ok()).unwrap_or_default()
}

/// The merge patch that notes the count on the parent, where it outlasts the old child and the host.
pub fn note_count(parent: &Object, target: &Target, count: u64) -> Value {
    let counts = json::merged(&carried_counts(parent), &json!({target.to_string(): count}));
    json!({"metadata": {"annotations": {REPLICAS_MARK: counts.to_string()}}})
}

/// The new child with the count that was noted for it, unless the plan states one.
pub fn with_noted_count(parent: &Object, target: &Target, replicas_path: &str, child: &Value) -> Value {
    let stated = replicas_path.split('.').fold(child, |value, name| &value[name]);
    match carried_counts(parent).get(target.to_string()).filter(|_| stated.is_null()) {
        Some(count) => {
            json::merged(child, &replicas_path.rsplit('.').fold(count.clone(), |inner, name| json!({name: inner})))
        }
        None => child.clone(),
    }
}

/// Whether the garbage collector would follow a deletion of `owner` to `object`.
pub fn owns(owner: &Object, object: &Object) -> bool {
    object.owners.iter().any(|reference| reference.uid == owner.uid)
}

/// A policy that its controller has not seen yet may have left the earlier one's owner references on the claims.
fn may_own_claims(set: &Object, spec: &Value) -> bool {
    let observed = set.field("status")["observedGeneration"].as_i64();
    spec["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete"
        || observed.is_some_and(|observed| Some(observed) < set.generation)
}

fn selects(selector: &Value, labels: &Value) -> bool {
    let holds = |expression: &Value| {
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
        && json::items(&selector["matchExpressions"]).iter().all(holds)
}

/// The first few of some objects, for a message.
pub fn name_some<'a>(targets: impl ExactSizeIterator<Item = &'a Target>) -> String {
    let more = targets.len().saturating_sub(NAMED);
    let named = targets.take(NAMED).map(Target::to_string).collect::<Vec<_>>().join(", ");
    if more == 0 { named } else { format!("{named} and {more} more") }
}

/// Refuses more prunes than `limits.maxPrunes`, unless the parent's annotation allows just these.
///
/// The annotation names the plan and the child that is pruned last, and bounds the count. So it still holds for what
/// is left after an interruption, and never for a later prune.
pub fn check_prunes(
    prunes: &[(Target, Arc<Object>)],
    steps: &[Step],
    parent: &Object,
    family: &Family,
) -> Result<(), Fault> {
    let limit = family.rights.plugin.spec.limits.max_prunes.filter(|limit| prunes.len() > *limit as usize);
    let Some((limit, (_, last))) = limit.zip(prunes.last()) else { return Ok(()) };
    let mut parts: Vec<_> = steps.iter().map(|step| step.target.to_string()).collect();
    parts.sort();
    parts.push(last.uid.to_string());
    let token = hash::fingerprint(&parts.iter().map(String::as_str).collect::<Vec<_>>());
    let allowed = parent.marks.get(ALLOW_PRUNE_MARK).and_then(|value| value.split_once('-'));
    if allowed
        .is_some_and(|(count, given)| given == token && count.parse().is_ok_and(|count: usize| prunes.len() <= count))
    {
        return Ok(());
    }
    let (count, named) = (prunes.len(), name_some(prunes.iter().map(|(target, _)| target)));
    let Target { resource, namespace, name } = family.rights.parent;
    let scope = if namespace.is_empty() { String::new() } else { format!("-n {namespace} ") };
    Err(Reason::PruneHeld.because(format!(
        "the plan would prune {count} children, and limits.maxPrunes is {limit}, so none is pruned: {named}. To let just \
         this prune through, run: kubectl annotate --overwrite {scope}{}/{name} {ALLOW_PRUNE_MARK}={count}-{token}",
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
                live(&secrets(), json!({"metadata": {"name": "p", "annotations": {ALLOW_PRUNE_MARK: allowed}}}));
            check_prunes(&prunes, &[], &parent, &scene.family())
        };
        assert_eq!(check("a", ""), Ok(()));
        let held = check("abc", "true").unwrap_err();
        let (_, value) = held.message.rsplit_once('=').unwrap();
        assert_eq!(["abc", "bc", "zabc", "def"].map(|uids| check(uids, value).is_ok()), [true, true, false, false]);
    }
}
