//! Accepted revisions, stored in the host's namespace. The format is frozen.
//!
//! A revision is one line of JSON (`config` and `reconciles`) and then the packed module, cut into the immutable
//! ConfigMaps `revision-NAME-REVISION-0`, `-1` and so on. Whoever may replace a module may edit those too, so nothing in
//! them is trusted until it matches the digests in the Plugin's status.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use tenon_core::api::{ApiError, Verb};
use tenon_core::json::text;
use tenon_core::plugin::{API_VERSION, Behaviour, Stored};
use tenon_core::{Object, Target, hash};
use tenon_sandbox::Wasm;

use crate::api::{self, Collection};
use crate::source::{CONFIG_MAP_BYTES, Packed, Sources, Unavailable};

const PLUGIN_LABEL: &str = "tenon.dev/revision-of";
const REVISION_LABEL: &str = "tenon.dev/revision";
const KEY: &str = "part";
const MAX_PARTS: usize = 16;

impl Sources {
    fn part(&self, plugin: &str, revision: &str, index: usize) -> Target {
        api::config_maps().target(&self.host_namespace, &format!("revision-{plugin}-{revision}-{index}"))
    }

    async fn parts(&self, plugin: &str) -> Result<Vec<Object>, ApiError> {
        let (namespace, label_selector) = (self.host_namespace.clone(), format!("{PLUGIN_LABEL}={plugin}"));
        self.api
            .list(
                &Collection { namespace, label_selector, metadata_only: true, ..Collection::of(api::config_maps()) },
                usize::MAX,
            )
            .await
    }

    async fn remove(&self, part: &Object) -> Result<(), ApiError> {
        let target = api::config_maps().target(&self.host_namespace, &part.name);
        api::absent_if_404(self.api.send(&target, Verb::delete(&part.uid)).await).map(drop)
    }

    /// Replaces whatever is stored under that revision's name. The ConfigMaps go with the Plugin.
    pub(crate) async fn store(
        &self,
        plugin: &Object,
        revision: &str,
        behaviour: &Behaviour,
        packed: &Packed,
    ) -> Result<(), ApiError> {
        let whole = [behaviour.canonical().as_bytes(), b"\n", &packed.bytes].concat();
        if whole.len() >= MAX_PARTS * CONFIG_MAP_BYTES {
            return Err(ApiError::new(
                413,
                format!("compressed, it is larger than {MAX_PARTS} MiB: make the module smaller"),
            ));
        }
        // A short part ends the series, so one that ends on a boundary gets an empty last part.
        for index in 0..=whole.len() / CONFIG_MAP_BYTES {
            let bytes = &whole[index * CONFIG_MAP_BYTES..whole.len().min((index + 1) * CONFIG_MAP_BYTES)];
            let target = self.part(&plugin.name, revision, index);
            let owner = json!({"apiVersion": API_VERSION, "kind": "Plugin", "name": plugin.name, "uid": plugin.uid});
            let metadata = json!({"name": target.name, "labels": {PLUGIN_LABEL: plugin.name, REVISION_LABEL: revision}, "ownerReferences": [owner]});
            let data = json!({KEY: BASE64_STANDARD.encode(bytes)});
            match self.api.get(&target).await? {
                Some(live)
                    if live.field("binaryData") == data && live.owners.iter().any(|owner| owner.uid == plugin.uid) =>
                {
                    continue;
                }
                Some(live) => self.remove(&live).await?,
                None => {}
            }
            let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "immutable": true, "binaryData": data});
            self.api.send(&target, Verb::Create(object)).await?;
        }
        Ok(())
    }

    pub async fn restore(&self, plugin: &str, stored: &Stored) -> Result<(Behaviour, Wasm), Unavailable> {
        let subject = format!("the stored revision {}", stored.revision);
        let refuse = |problem: &str| Unavailable::invalid(&subject, format!("{problem}: push its module again"));
        let mut whole = Vec::new();
        for index in 0..MAX_PARTS {
            let target = self.part(plugin, &stored.revision, index);
            let part = self.api.get(&target).await.map_err(|error| Unavailable::unreadable(&target, error))?;
            let part = part.ok_or_else(|| refuse(&format!("{target} is gone")))?;
            let bytes = BASE64_STANDARD.decode(text(&part.field("binaryData")[KEY])).unwrap_or_default();
            whole.extend_from_slice(&bytes);
            if bytes.len() < CONFIG_MAP_BYTES {
                break;
            }
        }
        let altered = || refuse("it does not match the digests in the Plugin's status");
        let (line, module) = whole.split_at(whole.iter().position(|byte| *byte == b'\n').ok_or_else(altered)?);
        let behaviour = serde_json::from_slice(line)
            .ok()
            .filter(|_| hash::digest(line) == stored.spec_digest)
            .ok_or_else(altered)?;
        let unpacked =
            Packed { bytes: module[1..].into(), source: stored.source, subject: subject.clone() }.unpack().await;
        Ok((behaviour, unpacked.ok().filter(|wasm| wasm.digest == stored.digest).ok_or_else(altered)?))
    }

    /// Deletes every stored revision but these.
    pub(crate) async fn keep_only(&self, plugin: &str, history: &[Stored]) -> Result<(), ApiError> {
        for part in self.parts(plugin).await? {
            if !history.iter().any(|kept| part.labels.get(REVISION_LABEL) == Some(&kept.revision)) {
                self.remove(&part).await?;
            }
        }
        Ok(())
    }
}
