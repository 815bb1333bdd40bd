//! What a deletion takes with it, and whether it is still wanted when it is made.

use tenon_core::json::{merged, text};
use tenon_e2e::puppet::{child, config_map, deployment, secret, with_metadata, write};
use tenon_e2e::{Host, Value, World, eventually_equals, json};

use crate::children::with_far_child;

fn uid(world: &World, reference: &str) -> Value {
    world.get(reference)["metadata"]["uid"].clone()
}

/// Returns once the garbage collector has acted on every deletion so far.
fn outwait_garbage_collector(world: &World) {
    let owner = world.apply(secret("sentinel", json!({})));
    let owners = json!([{"apiVersion": "v1", "kind": "Secret", "name": "sentinel", "uid": owner["metadata"]["uid"]}]);
    world.apply(with_metadata(secret("collected", json!({})), json!({"ownerReferences": owners})));
    world.delete("Secret/sentinel");
    world.wait_absent("Secret/collected");
}

fn wait_run_under_way(host: &Host) {
    eventually_equals(|| host.metric("tenon_runs_under_way", &[]), 1.0);
}

#[test]
fn recreating_a_stateful_set_keeps_its_claims_and_the_pods_that_it_can_adopt() {
    let claim = |size| json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}});
    for (policy, app, pod_stays) in [("Delete", "db", true), ("Retain", "db", true), ("Retain", "other", false)] {
        let world = World::shared();
        let _host = world.run_puppet(json!({"grants": [write("apps", "StatefulSet")]}));
        let set = |app, size| {
            let spec = json!({
                "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim(size)}],
                "persistentVolumeClaimRetentionPolicy": {"whenDeleted": policy},
            });
            json!([["apply", merged(&deployment("db", app, json!({})), &json!({"kind": "StatefulSet", "spec": spec})), {"recreate": true}]])
        };
        world.play("a", set("db", "1Gi"), "Reconciled");
        let first = uid(&world, "StatefulSet/db");
        // There is no StatefulSet controller here, so the test makes what that would.
        let owners =
            json!([{"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "uid": first, "controller": true}]);
        let metadata = json!({"name": "data-db-0", "ownerReferences": if policy == "Delete" { owners.clone() } else { json!([]) }});
        world.apply(
            json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": claim("1Gi")}),
        );
        world.wait("ServiceAccount/default", json!({}));
        let metadata = json!({"name": "db-0", "labels": {"app": "db"}, "ownerReferences": owners});
        world.apply(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [{"name": "c", "image": "a"}]}}));
        outwait_garbage_collector(&world);

        world.kubectl(&["scale", "statefulset", "db", "--replicas=3"]).ok();
        world.play("a", set(app, "2Gi"), "Reconciled");
        assert_eq!(world.get("StatefulSet/db")["spec"]["replicas"], 3);
        assert_ne!(uid(&world, "StatefulSet/db"), first);
        assert!(world.wait_event("Puppet/a", "ClaimsKept").contains("keep their size"));
        outwait_garbage_collector(&world);
        assert_eq!(world.get("PersistentVolumeClaim/data-db-0")["metadata"]["deletionTimestamp"], Value::Null);
        if pod_stays { drop(world.get("Pod/db-0")) } else { world.wait_absent("Pod/db-0") }
    }
}

#[test]
fn an_orphaning_deletion_during_a_run_leaves_the_children() {
    let world = World::shared();
    let host = world.run_puppet(json!({"limits": {"timeout": "60s"}}));
    let changed = |value| json!(["apply", config_map("changed", json!({"k": value}))]);
    world.play("a", json!([changed("first"), child("same"), child("dropped")]), "Reconciled");
    host.wait_idle(1);
    world.puppet("a", json!([["sleep", 3], changed("second"), child("same")]));
    wait_run_under_way(&host);
    world.kubectl(&["delete", "puppet", "a", "--cascade=orphan"]).ok();
    world.wait_tally(0, 0);
    outwait_garbage_collector(&world);
    assert_eq!(world.config_maps(), ["changed", "dropped", "same"]);
}

