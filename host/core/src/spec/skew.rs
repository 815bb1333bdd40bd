//! Reads and writes Plugin objects whose CRD may be newer than this host.
//!
//! An upgrade replaces the CRD before the hosts, so an old host meets new fields. It must keep running, must not guess
//! at what a new field allows, and must not erase what a newer host has noted in the status.

use std::sync::LazyLock;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::crd::structural;
use super::delegates::Delegates;
use super::endpoint::Endpoint;
use super::plugin::{Behaviour, Grant, Plugin, Spec};
use super::status::{Source, Status};
use crate::json;
use crate::k8s::schema;

static SPEC_SCHEMA: LazyLock<Value> = LazyLock::new(structural::<Spec>);
static STATUS_SCHEMA: LazyLock<Value> = LazyLock::new(structural::<Status>);

/// A Plugin as far as this host understands it.
pub struct Understood {
    /// The Plugin without what is unknown. Its `reconciles` is not checked yet, since a bad one is only a candidate.
    pub plugin: Plugin,
    /// What was left out, in words.
    pub ignored: Vec<String>,
}

/// Reads a Plugin from the cluster. A grant, an endpoint or `delegates` with anything unknown in it is ignored whole,
/// since that may narrow it.
pub fn read_plugin(object: &Value) -> Result<Understood, String> {
    if let Ok(plugin) = Plugin::parse(object) {
        return Ok(Understood { plugin, ignored: Vec::new() });
    }
    let (mut known, mut ignored) = (object.clone(), Vec::new());
    let spec = json::section(&mut known, "spec");
    drop_unknown_entries::<Grant>(spec, "grants", &mut ignored);
    drop_unknown_entries::<Endpoint>(spec, "endpoints", &mut ignored);
    if let Err(error) = Option::<Delegates>::deserialize(&spec["delegates"]) {
        ignored.push(format!("the whole of spec.delegates ({error})"));
        spec["delegates"] = json!({});
    }
    ignored.extend(schema::prune(spec, &SPEC_SCHEMA, "spec"));
    ignored.dedup();
    Ok(Understood { plugin: Plugin::parse(&known)?, ignored })
}

fn drop_unknown_entries<T: DeserializeOwned>(spec: &mut Value, list: &str, ignored: &mut Vec<String>) {
    let Some(entries) = spec.get_mut(list).and_then(Value::as_array_mut) else { return };
    for (index, entry) in std::mem::take(entries).into_iter().enumerate() {
        match T::deserialize(&entry) {
            Ok(_) => entries.push(entry),
            Err(error) => ignored.push(format!("the whole of spec.{list}[{index}] ({error})")),
        }
    }
}

/// Reads the `config` and `reconciles` of a stored revision, without the fields that a newer host may have added.
pub fn read_behaviour(line: &[u8]) -> Option<Behaviour> {
    let mut known = serde_json::from_slice(line).ok()?;
    schema::prune(&mut known, &SPEC_SCHEMA, "spec");
    Behaviour::deserialize(known).ok()
}

/// Reads a Plugin's status. One field that cannot be understood costs none of the others.
pub fn read_status(stored: &Value) -> Status {
    Status::deserialize(stored).unwrap_or_else(|_| {
        let mut known = stored.clone();
        for pointer in ["/tried/grants", "/rollout/tried/grants"] {
            if let Some(grants) = known.pointer_mut(pointer).and_then(Value::as_array_mut) {
                grants.retain(|grant| Grant::deserialize(grant).is_ok());
            }
        }
        // A revision runs from its stored copy, so it must not be forgotten over where it first came from.
        let entries = (0..json::items(&stored["history"]).len()).map(|index| format!("/history/{index}/source"));
        for pointer in entries.chain(["/active/source".into(), "/rollout/source".into()]) {
            if let Some(source) = known.pointer_mut(&pointer).filter(|source| Source::deserialize(&**source).is_err()) {
                *source = json!(Source::Image);
            }
        }
        schema::prune(&mut known, &STATUS_SCHEMA, "status");
        json::object_mut(&mut known).retain(|name, field| Status::deserialize(json!({name: field})).is_ok());
        Status::deserialize(known).unwrap_or_default()
    })
}

