//! Accepted revisions, stored in the host's namespace. The format is frozen.
//!
//! A revision is one line of JSON (`config` and `reconciles`) and then the packed module, cut into the immutable
//! ConfigMaps `revision-NAME-REVISION-0`, `-1` and so on. Whoever may replace a module may edit those too, so nothing in
//! them is trusted until it matches the digests in the Plugin's status.
//!
//! The roster of a rollout in steps is kept beside them in the same way, in one ConfigMap `roster-NAME-HASH`.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use tenon_core::json::text;
use tenon_core::k8s::write::Verb;
use tenon_core::spec::{API_VERSION, Behaviour, PluginReason, Problem, Roster, Stored, skew};
use tenon_core::{ApiError, Object, Target, hash};
use tenon_sandbox::Wasm;

use super::packed::{CONFIG_MAP_BYTES, Packed, invalid, unreadable};
use super::source::Sources;
use crate::kube::{Api, Collection, absent_if_404, resources};

const PLUGIN_LABEL: &str = "tenon.dev/revision-of";
const REVISION_LABEL: &str = "tenon.dev/revision";
const KEY: &str = "part";
const MAX_PARTS: usize = 16;

/// The stored revisions of one plugin.
#[derive(Clone)]
pub struct RevisionStore {
    api: Api,
    namespace: String,
    plugin: String,
}

impl RevisionStore {
    /// Those of the plugin with this name, in the cluster and namespace of `sources`.
    pub fn of(sources: &Sources, plugin: &str) -> Self {
        Self { api: sources.api.clone(), namespace: sources.host_namespace.clone(), plugin: plugin.into() }
    }

    /// Whether this ConfigMap is a part of one of the revisions.
    pub(crate) fn includes(&self, config_map: &Object) -> bool {
        config_map.labels.get(PLUGIN_LABEL) == Some(&self.plugin)
    }

    fn part(&self, revision: &str, index: usize) -> Target {
        resources::config_maps().target(&self.namespace, &format!("revision-{}-{revision}-{index}", self.plugin))
    }

    async fn parts(&self) -> Result<Vec<Object>, ApiError> {
        let (namespace, label_selector) = (self.namespace.clone(), format!("{PLUGIN_LABEL}={}", self.plugin));
        let parts =
            Collection { namespace, label_selector, metadata_only: true, ..Collection::of(resources::config_maps()) };
        self.api.list(&parts, usize::MAX).await
    }

    async fn remove(&self, part: &Object) -> Result<(), ApiError> {
        let target = resources::config_maps().target(&self.namespace, &part.name);
        absent_if_404(self.api.send(&target, Verb::delete(&part.uid)).await).map(drop)
    }

    /// Replaces whatever is stored under that revision's name. The ConfigMaps go with the Plugin that has this uid.
    pub(crate) async fn store(
        &self,
        uid: &str,
        revision: &str,
        behaviour: &Behaviour,
        packed: &Packed,
    ) -> Result<(), Problem> {
        let whole = [behaviour.canonical().as_bytes(), b"\n", &packed.bytes].concat();
        if whole.len() >= MAX_PARTS * CONFIG_MAP_BYTES {
            return Err(PluginReason::WriteFailed.lasting(format!(
                "cannot store revision {revision}: compressed, it is larger than {MAX_PARTS} MiB: make the module smaller"
            )));
        }
        let written = self.write_parts(uid, revision, &whole).await;
        written
            .map_err(|error| PluginReason::WriteFailed.transient(format!("cannot store revision {revision}: {error}")))
    }

    async fn write_parts(&self, uid: &str, revision: &str, whole: &[u8]) -> Result<(), ApiError> {
        // A short part ends the series, so one that ends on a boundary gets an empty last part.
        for index in 0..=whole.len() / CONFIG_MAP_BYTES {
            let bytes = &whole[index * CONFIG_MAP_BYTES..whole.len().min((index + 1) * CONFIG_MAP_BYTES)];
            self.write(uid, &self.part(revision, index), revision, bytes).await?;
        }
        Ok(())
    }