#[test]
fn a_prune_that_is_no_longer_wanted_when_its_run_ends_is_not_made() {
    let changes_of_mind: [fn(&World); 4] = [
        |world| drop(world.puppet("a", json!([child("b")]))),
        |world| drop(world.apply(config_map("source", json!({})))),
        |world| drop(world.patch("Puppet/a", json!({"metadata": {"annotations": {"tenon.dev/paused": "true"}}}))),
        |world| drop(world.patch(&world.plugin(), json!({"spec": {"suspend": true}}))),
    ];
    for change_of_mind in changes_of_mind {
        let world = World::shared();
        world.apply(config_map("source", json!({})));
        let host = world.run_puppet(json!({"limits": {"timeout": "60s"}}));
        let source = json!(["get", ["v1", "ConfigMap", "source"], "source"]);
        world.play("a", json!([source, ["if", "$source", null, [["sleep", 3]], [child("b")]]]), "Reconciled");
        host.wait_idle(1);
        let (before, runs) = (uid(&world, "ConfigMap/b"), host.runs());
        world.delete("ConfigMap/source");
        wait_run_under_way(&host);
        change_of_mind(&world);
        eventually_equals(|| host.runs() > runs, true);
        assert_eq!(uid(&world, "ConfigMap/b"), before);
    }
}

/// The Puppet `a` with one child in its own namespace, `near`, and one in another.
fn with_near_and_far_child(world: &World) -> (Host, String) {
    let (host, far_child) = with_far_child(world);
    let grants = json!([write("", "ConfigMap"), world.get(&world.plugin())["spec"]["grants"][0]]);
    world.patch(&world.plugin(), json!({"spec": {"grants": grants}}));
    world.play("a", json!([world.get("Puppet/a")["spec"]["script"][0], child("near")]), "Reconciled");
    (host, far_child)
}

fn delete_orphaning(world: &World) {
    world.kubectl(&["delete", "puppet", "a", "--cascade=orphan", "--wait=false"]).ok();
    world.wait("Puppet/a", json!({"metadata": {"finalizers": [format!("tenon.dev/{}", world.name)]}}));
}

#[test]
fn an_orphaning_deletion_that_no_host_saw_shows_on_a_child_that_lost_its_owner() {
    let world = World::shared();
    let (host, far_child) = with_near_and_far_child(&world);
    drop(host);
    delete_orphaning(&world);
    let _host = world.start_host();
    world.wait_absent("Puppet/a");
    assert!(world.find("ConfigMap/near").is_some() && world.find(&far_child).is_some());
}

#[test]
fn an_orphaning_deletion_of_a_paused_or_suspended_parent_is_stored_for_the_next_host() {
    for is_suspended in [false, true] {
        let world = World::shared();
        let (host, far_child) = with_far_child(&world);
        let stop = |is_stopped: bool| match is_suspended {
            true => world.patch(&world.plugin(), json!({"spec": {"suspend": is_stopped}})),
            false => world
                .patch("Puppet/a", json!({"metadata": {"annotations": {"tenon.dev/paused": is_stopped.to_string()}}})),
        };
        stop(true);
        world.wait_reason(&world.plugin(), if is_suspended { "Suspended" } else { "Running" });
        delete_orphaning(&world);
        world.wait("Puppet/a", json!({"metadata": {"annotations": {"tenon.dev/orphan": "true"}}}));
        drop(host);
        stop(false);
        let _host = world.start_host();
        world.wait_absent("Puppet/a");
        assert!(world.find(&far_child).is_some());
    }
}

