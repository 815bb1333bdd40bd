//! Rollouts in steps. There is no kubelet here, so a child's health is a `Ready` condition that the test sets.

use std::collections::BTreeMap;

use rustix::process::Signal;
use tenon_core::json::{merged, text};
use tenon_e2e::puppet::{self, write};
use tenon_e2e::{Host, Ran, Value, World, eventually, eventually_equals, json};

/// A child that no Plugin here reconciles. Its spec shows the module's version and the config.
fn gadget(name: &str) -> Value {
    let spec = json!({"version": "$version", "colour": "$config/colour"});
    json!(["apply", {"apiVersion": puppet::API_VERSION, "kind": "PlainPuppet", "metadata": {"name": name}, "spec": spec}])
}

/// The Puppets `p0` to `p5`, each with a child of its name. A step lasts until `soak` is shortened.
fn start(world: &World, rollout: Value) -> Host {
    let rollout = merged(&json!({"steps": [1, "50%"], "soak": "1h"}), &rollout);
    let grants = [write("", "ConfigMap"), write("test.tenon.dev", "PlainPuppet"), write("test.tenon.dev", "Puppet")];
    world.add_puppet_plugin(&world.name, json!({"grants": grants, "rollout": rollout}));
    let host = restart(world);
    (0..6).for_each(|index| drop(world.puppet(&format!("p{index}"), json!([gadget(&format!("p{index}"))]))));
    world.wait_tally(6, 6);
    host
}

fn restart(world: &World) -> Host {
    world.start_host_with(&["--lease-duration=4s"])
}

fn set_rollout(world: &World, rollout: Value) {
    world.patch(&world.plugin(), json!({"spec": {"rollout": rollout}}));
}

fn set_ready(world: &World, child: &str, condition: &str, status: &str) {
    let conditions = json!([{"type": condition, "status": status, "reason": "Broken"}]);
    world.patch(&format!("PlainPuppet/{child}"), json!({"status": {"conditions": conditions}}));
}

/// One digit for each child, in the order of their names.
fn versions(world: &World) -> String {
    world.list("PlainPuppet", &world.name).iter().map(|child| child["spec"]["version"].to_string()).collect()
}

#[track_caller]
fn wait_step(world: &World, step: u32, moved: u32, expected: &str) {
    world.wait(&world.plugin(), json!({"status": {"rollout": {"step": step, "moved": moved}}}));
    eventually_equals(|| versions(world), expected);
}

/// How often the hosts have written each child.
fn writes(world: &World) -> Vec<usize> {
    let mut counts = BTreeMap::new();
    world
        .writes()
        .into_iter()
        .filter(|it| it.contains(" plainpuppets "))
        .for_each(|it| *counts.entry(it).or_default() += 1);
    counts.into_values().collect()
}

fn push(world: &World, version: u32) -> Ran {
    world.tenon(&["push", &world.name, world.file("module.wasm", puppet::module(version)).to_str().unwrap()])
}

fn explain(world: &World, object: &str) -> Value {
    serde_json::from_str(&world.tenon(&["explain", object, "-ojson"]).ok()).unwrap()
}

#[test]
fn a_good_revision_moves_step_by_step_through_a_crash_and_a_suspension_and_writes_each_child_once() {
    let world = World::shared();
    let host = start(&world, json!({"first": "env=staging"}));
    world.patch("Puppet/p4", json!({"metadata": {"labels": {"env": "staging"}}}));
    world.store_module(&world.name, &puppet::module(1));
    wait_step(&world, 1, 1, "000010");
    world.wait_condition(&world.plugin(), "Reconciling", "Rolling");
    let status = world.get(&world.plugin())["status"].take();
    assert_eq!(status["rollout"]["changed"], 6);
    world.tenon(&["status", &world.name]).says(0, &["UpToDate=Unknown (Rolling)", "step 1: 1 of 6 changed objects"]);
    assert_eq!(explain(&world, "puppet/p4")["revision"], status["candidate"]);
    assert_eq!(explain(&world, "puppet/p0")["revision"], status["active"]);
    world.tenon(&["explain", "plainpuppet/p4"]).says(0, &["has moved to the candidate", "It would now:\n  nothing"]);
    assert!(world.tenon(&["record", "puppet/p4"]).ok().contains("version: 1"));

    host.signal(Signal::KILL);
    let host = restart(&world);
    host.wait_idle(6);
    world.patch(&world.plugin(), json!({"spec": {"suspend": true, "rollout": {"soak": "1s"}}}));
    world.wait_reason(&world.plugin(), "Suspended");
    world.puppet("late", json!([gadget("z")]));
    assert_eq!(world.get(&world.plugin())["status"]["rollout"], status["rollout"]);
    set_ready(&world, "p4", "Ready", "False");
    world.patch(&world.plugin(), json!({"spec": {"suspend": false}}));
    eventually("the step to wait", || {
        let message = world.wait_condition(&world.plugin(), "UpToDate", "Rolling");
        message.contains("p4 has Ready=False (Broken)").then_some(()).ok_or(message)
    });
    wait_step(&world, 1, 1, "0000100");

    set_ready(&world, "p4", "Ready", "True");
    push(&world, 1).says(0, &["step 2: 3 of 6", "step 3: 6 of 6", "runs revision"]);
    assert_eq!((versions(&world).as_str(), writes(&world)), ("1111111", vec![2; 7]));
    assert_eq!(world.event_reasons(&world.plugin()).iter().filter(|reason| *reason == "Rolling").count(), 3);
    world.wait(&world.plugin(), json!({"status": {"rollout": null, "candidate": null}}));
    eventually_equals(|| world.list("ConfigMap", &world.host_namespace).len(), 3);
    world.wait_tally(7, 7);
    world.assert_restart_writes_nothing(host, 7);
}

