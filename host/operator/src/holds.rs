//! Makes sure that no finalizer is stranded.
//!
//! Before a plugin first holds an object, the kind is noted on its Plugin, which gets a finalizer of its own. So the
//! objects can be released even if the Plugin is deleted, or drops the kind, while no host is running.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::json;
use tenon_core::api::{ApiError, Verb, Write, only_on};
use tenon_core::json::{self, text};
use tenon_core::status::set_condition;
use tenon_core::target::group_of;
use tenon_core::{Kind, Object, Resource, Target, field_manager, parent};

use crate::api::{self, Api, Collection};
use crate::discovery::Discovery;
use crate::final_cleanup::FinalCleanup;
use crate::host::Host;
use crate::plugin_status::cause;
use crate::supervisor::RETRY_AFTER;

/// Holds `Kind.group`, with commas between.
const HELD_KINDS: &str = "tenon.dev/held-kinds";
/// The dot keeps it apart from every plugin's own finalizer.
const FINALIZER: &str = "tenon.dev/release.objects";
const TRIES: usize = 5;

pub fn held_kinds(plugin: &Object) -> BTreeSet<Kind> {
    let entries = plugin.marks.get(HELD_KINDS).into_iter().flat_map(|kinds| kinds.split(','));
    entries.filter_map(|entry| entry.split_once('.')).map(|(kind, group)| Kind::any_version(group, kind)).collect()
}

/// The kinds on which the plugin's finalizer could be, noted or not.
pub fn possible_kinds(plugin: &Object) -> BTreeSet<Kind> {
    let spec = plugin.field("spec");
    let reconciled = json::items(&spec["reconciles"]).iter();
    reconciled
        .map(|rule| Kind::any_version(group_of(text(&rule["apiVersion"])), text(&rule["kind"])))
        .chain(held_kinds(plugin))
        .collect()
}

fn ledger_patch(plugin: &Object, kinds: &BTreeSet<Kind>) -> serde_json::Value {
    let entries: Vec<_> = kinds.iter().map(|kind| format!("{}.{}", kind.kind, kind.group)).collect();
    let mut patch = parent::hold(plugin, FINALIZER, !kinds.is_empty()).unwrap_or_default();
    json::section(&mut patch, "metadata")["annotations"] =
        json!({HELD_KINDS: (!entries.is_empty()).then(|| entries.join(","))});
    only_on(patch, plugin, true)
}

pub(crate) async fn note(host: &Host, name: &str, resource: &Resource) -> Result<(), ApiError> {
    let (target, kind) = (api::plugins().target("", name), Kind::any_version(resource.group(), &resource.kind));
    let mut plugin = host.plugins.get(&target).await?;
    for _ in 0..TRIES {
        let Some(current) = plugin else { break };
        let mut kinds = held_kinds(&current);
        if !kinds.insert(kind.clone()) && current.has_finalizer(FINALIZER) {
            return Ok(());
        }
        if current.deleting {
            break;
        }
        plugin = match host.api.send(&target, Verb::Merge(ledger_patch(&current, &kinds))).await {
            Err(error) if error.is_mismatch() => host.plugins.fetch(&target).await?,
            written => return written.map(|after| host.plugins.learn(&target, None, after.map(Into::into))),
        };
    }
    Err(ApiError::new(503, format!("the Plugin {name} is changing or being deleted")))
}

async fn held_objects(
    api: &Api,
    discovery: &Discovery,
    kind: &Kind,
    name: &str,
) -> Result<Vec<(Target, Object)>, ApiError> {
    let Some(resource) = discovery.resource(kind).await? else { return Ok(Vec::new()) };
    let objects = api.list(&Collection { metadata_only: true, ..Collection::of(resource.clone()) }, usize::MAX).await?;
    let held = objects.into_iter().filter(|object| object.has_finalizer(&parent::finalizer(name)));
    Ok(held.map(|object| (resource.target(&object.namespace, &object.name), object)).collect())
}