#[test]
fn the_orphan_annotation_keeps_all_children_under_a_plain_deletion_whether_or_not_a_host_saw_it_first() {
    for is_seen_first in [true, false] {
        let world = World::shared();
        let (host, far_child) = with_near_and_far_child(&world);
        let running = is_seen_first.then_some(host);
        let annotations = json!({"tenon.dev/orphan": "True", "tenon.dev/paused": is_seen_first.to_string()});
        world.patch("Puppet/a", json!({"metadata": {"annotations": annotations}}));
        running.iter().for_each(|_| drop(world.wait("ConfigMap/near", json!({"metadata": {"ownerReferences": null}}))));
        world.delete("Puppet/a");
        world.patch("Puppet/a", json!({"metadata": {"annotations": {"tenon.dev/paused": null}}}));
        let _host = running.unwrap_or_else(|| world.start_host());
        world.wait_absent("Puppet/a");
        outwait_garbage_collector(&world);
        assert!(world.find("ConfigMap/near").is_some() && world.find(&far_child).is_some());
    }
}

/// A plan entry for a ConfigMap that the API server refuses, since a key may not have a space.
fn refused(name: &str, namespace: &str, retain: bool) -> Value {
    let object = with_metadata(config_map(name, json!({"no spaces": ""})), json!({"namespace": namespace}));
    json!(["apply", object, {"retain": retain}])
}

#[test]
fn retain_holds_though_the_update_that_brings_it_is_refused() {
    let world = World::shared();
    let (_host, far_child) = with_near_and_far_child(&world);
    let far = format!("{}-far", world.name);
    let script = json!([refused("near", &world.name, true), refused("b", &far, true), child("other")]);
    world.play("a", script, "WriteFailed");
    world.wait("ConfigMap/other", json!({}));
    world.delete("Puppet/a");
    world.wait_absent("Puppet/a");
    outwait_garbage_collector(&world);
    assert!(world.find(&far_child).is_some());
    world.wait_absent("ConfigMap/other");
    assert_eq!(world.config_maps(), ["near"]);
}

#[test]
fn a_child_whose_update_is_refused_gets_its_owner_back_when_the_orphan_annotation_goes() {
    let world = World::shared();
    let (_host, far_child) = with_near_and_far_child(&world);
    let annotate = |value| world.patch("Puppet/a", json!({"metadata": {"annotations": {"tenon.dev/orphan": value}}}));
    annotate(json!("true"));
    world.wait("ConfigMap/near", json!({"metadata": {"ownerReferences": null}}));
    world.play("a", json!([refused("near", &world.name, false)]), "WriteFailed");
    annotate(Value::Null);
    world.wait("ConfigMap/near", json!({"metadata": {"ownerReferences": [{"uid": uid(&world, "Puppet/a")}]}}));
    world.delete("Puppet/a");
    world.wait_absent("ConfigMap/near");
    world.wait_absent(&far_child);
}

#[test]
fn children_that_a_recreated_parent_could_not_reclaim_go_only_if_a_host_saw_a_plain_deletion() {
    for case in ["seen", "no host", "broken watch"] {
        let world = World::shared();
        let proxy = world.start_proxy();
        let (mut host, far_child) = with_near_and_far_child(&world);
        let far_entry = world.get("Puppet/a")["spec"]["script"][0].take();
        world.kubectl(&["delete", "puppet", "a", "--cascade=orphan"]).ok();
        world.play("a", json!([far_entry, refused("near", &world.name, false)]), "WriteFailed");
        match case {
            "seen" => world.delete("Puppet/a"),
            "no host" => {
                drop(host);
                delete_orphaning(&world);
                host = world.start_host();
            }
            _ => {
                proxy.freeze_watches("/puppets");
                delete_orphaning(&world);
                proxy.expire_watches();
            }
        }
        world.wait_absent("Puppet/a");
        let are_gone = ["ConfigMap/near", &far_child].map(|child| world.find(child).is_none());
        assert_eq!(are_gone, [case == "seen"; 2], "{case}: {}", host.log());
    }
}

