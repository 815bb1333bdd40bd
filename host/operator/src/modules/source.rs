//! Finds the module that a Plugin asks for: its image, else its ConfigMap, else the bundle.

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::future::OptionFuture;
use serde_json::Value;
use tenon_core::json::{self, text};
use tenon_core::spec::{PluginReason, Problem, Source, Spec};
use tenon_core::{Object, Plugin, Target, hash};
use tenon_sandbox::Wasm;

use super::bundle::Bundle;
use super::packed::{Packed, invalid, unreadable};
use super::parts::{Index, PART_KEY};
use super::registry::{Keys, Registry, RegistryError};
use crate::kube::{Api, resources};

/// The key of the module in its ConfigMap.
pub const MODULE_KEY: &str = "plugin.wasm";

/// The ConfigMap through which a plugin's module is swapped.
pub fn config_map_of(host_namespace: &str, plugin: &Plugin) -> Target {
    match &plugin.spec.module.config_map {
        Some(name) => resources::config_maps().target(host_namespace, name),
        None => default_config_map(host_namespace, &plugin.name),
    }
}

/// The same for a Plugin of this name whose spec names no ConfigMap.
pub fn default_config_map(host_namespace: &str, plugin: &str) -> Target {
    resources::config_maps().target(host_namespace, &format!("plugin-{plugin}"))
}

/// The places where modules are looked for.
#[derive(Clone)]
pub struct Sources {
    /// The cluster.
    pub api: Api,
    /// The namespace of the modules' ConfigMaps and of pull Secrets.
    pub host_namespace: String,
    /// The modules that are built into the binary.
    pub bundle: Bundle,
    /// The registries that have no TLS.
    pub plain_http: Vec<String>,
}

impl Sources {
    /// Gives the module that may become the Plugin's candidate. `pulled` is its image, if that has been pulled before.
    pub async fn find(&self, plugin: &Plugin, pulled: Option<Packed>) -> Result<(Wasm, Packed), Problem> {
        let module = &plugin.spec.module;
        if let Some(packed) = pulled {
            let wasm = packed.unpack().await?;
            if module.allows(&wasm.digest) {
                return Ok((wasm, packed));
            }
        }
        let packed = self.read(plugin).await.map_err(|problem| match &module.digest {
            Some(wanted) if !problem.is_transient => awaiting(wanted, &problem.message),
            _ => problem,
        })?;
        let unpacked = packed.unpack().await;
        // What is no module at all is refused only if it is what the Plugin names.
        let digest = unpacked.as_ref().map_or_else(|_| hash::digest(&packed.bytes), |wasm| wasm.digest.clone());
        match (&module.digest, unpacked) {
            (Some(wanted), Ok(_)) if *wanted != digest => {
                Err(awaiting(wanted, &format!("{} has the digest {digest}", packed.subject)))
            }
            (Some(wanted), Err(problem)) if *wanted != digest => Err(awaiting(wanted, &problem.message)),
            (_, unpacked) => Ok((unpacked?, packed)),
        }
    }

    /// Gives what the Plugin's source holds now, whatever its digest.
    async fn read(&self, plugin: &Plugin) -> Result<Packed, Problem> {
        if let Some(image) = &plugin.spec.image {
            return self.pull(image, &plugin.spec).await;
        }
        if plugin.spec.verify.is_some() {
            return Err(unverified("with spec.verify, a module must come from a registry: set spec.image".into()));
        }
        // Never from a cache: `tenon push` stores a module and then lifts a pin, and the old module must not run between.
        let target = config_map_of(&self.host_namespace, plugin);
        let config_map = self.api.get(&target).await.map_err(|error| unreadable(&target, error))?;
        match (config_map, self.bundle.module(&plugin.name)) {
            (Some(object), _) => {
                let mut bytes = module_in(&object).map_err(|problem| invalid(&target, problem))?;
                if let Some(index) = Index::parse(&bytes) {
                    bytes = self.join(&target, &index).await?;
                }
                Ok(Packed { bytes: bytes.into(), source: Source::ConfigMap, subject: target.to_string() })
            }
            (None, _) if plugin.spec.module.config_map.is_some() => Err(PluginReason::AwaitingModule
                .transient(format!("{target} does not exist yet: apply it, or correct spec.module.configMap"))),
            (None, Some(module)) => {
                Ok(Packed { bytes: module.into(), source: Source::Bundled, subject: "the bundled module".into() })
            }
            (None, None) => {
                let message = format!(
                    "no module of this name is bundled, and {target} does not exist: run tenon push {} FILE",
                    plugin.name
                );
                Err(PluginReason::NoModule.lasting(message))
            }
        }
    }

