//! Starts a task for each Plugin of this shard, and sees it through to the Plugin's deletion or its move to another.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tenon_core::Object;
use tenon_core::spec::{PluginReason, skew};
use tenon_engine::Query;
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::claims::{self, Claim};
use super::context::Context;
use super::finalizers::{Ledger, awaits_release};
use super::metrics::PluginMetrics;
use super::supervisor::Supervisor;
use super::{handover, removal};
use crate::cache::{Interest, Key};
use crate::kube::events::EventRecorder;
use crate::outside::Endpoints;
use crate::panics::{self, Panicked};
use crate::runner::{Access, Runner, recall};

/// How long runs that are under way may take to end. Cutting one short is safe, since the next host repeats it.
const GRACE: Duration = Duration::from_millis(1500);
const PAUSE_AFTER_PANIC: Duration = Duration::from_secs(5);

type Claims = watch::Receiver<Vec<Claim>>;

/// Serves every Plugin of the shard until `stop` is cancelled.
pub async fn serve_all(context: Arc<Context>, stop: &CancellationToken) {
    let changed = Arc::new(Notify::new());
    let _subscription = context.plugins.subscribe(Interest::Everything, changed.clone());
    let all_claims = watch::Sender::new(Vec::new());
    // A Plugin that is made again waits for the task of the one before to end.
    let (mut tasks, mut names) = (JoinSet::new(), HashMap::new());
    while !stop.is_cancelled() {
        let plugins = context.plugins.peek(|store| store.list(&Query::default()));
        let claims = claims::of_all(&plugins);
        all_claims.send_if_modified(|current| std::mem::replace(current, claims) != *current);
        for plugin in plugins {
            let is_served = context.shard.includes(&plugin) && (!plugin.deleting || awaits_release(&plugin));
            if (is_served || context.shard.must_hand_over(&plugin)) && !names.values().any(|name| *name == plugin.name)
            {
                let task = serve_one(context.clone(), plugin.name.to_string(), all_claims.subscribe(), stop.clone());
                names.insert(tasks.spawn(task).id(), plugin.name.clone());
            }
        }
        tokio::select! {
            () = changed.notified() => {}
            () = stop.cancelled() => {}
            Some(ended) = tasks.join_next_with_id() => {
                names.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
                // This lets the watch catch up with whatever that task wrote last.
                sleep(Duration::from_millis(50)).await;
            }
        }
    }
    let _ = timeout(GRACE, tasks.join_all()).await;
}

/// Returns when the host stops, or the Plugin is deleted or is no longer this shard's, or a while after a panic.
async fn serve_one(context: Arc<Context>, name: String, claims: Claims, stop: CancellationToken) {
    let serving = async {
        if let Some(Some(object)) = stop.run_until_cancelled(handover::take(&context, &name)).await {
            serve(&context, object, claims, &stop).await;
        }
        stop.run_until_cancelled(handover::give_up(&context, &name)).await;
    };
    if let Err(panicked) = panics::catch(serving).await {
        stop.run_until_cancelled(report_panic(&context, &name, panicked)).await;
    }
}

/// By now the Plugin's runs and its rollout have been dropped with the task that owned them.
async fn report_panic(context: &Context, name: &str, panicked: Panicked) {
    tracing::error!(
        plugin = name,
        "the Plugin's supervisor panicked, so its runs are stopped, and it is started again"
    );
    let problem = PluginReason::HostFailed.transient(panicked.to_string());
    if let Some(object) = context.plugins.peek(|store| store.get(&Key::new("", name)))
        && let Ok(Some(updated)) = context.status.update(&object, |draft| draft.interrupted(&problem)).await
        && let Some(metrics) = context.metrics.lock().get(name)
    {
        *metrics.status.lock() = updated.after;
    }
    sleep(PAUSE_AFTER_PANIC).await;
    context.metrics.lock().remove(name);
}

async fn serve(context: &Context, object: Arc<Object>, claims: Claims, stop: &CancellationToken) {
    let name = object.name.to_string();
    let metrics = Arc::new(PluginMetrics::default());
    let (access, runner) = new_runner(context, &object, &metrics).await;
    context.metrics.lock().insert(name.clone(), metrics.clone());
    let stop_runs = stop.child_token();
    let mut running = AbortOnDropHandle::new(tokio::spawn(runner.clone().serve(stop_runs.clone())));
    let mut supervisor = Supervisor::new(context, object, access, runner.clone(), metrics).await;
    tokio::select! {
        biased;
        _ = stop.run_until_cancelled(supervisor.supervise(claims)) => {}
        // The runner ends before its supervisor only by a panic.
        Err(error) = &mut running => std::panic::resume_unwind(Box::new(error)),
    }

    // Runs that are under way may end their writes, but must not delete for a Plugin that is gone.
    if !stop.is_cancelled() {
        runner.halt();
    }
    stop_runs.cancel();
    if !running.is_finished() {
        let _ = running.await;
    }
    let latest = context.latest(&supervisor.object);
    let is_deleted = latest.as_ref().is_none_or(|latest| latest.deleting);
    let last = latest.unwrap_or_else(|| supervisor.object.clone());
    let has_objects_to_release = supervisor.has_awaited_release || awaits_release(&last);
    drop((supervisor, runner));
    context.metrics.lock().remove(&name);
    if is_deleted && context.shard.includes(&last) && has_objects_to_release {
        stop.run_until_cancelled(removal::release_deleted(context, &last)).await;
    }
}

async fn new_runner(context: &Context, object: &Object, metrics: &PluginMetrics) -> (Arc<Access>, Arc<Runner>) {
    let Context { api, identity, discovery, watches, plugins, tools, .. } = context;
    let name = &*object.name;
    let events = EventRecorder { api: api.clone(), name: name.into(), instance: identity.clone() };
    let has_run_before = skew::read_status(&object.field("status")).active.is_some();
    let recalled = if has_run_before { recall(&events).await } else { Ok(HashMap::new()) };
    let recalled = recalled.unwrap_or_else(|error| {
        tracing::warn!(plugin = name, %error, "cannot read earlier Events, so some may repeat");
        HashMap::new()
    });
    let ledger = Ledger { api: api.clone(), plugins: plugins.clone(), plugin: name.into(), turn: Default::default() };
    let endpoints = Endpoints::new(api.clone(), &tools.sources.host_namespace, metrics.http.clone()).into();
    let access = Arc::new(Access::new(events, endpoints, discovery.clone(), watches.clone(), Box::new(ledger)));
    (access.clone(), Runner::new(name, access, tools.lanes.open(), metrics.runs.clone(), recalled))
}