async fn finish_deletions(host: &Host, plugin: &Object) -> Result<(), String> {
    let mut deleted = Vec::new();
    for kind in held_kinds(plugin) {
        let held =
            held_objects(&host.api, &host.discovery, &kind, &plugin.name).await.map_err(|error| error.to_string())?;
        deleted.extend(held.into_iter().filter(|(_, object)| object.deleting).map(|(target, _)| target));
    }
    let mut ended = Ok(());
    if !deleted.is_empty()
        && let Some(cleanup) = FinalCleanup::new(host, plugin).await
    {
        for target in deleted {
            ended = ended.and(cleanup.run(&target).await.map_err(|fault| fault.message));
        }
    }
    ended
}

/// An object that has lost the plugin's finalizer.
pub struct Released {
    pub target: Target,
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
        for (target, object) in held_objects(api, discovery, kind, name).await? {
            let patch_for =
                |object: &Object| parent::hold(object, &finalizer, false).map(|patch| only_on(patch, object, true));
            let was_deleting = object.deleting;
            patch_latest(api, &manager, &target, Some(object), patch_for).await?;
            released.push(Released { target, was_deleting });
        }
    }
    let target = api::plugins().target("", name);
    let patch_for = |plugin: &Object| {
        let held = held_kinds(plugin);
        let left = &held - kinds;
        (left != held || (left.is_empty() && plugin.has_finalizer(FINALIZER))).then(|| ledger_patch(plugin, &left))
    };
    patch_latest(api, api::HOST_MANAGER, &target, api.get(&target).await?, patch_for).await?;
    Ok(released)
}

/// Tries until it is done, and meanwhile says in the Plugin's status what is in the way.
pub(crate) async fn release_deleted(host: &Host, plugin: &Object) {
    let (name, kinds) = (&*plugin.name, if is_held(plugin) { held_kinds(plugin) } else { possible_kinds(plugin) });
    // Only a few times, since a clean-up that cannot succeed must not keep the Plugin for ever.
    for tries_left in (0..TRIES).rev() {
        let Err(error) = finish_deletions(host, plugin).await else { break };
        tracing::warn!(
            plugin = name,
            error,
            tries_left,
            "cannot clean up after a deleted object, so its children may stay"
        );
        tokio::time::sleep(RETRY_AFTER).await;
    }
    while let Err(error) = release(&host.api, &host.discovery, name, &kinds).await {
        // With no finalizer to wait for it, the Plugin's permissions may be gone for good.
        if error.code == 403 && !is_held(plugin) {
            return tracing::error!(plugin = name, %error, "cannot release the objects of a deleted Plugin");
        }
        tracing::warn!(plugin = name, %error, "cannot release the objects of a deleted Plugin yet");
        if let Some(latest) = host.plugin(name).filter(|latest| latest.uid == plugin.uid) {
            let message = format!("its objects cannot be released: {error}. Or run `tenon release {name}`");
            let before = json::items(&latest.field("status")["conditions"]).to_vec();
            let (mut conditions, stuck) = (before.clone(), cause("ReleaseFailed", message));
            for (kind, holds) in [("Ready", false), ("Stalled", true)] {
                set_condition(&mut conditions, kind, Some(holds), &stuck, latest.generation, Timestamp::now());
            }
            if conditions != before {
                let patch = only_on(json!({"status": {"conditions": conditions}}), &latest, true);
                let _ = host.api.send(&api::plugins().target("", name), Verb::MergeStatus(patch)).await;
            }
        }
        tokio::time::sleep(RETRY_AFTER).await;
    }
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
            Err(error) if error.is_mismatch() || error.code == 404 => object = api.get(target).await?,
            written => return written.map(drop),
        }
    }
    Err(ApiError::new(409, format!("{target} keeps changing")))
}

/// Whether the Plugin waits for its objects to be released.
pub fn is_held(plugin: &Object) -> bool {
    plugin.has_finalizer(FINALIZER)
}
