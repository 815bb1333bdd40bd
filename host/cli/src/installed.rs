//! Reads a Plugin and its revisions from the cluster, for the commands that work on one.

use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::Value;
use tenon_core::k8s::write::Verb;
use tenon_core::spec::{Status, skew};
use tenon_core::{ApiError, Object, Plugin};
use tenon_engine::Program;
use tenon_operator::Api;
use tenon_operator::kube::resources;
use tenon_operator::modules::{RevisionStore, Sources};
use tenon_sandbox::{Module, Sandbox};

/// A Plugin as it was when a command read it.
pub struct Installed {
    /// Where its modules are, with the connection to its cluster.
    pub sources: Sources,
    /// The object as the API server returned it.
    pub object: Object,
    /// Its name and parsed spec.
    pub plugin: Plugin,
    /// Its status, which is empty until a host has written one.
    pub status: Status,
}

/// Reads the Lease of the shard that serves the Plugin, or that last did.
pub async fn lease_of(api: &Api, host_namespace: &str, plugin: &Object) -> Result<Option<Object>, ApiError> {
    let Some(name) = plugin.field("status")["lease"].as_str().map(str::to_owned) else { return Ok(None) };
    api.get(&resources::leases().target(host_namespace, &name)).await
}

impl Installed {
    /// Fails if the Plugin's host is in another namespace. A command would otherwise use the wrong one unnoticed.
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

    /// Reads the Plugin with this name.
    pub async fn find(sources: &Sources, name: &str) -> Result<Self> {
        let found = sources
            .api
            .get(&resources::plugins().target("", name))
            .await
            .with_context(|| format!("cannot read the Plugin {name}"))?;
        Self::of(
            sources,
            found.with_context(|| {
                format!("there is no Plugin {name}: see `kubectl get plugins`, or apply its plugin.yaml first")
            })?,
        )
    }

    /// Parses a Plugin object that has already been read.
    pub fn of(sources: &Sources, object: Object) -> Result<Self> {
        let plugin = skew::read_plugin(&object.value())
            .map(|read| read.plugin)
            .map_err(anyhow::Error::msg)
            .with_context(|| format!("the Plugin {}", object.name))?;
        let status = skew::read_status(&object.field("status"));
        Ok(Self { sources: sources.clone(), object, plugin, status })
    }

    /// Sends a merge patch to `spec`.
    pub async fn patch_spec(&self, spec: Value) -> Result<()> {
        let (target, patch) = (resources::plugins().target("", &self.plugin.name), serde_json::json!({"spec": spec}));
        self.sources
            .api
            .send(&target, Verb::Merge(patch))
            .await
            .map(drop)
            .with_context(|| format!("cannot change {target}"))
    }

    /// Pairs a spec with a module, as this Plugin's host would.
    pub fn program(&self, plugin: Plugin, module: Arc<Module>) -> Result<Program> {
        Program::new(plugin, Some(module), &self.sources.host_namespace).map_err(anyhow::Error::msg)
    }

    /// Loads a revision from the Plugin's history.
    async fn stored(&self, sandbox: &Sandbox, revision: &str) -> Result<Program> {
        let stored = self
            .status
            .history
            .iter()
            .find(|stored| stored.revision == revision)
            .with_context(|| format!("revision {revision} is not stored"))?;
        let (behaviour, wasm) = RevisionStore::of(&self.sources, &self.plugin.name).restore(stored).await?;
        self.program(self.plugin.behaving(&behaviour), sandbox.load(wasm).await?.into())
    }

    /// Loads the revision that the host runs, under the Plugin's present grants.
    pub async fn active(&self, sandbox: &Sandbox) -> Result<Option<Arc<Program>>> {
        let Some(active) = &self.status.active else { return Ok(None) };
        let program = self.stored(sandbox, &active.revision).await?;
        Ok(Some(program.tried_under(self.status.tried.as_ref(), &active.revision).into()))
    }

    /// Loads the module that is now in the Plugin's image, its ConfigMap or this binary.
    pub async fn wanted_module(&self, sandbox: &Sandbox) -> Result<Arc<Module>> {
        let (wasm, packed) = self.sources.find(&self.plugin, None).await?;
        Ok(sandbox.load(wasm).await.with_context(|| format!("{} cannot be run", packed.subject))?.into())
    }
}