#[test]
fn a_foreground_deletion_waits_for_the_children_in_every_namespace() {
    let world = World::shared();
    let (host, far_child) = with_near_and_far_child(&world);
    let set_finalizers =
        |child: &str, finalizers: Value| world.patch(child, json!({"metadata": {"finalizers": finalizers}}));
    ["ConfigMap/near", &far_child]
        .into_iter()
        .for_each(|child| drop(set_finalizers(child, json!(["test.tenon.dev/hold"]))));
    world.kubectl(&["delete", "puppet", "a", "--cascade=foreground", "--wait=false"]).ok();
    for child in ["ConfigMap/near", &far_child] {
        world.wait(child, json!({"metadata": {"deletionTimestamp": {"$any": true}}}));
        outwait_garbage_collector(&world);
        host.wait_idle(1);
        let sign = if child == far_child { format!("tenon.dev/{}", world.name) } else { "foregroundDeletion".into() };
        assert!(world.get("Puppet/a")["metadata"]["finalizers"].as_array().unwrap().contains(&sign.into()));
        set_finalizers(child, Value::Null);
    }
    world.wait_absent("Puppet/a");
}

#[test]
fn a_role_that_does_not_allow_blocking_fails_no_write_and_causes_none_later() {
    let world = World::shared();
    world.limit_host_to(&[("test.tenon.dev", &["puppets", "puppets/status"])]);
    let host = world.run_puppet(json!({}));
    world.play("a", json!([child("b")]), "Reconciled");
    world.wait("ConfigMap/b", json!({"metadata": {"ownerReferences": [{"name": "a", "blockOwnerDeletion": null}]}}));
    assert!(host.log().contains("foreground deletion will not wait"));
    world.wait_tally(1, 1);
    world.assert_restart_writes_nothing(host, 1);
}

#[test]
fn a_parent_that_was_deleted_before_its_plugin_takes_its_far_child_along_though_no_host_ran() {
    let world = World::shared();
    let (host, far_child) = with_far_child(&world);
    drop(host);
    world.delete("Puppet/a");
    world.delete(&world.plugin());
    let _host = world.start_host();
    world.wait_absent(&world.plugin());
    assert_eq!((world.find("Puppet/a"), world.find(&far_child)), (None, None));
}

#[test]
fn the_far_child_of_a_deleted_plugins_deleted_parent_goes_only_if_finalize_agrees() {
    for (finalize, stays) in [(json!([]), false), (json!([["waiting", "BackupRunning"]]), true)] {
        let world = World::shared();
        let (host, far_child) = with_far_child(&world);
        let rule = merged(&world.reconciles("Puppet"), &json!({"finalize": true}));
        world.patch(&world.plugin(), json!({"spec": {"reconciles": [rule], "config": {"finalize": finalize}}}));
        world.wait_condition(&world.plugin(), "UpToDate", "Current");
        drop(host);
        world.delete("Puppet/a");
        world.delete(&world.plugin());
        let _host = world.start_host();
        world.wait_absent(&world.plugin());
        assert_eq!((world.find("Puppet/a"), world.find(&far_child).is_some()), (None, stays));
    }
}

#[test]
fn a_replica_count_outlasts_a_recreation_that_has_to_wait_and_a_restart() {
    let world = World::shared();
    let host = world.run_puppet(json!({"grants": [write("apps", "Deployment")]}));
    let script = |app| json!([["apply", deployment("d", app, json!({})), {"recreate": true}]]);
    world.play("a", script("first"), "Reconciled");
    world.patch("Deployment/d", json!({"spec": {"replicas": 4}, "metadata": {"finalizers": ["test.tenon.dev/hold"]}}));
    world.play("a", script("second"), "WriteFailed");
    drop(host);
    world.patch("Deployment/d", json!({"metadata": {"finalizers": null}}));
    let _host = world.start_host();
    world.wait_ready("Puppet/a");
    assert_eq!(world.get("Deployment/d")["spec"]["replicas"], 4);
    assert_eq!(world.get("Puppet/a")["metadata"]["annotations"], Value::Null);
}

