//! Makes sure that no finalizer is stranded.
//!
//! Before a plugin first puts its finalizer on an object, the kind is noted on its Plugin, which gets a finalizer of its
//! own. So is the namespace, if the Plugin names its namespaces. So the objects can be released even if the Plugin is
//! deleted, or drops the kind or the namespace, while no host is running.

use std::sync::Arc;

use async_trait::async_trait;
use tenon_core::decide::parent;
use tenon_core::k8s::write::{Verb, Write, with_preconditions};
use tenon_core::spec::Scope;
use tenon_core::{ApiError, ErrorKind, Kind, Object, Resource, Target, field_manager};
use tenon_engine::WriteLine;
use tokio::sync::Mutex;

pub use super::held::{Held, awaits_release};
use crate::cache::Watch;
use crate::kube::discovery::Discovery;
use crate::kube::{Api, Collection, HOST_MANAGER, resources};
use crate::runner::FinalizerLedger;

const TRIES: usize = 5;

/// Notes kinds and namespaces on one Plugin.
pub(super) struct Ledger {
    pub api: Api,
    pub plugins: Arc<Watch>,
    pub plugin: String,
    /// Runs in different namespaces take turns, or their writes would conflict.
    pub turn: Mutex<()>,
}

#[async_trait]
impl FinalizerLedger for Ledger {
    async fn note(&self, resource: &Resource, scope: Scope) -> Result<(), ApiError> {
        let (name, _turn) = (&self.plugin, self.turn.lock().await);
        let target = resources::plugins().target("", name);
        let mut plugin = self.plugins.get(&target).await?;
        for _ in 0..TRIES {
            let Some(current) = plugin else { break };
            let mut held = Held::noted_on(&current);
            held.add(Kind::any_version(resource.group(), &resource.kind), scope.clone());
            let Some(patch) = held.patch_for(&current) else { return Ok(()) };
            if current.deleting {
                break;
            }
            plugin = match self.api.send(&target, Verb::Merge(patch)).await {
                Err(error) if error.is_mismatch() => self.plugins.fetch(&target).await?,
                written => return written.map(|after| self.plugins.learn(&target, None, after.map(Into::into))),
            };
        }
        Err(ApiError::new(ErrorKind::NotSent, format!("the Plugin {name} is changing or being deleted")))
    }
}

/// The objects of this kind that have the finalizer of the plugin `name`, in one namespace or in all.
pub(super) async fn objects_with_finalizer(
    api: &Api,
    discovery: &Discovery,
    (kind, namespace): (&Kind, Option<&str>),
    name: &str,
) -> Result<Vec<(Target, Object)>, ApiError> {
    let Some(resource) = discovery.resource(kind).await? else { return Ok(Vec::new()) };
    let namespace = namespace.filter(|_| resource.namespaced).unwrap_or_default().into();
    let objects =
        api.list_all(&Collection { namespace, metadata_only: true, ..Collection::of(resource.clone()) }).await?;
    let found = objects.into_iter().filter(|object| object.has_finalizer(&parent::finalizer(name)));
    Ok(found.map(|object| (resource.target(&object.namespace, &object.name), object)).collect())
}

/// An object that has lost the plugin's finalizer.
pub struct Released {
    /// The object.
    pub target: Target,
    /// Whether it was being deleted, and so has now gone without its clean-up.
    pub was_deleting: bool,
}

/// Takes the plugin's finalizer off every object that is in `held` and not in `kept`, and then narrows the note on the
/// Plugin. Returns the objects that were released. It goes on past a refusal, and then gives the first one.
pub async fn release(
    api: &Api,
    discovery: &Discovery,
    name: &str,
    held: &Held,
    kept: &Held,
) -> Result<Vec<Released>, ApiError> {
    let (target, finalizer, manager) =
        (resources::plugins().target("", name), parent::finalizer(name), field_manager(name));
    let patch_for = |object: &Object| {
        parent::finalizer_patch(object, &finalizer, false).map(|patch| with_preconditions(patch, object, true))
    };
    let (mut released, mut done, mut failures) = (Vec::new(), Held::default(), Vec::new());
    let surplus = held.beyond(kept);
    for part @ (kind, namespace) in surplus.parts() {
        let (listed, failed_before) = (objects_with_finalizer(api, discovery, part, name).await, failures.len());
        let mut objects = listed.map_err(|error| failures.push((part, error))).unwrap_or_default();
        objects.retain(|(target, _)| kept.0.get(kind).is_none_or(|scope| !scope.includes(&target.namespace)));
        for (target, object) in objects {
            let was_deleting = object.deleting;
            match patch_latest(api, &manager, &target, Some(object), patch_for).await {
                Ok(()) => {
                    WriteLine::of_bookkeeping(name, &target, "metadata.finalizers").log();
                    released.push(Released { target, was_deleting });
                }
                Err(error) if error.is_outage() => return Err(error),
                Err(error) => failures.push((part, error)),
            }
        }
        if failures.len() == failed_before {
            done.add(kind.clone(), namespace.map_or(Scope::Everywhere, Scope::only));
        }
    }
    let plugin = api.get(&target).await?;
    // A namespace that was never noted has no finalizer to lose, and may never have had its Role.
    let noted = plugin.as_ref().map(Held::noted_on).unwrap_or_default();
    failures.retain(|((kind, namespace), error)| {
        error.kind != ErrorKind::Denied
            || namespace.is_none_or(|it| noted.0.get(kind).is_some_and(|scope| scope.includes(it)))
    });
    let narrow = |plugin: &Object| Held::noted_on(plugin).after(&done, kept).patch_for(plugin);
    patch_latest(api, HOST_MANAGER, &target, plugin, narrow).await?;
    failures.into_iter().next().map_or(Ok(released), |(_, error)| Err(error))
}

async fn patch_latest(
    api: &Api,
    manager: &str,
    target: &Target,
    mut object: Option<Object>,
    patch_for: impl Fn(&Object) -> Option<serde_json::Value>,
) -> Result<(), ApiError> {
    for _ in 0..TRIES {
        let Some(patch) = object.as_ref().and_then(&patch_for) else { return Ok(()) };
        match api.write(manager, &Write { target: target.clone(), verb: Verb::Merge(patch), dry_run: false }).await {
            Err(error) if error.is_mismatch() || error.kind == ErrorKind::NotFound => object = api.get(target).await?,
            written => return written.map(drop),
        }
    }
    Err(ApiError::new(ErrorKind::Conflict, format!("{target} keeps changing")))
}
