//! Work that must be done once, or not at all, however many objects or Plugins ask for it.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tenon_e2e::proxy::Fault;
use tenon_e2e::puppet::{child, deployment, secret, write};
use tenon_e2e::{Host, Ran, World, bundled_module, json, tenon_binary};

fn compiles(host: &Host) -> usize {
    host.records().iter().filter(|record| record["message"] == "compiled a module").count()
}

fn empty_cache(world: &World) -> String {
    format!("--cache-dir={}", world.folder.path().join("empty").display())
}

#[test]
fn the_status_of_a_child_wakes_its_parent_only_if_the_plugin_reads_it() {
    let world = World::shared();
    let host = world.run_puppet(json!({"grants": [write("apps", "Deployment")]}));
    let apply = |name: &str| json!(["apply", deployment(name, name, json!({}))]);
    let read = [
        json!(["get", ["apps/v1", "Deployment", "read"], "live"]),
        json!(["status", {"seen": "$live/status/replicas"}]),
    ];
    world.play("a", json!([apply("unread"), apply("read"), read[0], read[1]]), "Reconciled");
    host.wait_idle(2);

    let before = host.runs();
    for replicas in 1..=10 {
        world.patch_status("Deployment/unread", json!({"replicas": replicas}));
    }
    // One watch brings both, so the host has seen the ten changes by the time that it acts on this one.
    world.patch_status("Deployment/read", json!({"replicas": 7}));
    world.wait("Puppet/a", json!({"status": {"seen": 7}}));
    // The second run follows from the parent's own new status.
    host.wait_idle(before + 2);
    assert_eq!(host.runs(), before + 2);

    world.patch(
        "Deployment/unread",
        json!({"spec": {"template": {"metadata": {"labels": {"app": "unread", "x": "y"}}}}}),
    );
    host.wait_idle(before + 3);
}

#[test]
fn a_secret_that_many_objects_list_is_fetched_once() {
    let world = World::shared();
    let host = world.run_puppet(json!({"grants": [write("", "Secret")]}));
    // The watch is open before the Secrets come, so that its first list brings none of them along.
    world.play("first", json!([["get", ["v1", "Secret", "none"], "absent"]]), "Reconciled");
    (0..20).for_each(|index| drop(world.apply(secret(&format!("s{index}"), json!({"k": "v"})))));
    let script = json!([["list", ["v1", "Secret", ""], "all"], ["status", {"last": "$all/19"}]]);
    world.patch(&world.plugin(), json!({"spec": {"suspend": true}}));
    world.wait_reason(&world.plugin(), "Suspended");
    (0..8).for_each(|index| drop(world.puppet(&format!("p{index}"), script.clone())));
    world.patch(&world.plugin(), json!({"spec": {"suspend": null}}));
    (0..8).for_each(|index| drop(world.wait(&format!("Puppet/p{index}"), json!({"status": {"last": "s9"}}))));
    host.wait_idle(9);
    assert_eq!(world.requests().iter().filter(|it| it.verb == "get" && it.resource == "secrets").count(), 20);
}

#[test]
fn objects_whose_writes_hang_neither_take_every_slot_nor_flood_the_server() {
    let world = World::shared();
    let proxy = world.start_proxy();
    let host = world.run_puppet(json!({"grants": [write("", "ConfigMap"), write("", "Secret")]}));
    world.play("first", json!([]), "Reconciled");
    let held = Arc::new(AtomicUsize::new(0));
    let counted = held.clone();
    proxy.fail(move |call| {
        let hangs = call.is_write() && call.url.contains("/configmaps/hung-");
        hangs.then(|| counted.fetch_add(1, Ordering::SeqCst)).map(|_| Fault::Delay(Duration::from_secs(25)))
    });
    for index in 0..100 {
        let (before, hung) = (secret(&format!("s{index}"), json!({})), child(&format!("hung-{index}")));
        world.puppet(&format!("p{index}"), json!([["apply", before], hung]));
    }
    world.wait("Secret/s99", json!({}));
    world.play("healthy", json!([["apply", secret("healthy", json!({}))]]), "Reconciled");
    assert!(held.load(Ordering::SeqCst) < 100 && host.metric("tenon_queue_depth", &[]) > 0.0);

    proxy.heal();
    world.wait_tally(102, 102);
}