#[test]
fn a_config_that_makes_a_child_unhealthy_is_rolled_back_and_stays_so_until_the_rollout_is_edited() {
    let world = World::shared();
    let host = start(&world, json!({"deadline": "2s"}));
    let colours = || world.list("PlainPuppet", &world.name).iter().filter(|it| it["spec"]["colour"] == "red").count();
    world.patch(&world.plugin(), json!({"spec": {"config": {"colour": "red"}}}));
    eventually_equals(colours, 1);
    set_ready(&world, "p0", "Ready", "False");
    let message = world.wait_condition(&world.plugin(), "UpToDate", "RolledBack");
    assert!(message.contains(&format!("Puppet {0}/p0: PlainPuppet {0}/p0 has Ready=False", world.name)), "{message}");
    world.wait_condition(&world.plugin(), "Stalled", "RolledBack");
    eventually_equals(colours, 0);
    set_ready(&world, "p0", "Ready", "True");
    assert_eq!((host.metric("tenon_rolled_back", &[]), host.metric("tenon_swaps_total", &["RolledBack"])), (1.0, 1.0));
    eventually_equals(|| world.list("ConfigMap", &world.host_namespace).len(), 2);
    world.tenon(&["history", &world.name]).says(0, &["RolledBack: revision"]);

    let _host = world.assert_restart_writes_nothing(host, 6);
    world.patch(&world.plugin(), json!({"spec": {"limits": {"timeout": "5s"}}}));
    world.wait_condition(&world.plugin(), "UpToDate", "RolledBack");
    assert_eq!(writes(&world), [3, 1, 1, 1, 1, 1]);

    set_rollout(&world, json!({"deadline": "1h"}));
    eventually_equals(colours, 1);
    set_rollout(&world, json!({"steps": null}));
    world.wait_condition(&world.plugin(), "UpToDate", "Current");
    eventually_equals(colours, 6);
}

#[test]
fn edited_and_deleted_objects_are_replaced_and_a_newer_candidate_or_a_rollback_returns_all() {
    let world = World::shared();
    let _host = start(&world, json!({}));
    let active = world.get(&world.plugin())["status"]["active"]["revision"].take();
    set_ready(&world, "p1", "Ready", "False");
    world.store_module(&world.name, &puppet::module(1));
    wait_step(&world, 1, 1, "100000");
    world.play("p0", json!([["invalid", "Edited"]]), "Edited");
    wait_step(&world, 1, 1, "101000");
    world.delete("Puppet/p2");
    wait_step(&world, 1, 1, "10100");

    world.puppet("p0", json!([gadget("p0")]));
    world.store_module(&world.name, &puppet::module(2));
    wait_step(&world, 1, 1, "20000");
    world.tenon(&["rollback", &world.name]).says(0, &[text(&active)]);
    eventually_equals(|| versions(&world), "00000");

    set_rollout(&world, json!({"pin": null}));
    wait_step(&world, 1, 1, "20000");
    set_ready(&world, "p0", "Stalled", "True");
    push(&world, 2).says(1, &["RolledBack", "has Stalled=True"]);
    world.tenon(&["rollback", &world.name]).says(2, &["already undone", text(&active)]);
}

