//! Objects that opt in by an annotation, and what becomes of their children when they opt out.

use tenon_core::json::merged;
use tenon_e2e::puppet::{child, config_map, secret, with_metadata, write};
use tenon_e2e::{Value, World, json};

/// Reconciles the world's Secrets that have `copy=yes`. Each gets a ConfigMap of its name.
fn spec(world: &World, rule: Value) -> Value {
    let secrets =
        json!({"apiVersion": "v1", "kind": "Secret", "namespaces": [world.name], "annotationSelector": "copy=yes"});
    json!({"reconciles": [merged(&secrets, &rule)], "config": {"script": [child("$self/metadata/name")]}})
}

fn annotate(world: &World, name: &str, annotations: Value) {
    world.apply(with_metadata(secret(name, json!({"key": "value"})), json!({"annotations": annotations})));
}

fn opt_in(world: &World, names: &[&str]) {
    names.iter().for_each(|name| annotate(world, name, json!({"copy": "yes"})));
    names.iter().for_each(|name| drop(world.wait(&format!("ConfigMap/{name}"), json!({}))));
}

#[test]
fn only_annotated_objects_are_run_and_by_default_their_children_outlast_the_annotation() {
    let world = World::shared();
    annotate(&world, "other", json!({"copy": "no"}));
    let host = world.run_puppet(spec(&world, json!({})));
    opt_in(&world, &["a"]);
    world.wait_tally(1, 1);
    annotate(&world, "a", json!({}));
    world.wait_tally(0, 0);
    host.wait_idle(2);
    assert_eq!((world.find("ConfigMap/a").is_some(), world.find("ConfigMap/other")), (true, None));
    assert!(world.requests().iter().all(|request| request.name != "other"));
}

#[test]
fn an_object_that_opts_out_loses_its_children_also_while_no_host_runs() {
    let world = World::shared();
    let mut spec = spec(&world, json!({"whenDeselected": "Prune"}));
    spec["limits"] = json!({"maxPrunes": 0});
    let mut host = world.run_puppet(spec);
    opt_in(&world, &["a", "b", "paused", "orphan", "stays"]);
    annotate(&world, "a", json!({"copy": "no"}));
    world.wait_absent("ConfigMap/a");
    assert!(world.wait_event("Secret/a", "Deselected").ends_with(&format!("ConfigMap {}/a", world.name)));

    host.terminate();
    annotate(&world, "b", json!({}));
    annotate(&world, "paused", json!({"tenon.dev/paused": "true"}));
    annotate(&world, "orphan", json!({"tenon.dev/orphan": "true"}));
    world.tenon(&["explain", "secret/b"]).says(0, &["whenDeselected: Prune", "prune ConfigMap"]);
    assert!(world.tenon(&["record", "secret/b"]).ok().contains("absent:"));
    let host = world.start_host();
    world.wait_absent("ConfigMap/b");
    world.wait("ConfigMap/orphan", json!({"metadata": {"ownerReferences": null}}));
    world.wait_tally(2, 1);
    world.get("ConfigMap/paused");
    annotate(&world, "paused", json!({}));
    world.wait_absent("ConfigMap/paused");
    world.wait_tally(1, 1);
    let _host = world.assert_restart_writes_nothing(host, 1);
    opt_in(&world, &["a"]);
    annotate(&world, "orphan", json!({}));
    world.wait_absent("ConfigMap/orphan");
}

#[test]
fn an_object_that_never_opted_in_leaves_alone_what_an_earlier_one_of_its_name_orphaned() {
    let world = World::shared();
    let mut host = world.run_puppet(spec(&world, json!({"whenDeselected": "Prune"})));
    opt_in(&world, &["a", "b"]);
    world.kubectl(&["delete", "secret", "a", "--cascade=orphan"]).ok();
    host.terminate();
    ["a", "b"].into_iter().for_each(|name| annotate(&world, name, json!({})));
    let host = world.start_host();
    world.wait_absent("ConfigMap/b");
    host.wait_idle(1);
    world.get("ConfigMap/a");
}

#[test]
fn finalize_is_called_first_and_retained_children_stay() {
    let world = World::shared();
    let elsewhere = format!("{}-x", world.name);
    world.add_namespace(&elsewhere);
    let far = with_metadata(config_map("far", json!({})), json!({"namespace": elsewhere}));
    let mut spec = spec(&world, json!({"whenDeselected": "Prune", "finalize": true}));
    spec["grants"] = json!([merged(&write("", "ConfigMap"), &json!({"namespaces": [world.name, elsewhere]}))]);
    spec["config"] = json!({
        "script": [["apply", far], ["apply", config_map("retained", json!({})), {"retain": true}], child("a")],
        "finalize": [["get", ["v1", "ConfigMap", "go"], "go"], ["if", "$go", null, [["waiting", "NotYet"]], []]],
    });
    let rule = spec["reconciles"][0].clone();
    let _host = world.run_puppet(spec);
    opt_in(&world, &["a"]);
    world.patch(&world.plugin(), json!({"spec": {"reconciles": [merged(&rule, &json!({"labelSelector": "other"}))]}}));
    assert!(world.wait_condition(&world.plugin(), "UpToDate", "ApprovalNeeded").contains("recreate 2 objects"));
    annotate(&world, "a", json!({}));
    world.wait_event("Secret/a", "NotYet");
    world.get("ConfigMap/a");

    world.apply(config_map("go", json!({})));
    world.wait("Secret/a", json!({"metadata": {"finalizers": null}}));
    assert_eq!((world.find("ConfigMap/a"), world.find(&format!("ConfigMap/{elsewhere}/far"))), (None, None));
    world.get("ConfigMap/retained");
}

#[test]
fn a_new_selector_counts_against_max_deletes_even_across_a_restart() {
    let world = World::shared();
    let mut host = world.run_puppet(spec(&world, json!({"whenDeselected": "Prune"})));
    opt_in(&world, &["a", "b"]);
    world.wait_tally(2, 2);
    let narrowed = spec(&world, json!({"whenDeselected": "Prune", "annotationSelector": "copy=always"}));
    world.patch(&world.plugin(), json!({"spec": narrowed}));
    let message = world.wait_condition(&world.plugin(), "UpToDate", "ApprovalNeeded");
    assert!(message.contains("would delete or recreate 2 objects"), "{message}");
    world.tenon(&["diff", &world.name]).says(1, &["2 to delete"]);

    // A Plugin that is made again has no active revision, and its refused spec must not prune either.
    host.terminate();
    world.delete(&world.plugin());
    world.add_puppet_plugin(&world.name, narrowed);
    let host = world.start_host();
    world.wait_condition(&world.plugin(), "UpToDate", "ApprovalNeeded");
    host.wait_idle(2);
    assert!(["a", "b"].iter().all(|name| world.find(&format!("ConfigMap/{name}")).is_some()));

    world.patch(&world.plugin(), json!({"spec": {"rollout": {"maxDeletes": 2}}}));
    ["ConfigMap/a", "ConfigMap/b"].into_iter().for_each(|child| world.wait_absent(child));
}
