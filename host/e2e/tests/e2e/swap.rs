//! Replacing a module through its ConfigMap.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use tenon_e2e::puppet::{self, config_map};
use tenon_e2e::{World, json};

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_module_is_swapped_with_no_relist_however_it_is_packed() {
    let world = World::shared();
    let _host = world.run_puppet(json!({}));
    world.play("a", json!([["status", {"version": "$version"}], puppet::child("b")]), "Reconciled");
    let lists = || world.requests().iter().filter(|request| request.verb == "list").count();
    let lists_before = lists();
    let stored = format!("ConfigMap/{}/plugin-{}", world.host_namespace, world.name);

    world.store_module(&world.name, &gzip(&puppet::module(1)));
    world.wait("Puppet/a", json!({"status": {"version": 1}}));
    let packed = BASE64_STANDARD.encode(zstd::encode_all(&puppet::module(2)[..], 1).unwrap());
    world.patch(&stored, json!({"binaryData": {"plugin.wasm": null, "other.zst": packed}}));
    world.wait("Puppet/a", json!({"status": {"version": 2}}));
    let digest = tenon_core::hash::digest(&puppet::module(2));
    world.wait(
        &world.plugin(),
        json!({"status": {"active": {"digest": digest, "source": "ConfigMap"}, "candidate": null}}),
    );
    world.wait_event(&world.plugin(), "Swapped");
    assert_eq!(lists(), lists_before);
}

#[test]
fn a_bad_module_is_refused_with_its_cause_and_the_running_one_goes_on() {
    let world = World::shared();
    let _host = world.run_puppet(json!({}));
    let active = world.wait(&world.plugin(), json!({"status": {"active": {"$any": true}}}))["status"]["active"].clone();
    let refused = |words: &str| {
        let conditions = json!([
            {"type": "Ready", "status": "True"},
            {"type": "UpToDate", "status": "False", "reason": "InvalidModule", "message": {"$contains": words}},
            {"type": "Stalled", "status": "True"},
        ]);
        world.wait(&world.plugin(), json!({"status": {"active": active, "conditions": conditions}}));
        world.play("a", json!([["apply", config_map("b", json!({"after": words}))]]), "Reconciled");
    };
    let wrong_types = r#"(component
        (core module $m (func (export "f"))) (core instance $i (instantiate $m))
        (func $f (canon lift (core func $i "f")))
        (instance $r (export "reconcile" (func $f)) (export "finalize" (func $f)))
        (export "tenon:operator/reconciler@1.0.0" (instance $r)))"#;
    for (module, words) in [
        (b"garbage".to_vec(), "not WebAssembly"),
        (wat::parse_str("(module)").unwrap(), "core module"),
        (wat::parse_str("(component)").unwrap(), "not a component of the world"),
        (
            wat::parse_str(r#"(component (import "wasi:http/handler@0.2.0" (instance (export "f" (func)))))"#).unwrap(),
            "wasi:http",
        ),
        (wat::parse_str(wrong_types).unwrap(), "type"),
        (puppet::module(0)[..50_000].to_vec(), "not valid WebAssembly"),
        (gzip(&puppet::module(0))[..5_000].to_vec(), "gzip data is damaged"),
        (gzip(&vec![0; 1 << 20]).repeat(100), "larger than 64 MiB"),
    ] {
        world.store_module(&world.name, &module);
        refused(words);
    }
    let stored = format!("ConfigMap/{}/plugin-{}", world.host_namespace, world.name);
    world.patch(&stored, json!({"binaryData": null, "data": {"a": "", "b": ""}}));
    refused("no key plugin.wasm");
    world.wait_event(&world.plugin(), "InvalidModule");

    world.store_module(&world.name, &puppet::module(0));
    let status = world
        .wait(&world.plugin(), json!({"status": {"conditions": [{"type": "UpToDate", "status": "True"}]}}))["status"]
        .clone();
    assert_eq!((status["conditions"].as_array().unwrap().len(), &status["candidate"]), (2, &json!(null)));
}

#[test]
fn a_new_config_is_a_new_revision_and_reaches_every_object() {
    let world = World::shared();
    let _host = world.run_puppet(json!({"config": {"word": "one"}}));
    world.play("a", json!([["status", {"word": "$config/word"}]]), "Reconciled");
    let first = world.wait_tally(1, 1)["status"]["active"].clone();
    world.patch(&world.plugin(), json!({"spec": {"config": {"word": "two"}}}));
    world.wait("Puppet/a", json!({"status": {"word": "two"}}));
    world.wait(
        &world.plugin(),
        json!({"status": {"active": {"digest": first["digest"], "revision": {"$not": first["revision"]}}}}),
    );
}
