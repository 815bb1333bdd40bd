//! Swaps from Git: `spec.module`, and the recipes of docs/git.md as the page has them.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use tenon_core::json::{items, text};
use tenon_core::{hash, manifest};
use tenon_e2e::puppet::{self, with_metadata};
use tenon_e2e::{Ran, Value, World, eventually_equals, json, repository, tools};

fn digest(version: u32) -> String {
    hash::digest(&puppet::module(version))
}

/// The module's version and the config's greeting go into the status. Version 2 fails its trial.
fn script() -> Value {
    json!([["if", "$version", 2, [["panic", "refused"]]], ["status", {"ran": ["$version", "$config/greeting"]}]])
}

/// The digests of all revisions that have ever run, the latest first. A module with a second config would show twice.
fn history(world: &World, plugin: &str) -> Vec<String> {
    items(&world.get(plugin)["status"]["history"]).iter().map(|entry| text(&entry["digest"]).to_owned()).collect()
}

fn wait_awaiting(world: &World, words: &str) {
    let conditions = json!([
        {"type": "UpToDate", "status": "Unknown", "reason": "AwaitingModule", "message": {"$contains": words}},
        {"type": "Reconciling", "status": "True"},
    ]);
    let plugin = world.wait(&world.plugin(), json!({"status": {"conditions": conditions}}));
    assert!(items(&plugin["status"]["conditions"]).iter().all(|condition| condition["type"] != "Stalled"));
}

#[test]
fn a_module_waits_for_its_config_and_a_config_for_its_module() {
    let world = World::shared();
    let spec = |version, greeting| json!({"module": {"digest": digest(version)}, "config": {"greeting": greeting}});
    let unanswered = world.apply(world.plugin_manifest(&world.name, spec(0, "Hello")));
    assert_eq!(unanswered["status"], json!({"observedGeneration": -1}));
    let host = world.start_host();
    wait_awaiting(&world, "does not exist");
    world.store_module(&world.name, &puppet::module(0));
    world.play("a", script(), "Reconciled");

    world.store_module(&world.name, &puppet::module(1));
    wait_awaiting(&world, &digest(1));
    world.wait_tally(1, 1);
    let _host = world.assert_restart_writes_nothing(host, 1);
    world.apply(world.plugin_manifest(&world.name, spec(1, "Hi")));
    world.wait("Puppet/a", json!({"status": {"ran": [1, "Hi"]}}));

    world.apply(world.plugin_manifest(&world.name, spec(3, "Hey")));
    wait_awaiting(&world, &digest(3));
    world.store_module(&world.name, b"garbage");
    wait_awaiting(&world, "not WebAssembly");
    world.store_module(&world.name, &puppet::module(3));
    world.wait("Puppet/a", json!({"status": {"ran": [3, "Hey"]}}));
    assert_eq!(history(&world, &world.plugin()), [3, 1, 0].map(digest));
    assert_eq!(items(&world.get(&world.plugin())["status"]["conditions"]).len(), 2);
    eventually_equals(|| world.event_reasons(&world.plugin()), ["Swapped", "Swapped"]);

    world.store_module(&world.name, b"garbage");
    world.patch(&world.plugin(), json!({"spec": {"module": {"digest": hash::digest(b"garbage")}}}));
    world.wait_condition(&world.plugin(), "Stalled", "InvalidModule");
}

#[test]
fn a_named_config_map_is_waited_for_and_push_writes_to_it() {
    let world = World::shared();
    let _host = world.run_puppet(json!({"module": {"configMap": "named"}}));
    wait_awaiting(&world, "named does not exist");
    let metadata = json!({"namespace": world.host_namespace});
    let mut named = with_metadata(puppet::config_map("named", json!({})), metadata);
    named["binaryData"] = json!({"plugin.wasm": BASE64_STANDARD.encode(puppet::module(1))});
    world.apply(named);
    world.wait(&world.plugin(), json!({"status": {"active": {"digest": digest(1)}}}));

    let push = |version, flags: &[&str]| {
        let file = world.file("plugin.wasm", puppet::module(version));
        world.tenon(&[&["push", &world.name, file.to_str().unwrap()], flags].concat())
    };
    push(3, &["--dry-run"]).says(0, &["add this to the Plugin's spec", &digest(3)]);
    world.patch(&world.plugin(), json!({"spec": {"module": {"digest": digest(1)}}}));
    push(3, &[]).says(0, &["runs revision"]);
    let printed = push(4, &["--dry-run"]).ok();
    assert_eq!(world.get(&world.plugin())["spec"]["module"], json!({"configMap": "named", "digest": digest(3)}));
    assert_eq!(manifest::objects(&push(4, &["--dry-run", "-ojson"]).ok()), manifest::objects(&printed));
    let file = world.file("both.yaml", printed);
    world.kubectl(&["apply", "--namespace=", "--server-side", "--force-conflicts", "-f", file.to_str().unwrap()]).ok();
    eventually_equals(|| history(&world, &world.plugin()), [4, 3, 1].map(digest));

    let two_sources = json!({"module": {"configMap": "named"}, "image": "registry.example/a"});
    let refusal = world.try_apply(world.plugin_manifest(&format!("{}-b", world.name), two_sources)).unwrap_err();
    assert!(refusal.to_string().contains("two sources"), "{refusal}");
}

