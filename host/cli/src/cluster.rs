//! A Plugin as the cluster has it, for the commands that work on one.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::Value;
use tenon_core::api::{ApiError, Verb};
use tenon_core::plugin::Status;
use tenon_core::{Object, Plugin};
use tenon_engine::Program;
use tenon_operator::api::{self, Api};
use tenon_operator::source::Sources;
use tenon_sandbox::{Compiler, Module, Sandbox, Wasm};

pub struct Installed {
    pub sources: Sources,
    pub object: Object,
    pub plugin: Plugin,
    pub status: Status,
}

pub fn local_sandbox() -> Result<Sandbox> {
    Ok(Sandbox::new(Compiler::InProcess, tenon_sandbox::user_cache().as_deref())?)
}

/// Reads a component, and makes sure that a host could run it.
pub async fn check_module(sandbox: &Sandbox, file: &Path) -> Result<(Wasm, Module)> {
    let wasm = Wasm::read(file)?;
    let module = sandbox.load(wasm.clone()).await.with_context(|| format!("{} cannot be run", file.display()))?;
    Ok((wasm, module))
}

/// That of the shard which serves the Plugin, or last did.
pub async fn lease_of(api: &Api, host_namespace: &str, plugin: &Object) -> Result<Option<Object>, ApiError> {
    let Some(name) = plugin.field("status")["lease"].as_str().map(str::to_owned) else { return Ok(None) };
    api.get(&api::leases().target(host_namespace, &name)).await
}

impl Installed {
    /// For commands that use the host's namespace, and would otherwise work in the wrong one unnoticed.
    pub async fn check_host_namespace(self) -> Result<Self> {
        let Sources { api, host_namespace, .. } = &self.sources;
        let is_elsewhere =
            self.status.lease.is_some() && matches!(lease_of(api, host_namespace, &self.object).await, Ok(None));
        anyhow::ensure!(
            !is_elsewhere,
            "the host of {} is not in the namespace {host_namespace}: pass --host-namespace",
            self.plugin.name
        );
        Ok(self)
    }
    pub async fn find(sources: &Sources, name: &str) -> Result<Self> {
        let found = sources
            .api
            .get(&api::plugins().target("", name))
            .await
            .with_context(|| format!("cannot read the Plugin {name}"))?;
        Self::of(
            sources,
            found.with_context(|| {
                format!("there is no Plugin {name}: see `kubectl get plugins`, or apply its plugin.yaml first")
            })?,
        )
    }

    pub fn of(sources: &Sources, object: Object) -> Result<Self> {
        let plugin = Plugin::from_stored(&object.value())
            .map_err(anyhow::Error::msg)
            .with_context(|| format!("the Plugin {}", object.name))?;
        let status = serde_json::from_value(object.field("status")).unwrap_or_default();
        Ok(Self { sources: sources.clone(), object, plugin, status })
    }

    pub async fn patch_rollout(&self, rollout: Value) -> Result<()> {
        let (target, patch) =
            (api::plugins().target("", &self.plugin.name), serde_json::json!({"spec": {"rollout": rollout}}));
        self.sources
            .api
            .send(&target, Verb::Merge(patch))
            .await
            .map(drop)
            .with_context(|| format!("cannot change {target}"))
    }

    pub fn program(&self, plugin: Plugin, module: Arc<Module>) -> Result<Program> {
        Program::new(plugin, Some(module), &self.sources.host_namespace).map_err(anyhow::Error::msg)
    }

    async fn stored(&self, sandbox: &Sandbox, revision: &str) -> Result<Program> {
        let stored = self
            .status
            .history
            .iter()
            .find(|stored| stored.revision == revision)
            .with_context(|| format!("revision {revision} is not stored"))?;
        let (behaviour, wasm) = self.sources.restore(&self.plugin.name, stored).await?;
        self.program(self.plugin.behaving(&behaviour), sandbox.load(wasm).await?.into())
    }

    /// The revision that the host runs, under the Plugin's present grants.
    pub async fn active(&self, sandbox: &Sandbox) -> Result<Option<Arc<Program>>> {
        let Some(active) = &self.status.active else { return Ok(None) };
        let program = self.stored(sandbox, &active.revision).await?;
        Ok(Some(program.tried_under(self.status.tried.as_ref(), &active.revision).into()))
    }

    /// The module that the Plugin's image, its ConfigMap or this binary holds now.
    pub async fn wanted_module(&self, sandbox: &Sandbox) -> Result<Arc<Module>> {
        let packed = self.sources.read(&self.plugin).await?;
        Ok(sandbox
            .load(packed.unpack().await?)
            .await
            .with_context(|| format!("{} cannot be run", packed.subject))?
            .into())
    }
}
