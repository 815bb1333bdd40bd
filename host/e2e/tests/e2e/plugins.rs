//! The Plugin object: what the CRD refuses, and what its status says.

use std::time::Duration;

use tenon_core::json::merged;
use tenon_e2e::proxy::Fault;
use tenon_e2e::puppet::{child, write};
use tenon_e2e::{Value, World, eventually_equals, json};

#[test]
fn the_crd_refuses_what_no_plugin_may_have() {
    let world = World::shared();
    let groups = [
        "tenon.dev",
        "apiextensions.k8s.io",
        "rbac.authorization.k8s.io",
        "admissionregistration.k8s.io",
        "apiregistration.k8s.io",
        "certificates.k8s.io",
    ];
    let protected = groups.map(|group| (json!({"grants": [write(group, "Any")]}), "no plugin may write"));
    for (spec, words) in protected.into_iter().chain([
        (
            json!({"reconciles": [{"apiVersion": "tenon.dev/v1", "kind": "Plugin", "status": true}]}),
            "no plugin may write",
        ),
        (json!({"reconciles": []}), "at least 1"),
        (json!({"grants": [write("*", "Secret")]}), "apiGroup"),
        (json!({"grants": [write("", "*")]}), "kind"),
        (json!({"grants": [{"kind": "Secret", "access": "all"}]}), "supported values"),
        (json!({"grants": [{"kind": "Secret", "access": "read", "adopt": true}]}), "adopt needs"),
        (json!({"grants": [{"kind": "Secret", "access": "read", "namespaces": ["*-a"]}]}), "namespaces"),
        (json!({"limits": {"timeout": "2m"}}), "at most 60s"),
        (json!({"limits": {"memory": "2Gi"}}), "at most 1Gi"),
    ]) {
        let refusal = world.try_apply(world.plugin_manifest(&world.name, spec.clone())).unwrap_err().to_string();
        assert!(refusal.contains(words), "{spec}: {refusal}");
    }
    assert!(world.try_apply(world.plugin_manifest("a.b", json!({}))).unwrap_err().to_string().contains("DNS label"));
    world.apply(world.plugin_manifest(
        &world.name,
        json!({"grants": [{"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "access": "read"}]}),
    ));
}

#[test]
fn one_plugins_trouble_reaches_no_other() {
    let world = World::shared();
    let [empty, misspelt] = ["empty", "misspelt"].map(|suffix| format!("{}-{suffix}", world.name));
    let mut rule = world.reconciles("StrictPuppet");
    world.apply(world.plugin_manifest(&empty, json!({"reconciles": [rule]})));
    rule["labelSelector"] = "a in b".into();
    world.add_puppet_plugin(&misspelt, json!({"reconciles": [rule]}));
    let _host = world.run_puppet(json!({}));
    assert!(world.wait_reason(&format!("Plugin/{empty}"), "NoModule").contains(&format!("tenon push {empty} FILE")));
    assert!(
        world.wait_condition(&format!("Plugin/{misspelt}"), "Stalled", "InvalidSpec").contains("spec.reconciles[0]")
    );
    world.play("a", json!([child("b")]), "Reconciled");
}

/// The CRD of a kind `Late` in the world's own group, and a rule that reconciles it.
fn late_kind(world: &World, spec_schema: Value) -> (String, Value, Value) {
    let group = format!("{}.tenon.dev", world.name);
    let schema =
        json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": {"spec": spec_schema}});
    let version = json!({"name": "v1", "served": true, "storage": true, "subresources": {"status": {}}, "schema": {"openAPIV3Schema": schema}});
    let spec = json!({"group": group, "scope": "Namespaced", "names": {"kind": "Late", "plural": "lates"}, "versions": [version]});
    let crd = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("lates.{group}")}, "spec": spec});
    let rule = json!({"apiVersion": format!("{group}/v1"), "kind": "Late", "status": true});
    (group, crd, rule)
}

#[test]
fn objects_are_read_again_when_their_crd_changes() {
    let world = World::shared();
    let (_, crd, late) = late_kind(&world, json!({"type": "object"}));
    world.apply(crd);
    let script = json!([["if", "$self/spec/size", 7, [child("seven")]]]);
    let _host = world.run_puppet(json!({"reconciles": [late], "config": {"script": script}}));
    world.wait_reason(&world.plugin(), "Running");
    world.puppet_with("Late/a", json!({}));
    world.wait_ready("Late/a");
    world.apply(
        late_kind(&world, json!({"type": "object", "properties": {"size": {"type": "integer", "default": 7}}})).1,
    );
    world.wait("ConfigMap/seven", json!({}));
}

#[test]
fn a_plugin_waits_for_its_kind_each_time_that_the_crd_is_missing() {
    let world = World::shared();
    let (group, crd, late) = late_kind(&world, json!({"type": "object"}));
    let host = world.run_puppet(json!({"reconciles": [world.reconciles("Puppet"), late]}));
    world
        .puppet("a", json!([["serves", [format!("{group}/v1"), "Late"], "served"], ["status", {"served": "$served"}]]));
    let bystander = format!("{}-bystander", world.name);
    world.add_puppet_plugin(&bystander, json!({"reconciles": [world.reconciles("StrictPuppet")]}));
    for round in 0..2 {
        world.puppet_with("StrictPuppet/b", json!({"script": [child(&format!("b{round}"))]}));
        world.wait_ready("StrictPuppet/b");
        assert!(world.wait_reason(&world.plugin(), "KindNotServed").contains("Late"));
        world.wait("Puppet/a", json!({"status": {"served": false}}));
        eventually_equals(|| host.get("/readyz"), (200, "ok\n".to_owned()));
        world.apply(crd.clone());
        world.wait_reason(&world.plugin(), "Running");
        world.wait("Puppet/a", json!({"status": {"served": true}}));
        world.puppet_with("Late/a", json!({}));
        world.wait_ready("Late/a");
        world.delete(&format!("CustomResourceDefinition/lates.{group}"));
    }
    assert_eq!([world.events(&format!("Plugin/{bystander}")), world.events("StrictPuppet/b")].concat(), [""; 0]);
}

#[test]
fn a_kind_with_large_objects_is_listed_in_smaller_pages() {
    let world = World::shared();
    let (group, crd, late) = late_kind(&world, json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}));
    world.apply(crd);
    world.kubectl(&["wait", "--for=condition=Established", &format!("crd/lates.{group}")]).ok();
    for index in 0..36 {
        world.puppet_with(&format!("Late/a{index}"), json!({"filler": "x".repeat(1_000_000)}));
    }
    let _host = world.run_puppet(json!({"reconciles": [merged(&late, &json!({"status": false}))]}));
    world.wait_tally(36, 36);
    let lists = world.requests().iter().filter(|one| one.verb == "list" && one.resource == "lates").count();
    assert!(lists >= 2 + 8, "36 MB is too much for one page of 500 or 50, but there were only {lists} requests");
    world.delete(&format!("CustomResourceDefinition/lates.{group}"));
}

