//! A Plugin gets back to the right revision after its compiler, its stored revisions or its CRD have let it down.

use rustix::process::{Pid, Signal, kill_process};
use tenon_core::json::{items, text};
use tenon_e2e::proxy::Fault;
use tenon_e2e::puppet::{self, child, secret};
use tenon_e2e::{Host, Value, World, eventually, eventually_equals, json, repository};

fn status(world: &World) -> Value {
    world.get(&world.plugin())["status"].take()
}

fn condition_types(world: &World) -> Vec<String> {
    items(&status(world)["conditions"]).iter().map(|condition| text(&condition["type"]).into()).collect()
}

/// The host's only child process.
fn compiler_of(host: &Host) -> Pid {
    eventually("the compiler to start", || {
        let threads = std::fs::read_dir(format!("/proc/{}/task", host.pid())).unwrap().flatten();
        let mut children = threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok());
        children.find_map(|pid| Pid::from_raw(pid.trim().parse().ok()?)).ok_or_else(String::new)
    })
}

#[test]
fn a_compiler_that_is_killed_is_tried_again() {
    let world = World::shared();
    let host = world.start_host_with(&[&format!("--cache-dir={}", world.folder.path().display())]);
    world.add_puppet_plugin(&world.name, json!({}));
    kill_process(compiler_of(&host), Signal::KILL).unwrap();
    assert!(world.wait_event(&world.plugin(), "InvalidModule").contains("the compiler stopped"));
    world.play("a", json!([child("b")]), "Reconciled");
}

#[test]
fn a_first_revision_that_cannot_be_stored_says_so_and_a_restart_runs_no_refused_module() {
    let world = World::shared();
    let proxy = world.start_proxy();
    let refuse_to_store =
        || proxy.fail(|call| (call.is_write() && call.url.contains("/configmaps?")).then_some(Fault::Answer(500)));
    refuse_to_store();
    let host = world.run_puppet(json!({}));
    let script = json!([["if", "$version", 1, [["invalid", "Broken"]], []], ["status", {"version": "$version"}]]);
    world.play("a", script.clone(), "Reconciled");
    assert!(world.wait_condition(&world.plugin(), "Stored", "WriteFailed").contains("cannot store revision"));
    world.store_module(&world.name, &puppet::module(1));
    world.wait_condition(&world.plugin(), "UpToDate", "TrialFailed");

    drop(host);
    let host = world.start_host();
    assert!(world.wait_reason(&world.plugin(), "InvalidModule").contains("is gone"));
    world.wait_condition(&world.plugin(), "UpToDate", "TrialFailed");
    assert_eq!(status(&world)["active"], json!(null));

    // The first module is pushed again and the second after it, and only then does storing work.
    world.store_module(&world.name, &puppet::module(0));
    world.wait_condition(&world.plugin(), "Stored", "WriteFailed");
    world.store_module(&world.name, &puppet::module(1));
    world.wait_condition(&world.plugin(), "UpToDate", "TrialFailed");
    proxy.heal();
    eventually_equals(|| condition_types(&world), ["Ready", "UpToDate", "Stalled"]);
    drop(host);
    let _host = world.start_host();
    world.play("b", script, "Reconciled");
    assert_eq!(world.get("Puppet/b")["status"]["version"], 0);
    assert!(!world.event_reasons("Puppet/a").contains(&"Broken".into()));
}

#[test]
fn a_pinned_revision_runs_again_once_its_module_is_restored() {
    let world = World::shared();
    let host = world.run_puppet(json!({}));
    world.wait_tally(0, 0);
    world.store_module(&world.name, &puppet::module(1));
    world.wait_event(&world.plugin(), "Swapped");
    world.tenon(&["rollback", &world.name]).ok();
    drop(host);
    world.kubectl(&["-n", &world.host_namespace, "delete", "configmaps", "--all"]).ok();
    world.store_module(&world.name, &puppet::module(1));

    let _host = world.start_host();
    assert!(world.wait_reason(&world.plugin(), "InvalidModule").contains("is gone"));
    world.store_module(&world.name, &puppet::module(0));
    world.wait_condition(&world.plugin(), "UpToDate", "Pinned");
    world.play("a", json!([["status", {"version": "$version"}]]), "Reconciled");
    assert_eq!(world.get("Puppet/a")["status"]["version"], 0);
    assert_eq!(world.list("ConfigMap", &world.host_namespace).len(), 2, "it is stored again");
}

#[test]
fn fields_of_a_newer_crd_stop_nothing_and_are_reported_and_kept() {
    let world = World::alone(&["crds", "host/e2e/crds"].map(|folder| repository().join(folder)));
    world.add_namespace("tenon-system");
    let reconciles = json!([{"apiVersion": puppet::API_VERSION, "kind": "Puppet", "status": true, "finalize": true}]);
    let grants = json!([puppet::write("", "ConfigMap"), puppet::write("", "Secret")]);
    world.add_puppet_plugin(&world.name, json!({"reconciles": reconciles, "grants": grants}));
    let _host = world.start_host_with(&[&format!("--shard={}", world.name)]);
    world.play("going", json!([]), "Reconciled");
    let active = status(&world)["active"].take();

    let add = |path: &str, schema| json!({"op": "add", "path": format!("/spec/versions/0/schema/openAPIV3Schema/properties/{path}"), "value": schema});
    let newer = json!([
        add("spec/properties/soak", json!({"type": "string", "default": "1m"})),
        add("spec/properties/reconciles/items/properties/fresh", json!({"type": "boolean", "default": true})),
        add("spec/properties/grants/items/properties/selector", json!({"type": "string"})),
        add("status/properties/note", json!({"type": "string"})),
    ]);
    world.kubectl(&["patch", "crd", "plugins.tenon.dev", "--type=json", "--patch", &newer.to_string()]).ok();
    assert!(
        world
            .wait_condition(&world.plugin(), "FieldsKnown", "UnknownField")
            .contains("spec.reconciles.fresh, spec.soak")
    );
    world.wait_event(&world.plugin(), "UnknownField");
    world.patch_status(&world.plugin(), json!({"note": "of a newer host"}));
    world.play("a", json!([["apply", secret("s", json!({}))]]), "Reconciled");
    world.delete("Puppet/going");
    world.wait_absent("Puppet/going");

    world.patch(
        &world.plugin(),
        json!({"spec": {"grants": [grants[0], {"kind": "Secret", "access": "write", "selector": "a=b"}]}}),
    );
    world.wait_reason("Puppet/a", "Forbidden");
    world.play("b", json!([child("b")]), "Reconciled");
    let now = world.wait_tally(2, 1)["status"].take();
    assert_eq!((&now["note"], &now["active"]), (&json!("of a newer host"), &active));
    world.tenon(&["explain", "puppet/b"]).ok();
}
