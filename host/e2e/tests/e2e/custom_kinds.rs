//! Parents and children of kinds that have several versions, a scale, rules, or a name like Kubernetes' own.

use std::net::TcpListener;

use tenon_core::json::merged;
use tenon_e2e::puppet::{child, config_map, with_metadata, write};
use tenon_e2e::{Value, World, eventually_equals, json, repository};

const FREE_FORM: &str = "x-kubernetes-preserve-unknown-fields";

/// The CRD of the kind `Thing`. Each version is a name, and a merge patch to its entry. The first is the stored one.
fn things(group: &str, versions: &[(&str, Value)]) -> Value {
    let version = |(index, (name, changes)): (usize, &(&str, Value))| {
        let schema = json!({"openAPIV3Schema": {"type": "object", FREE_FORM: true}});
        merged(
            &json!({"name": name, "served": true, "storage": index == 0, "schema": schema, "subresources": {"status": {}}}),
            changes,
        )
    };
    let versions: Vec<_> = versions.iter().enumerate().map(version).collect();
    let spec = json!({"group": group, "scope": "Namespaced", "names": {"kind": "Thing", "plural": "things"}, "versions": versions});
    let metadata = json!({"name": format!("things.{group}"), "annotations": {"api-approved.kubernetes.io": "unapproved, for a test"}});
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": metadata, "spec": spec})
}

fn thing(api_version: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": "Thing", "metadata": {"name": "t"}, "spec": spec})
}

/// A cluster of its own, since a broken kind would stall everyone's garbage collector. That knows the CRD from its start.
fn world_with(crd: &Value) -> World {
    let file = tempfile::Builder::new().suffix(".yaml").tempfile().unwrap();
    std::fs::write(&file, crd.to_string()).unwrap();
    let world = World::alone(&[repository().join("crds"), repository().join("host/e2e/crds"), file.path().into()]);
    ["tenon-system", "far"].into_iter().for_each(|namespace| world.add_namespace(namespace));
    world
}

fn start_host(world: &World) -> tenon_e2e::Host {
    world.start_host_with(&["--shard=default"])
}

#[test]
fn a_kind_whose_conversion_webhook_is_down_fails_only_the_prune() {
    let crd = things("a.test", &[("v1", json!({})), ("v2", json!({}))]);
    let world = world_with(&crd);
    world.add_puppet_plugin("default", json!({"grants": [write("", "ConfigMap"), write("a.test", "Thing")]}));
    world.apply(thing("a.test/v1", json!({})));
    let host = start_host(&world);
    world.play("a", json!([child("old")]), "Reconciled");
    drop(host);

    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": {"url": format!("https://{closed}")}});
    world.apply(merged(&crd, &json!({"spec": {"conversion": {"strategy": "Webhook", "webhook": webhook}}})));
    eventually_equals(|| world.kubectl(&["get", "things.v2.a.test", "t", "--request-timeout=2s"]).code, 1);
    world.puppet("a", json!([child("new"), ["status", {"done": true}]]));
    let _host = start_host(&world);
    assert!(world.wait_reason("Puppet/a", "ReadFailed").contains("Thing"));
    assert_eq!((world.config_maps(), &world.get("Puppet/a")["status"]["done"]), (vec!["new".to_owned()], &json!(true)));

    world.patch(
        "CustomResourceDefinition/things.a.test",
        json!({"spec": {"conversion": {"strategy": "None", "webhook": null}}}),
    );
    world.wait_ready("Puppet/a");
}

