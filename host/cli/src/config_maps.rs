//! The ConfigMaps that deliver one module, and the order of writes that keeps a host from seeing half of it.

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tenon_core::json::{self, text};
use tenon_core::k8s::write::{Verb, with_preconditions};
use tenon_core::units::show_bytes;
use tenon_core::{ApiError, ErrorKind, Object, Target, hash};
use tenon_operator::Api;
use tenon_operator::kube::{Collection, resources};
use tenon_operator::modules::parts::{Index, PART_KEY, SPLIT_BYTES};
use tenon_operator::modules::{CONFIG_MAP_BYTES, MODULE_KEY};
use tenon_sandbox::Wasm;

/// Marks a part with a hash of its home's name, since the name itself may be too long for a label.
const PART_LABEL: &str = "tenon.dev/part-of";

/// One compressed module as manifests.
pub struct ConfigMaps {
    /// The ConfigMap in which the host looks for the module.
    home: Target,
    /// Its manifest, with the module or with the index of the parts.
    manifest: Value,
    /// None if the module fits in its home.
    parts: Vec<(Target, Value)>,
}

fn manifest(target: &Target, key: &str, bytes: &[u8]) -> Value {
    let metadata = json!({"name": target.name, "namespace": target.namespace});
    let data = json!({key: BASE64_STANDARD.encode(bytes)});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "binaryData": data})
}

impl ConfigMaps {
    /// Compresses a module, and makes sure that it then fits.
    pub fn pack(wasm: &Wasm) -> Result<Vec<u8>> {
        let packed = wasm.compress()?;
        ensure!(
            packed.len() <= SPLIT_BYTES,
            "compressed, the module is {}, and the limit is {}: build it with --release, or leave out what it does not need",
            show_bytes(packed.len()),
            show_bytes(SPLIT_BYTES)
        );
        Ok(packed)
    }

    /// Splits the module only if it must, because a 0.1.0 host cannot join parts.
    pub fn new(plugin: &str, home: Target, packed: &[u8]) -> Self {
        if packed.len() <= CONFIG_MAP_BYTES {
            return Self { manifest: manifest(&home, MODULE_KEY, packed), home, parts: Vec::new() };
        }
        let index = Index::of(plugin, &home.name, packed);
        let part = |(name, bytes): (&String, &[u8])| {
            let target = home.resource.target(&home.namespace, name);
            let mut part = manifest(&target, PART_KEY, bytes);
            part["metadata"]["labels"] = json!({PART_LABEL: hash::fingerprint(&[&home.name])});
            (target, part)
        };
        let parts = index.parts.iter().zip(packed.chunks(CONFIG_MAP_BYTES)).map(part).collect();
        Self { manifest: manifest(&home, MODULE_KEY, &index.to_bytes()), home, parts }
    }

    /// Whether the module is in parts.
    pub fn is_split(&self) -> bool {
        !self.parts.is_empty()
    }

    /// All of them, in the order in which to apply them.
    pub fn into_manifests(self) -> impl Iterator<Item = Value> {
        self.parts.into_iter().map(|(_, part)| part).chain([self.manifest])
    }

    /// Writes the parts, then their home, and then removes the parts of other modules.
    pub async fn store(&self, api: &Api) -> Result<()> {
        let failed = |target: &Target| format!("cannot write {target}");
        let home = api.get(&self.home).await.with_context(|| failed(&self.home))?;
        for (target, part) in &self.parts {
            api.send(target, Verb::Apply(owned(part, home.as_ref()))).await.with_context(|| failed(target))?;
        }
        api.send(&self.home, self.replacing(home.as_ref())).await.with_context(|| failed(&self.home))?;
        match self.tidy(api).await {
            // Whoever pushes only small modules needs no right to list ConfigMaps.
            Err(error) if self.is_split() || error.kind != ErrorKind::Denied => {
                eprintln!("warning: unused parts of {} may be left until the next push: {error}", self.home);
            }
            _ => {}
        }
        Ok(())
    }

    /// Creates the home, or replaces all of its data. That fails if another push has written it since it was read.
    fn replacing(&self, live: Option<&Object>) -> Verb {
        let Some(live) = live else { return Verb::Create(self.manifest.clone()) };
        let data = json::patch_between(&live.field("binaryData"), &self.manifest["binaryData"]);
        Verb::Merge(with_preconditions(json!({"data": null, "binaryData": data}), live, true))
    }

    /// Leaves just the parts that the home names now, with the home as their owner.
    async fn tidy(&self, api: &Api) -> Result<(), ApiError> {
        let labelled = Collection {
            namespace: self.home.namespace.to_string(),
            label_selector: format!("{PART_LABEL}={}", hash::fingerprint(&[&self.home.name])),
            metadata_only: true,
            ..Collection::of(resources::config_maps())
        };
        let stored = api.list(&labelled, usize::MAX).await?;
        // The home is read after the list, so that the parts of a push that has overtaken this one stay.
        let home = api.get(&self.home).await?;
        let used = home.as_ref().and_then(index_in).map(|index| index.parts).unwrap_or_default();
        let is_used = |name: &str| used.iter().any(|used| used == name);
        for (target, part) in self.parts.iter().filter(|(target, _)| is_used(&target.name)) {
            if !stored.iter().any(|live| *live.name == *target.name && !live.owners().is_empty()) {
                api.send(target, Verb::Apply(owned(part, home.as_ref()))).await?;
            }
        }
        for unused in stored.iter().filter(|live| !is_used(&live.name)) {
            let target = self.home.resource.target(&unused.namespace, &unused.name);
            match api.send(&target, Verb::delete(&unused.uid)).await {
                Err(error) if error.kind != ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }
}

/// Makes the part go when its home is deleted.
fn owned(part: &Value, home: Option<&Object>) -> Value {
    let owner = home.map(|home| json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": home.name, "uid": home.uid}]));
    json::merged(part, &json!({"metadata": {"ownerReferences": owner}}))
}

fn index_in(home: &Object) -> Option<Index> {
    Index::parse(&BASE64_STANDARD.decode(text(&home.field("binaryData")[MODULE_KEY])).ok()?)
}
