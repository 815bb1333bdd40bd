//! The health of objects. `statuses.json` is what real controllers wrote, as `tools/capture_statuses.py` recorded it.

use serde_json::{Value, json};
use tenon_core::json::{items, merged, text};
use tenon_core::k8s::health::Health;
use tenon_core::{Object, Resource};

fn verdict(object: &Value) -> String {
    let (api_version, kind) = (text(&object["apiVersion"]).into(), text(&object["kind"]).into());
    let resource = Resource { api_version, kind, plural: String::new(), namespaced: true, has_status: true };
    let health = Health::of(&resource, &Object::parse(&resource, &object.to_string()).unwrap());
    format!("{health:?}").split('(').next().unwrap().to_owned()
}

#[test]
fn workloads_are_judged_rightly_from_what_their_controllers_wrote() {
    let recorded: Value = serde_json::from_str(include_str!("statuses.json")).unwrap();
    assert!(items(&recorded["entries"]).len() > 30);
    for entry in items(&recorded["entries"]) {
        assert_eq!(verdict(&entry["object"]), entry["verdict"], "{}: {}", entry["object"]["kind"], entry["story"]);
    }
}

#[test]
fn any_other_kind_is_judged_by_its_conditions() {
    let with = |kind, status| json!({"status": {"conditions": [{"type": kind, "status": status}]}});
    let deleted = json!({"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}});
    for (fields, expected) in [
        (json!({}), "Current"),
        (json!({"status": "anything"}), "Current"),
        (with("Available", "False"), "Current"),
        (with("Ready", "True"), "Current"),
        (with("Ready", "Unknown"), "InProgress"),
        (with("Reconciling", "True"), "InProgress"),
        (with("Stalled", "True"), "Failed"),
        (merged(&with("Stalled", "True"), &json!({"status": {"observedGeneration": 1}})), "InProgress"),
        (merged(&with("Ready", "True"), &deleted), "InProgress"),
        (deleted.clone(), "Current"),
    ] {
        let object = json!({"apiVersion": "a.io/v1", "kind": "A", "metadata": {"name": "a", "generation": 2}});
        assert_eq!(verdict(&merged(&object, &fields)), expected, "{fields}");
    }
}
