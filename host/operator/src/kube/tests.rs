//! Waiting, outages and discovery, against a scripted server and a paused clock.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tenon_core::{ErrorKind, Kind};
use tokio::time::{Instant, sleep};

use super::availability::Availability;
use super::discovery::Discovery;
use super::scripted::{Call, Reply, Scripted, object};
use super::{Api, Collection, resources};

async fn get(api: &Api) -> Result<(), ErrorKind> {
    api.get(&resources::config_maps().target("n", "a")).await.map(drop).map_err(|error| error.kind)
}

#[tokio::test(start_paused = true)]
async fn a_busy_server_is_asked_again_when_it_says_and_not_for_ever() {
    for (reply, expected_gaps, kind) in [
        (Reply::RetryAfter(429, 5), vec![5000; 9], ErrorKind::Throttled),
        (Reply::RetryAfter(503, 86_400), vec![60_000; 9], ErrorKind::ServerError),
        (Reply::Status(429), vec![200, 400, 800], ErrorKind::Throttled),
        (Reply::Status(500), vec![], ErrorKind::ServerError),
        (Reply::RetryAfter(409, 5), vec![], ErrorKind::Conflict),
        (Reply::Hang, vec![], ErrorKind::NoAnswer),
    ] {
        let server = Scripted::new(move |_| reply.clone());
        assert_eq!(get(&server.api).await, Err(kind));
        let gaps: Vec<_> = server.take_calls().windows(2).map(|pair| (pair[1].at - pair[0].at).as_millis()).collect();
        assert_eq!(gaps, expected_gaps, "{kind:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn only_a_failed_probe_is_an_outage_and_then_nothing_but_probes_is_sent() {
    let server = Scripted::new(|call| if call.is_list() { Reply::list(1, vec![]) } else { Reply::Status(500) });
    let availability = Arc::new(Availability::default());
    let (api, plain, monitor) =
        (server.api.clone().pausing_for(availability.clone()), server.api.clone(), availability.clone());
    tokio::spawn(
        async move { monitor.monitor(async || plain.probe(&Collection::of(resources::plugins())).await).await },
    );
    assert_eq!((get(&api).await, availability.outage()), (Err(ErrorKind::ServerError), None), "as from one webhook");

    server.play(|_| Reply::NoConnection);
    assert_eq!(get(&api).await, Err(ErrorKind::NoAnswer));
    assert_eq!(futures::FutureExt::now_or_never(get(&api)), None, "a run must get the chance to stop first");
    server.take_calls();
    for _ in 0..1000 {
        assert_eq!(get(&api).await, Err(ErrorKind::NotSent));
        sleep(Duration::from_millis(10)).await;
    }
    let calls = server.take_calls();
    assert!(calls.len() < 15 && calls.iter().all(Call::is_list), "{calls:?}");

    server.play(|_| Reply::Status(403));
    sleep(Duration::from_secs(3)).await;
    assert!(availability.outage().is_some(), "a server that is starting denies everything");
    server.play(|call| if call.is_list() { Reply::list(1, vec![]) } else { Reply::Json(object("a", 1)) });
    api.until_up().await;
    assert_eq!(get(&api).await, Ok(()));

    server.play(|call| Reply::Status(if call.is_list() { 429 } else { 500 }));
    assert_eq!((get(&api).await, availability.outage()), (Err(ErrorKind::ServerError), None), "it is only busy");
    server.play(|_| Reply::NoConnection);
    assert_eq!(get(&api).await, Err(ErrorKind::NoAnswer));
    server.play(|_| Reply::Status(404));
    sleep(Duration::from_secs(35)).await;
    assert_eq!(get(&api).await, Ok(()), "a server that goes on refusing the probe is there");
}

/// Serves `kind` in the group `good`, and answers for the group `aggregated` as it is told.
fn groups(kind: &'static str, aggregated: Reply) -> impl FnMut(&Call) -> Reply {
    let group = |name: &str| json!({"name": name, "versions": [{"groupVersion": format!("{name}/v1")}]});
    move |call| match call.url.as_str() {
        "/apis" => Reply::Json(json!({"groups": [group("aggregated"), group("good")]})),
        "/apis/good/v1" => Reply::Json(json!({"resources": [{"name": "things", "kind": kind, "verbs": ["watch"]}]})),
        _ => aggregated.clone(),
    }
}

#[tokio::test(start_paused = true)]
async fn an_aggregated_api_that_hangs_delays_no_other_lookup_and_is_waited_for_once() {
    let server = Scripted::new(groups("Thing", Reply::Hang));
    let (discovery, started) = (Discovery::new(server.api.clone()), Instant::now());
    let look_up = async |group| {
        (discovery.resource(&Kind::any_version(group, "Thing")).await.is_ok(), started.elapsed().as_secs())
    };
    let answers = tokio::join!(look_up("aggregated"), look_up("aggregated"), look_up("good"));
    assert_eq!(answers, ((false, 30), (false, 30), (true, 0)));
}

#[tokio::test(start_paused = true)]
async fn a_refresh_that_hangs_hides_no_new_kind_of_another_group() {
    let server = Scripted::new(groups("Old", Reply::Json(json!({}))));
    let discovery = Arc::new(Discovery::new(server.api.clone()));
    let is_served = async |group, kind| discovery.resource(&Kind::any_version(group, kind)).await.unwrap().is_some();
    assert_eq!((is_served("aggregated", "Any").await, is_served("good", "Old").await), (false, true));
    server.play(groups("Old", Reply::Hang));
    let refresher = discovery.clone();
    tokio::spawn(async move { refresher.keep_fresh().await });
    sleep(Duration::from_secs(61)).await;

    server.play(groups("New", Reply::Hang));
    discovery.note_crd_changed("things.good");
    sleep(Duration::from_secs(1)).await;
    assert!(is_served("good", "New").await);
}
