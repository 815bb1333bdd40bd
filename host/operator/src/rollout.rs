//! Which revision a plugin runs. A candidate is loaded on the side while the active one keeps working.

use std::sync::Arc;
use std::time::Duration;

use tenon_core::plan::Cause;
use tenon_core::plugin::{Revision, Source, Spec};
use tenon_core::{Plugin, Version};
use tenon_sandbox::{InvalidModule, Module, Wasm};
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use crate::host::Host;
use crate::source;
use crate::store::{Interest, Key};
use crate::watch::Subscription;

const RETRY_AFTER: Duration = Duration::from_secs(2);

/// A revision that may run.
#[derive(Clone)]
pub struct Accepted {
    pub revision: Revision,
    pub module: Arc<Module>,
    /// Only its `config` and `reconciles` count. Grants and limits are always the Plugin's latest.
    pub spec: Spec,
}

/// Why the revision that was asked for is not running.
#[derive(Clone)]
pub struct Refusal {
    /// Missing if there was no module to name.
    pub revision: Option<Revision>,
    pub cause: Cause,
}

/// All that decides the candidate. A new one is tried whenever this changes.
#[derive(Clone, PartialEq)]
struct Request {
    config_map: Option<Version>,
    behaviour: String,
}

pub struct Rollout {
    pub active: Option<Accepted>,
    pub refusal: Option<Refusal>,
    host: Arc<Host>,
    request: Option<Request>,
    attempt: Option<AbortOnDropHandle<Result<Accepted, Refusal>>>,
    config_map: Key,
    _subscription: Subscription,
}

impl Rollout {
    pub fn new(host: Arc<Host>, plugin: &str, wake: Arc<Notify>) -> Self {
        let target = source::config_map_of(&host.settings.namespace, plugin);
        let config_map = Key::new(&target.namespace, &target.name);
        let _subscription = host.config_maps.subscribe(Interest::Object(config_map.clone()), wake);
        Self { active: None, refusal: None, host, request: None, attempt: None, config_map, _subscription }
    }

    pub fn is_deciding(&self) -> bool {
        self.attempt.is_some()
    }

    /// Starts on a new candidate if the Plugin or its ConfigMap asks for one. That cancels any earlier candidate.
    pub fn consider(&mut self, plugin: &Plugin) {
        let config_map =
            self.host.config_maps.peek(|store| store.get(&self.config_map)).map(|object| object.version.clone());
        let request = Some(Request { config_map, behaviour: plugin.spec.revision("") });
        if request != self.request {
            self.request = request;
            let attempt = attempt(self.host.clone(), plugin.clone(), self.active.clone());
            self.attempt = Some(AbortOnDropHandle::new(tokio::spawn(attempt)));
        }
    }

    /// Returns when a candidate is accepted or refused.
    pub async fn decided(&mut self) {
        let Some(attempt) = &mut self.attempt else { return std::future::pending().await };
        let verdict = attempt
            .await
            .unwrap_or_else(|error| Err(invalid(None, "the module", InvalidModule::new(error.to_string()))));
        self.attempt = None;
        self.refusal = verdict.map(|accepted| self.active = Some(accepted)).err();
    }
}

fn invalid(revision: Option<Revision>, subject: &str, error: InvalidModule) -> Refusal {
    Refusal {
        revision,
        cause: Cause { reason: "InvalidModule".into(), message: format!("{subject} cannot be run: {error}") },
    }
}

async fn attempt(host: Arc<Host>, plugin: Plugin, active: Option<Accepted>) -> Result<Accepted, Refusal> {
    let target = source::config_map_of(&host.settings.namespace, &plugin.name);
    let config_map = loop {
        match host.config_maps.get(&target).await {
            Ok(config_map) => break config_map,
            Err(error) => tracing::warn!(plugin = plugin.name, %error, "cannot read the module's ConfigMap yet"),
        }
        tokio::time::sleep(RETRY_AFTER).await;
    };
    let (source, subject, unpacking) = match (config_map, host.settings.bundle.module(&plugin.name)) {
        (Some(object), _) => (
            Source::ConfigMap,
            target.to_string(),
            tokio::task::spawn_blocking(move || source::unpack_config_map(&object)),
        ),
        (None, Some(module)) => {
            (Source::Bundled, "the bundled module".into(), tokio::task::spawn_blocking(|| Wasm::unpack(module)))
        }
        (None, None) => {
            let command =
                format!("kubectl -n {} create configmap {} --from-file=plugin.wasm", target.namespace, target.name);
            let message = format!("no module of this name is bundled, and its ConfigMap does not exist: {command}");
            return Err(Refusal { revision: None, cause: Cause { reason: "NoModule".into(), message } });
        }
    };
    let unpacked = unpacking.await.unwrap_or_else(|error| Err(InvalidModule::new(error.to_string())));
    let wasm = unpacked.map_err(|error| invalid(None, &subject, error))?;
    let revision = Revision { revision: plugin.spec.revision(&wasm.digest), digest: wasm.digest.clone(), source };
    let module = match active.filter(|active| active.module.digest == wasm.digest) {
        Some(active) => active.module,
        None => host.sandbox.load(wasm).await.map_err(|error| invalid(Some(revision.clone()), &subject, error))?.into(),
    };
    Ok(Accepted { revision, module, spec: plugin.spec })
}
