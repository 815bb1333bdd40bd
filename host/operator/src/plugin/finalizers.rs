//! Makes sure that no finalizer is stranded.
//!
//! Before a plugin first puts its finalizer on an object, the kind is noted on its Plugin, which gets a finalizer of its
//! own. So the objects can be released even if the Plugin is deleted, or drops the kind, while no host is running.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::json;
use tenon_core::decide::parent;
use tenon_core::json::{self, text};
use tenon_core::k8s::target::group_of;
use tenon_core::k8s::write::{Verb, Write, with_preconditions};
use tenon_core::{ApiError, ErrorKind, Kind, Object, Resource, Target, field_manager};

use crate::cache::Watch;
use crate::kube::discovery::Discovery;
use crate::kube::{Api, Collection, HOST_MANAGER, resources};
use crate::runner::FinalizerLedger;

/// Its value is `Kind.group` for each kind, with commas between.
const KINDS_ANNOTATION: &str = "tenon.dev/held-kinds";
/// The dot keeps it apart from every plugin's own finalizer.
const FINALIZER: &str = "tenon.dev/release.objects";
const TRIES: usize = 5;

/// The kinds that are noted on the Plugin as having the plugin's finalizer.
pub fn noted_kinds(plugin: &Object) -> BTreeSet<Kind> {
    let entries = plugin.annotations.get(KINDS_ANNOTATION).into_iter().flat_map(|kinds| kinds.split(','));
    entries.filter_map(|entry| entry.split_once('.')).map(|(kind, group)| Kind::any_version(group, kind)).collect()
}

/// The kinds on which the plugin's finalizer could be, noted or not.
pub fn possible_kinds(plugin: &Object) -> BTreeSet<Kind> {
    let spec = plugin.field("spec");
    let reconciled = json::items(&spec["reconciles"]).iter();
    reconciled
        .map(|rule| Kind::any_version(group_of(text(&rule["apiVersion"])), text(&rule["kind"])))
        .chain(noted_kinds(plugin))
        .collect()
}

fn ledger_patch(plugin: &Object, kinds: &BTreeSet<Kind>) -> serde_json::Value {
    let entries: Vec<_> = kinds.iter().map(|kind| format!("{}.{}", kind.kind, kind.group)).collect();
    let mut patch = parent::finalizer_patch(plugin, FINALIZER, !kinds.is_empty()).unwrap_or_default();
    json::section(&mut patch, "metadata")["annotations"] =
        json!({KINDS_ANNOTATION: (!entries.is_empty()).then(|| entries.join(","))});
    with_preconditions(patch, plugin, true)
}

/// Notes kinds on one Plugin.
pub(super) struct Ledger {
    pub api: Api,
    pub plugins: Arc<Watch>,
    pub plugin: String,
}

#[async_trait]
impl FinalizerLedger for Ledger {
    async fn note(&self, resource: &Resource) -> Result<(), ApiError> {
        let name = &self.plugin;
        let (target, kind) =
            (resources::plugins().target("", name), Kind::any_version(resource.group(), &resource.kind));
        let mut plugin = self.plugins.get(&target).await?;
        for _ in 0..TRIES {
            let Some(current) = plugin else { break };
            let mut kinds = noted_kinds(&current);
            if !kinds.insert(kind.clone()) && current.has_finalizer(FINALIZER) {
                return Ok(());
            }
            if current.deleting {
                break;
            }
            plugin = match self.api.send(&target, Verb::Merge(ledger_patch(&current, &kinds))).await {
                Err(error) if error.is_mismatch() => self.plugins.fetch(&target).await?,
                written => return written.map(|after| self.plugins.learn(&target, None, after.map(Into::into))),
            };
        }
        Err(ApiError::new(ErrorKind::NotSent, format!("the Plugin {name} is changing or being deleted")))
    }
}

/// The objects of this kind that have the finalizer of the plugin `name`.
pub(super) async fn objects_with_finalizer(
    api: &Api,
    discovery: &Discovery,
    kind: &Kind,
    name: &str,
) -> Result<Vec<(Target, Object)>, ApiError> {
    let Some(resource) = discovery.resource(kind).await? else { return Ok(Vec::new()) };
    let objects = api.list(&Collection { metadata_only: true, ..Collection::of(resource.clone()) }, usize::MAX).await?;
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

/// Takes the plugin's finalizer off every object of these kinds, and then the kinds off the Plugin.
/// Returns the objects that were released.
pub async fn release(
    api: &Api,
    discovery: &Discovery,
    name: &str,
    kinds: &BTreeSet<Kind>,
) -> Result<Vec<Released>, ApiError> {
    let (finalizer, manager) = (parent::finalizer(name), field_manager(name));
    let mut released = Vec::new();
    for kind in kinds {
        for (target, object) in objects_with_finalizer(api, discovery, kind, name).await? {
            let patch_for = |object: &Object| {
                parent::finalizer_patch(object, &finalizer, false).map(|patch| with_preconditions(patch, object, true))
            };
            let was_deleting = object.deleting;
            patch_latest(api, &manager, &target, Some(object), patch_for).await?;
            released.push(Released { target, was_deleting });
        }
    }
    let target = resources::plugins().target("", name);
    let patch_for = |plugin: &Object| {
        let found = noted_kinds(plugin);
        let left = &found - kinds;
        (left != found || (left.is_empty() && plugin.has_finalizer(FINALIZER))).then(|| ledger_patch(plugin, &left))
    };
    patch_latest(api, HOST_MANAGER, &target, api.get(&target).await?, patch_for).await?;
    Ok(released)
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

/// Whether the Plugin waits for its objects to be released.
pub fn awaits_release(plugin: &Object) -> bool {
    plugin.has_finalizer(FINALIZER)
}
