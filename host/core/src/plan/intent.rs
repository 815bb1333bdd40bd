//! Checks a plan against the grants. Only what passes becomes an [`Intent`], and only an intent is ever written.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::json::{self, text};
use crate::k8s::object::{LAST_APPLIED, is_token_type};
use crate::k8s::selector::is_label_key;
use crate::message::quote;
use crate::plan::grants::{Rights, token_refusal};
use crate::plan::{Cause, Condition, Entry, Event, ObjectRef, Outcome, Plan};
use crate::spec::Access;
use crate::{Fault, HOST_PREFIX, Kind, Reason, Resource, Target};

/// The options of one `apply`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Options {
    /// The child is never pruned, and outlives its parent.
    pub retain: bool,
    /// If an immutable field has to change, the child is deleted and made again.
    pub recreate: bool,
    /// The child is created if it is missing, and otherwise left as it is.
    pub if_absent: bool,
    /// Nulls and finalizers in the object are sent as they are, where otherwise they are dropped.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub verbatim: bool,
}

/// What a plan asks for one object.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Makes the object a child with this content.
    Apply(Value, Options),
    /// Leaves a child as it is, and does not prune it.
    Keep,
    /// Sends this merge patch to an object that stays its owner's.
    Patch(Value),
    /// Deletes the object.
    Delete,
}

impl Action {
    /// The access that a grant must give for it.
    pub fn access(&self) -> Access {
        if matches!(self, Self::Patch(_)) { Access::Patch } else { Access::Write }
    }
}

/// An object, and what the plan asks for it. A plan has at most one step for each object.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    /// The object, with its kind and namespace resolved.
    pub target: Target,
    /// What to do to it.
    pub action: Action,
}

/// One entry of a checked plan.
#[derive(Clone, Debug, PartialEq)]
pub enum CheckedEntry {
    /// Something to do to one Kubernetes object.
    Object(Step),
    /// Later objects are written only if all earlier ones were.
    Barrier,
    /// An object that is to own the reconciled one.
    Owner(Target),
}

/// A plan that is well formed and within the grants.
#[derive(Clone, Debug, PartialEq)]
pub struct Intent {
    /// What the plugin returned.
    pub outcome: Outcome,
    /// In the order of writing, and so with the owners last. A barrier is always between two steps. There are no
    /// entries if the outcome is one that writes nothing.
    pub entries: Vec<CheckedEntry>,
    /// The plugin's own fields of the status.
    pub status: Map<String, Value>,
    /// The plugin's own conditions, one for each type.
    pub conditions: Vec<Condition>,
    /// The Events that the plugin emitted.
    pub events: Vec<Event>,
    /// In how many seconds the plugin wants to run again.
    pub requeue_after: Option<u32>,
}

impl Intent {
    /// The entries that apply, keep, patch or delete an object, in order.
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.entries.iter().filter_map(|entry| if let CheckedEntry::Object(step) = entry { Some(step) } else { None })
    }

    /// The objects that are to own the reconciled one.
    pub fn owners(&self) -> impl Iterator<Item = &Target> {
        self.entries.iter().filter_map(|entry| if let CheckedEntry::Owner(owner) = entry { Some(owner) } else { None })
    }
}

/// A plan whose kinds are yet to be looked up.
pub struct Draft {
    intent: Intent,
    lines: Vec<Line>,
}

struct Line {
    kind: Kind,
    reference: ObjectRef,
    /// `None` is `owned-by`.
    action: Option<Action>,
    /// How many barriers come before it.
    stage: usize,
}

fn invalid(message: impl Into<String>) -> Fault {
    Reason::InvalidPlan.because(message)
}

/// The fault for a kind that the cluster does not have.
pub fn not_served(kind: &Kind) -> Fault {
    Reason::KindNotServed.because(format!("the cluster does not serve {kind}: install its CRD"))
}

