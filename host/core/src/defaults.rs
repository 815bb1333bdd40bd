//! What the API server fills in on Kubernetes' own workloads, and how it keys their lists.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use crate::Resource;
use crate::api::ApiError;
use crate::json::{self, text};
use crate::managed::{self, Managers};
use crate::target::quote;

const CONTAINER_LISTS: [&str; 2] = ["containers", "initContainers"];

/// The path of the pod's spec in a workload.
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

/// The path of the count that an autoscaler sets. A CRD states its own.
pub fn replicas_of(resource: &Resource) -> Option<&'static str> {
    let scales = matches!(
        (resource.group(), resource.kind.as_str()),
        ("apps", "Deployment" | "ReplicaSet" | "StatefulSet") | ("", "ReplicationController")
    );
    scales.then_some("spec.replicas")
}

/// Whether the server fills fields of this kind in only when it is created, and refuses their removal.
pub fn are_immutable(resource: &Resource) -> bool {
    resource.is("", "Pod") || resource.is("batch", "Job") || resource.is_volume()
}

/// The live fields that the server derived from a value which the plan now changes, as `managedFields` paths.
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

/// The planned object with whatever else it takes to undo a field that it has dropped. The server keeps some of those
/// as they are, and one that it could not change anyway is refused here, so that `recreate` can act on it.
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

/// Names a list of the planned object in which two items have the same key. An apply refuses that with HTTP 500.
pub fn repeated_key(resource: &Resource, planned: &Value) -> Option<String> {
    if resource.is("", "Service") {
        return repeated_in("spec", &planned["spec"], &[("ports", "port")]);
    }
    let names = pod_spec_of(resource)?;
    let (pod, path) = (names.iter().fold(planned, |value, name| &value[name]), names.join("."));
    let in_pod = [
        ("containers", "name"),
        ("initContainers", "name"),
        ("volumes", "name"),
        ("imagePullSecrets", "name"),
        ("hostAliases", "ip"),
    ];
    let in_container = [("env", "name"), ("volumeMounts", "mountPath"), ("ports", "containerPort")];
    let mut containers =
        CONTAINER_LISTS.into_iter().flat_map(|list| json::items(&pod[list]).iter().map(move |one| (list, one)));
    repeated_in(&path, pod, &in_pod).or_else(|| {
        containers.find_map(|(list, container)| {
            repeated_in(&format!("{path}.{list}[name={}]", quote(text(&container["name"]))), container, &in_container)
        })
    })
}

fn repeated_in(path: &str, holder: &Value, lists: &[(&str, &str)]) -> Option<String> {
    lists.iter().find_map(|(list, key)| {
        let mut seen = HashSet::new();
        let mut items = json::items(&holder[list]).iter().filter(|item| !item[key].is_null());
        let repeated = items.find(|item| !seen.insert((&item[key], item["protocol"].as_str().unwrap_or("TCP"))))?;
        let value = repeated[key].as_str().map_or_else(|| crate::fault::clip(&repeated[key].to_string(), 80), quote);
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