#[test]
fn a_reconciled_child_moves_with_its_parent_and_a_change_of_selection_waits_for_the_last_step() {
    let world = World::shared();
    let _host = start(&world, json!({}));
    let labels = json!({"name": "a-inner", "labels": {"world": world.name}});
    let inner =
        json!({"apiVersion": puppet::API_VERSION, "kind": "Puppet", "metadata": labels, "spec": {"finalize": []}});
    world.patch(&world.plugin(), json!({"spec": {"config": {"script": [gadget("a")]}, "rollout": {"steps": null}}}));
    world.wait_condition(&world.plugin(), "UpToDate", "Current");
    world.puppet("p0", json!([["apply", inner]]));
    world.wait_tally(7, 7);
    eventually_equals(|| versions(&world), "000000");
    world.patch("Puppet/p5", json!({"metadata": {"labels": {"dropped": "true"}}}));

    let rule = merged(
        &world.reconciles("Puppet"),
        &json!({"labelSelector": format!("world={},!dropped", world.name), "finalize": true}),
    );
    world.patch(&world.plugin(), json!({"spec": {"rollout": {"first": "dropped", "maxDeletes": 1}}}));
    let rule = merged(&rule, &json!({"whenDeselected": "Prune"}));
    let module = json!({"digest": tenon_core::hash::digest(&puppet::module(1))});
    world.patch(&world.plugin(), json!({"spec": {"reconciles": [rule], "module": module, "rollout": {"steps": [1]}}}));
    world.store_module(&world.name, &puppet::module(1));
    wait_step(&world, 1, 1, "100000");
    let finalized = json!({"metadata": {"finalizers": [format!("tenon.dev/{}", world.name)]}});
    ["Puppet/p0", "Puppet/a-inner"].into_iter().for_each(|moved| drop(world.wait(moved, finalized.clone())));
    world.wait("Puppet/p1", json!({"metadata": {"finalizers": null}}));
    assert_eq!(explain(&world, "puppet/a-inner")["moved"], true);
    assert_eq!(explain(&world, "puppet/p5")["moved"], false);
    world.play("p5", json!([gadget("p5"), ["progressing", "StillRun"]]), "StillRun");

    set_rollout(&world, json!({"soak": "0s"}));
    world.wait_condition(&world.plugin(), "UpToDate", "Current");
    eventually_equals(|| versions(&world), "11111");
}

#[test]
fn a_revision_that_changes_no_plan_takes_over_at_once_and_an_approval_does_not_waive_the_steps() {
    let world = World::shared();
    let _host = world.run_puppet(json!({"rollout": {"steps": [1], "soak": "1h", "first": "env=stagin"}}));
    for name in ["a", "b"] {
        world.play(name, json!([["if", "$version", 2, [], [puppet::child(name)]]]), "Reconciled");
    }
    push(&world, 1).says(0, &["runs revision"]);
    push(&world, 2).says(1, &["ApprovalNeeded"]);
    let candidate = world.get(&world.plugin())["status"]["candidate"]["revision"].take();
    world.tenon(&["approve", &world.name, text(&candidate), "--timeout=1s"]).says(2, &["no verdict after 1s"]);
    world.wait(&world.plugin(), json!({"status": {"rollout": {"moved": 1, "changed": 2}}}));
    eventually_equals(|| world.config_maps(), ["b"]);
    world.tenon(&["status", &world.name]).says(0, &["The last step is 2. rollout.first selects none of them"]);
}

#[test]
fn the_plugins_own_patch_of_its_object_is_no_edit_and_bad_fields_are_refused() {
    let world = World::shared();
    let _host = world.run_puppet(
        json!({"grants": [write("test.tenon.dev", "Puppet")], "rollout": {"steps": [1], "deadline": "1s"}}),
    );
    for name in ["a", "b"] {
        let patch = json!(["patch", [puppet::API_VERSION, "Puppet", name], {"spec": {"note": null}}]);
        let script = json!([["if", "$version", 1, [patch, ["progressing", "Slow"]]]]);
        world.puppet_with(&format!("Puppet/{name}"), json!({"script": script, "note": "kept"}));
        world.wait_ready(&format!("Puppet/{name}"));
    }
    push(&world, 1).says(1, &["RolledBack", "1 of 1 moved objects failed", "Slow"]);
    assert_eq!(world.get("Puppet/b")["spec"]["note"], "kept");

    for rollout in [json!({"steps": [0]}), json!({"steps": ["5"]}), json!({"soak": "169h"}), json!({"deadline": "0s"})]
    {
        let refusal = world.try_apply(world.plugin_manifest("refused", json!({"rollout": rollout}))).unwrap_err();
        assert!(refusal.to_string().contains("spec.rollout"), "{refusal}");
    }
    set_rollout(&world, json!({"first": "env in staging"}));
    push(&world, 2).says(1, &["InvalidSpec: spec.rollout.first"]);
    world.play("a", json!([]), "Reconciled");
}