fn access_for(action: Option<&Action>) -> Access {
    action.map_or(Access::Read, Action::access)
}

impl Draft {
    /// Checks all that needs no cluster: the JSON, the reasons, and that some grant names each kind.
    pub fn parse(plan: Plan, outcome: Outcome, rights: Rights) -> Result<Self, Fault> {
        let stated = plan.conditions.iter().map(|condition| &condition.cause);
        stated.chain(plan.events.iter().map(|event| &event.cause)).chain(outcome.cause()).try_for_each(check_cause)?;
        plan.conditions.iter().try_for_each(check_condition)?;
        let mut status = plan.status.map(|status| parse_object(&status, "the status")).transpose()?.unwrap_or_default();
        // The host's, but dropped rather than refused, so that a status that was read can be set again.
        status.retain(|key, _| key != "conditions" && key != "observedGeneration");

        let mut lines = Vec::new();
        let mut stage = 0;
        for entry in plan.entries.into_iter().filter(|_| outcome.writes()) {
            let (reference, action) = match entry {
                Entry::Barrier => {
                    stage += 1;
                    continue;
                }
                Entry::Apply { object, options } => parse_apply(&object, options.as_deref())?,
                Entry::Patch(target, fields) => (target, Some(Action::Patch(parse_object(&fields, "a patch")?.into()))),
                Entry::Keep(target) => (target, Some(Action::Keep)),
                Entry::Delete(target) => (target, Some(Action::Delete)),
                Entry::OwnedBy(owner) => (owner, None),
            };
            let kind = Kind::parse(&reference.api_version, &reference.kind).map_err(invalid)?;
            rights.require_kind(access_for(action.as_ref()), &kind, reference.namespace.as_deref(), &reference.name)?;
            lines.push(Line { kind, reference, action, stage });
        }
        let Plan { conditions, events, requeue_after, .. } = plan;
        let intent = Intent { outcome, entries: vec![], status, conditions, events, requeue_after };
        Ok(Self { intent, lines })
    }

    /// The kinds that the caller must look up for [`Self::check`].
    pub fn kinds(&self) -> HashSet<&Kind> {
        self.lines.iter().map(|line| &line.kind).collect()
    }

    /// Checks each entry against the grants. One bad entry refuses the whole plan.
    ///
    /// `served` has those of [`Self::kinds`] that the cluster serves.
    pub fn check(self, served: &HashMap<Kind, Arc<Resource>>, rights: Rights) -> Result<Intent, Fault> {
        let Self { mut intent, lines } = self;
        let (mut named, mut owners, mut last_stage) = (HashSet::new(), Vec::new(), None);
        for Line { kind, reference, action, stage } in lines {
            let resource = match (served.get(&kind), &action) {
                (Some(resource), _) => resource,
                (None, Some(Action::Keep | Action::Delete)) => continue,
                (None, _) => return Err(not_served(&kind)),
            };
            let target = rights.locate(resource, reference.namespace.as_deref(), &reference.name)?;
            rights.require(access_for(action.as_ref()), &target)?;
            let Some(mut action) = action else {
                check_owner(&target, rights)?;
                if !owners.contains(&target) {
                    owners.push(target);
                }
                continue;
            };
            if !named.insert(target.clone()) {
                return Err(invalid(format!("the plan names {target} twice: state it once")));
            }
            match &mut action {
                Action::Apply(..) if target == *rights.parent => {
                    return Err(invalid(format!("{target} cannot be its own child: patch it instead")));
                }
                Action::Apply(object, options) => clean_object(&target, object, options)?,
                Action::Patch(fields) => check_patch(&target, fields)?,
                Action::Keep | Action::Delete => {}
            }
            if last_stage.replace(stage).is_some_and(|last| last != stage) {
                intent.entries.push(CheckedEntry::Barrier);
            }
            intent.entries.push(CheckedEntry::Object(Step { target, action }));
        }
        intent.entries.extend(owners.into_iter().map(CheckedEntry::Owner));
        Ok(intent)
    }
}

