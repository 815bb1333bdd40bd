//! Where a plugin's module comes from: its image, else its ConfigMap, else the bundle.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use tenon_core::api::ApiError;
use tenon_core::json::{self, text};
use tenon_core::plan::Cause;
use tenon_core::plugin::Source;
use tenon_core::{Object, Plugin, Target};
use tenon_sandbox::{InvalidModule, Wasm};

use crate::api::{self, Api};
use crate::bundle::Bundle;
use crate::plugin_status::cause;
use crate::registry::{Registry, RegistryError};

pub const MODULE_KEY: &str = "plugin.wasm";
pub const CONFIG_MAP_BYTES: usize = 1 << 20;

pub fn config_map_of(host_namespace: &str, plugin: &str) -> Target {
    api::config_maps().target(host_namespace, &format!("plugin-{plugin}"))
}

/// Why there is no module to run.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", .cause.message)]
pub struct Unavailable {
    pub cause: Cause,
    /// Whether trying again could help.
    pub may_pass: bool,
}

impl Unavailable {
    pub fn invalid(subject: impl std::fmt::Display, error: impl std::fmt::Display) -> Self {
        Self { cause: cause("InvalidModule", format!("{subject} cannot be run: {error}")), may_pass: false }
    }

    pub fn unloadable(subject: impl std::fmt::Display, error: InvalidModule) -> Self {
        Self { may_pass: error.may_pass, ..Self::invalid(subject, error) }
    }

    pub fn unreadable(subject: impl std::fmt::Display, error: ApiError) -> Self {
        Self { cause: cause("ReadFailed", format!("cannot read {subject}: {error}")), may_pass: true }
    }
}

/// A module as its source holds it.
#[derive(Clone)]
pub struct Packed {
    pub bytes: std::sync::Arc<[u8]>,
    pub source: Source,
    /// The source, for messages.
    pub subject: String,
}

impl Packed {
    pub async fn unpack(&self) -> Result<Wasm, Unavailable> {
        let bytes = self.bytes.clone();
        let unpacked = tokio::task::spawn_blocking(move || Wasm::unpack(&bytes)).await;
        unpacked
            .unwrap_or_else(|error| Err(InvalidModule::new(error.to_string())))
            .map_err(|error| Unavailable::invalid(&self.subject, error))
    }
}

#[derive(Clone)]
pub struct Sources {
    pub api: Api,
    pub host_namespace: String,
    pub bundle: Bundle,
    /// The registries that have no TLS.
    pub plain_http: Vec<String>,
}

impl Sources {
    pub async fn read(&self, plugin: &Plugin) -> Result<Packed, Unavailable> {
        if let Some(image) = &plugin.spec.image {
            return self.pull(image, plugin.spec.image_pull_secret.as_deref()).await;
        }
        // Never from a cache: `tenon push` stores a module and then lifts a pin, and the old module must not run between.
        let target = config_map_of(&self.host_namespace, &plugin.name);
        let config_map = self.api.get(&target).await.map_err(|error| Unavailable::unreadable(&target, error))?;
        match (config_map, self.bundle.module(&plugin.name)) {
            (Some(object), _) => {
                let bytes = module_in(&object).map_err(|problem| Unavailable::invalid(&target, problem))?;
                Ok(Packed { bytes: bytes.into(), source: Source::ConfigMap, subject: target.to_string() })
            }
            (None, Some(module)) => {
                Ok(Packed { bytes: module.into(), source: Source::Bundled, subject: "the bundled module".into() })
            }
            (None, None) => {
                let message = format!(
                    "no module of this name is bundled, and {target} does not exist: run tenon push {} FILE",
                    plugin.name
                );
                Err(Unavailable { cause: cause("NoModule", message), may_pass: false })
            }
        }
    }

    async fn pull(&self, image: &str, secret: Option<&str>) -> Result<Packed, Unavailable> {
        let subject = format!("the image {image}");
        let not_pulled = |problem: String| Unavailable {
            cause: cause("PullFailed", format!("cannot pull {subject}: {problem}")),
            may_pass: true,
        };
        let mut docker_config = Value::Null;
        if let Some(target) =
            secret.map(|name| api::built_in("v1", "Secret", "secrets", true).target(&self.host_namespace, name))
        {
            let secret = self.api.get(&target).await.map_err(|error| Unavailable::unreadable(&target, error))?;
            let encoded = secret.map(|secret| secret.field("data")[".dockerconfigjson"].clone()).unwrap_or_default();
            let parsed =
                BASE64_STANDARD.decode(text(&encoded)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
            docker_config = parsed.ok_or_else(|| not_pulled(format!("{target} is missing or has no .dockerconfigjson: make it with kubectl create secret docker-registry")))?;
        }
        let pulled = async { Registry::open(image, &docker_config, &self.plain_http)?.pull().await };
        match pulled.await {
            Ok(bytes) => Ok(Packed { bytes: bytes.into(), source: Source::Image, subject }),
            Err(RegistryError::Unavailable(problem)) => Err(not_pulled(problem)),
            Err(RegistryError::Invalid(problem)) => Err(Unavailable::invalid(subject, problem)),
        }
    }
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
