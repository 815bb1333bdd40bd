//! The runner against a scripted server and a paused clock. With no module, a run only takes a finalizer off.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::json;
use tenon_core::json::merged;
use tenon_core::{ApiError, Plugin, Resource};
use tenon_engine::Program;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::{Access, Assignment, FinalizerLedger, Lanes, RunMetrics, Runner, recall};
use crate::cache::Watches;
use crate::kube::availability::Availability;
use crate::kube::discovery::Discovery;
use crate::kube::events::EventRecorder;
use crate::kube::scripted::{Call, Reply, Scripted, object};
use crate::kube::{Api, Collection, resources};
use crate::outside::Endpoints;

struct NoLedger;

#[async_trait]
impl FinalizerLedger for NoLedger {
    async fn note(&self, _: &Resource, _: tenon_core::spec::Scope) -> Result<(), ApiError> {
        Ok(())
    }
}

fn recorder(api: &Api) -> EventRecorder {
    EventRecorder { api: api.clone(), name: "p".into(), instance: "me".into() }
}

/// There are `count` objects that have the plugin's finalizer and are no longer its concern. `write` answers their writes.
fn cluster(count: u32, write: Reply) -> impl FnMut(&Call) -> Reply {
    let pending =
        |index| merged(&object(&format!("o{index}"), 1), &json!({"metadata": {"finalizers": ["tenon.dev/p"]}}));
    move |call| match call.method.as_str() {
        _ if call.is_watch() => Reply::QuietStream,
        _ if call.is_list() => Reply::list(1, (0..count).map(pending).collect()),
        _ => write.clone(),
    }
}

async fn start(server: &Scripted) -> (JoinHandle<()>, Arc<RunMetrics>) {
    let availability = Arc::new(Availability::default());
    let (api, plain) = (server.api.clone().pausing_for(availability.clone()), server.api.clone());
    tokio::spawn(async move {
        availability.monitor(async || plain.probe(&Collection::of(resources::plugins())).await).await
    });
    let watches = Arc::new(Watches::new(api.clone(), Duration::from_secs(3600)));
    let endpoints = Endpoints::new(api.clone(), "tenon-system", Arc::default()).into();
    let access =
        Arc::new(Access::new(recorder(&api), endpoints, Discovery::new(api).into(), watches, Box::new(NoLedger)));
    let metrics = Arc::new(RunMetrics::default());
    let runner = Runner::new("p", access.clone(), Lanes::inline().open(), metrics.clone(), Default::default());

    let spec = serde_json::from_value(json!({"reconciles": [{"apiVersion": "a.io/v1", "kind": "A"}]})).unwrap();
    let program = Program::new(Plugin { name: "p".into(), spec }, None, "tenon-system").unwrap();
    let parents = access.watch(&resources::leases(), "");
    parents.synced().await.unwrap();
    runner.assign(Assignment::new(program, vec![parents], Vec::new()));
    (tokio::spawn(runner.serve(CancellationToken::new())), metrics)
}

fn writes(server: &Scripted) -> Vec<Call> {
    server.take_calls().into_iter().filter(|call| call.method != "GET").collect()
}

#[tokio::test(start_paused = true)]
async fn a_failing_object_is_retried_with_back_off() {
    let (server, started) = (Scripted::new(cluster(1, Reply::Status(400))), Instant::now());
    start(&server).await;
    sleep(Duration::from_secs(10)).await;
    let times: Vec<_> = writes(&server).iter().map(|call| (call.at - started).as_millis()).collect();
    assert_eq!(times, [0, 500, 1500, 3500, 7500]);
}

#[tokio::test(start_paused = true)]
async fn an_outage_pauses_all_runs_together_and_fails_none() {
    let server = Scripted::new(cluster(1300, Reply::Hang));
    let (_serving, metrics) = start(&server).await;
    server.play(|_| Reply::NoConnection);
    sleep(Duration::from_secs(10)).await;
    assert!(server.take_calls().len() < 50);
    assert_eq!((metrics.under_way.get(), metrics.queue_depth.get()), (0, 1300));

    server.play(cluster(1300, Reply::Json(object("released", 2))));
    sleep(Duration::from_secs(10)).await;
    assert!(writes(&server).len() >= 1300);
    assert_eq!(metrics.runs.lock().keys().collect::<Vec<_>>(), ["Released", "Stale"]);
}

#[tokio::test(start_paused = true)]
async fn writes_that_hang_lend_their_slots_up_to_a_limit() {
    let server = Scripted::new(cluster(1000, Reply::Hang));
    let (_serving, metrics) = start(&server).await;
    sleep(Duration::from_secs(5)).await;
    assert_eq!(writes(&server).len(), 48 + 24);

    server.play(cluster(1000, Reply::Json(object("released", 2))));
    sleep(Duration::from_secs(60)).await;
    assert_eq!((metrics.under_way.get(), metrics.queue_depth.get()), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn runs_end_with_the_task_that_owns_them() {
    let server = Scripted::new(cluster(30, Reply::RetryAfter(429, 1)));
    let (serving, _) = start(&server).await;
    sleep(Duration::from_millis(200)).await;
    assert_eq!(writes(&server).len(), 24);
    serving.abort();
    sleep(Duration::from_secs(60)).await;
    assert_eq!(writes(&server).len(), 0);
}

#[tokio::test(start_paused = true)]
async fn earlier_events_are_waited_for_five_seconds_at_most() {
    for reply in [Reply::Hang, Reply::Status(500), Reply::RetryAfter(429, 30)] {
        let (server, started) = (Scripted::new(move |_| reply.clone()), Instant::now());
        assert!(recall(&recorder(&server.api)).await.is_err());
        assert_eq!(started.elapsed(), Duration::from_secs(5));
    }
}
