//! The assembled host against a scripted server.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use tenon_core::json::{items, merge, merged, text};
use tenon_sandbox::{Compiler, Sandbox};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::Settings;
use super::start::assemble;
use crate::kube::scripted::{Reply, Scripted, object};
use crate::modules::bundle::Bundle;
use crate::plugin;

/// A cluster with one Plugin and nothing else. It sends the reason of `Ready` each time that the status is written.
fn cluster(reasons: mpsc::UnboundedSender<String>) -> Scripted {
    let spec = json!({"reconciles": [{"apiVersion": "a.io/v1", "kind": "A"}]});
    let manifest =
        json!({"apiVersion": "tenon.dev/v1", "kind": "Plugin", "metadata": {"namespace": null}, "spec": spec});
    let (mut plugin, mut version) = (merged(&object("p", 1), &manifest), 1);
    Scripted::new(move |call| match (call.method.as_str(), call.url.contains("/plugins")) {
        _ if call.is_watch() => Reply::QuietStream,
        (_, is_plugin) if call.is_list() => Reply::list(version, Vec::from_iter(is_plugin.then(|| plugin.clone()))),
        ("GET", true) => Reply::Json(plugin.clone()),
        ("GET", _) if call.url == "/apis" => Reply::Json(json!({})),
        ("GET", _) => Reply::Status(404),
        (_, true) => {
            version += 1;
            merge(&mut plugin, &merged(&call.body, &json!({"metadata": {"resourceVersion": version.to_string()}})));
            let is_ready = |condition: &&Value| condition["type"] == "Ready";
            if let Some(ready) = items(&plugin["status"]["conditions"]).iter().find(is_ready) {
                reasons.send(text(&ready["reason"]).into()).unwrap();
            }
            Reply::Json(plugin.clone())
        }
        (_, false) => Reply::Json(merged(&call.body, &object("made", 1))),
    })
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_supervisor_that_panics_says_so_in_the_status_and_is_started_again() {
    let (reasons, mut written) = mpsc::unbounded_channel();
    let (server, has_panicked) = (cluster(reasons), AtomicBool::new(false));
    // The first thing that it creates is the Event about the missing module.
    let bug = move |verb, _| assert!(verb != "create" || has_panicked.swap(true, Ordering::SeqCst), "a bug");
    let settings = Settings {
        namespace: "n".into(),
        shard: None,
        identity: "me".into(),
        listen: ([127, 0, 0, 1], 0).into(),
        watch_timeout: Duration::from_secs(300),
        lease_duration: Duration::from_secs(300),
        bundle: Bundle { plugins: &[], crds: &[] },
        plain_http: Vec::new(),
    };
    let sandbox = Sandbox::new(Compiler::InProcess, None).unwrap();
    let context = assemble(server.api.clone().observed_by(Arc::new(bug)), server.api.clone(), sandbox, settings);
    context.elector.acquire().await.unwrap();
    tokio::spawn(async move { plugin::serve_all(context.into(), &CancellationToken::new()).await });

    for expected in ["NoModule", "HostFailed", "NoModule"] {
        let reason = tokio::time::timeout(Duration::from_secs(60), written.recv()).await;
        assert_eq!(reason.unwrap().unwrap(), expected);
    }
}