    /// Gives all of the module that the index in `home` names, or nothing of it.
    async fn join(&self, home: &Target, index: &Index) -> Result<Vec<u8>, Problem> {
        index.check().map_err(|problem| invalid(home, problem))?;
        // Git tools apply the parts in any order, and a part can be mended with no change to the index.
        let incomplete = |problem: &str| {
            PluginReason::AwaitingModule
                .transient(format!("{home} holds a module in parts, but {problem}: apply them, or push it again"))
        };
        let mut whole = Vec::new();
        for name in &index.parts {
            let target = resources::config_maps().target(&self.host_namespace, name);
            let part = self.api.get(&target).await.map_err(|error| unreadable(&target, error))?;
            let part = part.ok_or_else(|| incomplete(&format!("{target} does not exist")))?;
            whole.extend(BASE64_STANDARD.decode(text(&part.field("binaryData")[PART_KEY])).unwrap_or_default());
        }
        if hash::digest(&whole) == index.digest { Ok(whole) } else { Err(incomplete("they have been altered")) }
    }

    /// A Secret in the host's namespace.
    pub(crate) fn secret(&self, name: &str) -> Target {
        resources::built_in("v1", "Secret", "secrets", true).target(&self.host_namespace, name)
    }

    async fn keys(&self, name: &str) -> Result<Keys, Problem> {
        let target = self.secret(name);
        let secret = self.api.get(&target).await.map_err(|error| unreadable(&target, error))?;
        let keys = secret.ok_or_else(|| "does not exist: make it with --from-file=cosign.pub".to_owned());
        keys.and_then(|secret| Keys::in_secret(&secret.field("data")))
            .map_err(|problem| unverified(format!("{target}, which spec.verify names, {problem}")))
    }

    async fn pull(&self, image: &str, spec: &Spec) -> Result<Packed, Problem> {
        let subject = format!("the image {image}");
        let not_pulled =
            |problem: String| PluginReason::PullFailed.transient(format!("cannot pull {subject}: {problem}"));
        let mut docker_config = Value::Null;
        if let Some(target) = spec.image_pull_secret.as_deref().map(|name| self.secret(name)) {
            let secret = self.api.get(&target).await.map_err(|error| unreadable(&target, error))?;
            let encoded = secret.map(|secret| secret.field("data")[".dockerconfigjson"].clone()).unwrap_or_default();
            let parsed =
                BASE64_STANDARD.decode(text(&encoded)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
            docker_config = parsed.ok_or_else(|| not_pulled(format!("{target} is missing or has no .dockerconfigjson: make it with kubectl create secret docker-registry")))?;
        }
        let keys_secret = spec.verify.as_ref().map(|verify| verify.keys_secret.as_str());
        let keys = OptionFuture::from(keys_secret.map(|name| self.keys(name))).await.transpose()?;
        let pulled =
            async { Registry::open(image, &docker_config, &self.plain_http)?.resolve_and_pull(keys.as_ref()).await };
        match pulled.await {
            Ok((_, bytes)) => Ok(Packed { bytes: bytes.into(), source: Source::Image, subject }),
            Err(RegistryError::Unsigned(digest)) => Err(unverified(format!(
                "no key in the Secret {} has signed {subject}, whose digest is {digest}: sign it with cosign, or add its signer's public key",
                keys_secret.unwrap_or_default()
            ))),
            Err(RegistryError::Unavailable(problem)) => Err(not_pulled(problem)),
            Err(RegistryError::Invalid(problem)) => Err(invalid(subject, problem)),
        }
    }
}

/// It counts as transient because a registry tells nobody when a signature arrives.
fn unverified(message: String) -> Problem {
    PluginReason::Unverified.transient(message)
}

/// It counts as transient because a registry tells nobody when a tag moves.
fn awaiting(wanted: &str, found: &str) -> Problem {
    PluginReason::AwaitingModule
        .transient(format!("spec.module.digest names {wanted}, which must be delivered or corrected. For now, {found}"))
}

/// The key `plugin.wasm`, or the only key that there is.
fn module_in(config_map: &Object) -> Result<Vec<u8>, String> {
    let (binary, plain) = (config_map.field("binaryData"), config_map.field("data"));
    let keys: Vec<_> = json::fields(&binary).chain(json::fields(&plain)).map(|(key, _)| key.as_str()).collect();
    let key = match keys[..] {
        [sole] => sole,
        _ if keys.contains(&MODULE_KEY) => MODULE_KEY,
        _ => {
            return Err(format!(
                "it has no key {MODULE_KEY}, only {:?}: create it with --from-file={MODULE_KEY}=FILE",
                &keys[..keys.len().min(5)]
            ));
        }
    };
    Ok(binary
        .get(key)
        .map_or_else(|| text(&plain[key]).into(), |encoded| BASE64_STANDARD.decode(text(encoded)).unwrap_or_default()))
}
