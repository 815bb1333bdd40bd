//! What the host must know of Kubernetes' own workloads and Services: which fields the API server defaults, and by
//! which keys it merges their lists.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use crate::json::{self, text};
use crate::k8s::managed::{self, Managers};
use crate::message::quote;
use crate::{ApiError, Resource};

const CONTAINER_LISTS: [&str; 2] = ["containers", "initContainers"];
/// The keyed lists in a Service's spec, each with its key field. Ports are also keyed by their protocol.
const SERVICE_KEYS: [(&str, &str); 1] = [("ports", "port")];
/// The keyed lists in a pod's spec, each with its key field.
const POD_KEYS: [(&str, &str); 5] = [
    ("containers", "name"),
    ("initContainers", "name"),
    ("volumes", "name"),
    ("imagePullSecrets", "name"),
    ("hostAliases", "ip"),
];
/// The keyed lists in a container, each with its key field. Ports are also keyed by their protocol.
const CONTAINER_KEYS: [(&str, &str); 3] = [("env", "name"), ("volumeMounts", "mountPath"), ("ports", "containerPort")];

/// Returns the path of the pod's spec in a workload, or `None` for any other kind.
fn pod_spec_of(resource: &Resource) -> Option<&'static [&'static str]> {
    match (resource.group(), resource.kind.as_str()) {
        ("", "Pod") => Some(&["spec"]),
        ("apps", "DaemonSet" | "Deployment" | "ReplicaSet" | "StatefulSet")
        | ("batch", "Job")
        | ("", "ReplicationController") => Some(&["spec", "template", "spec"]),
        ("batch", "CronJob") => Some(&["spec", "jobTemplate", "spec", "template", "spec"]),
        _ => None,
    }
}

/// Returns the path of a built-in kind's replica count, which an autoscaler may set. For a custom kind, see
/// [`replicas_path`](crate::k8s::schema::replicas_path).
pub fn replicas_of(resource: &Resource) -> Option<&'static str> {
    let scales = matches!(
        (resource.group(), resource.kind.as_str()),
        ("apps", "Deployment" | "ReplicaSet" | "StatefulSet") | ("", "ReplicationController")
    );
    scales.then_some("spec.replicas")
}

/// Whether the server sets this kind's defaults only at creation, and refuses to remove them later.
pub fn are_immutable(resource: &Resource) -> bool {
    resource.is("", "Pod") || resource.is("batch", "Job") || resource.is_volume()
}

/// Returns the `managedFields` paths of the live fields that the server derived from a value which the plan now
/// changes. They have to be removed, so that the server derives them again.
pub fn outdated(resource: &Resource, planned: &Value, live: &Value, managers: &Managers) -> Vec<Vec<String>> {
    let Some(names) = pod_spec_of(resource) else { return Vec::new() };
    let mut paths = Vec::new();
    for strategy in ["strategy", "updateStrategy"] {
        let (planned, live) = (&planned["spec"][strategy], &live["spec"][strategy]);
        let rolls = !matches!(text(&planned["type"]), "Recreate" | "OnDelete");
        if !rolls && planned["rollingUpdate"].is_null() && !live["rollingUpdate"].is_null() {
            paths.push(managed::path_of(&["spec", strategy, "rollingUpdate"]));
        }
    }

    let [planned, live] = [planned, live].map(|object| names.iter().fold(object, |value, name| &value[name]));
    let in_pod = |name: &str| managed::path_of(&[names, &[name]].concat());
    // The server copies each of these two fields to the other.
    let accounts = [in_pod("serviceAccountName"), in_pod("serviceAccount")];
    let was_planned = accounts.iter().any(|path| !managers.ours_at(path).is_null());
    if text(&planned["serviceAccountName"]).is_empty()
        && text(&planned["serviceAccount"]) != text(&live["serviceAccountName"])
        && (was_planned || !planned["serviceAccount"].is_null())
    {
        paths.extend(accounts);
    }

    for list in CONTAINER_LISTS.into_iter().filter(|_| !are_immutable(resource)) {
        let images: HashMap<_, _> =
            json::items(&live[list]).iter().map(|one| (text(&one["name"]), text(&one["image"]))).collect();
        for container in json::items(&planned[list]).iter().filter(|one| one["imagePullPolicy"].is_null()) {
            let Some(image) = images.get(text(&container["name"])) else { continue };
            let item = format!("k:{}", json!({"name": container["name"]}));
            let policy = [in_pod(list), vec![item, "f:imagePullPolicy".into()]].concat();
            if is_always_pulled(image) != is_always_pulled(text(&container["image"]))
                && !managers.is_owned_by_others(&policy)
            {
                paths.push(policy);
            }
        }
    }
    paths
}

/// Returns the planned manifest, plus any value that is needed to reset a field which the plan has dropped.
///
/// The server silently keeps some fields that an apply drops. If such a field is immutable, this returns a refusal in
/// the server's place, so that the `recreate` option can act on it.
pub fn undo_dropped(
    resource: &Resource,
    planned: &Value,
    live: &Value,
    managers: &Managers,
) -> Result<Value, ApiError> {
    let immutable = |field| Err(ApiError::invalid(field, "field is immutable"));
    if are_immutable(resource) && !outdated(resource, planned, live, managers).is_empty() {
        return immutable("serviceAccountName");
    }
    let mut body = planned.clone();
    let is_dropped =
        |name: &str| planned["spec"][name].is_null() && !managers.ours_at(&managed::path_of(&["spec", name])).is_null();
    if resource.is("", "Service") && planned["spec"]["type"] != "ExternalName" {
        if is_dropped("clusterIP") && live["spec"]["clusterIP"] == "None" {
            return immutable("spec.clusterIP");
        }
        if is_dropped("ipFamilyPolicy") && planned["spec"]["ipFamilies"].is_null() {
            json::section(&mut body, "spec")["ipFamilyPolicy"] = "SingleStack".into();
        }
    }
    Ok(body)
}