#[test]
fn owner_references_follow_the_parent_to_its_new_version() {
    let world = world_with(&things("a.test", &[("v2", json!({})), ("v1", json!({}))]));
    let reconciling = |version: &str| json!({"reconciles": [{"apiVersion": format!("a.test/{version}"), "kind": "Thing", "status": true}]});
    world.add_puppet_plugin("default", reconciling("v1"));
    let _host = start_host(&world);
    let once = json!(["apply", config_map("once", json!({})), {"ifAbsent": true}]);
    for (script, reason) in [
        (json!([once, child("kept"), child("unnamed")]), "Reconciled"),
        (json!([once, ["keep", ["v1", "ConfigMap", "kept"]], ["waiting", "Later"]]), "Later"),
    ] {
        world.apply(thing("a.test/v2", json!({"script": script})));
        world.wait_reason("Thing/t", reason);
    }
    // The garbage collector looks up the owner of each new child. Once v1 is gone it would get a 404 and delete the
    // child, so it must have caught up by then. It has when it deletes a later object whose owner never existed.
    let nobody = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "nobody", "uid": "none"});
    world.apply(with_metadata(config_map("garbage", json!({})), json!({"ownerReferences": [nobody]})));
    world.wait_absent("ConfigMap/garbage");

    world.patch(&world.plugin(), json!({"spec": reconciling("v2")}));
    world.apply(things("a.test", &[("v2", json!({})), ("v1", json!({"served": false}))]));
    for name in ["once", "kept", "unnamed"] {
        world.wait(
            &format!("ConfigMap/{name}"),
            json!({"metadata": {"ownerReferences": [{"apiVersion": "a.test/v2"}]}}),
        );
    }
}

#[test]
fn a_child_that_was_just_written_in_another_version_is_not_stranded() {
    let world = world_with(&things("a.test", &[("v2", json!({})), ("v1", json!({}))]));
    let proxy = world.start_proxy();
    let grants = json!([{"apiGroup": "a.test", "kind": "Thing", "access": "write", "namespaces": ["far"]}]);
    world.add_puppet_plugin("default", json!({"grants": grants}));
    let _host = start_host(&world);
    world.play("a", json!([]), "Reconciled");
    proxy.freeze_watches("/things");
    world.play(
        "a",
        json!([["apply", with_metadata(thing("a.test/v1", json!({})), json!({"namespace": "far"}))]]),
        "Reconciled",
    );
    world.delete("Puppet/a");
    world.wait_absent("Puppet/a");
    assert_eq!(world.find("Thing/far/t"), None);
}

#[test]
fn a_custom_kind_under_k8s_io_is_known_by_its_crd() {
    let rule = |rule: &str| json!([{"rule": rule, "message": "the author says no"}]);
    let spec = json!({"type": "object", "properties": {
        "size": {"type": "integer", "default": 1},
        "engine": {"type": "string", "x-kubernetes-validations": rule("self == oldSelf")},
        "tags": {"type": "object", "additionalProperties": {"type": "string"}},
    }});
    let status = json!({"type": "object", "properties": {"size": {"type": "integer"}}});
    let schema = json!({"openAPIV3Schema": {FREE_FORM: null, "properties": {"spec": spec, "status": status}}});
    let scale = json!({"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"});
    let world = world_with(&things(
        "autoscaling.k8s.io",
        &[("v1", json!({"schema": schema, "subresources": {"scale": scale}}))],
    ));
    let rules =
        json!([world.reconciles("Puppet"), {"apiVersion": "autoscaling.k8s.io/v1", "kind": "Thing", "status": true}]);
    let config = json!({"script": [["status", {"unknown": 1}]]});
    world.add_puppet_plugin(
        "default",
        json!({"reconciles": rules, "grants": [write("autoscaling.k8s.io", "Thing")], "config": config}),
    );
    let _host = start_host(&world);
    let plan = |spec| {
        world.play("a", json!([["apply", thing("autoscaling.k8s.io/v1", spec), {"recreate": true}]]), "Reconciled");
        world.get("Thing/t")
    };

    let first = plan(json!({"engine": "a", "size": 5, "tags": {"a": "b"}}));
    world.wait_event("Thing/t", "StatusFieldDropped");
    let emptied = plan(json!({"engine": "a", "tags": {}}));
    assert_eq!(
        (&emptied["spec"], &emptied["metadata"]["uid"]),
        (&json!({"engine": "a", "size": 5, "tags": {}}), &first["metadata"]["uid"])
    );
    assert_ne!(plan(json!({"engine": "b"}))["metadata"]["uid"], first["metadata"]["uid"]);
}
