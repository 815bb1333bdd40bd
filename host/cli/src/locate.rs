//! Finds the reconciled object that a command names, and its Plugin. A child leads to its parent.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use clap::Args;
use serde_json::Value;
use tenon_core::decide::child::parent_of;
use tenon_core::json::{self, text};
use tenon_core::names::PLUGIN_LABEL;
use tenon_core::{Kind, Object, Plugin, Resource, Target};
use tenon_engine::Cluster;
use tenon_operator::Api;
use tenon_operator::kube::{Collection, resources, version_path};
use tenon_operator::modules::Sources;

use crate::installed::Installed;

/// The flag that chooses between Plugins.
#[derive(Args)]
pub struct PluginChoice {
    /// Which Plugin, where several reconcile it
    #[arg(long, value_name = "NAME")]
    plugin: Option<String>,
}

/// A reconciled object.
pub struct Located {
    /// The Plugin that reconciles it.
    pub installed: Installed,
    /// Its kind and name.
    pub target: Target,
    /// The object.
    pub parent: Arc<Object>,
    /// The child of it that was named, if it was not named itself.
    pub child: Option<Target>,
}

/// A Plugin, with the `reconciles` that its host goes by now.
struct Choice {
    installed: Installed,
    running: Plugin,
}

/// Where a command looks for objects.
pub struct Search<'a> {
    pub sources: &'a Sources,
    pub cluster: &'a dyn Cluster,
    /// The value of `--namespace`.
    pub namespace: Option<&'a str>,
}

