//! Reads a Plugin and its revisions from the cluster, for the commands that work on one.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;
use tenon_core::k8s::write::Verb;
use tenon_core::spec::{RolloutStatus, Roster, Status, Stored, skew};
use tenon_core::{ApiError, Object, Plugin};
use tenon_engine::Program;
use tenon_operator::Api;
use tenon_operator::kube::resources;
use tenon_operator::modules::{RevisionStore, Sources};
use tenon_sandbox::{Module, Sandbox};

/// A Plugin as it was when a command read it.
#[derive(Clone)]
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
        Self::find_if_there(sources, name).await?.with_context(|| {
            format!("there is no Plugin {name}: see `kubectl get plugins`, or apply its plugin.yaml first")
        })
    }

    /// The same, with `None` for a Plugin that does not exist.
    pub async fn find_if_there(sources: &Sources, name: &str) -> Result<Option<Self>> {
        let found = sources.api.get(&resources::plugins().target("", name)).await;
        found.with_context(|| format!("cannot read the Plugin {name}"))?.map(|it| Self::of(sources, it)).transpose()
    }

    /// Reads the Plugin after this pause, for a command that waits. It outwaits an API server that does not answer.
    pub async fn poll(sources: &Sources, name: &str, pause: Duration) -> Result<Self> {
        loop {
            tokio::time::sleep(pause).await;
            match Self::find(sources, name).await {
                Err(error) if error.downcast_ref().is_some_and(ApiError::is_outage) => {}
                found => return found,
            }
        }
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
        self.patch(serde_json::json!({"spec": spec})).await
    }

    /// Sends a merge patch to the Plugin.
    pub async fn patch(&self, patch: Value) -> Result<()> {
        let target = resources::plugins().target("", &self.plugin.name);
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

    fn store(&self) -> RevisionStore {
        RevisionStore::of(&self.sources, &self.plugin.name)
    }

    /// Loads a stored revision, under the Plugin's present grants.
    pub async fn load(&self, sandbox: &Sandbox, entry: &Stored) -> Result<Arc<Program>> {
        let (behaviour, wasm) = self.store().restore(entry).await?;
        let program = self.program(self.plugin.behaving(&behaviour), sandbox.load(wasm).await?.into())?;
        let as_candidate = self.status.rollout.as_ref().filter(|rollout| rollout.revision == entry.revision);
        let tried = as_candidate.and_then(|rollout| rollout.tried.as_ref()).or(self.status.tried.as_ref());
        Ok(program.into_revision(&entry.revision, tried).into())
    }

    /// Loads the active revision.
    pub async fn active(&self, sandbox: &Sandbox) -> Result<Option<Arc<Program>>> {
        let Some(active) = &self.status.active else { return Ok(None) };
        let entry =
            self.status.active_entry().with_context(|| format!("revision {} is not stored", active.revision))?;
        Ok(Some(self.load(sandbox, entry).await?))
    }

    /// The candidate of the rollout in steps and its roster, once any object has moved.
    pub async fn rollout(&self) -> Result<Option<(Stored, Roster)>> {
        let Some(rollout @ RolloutStatus { roster: Some(digest), .. }) = &self.status.rollout else { return Ok(None) };
        let roster = self.store().restore_roster(digest).await;
        Ok(Some((rollout.entry(), roster.context("the rollout may just have gone on, so try again")?)))
    }

    /// The Plugin with the `reconciles` by which the host selects objects now. The spec may hold those of a candidate.
    pub async fn selecting(&self) -> Result<Plugin> {
        let asked_for = self.plugin.spec.behaviour();
        let Some(active) = self.status.active_entry().filter(|it| asked_for.revision(&it.digest) != it.revision) else {
            return Ok(self.plugin.clone());
        };
        let last_step = self.rollout().await?.filter(|(_, roster)| roster.is_last_step);
        let entry = last_step.as_ref().map_or(active, |(candidate, _)| candidate);
        Ok(self.plugin.behaving(&self.store().restore(entry).await?.0))
    }

    /// Loads the module that is now in the Plugin's image, its ConfigMap or this binary.
    pub async fn wanted_module(&self, sandbox: &Sandbox) -> Result<Arc<Module>> {
        let (wasm, packed) = self.sources.find(&self.plugin, None).await?;
        Ok(sandbox.load(wasm).await.with_context(|| format!("{} cannot be run", packed.subject))?.into())
    }
}