#[test]
fn a_parent_that_was_deleted_after_its_plugin_leaves_its_far_child_though_no_host_ran() {
    let world = World::shared();
    let (host, far_child) = with_far_child(&world);
    drop(host);
    world.delete(&world.plugin());
    world.delete("Puppet/a");
    let _host = world.start_host();
    world.wait_absent("Puppet/a");
    assert!(world.find(&far_child).is_some());
}

#[test]
fn a_child_that_would_take_its_parent_along_is_not_pruned() {
    let world = World::shared();
    let _host = world.run_puppet(json!({"grants": [write("", "ConfigMap"), write("test.tenon.dev", "Puppet")]}));
    world.play("a", json!([child("owner")]), "Reconciled");
    world.play("a", json!([["ownedBy", ["v1", "ConfigMap", "owner"]]]), "Reconciled");
    let owners =
        json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": uid(&world, "ConfigMap/owner")}]);
    world.apply(with_metadata(config_map("between", json!({})), json!({"ownerReferences": owners})));
    world.play("a", json!([["ownedBy", ["v1", "ConfigMap", "between"]]]), "Reconciled");
    world.play("a", json!([["ownedBy", ["v1", "ConfigMap", "between"]], ["status", {"runs": "again"}]]), "Reconciled");
    assert_eq!(world.config_maps(), ["between", "owner"]);
    assert!(world.wait_event("Puppet/a", "NotPruned").contains("/owner"));
}

#[test]
fn a_prune_past_the_limit_is_held_until_the_annotation_lets_just_that_one_through() {
    let world = World::shared();
    let _host = world.run_puppet(json!({"limits": {"maxPrunes": 5}}));
    let (twenty, one) = (json!([["repeat", 20, [child("c{i}")]]]), json!([child("new"), ["status", {"done": true}]]));
    world.play("a", twenty.clone(), "Reconciled");
    let message = world.play("a", one.clone(), "PruneHeld");
    assert_eq!((world.config_maps().len(), &world.get("Puppet/a")["status"]["done"]), (21, &json!(true)));

    let follow =
        |message: &str| world.kubectl(&Vec::from_iter(message.split_once("kubectl ").unwrap().1.split(' '))).ok();
    follow(&message);
    world.wait_ready("Puppet/a");
    assert_eq!(world.config_maps(), ["new"]);
    world.play("a", twenty, "Reconciled");
    follow(&world.play("a", one, "PruneHeld"));
    world.wait_absent("ConfigMap/c0");
}

#[test]
fn a_trial_refuses_a_revision_whose_prunes_would_be_held() {
    let world = World::shared();
    let _host =
        world.run_puppet(json!({"limits": {"maxPrunes": 1}, "rollout": {"maxDeletes": 9}, "config": {"count": 3}}));
    world.play("a", json!([["repeat", "$config/count", [child("c{i}")]]]), "Reconciled");
    world.patch(&world.plugin(), json!({"spec": {"config": {"count": 1}}}));
    assert!(world.wait_condition(&world.plugin(), "UpToDate", "TrialFailed").contains("PruneHeld"));
    world.patch(&world.plugin(), json!({"spec": {"config": {"count": 2}}}));
    world.wait_absent("ConfigMap/c2");
}

#[test]
fn a_deletion_that_a_withdrawn_grant_hid_from_the_trial_needs_approval_when_the_grant_is_back() {
    for while_stopped in [false, true] {
        let world = World::shared();
        let (plugin, both) = (world.plugin(), [write("", "ConfigMap"), write("", "Secret")]);
        let host = world
            .run_puppet(json!({"grants": both, "config": {"script": [child("a"), ["apply", secret("b", json!({}))]]}}));
        world.puppet_with("Puppet/a", json!({}));
        world.wait_ready("Puppet/a");
        world.patch(&plugin, json!({"spec": {"grants": [both[0]], "config": {"script": [child("a")]}}}));
        world.wait_condition(&plugin, "UpToDate", "Current");

        let running = (!while_stopped).then_some(host);
        world.patch(&plugin, json!({"spec": {"grants": both}}));
        let host = running.unwrap_or_else(|| world.start_host());
        assert!(world.wait_condition(&plugin, "UpToDate", "ApprovalNeeded").contains("Secret"));
        world.wait_reason("Puppet/a", "PruneHeld");
        world.tenon(&["diff", &world.name]).says(1, &["1 to delete"]);
        drop(host);
        let host = world.start_host();
        host.wait_idle(1);
        assert!(world.find("Secret/b").is_some());

        world.tenon(&["approve", &world.name, text(&world.get(&plugin)["status"]["active"]["revision"])]).ok();
        world.wait_absent("Secret/b");
        world.wait_ready("Puppet/a");
    }
}

