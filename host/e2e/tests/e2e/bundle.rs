//! Each bundled plugin's main story ends the same however it is interrupted, and then nothing more is written.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tenon_e2e::proxy::{Call, Fault, Proxy};
use tenon_e2e::puppet::{config_map, with_metadata};
use tenon_e2e::{World, eventually, eventually_equals, json, repository};

use crate::story::{self, Change, OBJECTS};

/// Tells the whole story, and on the way shows that runs of settled objects write nothing.
fn undisturbed(changes: &[Change]) -> World {
    let world = story::begin();
    let host = world.start_host();
    story::settle(&world, &[]);
    changes.iter().for_each(|change| change.make(&world));
    story::settle(&world, changes);
    host.wait_idle(OBJECTS);

    assert_eq!(story::writes_of_a_rerun(&world, &host), [""; 0]);
    world
}

/// Starts one host after another, and lets each make a single write. Gives the number of them.
///
/// Each host must take the Lease before any other write, so only the first is killed for that.
fn settle_one_write_at_a_time(world: &World, proxy: &Proxy, is_settled: impl Fn() -> Result<(), String>) -> usize {
    let killed = (0..300).position(|earlier_hosts| {
        let has_landed = Arc::new(AtomicBool::new(false));
        let mut faults =
            std::iter::once(Fault::WithholdReply(has_landed.clone())).chain(std::iter::repeat(Fault::Swallow));
        let counts = move |call: &Call| call.is_write() && (earlier_hosts == 0 || !call.url.contains("/leases"));
        proxy.fail(move |call| counts(call).then(|| faults.next()).flatten());
        let host = world.start_host();
        let has_written = eventually("a write", || match has_landed.load(Ordering::SeqCst) {
            true => Ok(true),
            false => is_settled().map(|()| false),
        });
        world.crash(host);
        !has_written
    });
    killed.expect("the plugins do not get on")
}

#[test]
fn killing_the_host_after_every_single_write_changes_no_end() {
    let (changes, world) = (story::changes(1), story::begin());
    let proxy = world.start_proxy();
    let first_kills = settle_one_write_at_a_time(&world, &proxy, || story::is_settled(&world, &[]));
    changes.iter().for_each(|change| change.make(&world));
    let later_kills = settle_one_write_at_a_time(&world, &proxy, || story::is_settled(&world, &changes));
    assert!(first_kills > 20 && later_kills > 10, "only {first_kills} and {later_kills} writes");

    proxy.heal();
    let host = world.start_host();
    story::assert_same_end(&undisturbed(&changes), &world, &changes);
    world.assert_restart_writes_nothing(host, OBJECTS);
}

#[test]
fn killing_the_host_after_every_single_write_of_a_clean_up_strands_nothing() {
    let world = World::alone(&["crds", "host/e2e/crds"].map(|folder| repository().join(folder)));
    ["tenon-system", "far"].into_iter().for_each(|namespace| world.add_namespace(namespace));
    let grants = json!([{"kind": "ConfigMap", "access": "write", "namespaces": ["far"]}]);
    world.add_puppet_plugin(&world.name, json!({"grants": grants}));
    world.patch(&world.plugin(), json!({"metadata": {"labels": null}}));
    let far_child = with_metadata(config_map("c{i}", json!({})), json!({"namespace": "far"}));
    world.puppet("a", json!([["repeat", 3, [["apply", far_child]]]]));

    let (proxy, children) = (world.start_proxy(), || world.list("ConfigMap", "far").len());
    settle_one_write_at_a_time(&world, &proxy, || (children() == 3).then_some(()).ok_or("a child is missing".into()));
    world.delete("Puppet/a");
    let is_gone = || world.find("Puppet/a").map_or(Ok(()), |parent| Err(parent.to_string()));
    let kills = settle_one_write_at_a_time(&world, &proxy, is_gone);
    assert!(kills > 3 && children() == 0, "{} children after {kills} kills", children());
}

#[test]
fn restarting_the_api_server_in_mid_run_changes_no_end() {
    let (changes, world) = (story::changes(1), story::begin());
    let host = world.start_host();
    world.wait("Database/shop-auth", json!({}));
    world.plane.restart_api_server();
    story::settle(&world, &[]);
    changes.iter().for_each(|change| change.make(&world));
    world.plane.restart_api_server();

    story::assert_same_end(&undisturbed(&changes), &world, &changes);
    for (plugin, _) in story::PLUGINS {
        world.wait_condition(&format!("Plugin/{plugin}"), "UpToDate", "Current");
    }
    eventually_equals(|| host.get("/readyz").0, 200);
    story::assert_survivor_writes_nothing(&world, &host);
    world.assert_restart_writes_nothing(host, OBJECTS);
}
