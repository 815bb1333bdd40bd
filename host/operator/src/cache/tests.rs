//! Watches that break, against a scripted server and a paused clock.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::json;
use tenon_engine::Query;
use tokio::sync::Notify;
use tokio::time::sleep;

use super::{CacheEvent, Health, Interest, Key, Listener, Watch, Watches};
use crate::kube::availability::Availability;
use crate::kube::scripted::{Call, Reply, Scripted, object};
use crate::kube::{Collection, resources};

const LASTING: Duration = Duration::from_secs(300);

/// The cluster is at `now`, and its one object at `version`.
fn cluster(now: u32, version: u32) -> impl FnMut(&Call) -> Reply {
    move |call| if call.is_watch() { Reply::QuietStream } else { Reply::list(now, vec![object("a", version)]) }
}

async fn version_in(watch: &Watch) -> String {
    watch.get(&resources::leases().target("n", "a")).await.unwrap().unwrap().version.0.to_string()
}

#[tokio::test(start_paused = true)]
async fn after_an_outage_reads_wait_for_a_new_list_which_may_be_older() {
    let (server, availability) = (Scripted::new(cluster(90, 80)), Arc::new(Availability::default()));
    let (plain, monitor) = (server.api.clone(), availability.clone());
    tokio::spawn(
        async move { monitor.monitor(async || plain.probe(&Collection::of(resources::plugins())).await).await },
    );
    let watch =
        Watches::new(server.api.clone().pausing_for(availability.clone()), LASTING).of(&resources::leases(), "");
    assert_eq!(version_in(&watch).await, "80");

    server.play(|_| Reply::NoConnection);
    availability.check().await;
    sleep(Duration::from_secs(10)).await;
    assert!(matches!(watch.health(), Health::Stale(_)));

    // The restored cluster has since moved past the last version that the watch saw.
    let mut restored = cluster(200, 20);
    let mut refusals = 0..2;
    server.play(move |call| {
        if call.url.contains("leases") && refusals.next().is_some() { Reply::Status(503) } else { restored(call) }
    });
    assert_eq!(version_in(&watch).await, "20");
}

#[tokio::test(start_paused = true)]
async fn a_restore_that_broke_no_connection_is_listed_when_it_is_told() {
    let server = Scripted::new(cluster(90, 80));
    let watches = Watches::new(server.api.clone(), LASTING);
    let watch = watches.of(&resources::leases(), "");
    assert_eq!(version_in(&watch).await, "80");
    server.play(cluster(30, 20));
    watches.relist_after_restore();
    assert_eq!(version_in(&watch).await, "20");
}

#[tokio::test(start_paused = true)]
async fn a_read_waits_for_a_long_list_only_while_that_brings_objects() {
    for has_objects in [true, false] {
        let mut calls = 0;
        let server = Scripted::new(move |call| {
            calls += 1;
            let metadata = json!({"resourceVersion": "9", "continue": if calls < 20 { "more" } else { "" }});
            let items = Vec::from_iter(has_objects.then(|| object(&format!("o{calls}"), 1)));
            match calls % 2 {
                _ if call.is_watch() => Reply::QuietStream,
                1 => Reply::RetryAfter(429, 25),
                _ => Reply::Json(json!({"metadata": metadata, "items": items})),
            }
        });
        let watch = Watches::new(server.api.clone(), LASTING).of(&resources::leases(), "");
        assert_eq!(watch.synced().await.is_ok(), has_objects);
    }
}

#[tokio::test(start_paused = true)]
async fn a_trickle_of_readers_does_not_keep_the_data_of_all_other_objects() {
    let all: Vec<_> = (0..400).map(|index| object(&format!("s{index}"), 1)).collect();
    let server =
        Scripted::new(move |call| if call.is_watch() { Reply::QuietStream } else { Reply::list(9, all.clone()) });
    let watch = Watches::new(server.api.clone(), LASTING).of(&resources::config_maps(), "");
    let with_data = || watch.peek(|store| store.list(&Query::default())).iter().filter(|it| it.has_body()).count();
    watch.synced().await.unwrap();
    assert_eq!(with_data(), 400);
    let mut readers = Vec::new();
    for index in 0..10 {
        readers.push(watch.subscribe(Interest::Object(Key::new("n", &format!("s{index}"))), Arc::new(Notify::new())));
        sleep(Duration::from_millis(700)).await;
    }
    assert_eq!(with_data(), 3);
}

struct PanicsOnce(AtomicBool);

impl Listener for PanicsOnce {
    fn changed(&self, _: &CacheEvent) {
        assert!(self.0.swap(true, Ordering::SeqCst), "a bug");
    }
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_panics_is_unhealthy_until_it_has_started_again() {
    let server = Scripted::new(cluster(9, 8));
    let watch = Watches::new(server.api.clone(), LASTING).of(&resources::leases(), "");
    let _subscription = watch.subscribe(Interest::Everything, Arc::new(PanicsOnce(false.into())));
    assert!(watch.synced().await.unwrap_err().to_string().contains("a bug of its own"));
    sleep(Duration::from_secs(6)).await;
    assert_eq!((watch.health(), version_in(&watch).await), (Health::Live, "8".into()));
}
