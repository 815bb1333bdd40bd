//! The host when the API server, or a part of it, is down, busy, hanging or restored from a snapshot.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tenon_e2e::proxy::{Call, Fault, Proxy};
use tenon_e2e::puppet::{child, config_map, secret, write};
use tenon_e2e::{Host, World, eventually, eventually_equals, json, repository};

fn warnings(host: &Host) -> Vec<String> {
    let records = host.records().into_iter().filter(|record| record["level"] == "WARN");
    records.map(|record| record.to_string()).collect()
}

/// Has the requests that match fail, and counts them.
fn fail_counted(proxy: &Proxy, fault: Fault, matches: impl Fn(&Call) -> bool + Send + 'static) -> impl Fn() -> usize {
    let count = Arc::new(AtomicUsize::new(0));
    let counter = count.clone();
    proxy.fail(move |call| matches(call).then(|| counter.fetch_add(1, Ordering::SeqCst)).map(|_| fault.clone()));
    move || count.load(Ordering::SeqCst)
}

#[test]
fn a_host_that_cannot_take_or_renew_its_lease_warns_and_is_not_ready() {
    let world = World::shared();
    let proxy = world.start_proxy();
    let break_leases =
        || proxy.fail(|call| (call.is_write() && call.url.contains("/leases")).then_some(Fault::Answer(500)));
    break_leases();
    let host = world.start_host_with(&["--lease-duration=3s"]);
    let probes = || ["/healthz", "/readyz", "/readyz/host"].map(|path| host.get(path).0);
    for verb in ["take", "renew"] {
        let warning = format!("cannot {verb} the lease");
        eventually_equals(|| warnings(&host).iter().any(|line| line.contains(&warning)), true);
        eventually_equals(probes, [200, 503, 503]);
        assert!(host.get("/readyz").1.contains("HTTP 500"));
        proxy.heal();
        eventually_equals(probes, [200; 3]);
        break_leases();
    }
    proxy.heal();
}

#[test]
fn a_reconciled_kind_that_cannot_be_listed_makes_the_plugin_unready() {
    let world = World::shared();
    let proxy = world.start_proxy();
    proxy.fail(|call| call.is_list_of("puppets").then_some(Fault::Answer(500)));
    let _host = world.run_puppet(json!({}));
    let message = world.wait_reason(&world.plugin(), "ReadFailed");
    assert!(message.contains("cannot watch puppets") && message.contains("HTTP 500"), "{message}");
    assert_eq!(world.get(&world.plugin())["status"]["objects"], json!(null));
    proxy.heal();
    world.wait_reason(&world.plugin(), "Running");
}

#[test]
fn objects_that_wait_for_a_list_or_an_api_that_hangs_keep_no_other_from_running() {
    let world = World::shared();
    let proxy = world.start_proxy();
    let grants = json!([write("", "ConfigMap"), {"kind": "Secret", "access": "read"}]);
    let host = world.run_puppet(json!({"grants": grants}));
    world.wait_tally(0, 0);
    let hanging =
        fail_counted(&proxy, Fault::Swallow, |call| call.is_list_of("secrets") || call.url == "/apis/batch/v1");
    for index in 0..20 {
        world.puppet(&format!("list-{index}"), json!([["get", ["v1", "Secret", "s"], "s"]]));
        world.puppet(&format!("api-{index}"), json!([["serves", ["batch/v1", "Job"], "jobs"]]));
    }
    eventually_equals(|| host.metric("tenon_runs_under_way", &[]), 40.0);
    world.play("free", json!([["serves", ["apps/v1", "Deployment"], "first lookup"], child("b")]), "Reconciled");
    assert_eq!((hanging(), host.metric("tenon_runs_total", &["ReadFailed"])), (2, 0.0), "the others are still waiting");
}

#[test]
fn retry_after_is_obeyed() {
    let world = World::shared();
    let proxy = world.start_proxy();
    let _host = world.run_puppet(json!({}));
    let times = Arc::new(Mutex::new(Vec::new()));
    let noted = times.clone();
    proxy.fail(move |call| {
        let mut noted = noted.lock().unwrap();
        let is_child = call.is_write() && call.url.contains("/configmaps/b?");
        noted.extend(is_child.then(Instant::now));
        (is_child && noted.len() <= 5).then_some(Fault::RetryAfter(1))
    });
    world.play("a", json!([child("b")]), "Reconciled");
    let times = times.lock().unwrap().clone();
    assert!(times.len() == 6 && times.windows(2).all(|pair| pair[1] - pair[0] >= Duration::from_secs(1)), "{times:?}");
    assert_eq!(world.events("Puppet/a"), [""; 0], "no run failed");
}

#[test]
fn an_outage_pauses_all_runs_with_a_few_requests_and_log_lines() {
    let world = World::shared();
    let proxy = world.start_proxy();
    (0..200).for_each(|index| drop(world.puppet(&format!("p{index}"), json!([child(&format!("c{index}"))]))));
    let (writes, probes) = (AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let counted = probes.clone();
    let failed = fail_counted(&proxy, Fault::Disconnect, move |call| {
        let is_child = call.is_write() && call.url.contains("/configmaps/c");
        let is_down = writes.fetch_add(is_child.into(), Ordering::SeqCst) >= 20;
        counted.fetch_add((is_down && call.is_list_of("plugins")).into(), Ordering::SeqCst);
        is_down
    });
    let host = world.run_puppet(json!({}));
    eventually("a dozen probes", || (probes.load(Ordering::SeqCst) >= 12).then_some(()).ok_or_else(|| host.log()));
    assert_eq!(host.get("/readyz").0, 503);
    assert!(failed() < 100, "{} requests failed", failed());
    proxy.heal();
    world.wait_tally(200, 200);
    assert!(warnings(&host).len() < 8, "{:#?}", warnings(&host));
    assert_eq!(host.metric("tenon_runs_total", &["Failed"]), 0.0);
}

#[test]
fn after_etcd_is_restored_the_host_lists_again_and_follows_changes() {
    let world = World::alone(&["crds", "host/e2e/crds"].map(|folder| repository().join(folder)));
    world.add_namespace("tenon-system");
    let grants = json!([write("", "ConfigMap"), {"kind": "Secret", "access": "read"}]);
    world.add_puppet_plugin(&world.name, json!({"grants": grants}));
    let host = world.start_host_with(&[&format!("--shard={}", world.name)]);
    let set_and_await = |value: &str| {
        let stored = world.apply(secret("source", json!({"k": value})));
        world.wait("ConfigMap/copy", json!({"data": stored["data"]}));
    };
    let script = json!([
        ["get", ["v1", "Secret", "source"], "source"],
        ["apply", config_map("copy", json!({"k": "$source/data/k"}))]
    ]);
    world.apply(secret("source", json!({"k": "saved"})));
    world.play("a", script, "Reconciled");
    let saved = world.get("ConfigMap/copy");
    world.plane.save_snapshot();
    (0..30).for_each(|index| set_and_await(&format!("lost-{index}")));
    world.play("lost", json!([child("lost")]), "Reconciled");
    // A restore this small can be over before the host tries again. It then shows only in a Lease that has gone back.
    let renewal = || world.get("Lease/tenon-system/tenon-default")["spec"]["renewTime"].take();
    let first = renewal();
    eventually_equals(|| renewal() != first, true);

    world.plane.restore_snapshot();
    eventually_equals(|| host.get("/readyz").0, 200);
    world.wait_tally(1, 1);
    host.wait_idle(0);
    assert_eq!((world.get("ConfigMap/copy"), world.find("ConfigMap/lost")), (saved, None), "nothing stale is written");
    set_and_await("later");
}