/// The merge patch that turns the stored status into `after`, and leaves unknown fields as they are.
pub fn status_patch(stored: &Value, after: &Status) -> Value {
    let before = json!(read_status(stored));
    let mut patch = json::patch_between(&before, &json!(after));
    // A merge patch replaces a list whole, so what is unknown in its items has to be sent again.
    for (list, key) in [("conditions", "type"), ("history", "revision")] {
        for item in patch.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            let earlier =
                |status: &'_ Value| json::items(&status[list]).iter().find(|old| old[key] == item[key]).cloned();
            if let (Some(whole), Some(known)) = (earlier(stored), earlier(&before)) {
                let unknown = json::fields(&whole).filter(|(name, _)| known.get(name).is_none());
                let unknown: Map<_, _> = unknown.map(|(name, field)| (name.clone(), field.clone())).collect();
                *item = json::merged(&unknown.into(), item);
            }
        }
    }
    patch
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unknown_fields_are_named_and_a_grant_that_has_one_gives_nothing() {
        let spec = json!({
            "steps": 1,
            "config": {"free": {"form": 1}},
            "limits": {"timeout": "5s", "fuel": 1},
            "reconciles": [{"apiVersion": "a.io/v1", "kind": "A", "fresh": true}],
            "grants": [
                {"kind": "Secret", "access": "write", "selector": "a=b"},
                {"kind": "Pod", "access": "read"},
                {"kind": "Role", "access": "delegate"},
            ],
        });
        let object = json!({"apiVersion": "tenon.dev/v1", "kind": "Plugin", "metadata": {"name": "p"}, "spec": spec});
        let Understood { plugin, ignored } = read_plugin(&object).unwrap();
        assert_eq!(plugin.spec.grants.iter().map(|grant| &grant.kind).collect::<Vec<_>>(), ["Pod"]);
        assert_eq!((&*plugin.spec.limits.timeout, json!(plugin.spec.config)), ("5s", spec["config"].clone()));
        assert!(ignored[0].contains("grants[0] (unknown field `selector`") && ignored[1].contains("`delegate`"));
        assert_eq!(ignored[2..], ["spec.limits.fuel", "spec.reconciles.fresh", "spec.steps"]);
        assert!(Plugin::from_manifest(&object).is_err(), "in a file it is more likely a typing mistake");
    }

    #[test]
    fn delegates_with_an_unknown_field_hand_out_nothing() {
        let spec = json!({"reconciles": [], "delegates": {"groups": ["*"], "exceptGroups": ["admins"]}});
        let object = json!({"apiVersion": "tenon.dev/v1", "kind": "Plugin", "metadata": {"name": "p"}, "spec": spec});
        let Understood { plugin, ignored } = read_plugin(&object).unwrap();
        assert_eq!(plugin.spec.delegates, Some(Delegates::default()));
        assert!(ignored[0].contains("exceptGroups"), "{ignored:?}");
    }

    #[test]
    fn a_revision_that_a_newer_host_accepted_can_still_be_restored() {
        let line = json!({"config": {"a": 1}, "reconciles": [{"apiVersion": "a.io/v1", "kind": "A", "fresh": true}]});
        let behaviour = read_behaviour(line.to_string().as_bytes()).unwrap();
        assert_eq!((json!(behaviour.config), &*behaviour.reconciles[0].kind), (json!({"a": 1}), "A"));

        let entry = json!({"revision": "r", "digest": "d", "specDigest": "s", "source": "Torrent"});
        let stored = json!({"active": entry, "history": [entry]});
        let status = read_status(&stored);
        assert_eq!(status.active_entry().unwrap().revision, "r");
        assert_eq!(status_patch(&stored, &status), json!({}));
    }

    #[test]
    fn unknown_status_fields_hide_nothing_and_are_kept() {
        let entry = json!({"revision": "r", "digest": "d", "specDigest": "s", "source": "Image", "signer": "x"});
        let ready = json!({"type": "Ready", "status": "True", "reason": "R", "message": "", "lastTransitionTime": "t", "weight": 2});
        let stored = json!({
            "weather": {"step": 1},
            "history": [entry],
            "conditions": [ready],
            "claims": [{"apiVersion": "a.io/v1", "kind": "A", "fresh": true}],
            "tried": {"grants": [{"kind": "Secret", "access": "write", "selector": "a=b"}]},
            "candidate": {"revision": "c", "digest": "d", "source": "Torrent"},
        });
        let mut status = read_status(&stored);
        assert_eq!((status.history.len(), status.claims.len(), &status.candidate), (1, 1, &None));
        assert_eq!(status.tried.as_ref().unwrap().grants, []);
        assert_eq!(status_patch(&stored, &status), json!({}));

        (status.conditions[0].status, status.history[0].digest) = ("False".into(), "e".into());
        let mut expected = stored.clone();
        (expected["conditions"][0]["status"], expected["history"][0]["digest"]) = ("False".into(), "e".into());
        assert_eq!(json::merged(&stored, &status_patch(&stored, &status)), expected);
    }
}
