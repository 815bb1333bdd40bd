//! The authentik-secret job as a kube-rs controller: every read cached and indexed, and no needless write.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ApiResource, GroupVersionKind, Object, ObjectMeta, Patch, PatchParams};
use kube::{Api, Client, Resource, ResourceExt};
use kube_runtime::controller::{self, Action};
use kube_runtime::reflector::store::Writer;
use kube_runtime::reflector::{ObjectRef, Store};
use kube_runtime::{WatchStreamExt, applier, watcher};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;

type Connection = Object<Spec, Status>;

#[derive(Clone, Debug, Deserialize)]
struct Spec {
    name: Source,
    url: Source,
    token: Source,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Source {
    value: Option<Box<str>>,
    secret_ref: Option<Box<str>>,
    key: Option<Box<str>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    observed_generation: Option<i64>,
    conditions: Box<[Condition]>,
}

#[derive(Clone, Debug, Deserialize)]
struct Condition {
    reason: Box<str>,
}

/// What was last written for a connection, since the caches may not show it yet.
#[derive(Default)]
struct Written {
    /// The resourceVersion of the Secret that the write replaced, which is empty if there was none.
    replaced: Option<Box<str>>,
    status: Option<(Option<i64>, &'static str)>,
}

struct Context {
    client: Client,
    kind: ApiResource,
    secrets: Store<Secret>,
    /// For each Secret as `namespace/name`, the names of the connections that read it.
    readers: Mutex<HashMap<Box<str>, Vec<Box<str>>>>,
    /// By uid.
    written: Mutex<HashMap<Box<str>, Written>>,
}

impl Context {
    fn secret(&self, connection: &Connection, name: &str) -> Option<Arc<Secret>> {
        let (namespace, reader) = (connection.metadata.namespace.as_deref()?, connection.metadata.name.as_deref()?);
        let mut readers = self.readers.lock();
        let readers = readers.entry(format!("{namespace}/{name}").into()).or_insert_with(|| Vec::with_capacity(1));
        if !readers.iter().any(|known| **known == *reader) {
            readers.push(reader.into());
        }
        self.secrets.get(&ObjectRef::new(name).within(namespace))
    }

    fn resolve(&self, connection: &Connection, source: &Source) -> Option<ByteString> {
        if let Some(value) = source.value.as_deref().filter(|value| !value.is_empty()) {
            return Some(ByteString(value.into()));
        }
        self.secret(connection, source.secret_ref.as_ref()?)?.data.as_ref()?.get(source.key.as_deref()?).cloned()
    }