#[test]
fn a_restart_does_not_report_a_refused_watch_as_mended_while_its_list_is_slow() {
    let world = World::shared();
    let proxy = world.start_proxy();
    world.strip_host();
    let mut host = world.run_puppet(json!({}));
    world.wait_condition(&world.plugin(), "Stalled", "ReadFailed");
    host.terminate();

    proxy.fail(|call| call.is_list_of("puppets").then_some(Fault::Delay(Duration::from_secs(2))));
    let status_writes = || world.writes().iter().filter(|write| write.contains("plugins/status")).count();
    let lists = || world.requests().iter().filter(|it| it.verb == "list" && it.resource == "puppets").count();
    let (writes_before, lists_before) = (status_writes(), lists());
    let _host = world.start_host();
    eventually_equals(|| lists() >= lists_before + 2, true);
    assert_eq!(status_writes(), writes_before);
}

#[test]
fn a_missing_permission_is_named_and_mends_itself() {
    let world = World::shared();
    let role = |config_map_verbs, puppet_verbs| {
        let rule = |group, resources, verbs| json!({"apiGroups": [group], "resources": resources, "verbs": verbs});
        let all = json!(["*"]);
        let rules = [
            rule("tenon.dev", all.clone(), all.clone()),
            rule("apps", json!(["controllerrevisions"]), all.clone()),
            rule("coordination.k8s.io", all.clone(), all.clone()),
            rule("events.k8s.io", all.clone(), all.clone()),
            rule("apiextensions.k8s.io", all.clone(), json!(["get", "list", "watch"])),
            rule("", json!(["configmaps"]), config_map_verbs),
            rule("test.tenon.dev", all.clone(), puppet_verbs),
        ];
        world.apply(json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": world.name}, "rules": rules}));
    };
    role(json!(["get", "list", "watch"]), json!(["get"]));
    world.bind_role(&world.name);
    let host = world.run_puppet(json!({}));
    world.puppet("a", json!([child("b")]));
    let message = world.wait_condition(&world.plugin(), "Stalled", "ReadFailed");
    assert!(
        message.contains(r#"{apiGroups: ["test.tenon.dev"], resources: [puppets], verbs: [get, list, watch]}"#),
        "{message}"
    );
    assert_eq!(host.get("/readyz").0, 503);
    eventually_equals(|| host.get("/readyz/host").0, 200);

    role(json!(["get", "list", "watch"]), json!(["*"]));
    let failing =
        json!([{"reason": "WriteFailed", "message": {"$contains": "resources: [configmaps], verbs: [patch]"}}]);
    world.wait(&world.plugin(), json!({"status": {"objects": {"failing": failing}}}));
    let writing = json!(["get", "list", "watch", "create", "patch"]);
    role(writing.clone(), json!(["*"]));
    world.wait_ready("Puppet/a");

    let mut finalizing = world.reconciles("Puppet");
    finalizing["finalize"] = true.into();
    world.patch(&world.plugin(), json!({"spec": {"reconciles": [finalizing]}}));
    world.wait("Puppet/a", json!({"metadata": {"finalizers": [{"$any": true}]}}));
    role(writing.clone(), json!(["get", "list", "watch"]));
    let may_patch = ["auth", "can-i", "patch", "puppets", &format!("--as=system:serviceaccount:{}:tenon", world.name)];
    eventually_equals(|| world.kubectl(&may_patch).code, 1);
    world.delete(&world.plugin());
    assert!(world.wait_condition(&world.plugin(), "Stalled", "ReleaseFailed").contains("tenon release"));
    role(writing, json!(["*"]));
    world.wait_absent(&world.plugin());
}