impl Search<'_> {
    /// Finds `KIND/NAME` and the one Plugin that reconciles it or made it, or says why there is none.
    pub async fn locate(&self, object: &str, PluginChoice { plugin }: &PluginChoice) -> Result<Located> {
        let (kind, name) =
            object.split_once('/').filter(|(_, name)| !name.is_empty()).context("name the object as KIND/NAME")?;
        let choices = self.plugins(plugin.as_deref()).await?;
        let mut why_not = None;
        if let Some(located) = self.as_parent(kind, name, &choices, &mut why_not).await? {
            return Ok(located);
        }
        if let Some(located) = self.as_child(kind, name, &choices, &mut why_not).await? {
            return Ok(located);
        }
        let plugin = plugin.as_ref().map(|name| format!(" {name}")).unwrap_or_default();
        bail!(why_not.unwrap_or(format!(
            "no Plugin{plugin} reconciles a kind called {kind}, or writes one: see `kubectl get plugins`"
        )))
    }

    async fn plugins(&self, wanted: Option<&str>) -> Result<Vec<Choice>> {
        let all = Collection::of(resources::plugins());
        let mut plugins = self.sources.api.list(&all, usize::MAX).await.context("cannot list the Plugins")?;
        plugins.retain(|plugin| wanted.is_none_or(|name| *name == *plugin.name));
        if let Some(name) = wanted.filter(|_| plugins.is_empty()) {
            bail!("there is no Plugin {name}: see `kubectl get plugins`");
        }
        let mut choices = Vec::new();
        for installed in plugins.into_iter().filter_map(|plugin| Installed::of(self.sources, plugin).ok()) {
            // One Plugin's lost revision must not hide the objects of the others.
            let running = installed.selecting().await.unwrap_or_else(|_| installed.plugin.clone());
            choices.push(Choice { installed, running });
        }
        Ok(choices)
    }

    async fn read(&self, target: &Target, why_not: &mut Option<String>) -> Result<Option<Arc<Object>>> {
        let found = self.cluster.get(target).await.with_context(|| format!("cannot read {target}"))?;
        if found.is_none() {
            *why_not = Some(format!("{target} does not exist: check the name, and -n"));
        }
        Ok(found)
    }

    fn target(&self, resource: &Arc<Resource>, name: &str) -> Target {
        resource.target(self.namespace.unwrap_or(self.sources.api.default_namespace()), name)
    }

    async fn as_parent(
        &self,
        kind: &str,
        name: &str,
        choices: &[Choice],
        why_not: &mut Option<String>,
    ) -> Result<Option<Located>> {
        let (mut found, mut pruning) = (Vec::new(), Vec::new());
        for Choice { installed, running: Plugin { name: plugin, spec } } in choices {
            let kinds = spec.reconciles.iter().filter_map(|rule| Kind::parse(&rule.api_version, &rule.kind).ok());
            let Some(resource) = kind_named(kind, kinds, &self.sources.api, self.cluster).await? else { continue };
            let target = self.target(&resource, name);
            let Some(parent) = self.read(&target, why_not).await? else { continue };
            let list = if spec.reconciles.iter().any(|rule| rule.selects(&resource, &parent)) {
                &mut found
            } else if spec.reconciles.iter().any(|rule| rule.prunes(&resource, &parent)) {
                &mut pruning
            } else {
                let cause = spec.why_not_selected(&resource, &parent).unwrap_or_default();
                *why_not = Some(format!("no Plugin selects {target}: under `reconciles` of {plugin}, {cause}"));
                continue;
            };
            list.push(Located { installed: installed.clone(), target, parent, child: None });
        }
        if found.is_empty() {
            found = pruning;
        }
        if found.len() > 1 {
            let names: Vec<_> = found.iter().map(|located| located.installed.plugin.name.as_str()).collect();
            bail!("several Plugins reconcile it: choose one of {} with --plugin", names.join(", "));
        }
        Ok(found.pop())
    }

    async fn as_child(
        &self,
        kind: &str,
        name: &str,
        choices: &[Choice],
        why_not: &mut Option<String>,
    ) -> Result<Option<Located>> {
        let kinds: BTreeSet<_> = choices.iter().flat_map(|choice| choice.running.spec.writable_kinds()).collect();
        let Some(resource) = kind_named(kind, kinds, &self.sources.api, self.cluster).await? else { return Ok(None) };
        let child = self.target(&resource, name);
        let Some(live) = self.read(&child, why_not).await? else { return Ok(None) };
        let Some(((kind, namespace, name), plugin)) = parent_of(&child, &live).zip(live.labels.get(PLUGIN_LABEL))
        else {
            why_not.get_or_insert(format!("{child} is no plugin's child, and no Plugin reconciles it"));
            return Ok(None);
        };
        let Some(Choice { installed, running }) = choices.iter().find(|choice| choice.running.name == plugin) else {
            bail!("{child} is a child of the Plugin {plugin}, which is gone or which --plugin leaves out");
        };
        let rule = running.spec.reconciles.iter().find(|rule| rule.any_version() == kind);
        let no_longer = || format!("{child} was made for a {kind}, which the Plugin {plugin} no longer reconciles");
        let kind = rule.and_then(|rule| Kind::parse(&rule.api_version, &rule.kind).ok()).with_context(no_longer)?;
        let target = self.cluster.resource(&kind).await?.with_context(no_longer)?.target(namespace, name);
        let parent = self.cluster.get(&target).await.with_context(|| format!("cannot read {target}"))?;
        let parent =
            parent.with_context(|| format!("{child} was made by the Plugin {plugin} for {target}, which is gone"))?;
        Ok(Some(Located { installed: installed.clone(), target, parent, child: Some(child) }))
    }
}

/// Finds the one of these kinds that has this name, in any form that kubectl accepts.
async fn kind_named(
    name: &str,
    kinds: impl IntoIterator<Item = Kind>,
    api: &Api,
    cluster: &dyn Cluster,
) -> Result<Option<Arc<Resource>>> {
    let name = name.to_lowercase();
    let (word, qualifier) = name.split_once('.').unwrap_or((&name, ""));
    for kind in kinds {
        let Some(resource) = cluster.resource(&kind).await? else { continue };
        let group = resource.group();
        if !group.starts_with(qualifier) && qualifier != format!("{}.{group}", resource.version()) {
            continue;
        }
        let listing = api.get_path(&version_path(&resource.api_version)).await?.unwrap_or_default();
        let entry = json::items(&listing["resources"])
            .iter()
            .find(|entry| entry["name"] == resource.plural)
            .unwrap_or(&Value::Null);
        let mut names =
            json::items(&entry["shortNames"]).iter().chain(["name", "singularName", "kind"].map(|field| &entry[field]));
        if !word.is_empty() && names.any(|known| text(known).eq_ignore_ascii_case(word)) {
            return Ok(Some(resource));
        }
    }
    Ok(None)
}