#[test]
fn plugins_that_share_a_module_share_one_compile() {
    let world = World::shared();
    let names: Vec<_> = (0..6).map(|index| format!("{}-{index}", world.name)).collect();
    for name in &names {
        world.add_puppet_plugin(
            name,
            json!({"reconciles": [{"apiVersion": "test.tenon.dev/v1", "kind": "Puppet", "namespaces": [world.name]}]}),
        );
    }
    let host = world.start_host_with(&[&empty_cache(&world)]);
    names.iter().for_each(|name| drop(world.wait_reason(&format!("Plugin/{name}"), "Running")));
    assert_eq!(compiles(&host), 1);
}

#[test]
fn a_precompiled_binary_compiles_no_bundled_module_unless_its_code_does_not_load() {
    let world = World::shared();
    let binary = world.folder.path().join("tenon");
    // A copy by this process could leak its open file into another test's child, and could then not be run.
    Ran::of(Command::new("cp").arg(tenon_binary()).arg(&binary)).ok();
    Ran::of(Command::new(&binary).arg("precompile")).ok();
    let module = std::fs::read(bundled_module("authentik-secret")).unwrap();
    world.store_module(&world.name, &module);
    world.apply(world.plugin_manifest(&world.name, json!({})));
    let compiles_of = |cache: &str| {
        let mut command = Command::new(&binary);
        command.args(world.tenon_as(&world.host_kubeconfig()).get_args());
        command.args(["run", "--shard", &world.name, "--cache-dir"]).arg(world.folder.path().join(cache));
        let mut host = Host::start(command);
        tenon_e2e::eventually_equals(|| host.metric("tenon_active_revision", &[]), 1.0);
        world.wait_reason(&world.plugin(), "Running");
        assert!(host.terminate().success());
        compiles(&host)
    };
    assert_eq!(compiles_of("first"), 0);

    // The entry for the digest is replaced by bytes that wasmtime refuses, as it does code for another processor.
    let (mut bytes, digest) = (std::fs::read(&binary).unwrap(), tenon_core::hash::digest(&module));
    let entry = bytes.windows(digest.len()).rposition(|window| window == digest.as_bytes()).unwrap() + digest.len();
    let other = zstd::encode_all(&b"not for this processor"[..], 1).unwrap();
    let other = [&(other.len() as u64).to_le_bytes()[..], &other].concat();
    bytes[entry..entry + other.len()].copy_from_slice(&other);
    Ran::of(Command::new("cp").arg(world.file("changed", bytes)).arg(&binary)).ok();
    assert_eq!(compiles_of("second"), 1);
}

#[test]
fn calls_wait_for_the_memory_budget_and_a_limit_beyond_it_is_refused() {
    let world = World::shared();
    let limited = |memory: &str| json!({"limits": {"memory": memory, "timeout": "30s"}});
    world.add_puppet_plugin(&world.name, limited("257Mi"));
    let host = world.start_host_with(&[&format!("--memory-limit={}", 512 << 20)]);
    assert!(world.wait_reason(&world.plugin(), "InvalidSpec").contains("may reserve only 256"));

    world.patch(&world.plugin(), json!({"spec": limited("128Mi")}));
    world.play("first", json!([]), "Reconciled");
    let peak_before = peak_bytes(&host);
    (0..8).for_each(|index| {
        drop(world.puppet(&format!("p{index}"), json!([["allocate", 120], ["sleep", 1], child(&format!("c{index}"))])))
    });
    (0..8).for_each(|index| world.wait_ready(&format!("Puppet/p{index}")));
    assert!(peak_bytes(&host) - peak_before < 300 << 20, "more than two calls had their memory at once");
}

fn peak_bytes(host: &Host) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", host.pid())).unwrap();
    let kibibytes =
        status.split_once("VmHWM:").and_then(|(_, rest)| rest.split_whitespace().next()?.parse::<u64>().ok());
    kibibytes.unwrap() << 10
}