#[test]
fn neither_an_earlier_approval_nor_a_pin_covers_what_a_later_grant_would_delete() {
    for field in ["approve", "pin"] {
        let world = World::shared();
        let (plugin, both) = (world.plugin(), [write("", "ConfigMap"), write("", "Secret")]);
        let _host =
            world.run_puppet(json!({"grants": both, "config": {"script": [["apply", secret("b", json!({}))]]}}));
        world.puppet_with("Puppet/a", json!({}));
        world.wait_ready("Puppet/a");
        world.patch(&plugin, json!({"spec": {"grants": [both[0]], "config": {"script": []}}}));
        world.wait_condition(&plugin, "UpToDate", "Current");
        let revision = &world.get(&plugin)["status"]["active"]["revision"];
        world.patch(&plugin, json!({"spec": {"rollout": {field: revision}}}));
        world.wait_condition(&plugin, "UpToDate", if field == "pin" { "Pinned" } else { "Current" });

        world.patch(&plugin, json!({"spec": {"grants": both}}));
        world.wait_condition(&plugin, "UpToDate", "ApprovalNeeded");
        let message = world.wait_reason("Puppet/a", "PruneHeld");
        assert!(world.find("Secret/b").is_some());
        world.tenon(&Vec::from_iter(message.split_once("run: tenon ").unwrap().1.split(' '))).ok();
        world.wait_absent("Secret/b");
    }
}

#[test]
fn a_new_grant_beside_a_refused_candidate_blocks_no_later_prune() {
    let world = World::shared();
    let _host = world.run_puppet(json!({}));
    let fails = json!(["if", "$config/broken", true, [["failed", "Broken"]]]);
    world.play("a", json!([fails, child("old")]), "Reconciled");
    let grants = [write("", "ConfigMap"), write("", "Secret")];
    world.patch(&world.plugin(), json!({"spec": {"grants": grants, "config": {"broken": true}}}));
    world.wait_condition(&world.plugin(), "UpToDate", "TrialFailed");
    world.play("a", json!([fails, ["apply", secret("new", json!({}))]]), "Reconciled");
    assert_eq!(world.config_maps(), [""; 0]);
}

#[test]
fn a_terminating_namespace_does_not_keep_the_rest_from_being_pruned() {
    let world = World::shared();
    let going = format!("{}-going", world.name);
    world.add_namespace(&going);
    let _host = world
        .run_puppet(json!({"grants": [{"kind": "ConfigMap", "access": "write", "namespaces": [world.name, going]}]}));
    let there = |name| json!(["apply", with_metadata(config_map(name, json!({})), json!({"namespace": going}))]);
    world.play("a", json!([there("held"), there("gone"), child("old")]), "Reconciled");
    world.patch(&format!("ConfigMap/{going}/held"), json!({"metadata": {"finalizers": ["test.tenon.dev/hold"]}}));
    world.delete(&format!("Namespace/{going}"));
    world.wait_absent(&format!("ConfigMap/{going}/gone"));

    let message = world.play("a", json!([there("held"), there("gone"), child("new")]), "WriteFailed");
    assert!(message.contains(&format!("the namespace {going} is being terminated")), "{message}");
    eventually_equals(|| world.config_maps(), ["new"]);
}
