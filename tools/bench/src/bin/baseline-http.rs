//! The job of `examples/vault` as a kube-rs controller, with the same HTTP client as Tenon: `baseline-http URL SECONDS`.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use futures::StreamExt;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ObjectMeta, Patch, PatchParams};
use kube::{Api, Client, Resource, ResourceExt};
use kube_runtime::controller::{self, Action};
use kube_runtime::reflector::store::Writer;
use kube_runtime::reflector::{ObjectRef, Store};
use kube_runtime::{Controller, WatchStreamExt, predicates, watcher};
use parking_lot::Mutex;
use serde_json::{Value, json};

struct Context {
    client: Client,
    http: reqwest::Client,
    url: String,
    interval: Duration,
    kind: ApiResource,
    secrets: Store<Secret>,
    /// The data and the generation that were last written for each uid, since the caches may not show them yet.
    written: Mutex<HashMap<String, (Data, Option<i64>)>>,
}

type Data = BTreeMap<String, ByteString>;

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Kube(#[from] kube::Error),
    #[error(transparent)]
    Http(#[from] reqwest::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
}

async fn reconcile(wanted: Arc<DynamicObject>, context: Arc<Context>) -> Result<Action, Error> {
    let (namespace, name, uid) =
        (wanted.namespace().unwrap_or_default(), wanted.name_any(), wanted.uid().unwrap_or_default());
    let url = format!("{}/{namespace}/{}", context.url, wanted.data["spec"]["path"].as_str().unwrap_or_default());
    let response = context.http.get(url).header("X-Vault-Token", "the-token").send().await?.error_for_status()?;
    let reply: Value = serde_json::from_slice(&response.bytes().await?)?;
    let values = reply["data"]["data"].as_object().into_iter().flatten();
    let data: Data =
        values.map(|(key, value)| (key.clone(), ByteString(value.as_str().unwrap_or_default().into()))).collect();

    let (generation, written) = (wanted.metadata.generation, context.written.lock().remove(&uid));
    let live = context.secrets.get(&ObjectRef::new(&name).within(&namespace));
    let is_stored = live.is_some_and(|live| live.data.as_ref() == Some(&data));
    if !is_stored && written.as_ref().is_none_or(|(earlier, _)| *earlier != data) {
        let owner_references = wanted.controller_owner_ref(&context.kind).map(|owner| vec![owner]);
        let metadata = ObjectMeta { name: Some(name.clone()), owner_references, ..ObjectMeta::default() };
        let secret = Secret { metadata, data: Some(data.clone()), ..Secret::default() };
        let parameters = PatchParams::apply("baseline").force().validation_ignore();
        Api::<Secret>::namespaced(context.client.clone(), &namespace)
            .patch(&name, &parameters, &Patch::Apply(secret))
            .await?;
        context.written.lock().insert(uid, (data, generation));
    }
    let reported = written.map_or(wanted.data["status"]["observedGeneration"].as_i64(), |(_, generation)| generation);
    if reported != generation {
        let now = format!("{:.0}", jiff::Timestamp::now());
        let ready = json!({"type": "Ready", "status": "True", "reason": "Reconciled", "lastTransitionTime": now, "observedGeneration": generation});
        let patch = Patch::Merge(json!({"status": {"observedGeneration": generation, "conditions": [ready]}}));
        let objects = Api::<DynamicObject>::namespaced_with(context.client.clone(), &namespace, &context.kind);
        objects.patch_status(&name, &PatchParams::default().validation_ignore(), &patch).await?;
    }
    Ok(Action::requeue(context.interval))
}

fn slim(metadata: &mut ObjectMeta) {
    (metadata.managed_fields, metadata.annotations) = (None, None);
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let argument = |index| std::env::args().nth(index).context("give the server's URL and the seconds between polls");
    let (url, interval) = (argument(1)?, Duration::from_secs(argument(2)?.parse()?));
    #[expect(deprecated, reason = "the same cryptography library as Tenon's")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let client = Client::try_default().await?;
    let kind = ApiResource::from_gvk(&GroupVersionKind::gvk("examples.tenon.dev", "v1", "VaultSecret"));
    let (secret_writer, object_writer) = (Writer::<Secret>::default(), Writer::new(kind.clone()));
    let (secrets, objects) = (secret_writer.as_reader(), object_writer.as_reader());
    let secret_changes = watcher(Api::all(client.clone()), watcher::Config::default()).default_backoff();
    let secret_changes = secret_changes.modify(|it: &mut Secret| slim(&mut it.metadata)).reflect(secret_writer);
    let changes = watcher(Api::all_with(client.clone(), &kind), watcher::Config::default()).default_backoff();
    let changes = changes.modify(|object: &mut DynamicObject| slim(&mut object.metadata)).reflect(object_writer);
    let new_specs = changes.applied_objects().predicate_filter(predicates::generation, Default::default());

    let (http, written) = (reqwest::Client::builder().build()?, Mutex::default());
    let context = Arc::new(Context { client, http, url, interval, kind: kind.clone(), secrets, written });
    let once_synced = async |object, context: Arc<Context>| {
        let _ = context.secrets.wait_until_ready().await;
        reconcile(object, context).await
    };
    Controller::for_stream_with(new_specs, objects, kind)
        .owns_stream(secret_changes.touched_objects())
        .with_config(controller::Config::default().concurrency(24))
        .run(once_synced, |_, _, _| Action::requeue(Duration::from_secs(1)), context)
        .for_each(async |_| ())
        .await;
    Ok(())
}