    /// `id` is what [`Self::keep_only`] knows the ConfigMap by.
    async fn write(&self, uid: &str, target: &Target, id: &str, bytes: &[u8]) -> Result<(), ApiError> {
        let owner = json!({"apiVersion": API_VERSION, "kind": "Plugin", "name": self.plugin, "uid": uid});
        let metadata = json!({"name": target.name, "labels": {PLUGIN_LABEL: self.plugin, REVISION_LABEL: id}, "ownerReferences": [owner]});
        let data = json!({KEY: BASE64_STANDARD.encode(bytes)});
        match self.api.get(target).await? {
            Some(live) if live.field("binaryData") == data && live.owners().iter().any(|owner| *owner.uid == *uid) => {
                return Ok(());
            }
            Some(live) => self.remove(&live).await?,
            None => {}
        }
        let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "immutable": true, "binaryData": data});
        self.api.send(target, Verb::Create(object)).await.map(drop)
    }

    async fn read(&self, target: &Target) -> Result<Option<Vec<u8>>, Problem> {
        let found = self.api.get(target).await.map_err(|error| unreadable(target, error))?;
        Ok(found.map(|found| BASE64_STANDARD.decode(text(&found.field("binaryData")[KEY])).unwrap_or_default()))
    }

    fn roster(&self, digest: &str) -> Target {
        resources::config_maps().target(&self.namespace, &format!("roster-{}-{}", self.plugin, roster_id(digest)))
    }

    /// Stores a roster, and gives its digest.
    pub(crate) async fn store_roster(&self, uid: &str, roster: &Roster) -> Result<String, Problem> {
        let bytes = roster.to_bytes();
        let digest = hash::digest(&bytes);
        let written = self.write(uid, &self.roster(&digest), &roster_id(&digest), &bytes).await;
        let failed =
            |error| PluginReason::WriteFailed.transient(format!("cannot store which objects move next: {error}"));
        written.map(|()| digest).map_err(failed)
    }

    /// Reads back the roster that has this digest.
    pub async fn restore_roster(&self, digest: &str) -> Result<Roster, Problem> {
        let target = self.roster(digest);
        let bytes = self.read(&target).await?.filter(|bytes| hash::digest(bytes) == digest);
        let lost = || format!("{target}, which lists the objects that have moved, is gone or has been altered");
        bytes.and_then(|bytes| Roster::from_bytes(&bytes)).ok_or_else(|| PluginReason::InvalidModule.lasting(lost()))
    }

    /// Reads a revision back, and checks it against its entry in the Plugin's status.
    pub async fn restore(&self, stored: &Stored) -> Result<(Behaviour, Wasm), Problem> {
        let subject = format!("the stored revision {}", stored.revision);
        let refuse = |problem: &str| invalid(&subject, format!("{problem}: push its module again"));
        let mut whole = Vec::new();
        for index in 0..MAX_PARTS {
            let target = self.part(&stored.revision, index);
            let bytes = self.read(&target).await?.ok_or_else(|| refuse(&format!("{target} is gone")))?;
            whole.extend_from_slice(&bytes);
            if bytes.len() < CONFIG_MAP_BYTES {
                break;
            }
        }
        let altered = || refuse("it does not match the digests in the Plugin's status");
        let (line, module) = whole.split_at(whole.iter().position(|byte| *byte == b'\n').ok_or_else(altered)?);
        let behaviour =
            skew::read_behaviour(line).filter(|_| hash::digest(line) == stored.spec_digest).ok_or_else(altered)?;
        let unpacked =
            Packed { bytes: module[1..].into(), source: stored.source, subject: subject.clone() }.unpack().await;
        Ok((behaviour, unpacked.ok().filter(|wasm| wasm.digest == stored.digest).ok_or_else(altered)?))
    }

    /// Deletes all that is stored but the revisions with these ids, and the roster with this digest.
    pub(crate) async fn keep_only(&self, revisions: &[String], roster: Option<&str>) -> Result<(), ApiError> {
        let roster = roster.map(roster_id);
        for part in self.parts().await? {
            if !revisions.iter().chain(&roster).any(|kept| part.labels.get(REVISION_LABEL) == Some(kept)) {
                self.remove(&part).await?;
            }
        }
        Ok(())
    }
}

/// A digest is too long for a label.
fn roster_id(digest: &str) -> String {
    hash::fingerprint(&[digest])
}