/// The error gives a position and never a value.
fn parse_object(json: &str, what: &str) -> Result<Map<String, Value>, Fault> {
    match serde_json::from_str(json).map(json::with_whole_numbers) {
        Ok(Value::Object(fields)) => Ok(fields),
        Ok(_) => Err(invalid(format!("{what} must be a JSON object"))),
        Err(error) => Err(invalid(format!("{what} must be a JSON object: {error}"))),
    }
}

fn parse_apply(object: &str, options: Option<&str>) -> Result<(ObjectRef, Option<Action>), Fault> {
    let object = Value::Object(parse_object(object, "an applied object")?);
    let required = |value: &Value, field: &str| {
        value.as_str().map(str::to_owned).ok_or_else(|| invalid(format!("an applied object has no {field}: set it")))
    };
    let namespace = &object["metadata"]["namespace"];
    let reference = ObjectRef {
        api_version: required(&object["apiVersion"], "apiVersion")?,
        kind: required(&object["kind"], "kind")?,
        name: required(&object["metadata"]["name"], "metadata.name")?,
        namespace: (!namespace.is_null()).then(|| text(namespace).to_owned()),
    };
    let options = options.map(|options| parse_object(options, "the options of apply")).transpose()?.unwrap_or_default();
    let options =
        serde_json::from_value(options.into()).map_err(|error| invalid(format!("the options of apply: {error}")))?;
    Ok((reference, Some(Action::Apply(object, options))))
}

fn check_cause(cause: &Cause) -> Result<(), Fault> {
    let reason = &cause.reason;
    let is_word = reason.starts_with(|first: char| first.is_ascii_alphabetic())
        && reason.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_word && reason.len() <= 128 {
        return Ok(());
    }
    Err(invalid(format!("{} is not a reason: use one CamelCase word of up to 128 letters", quote(reason))))
}

fn check_condition(condition: &Condition) -> Result<(), Fault> {
    match condition.kind.as_str() {
        kind @ ("Ready" | "Stalled") => {
            Err(invalid(format!("the condition {kind} is the host's: return an outcome instead")))
        }
        kind if !is_label_key(kind) => {
            Err(invalid(format!("{} is not a condition type: use one CamelCase word", quote(kind))))
        }
        _ => Ok(()),
    }
}

fn check_owner(owner: &Target, rights: Rights) -> Result<(), Fault> {
    rights.require(Access::Write, rights.parent)?;
    if owner == rights.parent || (owner.resource.namespaced && owner.namespace != rights.parent.namespace) {
        let rule = "an owner is another object, in the same namespace or in none";
        return Err(invalid(format!("{owner} cannot own {}: {rule}", rights.parent)));
    }
    Ok(())
}

/// Leaves what a plugin may state, so that an object that was read can be applied again.
fn clean_object(target: &Target, object: &mut Value, options: &mut Options) -> Result<(), Fault> {
    let resource = &target.resource;
    if options.recreate && (resource.is_volume() || resource.is("", "Namespace")) {
        return Err(invalid(format!("recreating {target} would lose its data: drop the option recreate")));
    }
    options.retain |= resource.is_volume() || resource.is("", "Namespace");

    // A null among a Secret's keys would be stored as an empty value.
    if !options.verbatim || resource.is_bulky() {
        json::drop_nulls(object);
    }
    json::drop_nulls(json::section(object, "metadata"));
    if resource.has_status {
        json::object_mut(object).remove("status");
    }
    let metadata = json::object_mut(json::section(object, "metadata"));
    let finalizers = metadata.remove("finalizers").filter(|_| options.verbatim);
    metadata.retain(|key, _| matches!(key.as_str(), "name" | "labels" | "annotations"));
    for (field, value) in metadata.iter_mut().filter(|(field, _)| *field != "name") {
        let pairs = value.as_object_mut().filter(|pairs| pairs.values().all(Value::is_string));
        let pairs = pairs.ok_or_else(|| invalid(format!("metadata.{field} of {target} must be a map of strings")))?;
        pairs.retain(|key, _| !key.starts_with(HOST_PREFIX) && key != LAST_APPLIED);
    }
    if let Some(finalizers) = finalizers {
        let names = finalizers.as_array().filter(|names| names.iter().all(Value::is_string));
        let names =
            names.ok_or_else(|| invalid(format!("metadata.finalizers of {target} must be a list of strings")))?;
        let names: Vec<_> = names.iter().filter(|name| !text(name).starts_with(HOST_PREFIX)).cloned().collect();
        metadata.extend((!names.is_empty()).then(|| ("finalizers".into(), names.into())));
    }
    if resource.namespaced {
        metadata.insert("namespace".into(), target.namespace.as_str().into());
    }
    check_secret(target, object)
}