    fn readers_of(&self, secret: &Secret) -> Vec<ObjectRef<Connection>> {
        let (namespace, readers) = (secret.namespace().unwrap_or_default(), self.readers.lock());
        let names = readers.get(format!("{namespace}/{}", secret.name_any()).as_str()).into_iter().flatten();
        names.map(|name| ObjectRef::new_with(name, self.kind.clone()).within(&namespace)).collect()
    }
}

async fn reconcile(connection: Arc<Connection>, context: Arc<Context>) -> kube::Result<Action> {
    let _ = context.secrets.wait_until_ready().await;
    let (namespace, uid) = (connection.namespace().unwrap_or_default(), connection.uid().unwrap_or_default());
    let Spec { name, url, token } = &connection.spec;
    let sources = [("name", name, "MissingName"), ("url", url, "MissingUrl"), ("token", token, "MissingToken")];
    let data: Result<BTreeMap<_, _>, _> = sources
        .into_iter()
        .map(|(key, source, reason)| Ok((key.to_owned(), context.resolve(&connection, source).ok_or(reason)?)))
        .collect();
    let reason = data.as_ref().err().copied().unwrap_or("Reconciled");
    let mut written = context.written.lock().remove(uid.as_str()).unwrap_or_default();

    let name = format!("{}-authentik-server", connection.name_any());
    let live = context.secret(&connection, &name);
    let version = Some(live.as_ref().and_then(|live| live.resource_version()).unwrap_or_default().into());
    let differs = |data: &BTreeMap<_, _>| live.as_ref().and_then(|live| live.data.as_ref()) != Some(data);
    // While the cache still has the version that was replaced, the event of that write is to come and wakes this again.
    if let Some(data) = data.ok().filter(|data| differs(data) && written.replaced != version) {
        let labels = Some([("app.kubernetes.io/managed-by".into(), "baseline".into())].into());
        let owner_references = connection.controller_owner_ref(&context.kind).map(|owner| vec![owner]);
        let metadata = ObjectMeta { name: Some(name.clone()), labels, owner_references, ..ObjectMeta::default() };
        let secret = Patch::Apply(Secret { metadata, data: Some(data), ..Secret::default() });
        let parameters = PatchParams::apply("baseline").force().validation_ignore();
        Api::<Secret>::namespaced(context.client.clone(), &namespace)
            .patch_metadata(&name, &parameters, &secret)
            .await?;
        written.replaced = version;
    }

    let generation = connection.metadata.generation;
    let is_stored = connection.status.as_ref().is_some_and(|stored| {
        stored.observed_generation == generation && stored.conditions.first().is_some_and(|it| *it.reason == *reason)
    });
    if !written.status.map_or(is_stored, |reported| reported == (generation, reason)) {
        let (status, now) =
            (if reason == "Reconciled" { "True" } else { "False" }, format!("{:.0}", jiff::Timestamp::now()));
        let ready = json!({"type": "Ready", "status": status, "reason": reason, "lastTransitionTime": now, "observedGeneration": generation});
        let patch = Patch::Merge(json!({"status": {"observedGeneration": generation, "conditions": [ready]}}));
        let connections = Api::<Connection>::namespaced_with(context.client.clone(), &namespace, &context.kind);
        connections.patch_status(&connection.name_any(), &PatchParams::default().validation_ignore(), &patch).await?;
        written.status = Some((generation, reason));
    }
    context.written.lock().insert(uid.into(), written);
    Ok(Action::await_change())
}

/// Keeps only the metadata that the controller looks at.
fn slim(metadata: &mut ObjectMeta) {
    (metadata.managed_fields, metadata.annotations, metadata.labels, metadata.owner_references) = Default::default();
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let client = Client::try_default().await?;
    let kind = ApiResource::from_gvk(&GroupVersionKind::gvk("homelab.mortenolsen.pro", "v1", "AuthentikConnection"));
    let (secret_writer, connection_writer) = (Writer::<Secret>::default(), Writer::new(kind.clone()));
    let (secrets, connections) = (secret_writer.as_reader(), connection_writer.as_reader());
    let secret_changes = watcher(Api::all(client.clone()), watcher::Config::default()).default_backoff();
    let secret_changes = secret_changes.modify(|secret: &mut Secret| slim(&mut secret.metadata));
    let connection_changes =
        watcher(Api::all_with(client.clone(), &kind), watcher::Config::default()).default_backoff();
    let connection_changes = connection_changes.modify(|connection: &mut Connection| slim(&mut connection.metadata));

    let (readers, written) = Default::default();
    let context = Arc::new(Context { client, kind: kind.clone(), secrets, readers, written });
    let index = context.clone();
    let by_secret = controller::trigger_with(secret_changes.reflect(secret_writer).touched_objects(), move |it| {
        index.readers_of(&it)
    });
    let by_itself = controller::trigger_self(connection_changes.reflect(connection_writer).applied_objects(), kind);
    let retry = |_, _: &_, _| Action::requeue(Duration::from_secs(1));
    let (triggers, config) =
        (futures::stream::select(by_itself, by_secret), controller::Config::default().concurrency(24));
    let runs = applier(|it, context| Box::pin(reconcile(it, context)), retry, context, connections, triggers, config);
    runs.for_each(async |_| ()).await;
    Ok(())
}
