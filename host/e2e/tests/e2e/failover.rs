//! Leases, shards, and letting go when no host is left.

use rustix::process::Signal;
use tenon_e2e::proxy::Fault;
use tenon_e2e::puppet::{child, config_map};
use tenon_e2e::{Host, World, eventually, eventually_equals, json};

fn leads(host: &Host) -> bool {
    host.metric("tenon_leader", &[]) == 1.0
}

fn wait_log(host: &Host, words: &str) {
    eventually(words, || host.log().contains(words).then_some(()).ok_or_else(|| host.log()));
}

fn writes_by(host: &Host) -> f64 {
    host.records().iter().filter_map(|record| record["writes"].as_f64()).sum()
}

#[test]
fn a_standby_is_ready_and_compiled_and_takes_over_from_a_stopped_and_from_a_killed_leader() {
    let world = World::shared();
    world.add_puppet_plugin(&world.name, json!({}));
    // Longer than any wait here, so only a released lease can explain the hand-over.
    let mut first = world.start_host_with(&["--lease-duration=1h"]);
    world.play("a", json!([child("a")]), "Reconciled");
    let second =
        world.start_host_with(&["--lease-duration=3s", &format!("--cache-dir={}", world.folder.path().display())]);
    wait_log(&second, "compiled while standing by");
    assert_eq!((leads(&first), leads(&second), second.get("/readyz").0, second.runs()), (true, false, 200, 0));

    eventually_equals(|| second.get("/readyz/host").0, 200);
    assert!(first.terminate().success());
    world.play("b", json!([child("b")]), "Reconciled");
    let third = world.start_host();
    wait_log(&third, "compiled while standing by");
    assert!(leads(&second) && !leads(&third));
    second.signal(Signal::KILL);
    world.play("c", json!([child("c")]), "Reconciled");
    assert!(leads(&third));
}

#[test]
fn a_leader_that_was_frozen_past_its_lease_writes_nothing() {
    let world = World::shared();
    world.add_puppet_plugin(&world.name, json!({"limits": {"timeout": "60s"}}));
    let mut frozen = world.start_host_with(&["--lease-duration=3s"]);
    world.play("a", json!([]), "Reconciled");
    frozen.wait_idle(1);
    world.puppet("slow", json!([["sleep", 2], ["apply", config_map("slow", json!({"by": "$random"}))]]));
    eventually_equals(|| frozen.metric("tenon_runs_under_way", &[]), 1.0);
    frozen.signal(Signal::STOP);
    let mut successor = world.start_host();
    world.wait_ready("Puppet/slow");
    assert!(successor.terminate().success());

    world.puppet("waiting", json!([child("waiting")]));
    let writes = world.writes();
    frozen.signal(Signal::CONT);
    assert_eq!(frozen.wait_exit().code(), Some(2));
    assert!(frozen.log().contains("lost the lease"), "{}", frozen.log());
    assert_eq!(world.writes(), writes);
}

#[test]
fn a_leader_that_cannot_renew_stops_writing_and_goes_on_when_it_can() {
    let world = World::shared();
    let proxy = world.start_proxy();
    world.add_puppet_plugin(&world.name, json!({"limits": {"timeout": "60s"}}));
    let host = world.start_host_with(&["--lease-duration=3s"]);
    world.play("a", json!([]), "Reconciled");
    proxy.fail(|call| (call.is_write() && call.url.contains("/leases")).then_some(Fault::Swallow));
    // The run begins under the lease, and outlasts it.
    world.puppet("b", json!([["sleep", 4], child("b")]));
    eventually_equals(|| leads(&host), false);
    eventually_equals(|| host.metric("tenon_runs_total", &["WriteFailed"]).min(1.0), 1.0);
    assert_eq!(world.config_maps(), [""; 0]);
    proxy.heal();
    world.wait_ready("Puppet/b");
}

#[test]
fn a_plugin_moves_between_shards_only_once_the_old_one_has_let_go() {
    let world = World::shared();
    let other = format!("{}-other", world.name);
    let move_to =
        |shard: &str| world.patch(&world.plugin(), json!({"metadata": {"labels": {"tenon.dev/shard": shard}}}));
    let new = world.start_host_with(&[&format!("--shard={other}"), "--lease-duration=3s"]);
    let proxy = world.start_proxy();
    let old = world.run_puppet(json!({}));
    world.play("a", json!([child("a")]), "Reconciled");
    world.wait_tally(1, 1);

    proxy.freeze_watches("/plugins");
    move_to(&other);
    world.play("b", json!([child("b")]), "Reconciled");
    assert_eq!(new.runs(), 0, "the old shard has not heard yet, and still serves it");
    proxy.heal();
    world.wait(&world.plugin(), json!({"status": {"lease": format!("tenon-{other}")}}));
    let old_writes = writes_by(&old);
    world.play("c", json!([child("c")]), "Reconciled");
    assert_eq!(writes_by(&old), old_writes);

    move_to("nowhere");
    world.wait_reason(&world.plugin(), "Moving");
    move_to(&other);
    world.wait_reason(&world.plugin(), "Running");
    new.signal(Signal::KILL);
    move_to(&world.name);
    world.play("d", json!([child("d")]), "Reconciled");
}

#[test]
fn release_frees_the_objects_and_the_plugin_when_no_host_is_left() {
    let world = World::shared();
    let (host, far_child) = crate::children::with_far_child(&world);
    drop(host);
    ["Puppet/a", &world.plugin()].into_iter().for_each(|reference| world.delete(reference));
    assert!(world.find("Puppet/a").is_some() && world.find(&world.plugin()).is_some());
    world.tenon(&["release", &world.name]).says(0, &["/a: released", "children in other namespaces stay"]);
    assert_eq!((world.find("Puppet/a"), world.find(&world.plugin())), (None, None));
    assert!(world.find(&far_child).is_some());
}