fn check_patch(target: &Target, fields: &mut Value) -> Result<(), Fault> {
    let refuse = |path: &str| Err(invalid(format!("a patch may not set {path} of {target}: take it out")));
    for (key, value) in json::fields(fields) {
        match key.as_str() {
            "apiVersion" if *value != target.resource.api_version => return refuse(key),
            "kind" if *value != target.resource.kind => return refuse(key),
            "status" if target.resource.has_status => return refuse(key),
            "metadata" if !value.is_object() => return refuse(key),
            _ => {}
        }
    }
    for (field, value) in json::fields(&fields["metadata"]) {
        match (field.as_str(), value) {
            ("name", name) if *name == target.name => {}
            ("namespace", namespace) if *namespace == target.namespace => {}
            ("labels" | "annotations", Value::Object(pairs)) => {
                if let Some(key) = pairs.keys().find(|key| key.starts_with(HOST_PREFIX) || *key == LAST_APPLIED) {
                    return refuse(&format!("the key {}", quote(key)));
                }
            }
            _ => return refuse(&quote(&format!("metadata.{field}"))),
        }
    }
    check_secret(target, fields)
}

fn check_secret(target: &Target, secret: &mut Value) -> Result<(), Fault> {
    if !target.resource.is_secret() {
        return Ok(());
    }
    if is_token_type(text(&secret["type"])) {
        return Err(token_refusal(target));
    }
    // Caught here, because the API server's own complaint would quote the values.
    for field in ["data", "stringData"] {
        let is_text = |value: &Value| value.is_string() || value.is_null();
        if !secret[field].is_null() && !secret[field].as_object().is_some_and(|pairs| pairs.values().all(is_text)) {
            return Err(invalid(format!("{field} of {target} must be a map of strings")));
        }
    }
    encode_string_data(secret);
    Ok(())
}