/// The default pull policy is `Always` for the tag `latest`, and for an image with neither a tag nor a digest.
fn is_always_pulled(image: &str) -> bool {
    let (name, has_digest) = image.split_once('@').map_or((image, false), |(name, _)| (name, true));
    let tag = name.rsplit('/').next().and_then(|last| last.split_once(':'));
    tag.map_or(!has_digest, |(_, tag)| tag == "latest")
}

/// Returns the `managedFields` key of a live item in a workload's or a Service's list. It is built from the item
/// itself, so it also works for an item that no manager owns.
pub(crate) fn item_name(resource: &Resource, list: &str, item: &Value) -> Option<String> {
    let keys = match resource.is("", "Service") {
        true => SERVICE_KEYS.to_vec(),
        false => pod_spec_of(resource).map(|_| [&POD_KEYS[..], &CONTAINER_KEYS].concat())?,
    };
    let (_, field) = keys.into_iter().find(|(name, _)| *name == list)?;
    let mut key = json!({field: item.get(field)?});
    if list == "ports" {
        key["protocol"] = item.get("protocol")?.clone();
    }
    Some(format!("k:{key}"))
}

/// Describes the first list in the planned object in which two items have the same key. The server would refuse the
/// apply with HTTP 500, which looks like an outage.
pub fn repeated_key(resource: &Resource, planned: &Value) -> Option<String> {
    if resource.is("", "Service") {
        return repeated_in("spec", &planned["spec"], &SERVICE_KEYS);
    }
    let names = pod_spec_of(resource)?;
    let (pod, path) = (names.iter().fold(planned, |value, name| &value[name]), names.join("."));
    let mut containers =
        CONTAINER_LISTS.into_iter().flat_map(|list| json::items(&pod[list]).iter().map(move |one| (list, one)));
    repeated_in(&path, pod, &POD_KEYS).or_else(|| {
        containers.find_map(|(list, container)| {
            repeated_in(&format!("{path}.{list}[name={}]", quote(text(&container["name"]))), container, &CONTAINER_KEYS)
        })
    })
}

fn repeated_in(path: &str, map: &Value, lists: &[(&str, &str)]) -> Option<String> {
    lists.iter().find_map(|(list, key)| {
        let mut seen = HashSet::new();
        let mut items = json::items(&map[list]).iter().filter(|item| !item[key].is_null());
        let repeated = items.find(|item| !seen.insert((&item[key], item["protocol"].as_str().unwrap_or("TCP"))))?;
        let value = repeated[key].as_str().map_or_else(|| crate::message::clip(&repeated[key].to_string(), 80), quote);
        Some(format!("{path}.{list} has two entries with the {key} {value}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::resource;

    fn deployment(pod: Value) -> Value {
        json!({"spec": {"template": {"spec": pod}}})
    }

    fn outdated_names(planned: Value, live: Value, ours: Value) -> Vec<String> {
        let set = json!({"f:spec": {"f:template": {"f:spec": ours}}});
        let managers =
            Managers::new(vec![json!({"manager": "us", "operation": "Apply", "fieldsV1": set})], "us", "apps/v1");
        let paths = outdated(&resource("apps/v1", "Deployment", true), &planned, &live, &managers);
        paths.into_iter().filter_map(|mut path| path.pop()).collect()
    }

    #[test]
    fn a_service_account_goes_under_both_names_but_only_if_it_was_planned() {
        let live = deployment(json!({"serviceAccountName": "a", "serviceAccount": "a"}));
        let after = |planned, ours| outdated_names(deployment(planned), live.clone(), ours);
        assert_eq!(after(json!({}), json!({"f:serviceAccountName": {}})), ["f:serviceAccountName", "f:serviceAccount"]);
        assert_eq!(after(json!({"serviceAccount": "b"}), json!({"f:serviceAccount": {}})).len(), 2);
        assert_eq!(after(json!({}), json!({"f:other": {}})), [""; 0]);
    }

    #[test]
    fn a_default_pull_policy_follows_the_image() {
        let running = |image| deployment(json!({"containers": [{"name": "c", "image": image}]}));
        let after = |from, to| outdated_names(running(to), running(from), json!({}));
        assert_eq!(after("r:5000/a", "r:5000/a:1"), ["f:imagePullPolicy"]);
        assert_eq!(after("a:1", "a:latest@sha256:0"), ["f:imagePullPolicy"]);
        assert_eq!(after("a:1", "a@sha256:0"), [""; 0]);
    }

    #[test]
    fn a_repeated_key_is_named_with_its_list() {
        let repeated = |container| {
            let planned = deployment(json!({"containers": [json::merged(&json!({"name": "c"}), &container)]}));
            repeated_key(&resource("apps/v1", "Deployment", true), &planned)
        };
        assert_eq!(
            repeated(json!({"env": [{"name": "A"}, {"name": "B"}, {"name": "A"}]})).unwrap(),
            r#"spec.template.spec.containers[name="c"].env has two entries with the name "A""#
        );
        assert_eq!(repeated(json!({"ports": [{"containerPort": 53}, {"containerPort": 53, "protocol": "UDP"}]})), None);
    }
}
