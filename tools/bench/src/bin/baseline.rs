//! The authentik-secret job as a kube-rs controller: every read cached and indexed, and no needless write.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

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
    kind: ApiResource,
    secrets: Store<Secret>,
    readers: Mutex<HashMap<ObjectRef<Secret>, HashSet<String>>>,
    /// The status last written for each uid, since the cache may not show it yet.
    reported: Mutex<HashMap<String, (Option<i64>, &'static str)>>,
}

impl Context {
    fn secret(&self, connection: &DynamicObject, name: &str) -> Option<Arc<Secret>> {
        let secret = ObjectRef::new(name).within(connection.metadata.namespace.as_deref()?);
        self.readers.lock().entry(secret.clone()).or_default().insert(connection.name_any());
        self.secrets.get(&secret)
    }

    fn resolve(&self, connection: &DynamicObject, source: &Value) -> Option<ByteString> {
        match source["value"].as_str().filter(|value| !value.is_empty()) {
            Some(value) => Some(ByteString(value.into())),
            None => self
                .secret(connection, source["secretRef"].as_str()?)?
                .data
                .as_ref()?
                .get(source["key"].as_str()?)
                .cloned(),
        }
    }
}

async fn reconcile(connection: Arc<DynamicObject>, context: Arc<Context>) -> kube::Result<Action> {
    let namespace = connection.namespace().unwrap_or_default();
    let entry = |(key, reason): (&str, _)| {
        Ok((key.to_owned(), context.resolve(&connection, &connection.data["spec"][key]).ok_or(reason)?))
    };
    let data: Result<BTreeMap<_, _>, _> =
        [("name", "MissingName"), ("url", "MissingUrl"), ("token", "MissingToken")].into_iter().map(entry).collect();
    let reason = data.as_ref().err().copied().unwrap_or("Reconciled");

    let name = format!("{}-authentik-server", connection.name_any());
    let live = context.secret(&connection, &name);
    if let Some(data) = data.ok().filter(|data| live.as_ref().and_then(|live| live.data.as_ref()) != Some(data)) {
        let labels = Some([("app.kubernetes.io/managed-by".into(), "baseline".into())].into());
        let owner_references = connection.controller_owner_ref(&context.kind).map(|owner| vec![owner]);
        let metadata = ObjectMeta { name: Some(name.clone()), labels, owner_references, ..ObjectMeta::default() };
        let secret = Secret { metadata, data: Some(data), ..Secret::default() };
        Api::<Secret>::namespaced(context.client.clone(), &namespace)
            .patch(&name, &PatchParams::apply("baseline").force().validation_ignore(), &Patch::Apply(secret))
            .await?;
    }

    let (uid, generation, stored) =
        (connection.uid().unwrap_or_default(), connection.metadata.generation, &connection.data["status"]);
    let is_stored = stored["observedGeneration"].as_i64() == generation && stored["conditions"][0]["reason"] == reason;
    if !context.reported.lock().get(&uid).map_or(is_stored, |reported| *reported == (generation, reason)) {
        let (status, now) =
            (if reason == "Reconciled" { "True" } else { "False" }, format!("{:.0}", jiff::Timestamp::now()));
        let ready = json!({"type": "Ready", "status": status, "reason": reason, "lastTransitionTime": now, "observedGeneration": generation});
        let patch = Patch::Merge(json!({"status": {"observedGeneration": generation, "conditions": [ready]}}));
        let connections = Api::<DynamicObject>::namespaced_with(context.client.clone(), &namespace, &context.kind);
        connections.patch_status(&connection.name_any(), &PatchParams::default().validation_ignore(), &patch).await?;
        context.reported.lock().insert(uid, (generation, reason));
    }
    Ok(Action::await_change())
}

fn slim(metadata: &mut ObjectMeta) {
    (metadata.managed_fields, metadata.annotations) = (None, None);
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let client = Client::try_default().await?;
    let kind = ApiResource::from_gvk(&GroupVersionKind::gvk("homelab.mortenolsen.pro", "v1", "AuthentikConnection"));
    let (secret_writer, connection_writer) = (Writer::<Secret>::default(), Writer::new(kind.clone()));
    let (secrets, connections) = (secret_writer.as_reader(), connection_writer.as_reader());
    let secret_changes = watcher(Api::all(client.clone()), watcher::Config::default()).default_backoff();
    let secret_changes = secret_changes
        .modify(|secret: &mut Secret| slim(&mut secret.metadata))
        .reflect(secret_writer)
        .touched_objects();
    let connection_changes =
        watcher(Api::all_with(client.clone(), &kind), watcher::Config::default()).default_backoff();
    let connection_changes =
        connection_changes.modify(|object: &mut DynamicObject| slim(&mut object.metadata)).reflect(connection_writer);
    let new_specs = connection_changes.applied_objects().predicate_filter(predicates::generation, Default::default());

    let context = Arc::new(Context {
        client,
        kind: kind.clone(),
        secrets,
        readers: Mutex::default(),
        reported: Mutex::default(),
    });
    let index = context.clone();
    let readers = move |secret: Secret| {
        let names = index.readers.lock().get(&ObjectRef::from_obj(&secret)).cloned().unwrap_or_default();
        let namespace = secret.namespace().unwrap_or_default();
        names.iter().map(|name| ObjectRef::new_with(name, index.kind.clone()).within(&namespace)).collect::<Vec<_>>()
    };
    let once_synced = async |connection, context: Arc<Context>| {
        let _ = context.secrets.wait_until_ready().await;
        reconcile(connection, context).await
    };
    Controller::for_stream_with(new_specs, connections, kind)
        .watches_stream(secret_changes, readers)
        .with_config(controller::Config::default().concurrency(24))
        .run(once_synced, |_, _, _| Action::requeue(Duration::from_secs(1)), context)
        .for_each(async |_| ())
        .await;
    Ok(())
}
