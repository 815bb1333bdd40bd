//! Each bundled plugin's main story ends the same however it is interrupted, and then nothing more is written.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tenon_e2e::proxy::{Call, Fault, Proxy};
use tenon_e2e::{World, eventually};

use crate::story::{self, Change, OBJECTS};

/// Tells the whole story, and on the way shows that runs of settled objects write nothing.
fn undisturbed(changes: &[Change]) -> World {
    let world = story::begin();
    let host = world.start_host();
    story::settle(&world, &[]);
    changes.iter().for_each(|change| change.make(&world));
    story::settle(&world, changes);
    host.wait_idle(OBJECTS);

    let (writes, runs) = (world.writes(), host.runs());
    for (times, annotation) in [(1, "touched=yes"), (2, "touched-")] {
        let kinds = "auths,databases,authentikconnections,configwatches,flagdproxies,coredbs";
        world.kubectl(&["annotate", kinds, "--all", annotation]).ok();
        host.wait_idle(runs + times * OBJECTS);
    }
    assert_eq!(world.writes(), writes);
    world
}

/// Starts one host after another, and lets each make a single write. Gives the number of them.
///
/// Each host must take the Lease before any other write, so only the first is killed for that.
fn settle_one_write_at_a_time(world: &World, proxy: &Proxy, changes: &[Change]) -> usize {
    let killed = (0..300).position(|earlier_hosts| {
        let has_landed = Arc::new(AtomicBool::new(false));
        let mut faults =
            std::iter::once(Fault::WithholdReply(has_landed.clone())).chain(std::iter::repeat(Fault::Swallow));
        let counts = move |call: &Call| call.is_write() && (earlier_hosts == 0 || !call.url.contains("/leases"));
        proxy.fail(move |call| counts(call).then(|| faults.next()).flatten());
        let host = world.start_host();
        let has_written = eventually("a write", || match has_landed.load(Ordering::SeqCst) {
            true => Ok(true),
            false => story::is_settled(world, changes).map(|()| false),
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
    let first_kills = settle_one_write_at_a_time(&world, &proxy, &[]);
    changes.iter().for_each(|change| change.make(&world));
    let later_kills = settle_one_write_at_a_time(&world, &proxy, &changes);
    assert!(first_kills > 20 && later_kills > 10, "only {first_kills} and {later_kills} writes");

    proxy.heal();
    let host = world.start_host();
    story::assert_same_end(&undisturbed(&changes), &world, &changes);
    world.assert_restart_writes_nothing(host, OBJECTS);
}

#[test]
fn restarting_the_api_server_in_mid_run_changes_no_end() {
    let (changes, world) = (story::changes(1), story::begin());
    let host = world.start_host();
    world.wait("Database/shop-auth", tenon_e2e::json!({}));
    world.plane.restart_api_server();
    story::settle(&world, &[]);
    changes.iter().for_each(|change| change.make(&world));
    world.plane.restart_api_server();

    story::assert_same_end(&undisturbed(&changes), &world, &changes);
    for (plugin, _) in story::PLUGINS {
        world.wait_condition(&format!("Plugin/{plugin}"), "UpToDate", "Current");
    }
    tenon_e2e::eventually_equals(|| host.get("/readyz").0, 200);
    world.assert_restart_writes_nothing(host, OBJECTS);
}
