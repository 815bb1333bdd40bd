//! Modules that `tenon push` splits over several ConfigMaps.

use base64::prelude::{BASE64_STANDARD, Engine};
use tenon_core::json::{merged, text};
use tenon_core::{hash, manifest};
use tenon_e2e::{Ran, Value, World, eventually_equals, json, puppet};

fn push(world: &World, module: &[u8], flags: &[&str]) -> Ran {
    let file = world.file("plugin.wasm", module);
    world.tenon(&[&["push", &world.name, file.to_str().unwrap()], flags].concat())
}

/// The name and the resourceVersion of each part.
fn parts(world: &World) -> Vec<[String; 2]> {
    let stored = world.list("ConfigMap", &world.host_namespace);
    let described = |it: &Value| ["name", "resourceVersion"].map(|key| text(&it["metadata"][key]).to_owned());
    stored.iter().map(described).filter(|[name, _]| name.starts_with("part-")).collect()
}

fn wait_version(world: &World, version: u32) {
    world.wait("Puppet/a", json!({"status": {"ran": version}}));
}

fn wait_awaiting(world: &World, words: &str) {
    let condition = json!({"type": "UpToDate", "reason": "AwaitingModule", "message": {"$contains": words}});
    world.wait(&world.plugin(), json!({"status": {"conditions": [condition]}}));
}

fn script() -> Value {
    json!([["status", {"ran": "$version"}]])
}

#[test]
fn a_large_module_is_swapped_whole_and_leaves_no_unused_part() {
    let world = World::shared();
    world.apply(world.plugin_manifest(&world.name, json!({})));
    let host = world.start_host();
    let (first, second) = (puppet::large(1, 2), puppet::large(2, 1));
    push(&world, &first, &[]).says(0, &["runs revision"]);
    world.play("a", script(), "Reconciled");
    let stored = parts(&world);
    assert_eq!(stored.len(), 3);
    push(&world, &first, &[]).ok();
    assert_eq!(parts(&world), stored, "the same push changes no part");

    push(&world, &second, &[]).ok();
    wait_version(&world, 2);
    assert_eq!(parts(&world).len(), 2);
    let _host = world.assert_restart_writes_nothing(host, 1);
    world.tenon(&["diff", &world.name]).ok();

    push(&world, &puppet::module(3), &[]).ok();
    wait_version(&world, 3);
    assert_eq!(parts(&world).len(), 0);

    let home = format!("plugin-{}", world.name);
    for _ in ["over a home that exists", "into a new one"] {
        push(&world, &first, &[]).ok();
        wait_version(&world, 1);
        world.kubectl(&["--namespace", &world.host_namespace, "delete", "configmap", &home]).ok();
        eventually_equals(|| parts(&world).len(), 0);
    }
}

#[test]
fn a_module_from_git_waits_until_every_part_is_there_and_unaltered() {
    let world = World::shared();
    let _host = world.run_puppet(json!({}));
    world.play("a", script(), "Reconciled");
    let module = puppet::large(1, 1);
    let printed = manifest::objects(&push(&world, &module, &["--dry-run"]).ok()).unwrap();
    let [plugin, first, second, home] = printed.try_into().unwrap();
    assert_eq!((parts(&world).len(), &plugin["spec"]["module"]), (0, &json!({"digest": hash::digest(&module)})));

    for object in [plugin, first.clone(), home] {
        world.apply(object);
    }
    wait_awaiting(&world, &format!("{} does not exist", text(&second["metadata"]["name"])));
    world.apply(merged(&second, &json!({"binaryData": first["binaryData"]})));
    wait_awaiting(&world, "altered");
    assert_eq!(world.get("Puppet/a")["status"]["ran"], 0);
    world.apply(second);
    wait_version(&world, 1);
}

#[test]
fn a_push_mends_what_an_interrupted_one_has_left() {
    let world = World::shared();
    let _host = world.run_puppet(json!({}));
    world.play("a", script(), "Reconciled");
    let (abandoned, module) = (puppet::large(1, 1), puppet::large(2, 1));
    for module in [&abandoned, &module] {
        let printed = manifest::objects(&push(&world, module, &["--dry-run"]).ok()).unwrap();
        world.apply(merged(&printed[1], &json!({"binaryData": {"part": BASE64_STANDARD.encode("damaged")}})));
    }
    push(&world, &module, &[]).ok();
    wait_version(&world, 2);
    assert_eq!(parts(&world).len(), 2);

    world.store_module(&world.name, json!({"digest": "", "parts": vec!["a"; 16]}).to_string().as_bytes());
    assert!(world.wait_condition(&world.plugin(), "UpToDate", "InvalidModule").contains("at most 15"));
}
