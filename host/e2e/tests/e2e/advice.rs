//! The advice in a message works when it is followed to the letter.

use tenon_core::manifest;
use tenon_e2e::puppet::{self, deployment, secret, with_metadata, write};
use tenon_e2e::{Ran, Value, World, json};

#[test]
fn the_grant_that_a_cluster_scoped_parent_is_told_to_add_is_enough() {
    let world = World::shared();
    let parent = format!("ClusterPuppet/{}", world.name);
    let _host = world.run_puppet(json!({"reconciles": [world.reconciles("ClusterPuppet")], "grants": []}));
    let script = json!([
        ["get", ["v1", "ConfigMap", "source", world.name], "source"],
        ["list", ["v1", "Service", "", "*"], "services"],
        ["apply", with_metadata(secret("s", json!({})), json!({"namespace": world.name}))],
    ]);
    world.puppet_with(&parent, json!({"script": script}));
    let mut grants: Vec<Value> = Vec::new();
    for kind in ["ConfigMap", "Service", "Secret"] {
        world.wait(&parent, json!({"status": {"conditions": [{"type": "Ready", "message": {"$contains": kind}}]}}));
        let message = world.wait_reason(&parent, "Forbidden");
        let grant = &message[message.find('{').unwrap()..=message.find('}').unwrap()];
        grants.extend(manifest::documents::<Value>(grant).unwrap());
        world.patch(&world.plugin(), json!({"spec": {"grants": grants}}));
    }
    world.wait_ready(&parent);
}

#[test]
fn the_diff_that_a_refusal_advises_shows_each_object_with_a_malformed_quantity() {
    let world = World::shared();
    let _host = world.run_puppet(json!({"grants": [write("apps", "Deployment")], "config": {"memory": "512Mi"}}));
    for name in ["a", "b"] {
        let container = json!({"resources": {"limits": {"memory": "$config/memory"}}});
        world.play(name, json!([["apply", deployment(name, name, container)]]), "Reconciled");
    }
    world.store_module(&world.name, &puppet::module(1));
    world.wait_event(&world.plugin(), "Swapped");
    world.patch(&world.plugin(), json!({"spec": {"config": {"memory": "512MB"}}}));
    let message = world.wait_condition(&world.plugin(), "Stalled", "TrialFailed");
    let advised: Vec<_> = message.split('`').nth(1).unwrap().split(' ').skip(1).collect();
    world.tenon(&advised).says(1, &["memory: 512MB", "/a would newly fail", "/b would newly fail", "quantities must"]);
}

#[test]
fn push_with_one_argument_says_that_it_needs_two() {
    let folder = tempfile::TempDir::new().unwrap();
    Ran::of(&mut tenon_e2e::shell(folder.path(), "tenon push greeter")).says(2, &["tenon push NAME FILE"]);
}