/// Moves `stringData` into `data`. Left there, a key that a later plan drops would stay in the Secret.
pub fn encode_string_data(secret: &mut Value) {
    let plain = json::object_mut(secret).remove("stringData").unwrap_or_default();
    for (key, value) in json::fields(&plain) {
        json::section(secret, "data")[key] = value.as_str().map(|value| BASE64_STANDARD.encode(value)).into();
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{Scene, secrets};

    fn check(entries: Vec<Entry>) -> Result<Intent, Fault> {
        let scene = Scene::granted(json!([{"kind": "Secret", "access": "write"}]));
        let served = HashMap::from([(Kind::parse("v1", "Secret").unwrap(), secrets())]);
        let plan = Plan { entries, ..Plan::default() };
        Draft::parse(plan, Outcome::Ready(None), scene.rights())?.check(&served, scene.rights())
    }

    fn apply(extra: Value) -> Entry {
        let object = json::merged(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}}), &extra);
        Entry::Apply { object: object.to_string(), options: None }
    }

    fn reference() -> ObjectRef {
        ObjectRef { api_version: "v1".into(), kind: "Secret".into(), namespace: None, name: "a".into() }
    }

    #[test]
    fn an_object_that_was_read_can_be_applied_again() {
        let labels = json!({"tenon.dev/plugin": "other", "config.tenon.dev/x": "y"});
        let metadata = json!({"uid": "1", "finalizers": ["x"], "ownerReferences": [{}], "labels": labels});
        let intent = check(vec![apply(json!({"metadata": metadata, "stringData": {"k": "v"}}))]).unwrap();
        let metadata = json!({"name": "a", "namespace": "shop", "labels": {"config.tenon.dev/x": "y"}});
        let expected = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"k": "dg=="}});
        assert_eq!(intent.steps().next().unwrap().action, Action::Apply(expected, Options::default()));
    }

    #[test]
    fn a_barrier_is_kept_only_between_two_steps() {
        let (first, second) = (apply(json!({})), apply(json!({"metadata": {"name": "b"}})));
        let intent =
            check(vec![Entry::Barrier, first, Entry::Barrier, Entry::Barrier, second, Entry::Barrier]).unwrap();
        assert!(matches!(
            intent.entries[..],
            [CheckedEntry::Object(_), CheckedEntry::Barrier, CheckedEntry::Object(_)]
        ));
    }

    #[test]
    fn verbatim_keeps_nulls_and_finalizers_but_not_the_hosts() {
        let target = crate::fixtures::resource("a.io/v1", "Release", false).target("", "a");
        let cleaned = |verbatim| {
            let metadata =
                json!({"name": "a", "uid": "1", "finalizers": ["a.io/x", "tenon.dev/p"], "labels": {"a": null}});
            let mut object = json!({"metadata": metadata, "spec": {"values": {"probe": null}}});
            clean_object(&target, &mut object, &mut Options { verbatim, ..Options::default() }).map(|()| object)
        };
        let metadata = json!({"name": "a", "finalizers": ["a.io/x"], "labels": {}});
        assert_eq!(cleaned(true), Ok(json!({"metadata": metadata, "spec": {"values": {"probe": null}}})));
        assert_eq!(cleaned(false), Ok(json!({"metadata": {"name": "a", "labels": {}}, "spec": {"values": {}}})));
    }

    #[test]
    fn a_patch_cannot_reach_what_is_the_hosts() {
        for fields in [
            json!({"metadata": null}),
            json!({"metadata": {"labels": null}}),
            json!({"metadata": {"finalizers": []}}),
            json!({"metadata": {"ownerReferences": []}}),
            json!({"metadata": {"managedFields": [{}]}}),
            json!({"metadata": {"namespace": "other"}}),
            json!({"metadata": {"annotations": {"tenon.dev/adopt": "p"}}}),
        ] {
            let refusal = check(vec![Entry::Patch(reference(), fields.to_string())]).unwrap_err();
            assert_eq!(refusal.reason, Reason::InvalidPlan, "{fields}");
        }
    }

    #[test]
    fn one_bad_entry_refuses_the_plan() {
        for (entry, reason) in [
            (Entry::Delete(reference()), Reason::InvalidPlan),
            (apply(json!({"metadata": {"name": "../b"}})), Reason::InvalidPlan),
            (apply(json!({"metadata": {"name": "b"}, "data": {"k": 12345}})), Reason::InvalidPlan),
            (apply(json!({"metadata": {"namespace": "other"}})), Reason::Forbidden),
            (apply(json!({"kind": "ConfigMap"})), Reason::Forbidden),
            (
                apply(json!({"metadata": {"name": "b"}, "type": "kubernetes.io/service-account-token"})),
                Reason::Forbidden,
            ),
            (Entry::OwnedBy(reference()), Reason::Forbidden),
        ] {
            assert_eq!(check(vec![apply(json!({})), entry.clone()]).unwrap_err().reason, reason, "{entry:?}");
        }
    }
}
