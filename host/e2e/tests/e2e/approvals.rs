//! No accident lets a revision through that its trial has stopped, and a stopped one harms nobody.

use tenon_e2e::puppet::{self, child, config_map, write};
use tenon_e2e::{Host, World, eventually_equals, json};

/// Version 1 drops the child `dropped`, and so awaits approval. Both versions wait while `source` is missing.
fn with_unapproved_candidate(world: &World) -> Host {
    world.apply(config_map("source", json!({})));
    let host = world.run_puppet(json!({}));
    let wait = json!([
        "if",
        "$source",
        null,
        [["if", "$version", 1, [["apply", config_map("tried", json!({}))]]], ["waiting", "NoSource"]]
    ]);
    world.play(
        "a",
        json!([["get", ["v1", "ConfigMap", "source"], "source"], wait, ["if", "$version", 0, [child("dropped")]]]),
        "Reconciled",
    );
    world.store_module(&world.name, &puppet::module(1));
    world.wait_condition(&world.plugin(), "UpToDate", "ApprovalNeeded");
    host
}

/// Has the host judge the candidate again, and asserts that it is still held.
fn assert_still_awaiting_approval(world: &World, seconds: u32) {
    world.patch(&world.plugin(), json!({"spec": {"limits": {"timeout": format!("{seconds}s")}}}));
    world.wait_condition(&world.plugin(), "UpToDate", "ApprovalNeeded");
    assert!(world.find("ConfigMap/dropped").is_some());
}

#[test]
fn a_refusal_is_remembered_while_another_module_is_in_the_source_and_the_host_restarts() {
    let world = World::shared();
    let host = with_unapproved_candidate(&world);
    world.store_module(&world.name, b"not a module");
    world.wait_condition(&world.plugin(), "UpToDate", "InvalidModule");
    drop(host);
    world.delete("ConfigMap/source");
    world.store_module(&world.name, &puppet::module(1));
    let _host = world.start_host();
    assert_still_awaiting_approval(&world, 3);
}

#[test]
fn the_wait_for_approval_outlasts_a_missing_source_a_restart_and_a_withdrawn_grant() {
    let world = World::shared();
    let host = with_unapproved_candidate(&world);
    world.delete("ConfigMap/source");
    eventually_equals(|| world.requests().iter().any(|request| request.name == "tried" && request.is_dry_run), true);
    assert_still_awaiting_approval(&world, 3);
    drop(host);
    let _host = world.start_host();
    assert_still_awaiting_approval(&world, 4);
    world.apply(config_map("source", json!({})));
    world.patch(&world.plugin(), json!({"spec": {"grants": [{"kind": "ConfigMap", "access": "read"}]}}));
    assert_still_awaiting_approval(&world, 5);
    world.patch(&world.plugin(), json!({"spec": {"grants": [write("", "ConfigMap")], "rollout": {"maxDeletes": 1}}}));
    world.wait_absent("ConfigMap/dropped");
}

#[test]
fn a_recreated_plugin_does_not_delete_its_predecessors_children_unasked() {
    let world = World::shared();
    let _host = with_unapproved_candidate(&world);
    world.delete(&world.plugin());
    world.apply(world.plugin_manifest(&world.name, json!({})));
    assert_still_awaiting_approval(&world, 3);
    world.store_module(&world.name, &puppet::module(0));
    world.wait_reason(&world.plugin(), "Running");
}

#[test]
fn a_refused_change_of_reconciles_stops_neither_its_own_plugin_nor_another() {
    let world = World::shared();
    let _host = world.run_puppet(json!({}));
    world.play("a", json!([]), "Reconciled");
    world.add_puppet_plugin(
        &format!("{}-second", world.name),
        json!({"reconciles": [world.reconciles("StrictPuppet")], "config": {"is": "second"}}),
    );
    world.puppet_with("PlainPuppet/c", json!({}));
    let misspelt = json!({"apiVersion": puppet::API_VERSION, "kind": "Puppet", "labelSelector": "tier in gold"});
    for (index, (rule, reason)) in [
        (world.reconciles("StrictPuppet"), "TrialFailed"),
        (world.reconciles("PlainPuppet"), "TrialFailed"),
        (misspelt, "InvalidSpec"),
    ]
    .into_iter()
    .enumerate()
    {
        let only_for_the_second =
            |name: &str| json!({"script": [["if", "$config/is", "second", [child(name)], [["panic", "not mine"]]]]});
        world.puppet_with("StrictPuppet/b", only_for_the_second("first"));
        world.wait_ready("StrictPuppet/b");
        world.patch(&world.plugin(), json!({"spec": {"reconciles": [rule]}}));
        world.wait_condition(&world.plugin(), "UpToDate", reason);
        world.play("a", json!([child(&format!("a{index}"))]), "Reconciled");
        world.puppet_with("StrictPuppet/b", only_for_the_second("second"));
        world.wait_ready("StrictPuppet/b");
    }
}