#[test]
fn a_pin_names_the_revision_that_it_hides_and_its_advice_unpins() {
    let world = World::shared();
    let host = world.run_puppet(json!({}));
    world.play("a", script(), "Reconciled");
    world.store_module(&world.name, &puppet::module(1));
    let mut plugin = world.wait(&world.plugin(), json!({"status": {"active": {"digest": digest(1)}}}));
    let hidden = plugin["status"]["active"]["revision"].take();
    world.tenon(&["rollback", &world.name]).ok();
    world.wait(&world.plugin(), json!({"status": {"hiddenByPin": hidden, "objects": {"ready": 1}}}));
    world.wait("Puppet/a", json!({"status": {"ran": [0, null]}}));
    let host = world.assert_restart_writes_nothing(host, 1);
    eventually_equals(|| host.metric("tenon_pin_hides_revision", &[]), 1.0);

    let message = world.wait_condition(&world.plugin(), "UpToDate", "Pinned");
    assert!(message.contains(text(&hidden)), "{message}");
    Ran::of(&mut world.shell(message.split('`').nth(1).unwrap())).ok();
    world.wait(&world.plugin(), json!({"status": {"active": {"revision": hidden}, "hiddenByPin": null}}));
    eventually_equals(|| host.metric("tenon_pin_hides_revision", &[]), 0.0);
}

#[test]
fn a_server_side_apply_may_empty_each_map_of_the_spec() {
    let world = World::shared();
    let _host = world.run_puppet(json!({
        "config": {"greeting": "Hello"},
        "limits": {"timeout": "5s"},
        "module": {"digest": digest(0)},
        "rollout": {"maxDeletes": 1},
    }));
    world.play("a", json!([["status", {"config": "$config"}]]), "Reconciled");
    world.apply(world.plugin_manifest(&world.name, json!({"config": {}, "limits": {}, "module": {}, "rollout": {}})));
    world.wait("Puppet/a", json!({"status": {"config": {"greeting": null}}}));
    world.wait_condition(&world.plugin(), "UpToDate", "Current");
}

/// Follows one section of the page through a first commit, a change of both, a refused module, two reverts, and a
/// push by hand that Git then undoes.
/// `others` is where 30 other manifests go. Both tools apply Services after the ConfigMap and before the Plugin.
fn follow_recipe(title: &str, folder: &str, others: &str, own_files: &[(&str, &str)]) {
    let world = World::alone(&[repository().join("crds/tenon.dev_plugins.yaml")]);
    world.add_namespace("tenon-system");
    let crd = fs::read_to_string(repository().join("host/e2e/crds/puppets.yaml")).unwrap();
    let crd = crd.replace("test.tenon.dev", "example.com").replace("Puppet", "Greeting").replace("puppet", "greeting");
    world.apply(manifest::objects(&crd).unwrap().remove(0));
    world.kubectl(&["wait", "--for=condition=Established", "crd/greetings.example.com"]).ok();
    let spec = json!({"script": script()});
    world.apply(json!({"apiVersion": "example.com/v1", "kind": "Greeting", "metadata": {"name": "a"}, "spec": spec}));
    let _host = world.start_host();

    let page = fs::read_to_string(repository().join("docs/git.md")).unwrap();
    let section = page.split("\n## ").find(|section| section.starts_with(title)).unwrap();
    let blocks = || section.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap());
    let write = |path: &str, content: &[u8]| {
        fs::create_dir_all(world.folder.path().join(path).parent().unwrap()).unwrap();
        world.file(path, content);
    };
    own_files.iter().for_each(|(path, content)| write(path, content.as_bytes()));
    let commit = |version, greeting: &str, timeout| {
        for (_, file) in blocks().filter(|(language, _)| *language == "yaml") {
            write(&file.lines().next().unwrap()[2..], file.replace("Hello", greeting).as_bytes());
        }
        write(&format!("{folder}/plugin.wasm"), &puppet::module(version));
        let service = |index| {
            let metadata = json!({"name": format!("other-{index}"), "labels": {"greeting": greeting}});
            let service =
                json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"clusterIP": "None"}});
            format!("---\n{}", manifest::to_yaml(&service))
        };
        write(others, (0..30).map(service).collect::<String>().as_bytes());
        let commands = blocks().find(|(language, _)| *language == "sh").unwrap().1.replace("5m", timeout);
        Ran::of(&mut world.shell(&format!("PATH={}:$PATH\n{commands}", tools("helm").display())))
    };
    let accept = |version, greeting| {
        commit(version, greeting, "5m").ok();
        assert_eq!(world.get("Plugin/greeter")["status"]["active"]["digest"], digest(version), "it did not wait");
        world.wait("Greeting/a", json!({"status": {"ran": [version, greeting]}}));
    };

    accept(0, "Hello");
    accept(1, "Hi");
    // A refusal shows as a timeout, so this one is short.
    commit(2, "Hey", "8s").says(1, &["greeter"]);
    world.wait_condition("Plugin/greeter", "UpToDate", "TrialFailed");
    accept(1, "Hi");
    accept(0, "Hello");
    assert_eq!(history(&world, "Plugin/greeter"), [0, 1].map(digest));

    world.tenon(&["push", "greeter", world.file("by-hand.wasm", puppet::module(3)).to_str().unwrap()]).ok();
    commit(0, "Hello", "5m").ok();
    world.wait("Greeting/a", json!({"status": {"ran": [0, "Hello"]}}));
}

#[test]
fn the_kustomize_recipe_runs_only_pairs_that_were_committed() {
    let own_files = [("kustomization.yaml", "resources: [greeter, others.yaml]")];
    follow_recipe("With kustomize", "greeter", "others.yaml", &own_files);
}

#[test]
fn the_helm_recipe_runs_only_pairs_that_were_committed() {
    let own_files = [("chart/Chart.yaml", "{apiVersion: v2, name: greeter, version: 1.0.0}")];
    follow_recipe("With a Helm chart", "chart", "chart/templates/others.yaml", &own_files);
}
